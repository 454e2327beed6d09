"""A run's report in each format, as text or as a file."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Literal

from judgekit.report._html import MOST_TRACES, page
from judgekit.report._markdown import markdown
from judgekit.report._overview import Overview
from judgekit.report._rows import csv_lines
from judgekit.schema import Calibration, InputError
from judgekit.store import (
    LABELS,
    REPORT,
    StoredRun,
    is_report_page,
    is_run_folder,
    refuse_foreign,
    replacing,
    write_output,
)

ReportFormat = Literal["html", "markdown", "csv"]
_SUFFIXES: dict[str, ReportFormat] = {".html": "html", ".md": "markdown", ".csv": "csv"}


def report_text(
    run: StoredRun,
    format: ReportFormat,
    calibration: Calibration | None = None,
    most_traces: int = MOST_TRACES,
) -> Iterable[str]:
    """The report in pieces, so that a long one is never in memory whole."""
    overview = Overview(run, calibration)
    if format == "html":
        return page(overview, most_traces)
    return csv_lines(overview) if format == "csv" else [markdown(overview)]


def write_report(
    run: StoredRun,
    path: Path,
    calibration: Calibration | None = None,
    most_traces: int = MOST_TRACES,
    overwrite: bool = False,
) -> None:
    """Write the format that the file's name asks for. It is replaced whole, or not at all."""
    format = format_of(path)
    if path.name.lower() == LABELS and is_run_folder(path.parent):
        raise InputError("a run keeps people's labels under this name. Choose another.", path)
    mark = "\ufeff" if format == "csv" else ""  # by it, Excel knows that the file is UTF-8
    texts = chain([mark], report_text(run, format, calibration, most_traces))
    pieces = (text.encode(errors="replace") for text in texts)
    if path.name == REPORT and is_run_folder(path.parent):  # part of the run, so no checksum
        if not overwrite:
            refuse_foreign(path, is_report_page, "a report")
        with replacing(path) as file:
            file.writelines(pieces)
    else:
        write_output(path, pieces, overwrite, is_report_page)


def format_of(path: Path) -> ReportFormat:
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError("a report's name ends in .html, .md or .csv. Choose one of those.", path)
    return _SUFFIXES[path.suffix.lower()]
