"""Tests of whether two independent groups differ, where a task's trials are one cluster."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

from judgekit.stats._rates import Cluster, Interval, critical_t

_TAIL = 0.025
_Z = NormalDist().inv_cdf(1 - _TAIL)
_POWER = 0.8
_NODES = 32
_HALVINGS = 24
_TIE = 1e-12


@dataclass(frozen=True)
class Difference:
    """The second group's figure minus the first's."""

    change: float
    interval: Interval | None
    """95%, with no correction for other comparisons. `None` if the spread cannot be known."""
    p_lower: float
    """One-sided, for the claim that the second group is lower."""
    p_higher: float

    @property
    def p_value(self) -> float:
        """Two-sided."""
        return min(1.0, 2 * min(self.p_lower, self.p_higher))


def rate_difference(first: Sequence[Cluster], second: Sequence[Cluster]) -> Difference:
    """Fisher's exact test at each group's effective sample size, and the interval that matches it.

    That is the melded interval of Fay, Proschan and Brittain (2015). Neither group may be empty.

    >>> round(rate_difference([(1, 1)] * 3, [(0, 1)] * 3).p_lower, 3)
    0.05
    """
    old, new = _Group.of(first), _Group.of(second)
    lower, higher = _chance_of_lead(new, old), _chance_of_lead(old, new)
    return Difference(new.mean - old.mean, (-_limit(higher), _limit(lower)), lower(0), higher(0))


def mean_difference(first: Sequence[Cluster], second: Sequence[Cluster]) -> Difference:
    """Welch's test on cluster-robust errors. Neither group may be empty.

    A small group often lacks the rare extreme values, and then looks more certain than it is. So
    the difference must also stand out against the spread of both groups together.
    """
    from scipy.special import ndtr, stdtr, stdtrit

    old, new = _Group.of(first), _Group.of(second)
    change = new.mean - old.mean
    if min(len(first), len(second)) < 2:
        return Difference(change, None, 1.0, 1.0)
    both = _Group.of([*first, *second])
    pooled = math.sqrt(both.variance * both.clusters * (1 / old.clusters + 1 / new.clusters))
    if pooled <= _TIE * abs(both.mean):
        return Difference(0.0, None, 1.0, 1.0)
    variances = [max(group.variance, (_TIE * pooled) ** 2) for group in (old, new)]
    error = math.sqrt(sum(variances))
    freedom = error**4 / (variances[0] ** 2 / old.freedom + variances[1] ** 2 / new.freedom)
    # No test can say more than that this is the most extreme of all ways to split the clusters.
    least = 1 / math.comb(len(first) + len(second), min(len(first), len(second), 20))
    lower, higher = (
        float(max(stdtr(freedom, signed / error), ndtr(signed / pooled), least))
        for signed in (change, -change)
    )
    margin = max(float(stdtrit(freedom, 1 - _TAIL)) * error, _Z * pooled)
    return Difference(change, (change - margin, change + margin), lower, higher)


def detectable_fall(first: Sequence[Cluster], second: Sequence[Cluster], alpha: float) -> float:
    """About the fall in a rate that is caught four times in five, by the normal approximation."""
    old, new = _Group.of(first), _Group.of(second)
    correlation = max(old.correlation, new.correlation)
    before, after = (sum(group.counts(correlation)) for group in (old, new))
    critical, power = NormalDist().inv_cdf(1 - alpha), NormalDist().inv_cdf(_POWER)
    both, fall = 1 / before + 1 / after, 0.5
    for _ in range(_HALVINGS):
        rate = max(0, old.mean - fall)
        pooled = (before * old.mean + after * rate) / (before + after)
        variance = old.mean * (1 - old.mean) / before + rate * (1 - rate) / after
        chance = critical * math.sqrt(pooled * (1 - pooled) * both) + both / 2
        fall = (fall + chance + power * math.sqrt(variance)) / 2
    return min(1, fall)


def pooled_mean(clusters: Sequence[Cluster]) -> float:
    """The mean of all the clusters' values."""
    return math.fsum(total for total, _ in clusters) / sum(count for _, count in clusters)


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values corrected for their number, however they depend on each other (Holm, 1979).

    >>> holm([0.04, 0.01, 0.5])
    [0.08, 0.03, 0.5]
    """
    corrected, highest = [1.0] * len(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        corrected[at] = highest = min(1.0, max(highest, (len(p_values) - rank) * p_values[at]))
    return corrected


@dataclass(frozen=True)
class _Group:
    mean: float
    variance: float
    """Of the mean, corrected for the weight of large clusters (Bell and McCaffrey, 2002)."""
    clusters: float
    """How many clusters of equal size these are worth (Kish, 1965)."""
    values: int

    @classmethod
    def of(cls, clusters: Sequence[Cluster]) -> "_Group":
        values = sum(count for _, count in clusters)
        mean = pooled_mean(clusters)
        squares = math.fsum(
            (total - mean * count) ** 2 / (1 - count / values)
            for total, count in clusters
            if count < values
        )
        return cls(mean, squares / values**2, values**2 / sum(n * n for _, n in clusters), values)

    @property
    def freedom(self) -> float:
        return max(self.clusters - 1, 1)

    @property
    def correlation(self) -> float:
        """Of a rate, between the trials of one cluster. It is 0 where nothing shows it."""
        if self.variance <= _TIE**2 or self.values == self.clusters:
            return 0
        design_effect = self.variance * self.values / (self.mean * (1 - self.mean))
        return max(0, (design_effect - 1) / (self.values / self.clusters - 1))

    def counts(self, correlation: float) -> tuple[float, float]:
        """The passes and failures of independent trials that would say as much about a rate."""
        size = self.clusters
        if self.variance > _TIE**2:
            effective = self.values / (1 + correlation * (self.values / self.clusters - 1))
            size = max(size, effective * (_Z / critical_t(int(self.freedom))) ** 2)
        return self.mean * size, (1 - self.mean) * size


def _chance_of_lead(one: _Group, other: _Group) -> Callable[[float], float]:
    """The chance that one rate's upper limit is above the other's lower limit by some amount."""
    import numpy as np
    from scipy.special import betainc, betaincinv

    # A small group may lack the rare tasks that always fail, so the higher estimate counts.
    correlation = max(one.correlation, other.correlation)
    passes, failures = one.counts(correlation)
    other_passes, other_failures = other.counts(correlation)
    # With X the first rate's complement and Y the second rate, this is P(X + Y < 1 - amount).
    shapes = [(max(failures, _TIE), passes + 1), (max(other_passes, _TIE), other_failures + 1)]
    narrow, wide = sorted(shapes, key=lambda s: s[0] * s[1] / (sum(s) ** 2 * (sum(s) + 1)))
    shares, weights = _quadrature()
    points = betaincinv(*narrow, shares)
    return lambda by: min(1.0, float(betainc(*wide, np.clip(1 - by - points, 0, 1)) @ weights))


@cache
def _quadrature() -> tuple[list[float], list[float]]:
    """Quantiles and their weights, which reach far enough into the tails for small p-values."""
    from numpy.polynomial.hermite_e import hermegauss

    nodes, weights = hermegauss(_NODES)
    return [NormalDist().cdf(node) for node in nodes], (weights / weights.sum()).tolist()


def _limit(chance: Callable[[float], float]) -> float:
    low, high = -1.0, 1.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if chance(middle) > _TAIL else (low, middle)
    return high
