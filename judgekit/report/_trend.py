"""A trend as terminal text, a table of its groups, and a page of charts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console

from judgekit.report import _wording as wording
from judgekit.report._charts import PERCENT, SCORE, Axis, Point, axis_up_to
from judgekit.report._export import csv_lines
from judgekit.report._html import asset, templates
from judgekit.report._terminal import plain, show_list, table
from judgekit.schema import Estimate, Group, InputError, Mark, TrendFigures, count, shorten
from judgekit.store import write_output

_COUNTS = ("traces", "passed", "failed", "undecided", "unjudged", "vetoed", "safety_unchecked")
_FIGURES = (
    *("pass_rate", "outcome_rate", "process_rate", "undecided_rate", "veto_rate"),
    *("score", "cost", "tokens", "duration_seconds"),
)
_SIGNS = {"judge": "J", "calibration": "C"}


@dataclass(frozen=True)
class Chart:
    title: str
    hint: str
    points: list[Point]
    marks: list[list[Mark]]
    """For each point."""


def show_trend(trend: TrendFigures, console: Console) -> None:
    groups = trend.groups
    columns: dict[str, Callable[[Group], object]] = {
        trend.by.capitalize(): lambda group: f"{group.name} {_signs(group)}".rstrip(),
        "Traces": lambda group: f"{group.traces:,}",
        "Pass rate": lambda group: wording.rate(group.pass_rate),
        "Process rate": lambda group: wording.rate(group.process_rate),
        "Failed": lambda group: f"{group.failed:,}",
        "Undecided": _undecided,
        "Vetoed": _vetoes,
    }
    if not _by_process(trend):
        del columns["Process rate"]
    means: dict[str, Callable[[Group], object]] = {
        title: lambda group, name=name, figure=figure: wording.mean(getattr(group, name), figure)  # type: ignore[misc]
        for title, name, figure in (
            ("Score", "score", wording.number),
            ("Cost a trace", "cost", _dollars),
            ("Tokens a trace", "tokens", "{:,.0f}".format),
        )
        if any(getattr(group, name) for group in groups)
    }
    if trend.causes:
        means["Most frequent problem"] = _top_cause
    console.print(plain(headline(trend), "bold"), "", sep="\n")
    rows = (
        [cell(group) if group.traces or at < 2 else "" for at, cell in enumerate(columns.values())]
        for group in groups
    )
    console.print(table(*columns, rows=rows))
    if means:
        rows = ([g.name, *(cell(g) for cell in means.values())] for g in groups if g.traces)
        console.print("", table(trend.by.capitalize(), *means, rows=rows))
    marks = [f"{g.name} {sign(mark)} {mark.text}" for g in groups for mark in g.marks]
    show_list(console, "Marks", marks)
    if quiet := no_change(trend):
        console.print("", plain(quiet), sep="\n")
    show_list(console, "Notes", notes(trend))


def headline(trend: TrendFigures) -> str:
    weeks = ", from Monday" * (trend.by == "week")
    zone = f" ({trend.timezone}{weeks})" if trend.timezone else ""
    return (
        f"{count(trend.traces, 'trace')} of {count(len(trend.runs), 'run')}, by {trend.by}{zone}."
    )


def no_change(trend: TrendFigures) -> str | None:
    """What the lack of a mark means."""
    if any(mark.kind == "change" for group in trend.groups for mark in group.marks):
        return None
    groups = [it for it in trend.groups if not (trend.ordered and it.name.startswith("("))]
    if sum(bool(group.pass_rate) for group in groups) < 2:
        return "Fewer than two groups have a pass rate, so no change in it could be seen."
    what = "change" if trend.ordered else "difference in the pass rate, process rate or vetoes"
    return f"No {what} is beyond noise. One that is within the intervals may be missed."


def _by_process(trend: TrendFigures) -> bool:
    """Whether the process rate says more than the pass rate, as it does without answer keys."""

    def traces(rate: str) -> int:
        return sum(it.n for group in trend.groups if (it := getattr(group, rate)))

    return traces("process_rate") > 2 * traces("pass_rate")


def notes(trend: TrendFigures) -> list[str]:
    groups = [group for group in trend.groups if group.traces]
    lines = list(trend.notes)
    if any((group.pass_rate.n if group.pass_rate else 0) < group.traces for group in groups):
        lines.append("A pass rate counts only the judged traces whose outcome is decided.")
    if all(group.vetoed is None for group in groups):
        lines.append("No safety rule was declared or could be checked, so vetoes are unknown.")
    if last := next(filter(None, (group.trust for group in reversed(groups))), None):
        lines.append(str(last))
    return lines


def sign(mark: Mark) -> str:
    return _SIGNS.get(mark.kind) or ("▲" if (mark.after or 0) > (mark.before or 0) else "▼")


def _signs(group: Group) -> str:
    """An arrow beside the pass rate must be the pass rate's."""
    signs = (sign(mark) for mark in group.marks if mark.figure in (None, "pass_rate"))
    return "".join(dict.fromkeys(signs))


