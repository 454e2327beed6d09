"""What one side says of one trace, whether that side is a judge or a panel of raters."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from judgekit.schema import (
    NONE,
    RULES_JUDGE,
    FieldKind,
    Label,
    LabelValue,
    Result,
    model_verdict,
    shorten,
)
from judgekit.store import rater_of

Values = Mapping[str, LabelValue]
_MOST_REASONS = 4
_REASON_LENGTH = 300


@dataclass(frozen=True)
class Opinion:
    task_id: str | None
    combined: Values
    alone: Values | None = None
    """A model's own view, before the rules had their say."""
    judged: bool = True
    reasons: Sequence[str] = ()
    votes: Mapping[str, Mapping[str, LabelValue]] = field(default_factory=dict)
    """By field, then by rater."""

    def view(self, alone: bool) -> Values:
        return self.alone if alone and self.alone is not None else self.combined

    def counts_in_rate(self, name: str, alone: bool) -> bool:
        """As in a run's summary. With its outcome open, a trace could fail but never pass."""
        view = self.view(alone)
        is_open = view.get("process_passed") is False and "outcome_passed" not in view
        return name in view and not (name == "passed" and is_open and not self.votes)


def opinion_of_result(result: Result) -> Opinion:
    if result.status != "ok":
        return Opinion(result.task_id, {}, judged=False)
    combined = {
        **result.scores,
        "passed": result.passed,
        "outcome_passed": result.outcome_passed,
        "process_passed": result.process_passed,
        "score": result.score,
        "first_divergence": result.first_divergence.step if result.first_divergence else NONE,
        "error_bucket": result.error_bucket or NONE,
        "fix_target": result.fix_target or NONE,
    }
    alone = None if result.judge == RULES_JUDGE else _known(_own_view(result))
    return Opinion(result.task_id, _known(combined), alone, reasons=_reasons(result))


def opinion_of_raters(labels: Sequence[Label], fields: Mapping[str, FieldKind]) -> Opinion:
    """The majority's. A field on which the raters tie has votes but no value."""
    votes: dict[str, dict[str, LabelValue]] = {}
    for label in labels:
        for name, value in label.values.items():
            votes.setdefault(name, {})[rater_of(label)] = value
    return Opinion(
        next((label.task_id for label in labels if label.task_id), None),
        _known({name: _majority(cast.values(), fields[name]) for name, cast in votes.items()}),
        reasons=list(dict.fromkeys(shorten(x.note, _REASON_LENGTH) for x in labels if x.note)),
        votes=votes,
    )


def _majority(votes: Iterable[LabelValue], kind: FieldKind) -> LabelValue | None:
    if kind == "score":
        return median(map(float, votes))  # the majority's score, wherever there is a majority
    (value, count), *others = Counter(votes).most_common(2)
    return None if others and others[0][1] == count else value


def _own_view(result: Result) -> dict[str, LabelValue | None]:
    verdict, process = result.verdict, result.judge_process_passed
    if verdict:
        goal = verdict.goal_met
    else:
        goal = result.outcome_passed if result.outcome_decided_by != "rules" else None
    view: dict[str, LabelValue | None] = {
        **(verdict.scores if verdict else result.scores),
        "passed": False if process is False else goal,
        "outcome_passed": goal,
        "process_passed": process,
        "score": result.score,
    }
    if verdict:
        view["first_divergence"] = verdict.first_divergence or NONE
        view["error_bucket"] = verdict.error_bucket or NONE
        view["fix_target"] = verdict.fix_target or NONE
    return view


def _reasons(result: Result) -> list[str]:
    summary = [result.verdict.summary] if result.verdict else []
    if result.judge == RULES_JUDGE:
        reasons = [*result.reasons, *map(str, result.findings)] or summary
    else:
        deductions = model_verdict(result).deductions
        reasons = [*summary, *result.reasons, *(f"Step {d.step}: {d.reason}" for d in deductions)]
    return [shorten(reason, _REASON_LENGTH) for reason in reasons if reason][:_MOST_REASONS]


def _known(values: Mapping[str, LabelValue | None]) -> dict[str, LabelValue]:
    return {name: value for name, value in values.items() if value is not None}
