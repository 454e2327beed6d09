"""What a run, a list of results or a sheet of labels says about each trace.

All three are read into one shape, so that any two of them can be compared.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, ValuesView
from dataclasses import dataclass, field, replace
from io import IOBase
from os import PathLike
from pathlib import Path
from statistics import median
from typing import Any

from judgekit.agreement._trust import with_cases
from judgekit.schema import (
    ITEM_PREFIX,
    NONE,
    RULES_JUDGE,
    AlignedOn,
    FieldKind,
    InputError,
    Label,
    LabelValue,
    Manifest,
    Result,
    item_field,
    model_verdict,
    shorten,
)
from judgekit.store import (
    RESULTS,
    IdMatcher,
    LabelSheet,
    LabelsLike,
    StoredRun,
    TraceHashes,
    has_generated_id,
    is_run_folder,
    rater_of,
    stored_results,
)

Judged = Iterable[Result] | LabelsLike
Values = Mapping[str, LabelValue]
_MAX_REASONS = 4
REASON_LENGTH = 300


@dataclass(frozen=True)
class Opinion:
    """What one judge, or a group of raters, says about one trace."""

    task_id: str | None
    combined: Values
    """The final values: for a judge, those of the rules and the model together."""
    alone: Values | None = None
    """The model's own values, before the rules were applied."""
    judged: bool = True
    reasons: Sequence[str] = ()
    votes: Mapping[str, Mapping[str, LabelValue]] = field(default_factory=dict)
    """By field, then by rater."""
    items: Mapping[str, str] = field(default_factory=dict)
    """By field, the text of each checklist item that a judge was asked about."""
    confidence: float | None = None
    root_causes: Sequence[int] = ()

    def view(self, alone: bool) -> Values:
        return self.alone if alone and self.alone is not None else self.combined

    def counts_in_rate(self, name: str, alone: bool) -> bool:
        """As in the summary, not if the outcome is undecided: then it can fail but never pass."""
        view = self.view(alone)
        can_only_fail = view.get("process_passed") is False and "outcome_passed" not in view
        return name in view and not (name == "passed" and can_only_fail and not self.votes)


@dataclass
class OpinionSource:
    """A run, a list of results or a sheet of labels, as opinions by trace id."""

    name: str
    opinions: dict[str, Opinion] = field(default_factory=dict)
    manifest: Manifest | None = None
    dimensions: list[str] = field(default_factory=list)
    sheet: LabelSheet | None = None
    hashes: TraceHashes | dict[str, str] = field(default_factory=dict)
    """The hash of each trace, if known. Results without their run have none."""
    generated: dict[str, Result] = field(default_factory=dict)
    """The results whose id judgekit made up."""
    marked_aligned: list[str] = field(default_factory=list)
    """The results that say themselves that their judge was aligned on them."""
    queue_labels: int = 0
    all_sampled: bool = False
    respelled: dict[str, str] = field(default_factory=dict)
    outdated: list[str] = field(default_factory=list)
    """The id of each label whose trace has changed, unless its rater has given a new one."""
    unverified: list[str] = field(default_factory=list)
    """The id of each label that has only a made-up id to join it to a trace."""

    @property
    def has_model(self) -> bool:
        return any(opinion.alone is not None for opinion in self.opinions.values())

    @property
    def items(self) -> dict[str, str]:
        """By field, the text of each checklist item. A sheet knows only the fields."""
        if self.sheet:
            return {name: name.removeprefix(ITEM_PREFIX) for name in self.sheet.item_fields()}
        return {name: text for each in self.opinions.values() for name, text in each.items.items()}

    @property
    def aligned_on(self) -> AlignedOn:
        """What the judge's guidelines were learned from."""
        recorded = self.manifest.judge.get("guidelines") if self.manifest else None
        found = recorded.get("aligned_on") if isinstance(recorded, dict) else None
        return AlignedOn.model_validate(found or {}) | AlignedOn(traces=self.marked_aligned)

    def read_sheet(self, fields: Mapping[str, FieldKind], other: "OpinionSource") -> None:
        """Turn the labels into opinions, except those of traces that `other` did not judge."""
        if not self.sheet:
            return
        own_run = self.sheet.tie_to_own_run()
        labels = self.sheet.labels(fields)
        by_trace: dict[str, list[Label]] = defaultdict(list)
        for label in labels:
            if label.selection != "queue":
                by_trace[label.trace_id].append(label)
        self.queue_labels = sum(x.selection == "queue" for x in labels if x.values)
        if self.queue_labels == sum(bool(label.values) for label in labels):
            raise self.sheet.error(
                "every label is from the review queue, which is a biased sample. "
                "Label a random sample with judgekit review RUN --mode sample."
            )
        self.respelled = _respellings(by_trace, other.opinions)
        for typed, meant in self.respelled.items():
            by_trace[meant] += by_trace.pop(typed)
        hashes, selections = {}, set()
        for key, own in by_trace.items():
            latest = next((label.trace_hash for label in reversed(own) if label.trace_hash), None)
            current = other.hashes.get(key) or (own_run and own_run.get(key)) or latest
            if kept := self._valid_labels(key, own, current, other):
                self.opinions[key] = opinion_of_raters(kept, fields)
                selections |= {label.selection for label in kept if label.values}
                if current and latest:
                    hashes[key] = current
        self.hashes, self.all_sampled = hashes, selections == {"sample"}
        for typed in self.sheet.unjudged():
            if opinion := self.opinions.get(key := self.respelled.get(typed, typed)):
                self.opinions[key] = Opinion(opinion.task_id, {}, judged=False)

    def _valid_labels(
        self, key: str, labels: list[Label], current: str | None, other: "OpinionSource"
    ) -> list[Label]:
        """The labels of the trace as it is now. The others count as outdated or unverified."""
        kept = [label for label in labels if label.trace_hash in (None, current)]
        outdated = {rater_of(x) for x in labels if x.values and x not in kept}
        self.outdated += [key] * len(outdated - {rater_of(x) for x in kept if x.values})
        if key not in other.generated:
            return kept
        verified = [label for label in kept if label.trace_hash and other.hashes.get(key)]
        self.unverified += [key for label in kept if label.values and label not in verified]
        return verified


