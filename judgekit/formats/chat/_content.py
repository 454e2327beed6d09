"""The content of a message: text, reasoning, calls and results, in any provider's blocks."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from judgekit.formats._failures import flagged_error
from judgekit.formats._unread import (
    ARGUMENTS,
    CALL_IDS,
    TOOL_NAMES,
    UnreadCall,
    calls_in_block,
    calls_in_fields,
    named,
    names_action,
)
from judgekit.formats._values import (
    Json,
    as_dict,
    as_list,
    as_name,
    dig,
    first,
    lowered,
    non_empty,
    parsed,
    text,
)
from judgekit.formats.chat._vercel import from_vercel
from judgekit.schema import as_text, without_media

_TEXT = {"text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal"}
_THOUGHT = {"thinking", "reasoning", "redacted_thinking", "reasoning_content"}
_CALL = {"tool_call", "tool_use", "server_tool_use", "mcp_tool_use", "server_tool_call"}
_MEDIA = re.compile("image|screenshot|audio|video|document|file|blob|binary|media|^uri$")
_TEXT_FIELDS = ("text", "content", "refusal", "value")
_CALL_METADATA = re.compile(
    r"(?i)(.*_)?(id|type|name|index|status|state|signature|label|namespace|time|timestamp|at|ms"
    r"|error|result|output|caller|cache_control|provider\w*|metadata|view)"
)
_MEDIA_IN_JSON = re.compile('"type": ?"(image|audio)"')
# Gemini and Bedrock give a block no `type`: its one key says what it is.
_KEYED = {
    **dict.fromkeys(("function_call", "functionCall", "toolUse"), "tool_call"),
    **dict.fromkeys(("function_response", "functionResponse", "toolResult"), "tool_result"),
    **dict.fromkeys(("inline_data", "inlineData", "file_data", "fileData", "document"), "file"),
    "image": "image",
    # The tools that Gemini runs itself.
    **dict.fromkeys(("executable_code", "executableCode", "tool_call", "toolCall"), "tool_call"),
    **dict.fromkeys(("code_execution_result", "codeExecutionResult"), "tool_result"),
    **dict.fromkeys(("tool_response", "toolResponse"), "tool_result"),
}
_SIGNATURES = ("thought", "thought_signature", "thoughtSignature")


@dataclass
class Part:
    kind: Literal["text", "thought", "call", "result", "user"]
    """`user` is what the user put in while the model was writing this message."""
    value: Any
    """The text, a call's arguments, or a result."""
    tool: str | None = None
    call_id: str | None = None
    error: str | None = None
    succeeded: bool = False
    """The file states that the call did not fail."""
    unread: list[UnreadCall] = field(default_factory=list)


def read_content(content: Any, unread: list[UnreadCall] | None = None) -> list[Part]:
    """The parts. What may hold a call, and is not among them, is added to `unread`."""
    parts: list[Part] = []
    unread = [] if unread is None else unread
    for block in (block for given in as_list(content) for block in from_vercel(given, unread)):
        if (part := _read_block(block, unread)) is None:
            continue
        if parts and part.kind == parts[-1].kind == "text":
            parts[-1].value += f"\n{part.value}"
        else:
            parts.append(part)
    return parts


def joined_text(parts: list[Any]) -> list[Any]:
    """Gemini's parts, with each text that a stream cut into pieces made whole."""
    joined: list[Any] = []
    for part in parts:
        pair = [*joined[-1:], part]
        are_texts = len(pair) == 2 and all(isinstance(dig(it, "text"), str) for it in pair)
        if are_texts and bool(pair[0].get("thought")) == bool(part.get("thought")):
            filled = {key: it for key, it in part.items() if it is not None}
            joined[-1] = pair[0] | filled | {"text": pair[0]["text"] + part["text"]}
        else:
            joined.append(part)
    return joined


def content_text(content: Any) -> str | None:
    return text_of(read_content(content))


def text_of(parts: list[Part]) -> str | None:
    return "\n".join(part.value for part in parts if part.kind == "text") or None


def read_call(call: Json) -> Part:
    function = call.get("function") or call.get("custom")
    body = function if isinstance(function, dict) else call
    given = (it[key] for it in (body, call) for key in ARGUMENTS if it.get(key) is not None)
    tool = as_name(first(body, "name", *TOOL_NAMES))
    part = Part("call", next(given, None), tool, as_name(first(call, *CALL_IDS, "id")))
    if part.value is None:
        part.unread = unread_arguments(body)
    return part


def unread_arguments(call: Json, used: tuple[str, ...] = ()) -> list[UnreadCall]:
    """A call without arguments may have them in a field of an unknown name."""
    known = (*TOOL_NAMES, *CALL_IDS, *used)
    rest = (key for key, it in call.items() if it and isinstance(it, str | dict | list))
    odd = [key for key in rest if key not in known and not _CALL_METADATA.fullmatch(key)]
    return [UnreadCall(named("field", key)) for key in odd[:1]]


