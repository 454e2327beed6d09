"""`judgekit run`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from rich.progress import MofNCompleteColumn, Progress

from judgekit.cli import _options as options
from judgekit.cli._console import Exit, stderr, stdout
from judgekit.formats import Traces, load_traces
from judgekit.judges import DEFAULT_REQUEST_TOKENS
from judgekit.pipeline import Run, evaluate
from judgekit.report import plain, show_summary
from judgekit.schema import Summary


def run(
    traces: options.TracePaths,
    out: Annotated[Path, typer.Option(help="The run folder to write.", metavar="DIR")],
    suite: Annotated[Path | None, typer.Option(help="A YAML file of rules.")] = None,
    cases: Annotated[Path | None, typer.Option(help="Cases, in place of the suite's.")] = None,
    rubric: Annotated[
        str | None, typer.Option(help="general, trajectory, investigation, support, or a file.")
    ] = None,
    format: options.Format = None,
    level: Annotated[
        Literal["trace", "thread"], typer.Option(help="Judge each trace, or each thread.")
    ] = "trace",
    tag: Annotated[
        list[str] | None, typer.Option(help="Judge only the cases with this tag. Repeatable.")
    ] = None,
    fail_on: Annotated[
        Literal["veto", "failure"] | None, typer.Option(help="Exit with 1 if there is one.")
    ] = None,
    overwrite: options.Overwrite = False,
    judge: options.Model = None,
    api_base: options.ApiBase = None,
    strategy: options.Strategy = "segments",
    language: options.Language = "English",
    prompts: options.Prompts = None,
    concurrency: options.Concurrency = 8,
    cache_dir: options.CacheDir = None,
    max_request_tokens: options.MaxRequestTokens = DEFAULT_REQUEST_TOKENS,
    max_answer_tokens: options.MaxAnswerTokens = None,
    timeout: options.Timeout = 180,
    retries: options.Retries = 7,
) -> None:
    """Judge traces: by rules, and with --judge by a model too."""
    settings = {
        "strategy": strategy,
        "language": language,
        "prompts": prompts,
        "concurrency": concurrency,
        "cache_dir": cache_dir,
        "max_request_tokens": max_request_tokens,
        "max_answer_tokens": max_answer_tokens,
        "timeout": timeout,
        "retries": retries,
    }
    finished = evaluate_with_progress(
        load_traces(traces, format=format),
        judge=options.make_judge(judge, api_base, **settings),
        suite=suite,
        cases=cases,
        rubric=rubric,
        level=level,
        tags=tag or (),
        out=out,
        overwrite=overwrite,
    )
    console = stdout()
    show_summary(finished.summary, console)
    console.print(plain(f"\nRead a trace with: judgekit show {out} TRACE_ID"), soft_wrap=True)
    raise typer.Exit(exit_code(finished.summary, fail_on))


def evaluate_with_progress(traces: Traces, **arguments: Any) -> Run:
    console = stderr()
    if not console.is_terminal:
        return evaluate(traces, **arguments)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, transient=True) as progress:
        bar = progress.add_task("Reading", total=None)
        total = None if arguments.get("level") == "thread" else len(traces)
        progress.update(bar, description="Judging", total=total)
        return evaluate(traces, on_result=lambda _: progress.advance(bar), **arguments)


def exit_code(summary: Summary, fail_on: str | None = None) -> Exit:
    if (fail_on == "veto" and summary.vetoed) or (fail_on == "failure" and summary.failed):
        return Exit.CHECK_FAILED
    return Exit.DONE if summary.complete else Exit.INCOMPLETE
