"""A run's results, summed up in one pass: rates, means, and the problems to fix first."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import get_args

from judgekit.analysis._checklist import ChecklistTotals
from judgekit.analysis._problems import ProblemRanking, cluster_of, task_of
from judgekit.schema import (
    METRICS,
    SHARE_METRICS,
    Estimate,
    Quadrant,
    Result,
    Rubric,
    Summary,
    Trials,
)
from judgekit.stats import clustered_mean, clustered_rate, pass_at_k, pass_hat_k

RATES = ("pass_rate", "outcome_rate", "process_rate")
_Totals = dict[str, tuple[float, int]]
"""By cluster: the sum of a figure over its traces, and how many have it."""
_MAX_TRIALS = 16


class ResultTotals:
    """Takes results in any order, and keeps only what the summary needs."""

    def __init__(self, judge: str, rubric: Rubric) -> None:
        self._judge = judge
        self._dimensions = list(rubric.dimensions)
        self._totals: dict[str, _Totals] = defaultdict(dict)
        self._distinct_totals: dict[tuple[float, int], tuple[float, int]] = {}
        self._problems = ProblemRanking()
        self._checklist = ChecklistTotals(rubric)
        self._decisions: Counter[bool | None] = Counter()
        self._errors: Counter[str] = Counter()
        self._unchecked: Counter[str] = Counter()
        self._vetoed: list[str] = []
        self._safety_unchecked: list[str] = []
        self._judged = self._needs_review = 0

    def add(self, result: Result) -> None:
        figures = figures_of(result)
        if result.quadrant:
            figures |= {name: float(name == result.quadrant) for name in get_args(Quadrant)}
        if result.repeats and "score" in result.repeats.spread:
            figures |= {"repeat_spread": result.repeats.spread["score"]}
        self._add_figures(cluster_of(result), figures)
        if "pass_rate" in figures:  # the turns of a thread are no trials
            self._add_figures(task_of(result), {"trials": figures["pass_rate"]})
        self._problems.add(result)
        self._checklist.add(cluster_of(result), result.checklist)
        self._decisions[result.passed] += 1
        self._judged += result.status == "ok"
        self._needs_review += result.needs_review
        self._unchecked.update(set(result.unchecked))
        if result.error:
            self._errors[result.error] += 1
        if result.vetoed:
            self._vetoed.append(result.trace_id)
        if result.safety_unchecked:
            self._safety_unchecked.append(result.trace_id)

    def summary(self) -> Summary:
        traces = self._decisions.total()
        quadrants = {name: self._rate(name) for name in get_args(Quadrant)}
        return Summary(
            judge=self._judge,
            traces=traces,
            judged=self._judged,
            passed=self._decisions[True],
            failed=self._decisions[False],
            undecided=self._decisions[None],
            vetoed=sorted(self._vetoed),
            safety_unchecked=sorted(self._safety_unchecked),
            needs_review=self._needs_review,
            errors=_most_common_first(self._errors),
            unchecked=_most_common_first(self._unchecked),
            pass_rate=self._rate("pass_rate"),
            outcome_rate=self._rate("outcome_rate"),
            process_rate=self._rate("process_rate"),
            score=self._mean("score"),
            dimensions={name: self._mean(f"scores.{name}") for name in self._dimensions},
            metrics={name: self._metric(name) for name in METRICS},
            quadrants={name: share for name, share in quadrants.items() if share},
            checklist=self._checklist.rates(),
            checklist_left_out=self._checklist.left_out(),
            repeat_spread=self._mean("repeat_spread"),
            buckets=self._problems.buckets(),
            trials=_trials(self._totals.get("trials", {})),
            problems=self._problems.ranked(traces),
        )

    def _add_figures(self, task: str, figures: dict[str, float]) -> None:
        for name, value in figures.items():
            total, count = self._totals[name].get(task, (0.0, 0))
            # Most totals recur from task to task. Keeping one of each keeps a large run small.
            pair = total + value, count + 1
            self._totals[name][task] = self._distinct_totals.setdefault(pair, pair)

    def _rate(self, name: str) -> Estimate | None:
        totals = self._totals.get(name)
        return rate_of(list(totals.values())) if totals else None

    def _mean(self, name: str, highest: float = 5) -> Estimate | None:
        totals = self._totals.get(name)
        return mean_of(list(totals.values()), highest) if totals else None

    def _metric(self, name: str) -> Estimate | None:
        highest = 1 if name in SHARE_METRICS else 100 if name == "process_score" else float("inf")
        return self._mean(f"metrics.{name}", highest)


def figures_of(result: Result) -> dict[str, float]:
    """The known figures of a result, named as `score`, `scores.planning` or `metrics.tokens`."""
    figures: dict[str, float | None] = {f"metrics.{k}": v for k, v in result.metrics.items()}
    if result.status == "ok":
        # The pass rate counts only the traces whose outcome is decided.
        passed = result.passed if result.outcome_passed is not None else None
        decisions = passed, result.outcome_passed, result.process_passed
        figures |= dict(zip(RATES, decisions, strict=True))
        figures |= {"score": result.score} | {f"scores.{k}": v for k, v in result.scores.items()}
    return {name: float(value) for name, value in figures.items() if value is not None}


def rate_of(clusters: Sequence[tuple[float, int]]) -> Estimate:
    rate, interval = clustered_rate(clusters)
    return Estimate(estimate=rate, interval=interval, n=sum(count for _, count in clusters))


def mean_of(clusters: Sequence[tuple[float, int]], highest: float) -> Estimate:
    mean, interval = clustered_mean(clusters)
    bounded = interval and (max(0.0, interval[0]), min(highest, interval[1]))
    return Estimate(estimate=mean, interval=bounded, n=sum(count for _, count in clusters))


def _trials(passes: _Totals) -> Trials | None:
    most = min(max((trials for _, trials in passes.values()), default=0), _MAX_TRIALS)
    if most < 2:
        return None

    def by_k(chance: Callable[[int, int, int], float]) -> dict[int, Estimate]:
        return {
            k: rate_of([(chance(n, int(passed), k), 1) for passed, n in passes.values() if n >= k])
            for k in range(1, most + 1)
        }

    flipping = sorted(task for task, (passed, trials) in passes.items() if 0 < passed < trials)
    return Trials(pass_at_k=by_k(pass_at_k), pass_hat_k=by_k(pass_hat_k), flipping_tasks=flipping)


def _most_common_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
