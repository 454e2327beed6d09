"""Langfuse: a trace with its observations, a page of observations, or the SDK's own spans."""

from collections.abc import Iterator

from judgekit.formats._builder import Fragment
from judgekit.formats._failures import error_text
from judgekit.formats._fields import read_settings, read_usage
from judgekit.formats._values import (
    Json,
    as_dict,
    as_dicts,
    as_name,
    as_time,
    dig,
    first,
    lowered,
    nested,
    non_empty,
    page_items,
    parsed,
)
from judgekit.formats.spans._calls import read_model_call, read_tool_output
from judgekit.formats.spans._steps import span_fragment
from judgekit.formats.spans._tree import COMMON_KINDS, Span, SpanKind, ids_in

_HINT = 'Export the observations with their input and output: ask for the "io" field group.'
_KINDS: dict[str, SpanKind] = COMMON_KINDS | {"generation": "model"}


def is_langfuse(record: Json) -> bool:
    if page := (as_dicts(record["data"]) if isinstance(record.get("data"), list) else []):
        return is_langfuse(page[0])
    observation = first(record, "traceId", "trace_id") and "type" in record
    timed = record.keys() & {"startTime", "start_time"}
    trace = record.keys() >= {"id", "observations"} and not record.keys() & {"messages", "steps"}
    return bool(observation and timed) or trace


def read_langfuse(record: Json) -> Iterator[Fragment]:
    for item in page_items(record):
        if "observations" in item:
            yield from (span_fragment(span, is_whole=True) for span in _trace(item))
        else:
            yield span_fragment(_observation(item))


def _trace(trace: Json) -> list[Span]:
    header = Span("header", as_name(trace.get("id")), input=trace.get("input"), hint=_HINT)
    header.output = trace.get("output")
    metadata = as_dict(parsed(trace.get("metadata")))
    scores = {
        str(it.get("name")): first(it, "stringValue", "value")
        for it in as_dicts(trace.get("scores"))
    }
    header.fields = ids_in({"thread_id": first(trace, "sessionId", "session_id"), **metadata})
    header.fields |= non_empty(
        scores=scores,
        metadata=metadata | non_empty(name=trace.get("name"), tags=trace.get("tags")),
        agent=non_empty(version=as_name(first(trace, "version", "release"))),
    )
    spans = [_observation(item) for item in as_dicts(trace["observations"])]
    for span in spans:
        span.trace_id = header.trace_id
    return [header, *spans]


def _observation(item: Json) -> Span:
    span = Span(
        "other",
        trace_id=as_name(first(item, "traceId", "trace_id")),
        id=as_name(item.get("id")),
        parent_id=as_name(first(item, "parentObservationId", "parent_observation_id")),
        name=as_name(item.get("name")),
        start=as_time(first(item, "startTime", "start_time")),
        end=as_time(first(item, "endTime", "end_time")),
    )
    _read(span, item)
    return span


def read_langfuse_span(span: Span, attributes: Json) -> None:
    item = nested(attributes, "langfuse.observation")
    metadata = nested(attributes, "langfuse.trace.metadata") | as_dict(parsed(item.get("metadata")))
    item["metadata"] = {name: _unquoted(value) for name, value in metadata.items()}
    item["modelParameters"] = dig(item, "model", "parameters")
    item["model"] = dig(item, "model", "name")
    _read(span, item)


def _unquoted(value: object) -> object:
    """The SDK writes metadata values as JSON, so that text arrives with its quotes."""
    decoded = parsed(f"[{value}]") if isinstance(value, str) and value.startswith('"') else None
    return decoded[0] if isinstance(decoded, list) else value


def _read(span: Span, item: Json) -> None:
    metadata = as_dict(parsed(item.get("metadata")))
    call_id = as_name(first(metadata, "tool_call_id", "lc_tool_call_id"))
    span.kind = _KINDS.get(lowered(item.get("type")), "other")
    span.input, span.output = _unquoted(item.get("input")), _unquoted(item.get("output"))
    span.fields = ids_in({"thread_id": first(item, "sessionId", "session_id"), **metadata})
    span.fill(hint=_HINT, agent=as_name(metadata.get("lc_agent_name")))
    if lowered(item.get("level")) == "error":
        span.fill(error=error_text(first(item, "statusMessage", "status_message")) or "failed")
    # Before there was a type for tools, only its returned message showed that a span was a tool.
    if span.kind == "other" and dig(parsed(span.output), "tool_call_id"):
        span.kind = "tool"
    if span.kind == "tool":
        span.fill(call_id=call_id)
        read_tool_output(span, span.output)
    elif span.kind == "model":
        usage = parsed(first(item, "usageDetails", "usage_details")) or item.get("usage")
        span.fill(
            usage=read_usage(usage),
            model=as_name(first(item, "model", "providedModelName", "provided_model_name")),
            settings=read_settings(parsed(first(item, "modelParameters", "model_parameters"))),
        )
        read_model_call(span, span.input, span.output)
