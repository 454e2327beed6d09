"""The cluster bootstrap: whole tasks are resampled, since trials of one task are alike.

Field and Welsh (2007), "Bootstrapping clustered data", with Efron's percentile interval.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Floats = NDArray[np.float64]

_RESAMPLES = 2000
_BATCH = 200
_SEED = 0


def sum_by_task(rows: Floats, tasks: Sequence[Hashable]) -> Floats:
    """One row for each task: the sum of its traces' rows."""
    import numpy as np

    numbers: dict[Hashable, int] = {}
    places = [numbers.setdefault(task, len(numbers)) for task in tasks]
    sums = np.zeros((len(numbers), *rows.shape[1:]))
    np.add.at(sums, places, rows)
    return sums


def bootstrap_interval(
    task_sums: Floats, statistic: Callable[[Floats], Floats]
) -> tuple[float, float] | None:
    """The 95% interval of a statistic of column totals. The order of the tasks does not matter.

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
