"""Checklist items as metrics of the gate.

They join the one test of all metrics, so that more items bring no more false alarms. A pass rate
leaves out unknown answers, so the share that is known is tested too.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from judgekit.analysis._summary import RATES
from judgekit.schema import (
    CHECKLIST,
    ITEM_PREFIX,
    BaselineTask,
    MetricChange,
    Remark,
    is_item,
    shorten,
    some,
)
from judgekit.stats import paired_test

Pairs = dict[str, tuple[BaselineTask, BaselineTask]]
"""By task: its figures in the baseline, and in the new run."""
Tasks = dict[str, BaselineTask]
KNOWN = "known in "
HELD = "rule held: "
"""Starts the name of the share of traces that did not break a safety rule."""
_FEWEST_TASKS = 5
_MOST_ITEMS = 100
ALERT_LEVEL = 0.2
_SETBACKS = ("n", "?", "n?")


def is_rate(metric: str) -> bool:
    return metric in RATES or metric.startswith(HELD) or is_checklist(metric)


def is_checklist(metric: str) -> bool:
    return metric.removeprefix(KNOWN) == CHECKLIST or is_one_item(metric)


def is_one_item(metric: str) -> bool:
    return is_item(metric.removeprefix(KNOWN))


def with_items(pairs: Pairs) -> tuple[Pairs, list[str]]:
    """The pairs with figures for all items together and for each common one, and their names."""
    shared = {name: _shared(*pair) for name, pair in pairs.items()}
    tasks = Counter(item for items in shared.values() for item in items)
    if not tasks:
        return pairs, []
    fewest = min(_FEWEST_TASKS, sum(map(bool, shared.values())))
    ranked = sorted(tasks, key=lambda item: (-tasks[item], item))[:_MOST_ITEMS]
    common = [item for item in ranked if tasks[item] >= fewest]

    def extended(task: BaselineTask, items: list[str]) -> BaselineTask:
        groups = {CHECKLIST: items} | {ITEM_PREFIX + it: [it] for it in items if it in common}
        values = dict(task.values)
        for metric, group in groups.items():
            trials = list(zip(*(task.checklist[item] for item in group), strict=True))
            if trials:
                values[metric] = [_share(answers, "y", "yn") for answers in trials]
                values[KNOWN + metric] = [_share(answers, "yn", "yn?") for answers in trials]
        return task.model_copy(update={"values": values})

    pairs = {
        name: (extended(was, shared[name]), extended(now, shared[name]))
        for name, (was, now) in pairs.items()
    }
    rates = [CHECKLIST, *(ITEM_PREFIX + item for item in common)]
    known = [
        metric
        for metric in (KNOWN + rate for rate in rates)
        if any(task.mean(metric) not in (None, 1) for pair in pairs.values() for task in pair)
    ]
    return pairs, rates + known


def _shared(was: BaselineTask, now: BaselineTask) -> list[str]:
    return [item for item in now.checklist if item in was.checklist]


def _share(answers: Sequence[str], counted: str, among: str) -> float | None:
    total = sum(answer in among for answer in answers)
    return sum(answer in counted for answer in answers) / total if total else None


def ordinary_items(pairs: Pairs, metrics: Sequence[str]) -> set[str]:
    """The metrics of the items whose fall, if any, is no more than noise gives to one of so many.

    Runs in which no answer got better show no noise, so there every fall counts.
    """
    items = [name.removeprefix(ITEM_PREFIX) for name in metrics if is_item(name)]
    if not items:
        return set()

    def rows(task: BaselineTask, shared: list[str]) -> list[list[float | None]]:
        answers = [task.checklist[it] if it in shared else "-" * task.trials for it in items]
        return [
            [_share(answer, kind, "yn?") for answer in trial for kind in _SETBACKS]
            for trial in zip(*answers, strict=True)
        ]

    if not any(
        _fall(now.checklist[item], was.checklist[item]) > 0
        for was, now in pairs.values()
        for item in _shared(was, now)
    ):
        return set()
    tasks = [
        (rows(was, _shared(was, now)), rows(now, _shared(was, now))) for was, now in pairs.values()
    ]
    p_values, each = paired_test(tasks, ALERT_LEVEL).p_values, len(_SETBACKS)
    return {
        prefix + ITEM_PREFIX + item
        for n, item in enumerate(items)
        if min(p_values[n * each : (n + 1) * each]) > ALERT_LEVEL
        for prefix in ("", KNOWN)
    }


def unknown_reasons(metrics: Mapping[str, MetricChange], verdicts: Sequence[str]) -> list[str]:
    """Where more answers are unknown than before, which may hide items that are not met."""
    return [
        f"Unknown answers rose from {1 - metric.baseline:.1%} to {1 - metric.new:.1%} in "
        f"{shorten(name.removeprefix(KNOWN), 120)}, and may hide failures."
        for name, metric in metrics.items()
        if name.startswith(KNOWN) and metric.verdict in verdicts
    ]


def unpaired_falls(
    pairs: Pairs,
    thresholds: Mapping[str, float],
    tested: Mapping[str, MetricChange],
    ordinary: set[str],
) -> Iterator[str]:
    """The test pairs only known answers, so it misses those that went from unknown to not met."""
    for name in filter(is_item, thresholds):
        old, new = (
            [mean for pair in pairs.values() if (mean := pair[side].mean(name)) is not None]
            for side in (0, 1)
        )
        is_seen = name in ordinary or (name in tested and tested[name].verdict != "ok")
        if old and new and not is_seen and fmean(new) < fmean(old) * (1 - thresholds[name]):
            yield (
                f"{shorten(name, 120)} fell from {fmean(old):.1%} to {fmean(new):.1%}, counting "
                "the tasks on which one run left it unknown. That cannot be tested."
            )


def item_notes(pairs: Pairs, metrics: Sequence[str]) -> Iterator[Remark]:
    """The items that fell but have no metric of their own, and those that cannot be compared."""
    answers: dict[str, list[str]] = defaultdict(lambda: ["", ""])
    for pair in pairs.values():
        for item in _shared(*pair):
            for side, task in enumerate(pair):
                answers[item][side] += task.checklist[item].replace("-", "")
    falls = [
        (fall, f'"{shorten(item, 80)}" (met {_met(old)}, now {_met(new)})')
        for item, (old, new) in answers.items()
        if ITEM_PREFIX + item not in metrics and (fall := _fall(old, new)) > 0
    ]
    if falls:
        listed = some((text for _, text in sorted(falls, key=lambda each: -each[0])), 8)
        yield Remark(text=f"Items that fell, and are tested only as a part of checklist: {listed}.")
    if tasks := [
        name for name, (was, now) in pairs.items() if {*was.checklist} != {*now.checklist}
    ]:
        text = "Tasks with checklist items that only one run has, which are not compared."
        yield Remark(text=text, tasks=tasks)


def _fall(old: str, new: str) -> float:
    """In the pass rate, or in the share of all trials that met it, whichever is more."""
    shares = ((_share(old, "y", among), _share(new, "y", among)) for among in ("yn", "yn?"))
    return max((a - b for a, b in shares if a is not None and b is not None), default=0)


def _met(answers: str) -> str:
    unknown = f" with {answers.count('?')} unknown" * ("?" in answers)
    return f"{answers.count('y')} of {len(answers)}{unknown}"
