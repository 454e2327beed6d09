"""The gate's comparison, for the terminal and for a pull request."""

from collections.abc import Iterator, Sequence

from rich.console import Console

from judgekit.analysis import RATES
from judgekit.report import _markdown_text as markdown
from judgekit.report._terminal import plain, show_list, table
from judgekit.schema import Comparison, MetricChange, count

Lists = list[tuple[str, Sequence[object]]]

_MOST_LINES = 10
_HEADINGS = ("Metric", "Baseline", "New", "Change (95% interval)", "Verdict")
_COLOURS = {"ok": "green", "alert": "yellow", "regression": "red", "inconclusive": "red"}


def show_comparison(comparison: Comparison, console: Console) -> None:
    console.print(plain(comparison.headline(), f"bold {_COLOURS[comparison.verdict]}"))
    for line in _summary(comparison):
        console.print(plain(line))
    for title, lines in _obstacles(comparison):
        show_list(console, title, _first(lines))
    if comparison.metrics:
        # Kept to the 80 columns of a CI log.
        rows = [(_indented(n), *_figures(n, each)) for n, each in comparison.metrics.items()]
        grid = table(*_HEADINGS, rows=rows)
        grid.padding = (0, 1, 0, 0)
        console.print("", grid)
    for title, lines in _details(comparison):
        show_list(console, title, _first(lines))
    if accepted := _accepted(comparison):
        console.print("", plain(accepted, "bold green"), sep="\n")


def comparison_markdown(comparison: Comparison) -> str:
    """Its length does not grow with the runs, so that it fits in a comment."""
    blocks = [f"## judgekit gate\n\n**{comparison.headline()}**"]
    blocks.append(_bullets([*_summary(comparison), *filter(None, [_accepted(comparison)])]))
    blocks += _sections(_obstacles(comparison))
    if comparison.metrics:
        rows = [(markdown.code(n), *_figures(n, each)) for n, each in comparison.metrics.items()]
        blocks += ["### Metrics", markdown.table(*_HEADINGS, rows=rows)]
    return "\n\n".join(blocks + _sections(_details(comparison))) + "\n"


def _summary(comparison: Comparison) -> Iterator[str]:
    yield from comparison.reasons
    tier = f" tagged {' or '.join(comparison.tags)}" if comparison.tags else ""
    yield f"{count(comparison.tasks, 'task')}{tier} compared, judged by {comparison.judge}."
    if comparison.sensitivity:
        yield comparison.sensitivity


def _obstacles(comparison: Comparison) -> Lists:
    return [
        ("Evidence that is lacking", comparison.gaps),
        ("Safety violations", comparison.violations),
    ]


def _details(comparison: Comparison) -> Lists:
    return [
        ("Tasks that got worse", comparison.worse),
        ("Tasks that got better", comparison.better),
        ("Notes", comparison.notes),
    ]


def _first(lines: Sequence[object]) -> list[str]:
    more = len(lines) - _MOST_LINES
    return [*map(str, lines[:_MOST_LINES]), *[f"{more:,} more are in the JSON."] * (more > 0)]


def _indented(name: str) -> str:
    """A dimension stands under the score."""
    return f" {name.removeprefix('scores.')}" if name.startswith("scores.") else name


def _figures(name: str, metric: MetricChange) -> tuple[str, ...]:
    is_rate = name in RATES
    levels = (f"{v:.1%}" if is_rate else f"{v:.2f}" for v in (metric.baseline, metric.new))
    change, low, high = (
        f"{100 * v:+z.1f}" if is_rate else f"{v:+z.2f}" for v in (metric.change, *metric.interval)
    )
    return *levels, f"{change} ({low} to {high})", metric.verdict


def _accepted(comparison: Comparison) -> str | None:
    if (record := comparison.accepted) is None:
        return None
    return f"The new run is now the baseline. Accepted by {record.by}: {record.reason}"


def _sections(lists: Lists) -> list[str]:
    return [f"### {title}\n\n{_bullets(_first(lines))}" for title, lines in lists if lines]


def _bullets(lines: list[str]) -> str:
    return markdown.bullets(map(markdown.prose, lines))
