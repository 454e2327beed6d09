"""Find secrets in tables: CSV, TSV, Markdown, and the output of SQL clients."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from judgekit.redaction._hints import (
    Hint,
    Needs,
    Secret,
    hint_of,
    keyword_positions,
    lowered,
    secret_in,
)


class _Cell(NamedTuple):
    start: int
    text: str


_Row = tuple[int, list[_Cell]]
_BARS = "|│┃"
_ALIGNED = "  "
_CELLS = {
    **{
        delimiter: re.compile(
            rf"""(?:^|{re.escape(delimiter)})( *+"(?:[^"]|"")*+" *+|[^{delimiter}]*+)"""
        )
        for delimiter in f"{_BARS}\t,;"
    },
    _ALIGNED: re.compile(r"((?:\S| (?! ))++) *+"),
}
_BORDER = re.compile(r"[\s|+:=\u2500-\u257f-]{2,}+")
_MARGIN = re.compile(r"\ufeff| {0,9}\d{1,9}[\t→]")  # a byte order delimiter, or a line's number
_HEADING = re.compile(r"[\w#.()/-]{0,40}+(?: [\w()/-]{1,20}+){0,3}")
_SPACED_HEADER = re.compile(r"[a-z_]++(?: [a-z_]++){1,7}\r?|[A-Z_]++(?: [A-Z_]++){1,7}\r?")
_INSERT = re.compile(r"\(([\w\s,`\"]{1,1000}+)\)\s*+values\s*+", re.I)
_ROW = re.compile(r"\(((?:'[^']*+'|\([^()']*+\)|[^()'])*+)\)\s*+,?\s*+")
_SQL_VALUE = re.compile(r"(?:'[^']*+'|\([^()]*+\)|[^,'])++")


def in_tables(text: str) -> Iterator[Secret]:
    # A table inside JSON text has its line breaks escaped.
    breaks = next((delimiter for delimiter in "\n\r" if delimiter in text), "\\n")
    lines = text.split(breaks)
    starts = list(accumulate((len(line) + len(breaks) for line in lines), initial=0))
    read_until = -1
    for position in keyword_positions(lowered(text)):
        first = bisect_right(starts, position) - 1
        if first > read_until and len(lines[first]) < 2000:
            line = lines[first]
            named = (
                delimiter
                for delimiter in _CELLS
                if delimiter in line and _names_a_secret(line, delimiter)
            )
            delimiter = next(named, _ALIGNED)
            read_until = first
            if _names_a_secret(line, delimiter):
                rows = list(_rows(lines, first, delimiter, starts))
                yield from _secrets(rows, lines, first, delimiter)
                read_until = rows[-1][0]
            if _SPACED_HEADER.fullmatch(line):
                yield from _under_spaced_header(lines, first, starts)


def in_inserts(text: str) -> Iterator[Secret]:
    """`INSERT INTO users (name, password) VALUES ('ann', '…')`."""
    position = 0
    while insert := _INSERT.search(text, position):
        columns, position = [hint_of(name.strip()) for name in insert[1].split(",")], insert.end()
        while any(columns) and (row := _ROW.match(text, position)):
            for hint, cell in zip(columns, _SQL_VALUE.finditer(text, *row.span(1)), strict=False):
                if quoted := re.search("'([^']*)'", cell[0]):
                    yield from secret_in(quoted[1], hint, cell.start() + quoted.start(1))
            position = row.end()


def hints_for_row(columns: Sequence[Hint | None], row: Sequence[object]) -> list[Hint | None]:
    """A cell takes its column's hint or, as in a table of settings, that of the cell before it."""
    hints = [*columns, *[None] * len(row)][: len(row)]
    for position, name in enumerate(row[:-1], 1):
        is_name = not hints[position - 1] and isinstance(name, str) and len(name) <= 60
        if is_name and not hints[position] and (hint := hint_of(str(name))):
            is_name_too = re.fullmatch(r"[a-z_]+\d?|[A-Z_\d]+", str(row[position]))
            hints[position] = hint.at_least(Needs.STRONG if is_name_too else Needs.UNUSUAL)
    return hints


