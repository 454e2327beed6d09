"""What people look at."""

from judgekit.report._agreement_text import show_calibration, show_crosscheck
from judgekit.report._html import write_report
from judgekit.report._terminal import plain, show_list, show_notices, show_summary, table
from judgekit.report._timeline import show_trace
from judgekit.report._words import count

__all__ = [
    "count",
    "plain",
    "show_calibration",
    "show_crosscheck",
    "show_list",
    "show_notices",
    "show_summary",
    "show_trace",
    "table",
    "write_report",
]
