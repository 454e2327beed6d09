"""Get a reply out of a provider that limits, stalls and fails."""

import asyncio
import logging
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception_type,
    wait_exponential,
    wait_random_exponential,
)
from tenacity.wait import wait_base

from judgekit.llm._endpoint import Endpoint
from judgekit.llm._faults import (
    PARAMETERS,
    Parameter,
    PassingError,
    RefusedParameterError,
    overflow,
)
from judgekit.llm._ledger import Ledger
from judgekit.llm._litellm import litellm
from judgekit.llm._loop import wait_on_request_loop
from judgekit.llm._messages import Reply, Request
from judgekit.llm._pacer import Pacer
from judgekit.schema import JudgeError, ProviderError

_log = logging.getLogger("judgekit")
_TRIES_TO_CONNECT = 4
_FAILURES_IN_DOUBT = 12
# A 429 that names no pause and persists. The default retries then outlast a minute's window.
_LIMITS_IN_A_ROW, _LIMIT_PAUSE = 4, 15
_NOTABLE_PAUSE = 10
_BACKOFF = wait_random_exponential(multiplier=0.4, max=15)
_PROBE_BACKOFF = wait_exponential(multiplier=0.5, max=30)
_NOTHING = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
# Tells an outage from a handful of requests that the provider always fails on.
_PROBE = Request([{"role": "user", "content": "{}"}], "empty", _NOTHING)


@dataclass
class _Patience:
    """tenacity's stop rule for one request."""

    sender: "Sender"
    replies_seen: int
    failures: int = 0

    def __call__(self, state: RetryCallState) -> bool:
        fault = state.outcome.exception() if state.outcome else None
        if not isinstance(fault, PassingError):
            return False
        others_got_through = self.sender.replies > self.replies_seen
        self.replies_seen = self.sender.replies
        # Losing the race for a limited rate is no sign that the request cannot succeed.
        self.failures += not (fault.rate_limited and others_got_through)
        # Nor is a first request to wait a sign of an outage.
        self.sender.failures_in_a_row += self.failures > 1 or fault.retry_after is None
        wrong_address = fault.unreachable and not self.sender.replies
        if self.failures > self.sender.retries:
            return True
        if fault.rate_limited and fault.retry_after is None and self.failures >= _LIMITS_IN_A_ROW:
            self.sender.hold(_LIMIT_PAUSE, fault)
        return wrong_address and self.failures >= _TRIES_TO_CONNECT


class Sender:
    """Sends at most `concurrency` requests at once. It lives on the request loop."""

    def __init__(self, endpoint: Endpoint, concurrency: int, retries: int, pacer: Pacer) -> None:
        self.endpoint = endpoint
        self.retries = retries
        self.replies = self.failures_in_a_row = 0
        self.refused: set[Parameter] = set()
        self._longest_answer = endpoint.answer_allowance
        self._pacer = pacer
        self._slots = asyncio.Semaphore(concurrency)
        self._probing = asyncio.Lock()

    async def send(self, request: Request, ledger: Ledger) -> Reply:
        try:
            reply: Reply = await self._retrying(_BACKOFF)(self._in_a_slot, request, ledger)
        except PassingError as fault:
            if fault.unreachable:
                raise self._outage(fault) from None
            raise JudgeError(f"{self.endpoint.model} failed on every try: {fault.cause}") from None
        self.replies += 1
        if request.was_cut_to(read := reply.spend.input_tokens):
            raise overflow(self.endpoint.model, f"The server read only {read:,} tokens of it.")
        return reply

    def hold(self, seconds: float, fault: PassingError) -> None:
        """Pause every request. A long pause is announced, or it would look like a hang."""
        if seconds - self._pacer.held_for >= _NOTABLE_PAUSE:
            model = self.endpoint.model
            _log.warning("Waiting %.0f seconds for %s. (%s)", seconds, model, fault.cause)
        self._pacer.hold(seconds)

    def _retrying(self, backoff: wait_base) -> AsyncRetrying:
        return AsyncRetrying(
            retry=retry_if_exception_type((PassingError, RefusedParameterError)),
            stop=_Patience(self, self.replies),
            wait=backoff,
            reraise=True,
        )

    async def _in_a_slot(self, request: Request, ledger: Ledger) -> Reply:
        async with self._slots:
            async with self._probing:
                if self.failures_in_a_row >= _FAILURES_IN_DOUBT:
                    await self._sit_out_outage(ledger)
            return await self._try(request, ledger)

    async def _sit_out_outage(self, ledger: Ledger) -> None:
        """While every other request waits, one tiny one uses up its retries for them all."""
        try:
            with suppress(JudgeError):  # to be rejected is to be heard
                await self._retrying(_PROBE_BACKOFF)(self._try, _PROBE, ledger)
        except PassingError as fault:
            ledger.stopped_by = self._outage(fault)
            raise ledger.stopped_by from None
        finally:
            self.failures_in_a_row = 0

    async def _try(self, request: Request, ledger: Ledger) -> Reply:
        if not ledger.remote:
            litellm()  # takes seconds the first time, which must not come out of a pause
        tokens = request.rough_tokens, self.endpoint.answer_allowance
        estimate = self.endpoint.known_cost(tokens[0], self._longest_answer) if ledger.budget else 0
        async with ledger.budget.reserving(estimate) if ledger.budget else nullcontext():
            await self._pacer.take_turn(sum(tokens))
            if ledger.stopped_by:
                raise ledger.stopped_by
            reply = await self._transmit(request, ledger)
            self.failures_in_a_row = 0
            self._longest_answer = max(self._longest_answer, reply.spend.output_tokens)
            ledger.spend += reply.spend
            if ledger.budget:
                ledger.budget.charge(reply.spend.cost or estimate)
            return reply

    async def _transmit(self, request: Request, ledger: Ledger) -> Reply:
        sent = PARAMETERS - self.refused
        try:
            if not ledger.remote:
                return await self.endpoint.send(request, sent)
            address = self.endpoint.identity()["api_base"]
            there = partial(_send_here, self.endpoint, address, request, sent)
            reply: Reply = await ledger.remote(there)
            return reply
        except PassingError as fault:
            self.hold(fault.retry_after or 0, fault)
            raise
        except RefusedParameterError as refusal:
            self.refused.add(refusal.parameter)
            raise
        except ProviderError as error:
            ledger.stopped_by = error
            raise

    def _outage(self, fault: PassingError) -> ProviderError:
        model = self.endpoint.model
        if not fault.unreachable:
            return ProviderError(
                f"{model} keeps failing, whatever it is asked. Run again later. ({fault.cause})"
            )
        address = self.endpoint.identity()["api_base"] or "its provider"
        return ProviderError(
            f"{model} cannot be reached at {address}. Check the address and the network."
        )


def _send_here(
    endpoint: Endpoint, address: str | None, request: Request, sent: frozenset[Parameter]
) -> Reply:
    """On a worker, whose own environment must not send the traces somewhere else."""
    if endpoint.identity()["api_base"] != address:
        raise ProviderError(
            f"A Dask worker's environment gives {endpoint.model} another address than this one. "
            "Name the address with --api-base (api_base=)."
        )
    return wait_on_request_loop(endpoint.send(request, sent))
