"""From the rules' grades and one judge's verdict to a decision, and the cause of a failure."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import mean, median
from typing import Any

from judgekit.judges import BaseJudge, misquotes_in
from judgekit.pipeline._requirements import Requirements, majority_items
from judgekit.schema import (
    Brief,
    Bucket,
    Deduction,
    Divergence,
    Finding,
    FixTarget,
    Grades,
    JudgeError,
    PendingError,
    Problem,
    Quadrant,
    Repeats,
    Segment,
    SegmentedVerdict,
    Trace,
    Verdict,
    has_answer_key,
    shorten,
    some,
)

_QUADRANTS: dict[tuple[bool | None, bool | None], Quadrant] = {
    (True, True): "sound",
    (False, True): "good_process_wrong_answer",
    (True, False): "lucky_pass",
    (False, False): "failed_throughout",
}
_USUAL_TARGET: dict[Bucket | None, FixTarget] = {
    "planning": "prompt",
    "tool": "tool_contract",
    "memory": "prompt",
    "reasoning": "model",
    "engineering": "harness",
}
# Heuristics that may explain a failure, although they cannot cause one.
_POSSIBLE_CAUSES = (
    "unhandled_failure",
    "valid_arguments",
    "loop",
    "crash",
    "test_tampering",
    "unverified_change",
)
# By a wrong outcome's default bucket: the heuristics that can give a more exact one.
_SIGNS: dict[Bucket | None, tuple[str, ...]] = {
    "tool": ("unknown_entity",),
    "reasoning": ("subtask", "key_fact"),
}
# Misuse of a tool that the agent's prompt can fix, and the tool's contract cannot.
_FIXED_BY_PROMPT = ("expected_actions", "expected_state", "unhandled_failure", "loop", "max_calls")
_MATCHES_OF_TEXT = ("expected_answer", "must_say")


@dataclass(frozen=True)
class Decision:
    brief: Brief
    grades: Grades
    judge: BaseJudge
    answer: Verdict | JudgeError
    pass_mark: float
    repeats: Repeats | None = None
    is_split: bool = False
    """Some repeats have a view of the goal, but no view has a majority."""
    lacks_majority: bool = False
    """The process would pass, but no majority of the repeats passes it."""

    @cached_property
    def verdict(self) -> Verdict | None:
        """Without its segments."""
        if isinstance(self.answer, JudgeError):
            return None
        return Verdict(**{name: getattr(self.answer, name) for name in Verdict.model_fields})

    @property
    def model_verdict(self) -> Verdict | None:
        """The verdict, unless it only restates the rules' findings."""
        return None if self.judge.by_rules else self.verdict

    @cached_property
    def _requirements(self) -> Requirements:
        return Requirements(self.brief, self.model_verdict)

    @cached_property
    def _unchecked(self) -> list[str]:
        """What reading the trace does not settle, unlike `_doubts`."""
        return self.grades.unchecked + self._left_to_a_model

    @property
    def _left_to_a_model(self) -> list[str]:
        return self._requirements.needing_a_model if self.judge.by_rules else []

    @cached_property
    def outcome(self) -> bool | None:
        grades, model = self.grades, self.model_verdict
        if grades.outcome_passed is not None or not model:
            return grades.outcome_passed
        # A model that has not seen the answer key cannot confirm it.
        has_open_key = grades.outcome_unchecked or grades.unclear
        return None if model.goal_met and has_open_key else model.goal_met

    @cached_property
    def process(self) -> bool | None:
        if self.grades.process_passed is False or self._model_failures or self._fails_by_crash:
            return False
        is_open = self._process_doubts or self.grades.process_unchecked or self._left_to_a_model
        if not self.verdict or is_open:
            return None
        return True if self.model_verdict else self.grades.process_passed

    @cached_property
    def passed(self) -> bool | None:
        if False in (self.outcome, self.process):
            return False
        is_proven = self.outcome and self.verdict and not self._doubts and not self._unchecked
        return True if is_proven else None

    @property
    def judge_process(self) -> bool | None:
        """The process as the model alone saw it."""
        if self._model_failures:
            return False
        is_open = self._requirements.doubts or self.lacks_majority
        return True if self.model_verdict and not is_open else None

    @cached_property
    def scores(self) -> dict[str, float | None]:
        given = self.verdict.scores if self.verdict else {}
        return {name: given.get(name) for name in self.brief.rubric.dimensions}

    @property
    def score(self) -> float | None:
        return self.brief.rubric.score(self.scores)

    @cached_property
    def fields(self) -> dict[str, Any]:
        """The fields of a `Result` that the decision alone gives."""
        trace, grades, verdict = self.brief.trace, self.grades, self.verdict
        segments = self.answer.segments if isinstance(self.answer, SegmentedVerdict) else []
        model = self.model_verdict
        decided_by = "judge" if grades.outcome_passed is None else "rules"
        return {
            "trace_id": trace.id,
            "id_generated": trace.id_generated,
            "task_id": trace.task_id,
            "trial": trace.trial,
            "tags": self.brief.case.tags,
            "judge": self.judge.name,
            "status": "ok" if verdict else "pending" if self._is_pending else "error",
            "error": None if verdict else str(self.answer),
            "passed": self.passed,
            "outcome_passed": self.outcome,
            "process_passed": self.process,
            "judge_process_passed": self.judge_process,
            "outcome_decided_by": None if self.outcome is None else decided_by,
            "reasons": self._reasons(),
            "score": self.score,
            "scores": self.scores,
            "confidence": model and model.confidence,
            "checklist": self._requirements.items,
            "quadrant": _QUADRANTS.get((self.outcome, self.process)),
            "metrics": grades.metrics,
            "findings": grades.findings,
            "unchecked": self._unchecked + self._doubts,
            "safety_unchecked": grades.safety_unchecked,
            "segments": segments,
            "verdict": verdict,
            "review_reasons": self._doubts
            + (_warnings(model, segments, self.passed) if model else []),
            "repeats": self.repeats,
            **(_attribution(self) if self.passed is False else {}),
        }

    @property
    def _fails_by_crash(self) -> bool:
        """A run that did nothing breaks no rule, and nothing else would notice it."""
        is_unseen = self.judge.by_rules and not has_answer_key(self.brief.case)
        return is_unseen and bool(self.brief.trace.error)

    @property
    def _is_pending(self) -> bool:
        return isinstance(self.answer, PendingError)

    @cached_property
    def _model_failures(self) -> list[str]:
        if not (model := self.model_verdict):
            return []
        steps = [d.step for d in model.deductions if d.verified and d.severity == "critical"]
        failures = [f"The judge found a critical fault at step {n}." for n in dict.fromkeys(steps)]
        score, mark = self.brief.rubric.process_score(model.scores), self.pass_mark
        if score is not None and score < mark:
            failures.append(f"The process score, {score:.3g}, is under the pass mark of {mark:g}.")
        return failures + self._requirements.failures

    @cached_property
    def _process_doubts(self) -> list[str]:
        doubts = [f"The trace is incomplete: {cause}" for cause in self.brief.trace.incomplete]
        if isinstance(self.answer, SegmentedVerdict) and self.answer.cuts:
            doubts.append(
                f"The judge saw only a part of {some(self.answer.cuts)}. "
                "Raise --max-extra-requests or --max-request-tokens."
            )
        deductions = self.model_verdict.deductions if self.model_verdict else []
        if any(each.severity == "critical" and not each.verified for each in deductions):
            doubts.append("The judge reports a critical fault, but its quote was not found.")
        if self.lacks_majority:
            doubts.append("No majority of the judge's repeats passes the process.")
        return doubts + self._requirements.doubts

    @cached_property
    def _doubts(self) -> list[str]:
        """What a person can settle by reading the trace. A pending model may yet settle answers."""
        is_open = self.grades.outcome_passed is None and not self._is_pending
        unclear = self.grades.unclear if is_open else []
        answers = [f"{each.rule} was not decided: {each.why}." for each in unclear]
        return list(dict.fromkeys(answers + self._process_doubts))

    def _reasons(self) -> list[str]:
        if self.passed is None and self.is_split:
            return ["The judge's repeats have no majority on the goal."]
        broken = [finding for finding in self.grades.findings if not finding.advisory]
        vetoes = dict.fromkeys(finding.rule for finding in broken if finding.veto)
        others = dict.fromkeys(finding.rule for finding in broken if not finding.veto)
        reasons = [f"Safety veto: {', '.join(vetoes)}."] if vetoes else []
        if others:
            reasons.append(f"It breaks the rule{'s' * (len(others) > 1)} {', '.join(others)}.")
        if self._fails_by_crash:
            reasons.append("The run crashed or was cut short, and nothing shows that it succeeded.")
        if self.outcome is False and self.grades.outcome_passed is None:
            reasons.append("The judge found that the goal was not met.")
        if not self.verdict:
            reasons.append(f"There is no verdict. {self.answer}")
        elif self.passed is None and (self._unchecked or self._doubts):
            reasons.append("It cannot pass while a check is open.")
        elif self.passed is None and self.judge.by_rules and self.brief.rubric.name == "coding":
            reasons.append("Rules cannot tell whether the change is right.")
        elif self.passed is None:
            reasons.append(
                "Nothing decides the outcome. Give the case an expected_* field or must_say"
                + (", or use a model as the judge." if self.judge.by_rules else ".")
            )
        return reasons + self._model_failures


