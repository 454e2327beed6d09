"""Unbiased estimates of what k trials of one task would give, from the trials that were run."""

from math import comb


def pass_at_k(trials: int, passes: int, k: int) -> float:
    """The chance that at least one of k passes (Chen and others, 2021).

    >>> pass_at_k(trials=4, passes=1, k=2)
    0.5
    """
    return 1 - comb(trials - passes, k) / comb(trials, k)


def pass_hat_k(trials: int, passes: int, k: int) -> float:
    """The chance that all of k pass (Yao and others, 2024).

    >>> pass_hat_k(trials=4, passes=3, k=2)
    0.5
    """
    return comb(passes, k) / comb(trials, k)
