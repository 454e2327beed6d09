"""A baseline: all that the gate needs of a run, and nothing that a trace says."""

from datetime import datetime
from statistics import fmean
from typing import Self

from pydantic import Field, FiniteFloat, PositiveInt, model_validator

from judgekit.schema._base import SCHEMA_VERSION, Model, Version


class Acceptance(Model):
    """A person's decision to make a run the baseline."""

    reason: str
    by: str
    at: datetime
    verdict: str
    overruled: list[str] = Field(default_factory=list)
    """What the gate held against the run."""


class BaselineTask(Model):
    """A task's judged trials."""

    case_hash: str | None = None
    tags: list[str] = Field(default_factory=list)
    trials: int = Field(ge=0)
    values: dict[str, list[FiniteFloat | None]] = Field(default_factory=dict)
    """By metric, a value for each trial."""
    copies: list[PositiveInt] = Field(default_factory=list)
    """How many trials in a row are the same trace. If empty, those with the same values may be."""
    vetoes: dict[str, int] = Field(default_factory=dict)
    """By safety rule and tool, the trials that broke it."""
    entries: dict[str, dict[str, int]] = Field(default_factory=dict)
    """The same, and then by a hash of the rule's entry, which is "" where that is not known."""
    unchecked: int = 0
    """The trials that are undecided because something could not be checked."""

    @model_validator(mode="after")
    def _a_value_for_each_trial(self) -> Self:
        for name, values in self.values.items():
            if len(values) != self.trials:
                raise ValueError(f"{name} has {len(values)} values, but trials is {self.trials}.")
        if self.copies and sum(self.copies) != self.trials:
            raise ValueError(f"copies add up to {sum(self.copies)}, but trials is {self.trials}.")
        return self

    def column(self, metric: str) -> list[float | None]:
        return self.values.get(metric) or [None] * self.trials

    def known(self, metric: str) -> list[float]:
        return [value for value in self.values.get(metric, ()) if value is not None]

    def mean(self, metric: str) -> float | None:
        return fmean(known) if (known := self.known(metric)) else None


class Baseline(Model):
    schema_version: Version = SCHEMA_VERSION
    package_version: str
    judge: str
    rubric: str
    settings: dict[str, str]
    """A hash of each setting that two runs must share, by name."""
    metrics: list[str]
    accepted: list[Acceptance] = Field(default_factory=list)
    """Oldest first."""
    tasks: dict[str, BaselineTask]
