"""A model's request and response, as any provider's SDK or LangChain writes them."""

from typing import Any

from judgekit.formats._content import content_text, result_value
from judgekit.formats._failures import error_text, flagged_error
from judgekit.formats._fields import read_settings, read_tools
from judgekit.formats._messages import Message, is_message, read_message
from judgekit.formats._span import Span
from judgekit.formats._streams import unstreamed
from judgekit.formats._unread import in_fields
from judgekit.formats._usage import read_usage
from judgekit.formats._values import dig, first, label, listed, mapping, mappings, parsed


def read_exchange(span: Span, request: Any, response: Any) -> None:
    """Fill in what the span does not have yet."""
    request, response = parsed(request), unstreamed(parsed(response))
    if isinstance(dig(request, "kwargs"), dict) and not is_message(request):
        request = request["kwargs"]  # A traced function's own arguments.
    asked, answered = mapping(request), mapping(response)
    sent = _sent(request)
    replies = read_replies(response)
    usage = first(answered, "usage", "usage_metadata") or dig(answered, "llm_output", "token_usage")
    used = ("choices", "generations", "output", "messages", "content", "tool_calls", "input")
    span.unread += in_fields(answered, used, has_call=True)
    span.is_answered |= bool(answered.get("choices")) or [] in map(
        answered.get, ("content", "output")
    )
    span.offer(
        history=[read_message(value, "user") for value in sent if not _is_definition(value)],
        replies=replies,
        instructions=content_text(first(asked, "instructions", "system") or _echoed(response)),
        usage=(replies[-1].usage if replies else None) or read_usage(usage),
        tools=read_tools(
            first(asked, "tools", "functions")
            or [value["content"] for value in sent if _is_definition(value)]
        ),
        model=label(answered.get("model") or asked.get("model")),
        settings=read_settings(asked),
        response_id=label(answered.get("id")),
        continues=label(first(asked, "previous_response_id", "conversation")),
        error=None if replies else error_text(answered.get("error")),
    )


def _echoed(response: Any) -> str | None:
    instructions = dig(response, "instructions")
    return instructions if isinstance(instructions, str) else None


def _sent(request: Any) -> list[Any]:
    if isinstance(request, dict) and not is_message(request):
        request = first(request, "messages", "input", "prompts", "prompt")
    values = listed(request)
    batched = values and isinstance(values[0], list) and not is_message(values[0])
    return values[0] if batched else values


def _is_definition(value: Any) -> bool:
    """Langfuse appends the tool definitions to a model's input, as if they were results."""
    content = mapping(dig(value, "content"))
    defines = content.get("type") == "function" or "input_schema" in content
    return defines and value.get("role") == "tool" and "tool_call_id" not in value


def read_replies(response: Any) -> list[Message]:
    if isinstance(response, dict) and not is_message(response):
        if choices := listed(first(response, "generations", "choices")):
            choice = (listed(choices[0]) or [None])[0]
            response = first(choice, "message", "text")
        elif "output" in response or "messages" in response:
            return read_replies(unstreamed(first(response, "output", "messages")))
        elif response.keys() & {"error", "choices", "generations", "usage"} or not response:
            return []
        elif not response.keys() & {"content", "tool_calls"}:
            response = {"content": [response]}  # A structured answer.
    elif isinstance(response, list) and not any(map(is_message, response)):
        response = {"content": response}
    messages = (read_message(value, "assistant") for value in listed(response))
    return [message for message in messages if message.parts or message.unread]


def read_tool_output(span: Span, output: Any) -> None:
    """A tool's result, out of the message or graph command that LangChain wraps it in."""
    wrapped = parsed(output)
    updates = mappings(dig(wrapped, "update", "messages"))
    candidate = mapping(updates[-1] if updates else wrapped)
    body = mapping(first(candidate, "data", "kwargs")) or candidate
    if "tool_call_id" in body and "content" in body:
        span.output = result_value(body["content"])
        span.offer(call_id=label(body["tool_call_id"]), error=flagged_error(body, span.output))
    else:
        span.output = result_value(output)
