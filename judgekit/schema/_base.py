"""What the data types share: base classes, field types and hashing."""

import hashlib
import inspect
import json
import re
import sys
from contextlib import suppress
from functools import cache
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from judgekit.schema._errors import UnknownKeyError
from judgekit.schema._text import well_formed

SCHEMA_VERSION = 1
RULES_JUDGE = "rules"
_FIELDS_HEADING = "\n\nAttributes:\n"
# A class's first line, or a field with its docstring. Parsing with `ast` would slow the import.
_CLASS_OR_FIELD = re.compile(
    r'^(?:class (\w+)|    (\w+): .*\n(?:    [ )].*\n)*    """(\S(?s:.*?))""")', re.MULTILINE
)


@cache
def _field_docstrings(module: str) -> dict[str, dict[str, str]]:
    """By class and field. They are read from the source, since Python does not keep them."""
    found: dict[str, dict[str, str]] = {}
    fields: dict[str, str] = {}
    with suppress(OSError):  # an installation without source files
        source = inspect.getsource(sys.modules[module]) if module.startswith("judgekit.") else ""
        for class_name, field, docstring in _CLASS_OR_FIELD.findall(source):
            if class_name:
                fields = found[class_name] = {}
            else:
                fields[field] = " ".join(docstring.split())
    return found


def _describe_without_fields(schema: dict[str, Any]) -> None:
    """Users send JSON Schemas to models, so the help text for people stays out of them."""
    if "description" in schema:
        schema["description"] = schema["description"].partition(_FIELDS_HEADING)[0]


class Model(BaseModel):
    """Immutable data. Validators are built on first use, which keeps the import quick."""

    model_config = ConfigDict(
        frozen=True,
        defer_build=True,
        validate_by_name=True,
        json_schema_extra=_describe_without_fields,
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        """Add the fields' docstrings to the class's own, so that `help()` shows them."""
        fields: dict[str, str] = {}
        for base in reversed(cls.__mro__):
            fields |= _field_docstrings(base.__module__).get(base.__name__, {})
        if fields and cls.__doc__:
            lines = "\n".join(f"    {name}: {text}" for name, text in fields.items())
            cls.__doc__ = inspect.cleandoc(cls.__doc__) + _FIELDS_HEADING + lines


class Settings(Model):
    """Data that people type: an empty key means its default, and an unknown key is an error."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, data: Any) -> Any:
        data = cls._expand(data)
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields:
                raise UnknownKeyError(str(key), cls.model_fields)
        return {key: value for key, value in data.items() if value is not None}

    @classmethod
    def _expand(cls, data: Any) -> Any:
        """Turn a type's short forms into its full one."""
        return data


class Estimate(Model):
    """A rate or a mean over `n` traces, with its 95% interval clustered by task."""

    estimate: float
    interval: tuple[float, float] | None = None
    n: int


def _readable_version(version: int) -> int:
    if version > SCHEMA_VERSION:
        raise ValueError(
            f"format {version} is newer than this judgekit reads ({SCHEMA_VERSION}). "
            "Upgrade judgekit."
        )
    return version


def _number_as_text(value: Any) -> Any:
    """7, 7.0 and "7" are one value: spreadsheets and JSON writers do not agree on its type."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value)
    return value.strip() if isinstance(value, str) else value


def _compilable(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f'"{pattern}" is not a regular expression: {error}.') from None
    return pattern


def as_list(value: Any) -> Any:
    """One value stands for a list of one."""
    return value if isinstance(value, list | tuple | set | frozenset) else [value]


def as_names(value: Any) -> Any:
    """Names hold no commas, so "a, b" is two of them."""
    items = as_list(value)
    if not all(isinstance(item, str) for item in items):
        return items
    return [name for item in items for name in re.split("[,，、]", item) if name.strip()]


def as_groups(value: Any) -> Any:
    """One list of names stands for a list of one such group."""
    is_one = isinstance(value, list) and value and all(isinstance(name, str) for name in value)
    return [value] if is_one else as_list(value)


Version = Annotated[int, AfterValidator(_readable_version)]
Prose = Annotated[str, BeforeValidator(lambda it: well_formed(it) if isinstance(it, str) else it)]
"""Text from outside a trace, which a reader has not cleaned."""
Text = Annotated[str, BeforeValidator(_number_as_text)]
Texts = Annotated[list[Text], BeforeValidator(as_list)]
Names = Annotated[list[Text], BeforeValidator(as_names)]
Pattern = Annotated[str, AfterValidator(_compilable)]


def fingerprint(value: Any, length: int = 16) -> str:
    """A hash of JSON-like data that is the same on every machine."""
    canonical = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(canonical.encode()).hexdigest()[:length]


def in_share(key: Any, share: float) -> bool:
    """A random choice by the key alone, which stays the same as the set or the share grows."""
    return int(fingerprint(key, length=8), 16) / 16**8 < share


def differing(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    """The keys whose values differ."""
    return [key for key in first | second if first.get(key) != second.get(key)]
