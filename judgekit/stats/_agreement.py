"""A judge against labels: Cohen's kappa, and the pass rate corrected for the judge's bias."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from judgekit.stats._rates import critical_t, wilson_interval

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Floats = NDArray[np.float64]

_RESAMPLES = 2000
_BATCH = 200
_SEED = 0

_SUSPICIOUS_Z = 2.576  # one random sample in a hundred lies further out
_UNSEEN_MISTAKES = 2  # a judge that is right on a few labels is not thereby right on all


class KappaEstimate(NamedTuple):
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
) -> KappaEstimate:
    """Kappa of two ratings from 0 to `classes - 1`, with a 95% interval that resamples tasks.

    Cohen (1960), "A coefficient of agreement for nominal scales", and (1968), "Weighted kappa".

    >>> cohen_kappa([0, 0, 1, 1], [0, 1, 1, 1], 2, "abcd").value
    0.5
    """
    from sklearn.metrics import cohen_kappa_score, confusion_matrix

    if len({*first, *second}) < 2:
        cells = range(classes)
        counts = [[first.count(row) * (row == column) for column in cells] for row in cells]
        return KappaEstimate(None, None, counts)
    # Every class is listed: scikit-learn weighs by position, so an unused score must keep its own.
    labels = list(range(classes))
    weights = "quadratic" if quadratic else None
    value = cohen_kappa_score(first, second, labels=labels, weights=weights)
    return KappaEstimate(
        round(float(value), 12) + 0.0,  # so that exactly 0.7 is not 0.6999…, nor 0 negative
        _kappa_interval(first, second, classes, tasks, quadratic),
        confusion_matrix(first, second, labels=labels).tolist(),
    )


def _kappa_interval(
    first: Sequence[int],
    second: Sequence[int],
    classes: int,
    tasks: Sequence[Hashable],
    quadratic: bool,
) -> tuple[float, float] | None:
    cost = _costs(classes, quadratic)
    rows = _kappa_terms(first, second, cost)
    sums = _sum_by_task(rows, tasks)
    if len(sums) > 1 and list(first) == list(second):
        return _lowest_plausible_kappa(rows[:, -classes:].mean(axis=0), len(sums)), 1.0
    return _bootstrap_interval(sums, lambda totals: _kappas(totals, cost))


def kappa_difference(
    labels: Sequence[int],
    before: Sequence[int],
    after: Sequence[int],
    classes: int,
    tasks: Sequence[Hashable],
    *,
    quadratic: bool = False,
) -> tuple[float, float] | None:
    """The 95% interval of how much higher kappa with the labels is `after` than `before`.

    Each resample of tasks serves both judges: McKenzie and others (1996), "Comparing correlated
    kappas by resampling".

    >>> kappa_difference([0, 1, 0, 1], [0, 1, 1, 1], [0, 1, 1, 1], 2, "abcd")
    (0.0, 0.0)
    """
    import numpy as np

    if not labels:
        return None
    cost = _costs(classes, quadratic)
    rows = np.hstack([_kappa_terms(labels, judged, cost) for judged in (before, after)])

    def differences(totals: Floats) -> Floats:
        # A resample of one class shows no gain. Leaving it out would hide how rare the others are.
        first, second = (np.nan_to_num(_kappas(half, cost)) for half in np.hsplit(totals, 2))
        return np.asarray(second - first)

    sums = _sum_by_task(rows, tasks)
    if (interval := _bootstrap_interval(sums, differences)) is None:
        return None
    low, high = interval
    if len(set(labels)) > 1:
        # A judge without a mistake has none in any resample, but its true kappa may be lower.
        unseen = 1 - _lowest_plausible_kappa(rows[:, 1 : 1 + classes].mean(axis=0), len(sums))
        (observed,) = differences(sums.sum(axis=0, keepdims=True)).tolist()
        low = min(low, observed - unseen) if list(after) == list(labels) else low
        high = max(high, observed + unseen) if list(before) == list(labels) else high
    return low, high


def _costs(classes: int, quadratic: bool) -> Floats:
    """How much each pair of classes counts as a disagreement."""
    import numpy as np

    scale = np.arange(classes, dtype=float)
    return np.subtract.outer(scale, scale) ** 2 if quadratic else 1 - np.eye(classes)


def _kappa_terms(first: Sequence[int], second: Sequence[int], cost: Floats) -> Floats:
    """A row for each pair: its disagreement, then each side's class as a one among zeros."""
    import numpy as np

    a, b, same = np.array(first), np.array(second), np.eye(len(cost))
    return np.column_stack([cost[a, b], same[a], same[b]])


def _kappas(totals: Floats, cost: Floats) -> Floats:
    """Kappa from each row of summed `_kappa_terms`."""
    import numpy as np

    observed, rows, columns = np.split(totals, [1, 1 + len(cost)], axis=1)
    expected = ((rows @ cost) * columns).sum(axis=1) / rows.sum(axis=1)
    return np.asarray(1 - observed[:, 0] / np.where(expected > 0, expected, np.nan))


def _lowest_plausible_kappa(shares: Floats, tasks: int) -> float:
    """The lower bound where the two sides never disagree, and so every resample gives 1.

    Hanley and Lippman-Hand (1983), "If nothing goes wrong, is everything all right?".
    """
    unseen_disagreement = 1 - 0.05 ** (1 / tasks)
    return max(-1.0, float(1 - unseen_disagreement / (1 - shares @ shares)))


