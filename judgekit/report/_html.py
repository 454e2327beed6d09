"""A run as one page that opens offline, and as a display for notebooks."""

import base64
import hashlib
import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from judgekit.analysis import main_fault
from judgekit.report import _charts
from judgekit.report import _words as say
from judgekit.report._overview import Overview
from judgekit.report._selection import worst
from judgekit.report._story import MOST_REMARKS, Story, is_grave
from judgekit.schema import RULES_JUDGE, Result, advice, count, fingerprint, shorten, some
from judgekit.store import StoredRun

MOST_TRACES = 200
_MOST_PROBLEMS = 12


def page(overview: Overview, most_traces: int) -> Iterator[str]:
    """The page, piece by piece. Only one trace is in memory at a time."""
    run, problems = overview.run, overview.summary.problems[:_MOST_PROBLEMS]
    examples = {*(problem.example_trace for problem in problems), *overview.summary.vetoed[:3]}
    examples.update(overview.summary.safety_unchecked[:3])
    doubted = {*overview.disputed, *(key for key, ok in overview.reviewed.items() if not ok)}
    shown = worst(run, most_traces, examples, doubted)
    script = _asset("report.js")
    pieces = (
        _templates()
        .get_template("report.html")
        .generate(
            overview=overview,
            problems=problems,
            shown=set(shown),
            stories=(Story(run.traces[key], run[key]) for key in shown),
            style=_asset("figures.css") + _asset("page.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )
    return map(say.printable, pieces)


def notebook_html(run: StoredRun) -> str:
    """The report's first screen and its scores, with styles that touch nothing around them."""
    template = _templates().get_template("notebook.html")
    html = template.render(overview=Overview(run), shown=(), style=_asset("figures.css"))
    return say.printable(html)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("judgekit.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # folding constants takes longer than it saves
    )
    templates.globals.update(
        say=say,
        count=count,
        some=some,
        charts=_charts,
        MOST_REMARKS=MOST_REMARKS,
        RULES_JUDGE=RULES_JUDGE,
    )
    templates.filters.update(
        advice=advice,
        anchor=_anchor,
        fault=main_fault,
        problem_key=_problem_key,
        prose=_prose,
        short=shorten,
        thousands="{:,}".format,
        words=say.words,
    )
    templates.tests.update(grave=is_grave)
    return templates


def _asset(name: str) -> Markup:
    return Markup((files("judgekit.report") / "assets" / name).read_text("utf-8"))


def _anchor(trace_id: str) -> str:
    """The same in every report of a trace, whatever characters its id holds."""
    return f"trace-{fingerprint(trace_id, 12)}"


def _problem_key(result: Result) -> str:
    return fingerprint(fault.key, 8) if (fault := main_fault(result)) else ""


def _prose(text: str) -> Markup:
    """Text, with a command in backticks set as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))
