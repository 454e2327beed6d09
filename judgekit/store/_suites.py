"""Read suites, rubrics and cases from the files that people write."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import cache
from importlib.resources import files
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

import yaml
from pydantic import ValidationError

from judgekit.schema import (
    SERIAL_DATES,
    Case,
    InputError,
    Rubric,
    Suite,
    UnknownKeyError,
    describe_invalid,
    shorten,
    suggestion,
)
from judgekit.store._files import M, read_json, read_text, validated
from judgekit.store._tables import TABLE_SUFFIXES, Row, column_name, read_table

RubricLike = Rubric | str | PathLike[str] | Mapping[str, Any]
SuiteLike = Suite | str | PathLike[str] | Mapping[str, Any]
CaseLike = Case | Mapping[str, Any]
CasesLike = str | PathLike[str] | Iterable[CaseLike] | Mapping[Any, Any]
Keys = Sequence[str | int]

_RUBRIC_HINT = 'Give your own as a YAML file, or as {"dimension": "what it asks for"}.'

_MOST_YAML_VALUES = 2_000_000
_YAML_HINTS = {
    "alias": "Put a value that starts with * in quotes.",
    "'\\t'": "Indent with spaces, not tabs.",
    "mapping values": 'Put a text that holds ": " in quotes, and a plain space after each key.',
    "unknown escape": "Put a pattern or a path in single quotes.",
}

# How a cell without JSON lists several values. Sentences may hold commas; names do not.
_SENTENCE_LISTS = (
    *("success_criteria", "checklist", "expected_answer", "must_say", "subtasks", "key_facts"),
)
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


class YamlFile:
    """A YAML file's value, with errors that name the line."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            loader = _YamlLoader(read_text(path))
            self._root = loader.get_single_node()
            if self._root and _count_values(self._root, {}) > _MOST_YAML_VALUES:
                raise InputError(f"it expands to more than {_MOST_YAML_VALUES:,} values.", path)
            self.value: Any = self._root and loader.construct_document(self._root)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else None
            hint = next(
                (f" {hint}" for sign, hint in _YAML_HINTS.items() if sign in str(error)), ""
            )
            raise InputError(f"not valid YAML: {error.problem}.{hint}", path, line) from None
        except InputError:
            raise
        except (yaml.YAMLError, ValueError) as error:
            raise InputError(f"not valid YAML: {str(error).splitlines()[0]}.", path) from None
        except RecursionError:
            raise InputError("it is nested too deeply, or refers to itself.", path) from None

    def validate(self, kind: type[M], value: Any, at: Keys = ()) -> M:
        """`value`, which is under the keys `at`, as a `kind`."""
        try:
            return kind.model_validate(value)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first.get("ctx", {}).get("error")
            unknown_key = [cause.key] if isinstance(cause, UnknownKeyError) else []
            keys = [*at, *first["loc"], *unknown_key]
            raise InputError(describe_invalid(error), self.path, self.line_of(keys)) from None

    def line_of(self, keys: Keys) -> int:
        """The line of the deepest of the keys that the file has."""
        node, line = self._root, 0
        for key in keys:
            if isinstance(node, yaml.MappingNode):
                for name, child in node.value:
                    if name.value == str(key):
                        node, line = child, name.start_mark.line
            elif isinstance(node, yaml.SequenceNode) and key in range(len(node.value)):
                node = node.value[int(key)]
                line = node.start_mark.line
        return line + 1


class _YamlLoader(yaml.SafeLoader):
    """Only JSON's own types are guessed: `no`, `007`, `12:30` and dates stay text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, value in node.value:
            if key.value in _ANSWER_LISTS and isinstance(value, yaml.SequenceNode):
                _refuse_split_number(value)
            if key.value in _ANSWER_LISTS:  # 3.10 may be a version
                for item in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    item.tag = item.tag.replace(":float", ":str")
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    problem = f'"{key.value}" is given twice'
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9][0-9]{0,30})",
    "float": r"-?(0|[1-9][0-9]*)\.[0-9]+",
    "merge": r"<<",
}.items():
    _YamlLoader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None
    )


def _refuse_split_number(items: yaml.SequenceNode) -> None:
    """To YAML, [1,000] is two items."""
    for left, right in pairwise(items.value):
        both = f"{left.value},{right.value}"
        is_joined = right.start_mark.index - left.end_mark.index == 1
        is_plain = all(isinstance(n, yaml.ScalarNode) and not n.style for n in (left, right))
        if is_joined and is_plain and re.search(r"(?<!\d)\d{1,3},\d{3}(?!\d)", both):
            problem = f"{both} may be one item or two. Put it in quotes, or a space after the comma"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=left.start_mark)


def _count_values(node: yaml.Node, known: dict[int, int]) -> int:
    """The size with every alias written out, which a small file can make enormous."""
    if isinstance(node, yaml.ScalarNode):
        return 1
    if id(node) not in known:
        children = (item[1] if isinstance(item, tuple) else item for item in node.value)
        known[id(node)] = 1 + sum(_count_values(child, known) for child in children)
    return known[id(node)]


def load_suite(source: SuiteLike | None) -> Suite:
    """A suite with the files that it names read in. Their paths start from the suite's folder."""
    if isinstance(source, Suite):
        return source
    file = YamlFile(Path(source).expanduser()) if isinstance(source, str | PathLike) else None
    value = (file.value if file else source) or {}
    if not isinstance(value, Mapping):
        cause = "a suite is a mapping, with keys such as rubric, cases and tools."
        raise InputError(cause, file.path if file else None)
    fields, folder = dict(value), file.path.parent if file else Path()
    if isinstance(rubric := fields.get("rubric"), str | PathLike):
        fields["rubric"] = _rubric_named_in(file, rubric, folder)
    elif rubric:
        fields["rubric"] = _with_dimensions(rubric)
    if isinstance(cases := fields.get("cases"), str | PathLike):
        fields["cases"] = load_cases(folder / cases)
    elif cases:
        fields["cases"] = _yaml_cases(file, cases, ["cases"]) if file else load_cases(cases)
    tools = fields.get("tools")
    if isinstance(tools, Mapping) and isinstance(tools.get("definitions"), str | PathLike):
        definitions = [tool for tool, _ in read_json(folder / tools["definitions"])]
        fields["tools"] = {**tools, "definitions": definitions}
    if isinstance(judge := fields.get("judge"), Mapping):
        named = [key for key in ("prompts", "guidelines") if isinstance(judge.get(key), str)]
        fields["judge"] = {
            **judge,
            **{key: folder / Path(judge[key]).expanduser() for key in named},
        }
    return file.validate(Suite, fields) if file else validated(Suite, fields)


