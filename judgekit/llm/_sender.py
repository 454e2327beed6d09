"""Get a valid answer from a provider that limits, stalls and fails. Every retry is made here."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from judgekit.llm._concurrency import AdaptiveSlots, Slots
from judgekit.llm._endpoint import Endpoint, litellm
from judgekit.llm._errors import (
    PARAMETERS,
    InvalidAnswerError,
    Parameter,
    RefusedParameterError,
    TransientError,
)
from judgekit.llm._questions import Question, Reply, Request, object_schema
from judgekit.llm._run_context import RunContext, on_request_loop
from judgekit.schema import JudgeError, ProviderError

T = TypeVar("T")

_log = logging.getLogger("judgekit")
_TRIES_TO_CONNECT = 4
_FAILURES_BEFORE_PROBE = 12
# After four failures, a 429 with no wait time pauses all requests. The default retries then outlast
# a rate limit's window of one minute.
_LIMITS_IN_A_ROW, _LIMIT_PAUSE = 4, 15
_NOTABLE_PAUSE = 10
# Requests at once before the first reply. A server of the user's own may have a single slot, so
# there each request is allowed a minute of the time-out.
_START_HOSTED, _START_ELSEWHERE, _SECONDS_EACH = 8, 3, 60
# Tells an outage from a handful of requests that the provider always fails on.
_PROBE = Request([{"role": "user", "content": "{}"}], "empty", object_schema())
_PLAIN = PARAMETERS - {"max_tokens"}


class Clock:
    """The time of all pauses and back-offs. Tests put a faster one in its place."""

    def now(self) -> float:
        return time.monotonic()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


clock = Clock()


class RateLimiter:
    """Spaces requests evenly, since providers enforce a minute's limit over shorter spans too."""

    def __init__(self, requests_per_minute: float | None, tokens_per_minute: float | None) -> None:
        self._seconds_a_request = 60 / requests_per_minute if requests_per_minute else 0
        self._seconds_a_token = 60 / tokens_per_minute if tokens_per_minute else 0
        self._free_at = 0.0
        self._queue = asyncio.Lock()

    async def acquire(self, tokens: int) -> None:
        async with self._queue:
            while (seconds := self.paused_for) > 0:
                await clock.sleep(seconds)
            self.pause(max(self._seconds_a_request, self._seconds_a_token * tokens))

    @property
    def paused_for(self) -> float:
        return max(0.0, self._free_at - clock.now())

    def pause(self, seconds: float) -> None:
        """Let no request start for this long."""
        self._free_at = max(self._free_at, clock.now() + seconds)


class Sender:
    """Sends `concurrency` requests at once, or else adapts. It lives on the request loop."""

    def __init__(
        self, endpoint: Endpoint, concurrency: int | None, retries: int, limiter: RateLimiter
    ) -> None:
        self.endpoint = endpoint
        self.retries = retries
        self.replies = self.failures_in_a_row = 0
        self._concurrency = concurrency
        self._refused: frozenset[Parameter] = frozenset()
        self._longest_answer = endpoint.answer_allowance
        self._limiter = limiter
        self._probing = asyncio.Lock()

    @property
    def concurrency(self) -> int:
        """The most requests at once, as of now."""
        slots = vars(self).get("_slots")
        return int(slots.limit) if slots else self._concurrency or _START_HOSTED

    @cached_property
    def _slots(self) -> Slots:
        """Made for the first request, since a run from the cache need not import litellm."""
        if self._concurrency:
            return Slots(self._concurrency)
        return AdaptiveSlots(self._start, self.endpoint.timeout, time.monotonic)

    @cached_property
    def _start(self) -> int:
        cautious = int(min(_START_ELSEWHERE, max(1, self.endpoint.timeout / _SECONDS_EACH)))
        return _START_HOSTED if self.endpoint.is_hosted else cautious

    def _timed_endpoint(self) -> Endpoint:
        """A server with one slot answers the first few in turn, so each gets the time of all."""
        endpoint, at_once = self.endpoint, self.concurrency
        if self._concurrency or not 1 < at_once <= self._start or endpoint.is_hosted:
            return endpoint
        return replace(endpoint, timeout=at_once * endpoint.timeout)

    async def answer(
        self, question: Question[T], run: RunContext
    ) -> tuple[T, str, frozenset[Parameter]]:
        """The answer, the reply that holds it, and the parameters that the model refused."""
        model, request, attempt = self.endpoint.model, question.request, 1

        async def try_once() -> tuple[T, str, frozenset[Parameter]]:
            nonlocal request, attempt
            async with self._slots.one():
                async with self._probing:
                    if self.failures_in_a_row >= _FAILURES_BEFORE_PROBE:
                        await self._wait_out_outage(run)
                reply, left_out = await self._send_without_refused(request, run)
            self.replies += 1
            reply.require_whole(request, model)
            if reply.was_interrupted:
                raise TransientError(f"the reply was interrupted ({reply.finish_reason}).")
            try:
                return question.read(reply, model, attempt), reply.text, left_out
            except InvalidAnswerError as error:
                attempt += 1
                request = question.request_after(reply, error, attempt)
                raise

        try:
            return await _Retries(self, _backoff, self.replies).of(try_once)
        except TransientError as error:
            if error.unreachable:
                raise self._outage(error) from None
            raise JudgeError(f"{model} failed on every try: {error.cause}") from None

    def pause(self, seconds: float, error: TransientError) -> None:
        """Pause every request. A long pause is logged, or it would look like a hang."""
        if seconds - self._limiter.paused_for >= _NOTABLE_PAUSE:
            model = self.endpoint.model
            _log.warning("Waiting %.0f seconds for %s. (%s)", seconds, model, error.cause)
        self._limiter.pause(seconds)

    async def _send_without_refused(
        self, request: Request, run: RunContext
    ) -> tuple[Reply, frozenset[Parameter]]:
        """The reply, and the parameters left out. A refusal is believed once a reply follows it."""
        left_out = self._refused
        while True:
            try:
                reply = await self._send(request, left_out, run)
            except RefusedParameterError as refusal:
                left_out = self._refused | refusal.leave_out
            else:
                self._refused |= left_out
                return reply, left_out

    async def _send(
        self, request: Request, left_out: frozenset[Parameter], run: RunContext
    ) -> Reply:
        """One try, within the run's cost limit and the rate limits."""
        litellm()  # takes seconds the first time, which must not come out of a pause
        limit, tokens = run.cost_limit, request.rough_tokens
        estimate = self.endpoint.known_cost(tokens, self._longest_answer) if limit else 0
        async with limit.reserve(estimate) if limit else nullcontext():
            await self._limiter.acquire(tokens + self.endpoint.answer_allowance)
            if run.stopped_by:
                raise run.stopped_by
            try:
                with self._slots.watching():
                    reply = await self._call(request, PARAMETERS - left_out, run)
            except TransientError as error:
                self.pause(error.retry_after or 0, error)
                if error.may_be_billed and limit:
                    limit.charge(estimate)
                    run.notes.add(
                        f"Some requests to {self.endpoint.model} got no reply. They may be billed, "
                        "so they count against --max-cost, but they are not in the cost shown."
                    )
                raise
            except ProviderError as error:
                run.stopped_by = error
                raise
            self.failures_in_a_row = 0
            self._longest_answer = max(self._longest_answer, reply.spend.output_tokens)
            run.add_spend(reply.spend)
            if limit:
                limit.charge(reply.spend.cost or estimate)
            return reply

    async def _call(self, request: Request, sent: frozenset[Parameter], run: RunContext) -> Reply:
        endpoint = self._timed_endpoint()
        if not run.remote:
            return await endpoint.send(request, sent)
        address = endpoint.identity()["api_base"]
        reply: Reply = await run.remote(
            partial(_send_from_worker, endpoint, address, request, sent)
        )
        return reply

    async def _wait_out_outage(self, run: RunContext) -> None:
        """While all other requests wait, one tiny request is retried in their place."""
        retries = _Retries(self, _probe_backoff, self.replies)
        try:
            # A rejection shows that the provider is up.
            with suppress(JudgeError, RefusedParameterError):
                await retries.of(partial(self._send, _PROBE, self._refused | _PLAIN, run))
        except TransientError as error:
            run.stopped_by = self._outage(error)
            raise run.stopped_by from None
        finally:
            self.failures_in_a_row = 0

    def _outage(self, error: TransientError) -> ProviderError:
        model = self.endpoint.model
        if not error.unreachable:
            return ProviderError(
                f"{model} keeps failing, whatever it is asked. Run again later. ({error.cause})"
            )
        address = self.endpoint.identity()["api_base"] or "its provider"
        return ProviderError(
            f"{model} cannot be reached at {address}. Check the address and the network."
        )


