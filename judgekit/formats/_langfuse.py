"""Langfuse: a trace with its observations, a page of observations, or the SDK's own spans."""

from collections.abc import Iterator

from judgekit.formats._attributes import nested
from judgekit.formats._exchange import read_exchange, read_tool_output
from judgekit.formats._failures import error_text
from judgekit.formats._fields import read_settings
from judgekit.formats._piece import Piece
from judgekit.formats._span import Kind, Span, ids_in
from judgekit.formats._spans import from_spans
from judgekit.formats._usage import read_usage
from judgekit.formats._values import (
    Json,
    dig,
    filled,
    first,
    label,
    mapping,
    mappings,
    moment,
    parsed,
    word,
)

_CURE = 'Export the observations with their input and output: ask for the "io" field group.'
_KINDS: dict[str, Kind] = {
    "generation": "model",
    "tool": "tool",
    "retriever": "retrieval",
    "agent": "agent",
}


def is_langfuse(record: Json) -> bool:
    if page := (mappings(record["data"]) if isinstance(record.get("data"), list) else []):
        return is_langfuse(page[0])
    observation = first(record, "traceId", "trace_id") and "type" in record
    timed = record.keys() & {"startTime", "start_time"}
    trace = (
        "id" in record and "observations" in record and not record.keys() & {"messages", "steps"}
    )
    return bool(observation and timed) or trace


def read_langfuse(record: Json) -> Iterator[Piece]:
    for item in mappings(record["data"]) if isinstance(record.get("data"), list) else [record]:
        spans = _trace(item) if "observations" in item else [_observation(item)]
        for span in spans:
            yield Piece(from_spans, span.trace_id or "", span, is_whole="observations" in item)


def _trace(trace: Json) -> list[Span]:
    header = Span("header", label(trace.get("id")), input=trace.get("input"), cure=_CURE)
    header.output = trace.get("output")
    metadata = mapping(parsed(trace.get("metadata")))
    scores = {
        str(it.get("name")): first(it, "stringValue", "value")
        for it in mappings(trace.get("scores"))
    }
    header.fields = ids_in({"thread_id": first(trace, "sessionId", "session_id"), **metadata})
    header.fields |= filled(
        scores=scores,
        metadata=metadata | filled(name=trace.get("name"), tags=trace.get("tags")),
        agent=filled(version=label(first(trace, "version", "release"))),
    )
    spans = [_observation(item) for item in mappings(trace["observations"])]
    for span in spans:
        span.trace_id = header.trace_id
    return [header, *spans]


def _observation(item: Json) -> Span:
    span = Span(
        "other",
        trace_id=label(first(item, "traceId", "trace_id")),
        id=label(item.get("id")),
        parent_id=label(first(item, "parentObservationId", "parent_observation_id")),
        name=label(item.get("name")),
        start=moment(first(item, "startTime", "start_time")),
        end=moment(first(item, "endTime", "end_time")),
    )
    _read(span, item)
    return span


def read_langfuse_span(span: Span, attributes: Json) -> None:
    item = nested(attributes, "langfuse.observation")
    metadata = nested(attributes, "langfuse.trace.metadata") | mapping(parsed(item.get("metadata")))
    item["metadata"] = {name: _unquoted(value) for name, value in metadata.items()}
    item["modelParameters"] = dig(item, "model", "parameters")
    item["model"] = dig(item, "model", "name")
    _read(span, item)


def _unquoted(value: object) -> object:
    """The SDK writes metadata values as JSON, so that text arrives with its quotes."""
    decoded = parsed(f"[{value}]") if isinstance(value, str) and value.startswith('"') else None
    return decoded[0] if isinstance(decoded, list) else value


def _read(span: Span, item: Json) -> None:
    metadata = mapping(parsed(item.get("metadata")))
    call_id = label(first(metadata, "tool_call_id", "lc_tool_call_id"))
    span.kind = _KINDS.get(word(item.get("type")), "other")
    span.input, span.output = _unquoted(item.get("input")), _unquoted(item.get("output"))
    span.fields = ids_in({"thread_id": first(item, "sessionId", "session_id"), **metadata})
    span.offer(cure=_CURE, agent=label(metadata.get("lc_agent_name")))
    if word(item.get("level")) == "error":
        span.offer(error=error_text(first(item, "statusMessage", "status_message")) or "failed")
    # Before there was a type for tools, only the message that one returned told it from a chain.
    if span.kind == "other" and dig(parsed(span.output), "tool_call_id"):
        span.kind = "tool"
    if span.kind == "tool":
        span.offer(call_id=call_id)
        read_tool_output(span, span.output)
    elif span.kind == "model":
        usage = parsed(first(item, "usageDetails", "usage_details")) or item.get("usage")
        span.offer(
            usage=read_usage(usage),
            model=label(first(item, "model", "providedModelName", "provided_model_name")),
            settings=read_settings(parsed(first(item, "modelParameters", "model_parameters"))),
        )
        read_exchange(span, span.input, span.output)
