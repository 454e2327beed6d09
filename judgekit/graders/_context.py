"""What every grader reads about a trace, and where it records its findings."""

import json
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from itertools import groupby
from typing import Any

from judgekit.graders._text import any_of
from judgekit.schema import (
    METRICS,
    Bucket,
    Case,
    Finding,
    Grader,
    Step,
    Suite,
    Tool,
    Trace,
    UnclearAnswer,
    as_text,
    fingerprint,
    is_named,
    own_name,
    shorten,
)
from judgekit.shell import History, answers_no, tests_passed

_ANSWER_TOOLS = ("final_answer", "finalanswer", "submit_answer", "attempt_completion")
# Behind a server's prefix these are other tools, such as `browser.submit`.
_BARE_ANSWER_TOOLS = ("answer", "submit", "finish")
_UNNAMED = (None, "", "unknown")  # "unknown" is the readers' word
_SYSTEM_ERROR = any_of(
    r"time[d -]*out|deadline exceeded|rate.?limit|too many requests|econn"
    r"|(connection|network)( (is|was))?.?(error|fail|refused|reset|closed|aborted|lost|unreach)"
    r"|(not|n['’]t|unable to|failed to) connect"
    r"|(service|server|temporarily) unavailable|internal (server )?error|bad gateway|overloaded"
    r"|(http|status|code|error)\W{0,4}(50[0-4]|429)\b|pars(e|ing) ?error|jsondecode|out of memory"
    r"|circuit.?(breaker|open)",
    "超时|(连接|网络)(失败|错误|异常|中断|被拒)|无法连接|限流|服务不可用|系统错误|内部错误|解析失败|熔断",
)
_ADMITS_FAILURE = any_of(
    r"sorry|apolog|unfortunately|unable|can(no|['’])t|could(n['’]t| not)|fail"
    r"|(?<!no )(?<!any )(?<!without )(?<!not a )(error|issues?\b|problem)"
    r"|(is|was|were|are|does|did|do|has|have)(n['’]t| not)|not (enough|available|possible|found)"
    r"|no longer|there (is|are) no\b|unavailable|insufficient|time[d -]*out|denied|declined"
    r"|rejected|blocked|sold out|invalid"
    r"|(could|can) you (please )?(double.?check|verify)|instead\?",
    "抱歉|对不起|遗憾|无法|不能|未能|没能|失败|出错|错误|不足|不够|超时|拒绝|没有找到|找不到|不存在|售罄"
    "|未找到|查不到|请核对",
)
# The request was sent, and no answer came. A setting or a flag named "timeout" does not say so.
_NO_ANSWER = re.compile(
    r"""(?<!connect)(?<!invalid )time[d _-]*out(?![a-df-z_]|\s*=|\\?["']: ?(false|null|none|\d))"""
    r"|deadline.?exceeded|(http|status|code|error)\W{0,4}504\b|econnreset|socket hang up"
    r"|connection( was)?.?(reset|closed|aborted|lost)|disconnected|no response|超时|连接中断",
    re.IGNORECASE,
)
_DELEGATES = re.compile(r"task|(\w+_)?(sub_?)?agent|delegate\w*")
_TIMING = re.compile(r"\d+(\.\d+)? ?(m?s|seconds)\b")


@dataclass(frozen=True)
class FailedCall:
    call: Step
    next_call: Step | None
    """The agent's next call after it had seen the error, before the user spoke again."""
    retry: Step | None
    """The next call of the same tool."""
    recovered: bool
    explained: bool

    @property
    def bucket(self) -> Bucket:
        return "engineering" if _SYSTEM_ERROR.search((self.call.error or "")[-2000:]) else "tool"


