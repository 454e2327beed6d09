"""Telling that a tool call failed: from a flag in the file, or else from its result."""

import re
from typing import Any

from judgekit.formats._values import Json, first, mapping, parsed, text, word
from judgekit.schema import Step, Trace, as_text

# The last two are the OpenAI Agents SDK's and pydantic-ai's words, where they set no flag.
ERROR_TEXT = re.compile(
    r"\A\s*((Error|ERROR)(?![a-zS])|error:|An error occurred while running the tool"
    r"|Unknown tool name: ')"
)
_FAILED = {"error", "failed", "failure", "fail", "timeout", "denied", "blocked"}
_FLAGS = ("is_error", "isError", "tool_result_is_error")
_TRACEBACK = "Traceback (most recent call last)"


def error_text(error: Any) -> str | None:
    """What a filled `error` field says, without its stack trace."""
    if not error:
        return None
    said = first(error, "message", "type") if isinstance(error, dict) else None
    message = "failed" if error is True else as_text(said or error)
    head, _, stack = message.partition(_TRACEBACK)
    return head.strip() or stack.strip().rpartition("\n")[2] or None


def flagged_error(record: Json, result: Any = None) -> str | None:
    """The failure that a record declares beside its result, by a message, a flag or a status."""
    if error := error_text(first(record, "error", "error_msg", "error_message")):
        return error
    status = word(record.get("status"))
    if status in _FAILED:
        return text(result) or status
    if first(record, *_FLAGS) is True or record.get("success") is False:
        return text(result) or "failed"
    return None


def inferred_error(result: Any, pattern: re.Pattern[str] | None) -> str | None:
    """The failure that a result shows: an object's `error` or `isError`, or text that matches."""
    if result is None:
        return None
    if not isinstance(result, str) or '"error"' in result or '"isError"' in result:
        fields = mapping(parsed(result))
        if fields.get("isError") is True:  # As an MCP server answers.
            return as_text(result)
        error = error_text(fields.get("error"))
        if error and word(error) not in ("none", "null", "false"):
            return error
    return as_text(result) if pattern and pattern.search(as_text(result)) else None


def mark_failures(trace: Trace, pattern: str) -> Trace:
    """The trace with `pattern` in place of the rule that a failed result starts with "Error".

    Failures that the file flagged stay, as do results that are objects with a filled `error`.

    >>> call = {"index": 1, "kind": "tool_call", "tool": "pay", "result": "DECLINED: no funds"}
    >>> mark_failures(Trace(id="a", steps=[call]), "^DECLINED").steps[0].error
    'DECLINED: no funds'
    """
    compiled = re.compile(pattern)

    def marked(step: Step) -> Step:
        if step.kind != "tool_call" or (step.error is not None and not step.error_inferred):
            return step
        error = inferred_error(step.result, compiled)
        return step.model_copy(update={"error": error, "error_inferred": error is not None})

    return trace.model_copy(update={"steps": [marked(step) for step in trace.steps]})
