"""Labels, and how well a judge agrees with them (calibration) or with another judge."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, TypeVar

from pydantic import Field

from judgekit.schema._base import SCHEMA_VERSION, Estimate, Model, Text, Version
from judgekit.schema._confidence import ConfidenceCurve, RootCauseAccuracy
from judgekit.schema._items import is_item
from judgekit.schema._text import display_html, format_near, some

KAPPA_MARK = 0.7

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
    """By field, rubric dimension or checklist item. A field that was not labelled is absent."""
    note: str | None = None
    selection: Literal["sample", "queue"] | None = None
    """How the trace came to be labelled. The review queue is a biased sample."""
    trace_hash: str | None = None
    """Of the trace that was labelled. Once the trace has another, the label is outdated."""


def label_text(value: LabelValue, *, field: str = "") -> str:
    """A value as a person would type it."""
    if isinstance(value, bool) and is_item(field):
        return "met" if value else "not met"
    if isinstance(value, bool):
        return "pass" if value else "fail"
    return str(value).removesuffix(".0")


class Kappa(Model):
    """Cohen's kappa over `n` pairs, with a 95% interval that resamples whole tasks."""

    kappa: float | None
    interval: tuple[float, float] | None = None
    n: int
    reason: str | None = None
    """Why kappa is undefined, or says little."""

    @property
    def figure(self) -> str:
        return self.figure_beside(None)

    def figure_beside(self, mark: float | None) -> str:
        """Kappa and its interval, none of them rounded onto the mark or across it."""
        if self.kappa is None:
            return "undefined"
        ends = " to ".join(format_near(round(end, 12), mark) for end in self.interval or ())
        return format_near(self.kappa, mark) + (f" ({ends})" if ends else "")


class Changed(Model):
    """A trace on which only one of two judges agrees with the label."""

    trace_id: str
    label: str
    before: str
    after: str
    agrees: bool
    """It is the second judge that agrees."""


class KappaChange(Model):
    """Two judges against the same labels, on the same traces."""

    before: Kappa
    after: Kappa
    difference: float | None
    """The second's kappa minus the first's."""
    interval: tuple[float, float] | None = None
    """95%, from resampling whole tasks for both judges at once."""
    changed: list[Changed] = Field(default_factory=list)

    def describe(self, name: str, first: str, second: str) -> list[str]:
        """The figures and the traces that changed, a line each."""
        lines = [
            f"{name}: kappa {self.before.figure} {first}, {self.after.figure} {second}, "
            f"n={self.after.n}."
        ]
        if self.difference is not None:
            ends = " to ".join(format_near(round(end, 12), 0) for end in self.interval or ())
            span = f" (paired 95% interval {ends})" if ends else ""
            lines.append(f"  Difference {self.difference:+.2f}{span}.")
        for agrees, who in ((True, second), (False, first)):
            if ids := [each.trace_id for each in self.changed if each.agrees == agrees]:
                lines.append(f"  Right only {who}: {len(ids)} ({some(ids, 10)}).")
        return lines


class FieldAgreement(Kappa):
    """Two sides on one field. Scores are rounded to whole points, and weighted quadratically."""

    kind: FieldKind
    agreement: float | None
    """The share of the pairs that are the same."""
    classes: list[str]
    confusion: list[list[int]]
    """Rows are the labels, or A; columns are the judge, or B."""
    exact: float | None = None
    within_one: float | None = None
    """Of the traces in which the labels, or A, name a step."""


class FieldCalibration(FieldAgreement):
    """A judge against the labels on one field."""

    acceptable: bool
    provisional: bool
    """The interval includes the mark, so more labels could change the result."""
    undecided: int
    """Labelled and judged traces to which the judge gave no value in this field."""
    ties: int
    """Traces on which the raters have no majority."""
    failure_precision: float | None = None
    failure_recall: float | None = None
    raters: Kappa | None = None
    """The raters with each other: the upper limit for any judge."""
    raw_rate: float | None = None
    """The judge's pass rate over all the traces that it decided."""
    corrected_rate: Estimate | None = None

    @property
    def standing(self) -> str:
        word = "acceptable" if self.acceptable else "not acceptable"
        return f"{word} (provisional)" if self.provisional else word

    def details(self) -> list[str]:
        """The figures other than kappa, a sentence each."""
        lines = _common_details(self)
        if self.failure_recall is not None:
            lines.append(f"The judge finds {self.failure_recall:.0%} of the failures (recall).")
        if self.failure_precision is not None:
            lines.append(f"{self.failure_precision:.0%} of its failures are real (precision).")
        if rate := self.corrected_rate:
            span = " ({:.1%} to {:.1%})".format(*rate.interval) if rate.interval else ""
            lines.append(
                f"Pass rate over {rate.n} traces: {self.raw_rate:.1%} as judged, "
                f"{rate.estimate:.1%}{span} corrected."
            )
        if self.raters:
            lines.append(
                f"Between raters, the upper limit for any judge, "
                f"kappa is {self.raters.figure}, n={self.raters.n}."
            )
        if self.undecided:
            lines.append(f"Left out, since the judge gave no value: {self.undecided}.")
        if self.ties:
            lines.append(f"Left out, since the raters have no majority: {self.ties}.")
        return lines