def _rubric_named_in(file: YamlFile | None, name: str | PathLike[str], folder: Path) -> Rubric:
    try:
        return load_rubric(name, folder)
    except InputError as error:
        if error.path or not file:
            raise
        raise InputError(error.cause, file.path, file.line_of(["rubric"])) from None


def load_rubric(source: RubricLike, folder: Path = Path()) -> Rubric:
    """A built-in rubric by name, a YAML file, or a mapping of names to descriptions."""
    if not isinstance(source, str | PathLike):
        if not isinstance(source, Rubric | Mapping):
            raise InputError(f"the rubric is a {type(source).__name__}. {_RUBRIC_HINT}")
        return validated(Rubric, _with_dimensions(source))
    if (name := str(source).lower()) in _built_in_rubrics():
        return _built_in_rubric(name)
    path = folder / Path(source).expanduser()
    if not path.suffix and not path.is_file():
        hint = suggestion(name, _built_in_rubrics())
        raise InputError(f'unknown rubric "{source}". {hint} {_RUBRIC_HINT}')
    return _read_rubric(path)


def _read_rubric(path: Path) -> Rubric:
    file = YamlFile(path)
    if not file.value:
        raise InputError("the rubric is empty. Give each dimension as name: description.", path)
    return file.validate(Rubric, _with_dimensions(file.value))


def _with_dimensions(rubric: Any) -> Any:
    """`dimensions` may name a built-in rubric. Beside a checklist alone, they are general's."""
    if not isinstance(rubric, Mapping):
        return rubric
    is_list = isinstance(rubric.get("checklist"), list | tuple)
    only_items = is_list and rubric.keys() <= {"name", "description", "checklist"}
    name = "general" if only_items else rubric.get("dimensions")
    if not isinstance(name, str) or name.lower() not in _built_in_rubrics():
        return rubric
    built_in = _built_in_rubric(name.lower())
    return {"description": built_in.description, **rubric, "dimensions": built_in.dimensions}


@cache
def _built_in_rubrics() -> dict[str, Path]:
    folder = Path(str(files("judgekit.prompts"))) / "rubrics"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


@cache
def _built_in_rubric(name: str) -> Rubric:
    return _read_rubric(_built_in_rubrics()[name])


def load_cases(source: CasesLike) -> list[Case]:
    """The cases of a file, a list, or a mapping from task id to case."""
    if not isinstance(source, str | PathLike):
        return _one_case_per_task(((None, as_case(value)) for _, value in _entries(source)), None)
    path = Path(source).expanduser()
    if path.suffix.lower() in (".yaml", ".yml"):
        file = YamlFile(path)
        if _is_wrapped(file.value):
            return _yaml_cases(file, file.value["cases"], ["cases"])
        return _yaml_cases(file, file.value)
    read = _table_cases if path.suffix.lower() in TABLE_SUFFIXES else _json_cases
    return _one_case_per_task(read(path), path)


def _yaml_cases(file: YamlFile, value: Any, at: Keys = ()) -> list[Case]:
    """The cases under the keys `at` of a YAML file."""
    cases = (
        (file.line_of([*at, *keys]), file.validate(Case, entry, [*at, *keys]))
        for keys, entry in _entries(value or [])
    )
    return _one_case_per_task(cases, file.path)


def as_case(value: Any) -> Case:
    return validated(Case, value)


def _is_wrapped(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["cases"]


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


def _one_case_per_task(cases: Iterable[tuple[int | None, Case]], path: Path | None) -> list[Case]:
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


def _json_cases(path: Path) -> Iterator[tuple[int, Case]]:
    for value, line in read_json(path):
        for _, case in _entries(value["cases"] if _is_wrapped(value) else value):
            yield line, validated(Case, _with_known_names(case), path, line)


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
        if serials:
            values[SERIAL_DATES] = serials
        yield line, validated(Case, values, path, line)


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
