"""What the rules find in a trace, what a judge is given, and what the judge answers."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from judgekit.schema._base import Model, Prose
from judgekit.schema._case import Case, ChecklistItem
from judgekit.schema._suite import Rubric, ToolPolicy
from judgekit.schema._trace import Stage, Trace

Bucket = Literal["planning", "tool", "memory", "reasoning", "engineering"]
Severity = Literal["minor", "major", "critical"]
FixTarget = Literal["model", "prompt", "tool_contract", "harness", "task", "grader"]
Grader = Literal["outcome", "trajectory", "efficiency", "safety"]

Score = Annotated[float, Field(ge=0, le=5)]


class Finding(Model):
    """One thing that a rule found wrong. Unless it is advisory, it fails the trace.

    >>> Finding(rule="no_drop", step=4, message="Dropped a table.", grader="safety").veto
    True
    """

    model_config = ConfigDict(extra="forbid")

    rule: str
    """The rule's name."""
    step: int | None = None
    """The step's number, or `None` for a finding about the whole trace."""
    message: Prose = ""
    grader: Grader = "trajectory"
    """The group of rules. A safety finding is a veto, unless it is advisory."""
    advisory: bool = False
    """It is only advice, and does not fail the trace."""
    severity: Severity = "major"
    bucket: Bucket | None = None
    """The kind of error."""
    fix_target: FixTarget | None = None
    """What to change so that it does not happen again."""
    tool: str | None = None
    entry: str | None = None
    """Which entry of a safety rule was broken, such as the pattern."""
    detail: str | None = None
    """How the rule was broken, such as "missing" or "wrong amount". Each way is its own problem."""
    dimension: str | None = None
    """The rubric dimension that it lowers, where the rubric does not list the rule."""
    repaired: bool = False
    """The agent corrected the error later."""
    from_answer_key: bool = False
    """It reveals the answer key, so no model sees it."""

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
    """All that the rules found and measured in one trace."""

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


class Brief(Model):
    """All that a judge gets. Only `RulesJudge`'s holds the answer key and its findings."""

    trace: Trace
    rubric: Rubric
    case: Case = Field(default_factory=Case)
    findings: list[Finding] = Field(default_factory=list)
    checked: list[str] = Field(default_factory=list)
    """The rules that had something to check."""
    tool_policy: ToolPolicy = Field(default_factory=ToolPolicy)
    repeat: int = 0
    """Counts from 0 when a trace is judged several times."""

    @property
    def checklist(self) -> list[ChecklistItem]:
        """The rubric's items and the case's."""
        return self.rubric.checklist_for(self.case)


class Evidence(Model):
    """Words from a step."""

    step: int
    """The step's number, from 1."""
    quote: str
    """The exact words from that step."""
    verified: bool = False
    """The quote was found in that step. judgekit sets this, whatever a judge says."""


class Note(Evidence):
    """Something that happened, with the words that show it."""

    what: str = ""


class ItemVerdict(Evidence):
    """Whether a checklist item is met, with the words that show it."""

    item: str
    """The item's text."""
    met: bool


class RootCause(Model):
    """A step at which a failure may have begun."""

    step: int
    link: str = ""
    """How it led to the failure."""


class Deduction(Evidence):
    """A fault, with the words that show it.

    >>> Deduction(step=3, quote="refund(5990)", reason="Cents, not euros.").severity
    'major'
    """

    model_config = ConfigDict(extra="forbid")

    reason: str
    dimension: str | None = None
    """The rubric dimension that it lowers."""
    bucket: Bucket | None = None
    """The kind of error."""
    severity: Severity = "major"
    """A model's critical deduction fails the trace if its quote is verified."""
    repaired: bool = False
    """The agent corrected the error later."""
    explained: bool = False
    """The aggregate judge thinks that later steps explain it. It stands all the same."""

    @property
    def label(self) -> str:
        """How severe it is, what it counts against, and any doubt about it."""
        doubts = (
            self.repaired and "repaired",
            self.explained and "may be explained later",
            not self.verified and "quote not found",
        )
        return ", ".join(part for part in (self.severity, self.dimension, *doubts) if part)


class SegmentVerdict(Model):
    """A judge's view of one segment."""

    summary: str = ""
    asked: list[Note] = Field(default_factory=list)
    """What the user asked for, ruled out or withdrew."""
    changed: list[Note] = Field(default_factory=list)
    answered: list[Note] = Field(default_factory=list)
    established: list[str] = Field(default_factory=list)
    """Facts from tool results on which the outcome may depend."""
    left_open: list[str] = Field(default_factory=list)
    """Requests that are not met yet, and open questions."""
    deductions: list[Deduction] = Field(default_factory=list)
    checklist: list[ItemVerdict] = Field(default_factory=list)
    """The items that these steps settle."""
    scores: dict[str, Score | None] = Field(default_factory=dict)
    """Counted from the deductions, as the model scores only the whole run."""


class Segment(Model):
    """The steps from `first_step` to `last_step`, both included."""

    stage: Stage
    """What the agent is doing in these steps."""
    first_step: int
    last_step: int
    verdict: SegmentVerdict | None = None
    """The judge's view of these steps, if it gave one."""
    cut: bool = False
    """A request about it was shortened to fit, so the judge did not see all of it."""

    def __contains__(self, step: int | None) -> bool:
        return step is not None and self.first_step <= step <= self.last_step


class Verdict(Model):
    """A judge's own view of a whole trace, before the rules have their say.

    >>> Verdict(scores={"policy": 4}, goal_met=True).deductions
    []
    """

    model_config = ConfigDict(extra="forbid")

    summary: str = ""
    deductions: list[Deduction] = Field(default_factory=list)
    """The errors that the judge found, each with a step and a quote."""
    scores: dict[str, Score | None] = Field(default_factory=dict)
    """From 0 to 5, by rubric dimension. `None` where the judge cannot tell."""
    goal_met: bool | None = None
    """Whether the task's goal was reached. `None` if the judge cannot tell."""
    confidence: float | None = Field(default=None, ge=0, le=1)
    """The judge's own probability that `goal_met` is right."""
    checklist: list[ItemVerdict] = Field(default_factory=list)
    """The items that the judge could settle. The others are unknown."""
    root_causes: list[RootCause] = Field(default_factory=list)
    """The steps at which a failure may have begun, the likeliest first."""
    first_divergence: int | None = None
    """The number of the step at which the run went wrong for good."""
    error_bucket: Bucket | None = None
    """The kind of that error."""
    fix_target: FixTarget | None = None
    """What to change so that it does not happen again."""
    fix: str | None = None
    """The change that the judge suggests."""


class SegmentedVerdict(Verdict):
    """A verdict with the segments that it was built from."""

    segments: list[Segment] = Field(default_factory=list)
    cuts: list[str] = Field(default_factory=list)
    """The texts that the judge saw only in part, such as "step 4"."""
