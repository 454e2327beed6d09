"""What the commands print: a summary, a calibration, a cross-check and a comparison."""

from collections.abc import Iterable, Mapping

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from judgekit.report import _wording as wording
from judgekit.report._overview import Overview
from judgekit.schema import (
    Calibration,
    Comparison,
    Crosscheck,
    FieldAgreement,
    FieldCalibration,
    FieldCrosscheck,
    Notice,
    ProblemCluster,
    Spend,
    Summary,
    count,
    differing_views,
    shorten,
    some,
)
from judgekit.store import StoredRun

_MOST_PROBLEMS, _MOST_TRACES, _MOST_CLASSES = 5, 5, 7
_VERDICT_COLOUR = {"ok": "green", "alert": "yellow", "regression": "red", "inconclusive": "red"}

_Fields = Mapping[str, FieldCalibration | FieldCrosscheck]


def plain(text: object, style: str = "") -> Text:
    """Users' text, which rich must not read as markup."""
    return Text(wording.printable(str(text)), style)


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


def show_summary(summary: Summary, console: Console) -> None:
    """What could not be judged comes first if it is most of the run, and otherwise last."""
    leads_with_gaps = wording.judged_little(summary)
    if leads_with_gaps:
        console.print(plain(f"{wording.gaps_title(summary)}.", "bold yellow"))
        _show_gaps(summary, console)
        console.print()
    console.print(plain(wording.headline(summary), "bold"))
    if sample := wording.sample(summary):
        console.print(plain(sample, "yellow"))
    console.print(plain(wording.pass_rate(summary)))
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
    if any(problem.cause for problem in summary.problems):
        _show_causes(summary.problems, console)
    elif summary.problems:
        rows = [
            (p.priority, p.title, p.traces, _example(p.example_trace, p.example_step), p.fix)
            for p in summary.problems[:_MOST_PROBLEMS]
        ]
        console.print("", table("Priority", "Problem", "Traces", "Example", "Fix", rows=rows))
    if summary.advice:
        advised = [
            (a.title, a.traces, _example(a.example_trace, a.example_step), a.fix)
            for a in summary.advice
        ]
        console.print("", table("Advice", "Traces", "Example", "Fix", rows=advised))
    if not leads_with_gaps:
        _show_gaps(summary, console)
    show_notices(summary.notices, console, shortened=True)
    show_list(console, "Notes", summary.notes)
    show_spend(summary.spend, console)


def show_overview(run: StoredRun, console: Console) -> None:
    """What the report's first screen says."""
    overview, summary = Overview(run), run.summary
    trust = overview.trust
    rows = {
        "Pass rate": wording.rate(summary.pass_rate),
        "Safety": f"{len(summary.vetoed):,} vetoed: {some(summary.vetoed)}"
        if summary.vetoed
        else wording.safety_gap(summary) or "no veto",
        "Trust": f"Judge {trust.status}: {trust.why}. {overview.with_rules or ''}",
        "Cross-check": overview.second_opinion,
        "Fix first": "\n".join(
            f"{shorten(it.title, 120)} ({count(it.traces, 'trace')})" for it in summary.problems[:3]
        ),
        "Not judged": next(iter(summary.errors), None),
    }
    grid = Table.grid(padding=(0, 2))
    for title, text in rows.items():
        if text:
            grid.add_row(plain(title, "cyan"), plain(text))
    console.print(plain(wording.headline(summary), "bold"))
    if trust.warning:
        console.print(plain(trust.warning, "yellow"))
    console.print("", grid)


def _show_causes(problems: list[ProblemCluster], console: Console) -> None:
    """A list for each, as a definition and quotes are too long for a table."""
    for rank, problem in enumerate(problems[:_MOST_PROBLEMS], 1):
        examples = [
            f'{_example(it.trace_id, it.step)}: "{shorten(it.quote, 160)}"'
            for it in problem.examples
        ]
        where = _example(problem.example_trace, problem.example_step)
        lines = [
            f"{wording.failures(problem)}; priority {problem.priority}.",
            *filter(None, [problem.definition]),
            *(examples or [f"{where}: {shorten(problem.example, 240)}"]),
            f"Fix: {problem.fix}",
        ]
        show_list(console, f"Problem {rank}: {problem.title}", lines)
    if rest := problems[_MOST_PROBLEMS:]:
        console.print(f"\nThe report has {count(len(rest), 'more problem')}.")


