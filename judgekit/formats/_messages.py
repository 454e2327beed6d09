"""One message in any dialect: OpenAI's, Anthropic's, LangChain's, Inspect's, OpenTelemetry's."""

import re
from dataclasses import dataclass, field
from typing import Any

from judgekit.formats._content import Part, content_text, read_call, read_content, read_result
from judgekit.formats._draft import Draft, settle, thought_kind
from judgekit.formats._langchain import from_langchain
from judgekit.formats._responses import is_item, item_parts, unread_item
from judgekit.formats._unread import Unread, by_id_only, in_fields, named, names_calls
from judgekit.formats._usage import read_usage
from judgekit.formats._values import (
    Json,
    dig,
    first,
    label,
    listed,
    mapping,
    mappings,
    moment,
    parsed,
    shape,
    word,
)
from judgekit.schema import InputError

ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "gpt", "bot"), "assistant"),
    **dict.fromkeys(("tool", "function", "ipython", "observation"), "tool"),
    **dict.fromkeys(("tool_result", "toolresult", "tool_response", "function_result"), "tool"),
}
_BODY = {"content", "parts", "tool_calls", "function_call", "text", "refusal", "tool_call_id"}
_BODY |= {"toolCalls"}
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
    unread: list[Unread] = field(default_factory=list)

    @property
    def has_call(self) -> bool:
        return any(map(_is_call, self.parts))

    @property
    def usage(self) -> Json:
        return read_usage(first(self.raw, "usage", "usage_metadata", "models_usage"))


def _is_pair(value: Any) -> bool:
    """LangChain's short form, as in `("user", "Hello")`."""
    return isinstance(value, list) and len(value) == 2 and word(value[0]) in ROLES


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return _is_pair(value)
    speaks = first(value, "role", "speaker", "sender", "agent", "name", "source") is not None
    return (speaks and bool(value.keys() & _BODY)) or is_item(value) or bool(from_langchain(value))


def read_message(value: Any, default_role: str = "") -> Message:
    """A message. One that names no speaker has `default_role`."""
    if _is_pair(value):
        value = {"role": value[0], "content": value[1]}
    unread: list[Unread] = []
    if not isinstance(value, dict):
        return Message(default_role, read_content(value, unread), unread=unread)
    raw = from_langchain(value) or value
    if is_item(raw):
        parts = item_parts(raw)
        answers = bool(parts) and parts[0].kind == "result"
        return Message("tool" if answers else "assistant", parts, raw=raw, unread=unread_item(raw))
    # On a user's message, `agent` says to whom it was sent.
    from_user = ROLES.get(word(raw.get("role"))) == "user"
    name = label(first(raw, "name", *(() if from_user else ("agent",)), "speaker", "sender"))
    written = label(raw.get("role")) or default_role or name or label(raw.get("source")) or ""
    role = ROLES.get(written.lower(), written)
    key = next((key for key in _CONTENT if raw.get(key) is not None), "content")
    content = raw.get(key)
    if role == "tool":
        results = [part for part in read_content(_blocks(content)) if part.kind == "result"]
        unread += in_fields({name: raw[name] for name in _CALLS if name in raw})
        return Message(role, results or [read_result(raw, content)], raw=raw, unread=unread)
    parts = read_content(content, unread) or read_content(
        raw.get("refusal") or dig(raw, "audio", "transcript")
    )
    calls = next((key for key in _CALLS if raw.get(key) and role != "user"), "")
    if role != "user":
        parts = _thoughts_first(raw, parts) + (_calls(raw[calls], parts) if calls else [])
    has_call = any(map(_is_call, parts))
    beside = in_fields(raw, (key, calls), has_call=has_call or role in ("user", "system"))
    unread += beside if has_call else by_id_only(beside)
    if not has_call and (names_calls(role) or word(role) == "action"):
        unread.append(Unread(named("message with the role", role)))
    return Message(role, parts, name, raw, unread)


def _blocks(content: Any) -> list[Json]:
    return mappings(content) if isinstance(content, list) else []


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
    given = listed(parsed(value))
    if odd := [shape(call) for call in given if not isinstance(call, dict | None)]:
        raise InputError(f"a tool call is {odd[0]}, where an object with its name is needed.")
    for call in map(read_call, mappings(given)):
        if (block := blocks.get(call.call_id)) and call.tool in (block.tool, None):
            block.value = call.value or block.value  # A streamed block's own input is empty.
        else:
            calls.append(call)
    return calls


def add_message(
    draft: Draft, message: Message, *, acting: bool = False, internal: bool = False, **step: Any
) -> None:
    """Add a message's steps.

    `acting` says that its text leads up to a call in another message, and `internal` that the
    user did not see it, as with a sub-agent's words.
    """
    parts = message.parts
    draft.unread += message.unread
    step.setdefault("started_at", moment(first(message.raw, "timestamp", "created_at")))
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
            draft.call(part.tool, part.value, part.call_id, **step)
            draft.unread += part.unread
        elif part.kind == "result":
            call = draft.answer(part.tool, part.call_id, **step)
            settle(call, part.value, part.error, succeeded=part.succeeded)
        elif message.role == "system":
            draft.instruct(part.value, **step)
        elif message.role == "user":
            draft.add("user", text=part.value, **step)
        elif part.kind == "thought":
            draft.add("thought", text=part.value, **step)
        elif internal or acting or calls or at < answered:
            draft.add(thought_kind(part.value), text=part.value, visible=not internal, **step)
        else:
            draft.add("reply", text=part.value, **step)


def _is_call(part: Part) -> bool:
    return part.kind == "call"


def leads_to_call(messages: list[Message], position: int) -> bool:
    """Whether a call follows in the same turn, which the Responses API writes as several items."""
    for at in range(position + 1, len(messages)):
        if not is_item(messages[at].raw) or messages[at].role != "assistant":
            break
        if messages[at].has_call:
            return True
    return False


def model_of(message: Message) -> str | None:
    metadata = mapping(message.raw.get("response_metadata"))
    return label(message.raw.get("model") or first(metadata, "model_name", "model"))
