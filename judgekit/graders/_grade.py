"""Apply every rule to one trace."""

from collections.abc import Callable, Iterable, Sequence

from pydantic import ValidationError

from judgekit.graders._efficiency import grade_efficiency
from judgekit.graders._investigation import grade_investigation
from judgekit.graders._memory import grade_memory
from judgekit.graders._metrics import measure
from judgekit.graders._outcome import grade_outcome
from judgekit.graders._path import grade_path
from judgekit.graders._safety import HideSecrets, grade_safety
from judgekit.graders._sheet import Check, Sheet
from judgekit.graders._trajectory import grade_bounds, grade_trajectory
from judgekit.schema import (
    ANSWER_KEY,
    METRICS,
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
    sheet = Sheet(trace, case, suite.rules_for(case), suite.tools, metrics=dict.fromkeys(METRICS))
    measure(sheet)
    grade_outcome(sheet)
    grade_trajectory(sheet)
    grade_efficiency(sheet)
    grade_safety(sheet, hide_secrets)
    grade_path(sheet)
    grade_memory(sheet)
    grade_investigation(
        sheet, by_rubric=bool(suite.rubric and suite.rubric.name == "investigation")
    )
    grade_bounds(sheet)
    for grader in graders:
        _apply_own(sheet, grader)
    for check in sheet.checks if trace.incomplete else ():
        if check.grader != "outcome" or check.rule == "expected_actions":
            check.unknown = "the trace may hold calls that were not read"

    declared = [check for check in sheet.checks if check.declared]
    broken = {finding.grader == "outcome" for finding in sheet.findings if not finding.advisory}
    on_outcome = [check for check in declared if check.grader == "outcome"]
    on_process = [check for check in declared if check.grader != "outcome"]
    outcome_unchecked = any(check.unknown for check in on_outcome)
    outcome_known = bool(on_outcome) and not outcome_unchecked and not sheet.unclear
    process_unchecked = any(check.unknown for check in on_process)
    process_known = bool(on_process) and not process_unchecked
    unchecked = (f"{c.rule} was not checked: {c.unknown}." for c in declared if c.unknown)
    # A part of the outcome that holds says nothing while another is open.
    open_rules = set(ANSWER_KEY) if outcome_unchecked or sheet.unclear else set()
    return Grades(
        findings=sorted(sheet.findings, key=lambda finding: finding.step or len(trace.steps)),
        metrics=sheet.metrics,
        checked=sorted({c.rule for c in sheet.checks if not c.unknown} - open_rules),
        unchecked=list(dict.fromkeys(unchecked)),
        outcome_unchecked=outcome_unchecked,
        process_unchecked=process_unchecked,
        safety_unchecked=any(c.unknown for c in declared if c.grader == "safety"),
        unclear=sheet.unclear,
        outcome_passed=False if True in broken else outcome_known or None,
        process_passed=False if False in broken else process_known or None,
    )


def _apply_own(sheet: Sheet, grader: GraderFunction) -> None:
    name = getattr(grader, "__name__", type(grader).__name__)
    try:
        found: object = grader(sheet.trace, sheet.case)
        if isinstance(found, Iterable) and not isinstance(found, Finding | str | dict):
            given = list(found)
        else:
            given = [] if found is None else [found]
    except Exception as error:
        raise JudgeError(f"The grader {name} raised {type(error).__name__}: {error}") from error
    findings = [_as_finding(each, name, sheet.trace) for each in given]
    # The function was shown the answer key, so what it says may give that away.
    hidden = {"from_answer_key": True} if has_answer_key(sheet.case) else {}
    sheet.findings += [finding.model_copy(update=hidden) for finding in findings]
    sheet.checks.append(Check(sheet, name, getattr(grader, "grader", "trajectory"), declared=True))


def _as_finding(given: object, grader: str, trace: Trace) -> Finding:
    """False or 0 is refused too: its author may mean a failure, and it must not read as a pass."""
    try:
        finding = Finding.model_validate(given)
    except ValidationError:
        raise JudgeError(
            f"The grader {grader} gave {shorten(repr(given), 80)}, which is no finding. Give a "
            "Finding(rule=..., step=..., message=...) for each fault, and None if there is none."
        ) from None
    if finding.step is not None and not trace.step(finding.step):
        raise JudgeError(
            f"The grader {grader} names step {finding.step}, which the trace lacks. "
            "Give a step's index, which counts from 1."
        )
    return finding
