"""One source of opinions: a run, some results, or a sheet of labels."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, ValuesView
from dataclasses import dataclass, field, replace
from io import IOBase
from os import PathLike
from pathlib import Path
from typing import Any

from judgekit.agreement._opinions import Opinion, opinion_of_raters, opinion_of_result
from judgekit.schema import RULES_JUDGE, FieldKind, InputError, Label, Manifest, Result
from judgekit.store import (
    RESULTS,
    LabelSheet,
    LabelsLike,
    Spellings,
    StoredRun,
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
    sheet: LabelSheet | None = None
    queue_labels: int = 0
    all_sampled: bool = False
    respelled: dict[str, str] = field(default_factory=dict)

    @property
    def has_model(self) -> bool:
        return any(opinion.alone is not None for opinion in self.opinions.values())

    def read_sheet(self, fields: Mapping[str, FieldKind], known_ids: Collection[str]) -> None:
        if not self.sheet:
            return
        labels = self.sheet.labels(fields)
        by_trace: dict[str, list[Label]] = defaultdict(list)
        for label in labels:
            if label.selection != "queue":
                by_trace[label.trace_id].append(label)
        selections = Counter(label.selection for label in labels if label.values)
        self.queue_labels = selections.pop("queue", 0)
        if not selections:
            raise self.sheet.fault(
                "every label is from the review queue, which is a biased sample. "
                "Label a random sample with judgekit review RUN --mode sample."
            )
        self.all_sampled = set(selections) == {"sample"}
        self.respelled = _respellings(by_trace, known_ids)
        for typed, meant in self.respelled.items():
            by_trace[meant] += by_trace.pop(typed)
        self.opinions = {key: opinion_of_raters(own, fields) for key, own in by_trace.items()}
        for typed in self.sheet.unjudged():
            if opinion := self.opinions.get(key := self.respelled.get(typed, typed)):
                self.opinions[key] = Opinion(opinion.task_id, {}, judged=False)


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
        return _side_of_results(source, source.manifest)
    if isinstance(source, Iterator | ValuesView) and not isinstance(source, IOBase):
        source = list(source)
    if results := whole_results(source):
        return _side_of_results(results, None)
    sheet = LabelSheet(source, columns, no_label)
    return Side(str(sheet.path or table_name), sheet=sheet)


def _side_of_results(results: Iterable[Result], manifest: Manifest | None) -> Side:
    opinions: dict[str, Opinion] = {}
    judges = dict.fromkeys([manifest.judge["name"]] if manifest else [])
    dimensions = dict.fromkeys(manifest.rubric.dimensions if manifest else [])
    for result in results:
        if result.trace_id in opinions:
            raise InputError(f'two results are of trace "{result.trace_id}". Give each its own id.')
        opinions[result.trace_id] = opinion_of_result(result)
        judges[result.judge] = None
        dimensions.update(dict.fromkeys(result.scores))
    if len(judges) > 1 and RULES_JUDGE in judges:
        # The model was spared the traces that rules had failed, and gets no credit for them.
        del judges[RULES_JUDGE]
        opinions = {key: replace(each, alone=each.alone or {}) for key, each in opinions.items()}
    return Side(" and ".join(judges), opinions, manifest, list(dimensions))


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
