"""The traces and spans that the OpenAI Agents SDK exports."""

from collections.abc import Iterator

from judgekit.formats._builder import Fragment
from judgekit.formats._failures import error_text
from judgekit.formats._fields import read_settings, read_tools, read_usage
from judgekit.formats._unread import calls_in_unknown
from judgekit.formats._values import (
    Json,
    as_dict,
    as_name,
    as_time,
    dig,
    lowered,
    non_empty,
    page_items,
)
from judgekit.formats.spans._calls import read_model_call, read_tool_output
from judgekit.formats.spans._steps import span_fragment
from judgekit.formats.spans._tree import Span, SpanKind, ids_in

_HINT = (
    "The SDK exports no text with a response span. Save result.to_input_list() instead, or "
    "record tool calls with trace_include_sensitive_data=True."
)
_KINDS: dict[str, SpanKind] = {
    "response": "model",
    "generation": "model",
    "function": "tool",
    "agent": "agent",
}


def is_agents_sdk(record: Json) -> bool:
    return any(item.get("object") in ("trace", "trace.span") for item in page_items(record))


def read_agents_sdk(record: Json) -> Iterator[Fragment]:
    for item in page_items(record):
        yield span_fragment(_header(item) if item.get("object") == "trace" else _span(item))


def _header(trace: Json) -> Span:
    metadata = as_dict(trace.get("metadata"))
    fields = ids_in({"thread_id": trace.get("group_id"), **metadata}) | non_empty(metadata=metadata)
    return Span("header", as_name(trace.get("id")), fields=fields)


def _span(item: Json) -> Span:
    data = as_dict(item.get("span_data"))
    errors = (error_text(item.get("error")), error_text(dig(item, "error", "data", "error")))
    span = Span(
        _KINDS.get(lowered(data.get("type")), "other"),
        trace_id=as_name(item.get("trace_id")),
        id=as_name(item.get("id")),
        parent_id=as_name(item.get("parent_id")),
        name=as_name(data.get("name")),
        start=as_time(item.get("started_at")),
        end=as_time(item.get("ended_at")),
        error=": ".join(filter(None, errors)) or None,
        hint=_HINT,
    )
    if span.kind == "model":
        span.usage, span.model = read_usage(data.get("usage")), as_name(data.get("model"))
        span.settings = read_settings(data.get("model_config"))
        read_model_call(span, data.get("input"), data.get("response") or data.get("output"))
    elif span.kind == "tool":
        span.input = data.get("input")
        read_tool_output(span, data.get("output"))
    elif span.kind == "agent":
        span.tools = read_tools(data.get("tools"))
    elif data.get("type") == "handoff" and (to := as_name(data.get("to_agent"))):
        span.kind, span.name = "tool", f"transfer_to_{'_'.join(to.lower().split())}"
    elif data.get("type") not in ("handoff", "mcp_tools"):
        span.unread = calls_in_unknown(data, "span", data.get("type"))
    return span
