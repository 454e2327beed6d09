"""Keep Python's cycle collector from taking a sixth of a run's CPU."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_NEW_OBJECTS = 50_000


@contextmanager
def collecting_less_often() -> Iterator[None]:
    """By default the traces in flight outlive many collections, each of which walks them again."""
    before = gc.get_threshold()
    if not 0 < before[0] < _NEW_OBJECTS:  # the caller's own choice, or another run's
        yield
        return
    gc.set_threshold(_NEW_OBJECTS, *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)
