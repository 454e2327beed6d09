"""`judgekit compare` and `judgekit baseline`."""

import getpass
from pathlib import Path
from typing import Annotated, Literal

import typer

from judgekit import analysis
from judgekit.cli import _options as options
from judgekit.cli._console import Exit, stdout
from judgekit.report import comparison_markdown, plain, show_comparison
from judgekit.schema import InputError


def compare(
    baseline: Annotated[
        Path, typer.Argument(metavar="BASELINE", help="A baseline file, or a run folder.")
    ],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The new run's folder.")],
    threshold: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=SHARE", help="As core=1.5%, path=15% or a metric's own. Repeatable."
        ),
    ] = None,
    alpha: Annotated[
        float, typer.Option(help="The highest chance that noise is called a regression.")
    ] = analysis.ALPHA,
    trials: Annotated[
        int | None,
        typer.Option(metavar="N", help="Trials for each task, if NEW has fewer on purpose."),
    ] = None,
    fail_on: Annotated[
        Literal["regression", "alert"], typer.Option(help="The mildest verdict that fails.")
    ] = "regression",
    allow_different: Annotated[
        bool, typer.Option("--allow-different", help="Compare runs that were judged differently.")
    ] = False,
    accept: Annotated[
        str | None, typer.Option(metavar="REASON", help="Make NEW the baseline, and record why.")
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="NAME", envvar="GITHUB_ACTOR", help="Who accepts. By default, you."),
    ] = None,
    as_json: options.AsJson = False,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print Markdown for a pull request.")
    ] = False,
) -> None:
    """Gate a run against a baseline. Exits with 1 on a regression, or if evidence is lacking."""
    if as_json and markdown:
        raise InputError("choose one of --json and --markdown.")
    comparison = analysis.compare(
        baseline,
        new,
        thresholds=dict(map(_threshold, threshold or ())),
        alpha=alpha,
        allow_different=allow_different,
        trials=trials,
    )
    if accept is not None:
        comparison = analysis.accept(comparison, baseline, new, accept, by or _login())
    if as_json:
        typer.echo(comparison.model_dump_json(indent=2, ensure_ascii=True))
    elif markdown:
        typer.echo(comparison_markdown(comparison), nl=False)
    else:
        show_comparison(comparison, stdout())
    failed = not comparison.passed or comparison.verdict == fail_on
    raise typer.Exit(Exit.CHECK_FAILED if failed and not comparison.accepted else Exit.DONE)


def baseline(
    run: options.RunFolder,
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("baseline.json"),
    overwrite: options.Overwrite = False,
) -> None:
    """Write a run's figures as a small file to commit, and to compare later runs with."""
    analysis.save_baseline(run, out, overwrite=overwrite)
    said = f"Wrote {out}. Commit it, and gate a run with: judgekit compare {out} RUN"
    stdout().print(plain(said), soft_wrap=True)


def _threshold(option: str) -> tuple[str, str]:
    name, _, share = option.rpartition("=")
    if not name.strip():
        raise InputError(f'--threshold is "{option}". Write it as core=5% or step_ratio=20%.')
    return name.strip(), share


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise InputError("this user has no name. Say who accepts with --by NAME.") from None
