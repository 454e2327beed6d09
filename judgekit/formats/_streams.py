"""A streamed response that was logged chunk by chunk, put together again."""

from typing import Any

from judgekit.formats._values import Json, dig, first, label, mapping, mappings, parsed, text, word


def unstreamed(response: Any) -> Any:
    """The whole response, if this is a list of chunks. Anything else stays as it is."""
    chunks = mappings(response) if isinstance(response, list) else []
    if len(chunks) == 1 and chunks[0].get("object") == "response":
        return chunks[0]
    if any("choices" in chunk for chunk in chunks):
        return _chat_completion(chunks)
    if any(chunk.get("type") == "message_start" for chunk in chunks):
        return _anthropic_message(chunks)
    events = [chunk for chunk in chunks if word(chunk.get("type")).startswith("response.")]
    if not events:
        return response
    whole = next((event["response"] for event in reversed(events) if "response" in event), None)
    # In a stream that was cut off, an item was added and is never done.
    items = {
        label(dig(event, "item", "id") or event.get("output_index")) or at: event.get("item")
        for at, event in enumerate(events)
        if event["type"].startswith("response.output_item.")
    }
    return {**mapping(whole), "output": dig(whole, "output") or list(items.values())}


def _chat_completion(chunks: list[Json]) -> Json:
    message: Json = {"role": "assistant"}
    calls: list[Json] = []
    for chunk in chunks:
        for choice in mappings(chunk.get("choices")):
            delta = {} if choice.get("index") else mapping(first(choice, "delta", "message"))
            _extend(message, delta, "content", "reasoning_content", "refusal")
            legacy = [{"function": it} for it in mappings(delta.get("function_call"))]
            for piece in mappings(first(delta, "tool_calls", "toolCalls")) + legacy:
                _add_piece(calls, piece)
            used = ("tool_calls", "toolCalls", "function_call")
            message |= {key: it for key, it in delta.items() if key not in (*used, *message) and it}
    usage = next((chunk["usage"] for chunk in reversed(chunks) if chunk.get("usage")), None)
    message["tool_calls"] = calls
    return {**chunks[-1], "choices": [{"message": message}], "usage": usage}


def _add_piece(calls: list[Json], piece: Json) -> None:
    """Some servers give every call the index 0, or none. A new id or name starts a new call."""
    body = mapping(first(piece, "function", "custom")) or piece
    index, own_id, name = label(piece.get("index")), label(piece.get("id")), body.get("name")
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
        message = message or mapping(event.get("message"))
        counts = mapping(event.get("usage") or dig(event, "message", "usage"))
        usage |= {name: count for name, count in counts.items() if count is not None}
        if "index" in event:
            index = label(event["index"])
            if "content_block" in event or index not in latest:
                latest[index] = {**mapping(event.get("content_block"))}
                blocks.append(latest[index])
            _extend(latest[index], mapping(event.get("delta")), "text", "thinking", "partial_json")
    for block in blocks:
        block["input"] = block.get("partial_json") or block.get("input")
    return {**message, "content": [*mappings(message.get("content")), *blocks], "usage": usage}


def _extend(whole: Json, delta: Json, *keys: str) -> None:
    for key in keys:
        if more := text(delta.get(key)):
            whole[key] = (text(whole.get(key)) or "") + more
