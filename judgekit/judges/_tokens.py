"""Measure text against a token budget, and cut it to fit."""

from collections.abc import Sequence
from dataclasses import dataclass

from judgekit.schema import Step

DEFAULT_REQUEST_TOKENS = 48_000
DEFAULT_EXTRA_REQUESTS = 8
SEGMENT_SHARE = 0.45
"""The part of a request that a segment's own steps may fill."""
STEP_HEADER_TOKENS = 24
_BYTES_A_TOKEN = 3
_CUT_MARK_TOKENS = 14
_OVERLAP = 200
"""The characters that a part repeats of the one before, so that no sentence is split in both."""


@dataclass(frozen=True)
class Excerpt:
    """A text, with `cut` characters left out between its head and its tail."""

    head: str
    cut: int = 0
    tail: str = ""

    @property
    def tokens(self) -> int:
        return count_tokens(self.head + self.tail) + (_CUT_MARK_TOKENS if self.cut else 0)


def count_tokens(text: str) -> int:
    """An estimate without a tokenizer, which errs high for prose and allows for indentation."""
    return -(-(len(text.encode()) + 2 * text.count("\n")) // _BYTES_A_TOKEN)


def header_tokens(step: Step) -> int:
    return STEP_HEADER_TOKENS + count_tokens(step.agent or "")


def step_tokens(step: Step) -> int:
    return header_tokens(step) + count_tokens(step.content)


def clip(text: str, budget: int) -> Excerpt:
    """The start and the end of a text, within a budget."""
    size = count_tokens(text)
    if size <= max(budget, _CUT_MARK_TOKENS):
        return Excerpt(text)
    kept = len(text) * max(0, budget - _CUT_MARK_TOKENS) // size
    while True:
        tail = kept // 3
        excerpt = Excerpt(text[: kept - tail], len(text) - kept, text[len(text) - tail :])
        if excerpt.tokens <= budget or not kept:
            return excerpt
        kept = kept * 9 // 10


def fit(texts: Sequence[str], budget: int) -> list[Excerpt]:
    """Texts within one budget: short ones stay whole, and the long ones share what is left."""
    sizes = sorted(map(count_tokens, texts))
    for done, size in enumerate(sizes):
        share = budget // (len(sizes) - done)
        if size > share:
            return [clip(text, share) for text in texts]
        budget -= size
    return [Excerpt(text) for text in texts]


def split(texts: Sequence[str], budget: int, most: int) -> list[list[Excerpt]]:
    """Like `fit`, but over as few requests as show it all, and at most `most`.

    Each request has the short texts whole, and one part of each long one.
    """
    parts = [fit(texts, budget)]
    long = [(text, bool(excerpt.cut)) for text, excerpt in zip(texts, parts[0], strict=True)]
    count = max(1, min(most, sum(map(count_tokens, texts)) // max(budget, 1)) - 1)
    while count < most and any(excerpt.cut for part in parts for excerpt in part):
        count += 1
        parts = [
            fit([_part(text, n, count) if is_long else text for text, is_long in long], budget)
            for n in range(count)
        ]
    return parts


def _part(text: str, number: int, count: int) -> str:
    start = max(0, len(text) * number // count - _OVERLAP)
    return span(text, start, len(text) * (number + 1) // count)


def span(text: str, start: int, end: int) -> str:
    """A piece of a text that is shown in full elsewhere, with the prompts' mark for a cut."""
    before, after = (
        f" [… {n} characters cut …] " if n > 0 else "" for n in (start, len(text) - end)
    )
    return before + text[start:end] + after