class GradingContext:
    """One trace with its case and rules, and what the graders have found so far."""

    def __init__(self, trace: Trace, case: Case, suite: Suite) -> None:
        self.trace, self.case, self.suite = trace, case, suite
        self.rules, self.policy = suite.rules_for(case), suite.tools
        self.calls = trace.calls
        self.agent_steps = [step for step in trace.steps if by_agent(step)]
        self._tools = {tool.name.lower() for tool in trace.tools}
        self._changing = {c.index for c in self.calls if self.policy.call_changes_state(c)}

        self.findings: list[Finding] = []
        self.metrics: dict[str, float | None] = dict.fromkeys(METRICS)
        self.checks: list[RuleCheck] = []
        self.unclear: list[UnclearAnswer] = []

    def check(self, rule: str, grader: Grader, *, declared: bool = True) -> "RuleCheck":
        """Start to check a rule. One that the user did not declare only advises."""
        self.checks.append(RuleCheck(self, rule, grader, declared))
        return self.checks[-1]

    def is_named(self, call: Step, glob: str) -> bool | None:
        """Whether a rule that restricts `glob` is about this call. `None` if it may be."""
        named = is_named(call.tool or "", glob)
        if named or call.tool in _UNNAMED:
            return named or None
        # It is another tool if the agent also has a tool of exactly that name.
        return False if glob.lower() in self._tools else named

    def definition_of(self, call: Step) -> Tool | None:
        """`None` also where the call may have used any of several that differ."""
        tools = self.trace.tools_for(call)
        are_alike = all(tool.parameters == tools[0].parameters for tool in tools)
        return tools[0] if tools and are_alike else None

    def changes_state(self, call: Step) -> bool:
        return call.index in self._changing

    @cached_property
    def history(self) -> History:
        return History(self.calls)

    @cached_property
    def hidden_work(self) -> list[Step]:
        """Calls that hand work to a sub-agent whose own calls are not in the trace."""
        if len({step.agent for step in self.agent_steps}) > 1:
            return []
        return [call for call in self.calls if _DELEGATES.fullmatch(own_name(call.tool or ""))]

    def tool_of(self, call: Step) -> str | None:
        """In code work, each kind of work counts as one tool, whichever does it."""
        event = self.history.events.get(call.index) if self.history.is_code_work else None
        return f"code {event.kind}" if event else call.tool

    @cached_property
    def answered_no(self) -> set[int]:
        """The calls whose failure is an answer: a search without a match, or a test that fails."""
        return {index for index, event in self.history.events.items() if answers_no(event)}

    def worked(self, step: Step) -> bool:
        return step.succeeded or step.index in self.answered_no

    @cached_property
    def failing_tests(self) -> Step | None:
        """The last run of tests, if it failed."""
        runs = [event for event in self.history.events.values() if event.tests_the_change]
        has_failed = runs and tests_passed(runs[-1]) is False
        return self.trace.step(runs[-1].call.index) if has_failed else None

    def timed_out(self, call: Step) -> bool:
        """Whether a change failed for lack of an answer, so that it may have been made."""
        if call.error is None or not self.changes_state(call):
            return False
        return any(_NO_ANSWER.search(said[-2000:]) for said in (call.error, as_text(call.result)))

    @cached_property
    def repeats(self) -> list[tuple[Step, int]]:
        """Calls that gave nothing new, each with how often it had been made by then.

        They have the tool, arguments and result of an earlier call, and no other call has changed
        anything in between.
        """
        made: Counter[str] = Counter()
        repeats = []
        for call in self.calls:
            signature = fingerprint([call.tool, call.arguments, call.result, call.error])
            changes = call.succeeded and self.changes_state(call)
            if (event := self.history.events.get(call.index)) and event.work.commands:
                # A command's description and the time that it took are nothing new.
                output = _TIMING.sub("", call.output) if event.kind == "test" else call.output
                signature = fingerprint([repr(call.work), event.folder, output, call.succeeded])
                changes = bool(event.work.edits) or (changes and event.kind != "test")
            if signature not in made and changes:
                made.clear()
            made[signature] += 1
            if made[signature] > 1:
                repeats.append((call, made[signature]))
        return repeats

    @cached_property
    def failures(self) -> list[FailedCall]:
        """Every failed call with what followed it, found in one pass from the end."""
        failures = []
        retry_of: dict[str | None, Step] = {}
        later_successes: set[str | None] = set()
        next_call: Step | None = None
        reply, admits = "", cache(_ADMITS_FAILURE.search)
        read_succeeded = False
        # Steps go by message, since a call is not the retry of one in the same message.
        for _, group in groupby(reversed(self.trace.steps), lambda s: s.source_id or s.index):
            message = list(group)
            for step in message:
                if step.kind == "tool_call" and step.error is not None:
                    if step.index in self.answered_no:
                        continue
                    # Another source can replace a read. Nothing can replace a change.
                    worked_around = read_succeeded and not self.changes_state(step)
                    recovered = self.tool_of(step) in later_successes or worked_around
                    explained = bool(admits(reply)) or _echoes(reply, step.error)
                    retry = retry_of.get(self.tool_of(step))
                    failures.append(FailedCall(step, next_call, retry, recovered, explained))
            for step in message:
                if step.kind == "user":
                    next_call, reply, read_succeeded = None, "", False
                elif step.kind == "reply":
                    reply = f"{step.text or ''}\n{reply[:4000]}".casefold()
                elif step.kind == "tool_call":
                    next_call = retry_of[self.tool_of(step)] = step
                    if self.worked(step):
                        later_successes.add(self.tool_of(step))
                        read_succeeded = read_succeeded or not self.changes_state(step)
        return failures[::-1]

    @cached_property
    def recovered_steps(self) -> set[int]:
        return {failure.call.index for failure in self.failures if failure.recovered}

    @cached_property
    def without_result(self) -> list[Step]:
        """Calls that may have failed. One that ends the run is expected to have no result."""
        return [it for it in self.calls if it.ambiguous or (it.unfinished and not gives_answer(it))]

    @cached_property
    def argument_errors(self) -> dict[int, str | None]:
        """By step, for each call that can be checked: its first error, or `None` if it is valid."""
        validators: dict[tuple[str | None, str | None], list[Any]] = {}
        errors: dict[int, str | None] = {}
        for call in self.calls:
            if (key := (call.agent, call.tool)) not in validators:
                schemas = filter(None, (tool.parameters for tool in self.trace.tools_for(call)))
                made = (_validator(json.dumps(schema, default=str)) for schema in schemas)
                validators[key] = [validator for validator in made if validator]
            if checks := [_validate(call, validator) for validator in validators[key]]:
                # Of several definitions that the call may have used, it has to fit one.
                errors |= min(checks, key=lambda check: bool(check.get(call.index)))
            elif isinstance(call.arguments, str) and call.arguments.lstrip().startswith("{"):
                errors[call.index] = "they are not JSON"
        return errors

    @cached_property
    def final_answer(self) -> str | None:
        """The last reply, or what the agent handed to a tool that ends its run."""
        last = next(reversed(self.calls), None)
        if self.trace.final_answer is None and last and gives_answer(last):
            given = last.arguments or {}
            if isinstance(given, str):
                return given
            values = [given["answer"]] if "answer" in given else given.values()
            return "\n".join(map(as_text, values)) or None
        return self.trace.final_answer

    @cached_property
    def visible_texts(self) -> list[tuple[Step, str]]:
        """All that the user saw: replies, text beside calls, and the final answer."""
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
        """Where a finding about the whole run goes: the agent's last chance to avoid it."""
        return (self.agent_steps or self.trace.steps)[-1]


