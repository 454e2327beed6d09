"""How a checklist item is named among the fields of a label and the metrics of the gate."""

import re
import unicodedata

CHECKLIST = "checklist"
ITEM_PREFIX = f"{CHECKLIST}: "
_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")


def item_field(item: str) -> str:
    """The field that labels an item. It is the same however a heading spells the item.

    >>> item_field("Checks the user’s  ID.")
    "checklist: checks the user's id"
    """
    text = unicodedata.normalize("NFKC", item).casefold().translate(_STRAIGHT_QUOTES)
    return ITEM_PREFIX + (re.sub(r"[\s_-]+", " ", text).rstrip(" .。").strip() or "?")


def is_item(name: str) -> bool:
    return name.startswith(ITEM_PREFIX)
