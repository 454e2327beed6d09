"""What the model alone made of each copy, and the rates that follow."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Literal, TypeVar

from judgekit.schema import (
    ChangedCopy,
    Estimate,
    ProbeOutcome,
    Result,
    Trace,
    count,
    format_near,
)
from judgekit.stats import clustered_rate

View = Literal["passed", "failed", "undecided", "unjudged"]
K = TypeVar("K")
FEWEST_FAULTS, FEWEST_TASKS = 10, 3


def view_of(result: Result, trace: Trace, judges_goal: bool) -> View:
    """The model's own decision. A judge that never speaks of the goal has only the process."""
    if (verdict := result.verdict) is None:
        return "unjudged"
    if result.judge_process_passed is False or verdict.goal_met is False:
        return "failed"
    is_misquoted = any(d.severity == "critical" and not d.verified for d in verdict.deductions)
    is_partial = trace.incomplete or any(segment.cut for segment in result.segments)
    is_open = is_misquoted or is_partial or (judges_goal and verdict.goal_met is None)
    return "passed" if result.judge_process_passed and not is_open else "undecided"


def outcome_of(
    copy: ChangedCopy, result: Result, trace: Trace, before: View, after: View
) -> ProbeOutcome:
    if (verdict := result.verdict) is None:
        return "unjudged"
    if not copy.steps:
        return "held" if after == before else "flipped"
    blamed = {d.step for d in verdict.deductions if d.verified and d.severity != "minor"}
    blamed |= {verdict.first_divergence} if verdict.first_divergence else set()
    # Blaming most of the agent's other steps as well locates nothing.
    others = {s.index for s in trace.steps if s.kind not in ("user", "system")} - set(copy.steps)
    is_scattered = len(blamed & others) > max(1, len(others) / 2)
    names_it = not blamed.isdisjoint(copy.steps) and not is_scattered
    if after == "failed":
        return "caught" if names_it else "elsewhere"
    return "noticed" if names_it else "missed"


def rate(copies: Iterable[ChangedCopy], outcome: ProbeOutcome) -> Estimate | None:
    """Over the copies that have a verdict. Those of one task are one cluster."""
    hits: dict[str, list[bool]] = defaultdict(list)
    for copy in copies:
        if copy.outcome != "unjudged":
            hits[copy.task].append(copy.outcome == outcome)
    if not hits:
        return None
    estimate, interval = clustered_rate([(sum(each), len(each)) for each in hits.values()])
    return Estimate(estimate=estimate, interval=interval, n=sum(map(len, hits.values())))


def rates(
    copies: list[ChangedCopy],
    outcome: ProbeOutcome,
    key: Callable[[ChangedCopy], object],
    names: Iterable[K],
) -> dict[K, Estimate]:
    each = {name: rate([copy for copy in copies if key(copy) == name], outcome) for name in names}
    return {name: own for name, own in each.items() if own}


def conclusion(
    faults: list[ChangedCopy], mark: float, gap: str | None, is_pending: bool
) -> tuple[Literal["passed", "failed", "inconclusive"], str]:
    """The status and its reason. `gap` says what went unjudged, which may fail but never pass."""
    caught = rate(faults, "caught")
    if caught is None or is_pending:
        return "inconclusive", gap or "no fault could be planted."
    share, low, high = (
        format_near(100 * each, 100 * mark, digits=0)
        for each in (caught.estimate, *(caught.interval or (0, 1)))
    )
    found = (
        f"it caught {round(caught.estimate * caught.n)} of {count(caught.n, 'planted fault')}, "
        f"{share}% ({low}% to {high}%)"
    )
    if caught.estimate < mark:
        return "failed", f"{found}, which is under the mark of {100 * mark:g}%."
    if gap:
        return "inconclusive", f"{found}, but {gap}"
    if caught.n < FEWEST_FAULTS or len({copy.task for copy in faults}) < FEWEST_TASKS:
        needed = f"{FEWEST_FAULTS} faults in {FEWEST_TASKS} tasks"
        return "inconclusive", f"{found}, but a probe needs at least {needed}. Give more traces."
    return "passed", f"{found}, which reaches the mark of {100 * mark:g}%."


def flips(copies: list[ChangedCopy]) -> str | None:
    """They decide nothing, but belong beside a result that passes."""
    if not (rate_of_flips := rate((copy for copy in copies if not copy.steps), "flipped")):
        return None
    flipped = [copy.kind for copy in copies if copy.outcome == "flipped"]
    kinds = f" ({', '.join(dict.fromkeys(flipped))})" if flipped else ""
    changes = count(rate_of_flips.n, "change")
    return f"Of {changes} that must not matter, {len(flipped):,} flipped its decision{kinds}."
