"""How well a judge agrees with people, or with another judge."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, TypeVar

from pydantic import Field

from judgekit.schema._base import SCHEMA_VERSION, Model, Version
from judgekit.schema._display import display_html
from judgekit.schema._field_agreement import FieldAgreement, FieldCalibration, FieldCrosscheck

F = TypeVar("F", bound=FieldAgreement)
KAPPA_MARK = 0.7


class Dispute(Model):
    """A trace on which the judge and the labels differ."""

    trace_id: str
    differences: list[str]
    judge_reasons: list[str] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    """The raters' own."""


class Calibration(Model):
    """How well a judge agrees with a gold set. `explain()` says it in words."""

    schema_version: Version = SCHEMA_VERSION
    created_at: datetime
    judge: str
    identity: dict[str, Any] | None = None
    """The judge, settings, code and cases that it holds for; `None` without a run's manifest."""
    run_created_at: datetime | None = None
    mark: float = KAPPA_MARK
    acceptable: bool
    """Every field reaches the mark, in the combined decisions and in the model's own view."""
    provisional: bool
    random_sample: bool
    fields: dict[str, FieldCalibration]
    """The combined decisions, whether a rule or the judge made them."""
    judge_fields: dict[str, FieldCalibration] = Field(default_factory=dict)
    """A model's own view, before the rules have their say. Empty where there is no model."""
    labelled: int
    unlabelled: int
    unjudged: list[str]
    """Labelled traces on which the judge gave no verdict."""
    unmatched: list[str]
    """Labelled ids that are not among the judged traces."""
    queue_labels: int = 0
    ignored_columns: list[str] = Field(default_factory=list)
    disputed: int
    disputes: list[Dispute]
    """The gravest of them."""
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
        doubt = " This is provisional: more labels could turn it." if self.provisional else ""
        word = "Acceptable" if self.acceptable else "Not acceptable"
        return f"{word}: the judge ({self.judge}) {outcome}.{doubt}"

    def __str__(self) -> str:
        return self.explain()

    def explain(self) -> str:
        """The result, each field and every caveat, as text for a failing test."""
        lines = [self.headline(), *self.warnings]
        for name, field in _named(self.fields, self.judge_fields):
            figure = field.figure_beside(self.mark)
            lines.append(f"{name}: kappa {figure}, n={field.n}, {field.standing}.")
            lines += [f"  {line}" for line in field.details()]
        return "\n".join([*lines, *self.notes])

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each field and view."""
        return _frame(self.fields, self.judge_fields)

    def _repr_html_(self) -> str:
        rows = [
            (name, each.figure_beside(self.mark), each.n, each.standing, " ".join(each.details()))
            for name, each in _named(self.fields, self.judge_fields)
        ]
        headings = "field", "kappa (95% interval)", "n", "standing", "details"
        return display_html(self.headline(), headings, rows, [*self.warnings, *self.notes])


class Crosscheck(Model):
    """How well two judges agree, and where they differ. `explain()` says it in words."""

    schema_version: Version = SCHEMA_VERSION
    a: str
    b: str
    fields: dict[str, FieldCrosscheck]
    """The combined decisions, in which shared rules make any two judges look alike."""
    judge_fields: dict[str, FieldCrosscheck] = Field(default_factory=dict)
    """The models' own views. Empty where there is no model."""
    harsher: Literal["a", "b"] | None
    compared: int
    disagreements: list[str]
    """Trace ids, the gravest first."""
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
        for name, field in _named(self.fields, self.judge_fields):
            lines.append(f"{name}: kappa {field.figure}, n={field.n}.")
            lines += [f"  {line}" for line in field.details()]
        return "\n".join([*lines, *self.notes])

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each field and view."""
        return _frame(self.fields, self.judge_fields)

    def _repr_html_(self) -> str:
        rows = [
            (name, field.figure, field.n, " ".join(field.details()))
            for name, field in _named(self.fields, self.judge_fields)
        ]
        headings = "field", "kappa (95% interval)", "n", "details"
        return display_html(self.headline(), headings, rows, self.notes)


def views_apart(combined: Mapping[str, F], own: Mapping[str, F]) -> dict[str, F]:
    """The judge's own view of each field in which it differs from the combined decisions."""
    return {name: field for name, field in own.items() if field != combined[name]}


def _named(combined: Mapping[str, F], own: Mapping[str, F]) -> list[tuple[str, F]]:
    apart = [(f"{name}, judge alone", field) for name, field in views_apart(combined, own).items()]
    return [*combined.items(), *apart]


def _frame(combined: Mapping[str, FieldAgreement], own: Mapping[str, FieldAgreement]) -> Any:
    import pandas

    rows = [
        {"field": name, "view": view, **field.model_dump(exclude={"classes", "confusion"})}
        for view, fields in (("combined", combined), ("judge", own))
        for name, field in fields.items()
    ]
    return pandas.DataFrame(rows)
