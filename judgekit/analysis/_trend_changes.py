"""Where a figure changes by more than noise along a series of groups."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from judgekit.schema import Estimate


class Change(NamedTuple):
    before: range
    after: range
    p_value: float
    """Corrected for the number of places that could have been tested."""


def change_points(
    levels: Sequence[Estimate], test: Callable[[range, range], float], alpha: float
) -> list[Change]:
    """Binary segmentation (Scott and Knott, 1974), with Bonferroni's correction.

    Each place is tested twice. All groups before it against all after it finds a slow drift, and
    its two neighbours alone find one bad day. `test` gives the p-value of two ranges of groups.
    """
    tests = 2 * (len(levels) - 1) if len(levels) > 2 else 1
    counts = [0, *accumulate(level.n for level in levels)]
    totals = [0.0, *accumulate(level.n * level.estimate for level in levels)]

    @cache
    def change(start: int, cut: int, end: int) -> Change:
        before, after = range(start, cut), range(cut, end)
        return Change(before, after, min(1.0, tests * test(before, after)))

    def contrast(place: tuple[int, int, int]) -> float:
        """The sum of squares between the two sides. It picks the place that is worth a test."""
        start, cut, end = place
        old, new = counts[cut] - counts[start], counts[end] - counts[cut]
        step = (totals[end] - totals[cut]) / new - (totals[cut] - totals[start]) / old
        return step**2 * old * new / (old + new)

    def cuts_in(start: int, end: int) -> Iterator[int]:
        inside = range(start + 1, end)
        for places in (
            [(start, at, end) for at in inside],
            [(at - 1, at, at + 1) for at in inside],
        ):
            best = max(places, key=contrast, default=None)
            if best and contrast(best) and change(*best).p_value < alpha:
                yield from (*cuts_in(start, best[1]), best[1], *cuts_in(best[1], end))
                return

    # A mark reports the stretches between the marks, so it must hold for those.
    edges = [0, *cuts_in(0, len(levels)), len(levels)]
    while changes := list(map(change, edges, edges[1:], edges[2:])):
        weakest = max(changes, key=lambda each: each.p_value)
        if weakest.p_value < alpha:
            break
        edges.remove(weakest.after.start)
    return changes
