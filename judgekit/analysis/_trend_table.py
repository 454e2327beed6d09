"""A row of numbers for each trace of a trend, in a temporary file so that memory stays flat."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

Clusters = list[tuple[float, int]]
_MOST_SHARED = 4096


class Row(NamedTuple):
    trace: str
    """The same for one trace in every run."""
    run: int
    task: str
    passed: bool | None
    judged: bool
    problem: int | None
    groups: Sequence[str]
    figures: Mapping[str, float | None]


class TrendTable:
    def __init__(self, figures: Sequence[str]) -> None:
        self.figures = list(figures)
        self._columns = {name: f"f{at}" for at, name in enumerate(figures)}
        self._db = sqlite3.connect("")  # on disk once it outgrows its cache, and gone when closed
        self._db.execute(
            "CREATE TABLE rows (trace, run, task, passed, judged, problem, name, "
            f"{', '.join(self._columns.values())})"
        )

    def close(self) -> None:
        self._db.close()

    def add(self, rows: Iterable[Row]) -> None:
        self._db.executemany(
            f"INSERT INTO rows VALUES ({', '.join('?' * (7 + len(self.figures)))})",
            (
                (*row[:6], group, *map(row.figures.get, self.figures))
                for row in rows
                for group in row.groups
            ),
        )

    def keep_latest(self) -> None:
        """Of each trace, keep the latest run that judged it, or else the latest."""
        self._db.executescript("""
            CREATE INDEX by_trace ON rows (trace, judged, run);
            DELETE FROM rows WHERE EXISTS (
                SELECT 1 FROM rows AS other WHERE other.trace = rows.trace
                AND (other.judged, other.run) > (rows.judged, rows.run));
            CREATE INDEX by_group ON rows (name);
        """)

    def merge(self, groups: Iterable[str], into: str) -> None:
        self._db.executemany("UPDATE rows SET name = ? WHERE name = ?", ((into, g) for g in groups))
        self._db.execute(
            "DELETE FROM rows WHERE name = ?1 AND rowid NOT IN "
            "(SELECT MIN(rowid) FROM rows WHERE name = ?1 GROUP BY trace)",
            [into],
        )

    def traces(self) -> int:
        return int(self._db.execute("SELECT COUNT(DISTINCT trace) FROM rows").fetchone()[0])

    def sizes(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT name, COUNT(*) FROM rows GROUP BY name"))

    def problems(self) -> list[int]:
        """The most frequent first."""
        query = "SELECT problem FROM rows WHERE problem NOT NULL GROUP BY 1 ORDER BY -COUNT(*), 1"
        return [problem for (problem,) in self._db.execute(query)]

    def decisions(self, group: str) -> Iterator[tuple[Any, ...]]:
        """The run, task, decision, whether it was judged, and problem of each of its traces."""
        query = "SELECT run, task, passed, judged, problem FROM rows WHERE name = ?"
        return self._db.execute(query, [group])

    def outliers(self, figure: str, most: int) -> tuple[list[str], int]:
        """The groups that are furthest from the overall mean for their size, and how many exist."""
        column = self._columns[figure]
        query = (
            f"SELECT name FROM rows WHERE {column} NOT NULL GROUP BY name ORDER BY "
            f"ABS(TOTAL({column}) - COUNT(*) * ?1) * ABS(AVG({column}) - ?1) DESC, name"
        )
        mean = self._db.execute(f"SELECT AVG({column}) FROM rows").fetchone()
        names = [name for (name,) in self._db.execute(query, mean)]
        return names[:most], len(names)

    def clusters(self, figure: str, groups: Collection[str]) -> Clusters:
        """Each task's total in these groups."""
        return self._totals(figure, f"rows WHERE name IN ({', '.join('?' * len(groups))})", groups)

    def clusters_outside(self, figure: str, group: str) -> Clusters:
        # A trace with several tags is in several groups.
        rows = (
            f"(SELECT DISTINCT trace, task, {self._columns[figure]} FROM rows) "
            "WHERE trace NOT IN (SELECT trace FROM rows WHERE name = ?)"
        )
        return self._totals(figure, rows, [group])

    def _totals(self, figure: str, rows: str, names: Collection[str]) -> Clusters:
        column = self._columns[figure]
        query = f"SELECT TOTAL({column}), COUNT(*) FROM {rows} AND {column} NOT NULL GROUP BY task"
        shared: dict[tuple[float, int], tuple[float, int]] = {}  # most totals recur
        return [
            shared.setdefault(it, it) if len(shared) < _MOST_SHARED else shared.get(it, it)
            for it in self._db.execute(query, [*names])
        ]
