"""How well two sides agree on one field."""

from typing import Literal

from judgekit.schema._base import Model
from judgekit.schema._label import FieldKind
from judgekit.schema._run import Estimate, beside_mark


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
        ends = " to ".join(beside_mark(round(end, 12), mark) for end in self.interval or ())
        return beside_mark(self.kappa, mark) + (f" ({ends})" if ends else "")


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


def _common_details(field: FieldAgreement) -> list[str]:
    lines = [field.reason] if field.reason else []
    if field.agreement is not None:
        lines.append(f"Raw agreement {field.agreement:.0%}.")
    if field.exact is not None:
        lines.append(f"The very step {field.exact:.0%}, within one step {field.within_one:.0%}.")
    return lines
