"""OpenTelemetry spans: as OTLP/JSON, from the console exporter, or in the pages of an API."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from judgekit.formats._builder import Fragment
from judgekit.formats._failures import error_text
from judgekit.formats._unread import ARGUMENTS, UnreadCall, calls_in_fields, named, names_calls
from judgekit.formats._values import (
    Json,
    as_dict,
    as_dicts,
    as_name,
    as_time,
    dig,
    first,
    lowered,
    non_empty,
    number,
    page_items,
    words,
)
from judgekit.formats.spans._calls import unquoted
from judgekit.formats.spans._dialects import read_dialects
from judgekit.formats.spans._exports import page_fragments
from judgekit.formats.spans._genai import read_events
from judgekit.formats.spans._langfuse import read_langfuse_span
from judgekit.formats.spans._tree import Span

_SPANS = ("resourceSpans", "resource_spans", "batches")
_LOGS = ("resourceLogs", "resource_logs")
_METRICS = ("resourceMetrics", "resource_metrics")
_PHOENIX_KINDS = ("llm", "tool", "retriever", "agent", "chain")
_TOOL_ATTRIBUTE = re.compile(r"\btool (?:call )?(name|id|args|arguments|input|parameters)$")
_HEX = re.compile("[0-9a-f]+")
_BASE64_ID = re.compile("[A-Za-z0-9+/]{11}=|[A-Za-z0-9+/]{22}==")


def is_otel(record: Json) -> bool:
    return any(
        item.keys() & {*_SPANS, *_LOGS, *_METRICS} or _is_span(item) for item in _items(record)[:1]
    )


def read_otel(record: Json) -> Iterator[Fragment]:
    return page_fragments(record, (span for item in _items(record) for span in _spans(item)))


def _items(record: Json) -> list[Json]:
    """Phoenix has pages of spans, and version 3 of Jaeger's API puts OTLP under `result`."""
    if _is_span(record):
        return [record]
    return [record["result"]] if dig(record, "result", "resourceSpans") else page_items(record)


def _is_span(record: Json) -> bool:
    identified = dig(record, "context", "span_id") or first(record, "spanId", "span_id")
    return bool(identified) and "attributes" in record


def _spans(record: Json) -> Iterator[Span]:
    if not record.keys() & {*_SPANS, *_LOGS, *_METRICS}:
        yield _log(record) if "body" in record else read_span(record, record.get("resource"))
    for resource in as_dicts(first(record, *_SPANS)):
        scopes = first(resource, "scopeSpans", "scope_spans", "instrumentationLibrarySpans")
        for scope in as_dicts(scopes):
            for raw in as_dicts(scope.get("spans")):
                yield read_span(raw, resource.get("resource"))
    for resource in as_dicts(first(record, *_LOGS)):
        for scope in as_dicts(first(resource, "scopeLogs", "scope_logs")):
            yield from map(_log, as_dicts(first(scope, "logRecords", "log_records")))


def read_span(raw: Json, resource: Any = None) -> Span:
    ids = as_dict(raw.get("context")) or raw
    events = [
        (lowered(first(event, "name", "event_name")), read_attributes(event.get("attributes")))
        for event in as_dicts(first(raw, "events", "span_events"))
    ]
    attributes = read_attributes(raw.get("attributes"))
    if str(attributes.get("mlflow.traceRequestId")).startswith('"'):
        attributes = {name: unquoted(it) for name, it in attributes.items() if it != "null"}
    if lowered(raw.get("span_kind")) in _PHOENIX_KINDS:
        attributes = {"openinference.span.kind": raw["span_kind"], **attributes}
    span = Span(
        "other",
        trace_id=_id(first(ids, "traceId", "trace_id")),
        id=_id(first(ids, "spanId", "span_id")),
        parent_id=_id(first(raw, "parentSpanId", "parent_span_id", "parent_id")),
        name=as_name(raw.get("name")),
        start=as_time(first(raw, "startTimeUnixNano", "start_time_unix_nano", "start_time")),
        end=as_time(first(raw, "endTimeUnixNano", "end_time_unix_nano", "end_time")),
        error=_error(as_dict(raw.get("status")) or raw, attributes, events),
    )
    dropped = first(raw, "droppedAttributesCount", "dropped_attributes_count")
    if "langfuse.observation.type" in attributes:
        read_langfuse_span(span, attributes)
    read_dialects(span, attributes, events, complete=not number(dropped))
    span.unread += [found for event in events for found in _in_event(*event)]
    span.unread += _in_attributes(span, attributes)
    if version := as_name(read_attributes(dig(resource, "attributes")).get("service.version")):
        span.fields |= non_empty(agent={"version": version})
    return span


