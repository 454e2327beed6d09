"""Await several things at once."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import TypeVar

from judgekit.schema import JudgeError

T = TypeVar("T")


async def together(work: Iterable[Awaitable[T]]) -> list[T]:
    """All results. If one judge errs the others still finish, so that their answers are cached.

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
