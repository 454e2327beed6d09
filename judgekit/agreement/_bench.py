"""A judge against the labels, field by field."""

from itertools import combinations

from judgekit.agreement._measure import Pair, measure, share
from judgekit.agreement._pairing import Pairing, listed
from judgekit.agreement._trust import self_judging
from judgekit.schema import Estimate, FieldCalibration, Kappa
from judgekit.stats import corrected_rate
from judgekit.store import sample_order


class Bench:
    """Measures field after field, and keeps the doubts that come up on the way."""

    def __init__(self, pairing: Pairing, mark: float, random_sample: bool) -> None:
        self._pairing = pairing
        self._mark = mark
        people = pairing.second
        is_claimed = random_sample or people.all_sampled
        # The traces that stay the same when a run is made again are no random part of it.
        has_lost = any(key in pairing.first.opinions for key in pairing.left_out)
        by_review = not random_sample and people.sheet and people.sheet.filled("trace_hash")
        self._has_gaps = bool(is_claimed and (has_lost or by_review) and not _is_drawn(pairing))
        self.random_sample = is_claimed and not self._has_gaps
        self._lopsided: dict[str, str] = {}
        self._too_few: dict[str, None] = {}

    def field(self, name: str, alone: bool) -> FieldCalibration:
        kind = self._pairing.fields[name]
        labelled = [each for each in self._pairing.opinions() if name in each[2].votes]
        settled = [each for each in labelled if name in each[2].combined]
        pairs = [
            Pair(people.combined[name], judge.view(alone)[name], self._pairing.task(key))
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
        if self._has_gaps:
            notes.append(
                "No corrected pass rate: the labels are not a random sample of the traces as they "
                "are now. Fill the gaps with judgekit review RUN --mode sample."
            )
        elif not self.random_sample and "decision" in self._pairing.fields.values():
            notes.append(
                "No corrected pass rate: if the labelled traces were drawn at random, "
                "say so with --random-sample (random_sample=True)."
            )
        if self._too_few:
            names = ", ".join(self._too_few)
            notes.append(f"No corrected pass rate for {names}: that takes two labelled tasks.")
        return notes + self._pairing.notes()

    def warnings(self) -> list[str]:
        judge, people = self._pairing.sides
        warnings = self._pairing.warnings()
        if self._lopsided:
            warnings.append(
                "The labels do not look like a random sample, so the corrected rate may be far "
                f"off. The judge passes {'; '.join(self._lopsided.values())}."
            )
        steps = (opinion.combined.get("first_divergence") for opinion in people.opinions.values())
        if not judge.sheet and 0 in steps:
            warnings.append("A first_divergence is labelled 0, but steps count from 1.")
        if judge.manifest and (warning := self_judging(judge.manifest)):
            warnings.append(warning)
        return warnings

    def _rates(self, name: str, alone: bool) -> tuple[float | None, Estimate | None]:
        judge, people = (side.opinions for side in self._pairing.sides)
        passes = {
            key: bool(opinion.view(alone)[name])
            for key, opinion in judge.items()
            if opinion.counts_in_rate(name, alone)
        }
        raw = share(passes.values())
        if not self.random_sample:
            return raw, None
        labels = {
            key: bool(own.combined[name]) for key, own in people.items() if name in own.combined
        }
        rate = corrected_rate(
            list(passes.values()),
            [labels.get(key) for key in passes],
            [self._pairing.task(key) for key in passes],
        )
        if rate is None:
            self._too_few[name] = None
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


def _is_drawn(pairing: Pairing) -> bool:
    """Whether the labelled traces are the first that a review draws, with none skipped."""
    labelled = {key for key in pairing.shared if pairing.second.opinions[key].votes}
    return labelled == set(sample_order(pairing.first.opinions)[: len(labelled)])
