"""The one event loop that all model requests run on.

litellm ties its connections and logging tasks to a loop, and leaks them when loops come and go. On
one lasting loop, callers from any thread or loop share connections, limits and pauses.
"""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
_starting = threading.Lock()


@cache
def _loop_of(process_id: int) -> asyncio.AbstractEventLoop:
    """Keyed on the process, since a forked child does not inherit the loop's thread."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="judgekit-requests", daemon=True).start()
    return loop


def _start(work: Coroutine[Any, Any, T]) -> Future[T]:
    with _starting:
        loop = _loop_of(os.getpid())
    return asyncio.run_coroutine_threadsafe(work, loop)


async def on_request_loop(work: Coroutine[Any, Any, T]) -> T:
    """Await `work` on the request loop. Context variables and cancellation carry over."""
    return await asyncio.wrap_future(_start(work))


def wait_on_request_loop(work: Coroutine[Any, Any, T]) -> T:
    return _start(work).result()
