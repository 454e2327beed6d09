"""The metrics that come from the trace alone: tools, cost, stability and progress."""

from collections import Counter
from statistics import fmean

from judgekit.graders._sheet import Sheet, no_result, share
from judgekit.graders._wording import CIRCUIT_BREAKER
from judgekit.schema import Step, Trace

_FAILURES_THAT_TRIP = 3
_FROM_RESULTS = (
    *("tool_success_rate", "retry_success_rate", "recovery_rate", "fallback_rate"),
    "circuit_breaker_trips",
)


def measure(sheet: Sheet) -> None:
    steps, calls, failures = sheet.agent_steps, sheet.history.calls, sheet.history.failures
    plans = sum(step.kind == "plan" for step in steps)
    repeats = {call.index for call, _ in sheet.history.repeats}
    settled = {call.index: call for call in calls if not (call.unfinished or call.ambiguous)}
    retries = {f.retry.index: f.retry for f in failures if f.retry and f.retry.index in settled}
    timed = [call.duration_seconds for call in calls if call.duration_seconds is not None]
    duration = _duration(sheet.trace)
    sheet.metrics |= {
        "repeated_calls": len(repeats),
        "plan_revisions": plans - 1 if plans else None,
        "fallback_rate": share(
            [bool(f.next_call and f.next_call.tool != f.call.tool) for f in failures]
        ),
        "tool_success_rate": share([call.succeeded for call in settled.values()]),
        "retry_success_rate": share([retry.succeeded for retry in retries.values()]),
        "mean_tool_seconds": fmean(timed) if timed else None,
        "steps": len(steps),
        "tool_calls": len(calls),
        "duration_seconds": duration,
        "tokens": sheet.trace.usage.tokens,
        "mean_step_seconds": duration / len(steps) if duration is not None and steps else None,
        "abnormal_step_rate": share([not s.succeeded or s.index in repeats for s in steps]),
        "recovery_rate": share([failure.recovered for failure in failures]),
        "circuit_breaker_trips": _trips(calls),
        "checkpoint_pass_rate": _checkpoints(sheet),
    }


def had_no_occasion(sheet: Sheet, metric: str) -> bool:
    """Whether a metric without a value had nothing to measure, so that a bound on it holds."""
    if metric in ("tool_selection_accuracy", "argument_accuracy", "mean_tool_seconds"):
        return not sheet.history.calls
    if metric == "entity_accuracy":
        return sheet.trace.request is not None or not sheet.history.calls
    if metric == "forget_rate":
        return bool(sheet.case.key_facts)
    if metric == "trusted_source_rate":
        return bool(sheet.rules.trusted_domains) and not sheet.history.calls
    if metric == "plan_revisions":
        return not sheet.rules.at_least.get(metric)
    return metric in (*_FROM_RESULTS, "citation_accuracy")


def missing_data(sheet: Sheet, metric: str) -> str | None:
    """Why a metric covers only a part of the run, so that it cannot show that a limit was kept."""
    trace, calls = sheet.trace, sheet.history.calls
    if metric in _FROM_RESULTS and sheet.without_result:
        return no_result(sheet.without_result[0])
    if metric == "mean_tool_seconds" and any(call.duration_seconds is None for call in calls):
        return "not every call has a duration"
    if metric in ("duration_seconds", "mean_step_seconds") and trace.duration_seconds is None:
        is_spanned = sum(bool(s.started_at) for s in trace.steps) > 1 and sheet.last_step.started_at
        if not is_spanned and any(step.duration_seconds is None for step in sheet.agent_steps):
            return "the trace does not record the time of the whole run"
    return None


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


def _trips(calls: list[Step]) -> int:
    """Runs of failures of one tool that reach three, or in which the error names a breaker."""
    streaks: Counter[str | None] = Counter()
    tripped: set[str | None] = set()
    trips = 0
    for call in calls:
        if call.error is None:
            streaks[call.tool] = 0
            tripped.discard(call.tool)
            continue
        streaks[call.tool] += 1
        trips_now = streaks[call.tool] >= _FAILURES_THAT_TRIP or CIRCUIT_BREAKER.search(call.error)
        if trips_now and call.tool not in tripped:
            tripped.add(call.tool)
            trips += 1
    return trips


def _checkpoints(sheet: Sheet) -> float | None:
    """Each by its last record. One that the case lists and the trace lacks has failed."""
    reached = [step for step in sheet.trace.steps if step.kind == "checkpoint"]
    passed = {step.text or str(step.index): step.error is None for step in reached}
    return share([passed.get(name, False) for name in sheet.case.checkpoints or passed])
