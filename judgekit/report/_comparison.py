"""The gate's comparison, for the terminal and for a pull request."""

from collections.abc import Iterator, Sequence

from rich.console import Console

from judgekit.report import _markdown_text as markdown
from judgekit.report import _words as say
from judgekit.report._terminal import plain, show_list, table
from judgekit.schema import Comparison, MetricChange

_MOST_LINES = 10
_HEADINGS = ("Metric", "Baseline", "New", "Change (95% interval)", "p", "Verdict")
_COLOURS = {"ok": "green", "alert": "yellow", "regression": "red", "inconclusive": "red"}


def show_comparison(comparison: Comparison, console: Console) -> None:
    console.print(plain(comparison.headline(), f"bold {_COLOURS[comparison.verdict]}"))
    for line in _summary(comparison):
        console.print(plain(line))
    if comparison.metrics:
        rows = [(name, *_figures(name, metric)) for name, metric in comparison.metrics.items()]
        console.print("", table(*_HEADINGS, rows=rows))
    for title, lines in _lists(comparison):
        show_list(console, title, _first(lines))
    if accepted := _accepted(comparison):
        console.print("", plain(accepted, "bold green"), sep="\n")


def comparison_markdown(comparison: Comparison) -> str:
    """Its length does not grow with the runs, so that it fits in a comment."""
    blocks = [f"## judgekit gate\n\n**{comparison.headline()}**"]
    blocks.append(_bullets([*_summary(comparison), *filter(None, [_accepted(comparison)])]))
    if comparison.metrics:
        rows = [(markdown.code(n), *_figures(n, each)) for n, each in comparison.metrics.items()]
        blocks.append(markdown.table(*_HEADINGS, rows=rows))
    for title, lines in _lists(comparison):
        if lines:
            blocks += [f"### {title}", _bullets(_first(lines))]
    return "\n\n".join(blocks) + "\n"


def _summary(comparison: Comparison) -> Iterator[str]:
    yield from comparison.reasons
    tier = f" tagged {' or '.join(comparison.tags)}" if comparison.tags else ""
    yield f"{say.count(comparison.tasks, 'task')}{tier} compared, judged by {comparison.judge}."
    if comparison.sensitivity:
        yield comparison.sensitivity


def _lists(comparison: Comparison) -> list[tuple[str, Sequence[object]]]:
    return [
        ("Evidence that is lacking", comparison.gaps),
        ("Safety violations", comparison.violations),
        ("Tasks that got worse", comparison.worse),
        ("Tasks that got better", comparison.better),
        ("Notes", comparison.notes),
    ]


def _first(lines: Sequence[object]) -> list[str]:
    more = len(lines) - _MOST_LINES
    return [*map(str, lines[:_MOST_LINES]), *[f"{more:,} more are in the JSON."] * (more > 0)]


def _figures(name: str, metric: MetricChange) -> tuple[str, ...]:
    is_rate = name in ("pass_rate", "outcome_rate")
    levels = (f"{v:.1%}" if is_rate else f"{v:.2f}" for v in (metric.baseline, metric.new))
    change, low, high = (
        f"{100 * v:+z.1f}" if is_rate else f"{v:+z.2f}" for v in (metric.change, *metric.interval)
    )
    p_value = "<0.001" if metric.p_value < 0.001 else f"{metric.p_value:.3f}"
    return *levels, f"{change} ({low} to {high})", p_value, metric.verdict


def _accepted(comparison: Comparison) -> str | None:
    if (record := comparison.accepted) is None:
        return None
    return f"The new run is now the baseline. Accepted by {record.by}: {record.reason}"


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {markdown.prose(line)}" for line in lines)
