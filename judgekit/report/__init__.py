"""Runs, calibrations and comparisons as HTML, Markdown, tables and terminal text."""

from judgekit.report._export import ReportFormat, data_frame, format_of, report_text, write_report
from judgekit.report._html import MOST_TRACES, notebook_html
from judgekit.report._markdown import comparison_markdown
from judgekit.report._probe import show_probe, show_probes, write_probe_report
from judgekit.report._terminal import (
    plain,
    show_calibration,
    show_comparison,
    show_crosscheck,
    show_estimate,
    show_list,
    show_notices,
    show_spend,
    show_summary,
    show_trace,
    table,
)
from judgekit.report._wording import first_lines

__all__ = [
    "MOST_TRACES",
    "ReportFormat",
    "comparison_markdown",
    "data_frame",
    "first_lines",
    "format_of",
    "notebook_html",
    "plain",
    "report_text",
    "show_calibration",
    "show_comparison",
    "show_crosscheck",
    "show_estimate",
    "show_list",
    "show_notices",
    "show_probe",
    "show_probes",
    "show_spend",
    "show_summary",
    "show_trace",
    "table",
    "write_probe_report",
    "write_report",
]
