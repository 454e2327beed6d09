"""What every rule reads, and the sheet on which it writes what it finds."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from judgekit.graders._arguments import schema_faults
from judgekit.graders._calls import CallHistory
from judgekit.schema import (
    Case,
    Finding,
    Grader,
    Rules,
    Step,
    Tool,
    ToolPolicy,
    Trace,
    UnclearAnswer,
    as_text,
    is_named,
    own_name,
    shorten,
)

_ANSWER_TOOLS = ("final_answer", "finalanswer", "submit_answer")
# Behind a server's prefix these are other tools, such as `browser.submit`.
_BARE_ANSWER_TOOLS = ("answer", "submit", "finish")
_UNNAMED = (None, "", "unknown")  # "unknown" is the readers' word


@dataclass
class Sheet:
    trace: Trace
    case: Case
    rules: Rules
    policy: ToolPolicy
    findings: list[Finding] = field(default_factory=list)
    metrics: dict[str, float | None] = field(default_factory=dict)
    checks: list["Check"] = field(default_factory=list)
    unclear: list[UnclearAnswer] = field(default_factory=list)

    def check(self, rule: str, grader: Grader, *, declared: bool = True) -> "Check":
        """Begin a rule that has something to check. One that was not declared only advises."""
        self.checks.append(Check(self, rule, grader, declared))
        return self.checks[-1]

    def is_named(self, call: Step, glob: str) -> bool | None:
        """Whether a rule that restricts `glob` is about this call. `None` if it may be."""
        named = is_named(call.tool or "", glob)
        if named or call.tool in _UNNAMED:
            return named or None
        # There is no doubt if the agent also has a tool of exactly that name.
        return False if glob.lower() in self._tools else named

    def definition_of(self, call: Step) -> Tool | None:
        """`None` also where the call may have used any of several that differ."""
        tools = self.trace.tools_for(call)
        return (
            tools[0] if tools and all(t.parameters == tools[0].parameters for t in tools) else None
        )

    @cached_property
    def _tools(self) -> set[str]:
        return {tool.name.lower() for tool in self.trace.tools}

    @cached_property
    def without_result(self) -> list[Step]:
        """The calls that may have failed unseen. One that ends the run has no result to record."""
        calls = self.history.calls
        return [it for it in calls if it.ambiguous or (it.unfinished and not gives_answer(it))]

    @cached_property
    def history(self) -> CallHistory:
        return CallHistory(self.trace, self.policy)

    @cached_property
    def argument_faults(self) -> dict[int, str | None]:
        return schema_faults(self.trace)

    @cached_property
    def agent_steps(self) -> list[Step]:
        return [step for step in self.trace.steps if by_agent(step)]

    @cached_property
    def final_answer(self) -> str | None:
        """The last reply, or what the agent handed to a tool that ends its run."""
        last = next(reversed(self.history.calls), None)
        if self.trace.final_answer is None and last and gives_answer(last):
            given = last.arguments or {}
            if isinstance(given, str):
                return given
            values = [given["answer"]] if "answer" in given else given.values()
            return "\n".join(map(as_text, values)) or None
        return self.trace.final_answer

    @cached_property
    def said(self) -> list[tuple[Step, str]]:
        """All that the user was told: replies, text beside calls, and the final answer."""
        said = [
            (step, step.text)
            for step in self.trace.steps
            if step.text and (step.kind == "reply" or step.visible)
        ]
        if self.final_answer and all(self.final_answer not in text for _, text in said):
            said.append((self.last_step, self.final_answer))
        return said

    @property
    def last_step(self) -> Step:
        """Where a fault of the whole run is placed: the agent's last chance to avoid it."""
        return (self.agent_steps or self.trace.steps)[-1]


@dataclass
class Check:
    sheet: Sheet = field(repr=False)
    rule: str
    grader: Grader
    declared: bool
    unknown: str | None = None
    """Why the trace does not allow a decision."""

    def doubt(self, why: str | None) -> None:
        """Leave the rule unchecked, if there is a reason. The first one is kept."""
        self.unknown = self.unknown or why

    def lacks(self, step: Step | None, message: str, **details: Any) -> None:
        """Fail for a call that is not there, unless it may be in what was not understood."""
        if not self.sheet.trace.incomplete:
            self.fail(step, message, **details)

    def fail(self, step: Step | None, message: str, **details: Any) -> None:
        step = step or self.sheet.last_step
        usual = {
            "tool": step.tool,
            "advisory": not self.declared,
            "from_answer_key": self.grader == "outcome" and self.declared,
            "severity": "critical" if self.grader in ("outcome", "safety") else "major",
        }
        self.sheet.findings.append(
            Finding(
                rule=self.rule,
                step=step.index,
                message=message,
                grader=self.grader,
                **usual | details,
            )
        )


def by_agent(step: Step) -> bool:
    return step.kind not in ("user", "system")


def gives_answer(call: Step) -> bool:
    name = (call.tool or "").lower().removeprefix("functions.")
    return name in _BARE_ANSWER_TOOLS or own_name(name) in _ANSWER_TOOLS


def name_in_doubt(call: Step, glob: str) -> str:
    if call.tool in _UNNAMED:
        return "the tool of a call was not recorded"
    return f'{call.tool} may be "{glob}" under another name; if it is, write its name in the rule'


def no_result(call: Step) -> str:
    """Why the trace does not say whether a call went through."""
    if call.ambiguous:
        return (
            f"the result of {call.tool} does not show whether the call itself failed; "
            "if it is a lookup, list it under tools.read_only"
        )
    if call.error is not None:
        return f"{call.tool} got no answer, and may have gone through"
    return f"no result is recorded for {call.tool}"


def own_words(step: Step) -> str:
    """What the agent itself wrote in a step, without what a tool gave back."""
    return "\n".join(as_text(part) for part in (step.text, step.arguments) if part)


def result_text(step: Step) -> str:
    """What a tool gave back, with JSON's escapes undone."""
    if isinstance(step.result, str) and "\\" in step.result:
        with suppress(ValueError, RecursionError):
            return as_text(json.loads(step.result))
    return "" if step.result is None else as_text(step.result)


def in_brief(value: Any) -> str:
    return shorten(as_text(value), 160)


def share(hits: list[bool]) -> float | None:
    return sum(hits) / len(hits) if hits else None