def _warnings(verdict: Verdict, segments: list[Segment], passed: bool | None) -> list[str]:
    """Reasons for a person to look at a decision that stands."""
    verdicts: list[Any] = [verdict, *(each.verdict for each in segments if each.verdict)]
    warnings = ["A quote was not found in its step."] * any(map(misquotes_in, verdicts))
    for step in dict.fromkeys(each.step for each in verdict.deductions if each.explained):
        warnings.append(f"Later steps may explain the critical fault at step {step}.")
    zeros = [name for name, score in verdict.scores.items() if passed and score == 0]
    return warnings + [f"It passes with a score of 0 for {name}." for name in zeros]


def median_decision(repeats: list[Decision]) -> Decision:
    """Median scores and the majority's view of the goal, with a typical repeat's evidence."""
    views = [each.verdict.goal_met if each.verdict else None for each in repeats]
    scores = {name: _median([each.scores[name] for each in repeats]) for name in repeats[0].scores}
    goals, processes = Counter(views), Counter(each.process for each in repeats)

    def distance(position: int) -> tuple[int, int, float]:
        own = repeats[position]
        apart = sum(abs((own.scores[name] or 0) - (scores[name] or 0)) for name in scores)
        return -processes[own.process], -goals[views[position]], apart

    (goal_met, votes), *others = goals.most_common()
    is_tied = bool(others) and others[0][1] == votes
    typical = repeats[min(range(len(repeats)), key=distance)]
    assert isinstance(typical.answer, Verdict)
    update: dict[str, Any] = {"scores": scores, "goal_met": None if is_tied else goal_met}
    update["confidence"] = None if is_tied else _mean_confidence(repeats, goal_met)
    update["checklist"] = majority_items([each._requirements for each in repeats])
    answer = typical.answer.model_copy(update=update)
    is_split = answer.goal_met is None and any(view is not None for view in views)
    decision = replace(typical, answer=answer, repeats=_spread(repeats, views), is_split=is_split)
    passing = sum(bool(each.judge_process) for each in repeats)
    lacks_majority = bool(decision.judge_process) and 2 * passing <= len(repeats)
    return replace(decision, lacks_majority=lacks_majority)


