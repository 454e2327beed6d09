"""Secrets in tables: CSV, TSV, Markdown, and what SQL clients and other programs print."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from judgekit.redaction._names import hint_of, lowered, mark_positions
from judgekit.redaction._values import Hint, Needs, Span, secret_in


class _Cell(NamedTuple):
    start: int
    text: str


_BARS = "|│┃"
_ALIGNED = "  "
_CELLS = {
    **{
        mark: re.compile(rf"""(?:^|{re.escape(mark)})( *+"(?:[^"]|"")*+" *+|[^{mark}]*+)""")
        for mark in f"{_BARS}\t,;"
    },
    _ALIGNED: re.compile(r"((?:\S| (?! ))++) *+"),
}
_RULE = re.compile(r"[\s|+:=\u2500-\u257f-]{2,}+")
_MARGIN = re.compile(r"\ufeff| {0,9}\d{1,9}[\t→]")  # a byte order mark, or a line's number
_HEADING = re.compile(r"[\w#.()/-]{0,40}+(?: [\w()/-]{1,20}+){0,3}")
_INSERT = re.compile(r"\(([\w\s,`\"]{1,1000}+)\)\s*+values\s*+", re.I)
_ROW = re.compile(r"\(((?:'[^']*+'|\([^()']*+\)|[^()'])*+)\)\s*+,?\s*+")
_SQL_VALUE = re.compile(r"(?:'[^']*+'|\([^()]*+\)|[^,'])++")


def hints_for_row(columns: Sequence[Hint | None], row: Sequence[object]) -> list[Hint | None]:
    """A cell takes its column's hint or, as in a table of settings, that of the cell before it."""
    hints = [*columns, *[None] * len(row)][: len(row)]
    for position, name in enumerate(row[:-1], 1):
        is_name = not hints[position - 1] and isinstance(name, str) and len(name) <= 60
        if is_name and not hints[position] and (hint := hint_of(str(name))):
            is_name_too = re.fullmatch(r"[a-z_]+\d?|[A-Z_\d]+", str(row[position]))
            hints[position] = hint.at_least(Needs.STRONG if is_name_too else Needs.UNUSUAL)
    return hints


def in_tables(text: str) -> Iterator[Span]:
    # A table inside JSON text has its line breaks escaped.
    breaks = next((mark for mark in "\n\r" if mark in text), "\\n")
    lines = text.split(breaks)
    starts = list(accumulate((len(line) + len(breaks) for line in lines), initial=0))
    read_until = -1
    for position in mark_positions(lowered(text)):
        first = bisect_right(starts, position) - 1
        if first > read_until and len(lines[first]) < 2000:
            line = lines[first]
            named = (mark for mark in _CELLS if mark in line and _names_a_secret(line, mark))
            mark = next(named, _ALIGNED)
            rows = list(_rows(lines, first, mark, starts))
            yield from _secrets(rows, lines, first, mark)
            read_until = rows[-1][0] if rows else first


def _cells(line: str, mark: str, offset: int = 0) -> list[_Cell]:
    cells = []
    if mark in ",;" and (margin := _MARGIN.match(line)):
        line, offset = line[margin.end() :], offset + margin.end()
    for match in _CELLS[mark].finditer(line):
        value = match[1].removesuffix("\\r").strip().strip("\"'`")
        if value.startswith("**") and value.endswith("**"):
            value = value[2:-2]
        cells.append(_Cell(offset + match.start(1) + match[1].find(value), value))
    return [cell for cell in cells if cell.text] if mark == _ALIGNED else cells


def _names_a_secret(line: str, mark: str) -> bool:
    return any(_HEADING.fullmatch(text) and hint_of(text) for _, text in _cells(line, mark))


def _is_rule(line: str) -> bool:
    return bool(_RULE.fullmatch(line)) and bool(line.strip(" \r|:│"))


def _rows(
    lines: list[str], first: int, mark: str, starts: list[int]
) -> Iterator[tuple[int, list[_Cell]]]:
    """The line at `first`, and then the rows below it if it names a secret."""
    if not _names_a_secret(lines[first], mark):
        return
    head = _cells(lines[first], mark, starts[first])
    yield first, head
    is_ruled = first + 1 < len(lines) and _is_rule(lines[first + 1])
    for number in range(first + 1, len(lines) if len(head) > 1 or is_ruled else 0):
        is_gap = mark in ",;\t" and not lines[number].strip() and lines[number - 1].strip()
        if not is_gap and not _is_rule(lines[number]):
            cells = _cells(lines[number], mark, starts[number])
            if mark == _ALIGNED and len(cells) == len(head) + 1 and cells[0].text.isdigit():
                del cells[0]  # pandas' index
            is_ragged = mark != _ALIGNED and len(cells) > 1
            if not cells or (len(cells) != len(head) and not is_ragged):
                return
            yield number, cells


def _secrets(
    rows: list[tuple[int, list[_Cell]]], lines: list[str], first: int, mark: str
) -> Iterator[Span]:
    if not rows:
        return
    names = [cell.text for cell in rows[0][1]]
    names[0] = names[0].rpartition('"')[2]  # the table may start in the middle of a line
    above = lines[first - 1] if first else ""
    is_ruled = first + 1 < len(lines) and _is_rule(lines[first + 1])
    filled = [bool(cell.text) for cell in _cells(above, mark)]
    is_inside = _is_rule(above) or (len(names) > 1 and filled == list(map(bool, names)))
    columns: list[Hint | None] = []
    is_list = mark == "," and lines[first].startswith(" ") and not names[-1]  # as code wraps one
    if not is_list and all(map(_HEADING.fullmatch, names)):
        # Prose and code have commas too, and a row of a table of settings looks like a header.
        is_plain = mark in f"{_BARS}\t" or not re.search(rf"^ +[^\d ]|{mark} ", lines[first])
        is_sure = is_ruled if mark == _ALIGNED else is_ruled or (is_plain and not is_inside)
        is_sure = is_sure and (len(names) > 1 or names[0].islower())
        is_likely = mark in ",;" and not is_inside and not lines[first].startswith((" ", "\t"))
        needs = Needs.ANY if is_sure else Needs.WORD if is_likely else Needs.UNUSUAL
        columns = [hint and hint.at_least(needs) for hint in map(hint_of, names)]
    for number, cells in rows:
        values = [cell.text for cell in cells]
        own = columns if number > first else []
        if len(cells) != len(names):  # perhaps a sentence below the table
            own = [hint and hint.at_least(Needs.UNUSUAL) for hint in own]
        for cell, hint in zip(cells, hints_for_row(own, values), strict=True):
            is_code = re.search(r"[(\[=].|\)$", cell.text.rstrip("=")) and hint and hint.needs
            if hint and not is_code and (span := secret_in(cell.text, hint, cell.start)):
                yield span


def in_inserts(text: str) -> Iterator[Span]:
    """`INSERT INTO users (name, password) VALUES ('ann', '…')`."""
    position = 0
    while insert := _INSERT.search(text, position):
        columns, position = [hint_of(name.strip()) for name in insert[1].split(",")], insert.end()
        while any(columns) and (row := _ROW.match(text, position)):
            for hint, cell in zip(columns, _SQL_VALUE.finditer(text, *row.span(1)), strict=False):
                if hint and (quoted := re.search("'([^']*)'", cell[0])):
                    start = cell.start() + quoted.start(1)
                    if span := secret_in(quoted[1], hint, start):
                        yield span
            position = row.end()
