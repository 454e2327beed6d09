"""What the data types share: strictness, versions, ids, and readable validation errors."""

import hashlib
import json
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    model_validator,
)

from judgekit.schema._errors import suggestion
from judgekit.schema._words import shorten

SCHEMA_VERSION = 1
RULES_JUDGE = "rules"


class Model(BaseModel):
    """Immutable data. Validators are built on first use, which keeps the import quick."""

    model_config = ConfigDict(frozen=True, defer_build=True, validate_by_name=True)


class Judged(Model):
    """Data that names its judge."""

    @property
    def by_rules(self) -> bool:
        """Rules judged alone: no model read the traces."""
        judge = self.judge  # type: ignore[attr-defined]
        return bool((judge["name"] if isinstance(judge, dict) else judge) == RULES_JUDGE)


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


class UnknownKeyError(ValueError):
    def __init__(self, key: str, known: Iterable[str]) -> None:
        super().__init__(f'unknown key "{key}". {suggestion(key, known)}')
        self.key = key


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
Text = Annotated[str, BeforeValidator(_number_as_text)]
Texts = Annotated[list[Text], BeforeValidator(as_list)]
Names = Annotated[list[Text], BeforeValidator(as_names)]
Pattern = Annotated[str, AfterValidator(_compilable)]


def matches_any(name: str, globs: Iterable[str]) -> bool:
    """Whether a name fits one of the globs, in any letter case."""
    return _matches_any(name, tuple(globs))


@lru_cache(maxsize=4096)
def _matches_any(name: str, globs: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name.lower(), glob.lower()) for glob in globs)


def fingerprint(value: Any, length: int = 16) -> str:
    """A hash of JSON-like data that is the same on every machine."""
    canonical = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(canonical.encode()).hexdigest()[:length]


def describe_invalid(error: ValidationError) -> str:
    """pydantic's first complaints in judgekit's voice: which field, what it got, what is wanted."""
    faults = []
    for fault in error.errors()[:3]:
        field = ".".join(str(part) for part in fault["loc"])
        if fault["type"] == "missing":
            faults.append(f"{field} is missing.")
        elif fault["type"] == "value_error":
            cause = fault["msg"].removeprefix("Value error, ")
            faults.append(f"{field}: {cause}" if field else cause)
        else:
            got = shorten(json.dumps(fault["input"], ensure_ascii=False, default=str), 60)
            wanted = re.sub(r"valid dictionary( or instance of \w+)?", "mapping", fault["msg"])
            faults.append(f"{field or 'the value'} is {got}: {wanted[0].lower()}{wanted[1:]}.")
    return " ".join(faults)
