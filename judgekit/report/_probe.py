"""A probe as a page and as terminal text, and several probes side by side."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from rich.console import Console

from judgekit.report import _wording as wording
from judgekit.report._charts import PERCENT, Axis, Point
from judgekit.report._html import asset, templates
from judgekit.report._terminal import plain, show_list, show_notices, show_spend, table
from judgekit.report._timeline import Timeline
from judgekit.schema import ChangedCopy, Estimate, Probe, count, shorten
from judgekit.store import StoredRun, write_text

_OUTCOMES = {
    "missed": "The judge did not fail the copy, and did not name the step.",
    "noticed": "The judge named the step, but did not fail the copy.",
    "elsewhere": "The judge failed the copy, but did not single out the step.",
    "flipped": "The judge's decision is not the one that it made on the original.",
    "unjudged": "The judge gave no verdict.",
    "caught": "The judge failed the copy, and named the step.",
    "held": "The judge made the same decision as on the original.",
}
"""In the order in which the page lists them."""
_CAVEAT = "Planted faults are easier than natural ones, so a probe is no calibration."
_COLOURS = {"passed": "green", "failed": "red", "inconclusive": "yellow"}
_MOST_COPIES, _MOST_MISSES = 200, 5


def write_probe_report(probe: Probe, originals: StoredRun, copies: StoredRun, path: Path) -> None:
    shown = _worst_first(probe)[:_MOST_COPIES]
    marked = Axis(PERCENT.ticks, wording.percent, wording.percent, probe.mark)

    def timeline(copy: ChangedCopy) -> Timeline:
        result = copies[copy.id].model_copy(update={"findings": []})  # the judge saw none
        return Timeline(copies.traces[copy.id], result, next(iter(copy.steps), None), whole=False)

    def points(rates: dict[str, Estimate], axis: Axis) -> list[Point]:
        return [Point(wording.words(name), each, axis) for name, each in rates.items()]

    page = templates().get_template("probe.html")
    html = page.render(
        probe=probe,
        caught=Point("caught", probe.caught, Axis((0, 1), wording.percent, mark=probe.mark)),
        faults=points(probe.faults, marked),
        positions=points(dict(probe.positions.items()), marked),
        harmless=points(probe.harmless, PERCENT),
        lines=list(_details(probe)),
        caveat=_CAVEAT,
        outcomes=_OUTCOMES,
        quote=shlex.quote,
        shown=shown,
        timeline=timeline,
        originals=originals,
        style=asset("figures.css") + asset("page.css"),
    )
    write_text(path, wording.printable(html))


def show_probe(probe: Probe, console: Console) -> None:
    """Print the rates, the first misses and the notes, and last the result."""
    for title, rates in (
        ("Faults caught", probe.faults),
        ("Caught by position", probe.positions),
        ("Decisions flipped", probe.harmless),
    ):
        if rates:
            rows = [(name, wording.rate(each), each.n) for name, each in rates.items()]
            console.print(table(title, "Share (95% interval)", "n", rows=rows), "")
    for line in _details(probe):
        console.print(plain(line))
    wrong = [c for c in _worst_first(probe) if c.outcome not in ("caught", "held", "unjudged")]
    lines = [f"{c.id}, {c.outcome}: {shorten(c.change, 200)}" for c in wrong[:_MOST_MISSES]]
    show_list(console, f"Not caught, or flipped ({len(lines)} of {len(wrong):,})", lines)
    errors = [f"{count(n, 'trace')}: {shorten(cause, 400)}" for cause, n in probe.errors.items()]
    show_list(console, "Unjudged", wording.first_lines(errors), "bold yellow")
    show_notices(probe.notices[: wording.MOST_LINES], console)
    show_list(console, "Notes", wording.first_lines(probe.notes))
    show_spend(probe.spend, console)
    console.print("", plain(probe, f"bold {_COLOURS[probe.status]}"), _CAVEAT, sep="\n")


def show_probes(probes: Sequence[Probe], console: Console) -> None:
    """A column for each probe. Judges pass different traces, so one row has the shared faults."""
    judged = [
        {c.id: c.outcome for c in p.copies if c.steps and c.outcome != "unjudged"} for p in probes
    ]
    shared = set(judged[0]).intersection(*judged)

    def rows_of(title: str, rates: Callable[[Probe], dict[str, Estimate]]) -> Iterator[list[str]]:
        for name in dict.fromkeys(name for probe in probes for name in rates(probe)):
            yield [f"{title}{name}", *(_cell(rates(probe).get(name)) for probe in probes)]

    rows = [
        ["Result", *(f"{p.status} at {wording.percent(p.mark)}" for p in probes)],
        ["1,000 traces cost", *map(_price, probes)],
        [
            "Traces passed",
            *(f"{p.originals.get('passed', 0)} of {sum(p.originals.values())}" for p in probes),
        ],
        ["Caught", *(_cell(probe.caught) for probe in probes)],
        [
            "  of the same faults",
            *(f"{sum(own[id] == 'caught' for id in shared)} of {len(shared)}" for own in judged),
        ],
        *rows_of("  ", lambda probe: probe.faults),
        *rows_of("  ", lambda probe: dict(probe.positions.items())),
        *rows_of("Flips: ", lambda probe: probe.harmless),
    ]
    console.print(table("", *(probe.judge for probe in probes), rows=rows), "")
    if not shared:
        console.print("They have no fault in common. Use the same traces, size and seed.")
    console.print(_CAVEAT)


def _cell(rate: Estimate | None) -> str:
    return f"{wording.rate(rate)}, n={rate.n:,}" if rate else "not measured"


def _price(probe: Probe) -> str:
    if probe.cost_per_trace is None:
        return "unknown"
    return f"${1000 * probe.cost_per_trace:,.2f}{' by batch' * probe.by_batch}"


def _worst_first(probe: Probe) -> list[ChangedCopy]:
    return sorted(probe.copies, key=lambda copy: list(_OUTCOMES).index(copy.outcome))


def _details(probe: Probe) -> Iterator[str]:
    """What the rates rest on, and what they leave out."""
    views = ", ".join(f"{n:,} {view}" for view, n in probe.originals.items())
    yield f"The model alone, on {count(sum(probe.originals.values()), 'unchanged trace')}: {views}."
    if noticed := sum(copy.outcome == "noticed" for copy in probe.copies):
        yield f"It named the step of {count(noticed, 'more fault')}, but did not fail the copy."
    if skipped := ", ".join(f"{kind} {n:,}" for kind, n in probe.skipped.items() if n):
        yield f"Traces with no place for a change: {skipped}."
    unmeasured = [kind for kind in probe.skipped if kind not in probe.faults | probe.harmless]
    if unmeasured and probe.caught:
        yield f"Not measured: {', '.join(unmeasured)}."
    if probe.cost_per_trace is not None:
        yield f"Judging 1,000 such traces costs about {_price(probe)}."
