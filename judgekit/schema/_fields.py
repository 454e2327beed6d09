"""The fields by which results are grouped: the agent, tags and metadata."""

import json
import re
from collections import deque
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Protocol

from judgekit.schema._case import SERIAL_DATES
from judgekit.schema._errors import InputError
from judgekit.schema._text import some
from judgekit.schema._trace import Agent

Scalar = bool | int | float | str
Metadata = dict[str, Scalar | list[str]]

_MOST_KEYS, _MOST_ITEMS, _LONGEST, _DEPTH = 50, 10, 120, 3
_ANSWER_KEY = re.compile(
    r"(expected|gold|golden|ground_?truth|correct|ideal|gt|must_say)(_.*)?"
    r"|(.*_)?(answers?|solutions?|outputs?|actions|patch|to_pass)"
    r"|targets?|references?|communicate_info|reward_info"
)
_SYNONYMS = {
    "agent_name": "agent",
    "agent_version": "version",
    "agent_model": "model",
    "tags": "tag",
    "task_id": "task",
}


class HasFields(Protocol):
    """A `Result`, or the part of one that names its fields."""

    @property
    def task_id(self) -> str | None: ...
    @property
    def tags(self) -> list[str]: ...
    @property
    def agent(self) -> Agent: ...
    @property
    def metadata(self) -> Metadata: ...
    @property
    def case(self) -> Any: ...


def fields_from(trace: Any, hidden: Collection[str] = ()) -> dict[str, Any]:
    """The fields that a result takes from its redacted trace."""
    start: datetime | None = trace.started_at
    agent = Agent(name=trace.agent.name, version=trace.agent.version, model=trace.agent.model)
    return {
        "thread_id": trace.thread_id,
        "started_at": start and (start if start.tzinfo else start.replace(tzinfo=UTC)),
        "agent": agent,
        "metadata": short_metadata(trace.metadata, hidden),
    }


def short_metadata(metadata: Mapping[str, Any], hidden: Collection[str] = ()) -> Metadata:
    """The short values by dotted path, outermost first, without `hidden` paths or answer keys."""
    kept: Metadata = {}
    hidden = {path.removeprefix("metadata.") for path in hidden}
    pending = deque([("", metadata, 1)])
    while pending:
        prefix, mapping, depth = pending.popleft()
        for key, value in mapping.items():
            path = f"{prefix}{key}"
            if len(kept) == _MOST_KEYS:
                return kept
            if path in hidden or len(path) > _LONGEST or _is_answer_key(str(key)):
                continue
            if isinstance(value, str) and value.startswith(("{", "[")):  # as tables keep them
                with suppress(ValueError, RecursionError):
                    value = json.loads(value)
            if isinstance(value, dict):
                pending += [(f"{path}.", value, depth + 1)] * (depth < _DEPTH)
            elif isinstance(value, list):
                if 0 < len(value) <= _MOST_ITEMS and all(map(_is_short, value)):
                    kept[path] = list(map(_as_text, value))
            elif _is_short(value):
                kept[path] = value
    return kept


def field_values(result: HasFields, name: str) -> list[str]:
    """A result's values for a field: none, one, or several as with tags.

    >>> from judgekit.schema import Result
    >>> result = Result(trace_id="t", judge="rules", metadata={"user.Plan": "pro"})
    >>> field_values(result, "plan"), field_values(result, "model")
    (['pro'], [])
    """
    key = _plain(name)
    found = _own_fields(result).get(_SYNONYMS.get(key, key))
    if not found:
        metadata, key = _metadata(result), key.removeprefix("metadata.")
        same = [path for path in metadata if _plain(path) == key]
        same = same or [path for path in metadata if _plain(path).endswith(f".{key}")]
        # Of `a.name` and `b.name`, neither is known to be meant.
        found = metadata[same[0]] if len(set(map(_plain, same))) == 1 else None
    return _as_texts(found)


def all_fields(result: HasFields) -> dict[str, list[str]]:
    """The fields for which a result has a value, with the values."""
    own = {name: value for name, value in _own_fields(result).items() if value}
    return {name: _as_texts(value) for name, value in (own | _metadata(result) | own).items()}


def unknown_field(name: str, known: Iterable[str]) -> InputError:
    """The error for a field that no result has."""
    names = sorted(set(known), key=lambda it: (it.count("."), it.casefold()))
    key = _plain(name)
    listed = [it for it in names if _plain(it).endswith(f".{key}")] or names
    hint = f"Choose one of: {some(listed, 40)}." if listed else "The traces have no fields."
    return InputError(f'no trace has a field "{name}". {hint}')


def require_field(results: Iterable[HasFields], name: str) -> None:
    """Raises, with the fields that exist, unless some result has a value for this one."""
    known: set[str] = set()
    for result in results:
        if field_values(result, name):
            return
        known.update(all_fields(result))
    raise unknown_field(name, known)


def _own_fields(result: HasFields) -> dict[str, Any]:
    return {
        "agent": result.agent.name,
        "version": result.agent.version,
        "model": result.agent.model,
        "tag": result.tags,
        "task": result.task_id,
        "difficulty": result.case and result.case.difficulty,
    }


def _metadata(result: HasFields) -> Metadata:
    """The trace's, and the columns that the user added to its case."""
    if result.case and result.case.metadata:
        return short_metadata(result.case.metadata, [SERIAL_DATES]) | result.metadata
    return result.metadata


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    """The same for `userTier`, `User Tier` and `user-tier`."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\s_-]+", "_", name.strip()).casefold()
    return re.sub(r"^agent\.(?=(name|version|model)$)", "agent_", words)


def _is_answer_key(key: str) -> bool:
    return any(map(_ANSWER_KEY.fullmatch, _plain(key).split(".")))


def _is_short(value: Any) -> bool:
    if isinstance(value, float):
        return abs(value) < float("inf")
    return isinstance(value, Scalar) and 0 < len(str(value).strip()) <= _LONGEST


def _as_texts(found: Any) -> list[str]:
    values = found if isinstance(found, list) else [found]
    return list(dict.fromkeys(filter(None, (_as_text(it) for it in values if it is not None))))


def _as_text(value: Scalar) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
