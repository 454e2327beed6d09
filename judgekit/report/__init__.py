"""What people look at."""

from judgekit.report._agreement_text import show_calibration, show_crosscheck
from judgekit.report._comparison import comparison_markdown, show_comparison
from judgekit.report._files import ReportFormat, format_of, report_text, write_report
from judgekit.report._html import MOST_TRACES, notebook_html
from judgekit.report._rows import data_frame
from judgekit.report._terminal import (
    plain,
    show_forecast,
    show_list,
    show_notices,
    show_spend,
    show_summary,
    table,
)
from judgekit.report._timeline import show_trace

__all__ = [
    "MOST_TRACES",
    "ReportFormat",
    "comparison_markdown",
    "data_frame",
    "format_of",
    "notebook_html",
    "plain",
    "report_text",
    "show_calibration",
    "show_comparison",
    "show_crosscheck",
    "show_forecast",
    "show_list",
    "show_notices",
    "show_spend",
    "show_summary",
    "show_trace",
    "table",
    "write_report",
]
