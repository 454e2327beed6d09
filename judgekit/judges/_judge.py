"""What a judge is, and the judge that needs no model."""

from collections.abc import Awaitable, Mapping
from contextlib import AbstractContextManager, nullcontext
from types import MappingProxyType
from typing import Any, Protocol

from judgekit.judges._answers import AnswerCheck
from judgekit.judges._segmenter import segment
from judgekit.schema import (
    ANSWER_KEY,
    RULES_JUDGE,
    Brief,
    Deduction,
    Finding,
    Segment,
    SegmentedVerdict,
    SegmentVerdict,
    UnclearAnswer,
    Verdict,
    matches_any,
)

PENALTY = {"minor": 0.5, "major": 2.0, "critical": 5.0}
_QUOTE_LENGTH = 120


class Judge(Protocol):
    """Anything with a `name` and a `judge` method, plain or async.

    It may also declare:

    - `settings`, a dict of all that can change its verdicts, for the run's manifest;
    - `concurrency`, how many requests it can make at once;
    - `estimate_cost(brief)`, which gives a `Spend`, for a dry run.

    >>> class Brevity:
    ...     name = "brevity"
    ...
    ...     def judge(self, brief):
    ...         score = 5 if len(brief.trace.steps) < 10 else 2
    ...         return Verdict(scores=dict.fromkeys(brief.rubric.dimensions, score))
    """

    @property
    def name(self) -> str: ...

    def judge(self, brief: Brief) -> Verdict | Awaitable[Verdict]:
        """The verdict on one trace. Raise `JudgeError` where there is none."""


class BaseJudge:
    """All that a run asks of a judge. A user's own is wrapped in a `CustomJudge`."""

    name: str
    by_rules = False
    """It only restates the rules' findings, so its verdict fails nothing."""
    concurrency = 0
    user_object: object = None
    """The user's own judge, whose code is part of this one's identity."""
    settings: Mapping[str, Any] = MappingProxyType({})
    """All that can change a verdict."""

    def judge(self, brief: Brief) -> Verdict | Awaitable[Verdict]:
        """The verdict on one trace, with its quotes checked."""
        raise NotImplementedError

    def dry_running(self) -> AbstractContextManager[object]:
        """In this block it spends nothing. `InputError` if it cannot count what it would spend."""
        return nullcontext()

    async def check_answer(self, unclear: UnclearAnswer) -> AnswerCheck:
        """Whether an unclear answer is an accepted one. Only a model can tell."""
        return AnswerCheck()


def blinded(brief: Brief) -> Brief:
    """Without the answer key, anything derived from it, or another tool's scores."""
    trace = brief.trace.model_copy(update={"case": None, "scores": {}, "metadata": {}})
    findings = [finding for finding in brief.findings if not finding.from_answer_key]
    hidden: dict[str, object] = {**dict.fromkeys(ANSWER_KEY), "key_facts": [], "metadata": {}}
    case = brief.case.model_copy(update=hidden)
    return brief.model_copy(update={"trace": trace, "case": case, "findings": findings})


class RulesJudge(BaseJudge):
    """The default judge. It is offline and free, and sees only what a rule can see.

    A dimension starts at 5 and loses 0.5, 2 or 5 for each minor, major or critical finding of the
    rules that the rubric lists for it. Where none of them had anything to check, it has no score.

    >>> RulesJudge().name
    'rules'
    """

    name = RULES_JUDGE
    by_rules = True

    def __repr__(self) -> str:
        return "RulesJudge()"

    def judge(self, brief: Brief) -> Verdict:
        outcome_checked = any(rule in ANSWER_KEY for rule in brief.checked)
        outcome_failed = any(f.grader == "outcome" and not f.advisory for f in brief.findings)
        return SegmentedVerdict(
            summary=_summary(brief.findings),
            deductions=_deductions(brief.findings, brief),
            scores=_scores(brief.findings, brief),
            goal_met=False if outcome_failed else outcome_checked or None,
            segments=[
                _with_verdict(each, brief) for each in segment(brief.trace, brief.tool_policy)
            ],
        )


def _with_verdict(own: Segment, brief: Brief) -> Segment:
    findings = [finding for finding in brief.findings if finding.step in own]
    # The outcome belongs to the run as a whole, not to one of its stages.
    outcomes = {name: None for name, d in brief.rubric.dimensions.items() if d.outcome}
    verdict = SegmentVerdict(
        summary=_summary(findings),
        deductions=_deductions(findings, brief),
        scores=_scores(findings, brief) | outcomes,
    )
    return own.model_copy(update={"verdict": verdict})


def _summary(findings: list[Finding]) -> str:
    rules = dict.fromkeys(finding.rule for finding in findings)
    return f"Findings of {', '.join(rules)}." if rules else "No rule found a fault."


def _deductions(findings: list[Finding], brief: Brief) -> list[Deduction]:
    return [
        Deduction(
            step=step.index,
            quote=step.content.strip()[:_QUOTE_LENGTH],
            verified=True,
            reason=finding.message,
            dimension=next(iter(_dimensions_of(finding, brief)), None),
            bucket=finding.bucket,
            severity=finding.severity,
            repaired=finding.repaired,
        )
        for finding in findings
        if (step := brief.trace.step(finding.step))
    ]


def _scores(findings: list[Finding], brief: Brief) -> dict[str, float | None]:
    scores: dict[str, float | None] = {
        name: 5.0 if any(matches_any(rule, dimension.rules) for rule in brief.checked) else None
        for name, dimension in brief.rubric.dimensions.items()
    }
    for finding in findings:
        for name in _dimensions_of(finding, brief):
            before = scores[name]
            scores[name] = max(0.0, (5.0 if before is None else before) - PENALTY[finding.severity])
    return scores


def _dimensions_of(finding: Finding, brief: Brief) -> list[str]:
    """A veto has none: it is never averaged with anything."""
    return [
        name
        for name, dimension in brief.rubric.dimensions.items()
        if not finding.veto
        and (name == finding.dimension or matches_any(finding.rule, dimension.rules))
    ]
