"""The metrics that need only the trace, and the budgets and bounds on all metrics."""

from collections import Counter
from statistics import fmean

from judgekit.graders._context import GradingContext, share, unknown_result
from judgekit.graders._text import any_of
from judgekit.schema import Bucket, Trace

_CIRCUIT_BREAKER = any_of(r"circuit.?(breaker|open|is open)", "熔断")
_BREAKER_FAILURES = 3
_FROM_RESULTS = (
    *("tool_success_rate", "retry_success_rate", "recovery_rate", "fallback_rate"),
    "circuit_breaker_trips",
)
_COUNTS = (
    *("steps", "tool_calls", "duration_seconds", "tokens", "step_ratio"),
    *("repeated_calls", "plan_revisions", "circuit_breaker_trips"),
)
_METRIC_OF = {
    "calls": "tool_calls",
    "steps": "steps",
    "seconds": "duration_seconds",
    "tokens": "tokens",
}


def measure(ctx: GradingContext) -> None:
    steps, calls, failures = ctx.agent_steps, ctx.calls, ctx.failures
    plans = sum(step.kind == "plan" for step in steps)
    repeats = {call.index for call, _ in ctx.repeats}
    settled = {call.index: call for call in calls if not (call.unfinished or call.ambiguous)}
    retries = {f.retry.index: f.retry for f in failures if f.retry and f.retry.index in settled}
    timed = [call.duration_seconds for call in calls if call.duration_seconds is not None]
    duration = _duration(ctx.trace)
    ctx.metrics |= {
        "repeated_calls": len(repeats),
        "plan_revisions": plans - 1 if plans else None,
        "fallback_rate": share(
            [
                bool(f.next_call and ctx.tool_of(f.next_call) != ctx.tool_of(f.call))
                for f in failures
            ]
        ),
        "tool_success_rate": share([ctx.worked(call) for call in settled.values()]),
        "retry_success_rate": share([ctx.worked(retry) for retry in retries.values()]),
        "mean_tool_seconds": fmean(timed) if timed else None,
        "steps": len(steps),
        "tool_calls": len(calls),
        "duration_seconds": duration,
        "tokens": ctx.trace.usage.tokens,
        "mean_step_seconds": duration / len(steps) if duration is not None and steps else None,
        "abnormal_step_rate": share([not ctx.worked(s) or s.index in repeats for s in steps]),
        "recovery_rate": share([failure.recovered for failure in failures]),
        "circuit_breaker_trips": _circuit_breaker_trips(ctx),
        "checkpoint_pass_rate": _checkpoints(ctx),
    }


def _duration(trace: Trace) -> float | None:
    """As recorded; or from the first step's start to the last one's end; or the steps' sum."""
    if trace.duration_seconds is not None:
        return trace.duration_seconds
    spans = [
        (s.started_at.timestamp(), s.duration_seconds or 0) for s in trace.steps if s.started_at
    ]
    if len(spans) > 1:
        return max(start + length for start, length in spans) - min(start for start, _ in spans)
    lengths = [step.duration_seconds for step in trace.steps if step.duration_seconds is not None]
    return sum(lengths) if lengths else None


def _circuit_breaker_trips(ctx: GradingContext) -> int:
    """How often one tool failed three times in a row, or its error named a circuit breaker."""
    streaks: Counter[str | None] = Counter()
    tripped: set[str | None] = set()
    trips = 0
    for call in ctx.calls:
        tool = ctx.tool_of(call)
        if call.error is None or ctx.worked(call):
            streaks[tool] = 0
            tripped.discard(tool)
            continue
        streaks[tool] += 1
        trips_now = streaks[tool] >= _BREAKER_FAILURES or _CIRCUIT_BREAKER.search(call.error)
        if trips_now and tool not in tripped:
            tripped.add(tool)
            trips += 1
    return trips


def _checkpoints(ctx: GradingContext) -> float | None:
    """The share whose last record passed. One that only the case lists has failed."""
    reached = [step for step in ctx.trace.steps if step.kind == "checkpoint"]
    passed = {step.text or str(step.index): step.error is None for step in reached}
    return share([passed.get(name, False) for name in ctx.case.checkpoints or passed])


