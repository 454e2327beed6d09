"""OpenLLMetry's conventions: numbered prompts and completions, and Traceloop's entities."""

from typing import Any

from judgekit.formats._attributes import nested, numbered
from judgekit.formats._exchange import read_tool_output
from judgekit.formats._fields import read_tools
from judgekit.formats._messages import Message, read_message
from judgekit.formats._span import Kind, Span, ids_in
from judgekit.formats._values import Json, dig, first, label, mapping, mappings, parsed, word

_CURE = "Set TRACELOOP_TRACE_CONTENT=true, and record again."
_KINDS: dict[str, Kind] = {"tool": "tool", "agent": "agent"}
_BLOCKS = ("text", "tool_use", "tool_result", "thinking", "image", "image_url", "input_text")


def read_openllmetry(span: Span, attributes: Json) -> None:
    prompts = numbered(nested(attributes, "gen_ai.prompt") or nested(attributes, "llm.prompts"))
    request = word(attributes.get("llm.request.type"))
    span.fields |= ids_in(nested(attributes, "traceloop.association.properties"))
    if request in ("chat", "completion") or (prompts and not request):
        span.kind = "model"
        given = nested(attributes, "gen_ai.completion") or nested(attributes, "llm.completions")
        span.offer(
            cure=_CURE,
            history=[_message(prompt, "user") for prompt in prompts],
            replies=[_message(completion, "assistant") for completion in numbered(given)],
            tools=read_tools(numbered(nested(attributes, "llm.request.functions"))),
        )
    elif request:
        span.offer(cure=_CURE)  # An embedding or a reranking, which is no turn of the agent's.
    elif kind := word(attributes.get("traceloop.span.kind")):
        _read_entity(span, kind, attributes)


def _read_entity(span: Span, kind: str, attributes: Json) -> None:
    span.kind = _KINDS.get(kind, span.kind)
    span.name = label(attributes.get("traceloop.entity.name")) or span.name
    given = parsed(attributes.get("traceloop.entity.input"))
    output = parsed(attributes.get("traceloop.entity.output"))
    # A decorator records `args` and `kwargs`; the LangChain handler, `inputs` beside its own.
    inputs = first(given, "inputs", "input_str") or dig(given, "kwargs") or dig(given, "args")
    if isinstance(inputs, list) and len(inputs) == 1:
        inputs = inputs[0]
    if "kwargs" in mapping(output):
        output = first(output, "output", "outputs") or output
    span.offer(cure=_CURE, input=inputs, output=output)
    if span.kind == "tool":
        span.offer(call_id=label(dig(given, "kwargs", "tool_call_id")))
        read_tool_output(span, span.output)


def _message(flat: Json, default_role: str) -> Message:
    content: Any = parsed(flat.get("content"))
    blocks = mappings(content) if isinstance(content, list) else []
    if not blocks or not all(block.get("type") in _BLOCKS for block in blocks):
        content = flat.get("content")
    role = word(flat.get("role"))
    if role == "thinking":
        role, content = "assistant", [{"type": "thinking", "thinking": content}]
    role = default_role if role in ("", "unknown") else role
    calls = numbered(flat.get("tool_calls"))
    return read_message({**flat, "role": role, "content": content, "tool_calls": calls})