class FieldCrosscheck(FieldAgreement):
    """Two judges on one field."""

    undecided: int
    """Traces that both judged, but to which one or both gave no value in this field."""
    means: tuple[float, float] | None = None
    """The pass rate or mean score of A, and of B."""
    harsher: Literal["a", "b"] | None = None

    def details(self) -> list[str]:
        """The figures other than kappa, a sentence each."""
        lines = _common_details(self)
        if self.means:
            what, form = ("Mean", ".2f") if self.kind == "score" else ("Pass rate", ".1%")
            lines.append(f"{what}: A {self.means[0]:{form}}, B {self.means[1]:{form}}.")
        if self.undecided:
            lines.append(f"Left out, since one or both gave no value: {self.undecided}.")
        return lines


def _common_details(field: FieldAgreement) -> list[str]:
    lines = [field.reason] if field.reason else []
    if field.agreement is not None:
        lines.append(f"Raw agreement {field.agreement:.0%}.")
    if field.exact is not None:
        lines.append(f"The same step {field.exact:.0%}, within one step {field.within_one:.0%}.")
    return lines


class Dispute(Model):
    """A trace on which the judge and the labels differ."""

    trace_id: str
    differences: list[str]
    judge_reasons: list[str] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    """The raters' notes."""


class Calibration(Model):
    """How well a judge agrees with a gold set. `explain()` says it in words."""

    schema_version: Version = SCHEMA_VERSION
    created_at: datetime
    judge: str
    identity: dict[str, Any] | None = None
    """The judge, settings, code and cases that it holds for; `None` without a run's manifest."""
    run_created_at: datetime | None = None
    gold_score: str | None = None
    """The recorded score that stood in for people's labels, with its threshold if it had one."""
    mark: float = KAPPA_MARK
    acceptable: bool
    """Every field reaches the mark, in the combined decisions and in the model's own view."""
    provisional: bool
    random_sample: bool
    fields: dict[str, FieldCalibration]
    """The combined decisions, whether a rule or the judge made them."""
    judge_fields: dict[str, FieldCalibration] = Field(default_factory=dict)
    """A model's own view, before the rules are applied. Empty where there is no model."""
    rare_items: dict[str, Kappa] = Field(default_factory=dict)
    """By text, the checklist items with too few labels for a field, "checklist: ITEM", of their
    own. Together they are the field "checklist: other items"."""
    confidence: ConfidenceCurve | None = None
    """Where the judge gives a confidence, and the labels a decision."""
    root_causes: RootCauseAccuracy | None = None
    """Where the judge gives root causes, and the labels a `first_divergence`."""
    labelled: int
    unlabelled: int
    unjudged: list[str]
    """Labelled traces on which the judge gave no verdict."""
    unmatched: list[str]
    """Labelled ids that are not among the judged traces."""
    aligned_on: list[str] = Field(default_factory=list)
    """Labelled traces that are left out, as the judge's guidelines come from their tasks."""
    against: str | None = None
    """Another judge that this one was compared with."""
    changes: dict[str, KappaChange] = Field(default_factory=dict)
    """By field, from that judge (`before`) to this one (`after`), each by its own verdicts."""
    queue_labels: int = 0
    ignored_columns: list[str] = Field(default_factory=list)
    disputed: int
    disputes: list[Dispute]
    """The most severe of them."""
    differences: dict[str, list[str]] = Field(default_factory=dict)
    """How judge and labels differ on every disputed trace, by its id, in the same order."""
    wrong_decisions: list[str] = Field(default_factory=list)
    """The disputed traces whose final decision is not that of the labels. They come first."""
    notes: list[str] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)

    def headline(self) -> str:
        """The result in one sentence."""
        combined, alone = (
            [name for name, field in fields.items() if not field.acceptable]
            for fields in (self.fields, self.judge_fields)
        )
        short = ", ".join(
            combined + [f"{name} (judge alone)" for name in alone if name not in combined]
        )
        outcome = (
            f"does not reach kappa {self.mark:g} on {short}"
            if short
            else f"reaches kappa {self.mark:g}"
        )
        doubt = (
            " This is provisional: more labels could change this result."
            if self.provisional
            else ""
        )
        word = "Acceptable" if self.acceptable else "Not acceptable"
        gold = f" The gold is the recorded score {self.gold_score}, not people's labels."
        return f"{word}: the judge ({self.judge}) {outcome}.{doubt}{gold * bool(self.gold_score)}"

    def __str__(self) -> str:
        return self.explain()

    def explain(self) -> str:
        """The result, each field and every caveat, as text for a failing test."""
        lines = [self.headline(), *self.warnings]
        for name, field in _named_fields(self.fields, self.judge_fields):
            figure = field.figure_beside(self.mark)
            lines.append(f"{name}: kappa {figure}, n={field.n}, {field.standing}.")
            lines += [f"  {line}" for line in field.details()]
        return "\n".join([*lines, *self.findings(), *self.comparison(), *self.notes])

    def findings(self) -> list[str]:
        """What the judge's root causes and its confidence are worth, in lines."""
        causes = [self.root_causes.describe()] if self.root_causes else []
        return causes + (self.confidence.describe() if self.confidence else [])

    def comparison(self) -> list[str]:
        """How it compares with the judge of `against`, in lines."""
        title = f"Against the other judge ({self.against}), on the traces that both decided:"
        lines = [
            line
            for name, change in self.changes.items()
            for line in change.describe(name, "for the other", "for this one")
        ]
        return [title, *lines] if lines else []

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each field and view."""
        return _data_frame(self.fields, self.judge_fields)

    def _repr_html_(self) -> str:
        rows = [
            (name, each.figure_beside(self.mark), each.n, each.standing, " ".join(each.details()))
            for name, each in _named_fields(self.fields, self.judge_fields)
        ]
        headings = "field", "kappa (95% interval)", "n", "standing", "details"
        lines = [*self.warnings, *self.findings(), *self.comparison(), *self.notes]
        return display_html(self.headline(), headings, rows, lines)


class Crosscheck(Model):
    """How well two judges agree, and where they differ. `explain()` says it in words."""

    schema_version: Version = SCHEMA_VERSION
    a: str
    b: str
    fields: dict[str, FieldCrosscheck]
    """The combined decisions, in which shared rules make any two judges look alike."""
    judge_fields: dict[str, FieldCrosscheck] = Field(default_factory=dict)
    """The models' own views. Empty where there is no model."""
    rare_items: dict[str, Kappa] = Field(default_factory=dict)
    """As in a `Calibration`."""
    harsher: Literal["a", "b"] | None
    compared: int
    disagreements: list[str]
    """Trace ids, the most severe first."""
    reasons: dict[str, list[str]]
    unjudged: list[str]
    only_in_a: list[str]
    only_in_b: list[str]
    ignored_columns: list[str] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)

    def headline(self) -> str:
        """The result in two sentences."""
        if not self.compared:
            return f"A ({self.a}) and B ({self.b}) have no trace that both judged."
        return (
            f"A ({self.a}) and B ({self.b}) disagree on {len(self.disagreements)} of "
            f"{self.compared} traces. {(self.harsher or 'neither').capitalize()} is the harsher."
        )

    def __str__(self) -> str:
        return self.explain()

    def explain(self) -> str:
        """The result, each field and every caveat, as text."""
        lines = [self.headline()]
        for name, field in _named_fields(self.fields, self.judge_fields):
            lines.append(f"{name}: kappa {field.figure}, n={field.n}.")
            lines += [f"  {line}" for line in field.details()]
        return "\n".join([*lines, *self.notes])

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each field and view."""
        return _data_frame(self.fields, self.judge_fields)

    def _repr_html_(self) -> str:
        rows = [
            (name, field.figure, field.n, " ".join(field.details()))
            for name, field in _named_fields(self.fields, self.judge_fields)
        ]
        headings = "field", "kappa (95% interval)", "n", "details"
        return display_html(self.headline(), headings, rows, self.notes)


F = TypeVar("F", bound=FieldAgreement)


def differing_views(combined: Mapping[str, F], own: Mapping[str, F]) -> dict[str, F]:
    """The judge's own view of each field in which it differs from the combined decisions."""
    return {name: field for name, field in own.items() if field != combined[name]}


def _named_fields(combined: Mapping[str, F], own: Mapping[str, F]) -> list[tuple[str, F]]:
    apart = [
        (f"{name}, judge alone", field) for name, field in differing_views(combined, own).items()
    ]
    return [*combined.items(), *apart]


def _data_frame(combined: Mapping[str, FieldAgreement], own: Mapping[str, FieldAgreement]) -> Any:
    import pandas

    rows = [
        {"field": name, "view": view, **field.model_dump(exclude={"classes", "confusion"})}
        for view, fields in (("combined", combined), ("judge", own))
        for name, field in fields.items()
    ]
    return pandas.DataFrame(rows)
