"""Where a failed trace first went wrong, in what way, and what to fix."""

from dataclasses import dataclass, replace
from typing import Any

from judgekit.schema import (
    RULES_JUDGE,
    Bucket,
    Deduction,
    Divergence,
    Finding,
    FixTarget,
    Problem,
    Result,
    Trace,
    Verdict,
    shorten,
)

_USUAL_TARGET: dict[Bucket | None, FixTarget] = {
    "planning": "prompt",
    "tool": "tool_contract",
    "memory": "prompt",
    "reasoning": "model",
    "engineering": "harness",
}
# Heuristics that may explain a failure, although they cannot cause one.
_TELLING_ADVICE = ("unhandled_failure", "valid_arguments", "loop", "crash")
# By the bucket that a wrong outcome has for want of better: the heuristics that know better.
_SIGNS: dict[Bucket | None, tuple[str, ...]] = {
    "tool": ("unknown_entity",),
    "reasoning": ("subtask", "key_fact"),
}
# Misuse of a tool that lies with the agent's habits, not with the tool's contract.
_HABITS = ("expected_actions", "expected_state", "unhandled_failure", "loop", "max_calls")
_MATCHES_OF_TEXT = ("expected_answer", "must_say")


@dataclass(frozen=True)
class _Cause:
    step: int | None
    kind: str
    reason: str
    bucket: Bucket | None
    fix_target: FixTarget | None = None
    tool: str | None = None


def attribute(result: Result, trace: Trace) -> dict[str, Any]:
    """The result's fields that name the earliest error that was not repaired."""
    model = result.verdict if result.judge != RULES_JUDGE else None
    causes = _rule_causes(result.findings, trace, with_advice=model is None)
    if model and (own := _model_cause(model, trace)):
        # At one step, a veto or a rule about that very call says more than an opinion does.
        exact = [cause for cause in causes if cause.tool and cause.step == own.step]
        causes = [*exact, own, *causes]
    fallback = _Cause(None, "low_score", model.summary if model else "", None)
    cause = min(causes, key=lambda each: each.step or len(trace.steps) + 1, default=fallback)
    if model and cause is fallback:
        kind = "low_score" if result.outcome_passed is not False else "goal_not_met"
        cause = replace(cause, kind=kind, bucket=model.error_bucket, fix_target=model.fix_target)
    if model and _rule_is_suspect(result, model):
        cause = replace(cause, fix_target="grader")
    step = trace.step(cause.step)
    return {
        "first_divergence": step
        and Divergence(step=step.index, source_id=step.source_id, agent=step.agent),
        "error_bucket": cause.bucket,
        "fix_target": cause.fix_target or _USUAL_TARGET.get(cause.bucket),
        "problem": Problem(kind=cause.kind, tool=cause.tool, reason=cause.reason),
    }


def _rule_causes(findings: list[Finding], trace: Trace, with_advice: bool) -> list[_Cause]:
    broken = [finding for finding in findings if not finding.advisory]
    advice = [f for f in findings if with_advice and f.advisory and _is_telling(f, broken)]
    broken = [_explained(finding, findings) for finding in broken]
    # A broken rule that was repaired still fails the trace, and is the cause if nothing else is.
    telling = [finding for finding in broken + advice if not finding.repaired] or broken
    telling.sort(key=lambda finding: (not finding.veto, finding.rule != "crash"))
    return [
        _Cause(
            f.step if trace.step(f.step) else None,
            f.rule,
            _reason(f, trace),
            f.bucket,
            f.fix_target or ("prompt" if f.rule in _HABITS and f.bucket == "tool" else None),
            f.tool,
        )
        for f in telling
    ]


def _reason(finding: Finding, trace: Trace) -> str:
    """That a call failed says little without its error."""
    step = trace.step(finding.step) if finding.rule == "failed_call" else None
    return f"{finding.message} {shorten(step.error or '', 160)}" if step else finding.message


def _is_telling(advice: Finding, broken: list[Finding]) -> bool:
    """A system's fault may cost the outcome even if the agent owned up to it."""
    if advice.rule == "failed_call" and advice.bucket == "engineering":
        return any(finding.grader == "outcome" for finding in broken)
    return advice.rule in _TELLING_ADVICE


def _explained(broken: Finding, findings: list[Finding]) -> Finding:
    """A wrong outcome, in the bucket of a heuristic that says how it came about."""
    signs = _SIGNS.get(broken.bucket, ()) if broken.grader == "outcome" else ()
    sign = next((f for f in findings if f.rule in signs and f.step == broken.step), None)
    return broken.model_copy(update={"bucket": sign.bucket}) if sign else broken


def _model_cause(verdict: Verdict, trace: Trace) -> _Cause | None:
    grave = [d for d in verdict.deductions if d.verified and d.severity != "minor"]
    failing = [d for d in grave if not d.repaired] or [d for d in grave if d.severity == "critical"]
    step = trace.step(verdict.first_divergence or min((d.step for d in failing), default=None))
    if step is None:
        return None
    there: Deduction | None = next((d for d in verdict.deductions if d.step == step.index), None)
    return _Cause(
        step.index,
        f"fault_in_{there.dimension}" if there and there.dimension else "goal_not_met",
        there.reason if there else verdict.summary,
        verdict.error_bucket or (there.bucket if there else None),
        verdict.fix_target,
        step.tool,
    )


def _rule_is_suspect(result: Result, verdict: Verdict) -> bool:
    """Only a match of text failed, in a run that the model, blind to it, found faultless."""
    broken = {finding.rule for finding in result.findings if not finding.advisory}
    faultless = bool(verdict.goal_met and result.judge_process_passed and not verdict.deductions)
    return faultless and broken <= set(_MATCHES_OF_TEXT)
