"""Cases from JSONL, JSON, YAML or a spreadsheet."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from judgekit.schema import SERIAL_DATES, Case, InputError, describe_invalid, shorten
from judgekit.store._tables import TABLE_SUFFIXES, Row, column_name, read_table
from judgekit.store._text import read_json
from judgekit.store._yaml import Keys, YamlFile

CaseLike = Case | Mapping[str, Any]
CasesLike = str | PathLike[str] | Iterable[CaseLike] | Mapping[Any, Any]

# How a cell without JSON lists several values. Sentences may hold commas; names do not.
_SENTENCE_LISTS = ("success_criteria", "expected_answer", "must_say", "subtasks", "key_facts")
_NAME_LISTS = ("reference", "expected_actions", "tags", "right_tools", "checkpoints")
_ANSWER_LISTS = ("expected_answer", "must_say", "key_facts")
_MAPPINGS = ("expected_state", "rules", "metadata", "interchangeable")

# What a spreadsheet makes of a date or a number that was typed into it.
_MIDNIGHT = r"(?:[ T]00?:00(?::00)?| 12:00(?::00)? AM)?"
_NUMERIC_DATE = re.compile(
    rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|(?<=/)\d\d|(?<=\d\d[-.]\d\d[-.])\d\d){_MIDNIGHT}"
)
_PLAIN_DATE = re.compile(
    rf"(\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?-[A-Z][a-z]{{2}}-\d\d(?:\d\d)?){_MIDNIGHT}"
)
_SERIAL_DATE = re.compile(r"[1-6]\d{4}")  # 1927 to 2091
_RECENT_DATE = re.compile(r"(?:3[6-9]|4\d)\d{3}|\d{4}-\d\d-\d\d")  # 1998 to 2036, or written out
_EXPONENT = re.compile(r"-?\d(?:[.,](\d+))?E([+-]\d\d)")


def load_cases(source: CasesLike) -> list[Case]:
    """The cases of a file, a list, or a mapping from task id to case."""
    if not isinstance(source, str | PathLike):
        return _distinct(((None, as_case(value)) for _, value in _entries(source)), None)
    path = Path(source).expanduser()
    if path.suffix.lower() in (".yaml", ".yml"):
        file = YamlFile(path)
        is_wrapped = isinstance(file.value, dict) and list(file.value) == ["cases"]
        if is_wrapped:
            return cases_in(file, file.value["cases"], ["cases"])
        return cases_in(file, file.value)
    read = _table_cases if path.suffix.lower() in TABLE_SUFFIXES else _json_cases
    return _distinct(read(path), path)


def cases_in(file: YamlFile, value: Any, at: Keys = ()) -> list[Case]:
    """The cases that stand under the keys `at` of a YAML file."""
    cases = (
        (file.line_of([*at, *keys]), file.validate(Case, entry, [*at, *keys]))
        for keys, entry in _entries(value or [])
    )
    return _distinct(cases, file.path)


def as_case(value: Any, path: Path | None = None, line: int | None = None) -> Case:
    try:
        return Case.model_validate(value)
    except ValidationError as error:
        cause = describe_invalid(error)
        raise InputError(cause if path else f"case: {cause}", path, line) from None


def _entries(value: Any) -> Iterator[tuple[Keys, Any]]:
    """Each case with its place in a list of cases, a mapping by task id, or a single case."""
    is_by_task = isinstance(value, Mapping) and "task_id" not in value
    if is_by_task and all(isinstance(case, Mapping | Case) for case in value.values()):
        for task_id, case in value.items():
            fields = case.model_dump(exclude_unset=True) if isinstance(case, Case) else case
            yield [task_id], {"task_id": task_id, **fields}
    elif isinstance(value, Iterable) and not isinstance(value, Mapping | Case | str):
        yield from (([position], case) for position, case in enumerate(value))
    else:
        yield [], value


def _json_cases(path: Path) -> Iterator[tuple[int, Case]]:
    for value, line in read_json(path):
        is_wrapped = isinstance(value, dict) and list(value) == ["cases"]
        for _, case in _entries(value["cases"] if is_wrapped else value):
            yield line, as_case(_with_known_names(case), path, line)


def _with_known_names(case: Any) -> Any:
    if not isinstance(case, dict):
        return case
    names = {key: column_name(key) for key in case}
    return {names[key] if names[key] in Case.model_fields else key: case[key] for key in case}


def _table_cases(path: Path) -> Iterator[tuple[int, Case]]:
    rows = read_table(path, ["task_id"])
    # A column of whole numbers that went through pandas: 7.0 is task 7.
    are_floats = all(re.fullmatch(r"\d+\.0", row.cells["task_id"]) for row in rows)
    for column in _ANSWER_LISTS:
        _restore_dates(rows, column, path)
    of_dates = {
        column: _looks_like_dates(rows, column) for column in ("expected_answer", "must_say")
    }
    for line, cells in rows:
        serials = {
            cells[column]: is_of_dates
            for column, is_of_dates in of_dates.items()
            if _SERIAL_DATE.fullmatch(cells.get(column, ""))
        }
        for column in {"task_id", *_ANSWER_LISTS} & cells.keys():
            cells[column] = _without_exponent(cells[column], column, path, line)
        cells["task_id"] = cells["task_id"].removesuffix(".0" if are_floats else "")
        values = {name: _cell_value(name, cell, path, line) for name, cell in cells.items() if cell}
        yield line, as_case(values | ({SERIAL_DATES: serials} if serials else {}), path, line)


def _looks_like_dates(rows: list[Row], column: str) -> bool:
    cells = {row.cells.get(column, "") for row in rows}
    numbers = [cell for cell in cells if re.fullmatch(r"[\d.,-]+", cell)]
    return len(numbers) > 1 and all(map(_RECENT_DATE.fullmatch, numbers))


def _restore_dates(rows: list[Row], column: str, path: Path) -> None:
    """Write a column's dates year first. One date such as 20/05/2024 shows the order of all."""
    dates = []
    for row in rows:
        cell = row.cells.get(column, "")
        if _SERIAL_DATE.fullmatch(whole := cell.removesuffix(".0")):  # as pandas writes it
            row.cells[column] = whole
        elif found := _PLAIN_DATE.fullmatch(cell):
            row.cells[column] = _iso_date(found[1], "%d-%b-%y") or found[1]
        elif found := _NUMERIC_DATE.fullmatch(cell):
            text, year = "/".join(found.group(1, 3, 4)), "%Y" if found[4][2:] else "%y"
            tried = {order: _iso_date(text, f"{order}/{year}") for order in ("%d/%m", "%m/%d")}
            dates.append((row, {order: day for order, day in tried.items() if day}))
    orders = {order for _, readings in dates if len(readings) == 1 for order in readings}
    for row, readings in dates:
        days = {readings.get(*orders)} if len(orders) == 1 else set(readings.values())
        if len(days) > 1:
            cell = row.cells[column]
            cause = (
                f'{column} is "{cell}", an ambiguous date: {" or ".join(readings.values())}. '
                f'Write the one that you mean, or ["{cell}"] for this very text.'
            )
            raise InputError(cause, path, row.line)
        row.cells[column] = next(filter(None, days), row.cells[column])


