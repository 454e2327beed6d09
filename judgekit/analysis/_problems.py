"""Failures that went wrong in the same way, ranked by what to fix first."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from judgekit.analysis._fixes import BY_RULE, BY_TARGET
from judgekit.analysis._measures import rate_of, task_of
from judgekit.schema import Bucket, Estimate, FixTarget, ProblemCluster, Result, Verdict

_HIGH_SHARE, _MEDIUM_SHARE = 0.10, 0.03


class _Key(NamedTuple):
    """The bucket is no part of it: one fault with one cure must not be ranked as two."""

    kind: str
    tool: str | None
    fix_target: FixTarget | None


class Fault(NamedTuple):
    key: _Key
    """The same for all the traces that count as one problem."""
    bucket: Bucket | None
    step: int | None
    reason: str


def main_fault(result: Result) -> Fault | None:
    """What to fix in a failed trace: its veto, whatever came before it, or else its first error."""
    if veto := next((finding for finding in result.findings if finding.veto), None):
        key = _Key(veto.rule, veto.tool, veto.fix_target)
        return Fault(key, veto.bucket, veto.step, veto.message)
    if not (problem := result.problem):
        return None
    key = _Key(problem.kind, problem.tool, result.fix_target)
    step = result.first_divergence.step if result.first_divergence else None
    return Fault(key, result.error_bucket, step, problem.reason)


@dataclass
class _Cluster:
    example: tuple[str, Fault, str | None]
    tasks: Counter[str] = field(default_factory=Counter)
    buckets: set[Bucket | None] = field(default_factory=set)
    vetoed: bool = False


class Problems:
    def __init__(self) -> None:
        self._clusters: dict[_Key, _Cluster] = {}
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
        problems = [self._described(*each, traces) for each in self._clusters.items()]
        return sorted(problems, key=lambda p: (p.priority != "urgent", -p.traces, p.example_trace))

    def _described(self, key: _Key, cluster: _Cluster, traces: int) -> ProblemCluster:
        kind, tool, target = key
        trace_id, fault, own_fix = cluster.example
        bucket = fault.bucket if len(cluster.buckets) == 1 else None
        title, fix = BY_RULE.get(kind, (kind.replace("_", " ").capitalize(), None))
        blames_agent = target not in ("task", "grader") and bucket != "engineering"
        return ProblemCluster(
            title=f"{title} ({tool})" if tool else title,
            bucket=bucket,
            traces=cluster.tasks.total(),
            share=self._share(cluster.tasks),
            priority="urgent" if cluster.vetoed else _priority(cluster.tasks.total() / traces),
            fix_target=target,
            fix=own_fix or (fix if fix and blames_agent else BY_TARGET[target]),
            example_trace=trace_id,
            example_step=fault.step,
            example=fault.reason,
        )

    def _share(self, tasks: Counter[str]) -> Estimate:
        return rate_of([(tasks[task], failed) for task, failed in self._failed.items()])


def _judges_fix(verdict: Verdict | None, fault: Fault) -> str | None:
    """Unless the judge meant another fault."""
    if not verdict or verdict.first_divergence not in (None, fault.step):
        return None
    return verdict.fix if verdict.fix_target == fault.key.fix_target else None


def _priority(share_of_all: float) -> Literal["high", "medium", "low"]:
    if share_of_all >= _HIGH_SHARE:
        return "high"
    return "medium" if share_of_all >= _MEDIUM_SHARE else "low"
