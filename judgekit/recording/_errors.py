"""The errors of recording and replay, and how a tool's own error is written and raised again."""

import ast
import builtins
from contextlib import suppress

from judgekit.schema import Call, JudgekitError, Step


class BlockedCallError(JudgekitError):
    """The suite forbids this call, so the tool did not run. The attempt is recorded.

    >>> print(BlockedCallError("delete_account is forbidden."))
    delete_account is forbidden.
    """


class LeftRecordingError(JudgekitError):
    """The agent did not make the call that the recording holds.

    >>> LeftRecordingError("The agent stopped early.").call is None
    True
    """

    def __init__(self, message: str, call: Call | None = None, expected: Step | None = None):
        super().__init__(message)
        self.call = call
        """What the agent called, redacted. `None` if it stopped early."""
        self.expected = expected
        """The next recorded call. `None` if the recording had ended."""


def written(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def revived(text: str) -> Exception:
    """The error that `written` wrote, so that the agent's `except` clauses work as they did.

    Nothing is imported: a class that is not loaded, or needs more than a message, is stood in for.
    """
    name, _, message = text.partition(": ")
    loaded: list[type[Exception]] = [Exception]
    for kind in loaded:
        loaded += kind.__subclasses__()
    named = [kind for kind in loaded if kind.__name__ == name]
    for kind in sorted(named, key=lambda kind: kind is not getattr(builtins, name, None)):
        with suppress(Exception):
            return kind(ast.literal_eval(message) if kind is KeyError else message)
    return RuntimeError(text)