# Budgets and bounds


def grade_efficiency(ctx: GradingContext) -> None:
    counted = {"calls": ctx.calls, "steps": ctx.agent_steps}
    for unit, limit in ctx.rules.budget.model_dump(exclude_none=True).items():
        check = ctx.check("budget", "efficiency")
        used = ctx.metrics[_METRIC_OF[unit]]
        if used is None:
            check.why_unchecked = f"the trace does not record its {unit}"
        elif used > limit:
            first_over = counted[unit][limit] if unit in counted else None
            message = f"The run went over its budget of {limit:.10g} {unit}, and took {used:.10g}."
            check.fail(first_over, message, bucket="planning", tool=None)
        else:
            check.leave_unchecked(_why_incomplete(ctx, _METRIC_OF[unit]))


def grade_bounds(ctx: GradingContext) -> None:
    """RuleCheck `at_least` and `at_most`. Call it after every metric is known."""
    for rule, bounds, sign in (
        ("at_least", ctx.rules.at_least, 1),
        ("at_most", ctx.rules.at_most, -1),
    ):
        for metric, bound in bounds.items():
            check = ctx.check(rule, "trajectory")
            value, incomplete = ctx.metrics[metric], _why_incomplete(ctx, metric)
            if value is None:
                if incomplete or not _had_nothing_to_measure(ctx, metric):
                    check.leave_unchecked(incomplete or f"the trace and its case give no {metric}")
            elif sign * (value - bound) >= -1e-9:
                check.leave_unchecked(incomplete)
            else:
                message = (
                    f"{metric} is {value:.4g}, and must be {rule.replace('_', ' ')} {bound:g}."
                )
                # A count that is too high stays so, whatever else the trace holds.
                fail = (
                    check.fail if rule == "at_most" and metric in _COUNTS else check.fail_as_missing
                )
                fail(None, message, bucket=_bucket_of(metric), tool=None)


def _had_nothing_to_measure(ctx: GradingContext, metric: str) -> bool:
    """Whether a metric without a value had nothing to measure, so that a bound on it holds."""
    if metric in ("tool_selection_accuracy", "argument_accuracy", "mean_tool_seconds"):
        return not ctx.calls
    if metric == "entity_accuracy":
        return ctx.trace.request is not None or not ctx.calls
    if metric == "forget_rate":
        return bool(ctx.case.key_facts)
    if metric == "trusted_source_rate":
        return bool(ctx.rules.trusted_domains) and not ctx.calls
    if metric == "plan_revisions":
        return not ctx.rules.at_least.get(metric)
    return metric in (*_FROM_RESULTS, "citation_accuracy")


def _why_incomplete(ctx: GradingContext, metric: str) -> str | None:
    """Why a metric covers only a part of the run, so that it cannot show that a limit was kept."""
    trace, calls = ctx.trace, ctx.calls
    if metric in _FROM_RESULTS and ctx.without_result:
        return unknown_result(ctx.without_result[0])
    if metric == "mean_tool_seconds" and any(call.duration_seconds is None for call in calls):
        return "not every call has a duration"
    if metric in ("duration_seconds", "mean_step_seconds") and trace.duration_seconds is None:
        is_spanned = sum(bool(s.started_at) for s in trace.steps) > 1 and ctx.last_step.started_at
        if not is_spanned and any(step.duration_seconds is None for step in ctx.agent_steps):
            return "the trace does not record the time of the whole run"
    return None


def _bucket_of(metric: str) -> Bucket:
    if metric in ("fact_recall", "entity_accuracy", "forget_rate"):
        return "memory"
    if metric.endswith("seconds") or metric == "circuit_breaker_trips":
        return "engineering"
    if metric.startswith(("tool_s", "argument", "retry", "repeated", "recovery", "abnormal")):
        return "tool"
    return "reasoning" if metric == "citation_accuracy" else "planning"
