"""What people decided and noted in their review of a run."""

from collections import defaultdict
from dataclasses import dataclass, field

from judgekit.schema import InputError, Result
from judgekit.store import (
    LABELS,
    LabelFile,
    StoredRun,
    TraceHashes,
    outdated_note,
    reviewed_decisions,
)


@dataclass(frozen=True)
class Reviews:
    """By trace id."""

    decisions: dict[str, bool] = field(default_factory=dict)
    ties: set[str] = field(default_factory=set)
    """As many raters passed these as failed them."""
    notes: dict[str, list[str]] = field(default_factory=dict)
    warning: str | None = None
    """Why some labels, or all, are not used."""

    def is_waiting(self, result: Result) -> bool:
        """Whether a person still has to decide it."""
        is_settled = result.trace_id in self.decisions
        return result.trace_id in self.ties or (result.needs_review and not is_settled)

    def reward(self, result: Result) -> float | None:
        """By people's decision, where there is one."""
        passed = self.decisions.get(result.trace_id, result.passed)
        return result.model_copy(update={"passed": passed}).reward

    def word(self, trace_id: str) -> str | None:
        if trace_id in self.decisions:
            return "passed" if self.decisions[trace_id] else "failed"
        return "tied" if trace_id in self.ties else None


def read_reviews(run: StoredRun) -> Reviews:
    if not run.path or not (run.path / LABELS).is_file():
        return Reviews()
    try:
        labels = LabelFile(run.path / LABELS, (), TraceHashes(run.traces)).read().values()
        decisions, warning = reviewed_decisions(run.path, run.results), outdated_note(run.path)
    except InputError as error:  # a mistake in the labels must not hide the run
        return Reviews(warning=f"People's decisions are not shown. {error}")
    voted = {each.trace_id for each in labels if "passed" in each.values}
    notes: dict[str, list[str]] = defaultdict(list)
    for label in labels:
        note = ": ".join(filter(None, [label.rater, label.note]))
        if label.note and note not in notes[label.trace_id]:
            notes[label.trace_id].append(note)
    ties = {key for key in voted if key in run.results and key not in decisions}
    return Reviews(decisions, ties, dict(notes), warning)
