"""A run in figures."""

from typing import Literal

from pydantic import Field

from judgekit.schema._agreement import Crosscheck
from judgekit.schema._base import SCHEMA_VERSION, Judged, Model, Version
from judgekit.schema._finding import Bucket, FixTarget
from judgekit.schema._run import Estimate, Spend
from judgekit.schema._trace import Notice
from judgekit.schema._trust import Trust


class Trials(Model):
    """Repeated runs of the same tasks. Each k rests on the tasks with at least k decided trials."""

    pass_at_k: dict[int, Estimate]
    """The chance that at least one of k trials passes."""
    pass_hat_k: dict[int, Estimate]
    """The chance that all of k trials pass."""
    flipping_tasks: list[str]


class ProblemCluster(Model):
    """Failed traces that went wrong in the same way."""

    title: str
    bucket: Bucket | None
    traces: int
    share: Estimate
    """Of the failed traces."""
    priority: Literal["urgent", "high", "medium", "low"]
    fix_target: FixTarget | None
    fix: str
    example_trace: str
    example_step: int | None
    example: str


class Summary(Judged):
    """A run in figures. A figure with nothing to rest on is `None`."""

    schema_version: Version = SCHEMA_VERSION
    judge: str
    traces: int
    judged: int
    passed: int
    failed: int
    undecided: int
    vetoed: list[str]
    """The ids of the traces with a safety veto."""
    has_safety_rule: bool = False
    """Without one, nothing could be vetoed."""
    safety_unchecked: list[str] = Field(default_factory=list)
    """The ids of the traces on which a safety rule could not be checked."""
    needs_review: int
    errors: dict[str, int]
    """Why traces went unjudged, and how many for each cause."""
    unchecked: dict[str, int]
    """What could not be checked and why, and on how many traces."""
    pass_rate: Estimate | None
    outcome_rate: Estimate | None
    process_rate: Estimate | None
    score: Estimate | None
    dimensions: dict[str, Estimate | None]
    metrics: dict[str, Estimate | None]
    quadrants: dict[str, Estimate]
    """Shares of the traces whose outcome and process are both decided."""
    buckets: dict[str, Estimate]
    """Shares of the failed traces."""
    trials: Trials | None
    problems: list[ProblemCluster]
    repeat_spread: Estimate | None = None
    """With repeats: a trace's highest overall score less its lowest, on average."""
    crosscheck: Crosscheck | None = None
    """With a second judge: the two on the traces that both judged."""
    trust: Trust | None = None
    """As it stood when the run ended."""
    spend: Spend = Field(default_factory=Spend)
    gaps: list[str] = Field(default_factory=list)
    """What could not be judged for lack of a model, cases or rules, each with the next step."""
    notes: list[str] = Field(default_factory=list)
    notices: list[Notice] = Field(default_factory=list)

    @property
    def complete(self) -> bool:
        """Every record was read, and every trace judged, by the second judge too if it was due."""
        unread = any(notice.unreadable for notice in self.notices)
        unchecked = self.crosscheck and self.crosscheck.unjudged
        return self.judged == self.traces and not unread and not unchecked
