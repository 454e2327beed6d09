"""The regression gate.

`compare` pairs two runs by task, or takes them as independent groups. Then it looks at what
evidence is missing, how the metrics changed, whether undecided traces could hide a change, and
which safety rules were broken.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import get_args

from judgekit.analysis._baseline import (
    PATH_METRICS,
    UNFINISHED,
    ReducedRun,
    RunLike,
    Veto,
    load_baseline,
    reduce_run,
    setting_differences,
)
from judgekit.analysis._cause_changes import cause_changes
from judgekit.analysis._changes import (
    ALPHA,
    Changes,
    Thresholds,
    describe_change,
    metric_changes,
    thresholds_for,
)
from judgekit.analysis._item_changes import (
    ALERT_LEVEL,
    KNOWN,
    Pairs,
    is_one_item,
    is_rate,
    item_notes,
    ordinary_items,
    unknown_reasons,
    unpaired_falls,
    with_items,
)
from judgekit.analysis._undecided import UndecidedEffect, paired_undecided, unpaired_undecided
from judgekit.analysis._unpaired import (
    group_changes,
    pooled,
    shared_regressions,
    shared_tasks,
    too_few_tasks,
    with_own_items,
)
from judgekit.schema import (
    Baseline,
    BaselineTask,
    Comparison,
    Flip,
    GateVerdict,
    InputError,
    MetricChange,
    Remark,
    Standing,
    Violation,
    count,
    in_tier,
    shorten,
    some,
)

_MIN_ALPHA, _MAX_ALPHA = 0.001, 0.5  # the test has too few permutations for a smaller one
_RULES_WITH_ENTRIES = ("forbidden_argument", "once", "secret")
_STANDINGS = {"regression": "new", "inconclusive": "possibly new", "alert": "more frequent"}
_RENEW_HINT = (
    "Release 1.0.0 did not record which entry of the rule was broken. Judge the baseline's traces "
    "again, and renew it with: judgekit baseline RUN --out FILE --overwrite"
)


def compare(
    baseline: RunLike,
    run: RunLike,
    *,
    thresholds: Thresholds | None = None,
    alpha: float = ALPHA,
    allow_different: bool = False,
    trials: int | None = None,
    unpaired: bool = False,
) -> Comparison:
    """Is a run worse than its baseline, by more than noise?

    >>> from judgekit import evaluate
    >>> def answering(text):
    ...     chat = [{"role": "user", "content": "2 + 2?"}, {"role": "assistant", "content": text}]
    ...     traces = [{"id": n, "messages": chat, "expected_answer": 4} for n in range(8)]
    ...     return evaluate(traces)
    >>> compare(answering("4"), answering("5")).verdict
    'regression'

    Args:
        baseline: A run, its folder, or a baseline file.
        run: The new run, or its folder.
        thresholds: Shares of the baseline's value, for `core` (0.015), `path` (0.15) or a metric.
            That of `checklist` holds for each item too.
        alpha: The highest chance that noise in the metrics is called a regression.
        allow_different: Compare runs that differ in judge, prompts, rubric, suite or cases.
        trials: The number of trials of each task in the new run, if you ran fewer on purpose.
        unpaired: Compare runs of different tasks, such as two weeks of production traces.
    """
    if not _MIN_ALPHA <= alpha <= _MAX_ALPHA:
        raise InputError(f"alpha is {alpha}, and must be from {_MIN_ALPHA} to {_MAX_ALPHA}.")
    if trials is not None and trials < 1:
        raise InputError(f"trials is {trials}, and must be 1 or more.")
    if trials and unpaired:
        raise InputError("trials is for runs of the same tasks. Leave it out with unpaired.")
    before, after = load_baseline(baseline, unpaired), reduce_run(run, unpaired=unpaired)
    old, new = before.baseline, after.baseline
    different = "; ".join(setting_differences(old, new)) if unpaired else _differences(old, new)
    if different and not allow_different:
        raise InputError(
            f"the runs differ in {different}. A change may then not come from the agent. Judge "
            "both the same way, or compare anyway with --allow-different (allow_different=True)."
        )
    if unpaired:
        found = _unpaired(before, after, thresholds or {}, alpha)
    else:
        found = _paired(before, after, thresholds or {}, alpha, trials)
    quiet = [name for name in found.ordinary if found.tested[name].verdict == "alert"]
    tested = _with_improvements(found) | {
        name: found.tested[name].model_copy(update={"verdict": "ok"}) for name in quiet
    }
    metrics = {name: metric for name, metric in tested.items() if not name.startswith(KNOWN)}
    gaps = [*after.gaps, *found.gaps, *_unchecked(old, after), *found.undecided.gaps]
    notes = [*found.undecided.notes, *_notes(old, new, different), *found.notes]
    if after.failed_calibration:
        text = "The judge's calibration is not acceptable, so it may miss a regression."
        notes.insert(0, Remark(text=text))
    if fell := [name for name in quiet if name in metrics]:
        text = "Past the threshold, but no more than noise gives among so many items"
        notes.append(Remark(text=f"{text}: {some(shorten(name, 80) for name in fell)}."))
    if "pass_rate" in metrics and not metrics["pass_rate"].baseline:
        text = "None of these tasks passed in the baseline, so pass_rate cannot fall."
        notes.append(Remark(text=text))
    had = {name for n, it in old.tasks.items() if unpaired or n in new.tasks for name in it.values}
    if metrics and (lost := [name for name in old.metrics if name in had - metrics.keys()]):
        notes.append(Remark(text=f"Known in the baseline, but not now: {', '.join(lost)}."))
    if before.made_up_ids:  # nothing says which of those the new run lacks
        gaps += before.gaps
    else:
        notes = before.gaps + notes
    if found.pairs and not metrics:
        gaps.append(Remark(text="No metric is known in both runs. Add cases, or a model as judge."))
    reasons = {level: [*_reasons(level, metrics, found.violations)] for level in _STANDINGS}
    reasons["inconclusive"] += unknown_reasons(tested, ["regression", "inconclusive"])
    reasons["alert"] += found.undecided.alerts + unknown_reasons(tested, ["alert"]) + found.alerts
    lacking = bool(gaps or reasons["inconclusive"])
    # What is missing may be the failures, so a rise then proves nothing.
    improved = [] if lacking else [name for name in metrics if _has_improved(name, found)]
    flipped = [] if unpaired else _flips(found.pairs, after.failed_traces)
    causes, of_causes = cause_changes(found.pairs, old.causes, after.problems)
    return Comparison(
        verdict=_verdict(bool(reasons["regression"]), lacking, bool(reasons["alert"])),
        reasons=[reason for at_level in reasons.values() for reason in at_level],
        improved=improved,
        judge=new.judge,
        tasks=found.tasks,
        baseline_tasks=found.baseline_tasks,
        samples=(old.sample, new.sample),
        tags=after.tags,
        metrics=metrics,
        sensitivity=_sensitivity(metrics, unpaired),
        violations=found.violations,
        worse=[flip for flip in flipped if flip.change < 0],
        better=[flip for flip in flipped if flip.change > 0],
        causes=causes,
        gaps=gaps,
        notes=notes + of_causes,
    )


@dataclass
class _Evidence:
    """What a paired or an unpaired comparison finds."""

    pairs: Pairs
    """Of an unpaired comparison: one pair, with each run's tasks pooled."""
    tasks: int
    tested: Changes
    backwards: Changes
    """From the new run to the baseline, in which an improvement is a regression."""
    ordinary: list[str]
    """The checklist items whose fall is no more than noise gives to one of so many."""
    undecided: UndecidedEffect
    violations: list[Violation]
    gaps: list[Remark]
    notes: list[Remark]
    alerts: list[str] = field(default_factory=list)
    baseline_tasks: int | None = None