def _show_trust(summary: Summary, console: Console) -> None:
    if trust := summary.trust:
        for field, rate in trust.corrected_rates.items():
            console.print(
                plain(f"Corrected by labels, {wording.words(field)}: {wording.rate(rate)}.")
            )
        console.print(plain(trust, "" if trust.acceptable and not trust.warning else "yellow"))
    if summary.crosscheck and summary.crosscheck.compared:
        console.print(plain(summary.crosscheck.headline()))
    if summary.repeat_spread:
        spread = wording.mean(summary.repeat_spread)
        console.print(plain(f"Between repeats, a trace's score spreads by {spread} on average."))


def _show_figures(summary: Summary, console: Console) -> None:
    rates = {"Outcome passed": summary.outcome_rate} | wording.process_rate(summary)
    rates |= wording.trial_rates(summary)
    means = {"Score, 0-5": summary.score} | {f"  {n}": e for n, e in summary.dimensions.items()}
    rows = [(name, wording.rate(each), each.n) for name, each in rates.items() if each]
    rows += [(name, wording.mean(each), each.n) for name, each in means.items() if each]
    if rows:
        console.print("", table("", "Estimate (95% interval)", "n", rows=rows))
    if caveat := wording.process_caveat(summary):
        console.print(caveat)
    if items := [
        (shorten(each.item, 200), wording.rate(each.pass_rate), wording.item_counts(each))
        for each in summary.checklist[: wording.MOST_LINES]
    ]:
        console.print("", table("Checklist", "Met (95% interval)", "Traces", rows=items))
        if more := wording.more_items(summary, len(items)):
            console.print(more)


def _show_gaps(summary: Summary, console: Console) -> None:
    for title, causes in (("Unjudged", summary.errors), ("Not checked", summary.unchecked)):
        lines = [f"{count(n, 'trace')}: {shorten(cause, 400)}" for cause, n in causes.items()]
        show_list(console, title, lines[: wording.MOST_LINES], "bold yellow")
    show_list(console, "To judge more", summary.gaps)


def _example(trace_id: str, step: int | None) -> str:
    return f"{trace_id}, step {step}" if step else trace_id


def show_notices(notices: list[Notice], console: Console, shortened: bool = False) -> None:
    for title, unreadable in (("Unreadable or incomplete", True), ("About the input", False)):
        lines = [str(notice) for notice in notices if notice.unreadable == unreadable]
        if shortened:
            lines = wording.first_lines(lines, "more are in summary.json")
        show_list(console, title, lines, "bold yellow" if unreadable else "bold")


def show_spend(spend: Spend, console: Console) -> None:
    if spend.requests or spend.cached_answers:
        console.print("", plain(wording.spend(spend)), sep="\n")


def show_estimate(
    spend: Spend, notices: list[Notice], console: Console, can_batch: bool = False
) -> None:
    cost = "The price is unknown: give --price IN OUT, or --second-price for a second judge."
    if spend.cost is not None:
        batch = ", or half of that as a batch" if can_batch else ""
        cost = f"About ${spend.cost:,.{2 if spend.cost >= 1 else 4}f}{batch}."
    cached = count(spend.cached_answers, "answer")
    console.print(plain(f"{count(spend.requests, 'request')} to make; {cached} cached.", "bold"))
    if spend.requests:
        console.print(f"About {spend.input_tokens:,} tokens in and {spend.output_tokens:,} out.")
        console.print(cost)
        console.print("This does not include reasoning tokens, or retries after an invalid answer.")
    show_notices(notices, console, shortened=True)


def show_calibration(
    calibration: Calibration, console: Console, all_disputes: bool = False
) -> None:
    """Print each field, the largest differences and the notes, and last the result."""
    _show_agreement(calibration, ("labels", "judge"), calibration.mark, console)
    if disputes := calibration.disputes[: None if all_disputes else _MOST_TRACES]:
        shown_of = f"{len(disputes)} of {calibration.disputed}"
        _show_line(console, f"Where judge and labels differ most ({shown_of} traces)", "bold")
        for dispute in disputes:
            _show_line(console, dispute.trace_id, "cyan", indent=2)
            for difference in dispute.differences:
                _show_line(console, difference, indent=4)
            for who, texts in (("Judge", dispute.judge_reasons), ("Rater", dispute.notes)):
                for text in texts:
                    _show_line(console, f"{who}: {text}", "dim", indent=4)
        console.print()
    for note in [*calibration.findings(), *calibration.comparison(), *calibration.notes]:
        _show_line(console, note)
    for warning in calibration.warnings:
        _show_line(console, f"Warning: {warning}", "yellow")
    _show_line(console, calibration.headline(), f"bold {_colour(calibration)}")


