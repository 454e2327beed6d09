"""Labelling by people: the local page, and spreadsheets to fill in."""

from judgekit.review._docket import SAMPLE_SIZE, Mode
from judgekit.review._import import Imported
from judgekit.review._review import Review

__all__ = ["SAMPLE_SIZE", "Imported", "Mode", "Review"]
