"""ShareGPT and LLaMA-Factory conversations, in which calls and results are JSON within text.

A call is a `function_call` turn, a `tool_call` block or, as Hermes writes it, a `<tool_call>` tag.
Each turn is rewritten as an OpenAI message. What cannot be parsed stays text, which makes the trace
incomplete.
"""

import re
from collections.abc import Iterator
from typing import Any

from judgekit.formats._builder import TraceBuilder
from judgekit.formats._failures import decoded
from judgekit.formats._values import Json, as_dict, as_dicts, as_list, clean, dig, first, lowered
from judgekit.formats.chat._conversation import read_conversation
from judgekit.formats.chat._messages import ROLES
from judgekit.schema import InputError

_LISTS = ("conversations", "conversation", "messages", "items")
_CALLERS = ("function_call", "tool_call")
_ROLES = ROLES | dict.fromkeys(("chatgpt", "bard", "bing", *_CALLERS), "assistant")
_ROLES |= {"function_response": "tool"}
_THOUGHT_END = re.compile("</(?:think|thinking|scratch_pad)>")
_END = "</tool_call>"
_UNJOINED = "several calls share one result, which does not say what each of them returned."


def is_sharegpt(record: Json) -> bool:
    return _list_key(record) is not None


def _list_key(record: Json) -> str | None:
    for key in _LISTS:
        turns = as_dicts(record.get(key))
        if any(map(_is_turn, turns)) or (key == "conversations" and "role" in [*turns, {}][0]):
            return key
    return None


def _is_turn(turn: Json) -> bool:
    block = [*as_dicts(turn.get("content")), {}][0]
    is_typed = block.keys() == {"type", "value"}
    return is_typed or turn.keys() >= {"from", "value"} or turn.get("role") == "function_call"


def read_sharegpt(record: Json) -> Iterator[TraceBuilder]:
    if "chosen" in record and "rejected" in record:
        raise InputError(
            "the record is a pair of replies, chosen and rejected. "
            "Add the one to be judged to its conversation, and remove both fields."
        )
    key = _list_key(record) or "conversations"
    messages = [_message(turn) for turn in as_list(record[key])]
    is_unjoined = False
    for at, message in enumerate(messages):
        calls = as_dicts(dig(messages[at - 1], "tool_calls")) if at else []
        is_only = all(dig(after, "role") != "tool" for after in messages[at + 1 : at + 2])
        if dig(message, "role") == "tool" and calls and is_only and "tool_call_id" not in message:
            is_unjoined |= not _split_result(message, calls)
    rest = {name: value for name, value in record.items() if name != key}
    for builder in read_conversation(rest | {"messages": messages}):
        if is_unjoined:
            builder.mark_incomplete(_UNJOINED)
        yield builder


def _message(turn: Any) -> Any:
    if not isinstance(turn, dict):
        return turn
    written = first(turn, "from", "role")
    role = _ROLES.get(lowered(written).replace("-", "_"), written)
    message = {key: value for key, value in turn.items() if key not in ("from", "value")}
    blocks = as_list(turn.get("value", turn.get("content")))
    if role != "assistant":
        texts = [block.get("value") if _is_text(block) else block for block in blocks]
        is_whole = len(texts) == 1 and isinstance(texts[0], str)
        content = texts[0] if is_whole else turn.get("value", turn.get("content"))
        if is_whole and role in ("user", "tool") and (results := _tagged_results(texts[0], role)):
            role, content = "tool", results
        return message | {"role": role, "content": content}
    kept, calls = [], list(as_list(turn.get("tool_calls")))
    for block in blocks:
        said = block["value"] if _is_text(block) else block
        if lowered(dig(block, "type")) == "tool_call" and (found := _calls(block.get("value"))):
            calls += found
        elif isinstance(said, str):
            said, found = _take_calls(said, is_call=lowered(written) in _CALLERS)
            kept.append(said)
            calls += found
        elif lowered(written) in _CALLERS and (found := _calls(block)):
            calls += found
        else:
            kept.append(block)
    if lowered(written) in _CALLERS and not calls:
        role = written  # A message in this role makes the trace incomplete.
    return message | {"role": role, "content": kept, "tool_calls": calls}


def _is_text(block: Any) -> bool:
    return dig(block, "type") == "text" and "value" in block


def _take_calls(content: str, is_call: bool) -> tuple[str, list[Json]]:
    """The text without its calls, and the calls. One that leading reasoning tries out is none."""
    thinks = content.lstrip().startswith(("<think", "<scratch_pad>"))
    end = found.end() if thinks and (found := _THOUGHT_END.search(content)) else 0
    thought, body = content[:end], content[end:]
    if is_call and (calls := _calls(body)):
        return thought, calls
    said, *tagged = re.split("(?<!`)<(?:tool_call|functioncall)>", body)
    pieces, calls = [thought, said], []
    for piece in tagged:
        inside, _, after = piece.replace("</functioncall>", _END).partition(_END)
        if not (parsed := _calls(inside)):
            return content, []
        calls += parsed
        pieces.append(after)
    return "".join(pieces).strip(), calls


def _calls(value: Any) -> list[Json]:
    """One call or several, or none unless all of them can be read."""
    calls = as_list(_value(value))
    is_read = all(dig(it, "name") or dig(it, "function", "name") for it in calls)
    return calls if is_read else []


def _value(written: Any) -> Any:
    """Data sets hold both JSON and Python's form of it."""
    return clean(decoded(written))


def _tagged_results(content: str, role: str) -> list[Json]:
    """Text in which every result has a tag. LLaMA-Factory leaves out the outermost pair."""
    body = content.strip()
    if not (body.startswith("<tool_response>") or (role == "tool" and "</tool_response>" in body)):
        return []
    if role == "user" and not body.endswith("</tool_response>"):
        return []
    inner = body.removeprefix("<tool_response>").removesuffix("</tool_response>")
    return [_result(it.strip()) for it in re.split(r"</tool_response>\s*<tool_response>", inner)]


def _result(value: Any) -> Json:
    """A result, out of the object that names its tool, if it is in one."""
    fields = as_dict(_value(value))
    key = next((key for key in ("content", "result", "results", "output") if key in fields), None)
    if key and "name" in fields and fields.keys() <= {"name", "tool_call_id", key}:
        return {**fields, "type": "tool_result", "content": fields[key]}
    return {"type": "tool_result", "content": value}


def _split_result(message: Json, calls: list[Json]) -> bool:
    """One turn may answer all the calls before it, as a list. False if it cannot be told apart."""
    content = message["content"]
    if not isinstance(content, str):
        results = as_dicts(content)
        return len(as_list(content)) >= len(calls) or all("name" in it for it in results)
    items = _value(content)
    if isinstance(items, list) and len(items) == len(calls):
        results = [_result(item) for item in items]
        tools = [dig(call, "name") for call in calls]
        if all(it.get("name") in tools for it in results):
            message["content"] = results
        elif len(calls) > 1:
            message["content"] = [{"type": "tool_result", "content": item} for item in items]
        return True
    return len(calls) == 1 or "name" in message
