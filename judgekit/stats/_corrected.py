"""A judge's pass rate, corrected for its bias by a random sample of labels.

Angelopoulos, Duchi and Zrnic (2023), "PPI++: efficient prediction-powered inference".
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from judgekit.stats._bootstrap import sum_by_task

if TYPE_CHECKING:
    from judgekit.stats._bootstrap import Floats

_SUSPICIOUS_Z = 2.576  # one random sample in a hundred lies further out
_UNSEEN_MISTAKES = 2  # a judge that is right on a few labels is not thereby right on all


class Corrected(NamedTuple):
    estimate: float
    interval: tuple[float, float]
    looks_random: bool
    """The judge passes about as many of the labelled traces as of all."""


def corrected_rate(
    judged: Sequence[bool], labels: Sequence[bool | None], tasks: Sequence[Hashable]
) -> Corrected | None:
    """The share of the judged traces that people would pass, from labels on some of them.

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
    everywhere = np.array(judged, dtype=float)
    judge, people = everywhere[chosen], np.array([labels[place] for place in chosen], dtype=float)
    shift = everywhere.mean() - judge.mean()
    judge_spread, people_spread = judge - judge.mean(), people - people.mean()

    # Power tuning: the judge counts for as much as it predicts the labels, and may count for nothing.
    power = judge_spread @ people_spread / (judge_spread @ judge_spread or 1)
    power = min(max(power, 0), 1)
    estimate = min(max(float(people.mean() + power * shift), 0), 1)

    errors = people_spread - power * judge_spread
    unseen = (1 - sample.share) * _UNSEEN_MISTAKES * (power / len(chosen)) ** 2
    # With every trace labelled, only the last term is left: the labels' own variance by task.
    variance = sample.variance(errors) + unseen + sample.share * sample.by_task(people_spread)
    typical_shift = math.sqrt(sample.variance(judge - everywhere.mean(), everywhere.var()))
    return Corrected(
        estimate,
        _wilson(estimate, float(variance), sample.task_count),
        looks_random=bool(abs(shift) <= _SUSPICIOUS_Z * typical_shift + 1e-9),
    )


class _Sample:
    """The labelled traces, which may have been drawn one by one or as whole tasks."""

    def __init__(self, tasks: Sequence[Hashable], all_tasks: Sequence[Hashable]) -> None:
        drawn, sizes = Counter(tasks), Counter(all_tasks)
        self.tasks = tasks
        self.task_count = len(drawn)
        self.share = len(tasks) / max(len(all_tasks), 1)
        siblings = sum(count * (sizes[task] - 1) for task, count in drawn.items())
        drawn_siblings = sum(count * (count - 1) for count in drawn.values())
        # 0 where a trace's siblings are labelled no more often than any other trace.
        self._together = max(0, 1 - self.share * siblings / drawn_siblings) if drawn_siblings else 0

    def by_task(self, deviations: Floats) -> float:
        """The variance of a mean with each task as one cluster."""
        sums = sum_by_task(deviations, self.tasks)
        return float(sums @ sums) / len(deviations) ** 2 * self.task_count / (self.task_count - 1)

    def variance(self, deviations: Floats, spread: float | None = None) -> float:
        """How much a mean varies from draw to draw (Horvitz and Thompson, 1952)."""
        alone = float(deviations @ deviations if spread is None else spread * len(deviations))
        alone /= len(deviations) * (len(deviations) - 1)
        return (1 - self.share) * alone + self._together * max(0, self.by_task(deviations) - alone)


def _wilson(rate: float, variance: float, tasks: int) -> tuple[float, float]:
    """Wilson's 95% interval at the effective sample size (Korn and Graubard, 1998)."""
    from scipy.special import stdtrit

    size = rate * (1 - rate) / variance if 0 < rate < 1 and variance > 1e-12 else tasks
    pull = float(stdtrit(tasks - 1, 0.975)) ** 2 / size
    centre = (rate + pull / 2) / (1 + pull)
    half = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return max(0.0, min(rate, centre - half)), min(1.0, max(rate, centre + half))
