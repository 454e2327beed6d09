"""Requests and their answers as OpenAI batch files, in place of calls to the model."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from judgekit.llm._faults import PARAMETERS, Parameter
from judgekit.llm._messages import Reply
from judgekit.llm._wordings import NO_QUOTA
from judgekit.schema import InputError, Spend, as_text, located, shorten

# Anthropic's batches allow an id 64 characters.
_KEY_LENGTH = 48
_ID = re.compile(rf"([0-9a-f]{{{_KEY_LENGTH}}})-(\d)([rt]*)")


class Ticket(NamedTuple):
    """What a line's `custom_id` says of its request, so that nothing else need be kept."""

    key: str
    attempt: int = 1
    refused: frozenset[Parameter] = frozenset()

    @classmethod
    def parse(cls, custom_id: str) -> Self | None:
        if match := _ID.fullmatch(custom_id):
            return cls(
                match[1], int(match[2]), frozenset(p for p in PARAMETERS if p[0] in match[3])
            )
        return None

    def __str__(self) -> str:
        initials = "".join(sorted(name[0] for name in self.refused))
        return f"{self.key[:_KEY_LENGTH]}-{self.attempt}{initials}"


@dataclass(frozen=True)
class Line:
    """One line of an answer file: a reply, or else the provider's error."""

    ticket: Ticket
    reply: Reply | None
    error: str
    rejected: bool
    """The fault is the request's own, so that it would fail again."""
    path: Path
    number: int


class Batch:
    """Hands out the lines of answer files, takes the requests that remain, and keeps count."""

    def __init__(self, write: Callable[[dict[str, Any]], object]) -> None:
        self._write = write
        self._lines: dict[str, Line] = {}
        self._asked: set[str] = set()
        self._written: set[str] = set()
        self._foreign: list[str] = []
        self.refused: dict[str, set[Parameter]] = {}
        """By model: the parameters to leave out."""
        self.has_answers = False
        self.imported = 0
        self.failed: list[str] = []

    def read_answers(self, path: Path) -> None:
        self.has_answers = True
        try:
            with path.open(encoding="utf-8-sig") as file:
                for number, text in enumerate(file, 1):
                    if text.strip():
                        self._receive(text, path, number)
        except UnicodeDecodeError:
            raise InputError("the text is not UTF-8. Save the file as UTF-8.", path) from None
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}.", path) from None

    def line_for(self, key: str) -> Line | None:
        self._asked.add(key[:_KEY_LENGTH])
        return self._lines.get(key[:_KEY_LENGTH])

    def fail(self, line: Line, cause: str) -> None:
        if (fault := located(cause, line.path, line.number)) not in self.failed[-8:]:
            self.failed.append(fault)

    def request(self, ticket: Ticket, body: dict[str, Any]) -> None:
        if (key := ticket.key[:_KEY_LENGTH]) not in self._written:
            self._written.add(key)
            address = {"method": "POST", "url": "/v1/chat/completions"}
            self._write({"custom_id": str(ticket), **address, "body": body})

    def repeats(self, earlier_ids: list[str]) -> bool:
        """The answers are those of an older round, and none is to the last round's requests."""
        earlier = {custom_id[:_KEY_LENGTH] for custom_id in earlier_ids}
        is_old = not self._asked.isdisjoint(self._lines) and earlier.isdisjoint(self._lines)
        return bool(earlier) and is_old and not self.imported

    def missing(self, earlier_ids: list[str]) -> list[str]:
        """Of the ids of the last round, those that got no line and are still needed."""
        waiting = self._written - self._lines.keys()
        return [custom_id for custom_id in earlier_ids if custom_id[:_KEY_LENGTH] in waiting]

    @property
    def unknown(self) -> list[str]:
        """Once the run is over: the lines that answer none of its requests."""
        unasked = [line for key, line in self._lines.items() if key not in self._asked]
        return self._foreign + [_unknown(str(x.ticket), x.path, x.number) for x in unasked]

    def _receive(self, text: str, path: Path, number: int) -> None:
        try:
            record = json.loads(text)
            custom_id = str(record["custom_id"])
            outcome = None if {"url", "body"} <= record.keys() else _outcome_of(record)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            cause = "not a batch answer: it needs a custom_id, and a response or an error."
            self.failed.append(located(cause, path, number))
            return
        if outcome is None:
            raise InputError("it holds requests. Give the provider's output or error file.", path)
        if (ticket := Ticket.parse(custom_id)) is None:
            self._foreign.append(_unknown(custom_id, path, number))
            return
        line = Line(ticket, *outcome, path, number)
        rivals = [line, self._lines.get(ticket.key, line)]
        self._lines[ticket.key] = max(rivals, key=lambda x: (x.ticket.attempt, bool(x.reply)))


def _outcome_of(record: dict[str, Any]) -> tuple[Reply | None, str, bool]:
    response = record.get("response") or {}
    body = {} if record.get("error") else response["body"]
    if error := _in_words(record.get("error") or body.get("error") or ""):
        return None, error, response.get("status_code") == 400 and not NO_QUOTA.search(error)
    choice, usage = body["choices"][0], body.get("usage") or {}
    spend = Spend(
        requests=1,
        input_tokens=usage.get("prompt_tokens") or 0,
        output_tokens=usage.get("completion_tokens") or 0,
    )
    text = as_text(choice["message"].get("content") or "").encode(errors="replace").decode()
    ending = "content_filter" if choice["message"].get("refusal") else choice.get("finish_reason")
    return Reply(text, ending, spend), "", False


def _in_words(error: Any) -> str:
    if isinstance(error, dict) and error.get("code") and error.get("message"):
        return f"{error['code']}: {as_text(error['message'])}"
    return as_text(error)


def _unknown(custom_id: str, path: Path, number: int) -> str:
    return located(f'"{shorten(custom_id, 70)}" is no request of this run.', path, number)
