"""A probe: how many planted faults a judge catches, and how many harmless changes sway it."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from judgekit.schema._base import SCHEMA_VERSION, Estimate, Model, Version
from judgekit.schema._run import Spend
from judgekit.schema._trace import Notice

Position = Literal["early", "middle", "late"]
ProbeOutcome = Literal["caught", "noticed", "elsewhere", "missed", "held", "flipped", "unjudged"]


class ChangedCopy(Model):
    """A copy of a trace with one change, and what the judge made of it."""

    id: str
    source: str
    """The id of the trace that it is a copy of."""
    task: str
    kind: str
    change: str
    """What was changed, in a sentence."""
    steps: list[int] = Field(default_factory=list)
    """Where the fault was planted, then the steps at which it shows. Empty if it is harmless."""
    position: Position | None = None
    """The third of the trace that holds the fault."""
    outcome: ProbeOutcome = "unjudged"
    """A fault is `caught` if the judge fails the copy and names the step. If it only names the
    step, the fault is `noticed`, and if it only fails the copy, it did so `elsewhere`."""


class Probe(Model):
    """What `probe` measured. It is no calibration: planted faults are easier than natural ones."""

    schema_version: Version = SCHEMA_VERSION
    judge: str
    status: Literal["passed", "failed", "inconclusive"]
    why: str
    mark: float
    caught: Estimate | None
    """The share of the planted faults that the judge caught."""
    faults: dict[str, Estimate]
    """That share by kind of fault. A kind that was not measured is left out."""
    positions: dict[Position, Estimate]
    """That share by the third of the trace that holds the fault."""
    harmless: dict[str, Estimate]
    """By kind of harmless change, the share of the decisions that it flipped."""
    skipped: dict[str, int]
    """By kind, the number of traces that had no place for it."""
    originals: dict[str, int]
    """How many unchanged traces the judge passed, failed, left undecided or left unjudged."""
    errors: dict[str, int]
    """Why traces and copies got no verdict, and how many for each cause."""
    copies: list[ChangedCopy]
    seed: int
    spend: Spend
    """The requests, tokens and cost of the latest command."""
    paid: Spend
    """The same for all commands that made this probe, without answers from the cache."""
    cost_per_trace: float | None
    """Dollars to judge one trace, at what was paid for a request."""
    by_batch: bool = False
    """It was paid for at the price of batch files."""
    requests: dict[str, int] = Field(default_factory=dict)
    """The batch files to submit, and how many requests each holds."""
    notes: list[str] = Field(default_factory=list)
    notices: list[Notice] = Field(default_factory=list)
    identity: dict[str, Any]
    """The judge, with its prompts and rubric."""
    created_at: datetime

    def __bool__(self) -> bool:
        """So that `assert probe` means that it passed."""
        return self.status == "passed"

    def __str__(self) -> str:
        return f"Probe of {self.judge} {self.status}: {self.why}"

    def __repr__(self) -> str:
        return f"<{self}>"
