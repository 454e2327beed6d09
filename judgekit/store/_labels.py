"""Label files, read as people type them."""

from collections.abc import Collection, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from judgekit.schema import (
    RESULT_FIELDS,
    FieldKind,
    InputError,
    Label,
    LabelValue,
    Result,
    fingerprint,
    label_text,
    shorten,
    suggestion,
)
from judgekit.store._label_rows import MAP_THE_ID, LabelsLike, label_rows, row_fault
from judgekit.store._label_values import guess_kind, plain, read_value
from judgekit.store._tables import Row, column_name

LABELS = "labels.csv"
ABOUT_THE_ROW = ("trace_id", "task_id", "rater", "note", "selection", "trace_hash")
_NOTES = ("notes", "comment", "comments")
_RATERS = ("annotator", "annotator_name", "reviewer", "labeler", "labeller")
_STATUSES = set(get_args(Result.model_fields["status"].annotation))
# These may look like scores, as a trial's number does, and are none.
_NEVER_LABELS = {*_NOTES, "id", "index", "#", "no", "no.", "row"}
_NEVER_LABELS |= {"vetoed", "reviewed_passed", "second_judge_passed"}
_NEVER_LABELS |= {"unnamed:_0", *Result.model_fields} - set(RESULT_FIELDS)


class LabelSheet:
    """Labels as text, until it is known which columns are fields and of what kind."""

    def __init__(
        self, source: LabelsLike, columns: Mapping[str, str] | None, no_label: Collection[str]
    ) -> None:
        self.path = Path(source) if isinstance(source, str | PathLike) else None
        self._no_label = {"", *map(plain, [no_label] if isinstance(no_label, str) else no_label)}
        if not isinstance(columns or {}, Mapping):
            raise InputError('columns maps your names to ours, as {"Ticket": "trace_id"}.')
        renames = {column_name(own): column_name(name) for own, name in (columns or {}).items()}
        ids = [own for own, name in renames.items() if name == "trace_id"]
        rows = label_rows(source, [*ids, "trace_id"])
        self.headings = list(dict.fromkeys(name for row in rows for name in row.cells))
        self._sources = self._sources_by_column(renames)
        self._rows = [
            Row(line, {name: cells.get(own, "") for name, own in self._sources.items()})
            for line, cells in rows
            if any(cells.values())
        ]
        if not self._rows:
            raise self.fault("there is no label in it." if self.path else "there are no labels.")
        if "trace_id" not in self._sources:
            raise self.fault(f"no column is named trace_id. {MAP_THE_ID}")

    @property
    def columns(self) -> list[str]:
        return list(self._sources)

    def filled(self, column: str) -> list[str]:
        cells = (row.cells.get(column, "") for row in self._rows)
        return [cell for cell in cells if cell and plain(cell) not in self._no_label]

    def unjudged(self) -> set[str]:
        """The ids that a table of results marks as having no verdict."""
        statuses = [
            (row.cells["trace_id"], plain(row.cells.get("status", ""))) for row in self._rows
        ]
        found = {status for _, status in statuses}
        if "ok" not in found or not found <= _STATUSES:
            return set()  # some other kind of status, such as a ticket's
        return {key for key, status in statuses if status != "ok"}

    def ignored(self, fields: Iterable[str]) -> list[str]:
        """The headings that are neither one of the fields nor about the row."""
        used = {self._sources.get(column_name(name)) for name in (*ABOUT_THE_ROW, *fields)}
        return [heading for heading in self.headings if heading not in used]

    def labels(self, fields: Mapping[str, FieldKind]) -> list[Label]:
        columns = {field: column_name(field) for field in fields}
        labels = []
        given: dict[tuple[Any, ...], tuple[LabelValue, int]] = {}
        for line, cells in self._rows:
            values = {
                field: self._value(field, fields[field], cell, line)
                for field, column in columns.items()
                if (cell := cells.get(column)) and plain(cell) not in self._no_label
            }
            if not cells["trace_id"]:
                if values:
                    raise self.fault("the row has labels but no trace_id.", line)
                continue
            label = self._label(cells, values, line)
            for field, value in values.items():
                is_queue = label.selection == "queue"
                key = (label.trace_id, label.trace_hash, rater_of(label), is_queue, field)
                if (earlier := given.setdefault(key, (value, line)))[0] != value:
                    raise self.fault(self._two_ways(label, field, *earlier), line)
            labels.append(label)
        return labels

    def fault(self, cause: str, line: int | None = None) -> InputError:
        return row_fault(cause, self.path, line)

    def _sources_by_column(self, renames: Mapping[str, str]) -> dict[str, str]:
        """A mapped column takes the place of one that already has that name."""
        mapped: dict[str, str] = {}
        for own in filter(renames.__contains__, self.headings):
            if (other := mapped.setdefault(renames[own], own)) != own:
                raise self.fault(
                    f'"{other}" and "{own}" are both mapped to {renames[own]}. Give each rater '
                    "rows of their own, and the judge a file of its own."
                )
        # A table of results names a dimension scores.NAME.
        others = {own.removeprefix("scores."): own for own in self.headings if own not in renames}
        sources = others | mapped
        for name, words in (("note", _NOTES), ("rater", _RATERS)):
            if name not in sources and (other_word := next(filter(sources.get, words), None)):
                sources[name] = sources.pop(other_word)
        return sources

    def _value(self, field: str, kind: FieldKind, cell: str, line: int) -> LabelValue:
        try:
            return read_value(field, kind, cell)
        except ValueError as error:
            cause = f'{field} is "{shorten(cell, 60)}", which is {error}.'
            cure = "Leave the cell empty, or list the word with --no-label (no_label=)."
            if field not in RESULT_FIELDS:
                cure += " To leave the column out, choose the others with --field (fields=)."
            raise self.fault(f"{cause} {cure}", line) from None

    def _label(self, cells: Mapping[str, str], values: dict[str, LabelValue], line: int) -> Label:
        selection = plain(cells.get("selection", "")) or None
        if selection not in ("sample", "queue", None):
            cause = f'selection is "{shorten(cells["selection"], 60)}", not sample, queue or empty.'
            raise self.fault(cause, line)
        about = {name: cells.get(name) or None for name in ("trace_id", "task_id", "rater", "note")}
        about["trace_hash"] = plain(cells.get("trace_hash", "")) or None
        return Label.model_validate({**about, "values": values, "selection": selection})

    def _two_ways(self, label: Label, field: str, earlier: LabelValue, line: int) -> str:
        cure = "Keep one." if label.rater else "Keep one, or say who gave each in a column rater."
        return (
            f'{field} of trace "{label.trace_id}" is {label_text(label.values[field])} here and '
            f"{label_text(earlier)} on {'line' if self.path else 'row'} {line}"
            f"{f', both by {label.rater}' if label.rater else ''}. {cure}"
        )


