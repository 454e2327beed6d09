"""Each metric's change between two runs, held against its threshold and against noise."""

import math
from collections.abc import Mapping
from statistics import fmean

from judgekit.analysis._measures import RATES
from judgekit.analysis._snapshot import PATH_METRICS
from judgekit.schema import BaselineTask, InputError, MetricChange, suggestion
from judgekit.stats import change_interval, detectable_change, fewest_tasks, paired_test

Pairs = dict[str, tuple[BaselineTask, BaselineTask]]
"""By task: as it was, and as it is."""
Thresholds = Mapping[str, float | str]

ALPHA = 0.05
_DEFAULTS = {"core": 0.015, "path": 0.15}
_ROUNDING = 1e-9


def thresholds_for(metrics: list[str], given: Thresholds) -> dict[str, float]:
    """A metric's own threshold, else its group's. A dimension's prefix may be left out."""
    chosen = dict(_DEFAULTS)
    for key, value in given.items():
        known = [*_DEFAULTS, *metrics]
        name = key if key in known else f"scores.{key}"
        if name not in known:
            raise InputError(f'there is no threshold "{key}". {suggestion(key, known)}')
        chosen[name] = _share(key, value)
    return {m: chosen.get(m, chosen["path" if m in PATH_METRICS else "core"]) for m in metrics}


def _share(name: str, value: float | str) -> float:
    text = str(value).strip()
    is_percent = text.endswith("%")
    try:
        share = float(text.removesuffix("%")) / (100 if is_percent else 1)
    except ValueError:
        share = math.nan
    # A bare 15 most likely means 15%, and taken as it stands would switch the gate off.
    if not 0 <= share < (math.inf if is_percent else 1):
        cure = 'Give a percentage, such as "5%", or a share under 1, such as 0.05.'
        raise InputError(f'the threshold {name} is "{value}". {cure}')
    return share


def metric_changes(
    pairs: Pairs, thresholds: dict[str, float], alpha: float
) -> dict[str, MetricChange]:
    """Of the metrics that some task has in both runs."""
    means = {metric: known for metric in thresholds if (known := _means(pairs, metric))}
    if not means:
        return {}
    tested = [(_badness(old, [*means]), _badness(new, [*means])) for old, new in pairs.values()]
    test = paired_test(tested, alpha)
    found = {}
    for (metric, known), p_value in zip(means.items(), test.p_values, strict=True):
        before, after = map(fmean, zip(*known, strict=True))
        change = round(after - before, 12) + 0.0
        changes = [new - old for old, new in known]
        low, high = change_interval(changes)
        crossed = _crosses(metric, before, change, thresholds[metric])
        found[metric] = MetricChange(
            verdict="ok" if not crossed else "regression" if p_value <= alpha else "alert",
            baseline=before,
            new=after,
            change=change,
            interval=(max(low, -_scale(metric)), min(high, _scale(metric))),
            relative_change=change / before if before else None,
            threshold=thresholds[metric],
            p_value=p_value,
            detectable=_detectable(metric, changes, test.critical, alpha),
            n=len(known),
        )
    return found


def _means(pairs: Pairs, metric: str) -> list[tuple[float, float]]:
    both = ((old.mean(metric), new.mean(metric)) for old, new in pairs.values())
    return [(old, new) for old, new in both if old is not None and new is not None]


def _badness(task: BaselineTask, metrics: list[str]) -> list[tuple[float | None, ...]]:
    """A row for each trial, turned so that more is worse."""
    columns = [
        [
            value if value is None or metric in PATH_METRICS else -value
            for value in task.values.get(metric, [None] * task.trials)
        ]
        for metric in metrics
    ]
    return list(zip(*columns, strict=True))


def _crosses(metric: str, baseline: float, change: float, threshold: float) -> bool:
    """A core metric crosses at its threshold, and a path metric past it. From 0, any rise does."""
    allowed = threshold * baseline
    if metric in PATH_METRICS:
        return change > allowed + _ROUNDING
    return change < 0 and -change >= allowed - _ROUNDING


def _scale(metric: str) -> float:
    return 1 if metric in RATES else math.inf if metric in PATH_METRICS else 5


def _detectable(metric: str, changes: list[float], critical: float, alpha: float) -> float | None:
    least = fewest_tasks(alpha) / len(changes)
    if least > 1:
        return None
    size = max(detectable_change(changes, critical), least if metric in RATES else 0)
    return min(size, _scale(metric))
