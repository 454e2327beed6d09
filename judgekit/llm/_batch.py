"""Requests and their answers as OpenAI batch files, in place of calls to the model."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from judgekit.llm._cache import AnswerCache
from judgekit.llm._endpoint import Endpoint
from judgekit.llm._errors import (
    NO_MODEL,
    NO_QUOTA,
    PARAMETERS,
    InvalidAnswerError,
    Parameter,
    RefusedParameterError,
    UnusableReplyError,
    fixable_error,
    is_final,
)
from judgekit.llm._questions import Question, Reply
from judgekit.schema import InputError, PendingError, Spend, as_text, located, shorten, well_formed

T = TypeVar("T")

_DISCOUNT = 0.5
# Ends the cache key of a failure. Without such an entry, every later round would ask again.
_FAILED = "-failed"
# Anthropic's batches allow an id 64 characters.
_KEY_LENGTH = 48
_ID = re.compile(rf"([0-9a-f]{{{_KEY_LENGTH}}})-(\d)([jmrt]*)")


class RequestId(NamedTuple):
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

    id: RequestId
    reply: Reply | None
    error: str
    rejected: bool
    """The request itself is wrong, so it would fail again."""
    path: Path
    number: int


class Batch:
    """One round: answers from the provider's files, and the requests that remain."""

    def __init__(self, write: Callable[[dict[str, Any]], object]) -> None:
        self._write = write
        self._lines: dict[str, Line] = {}
        self._asked: set[str] = set()
        self._written: set[str] = set()
        self._foreign: list[str] = []
        self.refused: dict[str, set[Parameter]] = defaultdict(set)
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

    def mark_asked(self, key: str) -> None:
        self._asked.add(key[:_KEY_LENGTH])

    def answer(
        self,
        question: Question[T],
        key: str,
        endpoint: Endpoint,
        cache: AnswerCache | None,
        add_spend: Callable[[Spend], None],
    ) -> tuple[T, str, frozenset[Parameter]]:
        """As `Sender.answer` gives it. Without a valid answer, the request joins the next file."""
        if cache is None:
            raise InputError("a batch needs the cache, which keeps its answers between rounds.")
        request, attempt, refused = question.request, 1, self.refused[endpoint.model]
        line = self._lines.get(key[:_KEY_LENGTH])
        suspected: frozenset[Parameter] = frozenset()
        if not line and (failure := cache.get(key + _FAILED)):
            if self.has_answers:
                raise UnusableReplyError(failure["cause"])
            cache.delete(key + _FAILED)
        try:
            if line and line.reply:
                spend = line.reply.spend
                cost = endpoint.cost(spend.input_tokens, spend.output_tokens)
                cost = cost if spend.input_tokens or spend.output_tokens else None
                add_spend(spend.model_copy(update={"cost": cost and cost * _DISCOUNT}))
                refused |= line.id.refused
                line.reply.require_whole(request, endpoint.model)
                try:
                    answer = question.read(line.reply, endpoint.model, line.id.attempt)
                except InvalidAnswerError as error:
                    self._fail(line, f"the answer is not valid: {error}")
                    attempt = line.id.attempt + 1
                    request = question.request_after(line.reply, error, attempt)
                else:
                    self.imported += 1
                    return answer, line.reply.text, line.id.refused
            elif line:
                suspected = self._handle_error(line, endpoint)
        except UnusableReplyError as error:
            if line and line.reply:
                self._fail(line, str(error))
            cache.put(key + _FAILED, {"reply": "", "refused": [], "cause": str(error)})
            raise
        if not endpoint.takes_temperature:
            refused.add("temperature")
        if not endpoint.facts.takes_schema_in_batches:
            refused.add("response_format")
        if key[:_KEY_LENGTH] not in self._written:
            self._written.add(key[:_KEY_LENGTH])
            left_out = suspected | refused
            custom_id = str(RequestId(key, attempt, left_out))
            address = {"method": "POST", "url": "/v1/chat/completions"}
            body = endpoint.batch_body(request, PARAMETERS - left_out)
            self._write({"custom_id": custom_id, **address, "body": body})
        raise PendingError("The trace waits for the answers to a batch.")

    def _handle_error(self, line: Line, endpoint: Endpoint) -> frozenset[Parameter]:
        """Where the request is worth sending again, the parameters to leave out of it."""
        model, message = endpoint.model, endpoint.without_secrets(line.error)
        self._fail(line, f"the provider failed: {message}")
        fixable = fixable_error(line.error, model, message, PARAMETERS - line.id.refused)
        if isinstance(fixable, RefusedParameterError):
            return fixable.leave_out
        if fixable:
            raise fixable
        if line.rejected:
            raise UnusableReplyError(f"{model} rejected the request: {message}")
        return line.id.refused

    def _fail(self, line: Line, cause: str) -> None:
        if (failure := located(cause, line.path, line.number)) not in self.failed[-8:]:
            self.failed.append(failure)

    def was_imported_before(self, earlier_ids: list[str]) -> bool:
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
        return self._foreign + [_unknown(str(x.id), x.path, x.number) for x in unasked]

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
        if (parsed := RequestId.parse(custom_id)) is None:
            self._foreign.append(_unknown(custom_id, path, number))
            return
        line = Line(parsed, *outcome, path, number)
        candidates = [line, self._lines.get(parsed.key, line)]
        self._lines[parsed.key] = max(candidates, key=lambda x: (x.id.attempt, bool(x.reply)))


def _outcome_of(record: dict[str, Any]) -> tuple[Reply | None, str, bool]:
    response = record.get("response") or {}
    body = {} if record.get("error") else response["body"]
    if error := _in_words(record.get("error") or body.get("error") or ""):
        status = response.get("status_code")
        is_rejected = is_final(status) if status else bool(NO_MODEL.search(error))
        return None, error, is_rejected and status != 402 and not NO_QUOTA.search(error)
    choice, usage = body["choices"][0], body.get("usage") or {}
    spend = Spend(
        requests=1,
        input_tokens=usage.get("prompt_tokens") or 0,
        output_tokens=usage.get("completion_tokens") or 0,
    )
    text = well_formed(as_text(choice["message"].get("content") or ""))
    ending = "content_filter" if choice["message"].get("refusal") else choice.get("finish_reason")
    return Reply(text, ending, spend), "", False


def _in_words(error: Any) -> str:
    if isinstance(error, dict) and error.get("code") and error.get("message"):
        return f"{error['code']}: {as_text(error['message'])}"
    return as_text(error)


def _unknown(custom_id: str, path: Path, number: int) -> str:
    return located(f'"{shorten(custom_id, 70)}" is no request of this run.', path, number)
