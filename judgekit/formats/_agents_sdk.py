"""The traces and spans that the OpenAI Agents SDK exports."""

from collections.abc import Iterator

from judgekit.formats._exchange import read_exchange, read_tool_output
from judgekit.formats._failures import error_text
from judgekit.formats._fields import read_settings, read_tools
from judgekit.formats._piece import Piece
from judgekit.formats._span import Kind, Span, ids_in
from judgekit.formats._spans import from_spans
from judgekit.formats._unread import in_unknown
from judgekit.formats._usage import read_usage
from judgekit.formats._values import Json, dig, filled, label, mapping, mappings, moment, word

_CURE = (
    "The SDK exports no text with a response span. Save result.to_input_list() instead, or "
    "record tool calls with trace_include_sensitive_data=True."
)
_KINDS: dict[str, Kind] = {
    "response": "model",
    "generation": "model",
    "function": "tool",
    "agent": "agent",
}


def _items(record: Json) -> list[Json]:
    """The exporter posts its items in batches, under `data`."""
    return mappings(record["data"]) if isinstance(record.get("data"), list) else [record]


def is_agents_sdk(record: Json) -> bool:
    return any(item.get("object") in ("trace", "trace.span") for item in _items(record))


def read_agents_sdk(record: Json) -> Iterator[Piece]:
    for item in _items(record):
        span = _header(item) if item.get("object") == "trace" else _span(item)
        yield Piece(from_spans, span.trace_id or "", span)


def _header(trace: Json) -> Span:
    metadata = mapping(trace.get("metadata"))
    fields = ids_in({"thread_id": trace.get("group_id"), **metadata}) | filled(metadata=metadata)
    return Span("header", label(trace.get("id")), fields=fields)


def _span(item: Json) -> Span:
    data = mapping(item.get("span_data"))
    errors = (error_text(item.get("error")), error_text(dig(item, "error", "data", "error")))
    span = Span(
        _KINDS.get(word(data.get("type")), "other"),
        trace_id=label(item.get("trace_id")),
        id=label(item.get("id")),
        parent_id=label(item.get("parent_id")),
        name=label(data.get("name")),
        start=moment(item.get("started_at")),
        end=moment(item.get("ended_at")),
        error=": ".join(filter(None, errors)) or None,
        cure=_CURE,
    )
    if span.kind == "model":
        span.usage, span.model = read_usage(data.get("usage")), label(data.get("model"))
        span.settings = read_settings(data.get("model_config"))
        read_exchange(span, data.get("input"), data.get("response") or data.get("output"))
    elif span.kind == "tool":
        span.input = data.get("input")
        read_tool_output(span, data.get("output"))
    elif span.kind == "agent":
        span.tools = read_tools(data.get("tools"))
    elif data.get("type") == "handoff" and (to := label(data.get("to_agent"))):
        span.kind, span.name = "tool", f"transfer_to_{'_'.join(to.lower().split())}"
    elif data.get("type") not in ("handoff", "mcp_tools"):
        span.unread = in_unknown(data, "span", data.get("type"))
    return span
