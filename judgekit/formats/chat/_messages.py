"""One message in any dialect: OpenAI, Anthropic, Gemini, Vercel, LangChain, Inspect and more."""

import re
from dataclasses import dataclass, field
from typing import Any

from judgekit.formats._builder import TraceBuilder, set_result, thought_kind
from judgekit.formats._fields import read_usage
from judgekit.formats._unread import (
    UnreadCall,
    by_id_only,
    calls_in_fields,
    calls_in_unknown,
    named,
    names_calls,
)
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
    non_empty,
    parsed,
    type_name,
)
from judgekit.formats.chat._content import Part, content_text, read_call, read_content, read_result
from judgekit.formats.chat._vercel import is_approval, with_ui_parts
from judgekit.schema import InputError

_LANGCHAIN_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool"}
_LANGCHAIN_ROLES |= {"function": "tool", "chat": "assistant"}
_ITEM_FIELDS = (
    "type",
    "id",
    "call_id",
    "status",
    "output",
    "outputs",
    "result",
    "results",
    "error",
)
_ITEMS_WITHOUT_STEPS = (
    "mcp_list_tools",
    "mcp_approval_request",
    "mcp_approval_response",
    "item_reference",
)
ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "gpt", "bot"), "assistant"),
    **dict.fromkeys(("tool", "function", "ipython", "observation"), "tool"),
    **dict.fromkeys(("tool_result", "toolresult", "tool_response", "function_result"), "tool"),
}
_BODY = {"content", "parts", "tool_calls", "function_call", "text", "refusal", "tool_call_id"}
_BODY |= {"toolCalls", "toolInvocations"}
_CONTENT = ("content", "parts", "text", "message")
_CALLS = ("tool_calls", "toolCalls", "function_call", "functionCall")
_THINK = re.compile(r"\s*<think(?:ing)?>(.*?)</think(?:ing)?>(.*)", re.DOTALL)


@dataclass
class Message:
    role: str
    """`system`, `user`, `assistant` or `tool`; else the speaker's name as it was written."""
    parts: list[Part]
    name: str | None = None
    raw: Json = field(default_factory=dict)
    unread: list[UnreadCall] = field(default_factory=list)

    @property
    def has_call(self) -> bool:
        return any(map(_is_call, self.parts))

    @property
    def model(self) -> str | None:
        metadata = self.raw.get("response_metadata")
        return as_name(self.raw.get("model") or first(metadata, "model_name", "model"))

    @property
    def usage(self) -> Json:
        keys = ("usage", "usage_metadata", "usageMetadata", "models_usage")
        return read_usage(first(self.raw, *keys))


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return _is_pair(value)
    speaks = first(value, "role", "speaker", "sender", "agent", "name", "source") is not None
    return (
        (speaks and bool(value.keys() & _BODY)) or _is_item(value) or bool(_from_langchain(value))
    )


def read_message(value: Any, default_role: str = "") -> Message:
    """A message. One that names no speaker has `default_role`."""
    if _is_pair(value):
        value = {"role": value[0], "content": value[1]}
    unread: list[UnreadCall] = []
    if not isinstance(value, dict):
        return Message(default_role, read_content(value, unread), unread=unread)
    raw = _from_langchain(value) or with_ui_parts(value)
    if _is_item(raw):
        parts = _item_parts(raw)
        answers = bool(parts) and parts[0].kind == "result"
        return Message("tool" if answers else "assistant", parts, raw=raw, unread=_unread_item(raw))
    # On a user's message, `agent` says to whom it was sent.
    from_user = ROLES.get(lowered(raw.get("role"))) == "user"
    name = as_name(first(raw, "name", *(() if from_user else ("agent",)), "speaker", "sender"))
    written = as_name(raw.get("role")) or default_role or name or as_name(raw.get("source")) or ""
    role = ROLES.get(written.lower(), written)
    key = next((key for key in _CONTENT if raw.get(key) is not None), "content")
    content = raw.get(key)
    if role == "tool":
        blocks = as_dicts(content) if isinstance(content, list) else []
        results = [part for part in read_content(blocks) if part.kind == "result"]
        unread += calls_in_fields({name: raw[name] for name in _CALLS if name in raw})
        if not results and not any(map(is_approval, blocks)):
            results = [read_result(raw, content)]
        return Message(role, results, raw=raw, unread=unread)
    parts = read_content(content, unread) or read_content(
        raw.get("refusal") or dig(raw, "audio", "transcript")
    )
    calls = next((key for key in _CALLS if raw.get(key) and role != "user"), "")
    if role != "user":
        parts = _thoughts_first(raw, parts) + (_calls(raw[calls], parts) if calls else [])
    has_call = any(map(_is_call, parts))
    beside = calls_in_fields(raw, (key, calls), has_call=has_call or role in ("user", "system"))
    unread += beside if has_call else by_id_only(beside)
    if not has_call and (names_calls(role) or lowered(role) == "action"):
        unread.append(UnreadCall(named("message with the role", role)))
    return Message(role, parts, name, raw, unread)


def _is_pair(value: Any) -> bool:
    """LangChain's short form, as in `("user", "Hello")`."""
    return isinstance(value, list) and len(value) == 2 and lowered(value[0]) in ROLES


def _thoughts_first(raw: Json, parts: list[Part]) -> list[Part]:
    thought = content_text(first(raw, "reasoning_content", "reasoning", "thinking"))
    if parts and parts[0].kind == "text" and (tagged := _THINK.match(parts[0].value)):
        thought, parts = tagged[1].strip(), read_content(tagged[2].strip()) + parts[1:]
    known = any(part.kind == "thought" for part in parts)
    return [Part("thought", thought), *parts] if thought and not known else parts


