"""The attributes of OpenInference, which Arize Phoenix defines."""

from typing import Any

from judgekit.formats._fields import read_settings, read_tools, read_usage
from judgekit.formats._values import (
    Json,
    as_dict,
    as_list,
    as_name,
    dig,
    first,
    lowered,
    nested,
    non_empty,
    number,
    numbered,
    parsed,
)
from judgekit.formats.chat._messages import Message, read_message
from judgekit.formats.spans._calls import read_model_call, read_tool_output
from judgekit.formats.spans._tree import COMMON_KINDS, Span, SpanKind, ids_in

_HINT = "Unset OPENINFERENCE_HIDE_INPUTS and OPENINFERENCE_HIDE_OUTPUTS, and record again."
_HIDDEN = "__REDACTED__"
_KINDS: dict[str, SpanKind] = COMMON_KINDS | {"llm": "model"}


def read_openinference(span: Span, given: Json, complete: bool) -> None:
    attributes = {name: value for name, value in given.items() if value != _HIDDEN}
    span.kind = _KINDS.get(lowered(attributes.get("openinference.span.kind", "llm")), "other")
    if (span.name or "").startswith("handoff to ") and "tool.name" not in attributes:
        span.kind = "other"  # The model's span holds the call that made the hand-off.
    metadata = nested(attributes, "metadata") | as_dict(parsed(attributes.get("metadata")))
    span.fields |= ids_in(metadata)
    if span.parent_id is None:
        own = non_empty(user_id=attributes.get("user.id"), tags=parsed(attributes.get("tag.tags")))
        span.fields = non_empty(metadata=own | metadata) | span.fields
    span.fill(
        hint=_HINT,
        agent=as_name(attributes.get("agent.name") or metadata.get("lc_agent_name")),
        input=attributes.get("input.value"),
        output=attributes.get("output.value"),
        cost=number(attributes.get("llm.cost.total")),
    )
    if span.kind == "model":
        _read_openinference_model(span, attributes, complete)
    elif span.kind == "tool":
        span.name = as_name(attributes.get("tool.name")) or span.name
        call_id = first(attributes, "tool.id", "tool_call.id")
        span.fill(call_id=as_name(call_id or first(metadata, "lc_tool_call_id", "tool_call_id")))
        span.input = _arguments(span.input, attributes.get("tool.parameters"))
        read_tool_output(span, span.output)
    elif span.kind == "retrieval":
        documents = numbered(nested(attributes, "retrieval.documents"))
        span.output = [found.get("document") for found in documents] or span.output


def _arguments(given: Any, parameters: Any) -> Any:
    """smolagents records the arguments of its own wrapper, with the tool's within them."""
    if not as_dict(call := parsed(given)).keys() >= {"sanitize_inputs_outputs", "args", "kwargs"}:
        return given
    names, values = list(as_dict(parsed(parameters))), as_list(call["args"])
    if len(values) == 1 and as_dict(values[0]) and values[0].keys() <= set(names):
        return values[0]
    if len(values) > len(names):
        return given
    return dict(zip(names, values, strict=False)) | as_dict(call["kwargs"])


def _read_openinference_model(span: Span, attributes: Json, complete: bool) -> None:
    llm = nested(attributes, "llm")
    request = parsed(llm.get("invocation_parameters"))
    counts = as_dict(llm.get("token_count"))
    cached = dig(counts, "prompt_details", "cache_read")
    history, replies = (
        _openinference_messages(llm.get("input_messages")),
        _openinference_messages(llm.get("output_messages")),
    )
    schemas = [dig(tool, "tool", "json_schema") for tool in numbered(llm.get("tools"))]
    span.fill(
        usage=read_usage({**counts, "cached_tokens": cached}),
        model=as_name(llm.get("model_name")),
        settings=read_settings(request),
        tools=read_tools(schemas or dig(request, "tools")),
    )
    # Past its limit on attributes the SDK drops some, and not every exporter says so. The raw
    # request and response are one attribute each, so they are whole or absent.
    raw = Span("model")
    payloads = (parsed(value) for value in (span.input, span.output))
    read_model_call(raw, *(value if isinstance(value, dict | list) else None for value in payloads))
    if history and not any(message.raw for message in raw.history):
        raw.history = []  # Objects that were recorded as their text.
    prefer_raw = not complete or len(raw.history) >= len(history) or raw.instructions
    span.fill(history=raw.history if prefer_raw else None, replies=raw.replies)
    span.fill(history=history, replies=replies)
    span.is_answered |= raw.is_answered
    if span.history is not raw.history:
        raw.instructions = None
    span.fill(**{name: value for name, value in vars(raw).items() if name != "kind"})
    if not span.history:
        read_model_call(span, llm.get("prompts") or span.input, span.output)


def _openinference_messages(branch: Any) -> list[Message]:
    messages = []
    for entry in numbered(branch):
        message = as_dict(entry.get("message"))
        blocks = [
            as_dict(item.get("message_content")) for item in numbered(message.get("contents"))
        ]
        calls = [item.get("tool_call") for item in numbered(message.get("tool_calls"))]
        if name := message.get("function_call_name"):
            calls.append({"name": name, "arguments": message.get("function_call_arguments_json")})
        content = message.get("content") or [it for it in blocks if it.get("type") != "tool_use"]
        role = "tool" if message.get("tool_call_id") else message.get("role")
        whole = {**message, "role": role, "content": content or None, "tool_calls": calls}
        messages.append(read_message(whole, "assistant" if calls else "user"))
    return messages
