"""Pair traces with their cases, and take note of what is left over."""

from collections.abc import Iterator, Sequence
from typing import Literal

from judgekit.formats import Traces
from judgekit.pipeline._examiner import case_hash
from judgekit.pipeline._misspelt import guarded_tools, misspelt_tools
from judgekit.pipeline._threads import joined_case, joined_trace, threads_of
from judgekit.schema import (
    Case,
    InputError,
    Notice,
    Suite,
    Trace,
    fingerprint,
    has_answer_key,
    in_tier,
    overlaid,
    some,
)

Level = Literal["trace", "thread"]


class Intake:
    def __init__(
        self, traces: Traces, suite: Suite, level: Level, tags: Sequence[str] = ()
    ) -> None:
        self.traces = traces
        self.suite = suite
        self.level = level
        self.tags = tags
        self._cases = {case.task_id: case for case in suite.cases}
        self._used: set[str | None] = set()
        self._without_case: list[str] = []
        self._tiers: set[str] = set()
        self._tools = {tool.name for tool in suite.tools.definitions}
        self._guarded = guarded_tools(suite.rules_for(Case()))
        self.order: list[str] = []
        self.case_hashes: dict[str, list[str]] = {}
        self.agents: set[str] = set()
        self.agent_models: set[str] = set()
        self.has_answer_key = self.has_safety_rule = self.guesses_read_only = False

    def __iter__(self) -> Iterator[tuple[Trace, Case]]:
        if self.level == "trace":
            pairs = ((trace, self._case_of(trace)) for trace in self.traces)
        else:
            pairs = (self._thread(members) for members in threads_of(self.traces))
        for trace, case in pairs:
            if in_tier(case.tags if case else [], self.tags):
                self._take_note(trace, case)
                yield trace, case or Case()

    def notices(self) -> list[Notice]:
        """Complete once every trace has been taken."""
        wanted = [task for task, case in self._cases.items() if in_tier(case.tags, self.tags)]
        unused = [task for task in wanted if task and task not in self._used]
        budgets = {tier.casefold() for tier in self.suite.budgets}
        leftovers = {
            "Traces without a case": self._without_case if self._cases else [],
            "Cases without a trace": unused,
            "Difficulties without a budget": sorted(self._tiers - budgets) if budgets else [],
        }
        unmatched = [
            Notice(cause=f"{what} ({len(names)}): {some(names, 8)}.", unreadable=False)
            for what, names in leftovers.items()
            if names
        ]
        return [*self.traces.notices, *unmatched, *misspelt_tools(self._guarded, self._tools)]

    def nothing_to_judge(self) -> InputError:
        causes = "".join(f"\n{notice}" for notice in self.traces.notices[:10])
        tagged = f" whose case is tagged {' or '.join(self.tags)}" if self.tags else ""
        return InputError(f"there is no trace to judge{tagged}.{causes}")

    def _case_of(self, trace: Trace) -> Case | None:
        """The suite's case, over any that the trace carries. Without a task, a trace is its own."""
        task = trace.task_id or trace.id
        if (case := self._cases.get(task)) is None:
            return trace.case
        self._used.add(task)
        return overlaid(trace.case, case) if trace.case else case

    def _thread(self, members: list[Trace]) -> tuple[Trace, Case | None]:
        trace = joined_trace(members)
        cases = [self._case_of(member) for member in members]
        if trace.thread_id and (own := self._cases.get(trace.thread_id)):
            self._used.add(trace.thread_id)
            return trace, own
        return trace, joined_case([case or Case() for case in cases]) if any(cases) else None

    def _take_note(self, trace: Trace, case: Case | None) -> None:
        self.order.append(trace.id)
        if agent := " ".join(filter(None, (trace.agent.name, trace.agent.version))):
            self.agents.add(agent)
        if trace.agent.model:
            self.agent_models.add(trace.agent.model)
        if case is None:
            self._without_case.append(trace.id)
            case = Case()
        hashes = self.case_hashes.setdefault(_task_of(trace), [])
        if (own := case_hash(case, trace)) not in hashes:
            hashes.append(own)
        self._tools.update(tool.name for tool in trace.tools)
        self._tools.update(call.tool for call in trace.calls if call.tool)
        if case.rules:
            self._guarded |= guarded_tools(case.rules)
        if case.difficulty:
            self._tiers.add(case.difficulty.casefold())
        self.has_answer_key |= has_answer_key(case)
        self.guesses_read_only |= (
            case.expected_actions is not None and self.suite.tools.read_only is None
        )
        self.has_safety_rule = self.has_safety_rule or self.suite.rules_for(case).guard_safety


def _task_of(trace: Trace) -> str:
    """An id that judgekit made up names no task, but what the user asked does."""
    if trace.task_id or not trace.id_generated:
        return trace.task_id or trace.id
    return f"unnamed-{fingerprint([step.text for step in trace.steps if step.kind == 'user'], 8)}"
