"""A judge against a gold set."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from itertools import combinations

from judgekit.agreement._differences import differences, gravest_first
from judgekit.agreement._measure import Pair, measure, share
from judgekit.agreement._sides import Judged, Pairing, listed
from judgekit.agreement._trust import identity, is_provisional, self_judging
from judgekit.schema import (
    KAPPA_MARK,
    Calibration,
    Dispute,
    Estimate,
    FieldCalibration,
    InputError,
    Kappa,
)
from judgekit.stats import corrected_rate
from judgekit.store import LabelsLike

_MOST_DISPUTES = 20


def calibrate(
    judged: Judged,
    gold: LabelsLike,
    *,
    columns: Mapping[str, str] | None = None,
    no_label: Collection[str] = (),
    fields: Collection[str] | None = None,
    random_sample: bool = False,
    mark: float = KAPPA_MARK,
) -> Calibration:
    """Measure a judge against labels, in every field that they have.

    >>> judged = [{"trace_id": n, "passed": word} for n, word in enumerate("yyyn")]
    >>> gold = [{"trace_id": n, "passed": word} for n, word in enumerate("yynn")]
    >>> calibration = calibrate(judged, gold)
    >>> calibration.fields["passed"].kappa, calibration.acceptable
    (0.5, False)

    Args:
        judged: A run, its folder, its results, or another tool's verdicts as labels.
        gold: A CSV, xlsx or JSONL file, a DataFrame, or a list of rows.
        columns: judgekit's name for each of a sheet's own, as `{"Ticket": "trace_id"}`.
        no_label: Words that mean no label, such as "Unsure".
        fields: Measure only these.
        random_sample: The labelled traces were drawn at random, so the pass rate can be corrected.
        mark: The least kappa that is acceptable.
    """
    if not 0 <= mark <= 1:
        raise InputError(f"the mark is {mark}, and must be from 0 to 1.")
    pairing = Pairing(judged, gold, columns, no_label, fields)
    judge, people = pairing.sides
    if not people.sheet:
        raise InputError("the gold set is a run, not labels. To compare two runs, use crosscheck.")
    bench = _Bench(pairing, mark, random_sample or people.all_sampled)
    final = {name: bench.field(name, alone=False) for name in pairing.fields}
    alone = {name: bench.field(name, alone=True) for name in pairing.fields if judge.has_model}
    every = [*final.values(), *alone.values()]

    labelled = [key for key, opinion in people.opinions.items() if opinion.votes]
    unmatched = [key for key in labelled if key not in judge.opinions]
    unjudged = [key for key in labelled if key in judge.opinions and not judge.opinions[key].judged]
    found = {key: differences(a, b, pairing.fields) for key, a, b in pairing.opinions()}
    disputed = gravest_first(found)
    return Calibration(
        created_at=datetime.now(UTC),
        judge=judge.name,
        identity=identity(judge.manifest) if judge.manifest else None,
        run_created_at=judge.manifest.created_at if judge.manifest else None,
        mark=mark,
        acceptable=all(field.acceptable for field in every),
        provisional=is_provisional(every),
        random_sample=bench.random_sample,
        fields=final,
        judge_fields=alone,
        labelled=len(labelled),
        unlabelled=len(judge.opinions) - len(labelled) + len(unmatched),
        unjudged=unjudged,
        unmatched=unmatched,
        queue_labels=people.queue_labels,
        ignored_columns=pairing.ignored,
        disputed=len(disputed),
        disputes=[
            Dispute(
                trace_id=key,
                differences=[each.describe("the judge", "the labels") for each in found[key]],
                judge_reasons=list(judge.opinions[key].reasons),
                notes=list(people.opinions[key].reasons),
            )
            for key in disputed[:_MOST_DISPUTES]
        ],
        notes=bench.notes(len(labelled), unjudged, unmatched),
        warnings=bench.warnings(),
    )


class _Bench:
    """Measures field after field, and keeps the doubts that come up on the way."""

    def __init__(self, pairing: Pairing, mark: float, random_sample: bool) -> None:
        self._pairing = pairing
        self._mark = mark
        self.random_sample = random_sample
        self._lopsided: dict[str, str] = {}

    def field(self, name: str, alone: bool) -> FieldCalibration:
        kind = self._pairing.fields[name]
        labelled = [each for each in self._pairing.opinions() if name in each[2].votes]
        settled = [each for each in labelled if name in each[2].final]
        pairs = [
            Pair(people.final[name], judge.view(alone)[name], self._pairing.task(key))
            for key, judge, people in settled
            if name in judge.view(alone)
        ]
        measured = measure(pairs, kind, ("the labels", "the judge"))
        low, high = measured.interval or (-1, 1)
        decisions = pairs if kind == "decision" else []
        raw_rate, corrected = self._rates(name, alone) if kind == "decision" else (None, None)
        return FieldCalibration(
            **dict(measured),
            acceptable=measured.kappa is not None and measured.kappa >= self._mark,
            provisional=measured.kappa is not None and low < self._mark <= high,
            undecided=len(settled) - len(pairs),
            ties=len(labelled) - len(settled),
            failure_precision=share(not pair.first for pair in decisions if not pair.second),
            failure_recall=share(not pair.second for pair in decisions if not pair.first),
            raters=self._between_raters(name),
            raw_rate=raw_rate,
            corrected_rate=corrected,
        )

    def notes(self, labelled: int, unjudged: list[str], unmatched: list[str]) -> list[str]:
        traces = len(self._pairing.first.opinions)
        notes = [f"{labelled - len(unmatched)} of {traces} traces have a label."]
        for ids, what in (
            (unjudged, "traces that are labelled but unjudged"),
            (unmatched, "labelled ids that match no judged trace"),
        ):
            if ids:
                notes.append(f"Left out, {what}: {len(ids)} ({listed(ids)}).")
        if not self.random_sample and "decision" in self._pairing.fields.values():
            notes.append(
                "No corrected pass rate: if the labelled traces were drawn at random, "
                "say so with --random-sample (random_sample=True)."
            )
        return notes + self._pairing.notes()

    def warnings(self) -> list[str]:
        judge, people = self._pairing.sides
        warnings = []
        if self._lopsided:
            warnings.append(
                "The labels do not look like a random sample, so the corrected rate may be far "
                f"off. The judge passes {'; '.join(self._lopsided.values())}."
            )
        steps = (opinion.final.get("first_divergence") for opinion in people.opinions.values())
        if not judge.sheet and 0 in steps:
            warnings.append("A first_divergence is labelled 0, but steps count from 1.")
        if judge.manifest and (warning := self_judging(judge.manifest)):
            warnings.append(warning)
        return warnings

    def _rates(self, name: str, alone: bool) -> tuple[float | None, Estimate | None]:
        judge, people = (side.opinions for side in self._pairing.sides)
        views = ((key, opinion.view(alone)) for key, opinion in judge.items())
        passes = {key: bool(view[name]) for key, view in views if name in view}
        raw = share(passes.values())
        if not self.random_sample:
            return raw, None
        labels = {key: bool(own.final[name]) for key, own in people.items() if name in own.final}
        rate = corrected_rate(
            list(passes.values()),
            [labels.get(key) for key in passes],
            [self._pairing.task(key) for key in passes],
        )
        if rate is None:
            return raw, None
        if not rate.looks_random:
            among = share(passes[key] for key in labels if key in passes)
            self._lopsided.setdefault(name, f"{among:.0%} of them and {raw:.0%} of all in {name}")
        return raw, Estimate(estimate=rate.estimate, interval=rate.interval, n=len(passes))

    def _between_raters(self, name: str) -> Kappa | None:
        """Over every two raters of every trace. With two raters in all, it is plain Cohen's."""
        pairs = [
            Pair(first, second, self._pairing.task(key))
            for key, opinion in self._pairing.second.opinions.items()
            for (_, first), (_, second) in combinations(
                sorted(opinion.votes.get(name, {}).items()), 2
            )
        ]
        if not pairs:
            return None
        measured = measure(pairs, self._pairing.fields[name], ("one rater", "one rater"))
        return Kappa(**measured.model_dump(include=set(Kappa.model_fields)))
