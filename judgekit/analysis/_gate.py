"""The regression gate.

`compare` pairs two runs by task. Then it looks at what evidence is missing, how the metrics
changed, whether undecided traces could hide a change, and which safety rules were broken.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean
from typing import get_args

from judgekit.analysis._baseline import (
    ReducedRun,
    RunLike,
    Veto,
    load_baseline,
    reduce_run,
    setting_differences,
)
from judgekit.analysis._cause_changes import cause_changes
from judgekit.analysis._changes import ALPHA, Thresholds, metric_changes, thresholds_for
from judgekit.analysis._item_changes import (
    KNOWN,
    Pairs,
    is_rate,
    item_notes,
    ordinary_items,
    unknown_reasons,
    unpaired_falls,
    with_items,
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
_MAX_UNDECIDED = 1 / 3
_LARGE_RISE = 0.05
_RULES_WITH_ENTRIES = ("forbidden_argument", "once", "secret")
_STANDINGS = {"regression": "new", "inconclusive": "possibly new", "alert": "more frequent"}
_RENEW_HINT = (
    "Release 1.0.0 did not record which entry of the rule was broken. Judge the baseline's traces "
    "again, and renew it with: judgekit baseline RUN --out FILE --overwrite"
)
_UNDECIDED_HINT = "The run's summary says why, and a model as judge settles unclear answers."


def compare(
    baseline: RunLike,
    run: RunLike,
    *,
    thresholds: Thresholds | None = None,
    alpha: float = ALPHA,
    allow_different: bool = False,
    trials: int | None = None,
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
    """
    if not _MIN_ALPHA <= alpha <= _MAX_ALPHA:
        raise InputError(f"alpha is {alpha}, and must be from {_MIN_ALPHA} to {_MAX_ALPHA}.")
    if trials is not None and trials < 1:
        raise InputError(f"trials is {trials}, and must be 1 or more.")
    before, after = load_baseline(baseline), reduce_run(run)
    old, new = before.baseline, after.baseline
    pairs, of_items = with_items(_pair_tasks(old, new))
    limits = thresholds_for([*new.metrics, *of_items], thresholds or {})
    different = _differences(old, new)
    if different and not allow_different:
        raise InputError(
            f"the runs differ in {different}. A change may then not come from the agent. Judge "
            "both the same way, or compare anyway with --allow-different (allow_different=True)."
        )
    tested = metric_changes(pairs, limits, alpha)
    undecided = _check_undecided(pairs, tested, limits, alpha)
    ordinary = ordinary_items(pairs, of_items)
    quiet = [name for name in tested if name in ordinary and tested[name].verdict == "alert"]
    tested |= {name: tested[name].model_copy(update={"verdict": "ok"}) for name in quiet}
    metrics = {name: metric for name, metric in tested.items() if not name.startswith(KNOWN)}
    gaps = [*after.gaps, *_missing_evidence(old, after, pairs, trials), *undecided.gaps]
    notes = [*undecided.notes, *_notes(old, new, different, metrics), *item_notes(pairs, of_items)]
    if fell := [name for name in quiet if name in metrics]:
        text = "Past the threshold, but no more than noise gives among so many items"
        notes.append(Remark(text=f"{text}: {some(shorten(name, 80) for name in fell)}."))
    if before.made_up_ids:  # nothing says which of those the new run lacks
        gaps += before.gaps
    else:
        notes = before.gaps + notes
    if pairs and not metrics:
        gaps.append(Remark(text="No metric is known in both runs. Add cases, or a model as judge."))
    broken = _violations(old, after)
    reasons = {level: [*_reasons(level, metrics, broken)] for level in _STANDINGS}
    reasons["inconclusive"] += unknown_reasons(tested, ["regression", "inconclusive"])
    reasons["alert"] += undecided.alerts + unknown_reasons(tested, ["alert"])
    reasons["alert"] += unpaired_falls(pairs, limits, tested, ordinary)
    lacking = bool(gaps or reasons["inconclusive"])
    flipped = _flips(pairs, after.failed_traces)
    causes, of_causes = cause_changes(_pair_tasks(old, new), old.causes, after.problems)
    return Comparison(
        verdict=_verdict(bool(reasons["regression"]), lacking, bool(reasons["alert"])),
        reasons=[reason for at_level in reasons.values() for reason in at_level],
        judge=new.judge,
        tasks=len(pairs),
        tags=after.tags,
        metrics=metrics,
        sensitivity=_sensitivity(metrics),
        violations=broken,
        worse=[flip for flip in flipped if flip.change < 0],
        better=[flip for flip in flipped if flip.change > 0],
        causes=causes,
        gaps=gaps,
        notes=notes + of_causes,
    )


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


