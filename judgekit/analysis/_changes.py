"""Each metric's change between two runs, tested against its threshold and against noise.

The test permutes tasks. Where too few tasks have a metric, it permutes each task's trials.
"""

import math
from collections.abc import Mapping
from itertools import groupby
from statistics import fmean

from judgekit.analysis._baseline import PATH_METRICS
from judgekit.analysis._item_changes import KNOWN, Pairs, is_checklist, is_one_item, is_rate
from judgekit.schema import (
    CHECKLIST,
    ITEM_PREFIX,
    BaselineTask,
    GateVerdict,
    InputError,
    MetricChange,
    suggestion,
)
from judgekit.stats import (
    change_interval,
    detectable_change,
    fewest_tasks,
    paired_test,
    rate_difference,
    within_task_test,
)

Thresholds = Mapping[str, float | str]
Changes = dict[str, MetricChange]
_Rows = list[tuple[float | None, ...]]
ALPHA = 0.05
_DEFAULTS = {"core": 0.015, "path": 0.15}
_ROUNDING = 1e-9
_HIGH_RATE, _LOW_RATE = 0.8, 0.2


def thresholds_for(metrics: list[str], given: Thresholds) -> dict[str, float]:
    """A metric's own threshold, else its group's. A name's prefix may be left out."""
    chosen = dict(_DEFAULTS)
    for key, value in given.items():
        known = [*_DEFAULTS, *(metric for metric in metrics if not metric.startswith(KNOWN))]
        name = next((n for n in (key, f"scores.{key}", ITEM_PREFIX + key) if n in known), None)
        if name is None:
            raise InputError(f'there is no threshold "{key}". {suggestion(key, known)}')
        chosen[name] = _parse_threshold(key, value)
    chosen.setdefault(CHECKLIST, chosen["core"])
    return {m: chosen.get(m.removeprefix(KNOWN), chosen[_group(m)]) for m in metrics}


def _group(metric: str) -> str:
    return "path" if metric in PATH_METRICS else CHECKLIST if is_checklist(metric) else "core"


def _parse_threshold(name: str, value: float | str) -> float:
    text = str(value).strip()
    is_percent = text.endswith("%")
    try:
        share = float(text.removesuffix("%")) / (100 if is_percent else 1)
    except ValueError:
        share = math.nan
    # A bare 15 most likely means 15%, and read as 1500% it would switch the gate off.
    if not 0 <= share < (math.inf if is_percent else 1):
        hint = 'Give a percentage, such as "5%", or a share under 1, such as 0.05.'
        raise InputError(f'the threshold {name} is "{value}". {hint}')
    return share


def metric_changes(pairs: Pairs, thresholds: dict[str, float], alpha: float) -> Changes:
    """The change and verdict of each metric that some task has in both runs."""
    means = {metric: known for metric in thresholds if (known := _means(pairs, metric))}
    if not means:
        return {}
    names = [*means]
    test = paired_test(_rows(pairs, names), alpha)
    p_values = dict(zip(names, test.p_values, strict=True))
    few = _on_too_few_tasks(pairs, [m for m in names if p_values[m] > alpha], names, alpha)
    by_trials = _TrialTest(pairs, few, len(names), alpha)
    found = {}
    for metric, known in means.items():
        before, after = map(fmean, zip(*known, strict=True))
        change = round(after - before, 12) + 0.0
        changes = [new - old for old, new in known]
        low, high = change_interval(changes)
        p_value = by_trials.p_values.get(metric, p_values[metric])
        verdict: GateVerdict
        if not crosses(metric, before, change, thresholds[metric]):
            verdict = "ok"
        elif p_value <= alpha:
            verdict = "regression"
        else:
            verdict = "inconclusive" if metric in few and by_trials.cannot_tell(metric) else "alert"
        found[metric] = MetricChange(
            verdict=verdict,
            baseline=before,
            new=after,
            change=change,
            interval=(max(low, -scale_of(metric)), min(high, scale_of(metric))),
            relative_change=change / before if before else None,
            threshold=thresholds[metric],
            p_value=p_value,
            test="trials" if metric in few else "tasks",
            detectable=None
            if metric in few
            else _detectable(metric, changes, test.critical, alpha),
            n=len(known),
        )
    return found


