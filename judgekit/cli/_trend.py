"""The `trend` command."""

from pathlib import Path
from typing import Annotated

import typer

from judgekit import pipeline
from judgekit.cli import _common as common
from judgekit.cli._common import Exit, argument, echo, echo_json, option, stdout
from judgekit.report import show_trend

_BY = "day, week, month, run, or a field: agent, version, model, tag or a metadata key."


def trend(
    runs: Annotated[list[Path], argument("RUN", "Run folders, or a folder of them.")],
    by: Annotated[str, option("NAME", _BY)] = "week",
    timezone: Annotated[str, option("ZONE", "Where days start, such as Europe/Paris.")] = "UTC",
    out: Annotated[Path | None, option("FILE", "An .html page of charts, or a .csv file.")] = None,
    overwrite: common.Overwrite = False,
    as_json: common.AsJson = False,
) -> None:
    """Show the pass rate, scores, vetoes, cost and causes over time, or by a field."""
    found = pipeline.trend(runs, by=by, timezone=timezone)
    if out:
        found.write_report(out, overwrite=overwrite)
    if as_json:
        echo_json(found)
    else:
        show_trend(found, stdout())
        if out:
            echo(f"\nWrote {out}")
    raise typer.Exit(Exit.DONE if found.complete else Exit.INCOMPLETE)
