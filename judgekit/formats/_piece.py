"""A part of a trace that is spread over several records."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from judgekit.formats._draft import Draft


class Piece(NamedTuple):
    """Pieces with the same `build` and `key` are gathered, and their values built into a trace."""

    build: Callable[[list[Any]], Draft]
    key: Hashable
    value: Any
    ordinal: float | None = None
    """Its number in its trace. Where the numbering starts again, so does a trace."""
    is_whole: bool = False
    """Its record holds all of the trace."""
