"""Labels written for a spreadsheet, in which no cell runs as a formula."""

import csv
import io
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from judgekit.schema import InputError, Label
from judgekit.store._label_rows import as_text_cell, cells_of
from judgekit.store._text import replacing, write_text

_LONGEST_WORKBOOK_CELL = 32_767


def write_labels(
    path: str | PathLike[str], labels: Iterable[Label], fields: Iterable[str] = ()
) -> None:
    """Write a CSV or xlsx file that `read_labels` reads back. It is replaced whole, or not at all.

    Each of `fields` gets a column even where no label has it, for people to fill in.
    """
    path, rows = Path(path), [cells_of(label) for label in labels]
    first, last = ["trace_id", "task_id", "rater"], ["note", "selection"]
    named = dict.fromkeys([*first, *fields, *(name for row in rows for name in row)])
    header = [name for name in named if name not in last] + last
    grid = [header, *([row.get(name, "") for name in header] for row in rows)]
    if path.suffix.lower() == ".xlsx":
        _write_workbook(path, grid)
    elif path.suffix.lower() == ".csv":
        text = io.StringIO()
        csv.writer(text).writerows(map(as_text_cell, row) for row in grid)
        write_text(path, f"\ufeff{text.getvalue()}")  # by the mark, Excel knows it is UTF-8
    else:
        raise InputError("labels are written as .csv or .xlsx. Name one of those.", path)


def _write_workbook(path: Path, grid: list[list[str]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title, sheet.freeze_panes = "labels", "B2"
    for line, row in enumerate(grid, 1):
        for column, text in enumerate(row, 1):
            if len(text) > _LONGEST_WORKBOOK_CELL or ILLEGAL_CHARACTERS_RE.search(text):
                cause = "a cell is too long for a workbook, or has a control character. Write CSV."
                raise InputError(cause, path, line)
            cell = sheet.cell(line, column, text or None)
            cell.number_format = "@"
            if text:
                cell.data_type = "s"
    with replacing(path) as file:
        book.save(file)
