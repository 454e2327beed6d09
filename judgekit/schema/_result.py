"""A result: the decision on one trace, with everything that it rests on."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field, computed_field

from judgekit.schema._base import RULES_JUDGE, SCHEMA_VERSION, Model, Text, Version
from judgekit.schema._case import Case
from judgekit.schema._fields import Metadata
from judgekit.schema._text import display_html, shorten
from judgekit.schema._trace import Agent, Trial
from judgekit.schema._verdict import Bucket, Finding, FixTarget, RootCause, Segment, Verdict

Status = Literal["ok", "error", "pending"]
Quadrant = Literal["sound", "good_process_wrong_answer", "lucky_pass", "failed_throughout"]
_COLUMNS = ("step", "by", "kind", "reason", "quote")
_REWARDS = {False: (0.1, 0.4), True: (0.6, 1.0)}
_DECISIONS = {True: "passed", False: "failed", None: "undecided"}


class Divergence(Model):
    """The earliest error that was not repaired."""

    step: int
    source_id: str | None = None
    agent: str | None = None


class Problem(Model):
    """What went wrong at the first divergence. Failures are clustered on this."""

    kind: str
    """The rule that found it, or the rubric dimension that a model deducted from."""
    tool: str | None = None
    detail: str | None = None
    """How the rule was broken, such as "missing" or "wrong amount"."""
    reason: str


class ItemResult(Model):
    """The decision on one checklist item."""

    item: str
    required: bool = True
    met: bool | None = None
    """`None` if it is unknown. True or false only with a quote that was found in its step."""
    step: int | None = None
    quote: str | None = None

    @property
    def label(self) -> str:
        word = {True: "met", False: "not met", None: "unknown"}[self.met]
        return word if self.required else f"{word}, optional"


class Repeats(Model):
    """How much the scores varied when the judge judged one trace several times."""

    scores: list[float | None]
    """The overall score of each repeat."""
    spread: dict[str, float]
    """The highest score minus the lowest: overall, as `score`, and for each dimension."""
    decisions_differ: bool


class Result(Model):
    """The decision on one trace. `None` always means unknown, never a failure or a zero.

    >>> print(Result(trace_id="t1", judge="rules", passed=True, outcome_passed=True).explain())
    Trace t1 passed (outcome passed, process undecided), judged by rules.
    """

    schema_version: Version = SCHEMA_VERSION
    trace_id: Text
    id_generated: bool = False
    """The id comes from the record's position, so it pairs with no other run's trace."""
    task_id: Text | None = None
    trial: Trial | None = None
    thread_id: Text | None = None
    tags: list[str] = Field(default_factory=list)
    started_at: datetime | None = None
    """When the trace started."""
    agent: Agent = Field(default_factory=Agent)
    """The agent's name, version and model, without its settings."""
    metadata: Metadata = Field(default_factory=dict)
    """Up to 50 short values of the trace's metadata, by dotted path, and no answer key."""
    case: Case | None = None
    """The case that the trace was judged against, redacted, for the people who review it."""
    case_hash: str | None = None
    """Tells the gate when the task's case has changed."""
    judge: str
    """The name of the judge, or "rules"."""
    aligned_on: bool = False
    """The guidelines came from this trace or task, so `calibrate` leaves it out."""
    status: Status = "ok"
    """`error` if the judge failed, and `pending` while its answer is still to come."""
    error: str | None = None
    """Why the judge gave no verdict."""
    passed: bool | None = None
    """False if the outcome or the process failed. True if the outcome passed, the judge answered
    and nothing is `unchecked`."""
    outcome_passed: bool | None = None
    """Whether the agent reached the right answer or final state."""
    process_passed: bool | None = None
    """Whether the agent worked in an acceptable way, by the rules and the model together."""
    judge_process_passed: bool | None = None
    """The process as the model alone saw it, without the rules."""
    outcome_decided_by: Literal["rules", "judge"] | None = None
    reasons: list[str] = Field(default_factory=list)
    """Why the trace failed or is undecided, in short."""
    score: float | None = None
    """The weighted mean of the `scores` that are known."""
    scores: dict[str, float | None] = Field(default_factory=dict)
    """From 0 to 5, by rubric dimension."""
    confidence: float | None = None
    """From 0 to 1: how sure the model is of its own view of the outcome, `verdict.goal_met`."""
    checklist: list[ItemResult] = Field(default_factory=list)
    """Each item of the rubric's checklist and the case's."""
    root_causes: list[RootCause] = Field(default_factory=list)
    """In a failed trace, up to three steps at which the model thinks that it began, best first."""
    first_divergence: Divergence | None = None
    """In a failed trace, the earliest error that was not repaired."""
    error_bucket: Bucket | None = None
    """The kind of that error."""
    fix_target: FixTarget | None = None
    """What to change so that it does not happen again."""
    problem: Problem | None = None
    """What went wrong. The summary groups failures by it."""
    quadrant: Quadrant | None = None
    """Outcome and process in one word, where both are decided."""
    metrics: dict[str, float | None] = Field(default_factory=dict)
    """What the rules measured, by name."""
    findings: list[Finding] = Field(default_factory=list)
    """What the rules found wrong, including advice."""
    unchecked: list[str] = Field(default_factory=list)
    """Why a rule, an answer or a part of the trace was not checked. Such a trace cannot pass."""
    safety_unchecked: bool = False
    """A safety rule could not be checked, so the lack of a veto proves nothing."""
    notes: list[str] = Field(default_factory=list)
    """Why a model accepted an answer that the rules found unclear."""
    segments: list[Segment] = Field(default_factory=list)
    """The stages into which the trace was divided for judging."""
    verdict: Verdict | None = None
    """The judge's own view, before the rules are applied."""
    needs_review: bool = False
    """A person should look at it, for the `review_reasons`."""
    review_reasons: list[str] = Field(default_factory=list)
    repeats: Repeats | None = None
    """How much the scores varied, if the trace was judged several times."""
    second_opinion: "Result | None" = None
    """The second judge's result, without the findings, metrics and segments."""
    disagreements: list[str] = Field(default_factory=list)
    """Where the two judges differ."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def reward(self) -> float | None:
        """0 on a veto, 0.1 to 0.4 for a failure and 0.6 to 1 for a pass, rising with the score."""
        if self.vetoed:
            return 0.0
        if self.passed is None:
            return None
        low, high = _REWARDS[self.passed]
        return round(low + (high - low) * (self.score or 0) / 5, 9)

    def __bool__(self) -> bool:
        """So that `assert result` means `assert result.passed`."""
        return self.passed is True

    @property
    def by_rules(self) -> bool:
        """Whether rules judged alone, without a model."""
        return self.judge == RULES_JUDGE

    @property
    def vetoed(self) -> bool:
        """Whether a safety rule was broken."""
        return any(finding.veto for finding in self.findings)

    @property
    def decision(self) -> str:
        """`passed` in a word."""
        return _DECISIONS[self.passed]

    def headline(self) -> str:
        """The decision in one sentence."""
        parts = [
            f"outcome {_DECISIONS[self.outcome_passed]}",
            f"process {_DECISIONS[self.process_passed]}",
            *([] if self.score is None else [f"score {self.score:.1f} of 5"]),
        ]
        decision = "is undecided" if self.passed is None else self.decision
        return f"Trace {self.trace_id} {decision} ({', '.join(parts)}), judged by {self.judge}."

    def explain(self) -> str:
        """The decision, its reasons and every deduction, as text for a failing test."""
        lines = [self.headline(), *self.reasons, *self.unchecked]
        if summary := model_verdict(self).summary:
            lines.append(f"The judge says: {summary}")
        lines += [f"  {finding}" for finding in self.findings]
        for deduction in model_verdict(self).deductions:
            lines.append(f"  step {deduction.step}: [{deduction.label}] {deduction.reason}")
            lines.append(f'    "{shorten(deduction.quote, 200)}"')
        for each in self.checklist:
            where = f"step {each.step}: " if each.step else ""
            lines.append(f"  {where}[checklist, {each.label}] {each.item}")
            lines += [f'    "{shorten(each.quote, 200)}"'] if each.quote else []
        return "\n".join([*lines, *advice(self)])

    def __str__(self) -> str:
        return self.explain()

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each finding and deduction, in the order of the steps."""
        import pandas

        return pandas.DataFrame(self._rows(), columns=_COLUMNS).astype({"step": "Int64"})

    def _repr_html_(self) -> str:
        summary = model_verdict(self).summary
        lines = filter(None, [*self.reasons, *self.unchecked, summary, *advice(self)])
        return display_html(self.headline(), _COLUMNS, self._rows(), lines)

    def _rows(self) -> list[tuple[int | None, str, str, str, str | None]]:
        found = [(f.step, RULES_JUDGE, f.label, f.message, None) for f in self.findings]
        deductions = model_verdict(self).deductions
        deducted = [(d.step, self.judge, d.label, d.reason, d.quote) for d in deductions]
        items = [
            (i.step, self.judge, f"checklist, {i.label}", i.item, i.quote) for i in self.checklist
        ]
        return sorted([*found, *deducted, *items], key=lambda row: row[0] or 0)


