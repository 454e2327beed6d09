"""Agreement beyond chance.

Cohen (1960), "A coefficient of agreement for nominal scales", and Cohen (1968), "Weighted kappa".
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from judgekit.stats._bootstrap import bootstrap_interval, sum_by_task

if TYPE_CHECKING:
    from judgekit.stats._bootstrap import Floats


class Kappa(NamedTuple):
    value: float | None
    """`None` when both sides give one and the same class throughout, or there is no pair."""
    interval: tuple[float, float] | None
    confusion: list[list[int]]
    """A row for each class of the first side, and a column for each of the second."""


def cohen_kappa(
    first: Sequence[int],
    second: Sequence[int],
    classes: int,
    tasks: Sequence[Hashable],
    *,
    quadratic: bool = False,
) -> Kappa:
    """Kappa of two ratings from 0 to `classes - 1`, with a 95% interval that resamples tasks.

    >>> cohen_kappa([0, 0, 1, 1], [0, 1, 1, 1], 2, "abcd").value
    0.5
    """
    from sklearn.metrics import cohen_kappa_score, confusion_matrix

    if len({*first, *second}) < 2:
        cells = range(classes)
        counts = [[first.count(row) * (row == column) for column in cells] for row in cells]
        return Kappa(None, None, counts)
    # Every class is listed: scikit-learn weighs by position, so an unused score must keep its own.
    labels = list(range(classes))
    weights = "quadratic" if quadratic else None
    value = cohen_kappa_score(first, second, labels=labels, weights=weights)
    return Kappa(
        round(float(value), 12) + 0.0,  # so that exactly 0.7 is not 0.6999…, nor 0 negative
        _interval(first, second, classes, tasks, quadratic),
        confusion_matrix(first, second, labels=labels).tolist(),
    )


def _interval(
    first: Sequence[int],
    second: Sequence[int],
    classes: int,
    tasks: Sequence[Hashable],
    quadratic: bool,
) -> tuple[float, float] | None:
    import numpy as np

    scale, same = np.arange(classes), np.eye(classes)
    cost = np.subtract.outer(scale, scale) ** 2.0 if quadratic else 1 - same
    a, b = np.array(first), np.array(second)
    sums = sum_by_task(np.column_stack([cost[a, b], same[a], same[b]]), tasks)
    if len(sums) > 1 and (a == b).all():
        return _after_no_disagreement(same[a].mean(axis=0), len(sums)), 1.0

    def kappas(totals: Floats) -> Floats:
        observed, rows, columns = np.split(totals, [1, 1 + classes], axis=1)
        expected = ((rows @ cost) * columns).sum(axis=1) / rows.sum(axis=1)
        return np.asarray(1 - observed[:, 0] / np.where(expected > 0, expected, np.nan))

    return bootstrap_interval(sums, kappas)


def _after_no_disagreement(shares: Floats, tasks: int) -> float:
    """The lowest kappa that could show none, since every resample of such labels gives 1.

    Hanley and Lippman-Hand (1983), "If nothing goes wrong, is everything all right?".
    """
    unseen_disagreement = 1 - 0.05 ** (1 / tasks)
    return max(-1.0, float(1 - unseen_disagreement / (1 - shares @ shares)))