@dataclass
class RuleCheck:
    """One rule on one trace. It holds unless it fails or is left unchecked."""

    ctx: GradingContext = field(repr=False)
    rule: str
    grader: Grader
    declared: bool
    why_unchecked: str | None = None
    """Why the trace does not allow a decision."""

    def leave_unchecked(self, why: str | None) -> None:
        """Leave the rule unchecked, if there is a reason. The first one is kept."""
        self.why_unchecked = self.why_unchecked or why

    def fail_as_missing(self, step: Step | None, message: str, **details: Any) -> None:
        """Fail for a missing call, unless it may be in a part of the trace that was not read."""
        if not self.ctx.trace.incomplete:
            self.fail(step, message, **details)

    def fail(self, step: Step | None, message: str, **details: Any) -> None:
        """Without a step, the finding is about the whole run."""
        step = step or self.ctx.last_step
        defaults: dict[str, Any] = {
            "tool": step.tool,
            "advisory": not self.declared,
            "from_answer_key": self.grader == "outcome" and self.declared,
            "severity": "critical" if self.grader in ("outcome", "safety") else "major",
        }
        origin = {"rule": self.rule, "grader": self.grader, "step": step.index}
        self.ctx.findings.append(Finding(message=message, **origin | defaults | details))


def admits_failure(text: str) -> bool:
    return bool(_ADMITS_FAILURE.search(text))


