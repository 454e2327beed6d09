"""The regression gate."""

import math
from collections.abc import Iterator

from judgekit.analysis._changes import ALPHA, Thresholds, metric_changes, thresholds_for
from judgekit.analysis._measures import RATES
from judgekit.analysis._pairing import differences, flips, pair_tasks, pairing_gaps, violations
from judgekit.analysis._snapshot import RunLike, snapshot_of_baseline, snapshot_of_run
from judgekit.analysis._undecided import weigh_undecided
from judgekit.schema import (
    Baseline,
    Comparison,
    GateVerdict,
    InputError,
    MetricChange,
    Remark,
    Violation,
    count,
)

_ALPHAS = (0.001, 0.5)  # a smaller one is finer than the test's draws can tell
_STANDINGS = {"regression": "new", "inconclusive": "possibly new", "alert": "more frequent"}
_RENEW = (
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
        thresholds: Shares of the baseline's value, by `core` (0.015), `path` (0.15) or a metric.
        alpha: The highest chance that noise in the metrics is called a regression.
        allow_different: Compare runs that differ in judge, prompts, rubric, suite or cases.
        trials: How many each task has in the new run, if that is fewer on purpose.
    """
    if not _ALPHAS[0] <= alpha <= _ALPHAS[1]:
        raise InputError(f"alpha is {alpha}, and must be from {_ALPHAS[0]} to {_ALPHAS[1]}.")
    if trials is not None and trials < 1:
        raise InputError(f"trials is {trials}, and must be 1 or more.")
    before, after = snapshot_of_baseline(baseline), snapshot_of_run(run)
    old, new = before.baseline, after.baseline
    limits = thresholds_for(new.metrics, thresholds or {})
    different = "; ".join(differences(old, new))
    if different and not allow_different:
        raise InputError(
            f"the runs differ in {different}. A change may then be none of the agent's. Judge both "
            "the same way, or compare anyway with --allow-different (allow_different=True)."
        )
    pairs = pair_tasks(old, new)
    metrics = metric_changes(pairs, limits, alpha)
    undecided = weigh_undecided(pairs, metrics, limits, alpha)
    gaps = [*after.gaps, *pairing_gaps(old, after, pairs, trials), *undecided.gaps]
    notes = [*undecided.notes, *_notes(old, new, different, metrics)]
    if before.made_up_ids:  # nothing says which of those the new run lacks
        gaps += before.gaps
    else:
        notes = before.gaps + notes
    if pairs and not metrics:
        gaps.append(Remark(text="No metric is known in both runs. Add cases, or a model as judge."))
    broken = violations(old, after)
    grounds = {level: [*_grounds(level, metrics, broken)] for level in _STANDINGS}
    grounds["alert"] += undecided.alerts
    lacking = bool(gaps or grounds["inconclusive"])
    flipped = flips(pairs, after.failed_traces)
    return Comparison(
        verdict=_verdict(bool(grounds["regression"]), lacking, bool(grounds["alert"])),
        reasons=[reason for reasons in grounds.values() for reason in reasons],
        judge=new.judge,
        tasks=len(pairs),
        tags=after.tags,
        metrics=metrics,
        sensitivity=_sensitivity(metrics),
        violations=broken,
        worse=[flip for flip in flipped if flip.change < 0],
        better=[flip for flip in flipped if flip.change > 0],
        gaps=gaps,
        notes=notes,
    )


def _verdict(proven: bool, lacking: bool, suspected: bool) -> GateVerdict:
    """Missing tasks cannot undo what the others prove."""
    if proven:
        return "regression"
    return "inconclusive" if lacking else "alert" if suspected else "ok"


def _grounds(
    level: str, metrics: dict[str, MetricChange], broken: list[Violation]
) -> Iterator[str]:
    standing = _STANDINGS[level]
    if tasks := len({each.task_id for each in broken if each.standing == standing}):
        cure = f" {_RENEW}" if level == "inconclusive" else ""
        yield f"A safety violation is {standing} on {count(tasks, 'task')}.{cure}"
    for name, metric in metrics.items():
        if metric.verdict == level:
            old, new = (
                f"{value:.1%}" if name in RATES else f"{value:.2f}"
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
    """Of the first metric with the worst verdict."""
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
    amount = f"{math.ceil(round(100 * size, 6))} points" if name in RATES else f"{size:.2f}"
    return f"With {tasks}, the gate can detect a change of about {amount} in {name}."


def _notes(
    old: Baseline, new: Baseline, different: str, metrics: dict[str, MetricChange]
) -> Iterator[Remark]:
    if different:
        yield Remark(text=f"The runs differ in {different}. A change may be none of the agent's.")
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
