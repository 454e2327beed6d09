"""Two sources of opinions, read and lined up by trace and by field."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from judgekit.agreement._opinions import Opinion, opinion_of_raters, opinion_of_result
from judgekit.schema import (
    RESULT_FIELDS,
    FieldKind,
    InputError,
    Label,
    Manifest,
    Result,
    shorten,
    suggestion,
)
from judgekit.store import (
    RESULTS,
    LabelSheet,
    LabelsLike,
    StoredRun,
    check_mapped,
    column_name,
    is_run_folder,
    shared_fields,
)

Judged = Iterable[Result] | LabelsLike
_LISTED = 5


@dataclass
class Side:
    name: str
    opinions: dict[str, Opinion] = field(default_factory=dict)
    manifest: Manifest | None = None
    dimensions: list[str] = field(default_factory=list)
    sheet: LabelSheet | None = None
    queue_labels: int = 0
    all_sampled: bool = False

    @property
    def has_model(self) -> bool:
        return any(opinion.alone is not None for opinion in self.opinions.values())

    def read_sheet(self, fields: Mapping[str, FieldKind]) -> None:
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
                "Label a random sample of the traces."
            )
        self.all_sampled = set(selections) == {"sample"}
        self.opinions = {key: opinion_of_raters(own, fields) for key, own in by_trace.items()}


class Pairing:
    """Two sides on the fields that both have. The second's ids are spelled as the first's."""

    def __init__(
        self,
        first: Judged,
        second: Judged,
        columns: Mapping[str, str] | None,
        no_label: Collection[str],
        only: Collection[str] | None,
    ) -> None:
        self.sides = [_open(source, columns, no_label) for source in (first, second)]
        self.first, self.second = self.sides
        sheets = [side.sheet for side in self.sides if side.sheet]
        check_mapped(sheets, columns)
        self.fields = _chosen(self._shared_fields(sheets), only)
        self.ignored = list(dict.fromkeys(n for s in sheets for n in s.ignored(self.fields)))
        for side in self.sides:
            side.read_sheet(self.fields)
        self._respelled = self._respell()
        self.shared = [key for key in self.first.opinions if key in self.second.opinions]
        if not self.shared:
            ids = [f"{side.name} has {listed(side.opinions)}" for side in self.sides]
            raise InputError(f"no trace id is on both sides: {'; '.join(ids)}.")

    def opinions(self) -> Iterator[tuple[str, Opinion, Opinion]]:
        """Of the traces that both sides judged."""
        pairs = ((key, self.first.opinions[key], self.second.opinions[key]) for key in self.shared)
        return (pair for pair in pairs if pair[1].judged and pair[2].judged)

    def task(self, trace_id: str) -> tuple[str, str]:
        """The cluster of a trace. Without a task, it is one by itself."""
        for side in self.sides:
            if (opinion := side.opinions.get(trace_id)) and opinion.task_id:
                return "task", opinion.task_id
        return "trace", trace_id

    def notes(self) -> list[str]:
        notes = []
        if queued := self.first.queue_labels + self.second.queue_labels:
            notes.append(f"Left out, since the review queue is a biased sample: {queued} labels.")
        if self._respelled:
            ids = listed(f"{typed} as {meant}" for typed, meant in self._respelled.items())
            notes.append(f"Ids matched in spite of letter case or leading zeros: {ids}.")
        if self.ignored:
            notes.append(f"Columns that were not compared: {', '.join(self.ignored)}.")
        return notes

    def _shared_fields(self, sheets: list[LabelSheet]) -> dict[str, FieldKind]:
        if not sheets:
            given = [{n for o in side.opinions.values() for n in o.final} for side in self.sides]
            names = [*RESULT_FIELDS, *self.first.dimensions]
            shared = [name for name in names if name in given[0] and name in given[1]]
            return {name: RESULT_FIELDS.get(name, "score") for name in shared or ["passed"]}
        dimensions = [*self.first.dimensions, *self.second.dimensions]
        if fields := shared_fields(sheets, dimensions if len(sheets) == 1 else None):
            return fields
        found = [f"{s.name} has {', '.join(s.sheet.columns)}" for s in self.sides if s.sheet]
        raise InputError(
            f"no field is labelled on both sides: {'; '.join(found)}. Fill in a column named "
            f"{', '.join([*RESULT_FIELDS, *dimensions])}, or map your own with "
            '--column "NAME=passed" (columns=).'
        )

    def _respell(self) -> dict[str, str]:
        """A spreadsheet turns 007 into 7. Where only one trace can be meant, it is that one."""
        if not (self.first.sheet or self.second.sheet):
            return {}
        first, second = self.first.opinions, self.second.opinions
        meant, typed = _by_loose_spelling(first), _by_loose_spelling(second)
        respelled = {
            ids[0]: meant[loose][0]
            for loose, ids in typed.items()
            if len(ids) == len(meant[loose]) == 1 and ids != meant[loose]
        }
        self.second.opinions = {respelled.get(key, key): second[key] for key in second}
        return respelled


def listed(items: Iterable[str]) -> str:
    """The first few, and how many more there are."""
    texts = list(items)
    more = f" and {len(texts) - _LISTED} more" if len(texts) > _LISTED else ""
    return ", ".join(shorten(text, 80) for text in texts[:_LISTED]) + more or "none"


def run_folder(source: object) -> Path | None:
    """The folder that a path names, either as itself or by its file of results."""
    if not isinstance(source, str | PathLike):
        return None
    path = Path(source)
    if path.name == RESULTS and is_run_folder(path.parent):
        return path.parent
    return path if path.is_dir() else None


def _open(source: Any, columns: Mapping[str, str] | None, no_label: Collection[str]) -> Side:
    if folder := run_folder(source):
        source = StoredRun.open(folder)
    if isinstance(source, StoredRun):
        return _side_of_results(source, source.manifest)
    if isinstance(source, Iterator):
        source = list(source)
    if isinstance(source, Iterable) and isinstance(next(iter(source), None), Result):
        return _side_of_results(source, None)
    sheet = LabelSheet(source, columns, no_label)
    return Side(str(sheet.path or "the table"), sheet=sheet)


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
    return Side(" and ".join(judges), opinions, manifest, list(dimensions))


def _chosen(fields: dict[str, FieldKind], only: Collection[str] | None) -> dict[str, FieldKind]:
    wanted = [column_name(name) for name in ([only] if isinstance(only, str) else only or fields)]
    known = {column_name(name): name for name in fields}
    if unknown := next((name for name in wanted if name not in known), None):
        raise InputError(f'"{unknown}" is not a field of both sides. {suggestion(unknown, known)}')
    return {known[name]: fields[known[name]] for name in wanted}


def _by_loose_spelling(ids: Iterable[str]) -> dict[str, list[str]]:
    spellings = defaultdict(list)
    for key in ids:
        spellings[key.lstrip("0") if key.isdecimal() else key.casefold()].append(key)
    return spellings
