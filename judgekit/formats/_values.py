"""Helpers for JSON values of unknown shape: cleaning them, and reading fields from them."""

import dataclasses
import json
import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Any

from pydantic.alias_generators import to_snake
from pydantic_core import to_jsonable_python

from judgekit.schema import InputError, as_text, shorten, well_formed

Json = dict[str, Any]
MAX_NESTING = 100
TOO_DEEP = f"the record is nested deeper than the limit of {MAX_NESTING} levels. Flatten it."
# As a count since 1970, such a number would be before 1977 or after 2600.
_DATE_AS_DIGITS = re.compile(r"(20\d\d[01]\d[0-3]\d)(\d{4}|\d{6})?")
_MAIL_DATE = re.compile(r"(\w{3}, )?\d\d? \w{3} \d{4} [\d:]+ (GMT|UTC?|[+-]\d{4})")
_UTC_AS_WORD = re.compile(r" ?(UTC|GMT)$")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_A-Za-z]+")
_DEPTH = 12


def clean(value: Any, depth: int = 0) -> Any:
    """A copy that JSON can hold: no half surrogates, NaN, Infinity or Python objects."""
    kind = type(value)  # Every value of every record comes here, so the common types go first.
    if (kind is str and value.isascii()) or value is None or kind is int or kind is bool:
        return value
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if depth >= MAX_NESTING:
        raise InputError(TOO_DEEP)
    if isinstance(value, (list, tuple)):
        return [clean(item, depth + 1) for item in value]
    if kind is dict or isinstance(value, Mapping):
        return {
            key if type(key) is str and key.isascii() else clean(str(key)): clean(item, depth + 1)
            for key, item in value.items()
        }
    return clean(_plain(value), depth + 1)


def _plain(value: Any) -> Any:
    if isinstance(value, bytes | bytearray):
        return "[binary data]"
    if type(value).__name__ in ("NaTType", "NAType"):  # An empty cell of a DataFrame.
        return None
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if not isinstance(value, type):
        if hasattr(value, "model_dump"):
            return value.model_dump()
        if hasattr(value, "tolist"):
            return value.tolist()
        if hasattr(value, "to_dict"):  # Such as MLflow's `Trace`.
            return value.to_dict()
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return to_jsonable_python(value, fallback=str)


def parsed(value: Any) -> Any:
    """The object or list that a JSON text holds. Anything else stays as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return clean(json.loads(value))
        except (ValueError, RecursionError):
            pass
    return value


def as_dict(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    """A list as it is, nothing as an empty list, and one value as a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def as_dicts(value: Any) -> list[Json]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def page_items(record: Json) -> list[Json]:
    """The items of an API page or batch, which are under `data`, or else the record itself."""
    return as_dicts(record["data"]) if isinstance(record.get("data"), list) else [record]


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = as_dict(value).get(key)
    return value


def first(record: Any, *keys: str) -> Any:
    """The value under the first of these keys that has one."""
    if isinstance(record, dict):
        for key in keys:
            if (value := record.get(key)) is not None and value != "":
                return value
    return None


def text(value: Any) -> str | None:
    return None if value is None or value == "" else as_text(value)


def type_name(value: Any) -> str:
    """The type of a value, for a notice. Notices are stored, and the value may be a secret."""
    if isinstance(value, dict):
        return f"an object with the fields {shorten(', '.join(value), 80)}" if value else "{}"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    return "a list" if isinstance(value, list) else "text" if isinstance(value, str) else "a number"


def lowered(value: Any) -> str:
    """A type, role or status, in the form in which it is compared."""
    return value.strip().lower() if isinstance(value, str) else ""


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """The words of a name in lower case, be it `toolCalls`, `tool_calls` or `TOOL-CALLS`."""
    return tuple(found.lower() for found in _WORD.findall(name[:200]))


def snake_keys(value: Any) -> Json:
    """An object's filled fields. Google's are in camelCase or in snake_case, by who wrote them."""
    fields = as_dict(value).items()
    return {key if key.islower() else to_snake(key): it for key, it in fields if it is not None}


def as_name(value: Any) -> str | None:
    """An id or a name as text. 7, 7.0 and "7" are one id."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return (str(value).strip() or None) if isinstance(value, str | int | float) else None


def number(value: Any) -> float | None:
    """An amount, also where it was written as text."""
    try:
        amount = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return amount if 0 <= amount < math.inf and not isinstance(value, bool) else None


def as_time(value: Any) -> datetime | None:
    """A time with the year first or as in mail, or since 1970 in seconds or a smaller unit.

    >>> {str(as_time(it)) for it in (202603022330, "2026/03/02 23:30 UTC", 1772494200000)}
    {'2026-03-02 23:30:00+00:00'}
    """
    text = str(value).strip().upper() if isinstance(value, str | int) else ""
    time: datetime | None
    try:
        if digits := _DATE_AS_DIGITS.fullmatch(text):
            time = datetime.fromisoformat("T".join(filter(None, digits.groups())))
        elif seconds := number(value):
            while seconds > 1e11:  # The year 5138: the unit must be a smaller one.
                seconds /= 1000
            return datetime.fromtimestamp(seconds, UTC)
        elif text[:4].isdecimal():
            time = datetime.fromisoformat(_UTC_AS_WORD.sub("Z", text.replace("/", "-")))
        else:
            time = parsedate_to_datetime(text) if _MAIL_DATE.fullmatch(text) else None
        return time and (time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC))
    except (ValueError, OverflowError):
        return None


def elapsed(start: datetime | None, end: datetime | None) -> float | None:
    return (end - start).total_seconds() if start and end and end >= start else None


def non_empty(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def as_key(value: Any) -> str:
    """Text that is the same for equal values, whatever the order of their keys."""
    return json.dumps(value, sort_keys=True)


def nested(attributes: Json, prefix: str) -> Json:
    """The attributes under `prefix`, as objects within objects."""
    tree: Json = {}
    for name, value in attributes.items():
        if name.startswith(f"{prefix}."):
            *path, last = name[len(prefix) + 1 :].split(".", _DEPTH)
            branch = tree
            for key in path:
                if not isinstance(branch.get(key), dict):
                    branch[key] = {}
                branch = branch[key]
            branch.setdefault(last, value)
    return tree


def numbered(branch: Any) -> list[Json]:
    """The objects under the keys 0, 1, 2 and so on, in that order. There may be gaps."""
    keys = [key for key in as_dict(branch) if key.isdecimal()]
    return [as_dict(branch[key]) for key in sorted(keys, key=lambda key: (len(key), key))]
