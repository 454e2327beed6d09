"""Across traces: the summary, failure clusters, reference paths and the gate."""

from judgekit.analysis._accepting import accept, save_baseline
from judgekit.analysis._changes import ALPHA
from judgekit.analysis._gate import compare
from judgekit.analysis._measures import RATES
from judgekit.analysis._problems import main_fault
from judgekit.analysis._references import derive_references
from judgekit.analysis._summary import Tally

__all__ = [
    "ALPHA",
    "RATES",
    "Tally",
    "accept",
    "compare",
    "derive_references",
    "main_fault",
    "save_baseline",
]
