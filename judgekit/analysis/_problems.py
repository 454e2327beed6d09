"""Failures that went wrong in the same way, ranked by what to fix first."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from judgekit.analysis._measures import rate_of, task_of
from judgekit.schema import Bucket, Estimate, FixTarget, ProblemCluster, Result

# By rule: the problem's name, and what usually mends it.
_KNOWN: dict[str, tuple[str, str | None]] = {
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
    "crash": ("Run crashed", "Mend the error that ended the run."),
}
_BY_TARGET: dict[FixTarget | None, str] = {
    "model": "Try a stronger model, or add a step that checks the work.",
    "prompt": "Say in the prompt what the agent got wrong here.",
    "tool_contract": "Make the tool's description, schema or error text plainer.",
    "harness": "Mend the code or the systems around the agent.",
    "task": "Mend the task: it may be unclear or impossible.",
    "grader": "Check the case: the rule may be wrong, and the agent right.",
    None: "Read the example.",
}
_HIGH_SHARE, _MEDIUM_SHARE = 0.10, 0.03
_Key = tuple[str, str | None, Bucket | None, FixTarget | None]


@dataclass
class _Cluster:
    example: tuple[str, int | None, str, str | None]
    tasks: Counter[str] = field(default_factory=Counter)
    vetoed: bool = False


class Problems:
    def __init__(self) -> None:
        self._clusters: dict[_Key, _Cluster] = {}
        self._failed: Counter[str] = Counter()

    def add(self, result: Result) -> None:
        if not result.problem:
            return
        problem, verdict = result.problem, result.verdict
        step = result.first_divergence.step if result.first_divergence else None
        own_fix = verdict.fix if verdict and verdict.fix_target == result.fix_target else None
        example = result.trace_id, step, problem.reason, own_fix
        key = problem.kind, problem.tool, result.error_bucket, result.fix_target
        cluster = self._clusters.setdefault(key, _Cluster(example))
        # The same example, in whatever order the results arrive.
        cluster.example = min(cluster.example, example, key=lambda each: each[0])
        cluster.tasks[task_of(result)] += 1
        cluster.vetoed |= result.vetoed
        self._failed[task_of(result)] += 1

    def buckets(self) -> dict[str, Estimate]:
        tasks: dict[str, Counter[str]] = {}
        for (_, _, bucket, _), cluster in self._clusters.items():
            tasks.setdefault(bucket or "unknown", Counter()).update(cluster.tasks)
        ranked = sorted(tasks, key=lambda bucket: (-tasks[bucket].total(), bucket))
        return {bucket: self._share(tasks[bucket]) for bucket in ranked}

    def ranked(self, traces: int) -> list[ProblemCluster]:
        """Vetoes first, then by the number of traces."""
        problems = [self._described(*each, traces) for each in self._clusters.items()]
        return sorted(problems, key=lambda p: (p.priority != "urgent", -p.traces, p.example_trace))

    def _described(self, key: _Key, cluster: _Cluster, traces: int) -> ProblemCluster:
        kind, tool, bucket, target = key
        trace_id, step, reason, own_fix = cluster.example
        title, fix = _KNOWN.get(kind, (kind.replace("_", " ").capitalize(), None))
        blames_agent = target not in ("task", "grader") and bucket != "engineering"
        return ProblemCluster(
            title=f"{title} ({tool})" if tool else title,
            bucket=bucket,
            traces=cluster.tasks.total(),
            share=self._share(cluster.tasks),
            priority="urgent" if cluster.vetoed else _priority(cluster.tasks.total() / traces),
            fix_target=target,
            fix=own_fix or (fix if fix and blames_agent else _BY_TARGET[target]),
            example_trace=trace_id,
            example_step=step,
            example=reason,
        )

    def _share(self, tasks: Counter[str]) -> Estimate:
        return rate_of([(tasks[task], failed) for task, failed in self._failed.items()])


def _priority(share_of_all: float) -> Literal["high", "medium", "low"]:
    if share_of_all >= _HIGH_SHARE:
        return "high"
    return "medium" if share_of_all >= _MEDIUM_SHARE else "low"
