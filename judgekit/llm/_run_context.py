"""What the requests of one run share: their settings, their cost, and the loop that they run on."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

from judgekit.llm._batch import Batch
from judgekit.schema import JudgeError, PendingError, ProviderError, Spend

T = TypeVar("T")
Remote = Callable[[Callable[[], Any]], Awaitable[Any]]
"""Calls a function in another process."""

_current: ContextVar["RunContext"] = ContextVar("run")
_starting_loop = threading.Lock()


class CostLimit:
    """The most dollars that a run may spend. Requests in flight count at their estimate."""

    def __init__(self, dollars: float) -> None:
        self._dollars = self._left = dollars
        self._reserved: list[float] = []
        self._is_used_up = False
        self.highest_estimate: float | None = None
        self._settled = asyncio.Event()

    @asynccontextmanager
    async def reserve(self, estimate: float) -> AsyncIterator[None]:
        self.highest_estimate = max(self.highest_estimate or 0, estimate)
        while self._reserved and sum(self._reserved) + estimate > self._left:
            self._settled.clear()
            await self._settled.wait()
        # It stays used up, or small requests would start traces that cannot be finished.
        self._is_used_up |= estimate > self._left
        if self._is_used_up:
            hint = "Run it again to go on."
            if self._left == self._dollars:
                hint = "That is less than the next request may cost: raise --max-cost."
            raise PendingError(f"The run reached its cost limit of ${self._dollars:g}. {hint}")
        self._reserved.append(estimate)
        try:
            yield
        finally:
            self._reserved.remove(estimate)
            self._settled.set()

    def covers(self, requests: int) -> bool:
        return requests * (self.highest_estimate or 0) <= max(self._left, 0)

    def charge(self, dollars: float) -> None:
        self._left -= dollars


@dataclass
class RunContext:
    offline: bool = False
    dry_run: bool = False
    cost_limit: CostLimit | None = None
    batch: Batch | None = None
    remote: Remote | None = None
    spend: Spend = field(default_factory=Spend)
    notes: set[str] = field(default_factory=set)
    estimated: set[str] = field(default_factory=set)
    """In a dry run, the keys of the requests that were counted."""
    models_asked: set[str] = field(default_factory=set)
    stopped_by: ProviderError | None = None

    def add_spend(self, spend: Spend) -> None:
        self.spend += spend

    @contextmanager
    def active(self) -> Iterator[None]:
        """Every request made in this block, by whichever judge, belongs to this run."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


def current_run() -> RunContext:
    return _current.get(None) or RunContext()


def on_request_loop(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Start `work` on the one loop for all requests. Context variables carry over.

    litellm ties its connections and logging tasks to a loop, and leaks them when loops come and go.
    On one lasting loop, callers from any thread or loop share connections, limits and pauses.
    """
    with _starting_loop:
        loop = _loop_of(os.getpid())
    return asyncio.run_coroutine_threadsafe(work, loop)


@cache
def _loop_of(process_id: int) -> asyncio.AbstractEventLoop:
    """Keyed on the process, since a forked child does not inherit the loop's thread."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="judgekit-requests", daemon=True).start()
    return loop


async def gather(work: Iterable[Awaitable[T]]) -> list[T]:
    """All results. After a `JudgeError` the others still finish, so their answers are cached.

    Any other error ends them all.
    """
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        return await asyncio.gather(*tasks)
    except JudgeError:
        await asyncio.gather(*tasks, return_exceptions=True)
        return [task.result() for task in tasks]  # raises the earliest one's error
    finally:
        if running := [task for task in tasks if task.cancel()]:
            await asyncio.gather(*running, return_exceptions=True)