@dataclass
class _Retries:
    """When one request is tried again: after a transient error or an invalid answer."""

    sender: Sender
    backoff: Callable[[int], float]
    replies_seen: int
    tries: int = 0
    failures: int = 0

    async def of(self, try_once: Callable[[], Awaitable[T]]) -> T:
        errors = TransientError, InvalidAnswerError
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(errors),
            after=self._count,
            stop=self._gives_up,
            wait=lambda state: self.backoff(self.tries) if self.tries else 0,
            sleep=clock.sleep,
            reraise=True,
        )
        return await retrying(try_once)

    def _count(self, state: RetryCallState) -> None:
        error, sender = _error_of(state), self.sender
        others_got_through = sender.replies > self.replies_seen
        self.tries += 1
        if isinstance(error, InvalidAnswerError):  # the provider works, so counting starts again
            self.tries, self.failures, self.replies_seen = 0, 0, sender.replies
        elif isinstance(error, TransientError) and not (error.rate_limited and error.among_others):
            self.replies_seen = sender.replies
            # A 429 does not count as a failure while other requests succeed.
            self.failures += not (error.rate_limited and others_got_through)
            # The first Retry-After does not count towards an outage.
            sender.failures_in_a_row += self.failures > 1 or error.retry_after is None
            names_no_pause = error.rate_limited and error.retry_after is None
            if names_no_pause and _LIMITS_IN_A_ROW <= self.failures <= sender.retries:
                sender.pause(_LIMIT_PAUSE, error)

    def _gives_up(self, state: RetryCallState) -> bool:
        if not isinstance(error := _error_of(state), TransientError):
            return False
        is_wrong_address = error.unreachable and not self.sender.replies
        is_spent = self.failures > self.sender.retries
        return is_spent or (is_wrong_address and self.failures >= _TRIES_TO_CONNECT)


def _error_of(state: RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _backoff(tries: int) -> float:
    return random.uniform(0, min(15, 0.2 * 2 ** min(tries, 10)))


def _probe_backoff(tries: int) -> float:
    return float(min(30, 0.25 * 2 ** min(tries, 10)))


def _send_from_worker(
    endpoint: Endpoint, address: str | None, request: Request, sent: frozenset[Parameter]
) -> Reply:
    """The worker's own environment must not send the traces somewhere else."""
    if endpoint.identity()["api_base"] != address:
        raise ProviderError(
            f"A Dask worker's environment gives {endpoint.model} another address than this one. "
            "Name the address with --api-base (api_base=)."
        )
    return on_request_loop(endpoint.send(request, sent)).result()