def read_result(record: Json, content: Any, call_id: Any = None) -> Part:
    result = result_value(content)
    return Part(
        "result",
        result,
        as_name(first(record, "name", "function", "tool_name", "toolName")),
        as_name(first(record, "tool_call_id", *CALL_IDS) or call_id),
        flagged_error(record, result),
        succeeded=record.get("is_error") is False,
    )


def result_value(content: Any) -> Any:
    """A result as it was recorded, except that a list of content blocks is its text."""
    if isinstance(content, list) and content and all(map(_is_block, content)):
        return content_text(content) or ""
    kept = _without_binary(content)
    if not isinstance(kept, dict | list):
        return kept
    written = as_text(kept)  # A field's name may be all that tells of a file.
    return kept if (shorter := without_media(written)) == written else parsed(shorter)


def _is_block(block: Any) -> bool:
    """Whether this is a provider's block, and not a tool's own data that has a `type`."""
    kind = lowered(dig(block, "type"))
    if kind in _TEXT:
        return isinstance(first(block, "text", "content") or "", str) and (
            block.keys() <= {"type", "text", "content", "id", "index", "annotations", "citations"}
            or bool(block.keys() & {"cache_control", "internal", "refusal", "meta", "_meta"})
        )
    payload = ["source", "data", "base64", "image", "image_url", "audio", "file_data", "file_id"]
    payload += ["url", "fileId", "providerReference"] if "-" in kind else []  # Vercel's
    return bool(_MEDIA.search(kind)) and first(block, *payload) is not None


def _without_binary(value: Any) -> Any:
    if isinstance(value, str):
        if _MEDIA_IN_JSON.search(value) and not isinstance(data := parsed(value), str):
            kept = _without_binary(data)
            value = value if kept == data else as_text(kept)
        return without_media(value)
    if isinstance(value, list):
        return [_without_binary(item) for item in value]
    if isinstance(value, dict):
        if value.get("type") in ("image", "audio") and _is_block(value):
            return f"[{value['type']}]"
        return {key: _without_binary(item) for key, item in value.items()}
    return value


def _read_block(block: Any, unread: list[UnreadCall]) -> Part | None:
    if not isinstance(block, dict):
        unread += calls_in_fields({"content": block}) if isinstance(block, list) else []
        return _text_part("text", block)
    kind = lowered(block.get("type")).replace("-", "_")
    if not kind and (key := next((key for key in _KEYED if as_dict(block.get(key))), None)):
        body = _built_in(key, block[key])
        unread += calls_in_fields(block, (key,))
        return _read_block({"id": body.get("toolUseId"), **body, "type": _KEYED[key]}, unread)
    if not kind and all(it is None or key in _SIGNATURES for key, it in block.items()):
        return None
    if kind == "steering_message":
        return Part("user", content_text(block.get("parts")))
    if kind in _TEXT or (not kind and "text" in block):
        unread += calls_in_fields(
            block, [key for key in _TEXT_FIELDS if isinstance(block.get(key), str)]
        )
        value = first(block, *_TEXT_FIELDS)
        return _text_part("thought" if block.get("thought") is True else "text", value)
    if kind in _THOUGHT:
        keys = ["summary"] if block.get("redacted") else ["thinking", "reasoning", "text", "value"]
        value = first(block, *keys) or block.get("content") or block.get("summary")
        return _text_part("thought", content_text(value))
    if kind in _CALL or kind in ("function_call", "invalid_tool_call"):
        return read_call(as_dict(parsed(block.get("value"))) or block)
    if kind.endswith(("tool_result", "tool_call_response")):
        keys = ["content", "response", "result", "output"]
        content = next((block[key] for key in keys if block.get(key) is not None), None)
        part = read_result(block, content, block.get("id"))
        if lowered(dig(content, "type")).endswith("_error"):
            part.error = text(first(content, "error_code", "type"))
        return part
    media = _MEDIA.search(kind)
    if not media or names_action(kind) or first(block, *ARGUMENTS) is not None:
        unread += calls_in_block(block, kind)
    else:
        name = lowered(block.get("modality")) or media[0]
        return Part("text", f"[{'file' if name in ('blob', 'binary', 'uri') else name}]")
    return _text_part("text", block or None)


def _built_in(key: str, body: Json) -> Json:
    """Gemini's own tools have no name, and code and its output have fields of their own."""
    code = {"id": body.get("id"), "name": "code_execution"}
    if key.startswith("executable"):
        return code | {"args": non_empty(code=body.get("code"), language=body.get("language"))}
    if key.startswith("code"):
        outcome = lowered(body.get("outcome")).removeprefix("outcome_")
        failed = outcome not in ("", "ok", "unspecified")
        return code | {"output": body.get("output"), "error": outcome if failed else None}
    if kind := lowered(first(body, "tool_type", "toolType")):
        # Only the call may have a name beside its type, so the two join by id.
        name = first(body, *TOOL_NAMES) or kind
        return body | {"name": name if _KEYED[key] == "tool_call" else None}
    return body


def _text_part(kind: Literal["text", "thought"], value: Any) -> Part | None:
    value = text(_without_binary(value))
    return Part(kind, value) if value and value.strip() else None
