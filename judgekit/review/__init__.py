"""Labelling by people: the local page, and spreadsheets to fill in."""

from judgekit.review._queue import CONFIDENCE
from judgekit.review._review import Review
from judgekit.review._session import SAMPLE_SIZE, Mode
from judgekit.review._sheets import Imported

__all__ = ["CONFIDENCE", "SAMPLE_SIZE", "Imported", "Mode", "Review"]
