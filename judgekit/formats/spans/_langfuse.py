"""Langfuse: a trace with its observations, a page of observations, or the SDK's own spans."""

from collections.abc import Iterator

from judgekit.formats._builder import Fragment
from judgekit.formats._failures import error_text
from judgekit.formats._fields import read_settings, read_usage
from judgekit.formats._unread import UnreadCall
from judgekit.formats._values import (
    Json,
    as_dict,
    as_dicts,
    as_list,
    as_name,
    as_time,
    dig,
    first,
    lowered,
    nested,
    non_empty,
    number,
    page_items,
    parsed,
)
from judgekit.formats.spans._calls import read_model_call, read_tool_output, unquoted
from judgekit.formats.spans._dialects import read_dialects
from judgekit.formats.spans._exports import page_fragments
from judgekit.formats.spans._steps import span_fragment
from judgekit.formats.spans._tree import COMMON_KINDS, Span, SpanKind, ids_in

_HINT = 'Export the observations with their input and output: ask for the "io" field group.'
_KINDS: dict[str, SpanKind] = COMMON_KINDS | {"generation": "model"}
_FROM_OTEL = ("attributes", "resourceAttributes", "scope")


def is_langfuse(record: Json) -> bool:
    if page := (as_dicts(record["data"]) if isinstance(record.get("data"), list) else []):
        return is_langfuse(page[0])
    if "observations" in record and "id" in as_dict(record.get("trace")):
        return True
    observation = first(record, "traceId", "trace_id") and "type" in record
    timed = record.keys() & {"startTime", "start_time"}
    trace = record.keys() >= {"id", "observations"} and not record.keys() & {"messages", "steps"}
    return bool(observation and timed) or trace


def read_langfuse(record: Json) -> Iterator[Fragment]:
    items = page_items(record)
    for item in (it for it in items if "observations" in it):
        trace = as_dict(item.get("trace")) | item
        yield from (span_fragment(span, is_whole=True) for span in _trace(trace))
    yield from page_fragments(
        record, (_observation(it) for it in items if "observations" not in it)
    )


def _trace(trace: Json) -> list[Span]:
    header = Span("header", as_name(trace.get("id")), hint=_HINT)
    header.input, header.output = unquoted(trace.get("input")), unquoted(trace.get("output"))
    metadata = as_dict(parsed(trace.get("metadata")))
    scores = {
        str(it.get("name")): first(it, "stringValue", "value")
        for it in as_dicts(trace.get("scores"))
    }
    header.fields = ids_in({"thread_id": first(trace, "sessionId", "session_id"), **metadata})
    header.fields |= non_empty(
        started_at=as_time(trace.get("timestamp")),
        scores=scores,
        metadata=metadata | non_empty(name=trace.get("name"), tags=trace.get("tags")),
        agent=non_empty(version=as_name(first(trace, "version", "release"))),
    )
    spans = [_observation(item) for item in as_dicts(trace["observations"])]
    listed = as_list(trace["observations"]) + as_list(dig(trace, "trace", "observations"))
    if {as_name(dig(it, "id") or it) for it in listed} - {span.id for span in spans}:
        header.unread.append(UnreadCall("an observation that the export lacks"))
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
    _read(span, item, _read_attributes(span, item))
    called = filter(None, map(as_name, as_list(item.get("toolCallNames"))))
    span.unread += [UnreadCall('the field "toolCallNames"', tool) for tool in called]
    if item.get("isRootObservation") or item.get("is_root_observation") or not span.parent_id:
        span.fields |= _trace_fields(item)
    return span


def _trace_fields(root: Json) -> Json:
    """Where there is no record of the trace itself, its root describes it."""
    metadata = as_dict(parsed(root.get("metadata")))
    own = {key: it for key, it in metadata.items() if key.split(".")[0] not in _FROM_OTEL}
    own |= non_empty(
        name=first(root, "traceName", "trace_name", "name"),
        tags=root.get("tags"),
        environment=root.get("environment"),
        user_id=first(root, "userId", "user_id"),
    )
    version = as_name(first(root, "version", "release"))
    return non_empty(metadata=own, agent=non_empty(version=version))


def _read_attributes(span: Span, item: Json) -> SpanKind | None:
    """An observation that came as another tracer's span keeps most attributes in its metadata."""
    metadata = as_dict(parsed(item.get("metadata")))
    attributes = as_dict(parsed(metadata.get("attributes"))) | {
        key.removeprefix("attributes."): it for key, it in metadata.items() if "attributes." in key
    }
    if not attributes:
        return None
    # Metadata may be cut short, so the observation's own input and output come first.
    for key in ("input", "output"):
        if parsed(value := unquoted(item.get(key))) not in (None, {}):
            attributes[f"{key}.value"] = value
    read_dialects(span, attributes, [])
    if span.kind == "other" and attributes.keys() & {"openinference.span.kind", "ai.operationId"}:
        return "other"  # Langfuse takes hand-offs for tools, and wrappers for model calls.
    return None if span.kind == "other" else span.kind


def read_langfuse_span(span: Span, attributes: Json) -> None:
    item = nested(attributes, "langfuse.observation")
    metadata = nested(attributes, "langfuse.trace.metadata") | as_dict(parsed(item.get("metadata")))
    item["metadata"] = {name: unquoted(value) for name, value in metadata.items()}
    item["modelParameters"] = dig(item, "model", "parameters")
    item["model"] = dig(item, "model", "name")
    _read(span, item)


def _read(span: Span, item: Json, kind: SpanKind | None = None) -> None:
    metadata = as_dict(parsed(item.get("metadata")))
    call_id = as_name(first(metadata, "tool_call_id", "lc_tool_call_id"))
    span.kind = kind or _KINDS.get(lowered(item.get("type")), "other")
    given = unquoted(item.get("input"))
    if isinstance(parsed(given), str):  # LangChain gives a tool's input as Python's repr.
        given = as_dict(parsed(metadata.get("inputs"))) or given
    span.fill(input=given, output=unquoted(item.get("output")))
    span.fill(cost=number(first(item, "totalCost", "total_cost", "calculatedTotalCost")))
    span.hint = _HINT
    span.fields |= ids_in({"thread_id": first(item, "sessionId", "session_id"), **metadata})
    span.fill(agent=as_name(metadata.get("lc_agent_name")))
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
