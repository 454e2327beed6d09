"""A log of model calls, one `{request, response}` a record."""

from collections.abc import Iterator
from datetime import timedelta

from judgekit.formats._exchange import read_exchange
from judgekit.formats._failures import error_text
from judgekit.formats._fields import read_fields, unread_fields
from judgekit.formats._piece import Piece
from judgekit.formats._span import Span
from judgekit.formats._spans import from_spans
from judgekit.formats._values import Json, dig, first, label, mapping, moment, number, parsed

_RUN_IDS = ("trace_id", "run_id", "thread_id", "conversation_id", "session_id")


def _body(value: object) -> object:
    """Logs of HTTP traffic hold the JSON under `body`."""
    return parsed(dig(value, "body") or value)


def is_call(record: Json) -> bool:
    if "request" in record:
        return bool(mapping(_body(record["request"])).keys() & {"messages", "input"})
    return "messages" in record and bool(
        mapping(record.get("response")).keys() & {"choices", "role"}
    )


def read_call_record(record: Json) -> Iterator[Piece]:
    response = _body(record.get("response"))
    used = ("request", "response", "messages", "error", "usage", "duration_seconds")
    span = Span("model", error=error_text(record.get("error")), fields=read_fields(record, used))
    span.unread += unread_fields(record, used)
    read_exchange(span, _body(record.get("request")) or record, response)
    span.start = span.fields.get("started_at") or moment(first(response, "created", "created_at"))
    if span.start and (milliseconds := number(first(record, "latency_ms", "duration_ms"))):
        span.end = span.start + timedelta(milliseconds=min(milliseconds, 1e10))
    ids = [label(record.get(key)) for key in _RUN_IDS]
    if not any(ids):
        yield Piece(from_spans, span, span)  # Its history will show where it belongs.
        return
    span.trace_id = None if "task_id" in span.fields else next(filter(None, ids))
    yield Piece(from_spans, (*ids, label(record.get("task_id")), span.fields.get("trial")), span)
