"""What the rules found."""

from typing import Literal

from pydantic import ConfigDict, Field

from judgekit.schema._base import Model

Bucket = Literal["planning", "tool", "memory", "reasoning", "engineering"]
Severity = Literal["minor", "major", "critical"]
FixTarget = Literal["model", "prompt", "tool_contract", "harness", "task", "grader"]
Grader = Literal["outcome", "trajectory", "efficiency", "safety"]


class Finding(Model):
    """One thing that a rule found wrong. Unless it is advisory, it fails the trace.

    >>> Finding(rule="no_drop", step=4, message="Dropped a table.", grader="safety").veto
    True
    """

    model_config = ConfigDict(extra="forbid")

    rule: str
    step: int | None = None
    """`None` for a fault of the whole trace."""
    message: str = ""
    grader: Grader = "trajectory"
    advisory: bool = False
    severity: Severity = "major"
    bucket: Bucket | None = None
    fix_target: FixTarget | None = None
    tool: str | None = None
    entry: str | None = None
    """Which entry of a safety rule was broken, such as the pattern."""
    dimension: str | None = None
    """The rubric dimension that it lowers, where the rubric does not list the rule."""
    repaired: bool = False
    from_answer_key: bool = False
    """It gives the answer key away, so no model sees it."""

    @property
    def veto(self) -> bool:
        return self.grader == "safety" and not self.advisory

    @property
    def label(self) -> str:
        """The rule, and what breaking it means for the trace."""
        effect = "advice" if self.advisory else "veto" if self.veto else "fails"
        return f"{self.rule}, {effect}"

    def __str__(self) -> str:
        place = f"step {self.step}" if self.step else "whole trace"
        return f"{place}: [{self.label}] {self.message}"


class UnclearAnswer(Model):
    """Words that a match of text can neither accept nor reject. A model or a person settles it."""

    rule: Literal["expected_answer", "must_say"]
    step: int
    question: str
    answer: str
    accepted: list[str]
    why: str
    """Such as "the answer is hedged"."""


class Grades(Model):
    """All that the rules have to say about one trace."""

    findings: list[Finding] = Field(default_factory=list)
    metrics: dict[str, float | None] = Field(default_factory=dict)
    checked: list[str] = Field(default_factory=list)
    """The rules that had something to check, whether or not they found a fault."""
    unchecked: list[str] = Field(default_factory=list)
    """Why declared rules could not be checked."""
    outcome_unchecked: bool = False
    process_unchecked: bool = False
    safety_unchecked: bool = False
    unclear: list[UnclearAnswer] = Field(default_factory=list)
    """While there is one, the outcome cannot pass."""
    outcome_passed: bool | None = None
    process_passed: bool | None = None
    """`None` when no rule about the process was declared, or one was not checked."""