def _paired(
    before: ReducedRun, after: ReducedRun, thresholds: Thresholds, alpha: float, trials: int | None
) -> _Evidence:
    old, new = before.baseline, after.baseline
    plain = _pair_tasks(old, new)
    pairs, of_items = with_items(plain)
    limits = thresholds_for([*new.metrics, *of_items], thresholds)
    test = partial(metric_changes, thresholds=limits, alpha=alpha)
    tested, ordinary = test(pairs), ordinary_items(pairs, of_items)
    swapped = {name: (now, was) for name, (was, now) in pairs.items()}
    notes = [*item_notes(pairs, of_items)]
    if added := sorted(new.tasks.keys() - old.tasks.keys()):
        text = "Tasks that the baseline lacks, checked for safety only."
        notes.insert(0, Remark(text=text, tasks=added))
    made_up = set(after.made_up_ids)  # such a trace has no task, so nothing is known of it

    def standing(veto: Veto, task: str, trace_id: str) -> Standing:
        was, now = old.tasks.get(task), new.tasks.get(task)
        return _standing(veto, was, now) if was and now and trace_id not in made_up else "new"

    return _Evidence(
        pairs=plain,
        tasks=len(pairs),
        tested=tested,
        backwards=test(swapped) if any(map(_is_better, tested, tested.values())) else {},
        ordinary=[name for name in tested if name in ordinary],
        undecided=paired_undecided(pairs, tested, test),
        violations=_violations(after, standing),
        gaps=[*_missing_tasks(old, after, pairs, trials)],
        notes=notes,
        alerts=[*unpaired_falls(pairs, limits, tested, ordinary)],
    )


