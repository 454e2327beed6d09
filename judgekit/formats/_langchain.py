"""LangChain's messages, as `messages_to_dict`, `model_dump` and `dumpd` write them."""

from judgekit.formats._values import Json, dig, first, listed, mapping, word

_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool"}
_ROLES |= {"function": "tool", "chat": "assistant"}


def from_langchain(value: Json) -> Json | None:
    """The message with OpenAI's field names, or `None` if it is not LangChain's."""
    kind, body = value.get("type"), value
    if kind == "constructor":
        kind, body = (listed(value.get("id")) or [None])[-1], mapping(value.get("kwargs"))
    elif "content" not in value:
        body = mapping(value.get("data"))
    role = _ROLES.get(word(kind).removesuffix("chunk").removesuffix("message"))
    if role is None or not body.keys() & {"content", "tool_calls"}:
        return None
    extra = mapping(body.get("additional_kwargs"))
    calls = listed(body.get("tool_calls")) + listed(body.get("invalid_tool_calls"))
    reported = first(body.get("response_metadata"), "token_usage", "usage")
    return {
        **body,
        "type": "message",
        "role": body.get("role") or role,
        "tool_calls": calls or first(extra, "tool_calls", "function_call"),
        "invalid_tool_calls": None,
        "reasoning": extra.get("reasoning_content") or dig(extra, "reasoning", "summary"),
        "refusal": extra.get("refusal"),
        "usage": body.get("usage_metadata") or reported,
    }
