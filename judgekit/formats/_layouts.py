"""The formats, and the shapes of record that belong to each."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from judgekit.formats._conversation import from_messages, is_conversation, read_conversation
from judgekit.formats._messages import is_message
from judgekit.formats._native import is_native, read_native
from judgekit.formats._piece import Piece
from judgekit.formats._values import Json
from judgekit.schema import InputError, suggestion


class Layout(NamedTuple):
    """`read` gives the record's traces or, where a trace spans records, its pieces or spans."""

    formats: tuple[str, ...]
    recognises: Callable[[Json], bool]
    read: Callable[[Json], Iterable[Any]]


def _read_lone_message(record: Json) -> Iterator[Piece]:
    yield Piece(from_messages, None, record)


_CHAT = ("openai_chat", "openai_responses", "anthropic", "langchain", "multi_agent")

# The first that recognises a record reads it, so the most particular come first.
_LAYOUTS = (
    Layout(("judgekit",), is_native, read_native),
    Layout(_CHAT, is_conversation, read_conversation),
    Layout(_CHAT, is_message, _read_lone_message),
)

FORMATS = tuple(sorted({name for layout in _LAYOUTS for name in layout.formats}))


def layouts_of(format: str | None) -> list[Layout]:
    if format is None:
        return list(_LAYOUTS)
    name = format.strip().lower().replace("-", "_")
    if name not in FORMATS:
        raise InputError(f'unknown format "{format}". {suggestion(name, FORMATS)}')
    return [layout for layout in _LAYOUTS if name in layout.formats]
