"""All that happens to a trace before a judge sees it: the rules, then redaction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from judgekit.formats import mark_failures
from judgekit.graders import GraderFunction, grade
from judgekit.redaction import Redactor
from judgekit.schema import Brief, Case, Grades, JudgeError, Redaction, Rubric, Suite, Trace

StateReader = Callable[[Trace, Case], dict[str, Any] | None]


@dataclass(frozen=True)
class Briefing:
    """Holds no secret."""

    brief: Brief
    grades: Grades
    fault: JudgeError | None
    """That of a user's function. The built-in rules have had their say all the same."""


@dataclass(frozen=True)
class Briefer:
    """It travels to Dask's workers, so its suite is without the cases."""

    suite: Suite
    rubric: Rubric
    graders: Sequence[GraderFunction] = ()
    read_state: StateReader | None = None

    def __call__(self, trace: Trace, case: Case) -> Briefing:
        trace, grades, fault = self._graded(self._completed(trace), case)
        redactor = self.redactor(case)
        trace, case, grades = redactor.redact(trace, case, grades)
        brief = Brief(
            trace=trace,
            case=case,
            rubric=self.rubric,
            findings=grades.findings,
            checked=grades.checked,
            tool_policy=self.suite.tools,
        )
        return Briefing(brief, grades, fault and JudgeError(redactor.text(str(fault))))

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
        except JudgeError as fault:
            return trace, grade(trace, case, self.suite, (), _hide_secrets), fault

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
