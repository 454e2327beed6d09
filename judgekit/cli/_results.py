"""The commands that read a finished run: `show`, `report`, `compare` and `baseline`."""

import getpass
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from judgekit import analysis
from judgekit.cli import _common as common
from judgekit.cli._common import Exit, argument, echo, echo_json, option, stdout, switch
from judgekit.pipeline import load_run
from judgekit.report import (
    Problems,
    ReportFormat,
    comparison_markdown,
    format_of,
    read_reviews,
    report_text,
    show_comparison,
    show_trace,
    show_traces,
    write_report,
)
from judgekit.schema import InputError
from judgekit.store import REPORT


def show(
    run: common.RunFolder,
    trace_id: Annotated[
        str | None, argument("TRACE_ID", "The trace to print. Omit it to list all traces.")
    ] = None,
    full: Annotated[bool, switch("--full", "Do not shorten long steps.")] = False,
) -> None:
    """List a run's traces, or print one trace with the deductions beside its steps."""
    loaded = load_run(run)
    reviews = read_reviews(loaded)
    if reviews.warning:
        echo(reviews.warning, "yellow", err=True)
    if trace_id is None:
        show_traces(loaded, reviews, stdout())
    else:
        result = loaded[trace_id]
        problem = Problems(loaded).of(result)
        show_trace(loaded.traces[trace_id], result, stdout(), full, problem, reviews)


def report(
    run: common.RunFolder,
    out: Annotated[Path | None, option("FILE", "An .html, .md or .csv file to write.")] = None,
    format: Annotated[
        ReportFormat | None, option(None, "Without --out, Markdown and CSV are printed.")
    ] = None,
    by: Annotated[
        list[str] | None,
        option("FIELD", "Slice by tag, agent, version, model or a metadata key. Repeatable."),
    ] = None,
    most_traces: Annotated[
        int | None,
        option(
            "N",
            "How many traces open in the page. Default: 2,000, or every failure up to 10,000.",
            min=0,
        ),
    ] = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Rebuild a run's report.html, or export the run as Markdown or CSV."""
    loaded = load_run(run)
    if out is None and format not in (None, "html"):
        sys.stdout.buffer.writelines(map(str.encode, report_text(loaded, format, by=by or ())))
        return
    path = out or run / REPORT
    if format not in (None, format_of(path)):
        raise InputError(f"this name is not that of {format}. Leave out --format.", path)
    write_report(loaded, path, most_traces=most_traces, overwrite=overwrite, by=by or ())
    echo(f"Wrote {path}")


def compare(
    baseline: Annotated[Path, argument("BASELINE", "A baseline file, or a run folder.")],
    new: Annotated[Path, argument("NEW", "The new run's folder.")],
    threshold: Annotated[
        list[str] | None,
        option(
            "NAME=SHARE",
            "How much a metric or group may worsen, as in core=1.5% or path=15%. Repeatable.",
        ),
    ] = None,
    alpha: Annotated[
        float, option("P", "Significance level: the accepted chance of a false regression.")
    ] = analysis.ALPHA,
    trials: Annotated[
        int | None, option("N", "Trials per task, if NEW has fewer than BASELINE on purpose.")
    ] = None,
    unpaired: Annotated[
        bool, switch("--unpaired", "Compare runs of different tasks, such as two weeks of traffic.")
    ] = False,
    fail_on: Annotated[
        Literal["regression", "alert"], option(None, "Choose alert to exit with 1 on alerts too.")
    ] = "regression",
    allow_different: Annotated[
        bool, switch("--allow-different", "Compare runs even if they were judged differently.")
    ] = False,
    accept: Annotated[
        str | None, option("REASON", "Make NEW the baseline, and record this reason.")
    ] = None,
    by: Annotated[
        str | None,
        option("NAME", "Who accepts it. Default: your login name.", envvar="GITHUB_ACTOR"),
    ] = None,
    as_json: common.AsJson = False,
    markdown: Annotated[bool, switch("--markdown", "Print Markdown for a pull request.")] = False,
) -> None:
    """Compare a run with a baseline. Exits with 1 on a regression or too little evidence."""
    if as_json and markdown:
        raise InputError("choose one of --json and --markdown.")
    comparison = analysis.compare(
        baseline,
        new,
        thresholds=dict(map(_threshold, threshold or ())),
        alpha=alpha,
        allow_different=allow_different,
        trials=trials,
        unpaired=unpaired,
    )
    if accept is not None:
        comparison = analysis.accept(comparison, baseline, new, accept, by or _login())
    if as_json:
        echo_json(comparison)
    elif markdown:
        typer.echo(comparison_markdown(comparison), nl=False)
    else:
        show_comparison(comparison, stdout())
    failed = not comparison.passed or comparison.verdict == fail_on
    raise typer.Exit(Exit.CHECK_FAILED if failed and not comparison.accepted else Exit.DONE)


def _threshold(text: str) -> tuple[str, str]:
    name, _, share = text.rpartition("=")
    if not name.strip():
        raise InputError(f'--threshold is "{text}". Write it as core=5% or step_ratio=20%.')
    return name.strip(), share


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise InputError("this user has no name. Say who accepts with --by NAME.") from None


def baseline(
    run: common.RunFolder,
    out: common.OutFile = Path("baseline.json"),
    unpaired: Annotated[
        bool, switch("--unpaired", "Allow traces without ids, for compare --unpaired.")
    ] = False,
    overwrite: common.Overwrite = False,
) -> None:
    """Save a run's figures in a small file. Commit it, and compare later runs with it."""
    analysis.save_baseline(run, out, overwrite=overwrite, unpaired=unpaired)
    command = f"judgekit compare {out} RUN{' --unpaired' * unpaired}"
    echo(f"Wrote {out}. Commit it, and gate a run with: {command}")
