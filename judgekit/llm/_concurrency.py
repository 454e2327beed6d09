"""How many requests are sent at once: a given number, or as many as the server keeps up with."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from statistics import fmean

from judgekit.llm._errors import TransientError

MOST_AT_ONCE = 256
# Replies may take this many times as long as at their best, and this share of the time-out.
_SLOWDOWN, _SHARE_OF_TIMEOUT = 4, 0.5
# Some providers turn away a few requests whatever the load.
_TOLERATED_REJECTIONS = 0.15
_LONGEST_HOLD = 64


class Slots:
    """Lets in `limit` requests at once, in the order in which they came."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self._taken = 0
        self._queue, self._freed = asyncio.Lock(), asyncio.Event()

    @asynccontextmanager
    async def one(self) -> AsyncIterator[None]:
        async with self._queue:
            while self._taken >= int(self.limit):
                self._freed.clear()
                await self._freed.wait()
            self._taken += 1
        try:
            yield
        finally:
            self._taken -= 1
            self._freed.set()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """The block is one request, from its sending to its reply or its error."""
        yield


class AdaptiveSlots(Slots):
    """Sets its limit after each round, which is as many replies as the limit.

    If the server can do no more than it does now, the time of a reply grows in step with the
    limit (Little's law). So the limit is scaled by the time that a reply may take over the time
    that it took. It grows fast while replies keep their pace, and stops short of time-outs.

    Rejections and time-outs put a ceiling on the limit, which is raised again after some rounds.
    """

    def __init__(self, start: int, timeout: float, now: Callable[[], float]) -> None:
        super().__init__(start)
        self._start, self._timeout, self._now = start, timeout, now
        self._best_seconds = self._ceiling = math.inf
        self._last_limit = float(start)
        self._rounds_to_hold, self._hold = 0, 2
        self._sending = 0
        self._begin_round()

    def _begin_round(self) -> None:
        self._seconds: list[float] = []
        self._slowest = 0.0
        self._most_sending = self._rejections = 0

    @contextmanager
    def watching(self) -> Iterator[None]:
        started, limit, seconds = self._now(), self.limit, self._seconds
        self._sending += 1
        self._most_sending = max(self._most_sending, self._sending)
        try:
            yield
        except TransientError as error:
            if error.timed_out:
                self._back_off(limit / 2, ceiling=limit / 2)
            elif error.overloaded:
                self._rejected(error, others=self._sending - 1)
            raise
        else:
            seconds.append(self._now() - started)  # to the round in which it was sent
            self._slowest = max(self._slowest, seconds[-1])
            if len(self._seconds) >= int(self.limit):
                self._end_round()
        finally:
            self._sending -= 1

    def _rejected(self, error: TransientError, others: int) -> None:
        """The requests that are still out show how many the server takes."""
        error.among_others = others > 0
        self._rejections += 1
        # One that names a pause stops every request, so even a few cost too much.
        tolerated = 0 if error.retry_after else _TOLERATED_REJECTIONS * self.limit
        if self._rejections > max(1, tolerated):
            self._back_off(others, ceiling=max(others, self._last_limit / 2))

    def _back_off(self, limit: float, ceiling: float) -> None:
        self.limit = max(1, min(self.limit, limit))
        self._ceiling = max(1, min(self._ceiling, ceiling))
        if self._rounds_to_hold <= 0:  # each try at more may cost a pause, so tries grow rarer
            self._rounds_to_hold = self._hold = min(4 * self._hold, _LONGEST_HOLD)

    def _end_round(self) -> None:
        mean, slowest = max(fmean(self._seconds), 1e-6), max(self._slowest, 1e-6)
        # With so few at once there is no queue to blame: the model itself has slowed down.
        if self.limit <= self._start and mean > _SLOWDOWN * self._best_seconds:
            self._best_seconds = mean
        self._best_seconds = min(self._best_seconds, mean)
        factor = min(
            _SLOWDOWN * self._best_seconds / mean, _SHARE_OF_TIMEOUT * self._timeout / slowest
        )
        if self._most_sending < int(self.limit):  # an unused limit is not known to be safe
            factor = min(factor, 1)
        self._rounds_to_hold -= 1
        if self._rounds_to_hold <= 0 and self.limit >= self._ceiling:
            self._ceiling, self._hold = max(self.limit + 1, self.limit * 1.25), self._hold // 2 or 1
        wanted = max(self.limit * factor, min(self.limit, self._start))
        self._last_limit, self.limit = self.limit, min(wanted, self._ceiling, MOST_AT_ONCE)
        self._begin_round()
