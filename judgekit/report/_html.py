"""A run as one HTML page that opens offline, and as a display for notebooks."""

import base64
import gzip
import hashlib
import json
import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import accumulate
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from judgekit.analysis import main_advice, main_fault
from judgekit.report import _charts as charts
from judgekit.report import _wording as wording
from judgekit.report._overview import Overview, worst
from judgekit.report._timeline import Annotation, Timeline, is_severe
from judgekit.schema import (
    ProblemCluster,
    Result,
    count,
    fingerprint,
    format_near,
    model_verdict,
    shorten,
    some,
)
from judgekit.store import StoredRun

_USUAL_TRACES, _MOST_TRACES = 2_000, 10_000
_MOST_PROBLEMS = 12
# A page with more traces or characters than these is compressed.
_PLAIN_TRACES, _PLAIN_LENGTH = 500, 4_000_000
_PACK_SIZE = 25
_HELD = re.compile(rb'<meta name="traces-held" content="(\d{1,9})">')


def html_page(overview: Overview, most_traces: int | None, at_least: int = 0) -> Iterator[str]:
    """The page, piece by piece. Only a few traces are in memory at a time."""
    if most_traces is None:
        summary = overview.summary
        doubts = summary.traces - summary.passed + summary.needs_review + len(overview.contested)
        most_traces = max(_USUAL_TRACES, min(doubts, _MOST_TRACES), at_least)
    script = asset("report.js")
    pieces = (
        templates()
        .get_template("report.html")
        .generate(
            overview=overview,
            problems=overview.summary.problems[:_MOST_PROBLEMS],
            listing=_Listing(overview, most_traces),
            has_links=True,
            style=asset("figures.css") + asset("page.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )
    return map(wording.printable, pieces)


def traces_held(page: Path) -> int:
    """How many traces open in the report that is there now."""
    try:
        with page.open("rb") as file:
            found = _HELD.search(file.read(4_000))
    except OSError:
        return 0
    return int(found[1]) if found else 0


class _Listing:
    """Every trace has a row. Those that are `held` also open, with all their text."""

    def __init__(self, overview: Overview, most: int) -> None:
        self._overview = overview
        run, summary = overview.run, overview.summary
        self.ids = held = worst(run, len(run), disputed=overview.contested)
        if most < len(run):
            problems = summary.problems[:_MOST_PROBLEMS]
            examples = {each.example_trace for each in problems}
            examples.update(quoted.trace_id for each in problems for quoted in each.examples)
            examples.update(each.example_trace for each in summary.advice)
            examples.update(summary.vetoed[:3], summary.safety_unchecked[:3])
            held = worst(run, most, examples, overview.contested, overview.problem_of)
        self.held = {key: position // _PACK_SIZE for position, key in enumerate(held)}
        """By trace id, the number of its pack."""
        self.is_long = len(run) > _PLAIN_TRACES
        """Rows are then lighter, and laid out only as they come into view."""
        lengths = (len(step.content) for key in held for step in run.traces[key].steps)
        self.is_packed = len(held) > _PLAIN_TRACES or any(
            total > _PLAIN_LENGTH for total in accumulate(lengths)
        )

    def body(self, trace_id: str) -> Markup:
        run = self._overview.run
        macros: Any = templates().get_template("trace.html").module
        return Markup(macros.body(Timeline(run.traces[trace_id], run[trace_id]), self._overview))

    def packs(self) -> Iterator[str]:
        """The bodies of a large run, as JSON in gzip in base64."""
        ids = list(self.held) if self.is_packed else []
        for start in range(0, len(ids), _PACK_SIZE):
            keys = ids[start : start + _PACK_SIZE]
            bodies = {_anchor(key): wording.printable(str(self.body(key))) for key in keys}
            data = json.dumps(bodies, ensure_ascii=False).encode()
            yield base64.b64encode(gzip.compress(data, 6, mtime=0)).decode()


def notebook_html(run: StoredRun) -> str:
    """The report's first screen and its scores, with styles that touch nothing around them."""
    template = templates().get_template("notebook.html")
    html = template.render(overview=Overview(run), has_links=False, style=asset("figures.css"))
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
    environment.globals.update(wording=wording, count=count, some=some, charts=charts)
    environment.filters.update(
        anchor=_anchor,
        main_advice=main_advice,
        main_cause=main_fault,
        near=format_near,
        problem_key=_problem_key,
        markers=_markers,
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


def _problem_key(problem: ProblemCluster) -> str:
    """Not its rank, which would lead a link to another problem once the run is judged again."""
    return fingerprint(problem.cause or [problem.title, problem.fix_target], 8)


def _markers(result: Result) -> dict[int, bool]:
    """The steps with a finding or a deduction, and whether any of those is severe."""
    annotations: list[Annotation] = [*result.findings, *model_verdict(result).deductions]
    return {each.step: is_severe(each) for each in sorted(annotations, key=is_severe) if each.step}


def _prose(text: str) -> Markup:
    """Text, with a command in backticks set as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))
