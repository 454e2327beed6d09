"""The rows of a label file, a DataFrame or a list, as text under their column names."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from io import IOBase
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from judgekit.schema import (
    InputError,
    Label,
    Model,
    Result,
    as_text,
    describe_invalid,
    label_text,
    shorten,
)
from judgekit.store._tables import WORKBOOKS, Row, column_name, read_table
from judgekit.store._text import read_json

LabelsLike = str | PathLike[str] | Iterable[Label | Mapping[str, Any]]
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
    path = Path(source).expanduser()
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise InputError("this kind of workbook cannot be read. Save it as xlsx or CSV.", path)
    if _is_json(path):
        return [_row(record, path, line) for record, line in read_json(path)]
    rows = read_table(path, id_columns, cure=MAP_THE_ID)
    if path.suffix.lower() in WORKBOOKS:
        return rows
    return [Row(line, {name: _unquoted(cells[name]) for name in cells}) for line, cells in rows]


def whole_results(source: Any) -> list[Result] | None:
    """The results that a JSON file or a list holds, if they are judgekit's own and not labels."""
    path = Path(source).expanduser() if isinstance(source, str | PathLike) else None
    if path and _is_json(path):
        records = list(read_json(path))
    elif isinstance(source, Sequence) and not isinstance(source, str):
        records = [(record, line) for line, record in enumerate(source, 1)]
    else:
        return None
    if not records or not _is_result(records[0][0]):
        return None
    return [_result(record, path, line) for record, line in records]


def row_fault(cause: str, path: Path | None, line: int | None) -> InputError:
    if path or not line:
        return InputError(cause, path, line)
    return InputError(f"labels, row {line}: {cause}")


def cells_of(label: Label) -> dict[str, str]:
    cells = {
        "trace_id": label.trace_id,
        "task_id": label.task_id,
        "rater": label.rater,
        **{field: label_text(value) for field, value in label.values.items()},
        "note": label.note,
        "selection": label.selection,
        "trace_hash": label.trace_hash,
    }
    return {name: (cell or "").strip() for name, cell in cells.items()}


def _unquoted(cell: str) -> str:
    return cell[1:] if re.match(f"'{_FORMULA}", cell) else cell


def _records(source: Any) -> Iterable[Any]:
    if hasattr(source, "isna"):
        frame = source if hasattr(source, "columns") else source.to_frame()
        _refuse_twins(frame.columns, None, None)
        if named := [name for name in frame.index.names if name not in (None, *frame)]:
            frame = frame.reset_index(named)
        return list(frame.astype(object).where(frame.notna(), None).to_dict("records"))
    if isinstance(source, Mapping | IOBase | Model) or not isinstance(source, Iterable):
        got = type(source).__name__
        raise InputError(f"labels are a path, a DataFrame or a list of rows, not a {got}.")
    return source


def _is_json(path: Path) -> bool:
    return any(suffix.lower() in _JSON for suffix in path.suffixes[-2:])


def _is_result(record: Any) -> bool:
    is_dump = isinstance(record, Mapping) and {"schema_version", "judge", "verdict"} <= {*record}
    return is_dump or isinstance(record, Result)


def _result(record: Any, path: Path | None, line: int) -> Result:
    try:
        return Result.model_validate(record)
    except ValidationError as error:
        raise row_fault(describe_invalid(error), path, line) from None


def _row(record: Any, path: Path | None, line: int) -> Row:
    if isinstance(record, Label):
        record = {name: cell for name, cell in cells_of(record).items() if cell}
    if not isinstance(record, Mapping):
        cause = f"`{shorten(as_text(record), 40)}` is not a row with a trace_id and its labels."
        raise row_fault(cause, path, line)
    _refuse_twins(record, path, line)
    values = {column_name(name): value for name, value in record.items()}
    # As a result, and a `Label`, hold them.
    for nested in ("scores", "values"):
        if isinstance(values.get(nested), Mapping):
            values = {column_name(name): v for name, v in values.pop(nested).items()} | values
    if isinstance(where := values.get("first_divergence"), Mapping):
        values["first_divergence"] = where.get("step", where)
    return Row(line, {name: _text(value) for name, value in values.items()})


def _refuse_twins(headings: Iterable[Any], path: Path | None, line: int | None) -> None:
    for name, count in Counter(map(column_name, headings)).most_common(1):
        if count > 1:
            raise row_fault(f'two columns are named "{name}". Rename one.', path, line)


def _text(value: Any) -> str:
    if value is None or value != value:  # NaN is how a table says "empty"
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
