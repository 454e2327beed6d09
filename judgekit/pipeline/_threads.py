"""Join the traces that share a `thread_id` into one conversation."""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

from judgekit.schema import Case, Rules, Step, Trace, Usage

_ADDED_UP = (
    "reference",
    "expected_actions",
    "must_say",
    "success_criteria",
    "subtasks",
    "key_facts",
)


def threads_of(traces: Iterable[Trace]) -> Iterator[list[Trace]]:
    """Each thread's traces, by time where all have one. A trace without a thread stands alone."""
    threads: dict[tuple[str, Any], list[Trace]] = {}
    for trace in traces:
        if trace.thread_id is None:
            yield [trace]
        else:
            threads.setdefault((trace.thread_id, trace.trial), []).append(trace)
    for members in threads.values():
        starts = [trace.started_at or trace.steps[0].started_at for trace in members]
        times = [start.timestamp() for start in starts if start]
        order = sorted(range(len(members)), key=times.__getitem__ if all(starts) else int)
        yield [members[position] for position in order]


def joined_trace(members: list[Trace]) -> Trace:
    first, last = members[0], members[-1]
    if first.thread_id is None:
        return first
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
        "tools": list({tool.name: tool for trace in members for tool in trace.tools}.values()),
        "steps": steps,
        "final_state": reduce(dict.__or__, states) if states else None,
        "usage": Usage(**usage),
        "started_at": first.started_at,
        "duration_seconds": _total(trace.duration_seconds for trace in members),
        "metadata": {"traces": [trace.id for trace in members]},
    }
    return last.model_copy(update=update)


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
        "rules": reduce(Rules.plus, (case.rules or Rules() for case in distinct)),
        "tags": list(dict.fromkeys(tag for case in distinct for tag in case.tags)),
    }
    return reduce(Case.plus, distinct).model_copy(update=update)


def _repeated_history(so_far: list[Step], trace: Trace) -> int:
    """How many steps a trace starts with that only repeat the conversation so far."""
    if len(trace.steps) <= len(so_far):
        return 0
    pairs = zip(so_far, trace.steps, strict=False)
    return len(so_far) * all((a.kind, a.content) == (b.kind, b.content) for a, b in pairs)


def _total(values: Iterable[Any]) -> Any:
    parts = list(values)
    return None if None in parts else sum(parts)
