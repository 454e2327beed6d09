"""Across traces: the summary, failure clusters, reference paths and the gate."""

from judgekit.analysis._advice import AdviceTotals, main_advice
from judgekit.analysis._baseline import RunLike, accept, derive_references, save_baseline
from judgekit.analysis._best import best_trials
from judgekit.analysis._causes import FEWEST_FAILURES, CauseFinder, TooCostlyError
from judgekit.analysis._changes import ALPHA, describe_change
from judgekit.analysis._gate import compare
from judgekit.analysis._item_changes import is_rate
from judgekit.analysis._problems import ProblemRanking, main_deduction, main_fault
from judgekit.analysis._slices import slices
from judgekit.analysis._summary import RATES, ResultTotals
from judgekit.analysis._trend import TrendBuilder, TrendRun

__all__ = [
    "ALPHA",
    "FEWEST_FAILURES",
    "RATES",
    "AdviceTotals",
    "CauseFinder",
    "ProblemRanking",
    "ResultTotals",
    "RunLike",
    "TooCostlyError",
    "TrendBuilder",
    "TrendRun",
    "accept",
    "best_trials",
    "compare",
    "derive_references",
    "describe_change",
    "is_rate",
    "main_advice",
    "main_deduction",
    "main_fault",
    "save_baseline",
    "slices",
]
