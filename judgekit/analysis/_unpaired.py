"""Each metric's change between two runs of different tasks, which are independent groups."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from statistics import NormalDist

from judgekit.analysis._baseline import PATH_METRICS, UNNAMED
from judgekit.analysis._changes import Changes, crosses, describe_change, metric_changes, scale_of
from judgekit.analysis._item_changes import HELD, Pairs, Tasks, is_one_item, is_rate, with_items
from judgekit.schema import BaselineTask, GateVerdict, MetricChange, Remark, count
from judgekit.stats import (
    Difference,
    change_interval,
    detectable_fall,
    fewest_tasks,
    holm,
    mean_difference,
    pooled_mean,
    rate_difference,
)

_Clusters = tuple[tuple[float, int], ...]
_Groups = tuple[_Clusters, _Clusters]
_FEWEST_TASKS = 10
_Z_OF_INTERVAL, _Z_OF_POWER = 1.96, 0.84


def with_own_items(old: Tasks, new: Tasks) -> tuple[Tasks, Tasks, list[str]]:
    """Each run's judged tasks, with figures for their checklist items, and those figures' names."""
    runs = {"old": old, "new": new}
    own = {side + n: (it, it) for side, run in runs.items() for n, it in run.items() if it.trials}
    extended, names = with_items(own)
    was, now = ({n: extended[side + n][0] for n in runs[side] if side + n in own} for side in runs)
    return was, now, names


def pooled(tasks: Tasks) -> BaselineTask:
    """A run's violations and problems, as if it were one task."""
    vetoes, problems = Counter[str](), Counter[str]()
    entries: dict[str, Counter[str]] = defaultdict(Counter)
    for task in tasks.values():
        vetoes.update(task.vetoes)
        problems.update(task.problems)
        for rule, counts in task.entries.items():
            entries[rule].update(counts)
    trials = sum(task.trials for task in tasks.values())
    by_rule = {rule: dict(counts) for rule, counts in entries.items()}
    return BaselineTask(trials=trials, vetoes=vetoes, entries=by_rule, problems=problems)


def group_changes(old: Tasks, new: Tasks, thresholds: dict[str, float], alpha: float) -> Changes:
    """The change and verdict of each metric that both runs have, and of each rule that both broke.

    The main metric gets half of alpha, and the others share the rest by Holm's method.
    """
    groups = {name: (_clusters(old, name), _clusters(new, name)) for name in thresholds}
    groups = {name: both for name, both in groups.items() if all(both)}
    if not groups:
        return {}
    main = _main_metric(groups)
    was, now = ({rule for task in run.values() for rule in task.vetoes} for run in (old, new))
    groups |= {HELD + rule: (_held(old, rule), _held(new, rule)) for rule in sorted(was & now)}
    differences = {
        name: (rate_difference if is_rate(name) else mean_difference)(*both)
        for name, both in groups.items()
    }
    raw = {n: it.p_higher if n in PATH_METRICS else it.p_lower for n, it in differences.items()}
    # A metric that repeats another, or that never varies, is no further chance of a false alarm.
    others = {groups[n]: p for n, p in raw.items() if _varies(groups[n])}
    others.pop(groups[main], None)
    corrected = dict(zip(others, holm([*others.values()]), strict=True)) | {groups[main]: raw[main]}
    parts = 2 if others else 1
    found = {}
    for name, both in groups.items():
        difference, threshold = differences[name], thresholds.get(name, 0)
        before, change = pooled_mean(both[0]), round(difference.change, 12) + 0.0
        p_value = min(1, parts * corrected.get(both, 1))
        is_few = min(map(len, both)) < fewest_tasks(alpha)
        # Among other rates, the process rate is that of a few traces with no decided outcome.
        is_minor = name != main and (is_one_item(name) or name == "process_rate")
        verdict: GateVerdict = "inconclusive" if is_few and not is_minor else "alert"
        if not crosses(name, before, change, threshold):
            verdict = "ok"
        elif p_value <= alpha:
            verdict = "regression"
        level = alpha / parts / (1 if both == groups[main] else max(1, len(others)))
        found[name] = MetricChange(
            verdict=verdict,
            baseline=before,
            new=pooled_mean(both[1]),
            change=change,
            interval=_interval(name, both, difference),
            relative_change=change / before if before else None,
            threshold=threshold,
            p_value=p_value,
            test="unpaired",
            detectable=None if is_few else _detectable(name, both, difference, level),
            n=len(both[1]),
        )
    return found


