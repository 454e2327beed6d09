"""Measure a judge against people's labels."""

from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime
from io import IOBase
from itertools import combinations
from os import PathLike

from judgekit.agreement._change import changes_between
from judgekit.agreement._confidence import confidence_curve, root_cause_accuracy
from judgekit.agreement._opinions import REASON_LENGTH, Judged, run_folder
from judgekit.agreement._pairing import (
    Pair,
    Pairing,
    is_opposite_decision,
    kappa_of,
    left_out_notes,
    mean,
    measure,
)
from judgekit.agreement._trust import identity, is_provisional, self_judging_warning
from judgekit.schema import (
    KAPPA_MARK,
    Calibration,
    Dispute,
    Estimate,
    FieldCalibration,
    InputError,
    Kappa,
    Manifest,
    is_item,
    shorten,
)
from judgekit.stats import corrected_rate
from judgekit.store import LabelsLike, StoredRun, recorded_labels, sample_order, save_calibration

_MAX_DISPUTES = 20


def calibrate(
    judged: Judged,
    gold: LabelsLike | None = None,
    *,
    gold_score: str | None = None,
    threshold: float | None = None,
    columns: Mapping[str, str] | None = None,
    no_label: Collection[str] = (),
    fields: Collection[str] | None = None,
    same_traces: bool = False,
    random_sample: bool = False,
    mark: float = KAPPA_MARK,
    against: Judged | None = None,
    all_disputes: bool = False,
    save: str | PathLike[str] | None = None,
    overwrite: bool = False,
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
        gold_score: In place of `gold`, a score that the run's traces came with, such as "reward".
        threshold: The lowest such score that is a pass. Needed unless the scores are 0 and 1.
        columns: Maps a sheet's columns to judgekit's, as in `{"Ticket": "trace_id"}`.
        no_label: Words that mean no label, such as "Unsure".
        fields: Measure only these. "checklist" stands for all its items.
        same_traces: The labels are for this exact run, so ids that judgekit made up can match.
        random_sample: The labelled traces were drawn at random, so the pass rate can be corrected.
        mark: The lowest kappa that is acceptable.
        against: Another judge's verdicts on the same traces, to compare this one with.
        all_disputes: Keep every dispute, not only the 20 most severe.
        save: A file to write it to, or the run's folder, so that its next report shows it.
        overwrite: Let `save` replace a file that is not a calibration.
    """
    if not 0 <= mark <= 1:
        raise InputError(f"the mark is {mark}, and must be from 0 to 1.")
    gold = gold_set(judged, gold, gold_score, threshold)
    if against is not None and isinstance(gold, Iterator) and not isinstance(gold, IOBase):
        gold = list(gold)  # it is read twice
    pairing = with_labels(judged, gold, columns, no_label, fields, same_traces, with_items=True)
    judge, people = pairing.sources
    calibrator = _Calibrator(pairing, mark, random_sample)
    aligned = _drop_aligned(pairing)
    other, changes, other_notes = None, {}, []
    if against is not None:
        names = [name for name in pairing.fields if not is_item(name)]
        other = with_labels(against, gold, columns, no_label, names, same_traces, with_items=True)
        why = "of the comparison, as the other judge was aligned on their tasks"
        other_notes = left_out_notes({why: _drop_aligned(other)}) + other.warnings()
        changes = dict(changes_between(other, pairing))
    if not (measured := pairing.measured.items()):
        raise InputError("no judged trace has a label for one of its own checklist items.")
    combined = {title: calibrator.field(names, alone=False) for title, names in measured}
    alone = {
        title: calibrator.field(names, alone=True) for title, names in measured if judge.has_model
    }
    every = [*combined.values(), *alone.values()]

    labelled = [key for key, opinion in people.opinions.items() if opinion.votes]
    unmatched = [key for key in labelled if key not in judge.opinions]
    unjudged = [key for key in labelled if key in judge.opinions and not judge.opinions[key].judged]
    left_out = {
        "traces of the tasks that the judge was aligned on": aligned,
        "traces that are labelled but unjudged": unjudged,
        "labelled ids that match no judged trace": unmatched,
    }
    matched = len(labelled) - len(unmatched) + len(aligned)
    coverage = f"{matched} of {len(judge.opinions)} traces have a label."
    is_acceptable = all(field.acceptable for field in every)
    next_step = []
    if judge.manifest and not is_acceptable:
        next_step = [_next_step(judge.manifest, gold_score, alone.values())]
    disputes = pairing.disputes(pairing.fields)
    differences = {
        key: [each.describe("the judge", "the labels") for each in found]
        for key, found in disputes.items()
    }
    calibration = Calibration(
        created_at=datetime.now(UTC),
        judge=judge.name,
        gold_score=gold_score if threshold is None else f"{gold_score} >= {threshold:g}",
        identity=identity(judge.manifest) if judge.manifest else None,
        run_created_at=judge.manifest.created_at if judge.manifest else None,
        mark=mark,
        acceptable=is_acceptable,
        provisional=is_provisional(every),
        random_sample=calibrator.random_sample,
        fields=combined,
        judge_fields=alone,
        rare_items=pairing.rare_items(),
        confidence=confidence_curve(pairing, mark),
        root_causes=root_cause_accuracy(pairing),
        labelled=len(labelled),
        unlabelled=len(judge.opinions) - matched,
        aligned_on=aligned,
        against=other.first.name if other else None,
        changes=changes,
        unjudged=unjudged,
        unmatched=unmatched,
        queue_labels=people.queue_labels,
        ignored_columns=pairing.ignored,
        disputed=len(disputes),
        disputes=[
            Dispute(
                trace_id=key,
                differences=differences[key],
                judge_reasons=list(judge.opinions[key].reasons),
                notes=[shorten(note, REASON_LENGTH) for note in people.opinions[key].reasons],
            )
            for key in list(disputes)[: None if all_disputes else _MAX_DISPUTES]
        ],
        differences=differences,
        wrong_decisions=[k for k in disputes if is_opposite_decision(disputes[k], pairing.fields)],
        notes=[
            coverage,
            *left_out_notes(left_out),
            *calibrator.notes(),
            *pairing.notes(),
            *other_notes,
            *next_step,
        ],
        warnings=[*pairing.warnings(), *calibrator.warnings()],
    )
    if save is not None:
        save_calibration(calibration, save, overwrite)
    return calibration


def gold_set(
    judged: Judged, gold: LabelsLike | None, score: str | None, threshold: float | None
) -> LabelsLike:
    if gold is not None and score is None and threshold is None:
        return gold
    if gold is not None or score is None:
        raise InputError(
            "give either labels with --gold (gold=), or a recorded score with --gold-score "
            "(gold_score=). Only a recorded score takes a threshold."
        )
    run = StoredRun.open(folder) if (folder := run_folder(judged)) else judged
    if not isinstance(run, StoredRun):
        raise InputError("a recorded score is in a run's traces. Give the whole run or its folder.")
    return recorded_labels(run, score, threshold)


def with_labels(
    judged: Judged,
    gold: LabelsLike,
    columns: Mapping[str, str] | None,
    no_label: Collection[str],
    fields: Collection[str] | None,
    same_traces: bool,
    with_items: bool = False,
) -> Pairing:
    pairing = Pairing(judged, gold, columns, no_label, fields, same_traces, with_items)
    if not pairing.second.sheet:
        raise InputError(
            "the gold set is a run, not labels. Put the run first, or for two runs use crosscheck."
        )
    return pairing


def _drop_aligned(pairing: Pairing) -> list[str]:
    """A judge has been told the answers to these, so they would flatter it."""
    aligned = pairing.labelled_in(pairing.first.aligned_on)
    pairing.drop_labels(aligned)
    if aligned and not any(pairing.second.opinions[key].votes for key in pairing.shared):
        raise InputError(
            f"every labelled trace is of a task that {pairing.first.name} was aligned on. "
            "Label traces of other tasks."
        )
    return aligned


def _next_step(manifest: Manifest, score: str | None, alone: Collection[FieldCalibration]) -> str:
    if alone and all(field.acceptable for field in alone):
        return (
            "The model's own verdicts are acceptable, and judgekit align changes only those. "
            "Next, check the rules and answer keys behind the disputes."
        )
    gold = "--gold-score NAME" if score else "--gold FILE"
    return (
        f"Next, teach {'a model' if manifest.by_rules else 'the judge'} the raters' standard: "
        f"judgekit align RUN {gold} --out guidelines.yaml"
        f"{' --judge MODEL' if manifest.by_rules else ''}"
    )


class _Calibrator:
    """Measures one field at a time, and collects the notes and warnings."""

    def __init__(self, pairing: Pairing, mark: float, random_sample: bool) -> None:
        self._pairing, self._mark = pairing, mark
        people = pairing.second
        is_claimed = random_sample or people.all_sampled
        # The traces that did not change when a run was made again are not a random sample.
        has_lost = any(key in pairing.first.opinions for key in pairing.left_out)
        by_review = not random_sample and people.sheet and people.sheet.filled("trace_hash")
        needs_check = is_claimed and bool(has_lost or by_review)
        self._has_gaps = needs_check and not _is_unbroken_sample(pairing)
        self.random_sample = is_claimed and not self._has_gaps
        self._biased: dict[str, str] = {}
        self._too_few: dict[str, None] = {}

    def field(self, names: list[str], alone: bool) -> FieldCalibration:
        """Of one field, or of several checklist items together."""
        kind, cells = self._pairing.fields[names[0]], self._pairing.cells(names)
        labelled = [(name, people) for name, _, _, people in cells if name in people.votes]
        ties = sum(name not in people.combined for name, people in labelled)
        pairs = [Pair(gold, own, task) for own, gold, task in self._pairing.pairs(names, alone)]
        measured = measure(pairs, kind, ("the labels", "the judge"))
        low, high = measured.interval or (-1, 1)
        decisions = pairs if kind == "decision" else []
        has_rate = kind == "decision" and len(names) == 1
        raw_rate, corrected = self._rates(names[0], alone) if has_rate else (None, None)
        return FieldCalibration(
            **dict(measured),
            acceptable=measured.kappa is not None and measured.kappa >= self._mark,
            provisional=measured.kappa is not None and low < self._mark <= high,
            undecided=len(labelled) - ties - len(pairs),
            ties=ties,
            failure_precision=mean(not pair.first for pair in decisions if not pair.second),
            failure_recall=mean(not pair.second for pair in decisions if not pair.first),
            raters=self._between_raters(names),
            raw_rate=raw_rate,
            corrected_rate=corrected,
        )

    def notes(self) -> Iterator[str]:
        """Why there is no corrected pass rate."""
        if self._has_gaps:
            yield (
                "No corrected pass rate: the labels are not a random sample of the traces as they "
                "are now. Fill the gaps with judgekit review RUN --mode sample."
            )
        elif not self.random_sample and "decision" in self._pairing.fields.values():
            yield (
                "No corrected pass rate: if the labelled traces were drawn at random, "
                "say so with --random-sample (random_sample=True)."
            )
        if names := ", ".join(self._too_few):
            yield f"No corrected pass rate for {names}: that takes two labelled tasks."

    def warnings(self) -> Iterator[str]:
        judge, people = self._pairing.sources
        if self._biased:
            yield (
                "The labels do not look like a random sample, so the corrected rate may be far "
                f"off. The judge passes {'; '.join(self._biased.values())}."
            )
        steps = (opinion.combined.get("first_divergence") for opinion in people.opinions.values())
        if not judge.sheet and 0 in steps:
            yield "A first_divergence is labelled 0, but steps count from 1."
        if judge.manifest and (warning := self_judging_warning(judge.manifest)):
            yield warning

    def _rates(self, name: str, alone: bool) -> tuple[float | None, Estimate | None]:
        judge, people = (source.opinions for source in self._pairing.sources)
        passes = {
            key: bool(opinion.view(alone)[name])
            for key, opinion in judge.items()
            if opinion.counts_in_rate(name, alone)
        }
        raw = mean(passes.values())
        if not self.random_sample:
            return raw, None
        labels = {key: bool(x.combined[name]) for key, x in people.items() if name in x.combined}
        rate = corrected_rate(
            list(passes.values()),
            [labels.get(key) for key in passes],
            [self._pairing.task(key) for key in passes],
        )
        if rate is None:
            self._too_few[name] = None
            return raw, None
        if not rate.looks_random:
            among = mean(passes[key] for key in labels if key in passes)
            self._biased.setdefault(name, f"{among:.0%} of them and {raw:.0%} of all in {name}")
        return raw, Estimate(estimate=rate.estimate, interval=rate.interval, n=len(passes))

    def _between_raters(self, names: list[str]) -> Kappa | None:
        """Kappa over all pairs of raters of each trace. With two raters, it is Cohen's kappa."""
        pairs = [
            Pair(a, b, self._pairing.task(key))
            for key, opinion in self._pairing.second.opinions.items()
            for name in sorted(opinion.votes.keys() & names)
            for (_, a), (_, b) in combinations(sorted(opinion.votes[name].items()), 2)
        ]
        if not pairs:
            return None
        return kappa_of(pairs, self._pairing.fields[names[0]], ("one rater", "one rater"))


def _is_unbroken_sample(pairing: Pairing) -> bool:
    """Whether the labelled traces are the first that a review draws, with none skipped."""
    labelled = {key for key in pairing.shared if pairing.second.opinions[key].votes}
    return labelled == set(sample_order(pairing.first.opinions)[: len(labelled)])
