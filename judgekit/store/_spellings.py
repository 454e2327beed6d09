"""Trace ids as people and spreadsheets respell them."""

import re
from collections import defaultdict
from collections.abc import Collection

from judgekit.store._label_values import plain


class Spellings:
    """A run's ids, as a spreadsheet or a person may respell them: 7 for 007, or another case."""

    def __init__(self, ids: Collection[str]) -> None:
        self._ids: dict[str, list[str]] = defaultdict(list)
        for each in ids:
            self._ids[_loose_id(each)].append(each)

    def alike(self, typed: str) -> list[str]:
        return self._ids.get(_loose_id(typed), [])

    def meant(self, typed: str) -> str:
        """The id as the run spells it, where only one trace can be meant."""
        alike = self.alike(typed)
        return alike[0] if len(alike) == 1 else typed


def _loose_id(typed: str) -> str:
    """The same for 007, for the 7.0 that a spreadsheet makes of it, and for '007 and ="007"."""
    number = re.fullmatch(r"""(?:'|=")?0*([0-9]+)([.,]0{1,2})?"?""", plain(typed))
    return number[1] if number else plain(typed)
