"""judgekit's own format."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from judgekit.formats._builder import MAX_STEPS, TOO_LONG, TraceBuilder, with_id
from judgekit.formats._fields import read_fields, unread_fields
from judgekit.formats._unread import UnreadCall, calls_in_fields
from judgekit.formats._values import Json, as_dict, as_dicts, as_time, non_empty, number
from judgekit.formats.chat._content import unread_arguments
from judgekit.formats.logs._plain import is_step
from judgekit.schema import InputError, Step, Trace


def is_native(record: Json) -> bool:
    if not (steps := as_dicts(record.get("steps"))):
        return "steps" in record and "schema_version" in record and "messages" not in record
    return "kind" in steps[0] or ("schema_version" in record and not is_step(steps[0]))


@dataclass
class StoredTrace:
    """A trace that judgekit wrote. No convention is applied again, so it reads back equal."""

    fields: Json

    def finish(self, default_id: str) -> Trace:
        return Trace.model_validate(with_id(self.fields, default_id))


def read_native(record: Json) -> Iterator[StoredTrace | TraceBuilder]:
    fields = _timed({key: value for key, value in record.items() if key in Trace.model_fields})
    if extra := read_fields(record, used=Trace.model_fields):
        metadata = extra.pop("metadata", {}) | as_dict(fields.get("metadata"))
        fields = extra | fields | non_empty(metadata=metadata)
    steps = fields.get("steps")
    if not isinstance(steps, list) or not all(isinstance(step, dict) for step in steps):
        yield StoredTrace(fields)  # Validation names the error.
        return
    if len(steps) > MAX_STEPS:
        raise InputError(TOO_LONG)
    steps = fields["steps"] = [{"index": at, **_timed(step)} for at, step in enumerate(steps, 1)]
    unread = unread_fields(record, Trace.model_fields)
    unread += [found for step in steps for found in _unread(step)]
    stored = StoredTrace(fields)
    if "schema_version" in record and steps and not unread:
        yield stored
        return
    if steps:
        stored.finish("unnamed")  # Refuses gaps in the numbering, which a builder would close.
    builder = TraceBuilder()
    builder.fields, builder.steps, builder.unread = fields, steps, unread
    yield builder


def _unread(step: Json) -> list[UnreadCall]:
    if step.keys() <= Step.model_fields.keys():
        return []
    if step.get("kind") == "tool_call" and "arguments" not in step:
        return unread_arguments(step, tuple(Step.model_fields))
    return calls_in_fields(step, Step.model_fields)


def _timed(fields: Json) -> Json:
    """The fields that have a value, with a time in any unit read, and no endless duration."""
    known: dict[str, Any] = {key: value for key, value in fields.items() if value is not None}
    if time := as_time(known.get("started_at")):
        known["started_at"] = time
    if isinstance(known.get("duration_seconds"), str):
        known["duration_seconds"] = number(known["duration_seconds"])
    return known
