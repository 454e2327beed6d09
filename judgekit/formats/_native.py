"""judgekit's own format."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from judgekit.formats import _limits
from judgekit.formats._content import unread_arguments
from judgekit.formats._draft import Draft, with_id
from judgekit.formats._fields import read_fields, unread_fields
from judgekit.formats._steps import is_step
from judgekit.formats._unread import Unread, in_fields
from judgekit.formats._values import Json, filled, mapping, mappings, moment, number
from judgekit.schema import InputError, Step, Trace


def is_native(record: Json) -> bool:
    if not (steps := mappings(record.get("steps"))):
        return "steps" in record and "schema_version" in record and "messages" not in record
    return "kind" in steps[0] or ("schema_version" in record and not is_step(steps[0]))


@dataclass
class Stored:
    """A trace that judgekit wrote. No convention is applied again, so it reads back equal."""

    fields: Json

    def finish(self, default_id: str) -> Trace:
        return Trace.model_validate(with_id(self.fields, default_id))


def read_native(record: Json) -> Iterator[Stored | Draft]:
    fields = _timed({key: value for key, value in record.items() if key in Trace.model_fields})
    if extra := read_fields(record, used=Trace.model_fields):
        metadata = extra.pop("metadata", {}) | mapping(fields.get("metadata"))
        fields = extra | fields | filled(metadata=metadata)
    steps = fields.get("steps")
    if not isinstance(steps, list) or not all(isinstance(step, dict) for step in steps):
        yield Stored(fields)  # Validation names the fault.
        return
    if len(steps) > _limits.STEPS:
        raise InputError(_limits.TOO_LONG)
    steps = fields["steps"] = [{"index": at, **_timed(step)} for at, step in enumerate(steps, 1)]
    unread = unread_fields(record, Trace.model_fields)
    unread += [found for step in steps for found in _unread(step)]
    stored = Stored(fields)
    if "schema_version" in record and steps and not unread:
        yield stored
        return
    if steps:
        stored.finish("unnamed")  # Refuses gaps in the numbering, which a draft would close.
    draft = Draft()
    draft.fields, draft.steps, draft.unread = fields, steps, unread
    yield draft


def _unread(step: Json) -> list[Unread]:
    if step.keys() <= Step.model_fields.keys():
        return []
    if step.get("kind") == "tool_call" and "arguments" not in step:
        return unread_arguments(step, tuple(Step.model_fields))
    return in_fields(step, Step.model_fields)


def _timed(fields: Json) -> Json:
    """The fields that have a value, with a time in any unit read, and no endless duration."""
    known: dict[str, Any] = {key: value for key, value in fields.items() if value is not None}
    if time := moment(known.get("started_at")):
        known["started_at"] = time
    if isinstance(known.get("duration_seconds"), str):
        known["duration_seconds"] = number(known["duration_seconds"])
    return known
