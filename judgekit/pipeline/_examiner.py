"""The way of one trace: its briefing, the judge, a second judge, the decision."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from judgekit.agreement import disagreement
from judgekit.judges import Judge, RulesJudge, segment, together
from judgekit.llm import Remote
from judgekit.pipeline._asking import settled, verdict_of
from judgekit.pipeline._briefing import Briefer, Briefing
from judgekit.pipeline._decision import decide
from judgekit.pipeline._repeats import median_verdict, spread_of
from judgekit.schema import (
    RULES_JUDGE,
    Case,
    InputError,
    JudgeError,
    Result,
    Trace,
    Verdict,
    fingerprint,
)


@dataclass(frozen=True)
class Examiner:
    briefer: Briefer
    judge: Judge
    second_judge: Judge | None = None
    cross_check: float = 0
    repeats: int = 1
    skip_failed: bool = False

    def __post_init__(self) -> None:
        for judge in filter(None, (self.judge, self.second_judge)):
            if judge.name == RULES_JUDGE and not isinstance(judge, RulesJudge):
                raise InputError(
                    f'your judge is named "{RULES_JUDGE}", like the built-in one, whose verdict '
                    "fails nothing. Give it another name."
                )

    async def examine(
        self, trace: Trace, case: Case, remote: Remote | None = None
    ) -> tuple[Trace, Result]:
        """The redacted trace, and its result."""
        prepare = partial(self.briefer, trace, case)
        briefing: Briefing = await remote(prepare) if remote else prepare()
        result, redacted = await self._result(briefing), briefing.brief.trace
        reasons = _review_reasons(result)
        update = {
            "case": briefing.brief.case if case != Case() else None,
            "case_hash": case_hash(case, trace),
            "segments": result.segments or segment(redacted, self.briefer.suite.tools),
            "needs_review": bool(reasons),
            "review_reasons": reasons,
        }
        return redacted, result.model_copy(update=update)

    async def _result(self, briefing: Briefing) -> Result:
        if self._skips(briefing):
            answers = await self._answers(rules := RulesJudge(), briefing)
            result = self._opinion(rules, briefing, answers)
            # The rules' scores must not mix into the means of a model's.
            return result.model_copy(update={"score": None, "scores": dict.fromkeys(result.scores)})
        is_chosen = _lot(briefing.brief.trace.id) < self.cross_check
        second_judge = self.second_judge if is_chosen else None
        work: list[Any] = [
            settled(self.judge, briefing),
            self._answers(self.judge, briefing, self.repeats),
            *([self._answers(second_judge, briefing)] if second_judge else []),
        ]
        (briefing, notes), answers, *second_answers = await together(work)
        result = self._opinion(self.judge, briefing, answers)
        update: dict[str, Any] = {"notes": notes}
        if second_judge:
            second = self._opinion(second_judge, briefing, *second_answers)
            update |= {
                "second_opinion": slim(second),
                "disagreements": disagreement(result, second),
            }
        return result.model_copy(update=update)

    def _skips(self, briefing: Briefing) -> bool:
        """With its outcome left open, a failure would drop out of the pass rate and raise it."""
        outcome, process = briefing.grades.outcome_passed, briefing.grades.process_passed
        has_failed = outcome is not None and False in (outcome, process)
        return self.skip_failed and has_failed and self.judge.name != RULES_JUDGE

    async def _answers(
        self, judge: Judge, briefing: Briefing, repeats: int = 1
    ) -> list[Verdict | JudgeError]:
        if briefing.fault:
            return []
        briefs = (briefing.brief.model_copy(update={"repeat": n}) for n in range(repeats))
        return await together(verdict_of(judge, each) for each in briefs)

    def _opinion(
        self, judge: Judge, briefing: Briefing, answers: list[Verdict | JudgeError]
    ) -> Result:
        brief, pass_mark = briefing.brief, self.briefer.suite.pass_mark
        result_of = partial(decide, brief, briefing.grades, judge.name, pass_mark=pass_mark)
        if briefing.fault:
            return result_of(briefing.fault)
        for answer in answers:
            if isinstance(answer, JudgeError):
                answer.args = (self.briefer.redactor(brief.case).text(str(answer)),)
                return result_of(answer)
        verdicts = [answer for answer in answers if isinstance(answer, Verdict)]
        results = [result_of(verdict) for verdict in verdicts]
        if len(results) == 1:
            return results[0]
        result = result_of(median_verdict(verdicts, results))
        is_split = result.passed is None and any(v.goal_met is not None for v in verdicts)
        reasons = (
            ["The judge's repeats have no majority on the goal."] if is_split else result.reasons
        )
        return result.model_copy(update={"repeats": spread_of(results), "reasons": reasons})


def slim(result: Result) -> Result:
    """Without the bulk that a comparison of two judges does not read."""
    return result.model_copy(update={"findings": [], "metrics": {}, "segments": []})


def case_hash(case: Case, trace: Trace) -> str:
    """Of what the case asks. How it is filed, by id, tags or metadata, is no part."""
    left_out = {"task_id", "tags", "metadata"}
    if trace.case and trace.case.goal == case.goal:
        left_out.add("goal")  # the trace's own is a prompt, whose wording may change at every run
    return fingerprint(case.model_dump(exclude=left_out, exclude_defaults=True), length=8)


def _lot(trace_id: str) -> float:
    """From 0 to 1, by the id alone, so that the choice stays the same as the set grows."""
    return int(fingerprint(["cross-check", trace_id], length=8), 16) / 16**8


def _review_reasons(result: Result) -> list[str]:
    reasons = list(result.review_reasons)
    if result.disagreements:
        reasons.append("The two judges disagree.")
    if result.repeats and result.repeats.decisions_differ:
        reasons.append("The judge's repeats reach different decisions.")
    return reasons
