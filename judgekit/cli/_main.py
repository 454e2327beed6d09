"""The `judgekit` command."""

import io
import sys
from typing import Annotated

import typer

from judgekit.cli._batch import batch
from judgekit.cli._calibrate import calibrate, crosscheck
from judgekit.cli._compare import baseline, compare
from judgekit.cli._console import Exit, stderr
from judgekit.cli._demo import demo
from judgekit.cli._prepare import convert, init, reference
from judgekit.cli._prune import prune
from judgekit.cli._report import report
from judgekit.cli._review import review
from judgekit.cli._run import run
from judgekit.cli._show import show
from judgekit.pipeline import package_version
from judgekit.report import plain
from judgekit.schema import JudgekitError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (
    demo,
    run,
    show,
    report,
    calibrate,
    crosscheck,
    compare,
    baseline,
    review,
    batch,
    init,
    convert,
    reference,
    prune,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"judgekit {package_version()}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Judge how AI agents do their work, and learn how far to trust the judge.

    Exit codes: 0 done; 1 a check failed; 2 bad input or settings;
    3 done, but some traces were unreadable or unjudged.
    """


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal that lacks a character
    try:
        app(arguments, prog_name="judgekit")
    except JudgekitError as error:
        stderr().print(plain(error, "red"), soft_wrap=True)
        sys.exit(Exit.BAD_INPUT)
