"""Which tasks of two runs can be compared, what is lacking, and what happened to each."""

from collections.abc import Iterator
from typing import get_args

from judgekit.analysis._changes import Pairs
from judgekit.analysis._snapshot import Snapshot, Veto
from judgekit.schema import Baseline, BaselineTask, Flip, Remark, Standing, Violation, in_tier

_RULES_WITH_ENTRIES = ("forbidden_argument", "once", "secret")


def setting_differences(old: Baseline, new: Baseline) -> list[str]:
    names = [n for n in old.settings | new.settings if old.settings.get(n) != new.settings.get(n)]
    # Which graders there are is part of the suite, and 1.0.0 did not hash their code.
    shared = old.settings.keys() & new.settings.keys()
    names = [n for n in names if n in shared or not n.startswith("code of ")]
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


def pairing_gaps(
    old: Baseline, new: Snapshot, pairs: Pairs, trials: int | None
) -> Iterator[Remark]:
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
        "Tasks with an unchecked safety rule, which may hide a violation. To learn why, "
        "run judgekit show on their traces.": sorted(new.safety_unchecked),
    }
    yield from (Remark(text=text, tasks=tasks) for text, tasks in lacking.items() if tasks)
    short = {
        name: now.trials
        for name, (was, now) in pairs.items()
        if now.trials < min(was.trials, trials or was.trials) and name not in new.unjudged
    }
    if short:
        text = (
            "Trials are missing, and those that crashed are the likely ones. If you ran fewer on "
            f"purpose, say so with --trials {min(short.values())} (trials= in Python). Tasks with "
            f"fewer trials than {f'the {trials} declared' if trials else 'in the baseline'}."
        )
        yield Remark(text=text, tasks=[*short])


def violations(old: Baseline, new: Snapshot) -> list[Violation]:
    """A trace with a made-up id has no task, so nothing is known of it."""
    unpaired = set(new.made_up_ids)
    found = []
    for (name, veto), (trace_id, entry) in sorted(new.vetoed_traces.items()):
        was, now = old.tasks.get(name), new.baseline.tasks.get(name)
        standing = _standing(veto, was, now) if was and now and trace_id not in unpaired else "new"
        shown = entry if veto.entry_hash else None
        found.append(
            Violation(
                task_id=name, rule=veto.rule, entry=shown, trace_id=trace_id, standing=standing
            )
        )
    return sorted(found, key=lambda violation: get_args(Standing).index(violation.standing))


def _standing(veto: Veto, was: BaselineTask, now: BaselineTask) -> Standing:
    rule, entry = veto
    # A baseline file of 1.0.0 has no entries.
    known = was.entries.get(rule) or {"": was.vetoes.get(rule, 0)}
    alike = {k: n for k, n in known.items() if n and (k.startswith(entry) or entry.startswith(k))}
    if not alike:
        return "new"
    has_entries = entry or any(alike) or rule.partition(" on ")[0] in _RULES_WITH_ENTRIES
    if has_entries and not (entry and any(alike)):
        return "possibly new"
    rose = now.entries[rule][entry] * was.trials > max(alike.values()) * now.trials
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