def _bootstrap_interval(
    task_sums: Floats, statistic: Callable[[Floats], Floats]
) -> tuple[float, float] | None:
    """The 95% interval of a statistic of column totals. The order of the tasks does not matter.

    Whole tasks are resampled, since trials of one task are alike: Field and Welsh (2007),
    "Bootstrapping clustered data", with Efron's percentile interval.
    `statistic` takes one row of totals for each resample, and gives NaN where it is undefined.
    """
    import numpy as np

    count = len(task_sums)
    if count < 2:
        return None
    # Most tasks look like some other, and one draw serves all that are the same.
    patterns, times = np.unique(task_sums, axis=0, return_counts=True)
    generator = np.random.default_rng(_SEED)
    values = np.concatenate(
        [
            statistic(generator.multinomial(count, times / count, _BATCH) @ patterns)
            for _ in range(_RESAMPLES // _BATCH)
        ]
    )
    if np.isnan(values).all():
        return None
    low, high = np.nanquantile(values, [0.025, 0.975])
    return float(low), float(high)


def _sum_by_task(rows: Floats, tasks: Sequence[Hashable]) -> Floats:
    """One row for each task: the sum of its traces' rows."""
    import numpy as np

    numbers: dict[Hashable, int] = {}
    places = [numbers.setdefault(task, len(numbers)) for task in tasks]
    sums = np.zeros((len(numbers), *rows.shape[1:]))
    np.add.at(sums, places, rows)
    return sums


class CorrectedRate(NamedTuple):
    estimate: float
    interval: tuple[float, float]
    looks_random: bool
    """The judge passes about as many of the labelled traces as of all."""


def corrected_rate(
    judged: Sequence[bool], labels: Sequence[bool | None], tasks: Sequence[Hashable]
) -> CorrectedRate | None:
    """The share of the judged traces that people would pass, from labels on some of them.

    Angelopoulos, Duchi and Zrnic (2023), "PPI++: efficient prediction-powered inference".
    `None` unless at least two tasks have a label. Here the judge passes half of the traces, and
    people confirm half of its passes:

    >>> judged = [True, True, False, False] * 3
    >>> round(corrected_rate(judged, [True, False, False, False] + [None] * 8, range(12))[0], 2)
    0.25
    """
    import numpy as np

    chosen = [place for place, label in enumerate(labels) if label is not None]
    sample = _Sample([tasks[place] for place in chosen], tasks)
    if sample.task_count < 2:
        return None
    all_judged = np.array(judged, dtype=float)
    judge, people = all_judged[chosen], np.array([labels[place] for place in chosen], dtype=float)
    shift = all_judged.mean() - judge.mean()
    judge_spread, people_spread = judge - judge.mean(), people - people.mean()

    # Power tuning: the judge counts only for as much as it predicts the labels.
    power = judge_spread @ people_spread / (judge_spread @ judge_spread or 1)
    power = min(max(power, 0), 1)
    estimate = min(max(float(people.mean() + power * shift), 0), 1)

    errors = people_spread - power * judge_spread
    unseen = (1 - sample.share) * _UNSEEN_MISTAKES * (power / len(chosen)) ** 2
    variance = sample.draw_variance(errors) + unseen + sample.run_variance(people_spread)
    typical_shift = math.sqrt(sample.draw_variance(judge - all_judged.mean(), all_judged.var()))
    return CorrectedRate(
        estimate,
        _rate_interval(estimate, float(variance), sample.task_count),
        looks_random=bool(abs(shift) <= _SUSPICIOUS_Z * typical_shift + 1e-9),
    )


class _Sample:
    """The labelled traces, which may have been drawn one by one or as whole tasks."""

    def __init__(self, tasks: Sequence[Hashable], all_tasks: Sequence[Hashable]) -> None:
        drawn, sizes = Counter(tasks), Counter(all_tasks)
        self._tasks = tasks
        self.task_count = len(drawn)
        self.share = len(tasks) / max(len(all_tasks), 1)
        # Pairs of labelled traces of one task: how many there are, could be, and chance would give.
        pairs = sum(count * (count - 1) for count in drawn.values()) / 2
        possible = sum(count * (sizes[task] - 1) for task, count in drawn.items()) / 2
        by_chance = self.share * possible
        is_by_task = pairs > by_chance + 2 * math.sqrt(by_chance * (1 - self.share))
        self._together = 1 - by_chance / pairs if is_by_task else 0
        self._completeness = pairs / possible if possible else 0

    def draw_variance(self, deviations: Floats, spread: float | None = None) -> float:
        """How much a mean varies from draw to draw (Horvitz and Thompson, 1952)."""
        alone, within_tasks = self._parts(deviations)
        alone = alone if spread is None else spread / len(deviations)
        return (1 - self.share) * alone + self._together * within_tasks

    def run_variance(self, deviations: Floats) -> float:
        """What labelling every trace would leave: the labels' own variance, clustered by task."""
        alone, within_tasks = self._parts(deviations)
        return self.share * (alone + self._completeness * within_tasks)

    def _parts(self, deviations: Floats) -> tuple[float, float]:
        """The variance of a mean of independent traces, and what correlation within tasks adds."""
        count, sums = len(deviations), _sum_by_task(deviations, self._tasks)
        alone = float(deviations @ deviations) / (count * (count - 1))
        by_task = float(sums @ sums) / count**2 * self.task_count / (self.task_count - 1)
        return alone, max(0, by_task - alone)


def _rate_interval(rate: float, variance: float, tasks: int) -> tuple[float, float]:
    """Wilson's 95% interval at the effective sample size (Korn and Graubard, 1998)."""
    size = rate * (1 - rate) / variance if 0 < rate < 1 and variance > 1e-12 else tasks
    return wilson_interval(rate, size, critical_t(tasks - 1))