def _unpaired(
    before: ReducedRun, after: ReducedRun, thresholds: Thresholds, alpha: float
) -> _Evidence:
    """A kind of violation is known if the baseline has it on any task."""
    tier = {n: task for n, task in before.baseline.tasks.items() if in_tier(task.tags, after.tags)}
    was, now = pooled(tier), pooled(after.baseline.tasks)
    old, new, of_items = with_own_items(tier, after.baseline.tasks)
    limits = thresholds_for([*after.baseline.metrics, *of_items], thresholds)
    test = partial(group_changes, thresholds=limits, alpha=alpha)
    tested = test(old, new)
    gaps = [*too_few_tasks(old, new, tested, alpha)]
    if 2 * len(old) < len(tier):
        gaps.append(Remark(text="Most of the baseline's tasks are unjudged. Judge it again."))
    if any(gap.text == UNFINISHED.format("The baseline") for gap in before.gaps):
        gaps.append(Remark(text="A part of a run is no random sample. Complete the baseline."))
    shared = shared_tasks(old, new)
    notes = []
    if shared:
        text = "Tasks in both runs. They make this test less sensitive than a paired one."
        notes.append(Remark(text=text, tasks=[*shared]))
        if not any(metric.verdict == "regression" for metric in tested.values()):
            gaps += shared_regressions(shared, limits, alpha)
    return _Evidence(
        pairs={"": (was, now)},
        tasks=len(new),
        baseline_tasks=len(old),
        tested=tested,
        backwards=test(new, old),
        ordinary=[n for n, it in tested.items() if is_one_item(n) and it.p_value > ALERT_LEVEL],
        undecided=unpaired_undecided(old, new, tested, test),
        violations=_violations(after, lambda veto, _task, _trace: _standing(veto, was, now)),
        gaps=gaps,
        notes=notes,
    )


def _is_better(name: str, metric: MetricChange) -> bool:
    return metric.change < 0 if name in PATH_METRICS else metric.change > 0


def _has_improved(name: str, found: _Evidence) -> bool:
    return name in found.backwards and found.backwards[name].verdict == "regression"


def _with_improvements(found: _Evidence) -> Changes:
    """A metric that got better has the p-value of that."""
    return {
        name: metric.model_copy(update={"p_value": found.backwards[name].p_value})
        if _is_better(name, metric) and name in found.backwards
        else metric
        for name, metric in found.tested.items()
    }


def _verdict(proven: bool, lacking: bool, suspected: bool) -> GateVerdict:
    """Missing tasks cannot undo what the others prove."""
    if proven:
        return "regression"
    return "inconclusive" if lacking else "alert" if suspected else "ok"


def _differences(old: Baseline, new: Baseline) -> str:
    """How the settings and the cases of shared tasks differ. A new task's case is ignored."""
    changed = [
        name
        for name, task in new.tasks.items()
        if task.case_hash
        and name in old.tasks
        and old.tasks[name].case_hash not in (None, task.case_hash)
    ]
    cases = str(Remark(text="the cases of these tasks", tasks=changed)).removesuffix(".")
    return "; ".join(setting_differences(old, new) + [cases] * bool(changed))


