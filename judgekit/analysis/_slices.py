"""One run's pass rate for each tag and each value of a field, tested against the other traces."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from judgekit.analysis._problems import cluster_of
from judgekit.analysis._summary import figures_of, rate_of
from judgekit.analysis._trend_groups import NO_VALUE, group_name
from judgekit.schema import Result, Slice, all_fields, field_values, require_field
from judgekit.stats import holm, rate_difference
from judgekit.store import StoredRun

_ALPHA = 0.05
_MOST_VALUES = 30
_MOST_SLICES = 200
_EXAMPLES = 3


@dataclass
class _Members:
    """The traces of one slice."""

    value: str
    traces: int = 0
    rated: "array[int]" = field(default_factory=lambda: array("I"))
    """The positions of those that count in the rate."""
    failed: list[str] = field(default_factory=list)


def slices(run: StoredRun, by: str | Sequence[str] = ()) -> list[Slice]:
    """Those that are worse than chance explains come first, then the others from low to high.

    Without `by`, it takes the tags and each field that has few values. In a run with no pass
    rate, it takes the process rate.
    """
    names = [by] if isinstance(by, str) else list(by)
    for name in names:
        require_field(run.skim(), name)
    rate = "pass_rate" if run.summary.pass_rate else "process_rate"
    fields: dict[str, dict[str, _Members]] = defaultdict(dict)
    tasks: dict[str, int] = {}
    task_at, passed_at = array("I"), array("B")
    for result in run.skim():
        passed = figures_of(result).get(rate)
        for name, values in _fields(result, names).items():
            known = fields[name]
            if not names and name != "tag" and len(known) > _MOST_VALUES:
                continue
            for key, value in {value.casefold(): value for value in values}.items():
                members = known.get(key) or known.setdefault(key, _Members(value))
                members.traces += 1
                if passed is not None:
                    members.rated.append(len(task_at))
                if passed == 0 and len(members.failed) < _EXAMPLES:
                    members.failed.append(result.trace_id)
        if passed is not None:
            task_at.append(tasks.setdefault(cluster_of(result), len(tasks)))
            passed_at.append(int(passed))
    chosen = [
        (name, members)
        for name, known in fields.items()
        if names or name == "tag" or len(known) <= _MOST_VALUES
        for members in known.values()
        if names or _is_telling(members, known, len(run))
    ]
    if not names:
        chosen = sorted(chosen, key=lambda each: -each[1].traces)[:_MOST_SLICES]
    return _tested(chosen, task_at, passed_at)


def _fields(result: Result, names: list[str]) -> dict[str, list[str]]:
    found = {name: field_values(result, name) or [NO_VALUE] for name in names}
    if not names:
        found = {name: values for name, values in all_fields(result).items() if name != "task"}
    return {name: [*map(group_name, values)] for name, values in found.items()}


def _is_telling(members: _Members, of_field: dict[str, _Members], traces: int) -> bool:
    """Not a value that every trace has, and no field of ids."""
    return members.traces < traces and sum(it.traces for it in of_field.values()) > len(of_field)


def _tested(
    chosen: list[tuple[str, _Members]], task_at: Sequence[int], passed_at: Sequence[int]
) -> list[Slice]:
    def totals(positions: Iterable[int]) -> tuple[Counter[int], Counter[int]]:
        passes, trials = Counter[int](), Counter[int]()
        for at in positions:
            passes[task_at[at]] += passed_at[at]
            trials[task_at[at]] += 1
        return passes, trials

    all_passes, all_trials = totals(range(len(task_at)))
    found = []
    for name, members in chosen:
        passes, trials = totals(members.rated)
        own = [(passes[task], n) for task, n in trials.items()]
        rate, others = rate_of(own) if own else None, len(task_at) - len(members.rated)
        rest = (all_passes.total() - passes.total()) / others if others else None
        p_value = 1.0
        if rate and rest is not None and rate.estimate < rest:
            other = [(all_passes[t] - passes[t], n) for t, n in (all_trials - trials).items()]
            p_value = rate_difference(other, own).p_lower
        found.append(
            Slice(
                field=name,
                value=members.value,
                traces=members.traces,
                rate=rate,
                others=rest,
                p_value=p_value,
                failed=members.failed,
            )
        )
    corrected = (
        it.model_copy(update={"p_value": p_value, "worse": p_value <= _ALPHA})
        for it, p_value in zip(found, holm([it.p_value for it in found]), strict=True)
    )
    return sorted(corrected, key=lambda it: (not it.worse, it.rate.estimate if it.rate else 2))
