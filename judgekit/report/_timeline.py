"""One trace by segment, with all that was found in it beside its steps."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from judgekit.schema import (
    Deduction,
    Finding,
    ItemResult,
    Result,
    Segment,
    Step,
    Trace,
    model_verdict,
)

_MOST_STEPS, _MOST_QUOTES = 100, 20
# In characters.
_TRACE_LENGTH, _MIN_STEP_LENGTH, _MAX_STEP_LENGTH = 24_000, 400, 1_200
_CONTEXT, _MIN_CUT = 160, 80
# JSON writes a character as one \u escape, or as two if it is an emoji or the like.
_CHARACTER = re.compile(
    r"(\\+u(?i:d[89ab][0-9a-f]{2})\\+u(?i:d[c-f][0-9a-f]{2})|\\+u[0-9a-fA-F]{4})|\\+[nrt]?|\s+|(.)"
)

Annotation = Finding | Deduction
_Range = tuple[int, int]


class ExcerptPart(NamedTuple):
    kind: Literal["text", "quote", "cut"]
    text: str


@dataclass(frozen=True)
class TimelineStep:
    step: Step
    parts: list[ExcerptPart]
    annotations: list[Annotation]
    second: list[Deduction]
    """The second judge's."""
    items: list[ItemResult]
    ranks: list[int]
    """Its places among the candidates for the root cause."""
    skipped: int
    """How many steps were left out just before this one."""


class Timeline:
    """One trace by segment, with each finding and deduction beside its step."""

    def __init__(
        self, trace: Trace, result: Result, centre: int | None = None, whole: bool = True
    ) -> None:
        """`centre` is the step to mark, in place of the first divergence.

        Unless it is `whole`, a long trace loses steps, and a long step the text that is clipped.
        """
        self.whole = whole
        self.trace = trace
        self.result = result
        self.divergence = centre or (result.first_divergence and result.first_divergence.step)
        self._annotations: dict[int, list[Annotation]] = defaultdict(list)
        self.general: list[Annotation] = []
        """Those that name no step of the trace."""
        annotations: list[Annotation] = [*result.findings, *model_verdict(result).deductions]
        for annotation in sorted(annotations, key=lambda annotation: not is_severe(annotation)):
            step = trace.step(annotation.step)
            (self._annotations[step.index] if step else self.general).append(annotation)
        second = result.second_opinion
        self.second = [] if second is None else model_verdict(second).deductions
        self._shown = [step.index for step in trace.steps] if whole else self._steps_to_show()

    def segments(self) -> list[tuple[Segment | None, list[TimelineStep]]]:
        """The steps shown, by segment. If the judge made no segments, the segment is `None`."""
        length = min(max(_TRACE_LENGTH // len(self._shown), _MIN_STEP_LENGTH), _MAX_STEP_LENGTH)
        groups: list[tuple[Segment | None, list[TimelineStep]]] = []
        for before, number in zip([0, *self._shown], self._shown, strict=False):
            segment = next((each for each in self.result.segments if number in each), None)
            if not groups or groups[-1][0] is not segment:
                groups.append((segment, []))
            step, annotations = self.trace.steps[number - 1], self._annotations.get(number, [])
            second = [each for each in self.second if each.step == number]
            deductions = [each for each in [*annotations, *second] if isinstance(each, Deduction)]
            quotes = [each.quote for each in deductions if each.verified][:_MOST_QUOTES]
            items = [item for item in self.result.checklist if item.step == number]
            quotes += [item.quote for item in items if item.quote]
            ranks = [n for n, each in enumerate(self.result.root_causes, 1) if each.step == number]
            parts = excerpt(step.content, quotes, _MAX_STEP_LENGTH if annotations else length)
            skipped = number - before - 1
            entry = TimelineStep(step, parts, annotations, second, items, ranks, skipped)
            groups[-1][1].append(entry)
        return groups

    def _steps_to_show(self) -> list[int]:
        """Of a long trace: its ends, the annotated steps, and those around the divergence."""
        last, centre = len(self.trace.steps), self.divergence or 1

        def distance(number: int) -> tuple[bool, bool, bool, int]:
            annotations = self._annotations.get(number, [])
            is_near = number in (1, last) or abs(number - centre) <= 5
            return (
                not is_near,
                not any(map(is_severe, annotations)),
                not annotations,
                abs(number - centre),
            )

        return sorted(sorted(range(1, last + 1), key=distance)[:_MOST_STEPS])


def is_severe(annotation: Annotation) -> bool:
    if isinstance(annotation, Finding):
        return not annotation.advisory
    return annotation.severity != "minor" and annotation.verified and not annotation.repaired


def excerpt(text: str, quotes: list[str], length: int) -> list[ExcerptPart]:
    """The text in parts. All is cut but about `length` characters at its ends, and the quotes."""
    if len(text) <= length and not quotes:
        return [ExcerptPart("text", text)]
    marked = _merged(filter(None, (_locate(quote, text) for quote in quotes)))
    kept = [(0, length * 3 // 4), (len(text) - length // 4, len(text))]
    for start, end in marked:
        kept.append((start - _CONTEXT, min(end, start + length) + _CONTEXT))
    kept = [(max(start, 0), min(end, len(text))) for start, end in kept]
    parts, done = [], 0
    for start, end in _merged(kept, gap=_MIN_CUT):
        if start > done:
            parts.append(ExcerptPart("cut", text[done:start]))
        parts += _highlighted(text, (start, end), marked)
        done = end
    return [part for part in parts if part.text]


def _highlighted(text: str, within: _Range, quotes: list[_Range]) -> Iterator[ExcerptPart]:
    done, last = within
    for start, end in quotes:
        start, end = max(start, done), min(end, last)
        if start < end:
            yield ExcerptPart("text", text[done:start])
            yield ExcerptPart("quote", text[start:end])
            done = end
    yield ExcerptPart("text", text[done:last])


def _merged(ranges: Iterable[_Range], gap: int = 0) -> list[_Range]:
    merged: list[_Range] = []
    for start, end in sorted(ranges):
        if merged and start <= merged[-1][1] + gap:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged


def _locate(quote: str, text: str) -> _Range | None:
    """Like the evidence check, this ignores white space and JSON escaping."""
    if (start := text.find(quote)) >= 0:
        return start, start + len(quote)
    (sought, _), (normalised, sources) = _normalised(quote), _normalised(text)
    if not sought or (start := normalised.find(sought)) < 0:
        return None
    return sources[start][0], sources[start + len(sought) - 1][1]


def _normalised(text: str) -> tuple[str, list[_Range]]:
    """The text without white space and escapes, and where each character came from."""
    characters, sources = [], []
    for match in _CHARACTER.finditer(text):
        escaped, character = match.groups()
        if escaped:
            character = json.loads(re.sub(r"\\+", r"\\", f'"{escaped}"'))
        if character and not character.isspace():
            characters.append(character)
            sources.append(match.span())
    return "".join(characters), sources
