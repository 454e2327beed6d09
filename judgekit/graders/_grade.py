"""Apply every grader to one trace."""

import re
from collections.abc import Callable, Iterable, Sequence

from pydantic import ValidationError

from judgekit.graders._coding import grade_coding
from judgekit.graders._context import GradingContext, RuleCheck
from judgekit.graders._investigation import grade_investigation
from judgekit.graders._metrics import grade_bounds, grade_efficiency, measure
from judgekit.graders._outcome import grade_outcome
from judgekit.graders._safety import HideSecrets, grade_safety
from judgekit.graders._trajectory import grade_memory, grade_path, grade_trajectory
from judgekit.schema import (
    ANSWER_KEY,
    Case,
    Finding,
    Grades,
    JudgeError,
    Suite,
    Trace,
    has_answer_key,
    shorten,
)

GraderFunction = Callable[[Trace, Case], Iterable[Finding] | None]
_NAMES_ANSWER = re.compile(
    r"(?i)((gold|golden|correct|reference|ideal)[ _]?)?answer|ground[ _]?truth"
)


def grade(
    trace: Trace,
    case: Case,
    suite: Suite,
    graders: Sequence[GraderFunction] = (),
    hide_secrets: HideSecrets | None = None,
) -> Grades:
    """The findings and metrics of the built-in rules, and of a user's own `graders`.

    Without `hide_secrets`, `no_secrets` knows only placeholders and keys of well-known shapes.
    """
    ctx = GradingContext(trace, case, suite)
    measure(ctx)
    grade_outcome(ctx)
    grade_trajectory(ctx)
    grade_efficiency(ctx)
    grade_safety(ctx, hide_secrets)
    grade_coding(ctx)
    grade_path(ctx)
    grade_memory(ctx)
    grade_investigation(ctx)
    grade_bounds(ctx)
    for grader in graders:
        _apply_custom_grader(ctx, grader)
    filled = (key for key, value in case.metadata.items() if value not in (None, "", [], {}))
    unread = [*filter(_NAMES_ANSWER.fullmatch, filled)]
    if unread and not graders and not has_answer_key(case):
        why = f'the case has "{unread[0]}", which no rule reads. Rename it to expected_answer'
        ctx.check("expected_answer", "outcome").leave_unchecked(why)
    for check in ctx.checks if trace.incomplete else ():
        if check.grader != "outcome" or check.rule == "expected_actions":
            check.why_unchecked = "the trace may hold calls that were not read"

    declared = [check for check in ctx.checks if check.declared]
    broken = {finding.grader == "outcome" for finding in ctx.findings if not finding.advisory}
    on_outcome = [check for check in declared if check.grader == "outcome"]
    on_process = [check for check in declared if check.grader != "outcome"]
    outcome_unchecked = any(check.why_unchecked for check in on_outcome)
    outcome_known = bool(on_outcome) and not outcome_unchecked and not ctx.unclear
    process_unchecked = any(check.why_unchecked for check in on_process)
    process_known = bool(on_process) and not process_unchecked
    unchecked = (
        f"{c.rule} was not checked: {c.why_unchecked}." for c in declared if c.why_unchecked
    )
    # No part of the outcome counts as checked while another part is undecided.
    undecided = set(ANSWER_KEY) if outcome_unchecked or ctx.unclear else set()
    return Grades(
        findings=sorted(ctx.findings, key=lambda finding: finding.step or len(trace.steps)),
        metrics=ctx.metrics,
        checked=sorted({c.rule for c in ctx.checks if not c.why_unchecked} - undecided),
        unchecked=list(dict.fromkeys(unchecked)),
        outcome_unchecked=outcome_unchecked,
        process_unchecked=process_unchecked,
        safety_unchecked=any(c.why_unchecked for c in declared if c.grader == "safety"),
        unclear=ctx.unclear,
        outcome_passed=False if True in broken else outcome_known or None,
        process_passed=False if False in broken else process_known or None,
    )


def _apply_custom_grader(ctx: GradingContext, grader: GraderFunction) -> None:
    name = getattr(grader, "__name__", type(grader).__name__)
    try:
        found: object = grader(ctx.trace, ctx.case)
        if isinstance(found, Iterable) and not isinstance(found, Finding | str | dict):
            given = list(found)
        else:
            given = [] if found is None else [found]
    except Exception as error:
        raise JudgeError(f"The grader {name} raised {type(error).__name__}: {error}") from error
    findings = [_as_finding(each, name, ctx.trace) for each in given]
    # The function was shown the answer key, so what it says may give that away.
    hidden = {"from_answer_key": True} if has_answer_key(ctx.case) else {}
    ctx.findings += [finding.model_copy(update=hidden) for finding in findings]
    ctx.checks.append(RuleCheck(ctx, name, getattr(grader, "grader", "trajectory"), declared=True))


def _as_finding(given: object, grader: str, trace: Trace) -> Finding:
    """False or 0 is refused too: its author may mean a failure, and it must not read as a pass."""
    try:
        finding = Finding.model_validate(given)
    except ValidationError:
        raise JudgeError(
            f"The grader {grader} gave {shorten(repr(given), 80)}, which is not a finding. Give a "
            "Finding(rule=..., step=..., message=...) for each problem, and None if there is none."
        ) from None
    if finding.step is not None and not trace.step(finding.step):
        raise JudgeError(
            f"The grader {grader} names step {finding.step}, which the trace lacks. "
            "Give a step's index, which counts from 1."
        )
    return finding
