"""`judgekit batch`."""

from pathlib import Path
from typing import Annotated

import typer

from judgekit.cli._console import Exit, stdout
from judgekit.cli._flags import RunFlags, with_run_flags
from judgekit.cli._run import conclude
from judgekit.formats import load_traces
from judgekit.pipeline import batch_round
from judgekit.report import plain, show_list, show_spend
from judgekit.schema import RULES_JUDGE, InputError, count

_MOST_LINES = 10


@with_run_flags
def batch(
    flags: RunFlags,
    answers: Annotated[
        list[Path] | None,
        typer.Option(help="An output or error file from the provider. Repeatable.", metavar="FILE"),
    ] = None,
) -> None:
    """Run by batch files, at half the price: write the requests, then import their answers."""
    if {flags.judge, flags.second_judge} <= {None, RULES_JUDGE}:
        raise InputError("a batch is for a model. Name one with --judge.")
    traces = load_traces(flags.traces, format=flags.format)
    done = batch_round(traces, answers or [], **flags.arguments())
    console = stdout()
    missing = [f"no line answers the request {custom_id}." for custom_id in done.missing]
    faults = {"Failed": done.failed, "Missing": missing, "Unknown": done.unknown}
    if done.repeated:
        console.print("Those answers are of an earlier round, and were imported before.")
    elif answers:
        counts = ", ".join(f"{len(lines):,} {kind.lower()}" for kind, lines in faults.items())
        console.print(plain(f"Imported {count(done.imported, 'answer')}; {counts}.", "bold"))
    for kind, lines in faults.items():
        more = [f"and {len(lines) - _MOST_LINES:,} more."] * (len(lines) > _MOST_LINES)
        show_list(console, kind, lines[:_MOST_LINES] + more, "bold yellow")
    if not done.requests:
        conclude(done.run, flags)
    show_spend(done.run.summary.spend, console)
    pending = sum(result.status == "pending" for result in done.run)
    console.print(plain(f"Pending: {pending:,} of {count(len(done.run), 'trace')}.", "bold"))
    for path, requests in done.requests.items():
        console.print(plain(f"  {path}: {count(requests, 'request')}"), soft_wrap=True)
    step = "If you have not yet, submit those" if done.repeated else "Submit those"
    console.print(f"{step}, then run this command again with --answers FILE.")
    raise typer.Exit(Exit.INCOMPLETE)
