"""`judgekit run`."""

from typing import Annotated, Any, NoReturn

import typer
from rich.progress import MofNCompleteColumn, Progress

from judgekit import pipeline
from judgekit.cli._console import Exit, stderr, stdout
from judgekit.cli._flags import RunFlags, with_run_flags
from judgekit.cli._options import COST, PACE, Concurrency, switch
from judgekit.formats import Traces, load_traces
from judgekit.pipeline import Run, evaluate
from judgekit.report import plain, show_forecast, show_summary
from judgekit.schema import RULES_JUDGE, InputError, Summary
from judgekit.store import REPORT


@with_run_flags
def run(
    flags: RunFlags,
    dry_run: Annotated[
        bool, switch("--dry-run", "Estimate requests, tokens and price. Call no model.")
    ] = False,
    max_cost: Annotated[float | None, COST("Stop before spending more.", "DOLLARS")] = None,
    offline: Annotated[bool, switch("--offline", "Answer from the cache alone.")] = False,
    concurrency: Concurrency = 8,
    requests_per_minute: Annotated[
        float | None, PACE("The first judge's limit, to stay under.", "N")
    ] = None,
    tokens_per_minute: Annotated[float | None, PACE("The same, for tokens.", "N")] = None,
    timeout: Annotated[float, PACE("The longest wait for one reply.", "SECONDS")] = 180,
    retries: Annotated[int, PACE("Further tries after a fault that can pass.", "N")] = 7,
    workers: Annotated[int | None, PACE("Use so many local Dask processes.", "N")] = None,
    scheduler: Annotated[str | None, PACE("Use a Dask cluster.", "ADDRESS")] = None,
) -> None:
    """Judge traces: by rules, and with --judge by a model too."""
    limits = {"requests_per_minute": requests_per_minute, "tokens_per_minute": tokens_per_minute}
    arguments = flags.arguments(limits, concurrency=concurrency, timeout=timeout, retries=retries)
    arguments.update(max_cost=max_cost, offline=offline, workers=workers, scheduler=scheduler)
    traces = load_traces(flags.traces, format=flags.format)
    if dry_run:
        show_forecast(pipeline.dry_run(traces, **arguments), traces.notices, stdout())
        return
    try:
        finished = evaluate_with_progress(traces, **arguments)
    except KeyboardInterrupt:
        stderr().print("Stopped. What was answered is kept: the same command goes on from here.")
        raise typer.Exit(Exit.INTERRUPTED) from None
    conclude(finished, flags)


def conclude(finished: Run, flags: RunFlags) -> NoReturn:
    console = stdout()
    show_summary(finished.summary, console)
    console.print(plain(f"\nThe report: {flags.out / REPORT}"), soft_wrap=True)
    console.print(plain(f"One trace: judgekit show {flags.out} TRACE_ID"), soft_wrap=True)
    if finished.summary.needs_review:
        console.print(plain(f"The traces in doubt: judgekit review {flags.out}"), soft_wrap=True)
    raise typer.Exit(exit_code(finished.summary, flags.fail_on))


def evaluate_with_progress(traces: Traces, **arguments: Any) -> Run:
    console = stderr()
    if not console.is_terminal:
        return evaluate(traces, **arguments)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, transient=True) as progress:
        bar = progress.add_task("Reading", total=None)
        is_partial = arguments.get("level") == "thread" or arguments.get("tags")
        total = None if is_partial else len(traces)
        progress.update(bar, description="Judging", total=total)
        return evaluate(traces, on_result=lambda _: progress.advance(bar), **arguments)


def exit_code(summary: Summary, fail_on: str | None = None) -> Exit:
    """What could not be checked counts against `fail_on`, as it may hide a veto or a failure."""
    if fail_on == "veto" and not summary.has_safety_rule:
        raise InputError(
            "--fail-on veto is given, but no safety rule is declared, so nothing can be vetoed. "
            "Declare one in the suite: judgekit init TRACES drafts it."
        )
    if fail_on == "veto" and (summary.vetoed or summary.safety_unchecked):
        return Exit.CHECK_FAILED
    if fail_on == "failure" and (summary.failed or summary.unchecked):
        return Exit.CHECK_FAILED
    if not summary.complete:
        return Exit.INCOMPLETE
    if fail_on == "failure" and not (summary.outcome_rate or summary.process_rate):
        raise InputError(
            "--fail-on failure is given, but nothing could fail a trace. "
            "Give cases, declare a rule or add --judge MODEL."
        )
    # Rules that check the process alone leave every trace undecided, and that is no gap.
    is_partly_decided = summary.undecided and (summary.outcome_rate or summary.judge != RULES_JUDGE)
    return Exit.INCOMPLETE if fail_on == "failure" and is_partly_decided else Exit.DONE
