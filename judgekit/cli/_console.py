"""Where the commands write, and the exit codes that they share."""

from enum import IntEnum

from rich.console import Console


class Exit(IntEnum):
    DONE = 0
    CHECK_FAILED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3
    INTERRUPTED = 130


def stdout() -> Console:
    return Console(highlight=False, markup=False, emoji=False)


def stderr() -> Console:
    return Console(highlight=False, markup=False, emoji=False, stderr=True)
