"""Run async work from plain code, even where a loop is already running, as in a notebook."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    if not _loop_is_running():
        return _run(work)
    started: Future[asyncio.Task[Any] | None] = Future()

    async def announced() -> T:
        started.set_result(asyncio.current_task())
        return await work

    with ThreadPoolExecutor(1, thread_name_prefix="judgekit") as pool:
        outcome = pool.submit(_run, announced())
        try:
            return outcome.result()
        except KeyboardInterrupt:
            if task := started.result():
                with suppress(RuntimeError):  # its loop has closed already
                    task.get_loop().call_soon_threadsafe(task.cancel)
            raise


def _run(work: Coroutine[Any, Any, T]) -> T:
    # With a factory, the thread's current loop stays as the caller had it.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(work)


def _loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