def _log(raw: Json) -> Span:
    """Earlier GenAI conventions put messages in log records, which name their span."""
    attributes = read_attributes(raw.get("attributes"))
    name = lowered(first(raw, "eventName", "event_name") or attributes.get("event.name"))
    note = Span(
        "note", _id(first(raw, "traceId", "trace_id")), _id(first(raw, "spanId", "span_id"))
    )
    note.start = as_time(first(raw, "timeUnixNano", "observedTimeUnixNano", "observed_timestamp"))
    body = as_dict(raw.get("body"))
    event = name, attributes | as_dict(_value(body) or body)
    read_events(note, [event])
    note.unread = _in_event(*event)
    return note


def _in_event(name: str, attributes: Json) -> list[UnreadCall]:
    if name == "exception" or (name.startswith("gen_ai.") and not name.endswith("call")):
        return []
    return _tool_in(attributes, named("event", name)) or calls_in_fields(attributes)


def _in_attributes(span: Span, attributes: Json) -> list[UnreadCall]:
    """A dialect that no reader knows may still name a tool, or say that its span is a tool's."""
    if span.kind in ("tool", "summary") or (span.kind == "model" and (span.replies or span.error)):
        return []
    if found := _tool_in(attributes, "a span in an unknown dialect"):
        return found
    kinds = (value for key, value in attributes.items() if key.lower().endswith(("kind", "type")))
    if not (span.name or "").startswith("handoff to ") and any(
        lowered(kind).strip('"') in ("tool", "function") or names_calls(kind) for kind in kinds
    ):
        return [UnreadCall("a span in an unknown dialect")]
    return calls_in_fields({key: it for key, it in attributes.items() if names_calls(key)})


def _tool_in(attributes: Json, what: str) -> list[UnreadCall]:
    found = {
        match[1]: value
        for key, value in attributes.items()
        if (match := _TOOL_ATTRIBUTE.search(" ".join(words(key))))
    }
    if not found.keys() - {"id"}:
        return []
    # A name alone cannot show that this call was already read elsewhere.
    arguments = first(found, *ARGUMENTS) or first(attributes, *ARGUMENTS)
    tool = as_name(found.get("name")) if arguments or "id" in found else None
    return [UnreadCall(what, tool, arguments, as_name(found.get("id")))]


def _error(status: Json, attributes: Json, events: list[tuple[str, Json]]) -> str | None:
    code = as_name(first(status, "code", "status_code")) or ""
    if code != "2" and not code.upper().endswith("ERROR"):
        return as_name(attributes.get("error.type"))
    raised = next((event for name, event in reversed(events) if name == "exception"), {})
    message = first(status, "message", "description", "status_message")
    message = message or first(raised, "exception.message", "exception.type")
    return error_text(message) or as_name(attributes.get("error.type")) or "failed"


def _id(value: Any) -> str | None:
    """An id in lower-case hex, whether it was written so, with `0x`, or in base64."""
    written = as_name(value) or ""
    if _BASE64_ID.fullmatch(written):
        written = base64.b64decode(written).hex()
    digits = written.lower().removeprefix("0x")
    return (digits if digits.strip("0") else None) if _HEX.fullmatch(digits) else written or None


def read_attributes(value: Any) -> Json:
    if isinstance(value, dict):
        return value
    return {str(pair.get("key")): _value(pair.get("value")) for pair in as_dicts(value)}


def _value(wrapped: Any) -> Any:
    if not isinstance(wrapped, dict):
        return wrapped
    for key, value in wrapped.items():
        if value is None:
            continue
        kind = key.lower().replace("_", "").removesuffix("value")
        if kind == "array":
            return [_value(item) for item in as_dicts(dig(value, "values"))]
        if kind == "kvlist":
            return read_attributes(dig(value, "values"))
        if kind == "int" and isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,20}", value):
            return int(value)
        if kind in ("string", "int", "double", "bool", "bytes"):
            return "[binary data]" if kind == "bytes" else value
    return None
