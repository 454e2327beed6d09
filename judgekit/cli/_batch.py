"""`judgekit batch`."""

from pathlib import Path
from typing import Annotated

import typer

from judgekit.cli._console import Exit, stdout
from judgekit.cli._flags import RunFlags, with_run_flags
from judgekit.cli._run import conclude
from judgekit.formats import load_traces
from judgekit.pipeline import batch_round
from judgekit.report import count, plain, show_list
from judgekit.schema import RULES_JUDGE, InputError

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
    faults = {"Failed": done.failed, "Missing": done.missing, "Unknown": done.unknown}
    if answers:
        counts = ", ".join(f"{len(lines):,} {kind.lower()}" for kind, lines in faults.items())
        console.print(plain(f"Imported {count(done.imported, 'answer')}; {counts}.", "bold"))
    for kind, lines in faults.items():
        more = [f"and {len(lines) - _MOST_LINES:,} more."] * (len(lines) > _MOST_LINES)
        show_list(console, kind, lines[:_MOST_LINES] + more, "bold yellow")
    if not done.requests:
        conclude(done.run, flags)
    pending = sum(result.status == "pending" for result in done.run)
    console.print(plain(f"Pending: {pending:,} of {count(len(done.run), 'trace')}.", "bold"))
    for path, requests in done.requests.items():
        console.print(plain(f"  {path}: {count(requests, 'request')}"), soft_wrap=True)
    console.print("Submit those, then run this command again with --answers FILE.")
    raise typer.Exit(Exit.INCOMPLETE)
