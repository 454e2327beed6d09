"""Undecided traces are in no pass rate. Could they change the gate's verdict?"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from statistics import fmean

from judgekit.analysis._changes import Changes
from judgekit.analysis._item_changes import Pairs, Tasks
from judgekit.schema import BaselineTask, Remark, count

_MAX_UNDECIDED = 1 / 3
_LARGE_RISE = 0.05
_HINT = "The run's summary says why, and a model as judge settles unclear answers."


@dataclass
class UndecidedEffect:
    """What the undecided traces add to a comparison."""

    gaps: list[Remark] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)
    notes: list[Remark] = field(default_factory=list)


def paired_undecided(
    pairs: Pairs, metrics: Changes, test: Callable[[Pairs], Changes]
) -> UndecidedEffect:
    def if_all(value: float) -> Changes:
        return test(
            {
                name: (_filled(was, _rates(was, now), value), _filled(now, _rates(was, now), value))
                for name, (was, now) in pairs.items()
            }
        )

    shares = {
        name: [_undecided(task, _rates(*pair)) / task.trials for task in pair]
        for name, pair in pairs.items()
    }
    more = [name for name, (was, now) in shares.items() if now > was]
    fewer = [name for name, (was, now) in shares.items() if now < was]
    grew = bool(more) and _grew(*map(fmean, zip(*shares.values(), strict=True)))
    new = {name: now for name, (_, now) in pairs.items()}
    return _effect(new, more, fewer, grew, metrics, if_all)


def unpaired_undecided(
    old: Tasks, new: Tasks, metrics: Changes, test: Callable[[Tasks, Tasks], Changes]
) -> UndecidedEffect:
    if not old or not new:
        return UndecidedEffect()
    rates = _rates(*old.values(), *new.values())

    def if_all(value: float) -> Changes:
        was, now = ({n: _filled(it, rates, value) for n, it in run.items()} for run in (old, new))
        return test(was, now)

    def has_grown(undecided: Callable[[BaselineTask], int]) -> bool:
        def share(tasks: Iterable[BaselineTask]) -> float:
            return sum(map(undecided, tasks)) / sum(task.trials for task in tasks)

        return _grew(share(old.values()), share(new.values()))

    fewer, more = ([n for n, it in run.items() if _undecided(it, rates)] for run in (old, new))
    # Where few tasks have a pass rate, only the second count shows that others went unchecked.
    grew = has_grown(lambda task: _undecided(task, rates)) or has_grown(lambda it: it.unchecked)
    return _effect(new, more, fewer, grew, metrics, if_all)


def _effect(
    new: Tasks,
    more: list[str],
    fewer: list[str],
    grew: bool,
    metrics: Changes,
    if_all: Callable[[float], Changes],
) -> UndecidedEffect:
    """`more` and `fewer` are the tasks that are more and less often undecided than before."""
    found = UndecidedEffect()
    traces = sum(task.trials for task in new.values())
    unchecked = {name: task.unchecked for name, task in new.items() if task.unchecked}
    if (total := sum(unchecked.values())) > _MAX_UNDECIDED * traces:
        text = f"Over a third of the new run is undecided: {total:,} of {count(traces, 'trace')}."
        found.gaps.append(Remark(text=f"{text} {_HINT} Their tasks.", tasks=[*unchecked]))
        return found

    lost = Remark(
        text=f"Undecided traces may hide failures. {_HINT} Tasks newly undecided.", tasks=more
    )
    if grew:
        found.gaps.append(lost)
        return found

    unknown = Remark(
        text="Traces that the baseline left undecided may have passed. Write it again, from a run "
        "that decides these tasks.",
        tasks=fewer,
    )
    # Both runs are filled alike, so that traces which are undecided by chance cancel out.
    for gap, value, word in ((lost, 0.0, "failed"), (unknown, 1.0, "passed")):
        if gap.tasks and not _fails(metrics):
            supposed = if_all(value)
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


def _rates(*tasks: BaselineTask) -> list[str]:
    """The rates that say whether these tasks' traces passed. The deciding one comes first."""
    known = {name for task in tasks for name in task.values}
    rates = ["pass_rate", "outcome_rate"] if "pass_rate" in known else ["process_rate"]
    return [rate for rate in rates if rate in known]


def _undecided(task: BaselineTask, rates: list[str]) -> int:
    return task.column(rates[0]).count(None) if rates else task.unchecked


def _grew(before: float, after: float) -> bool:
    """Whether the undecided share more than doubled, and by more than a stray trace or two."""
    return after > 2 * before and round(after - before, 9) >= _LARGE_RISE


def _filled(task: BaselineTask, rates: list[str], value: float) -> BaselineTask:
    """As if every undecided trace had this result."""
    columns = {r: [value if each is None else each for each in task.column(r)] for r in rates}
    return task.model_copy(update={"values": task.values | columns})


def _fails(metrics: Changes) -> bool:
    return any(metric.verdict in ("regression", "inconclusive") for metric in metrics.values())


def _crossed(metrics: Changes) -> set[str]:
    return {name for name, metric in metrics.items() if metric.verdict != "ok"}
