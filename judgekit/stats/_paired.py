"""Tests of whether figures rose between two runs of the same tasks."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import NormalDist, stdev
from typing import TYPE_CHECKING

from judgekit.stats._rates import Interval, clustered_mean

if TYPE_CHECKING:
    from judgekit.stats._agreement import Floats

TrialValues = Sequence[Sequence[float | None]]
"""Of one task in one run: a row for each trial, and a column for each figure."""
_MOST_ENUMERATED = 13
_DRAWS = 2**_MOST_ENUMERATED
_TASKS_AT_ONCE = 256
_SEED = 0
_TIE = 1e-9
_POWER = 0.8
# One task up and one down by a unit, so that tasks which all agree do not claim certainty.
_PSEUDO_CHANGES = (1.0, -1.0)


@dataclass(frozen=True)
class PairedTest:
    p_values: list[float]
    """For each figure: one-sided, and corrected for the number of figures."""
    critical: float
    """How many standard errors a rise must reach."""


def paired_test(tasks: Sequence[tuple[TrialValues, TrialValues]], alpha: float) -> PairedTest:
    """A permutation test that swaps each task's two runs; on 0/1 data, McNemar's exact test.

    All figures are swapped together and compared with the largest (step-down max-T, Westfall and
    Young, 1993), so figures that repeat each other cost no power.
    """
    import numpy as np

    pairs = _arrays(tasks)
    changes = np.array([_changes(old, new, _as_observed(old, new))[0] for old, new in pairs])
    nulls = [_swapping_runs(changes)]
    # With more trials on one side the changes are skewed, and swaps alone give false alarms.
    if any(len(old) != len(new) for old, new in pairs):
        nulls.append(_shuffling_trials(pairs))
    critical = max(np.quantile(null.max(axis=1), 1 - alpha) for null in nulls)
    return PairedTest(
        p_values=np.max([_step_down(null) for null in nulls], axis=0).tolist(),
        critical=max(float(critical), NormalDist().inv_cdf(1 - alpha)),
    )


def within_task_test(
    tasks: Sequence[tuple[TrialValues, TrialValues]], copies: Sequence[Sequence[int]] | None = None
) -> list[float]:
    """The p-values of a permutation test that shuffles each task's trials between the runs.

    They are one-sided and corrected as in `paired_test`, and hold for these tasks only.

    Args:
        tasks: Each task's trials in the old run and in the new.
        copies: For each task, the sizes of the groups into which its trials fall, in order and
            the old run's first. A group moves as one.

    >>> [round(p, 1) for p in within_task_test([([[0], [0]], [[1], [1]])], copies=[[2, 2]])]
    [0.5]
    """
    import numpy as np

    sums = sum(_permuted_changes(_arrays(tasks), copies), np.zeros((_DRAWS, 1)))
    p_values: list[float] = _step_down(_standardised(sums, (sums**2).mean(axis=0))).tolist()
    return p_values


def change_interval(changes: Sequence[float]) -> Interval:
    """The 95% interval of the tasks' mean change, after Bonett and Price (2012)."""
    _, interval = clustered_mean([(change, 1) for change in (*changes, *_PSEUDO_CHANGES)])
    assert interval
    mean = math.fsum(changes) / len(changes)
    return min(mean, interval[0]), max(mean, interval[1])


def detectable_change(changes: Sequence[float], critical: float) -> float:
    """The mean change that is caught four times in five, by the normal approximation."""
    error = stdev([*changes, *_PSEUDO_CHANGES]) / math.sqrt(len(changes))
    return (critical + NormalDist().inv_cdf(_POWER)) * error


def fewest_tasks(alpha: float) -> int:
    """How many tasks must get worse, with none better, before chance is ruled out.

    >>> fewest_tasks(0.05)
    5
    """
    return math.ceil(-math.log2(alpha))


def _arrays(tasks: Sequence[tuple[TrialValues, TrialValues]]) -> list[tuple[Floats, Floats]]:
    import numpy as np

    return [(np.array(old, dtype=float), np.array(new, dtype=float)) for old, new in tasks]


def _as_observed(old: Floats, new: Floats) -> Floats:
    import numpy as np

    return np.array([[0.0] * len(old) + [1.0] * len(new)])


def _changes(old: Floats, new: Floats, is_new: Floats) -> Floats:
    """A task's changes under each assignment of its trials; 0 where a side has no value."""
    import numpy as np

    pooled = np.concatenate([old, new])
    known = ~np.isnan(pooled)
    values = np.where(known, pooled, 0)
    with np.errstate(invalid="ignore"):
        before, after = (side @ values / (side @ known) for side in (1 - is_new, is_new))
    changes = after - before
    return np.where(np.abs(changes) > _TIE, changes, 0)


def _swapping_runs(changes: Floats) -> Floats:
    """The statistics under each swap. The first row is what was observed."""
    import numpy as np

    changed = changes[changes.any(axis=1)]
    if len(changed) <= _MOST_ENUMERATED:
        swapped = np.arange(2 ** len(changed))[:, None] >> np.arange(len(changed)) & 1
        sums = (1 - 2 * swapped) @ changed
    else:
        generator = np.random.default_rng(_SEED)
        sums = np.zeros((_DRAWS, changes.shape[1]))
        for start in range(0, len(changed), _TASKS_AT_ONCE):
            some = changed[start : start + _TASKS_AT_ONCE]
            swapped = generator.integers(2, size=(_DRAWS, len(some)), dtype=np.int8)
            swapped[0] = 0
            sums += (1 - 2 * swapped) @ some
    return _standardised(sums, (changed**2).sum(axis=0))


def _shuffling_trials(pairs: Sequence[tuple[Floats, Floats]]) -> Floats:
    """The same, when each task's trials are shuffled between the two runs."""
    import numpy as np

    sums, squares = np.zeros((2, _DRAWS, pairs[0][0].shape[1]))
    for changes in _permuted_changes(pairs):
        sums += changes
        squares += changes**2
    return _standardised(sums, squares)


def _permuted_changes(
    pairs: Sequence[tuple[Floats, Floats]], copies: Sequence[Sequence[int]] | None = None
) -> Iterator[Floats]:
    """Each task's changes under random shuffles of its trials. The first row is as observed."""
    import numpy as np

    generator = np.random.default_rng(_SEED)
    for at, (old, new) in enumerate(pairs):
        sizes = copies[at] if copies else [1] * (len(old) + len(new))
        observed = _as_observed(old, new)[:, [*accumulate(sizes[:-1], initial=0)]]
        shuffles = generator.permuted(observed.repeat(_DRAWS, axis=0), axis=1)
        shuffles[0] = observed
        yield _changes(old, new, shuffles.repeat(sizes, axis=1))


def _standardised(sums: Floats, squares: Floats) -> Floats:
    import numpy as np

    return sums / np.sqrt(np.where(squares > 0, squares, 1))


def _step_down(null: Floats) -> Floats:
    import numpy as np

    rising = np.argsort(null[0])
    largest = np.maximum.accumulate(null[:, rising], axis=1)
    shares = (largest >= null[0, rising] - _TIE).mean(axis=0)
    p_values: Floats = np.empty_like(shares)
    p_values[rising] = np.maximum.accumulate(shares[::-1])[::-1]
    return p_values
