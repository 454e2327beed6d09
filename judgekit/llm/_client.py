"""Ask a model for a valid answer, once."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt

from judgekit.llm._answers import InvalidAnswerError
from judgekit.llm._batch import Batch, Line, Ticket
from judgekit.llm._cache import AnswerCache
from judgekit.llm._faults import (
    PARAMETERS,
    ContextOverflowError,
    Parameter,
    RefusedParameterError,
    UnusableReplyError,
    mendable_fault,
)
from judgekit.llm._ledger import Ledger, current_ledger
from judgekit.llm._loop import on_request_loop
from judgekit.llm._messages import ATTEMPTS, Question, Request
from judgekit.llm._sender import Sender
from judgekit.schema import InputError, PendingError, Spend, fingerprint

T = TypeVar("T")
_BATCH_PRICE = 0.5
# Ends the key of a batch's failure. Without it, the batch's later rounds would ask again for ever.
_FAILED = "-failed"
_REFUSALS = {
    "temperature": "does not accept temperature 0 and ran at its own, so its answers may vary.",
    "response_format": "does not accept a response schema, and was asked for JSON in words only.",
}


@dataclass
class _InFlight:
    """Identical requests wait their turn here, and then find the first one's answer."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    entry: dict[str, Any] | None = None


class Client:
    """Answers questions from the cache, or else from the model or a batch."""

    def __init__(self, sender: Sender, cache_dir: Path | None) -> None:
        self.endpoint = sender.endpoint
        self._sender = sender
        self._cache = AnswerCache(cache_dir) if cache_dir else None
        self._in_flight: WeakValueDictionary[str, _InFlight] = WeakValueDictionary()

    async def ask(self, question: Question[T]) -> T:
        """The answer. `JudgeError` if there is none, `ProviderError` if there can be none."""
        return await on_request_loop(self._ask(question, current_ledger()))

    def _key(self, request: Request) -> str:
        asked = [self.endpoint.identity(), request.messages, request.schema, request.repeat]
        return fingerprint(asked, length=64)

    async def _ask(self, question: Question[T], ledger: Ledger) -> T:
        key = self._key(question.request)
        line = ledger.batch.line_for(key) if ledger.batch else None
        flight = self._in_flight.setdefault(key, _InFlight())
        async with flight.turn:
            if entry := flight.entry or self._cached(key, ledger):
                with suppress(InvalidAnswerError):
                    answer = self._answer_in(entry, question, ledger)
                    ledger.spend += Spend(cached_answers=1)
                    return answer
            if ledger.dry_run:
                if key not in ledger.forecast:
                    ledger.forecast.add(key)
                    ledger.spend += self.endpoint.forecast(question.request)
                return question.stand_in()
            flight.entry = await self._new_entry(question, key, line, ledger)
            if self._cache:
                self._cache.put(key, flight.entry)
            return self._answer_in(flight.entry, question, ledger)

    def _cached(self, key: str, ledger: Ledger) -> dict[str, Any] | None:
        """An overflow counts only where the server cannot be asked, as it may have grown since."""
        entry = self._cache.get(key) if self._cache else None
        asks_anew = not ledger.batch.has_answers if ledger.batch else not ledger.offline
        return (
            None if entry and entry.get("overflow") and asks_anew and not ledger.dry_run else entry
        )

    def _answer_in(self, entry: dict[str, Any], question: Question[T], ledger: Ledger) -> T:
        if entry.get("overflow"):
            raise ContextOverflowError(entry["overflow"])
        model, refused = self.endpoint.model, entry["refused"]
        ledger.notes.update(f"{model} {_REFUSALS[name]}" for name in refused)
        if ledger.batch:
            ledger.batch.refused.setdefault(model, set()).update(refused)
        return question.answer_in(entry["reply"])

    async def _new_entry(
        self, question: Question[T], key: str, line: Line | None, ledger: Ledger
    ) -> dict[str, Any]:
        try:
            if ledger.batch:
                return self._from_batch(question, key, line, ledger.batch, ledger)
            if ledger.offline:
                raise PendingError("The answer is not in the cache, and the run is offline.")
            return _entry(await self._insist(question, ledger), self._sender.refused)
        except ContextOverflowError as error:
            return _entry("", ()) | {"overflow": str(error)}
        except UnusableReplyError as error:
            if question.fallback:
                return _entry(question.fallback, ())
            if line and self._cache:
                self._cache.put(key + _FAILED, _entry("", ()) | {"cause": str(error)})
            raise

    async def _insist(self, question: Question[T], ledger: Ledger) -> str:
        """Ask until the reply is valid, each time naming what was wrong with the last."""
        request, attempts = question.request, 0

        async def attempt() -> str:
            nonlocal request, attempts
            attempts += 1
            reply = await self._sender.send(request, ledger)
            try:
                return question.valid_text(reply, self.endpoint.model, attempts)
            except InvalidAnswerError as fault:
                request = question.asked_again(reply.text, fault, attempts + 1)
                raise

        again = retry_if_exception_type(InvalidAnswerError)
        return await AsyncRetrying(retry=again, stop=stop_after_attempt(ATTEMPTS))(attempt)

    def _from_batch(
        self, question: Question[T], key: str, line: Line | None, batch: Batch, ledger: Ledger
    ) -> dict[str, Any]:
        """The answer in the line, if it is valid. If not, the request joins the next file."""
        if self._cache is None:
            raise InputError("a batch needs the cache, which keeps its answers between rounds.")
        model, request, attempt = self.endpoint.model, question.request, 1
        refused = batch.refused.setdefault(model, set())
        if not line and (failure := self._cache.get(key + _FAILED)):
            if batch.has_answers:
                raise UnusableReplyError(failure["cause"])
            self._cache.delete(key + _FAILED)
        if line and line.reply:
            spend = line.reply.spend
            cost = self.endpoint.cost(spend.input_tokens, spend.output_tokens)
            ledger.spend += spend.model_copy(update={"cost": cost and cost * _BATCH_PRICE})
            refused |= line.ticket.refused
            try:
                text = question.valid_text(line.reply, model, line.ticket.attempt)
                batch.imported += 1
                return _entry(text, line.ticket.refused)
            except UnusableReplyError as error:
                batch.fail(line, str(error))
                raise
            except InvalidAnswerError as fault:
                batch.fail(line, f"the answer is not valid: {fault}")
                attempt = line.ticket.attempt + 1
                request = question.asked_again(line.reply.text, fault, attempt)
        elif line:
            said = self.endpoint.without_secrets(line.error)
            batch.fail(line, f"the provider failed: {said}")
            sent = PARAMETERS - line.ticket.refused
            mendable = mendable_fault(line.error, model, said, sent)
            if isinstance(mendable, RefusedParameterError):
                refused |= {mendable.parameter, *line.ticket.refused}
            elif mendable:
                raise mendable
            elif line.rejected:
                raise UnusableReplyError(f"{model} rejected the request: {said}")
        if not self.endpoint.takes_temperature:
            refused.add("temperature")
        body = self.endpoint.batch_body(request, PARAMETERS - refused)
        batch.request(Ticket(key, attempt, frozenset(refused)), body)
        raise PendingError("The trace waits for the answers to a batch.")


def _entry(reply: str, refused: Iterable[Parameter]) -> dict[str, Any]:
    return {"reply": reply, "refused": sorted(refused)}