def describe_change(name: str, metric: MetricChange, beyond_noise: bool) -> str:
    old, new = (f"{v:.1%}" if is_rate(name) else f"{v:.2f}" for v in (metric.baseline, metric.new))
    p_value = "p < 0.001" if metric.p_value < 0.001 else f"p = {metric.p_value:.3f}"
    noise = f"which is {'beyond' if beyond_noise else 'within'} noise ({p_value})"
    if metric.verdict == "inconclusive":
        noise = "on too few tasks and distinct trials to test"
    return f"{name} {'fell' if metric.change < 0 else 'rose'} from {old} to {new}, {noise}."


def crosses(metric: str, baseline: float, change: float, threshold: float) -> bool:
    """A core metric crosses at its threshold, and a path metric past it. From 0, any rise does."""
    allowed = threshold * baseline
    if metric in PATH_METRICS:
        return change > allowed + _ROUNDING
    return change < 0 and -change >= allowed - _ROUNDING


def _detectable(metric: str, changes: list[float], critical: float, alpha: float) -> float | None:
    least = fewest_tasks(alpha) / len(changes)
    if least > 1:
        return None
    size = max(detectable_change(changes, critical), least if is_rate(metric) else 0)
    return min(size, scale_of(metric))


def scale_of(metric: str) -> float:
    return 1 if is_rate(metric) else math.inf if metric in PATH_METRICS else 5


def _on_too_few_tasks(
    pairs: Pairs, unproven: list[str], metrics: list[str], alpha: float
) -> list[str]:
    """An item counts only if the whole checklist does, or each rare one would add false alarms."""
    is_small = CHECKLIST in metrics and _has_too_few_tasks(pairs, CHECKLIST, metrics, alpha)
    return [
        metric
        for metric in unproven
        if is_small or not is_one_item(metric)
        if _has_too_few_tasks(pairs, metric, metrics, alpha)
    ]


def _has_too_few_tasks(pairs: Pairs, metric: str, metrics: list[str], alpha: float) -> bool:
    """Whether the test of tasks would pass the worst possible run, or a collapse of tasks."""
    if _chance_of_collapse(pairs, metric) <= alpha or _trials_show_collapse(pairs, metric, alpha):
        return True
    # A task that is at 0 in the baseline cannot fall, and so can prove nothing.
    tasks = sum(metric in PATH_METRICS or old > 0 for old, _ in _means(pairs, metric))
    if not 0 < tasks < fewest_tasks(alpha / len(metrics)):
        return False
    if tasks < fewest_tasks(alpha):
        return True
    # In between, it depends on what the correction for the other metrics costs.
    worst = paired_test(_rows(_worst_case(pairs, metric), metrics), alpha)
    return worst.p_values[metrics.index(metric)] > alpha


class _TrialTest:
    """The test within tasks, for the metrics that too few tasks have."""

    def __init__(self, pairs: Pairs, metrics: list[str], tested: int, alpha: float) -> None:
        self._pairs = {
            name: pair
            for name, pair in pairs.items()
            if any(_means({name: pair}, metric) for metric in metrics)
        }
        self._metrics, self._tested, self._alpha = metrics, tested, alpha
        self._if_independent, self.p_values = self._run(self._pairs) if metrics else ({}, {})

    def cannot_tell(self, metric: str) -> bool:
        """Whether only copies make the change look real, or even the worst run would pass."""
        if self._if_independent[metric] <= self._alpha:
            return True
        _, worst = self._run(_worst_case(self._pairs, metric))
        return worst[metric] > self._alpha

    def _run(self, pairs: Pairs) -> tuple[dict[str, float], dict[str, float]]:
        """The p-values if all trials are independent, and those that hold with copies too."""
        rows = _rows(pairs, self._metrics)
        copies = [_copies(old) + _copies(new) for old, new in pairs.values()]
        apart = within_task_test(rows)
        together = within_task_test(rows, copies) if max(map(max, copies)) > 1 else apart
        # These metrics get only their share of alpha, since the others are tested too.
        factor = self._tested / len(self._metrics)
        independent, robust = {}, {}
        for metric, p_apart, p_together in zip(self._metrics, apart, together, strict=True):
            p_copies = min(p_together, _chance_of_collapse(pairs, metric))
            independent[metric] = min(1, factor * p_apart)
            robust[metric] = min(1, factor * max(p_apart, p_copies))
        return independent, robust