def open_source(
    source: Any, table_name: str, columns: Mapping[str, str] | None, no_label: Collection[str]
) -> OpinionSource:
    if folder := run_folder(source):
        source = StoredRun.open(folder)
    if isinstance(source, StoredRun):
        return _source_of_results(source, source)
    if isinstance(source, Iterator | ValuesView) and not isinstance(source, IOBase):
        source = list(source)
    if results := stored_results(source):
        return _source_of_results(results, None)
    sheet = LabelSheet(source, columns, no_label)
    return OpinionSource(str(sheet.path or table_name), sheet=sheet)


def run_folder(source: object) -> Path | None:
    """The run folder, if `source` is the path of a folder or of its results file."""
    if not isinstance(source, str | PathLike):
        return None
    path = Path(source).expanduser()
    if path.name == RESULTS and is_run_folder(path.parent):
        return path.parent
    return path if path.is_dir() else None


def _source_of_results(results: Iterable[Result], run: StoredRun | None) -> OpinionSource:
    manifest = with_cases(run) if run is not None else None
    opinions: dict[str, Opinion] = {}
    generated: dict[str, Result] = {}
    aligned: list[str] = []
    judges = dict.fromkeys([manifest.judge["name"]] if manifest else [])
    dimensions = dict.fromkeys(manifest.rubric.dimensions if manifest else [])
    for result in results:
        if result.trace_id in opinions:
            raise InputError(
                f'two results have the trace id "{result.trace_id}". Give each its own id.'
            )
        opinions[result.trace_id] = opinion_of_result(result)
        if result.id_generated if run is None else has_generated_id(result, run):
            generated[result.trace_id] = result
        aligned += [result.trace_id] * result.aligned_on
        judges[result.judge] = None
        dimensions.update(dict.fromkeys(result.scores))
    if len(judges) > 1 and RULES_JUDGE in judges:
        # The model did not see the traces that rules had failed, and gets no credit for them.
        del judges[RULES_JUDGE]
        opinions = {key: replace(each, alone=each.alone or {}) for key, each in opinions.items()}
    source = OpinionSource(" and ".join(judges), opinions, manifest, list(dimensions))
    source.generated, source.marked_aligned = generated, aligned
    return source if run is None else replace(source, hashes=TraceHashes(run.traces))


