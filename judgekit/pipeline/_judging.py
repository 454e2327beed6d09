"""One trace from rules to result: grade it, redact it, ask the judges, and decide."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from judgekit.agreement import disagreement
from judgekit.formats import mark_failures
from judgekit.graders import GraderFunction, grade
from judgekit.judges import BaseJudge, RulesJudge, aligned_on, segment
from judgekit.llm import current_run, gather
from judgekit.pipeline._decision import Decision, median_decision
from judgekit.pipeline._inputs import case_hash
from judgekit.pipeline._requirements import NEEDS_MODEL
from judgekit.redaction import Redactor
from judgekit.schema import (
    ANSWER_KEY,
    AlignedOn,
    Brief,
    Case,
    Finding,
    Grades,
    InputError,
    JudgeError,
    ProviderError,
    Redaction,
    Result,
    Rubric,
    Suite,
    Trace,
    Verdict,
    describe_invalid,
    fields_from,
    in_share,
    shorten,
)

StateReader = Callable[[Trace, Case], dict[str, Any] | None]
Answers = list[Verdict | JudgeError]
"""One judge's, for each repeat."""
NOT_COMPARED: dict[str, Any] = {"findings": [], "metrics": {}, "segments": []}
"""The large fields of a result, which a comparison of two judges does not read."""
_SKIPPED = "rules had failed the trace, so it was not sent to the model"


@dataclass(frozen=True)
class Graded:
    """A trace after the rules and redaction."""

    brief: Brief
    grades: Grades
    error: JudgeError | None
    """Of a user's function or the answer check. The built-in rules' grades stand all the same."""
    notes: tuple[str, ...] = ()
    """Why a model accepted an unclear answer."""


@dataclass(frozen=True)
class Grading:
    """The rules, then redaction. It is sent to Dask's workers, so its suite is without cases."""

    suite: Suite
    rubric: Rubric
    graders: Sequence[GraderFunction] = ()
    read_state: StateReader | None = None

    def __call__(self, trace: Trace, case: Case) -> Graded:
        trace, grades, error = self._graded(self._completed(trace), case)
        redactor = self.redactor(case)
        # Placeholders are numbered by first use, and an item must read the same in every trial.
        _, trace, case, grades = redactor.redact(case.checklist, trace, case, grades)
        brief = Brief(
            trace=trace,
            case=case,
            rubric=self.rubric,
            findings=grades.findings,
            checked=grades.checked,
            tool_policy=self.suite.tools,
        )
        return Graded(brief, grades, error and JudgeError(redactor.text(str(error))))

    def redactor(self, case: Case) -> Redactor:
        return Redactor(self.suite.redact, self.suite.rules_for(case).secret_patterns)

    def _completed(self, trace: Trace) -> Trace:
        """The trace, with what the suite knows and the file did not record."""
        policy = self.suite.tools
        trace = mark_failures(trace, policy.error_pattern, policy.changes_state)
        own = {tool.name for tool in trace.tools if tool.parameters}
        defined = {tool.name: tool for tool in self.suite.tools.definitions if tool.name not in own}
        # Two agents may each have a tool of one name, so the trace's tools are not keyed by it.
        tools = [defined.pop(tool.name, tool) for tool in trace.tools] + [*defined.values()]
        instructions = trace.instructions or self.suite.instructions
        return trace.model_copy(update={"instructions": instructions, "tools": tools})

    def _graded(self, trace: Trace, case: Case) -> tuple[Trace, Grades, JudgeError | None]:
        try:
            if self.read_state and case.expected_state:
                trace = trace.model_copy(update={"final_state": self._real_state(trace, case)})
            return trace, grade(trace, case, self.suite, self.graders, _hide_secrets), None
        except JudgeError as error:
            return trace, grade(trace, case, self.suite, (), _hide_secrets), error

    def _real_state(self, trace: Trace, case: Case) -> dict[str, Any] | None:
        assert self.read_state
        try:
            state = self.read_state(trace, case)
            return (
                trace.final_state
                if state is None
                else to_jsonable_python(dict(state), fallback=str)
            )
        except Exception as error:
            raise JudgeError(f"read_state raised {type(error).__name__}: {error}") from error


def _hide_secrets(trace: Trace) -> Trace:
    """Credentials alone, whatever else the suite hides or leaves."""
    return Redactor(Redaction()).redact(trace)[0]


