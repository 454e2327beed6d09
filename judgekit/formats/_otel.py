"""OpenTelemetry's envelopes: OTLP/JSON, and what the console exporter prints."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from judgekit.formats._failures import error_text
from judgekit.formats._genai import read_events, read_genai
from judgekit.formats._langfuse import read_langfuse_span
from judgekit.formats._openinference import read_openinference
from judgekit.formats._openllmetry import read_openllmetry
from judgekit.formats._piece import Piece
from judgekit.formats._span import Span, ids_in
from judgekit.formats._spans import from_spans
from judgekit.formats._unread import ARGUMENTS, Unread, in_fields, named, names_calls
from judgekit.formats._values import (
    Json,
    dig,
    filled,
    first,
    label,
    mapping,
    mappings,
    moment,
    number,
    word,
    words,
)

_SPANS = ("resourceSpans", "resource_spans", "batches")
_LOGS = ("resourceLogs", "resource_logs")
_METRICS = ("resourceMetrics", "resource_metrics")
_TOOL_ATTRIBUTE = re.compile(r"\btool (?:call )?(name|id|args|arguments|input|parameters)$")
_HEX = re.compile("[0-9a-f]+")
_BASE64_ID = re.compile("[A-Za-z0-9+/]{11}=|[A-Za-z0-9+/]{22}==")


def is_otel(record: Json) -> bool:
    if record.keys() & {*_SPANS, *_LOGS, *_METRICS}:
        return True
    identified = dig(record, "context", "span_id") or first(record, "spanId", "span_id")
    return bool(identified) and "attributes" in record


def read_otel(record: Json) -> Iterator[Piece]:
    for span in _spans(record):
        yield Piece(from_spans, span.trace_id or "", span)


def _spans(record: Json) -> Iterator[Span]:
    if "attributes" in record:
        yield _log(record) if "body" in record else _span(record, record.get("resource"))
    for resource in mappings(first(record, *_SPANS)):
        scopes = first(resource, "scopeSpans", "scope_spans", "instrumentationLibrarySpans")
        for scope in mappings(scopes):
            yield from (
                _span(raw, resource.get("resource")) for raw in mappings(scope.get("spans"))
            )
    for resource in mappings(first(record, *_LOGS)):
        for scope in mappings(first(resource, "scopeLogs", "scope_logs")):
            yield from map(_log, mappings(first(scope, "logRecords", "log_records")))


def _span(raw: Json, resource: Any) -> Span:
    ids = mapping(raw.get("context")) or raw
    events = [
        (word(event.get("name")), _attributes(event.get("attributes")))
        for event in mappings(raw.get("events"))
    ]
    attributes = _attributes(raw.get("attributes"))
    if word(raw.get("span_kind")) in ("llm", "tool", "retriever", "agent"):  # Phoenix's exports.
        attributes = {"openinference.span.kind": raw["span_kind"], **attributes}
    span = Span(
        "other",
        trace_id=_id(first(ids, "traceId", "trace_id")),
        id=_id(first(ids, "spanId", "span_id")),
        parent_id=_id(first(raw, "parentSpanId", "parent_span_id", "parent_id")),
        name=label(raw.get("name")),
        start=moment(first(raw, "startTimeUnixNano", "start_time_unix_nano", "start_time")),
        end=moment(first(raw, "endTimeUnixNano", "end_time_unix_nano", "end_time")),
        error=_error(mapping(raw.get("status")) or raw, attributes, events),
    )
    dropped = first(raw, "droppedAttributesCount", "dropped_attributes_count")
    _read_dialects(span, attributes, events, complete=not number(dropped))
    span.unread += [found for event in events for found in _in_event(*event)]
    span.unread += _in_attributes(span, attributes)
    if version := label(_attributes(dig(resource, "attributes")).get("service.version")):
        span.fields |= filled(agent={"version": version})
    return span


def _read_dialects(
    span: Span, attributes: Json, events: list[tuple[str, Json]], complete: bool
) -> None:
    """One trace may mix dialects. Each fills in what those before it left empty."""
    if "langfuse.observation.type" in attributes:
        read_langfuse_span(span, attributes)
    if (
        "openinference.span.kind" in attributes
        or "llm.output_messages.0.message.role" in attributes
    ):
        read_openinference(span, attributes, complete)
    read_openllmetry(span, attributes)
    read_genai(span, attributes, events)
    thread = first(attributes, "gen_ai.conversation.id", "session.id", "langfuse.session.id")
    span.fields = ids_in({"thread_id": thread, **attributes}) | span.fields


def _log(raw: Json) -> Span:
    """Earlier GenAI conventions put messages in log records, which name their span."""
    attributes = _attributes(raw.get("attributes"))
    name = word(first(raw, "eventName", "event_name") or attributes.get("event.name"))
    note = Span(
        "note", _id(first(raw, "traceId", "trace_id")), _id(first(raw, "spanId", "span_id"))
    )
    body = mapping(raw.get("body"))
    event = name, attributes | mapping(_value(body) or body)
    read_events(note, [event])
    note.unread = _in_event(*event)
    return note


def _in_event(name: str, attributes: Json) -> list[Unread]:
    if name == "exception" or (name.startswith("gen_ai.") and not name.endswith("call")):
        return []
    return _tool_in(attributes, named("event", name)) or in_fields(attributes)


def _in_attributes(span: Span, attributes: Json) -> list[Unread]:
    """A dialect that no reader knows may still name a tool, or say that its span is a tool's."""
    if span.kind == "tool" or (span.kind == "model" and (span.replies or span.error)):
        return []
    if found := _tool_in(attributes, "a span in an unknown dialect"):
        return found
    kinds = (value for key, value in attributes.items() if key.lower().endswith(("kind", "type")))
    if not (span.name or "").startswith("handoff to ") and any(
        word(kind).strip('"') in ("tool", "function") or names_calls(kind) for kind in kinds
    ):
        return [Unread("a span in an unknown dialect")]
    return in_fields({key: it for key, it in attributes.items() if names_calls(key)})