def too_few_tasks(old: Tasks, new: Tasks, metrics: Changes, alpha: float) -> Iterator[Remark]:
    """With different tasks, a small run that crosses no threshold may only have had luck."""
    groups = {n: (_clusters(old, n), _clusters(new, n)) for n in metrics if not n.startswith(HELD)}
    if not groups:
        return
    main = _main_metric(groups)
    was, now = groups[main]
    collapse = rate_difference([(n, n) for _, n in was], [(0, n) for _, n in now])
    if min(len(was), len(now)) < _FEWEST_TASKS:
        yield Remark(
            text=f"Too few tasks: {main} is known on {count(len(was), 'task')} in the baseline, "
            f"and on {len(now):,} in the new run. An unpaired test needs {_FEWEST_TASKS} in each."
            + " The turns of a thread count as one task."
            * any(task.thread for task in (*old.values(), *new.values()))
        )
    elif collapse.p_lower > alpha / _FEWEST_TASKS:
        yield Remark(
            text="A few tasks have most of the traces, and a task's traces count as one cluster. "
            "Add tasks, or give traces that are unrelated no common task_id or thread_id."
        )


def shared_tasks(old: Tasks, new: Tasks) -> Pairs:
    """A name with another case, or one that judgekit made up, stands for another task."""
    return {
        name: (old[name], task)
        for name, task in new.items()
        if name in old and old[name].case_hash == task.case_hash and not name.startswith(UNNAMED)
    }


def shared_regressions(shared: Pairs, thresholds: dict[str, float], alpha: float) -> list[Remark]:
    """Easier new tasks must not hide that the same tasks got worse."""
    return [
        Remark(
            text=f"On the {count(len(shared), 'task')} in both runs, "
            f"{describe_change(name, metric, True)} Compare those without --unpaired."
        )
        for name, metric in metric_changes(shared, thresholds, alpha / 2).items()
        if metric.verdict == "regression"
    ][:1]


def _clusters(tasks: Tasks, metric: str) -> _Clusters:
    known = ([value for task in own for value in task.known(metric)] for own in _by_thread(tasks))
    return tuple((math.fsum(values), len(values)) for values in known if values)


def _held(tasks: Tasks, rule: str) -> _Clusters:
    return tuple(
        (
            sum(max(0, task.trials - task.vetoes.get(rule, 0)) for task in own),
            sum(task.trials for task in own),
        )
        for own in _by_thread(tasks)
    )


def _by_thread(tasks: Tasks) -> Iterable[list[BaselineTask]]:
    threads = defaultdict(list)
    for name, task in tasks.items():
        threads[task.thread or name].append(task)
    return threads.values()


def _main_metric(groups: dict[str, _Groups]) -> str:
    """Of the rates that say whether a trace passed, the one that more of the baseline has."""
    rates = [name for name in ("pass_rate", "process_rate") if name in groups]
    return max(rates or groups, key=lambda name: len(groups[name][0]))


def _varies(both: _Groups) -> bool:
    return len({total / n for group in both for total, n in group}) > 1


def _interval(name: str, both: _Groups, difference: Difference) -> tuple[float, float]:
    """Where the values show no spread, two made-up tasks give it one, as in the paired gate."""
    low, high = difference.interval or change_interval([difference.change] * min(map(len, both)))
    return max(low, -scale_of(name)), min(high, scale_of(name))


def _detectable(name: str, both: _Groups, difference: Difference, level: float) -> float | None:
    if is_rate(name):
        return detectable_fall(*both, level)
    if not difference.interval:
        return None
    error = (difference.interval[1] - difference.change) / _Z_OF_INTERVAL
    return min((NormalDist().inv_cdf(1 - level) + _Z_OF_POWER) * error, scale_of(name))
