"""`judgekit report`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from judgekit.cli import _options as options
from judgekit.cli._console import stdout
from judgekit.pipeline import load_run
from judgekit.report import MOST_TRACES, ReportFormat, format_of, plain, report_text, write_report
from judgekit.schema import InputError
from judgekit.store import REPORT


def report(
    run: options.RunFolder,
    out: Annotated[
        Path | None, typer.Option(help="An .html, .md or .csv file to write.", metavar="FILE")
    ] = None,
    format: Annotated[
        ReportFormat | None, typer.Option(help="Without --out, Markdown and CSV are printed.")
    ] = None,
    most_traces: Annotated[
        int, typer.Option(help="How many traces the page holds, the worst first.", min=0)
    ] = MOST_TRACES,
    overwrite: options.Overwrite = False,
) -> None:
    """Rebuild a run's report.html, or give the run as Markdown or CSV."""
    loaded = load_run(run)
    if out is None and format not in (None, "html"):
        sys.stdout.buffer.writelines(
            piece.encode(errors="replace") for piece in report_text(loaded, format)
        )
        return
    path = out or run / REPORT
    if format not in (None, format_of(path)):
        raise InputError(f"this name is not that of {format}. Leave out --format.", path)
    write_report(loaded, path, most_traces=most_traces, overwrite=overwrite)
    stdout().print(plain(f"Wrote {path}"), soft_wrap=True)