def _calls(value: Any, parts: list[Part]) -> list[Part]:
    """The calls beside the content, less those that the content repeats as blocks."""
    blocks = {part.call_id: part for part in parts if part.kind == "call"}
    calls = []
    given = as_list(parsed(value))
    if odd := [type_name(call) for call in given if not isinstance(call, dict | None)]:
        raise InputError(f"a tool call is {odd[0]}, where an object with its name is needed.")
    for call in map(read_call, as_dicts(given)):
        if (block := blocks.get(call.call_id)) and call.tool in (block.tool, None):
            block.value = call.value or block.value  # A streamed block's own input is empty.
        else:
            calls.append(call)
    return calls


def _from_langchain(value: Json) -> Json | None:
    """The message with OpenAI's field names, or `None` if it is not LangChain's."""
    kind, body = value.get("type"), value
    if kind == "constructor":
        kind, body = (as_list(value.get("id")) or [None])[-1], as_dict(value.get("kwargs"))
    elif "content" not in value:
        body = as_dict(value.get("data"))
    role = _LANGCHAIN_ROLES.get(lowered(kind).removesuffix("chunk").removesuffix("message"))
    if role is None or not body.keys() & {"content", "tool_calls"}:
        return None
    extra = as_dict(body.get("additional_kwargs"))
    calls = as_list(body.get("tool_calls")) + as_list(body.get("invalid_tool_calls"))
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


def _is_item(value: Json) -> bool:
    """Whether this is an item of OpenAI's Responses API or Agents SDK that is not a message."""
    kind = lowered(value.get("type"))
    if "role" in value or kind == "tool_call":
        return False
    if kind == "reasoning":
        return "summary" in value or "encrypted_content" in value
    return kind in (*_ITEMS_WITHOUT_STEPS, "compaction") or (
        kind.endswith(("_call", "_call_output")) and bool(value.keys() & {"id", "call_id"})
    )


def _unread_item(item: Json) -> list[UnreadCall]:
    """A request for approval is an attempt at a call, and a reference may stand for one."""
    kind = lowered(item.get("type"))
    if kind == "item_reference" and not str(item.get("id")).startswith(("msg", "rs")):
        return [UnreadCall(named("item of type", kind))]
    return calls_in_unknown(item, "item", kind) if kind == "mcp_approval_request" else []


def _item_parts(item: Json) -> list[Part]:
    kind = lowered(item.get("type"))
    if kind == "reasoning":
        return read_content(item)
    if kind.endswith("_output"):
        return [read_result(item, item.get("output"), item.get("id"))]
    if not kind.endswith("_call"):
        return []
    call = read_call(item)
    if call.tool is None:
        call.tool = kind.removesuffix("_call")
        own = {key: value for key, value in item.items() if key not in _ITEM_FIELDS}
        call.value, call.unread = item.get("action") or non_empty(**own), []
    if as_name(item.get("call_id")) or kind == "function_call":
        return [call]
    # A built-in tool ran at the provider, and its one item holds the outcome too.
    output = first(item, "output", "outputs", "results", "result")
    image = output and kind == "image_generation_call"
    return [call, read_result(item, "[image]" if image else output, call.call_id)]


def add_message(
    builder: TraceBuilder,
    message: Message,
    *,
    acting: bool = False,
    internal: bool = False,
    **step: Any,
) -> None:
    """Add a message's steps.

    `acting` says that its text leads up to a call in another message, and `internal` that the
    user did not see it, as with a sub-agent's words.
    """
    parts = message.parts
    builder.unread += message.unread
    step.setdefault(
        "started_at", as_time(first(message.raw, "timestamp", "created_at", "createdAt"))
    )
    if message.role not in ("user", "system", "tool"):
        step["agent"] = message.name or step.get("agent")
        # Text before a call leads up to it. Text after a built-in tool's result is the reply.
        answered = max((at for at, part in enumerate(parts) if part.kind == "result"), default=-1)
        calls = any(part.kind == "call" for part in parts[answered + 1 :])
        parts = parts[: answered + 1] + sorted(parts[answered + 1 :], key=_is_call)
    else:
        answered, calls = -1, False
    for at, part in enumerate(parts):
        if part.kind == "call":
            builder.add_call(part.tool, part.value, part.call_id, **step)
            builder.unread += part.unread
        elif part.kind == "result":
            call = builder.call_for_result(part.tool, part.call_id, **step)
            set_result(call, part.value, part.error, succeeded=part.succeeded)
        elif message.role == "system":
            builder.add_system(part.value, **step)
        elif "user" in (message.role, part.kind):
            builder.add("user", text=part.value, **step)
        elif part.kind == "thought":
            builder.add("thought", text=part.value, **step)
        elif internal or acting or calls or at < answered:
            builder.add(thought_kind(part.value), text=part.value, visible=not internal, **step)
        else:
            builder.add("reply", text=part.value, **step)


def _is_call(part: Part) -> bool:
    return part.kind == "call"


def leads_to_call(messages: list[Message], position: int) -> bool:
    """Whether a call follows in the same turn, which the Responses API writes as several items."""
    for at in range(position + 1, len(messages)):
        if not _is_item(messages[at].raw) or messages[at].role != "assistant":
            break
        if messages[at].has_call:
            return True
    return False
