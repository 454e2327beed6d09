"""Group a run's failures into problems: by veto, by cause, or by what a rule found."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from judgekit.analysis._advice import CODING_FIXES
from judgekit.schema import (
    Bucket,
    Cause,
    Deduction,
    Estimate,
    FixTarget,
    ProblemCluster,
    QuotedExample,
    Result,
    Verdict,
    model_verdict,
)
from judgekit.stats import clustered_rate

OTHER = Cause(
    id="other",
    name="Other",
    definition="Failures that fit none of the causes.",
    fix="Read these traces one by one, as they share no fix.",
)
_HIGH_SHARE, _MEDIUM_SHARE = 0.10, 0.03
_EXAMPLES = 2


def task_of(result: Result) -> str:
    """A trace without a task is a task of its own."""
    return result.task_id or result.trace_id


def cluster_of(result: Result) -> str:
    """The trials of a task are not independent, and neither are the turns of a conversation."""
    return result.task_id or result.thread_id or result.trace_id


class _ProblemKey(NamedTuple):
    """The bucket is left out: one fault with one fix must not be ranked as two problems."""

    kind: str
    tool: str | None
    detail: str | None
    fix_target: FixTarget | None


class Fault(NamedTuple):
    key: _ProblemKey
    """The same for all the traces that count as one problem, unless they have causes."""
    bucket: Bucket | None
    step: int | None
    reason: str


def main_fault(result: Result) -> Fault | None:
    """What to fix in a failed trace: its veto, whatever came before it, or else its first error."""
    if veto := next((finding for finding in result.findings if finding.veto), None):
        key = _ProblemKey(veto.rule, veto.tool, veto.detail, veto.fix_target)
        return Fault(key, veto.bucket, veto.step, veto.message)
    if not (problem := result.problem):
        return None
    key = _ProblemKey(problem.kind, problem.tool, problem.detail, result.fix_target)
    step = result.first_divergence.step if result.first_divergence else None
    return Fault(key, result.error_bucket, step, problem.reason)


def main_deduction(result: Result) -> Deduction | None:
    """The verified deduction that best explains a failure. `None` for a veto or rules alone."""
    if result.passed is not False or result.vetoed:
        return None
    verdict = model_verdict(result)
    verified = [each for each in verdict.deductions if each.verified]
    serious = [
        each
        for each in verified
        if each.severity == "critical" or (each.severity == "major" and not each.repaired)
    ]
    # Slips explain a failure only where the model itself failed the trace.
    by_model = verdict.goal_met is False or result.judge_process_passed is False
    root = verdict.root_causes[0].step if verdict.root_causes else verdict.first_divergence
    return min(
        serious or (verified if by_model else []),
        key=lambda each: (each.step != root, each.severity != "critical", each.step),
        default=None,
    )


@dataclass
class _Cluster:
    example: tuple[str, Fault]
    judges_fix: str | None
    """The fix that the judge suggests for every one of the traces, if there is one."""
    trace_ids: list[str] = field(default_factory=list)
    tasks: Counter[str] = field(default_factory=Counter)
    buckets: set[Bucket | None] = field(default_factory=set)
    quotes: dict[str, QuotedExample] = field(default_factory=dict)
    """By task."""
    spare_quotes: list[QuotedExample] = field(default_factory=list)
    vetoed: bool = False

    def add_quote(self, task: str, quote: QuotedExample) -> None:
        """Keeps the best of the best tasks, and the best of all in case there is only one task."""
        self.quotes[task] = min(quote, self.quotes.get(task, quote), key=_quote_rank)
        by_rank = sorted(self.quotes.items(), key=lambda item: _quote_rank(item[1]))
        self.quotes = dict(by_rank[:_EXAMPLES])
        self.spare_quotes = sorted([*self.spare_quotes, quote], key=_quote_rank)[:_EXAMPLES]

    @property
    def examples(self) -> list[QuotedExample]:
        return [*self.quotes.values()] if len(self.quotes) == _EXAMPLES else self.spare_quotes


def _quote_rank(example: QuotedExample) -> tuple[bool, str]:
    """A quote of a few words says little outside its step."""
    return len(example.quote) < 30, example.trace_id


class ProblemRanking:
    """Takes results in any order. `causes` gives the cause of each trace that has one, by id."""

    def __init__(self, causes: Mapping[str, Cause] | None = None) -> None:
        self._causes = causes or {}
        self._clusters: dict[_ProblemKey | Cause, _Cluster] = {}
        self._buckets: dict[str, Counter[str]] = defaultdict(Counter)
        self._failed: Counter[str] = Counter()

    def add(self, result: Result) -> None:
        if not (fault := main_fault(result)):
            return
        trace_id, task, cause = result.trace_id, task_of(result), self._causes.get(result.trace_id)
        example, fix = (trace_id, fault), _judges_fix(result.verdict, fault)
        cluster = self._clusters.setdefault(cause or fault.key, _Cluster(example, fix))
        cluster.example = min(cluster.example, example, key=lambda each: each[0])
        cluster.judges_fix = fix if fix == cluster.judges_fix else None
        cluster.trace_ids.append(trace_id)
        cluster.vetoed |= result.vetoed
        cluster.buckets.add(fault.bucket)
        if cause and (deduction := main_deduction(result)):
            fields = deduction.model_dump(include={"step", "quote", "reason"})
            cluster.add_quote(task, QuotedExample(trace_id=trace_id, **fields))
        for tasks in (cluster.tasks, self._buckets[result.error_bucket or "unknown"], self._failed):
            tasks[task] += 1

    def buckets(self) -> dict[str, Estimate]:
        ranked = sorted(self._buckets, key=lambda name: (-self._buckets[name].total(), name))
        return {name: self._share(self._buckets[name]) for name in ranked}

    def ranked(self, traces: int) -> list[ProblemCluster]:
        """Vetoes first, then by the number of traces. What fits no cause comes last."""
        return sorted(
            (self._describe(*each, traces) for each in self._clusters.items()),
            key=lambda p: (p.priority != "urgent", p.cause == OTHER.id, -p.traces, p.example_trace),
        )

    def _describe(self, key: _ProblemKey | Cause, cluster: _Cluster, traces: int) -> ProblemCluster:
        (trace_id, fault), size = cluster.example, len(cluster.trace_ids)
        bucket = fault.bucket if len(cluster.buckets) == 1 else None
        title, fix = _title_and_fix(fault.key, bucket)
        problem = ProblemCluster(
            title=title,
            bucket=bucket,
            traces=size,
            trace_ids=sorted(cluster.trace_ids),
            share=self._share(cluster.tasks),
            priority="urgent" if cluster.vetoed else _priority(size / traces),
            fix_target=key.fix_target,
            fix=cluster.judges_fix or fix,
            example_trace=trace_id,
            example_step=fault.step,
            example=fault.reason,
        )
        return _as_cause(problem, key, cluster.examples) if isinstance(key, Cause) else problem

    def _share(self, tasks: Counter[str]) -> Estimate:
        rate, interval = clustered_rate([(tasks[task], n) for task, n in self._failed.items()])
        return Estimate(estimate=rate, interval=interval, n=self._failed.total())


def _as_cause(
    problem: ProblemCluster, cause: Cause, examples: list[QuotedExample]
) -> ProblemCluster:
    update = {
        "title": cause.name,
        "cause": cause.id,
        "definition": cause.definition,
        "fix": cause.fix or _FIX_BY_TARGET[cause.fix_target],
        "priority": "low" if cause == OTHER else problem.priority,
        "examples": examples,
        "example_trace": examples[0].trace_id,
        "example_step": examples[0].step,
        "example": examples[0].reason,
    }
    return problem.model_copy(update=update)


def _title_and_fix(key: _ProblemKey, bucket: Bucket | None) -> tuple[str, str]:
    kind, tool, detail, target = key
    way, _, argument = (detail or "").partition(" ")
    title, fix = _FIX_BY_RULE.get(kind, (kind.replace("_", " ").capitalize(), None))
    if kind == "expected_actions" and way in _FIX_BY_DETAIL:
        title, fix = (text.format(argument) for text in _FIX_BY_DETAIL[way])
    elif detail:
        title += f": {detail}"
    blames_agent = target not in ("task", "grader") and bucket != "engineering"
    return (
        f"{title} ({tool})" if tool else title,
        fix if fix and blames_agent else _FIX_BY_TARGET[target],
    )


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
# The same for each way of breaking `expected_actions`, by the first word of the finding's detail.
_FIX_BY_DETAIL = {
    "missing": (
        "Missing change",
        "Say in the prompt when this change is due, and have the agent check that every request "
        "is met before it ends or hands over.",
    ),
    "failed": (
        "Change tried, but never made",
        "Have the agent read the tool's error, correct the call and try again.",
    ),
    "unwanted": (
        "Unwanted change",
        "Say in the prompt when this change is not allowed, or have the tool refuse it then.",
    ),
    "wrong": (
        "Wrong argument {}",
        "Say in the tool's description how to choose {}, and have the agent check it against the "
        "request before the call.",
    ),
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
