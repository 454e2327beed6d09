"""Reference paths, taken from a strong model's successful runs."""

from collections import defaultdict

from judgekit.schema import Call, Case
from judgekit.store import StoredRun


def derive_references(run: StoredRun) -> list[Case]:
    """For each task, the calls of its passing run of median length; of two, the shorter."""
    lengths: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for result in run:
        if result.passed and result.task_id:
            lengths[result.task_id].append((result.metrics["tool_calls"] or 0, result.trace_id))
    cases = []
    for task_id, runs in lengths.items():
        _, median = sorted(runs)[(len(runs) - 1) // 2]
        path = [
            Call(
                tool=call.tool or "",
                arguments=call.arguments if isinstance(call.arguments, dict) else {},
            )
            for call in run.traces[median].calls
        ]
        cases.append(Case(task_id=task_id, reference=path))
    return cases
