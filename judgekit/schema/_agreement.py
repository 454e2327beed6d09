"""How well a judge agrees with people, or with another judge."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from judgekit.schema._base import SCHEMA_VERSION, Model, Version
from judgekit.schema._label import FieldKind
from judgekit.schema._run import Estimate

KAPPA_MARK = 0.7


class Kappa(Model):
    """Cohen's kappa over `n` pairs, with a 95% interval that resamples whole tasks."""

    kappa: float | None
    interval: tuple[float, float] | None = None
    n: int
    reason: str | None = None
    """Why kappa is undefined, or says little."""

    @property
    def figure(self) -> str:
        return "undefined" if self.kappa is None else f"{self.kappa:.2f}{_span(self.interval)}"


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
    """The interval straddles the mark, so more labels could turn the result."""
    undecided: int
    """Labelled and judged traces to which the judge gave no value in this field."""
    ties: int
    """Traces on which the raters have no majority."""
    failure_precision: float | None = None
    failure_recall: float | None = None
    raters: Kappa | None = None
    """The raters with each other: the ceiling for any judge."""
    raw_rate: float | None = None
    """The judge's pass rate over all the traces that it decided."""
    corrected_rate: Estimate | None = None

    @property
    def standing(self) -> str:
        word = "acceptable" if self.acceptable else "not acceptable"
        return f"{word} (provisional)" if self.provisional else word

    def details(self) -> list[str]:
        """What there is to say beside kappa, a sentence each."""
        lines = _common_details(self)
        if self.failure_recall is not None:
            lines.append(f"Finds {self.failure_recall:.0%} of the labelled failures (recall).")
        if self.failure_precision is not None:
            lines.append(f"{self.failure_precision:.0%} of its failures are real (precision).")
        if rate := self.corrected_rate:
            lines.append(
                f"Pass rate over {rate.n} traces: {self.raw_rate:.1%} as judged, "
                f"{rate.estimate:.1%}{_span(rate.interval, '.1%')} corrected."
            )
        if self.raters:
            lines.append(
                f"The ceiling: between raters, kappa is {self.raters.figure}, n={self.raters.n}."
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
        """What there is to say beside kappa, a sentence each."""
        lines = _common_details(self)
        if self.means:
            what, form = ("Mean", ".2f") if self.kind == "score" else ("Pass rate", ".1%")
            lines.append(f"{what}: A {self.means[0]:{form}}, B {self.means[1]:{form}}.")
        if self.undecided:
            lines.append(f"Left out, since one or both gave no value: {self.undecided}.")
        return lines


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
    """The model, prompts and rubric that it holds for; `None` without a run's manifest."""
    run_created_at: datetime | None = None
    mark: float = KAPPA_MARK
    acceptable: bool
    """Every field reaches the mark, in the final decisions and in the model's own view."""
    provisional: bool
    random_sample: bool
    fields: dict[str, FieldCalibration]
    """The final decisions, whether a rule or the judge made them."""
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
        every = [*self.fields.items(), *self.judge_fields.items()]
        short = ", ".join(dict.fromkeys(name for name, field in every if not field.acceptable))
        outcome = f"does not reach {self.mark:g} on {short}" if short else f"reaches {self.mark:g}"
        doubt = " This is provisional: more labels could turn it." if self.provisional else ""
        word = "Acceptable" if self.acceptable else "Not acceptable"
        return f"{word}: the kappa of {self.judge} {outcome}.{doubt}"

    def explain(self) -> str:
        """The result, each field and every caveat, as text for a failing test."""
        lines = [self.headline(), *self.warnings]
        for name, field in _named(self.fields, self.judge_fields):
            lines.append(f"{name}: kappa {field.figure}, n={field.n}, {field.standing}.")
            lines += [f"  {line}" for line in field.details()]
        return "\n".join([*lines, *self.notes])

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each field and view."""
        return _frame(self.fields, self.judge_fields)


class Crosscheck(Model):
    """How well two judges agree, and where they differ. `explain()` says it in words."""

    schema_version: Version = SCHEMA_VERSION
    a: str
    b: str
    fields: dict[str, FieldCrosscheck]
    """The final decisions, in which shared rules make any two judges look alike."""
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
        return (
            f"A ({self.a}) and B ({self.b}) disagree on {len(self.disagreements)} of "
            f"{self.compared} traces. {(self.harsher or 'neither').capitalize()} is the harsher."
        )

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


def _span(interval: tuple[float, float] | None, form: str = ".2f") -> str:
    return f" ({interval[0]:{form}} to {interval[1]:{form}})" if interval else ""


def _common_details(field: FieldAgreement) -> list[str]:
    lines = [field.reason] if field.reason else []
    if field.agreement is not None:
        lines.append(f"Raw agreement {field.agreement:.0%}.")
    if field.exact is not None:
        lines.append(f"The very step {field.exact:.0%}, within one step {field.within_one:.0%}.")
    return lines


def _named(final: Mapping[str, Any], own: Mapping[str, Any]) -> list[tuple[str, Any]]:
    apart = [(f"{name}, judge alone", field) for name, field in own.items() if field != final[name]]
    return [*final.items(), *apart]


def _frame(final: Mapping[str, FieldAgreement], own: Mapping[str, FieldAgreement]) -> Any:
    import pandas

    rows = [
        {"field": name, "view": view, **field.model_dump(exclude={"classes", "confusion"})}
        for view, fields in (("final", final), ("judge", own))
        for name, field in fields.items()
    ]
    return pandas.DataFrame(rows)