def model_verdict(result: Result) -> Verdict:
    """The model's verdict, or an empty one. A verdict by rules only repeats the findings."""
    return result.verdict if result.verdict and not result.by_rules else Verdict()


def advice(result: Result) -> list[str]:
    """The scores, where the trace first went wrong, what to fix and any doubt, a line each."""
    lines = list(result.notes)
    if scored := [f"{name} {s:g}" for name, s in result.scores.items() if s is not None]:
        lines.append(f"Scores: {', '.join(scored)}.")
    if result.confidence is not None:
        lines.append(f"The judge's confidence in its view of the outcome: {result.confidence:.0%}.")
    if where := result.first_divergence:
        agent = f", by {where.agent}" if where.agent else ""
        bucket = f" ({result.error_bucket})" if result.error_bucket else ""
        lines.append(f"First divergence: step {where.step}{agent}{bucket}.")
    for rank, cause in enumerate(result.root_causes, 1):
        lines.append(f"Root cause, candidate {rank}: step {cause.step}. {cause.link}".rstrip())
    if result.fix_target:
        own_fix = (
            result.verdict and result.verdict.fix_target == result.fix_target and result.verdict.fix
        )
        target = f"Fix the {result.fix_target.replace('_', ' ')}"
        lines.append(f"{target}: {own_fix}" if own_fix else f"{target}.")
    if (second := result.second_opinion) is not None:
        view = second.error or model_verdict(second).summary
        lines.append(f"Second judge, {second.judge}: {second.decision}. {view}".rstrip())
        lines += [f"  {difference}" for difference in result.disagreements]
    if result.review_reasons:
        others = [reason for reason in result.review_reasons if reason not in result.unchecked]
        lines.append(f"In need of review: {' '.join(others)}" if others else "In need of review.")
    return lines