def show_crosscheck(check: Crosscheck, console: Console) -> None:
    """Print each field, the largest differences and the notes, and last the result."""
    _show_agreement(check, ("A", "B"), None, console)
    if shown := check.disagreements[:_MOST_TRACES]:
        shown_of = f"{len(shown)} of {len(check.disagreements)} traces; --json lists all"
        _show_line(console, f"Where they differ most ({shown_of})", "bold")
        for trace_id in shown:
            _show_line(console, trace_id, "cyan", indent=2)
            for difference in check.reasons[trace_id]:
                _show_line(console, difference, indent=4)
        console.print()
    for note in check.notes:
        _show_line(console, note)
    _show_line(console, check.headline(), "bold")


def _show_agreement(
    measured: Calibration | Crosscheck, axes: tuple[str, str], mark: float | None, console: Console
) -> None:
    combined: _Fields = measured.fields
    judge_alone = differing_views(combined, measured.judge_fields)
    if judge_alone:
        _show_line(console, "Rules and judge combined", "bold underline")
    _show_fields(combined, axes, mark, console)
    if judge_alone:
        _show_line(console, "The judge alone, where that differs", "bold underline")
        _show_fields(judge_alone, axes, mark, console)
    if rare := wording.first_lines(wording.rare_items(measured)):
        show_list(console, wording.RARE_ITEMS, rare)
        console.print()


def _show_fields(
    fields: _Fields, axes: tuple[str, str], mark: float | None, console: Console
) -> None:
    for name, field in fields.items():
        weighted = "weighted " if field.kind == "score" else ""
        figure = field.figure_beside(mark)
        line = _one_line(name, "bold") + Text(f": {weighted}kappa {figure}, n={field.n}", "none")
        if isinstance(field, FieldCalibration):
            line += Text(", ") + Text(field.standing, _colour(field))
        console.print(line)
        for detail in field.details():
            _show_line(console, detail, indent=2)
        if field.n and field.kind != "step" and len(field.classes) <= _MOST_CLASSES:
            console.print(Padding.indent(_confusion(field, axes), 2))
        console.print()


def _confusion(field: FieldAgreement, axes: tuple[str, str]) -> Table:
    grid = Table(box=None, pad_edge=False, header_style="dim")
    grid.add_column(f"{axes[0]} \\ {axes[1]}", style="dim")
    for name in field.classes:
        grid.add_column(_one_line(name), justify="right", overflow="fold")
    for row, (name, counts) in enumerate(zip(field.classes, field.confusion, strict=True)):
        cells = (Text(str(n), "bold" if row == column else "") for column, n in enumerate(counts))
        grid.add_row(_one_line(name), *cells)
    return grid


def _colour(result: Calibration | FieldCalibration) -> str:
    return "yellow" if result.provisional else "green" if result.acceptable else "red"


def _show_line(console: Console, text: str, style: str = "", indent: int = 0) -> None:
    line = _one_line(text, style)
    console.print(Padding.indent(line, indent) if indent else line)


def _one_line(text: str, style: str = "") -> Text:
    """Text on one line. Its style does not spread to text that is appended."""
    return Text.assemble(plain(" ".join(text.splitlines()), style))


def show_comparison(comparison: Comparison, console: Console) -> None:
    console.print(plain(comparison.headline(), f"bold {_VERDICT_COLOUR[comparison.verdict]}"))
    for line in wording.comparison_intro(comparison):
        console.print(plain(line))
    for title, lines in wording.comparison_blockers(comparison).items():
        show_list(console, title, lines)
    if metrics := comparison.metrics:
        rows = [(_indented(name), *wording.change_cells(name, comparison)) for name in metrics]
        grid = table(*wording.CHANGE_HEADINGS, rows=rows)
        grid.padding = (0, 1, 0, 0)  # to fit the 80 columns of a CI log
        console.print("", grid)
    for title, lines in wording.comparison_details(comparison).items():
        show_list(console, title, lines)
    if accepted := wording.acceptance(comparison):
        console.print("", plain(accepted, "bold green"), sep="\n")


def _indented(name: str) -> str:
    """A dimension is indented under the score."""
    return f" {name.removeprefix('scores.')}" if name.startswith("scores.") else name
