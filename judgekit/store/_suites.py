"""Suites and rubrics, from YAML files or from plain data."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from judgekit.schema import InputError, Model, Rubric, Suite, describe_invalid, suggestion
from judgekit.store._cases import cases_in, load_cases
from judgekit.store._text import read_json
from judgekit.store._yaml import YamlFile

M = TypeVar("M", bound=Model)
RubricLike = Rubric | str | PathLike[str] | Mapping[str, Any]
SuiteLike = Suite | str | PathLike[str] | Mapping[str, Any]
DEFAULT_RUBRIC = "general"
_OWN_RUBRIC = 'Give your own as a YAML file, or as {"dimension": "what it asks for"}.'


def load_rubric(source: RubricLike, folder: Path = Path()) -> Rubric:
    """A built-in rubric by name, a YAML file, or a mapping of names to descriptions."""
    if not isinstance(source, str | PathLike):
        if not isinstance(source, Rubric | Mapping):
            raise InputError(f"the rubric is a {type(source).__name__}. {_OWN_RUBRIC}")
        return _validate(Rubric, source)
    if (name := str(source).lower()) in _built_in_rubrics():
        return _built_in_rubric(name)
    path = folder / Path(source).expanduser()
    if not path.suffix and not path.is_file():
        cure = suggestion(name, _built_in_rubrics())
        raise InputError(f'unknown rubric "{source}". {cure} {_OWN_RUBRIC}')
    return _read_rubric(path)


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
    if isinstance(cases := fields.get("cases"), str | PathLike):
        fields["cases"] = load_cases(folder / cases)
    elif cases:
        fields["cases"] = cases_in(file, cases, ["cases"]) if file else load_cases(cases)
    tools = fields.get("tools")
    if isinstance(tools, Mapping) and isinstance(tools.get("definitions"), str | PathLike):
        definitions = [tool for tool, _ in read_json(folder / tools["definitions"])]
        fields["tools"] = {**tools, "definitions": definitions}
    return file.validate(Suite, fields) if file else _validate(Suite, fields)


def _rubric_named_in(file: YamlFile | None, name: str | PathLike[str], folder: Path) -> Rubric:
    try:
        return load_rubric(name, folder)
    except InputError as error:
        if error.path or not file:
            raise
        raise InputError(error.cause, file.path, file.line_of(["rubric"])) from None


def _read_rubric(path: Path) -> Rubric:
    file = YamlFile(path)
    if not file.value:
        raise InputError("the rubric is empty. Give each dimension as name: description.", path)
    return file.validate(Rubric, file.value)


@cache
def _built_in_rubrics() -> dict[str, Path]:
    folder = Path(str(files("judgekit.prompts"))) / "rubrics"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


@cache
def _built_in_rubric(name: str) -> Rubric:
    return _read_rubric(_built_in_rubrics()[name])


def _validate(kind: type[M], value: Any) -> M:
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        raise InputError(f"{kind.__name__.lower()}: {describe_invalid(error)}") from None
