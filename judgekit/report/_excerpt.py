"""A step's text with its quotes marked, clipped around them where it is long."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

Span = tuple[int, int]
_CHARACTER = re.compile(r"\\+u([0-9a-fA-F]{4})|\\+[nrt]?|\s+|(.)")
_CONTEXT = 160
_LEAST_CUT = 80


class Piece(NamedTuple):
    kind: Literal["text", "quote", "cut"]
    text: str


def excerpt(text: str, quotes: Iterable[str], room: int) -> list[Piece]:
    """About `room` characters from the start and the end, and each quote with its context."""
    marked = _merged(filter(None, (_locate(quote, text) for quote in quotes)))
    kept = [(0, room * 3 // 4), (len(text) - room // 4, len(text))]
    for start, end in marked:
        kept.append((start - _CONTEXT, min(end, start + room) + _CONTEXT))
    kept = [(max(start, 0), min(end, len(text))) for start, end in kept]
    pieces, done = [], 0
    for start, end in _merged(kept, gap=_LEAST_CUT):
        if start > done:
            pieces.append(Piece("cut", f"{start - done:,} characters left out"))
        pieces += _marked(text, (start, end), marked)
        done = end
    return [piece for piece in pieces if piece.text]


def _marked(text: str, within: Span, quotes: list[Span]) -> Iterator[Piece]:
    done, last = within
    for start, end in quotes:
        start, end = max(start, done), min(end, last)
        if start < end:
            yield Piece("text", text[done:start])
            yield Piece("quote", text[start:end])
            done = end
    yield Piece("text", text[done:last])


def _merged(spans: Iterable[Span], gap: int = 0) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1] + gap:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged


def _locate(quote: str, text: str) -> Span | None:
    """Like the evidence check, this forgives white space and JSON escaping."""
    if (start := text.find(quote)) >= 0:
        return start, start + len(quote)
    (sought, _), (bare, places) = _bare(quote), _bare(text)
    if not sought or (start := bare.find(sought)) < 0:
        return None
    return places[start][0], places[start + len(sought) - 1][1]


def _bare(text: str) -> tuple[str, list[Span]]:
    """The text in UTF-16 units, as JSON escapes it, and where each unit came from."""
    units: list[str] = []
    places: list[Span] = []
    for match in _CHARACTER.finditer(text):
        character = chr(int(match[1], 16)) if match[1] else match[2]
        if character and not character.isspace():
            beyond = ord(character) - 0x10000
            halves = [0xD800 + (beyond >> 10), 0xDC00 + (beyond & 0x3FF)]
            own = [character] if beyond < 0 else list(map(chr, halves))
            units += own
            places += [match.span()] * len(own)
    return "".join(units), places
