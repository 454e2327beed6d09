"""Join the traces that share a `thread_id` into one conversation."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

from judgekit.formats import Traces, in_steps, lost_records
from judgekit.schema import Case, Rules, Step, Trace, Usage, fingerprint, overlaid

_ADDED_UP = (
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


def threads_of(traces: Traces) -> Iterator[list[Trace]]:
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


def joined_trace(members: list[Trace]) -> Trace:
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
        "started_at": first.started_at,
        "duration_seconds": _total(trace.duration_seconds for trace in members),
        "metadata": {"traces": [trace.id for trace in members]},
    }
    joined = last.model_copy(update=update)
    # A command may end one trace, and its output begin the next.
    return joined.model_copy(update={"incomplete": joined.incomplete or list(in_steps(joined))})


def _with_own_tools(members: list[Trace]) -> list[Trace]:
    """Where traces define one tool in different ways, each call is tied to its own trace's."""
    schemas = {(it.agent, it.name, fingerprint(it.parameters)) for t in members for it in t.tools}
    counts = Counter((agent, name) for agent, name, _ in schemas)
    differing = {name for (_, name), count in counts.items() if count > 1}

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


def joined_case(cases: list[Case]) -> Case:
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
