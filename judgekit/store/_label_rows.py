"""The rows of a label file, a DataFrame or a list, as text under their column names."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from judgekit.formats import read_records
from judgekit.schema import InputError, Label, as_text, label_text, shorten
from judgekit.store._tables import Row, column_name, read_table

LabelsLike = str | PathLike[str] | Iterable[Label | Mapping[str, Any]]
WORKBOOKS = (".xlsx", ".xlsm")
MAP_THE_ID = 'Map your own with --column "NAME=trace_id" (columns=).'
_JSON = {".json", ".jsonl", ".ndjson"}
_OTHER_WORKBOOKS = (".xls", ".ods", ".numbers")
# A spreadsheet runs a cell that starts with one of these signs, unless an apostrophe comes first.
_FORMULA = r"'*[=+\-@＝＋－＠]"


def as_text_cell(text: str) -> str:
    """A CSV cell that no spreadsheet runs, and that `label_rows` reads back as `text`."""
    return f"'{text}" if re.match(_FORMULA, text) else text


def label_rows(source: LabelsLike, id_columns: Collection[str]) -> list[Row]:
    if not isinstance(source, str | PathLike):
        return [_row(record, None, line) for line, record in enumerate(_records(source), 1)]
    path = Path(source)
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise InputError("this kind of workbook cannot be read. Save it as xlsx or CSV.", path)
    if _JSON.intersection(suffix.lower() for suffix in path.suffixes[-2:]):
        return list(_json_rows(path))
    rows = read_table(path, id_columns, cure=MAP_THE_ID)
    if path.suffix.lower() in WORKBOOKS:
        return rows
    return [Row(line, {name: _unquoted(cells[name]) for name in cells}) for line, cells in rows]


def cells_of(label: Label) -> dict[str, str]:
    cells = {
        "trace_id": label.trace_id,
        "task_id": label.task_id,
        "rater": label.rater,
        **{field: label_text(value) for field, value in label.values.items()},
        "note": label.note,
        "selection": label.selection,
    }
    return {name: (cell or "").strip() for name, cell in cells.items()}


def _unquoted(cell: str) -> str:
    return cell[1:] if re.match(f"'{_FORMULA}", cell) else cell


def _records(source: Any) -> Iterable[Any]:
    if hasattr(source, "isna") and hasattr(source, "columns"):
        frame = source.reset_index() if set(source.index.names) - {None, *source} else source
        return list(frame.astype(object).where(frame.notna(), None).to_dict("records"))
    if isinstance(source, Mapping) or not isinstance(source, Iterable):
        got = type(source).__name__
        raise InputError(f"labels are a file, a DataFrame or a list of rows, not a {got}.")
    return source


def _json_rows(path: Path) -> Iterator[Row]:
    for value, line, fault in read_records(path):
        if fault:
            raise InputError(fault, path, line)
        yield _row(value, path, line)


def _row(record: Any, path: Path | None, line: int) -> Row:
    if isinstance(record, Label):
        record = {name: cell for name, cell in cells_of(record).items() if cell}
    if not isinstance(record, Mapping):
        cause = f"`{shorten(as_text(record), 40)}` is not a row with a trace_id and its labels."
        raise InputError(cause, path, line)
    values = {column_name(name): value for name, value in record.items()}
    # As a result, and a `Label`, hold them.
    for nested in ("scores", "values"):
        if isinstance(values.get(nested), Mapping):
            values = {column_name(name): v for name, v in values.pop(nested).items()} | values
    if isinstance(where := values.get("first_divergence"), Mapping):
        values["first_divergence"] = where.get("step", where)
    return Row(line, {name: _text(value) for name, value in values.items()})


def _text(value: Any) -> str:
    if value is None or value != value:  # NaN is how a table says "empty"
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