def _tool_in(attributes: Json, what: str) -> list[Unread]:
    found = {
        match[1]: value
        for key, value in attributes.items()
        if (match := _TOOL_ATTRIBUTE.search(" ".join(words(key))))
    }
    if not found.keys() - {"id"}:
        return []
    # With only a name, there is no telling that this is a call that was read elsewhere.
    arguments = first(found, *ARGUMENTS) or first(attributes, *ARGUMENTS)
    tool = label(found.get("name")) if arguments or "id" in found else None
    return [Unread(what, tool, arguments, label(found.get("id")))]


def _error(status: Json, attributes: Json, events: list[tuple[str, Json]]) -> str | None:
    code = label(first(status, "code", "status_code")) or ""
    if code != "2" and not code.upper().endswith("ERROR"):
        return label(attributes.get("error.type"))
    raised = next((event for name, event in reversed(events) if name == "exception"), {})
    said = first(status, "message", "description", "status_message")
    return (
        error_text(said or first(raised, "exception.message", "exception.type"))
        or label(attributes.get("error.type"))
        or "failed"
    )


def _id(value: Any) -> str | None:
    """An id in lower-case hex, whether it was written so, with `0x`, or in base64."""
    written = label(value) or ""
    if _BASE64_ID.fullmatch(written):
        written = base64.b64decode(written).hex()
    digits = written.lower().removeprefix("0x")
    return (digits if digits.strip("0") else None) if _HEX.fullmatch(digits) else written or None


def _attributes(value: Any) -> Json:
    if isinstance(value, dict):
        return value
    return {str(pair.get("key")): _value(pair.get("value")) for pair in mappings(value)}


def _value(wrapped: Any) -> Any:
    if not isinstance(wrapped, dict):
        return wrapped
    for key, value in wrapped.items():
        kind = key.lower().replace("_", "").removesuffix("value")
        if kind == "array":
            return [_value(item) for item in mappings(dig(value, "values"))]
        if kind == "kvlist":
            return _attributes(dig(value, "values"))
        if kind == "int" and isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,20}", value):
            return int(value)
        if kind in ("string", "int", "double", "bool", "bytes"):
            return "[binary data]" if kind == "bytes" else value
    return None
