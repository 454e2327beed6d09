"""Model and tool calls as SDKs record them, and the format that logs one model call a record."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from judgekit.formats._builder import Fragment
from judgekit.formats._failures import error_text, flagged_error
from judgekit.formats._fields import (
    read_fields,
    read_settings,
    read_tools,
    read_usage,
    unread_fields,
)
from judgekit.formats._unread import calls_in_fields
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
    number,
    parsed,
    snake_keys,
    text,
)
from judgekit.formats.chat._content import content_text, result_value
from judgekit.formats.chat._messages import Message, is_message, read_message
from judgekit.formats.spans._steps import from_spans
from judgekit.formats.spans._tree import Span

_RUN_IDS = ("trace_id", "run_id", "thread_id", "conversation_id", "session_id")
_WITHOUT_REPLY = {"error", "error_code", "choices", "generations", "usage", "usage_metadata"}


def is_call_record(record: Json) -> bool:
    if "request" in record:
        return bool(as_dict(_body(record["request"])).keys() & {"messages", "input"})
    response = as_dict(record.get("response"))
    return "messages" in record and bool(response.keys() & {"choices", "role"})


def read_call_record(record: Json) -> Iterator[Fragment]:
    response = _body(record.get("response"))
    used = ("request", "response", "messages", "error", "usage", "duration_seconds")
    span = Span("model", error=error_text(record.get("error")), fields=read_fields(record, used))
    span.unread += unread_fields(record, used)
    read_model_call(span, _body(record.get("request")) or record, response)
    span.start = span.fields.get("started_at") or as_time(first(response, "created", "created_at"))
    if span.start and (milliseconds := number(first(record, "latency_ms", "duration_ms"))):
        span.end = span.start + timedelta(milliseconds=min(milliseconds, 1e10))
    ids = [as_name(record.get(key)) for key in _RUN_IDS]
    if not any(ids):
        yield Fragment(from_spans, span, span)  # Its history will show where it belongs.
        return
    span.trace_id = None if "task_id" in span.fields else next(filter(None, ids))
    key = (*ids, as_name(record.get("task_id")), span.fields.get("trial"))
    yield Fragment(from_spans, key, span)


def _body(value: object) -> object:
    """Logs of HTTP traffic hold the JSON under `body`."""
    return parsed(dig(value, "body") or value)


def read_model_call(span: Span, request: Any, response: Any) -> None:
    """Fill in what the span does not have yet."""
    request, response = parsed(request), join_stream(parsed(response))
    if isinstance(dig(request, "kwargs"), dict) and not is_message(request):
        request = request["kwargs"]  # A traced function's own arguments.
    sent, received = as_dict(request), as_dict(response)
    if "contents" in sent:  # Gemini's
        sent = snake_keys(sent) | snake_keys(sent.get("config"))
    messages = _request_messages(request)
    replies = read_replies(response)
    usage = first(received, "usage", "usage_metadata", "usageMetadata")
    usage = usage or dig(received, "llm_output", "token_usage")
    used = ("choices", "generations", "output", "messages", "content", "tool_calls", "input")
    span.unread += calls_in_fields(received, (*used, "candidates"), has_call=True)
    is_empty = [] in (received.get("content"), received.get("output"))
    span.is_answered |= bool(received.get("choices")) or is_empty
    echoed = received.get("instructions")  # The Responses API repeats them.
    instructions = first(sent, "instructions", "system", "system_instruction") or (
        echoed if isinstance(echoed, str) else None
    )
    span.fill(
        history=[_message(value, "user") for value in messages if not _is_definition(value)],
        replies=replies,
        instructions=content_text(dig(instructions, "parts") or instructions),
        usage=(replies[-1].usage if replies else None) or read_usage(usage),
        tools=read_tools(
            first(sent, "tools", "functions")
            or [value["content"] for value in messages if _is_definition(value)]
        ),
        model=as_name(received.get("model") or sent.get("model")),
        settings=read_settings(sent),
        response_id=as_name(received.get("id")),
        continues=as_name(first(sent, "previous_response_id", "conversation")),
        error=None if replies else error_text(received.get("error")),
    )


def _request_messages(request: Any) -> list[Any]:
    if isinstance(request, dict) and not is_message(request):
        request = first(request, "messages", "input", "contents", "prompts", "prompt")
    values = as_list(request)
    batched = values and isinstance(values[0], list) and not is_message(values[0])
    return values[0] if batched else values


def _message(value: Any, default_role: str) -> Message:
    """Langfuse writes LangChain's messages with a role, and their calls where LangChain did."""
    calls = dig(value, "additional_kwargs", "tool_calls")
    if calls and "role" in value and not value.get("tool_calls"):
        value = value | {"tool_calls": calls}
    return read_message(value, default_role)


def _is_definition(value: Any) -> bool:
    """Langfuse appends the tool definitions to a model's input, as if they were results."""
    content = as_dict(dig(value, "content"))
    defines = content.get("type") == "function" or "input_schema" in content
    return defines and value.get("role") == "tool" and "tool_call_id" not in value


