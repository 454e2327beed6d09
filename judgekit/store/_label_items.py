"""Checklist items in a table of labels.

An item has a column, "checklist: ITEM". Where traces have different items, a row holds its own
in pairs of columns: the text in `item_1`, and the answer in `item_1_met`.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from judgekit.schema import CHECKLIST, item_field
from judgekit.store._tables import column_name

_HEADING = re.compile(f"{CHECKLIST}_?[.:：]_?(.+)")
_ITEM_COLUMN = f"{CHECKLIST}:_"


def item_column(item: str) -> str:
    return column_name(item_field(item))


def field_column(heading: object) -> str:
    """As `column_name`, but the same for each way to spell an item's heading."""
    name = column_name(heading)
    return item_column(item[1]) if (item := _HEADING.fullmatch(name)) else name


def field_of(column: str) -> str | None:
    """The field of an item's column."""
    return column.replace("_", " ") if column.startswith(_ITEM_COLUMN) else None


def as_pairs(answers: Mapping[str, str]) -> dict[str, str]:
    """Answers by item, as numbered columns."""
    cells: dict[str, str] = {}
    for number, (item, answer) in enumerate(answers.items(), 1):
        cells |= {f"item_{number}": item, f"item_{number}_met": answer}
    return cells


def item_cells(cells: Mapping[str, str]) -> dict[str, str]:
    """A row with each item in its own column. Raises `ValueError` where that is ambiguous."""
    row: dict[str, str] = {}
    for column, cell in _unpaired(cells):
        if cell and row.get(column, "").casefold() not in ("", cell.casefold()):
            raise ValueError(f'"{field_of(column)}" is answered in two ways. Keep one.')
        row[column] = cell or row.get(column, "")
    return row


def _unpaired(cells: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for name, cell in cells.items():
        text = name.removesuffix("_met")
        if not (re.fullmatch("item_[0-9]+", text) and text in cells and f"{text}_met" in cells):
            yield field_column(name), cell
        elif name != text and cells[text]:
            yield item_column(cells[text]), cell
        elif name != text and cell:
            raise ValueError(f"{name} is filled in, but {text} names no item. Empty it.")


def nested_items(checklist: Any) -> dict[str, Any] | None:
    """By column, the answers in a record's `checklist`: by item, or a list as in a result."""
    if isinstance(checklist, Mapping):
        pairs = list(checklist.items())
    elif isinstance(checklist, list) and all(
        isinstance(each, Mapping) and "item" in each for each in checklist
    ):
        pairs = [(each["item"], each.get("met")) for each in checklist]
    else:
        return None
    return {item_column(str(item)): met for item, met in pairs}
