"""A label: what one rater says of one trace."""

from typing import Literal

from pydantic import Field

from judgekit.schema._base import Model, Text

FieldKind = Literal["decision", "score", "step", "category"]
LabelValue = bool | int | float | str
NONE = "none"
"""The first divergence, error bucket or fix target of a trace in which nothing went wrong."""
RESULT_FIELDS: dict[str, FieldKind] = {
    "passed": "decision",
    "outcome_passed": "decision",
    "process_passed": "decision",
    "score": "score",
    "first_divergence": "step",
    "error_bucket": "category",
    "fix_target": "category",
}


class Label(Model):
    """One row of a label file.

    >>> Label(trace_id="007", values={"passed": False, "first_divergence": 4}).values["passed"]
    False
    """

    trace_id: Text = Field(min_length=1)
    task_id: Text | None = None
    rater: Text | None = None
    values: dict[str, LabelValue] = Field(default_factory=dict)
    """By field or rubric dimension. A field that was not labelled is absent."""
    note: str | None = None
    selection: Literal["sample", "queue"] | None = None
    """How the trace came to be labelled. The review queue is a biased sample."""
    trace_hash: str | None = None
    """Of the trace that was labelled. Once the trace has another, the label is outdated."""


def label_text(value: LabelValue) -> str:
    """A value as a person would type it."""
    if isinstance(value, bool):
        return "pass" if value else "fail"
    return str(value).removesuffix(".0")