def _chance_of_collapse(pairs: Pairs, metric: str) -> float:
    """The chance that so many tasks fall from a high rate to a low one, if none rose as far.

    If a task's rate is high with chance p, it is low with at most 1 - p. So it falls with at most
    p(1 - p) <= 1/4, however its trials depend on each other, and the binomial tail is a bound.
    """
    if not is_rate(metric) or all(old.trials == new.trials == 1 for old, new in pairs.values()):
        return 1
    means = _means(pairs, metric)
    if any(old <= _LOW_RATE and new >= _HIGH_RATE for old, new in means):
        return 1
    fell, n = sum(old >= _HIGH_RATE and new <= _LOW_RATE for old, new in means), len(means)
    if 2 * fell <= n:
        return 1
    ways: int = sum(math.comb(n, k) * 3 ** (n - k) for k in range(fell, n + 1))
    return ways / (1 << 2 * n)


def _trials_show_collapse(pairs: Pairs, metric: str, alpha: float) -> bool:
    """Whether some tasks fell from a high rate to a low one, on too many trials to be chance.

    The chance that k of n tasks each have a p-value of at most p is at most C(n, k) p^k.
    """

    def distinct(task: BaselineTask) -> list[tuple[float, int]]:
        trials = min(len(_copies(task)), len(task.known(metric)))
        return [(float(at < round(trials * (task.mean(metric) or 0))), 1) for at in range(trials)]

    p_values = sorted(
        rate_difference(distinct(old), distinct(new)).p_lower
        for old, new in (pairs.values() if is_rate(metric) else ())
        if old.trials + new.trials > 2 and old.known(metric) and new.known(metric)
        if fmean(old.known(metric)) >= _HIGH_RATE and fmean(new.known(metric)) <= _LOW_RATE
    )
    # The test of tasks does not miss more than that. The low level adds few false alarms.
    few = enumerate(p_values[: 2 * fewest_tasks(alpha)], 1)
    return any(math.comb(len(pairs), k) * p**k <= alpha / 50 for k, p in few)


def _worst_case(pairs: Pairs, metric: str) -> Pairs:
    """As if the new run were as bad in this metric as it can be."""
    seen = (value for pair in pairs.values() for task in pair for value in task.known(metric))
    worst = 2 * max(seen) + 1 if metric in PATH_METRICS else 0
    changed = {}
    for name, (old, new) in pairs.items():
        column = [None if value is None else worst for value in new.column(metric)]
        update = {"values": new.values | {metric: column}, "copies": _copies(new)}
        changed[name] = old, new.model_copy(update=update)
    return changed


def _copies(task: BaselineTask) -> list[int]:
    rows = _losses(task, [*task.values]) or [()] * task.trials
    return task.copies or [len([*same]) for _, same in groupby(rows)]


def _means(pairs: Pairs, metric: str) -> list[tuple[float, float]]:
    both = ((old.mean(metric), new.mean(metric)) for old, new in pairs.values())
    return [(old, new) for old, new in both if old is not None and new is not None]


def _rows(pairs: Pairs, metrics: list[str]) -> list[tuple[_Rows, _Rows]]:
    return [(_losses(old, metrics), _losses(new, metrics)) for old, new in pairs.values()]


def _losses(task: BaselineTask, metrics: list[str]) -> _Rows:
    """A row for each trial, with signs set so that higher is worse."""
    columns = [
        [
            value if value is None or metric in PATH_METRICS else -value
            for value in task.column(metric)
        ]
        for metric in metrics
    ]
    return list(zip(*columns, strict=True))
