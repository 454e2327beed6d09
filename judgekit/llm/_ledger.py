"""What the requests of one run have in common: their terms, their bill, and a reason to stop."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from judgekit.llm._batch import Batch
from judgekit.schema import PendingError, ProviderError, Spend

Remote = Callable[[Callable[[], Any]], Awaitable[Any]]
"""Calls a function in another process."""


class Budget:
    """The most dollars that a run may spend. Requests in flight count at their estimate."""

    def __init__(self, dollars: float) -> None:
        self._dollars = self._left = dollars
        self._reserved: list[float] = []
        self._is_used_up = False
        self.dearest: float | None = None
        """The highest estimate of a request so far."""
        self._settled = asyncio.Event()

    @asynccontextmanager
    async def reserving(self, estimate: float) -> AsyncIterator[None]:
        self.dearest = max(self.dearest or 0, estimate)
        while self._reserved and sum(self._reserved) + estimate > self._left:
            self._settled.clear()
            await self._settled.wait()
        # For good, or small requests would go on to start traces that cannot be finished.
        self._is_used_up |= estimate > self._left
        if self._is_used_up:
            cure = "Run it again to go on."
            if self._left == self._dollars:
                cure = "That is less than the next request may cost: raise --max-cost."
            raise PendingError(f"The run reached its cost limit of ${self._dollars:g}. {cure}")
        self._reserved.append(estimate)
        try:
            yield
        finally:
            self._reserved.remove(estimate)
            self._settled.set()

    def covers(self, requests: int) -> bool:
        return requests * (self.dearest or 0) <= max(self._left, 0)

    def charge(self, dollars: float) -> None:
        self._left -= dollars


@dataclass
class Ledger:
    offline: bool = False
    dry_run: bool = False
    budget: Budget | None = None
    batch: Batch | None = None
    remote: Remote | None = None
    spend: Spend = field(default_factory=Spend)
    notes: set[str] = field(default_factory=set)
    forecast: set[str] = field(default_factory=set)
    """In a dry run, the keys of the requests that were counted."""
    stopped_by: ProviderError | None = None


_current: ContextVar[Ledger] = ContextVar("ledger")


@contextmanager
def booking_on(ledger: Ledger) -> Iterator[Ledger]:
    """Book every request made in this block, by whichever judge, on one ledger."""
    token = _current.set(ledger)
    try:
        yield ledger
    finally:
        _current.reset(token)


def current_ledger() -> Ledger:
    return _current.get(None) or Ledger()