def _iso_date(text: str, form: str) -> str | None:
    try:
        return str(datetime.strptime(text, form).date())
    except ValueError:
        return None


def _without_exponent(cell: str, column: str, path: Path, line: int) -> str:
    if not (found := _EXPONENT.fullmatch(cell)):
        return cell
    # From twelve digits on, a spreadsheet shows and saves only the first few.
    if int(found[2]) >= 11 and 2 < len(found[1] or "") < int(found[2]):
        cause = (
            f'{column} is "{cell}", a long number that may have lost its last digits. '
            "Format the column as text, and type the number again."
        )
        raise InputError(cause, path, line)
    return f"{Decimal(cell.replace(',', '.')).normalize():f}"


def _cell_value(column: str, cell: str, path: Path, line: int) -> Any:
    if column not in (*_SENTENCE_LISTS, *_NAME_LISTS, *_MAPPINGS):
        return cell
    looks_like_json = re.match(r"""\{|\[\s*(["'{\[\]]|[\d\s.,-]+\]$)""", cell)
    if column in _MAPPINGS or looks_like_json or (column in _NAME_LISTS and cell[0] == "["):
        for read in (json.loads, ast.literal_eval):  # pandas writes Python's form
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return json.loads(json.dumps(read(cell)))
        cause = f"{column} is `{shorten(cell, 60)}`, which is not JSON. Use double quotes."
        raise InputError(cause, path, line)
    parts = re.split(r"[\n|]" if column in _SENTENCE_LISTS else r"[\n|,;，；、]", cell)
    return [part.strip() for part in parts if part.strip()]


def _distinct(cases: Iterable[tuple[int | None, Case]], path: Path | None) -> list[Case]:
    by_task: dict[str, Case] = {}
    for line, case in cases:
        if not case.task_id:
            raise InputError(
                "the case has no task_id, by which it is joined to traces.", path, line
            )
        if by_task.setdefault(case.task_id, case) != case:
            raise InputError(
                f'task "{case.task_id}" has two cases that differ. Keep one.', path, line
            )
    if path and not by_task:
        raise InputError("there is no case in it.", path)
    return list(by_task.values())
