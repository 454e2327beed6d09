"""OpenInference's conventions, which Arize Phoenix and its instrumentations follow."""

from typing import Any

from judgekit.formats._attributes import nested, numbered
from judgekit.formats._exchange import read_exchange, read_tool_output
from judgekit.formats._fields import read_settings, read_tools
from judgekit.formats._messages import Message, read_message
from judgekit.formats._span import Kind, Span, ids_in
from judgekit.formats._usage import read_usage
from judgekit.formats._values import Json, dig, first, label, mapping, parsed, word

_CURE = "Unset OPENINFERENCE_HIDE_INPUTS and OPENINFERENCE_HIDE_OUTPUTS, and record again."
_HIDDEN = "__REDACTED__"
_KINDS: dict[str, Kind] = {
    "llm": "model",
    "tool": "tool",
    "retriever": "retrieval",
    "agent": "agent",
}


def read_openinference(span: Span, given: Json, complete: bool) -> None:
    attributes = {name: value for name, value in given.items() if value != _HIDDEN}
    span.kind = _KINDS.get(word(attributes.get("openinference.span.kind", "llm")), "other")
    if (span.name or "").startswith("handoff to ") and "tool.name" not in attributes:
        span.kind = "other"  # The model's span holds the call that made the hand-off.
    metadata = mapping(parsed(attributes.get("metadata")))
    span.fields |= ids_in(metadata)
    span.offer(
        cure=_CURE,
        agent=label(attributes.get("agent.name") or metadata.get("lc_agent_name")),
        input=attributes.get("input.value"),
        output=attributes.get("output.value"),
    )
    if span.kind == "model":
        _read_model(span, attributes, complete)
    elif span.kind == "tool":
        span.name = label(attributes.get("tool.name")) or span.name
        call_id = first(attributes, "tool.id", "tool_call.id")
        span.offer(call_id=label(call_id or first(metadata, "lc_tool_call_id", "tool_call_id")))
        read_tool_output(span, span.output)
    elif span.kind == "retrieval":
        documents = numbered(nested(attributes, "retrieval.documents"))
        span.output = [found.get("document") for found in documents] or span.output


def _read_model(span: Span, attributes: Json, complete: bool) -> None:
    llm = nested(attributes, "llm")
    request = parsed(llm.get("invocation_parameters"))
    counts = mapping(llm.get("token_count"))
    cached = dig(counts, "prompt_details", "cache_read")
    history, replies = _messages(llm.get("input_messages")), _messages(llm.get("output_messages"))
    schemas = [dig(tool, "tool", "json_schema") for tool in numbered(llm.get("tools"))]
    span.offer(
        usage=read_usage({**counts, "cached_tokens": cached}),
        model=label(llm.get("model_name")),
        settings=read_settings(request),
        tools=read_tools(schemas or dig(request, "tools")),
    )
    # Past its limit on attributes the SDK drops some, and not every exporter says so. The raw
    # request and response are one attribute each, so they are whole or absent.
    raw = Span("model")
    payloads = (parsed(value) for value in (span.input, span.output))
    read_exchange(raw, *(value if isinstance(value, dict | list) else None for value in payloads))
    prefer_raw = not complete or len(raw.history) >= len(history) or raw.instructions
    span.offer(history=raw.history if prefer_raw else None, replies=raw.replies)
    span.offer(history=history, replies=replies)
    span.is_answered |= raw.is_answered
    if span.history is not raw.history:
        raw.instructions = None
    span.offer(**{name: value for name, value in vars(raw).items() if name != "kind"})
    if not span.history:
        read_exchange(span, llm.get("prompts") or span.input, span.output)


def _messages(branch: Any) -> list[Message]:
    messages = []
    for entry in numbered(branch):
        message = mapping(entry.get("message"))
        blocks = [
            mapping(item.get("message_content")) for item in numbered(message.get("contents"))
        ]
        calls = [item.get("tool_call") for item in numbered(message.get("tool_calls"))]
        if name := message.get("function_call_name"):
            calls.append({"name": name, "arguments": message.get("function_call_arguments_json")})
        content = message.get("content") or [it for it in blocks if it.get("type") != "tool_use"]
        role = "tool" if message.get("tool_call_id") else message.get("role")
        whole = {**message, "role": role, "content": content or None, "tool_calls": calls}
        messages.append(read_message(whole, "assistant" if calls else "user"))
    return messages
