"""What a run judges: each trace or thread with its case, and notices of what does not match."""

from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import reduce
from typing import Any, Literal

from judgekit.formats import Traces, incomplete_reasons, lost_records
from judgekit.schema import (
    Case,
    InputError,
    Notice,
    Rules,
    Sample,
    Step,
    Suite,
    Trace,
    Usage,
    count,
    fingerprint,
    has_answer_key,
    in_share,
    in_tier,
    is_named,
    overlaid,
    own_name,
    some,
    suggestion,
)
from judgekit.store import CaseMapper

Level = Literal["trace", "thread"]
_SIMILARITY = 0.85
_ADDED_UP = (
    "checklist",
    "reference",
    "expected_actions",
    "must_say",
    "success_criteria",
    "subtasks",
    "key_facts",
    "right_tools",
    "interchangeable",
    "checkpoints",
)


class Inputs:
    """Iterating gives the traces with their cases, and collects what the summary needs."""

    def __init__(
        self, traces: Traces, suite: Suite, level: Level, tags: str | Iterable[str], share: float
    ) -> None:
        self.traces = traces
        self.suite = suite
        self.level = level
        self.share = share
        self._left_out = 0
        self._mapped = CaseMapper(suite.case_fields, traces)
        self.tags = _chosen_tags(tags, suite, traces)
        self._cases = {case.task_id: case for case in suite.cases}
        self._used: set[str | None] = set()
        self._without_case: list[str] = []
        self._tiers: set[str] = set()
        self._tools = {tool.name for tool in suite.tools.definitions}
        self._restricted = _restricted_tools(suite.rules_for(Case()))
        self.order: list[str] = []
        self.case_hashes: dict[str, list[str]] = {}
        self.agents: set[str] = set()
        self.agent_models: set[str] = set()
        self.safety_rules: set[str] = set()
        self.has_answer_key = self.guesses_read_only = False

    def __iter__(self) -> Iterator[tuple[Trace, Case]]:
        if self.level == "trace":
            pairs = ((trace, self._case_of(trace)) for trace in map(self._mapped, self.traces))
        else:
            threads = ([*map(self._mapped, members)] for members in _threads_of(self.traces))
            pairs = (self._thread(members) for members in threads)
        for trace, case in pairs:
            if not in_tier(case.tags if case else [], self.tags):
                continue
            if self.share == 1 or _in_sample(trace, self.share):
                self._record(trace, case)
                yield trace, case or Case()
            else:
                self._left_out += 1

    def sample(self) -> Sample | None:
        total = len(self.order) + self._left_out
        return Sample(share=self.share, total=total) if self._left_out else None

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
        unmatched += self._mapped.notices()
        return [*self.traces.notices, *unmatched, *_misspelt_tools(self._restricted, self._tools)]

    def nothing_to_judge(self) -> InputError:
        if self._left_out:
            traces = count(self._left_out, "trace")
            return InputError(f"a sample of {self.share:g} holds none of the {traces}. Raise it.")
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
        trace = _joined_trace(members)
        cases = [self._case_of(member) for member in members]
        if trace.thread_id and (own := self._cases.get(trace.thread_id)):
            self._used.add(trace.thread_id)
            return trace, own
        return trace, _joined_case([case or Case() for case in cases]) if any(cases) else None

    def _record(self, trace: Trace, case: Case | None) -> None:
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
            self._restricted |= _restricted_tools(case.rules)
        if case.difficulty:
            self._tiers.add(case.difficulty.casefold())
        self.has_answer_key |= has_answer_key(case)
        self.guesses_read_only |= (
            case.expected_actions is not None and self.suite.tools.read_only is None
        )
        self.safety_rules |= self.suite.rules_for(case).safety_rules


def _in_sample(trace: Trace, share: float) -> bool:
    """An id that judgekit made up changes with the trace's place in its file."""
    key = [step.content for step in trace.steps] if trace.id_generated else trace.id
    return in_share(["sample", key], share)


def _task_of(trace: Trace) -> str:
    """An id that judgekit made up names no task, but what the user asked does."""
    if trace.task_id or not trace.id_generated:
        return trace.task_id or trace.id
    return f"unnamed-{fingerprint([step.text for step in trace.steps if step.kind == 'user'], 8)}"


