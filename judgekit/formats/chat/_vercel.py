"""The Vercel AI SDK's model messages and UI messages, as the content blocks of other providers.

A UI message holds a whole turn, and one of its parts is a call together with its result.
"""

from collections.abc import Iterator
from typing import Any

from judgekit.formats._unread import UnreadCall, calls_in_unknown, named
from judgekit.formats._values import Json, as_dict, as_dicts, as_list, first, non_empty, text

_NOT_SAID = ("step-start", "source", "source-url", "source-document", "redacted-reasoning")
_OUTPUTS = ("text", "json", "content", "error-text", "error-json", "execution-denied")
_WAITING = ("partial-call", "call", "input-streaming", "input-available")
_WAITING_FOR_APPROVAL = ("approval-requested", "approval-responded")
_DENIED = "the call was denied"


def with_ui_parts(message: Json) -> Json:
    """The message with its parts as its content. In version 4, `content` has only their text."""
    content, parts = message.get("content"), as_dicts(message.get("parts"))
    if not isinstance(content, str | None) or not all("type" in part for part in parts):
        return message
    used = "parts" if parts else "toolInvocations"
    calls = as_dicts(message.get("toolInvocations"))
    parts = parts or [{"type": "tool-invocation", "toolInvocation": call} for call in calls]
    if not parts:
        return message
    has_text = any(part["type"] == "text" for part in parts)
    blocks = as_list(message["parts"]) if used == "parts" else parts
    return {**message, used: None, "content": blocks if has_text else [*blocks, content]}


def is_approval(block: Json) -> bool:
    """The user's leave for a call. It is no result: the call may still fail, or never run."""
    return block.get("type") == "tool-approval-response"


def from_vercel(block: Any, unread: list[UnreadCall]) -> Iterator[Any]:
    """The blocks that a part stands for. What is not the SDK's stays as it is."""
    kind = block.get("type") if isinstance(block, dict) else None
    if not isinstance(kind, str):
        yield block
    elif kind == "tool-invocation" and "toolInvocation" in block:
        yield from _call_and_result(as_dict(block["toolInvocation"]), None, unread)
    elif kind == "tool-result" and ("toolName" in block or "state" not in block):
        yield _result(block)
    elif kind == "dynamic-tool" or (kind.startswith("tool-") and "state" in block):
        tool = kind.removeprefix("tool-") if kind != "dynamic-tool" else None
        yield from _call_and_result(block, tool, unread)
    elif kind == "tool-error":
        yield {**block, "type": "tool_result", "error": block.get("error") or "failed"}
    elif kind == "tool-approval-request":
        call_id = text(block.get("toolCallId") or as_dict(block.get("toolCall")).get("toolCallId"))
        unread.append(UnreadCall(named("content block of type", kind), call_id=call_id))
    elif kind.startswith("data-") or (kind == "custom" and "kind" in block):
        unread += calls_in_unknown(block, "content block", kind)  # The application's own data.
    elif kind not in _NOT_SAID and not is_approval(block):
        yield block


def _call_and_result(part: Json, tool: str | None, unread: list[UnreadCall]) -> Iterator[Json]:
    ids = {"toolName": part.get("toolName") or tool, "toolCallId": part.get("toolCallId")}
    # Arguments that failed validation are kept as `rawInput`.
    yield {"type": "tool_call", **ids, "input": first(part, "input", "args", "rawInput")}
    state, approval = part.get("state"), as_dict(part.get("approval"))
    result = {"type": "tool_result", **ids}
    if state == "output-error":
        yield result | {"error": part.get("errorText") or "failed"}
    elif state == "output-denied" or approval.get("approved") is False:
        yield result | {"error": _denied(approval)}
    elif state in ("result", "output-available") or (state is None and "result" in part):
        if not part.get("preliminary"):
            yield result | {"output": part.get("output", part.get("result"))}
    elif state not in (None, *_WAITING, *_WAITING_FOR_APPROVAL):
        unread.append(UnreadCall(named("tool part in the state", state)))


def _result(part: Json) -> Json:
    """From version 5 on, the output is wrapped in an object that says whether it is an error."""
    output = as_dict(part.get("output"))
    kind = output.get("type")
    if kind not in _OUTPUTS or output.keys() - {"type", "value", "reason", "providerOptions"}:
        return part
    if kind == "execution-denied":
        return {**part, "output": None, "error": _denied(output)}
    error = (text(output.get("value")) or "failed") if kind.startswith("error") else None
    return {**part, "output": output.get("value"), **non_empty(error=error)}


def _denied(decision: Json) -> str:
    return f"{_DENIED}: {reason}" if (reason := text(decision.get("reason"))) else _DENIED
