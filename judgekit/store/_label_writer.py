"""Labels written for a spreadsheet, in which no cell runs as a formula."""

import csv
import io
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import chain, repeat
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from judgekit.schema import InputError, Label
from judgekit.store._label_rows import as_text_cell, cells_of
from judgekit.store._text import replacing

if TYPE_CHECKING:
    from openpyxl import Workbook

Grids = Mapping[str, list[list[str]]]
_LONGEST_WORKBOOK_CELL = 32_767


def write_labels(
    path: str | PathLike[str],
    labels: Iterable[Label],
    fields: Iterable[str] = (),
    beside: Iterable[Mapping[str, str]] = (),
) -> None:
    """Write a CSV or xlsx file that `calibrate` reads.

    Each of `fields` gets a column even where no label has it. `beside` is each label's other cells.
    """
    pairs = zip(labels, chain(beside, repeat({})), strict=False)
    rows = [{**cells_of(label), **others} for label, others in pairs]
    first, last = ["trace_id", "task_id", "rater"], ["note", "selection"]
    named = dict.fromkeys([*first, *fields, *(name for row in rows for name in row)])
    header = [name for name in named if name not in last] + last
    grid = [header, *([row.get(name, "") for name in header] for row in rows)]
    write_sheets(Path(path), {"labels": grid})


def write_sheets(
    path: Path, grids: Grids, dress: "Callable[[Workbook], None] | None" = None
) -> None:
    """Replace a file whole, or not at all. CSV holds the first grid; `dress` styles a workbook."""
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError("labels are written as .csv or .xlsx. Name one of those.", path)
    with replacing(path) as file:
        if path.suffix.lower() == ".csv":
            text = io.StringIO()
            csv.writer(text).writerows(map(as_text_cell, row) for row in next(iter(grids.values())))
            file.write(text.getvalue().encode("utf-8-sig"))  # by the mark, Excel knows it is UTF-8
        else:
            book = _workbook(grids, path)
            if dress:
                dress(book)
            book.save(file)
        file.flush()
        os.fsync(file.fileno())  # people's work cannot be computed again
    with suppress(OSError):  # Windows cannot open a folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)  # or a power cut could undo the renaming
        finally:
            os.close(folder)


def _workbook(grids: Grids, path: Path) -> "Workbook":
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book = Workbook()
    book.remove(book.worksheets[0])
    for title, grid in grids.items():
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "B2"
        for line, row in enumerate(grid, 1):
            for column, text in enumerate(row, 1):
                if len(text) > _LONGEST_WORKBOOK_CELL or ILLEGAL_CHARACTERS_RE.search(text):
                    cause = "a cell is too long for a workbook, or has a control character."
                    raise InputError(f"{cause} Write CSV.", path, line)
                cell = sheet.cell(line, column, text or None)
                cell.number_format = "@"
                if text:
                    cell.data_type = "s"
    return book
