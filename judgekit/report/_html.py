"""A run as one HTML page that opens offline, and as a display for notebooks."""

import base64
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from judgekit.analysis import main_advice, main_fault
from judgekit.report import _charts as charts
from judgekit.report import _wording as wording
from judgekit.report._overview import Overview, worst
from judgekit.schema import (
    Deduction,
    Finding,
    ItemResult,
    Result,
    Segment,
    Step,
    Trace,
    count,
    fingerprint,
    model_verdict,
    shorten,
    some,
)
from judgekit.store import StoredRun

MOST_TRACES = 200
_MOST_PROBLEMS, _MOST_STEPS, _MOST_ANNOTATIONS = 12, 100, 10
# In characters.
_TRACE_LENGTH, _MIN_STEP_LENGTH, _MAX_STEP_LENGTH = 24_000, 400, 1_200
_CONTEXT, _MIN_CUT = 160, 80
# JSON writes a character as one \u escape, or as two if it is an emoji or the like.
_CHARACTER = re.compile(
    r"(\\+u(?i:d[89ab][0-9a-f]{2})\\+u(?i:d[c-f][0-9a-f]{2})|\\+u[0-9a-fA-F]{4})|\\+[nrt]?|\s+|(.)"
)

Annotation = Finding | Deduction
_Range = tuple[int, int]


def html_page(overview: Overview, most_traces: int) -> Iterator[str]:
    """The page, piece by piece. Only one trace is in memory at a time."""
    run, problems = overview.run, overview.summary.problems[:_MOST_PROBLEMS]
    examples = {*(problem.example_trace for problem in problems), *overview.summary.vetoed[:3]}
    examples.update(overview.summary.safety_unchecked[:3])
    examples.update(each.example_trace for each in overview.summary.advice)
    disputed = {*overview.disputed, *(key for key, ok in overview.reviewed.items() if not ok)}
    shown = worst(run, most_traces, examples, disputed)
    script = asset("report.js")
    pieces = (
        templates()
        .get_template("report.html")
        .generate(
            overview=overview,
            problems=problems,
            shown=set(shown),
            timelines=(Timeline(run.traces[key], run[key]) for key in shown),
            style=asset("figures.css") + asset("page.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )
    return map(wording.printable, pieces)


def notebook_html(run: StoredRun) -> str:
    """The report's first screen and its scores, with styles that touch nothing around them."""
    template = templates().get_template("notebook.html")
    html = template.render(overview=Overview(run), shown=(), style=asset("figures.css"))
    return wording.printable(html)


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("judgekit.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # folding constants takes longer than it saves
    )
    environment.globals.update(
        wording=wording, count=count, some=some, charts=charts, MOST_ANNOTATIONS=_MOST_ANNOTATIONS
    )
    environment.filters.update(
        anchor=_anchor,
        main_advice=main_advice,
        main_cause=main_fault,
        problem_key=_problem_key,
        prose=_prose,
        short=shorten,
        thousands="{:,}".format,
        words=wording.words,
    )
    environment.tests.update(severe=is_severe)
    return environment


def asset(name: str) -> Markup:
    return Markup((files("judgekit.report") / "assets" / name).read_text("utf-8"))


def _anchor(trace_id: str, step: int | None = None) -> str:
    """The same in every report of a trace, whatever characters its id holds."""
    return f"trace-{fingerprint(trace_id, 12)}" + (f"-step-{step}" if step else "")


def _problem_key(result: Result) -> str:
    return fingerprint(cause.key, 8) if (cause := main_fault(result)) else ""


def _prose(text: str) -> Markup:
    """Text, with a command in backticks set as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


class ExcerptPart(NamedTuple):
    kind: Literal["text", "quote", "cut"]
    text: str


@dataclass(frozen=True)
class TimelineStep:
    step: Step
    parts: list[ExcerptPart]
    annotations: list[Annotation]
    items: list[ItemResult]
    ranks: list[int]
    """Its places among the candidates for the root cause."""
    skipped: int
    """How many steps were left out just before this one."""


class Timeline:
    """One trace by segment, with each finding and deduction beside its step."""

    def __init__(self, trace: Trace, result: Result, centre: int | None = None) -> None:
        """`centre` is the step to mark, in place of the first divergence."""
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
        self._shown = self._steps_to_show()

    @property
    def markers(self) -> dict[int, bool]:
        """The steps shown that have an annotation, and whether any of those is severe."""
        return {
            n: is_severe(self._annotations[n][0]) for n in self._shown if n in self._annotations
        }

    def segments(self) -> list[tuple[Segment | None, list[TimelineStep]]]:
        """The steps shown, by segment. If the judge made no segments, the segment is `None`."""
        length = min(max(_TRACE_LENGTH // len(self._shown), _MIN_STEP_LENGTH), _MAX_STEP_LENGTH)
        groups: list[tuple[Segment | None, list[TimelineStep]]] = []
        for before, number in zip([0, *self._shown], self._shown, strict=False):
            segment = next((each for each in self.result.segments if number in each), None)
            if not groups or groups[-1][0] is not segment:
                groups.append((segment, []))
            step, annotations = self.trace.steps[number - 1], self._annotations.get(number, [])
            quotes = [
                each.quote
                for each in annotations[:_MOST_ANNOTATIONS]
                if isinstance(each, Deduction) and each.verified
            ]
            items = [item for item in self.result.checklist if item.step == number]
            quotes += [item.quote for item in items if item.quote]
            ranks = [n for n, each in enumerate(self.result.root_causes, 1) if each.step == number]
            parts = excerpt(step.content, quotes, _MAX_STEP_LENGTH if annotations else length)
            skipped = number - before - 1
            groups[-1][1].append(TimelineStep(step, parts, annotations, items, ranks, skipped))
        return groups

    def _steps_to_show(self) -> list[int]:
        """Of a long trace: its ends, the annotated steps, and those around the divergence."""
        last, centre = len(self.trace.steps), self.divergence or 1

        linked = {cause.step for cause in self.result.root_causes}
        linked |= {item.step for item in self.result.checklist if item.step}

        def distance(number: int) -> tuple[bool, bool, bool, int]:
            annotations = self._annotations.get(number, [])
            is_near = number in (1, last) or number in linked or abs(number - centre) <= 5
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


def excerpt(text: str, quotes: Iterable[str], length: int) -> list[ExcerptPart]:
    """About `length` characters from the start and the end, and each quote with its context."""
    marked = _merged(filter(None, (_locate(quote, text) for quote in quotes)))
    kept = [(0, length * 3 // 4), (len(text) - length // 4, len(text))]
    for start, end in marked:
        kept.append((start - _CONTEXT, min(end, start + length) + _CONTEXT))
    kept = [(max(start, 0), min(end, len(text))) for start, end in kept]
    parts, done = [], 0
    for start, end in _merged(kept, gap=_MIN_CUT):
        if start > done:
            parts.append(ExcerptPart("cut", f"{start - done:,} characters left out"))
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
