"""The way of one trace: rules, redaction, the judge, the decision."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from judgekit.formats import mark_failures
from judgekit.graders import GraderFunction, grade
from judgekit.judges import Judge, RulesJudge, segment
from judgekit.pipeline._decision import decide
from judgekit.redaction import Redactor
from judgekit.schema import (
    Brief,
    Case,
    Grades,
    InputError,
    JudgeError,
    ProviderError,
    Result,
    Rubric,
    Suite,
    Trace,
    Verdict,
    suggestion,
)

StateReader = Callable[[Trace, Case], dict[str, Any] | None]


@dataclass(frozen=True)
class Examiner:
    judge: Judge
    suite: Suite
    rubric: Rubric
    graders: Sequence[GraderFunction] = ()
    read_state: StateReader | None = None

    async def examine(self, trace: Trace, case: Case) -> tuple[Trace, Result]:
        """The redacted trace, and its result."""
        # A goal that the trace itself carries is a prompt, whose wording may change at every run.
        own_goal = trace.case is not None and trace.case.goal == case.goal
        case_hash = case.fingerprint(without=["goal"] if own_goal else [])
        trace, grades, fault = self._graded(self._completed(trace), case)
        redactor = Redactor(self.suite.redact, self.suite.rules_for(case).secret_patterns)
        trace, case, grades = redactor.redact(trace, case, grades)
        brief = Brief(
            trace=trace,
            case=case,
            rubric=self.rubric,
            findings=grades.findings,
            checked=grades.checked,
            tool_policy=self.suite.tools,
        )
        answer = fault or await _verdict_of(self.judge, brief)
        if isinstance(answer, JudgeError):
            answer = JudgeError(redactor.text(str(answer)))
        result = decide(brief, grades, self.judge.name, answer, self.suite.pass_mark)
        if not result.segments:
            result = result.model_copy(update={"segments": segment(trace, self.suite.tools)})
        return trace, result.model_copy(update={"case_hash": case_hash})

    def _completed(self, trace: Trace) -> Trace:
        """The trace, with what the suite knows and the file did not record."""
        if pattern := self.suite.tools.error_pattern:
            trace = mark_failures(trace, pattern)
        own = {tool.name for tool in trace.tools if tool.parameters}
        defined = {tool.name: tool for tool in self.suite.tools.definitions if tool.name not in own}
        tools = {tool.name: tool for tool in trace.tools} | defined
        instructions = trace.instructions or self.suite.instructions
        return trace.model_copy(update={"instructions": instructions, "tools": [*tools.values()]})

    def _graded(self, trace: Trace, case: Case) -> tuple[Trace, Grades, JudgeError | None]:
        """If a user's function fails, the built-in rules still have their say."""
        try:
            if self.read_state and case.expected_state:
                trace = trace.model_copy(update={"final_state": self._real_state(trace, case)})
            return trace, grade(trace, case, self.suite, self.graders), None
        except JudgeError as fault:
            return trace, grade(trace, case, self.suite), fault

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


async def _verdict_of(judge: Judge, brief: Brief) -> Verdict | JudgeError:
    """A judge that fails costs this trace its verdict, and no more."""
    try:
        answer = judge.judge(brief if type(judge) is RulesJudge else _blinded(brief))
        verdict = await answer if inspect.isawaitable(answer) else answer
    except (ProviderError, InputError):
        raise
    except JudgeError as error:
        return error
    except Exception as error:
        return JudgeError(f"The judge {judge.name} raised {type(error).__name__}: {error}")
    if not isinstance(verdict, Verdict):
        return JudgeError(f"The judge {judge.name} gave {type(verdict).__name__}, not a Verdict.")
    for name in verdict.scores.keys() - brief.rubric.dimensions.keys():
        cure = suggestion(name, brief.rubric.dimensions)
        return JudgeError(f'The judge {judge.name} scored "{name}", which the rubric lacks. {cure}')
    return verdict


def _blinded(brief: Brief) -> Brief:
    """Without the answer key, anything derived from it, or another tool's scores."""
    trace = brief.trace.model_copy(update={"case": None, "scores": {}, "metadata": {}})
    findings = [finding for finding in brief.findings if not finding.from_answer_key]
    return brief.model_copy(
        update={"trace": trace, "case": brief.case.blinded(), "findings": findings}
    )
