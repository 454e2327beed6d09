"""A run's summary in the terminal."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from judgekit.report import _words as say
from judgekit.schema import Notice, Spend, Summary, count, shorten, some

_MOST_LINES = 10
_MOST_PROBLEMS = 5


def plain(text: object, style: str = "") -> Text:
    """Users' text, which rich must not read as markup."""
    return Text(say.printable(str(text)), style)


def table(*headings: str, rows: Iterable[Iterable[object]]) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="bold")
    for heading in headings:
        grid.add_column(plain(heading), overflow="fold")
    for row in rows:
        grid.add_row(*map(plain, row))
    return grid


def show_list(console: Console, title: str, lines: list[str], style: str = "bold") -> None:
    if lines:
        bullets = Table.grid(padding=(0, 1))
        bullets.add_column()
        bullets.add_column(overflow="fold")
        for line in lines:
            bullets.add_row(" -", plain(line))
        console.print("", plain(title, style), bullets, sep="\n")


def show_notices(notices: list[Notice], console: Console, most: int | None = None) -> None:
    for title, unreadable in (("Unreadable or incomplete", True), ("About the input", False)):
        lines = [str(notice) for notice in notices if notice.unreadable == unreadable]
        if most and len(lines) > most:
            lines[most:] = [f"{len(lines) - most:,} more are in summary.json."]
        show_list(console, title, lines, "bold yellow" if unreadable else "bold")


def show_summary(summary: Summary, console: Console) -> None:
    """What could not be judged comes first where that is most of it, and last otherwise."""
    leads_with_gaps = say.judged_little(summary)
    if leads_with_gaps:
        console.print(plain(f"{say.caution(summary)}.", "bold yellow"))
        _show_gaps(summary, console)
        console.print()
    console.print(plain(say.headline(summary), "bold"))
    console.print(plain(say.pass_rate(summary)))
    if summary.vetoed:
        vetoed = f"Safety veto on {count(len(summary.vetoed), 'trace')}"
        console.print(plain(f"{vetoed}: {some(summary.vetoed)}.", "bold red"))
    if unchecked := summary.safety_unchecked:
        line = f"Safety not checked on {count(len(unchecked), 'trace')}: {some(unchecked)}."
        console.print(plain(line, "bold yellow"))
    if summary.needs_review:
        console.print(plain(f"In need of review: {count(summary.needs_review, 'trace')}."))
    _show_trust(summary, console)
    _show_figures(summary, console)
    if summary.problems:
        rows = [
            (p.priority, p.title, p.traces, _example(p.example_trace, p.example_step), p.fix)
            for p in summary.problems[:_MOST_PROBLEMS]
        ]
        console.print("", table("Priority", "Problem", "Traces", "Example", "Fix", rows=rows))
    if not leads_with_gaps:
        _show_gaps(summary, console)
    show_notices(summary.notices, console, most=_MOST_LINES)
    show_list(console, "Notes", summary.notes)
    show_spend(summary.spend, console)


def show_spend(spend: Spend, console: Console) -> None:
    if spend.requests or spend.cached_answers:
        console.print("", plain(say.spend(spend)), sep="\n")


def show_forecast(spend: Spend, notices: list[Notice], console: Console) -> None:
    cost = "The price is unknown: give --price IN OUT, or --second-price for a second judge."
    if spend.cost is not None:
        cost = f"About ${spend.cost:,.{2 if spend.cost >= 1 else 4}f}, or half of that as a batch."
    cached = count(spend.cached_answers, "answer")
    console.print(plain(f"{count(spend.requests, 'request')} to make; {cached} cached.", "bold"))
    if spend.requests:
        console.print(f"About {spend.input_tokens:,} tokens in and {spend.output_tokens:,} out.")
        console.print(cost)
        console.print("Reasoning tokens, and asking again after a faulty answer, come on top.")
    show_notices(notices, console, most=_MOST_LINES)


def _show_trust(summary: Summary, console: Console) -> None:
    if trust := summary.trust:
        for field, rate in trust.corrected_rates.items():
            console.print(plain(f"Corrected by labels, {say.words(field)}: {say.rate(rate)}."))
        console.print(plain(trust, "" if trust.acceptable and not trust.warning else "yellow"))
    if summary.crosscheck and summary.crosscheck.compared:
        console.print(plain(summary.crosscheck.headline()))
    if summary.repeat_spread:
        spread = say.mean(summary.repeat_spread)
        console.print(plain(f"Between repeats, a trace's score spreads by {spread} on average."))


def _show_figures(summary: Summary, console: Console) -> None:
    rates = {"Outcome passed": summary.outcome_rate, "Process passed": summary.process_rate}
    rates |= say.trial_rates(summary)
    means = {"Score, 0-5": summary.score} | {f"  {n}": e for n, e in summary.dimensions.items()}
    rows = [(name, say.rate(each), each.n) for name, each in rates.items() if each]
    rows += [(name, say.mean(each), each.n) for name, each in means.items() if each]
    if rows:
        console.print("", table("", "Estimate (95% interval)", "n", rows=rows))


def _show_gaps(summary: Summary, console: Console) -> None:
    for title, causes in (("Unjudged", summary.errors), ("Not checked", summary.unchecked)):
        lines = [f"{count(n, 'trace')}: {shorten(cause, 400)}" for cause, n in causes.items()]
        show_list(console, title, lines[:_MOST_LINES], "bold yellow")
    show_list(console, "To judge more", summary.gaps)


def _example(trace_id: str, step: int | None) -> str:
    return f"{trace_id}, step {step}" if step else trace_id