def _undecided(group: Group) -> str:
    return f"{group.undecided:,}" + f" ({group.unjudged:,} unjudged)" * bool(group.unjudged)


def _vetoes(group: Group) -> str:
    if group.vetoed is None:
        return "unknown"
    unchecked = f" ({group.safety_unchecked:,} unchecked)" if group.safety_unchecked else ""
    return f"{group.vetoed:,}{unchecked}"


def _top_cause(group: Group) -> str:
    top = next((cause for cause in group.causes if cause.traces), None)
    return f"{shorten(top.name, 60)} ({top.traces:,})" if top else ""


def _dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 else f"${amount:.3g}"


def trend_frame(trend: TrendFigures) -> Any:
    import pandas

    frame = pandas.DataFrame(_rows(trend))
    figures = frame.columns.difference(["name", "judges", "calibration", "marks"])
    return frame.astype(dict.fromkeys(figures, "float64") | dict.fromkeys(_COUNTS, "Int64"))


def _rows(trend: TrendFigures) -> Iterator[dict[str, object]]:
    for group in trend.groups:
        rates = {cause.name: cause.rate for cause in group.causes}
        estimates = (
            {name: getattr(group, name) for name in _FIGURES}
            | {f"scores.{name}": value for name, value in group.scores.items()}
            | {f"causes.{name}": rates.get(name) for name in trend.causes}
        )
        row: dict[str, object] = {name: getattr(group, name) for name in ("name", *_COUNTS)}
        for name, value in estimates.items():
            low, high = (value and value.interval) or (None, None)
            row |= {name: value and value.estimate, f"{name}.low": low, f"{name}.high": high}
        yield row | {
            "judges": ", ".join(group.judges) or None,
            "calibration": group.trust and group.trust.status,
            "marks": " ".join(mark.text for mark in group.marks) or None,
        }


def write_trend(trend: TrendFigures, path: Path, overwrite: bool = False) -> None:
    if (suffix := path.suffix.lower()) not in (".html", ".csv"):
        raise InputError("a trend's name ends in .html or .csv. Choose one of those.", path)
    pieces = [trend_html(trend)] if suffix == ".html" else ["\ufeff", *csv_lines(_rows(trend))]
    write_output(path, map(str.encode, pieces), overwrite)


def trend_html(trend: TrendFigures, in_notebook: bool = False) -> str:
    html = (templates().get_template("trend.html")).render(
        trend=trend,
        in_notebook=in_notebook,
        headline=headline(trend),
        quiet=no_change(trend),
        notes=notes(trend),
        sections={
            title: drawn for title, each in _charts(trend) if (drawn := [*filter(None, each)])
        },
        sign=sign,
        undecided=_undecided,
        vetoes=_vetoes,
        style=asset("figures.css")
        + ("" if in_notebook else asset("page.css"))
        + asset("trend.css"),
    )
    return wording.printable(html)


def _charts(trend: TrendFigures) -> Iterator[tuple[str, list[Chart | None]]]:
    """By section. The first has the main rates."""
    groups = trend.groups

    def chart(
        title: str,
        hint: str,
        values: Sequence[Estimate | None] | str,
        axis: Axis | Callable[[float], str],
    ) -> Chart | None:
        figure = values if isinstance(values, str) else ""
        known = [getattr(it, values) for it in groups] if isinstance(values, str) else values
        if not (ends := [end for it in known if it for end in (it.estimate, *(it.interval or ()))]):
            return None
        if not isinstance(axis, Axis):
            axis = axis_up_to(max(ends), axis)
        points = [Point(group.name, it, axis) for group, it in zip(groups, known, strict=True)]
        marks = [[m for m in group.marks if m.figure in (None, figure)] for group in groups]
        return Chart(title, hint, points, marks)

    def cause(name: str) -> Chart | None:
        rates = [next((c.rate for c in group.causes if c.name == name), None) for group in groups]
        return chart(name, "Of the judged traces.", rates, wording.percent)

    of_decided = "Of the judged traces whose outcome is decided, with 95% intervals."
    of_checked = "Of the traces whose process was checked, with 95% intervals."
    process = chart("Process rate", of_checked, "process_rate", PERCENT)
    is_main = _by_process(trend)
    yield "", [chart("Pass rate", of_decided, "pass_rate", PERCENT), process if is_main else None]
    yield (
        "Process, safety, coverage and cost",
        [
            None if is_main else process,
            chart("Vetoed", "Of the traces checked for safety.", "veto_rate", wording.percent),
            chart("Undecided", "These count in no pass rate.", "undecided_rate", wording.percent),
            chart("Cost", "The agent's, for one trace.", "cost", _dollars),
            chart("Tokens", "The agent's, for one trace.", "tokens", "{:,.0f}".format),
            chart("Seconds", "The agent's, for one trace.", "duration_seconds", wording.number),
        ],
    )
    yield "Problems", list(map(cause, trend.causes))
    dimensions = (
        chart(wording.words(name), "", [group.scores[name] for group in groups], SCORE)
        for name in groups[0].scores
    )
    yield "Scores", [chart("Overall score", "", "score", SCORE), *dimensions]
