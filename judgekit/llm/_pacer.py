"""When the next request may start."""

import asyncio
import time


class Pacer:
    """Spaces requests evenly, since providers enforce a minute's limit over shorter spans too."""

    def __init__(self, requests_per_minute: float | None, tokens_per_minute: float | None) -> None:
        self._seconds_a_request = 60 / requests_per_minute if requests_per_minute else 0
        self._seconds_a_token = 60 / tokens_per_minute if tokens_per_minute else 0
        self._free_at = 0.0
        self._queue = asyncio.Lock()

    async def take_turn(self, tokens: int) -> None:
        async with self._queue:
            while (pause := self._free_at - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            self.hold(max(self._seconds_a_request, self._seconds_a_token * tokens))

    @property
    def held_for(self) -> float:
        return max(0.0, self._free_at - time.monotonic())

    def hold(self, seconds: float) -> None:
        """Let no request start for this long."""
        self._free_at = max(self._free_at, time.monotonic() + seconds)
