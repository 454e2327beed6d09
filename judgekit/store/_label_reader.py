"""Read labels as people type them: from a file or table to rows of text, then to `Label`s."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from io import IOBase
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from judgekit.schema import (
    CHECKLIST,
    RESULT_FIELDS,
    FieldKind,
    InputError,
    Label,
    LabelValue,
    Model,
    Result,
    as_text,
    describe_invalid,
    fingerprint,
    label_text,
    shorten,
    suggestion,
)
from judgekit.store._files import read_json
from judgekit.store._label_items import (
    field_column,
    field_of,
    item_cells,
    item_column,
    nested_items,
)
from judgekit.store._label_values import NO_ANSWER, guess_kind, normalised, read_value
from judgekit.store._runs import TraceHashes, is_run_folder
from judgekit.store._tables import WORKBOOKS, Row, column_name, read_table

LabelsLike = str | PathLike[str] | Iterable[Label | Mapping[str, Any]]

LABELS, BEFORE_VERDICT = "labels.csv", "labels_before_verdict.csv"
METADATA_COLUMNS = ("trace_id", "task_id", "rater", "note", "selection", "trace_hash")
_NOTES = ("notes", "comment", "comments")
_RATERS = ("annotator", "annotator_name", "reviewer", "labeler", "labeller")
_STATUSES = set(get_args(Result.model_fields["status"].annotation))
# These columns are not labels, though some look like scores, such as a trial's number.
_NEVER_LABELS = {*_NOTES, "id", "index", "#", "no", "no.", "row"}
_NEVER_LABELS |= {"vetoed", "reviewed_passed", "second_judge_passed"}
_NEVER_LABELS |= {"unnamed:_0", *Result.model_fields} - set(RESULT_FIELDS)

_ID_HINT = 'Map your own with --column "NAME=trace_id" (columns=).'
_JSON = {".json", ".jsonl", ".ndjson"}
_OTHER_WORKBOOKS = (".xls", ".ods", ".numbers")
# A spreadsheet runs a cell that starts with one of these signs, unless an apostrophe comes first.
FORMULA = r"'*[=+\-@＝＋－＠]"


class IdMatcher:
    """A run's ids, as a spreadsheet or a person may respell them: 7 for 007, or another case."""

    def __init__(self, ids: Collection[str]) -> None:
        self._ids: dict[str, list[str]] = defaultdict(list)
        for each in ids:
            self._ids[_loose_id(each)].append(each)

    def candidates(self, typed: str) -> list[str]:
        return self._ids.get(_loose_id(typed), [])

    def resolve(self, typed: str) -> str:
        """The id as the run spells it, where only one trace can be meant."""
        alike = self.candidates(typed)
        return alike[0] if len(alike) == 1 else typed


def _loose_id(typed: str) -> str:
    """The same for 007, for the 7.0 that a spreadsheet makes of it, and for '007 and ="007"."""
    number = re.fullmatch(r"""(?:'|=")?0*([0-9]+)([.,]0{1,2})?"?""", normalised(typed))
    return number[1] if number else normalised(typed)