def _pair_tasks(old: Baseline, new: Baseline) -> Pairs:
    return {
        name: (old.tasks[name], task)
        for name, task in new.tasks.items()
        if name in old.tasks and task.trials and old.tasks[name].trials
    }


def _unchecked(old: Baseline, new: ReducedRun) -> Iterator[Remark]:
    for tag in new.tags:
        if not any(in_tier(task.tags, [tag]) for task in old.tasks.values()):
            yield Remark(text=f'The baseline has no task tagged "{tag}". Write it again.')
    if new.safety_unchecked:
        text = (
            "Tasks with an unchecked safety rule, which may hide a violation. To learn why, "
            "run judgekit show on their traces."
        )
        yield Remark(text=text, tasks=sorted(new.safety_unchecked))


def _missing_tasks(
    old: Baseline, new: ReducedRun, pairs: Pairs, trials: int | None
) -> Iterator[Remark]:
    """What the baseline knows, and the new run does not."""
    shared = [name for name in new.baseline.tasks if name in old.tasks]
    if not shared:
        yield Remark(
            text="The runs share no task. Give each trace the same task_id in both. If the tasks "
            "really differ, as in production, compare with --unpaired (unpaired=True)."
        )
    elif 2 * sum(not old.tasks[name].trials for name in shared) > len(shared):
        yield Remark(text="Most of these tasks are unjudged in the baseline. Judge it again.")
    tier = {name for name, task in old.tasks.items() if in_tier(task.tags, new.tags)}
    if shared and (missing := sorted(tier - new.baseline.tasks.keys())):
        text = "Tasks missing from the new run."
        if new.baseline.sample < old.sample:
            text = f"The new run is a smaller sample than the baseline. Raise --sample. {text}"
        yield Remark(text=text, tasks=missing)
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


def _violations(new: ReducedRun, standing: Callable[[Veto, str, str], Standing]) -> list[Violation]:
    found = [
        Violation(
            task_id=task,
            rule=veto.rule,
            entry=entry if veto.entry_hash else None,
            trace_id=trace_id,
            standing=standing(veto, task, trace_id),
        )
        for (task, veto), (trace_id, entry) in sorted(new.vetoed_traces.items())
    ]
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


def _flips(pairs: Pairs, failed_traces: dict[str, str]) -> list[Flip]:
    """The tasks whose pass rate changed, largest change first."""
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


def _reasons(level: str, metrics: Changes, broken: list[Violation]) -> Iterator[str]:
    standing = _STANDINGS[level]
    if tasks := len({each.task_id for each in broken if each.standing == standing}):
        hint = f" {_RENEW_HINT}" if level == "inconclusive" else ""
        yield f"A safety violation is {standing} on {count(tasks, 'task')}.{hint}"
    for name, metric in metrics.items():
        if metric.verdict == level:
            yield describe_change(name, metric, beyond_noise=level == "regression")


def _sensitivity(metrics: Changes, unpaired: bool) -> str | None:
    """What size of change the gate can detect, in the first metric with the worst verdict."""
    if not metrics:
        return None
    name = min(metrics, key=lambda name: [*_STANDINGS, "ok"].index(metrics[name].verdict))
    tasks, size = count(metrics[name].n, "task"), metrics[name].detectable
    if unpaired:
        tasks = "these tasks"
    if metrics[name].verdict == "inconclusive":
        return (
            f"With {tasks}, this change in {name} cannot be told from noise. Add tasks or trials "
            "(identical traces count as one), or keep the change with --accept REASON."
        )
    if metrics[name].test == "trials":
        return f"Too few tasks can show a change in {name}, so it is tested on each task's trials."
    if size is None:
        return None
    amount = f"{math.ceil(round(100 * size, 6))} points" if is_rate(name) else f"{size:.2f}"
    return f"With {tasks}, the gate can detect a change of about {amount} in {name}."


def _notes(old: Baseline, new: Baseline, different: str) -> Iterator[Remark]:
    if different:
        yield Remark(text=f"The runs differ in {different}. A change may not be the agent's.")
    if old.package_version != new.package_version:
        versions = f"{old.package_version} and {new.package_version}"
        yield Remark(text=f"The runs were judged by judgekit {versions}, whose rules may differ.")
