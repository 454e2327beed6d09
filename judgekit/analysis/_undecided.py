"""Undecided traces are in no pass rate. Could they change the gate's verdict?"""

from dataclasses import dataclass, field
from statistics import fmean

from judgekit.analysis._changes import Pairs, metric_changes
from judgekit.schema import BaselineTask, MetricChange, Remark, count

_MOST_UNDECIDED = 1 / 3
_LARGE_RISE = 0.05
_CURE = "The run's summary says why, and a model as judge settles unclear answers."


@dataclass
class Undecided:
    """What the undecided traces add to a comparison."""

    gaps: list[Remark] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)
    notes: list[Remark] = field(default_factory=list)


def weigh_undecided(
    pairs: Pairs, metrics: dict[str, MetricChange], thresholds: dict[str, float], alpha: float
) -> Undecided:
    found = Undecided()
    traces = sum(now.trials for _, now in pairs.values())
    unchecked = {name: now.unchecked for name, (_, now) in pairs.items() if now.unchecked}
    if (total := sum(unchecked.values())) > _MOST_UNDECIDED * traces:
        text = f"Over a third of the new run is undecided: {total:,} of {count(traces, 'trace')}."
        found.gaps.append(Remark(text=f"{text} {_CURE} Their tasks.", tasks=[*unchecked]))
        return found

    shares = {name: _undecided_shares(*pair) for name, pair in pairs.items()}
    more = [name for name, (was, now) in shares.items() if now > was]
    fewer = [name for name, (was, now) in shares.items() if now < was]
    lost = Remark(
        text=f"Undecided traces may hide failures. {_CURE} Tasks newly undecided.", tasks=more
    )
    if more and _grew([*shares.values()]):
        found.gaps.append(lost)
        return found

    unknown = Remark(
        text="Traces that the baseline left undecided may have passed. Write it anew, from a run "
        "that decides these tasks.",
        tasks=fewer,
    )
    # Both runs are filled alike, so that traces which are undecided by chance cancel out.
    for gap, value, word in ((lost, 0.0, "failed"), (unknown, 1.0, "passed")):
        if gap.tasks and not _fails(metrics):
            supposed = metric_changes(_filled(pairs, value), thresholds, alpha)
            if _fails(supposed):
                found.gaps.append(gap)
            elif crossed := _crossed(supposed) - _crossed(metrics):
                found.alerts.append(
                    f"Had the undecided traces {word}, {min(crossed)} would cross its threshold, "
                    "within noise."
                )
    if tasks := sorted({*more, *fewer, *unchecked}):
        text = "Tasks with undecided traces, which the pass rate leaves out."
        found.notes.append(Remark(text=text, tasks=tasks))
    return found


def _rates(was: BaselineTask, now: BaselineTask) -> list[str]:
    """Those that say whether a task's traces passed, the one that decides first."""
    known = was.values.keys() | now.values.keys()
    rates = ["pass_rate", "outcome_rate"] if "pass_rate" in known else ["process_rate"]
    return [rate for rate in rates if rate in known]


def _undecided_shares(was: BaselineTask, now: BaselineTask) -> tuple[float, float]:
    for rate in _rates(was, now):
        return was.column(rate).count(None) / was.trials, now.column(rate).count(None) / now.trials
    return was.unchecked / was.trials, now.unchecked / now.trials


def _grew(shares: list[tuple[float, float]]) -> bool:
    """Whether the undecided share more than doubled, and by more than a stray trace or two."""
    before, after = map(fmean, zip(*shares, strict=True))
    return after > 2 * before and round(after - before, 9) >= _LARGE_RISE


def _filled(pairs: Pairs, value: float) -> Pairs:
    """As if every undecided trace had this result."""

    def filled(task: BaselineTask, rates: list[str]) -> BaselineTask:
        columns = {r: [value if each is None else each for each in task.column(r)] for r in rates}
        return task.model_copy(update={"values": task.values | columns})

    return {
        name: (filled(was, _rates(was, now)), filled(now, _rates(was, now)))
        for name, (was, now) in pairs.items()
    }


def _fails(metrics: dict[str, MetricChange]) -> bool:
    return any(metric.verdict in ("regression", "inconclusive") for metric in metrics.values())


def _crossed(metrics: dict[str, MetricChange]) -> set[str]:
    return {name for name, metric in metrics.items() if metric.verdict != "ok"}
