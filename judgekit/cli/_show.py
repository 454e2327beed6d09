"""`judgekit show`."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated

import typer

from judgekit.cli import _options as options
from judgekit.cli._console import stderr, stdout
from judgekit.pipeline import load_run
from judgekit.report import plain, show_trace, table
from judgekit.schema import InputError, Result, shorten
from judgekit.store import outdated_note, reviewed_decisions


def show(
    run: options.RunFolder,
    trace_id: Annotated[str | None, typer.Argument(help="Without it, list the traces.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Do not shorten long steps.")] = False,
) -> None:
    """List a run's traces, or print one with its deductions beside the steps."""
    loaded = load_run(run)
    final = _final_decisions(run, loaded.results)
    if trace_id is None:
        decisions = ("Judge", "People") if final else ("Decision",)
        rows = (_row(result, final) for result in loaded)
        stdout().print(table("Trace", *decisions, "Score", "Why", rows=rows))
    else:
        result = loaded[trace_id]
        show_trace(loaded.traces[trace_id], result, stdout(), full)
        if decision := final.get(trace_id):
            both = f"Final decision, by people: {decision}. The judge's: {result.decision}."
            stdout().print(plain(both, "bold"))


def _final_decisions(run: Path, ids: Collection[str]) -> dict[str, str]:
    try:
        if note := outdated_note(run):
            stderr().print(plain(note, "yellow"), soft_wrap=True)
        decisions = reviewed_decisions(run, ids)
        return {key: "passed" if yes else "failed" for key, yes in decisions.items()}
    except InputError as error:  # a slip in a sheet must not hide the run
        stderr().print(
            plain(f"People's decisions are not shown. {error}", "yellow"), soft_wrap=True
        )
        return {}


def _row(result: Result, final: dict[str, str]) -> tuple[str, ...]:
    score = "" if result.score is None else f"{result.score:.1f}"
    why = result.problem.reason if result.problem else result.error or ""
    if result.needs_review and result.trace_id not in final:
        why = f"In need of review: {' '.join(result.review_reasons)} {why}"
    people = [final.get(result.trace_id, "")] if final else []
    return result.trace_id, result.decision, *people, score, shorten(why, 120)
