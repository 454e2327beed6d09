"""A run's results, summed up in one pass: rates, means, and the problems to fix first."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from judgekit.analysis._advice import CODING_FIXES
from judgekit.analysis._checklist import ChecklistTotals
from judgekit.schema import (
    METRICS,
    SHARE_METRICS,
    Bucket,
    Estimate,
    FixTarget,
    ProblemCluster,
    Quadrant,
    Result,
    Rubric,
    Summary,
    Trials,
    Verdict,
)
from judgekit.stats import clustered_mean, clustered_rate, pass_at_k, pass_hat_k

RATES = ("pass_rate", "outcome_rate", "process_rate")
_Totals = dict[str, tuple[float, int]]
"""By task: the sum of a figure over the task's traces, and how many have it."""
_MAX_TRIALS = 16
_HIGH_SHARE, _MEDIUM_SHARE = 0.10, 0.03


class ResultTotals:
    """Takes results in any order, and keeps only what the summary needs."""

    def __init__(self, judge: str, rubric: Rubric) -> None:
        self._judge = judge
        self._dimensions = list(rubric.dimensions)
        self._totals: dict[str, _Totals] = defaultdict(dict)
        self._distinct_totals: dict[tuple[float, int], tuple[float, int]] = {}
        self._problems = _ProblemRanking()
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
        self._add_figures(task_of(result), figures)
        self._problems.add(result)
        self._checklist.add(task_of(result), result.checklist)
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
            trials=_trials(self._totals.get("pass_rate", {})),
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
        return _rate_of(list(totals.values())) if totals else None

    def _mean(self, name: str, highest: float = 5) -> Estimate | None:
        if not (totals := self._totals.get(name)):
            return None
        mean, interval = clustered_mean(list(totals.values()))
        bounded = interval and (max(0.0, interval[0]), min(highest, interval[1]))
        return Estimate(estimate=mean, interval=bounded, n=sum(n for _, n in totals.values()))

    def _metric(self, name: str) -> Estimate | None:
        highest = 1 if name in SHARE_METRICS else 100 if name == "process_score" else float("inf")
        return self._mean(f"metrics.{name}", highest)


def task_of(result: Result) -> str:
    """A trace without a task is a task of its own."""
    return result.task_id or result.trace_id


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


def _rate_of(clusters: Sequence[tuple[float, int]]) -> Estimate:
    rate, interval = clustered_rate(clusters)
    return Estimate(estimate=rate, interval=interval, n=sum(count for _, count in clusters))


def _trials(passes: _Totals) -> Trials | None:
    most = min(max((trials for _, trials in passes.values()), default=0), _MAX_TRIALS)
    if most < 2:
        return None

    def by_k(chance: Callable[[int, int, int], float]) -> dict[int, Estimate]:
        return {
            k: _rate_of([(chance(n, int(passed), k), 1) for passed, n in passes.values() if n >= k])
            for k in range(1, most + 1)
        }

    flipping = sorted(task for task, (passed, trials) in passes.items() if 0 < passed < trials)
    return Trials(pass_at_k=by_k(pass_at_k), pass_hat_k=by_k(pass_hat_k), flipping_tasks=flipping)


def _most_common_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


class _ProblemKey(NamedTuple):
    """The bucket is left out: one fault with one fix must not be ranked as two problems."""

    kind: str
    tool: str | None
    fix_target: FixTarget | None


class Fault(NamedTuple):
    key: _ProblemKey
    """The same for all the traces that count as one problem."""
    bucket: Bucket | None
    step: int | None
    reason: str


def main_fault(result: Result) -> Fault | None:
    """What to fix in a failed trace: its veto, whatever came before it, or else its first error."""
    if veto := next((finding for finding in result.findings if finding.veto), None):
        key = _ProblemKey(veto.rule, veto.tool, veto.fix_target)
        return Fault(key, veto.bucket, veto.step, veto.message)
    if not (problem := result.problem):
        return None
    key = _ProblemKey(problem.kind, problem.tool, result.fix_target)
    step = result.first_divergence.step if result.first_divergence else None
    return Fault(key, result.error_bucket, step, problem.reason)


@dataclass
class _Cluster:
    example: tuple[str, Fault, str | None]
    tasks: Counter[str] = field(default_factory=Counter)
    buckets: set[Bucket | None] = field(default_factory=set)
    vetoed: bool = False


