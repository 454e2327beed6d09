"""What a run stores beside its results: how it was made, and what it came to."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field

from judgekit.schema._base import SCHEMA_VERSION, Model, Version
from judgekit.schema._finding import Bucket, FixTarget
from judgekit.schema._rubric import Rubric
from judgekit.schema._trace import Notice


class Spend(Model):
    """What judging took. Tokens and cost are those of the requests that were really answered."""

    requests: int = 0
    cached_answers: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0
    """In US dollars; `None` when the price of any request is unknown."""

    def __add__(self, other: Self) -> "Spend":
        return Spend(
            requests=self.requests + other.requests,
            cached_answers=self.cached_answers + other.cached_answers,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost=None if self.cost is None or other.cost is None else self.cost + other.cost,
        )


class Manifest(Model):
    """How a run was made."""

    schema_version: Version = SCHEMA_VERSION
    package_version: str
    created_at: datetime
    sources: list[str] = Field(default_factory=list)
    judge: dict[str, Any]
    """The judge's name and settings, with the hash of its prompts."""
    level: str = "trace"
    rubric: Rubric
    hashes: dict[str, str]
    """Of the rubric, the suite and the cases."""
    agents: list[str] = Field(default_factory=list)
    """The agents' names and versions, where the traces give them."""
    agent_models: list[str] = Field(default_factory=list)

    def differences(self, other: Self) -> list[str]:
        """The settings in which two runs differ, by name."""
        if self.judge["name"] != other.judge["name"]:
            judge = [f"judge ({self.judge['name']} and {other.judge['name']})"]
        else:
            judge = [f"judge's {key}" for key in _differing(self.judge, other.judge)]
        return (
            judge + _differing(self.hashes, other.hashes) + ["level"] * (self.level != other.level)
        )


class Estimate(Model):
    """A rate or a mean over `n` traces, with its 95% interval clustered by task."""

    estimate: float
    interval: tuple[float, float] | None = None
    n: int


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


class Summary(Model):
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
    needs_review: int
    errors: dict[str, int]
    """Why traces went unjudged, and how many for each cause."""
    unchecked: dict[str, int]
    """Why declared rules could not be checked, and on how many traces."""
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
    spend: Spend = Field(default_factory=Spend)
    gaps: list[str] = Field(default_factory=list)
    """What could not be judged for lack of a model, cases or rules, each with the next step."""
    notes: list[str] = Field(default_factory=list)
    notices: list[Notice] = Field(default_factory=list)

    @property
    def complete(self) -> bool:
        """Every record was read, and every trace judged."""
        return self.judged == self.traces and not any(n.unreadable for n in self.notices)


def _differing(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    return [key for key in first | second if first.get(key) != second.get(key)]
