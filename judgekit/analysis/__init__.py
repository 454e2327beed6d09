"""Across traces: the summary, failure clusters and reference paths."""

from judgekit.analysis._references import derive_references
from judgekit.analysis._summary import Tally, summarize

__all__ = ["Tally", "derive_references", "summarize"]
