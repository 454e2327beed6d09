"""What a judge's confidence and its root causes are worth, against labels."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby, takewhile
from typing import NamedTuple

from judgekit.agreement._pairing import Pairing, mean
from judgekit.schema import ConfidenceCurve, ConfidencePoint, Estimate, RootCauseAccuracy
from judgekit.stats import clustered_rate, cohen_kappa

_FIELDS = ("outcome_passed", "passed")  # confidence is in the outcome, so that comes first
_MOST_CUTS = 20


class _Decided(NamedTuple):
    confidence: float
    label: bool
    judge: bool
    task: Hashable


def confidence_curve(pairing: Pairing, mark: float) -> ConfidenceCurve | None:
    """Of the decision with more labels. A verdict without a confidence counts as least sure."""
    if all(judge.confidence is None for _, judge, _ in pairing.opinions()):
        return None
    found = {name: list(_decided(pairing, name)) for name in _FIELDS}
    field = max(found, key=lambda name: len(found[name]))
    if not (traces := sorted(found[field], key=lambda each: each.confidence)):
        return None
    points = [_point(traces, sent) for sent in _cuts(traces)]
    shares = (percent / 100 for percent in range(101))
    return ConfidenceCurve(
        field=field,
        n=len(traces),
        errors=_errors(traces),
        mark=mark,
        points=points,
        needed=next((p for p in points[:-1] if _reaches(p.kappa, mark)), None),
        safe=_safe(points, mark),
        random_share=next((s for s in shares if _reaches(_random_kappa(traces, s), mark)), None),
    )


def _decided(pairing: Pairing, name: str) -> Iterator[_Decided]:
    for key, judge, people in pairing.opinions():
        if name in (view := judge.view(alone=True)) and name in people.combined:
            # Rounded as the queue rounds it, so that the printed limit sends these very traces.
            label, own = bool(people.combined[name]), bool(view[name])
            yield _Decided(round(judge.confidence or 0, 6), label, own, pairing.task(key))


def _cuts(traces: Sequence[_Decided]) -> list[int]:
    """How many traces are sent at each point. No cut parts traces of equal confidence."""
    cuts = [0]
    for _, same in groupby(traces, key=lambda each: each.confidence):
        cuts.append(cuts[-1] + len([*same]))
    if len(cuts) <= _MOST_CUTS + 1:
        return cuts
    return sorted({0, *{(cut * _MOST_CUTS - 1) // len(traces): cut for cut in cuts}.values()})


def _point(traces: Sequence[_Decided], sent: int) -> ConfidencePoint:
    labels = [int(each.label) for each in traces]
    final = labels[:sent] + [int(each.judge) for each in traces[sent:]]
    kappa = cohen_kappa(labels, final, 2, [each.task for each in traces])
    return ConfidencePoint(
        confidence=traces[sent - 1].confidence if sent else None,
        share=sent / len(traces),
        errors_sent=_errors(traces[:sent]),
        kappa=kappa.value,
        interval=kappa.interval,
        random_kappa=_random_kappa(traces, sent / len(traces)),
        kept_agreement=mean(each.label == each.judge for each in traces[sent:]),
    )


def _safe(points: Sequence[ConfidencePoint], mark: float) -> ConfidencePoint | None:
    """Later points must hold too: with few errors left, resampling gives too narrow an interval."""
    holding = [*takewhile(lambda p: p.interval and p.interval[0] >= mark, reversed(points))]
    return holding[-1] if holding[1:] else None


def _errors(traces: Sequence[_Decided]) -> int:
    return sum(each.label != each.judge for each in traces)


def _reaches(kappa: float | None, mark: float) -> bool:
    return kappa is not None and kappa >= mark


def _random_kappa(traces: Sequence[_Decided], share: float) -> float | None:
    """Kappa of the table that is expected when people decide a random share."""
    people = sum(each.label for each in traces) / len(traces)
    final = share * people + (1 - share) * sum(each.judge for each in traces) / len(traces)
    by_chance = people * (1 - final) + final * (1 - people)
    wrong = (1 - share) * _errors(traces) / len(traces)
    return round(1 - wrong / by_chance, 12) if by_chance else None


def root_cause_accuracy(pairing: Pairing) -> RootCauseAccuracy | None:
    if not any(opinion.root_causes for opinion in pairing.first.opinions.values()):
        return None
    by_task: dict[Hashable, list[tuple[int, Sequence[int]]]] = defaultdict(list)
    for key, judge, people in pairing.opinions():
        step = people.combined.get("first_divergence")
        if isinstance(step, int) and judge.alone:  # not if rules kept the trace from the model
            by_task[pairing.task(key)].append((step, judge.root_causes))
    if not (traces := [each for own in by_task.values() for each in own]):
        return None

    def among_first(count: int) -> Estimate:
        hits = [
            (sum(step in steps[:count] for step, steps in own), len(own))
            for own in by_task.values()
        ]
        rate, interval = clustered_rate(hits)
        return Estimate(estimate=rate, interval=interval, n=len(traces))

    return RootCauseAccuracy(
        first_choice=among_first(1),
        top_three=among_first(3),
        without_candidates=sum(not steps for _, steps in traces),
    )
