"""Which tasks of two runs can be compared, what is lacking, and what happened to each."""

from collections.abc import Iterator
from typing import Literal

from judgekit.analysis._changes import Pairs
from judgekit.analysis._snapshot import Snapshot
from judgekit.schema import Baseline, BaselineTask, Flip, Remark, Violation, in_tier

_STANDINGS = ("new", "more frequent", "known")


def setting_differences(old: Baseline, new: Baseline) -> list[str]:
    names = [n for n in old.settings | new.settings if old.settings.get(n) != new.settings.get(n)]
    names = [f"rubric ({_rubric_change(old, new)})" if n == "rubric" else n for n in names]
    if old.judge == new.judge:
        return names
    others = [name for name in names if not name.startswith("judge's")]
    return [f"judge ({old.judge} and {new.judge})", *others]


def _rubric_change(old: Baseline, new: Baseline) -> str:
    if old.rubric != new.rubric:
        return f"{old.rubric} and {new.rubric}"
    lost = [f"lost {name}" for name in old.metrics if name not in new.metrics]
    gained = [f"gained {name}" for name in new.metrics if name not in old.metrics]
    return ", ".join(lost + gained) or "same name and dimensions, other content"


def differences(old: Baseline, new: Baseline) -> list[str]:
    """In settings, and in the cases of shared tasks. A case for a new task is no difference."""
    changed = [
        name
        for name, task in new.tasks.items()
        if task.case_hash
        and name in old.tasks
        and old.tasks[name].case_hash not in (None, task.case_hash)
    ]
    cases = str(Remark(text="the cases of these tasks", tasks=changed)).removesuffix(".")
    return setting_differences(old, new) + [cases] * bool(changed)


def pair_tasks(old: Baseline, new: Baseline) -> Pairs:
    return {
        name: (old.tasks[name], task)
        for name, task in new.tasks.items()
        if name in old.tasks and task.trials and old.tasks[name].trials
    }


def pairing_gaps(old: Baseline, new: Snapshot, pairs: Pairs) -> Iterator[Remark]:
    """What the baseline knows, and the new run does not."""
    shared = [name for name in new.baseline.tasks if name in old.tasks]
    if not shared:
        yield Remark(text="The runs share no task. Give each trace the same task_id in both.")
    elif 2 * sum(not old.tasks[name].trials for name in shared) > len(shared):
        yield Remark(text="Most of these tasks are unjudged in the baseline. Judge it again.")
    for tag in new.tags:
        if not any(in_tier(task.tags, [tag]) for task in old.tasks.values()):
            yield Remark(text=f'The baseline has no task tagged "{tag}". Write it anew.')
    tier = {name for name, task in old.tasks.items() if in_tier(task.tags, new.tags)}
    lacking = {
        "Tasks missing from the new run.": sorted(tier - new.baseline.tasks.keys()),
        "Tasks whose outcome is newly undecided.": [
            name for name, (was, now) in pairs.items() if _undecided(now) > _undecided(was)
        ],
        "Tasks on which a declared rule newly went unchecked.": [
            name
            for name, (was, now) in pairs.items()
            if now.unchecked / now.trials > was.unchecked / was.trials
        ],
    }
    yield from (Remark(text=text, tasks=tasks) for text, tasks in lacking.items() if tasks)


def _undecided(task: BaselineTask) -> float:
    return (task.trials - len(task.known("pass_rate"))) / task.trials


def violations(old: Baseline, new: Snapshot) -> list[Violation]:
    found = [
        Violation(
            task_id=name,
            rule=rule,
            trace_id=trace_id,
            standing=_standing(rule, old.tasks.get(name), new.baseline.tasks[name]),
        )
        for (name, rule), trace_id in sorted(new.vetoed_traces.items())
    ]
    return sorted(found, key=lambda violation: _STANDINGS.index(violation.standing))


def _standing(
    rule: str, was: BaselineTask | None, now: BaselineTask
) -> Literal["new", "more frequent", "known"]:
    if was is None or not was.vetoes.get(rule):
        return "new"
    rose = now.vetoes[rule] * was.trials > was.vetoes[rule] * now.trials
    return "more frequent" if rose else "known"


def flips(pairs: Pairs, failed_traces: dict[str, str]) -> list[Flip]:
    """The largest changes first."""
    found = []
    for name, (was, now) in pairs.items():
        old, new = was.known("pass_rate"), now.known("pass_rate")
        if old and new and sum(old) * len(new) != sum(new) * len(old):
            found.append(
                Flip(
                    task_id=name,
                    baseline=(round(sum(old)), len(old)),
                    new=(round(sum(new)), len(new)),
                    failed_trace=failed_traces.get(name),
                )
            )
    return sorted(found, key=lambda flip: -abs(flip.change))