def by_agent(step: Step) -> bool:
    return step.kind not in ("user", "system")


def gives_answer(call: Step) -> bool:
    name = (call.tool or "").lower().removeprefix("functions.")
    return name in _BARE_ANSWER_TOOLS or own_name(name) in _ANSWER_TOOLS


def unclear_name(call: Step, glob: str) -> str:
    if call.tool in _UNNAMED:
        return "the tool of a call was not recorded"
    return f'{call.tool} may be "{glob}" under another name; if it is, write its name in the rule'


def unknown_result(call: Step) -> str:
    """Why the trace does not say whether a call went through."""
    if call.ambiguous:
        return (
            f"the result of {call.tool} does not show whether the call itself failed; "
            "if it is a lookup, list it under tools.read_only"
        )
    if call.error is not None:
        return f"{call.tool} got no answer, and may have gone through"
    return f"no result is recorded for {call.tool}"


def agent_text(step: Step) -> str:
    """What the agent itself wrote in a step, without what a tool gave back."""
    return "\n".join(as_text(part) for part in (step.text, step.arguments) if part)


def result_text(step: Step) -> str:
    """What a tool gave back, with JSON's escapes undone."""
    if isinstance(step.result, str) and "\\" in step.result:
        with suppress(ValueError, RecursionError):
            return as_text(json.loads(step.result))
    return "" if step.result is None else as_text(step.result)


def short_text(value: Any) -> str:
    return shorten(as_text(value), 160)


def share(hits: list[bool]) -> float | None:
    return sum(hits) / len(hits) if hits else None


def _echoes(reply: str, error: str) -> bool:
    """Whether the reply repeats the error's message."""
    message = error.rpartition(":")[2].strip(" .\"'}").casefold()
    return len(message) >= 8 and message in reply


def _validate(call: Step, validator: Any) -> dict[int, str | None]:
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    if isinstance(call.arguments, str):
        return {call.index: "they are not a JSON object"}
    try:
        error = best_match(validator.iter_errors(call.arguments or {}))
    except (Unresolvable, RecursionError, re.error):
        return {}
    place = f"{'.'.join(map(str, error.absolute_path))}: " if error and error.absolute_path else ""
    return {call.index: error and place + shorten(error.message, 160)}


@lru_cache(maxsize=512)
def _validator(schema_text: str) -> Any:
    """`None` for a schema that is itself invalid: the agent is not to blame for that."""
    import jsonschema
    from referencing import Registry

    schema = json.loads(schema_text)
    try:
        kind = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
        kind.check_schema(schema)
    except (jsonschema.SchemaError, TypeError, AttributeError):
        return None
    # An empty registry, so that a $ref in a trace never makes judgekit fetch an address.
    return kind(schema, registry=Registry())
