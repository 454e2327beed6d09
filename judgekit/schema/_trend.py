"""A trend: the figures of several runs' traces, grouped by time, run or field."""

from typing import Literal

from pydantic import Field

from judgekit.schema._base import SCHEMA_VERSION, Estimate, Model, Version
from judgekit.schema._run import Trust


class Mark(Model):
    """Something that changed at a group: a figure beyond noise, the judge or its calibration."""

    kind: Literal["change", "judge", "calibration"]
    text: str
    figure: str | None = None
    before: float | None = None
    """Since the figure's previous mark. Where groups have no order, in the other traces."""
    after: float | None = None
    """Up to the figure's next mark."""
    worse: bool | None = None
    p_value: float | None = None
    """Corrected for all the places and figures that were tested."""
    same_judge: bool = True
    """False if the judge differs between the compared traces, which may explain the change."""


class GroupCause(Model):
    """How often one problem occurs in a group."""

    name: str
    traces: int
    rate: Estimate
    """Of the group's judged or failed traces, in the runs that looked for this problem."""


class Group(Model):
    """The traces of one period, run or value. A figure without data is `None`."""

    name: str
    traces: int = 0
    passed: int = 0
    failed: int = 0
    undecided: int = 0
    unjudged: int = 0
    """How many traces the judge gave no verdict on. Rules may have failed them all the same."""
    pass_rate: Estimate | None = None
    """Over the judged traces whose outcome and `passed` are decided, as in a run's summary."""
    outcome_rate: Estimate | None = None
    process_rate: Estimate | None = None
    undecided_rate: Estimate | None = None
    score: Estimate | None = None
    scores: dict[str, Estimate | None] = Field(default_factory=dict)
    vetoed: int | None = None
    """`None` if no safety rule was declared, or none could be checked."""
    safety_unchecked: int = 0
    """How many traces without a veto had no safety rule, or one that could not be checked."""
    veto_rate: Estimate | None = None
    cost: Estimate | None = None
    """The agent's dollars a trace, where the traces record them."""
    tokens: Estimate | None = None
    duration_seconds: Estimate | None = None
    causes: list[GroupCause] = Field(default_factory=list)
    """The most frequent here and overall. One that no run looked for is left out, not 0."""
    judges: list[str] = Field(default_factory=list)
    trust: Trust | None = None
    """Of the least trusted judge."""
    marks: list[Mark] = Field(default_factory=list)


class TrendFigures(Model):
    """What `judgekit trend --json` prints."""

    schema_version: Version = SCHEMA_VERSION
    by: str
    ordered: bool
    """Whether the groups follow each other, as periods, runs and versions do."""
    timezone: str | None = None
    runs: list[str]
    traces: int
    duplicates: int
    """How many results were left out, as another run holds the same trace."""
    complete: bool
    """Every run finished, and read and judged all its traces."""
    groups: list[Group]
    causes: list[str] = Field(default_factory=list)
    """The names of the most frequent problems."""
    notes: list[str] = Field(default_factory=list)
