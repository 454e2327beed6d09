"""Ask a model for a valid answer, once."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt

from judgekit.llm._answers import InvalidAnswerError, json_objects
from judgekit.llm._cache import AnswerCache
from judgekit.llm._endpoint import Endpoint, Reply, Request
from judgekit.llm._ledger import Ledger, current_ledger
from judgekit.llm._loop import on_request_loop
from judgekit.llm._sender import Sender
from judgekit.schema import JudgeError, Spend, fingerprint

T = TypeVar("T")
ATTEMPTS = 5
_REFUSALS = {
    "temperature": "does not accept temperature 0 and ran at its own, so its answers may vary.",
    "response_format": "does not accept a response schema, and was asked for JSON in words only.",
}


@dataclass(frozen=True)
class Question(Generic[T]):
    request: Request
    read: Callable[[dict[str, Any]], T]
    """Turns a JSON object into the answer, or raises `InvalidAnswerError`."""
    follow_up: Callable[[str, str, int], list[dict[str, str]]]
    """The messages that ask again, from the invalid reply, its fault and the attempt's number."""

    def answer_in(self, reply: str) -> T:
        faults = []
        for candidate in json_objects(reply):
            try:
                return self.read(candidate)
            except InvalidAnswerError as fault:
                faults.append(fault)
        raise faults[0] if faults else InvalidAnswerError("the reply holds no JSON object.")


class Client:
    """Answers questions from the cache, or else from the model."""

    def __init__(
        self, endpoint: Endpoint, *, concurrency: int, retries: int, cache_dir: Path | None
    ) -> None:
        self.endpoint = endpoint
        self._sender = Sender(endpoint, concurrency, retries)
        self._cache = AnswerCache(cache_dir) if cache_dir else None
        self._asking: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def ask(self, question: Question[T]) -> T:
        """The answer. `JudgeError` if there is none, `ProviderError` if there can be none."""
        return await on_request_loop(self._ask(question, current_ledger()))

    async def _ask(self, question: Question[T], ledger: Ledger) -> T:
        request = question.request
        key = fingerprint([self.endpoint.identity(), request.messages, request.schema], length=64)
        # An identical request waits here, and then finds the first one's answer in the cache.
        async with self._asking.setdefault(key, asyncio.Lock()):
            if self._cache and (entry := self._cache.get(key)):
                with suppress(InvalidAnswerError):
                    answer = question.answer_in(entry["reply"])
                    ledger.spend += Spend(cached_answers=1)
                    self._note(entry["refused"], ledger)
                    return answer
            answer, reply = await self._insist(question, ledger)
            refused = sorted(self._sender.refused)
            self._note(list(refused), ledger)
            if self._cache:
                self._cache.put(key, {"reply": reply, "refused": refused})
            return answer

    async def _insist(self, question: Question[T], ledger: Ledger) -> tuple[T, str]:
        """Ask until the reply is valid, each time naming what was wrong with the last."""
        request, attempts = question.request, 0

        async def attempt() -> tuple[T, str]:
            nonlocal request, attempts
            attempts += 1
            reply = self._text_of(await self._sender.send(request, ledger))
            try:
                return question.answer_in(reply), reply
            except InvalidAnswerError as fault:
                follow_up = question.follow_up(reply, str(fault), attempts + 1)
                request = replace(request, messages=question.request.messages + follow_up)
                raise

        retrying = AsyncRetrying(
            retry=retry_if_exception_type(InvalidAnswerError),
            stop=stop_after_attempt(ATTEMPTS),
            reraise=True,
        )
        try:
            return await retrying(attempt)
        except InvalidAnswerError as fault:
            raise JudgeError(
                f"{self.endpoint.model} gave no valid answer in {ATTEMPTS} attempts: {fault}"
            ) from None

    def _text_of(self, reply: Reply) -> str:
        if reply.finish_reason == "length":
            raise JudgeError(
                f"The answer of {self.endpoint.model} was cut off. "
                "Raise max_answer_tokens (--max-answer-tokens)."
            )
        if reply.finish_reason == "content_filter":
            raise JudgeError(f"A content filter withheld the answer of {self.endpoint.model}.")
        return reply.text

    def _note(self, refused: list[str], ledger: Ledger) -> None:
        ledger.notes.update(f"{self.endpoint.model} {_REFUSALS[name]}" for name in refused)