def case_hash(case: Case, trace: Trace) -> str:
    """Of what the case asks. How it is filed, by id, tags or metadata, is no part."""
    left_out = {"task_id", "tags", "metadata"}
    if trace.case and trace.case.goal == case.goal:
        left_out.add("goal")  # the trace's own is a prompt, whose wording may change at every run
    return fingerprint(case.model_dump(exclude=left_out, exclude_defaults=True), length=8)


def _chosen_tags(tags: str | Iterable[str], suite: Suite, traces: Traces) -> list[str]:
    """The tags in lower case. A mistyped one would quietly shrink the run, and is refused."""
    wanted = {tag.strip().casefold() for tag in ([tags] if isinstance(tags, str) else tags)}
    known = {tag.casefold() for case in suite.cases for tag in case.tags}
    if wanted - known:
        mapped = map(CaseMapper(suite.case_fields, traces), traces)
        known |= {tag.casefold() for trace in mapped if trace.case for tag in trace.case.tags}
    if unknown := sorted(wanted - known):
        hint = suggestion(unknown[0], sorted(known)) if known else 'Give the cases their "tags".'
        raise InputError(f'no case has the tag "{unknown[0]}". {hint}')
    return sorted(wanted)


def _restricted_tools(rules: Rules) -> set[str]:
    """The tools of the rules that hold whenever their tool is never called."""
    return {
        *rules.forbidden_tools,
        *rules.max_calls,
        *(rule.tool for rule in rules.forbidden_arguments),
        *(rule.tool for rule in rules.once),
        *(order.then for order in rules.call_order),
    }


def _misspelt_tools(restricted: set[str], known: set[str]) -> Iterator[Notice]:
    """A forbidden tool is often absent, so only a name close to a known one gets a notice."""
    spellings = {name: tool for tool in sorted(known) for name in (own_name(tool), tool.lower())}
    for name in sorted(restricted):
        if any(is_named(tool, name) for tool in known):
            continue
        for near in get_close_matches(name.lower(), spellings, n=1, cutoff=_SIMILARITY):
            cause = f'A rule names "{name}", which no trace has. Did you mean "{spellings[near]}"?'
            yield Notice(cause=cause, unreadable=False)


def _threads_of(traces: Traces) -> Iterator[list[Trace]]:
    """Each thread's traces, by time where all have one. A trace without a thread stands alone."""
    threads: dict[tuple[str, Any], list[Trace]] = {}
    for trace in traces:
        if trace.thread_id is None:
            yield [trace]
        else:
            threads.setdefault((trace.thread_id, trace.trial), []).append(trace)
    lost = ["a record that was not read may be a turn of this thread."] * bool(lost_records(traces))
    for members in threads.values():
        members[0] = members[0].model_copy(update={"incomplete": members[0].incomplete + lost})
        starts = [trace.started_at or trace.steps[0].started_at for trace in members]
        times = [start.timestamp() for start in starts if start]
        order = sorted(range(len(members)), key=times.__getitem__ if all(starts) else int)
        yield [members[position] for position in order]


def _joined_trace(members: list[Trace]) -> Trace:
    first, last = members[0], members[-1]
    if first.thread_id is None:
        return first
    members = _with_own_tools(members)
    steps: list[Step] = []
    for trace in members:
        for step in trace.steps[_repeated_history(steps, trace) :]:
            source_id = f"{trace.id}:{step.source_id or step.index}"
            steps.append(step.model_copy(update={"index": len(steps) + 1, "source_id": source_id}))
    tasks = {trace.task_id for trace in members} - {None}
    states = [trace.final_state for trace in members if trace.final_state is not None]
    usage = {name: _total(getattr(t.usage, name) for t in members) for name in Usage.model_fields}
    update = {
        "id": first.thread_id if first.trial is None else f"{first.thread_id}-{first.trial}",
        "task_id": tasks.pop() if len(tasks) == 1 else first.thread_id,
        "instructions": "\n\n".join(
            dict.fromkeys(t.instructions for t in members if t.instructions)
        )
        or None,
        "id_generated": False,  # a thread's id is the file's own
        "incomplete": [f"in {t.id}, {gap}" for t in members for gap in t.incomplete],
        "tools": list({(it.agent, it.name): it for t in members for it in t.tools}.values()),
        "steps": steps,
        "final_state": reduce(dict.__or__, states) if states else None,
        "error": next((trace.error for trace in members if trace.error), None),
        "usage": Usage(**usage),
        "origins": [origin for trace in members for origin in trace.origins],
        "started_at": first.started_at,
        "duration_seconds": _total(trace.duration_seconds for trace in members),
        "metadata": {"traces": [trace.id for trace in members]},
    }
    joined = last.model_copy(update=update)
    # A command may end one trace, and its output begin the next.
    return joined.model_copy(
        update={"incomplete": joined.incomplete or list(incomplete_reasons(joined))}
    )


