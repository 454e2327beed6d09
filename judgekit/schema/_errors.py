"""judgekit's errors. Each says where, what it got, and what to do."""

import json
import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from os import PathLike

from pydantic import ValidationError

from judgekit.schema._text import shorten


class JudgekitError(Exception):
    """The base of every error that judgekit raises on purpose."""


class InputError(JudgekitError, ValueError):
    """A file, a record or a setting cannot be used.

    >>> print(InputError("the line is not JSON.", "traces.jsonl", 3))
    traces.jsonl, line 3: the line is not JSON.
    """

    def __init__(
        self, cause: str, path: str | PathLike[str] | None = None, line: int | None = None
    ) -> None:
        super().__init__(cause, path, line)
        self.cause = cause
        self.path = path
        self.line = line

    def __str__(self) -> str:
        return located(self.cause, self.path, self.line)


class JudgeError(JudgekitError):
    """One trace could not be judged. Its result is an error, and the run goes on."""


class PendingError(JudgeError):
    """A trace waits for an answer that this run may not fetch. Its result is pending."""


class ProviderError(JudgekitError):
    """No request can succeed, as with a wrong key or model name. The run stops."""


class UnknownKeyError(ValueError):
    def __init__(self, key: str, known: Iterable[str]) -> None:
        super().__init__(f'unknown key "{key}". {suggestion(key, known)}')
        self.key = key


def located(cause: str, path: str | PathLike[str] | None, line: int | None) -> str:
    """`cause`, after the file and the line where those are known."""
    place = ", ".join(str(part) for part in (path, line and f"line {line}") if part)
    return f"{place}: {cause}" if place else cause


def suggestion(name: str, known: Iterable[str]) -> str:
    """The hint for an unknown name: the nearest known one, or else all of them."""
    names = list(known)
    if nearest := get_close_matches(name.lower(), names, n=1):
        return f'Did you mean "{nearest[0]}"?'
    return f"Known: {', '.join(names[:30])}{', …' if len(names) > 30 else '.'}"


def require_one_of(what: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise InputError(f'unknown {what} "{name}". {suggestion(name, known)}')


def require_at_least(least: float, **settings: float | None) -> None:
    for name, value in settings.items():
        if value is not None and not value >= least:
            raise InputError(f"{name} is {value}, and must be at least {least}.")


def describe_invalid(error: ValidationError) -> str:
    """pydantic's first errors in plain words: which field, what it got, and what is expected."""
    messages = []
    for detail in error.errors()[:3]:
        field = ".".join(str(part) for part in detail["loc"])
        if detail["type"] == "missing":
            messages.append(f"{field} is missing.")
        elif detail["type"] == "value_error":
            cause = detail["msg"].removeprefix("Value error, ")
            messages.append(f"{field}: {cause}" if field else cause)
        else:
            got = shorten(json.dumps(detail["input"], ensure_ascii=False, default=str), 60)
            wanted = re.sub(r"valid dictionary( or instance of \w+)?", "mapping", detail["msg"])
            messages.append(f"{field or 'the value'} is {got}: {wanted[0].lower()}{wanted[1:]}.")
    return " ".join(messages)
