"""Rates and means with 95% intervals that allow for clusters, and pass@k and pass^k."""

import math
from collections.abc import Sequence
from math import comb
from statistics import NormalDist

Interval = tuple[float, float]
Cluster = tuple[float, int]
"""The sum of a cluster's values, and how many they are."""
_Z = NormalDist().inv_cdf(0.975)


def clustered_mean(clusters: Sequence[Cluster]) -> tuple[float, Interval | None]:
    """The mean, with a t interval on its cluster-robust error (Liang and Zeger, 1986).

    One cluster alone says nothing of the spread, and gives no interval.
    """
    mean, variance = _mean_and_variance(clusters)
    if len(clusters) < 2:
        return mean, None
    margin = critical_t(len(clusters) - 1) * math.sqrt(variance)
    return mean, (mean - margin, mean + margin)


def clustered_rate(clusters: Sequence[Cluster]) -> tuple[float, Interval]:
    """The rate, with Wilson's interval at the effective sample size (Korn and Graubard, 1998).

    Unlike a t interval, it does not shrink to nothing when every trace passes.
    """
    rate, variance = _mean_and_variance(clusters)
    size: float = len(clusters)
    if variance > 1e-15:
        effective = min(rate * (1 - rate) / variance, sum(count for _, count in clusters))
        size = effective * (_Z / critical_t(len(clusters) - 1)) ** 2
    return rate, wilson_interval(rate, size, _Z)


def _mean_and_variance(clusters: Sequence[Cluster]) -> tuple[float, float]:
    values = sum(count for _, count in clusters)
    mean = math.fsum(total for total, _ in clusters) / values
    if len(clusters) < 2:
        return mean, 0.0
    squares = math.fsum((total - mean * count) ** 2 for total, count in clusters)
    return mean, squares / values**2 * len(clusters) / (len(clusters) - 1)


def wilson_interval(rate: float, size: float, critical: float) -> Interval:
    """Wilson (1927), for a rate over `size` independent values."""
    shrinkage = critical**2 / size
    centre = (rate + shrinkage / 2) / (1 + shrinkage)
    half = math.sqrt(shrinkage * rate * (1 - rate) + shrinkage**2 / 4) / (1 + shrinkage)
    return max(0.0, min(rate, centre - half)), min(1.0, max(rate, centre + half))


def critical_t(degrees_of_freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, 0.975))


def pass_at_k(trials: int, passes: int, k: int) -> float:
    """The unbiased chance that at least one of k trials passes (Chen and others, 2021).

    >>> pass_at_k(trials=4, passes=1, k=2)
    0.5
    """
    return 1 - comb(trials - passes, k) / comb(trials, k)


def pass_hat_k(trials: int, passes: int, k: int) -> float:
    """The unbiased chance that all of k trials pass (Yao and others, 2024).

    >>> pass_hat_k(trials=4, passes=3, k=2)
    0.5
    """
    return comb(passes, k) / comb(trials, k)