class LabelSheet:
    """Labels as text, until it is known which columns are fields and of what kind."""

    def __init__(
        self,
        source: LabelsLike,
        columns: Mapping[str, str] | None,
        no_label: Collection[str],
        *,
        options: Collection[str] = ("--column", "--no-label", "--field"),
    ) -> None:
        """`options` are those that apply to this file, and so the ones that errors suggest."""
        self._options = options
        self.path = Path(source) if isinstance(source, str | PathLike) else None
        words = [no_label] if isinstance(no_label, str) else no_label
        self._no_label = {"", *map(normalised, words)}
        if not isinstance(columns or {}, Mapping):
            raise InputError('columns maps your names to ours, as {"Ticket": "trace_id"}.')
        renames = {field_column(own): field_column(name) for own, name in (columns or {}).items()}
        ids = [own for own, name in renames.items() if name == "trace_id"]
        rows = label_rows(source, [*ids, "trace_id"], _ID_HINT if "--column" in options else "")
        self.headings = list(dict.fromkeys(name for row in rows for name in row.cells))
        self._sources = self._sources_by_column(renames)
        names = {own: name for name, own in self._sources.items()}
        empty = {name: "" for name in self._sources if not field_of(name)}
        self._rows = [
            Row(line, empty | {names[own]: cell for own, cell in cells.items() if own in names})
            for line, cells in rows
            if any(cells.values())
        ]
        if not self._rows:
            raise self.error("there is no label in it." if self.path else "there are no labels.")
        if "trace_id" not in self._sources:
            raise self.error(f"no column is named trace_id. {_ID_HINT}")

    @property
    def columns(self) -> list[str]:
        return list(self._sources)

    def name_items(self, items: Iterable[str], dimensions: Iterable[str]) -> None:
        """A heading that is only the text of one of these items stands for that item."""
        taken = {*METADATA_COLUMNS, *RESULT_FIELDS, *map(column_name, dimensions)}
        known = set(map(item_column, items))
        for name in self.columns:
            if name not in taken and (column := item_column(name)) in known:
                if column in self._sources:
                    raise self.error(f'two columns stand for "{field_of(column)}". Keep one.')
                self._sources[column] = self._sources.pop(name)
                for row in self._rows:
                    row.cells[column] = row.cells.pop(name)

    def item_fields(self) -> list[str]:
        """The checklist items that some row answers."""
        filled = (
            name
            for row in self._rows
            for name, cell in row.cells.items()
            if self._is_label(name, cell)
        )
        return [field for name in dict.fromkeys(filled) if (field := field_of(name))]

    def _is_label(self, column: str, cell: str) -> bool:
        word = cell and normalised(cell)
        return word not in self._no_label and not (word in NO_ANSWER and field_of(column))

    def filled(self, column: str) -> list[str]:
        cells = (row.cells.get(column, "") for row in self._rows)
        return [cell for cell in cells if self._is_label(column, cell)]

    def unjudged(self) -> set[str]:
        """The ids that a table of results marks as having no verdict."""
        statuses = [
            (row.cells["trace_id"], normalised(row.cells.get("status", ""))) for row in self._rows
        ]
        found = {status for _, status in statuses}
        if "ok" not in found or not found <= _STATUSES:
            return set()  # some other kind of status, such as a ticket's
        return {key for key, status in statuses if status != "ok"}

    def ignored(self, fields: Iterable[str]) -> list[str]:
        """The headings that are neither one of the fields nor metadata."""
        used = {self._sources.get(column_name(name)) for name in (*METADATA_COLUMNS, *fields)}
        return [heading for heading in self.headings if heading not in used]

    def labels(self, fields: Mapping[str, FieldKind]) -> list[Label]:
        columns = {field: column_name(field) for field in fields}
        labels = []
        given: dict[tuple[Any, ...], tuple[LabelValue, int]] = {}
        for line, cells in self._rows:
            values = {
                field: self._value(field, fields[field], cell, line)
                for field, column in columns.items()
                if (cell := cells.get(column)) and self._is_label(column, cell)
            }
            if not cells["trace_id"]:
                if values:
                    raise self.error("the row has labels but no trace_id.", line)
                continue
            label = self._label(cells, values, line)
            for field, value in values.items():
                is_queue = label.selection == "queue"
                key = (label.trace_id, label.trace_hash, rater_of(label), is_queue, field)
                if (earlier := given.setdefault(key, (value, line)))[0] != value:
                    raise self.error(self._conflict(label, field, *earlier), line)
            labels.append(label)
        return labels

    def error(self, cause: str, line: int | None = None) -> InputError:
        return _row_error(cause, self.path, line)

    def _sources_by_column(self, renames: Mapping[str, str]) -> dict[str, str]:
        """A mapped column takes the place of one that already has that name."""
        mapped: dict[str, str] = {}
        for own in filter(renames.__contains__, self.headings):
            if (other := mapped.setdefault(renames[own], own)) != own:
                raise self.error(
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
            hint = "Leave the cell empty, or list the word with --no-label (no_label=)."
            if "--no-label" not in self._options:
                hint = "Correct the cell, or leave it empty."
            elif field not in RESULT_FIELDS and "--field" in self._options:
                hint += " To leave the column out, choose the others with --field (fields=)."
            raise self.error(f"{cause} {hint}", line) from None

    def _label(self, cells: Mapping[str, str], values: dict[str, LabelValue], line: int) -> Label:
        selection = normalised(cells.get("selection", "")) or None
        if selection not in ("sample", "queue", None):
            cause = f'selection is "{shorten(cells["selection"], 60)}", not sample, queue or empty.'
            raise self.error(cause, line)
        about = {name: cells.get(name) or None for name in ("trace_id", "task_id", "rater", "note")}
        about["trace_hash"] = normalised(cells.get("trace_hash", "")) or None
        return Label.model_validate({**about, "values": values, "selection": selection})

    def _conflict(self, label: Label, field: str, earlier: LabelValue, line: int) -> str:
        given = label.values[field]
        hint = "Keep one." if label.rater else "Keep one, or say who gave each in a column rater."
        return (
            f'{field} of trace "{label.trace_id}" is {label_text(given, field=field)} here and '
            f"{label_text(earlier, field=field)} on {'line' if self.path else 'row'} {line}"
            f"{f', both by {label.rater}' if label.rater else ''}. {hint}"
        )

    def amend(self, change: Callable[[Row], Mapping[str, str]]) -> None:
        self._rows = [Row(row.line, {**row.cells, **change(row)}) for row in self._rows]

    def remove_rows(self, chosen: Callable[[Row], bool]) -> list[Row]:
        taken = list(filter(chosen, self._rows))
        self._rows = [row for row in self._rows if not chosen(row)]
        return taken

    def read(self, dimensions: Iterable[str]) -> Iterator[tuple[Row, Label]]:
        """Each label with the row that it came from."""
        items: dict[str, FieldKind] = dict.fromkeys(self.item_fields(), "decision")
        labels = self.labels(shared_fields([self], dimensions) | items)
        return zip((row for row in self._rows if row.cells["trace_id"]), labels, strict=True)

    def tie_to_own_run(self) -> TraceHashes | None:
        """In a run's own file, a row without a hash is of the trace that the folder holds.

        Gives that run's hashes, or `None` for any other file.
        """
        path = self.path and self.path.expanduser()
        if not path or path.name not in (LABELS, BEFORE_VERDICT) or not is_run_folder(path.parent):
            return None
        hashes = TraceHashes.of_folder(path.parent)
        self.tie_to(hashes, IdMatcher(hashes.ids()))
        return hashes

    def tie_to(self, hashes: TraceHashes, spellings: IdMatcher) -> None:
        """Give each row without a hash that of its trace."""

        def with_hash(row: Row) -> dict[str, str]:
            own = row.cells.get("trace_hash", "").lower()
            return {"trace_hash": own or hashes.get(spellings.resolve(row.cells["trace_id"])) or ""}

        self.amend(with_hash)


def rater_of(label: Label) -> str:
    """The same for "Ann Lee" and "ann  lee"."""
    return " ".join(normalised(label.rater or "").split()).rstrip(".")


def sample_order(ids: Iterable[str]) -> list[str]:
    """A shuffle by the ids alone. Any first part of it is a random sample."""
    return sorted(ids, key=lambda trace_id: fingerprint(["review sample", trace_id]))


def shared_fields(
    sheets: Collection[LabelSheet], dimensions: Iterable[str] | None
) -> dict[str, FieldKind]:
    """The fields that every sheet labels, but for checklist items.

    Without `dimensions`, other columns go by their cells.
    """
    known = {column_name(name): name for name in (*(dimensions or ()), *RESULT_FIELDS)}
    fields: dict[str, FieldKind] = {}
    for column in next(iter(sheets)).columns:
        if column in METADATA_COLUMNS or field_of(column):
            continue
        if not all(cells := [sheet.filled(column) for sheet in sheets]):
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
    """Refuse a mapping from a column that no sheet has, or to an unknown name."""
    names = dict.fromkeys(
        map(column_name, (*METADATA_COLUMNS, *RESULT_FIELDS, *fields, "status", "trial"))
    )
    headings = list(dict.fromkeys(heading for sheet in sheets for heading in sheet.headings))
    for own, name in (columns or {}).items():
        if field_column(own) not in headings:
            raise InputError(f'no column "{own}" to map. {suggestion(own, headings)}')
        if not names.keys() & {field_column(name), item_column(name)}:
            cause = f'"{own}" is mapped to "{name}", which is not a field of both sides.'
            raise InputError(f"{cause} {suggestion(name, names)}")


def label_rows(
    source: LabelsLike, id_columns: Collection[str] = ("trace_id",), hint: str = ""
) -> list[Row]:
    """The rows of a file, a DataFrame or a list, as text under their column names."""
    rows = []
    for line, cells in _rows_as_given(source, id_columns, hint):
        try:
            rows.append(Row(line, item_cells(cells)))
        except ValueError as error:
            path = Path(source) if isinstance(source, str | PathLike) else None
            raise _row_error(str(error), path, line) from None
    return rows


def _rows_as_given(source: LabelsLike, id_columns: Collection[str], hint: str) -> list[Row]:
    if not isinstance(source, str | PathLike):
        return [_row(record, None, line) for line, record in enumerate(_records(source), 1)]
    path = Path(source).expanduser()
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise InputError("this kind of workbook cannot be read. Save it as xlsx or CSV.", path)
    if _is_json(path):
        return [_row(record, path, line) for record, line in read_json(path)]
    rows = read_table(path, id_columns, hint)
    if path.suffix.lower() in WORKBOOKS:
        return rows
    return [Row(line, {name: _unquoted(cells[name]) for name in cells}) for line, cells in rows]


def _unquoted(cell: str) -> str:
    return cell[1:] if re.match(f"'{FORMULA}", cell) else cell


def _records(source: Any) -> Iterable[Any]:
    if hasattr(source, "isna"):
        frame = source if hasattr(source, "columns") else source.to_frame()
        _refuse_duplicate_columns(frame.columns, None, None)
        if named := [name for name in frame.index.names if name not in (None, *frame)]:
            frame = frame.reset_index(named)
        return list(frame.astype(object).where(frame.notna(), None).to_dict("records"))
    if isinstance(source, Mapping | IOBase | Model) or not isinstance(source, Iterable):
        got = type(source).__name__
        raise InputError(f"labels are a path, a DataFrame or a list of rows, not a {got}.")
    return source


def _is_json(path: Path) -> bool:
    return any(suffix.lower() in _JSON for suffix in path.suffixes[-2:])


def _row(record: Any, path: Path | None, line: int) -> Row:
    if isinstance(record, Label):
        record = {name: cell for name, cell in cells_of(record).items() if cell}
    if not isinstance(record, Mapping):
        cause = f"`{shorten(as_text(record), 40)}` is not a row with a trace_id and its labels."
        raise _row_error(cause, path, line)
    _refuse_duplicate_columns(record, path, line)
    values = {column_name(name): value for name, value in record.items()}
    # A result and a `Label` keep their values in a nested mapping.
    for nested in ("scores", "values"):
        if isinstance(values.get(nested), Mapping):
            values = {column_name(name): v for name, v in values.pop(nested).items()} | values
    if (items := nested_items(values.get(CHECKLIST))) is not None:
        del values[CHECKLIST]
        values = items | values
    if isinstance(where := values.get("first_divergence"), Mapping):
        values["first_divergence"] = where.get("step", where)
    return Row(line, {name: _text(value) for name, value in values.items()})


def _refuse_duplicate_columns(headings: Iterable[Any], path: Path | None, line: int | None) -> None:
    for name, count in Counter(map(column_name, headings)).most_common(1):
        if count > 1:
            raise _row_error(f'two columns are named "{name}". Rename one.', path, line)


def _text(value: Any) -> str:
    if value is None or value != value:  # NaN is how a table says "empty"
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def stored_results(source: Any) -> list[Result] | None:
    """The results that a JSON file or a list holds, if they are judgekit's own and not labels."""
    path = Path(source).expanduser() if isinstance(source, str | PathLike) else None
    if path and _is_json(path):
        records = list(read_json(path))
    elif isinstance(source, Sequence) and not isinstance(source, str):
        records = [(record, line) for line, record in enumerate(source, 1)]
    else:
        return None
    first = records[0][0] if records else None
    is_dump = isinstance(first, Mapping) and {"schema_version", "judge", "verdict"} <= {*first}
    if not (is_dump or isinstance(first, Result)):
        return None
    results = []
    for record, line in records:
        try:
            results.append(Result.model_validate(record))
        except ValidationError as error:
            raise _row_error(describe_invalid(error), path, line) from None
    return results


def cells_of(label: Label) -> dict[str, str]:
    cells = {
        "trace_id": label.trace_id,
        "task_id": label.task_id,
        "rater": label.rater,
        **{field: label_text(value, field=field) for field, value in label.values.items()},
        "note": label.note,
        "selection": label.selection,
        "trace_hash": label.trace_hash,
    }
    return {name: (cell or "").strip() for name, cell in cells.items()}


def _row_error(cause: str, path: Path | None, line: int | None) -> InputError:
    if path or not line:
        return InputError(cause, path, line)
    return InputError(f"labels, row {line}: {cause}")
