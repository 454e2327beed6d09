"""The `judgekit` command."""

import atexit
import gc
import io
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from judgekit.cli._align import align
from judgekit.cli._best import best
from judgekit.cli._common import Exit, echo
from judgekit.cli._demo import demo
from judgekit.cli._files import convert, init, prune, reference
from judgekit.cli._labels import calibrate, crosscheck, review
from judgekit.cli._platforms import pull, push
from judgekit.cli._probe import probe, probes
from judgekit.cli._results import baseline, compare, report, show
from judgekit.cli._run import batch, run
from judgekit.cli._trend import trend
from judgekit.pipeline import package_version
from judgekit.schema import JudgekitError


class _PlainSwitches:
    """Typer prints <bool> beside each switch, even `--help`, as if it took a value."""

    def get_params(self, ctx: Any) -> Any:
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


class _Command(_PlainSwitches, TyperCommand): ...


class _Group(_PlainSwitches, TyperGroup): ...


app = typer.Typer(
    cls=_Group, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
)
_JOBS: dict[str, list[Callable[..., None]]] = {
    "Start": [demo, init],
    "Judge traces, and read the results": [run, batch, show, report, best],
    "Get a judge that you can trust": [probe, probes, review, calibrate, align, crosscheck],
    "Gate a release": [baseline, compare],
    "Follow production": [pull, push, trend],
    "Manage files": [convert, reference, prune],
}
for job, commands in _JOBS.items():
    for command in commands:
        app.command(cls=_Command, rich_help_panel=job)(command)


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
    3 done, but some traces could not be read or judged.
    """


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for characters that the terminal cannot show
    # The command owns its process. With the default of 700, a tenth of a run's CPU goes to this.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # or Python spends a second at exit on freeing litellm's modules
    try:
        app(arguments, prog_name="judgekit")
    except JudgekitError as error:
        echo(error, "red", err=True)
        sys.exit(Exit.BAD_INPUT)
