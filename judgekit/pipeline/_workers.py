"""Workers whose number follows a judge's concurrency as that grows."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from judgekit.llm import gather

_SECONDS_BETWEEN_CHECKS = 0.05


async def run_workers(
    work: Callable[[int], Coroutine[Any, Any, None]], wanted: Callable[[], int]
) -> None:
    """Start `work(0)`, `work(1)` and so on, up to `wanted()`. An error in one ends them all."""
    workers: list[asyncio.Task[None]] = []
    try:
        while True:
            workers += [asyncio.create_task(work(n)) for n in range(len(workers), wanted())]
            done, running = await asyncio.wait(
                workers, timeout=_SECONDS_BETWEEN_CHECKS, return_when=asyncio.FIRST_EXCEPTION
            )
            if not running or any(each.cancelled() or each.exception() for each in done):
                break
    except BaseException:
        for worker in workers:
            worker.cancel()
        await asyncio.gather(*workers, return_exceptions=True)
        raise
    await gather(workers)
