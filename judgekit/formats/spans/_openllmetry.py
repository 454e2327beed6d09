"""The attributes of Traceloop's OpenLLMetry."""

from typing import Any

from judgekit.formats._fields import read_tools
from judgekit.formats._values import (
    Json,
    as_dict,
    as_dicts,
    as_name,
    dig,
    first,
    lowered,
    nested,
    numbered,
    parsed,
)
from judgekit.formats.chat._messages import Message, read_message
from judgekit.formats.spans._calls import read_tool_output
from judgekit.formats.spans._tree import Span, SpanKind, ids_in

_HINT = "Set TRACELOOP_TRACE_CONTENT=true, and record again."
_KINDS: dict[str, SpanKind] = {"tool": "tool", "agent": "agent"}
_BLOCKS = ("text", "tool_use", "tool_result", "thinking", "image", "image_url", "input_text")


def read_openllmetry(span: Span, attributes: Json) -> None:
    prompts = numbered(nested(attributes, "gen_ai.prompt") or nested(attributes, "llm.prompts"))
    request = lowered(attributes.get("llm.request.type"))
    span.fields |= ids_in(nested(attributes, "traceloop.association.properties"))
    if request in ("chat", "completion") or (prompts and not request):
        span.kind = "model"
        given = nested(attributes, "gen_ai.completion") or nested(attributes, "llm.completions")
        span.fill(
            hint=_HINT,
            history=[_openllmetry_message(prompt, "user") for prompt in prompts],
            replies=[
                _openllmetry_message(completion, "assistant") for completion in numbered(given)
            ],
            tools=read_tools(numbered(nested(attributes, "llm.request.functions"))),
        )
    elif request:
        span.fill(hint=_HINT)  # An embedding or a reranking, which is no turn of the agent's.
    elif kind := lowered(attributes.get("traceloop.span.kind")):
        _read_entity(span, kind, attributes)


def _read_entity(span: Span, kind: str, attributes: Json) -> None:
    span.kind = _KINDS.get(kind, span.kind)
    span.name = as_name(attributes.get("traceloop.entity.name")) or span.name
    given = parsed(attributes.get("traceloop.entity.input"))
    output = parsed(attributes.get("traceloop.entity.output"))
    # A decorator records `args` and `kwargs`; the LangChain handler, `inputs` beside its own.
    inputs = first(given, "inputs", "input_str") or dig(given, "kwargs") or dig(given, "args")
    if isinstance(inputs, list) and len(inputs) == 1:
        inputs = inputs[0]
    if "kwargs" in as_dict(output):
        output = first(output, "output", "outputs") or output
    span.fill(hint=_HINT, input=inputs, output=output)
    if span.kind == "tool":
        span.fill(call_id=as_name(dig(given, "kwargs", "tool_call_id")))
        read_tool_output(span, span.output)


def _openllmetry_message(flat: Json, default_role: str) -> Message:
    content: Any = parsed(flat.get("content"))
    blocks = as_dicts(content) if isinstance(content, list) else []
    if not blocks or not all(block.get("type") in _BLOCKS for block in blocks):
        content = flat.get("content")
    role = lowered(flat.get("role"))
    if role == "thinking":
        role, content = "assistant", [{"type": "thinking", "thinking": content}]
    role = default_role if role in ("", "unknown") else role
    calls = numbered(flat.get("tool_calls"))
    return read_message({**flat, "role": role, "content": content, "tool_calls": calls})
