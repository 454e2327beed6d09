import asyncio
import time

import pytest


class FastClock:
    """A second of a pause or back-off passes in a tenth of one."""

    speed = 10

    def now(self):
        return time.monotonic() * self.speed

    async def sleep(self, seconds):
        await asyncio.sleep(seconds / self.speed)

    def time_of(self, asked):
        return asked.at * self.speed


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    monkeypatch.setattr("judgekit.llm._sender.clock", fast := FastClock())
    return fast
