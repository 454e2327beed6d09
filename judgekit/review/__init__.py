"""Labelling by people: the local page, and spreadsheets to fill in."""

from judgekit.review._export import export_sheet
from judgekit.review._import import import_sheet
from judgekit.review._review import SAMPLE_SIZE, Mode, Review
from judgekit.review._server import ReviewServer

__all__ = ["SAMPLE_SIZE", "Mode", "Review", "ReviewServer", "export_sheet", "import_sheet"]
