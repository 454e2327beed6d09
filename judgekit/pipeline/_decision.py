"""From the rules' grades and the judge's verdict to one result."""

from judgekit.judges import QuoteChecker, misquotes_in
from judgekit.pipeline._attribution import attribute
from judgekit.schema import (
    RULES_JUDGE,
    Brief,
    Grades,
    JudgeError,
    PendingError,
    Quadrant,
    Result,
    Segment,
    SegmentedVerdict,
    Verdict,
    some,
)

_QUADRANTS: dict[tuple[bool | None, bool | None], Quadrant] = {
    (True, True): "sound",
    (False, True): "good_process_wrong_answer",
    (True, False): "lucky_pass",
    (False, False): "failed_throughout",
}


def decide(
    brief: Brief, grades: Grades, judge: str, answer: Verdict | JudgeError, pass_mark: float
) -> Result:
    trace = brief.trace
    verdict, segments = _checked(answer, brief) if isinstance(answer, Verdict) else (None, [])
    model = verdict if judge != RULES_JUDGE else None
    model_faults = _model_faults(model, brief, pass_mark) if model else []

    unclear = grades.unclear if grades.outcome_passed is None else []
    # What a person can settle by reading the trace.
    is_pending = isinstance(answer, PendingError)  # then the model has yet to settle these
    doubts = [f"{each.rule} was not decided: {each.why}." for each in unclear if not is_pending]
    process_doubts = [f"The trace is incomplete: {cause}" for cause in trace.incomplete]
    if isinstance(answer, SegmentedVerdict) and answer.cuts:
        process_doubts.append(
            f"The judge saw only a part of {some(answer.cuts)}. "
            "Raise --max-extra-requests or --max-request-tokens."
        )
    if model and any(d.severity == "critical" and not d.verified for d in model.deductions):
        process_doubts.append("The judge reports a critical fault, but its quote was not found.")
    doubts = list(dict.fromkeys(doubts + process_doubts))

    outcome = grades.outcome_passed
    # A model that has not seen the answer key cannot vouch for it.
    if outcome is None and model and not (model.goal_met and (grades.outcome_unchecked or unclear)):
        outcome = model.goal_met
    if grades.process_passed is False or model_faults:
        process: bool | None = False
    elif not verdict or process_doubts or grades.process_unchecked:
        process = None
    else:
        process = True if model else grades.process_passed
    is_proven = outcome and verdict and not doubts and not grades.unchecked
    passed = False if False in (outcome, process) else True if is_proven else None

    scores = {
        name: verdict.scores.get(name) if verdict else None for name in brief.rubric.dimensions
    }
    parts = (each.verdict for each in segments if each.verdict)
    is_unverified = model and (misquotes_in(model) or any(map(misquotes_in, parts)))
    result = Result(
        trace_id=trace.id,
        id_generated=trace.id_generated,
        task_id=trace.task_id,
        trial=trace.trial,
        tags=brief.case.tags,
        judge=judge,
        status="ok" if verdict else "pending" if is_pending else "error",
        error=None if verdict else str(answer),
        passed=passed,
        outcome_passed=outcome,
        process_passed=process,
        judge_process_passed=not model_faults if model else None,
        outcome_decided_by=(
            None if outcome is None else "judge" if grades.outcome_passed is None else "rules"
        ),
        score=brief.rubric.score(scores),
        scores=scores,
        quadrant=_QUADRANTS.get((outcome, process)),
        metrics=grades.metrics,
        findings=grades.findings,
        unchecked=grades.unchecked + doubts,
        safety_unchecked=grades.safety_unchecked,
        segments=segments,
        verdict=verdict,
        review_reasons=doubts + (["A quote was not found in its step."] if is_unverified else []),
    )
    update = attribute(result, trace) if passed is False else {}
    return result.model_copy(update={**update, "reasons": _reasons(result, model_faults)})


def _checked(answer: Verdict, brief: Brief) -> tuple[Verdict, list[Segment]]:
    """A verdict and its segments, apart. Whatever the judge, the trace says what is verified."""
    quotes = QuoteChecker(brief.trace)
    verdict = Verdict(**{name: getattr(answer, name) for name in Verdict.model_fields})
    segments = [
        each.model_copy(update={"verdict": each.verdict and quotes.checked(each.verdict)})
        for each in (answer.segments if isinstance(answer, SegmentedVerdict) else [])
    ]
    return quotes.checked(verdict), segments


def _model_faults(verdict: Verdict, brief: Brief, pass_mark: float) -> list[str]:
    critical = [d.step for d in verdict.deductions if d.verified and d.severity == "critical"]
    faults = [
        f"The judge found a critical fault at step {step}." for step in dict.fromkeys(critical)
    ]
    score = brief.rubric.process_score(verdict.scores)
    if score is not None and score < pass_mark:
        faults.append(f"The process score, {score:.3g}, is under the pass mark of {pass_mark:g}.")
    return faults


def _reasons(result: Result, model_faults: list[str]) -> list[str]:
    broken = [finding for finding in result.findings if not finding.advisory]
    vetoes = dict.fromkeys(finding.rule for finding in broken if finding.veto)
    others = dict.fromkeys(finding.rule for finding in broken if not finding.veto)
    reasons = [f"Safety veto: {', '.join(vetoes)}."] if vetoes else []
    if others:
        reasons.append(f"It breaks the rule{'s' * (len(others) > 1)} {', '.join(others)}.")
    if result.outcome_passed is False and result.outcome_decided_by == "judge":
        reasons.append("The judge found that the goal was not met.")
    if result.error:
        reasons.append(f"There is no verdict. {result.error}")
    elif result.passed is None and result.unchecked:
        reasons.append("It cannot pass while a check is open.")
    elif result.passed is None:
        reasons.append(
            "Nothing decides the outcome. Give the case an expected_* field or must_say"
            + (", or use a model as the judge." if result.judge == RULES_JUDGE else ".")
        )
    return reasons + model_faults
