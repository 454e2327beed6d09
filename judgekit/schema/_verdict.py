"""What a judge is given, and what it answers."""

from typing import Annotated

from pydantic import ConfigDict, Field

from judgekit.schema._base import Model
from judgekit.schema._case import Case
from judgekit.schema._finding import Bucket, Finding, FixTarget, Severity
from judgekit.schema._rubric import Rubric
from judgekit.schema._suite import ToolPolicy
from judgekit.schema._trace import Stage, Trace

Score = Annotated[float, Field(ge=0, le=5)]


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


class Evidence(Model):
    """Words from a step."""

    step: int
    quote: str
    verified: bool = False
    """The quote was found in that step. judgekit sets this, whatever a judge says."""


class Note(Evidence):
    """Something that happened, with the words that show it."""

    what: str


class Deduction(Evidence):
    """A fault, with the words that show it.

    >>> Deduction(step=3, quote="refund(5990)", reason="Cents, not euros.").severity
    'major'
    """

    model_config = ConfigDict(extra="forbid")

    reason: str
    dimension: str | None = None
    bucket: Bucket | None = None
    severity: Severity = "major"
    repaired: bool = False

    @property
    def label(self) -> str:
        """How grave it is, what it counts against, and any doubt about it."""
        doubts = (self.repaired and "repaired", not self.verified and "quote not found")
        return ", ".join(part for part in (self.severity, self.dimension, *doubts) if part)


class SegmentVerdict(Model):
    """A judge's view of one segment."""

    summary: str = ""
    asked: list[Note] = Field(default_factory=list)
    changed: list[Note] = Field(default_factory=list)
    answered: list[Note] = Field(default_factory=list)
    established: list[str] = Field(default_factory=list)
    left_open: list[str] = Field(default_factory=list)
    deductions: list[Deduction] = Field(default_factory=list)
    scores: dict[str, Score | None] = Field(default_factory=dict)


class Segment(Model):
    """The steps from `first_step` to `last_step`, both included."""

    stage: Stage
    first_step: int
    last_step: int
    verdict: SegmentVerdict | None = None
    cut: bool = False
    """A request about it had to be cut to fit, so the judge did not see all that it should."""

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
    scores: dict[str, Score | None] = Field(default_factory=dict)
    goal_met: bool | None = None
    first_divergence: int | None = None
    """The number of the earliest step with an error that was not repaired."""
    error_bucket: Bucket | None = None
    fix_target: FixTarget | None = None
    fix: str | None = None


class SegmentedVerdict(Verdict):
    """A verdict with the segments that it was built from."""

    segments: list[Segment] = Field(default_factory=list)
    cuts: list[str] = Field(default_factory=list)
    """The texts that the judge saw only in part, such as "step 4"."""