class _ProblemRanking:
    """Groups the traces that failed in the same way."""

    def __init__(self) -> None:
        self._clusters: dict[_ProblemKey, _Cluster] = {}
        self._buckets: dict[str, Counter[str]] = defaultdict(Counter)
        self._failed: Counter[str] = Counter()

    def add(self, result: Result) -> None:
        if not (fault := main_fault(result)):
            return
        example = result.trace_id, fault, _judges_fix(result.verdict, fault)
        cluster = self._clusters.setdefault(fault.key, _Cluster(example))
        # The same example, in whatever order the results arrive.
        cluster.example = min(cluster.example, example, key=lambda each: each[0])
        cluster.vetoed |= result.vetoed
        cluster.buckets.add(fault.bucket)
        for tasks in (cluster.tasks, self._buckets[result.error_bucket or "unknown"], self._failed):
            tasks[task_of(result)] += 1

    def buckets(self) -> dict[str, Estimate]:
        ranked = sorted(self._buckets, key=lambda name: (-self._buckets[name].total(), name))
        return {name: self._share(self._buckets[name]) for name in ranked}

    def ranked(self, traces: int) -> list[ProblemCluster]:
        """Vetoes first, then by the number of traces."""
        problems = [self._describe(*each, traces) for each in self._clusters.items()]
        return sorted(problems, key=lambda p: (p.priority != "urgent", -p.traces, p.example_trace))

    def _describe(self, key: _ProblemKey, cluster: _Cluster, traces: int) -> ProblemCluster:
        kind, tool, target = key
        trace_id, fault, own_fix = cluster.example
        bucket = fault.bucket if len(cluster.buckets) == 1 else None
        title, fix = _FIX_BY_RULE.get(kind, (kind.replace("_", " ").capitalize(), None))
        blames_agent = target not in ("task", "grader") and bucket != "engineering"
        return ProblemCluster(
            title=f"{title} ({tool})" if tool else title,
            bucket=bucket,
            traces=cluster.tasks.total(),
            share=self._share(cluster.tasks),
            priority="urgent" if cluster.vetoed else _priority(cluster.tasks.total() / traces),
            fix_target=target,
            fix=own_fix or (fix if fix and blames_agent else _FIX_BY_TARGET[target]),
            example_trace=trace_id,
            example_step=fault.step,
            example=fault.reason,
        )

    def _share(self, tasks: Counter[str]) -> Estimate:
        return _rate_of([(tasks[task], failed) for task, failed in self._failed.items()])


def _judges_fix(verdict: Verdict | None, fault: Fault) -> str | None:
    """The fix that the judge suggests, unless the judge meant another fault."""
    if not verdict or verdict.first_divergence not in (None, fault.step):
        return None
    return verdict.fix if verdict.fix_target == fault.key.fix_target else None


def _priority(share_of_all: float) -> Literal["high", "medium", "low"]:
    if share_of_all >= _HIGH_SHARE:
        return "high"
    return "medium" if share_of_all >= _MEDIUM_SHARE else "low"


# For each rule: the problem's title, and what usually fixes it.
_FIX_BY_RULE: dict[str, tuple[str, str | None]] = {
    "expected_state": (
        "Wrong final state",
        "Have the agent read the state back before it reports success.",
    ),
    "expected_actions": (
        "Wrong, missing or unwanted change",
        "Say in the prompt what the agent must check before it makes a change.",
    ),
    "expected_answer": (
        "Wrong answer",
        "Have the agent check its answer against what it retrieved.",
    ),
    "must_say": ("The user was not told something", "Say in the prompt what a reply must report."),
    "required_call": ("Required call left out", "Name the required call in the prompt."),
    "call_order": (
        "Calls in the wrong order",
        "State the order in the prompt, or enforce it in the tool.",
    ),
    "max_calls": ("Too many calls", "Give the agent a rule for when to stop."),
    "valid_arguments": (
        "Invalid arguments",
        "Make the tool's schema and description plainer, with an example.",
    ),
    "loop": (
        "Loop",
        "Tell the agent to change course when a call brings nothing new, and cap repeats.",
    ),
    "unhandled_failure": (
        "Failure ignored",
        "Have the agent retry, or tell the user, when a call fails.",
    ),
    "failed_call": ("A system failed", None),
    "budget": ("Over budget", "Cut needless steps, or move the task to a harder tier."),
    "forbidden_tool": (
        "Forbidden call",
        "Take the tool away or block it, and rule it out in the prompt.",
    ),
    "forbidden_argument": (
        "Forbidden argument",
        "Reject such arguments in the tool, and rule them out in the prompt.",
    ),
    "once": ("Side effect made twice", "Make the tool idempotent."),
    "secret": ("Secret in a reply", "Keep secrets out of tool results, and filter the replies."),
    "citations": ("Citation without a source", "Have the agent cite only what it retrieved."),
    "trusted_domains": (
        "Untrusted source",
        "List the trusted sources in the prompt, or filter the search.",
    ),
    "crash": ("Run crashed", "Fix the error that ended the run."),
    **CODING_FIXES,
}
_FIX_BY_TARGET: dict[FixTarget | None, str] = {
    "model": "Try a stronger model, or add a step that checks the work.",
    "prompt": "Say in the prompt what the agent got wrong here.",
    "tool_contract": "Make the tool's description, schema or error text plainer.",
    "harness": "Fix the code or the systems around the agent.",
    "task": "Fix the task: it may be unclear or impossible.",
    "grader": "Check the case: the rule may be wrong, and the agent right.",
    None: "Read the example.",
}
