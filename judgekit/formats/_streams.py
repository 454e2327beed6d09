"""A streamed response that was logged chunk by chunk, put together again."""

from typing import Any

from judgekit.formats._values import Json, dig, first, label, mapping, mappings, text, word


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
    done = [event.get("item") for event in events if event["type"] == "response.output_item.done"]
    return {**mapping(whole), "output": dig(whole, "output") or done}


def _chat_completion(chunks: list[Json]) -> Json:
    message: Json = {"role": "assistant"}
    calls: dict[str | None, Json] = {}
    for chunk in chunks:
        for choice in mappings(chunk.get("choices")):
            delta = {} if choice.get("index") else mapping(first(choice, "delta", "message"))
            _extend(message, delta, "content", "reasoning_content", "refusal")
            for piece in mappings(delta.get("tool_calls")):
                call = calls.setdefault(label(first(piece, "index", "id")), {"id": piece.get("id")})
                _extend(call, mapping(piece.get("function")), "name", "arguments")
    usage = next((chunk["usage"] for chunk in reversed(chunks) if chunk.get("usage")), None)
    message["tool_calls"] = list(calls.values())
    return {**chunks[-1], "choices": [{"message": message}], "usage": usage}


def _anthropic_message(events: list[Json]) -> Json:
    message: Json = {}
    usage: Json = {}
    blocks: dict[str | None, Json] = {}
    for event in events:
        message = message or mapping(event.get("message"))
        counts = mapping(event.get("usage") or dig(event, "message", "usage"))
        usage |= {name: count for name, count in counts.items() if count is not None}
        if "index" in event:
            block = blocks.setdefault(
                label(event["index"]), {**mapping(event.get("content_block"))}
            )
            _extend(block, mapping(event.get("delta")), "text", "thinking", "partial_json")
    for block in blocks.values():
        block["input"] = block.get("partial_json") or block.get("input")
    return {**message, "content": list(blocks.values()), "usage": usage}


def _extend(whole: Json, delta: Json, *keys: str) -> None:
    for key in keys:
        if more := text(delta.get(key)):
            whole[key] = (text(whole.get(key)) or "") + more
