"""Labels written for a spreadsheet, in which no cell runs as a formula."""

import csv
import io
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from judgekit.schema import InputError, Label
from judgekit.store._label_rows import as_text_cell, cells_of
from judgekit.store._tables import column_name
from judgekit.store._text import replacing

if TYPE_CHECKING:
    from openpyxl import Workbook

Grids = Mapping[str, list[list[str]]]
_LONGEST_WORKBOOK_CELL = 32_767


def write_labels(
    path: str | PathLike[str], labels: Iterable[Label], fields: Iterable[str] = ()
) -> None:
    """Write a CSV or xlsx file that `calibrate` reads."""
    write_rows(Path(path), list(map(cells_of, labels)), fields)


def write_rows(path: Path, rows: Sequence[Mapping[str, str]], fields: Iterable[str]) -> None:
    """Each of `fields` gets a column even where no row has it."""
    first, last = ["trace_id", "task_id", "rater"], ["note", "selection", "trace_hash"]
    # A dimension "Tool use" is read as tool_use, and two columns of one name cannot be read.
    headings: dict[str, str] = {}
    for name in (*first, *fields, *(name for row in rows for name in row)):
        headings.setdefault(column_name(name), name)
    header = [name for name in headings if name not in last] + last
    named = ({column_name(name): cell for name, cell in row.items()} for row in rows)
    grid = [[row.get(name, "") for name in header] for row in named]
    write_sheets(path, {"labels": [[headings.get(name, name) for name in header], *grid]})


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
