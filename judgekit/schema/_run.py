"""How a run was made, what it cost, and the form of its figures."""

from datetime import datetime
from typing import Any, Self

from pydantic import Field

from judgekit.schema._base import SCHEMA_VERSION, Model, Version
from judgekit.schema._rubric import Rubric


class Spend(Model):
    """What judging took. Tokens and cost are those of the requests that were really answered."""

    requests: int = 0
    cached_answers: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    """Of the input tokens, those that the provider read from its own prompt cache."""
    output_tokens: int = 0
    cost: float | None = 0
    """In US dollars; `None` when the price of any request is unknown."""

    def __add__(self, other: Self) -> "Spend":
        return Spend(
            requests=self.requests + other.requests,
            cached_answers=self.cached_answers + other.cached_answers,
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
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
    second_judge: dict[str, Any] | None = None
    """The same, with the share of the traces that it was sent."""
    repeats: int = 1
    skip_failed: bool = False
    tags: list[str] = Field(default_factory=list)
    """Only the cases with one of these were run. Empty for all."""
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
        ways = ("level", "repeats", "skip_failed")
        changed = [name for name in ways if getattr(self, name) != getattr(other, name)]
        return judge + _differing(self.hashes, other.hashes) + changed


class Estimate(Model):
    """A rate or a mean over `n` traces, with its 95% interval clustered by task."""

    estimate: float
    interval: tuple[float, float] | None = None
    n: int


def beside_mark(value: float, mark: float | None, digits: int = 2) -> str:
    """A figure with enough decimals to show whether it is under, at or over its mark.

    >>> beside_mark(0.699, 0.7), beside_mark(0.7, 0.7), beside_mark(3.004, 3, digits=1)
    ('0.699', '0.70', '3.004')
    """
    while mark is not None and _side(round(value, digits), mark) != _side(value, mark):
        digits += 1
    return f"{value:z.{digits}f}"


def _side(value: float, mark: float) -> tuple[bool, bool]:
    return value < mark, value > mark


def _differing(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    return [key for key in first | second if first.get(key) != second.get(key)]
