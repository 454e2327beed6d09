"""Tables as people save them: any separator, a title above the header, empty rows."""

import csv
import io
import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from judgekit.schema import InputError
from judgekit.store._files import file_errors, read_text

WORKBOOKS = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOKS)
_SEPARATORS = ",;\t|"
_CLOSING_FENCE = re.compile(r"\n```\s*\Z")  # of a table pasted from Markdown
_HEADER_WITHIN_ROWS = 30
_MOST_UNPACKED_BYTES = 500_000_000
_LIMIT_LOCK = Lock()
Grid = Iterator[tuple[int, list[str]]]


class Row(NamedTuple):
    """A row's line, and its cells by column name. Empty cells are empty strings."""

    line: int
    cells: dict[str, str]


def column_name(typed: object) -> str:
    """The name that a heading stands for: "Trace ID " is `trace_id`."""
    return re.sub(r"[\s_-]+", "_", str(typed).strip().casefold())


@contextmanager
def _without_field_size_limit() -> Iterator[None]:
    """The limit is global to the process, so it is put back, and threads take turns."""
    with _LIMIT_LOCK:
        previous = csv.field_size_limit(2**31 - 1)  # the most that Windows accepts
        try:
            yield
        finally:
            csv.field_size_limit(previous)


@_without_field_size_limit()
def read_table(path: Path, key_columns: Collection[str], hint: str = "") -> list[Row]:
    """The rows of a CSV or xlsx file, under the first row that has one of the `key_columns`."""
    keys = {column_name(name) for name in key_columns}
    is_workbook = path.suffix.lower() in WORKBOOKS
    grids = _workbook_grids(path) if is_workbook else _csv_grids(path)
    found = [(*top, grid) for grid in grids if (top := _find_header(grid, keys))]
    if not found:
        cause = f"no header row with a column named {' or '.join(key_columns)}. {hint}"
        raise InputError(cause.strip(), path)
    line, header, grid = next((each for each in found if len(each[1]) > 1), found[0])
    same_columns = (
        rest for _, own, rest in found if rest is not grid and {*own, ""} == {*header, ""}
    )
    if is_workbook and any(any(cells) for rest in same_columns for _, cells in rest):
        raise InputError("two worksheets have the same columns. Put their rows on one.", path)
    if twice := next((name for name in header if name and header.count(name) > 1), None):
        raise InputError(f'two columns are named "{twice}". Rename one.', path, line)
    rows = []
    for line, cells in grid:
        if any(cells[len(header) :]):
            cause = "the row has more cells than the header. Quote a cell that holds the separator."
            raise InputError(cause, path, line)
        named = dict(zip(header, cells + [""] * len(header), strict=False))
        is_header_again = list(map(column_name, cells)) == header
        if any(cells) and not is_header_again:
            rows.append(Row(line, {name: cell for name, cell in named.items() if name}))
    return rows


def _find_header(grid: Grid, keys: set[str]) -> tuple[int, list[str]] | None:
    with suppress(InputError):  # with the wrong separator, valid quotes look broken
        for line, cells in islice(grid, _HEADER_WITHIN_ROWS):
            names = list(map(column_name, cells))
            if keys.intersection(names):
                return line, names
    return None


def _csv_grids(path: Path) -> list[Grid]:
    """The file split by each separator. The right one is the one that gives a header."""
    text = _CLOSING_FENCE.sub("", read_text(path))
    lines = [*io.StringIO(text), "\n"]  # a quote that opens on the last line then spans two too

    def grid(separator: str) -> Grid:
        read = partial(csv.reader, delimiter=separator, skipinitialspace=True)
        reader, line = read(lines), 1
        for cells in reader:
            if reader.line_num > line:
                # An open quote swallows rows, up to the end or to the next cell's own quote.
                record = "".join(lines[line - 1 : reader.line_num]).replace(" ", "")
                try:
                    list(read(io.StringIO(record), strict=True))
                except csv.Error:
                    raise InputError("a quote opens here and never closes.", path, line) from None
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1

    return [grid(separator) for separator in _SEPARATORS]


def _workbook_grids(path: Path) -> list[Grid]:
    import openpyxl

    try:
        with file_errors(path, "read"), zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MOST_UNPACKED_BYTES:
                raise InputError("the workbook unpacks to more than 500 MB.", path)
            book = openpyxl.load_workbook(path, data_only=True)
    except (zipfile.BadZipFile, KeyError, SyntaxError):
        raise InputError("not an xlsx workbook. Save it as xlsx or CSV.", path) from None
    return [
        iter([(line, list(map(_cell_text, row))) for line, row in enumerate(sheet.iter_rows(), 1)])
        for sheet in book.worksheets
    ]


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime):
        return value.isoformat().removesuffix("T00:00:00")
    if type(value) in (int, float) and cell.number_format.endswith("%"):
        return f"{value * 100:.12g}%"  # as it was typed and is shown
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and re.fullmatch("0+", cell.number_format):
        return str(value).zfill(len(cell.number_format))  # an id shown with leading zeros
    return "" if value is None else str(value).strip()
