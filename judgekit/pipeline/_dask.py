"""Dask's workers, as a place to call functions.

They grade, redact and send requests. The cache, the limits and the run folder stay with the process
that started the run, so a worker holds nothing that its death could lose.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any

from judgekit.llm import Remote
from judgekit.pipeline._run import package_version
from judgekit.schema import InputError, ProviderError

_SECONDS_FOR_WORKERS = 120
# It reaches a terminal's every process. The run closes its workers, which would print tracebacks.
_IGNORE_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"


@asynccontextmanager
async def cluster(workers: int | None, scheduler: str | None) -> AsyncIterator[Remote | None]:
    """Without workers or a scheduler, there is none."""
    if not workers and not scheduler:
        yield None
        return
    if not find_spec("distributed"):
        raise InputError('workers need Dask. Install the "dask" extra: pip install ".[dask]".')
    async with AsyncExitStack() as stack:
        client = await _connect(workers, scheduler, stack)
        await _check_workers(client, scheduler)
        yield partial(_call, client)


async def _connect(workers: int | None, scheduler: str | None, stack: AsyncExitStack) -> Any:
    import distributed

    dask: Any = distributed
    address = scheduler
    if workers:
        local = await asyncio.to_thread(
            dask.LocalCluster,
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=None,
            preload=[_IGNORE_CTRL_C],
            silence_logs=logging.CRITICAL,
        )
        stack.push_async_callback(asyncio.to_thread, local.close)
        address = local.scheduler_address
    try:
        client = await asyncio.to_thread(dask.Client, address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}. ({error})") from None
    stack.push_async_callback(asyncio.to_thread, client.close)
    return client


async def _check_workers(client: Any, scheduler: str | None) -> None:
    from importlib.metadata import version

    try:
        await asyncio.to_thread(client.wait_for_workers, 1, timeout=_SECONDS_FOR_WORKERS)
    except TimeoutError:
        raise InputError(f"the Dask scheduler at {scheduler} has no workers.") from None
    versions = await asyncio.to_thread(client.run, version, "agent-judgekit", on_error="return")
    for worker, installed in versions.items():
        if installed != package_version():
            raise InputError(f"install judgekit {package_version()} on the Dask worker {worker}.")


async def _call(client: Any, function: Callable[[], Any]) -> Any:
    """Dask gives a task whose worker died to another."""
    try:
        task_there = client.get_executor(pure=False).submit(partial(_outcome_of, function))
        value, error = await _while_there_are_workers(client, asyncio.wrap_future(task_there))
    except (Exception, asyncio.CancelledError) as failure:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise ProviderError(
            f"The Dask cluster failed. Run the same command again to go on. ({failure!r:.200})"
        ) from None
    if error:
        raise error
    return value


async def _while_there_are_workers(client: Any, outcome: asyncio.Future[Any]) -> Any:
    """Dask itself waits for ever for a new worker."""
    try:
        had_workers = True
        while not (await asyncio.wait([outcome], timeout=_SECONDS_FOR_WORKERS))[0]:
            has_workers = bool(await asyncio.to_thread(client.nthreads))
            if not has_workers and not had_workers:
                raise TimeoutError("It has no workers left.")
            had_workers = has_workers
        return outcome.result()
    finally:
        outcome.cancel()


def _outcome_of(function: Callable[[], Any]) -> tuple[Any, Exception | None]:
    """An error goes back as a value, since Dask would log it with the task's arguments."""
    import distributed

    dask: Any = distributed
    dask.secede()  # a task that waits for a model must not hold one of the worker's few threads
    try:
        return function(), None
    except Exception as error:
        return None, error
