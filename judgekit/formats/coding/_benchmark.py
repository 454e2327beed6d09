"""What the agents that run on coding benchmarks have in common."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from judgekit.formats._builder import TraceBuilder
from judgekit.formats._fields import read_fields, unread_fields
from judgekit.formats._values import Json, as_dict, as_name, non_empty
from judgekit.formats.chat._content import Part
from judgekit.formats.chat._messages import Message
from judgekit.schema import InputError

NOT_ENDED = "the run has no exit status: it was stopped, or is still going on."


def start_run(record: Json, used: Iterable[str], **agent: Any) -> TraceBuilder:
    """A builder with the record's fields. Name configs in `used`, since they may hold keys."""
    used = (*used, "instance_id", "resolved")
    builder = TraceBuilder(**read_fields(record, used))
    builder.unread += unread_fields(record, used)
    builder.fill(task_id=as_name(record.get("instance_id")))
    add_fields(builder, "agent", **agent)
    resolved = record.get("resolved", as_dict(record.get("info")).get("resolved"))
    add_fields(builder, "scores", resolved=resolved)
    return builder


def objects(record: Json, key: str) -> list[Json]:
    """The list under this key. Anything else in its place may have held a call, and is refused."""
    items = [] if record.get(key) is None else record[key]
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InputError(f"{key} is not a list of objects.")
    return items


def as_exit_code(value: Any) -> int | None:
    """Also where a table's export wrote it as 1.0 or "1"."""
    written = as_name(value) or ""
    return int(written) if re.fullmatch(r"-?\d{1,10}", written) else None


def add_fields(builder: TraceBuilder, group: str, /, **values: Any) -> None:
    """Add to the trace's `agent`, `scores` or `metadata`."""
    builder.fields[group] = non_empty(**values) | builder.fields.get(group, {})


def with_command(message: Message, words: str, command: str) -> Message:
    """A message that holds a command as text, as if it had called a `bash` tool."""
    parts = [part for part in message.parts if part.kind != "text"]
    parts += [Part("text", words.strip())] if words.strip() else []
    return replace(message, parts=[*parts, Part("call", {"command": command.strip()}, "bash")])
