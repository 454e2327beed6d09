"""The attributes and events of OpenTelemetry's GenAI conventions."""

from typing import Any

from judgekit.formats._fields import read_settings, read_tools, read_usage
from judgekit.formats._values import (
    Json,
    as_dicts,
    as_list,
    as_name,
    dig,
    first,
    lowered,
    nested,
    parsed,
    text,
)
from judgekit.formats.chat._content import content_text
from judgekit.formats.chat._messages import Message, read_message
from judgekit.formats.spans._calls import read_tool_output
from judgekit.formats.spans._tree import Span, SpanKind

GENAI_HINT = (
    "OpenTelemetry leaves them out by default: set "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only (with pydantic-ai, "
    "include_content=True), and record again."
)
_GENAI_KINDS: dict[str, SpanKind] = {
    **dict.fromkeys(("chat", "text_completion", "generate_content"), "model"),
    "execute_tool": "tool",
    "retrieval": "retrieval",
    "invoke_agent": "agent",
}


def read_genai(span: Span, attributes: Json, events: list[tuple[str, Json]]) -> None:
    if span.kind == "other" and not span.hint:
        span.kind = _genai_kind(attributes)
    span.fill(hint=GENAI_HINT, agent=as_name(attributes.get("gen_ai.agent.name")))
    if span.kind in ("tool", "retrieval"):
        _read_genai_tool(span, attributes)
        return
    usage = nested(attributes, "gen_ai.usage")
    cached = dig(usage, "cache_read", "input_tokens") or dig(usage, "details", "cache_read_tokens")
    counts = {
        "prompt_tokens": first(usage, "input_tokens", "prompt_tokens"),
        "completion_tokens": first(usage, "output_tokens", "completion_tokens"),
        "cached_tokens": cached or first(usage, "cache_read_input_tokens", "cached_tokens"),
        "total_tokens": attributes.get("llm.usage.total_tokens") or usage.get("total_tokens"),
    }
    span.fill(
        history=_genai_messages(attributes.get("gen_ai.input.messages"), "user"),
        replies=_first_choice(
            _genai_messages(attributes.get("gen_ai.output.messages"), "assistant")
        ),
        usage=read_usage(counts),
        model=as_name(first(attributes, "gen_ai.response.model", "gen_ai.request.model")),
        settings=read_settings(nested(attributes, "gen_ai.request")),
        response_id=as_name(attributes.get("gen_ai.response.id")),
        output=attributes.get("final_result"),
    )
    _read_setup(span, attributes)
    # pydantic-ai's first format holds the events in an attribute.
    logged = as_dicts(parsed(attributes.get("events")))
    read_events(span, events + [(lowered(event.get("event.name")), event) for event in logged])


def _read_setup(span: Span, attributes: Json) -> None:
    span.fill(
        instructions=content_text(parsed(attributes.get("gen_ai.system_instructions"))),
        tools=read_tools(attributes.get("gen_ai.tool.definitions")),
    )


def _genai_kind(attributes: Json) -> SpanKind:
    if operation := lowered(attributes.get("gen_ai.operation.name")):
        return _GENAI_KINDS.get(operation, "other")
    if "gen_ai.tool.name" in attributes:
        return "tool"
    is_model = first(attributes, "gen_ai.request.model", "gen_ai.input.messages")
    return "model" if is_model and "agent_name" not in attributes else "other"


def _read_genai_tool(span: Span, attributes: Json) -> None:
    named = as_name(attributes.get("gen_ai.tool.name"))
    span.name = named or (span.name or "").removeprefix("execute_tool ") or None
    call_id = as_name(attributes.get("gen_ai.tool.call.id"))
    input_keys = ("gen_ai.tool.call.arguments", "tool_arguments", "gen_ai.retrieval.query.text")
    span.fill(
        call_id=None if call_id == "<not specified>" else call_id,  # As ADK writes it.
        input=first(attributes, *input_keys),
    )
    if span.output is None:
        output_keys = ("gen_ai.tool.call.result", "tool_response", "gen_ai.retrieval.documents")
        read_tool_output(span, first(attributes, *output_keys))


def _genai_messages(value: Any, default_role: str) -> list[Message]:
    values = parsed(value)
    if isinstance(values, str) and values.lstrip().startswith("[{"):
        return []  # Cut at the limit on an attribute's length.
    return [read_message(_unwrapped(parsed(item)), default_role) for item in as_list(values)]


def _unwrapped(message: Any) -> Any:
    """OpenLLMetry writes a provider's blocks as JSON text: reasoning, and calls once more."""
    if dig(message, "role") != "assistant" or not isinstance(message.get("parts"), list):
        return message
    has_calls = any(dig(part, "type") == "tool_call" for part in message["parts"])
    parts = []
    for part in message["parts"]:
        inner = parsed(dig(part, "content"))
        kind = dig(inner, "type")
        if dig(part, "type") == "reasoning" and any(dig(it, "text") for it in as_list(inner)):
            parts.append({**part, "content": inner})
        elif kind in ("reasoning", "thinking") and inner.keys() & {"summary", "signature"}:
            parts.append(inner)
        elif not (has_calls and kind in ("function_call", "tool_use")):
            parts.append(part)
    return {**message, "parts": parts}


def _first_choice(replies: list[Message]) -> list[Message]:
    """Output messages are alternatives, unless a tracer wrote one turn as several."""
    alternatives = all([part.kind for part in reply.parts] == ["text"] for reply in replies)
    return replies[:1] if alternatives else replies


def read_events(span: Span, events: list[tuple[str, Json]]) -> None:
    """Messages that were recorded as events, one each, or all in one."""
    history, replies = [], []
    for name, event in events:
        event = parsed(event.get("gen_ai.event.content")) or event
        if not isinstance(event, dict):
            continue
        _read_setup(span, event)
        history += _genai_messages(first(event, "gen_ai.input.messages", "gen_ai.prompt"), "user")
        replies += _genai_messages(
            first(event, "gen_ai.output.messages", "gen_ai.completion"), "assistant"
        )
        if name == "gen_ai.choice" and not event.get("index"):
            replies.append(read_message(parsed(event.get("message")), "assistant"))
        elif name.startswith("gen_ai.") and name.endswith(".message"):
            message = {**event, "tool_call_id": text(event.get("id"))}
            history.append(read_message(message, name.split(".")[1]))
    span.fill(history=history, replies=replies)