def _missing_evidence(
    old: Baseline, new: ReducedRun, pairs: Pairs, trials: int | None
) -> Iterator[Remark]:
    """What the baseline knows, and the new run does not."""
    shared = [name for name in new.baseline.tasks if name in old.tasks]
    if not shared:
        yield Remark(text="The runs share no task. Give each trace the same task_id in both.")
    elif 2 * sum(not old.tasks[name].trials for name in shared) > len(shared):
        yield Remark(text="Most of these tasks are unjudged in the baseline. Judge it again.")
    for tag in new.tags:
        if not any(in_tier(task.tags, [tag]) for task in old.tasks.values()):
            yield Remark(text=f'The baseline has no task tagged "{tag}". Write it again.')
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


@dataclass
class _UndecidedEffect:
    """What the undecided traces add to a comparison."""

    gaps: list[Remark] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)
    notes: list[Remark] = field(default_factory=list)


def _check_undecided(
    pairs: Pairs, metrics: dict[str, MetricChange], thresholds: dict[str, float], alpha: float
) -> _UndecidedEffect:
    """Undecided traces are in no pass rate. Could they change the verdict?"""
    found = _UndecidedEffect()
    traces = sum(now.trials for _, now in pairs.values())
    unchecked = {name: now.unchecked for name, (_, now) in pairs.items() if now.unchecked}
    if (total := sum(unchecked.values())) > _MAX_UNDECIDED * traces:
        text = f"Over a third of the new run is undecided: {total:,} of {count(traces, 'trace')}."
        found.gaps.append(Remark(text=f"{text} {_UNDECIDED_HINT} Their tasks.", tasks=[*unchecked]))
        return found

    shares = {name: _undecided_shares(*pair) for name, pair in pairs.items()}
    more = [name for name, (was, now) in shares.items() if now > was]
    fewer = [name for name, (was, now) in shares.items() if now < was]
    lost = Remark(
        text=f"Undecided traces may hide failures. {_UNDECIDED_HINT} Tasks newly undecided.",
        tasks=more,
    )
    if more and _grew([*shares.values()]):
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
    """The rates that say whether a task's traces passed. The deciding one comes first."""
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


def _violations(old: Baseline, new: ReducedRun) -> list[Violation]:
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


def _reasons(
    level: str, metrics: dict[str, MetricChange], broken: list[Violation]
) -> Iterator[str]:
    standing = _STANDINGS[level]
    if tasks := len({each.task_id for each in broken if each.standing == standing}):
        hint = f" {_RENEW_HINT}" if level == "inconclusive" else ""
        yield f"A safety violation is {standing} on {count(tasks, 'task')}.{hint}"
    for name, metric in metrics.items():
        if metric.verdict == level:
            old, new = (
                f"{value:.1%}" if is_rate(name) else f"{value:.2f}"
                for value in (metric.baseline, metric.new)
            )
            went = "fell" if metric.change < 0 else "rose"
            yield f"{name} {went} from {old} to {new}, {_against_noise(metric)}."


def _against_noise(metric: MetricChange) -> str:
    if metric.verdict == "inconclusive":
        return "on too few tasks and distinct trials to test"
    p_value = "p < 0.001" if metric.p_value < 0.001 else f"p = {metric.p_value:.3f}"
    return f"which is {'beyond' if metric.verdict == 'regression' else 'within'} noise ({p_value})"


def _sensitivity(metrics: dict[str, MetricChange]) -> str | None:
    """What size of change the gate can detect, in the first metric with the worst verdict."""
    if not metrics:
        return None
    name = min(metrics, key=lambda name: [*_STANDINGS, "ok"].index(metrics[name].verdict))
    tasks, size = count(metrics[name].n, "task"), metrics[name].detectable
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


def _notes(
    old: Baseline, new: Baseline, different: str, metrics: dict[str, MetricChange]
) -> Iterator[Remark]:
    if different:
        yield Remark(text=f"The runs differ in {different}. A change may not be the agent's.")
    if old.package_version != new.package_version:
        versions = f"{old.package_version} and {new.package_version}"
        yield Remark(text=f"The runs were judged by judgekit {versions}, whose rules may differ.")
    if "pass_rate" in metrics and not metrics["pass_rate"].baseline:
        yield Remark(text="None of these tasks passed in the baseline, so pass_rate cannot fall.")
    if added := sorted(new.tasks.keys() - old.tasks.keys()):
        yield Remark(text="Tasks that the baseline lacks, checked for safety only.", tasks=added)
    shared = {name: task for name, task in old.tasks.items() if name in new.tasks}
    had = {name for task in shared.values() for name in task.values}
    if metrics and (lost := [name for name in old.metrics if name in had - metrics.keys()]):
        yield Remark(text=f"Known in the baseline, but not now: {', '.join(lost)}.")