def _with_own_tools(members: list[Trace]) -> list[Trace]:
    """Where traces define one tool in different ways, each call is tied to its own trace's."""
    schemas = {(it.agent, it.name, fingerprint(it.parameters)) for t in members for it in t.tools}
    counts = Counter((agent, name) for agent, name, _ in schemas)
    differing = {name for (_, name), n in counts.items() if n > 1}

    def tied(trace: Trace) -> Trace:
        steps, tools = list(trace.steps), [it for it in trace.tools if it.name not in differing]
        for call in (call for call in trace.calls if call.tool in differing):
            agent = call.agent or trace.agent.name
            owner = {"agent": f"{agent} ({trace.id})" if agent else trace.id}
            steps[call.index - 1] = call.model_copy(update=owner)
            tools += [tool.model_copy(update=owner) for tool in trace.tools_for(call)]
        unused = [it for it in trace.tools if it.name in differing - {t.name for t in tools}]
        return trace.model_copy(update={"steps": steps, "tools": tools + unused})

    return list(map(tied, members)) if differing else members


def _joined_case(cases: list[Case]) -> Case:
    """What the tasks of a thread ask for, together. Of the final answers, the last one counts."""
    distinct = [case for position, case in enumerate(cases) if case not in cases[:position]]
    if len(distinct) == 1:
        return distinct[0]
    update: dict[str, Any] = {
        name: [item for case in distinct for item in getattr(case, name) or []]
        for name in _ADDED_UP
        if any(getattr(case, name) is not None for case in distinct)
    }
    # A list that must be complete is unknown if one task does not give its part.
    for name in ("reference", "expected_actions"):
        if any(getattr(case, name) is None for case in distinct):
            update[name] = None
    states = [case.expected_state for case in distinct if case.expected_state]
    update |= {
        "goal": "\n".join(case.goal for case in distinct if case.goal) or None,
        "expected_state": reduce(dict.__or__, states) if states else None,
        "expected_answer": cases[-1].expected_answer,
        "rules": _joined_rules([case.rules or Rules() for case in distinct]),
        "difficulty": None,  # a tier's budget is for one task
        "tags": list(dict.fromkeys(tag for case in distinct for tag in case.tags)),
    }
    return reduce(overlaid, distinct).model_copy(update=update)


def _joined_rules(parts: list[Rules]) -> Rules:
    """Each task's limits are for its own part, so they add up, if every task gives one."""
    budgets = [part.budget.model_dump() for part in parts]
    budget = {unit: _total(each[unit] for each in budgets) for unit in budgets[0]}
    calls = {tool: _total(p.max_calls.get(tool) for p in parts) for tool in parts[0].max_calls}
    limits = {
        "budget": parts[0].budget.model_copy(update=budget),
        "max_calls": {tool: most for tool, most in calls.items() if most is not None},
    }
    return reduce(Rules.plus, parts).model_copy(update=limits)


def _repeated_history(so_far: list[Step], trace: Trace) -> int:
    """How many steps a trace starts with that only repeat the conversation so far.

    That may be all of it or, before a new turn, its end or its words without the calls.
    """
    old, new = ([(s.kind, s.content) for s in steps] for steps in (so_far, trace.steps))
    if len(new) > len(old) and new[: len(old)] == old:
        return len(old)
    for length in range(min(len(old), len(new) - 1), 0, -1):
        if new[length][0] == "user" and new[length - 1] == old[-1]:
            earlier = iter(old)
            if all(step in earlier for step in new[:length]):
                return length
    return 0


def _total(values: Iterable[Any]) -> Any:
    parts = list(values)
    return None if None in parts else sum(parts)