def read_replies(response: Any) -> list[Message]:
    if isinstance(response, dict) and not is_message(response):
        if choices := as_list(first(response, "generations", "choices")):
            choice = (as_list(choices[0]) or [None])[0]
            response = first(choice, "message", "text")
        elif candidates := as_dicts(response.get("candidates")):
            return read_replies(candidates[0].get("content"))
        elif "parts" in as_dict(response.get("content")):
            response = response["content"]
        elif "output" in response or "messages" in response:
            return read_replies(join_stream(first(response, "output", "messages")))
        elif not response or (response.keys() & _WITHOUT_REPLY and not response.get("content")):
            return []
        elif not response.keys() & {"content", "tool_calls"}:
            response = {"content": [response]}  # A structured answer.
    elif isinstance(response, list) and not any(map(is_message, response)):
        are_calls = all(as_dict(it).keys() >= {"toolName"} for it in response)  # Vercel's
        response = {"tool_calls" if are_calls else "content": response}
    messages = (_message(value, "assistant") for value in as_list(response))
    return [message for message in messages if message.parts or message.unread]


def read_tool_output(span: Span, output: Any) -> None:
    """A tool's result, out of the message or graph command that LangChain wraps it in."""
    wrapped = parsed(output)
    updates = as_dicts(dig(wrapped, "update", "messages"))
    candidate = as_dict(updates[-1] if updates else wrapped)
    body = as_dict(first(candidate, "data", "kwargs")) or candidate
    if "tool_call_id" in body and "content" in body:
        span.output = result_value(body["content"])
        span.fill(call_id=as_name(body["tool_call_id"]), error=flagged_error(body, span.output))
    else:
        span.output = result_value(output)


def unquoted(value: Any) -> Any:
    """Where every value is written as JSON, text arrives with its quotes."""
    decoded = parsed(f"[{value}]") if isinstance(value, str) and value.startswith('"') else None
    return decoded[0] if isinstance(decoded, list) and len(decoded) == 1 else value


def join_stream(response: Any) -> Any:
    """The whole response, if this is a list of chunks. Anything else stays as it is."""
    chunks = as_dicts(response) if isinstance(response, list) else []
    if len(chunks) == 1 and chunks[0].get("object") == "response":
        return chunks[0]
    if any("choices" in chunk for chunk in chunks):
        return _chat_completion(chunks)
    if any(chunk.get("type") == "message_start" for chunk in chunks):
        return _anthropic_message(chunks)
    events = [chunk for chunk in chunks if lowered(chunk.get("type")).startswith("response.")]
    if not events:
        return response
    whole = next((event["response"] for event in reversed(events) if "response" in event), None)
    # In a stream that was cut off, an item was added and is never done.
    items = {
        as_name(dig(event, "item", "id") or event.get("output_index")) or at: event.get("item")
        for at, event in enumerate(events)
        if event["type"].startswith("response.output_item.")
    }
    return {**as_dict(whole), "output": dig(whole, "output") or list(items.values())}


def _chat_completion(chunks: list[Json]) -> Json:
    message: Json = {"role": "assistant"}
    calls: list[Json] = []
    for chunk in chunks:
        for choice in as_dicts(chunk.get("choices")):
            delta = {} if choice.get("index") else as_dict(first(choice, "delta", "message"))
            _extend(message, delta, "content", "reasoning_content", "refusal")
            legacy = [{"function": it} for it in as_dicts(delta.get("function_call"))]
            for call_delta in as_dicts(first(delta, "tool_calls", "toolCalls")) + legacy:
                _add_call_delta(calls, call_delta)
            used = ("tool_calls", "toolCalls", "function_call")
            message |= {key: it for key, it in delta.items() if key not in (*used, *message) and it}
    usage = next((chunk["usage"] for chunk in reversed(chunks) if chunk.get("usage")), None)
    message["tool_calls"] = calls
    return {**chunks[-1], "choices": [{"message": message}], "usage": usage}


def _add_call_delta(calls: list[Json], call_delta: Json) -> None:
    """Some servers give every call the index 0, or none. A new id or name starts a new call."""
    body = as_dict(first(call_delta, "function", "custom")) or call_delta
    index, own_id, name = (
        as_name(call_delta.get("index")),
        as_name(call_delta.get("id")),
        body.get("name"),
    )
    open_calls = [it for it in reversed(calls) if index is None or it["index"] == index]
    call = next((it for it in open_calls if own_id and it["id"] == own_id), None)
    if call is None and open_calls and not (own_id and open_calls[0]["id"] and name):
        call = open_calls[0]
    if call and name and call.get("arguments"):
        is_done = isinstance(parsed(call["arguments"]), dict) and body.get("arguments")
        call = None if name != call.get("name") or is_done else call
    if call is None:
        calls.append(call := {"index": index, "id": own_id})
    call["id"] = call["id"] or own_id
    _extend(call, body, "arguments", "input", *(["name"] if name != call.get("name") else []))


def _anthropic_message(events: list[Json]) -> Json:
    message: Json = {}
    usage: Json = {}
    blocks: list[Json] = []
    latest: dict[str | None, Json] = {}
    for event in events:
        message = message or as_dict(event.get("message"))
        counts = as_dict(event.get("usage") or dig(event, "message", "usage"))
        usage |= {name: count for name, count in counts.items() if count is not None}
        if "index" in event:
            index = as_name(event["index"])
            if "content_block" in event or index not in latest:
                latest[index] = {**as_dict(event.get("content_block"))}
                blocks.append(latest[index])
            _extend(latest[index], as_dict(event.get("delta")), "text", "thinking", "partial_json")
    for block in blocks:
        block["input"] = block.get("partial_json") or block.get("input")
    return {**message, "content": [*as_dicts(message.get("content")), *blocks], "usage": usage}


def _extend(whole: Json, delta: Json, *keys: str) -> None:
    for key in keys:
        if more := text(delta.get(key)):
            whole[key] = (text(whole.get(key)) or "") + more
