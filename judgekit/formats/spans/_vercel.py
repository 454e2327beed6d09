"""The attributes of Vercel's AI SDK."""

from judgekit.formats._fields import read_settings, read_tools, read_usage
from judgekit.formats._values import Json, as_name, first, lowered, nested, non_empty, parsed
from judgekit.formats.spans._calls import read_model_call, read_tool_output, unquoted
from judgekit.formats.spans._tree import Span, ids_in

_HINT = "Leave recordInputs and recordOutputs on in experimental_telemetry, and record again."


def read_vercel(span: Span, attributes: Json) -> None:
    operation = lowered(attributes["ai.operationId"])
    response = nested(attributes, "ai.result") | nested(attributes, "ai.response")
    content = first(response, "text", "object")
    span.fields |= ids_in(nested(attributes, "ai.telemetry.metadata"))
    span.fill(hint=_HINT)
    if operation == "ai.toolcall":
        call = nested(attributes, "ai.toolCall")
        span.kind, span.name = "tool", as_name(call.get("name")) or span.name
        span.fill(call_id=as_name(call.get("id")), input=first(call, "args", "input"))
        read_tool_output(span, unquoted(first(call, "result", "output")))
    elif operation.endswith((".dogenerate", ".dostream")):
        span.kind = "model"
        sent = parsed(attributes.get("ai.prompt.messages"))
        reply = non_empty(content=content, tool_calls=response.get("toolCalls"))
        reply |= non_empty(reasoning=response.get("reasoning")) if reply else {}
        read_model_call(span, sent if isinstance(sent, list) else None, reply)
        span.fill(
            usage=read_usage(nested(attributes, "ai.usage")),
            tools=read_tools(attributes.get("ai.prompt.tools")),
            model=as_name(response.get("model") or attributes.get("ai.model.id")),
            settings=read_settings(nested(attributes, "ai.settings")),
        )
    else:  # `generateText` and the like, around their model and tool calls.
        span.fill(input=attributes.get("ai.prompt"), output=content)
