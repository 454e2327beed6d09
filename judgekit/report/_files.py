"""A run's report in each format, as text or as a file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from judgekit.report._html import MOST_TRACES, page
from judgekit.report._markdown import markdown
from judgekit.report._overview import Overview
from judgekit.report._rows import csv_lines
from judgekit.schema import Calibration, InputError
from judgekit.store import LABELS, StoredRun, is_run_folder, replacing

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
) -> None:
    """Write the format that the file's name asks for. It is replaced whole, or not at all."""
    format = format_of(path)
    if path.name.lower() == LABELS and is_run_folder(path.parent):
        raise InputError("a run keeps people's labels under this name. Choose another.", path)
    pieces = report_text(run, format, calibration, most_traces)
    with replacing(path) as file:
        if format == "csv":
            file.write("\ufeff".encode())  # by the mark, Excel knows it is UTF-8
        file.writelines(piece.encode(errors="replace") for piece in pieces)


def format_of(path: Path) -> ReportFormat:
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError("a report's name ends in .html, .md or .csv. Choose one of those.", path)
    return _SUFFIXES[path.suffix.lower()]
