"""A judge's pass rate, corrected for its bias by a random sample of labels.

Angelopoulos, Duchi and Zrnic (2023), "PPI++: efficient prediction-powered inference".
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from judgekit.stats._bootstrap import sum_by_task
from judgekit.stats._intervals import critical_t, wilson_interval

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

    # Power tuning: the judge counts only for as much as it predicts the labels.
    power = judge_spread @ people_spread / (judge_spread @ judge_spread or 1)
    power = min(max(power, 0), 1)
    estimate = min(max(float(people.mean() + power * shift), 0), 1)

    errors = people_spread - power * judge_spread
    unseen = (1 - sample.share) * _UNSEEN_MISTAKES * (power / len(chosen)) ** 2
    variance = sample.draw_variance(errors) + unseen + sample.run_variance(people_spread)
    typical_shift = math.sqrt(sample.draw_variance(judge - everywhere.mean(), everywhere.var()))
    return Corrected(
        estimate,
        _interval(estimate, float(variance), sample.task_count),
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
        """The variance of a mean of independent traces, and what the likeness of trials adds."""
        count, sums = len(deviations), sum_by_task(deviations, self._tasks)
        alone = float(deviations @ deviations) / (count * (count - 1))
        by_task = float(sums @ sums) / count**2 * self.task_count / (self.task_count - 1)
        return alone, max(0, by_task - alone)


def _interval(rate: float, variance: float, tasks: int) -> tuple[float, float]:
    """Wilson's 95% interval at the effective sample size (Korn and Graubard, 1998)."""
    size = rate * (1 - rate) / variance if 0 < rate < 1 and variance > 1e-12 else tasks
    return wilson_interval(rate, size, critical_t(tasks - 1))
