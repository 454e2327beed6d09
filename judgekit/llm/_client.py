"""The one way to ask a model: messages and an answer format in, a validated answer out."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from judgekit.llm._cache import AnswerCache
from judgekit.llm._errors import ContextOverflowError, InvalidAnswerError, UnusableReplyError
from judgekit.llm._questions import AnswerFormat, AskAgain, Messages, Question, Request
from judgekit.llm._run_context import RunContext, current_run, on_request_loop
from judgekit.llm._sender import Sender
from judgekit.schema import InputError, PendingError, Spend, fingerprint

T = TypeVar("T")
Entry = dict[str, Any]
"""As the cache holds it: the `reply`, the `refused` parameters, and any `overflow`.

`ignored` says that the temperature was sent and had no effect."""

_log = logging.getLogger("judgekit")
_REFUSALS = {
    "temperature": "does not accept temperature 0 and ran at its own, so its answers may vary.",
    "response_format": "does not accept a response schema, so it was asked for JSON without one.",
}


@dataclass
class _InFlight:
    """Identical requests wait for this lock, and then find the first one's answer."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    entry: Entry | None = None


class Client:
    """Answers from the cache, or else from a batch file or the model."""

    def __init__(self, sender: Sender, cache_dir: Path | None, ask_again: AskAgain) -> None:
        self.endpoint = sender.endpoint
        self._sender = sender
        self._cache = AnswerCache(cache_dir) if cache_dir else None
        self._ask_again = ask_again
        self._dry_runs = 0
        self._in_flight: WeakValueDictionary[str, _InFlight] = WeakValueDictionary()

    @contextmanager
    def dry_running(self) -> Iterator[None]:
        """Refuses each request of another run, as when a user's judge makes it from a thread."""
        self._dry_runs += 1
        try:
            yield
        finally:
            self._dry_runs -= 1

    async def ask(
        self,
        messages: Messages,
        format: AnswerFormat[T],
        *,
        shared_length: int = 0,
        repeat: int = 0,
        ask_again: AskAgain | None = None,
        fallback: str | None = None,
    ) -> T:
        """The answer. `JudgeError` if there is none, `ProviderError` if there can be none.

        Args:
            shared_length: The start of the second message that other requests share, in characters.
            repeat: Requests that differ only in this are each answered separately.
            ask_again: What to say after an invalid reply, in place of the client's own.
            fallback: The reply to cache if the model gives no usable one.
        """
        if self._dry_runs and not current_run().dry_run:
            raise InputError(
                f"{self.endpoint.model} was asked from another thread or run during a dry run, "
                "which cannot count that. Give your judge an estimate_cost(brief) method."
            )
        request = Request(messages, format.name, format.schema, shared_length)
        question = Question(request, format, ask_again or self._ask_again)
        key = fingerprint([self.endpoint.identity(), messages, format.schema, repeat], length=64)
        work = self._answer(question, key, fallback, current_run())
        return await asyncio.wrap_future(on_request_loop(work))

    async def _answer(
        self, question: Question[T], key: str, fallback: str | None, run: RunContext
    ) -> T:
        if run.batch:
            run.batch.mark_asked(key)
        flight = self._in_flight.setdefault(key, _InFlight())
        async with flight.lock:
            if entry := flight.entry or self._cached(key, run):
                if overflow := entry.get("overflow"):
                    raise ContextOverflowError(overflow)
                with suppress(InvalidAnswerError):
                    answer = question.answer_in(entry["reply"])
                    run.add_spend(Spend(cached_answers=1))
                    self._note_refusals(entry, run)
                    return answer
            if not run.offline:
                self._warn_of_retirement(run)
            if run.dry_run:
                if key not in run.estimated:
                    run.estimated.add(key)
                    run.add_spend(self.endpoint.estimate(question.request))
                return question.format.placeholder()
            try:
                if run.batch:
                    answer, reply, refused = run.batch.answer(
                        question, key, self.endpoint, self._cache, run.add_spend
                    )
                elif run.offline:
                    raise PendingError("The answer is not in the cache, and the run is offline.")
                else:
                    answer, reply, refused = await self._sender.answer(question, run)
            except ContextOverflowError as error:
                self._keep(key, flight, {"reply": "", "refused": [], "overflow": str(error)}, run)
                raise
            except UnusableReplyError:
                if not fallback:
                    raise
                answer, reply, refused = question.answer_in(fallback), fallback, frozenset()
            entry = {"reply": reply, "refused": sorted(refused - {"max_tokens"})}
            if "temperature" not in refused and self.endpoint.ignores_temperature:
                entry["ignored"] = True
            self._keep(key, flight, entry, run)
            return answer

    def _warn_of_retirement(self, run: RunContext) -> None:
        """Logged, so that it shows before the first request fails, and in a dry run."""
        if self.endpoint.model not in run.models_asked:
            run.models_asked.add(self.endpoint.model)
            if warning := self.endpoint.facts.retirement(date.today()):
                _log.warning(warning)

    def _cached(self, key: str, run: RunContext) -> Entry | None:
        """An overflow counts only where the server is not asked, as it may have grown since."""
        entry = self._cache.get(key) if self._cache else None
        asks_server = not (run.dry_run or (run.batch.has_answers if run.batch else run.offline))
        return None if entry and entry.get("overflow") and asks_server else entry

    def _keep(self, key: str, flight: _InFlight, entry: Entry, run: RunContext) -> None:
        flight.entry = entry
        if self._cache:
            self._cache.put(key, entry)
        self._note_refusals(entry, run)

    def _note_refusals(self, entry: Entry, run: RunContext) -> None:
        model, refused = self.endpoint.model, entry["refused"]
        run.notes.update(f"{model} {_REFUSALS[name]}" for name in refused if name in _REFUSALS)
        if entry.get("ignored"):
            run.notes.add(f"{model} ignores temperature 0, so its answers may vary.")
        if run.batch:
            run.batch.refused[model].update(refused)
