"""Get a reply out of a provider that limits, stalls and fails."""

import asyncio
import time
from dataclasses import dataclass

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_random_exponential

from judgekit.llm._endpoint import Endpoint, Reply, Request
from judgekit.llm._faults import Parameter, PassingError, RefusedParameterError
from judgekit.llm._ledger import Ledger
from judgekit.schema import JudgeError, ProviderError

_PARAMETERS: set[Parameter] = {"temperature", "response_format"}
_TRIES_TO_CONNECT = 4
_GIVEN_UP_WHEN_DOWN = 16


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
        wrong_address = fault.unreachable and not self.sender.replies
        return self.failures > self.sender.retries or (
            wrong_address and self.failures >= _TRIES_TO_CONNECT
        )


class Sender:
    """Sends at most `concurrency` requests at once. It lives on the request loop."""

    def __init__(self, endpoint: Endpoint, concurrency: int, retries: int) -> None:
        self.endpoint = endpoint
        self.retries = retries
        self.replies = 0
        self.refused: set[Parameter] = set()
        self._slots = asyncio.Semaphore(concurrency)
        self._paused_until = 0.0

    async def send(self, request: Request, ledger: Ledger) -> Reply:
        model = self.endpoint.model
        if ledger.given_up >= _GIVEN_UP_WHEN_DOWN:
            raise ProviderError(f"{model} keeps failing, whatever it is asked. Run again later.")
        replies_before = self.replies
        retrying = AsyncRetrying(
            retry=retry_if_exception_type((PassingError, RefusedParameterError)),
            stop=_Patience(self, self.replies),
            wait=wait_random_exponential(multiplier=0.4, max=15),
            reraise=True,
        )
        try:
            return await retrying(self._try, request, ledger)
        except PassingError as fault:
            if fault.unreachable:
                address = self.endpoint.identity()["api_base"] or "its provider"
                raise ProviderError(
                    f"{model} cannot be reached at {address}. Check the address and the network."
                ) from None
            ledger.given_up += self.replies == replies_before
            raise JudgeError(f"{model} failed on every try: {fault.cause}") from None

    async def _try(self, request: Request, ledger: Ledger) -> Reply:
        async with self._slots:
            while (pause := self._paused_until - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            if ledger.stopped_by:
                raise ledger.stopped_by
            try:
                reply = await self.endpoint.send(request, _PARAMETERS - self.refused)
            except PassingError as fault:
                resume_at = time.monotonic() + (fault.retry_after or 0)
                self._paused_until = max(self._paused_until, resume_at)
                raise
            except RefusedParameterError as refusal:
                self.refused.add(refusal.parameter)
                raise
            except ProviderError as error:
                ledger.stopped_by = error
                raise
        self.replies += 1
        ledger.given_up = 0
        ledger.spend += reply.spend
        return reply
