"""`judgekit show`."""

from typing import Annotated

import typer

from judgekit.cli import _options as options
from judgekit.cli._console import stdout
from judgekit.pipeline import load_run
from judgekit.report import show_trace, table
from judgekit.schema import Result, shorten


def show(
    run: options.RunFolder,
    trace_id: Annotated[str | None, typer.Argument(help="Without it, list the traces.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Do not shorten long steps.")] = False,
) -> None:
    """Print one trace by segment, with its deductions beside the steps."""
    loaded = load_run(run)
    if trace_id is None:
        stdout().print(table("Trace", "Decision", "Score", "Why", rows=map(_row, loaded)))
    else:
        result = loaded[trace_id]
        show_trace(loaded.traces[trace_id], result, stdout(), full)


def _row(result: Result) -> tuple[str, ...]:
    score = "" if result.score is None else f"{result.score:.1f}"
    why = result.problem.reason if result.problem else result.error or ""
    return result.trace_id, result.decision, score, shorten(why, 120)
