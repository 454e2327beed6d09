"""Fit a trace's text into a token budget: cut it, split it, or choose from the earlier steps."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from judgekit.schema import Segment, Step, Trace

DEFAULT_REQUEST_TOKENS = 48_000
SEGMENT_SHARE = 0.45
"""The part of a request that a segment's own steps may fill."""
_STEP_HEADER_TOKENS = 24
_BYTES_A_TOKEN = 3
_CUT_MARK_TOKENS = 14
_OVERLAP = 200
"""The characters that a part repeats of the one before, so that no sentence is split in both."""
_LINE_TOKENS = 45
_RARE_IN_STEPS = 25
# Ids and numbers, capitalised names, and pairs of Chinese characters.
_ID_OR_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]+[A-Za-z0-9]")
_HAN_PAIR = re.compile(r"(?=([\u4e00-\u9fff]{2}))")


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


def _header_tokens(step: Step) -> int:
    return _STEP_HEADER_TOKENS + count_tokens(step.agent or "")


def step_tokens(step: Step) -> int:
    return _header_tokens(step) + count_tokens(step.content)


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
    """Like `fit`, but over as few requests as _show it all, and at most `most`.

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
    return piece(text, start, len(text) * (number + 1) // count)


def piece(text: str, start: int, end: int) -> str:
    """A piece of a text that is shown in full elsewhere, with the prompts' mark for a cut."""
    before, after = (
        f" [… {n} characters cut …] " if n > 0 else "" for n in (start, len(text) - end)
    )
    return before + text[start:end] + after


@dataclass(frozen=True)
class ShownStep:
    """A step as a template gets it."""

    index: int
    kind: str
    agent: str | None
    failed: bool
    unfinished: bool
    text: Excerpt
    after_gap: bool = False


def _show(step: Step, text: Excerpt, after_gap: bool = False) -> ShownStep:
    agent = " ".join(step.agent.split()) if step.agent else None
    failed = step.error is not None
    return ShownStep(step.index, step.kind, agent, failed, step.unfinished, text, after_gap)


class StepTexts:
    """The texts of a trace's steps, indexed once for all of its segments."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._text = {step.index: step.content for step in trace.steps}

    def own_steps(self, segment: Segment, budget: int, most: int) -> list[list[ShownStep]]:
        """A segment's steps in full, in up to `most` parts if they exceed the budget."""
        steps = self._trace.steps[segment.first_step - 1 : segment.last_step]
        space = budget - sum(map(_header_tokens, steps))
        parts = split([self._text[step.index] for step in steps], space, most)
        return [list(map(_show, steps, texts)) for texts in parts]

    def earlier_steps(self, segment: Segment, cap: int) -> list[ShownStep]:
        """The user's turns and the related steps first, then a line each for the latest others."""
        earlier = self._trace.steps[: segment.first_step - 1]
        chosen: dict[int, Excerpt] = {}
        spent = 0

        def take(steps: list[Step], each: int, until: int) -> None:
            nonlocal spent
            for step in steps:
                had = chosen[step.index].tokens if step.index in chosen else -_header_tokens(step)
                space = min(each, until - spent + had)
                if space < min(_LINE_TOKENS, count_tokens(self._text[step.index])):
                    return
                if space > had and (text := clip(self._text[step.index], space)).tokens <= space:
                    chosen[step.index] = text
                    spent += text.tokens - had

        latest_first = earlier[::-1]
        request = self._trace.request
        turns = [step for step in latest_first if step.kind == "user" and step is not request]
        # The first request has a section of its own, so here a line of it is enough.
        others = [step for step in latest_first if step is not request]
        take(turns, each=cap // 8, until=cap // 2)
        take(others[:1], each=cap // 4, until=cap * 3 // 4)
        if not self._all_fit(earlier, cap):  # finding the related steps takes time
            take(self._related(segment), each=cap // 3, until=cap * 3 // 4)
        take(latest_first, each=_LINE_TOKENS, until=cap)
        take([step for step in others if step.index in chosen], each=cap, until=cap)
        return [
            _show(
                earlier[index - 1], chosen[index], after_gap=index > 1 and index - 1 not in chosen
            )
            for index in sorted(chosen)
        ]

    def _all_fit(self, steps: list[Step], cap: int) -> bool:
        sizes = (_header_tokens(step) + count_tokens(self._text[step.index]) for step in steps)
        return all(total <= cap for total in accumulate(sizes))

    def _related(self, segment: Segment) -> list[Step]:
        """The earlier steps that share rare terms with the segment, the closest match first."""
        own = range(segment.first_step, segment.last_step + 1)
        match: dict[int, float] = defaultdict(float)
        for term in sorted(set().union(*(self._terms[index] for index in own))):
            # Rare by the earlier steps alone: nothing later may shape what this judge sees.
            holders = self._holders[term][: _RARE_IN_STEPS + 1]
            earlier = [index for index in holders if index < segment.first_step]
            if len(earlier) <= _RARE_IN_STEPS:
                for index in earlier:
                    match[index] += 1 / len(earlier)
        ranked = sorted(match, key=lambda index: (match[index], index), reverse=True)
        steps = (self._trace.steps[index - 1] for index in ranked)
        return [step for step in steps if step is not self._trace.request]

    @cached_property
    def _terms(self) -> dict[int, set[str]]:
        return {index: _terms_of(text) for index, text in self._text.items()}

    @cached_property
    def _holders(self) -> dict[str, list[int]]:
        holders = defaultdict(list)
        for index, terms in self._terms.items():
            for term in terms:
                holders[term].append(index)
        return holders


def _terms_of(text: str) -> set[str]:
    words = set(_ID_OR_NAME.findall(text))
    terms = {word for word in words if word[0].isupper() or any(map(str.isdigit, word))}
    return terms if text.isascii() else terms | set(_HAN_PAIR.findall(text))
