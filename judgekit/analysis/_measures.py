"""Each figure that a result gives, added up by task."""

from collections import defaultdict
from collections.abc import Sequence

from judgekit.schema import Estimate, Result
from judgekit.stats import clustered_mean, clustered_rate

RATES = ("pass_rate", "outcome_rate", "process_rate")
Totals = dict[str, tuple[float, int]]
"""By task: the sum of a figure over the task's traces, and how many have it."""


def task_of(result: Result) -> str:
    """A trace without a task is a task of its own."""
    return result.task_id or result.trace_id


def counted_pass(result: Result) -> bool | None:
    """`passed`, for the traces that a pass rate counts: judged, with the outcome decided."""
    return result.passed if result.status == "ok" and result.outcome_passed is not None else None


def measures_of(result: Result) -> dict[str, float]:
    """The known figures of a result, named as `score`, `scores.planning` or `metrics.tokens`."""
    figures: dict[str, float | None] = {f"metrics.{k}": v for k, v in result.metrics.items()}
    if result.status == "ok":
        decisions = counted_pass(result), result.outcome_passed, result.process_passed
        figures |= dict(zip(RATES, decisions, strict=True))
        figures |= {"score": result.score} | {f"scores.{k}": v for k, v in result.scores.items()}
    return {name: float(value) for name, value in figures.items() if value is not None}


class Measures:
    def __init__(self) -> None:
        self.totals: dict[str, Totals] = defaultdict(dict)
        self._shared: dict[tuple[float, int], tuple[float, int]] = {}

    def add(self, task: str, figures: dict[str, float]) -> None:
        for name, value in figures.items():
            total, count = self.totals[name].get(task, (0.0, 0))
            # Most totals recur from task to task. Keeping one of each keeps a large run small.
            pair = total + value, count + 1
            self.totals[name][task] = self._shared.setdefault(pair, pair)

    def rate(self, name: str) -> Estimate | None:
        totals = self.totals.get(name)
        return rate_of(list(totals.values())) if totals else None

    def mean(self, name: str, most: float = float("inf")) -> Estimate | None:
        if not (totals := self.totals.get(name)):
            return None
        mean, interval = clustered_mean(list(totals.values()))
        bounded = interval and (max(0.0, interval[0]), min(most, interval[1]))
        return Estimate(estimate=mean, interval=bounded, n=sum(n for _, n in totals.values()))


def rate_of(clusters: Sequence[tuple[float, int]]) -> Estimate:
    rate, interval = clustered_rate(clusters)
    return Estimate(estimate=rate, interval=interval, n=sum(count for _, count in clusters))