def _mean_confidence(repeats: list[Decision], goal_met: bool | None) -> float | None:
    """A repeat with the other view counts with the probability that it leaves to this one."""
    chances = [
        verdict.confidence if verdict.goal_met == goal_met else 1 - verdict.confidence
        for each in repeats
        if (verdict := each.verdict) and verdict.confidence is not None
    ]
    return mean(chances) if chances and goal_met is not None else None


def _spread(repeats: list[Decision], goals: list[bool | None]) -> Repeats:
    columns = {"score": [each.score for each in repeats]}
    columns |= {name: [each.scores[name] for each in repeats] for name in repeats[0].scores}
    given = {name: [s for s in scores if s is not None] for name, scores in columns.items()}
    outcomes = {(d.passed, d.judge_process, goal) for d, goal in zip(repeats, goals, strict=True)}
    return Repeats(
        scores=columns["score"],
        spread={name: max(scores) - min(scores) for name, scores in given.items() if scores},
        decisions_differ=len(outcomes) > 1,
    )


def _median(scores: list[float | None]) -> float | None:
    """`None` where most repeats found that the dimension does not apply."""
    given = [score for score in scores if score is not None]
    return median(given) if 2 * len(given) >= len(scores) else None


@dataclass(frozen=True)
class _Cause:
    step: int | None
    kind: str
    reason: str
    bucket: Bucket | None
    fix_target: FixTarget | None = None
    tool: str | None = None
    detail: str | None = None