def opinion_of_result(result: Result) -> Opinion:
    if result.status != "ok":
        return Opinion(result.task_id, {}, judged=False)
    combined = {
        **result.scores,
        "passed": result.passed,
        "outcome_passed": result.outcome_passed,
        "process_passed": result.process_passed,
        "score": result.score,
        "first_divergence": result.first_divergence.step if result.first_divergence else NONE,
        "error_bucket": result.error_bucket or NONE,
        "fix_target": result.fix_target or NONE,
    }
    answers = item_answers(result)
    causes = result.root_causes or model_verdict(result).root_causes
    return Opinion(
        result.task_id,
        _known(combined | answers),
        None if result.by_rules else _known(_own_view(result) | answers),
        reasons=_reasons(result),
        items={item_field(each.item): each.item for each in result.checklist},
        confidence=result.confidence,
        root_causes=[each.step for each in causes],
    )


def item_answers(result: Result) -> dict[str, bool | None]:
    """By field. Two spellings of one item are one field, which is known only if they agree."""
    answers: dict[str, bool | None] = {}
    for each in result.checklist:
        name = item_field(each.item)
        answers[name] = each.met if answers.get(name, each.met) == each.met else None
    return answers


def _own_view(result: Result) -> dict[str, LabelValue | None]:
    verdict, process = result.verdict, result.judge_process_passed
    if verdict:
        goal = verdict.goal_met
    else:
        goal = result.outcome_passed if result.outcome_decided_by != "rules" else None
    is_open = any(each.required and each.met is None for each in result.checklist)
    view: dict[str, LabelValue | None] = {
        **(verdict.scores if verdict else result.scores),
        "passed": False if process is False else None if goal and is_open else goal,
        "outcome_passed": goal,
        "process_passed": process,
        "score": result.score,
    }
    if verdict:
        view["first_divergence"] = verdict.first_divergence or NONE
        view["error_bucket"] = verdict.error_bucket or NONE
        view["fix_target"] = verdict.fix_target or NONE
    return view


def _reasons(result: Result) -> list[str]:
    summary = [result.verdict.summary] if result.verdict else []
    if result.by_rules:
        reasons = [*result.reasons, *map(str, result.findings)] or summary
    else:
        deductions = model_verdict(result).deductions
        reasons = [*summary, *result.reasons, *(f"Step {d.step}: {d.reason}" for d in deductions)]
    return [shorten(reason, REASON_LENGTH) for reason in reasons if reason][:_MAX_REASONS]


def opinion_of_raters(labels: Sequence[Label], fields: Mapping[str, FieldKind]) -> Opinion:
    """The majority's opinion. A field on which the raters tie has votes but no value."""
    votes: dict[str, dict[str, LabelValue]] = {}
    for label in labels:
        for name, value in label.values.items():
            votes.setdefault(name, {})[rater_of(label)] = value
    return Opinion(
        next((label.task_id for label in labels if label.task_id), None),
        _known({name: _majority(own.values(), fields[name]) for name, own in votes.items()}),
        reasons=list(dict.fromkeys(x.note for x in labels if x.note)),
        votes=votes,
    )


def _majority(votes: Iterable[LabelValue], kind: FieldKind) -> LabelValue | None:
    if kind == "score":
        return median(map(float, votes))  # the majority's score, wherever there is a majority
    (value, count), *others = Counter(votes).most_common(2)
    return None if others and others[0][1] == count else value


def _respellings(labels: Mapping[str, list[Label]], known_ids: Collection[str]) -> dict[str, str]:
    """A spreadsheet turns 007 into 7 or 7.0. Where only one trace can be meant, it is that one."""
    known, given = IdMatcher(known_ids), IdMatcher(labels)
    respellings: dict[str, str] = {}
    for typed in labels:
        if (meant := known.resolve(typed)) == typed:
            continue
        # A rater who uses two spellings is telling two traces apart.
        raters = [
            rater for key in given.candidates(typed) for rater in set(map(rater_of, labels[key]))
        ]
        if len(raters) == len(set(raters)):
            respellings[typed] = meant
    return respellings


def _known(values: Mapping[str, LabelValue | None]) -> dict[str, LabelValue]:
    return {name: value for name, value in values.items() if value is not None}
