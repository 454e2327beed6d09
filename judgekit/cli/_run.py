"""The commands that judge traces: `run` and `batch`."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn

import typer
from rich.progress import MofNCompleteColumn, Progress

from judgekit import pipeline
from judgekit.cli import _common as common
from judgekit.cli._common import (
    COST,
    RELIABILITY,
    SPEED,
    Exit,
    echo,
    key_values,
    option,
    stderr,
    stdout,
    switch,
)
from judgekit.cli._flags import JudgeFlags, LimitFlags, Price, named, with_flag_groups
from judgekit.formats import Traces, load_traces
from judgekit.llm import key_in, parse_options, shareable
from judgekit.pipeline import Run, batch_round, evaluate
from judgekit.report import first_lines, show_list, show_spend, show_summary
from judgekit.schema import InputError, Summary, count
from judgekit.store import REPORT


@dataclass(frozen=True)
class RunFlags:
    """The flags that `run` and `batch` share."""

    traces: common.TracePaths
    out: Annotated[Path, option("DIR", "The run folder to write.")]
    suite: Annotated[Path | None, option("FILE", "A YAML file of rules and cases.")] = None
    cases: Annotated[Path | None, option("FILE", "Cases to use instead of the suite's.")] = None
    rubric: Annotated[
        str | None, option("NAME", "A built-in rubric, such as support or coding, or a YAML file.")
    ] = None
    format: common.Format = None
    level: Annotated[
        Literal["trace", "thread"], option(None, "Judge single traces, or whole conversations.")
    ] = "trace"
    tag: Annotated[
        list[str] | None, option("TAG", "Judge only the cases with this tag. Repeatable.")
    ] = None
    fail_on: Annotated[
        Literal["veto", "failure"] | None,
        option(None, "Exit with 1 if one is found, or if a check for it could not be made."),
    ] = None
    causes: Annotated[
        Path | None, option("FILE", "An earlier run's causes.yaml, to count failures under.")
    ] = None
    overwrite: common.Overwrite = False

    second_judge: Annotated[
        str | None, option("MODEL", "A second model, to check the first.", RELIABILITY)
    ] = None
    second_api_base: Annotated[
        str | None, option("URL", "Address of the second model's server.", RELIABILITY)
    ] = None
    second_api_key_env: Annotated[
        str | None, option("NAME", "Environment variable that holds its API key.", RELIABILITY)
    ] = None
    second_options: Annotated[
        common.Options,
        key_values(
            "--second-option", "For the second judge, in place of every --option.", RELIABILITY
        ),
    ] = None
    cross_check: Annotated[
        float | None,
        option("SHARE", "Share of traces for the second judge, 0 to 1. Default: 0.1.", RELIABILITY),
    ] = None
    repeats: Annotated[
        int, option("N", "Judge each trace N times, and take the median.", RELIABILITY)
    ] = 1
    calibration: Annotated[
        Path | None, option("PATH", "This judge's calibration, or a run that has it.", RELIABILITY)
    ] = None
    probe: Annotated[
        Path | None, option("DIR", "This judge's probe, for the trust card.", RELIABILITY)
    ] = None

    second_price: Annotated[Price, option("IN OUT", "Price of the second judge.", COST)] = None
    sample: Annotated[
        float, option("SHARE", "Judge only this random share of the traces, such as 0.1.", COST)
    ] = 1
    skip_failed: Annotated[
        bool, switch("--skip-failed", "Do not send a trace to the model if rules failed it.", COST)
    ] = False
    no_causes: Annotated[
        bool, switch("--no-causes", "Do not ask the model for the failures' causes.", COST)
    ] = False

    def arguments(self, judge: JudgeFlags, limits: LimitFlags) -> dict[str, Any]:
        """The arguments of `evaluate`."""
        for flag, value in (
            ("--cross-check", self.cross_check),
            ("--second-price", self.second_price),
            ("--second-api-key-env", self.second_api_key_env),
            ("--second-option", self.second_options or None),
        ):
            if value is not None and not self.second_judge:
                raise InputError(f"{flag} is given, but no model. Name one with --second-judge.")
        arguments = named(
            self, "out suite cases rubric level overwrite repeats calibration probe skip_failed"
        )
        if self.causes and self.no_causes:
            raise InputError("give --causes or --no-causes, not both.")
        arguments["causes"] = False if self.no_causes else self.causes
        arguments["judge"] = judge.make(limits)
        if self.second_judge or self.second_api_base:
            key_in(self.second_api_key_env, "--second-api-key-env")
            arguments["second_judge"] = replace(
                judge,
                judge=self.second_judge,
                api_base=self.second_api_base,
                api_key_env=self.second_api_key_env,
                price=self.second_price,
                options=self._second_options(judge),
            ).make(replace(limits, requests_per_minute=None, tokens_per_minute=None))
        if self.cross_check is not None:
            arguments["cross_check"] = self.cross_check
        return arguments | {"tags": self.tag or (), "sample": self.sample}

    def _second_options(self, first: JudgeFlags) -> list[str]:
        """Its own, or else those of the first judge that may go to another server."""
        if self.second_options is None:
            options = shareable(parse_options(first.options or [], "--option"))
        else:
            options = parse_options(self.second_options, "--second-option")
        return [f"{name}={json.dumps(value)}" for name, value in options.items()]


@with_flag_groups
def run(
    flags: RunFlags,
    model: JudgeFlags,
    limits: LimitFlags,
    workers: Annotated[int | None, option("N", "Number of local Dask workers.", SPEED)] = None,
    scheduler: Annotated[
        str | None, option("ADDRESS", "Scheduler of a Dask cluster.", SPEED)
    ] = None,
) -> None:
    """Judge traces with rules, and also with a model if you give --judge."""
    arguments = flags.arguments(model, limits) | named(limits, "max_cost offline")
    arguments.update(workers=workers, scheduler=scheduler)
    traces = load_traces(flags.traces, format=flags.format)
    if limits.dry_run:
        spend = pipeline.dry_run(traces, **arguments)
        common.echo_estimate(spend, traces.notices, model.judge, flags.second_judge)
        return
    try:
        finished = evaluate_with_progress(traces, **arguments)
    except KeyboardInterrupt:
        echo("Stopped. The answers so far are saved. Run the same command to continue.", err=True)
        raise typer.Exit(Exit.INTERRUPTED) from None
    _finish(finished, flags)


@with_flag_groups
def batch(
    flags: RunFlags,
    model: JudgeFlags,
    answers: Annotated[
        list[Path] | None, option("FILE", "An output or error file from the provider. Repeatable.")
    ] = None,
    max_batch_tokens: Annotated[
        int | None, option("N", "Maximum input tokens in one request file.", min=1)
    ] = None,
) -> None:
    """Judge traces with a provider's batch API, at half the price.

    First write the request files. Then run the command again with --answers to import the answers.
    """
    arguments = flags.arguments(model, LimitFlags())
    if all(arguments[key].by_rules for key in ("judge", "second_judge") if key in arguments):
        raise InputError("a batch is for a model. Name one with --judge.")
    traces = load_traces(flags.traces, format=flags.format)
    done = batch_round(traces, answers or [], max_batch_tokens=max_batch_tokens, **arguments)
    missing = [f"no line answers the request {custom_id}." for custom_id in done.missing]
    errors = {"Failed": done.failed, "Missing": missing, "Unknown": done.unknown}
    if done.repeated:
        echo("Those answers are of an earlier round, and were imported before.")
    elif answers:
        counts = ", ".join(f"{len(lines):,} {kind.lower()}" for kind, lines in errors.items())
        echo(f"Imported {count(done.imported, 'answer')}; {counts}.", "bold")
    for kind, lines in errors.items():
        show_list(stdout(), kind, first_lines(lines, "more"), "bold yellow")
    if not done.requests:
        _finish(done.run, flags)
    summary = done.run.summary
    if only_causes := summary.causes and summary.causes.status == "pending":
        _show(done.run, flags)
        echo("\nThe decisions are final. Only the failures' causes are pending.", "bold")
    else:
        show_spend(summary.spend, stdout())
        pending = sum(result.status == "pending" for result in done.run)
        echo(f"Pending: {pending:,} of {count(len(done.run), 'trace')}.", "bold")
    for path, requests in done.requests.items():
        echo(f"  {path}: {count(requests, 'request')}")
    step = "If you have not yet, submit those" if done.repeated else "Submit those"
    order = " one after another" if max_batch_tokens and len(done.requests) > 1 else ""
    echo(f"{step}{order}, then run this command again with --answers FILE.")
    raise typer.Exit(exit_code(summary, flags.fail_on) if only_causes else Exit.INCOMPLETE)


def evaluate_with_progress(traces: Traces, **arguments: Any) -> Run:
    console = stderr()
    if not console.is_terminal:
        return evaluate(traces, **arguments)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, transient=True) as progress:
        bar = progress.add_task("Reading", total=None)
        is_partial = arguments.get("level") == "thread" or arguments.get("tags")
        total = None if is_partial or arguments.get("sample", 1) < 1 else len(traces)
        progress.update(bar, description="Judging", total=total)
        return evaluate(traces, on_result=lambda _: progress.advance(bar), **arguments)


def _finish(finished: Run, flags: RunFlags) -> NoReturn:
    _show(finished, flags)
    raise typer.Exit(exit_code(finished.summary, flags.fail_on))


def _show(finished: Run, flags: RunFlags) -> None:
    show_summary(finished.summary, stdout())
    echo(f"\nThe report: {flags.out / REPORT}")
    echo(f"One trace: judgekit show {flags.out} TRACE_ID")
    if finished.summary.needs_review:
        echo(f"The traces in doubt: judgekit review {flags.out}")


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
    # Rules that check only the process leave every trace undecided, which is expected.
    is_partly_decided = summary.undecided and (summary.outcome_rate or not summary.by_rules)
    return Exit.INCOMPLETE if fail_on == "failure" and is_partly_decided else Exit.DONE
