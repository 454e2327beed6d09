"""Runs, calibrations and comparisons as HTML, Markdown, tables and terminal text."""

from judgekit.report._export import ReportFormat, data_frame, format_of, report_text, write_report
from judgekit.report._html import notebook_html
from judgekit.report._markdown import comparison_markdown
from judgekit.report._overview import Problems
from judgekit.report._probe import show_probe, show_probes, write_probe_report
from judgekit.report._reviews import read_reviews
from judgekit.report._show import show_trace, show_traces
from judgekit.report._terminal import (
    plain,
    show_calibration,
    show_comparison,
    show_crosscheck,
    show_estimate,
    show_list,
    show_notices,
    show_overview,
    show_spend,
    show_summary,
    table,
)
from judgekit.report._trend import show_trend, trend_frame, trend_html, write_trend
from judgekit.report._wording import first_lines

__all__ = [
    "Problems",
    "ReportFormat",
    "comparison_markdown",
    "data_frame",
    "first_lines",
    "format_of",
    "notebook_html",
    "plain",
    "read_reviews",
    "report_text",
    "show_calibration",
    "show_comparison",
    "show_crosscheck",
    "show_estimate",
    "show_list",
    "show_notices",
    "show_overview",
    "show_probe",
    "show_probes",
    "show_spend",
    "show_summary",
    "show_trace",
    "show_traces",
    "show_trend",
    "table",
    "trend_frame",
    "trend_html",
    "write_probe_report",
    "write_report",
    "write_trend",
]
