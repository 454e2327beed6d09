"""One source of opinions: a run, some results, or a sheet of labels."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, ValuesView
from dataclasses import dataclass, field, replace
from io import IOBase
from os import PathLike
from pathlib import Path
from typing import Any

from judgekit.agreement._opinions import Opinion, opinion_of_raters, opinion_of_result
from judgekit.agreement._trust import with_cases
from judgekit.schema import RULES_JUDGE, FieldKind, InputError, Label, Manifest, Result
from judgekit.store import (
    RESULTS,
    EditableSheet,
    LabelsLike,
    Spellings,
    StoredRun,
    TraceHashes,
    has_made_up_id,
    is_run_folder,
    rater_of,
    whole_results,
)

Judged = Iterable[Result] | LabelsLike


@dataclass
class Side:
    name: str
    opinions: dict[str, Opinion] = field(default_factory=dict)
    manifest: Manifest | None = None
    dimensions: list[str] = field(default_factory=list)
    sheet: EditableSheet | None = None
    hashes: TraceHashes | dict[str, str] = field(default_factory=dict)
    """Of its traces, where it knows them. Results without their run do not."""
    generated: dict[str, Result] = field(default_factory=dict)
    """The results whose id judgekit made up."""
    queue_labels: int = 0
    all_sampled: bool = False
    respelled: dict[str, str] = field(default_factory=dict)
    outdated: list[str] = field(default_factory=list)
    """The id of each label whose trace has changed, unless its rater has given a new one."""
    unproven: list[str] = field(default_factory=list)
    """The id of each label that has only a made-up id to join it to a trace."""

    @property
    def has_model(self) -> bool:
        return any(opinion.alone is not None for opinion in self.opinions.values())

    def read_sheet(self, fields: Mapping[str, FieldKind], other: "Side") -> None:
        """Leaves out the labels that are not of the traces that the other side judged."""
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
            raise self.sheet.fault(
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
            if kept := self._of_the_trace(key, own, current, other):
                self.opinions[key] = opinion_of_raters(kept, fields)
                selections |= {label.selection for label in kept if label.values}
                if current and latest:
                    hashes[key] = current
        self.hashes, self.all_sampled = hashes, selections == {"sample"}
        for typed in self.sheet.unjudged():
            if opinion := self.opinions.get(key := self.respelled.get(typed, typed)):
                self.opinions[key] = Opinion(opinion.task_id, {}, judged=False)

    def _of_the_trace(
        self, key: str, labels: list[Label], current: str | None, other: "Side"
    ) -> list[Label]:
        kept = [label for label in labels if label.trace_hash in (None, current)]
        outdated = {rater_of(x) for x in labels if x.values and x not in kept}
        self.outdated += [key] * len(outdated - {rater_of(x) for x in kept if x.values})
        if key not in other.generated:
            return kept
        proven = [label for label in kept if label.trace_hash and other.hashes.get(key)]
        self.unproven += [key for label in kept if label.values and label not in proven]
        return proven


def run_folder(source: object) -> Path | None:
    """The folder that a path names, either as itself or by its file of results."""
    if not isinstance(source, str | PathLike):
        return None
    path = Path(source).expanduser()
    if path.name == RESULTS and is_run_folder(path.parent):
        return path.parent
    return path if path.is_dir() else None


def open_side(
    source: Any, table_name: str, columns: Mapping[str, str] | None, no_label: Collection[str]
) -> Side:
    if folder := run_folder(source):
        source = StoredRun.open(folder)
    if isinstance(source, StoredRun):
        side = _side_of_results(source, with_cases(source))
        return replace(side, hashes=TraceHashes(source.traces))
    if isinstance(source, Iterator | ValuesView) and not isinstance(source, IOBase):
        source = list(source)
    if results := whole_results(source):
        return _side_of_results(results, None)
    sheet = EditableSheet(source, columns, no_label)
    return Side(str(sheet.path or table_name), sheet=sheet)


def _side_of_results(results: Iterable[Result], manifest: Manifest | None) -> Side:
    opinions: dict[str, Opinion] = {}
    generated: dict[str, Result] = {}
    judges = dict.fromkeys([manifest.judge["name"]] if manifest else [])
    dimensions = dict.fromkeys(manifest.rubric.dimensions if manifest else [])
    for result in results:
        if result.trace_id in opinions:
            raise InputError(f'two results are of trace "{result.trace_id}". Give each its own id.')
        opinions[result.trace_id] = opinion_of_result(result)
        if (
            has_made_up_id(result, results)
            if isinstance(results, StoredRun)
            else result.id_generated
        ):
            generated[result.trace_id] = result
        judges[result.judge] = None
        dimensions.update(dict.fromkeys(result.scores))
    if len(judges) > 1 and RULES_JUDGE in judges:
        # The model was spared the traces that rules had failed, and gets no credit for them.
        del judges[RULES_JUDGE]
        opinions = {key: replace(each, alone=each.alone or {}) for key, each in opinions.items()}
    return Side(" and ".join(judges), opinions, manifest, list(dimensions), generated=generated)


def _respellings(labels: Mapping[str, list[Label]], known_ids: Collection[str]) -> dict[str, str]:
    """A spreadsheet turns 007 into 7 or 7.0. Where only one trace can be meant, it is that one."""
    known, given = Spellings(known_ids), Spellings(labels)
    respellings: dict[str, str] = {}
    for typed in labels:
        if (meant := known.meant(typed)) == typed:
            continue
        # A rater who uses two spellings is telling two traces apart.
        raters = [rater for key in given.alike(typed) for rater in set(map(rater_of, labels[key]))]
        if len(raters) == len(set(raters)):
            respellings[typed] = meant
    return respellings