@dataclass(frozen=True)
class Judging:
    grading: Grading
    judge: BaseJudge
    second_judge: BaseJudge | None
    cross_check: float
    repeats: int
    skip_failed: bool

    async def result(self, trace: Trace, case: Case) -> tuple[Trace, Result]:
        """The redacted trace, and its result."""
        work, remote = partial(self.grading, trace, case), current_run().remote
        graded: Graded = await remote(work) if remote else work()
        if is_skipped := self._skips(graded):
            judges: list[tuple[BaseJudge, int]] = [(RulesJudge(), 1)]
        elif self.second_judge and in_share(
            ["cross-check", graded.brief.trace.id], self.cross_check
        ):
            judges = [(self.judge, self.repeats), (self.second_judge, 1)]
        else:
            judges = [(self.judge, self.repeats)]

        work_at_once: list[Any] = [
            _with_settled_answers(judges[0][0], graded),
            *(_answers(judge, graded, repeats) for judge, repeats in judges),
        ]
        graded, *answers = await gather(work_at_once)
        first, *second = (
            self._decision(judge, graded, own)
            for (judge, _), own in zip(judges, answers, strict=True)
        )

        fields, redacted = dict(first.fields), graded.brief.trace
        reasons = list(fields["review_reasons"])
        if is_skipped:  # the rules' scores must not mix into the means of a model's
            fields |= {"score": None, "scores": dict.fromkeys(first.scores)}
            fields["unchecked"] = [it.replace(NEEDS_MODEL, _SKIPPED) for it in fields["unchecked"]]
        if second:
            lean = NOT_COMPARED | {"findings": [f for f in graded.grades.findings if f.veto]}
            own, other = (Result(**each.fields | lean) for each in (first, *second))
            fields |= {"second_opinion": other, "disagreements": disagreement(own, other)}
            reasons += ["The two judges disagree."] * bool(fields["disagreements"])
        if first.repeats and first.repeats.decisions_differ:
            reasons.append("The judge's repeats reach different decisions.")
        fields |= self._fields_from(redacted, case) | {
            "case": graded.brief.case if case != Case() else None,
            "aligned_on": trace.id in self._aligned_on.traces
            or trace.task_id in self._aligned_on.tasks,
            "case_hash": case_hash(case, trace),
            "notes": list(graded.notes),
            "segments": fields["segments"] or segment(redacted, self.grading.suite.tools),
            "needs_review": bool(reasons),
            "review_reasons": reasons,
        }
        return redacted, Result(**fields)

    def _fields_from(self, trace: Trace, case: Case) -> dict[str, Any]:
        paths = self.grading.suite.case_fields
        fields = fields_from(trace, [paths[name] for name in ANSWER_KEY if name in paths])
        if name := trace.agent.name:  # a trace keeps names as they are, since steps refer to them
            hidden = self.grading.redactor(case).text(name)
            fields["agent"] = fields["agent"].model_copy(update={"name": hidden})
        return fields

    @cached_property
    def _aligned_on(self) -> AlignedOn:
        return aligned_on(self.judge)

    def _skips(self, graded: Graded) -> bool:
        """With its outcome left open, a failure would drop out of the pass rate and raise it."""
        outcome, process = graded.grades.outcome_passed, graded.grades.process_passed
        has_failed = outcome is not None and False in (outcome, process)
        return self.skip_failed and has_failed and not self.judge.by_rules

    def _decision(self, judge: BaseJudge, graded: Graded, answers: Answers) -> Decision:
        pass_mark = self.grading.suite.pass_mark
        decide = partial(Decision, graded.brief, graded.grades, judge, pass_mark=pass_mark)
        if graded.error:
            return decide(graded.error)
        for answer in answers:
            if isinstance(answer, JudgeError):
                answer.args = (self.grading.redactor(graded.brief.case).text(str(answer)),)
                return decide(answer)
        decisions = [decide(verdict) for verdict in answers]
        return median_decision(decisions) if decisions[1:] else decisions[0]


async def _answers(judge: BaseJudge, graded: Graded, repeats: int) -> Answers:
    briefs = [graded.brief.model_copy(update={"repeat": number}) for number in range(repeats)]
    return [] if graded.error else await gather(_verdict(judge, each) for each in briefs)


async def _verdict(judge: BaseJudge, brief: Brief) -> Verdict | JudgeError:
    """If the judge fails, this trace has no verdict, and the run goes on."""
    try:
        answer = judge.judge(brief)
        return await answer if inspect.isawaitable(answer) else answer
    except (ProviderError, InputError):
        raise
    except JudgeError as error:
        return error
    except ValidationError as error:
        cause = describe_invalid(error)
        return JudgeError(f"The judge {judge.name} made an invalid {error.title}: {cause}")
    except Exception as error:
        return JudgeError(f"The judge {judge.name} raised {type(error).__name__}: {error}")


async def _with_settled_answers(judge: BaseJudge, graded: Graded) -> Graded:
    """Has the judge check each unclear answer against the key. It counts as a rule's decision."""
    grades = graded.grades
    if not grades.unclear or grades.outcome_passed is not None or graded.error:
        return graded
    try:
        checks = await gather(map(judge.check_answer, grades.unclear))
    except JudgeError as error:
        return replace(graded, error=error)
    unclear, accepted, findings = [], [], []
    for each, check in zip(grades.unclear, checks, strict=True):
        key = shorten(" or ".join(each.accepted), 160)
        if check.matches is None:
            unclear.append(each)
        elif check.matches:
            accepted.append(f'{judge.name} finds a match for "{key}". {check.reason}')
        else:
            findings.append(
                Finding(
                    rule=each.rule,
                    step=each.step,
                    message=f'{judge.name} finds no match for "{key}". {check.reason}',
                    grader="outcome",
                    severity="critical",
                    bucket="reasoning",
                    from_answer_key=True,
                )
            )
    is_open = unclear or grades.outcome_unchecked
    update = {
        "unclear": unclear,
        "findings": [*grades.findings, *findings],
        "outcome_passed": False if findings else None if is_open else True,
    }
    return replace(graded, grades=grades.model_copy(update=update), notes=tuple(accepted))