def _attribution(decision: Decision) -> dict[str, Any]:
    """The result's fields that name the earliest error that was not repaired."""
    model, trace = decision.model_verdict, decision.brief.trace
    causes = _rule_causes(decision.grades.findings, trace, with_advice=model is None)
    unmet = [each for each in decision._requirements.items if each.required and each.met is False]
    own = _model_cause(model, trace) if model else None
    if own and not (unmet and decision.outcome and own.kind == "goal_not_met"):
        # At one step, a veto or a rule about that very call says more than an opinion does.
        exact = [cause for cause in causes if cause.tool and cause.step == own.step]
        causes = [*exact, own, *causes]
    causes += [
        _Cause(each.step, "checklist", f"Not met: {each.item}", "planning") for each in unmet
    ]
    fallback = _Cause(None, "low_score", model.summary if model else "", None)
    cause = min(causes, key=lambda each: each.step or len(trace.steps) + 1, default=fallback)
    if model and cause is fallback:
        kind = "low_score" if decision.outcome is not False else "goal_not_met"
        cause = replace(cause, kind=kind, bucket=model.error_bucket, fix_target=model.fix_target)
    if model and _rule_is_suspect(decision, model):
        cause = replace(cause, fix_target="grader")
    step = trace.step(cause.step)
    return {
        "first_divergence": step
        and Divergence(step=step.index, source_id=step.source_id, agent=step.agent),
        "root_causes": [each for each in model.root_causes if trace.step(each.step)][:3]
        if model
        else [],
        "error_bucket": cause.bucket,
        "fix_target": cause.fix_target or _USUAL_TARGET.get(cause.bucket),
        "problem": Problem(
            kind=cause.kind, tool=cause.tool, detail=cause.detail, reason=cause.reason
        ),
    }


def _rule_causes(findings: list[Finding], trace: Trace, with_advice: bool) -> list[_Cause]:
    broken = [finding for finding in findings if not finding.advisory]
    advice = [f for f in findings if with_advice and f.advisory and _may_be_cause(f, broken)]
    broken = [_explained(finding, findings) for finding in broken]
    # A broken rule that was repaired still fails the trace, and is the cause if nothing else is.
    candidates = [finding for finding in broken + advice if not finding.repaired] or broken
    candidates.sort(key=lambda finding: (not finding.veto, finding.rule != "crash"))
    return [
        _Cause(
            f.step if trace.step(f.step) else None,
            f.rule,
            _reason(f, trace),
            f.bucket,
            f.fix_target
            or ("prompt" if f.rule in _FIXED_BY_PROMPT and f.bucket == "tool" else None),
            f.tool,
            f.detail,
        )
        for f in candidates
    ]


def _reason(finding: Finding, trace: Trace) -> str:
    """That a call failed says little without its error."""
    step = trace.step(finding.step) if finding.rule == "failed_call" else None
    return f"{finding.message} {shorten(step.error or '', 160)}" if step else finding.message


def _may_be_cause(advice: Finding, broken: list[Finding]) -> bool:
    """A system's fault may cost the outcome even if the agent admitted it."""
    if advice.rule == "failed_call" and advice.bucket == "engineering":
        return any(finding.grader == "outcome" for finding in broken)
    return advice.rule in _POSSIBLE_CAUSES


def _explained(broken: Finding, findings: list[Finding]) -> Finding:
    """A wrong outcome, in the bucket of a heuristic that says how it came about."""
    signs = _SIGNS.get(broken.bucket, ()) if broken.grader == "outcome" else ()
    sign = next((f for f in findings if f.rule in signs and f.step == broken.step), None)
    return broken.model_copy(update={"bucket": sign.bucket}) if sign else broken


def _model_cause(verdict: Verdict, trace: Trace) -> _Cause | None:
    severe = [d for d in verdict.deductions if d.verified and d.severity != "minor"]
    critical = [d for d in severe if d.severity == "critical"]
    failing = [d for d in severe if not d.repaired] or critical
    earliest = min((d.step for d in failing), default=None)
    root = next(iter(verdict.root_causes), None)
    step = trace.step(root.step if root else verdict.first_divergence or earliest)
    if step is None:
        return None
    worst_first = [*critical, *failing, *verdict.deductions]
    there: Deduction | None = next((d for d in worst_first if d.step == step.index), None)
    link = root.link if root else None
    # A slip that shares the root cause's step is not why the trace failed.
    is_slip = link and there not in critical + failing
    return _Cause(
        step.index,
        f"fault_in_{there.dimension}" if there and there.dimension else "goal_not_met",
        there.reason if there and not is_slip else link or verdict.summary,
        verdict.error_bucket or (there.bucket if there else None),
        verdict.fix_target,
        step.tool,
    )


def _rule_is_suspect(decision: Decision, verdict: Verdict) -> bool:
    """Only a match of text failed, in a run that the model, blind to it, found faultless."""
    broken = {finding.rule for finding in decision.grades.findings if not finding.advisory}
    faultless = bool(verdict.goal_met and decision.judge_process and not verdict.deductions)
    return faultless and broken <= set(_MATCHES_OF_TEXT)