def rater_of(label: Label) -> str:
    """The same for "Ann Lee" and "ann  lee"."""
    return " ".join(plain(label.rater or "").split()).rstrip(".")


def sample_order(ids: Iterable[str]) -> list[str]:
    """A shuffle by the ids alone. However far one gets in it, that much is a random sample."""
    return sorted(ids, key=lambda trace_id: fingerprint(["review sample", trace_id]))


def shared_fields(
    sheets: Collection[LabelSheet], dimensions: Iterable[str] | None
) -> dict[str, FieldKind]:
    """The fields that every sheet labels. Without `dimensions`, other columns go by their cells."""
    known = {column_name(name): name for name in (*(dimensions or ()), *RESULT_FIELDS)}
    fields: dict[str, FieldKind] = {}
    for column in next(iter(sheets)).columns:
        cells = [sheet.filled(column) for sheet in sheets]
        if column in ABOUT_THE_ROW or not all(cells):
            continue
        if name := known.get(column):
            fields[name] = RESULT_FIELDS.get(name, "score")
        elif dimensions is None and column not in _NEVER_LABELS and "metrics." not in column:
            kinds = set(map(guess_kind, cells))
            if None not in kinds:
                fields[column] = guess_kind([cell for own in cells for cell in own]) or "score"
            elif "decision" in kinds:  # so that the other sheet's unknown words get their message
                fields[column] = "decision"
    return fields


def check_mapped(
    sheets: Collection[LabelSheet], columns: Mapping[str, str] | None, fields: Iterable[str]
) -> None:
    """A mapping from a column of no sheet, or to a name that means nothing, was mistyped."""
    names = dict.fromkeys(
        map(column_name, (*ABOUT_THE_ROW, *RESULT_FIELDS, *fields, "status", "trial"))
    )
    headings = list(dict.fromkeys(heading for sheet in sheets for heading in sheet.headings))
    for own, name in (columns or {}).items():
        if column_name(own) not in headings:
            raise InputError(f'no column "{own}" to map. {suggestion(own, headings)}')
        if column_name(name) not in names:
            cause = f'"{own}" is mapped to "{name}", which is not a field of both sides.'
            raise InputError(f"{cause} {suggestion(name, names)}")
