"""Reference paths, taken from a strong model's successful runs."""

from collections import defaultdict
from contextlib import suppress

from pydantic import ValidationError

from judgekit.schema import Call, Case, Step
from judgekit.store import StoredRun


def derive_references(run: StoredRun) -> list[Case]:
    """For each task, the calls of its passing run of median length; of two, the shorter."""
    paths: dict[str, dict[str, list[Call]]] = defaultdict(dict)
    for result in run:
        if result.passed and result.task_id:
            with suppress(ValidationError):  # a free-text action is no call that a case can name
                path = list(map(_as_call, run.traces[result.trace_id].calls))
                paths[result.task_id][result.trace_id] = path
    cases = []
    for task_id, by_trace in paths.items():
        ranked = sorted(by_trace.items(), key=lambda item: (len(item[1]), item[0]))
        _, median = ranked[(len(ranked) - 1) // 2]
        cases.append(Case(task_id=task_id, reference=median))
    return cases


def _as_call(step: Step) -> Call:
    arguments = step.arguments if isinstance(step.arguments, dict) else {}
    return Call(tool=step.tool or "", arguments=arguments)
