"""Users' text in Markdown: no mention, link, image, markup or broken table comes of it."""

import re
from collections.abc import Iterable
from itertools import groupby

from judgekit.report._words import printable
from judgekit.schema import shorten

_LONGEST = 400
_WORD = re.compile(r"`[^`]+`(?!\S)|\S+")
_CODE = re.compile(r"`[^`]+`")
_LETTER = r"[^\x00-\x2f\x3a-\x40\x5b-\x60\x7b-\x7f]"
_PLAIN = re.compile(rf"""[("']*(-?\d[\d.,]*|{_LETTER}+(['-]{_LETTER}+)*)[)"'.,;:!?%]*""")
# GitHub links these to an issue and to a commit.
_REFERENCE = re.compile(r"gh-\d|\b[0-9a-f]{7,40}\b", re.IGNORECASE)


def code(text: str) -> str:
    """A code span, the one place where GitHub leaves @names, #numbers and addresses alone."""
    text = shorten(printable(text), _LONGEST)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    pad = " " * (len(fence) > 1)
    return f"{fence}{pad}{text}{pad}{fence}"


def prose(text: str) -> str:
    """One line, in which every word that could mean something to Markdown is set as code."""
    words = _WORD.findall(shorten(printable(text), _LONGEST))
    line = " ".join(
        " ".join(run) if is_safe else _punctuated(" ".join(run))
        for is_safe, run in groupby(words, _is_safe)
    )
    return re.sub(r"^(\d+)([.)])(?!\S)", r"\1\\\2", line)  # or it would start a list


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def table(*headings: str, rows: Iterable[Iterable[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    cells = ([str(cell).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def _punctuated(text: str) -> str:
    """As code, but for the brackets around it and the stop after it."""
    inner = text.lstrip("(")
    core = inner.rstrip(").,;:")
    if not core or "(" in core:
        return code(text)
    return text.removesuffix(inner) + code(core) + inner.removeprefix(core)


def _is_safe(word: str) -> bool:
    if word in ("=", "<"):  # between spaces, as in p < 0.001, they start nothing
        return True
    return bool(_CODE.fullmatch(word) or (_PLAIN.fullmatch(word) and not _REFERENCE.search(word)))
