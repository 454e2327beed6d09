"""How a run was made, what it cost, and the form of its figures."""

from datetime import datetime
from typing import Any, Self

from pydantic import Field

from judgekit.schema._base import SCHEMA_VERSION, Judged, Model, Version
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


class Manifest(Judged):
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
    suite_hashes: dict[str, str] | None = None
    """Of each key that the suite sets, to tell what changed in it."""
    code_hashes: dict[str, str] = Field(default_factory=dict)
    """Of the code of each grader and of `read_state`."""
    judge_code_hash: str | None = None
    """Of a judge that the user wrote."""
    case_hashes: dict[str, list[str]] = Field(default_factory=dict)
    """By task, of the cases that its traces were held to."""
    agents: list[str] = Field(default_factory=list)
    """The agents' names and versions, where the traces give them."""
    agent_models: list[str] = Field(default_factory=list)

    def differences(self, other: Self) -> list[str]:
        """The settings in which two runs differ, by name."""
        if self.judge["name"] != other.judge["name"]:
            judge = [f"judge ({self.judge['name']} and {other.judge['name']})"]
        else:
            judge = [f"judge's {key}" for key in differing(self.judge, other.judge)]
        ways = ("level", "repeats", "skip_failed")
        changed = [name for name in ways if getattr(self, name) != getattr(other, name)]
        # The suite's hash covers which graders there are, and 1.0.0 did not hash their code.
        code = [
            key for key, own in self.code_hashes.items() if other.code_hashes.get(key, own) != own
        ]
        return judge + differing(self.hashes, other.hashes) + code + changed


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


def differing(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    return [key for key in first | second if first.get(key) != second.get(key)]
