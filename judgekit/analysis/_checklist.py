"""The pass rate of each checklist item."""

import sqlite3
import weakref
from collections.abc import Sequence
from functools import cached_property

from judgekit.schema import Estimate, ItemRate, ItemResult, Rubric
from judgekit.stats import clustered_rate

MOST_ITEMS = 1_000
_TABLE = """
    CREATE TABLE answers (item, task, in_rubric, required, met, not_met, unknown);
    CREATE INDEX by_item ON answers (item, task)"""
_WORST = """
    SELECT item, max(required), sum(met), sum(not_met), sum(unknown) FROM answers GROUP BY item
    ORDER BY max(in_rubric) DESC, sum(not_met) DESC, sum(unknown) DESC, count(*) DESC, item
    LIMIT ?"""
_BY_TASK = """
    SELECT sum(met), count(*) FROM answers WHERE item = ? AND NOT unknown GROUP BY task"""


class ChecklistTotals:
    """Every task may have items of its own, so the answers wait in a temporary file."""

    def __init__(self, rubric: Rubric) -> None:
        self._in_rubric = {each.item for each in rubric.checklist}
        self._is_empty = True

    @cached_property
    def _answers(self) -> sqlite3.Connection:
        connection = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, connection.close)
        connection.executescript(_TABLE)
        return connection

    def add(self, task: str, checklist: Sequence[ItemResult]) -> None:
        for each in checklist:
            answer = (each.met is value for value in (True, False, None))
            row = each.item, task, each.item in self._in_rubric, each.required, *answer
            self._answers.execute("INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            self._is_empty = False

    def rates(self) -> list[ItemRate]:
        if self._is_empty:
            return []
        worst = self._answers.execute(_WORST, [MOST_ITEMS]).fetchall()
        return [
            ItemRate(
                item=item,
                required=required,
                met=met,
                not_met=not_met,
                unknown=unknown,
                pass_rate=self._rate(item, met + not_met),
            )
            for item, required, met, not_met, unknown in worst
        ]

    def left_out(self) -> int:
        if self._is_empty:
            return 0
        (items,) = self._answers.execute("SELECT count(DISTINCT item) FROM answers").fetchone()
        return max(0, int(items) - MOST_ITEMS)

    def _rate(self, item: str, known: int) -> Estimate | None:
        if not known:
            return None
        rate, interval = clustered_rate(self._answers.execute(_BY_TASK, [item]).fetchall())
        return Estimate(estimate=rate, interval=interval, n=known)