def _under_spaced_header(lines: list[str], first: int, starts: list[int]) -> Iterator[Secret]:
    """Single spaces also separate the words of prose, so only an unusual value counts."""
    columns = [hint and hint.at_least(Needs.UNUSUAL) for hint in map(hint_of, lines[first].split())]
    for number in range(first + 1, len(lines)):
        cells = list(re.finditer(r"\S+", lines[number]))
        if len(cells) != len(columns) or _SPACED_HEADER.fullmatch(lines[number]):
            return
        for cell, hint in zip(cells, columns, strict=True):
            if not re.search(r"[(\[=].", cell[0].rstrip("=")):  # code
                yield from secret_in(cell[0], hint, starts[number] + cell.start())


def _rows(lines: list[str], first: int, delimiter: str, starts: list[int]) -> Iterator[_Row]:
    """The line at `first` and the rows below it, each with its line number."""
    head = _cells(lines[first], delimiter, starts[first])
    yield first, head
    has_border = first + 1 < len(lines) and _is_border(lines[first + 1])
    for number in range(first + 1, len(lines) if len(head) > 1 or has_border else 0):
        is_gap = delimiter in ",;\t" and not lines[number].strip() and lines[number - 1].strip()
        if not is_gap and not _is_border(lines[number]):
            cells = _cells(lines[number], delimiter, starts[number])
            if delimiter == _ALIGNED and len(cells) == len(head) + 1 and cells[0].text.isdigit():
                del cells[0]  # pandas' index
            is_ragged = delimiter != _ALIGNED and len(cells) > 1
            if not cells or (len(cells) != len(head) and not is_ragged):
                return
            yield number, cells


def _secrets(rows: list[_Row], lines: list[str], first: int, delimiter: str) -> Iterator[Secret]:
    names = [cell.text for cell in rows[0][1]]
    names[0] = names[0].rpartition('"')[2]  # the table may start in the middle of a line
    above = lines[first - 1] if first else ""
    has_border = first + 1 < len(lines) and _is_border(lines[first + 1])
    filled = [bool(cell.text) for cell in _cells(above, delimiter)]
    is_inside = _is_border(above) or (len(names) > 1 and filled == list(map(bool, names)))
    columns: list[Hint | None] = []
    is_list = (
        delimiter == "," and lines[first].startswith(" ") and not names[-1]
    )  # as code wraps one
    if not is_list and all(map(_HEADING.fullmatch, names)):
        # Prose and code have commas too, and a row of a table of settings looks like a header.
        is_plain = delimiter in f"{_BARS}\t" or not re.search(
            rf"^ +[^\d ]|{delimiter} ", lines[first]
        )
        is_sure = (
            has_border if delimiter == _ALIGNED else has_border or (is_plain and not is_inside)
        )
        is_sure = is_sure and (len(names) > 1 or names[0].islower())
        is_likely = delimiter in ",;" and not is_inside and not lines[first].startswith((" ", "\t"))
        needs = Needs.ANY if is_sure else Needs.WORD if is_likely else Needs.UNUSUAL
        columns = [hint and hint.at_least(needs) for hint in map(hint_of, names)]
    for number, cells in rows:
        values = [cell.text for cell in cells]
        own = columns if number > first else []
        if len(cells) != len(names):  # perhaps a sentence below the table
            own = [hint and hint.at_least(Needs.UNUSUAL) for hint in own]
        for cell, hint in zip(cells, hints_for_row(own, values), strict=True):
            is_code = re.search(r"[(\[=].|\)$", cell.text.rstrip("=")) and hint and hint.needs
            if not is_code:
                yield from secret_in(cell.text, hint, cell.start)


def _cells(line: str, delimiter: str, offset: int = 0) -> list[_Cell]:
    cells = []
    if delimiter in ",;" and (margin := _MARGIN.match(line)):
        line, offset = line[margin.end() :], offset + margin.end()
    for match in _CELLS[delimiter].finditer(line):
        value = match[1].removesuffix("\\r").strip().strip("\"'`")
        if value.startswith("**") and value.endswith("**"):
            value = value[2:-2]
        cells.append(_Cell(offset + match.start(1) + match[1].find(value), value))
    return [cell for cell in cells if cell.text] if delimiter == _ALIGNED else cells


def _names_a_secret(line: str, delimiter: str) -> bool:
    return any(_HEADING.fullmatch(text) and hint_of(text) for _, text in _cells(line, delimiter))


def _is_border(line: str) -> bool:
    return bool(_BORDER.fullmatch(line)) and bool(line.strip(" \r|:│"))
