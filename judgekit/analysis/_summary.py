"""A run's results, summed up in one pass."""

from collections import Counter
from collections.abc import Callable
from typing import get_args

from judgekit.analysis._measures import Measures, Totals, measures_of, rate_of, task_of
from judgekit.analysis._problems import Problems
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
from judgekit.stats import pass_at_k, pass_hat_k

_MOST_TRIALS = 16


class Tally:
    """Takes results in any order, and keeps only what the summary needs."""

    def __init__(self, judge: str, rubric: Rubric) -> None:
        self._judge = judge
        self._dimensions = list(rubric.dimensions)
        self._measures = Measures()
        self._problems = Problems()
        self._decisions: Counter[bool | None] = Counter()
        self._errors: Counter[str] = Counter()
        self._unchecked: Counter[str] = Counter()
        self._vetoed: list[str] = []
        self._safety_unchecked: list[str] = []
        self._judged = self._needs_review = 0

    def add(self, result: Result) -> None:
        figures = measures_of(result)
        if result.quadrant:
            figures |= {name: float(name == result.quadrant) for name in get_args(Quadrant)}
        if result.repeats and "score" in result.repeats.spread:
            figures |= {"repeat_spread": result.repeats.spread["score"]}
        self._measures.add(task_of(result), figures)
        self._problems.add(result)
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
        measures, traces = self._measures, self._decisions.total()
        quadrants = {name: measures.rate(name) for name in get_args(Quadrant)}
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
            errors=_commonest_first(self._errors),
            unchecked=_commonest_first(self._unchecked),
            pass_rate=measures.rate("pass_rate"),
            outcome_rate=measures.rate("outcome_rate"),
            process_rate=measures.rate("process_rate"),
            score=measures.mean("score", most=5),
            dimensions={name: measures.mean(f"scores.{name}", most=5) for name in self._dimensions},
            metrics={name: self._metric(name) for name in METRICS},
            quadrants={name: share for name, share in quadrants.items() if share},
            repeat_spread=measures.mean("repeat_spread", most=5),
            buckets=self._problems.buckets(),
            trials=_trials(measures.totals.get("pass_rate", {})),
            problems=self._problems.ranked(traces),
        )

    def _metric(self, name: str) -> Estimate | None:
        most = 1 if name in SHARE_METRICS else 100 if name == "process_score" else float("inf")
        return self._measures.mean(f"metrics.{name}", most)


def _trials(passes: Totals) -> Trials | None:
    most = min(max((trials for _, trials in passes.values()), default=0), _MOST_TRIALS)
    if most < 2:
        return None

    def by_k(chance: Callable[[int, int, int], float]) -> dict[int, Estimate]:
        return {
            k: rate_of([(chance(n, int(passed), k), 1) for passed, n in passes.values() if n >= k])
            for k in range(1, most + 1)
        }

    flipping = sorted(task for task, (passed, trials) in passes.items() if 0 < passed < trials)
    return Trials(pass_at_k=by_k(pass_at_k), pass_hat_k=by_k(pass_hat_k), flipping_tasks=flipping)


def _commonest_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
