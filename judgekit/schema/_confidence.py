"""What a calibration says of a judge's confidence, and of its root causes."""

from judgekit.schema._base import Estimate, Model
from judgekit.schema._text import format_near


class ConfidencePoint(Model):
    """What happens if people decide every trace on which the judge is at most this confident."""

    confidence: float | None
    """`None` at the first point, where no trace is sent."""
    share: float
    """Of the labelled traces, those that are sent."""
    errors_sent: int
    """How many of the judge's errors are among them."""
    kappa: float | None
    """Over all labelled traces. Those sent agree by definition, so it is 1 at the last point."""
    interval: tuple[float, float] | None
    random_kappa: float | None
    """The same, if that share were sent at random. Confidence is worth only the difference."""
    kept_agreement: float | None
    """The judge's raw agreement on the traces that are not sent."""


class ConfidenceCurve(Model):
    """Agreement against the share of traces sent to people, least sure first."""

    field: str
    """The decision that is measured, in the judge's own view."""
    n: int
    errors: int
    mark: float
    points: list[ConfidencePoint]
    """By rising share. Traces of equal confidence are sent together."""
    needed: ConfidencePoint | None
    """The first point that reaches the mark. `None` if that takes sending every trace."""
    safe: ConfidencePoint | None
    """The first from which on every whole interval does. `needed` may flatter."""
    random_share: float | None
    """The share that it takes when traces are sent at random."""

    def headline(self) -> str:
        """What share it takes to reach the mark."""
        mark, needed = f"kappa {self.mark:g} on {self.field}", self.needed
        if self.points[0].kappa is None:
            return f"These labels cannot show what it takes to reach {mark}: they have one class."
        if needed is None:
            return f"No cut in confidence reaches {mark}, short of sending every trace to people."
        if needed.confidence is None:
            return f"The judge reaches {mark} with no trace sent to people."
        return (
            f"To reach {mark}, send people the least sure {needed.share:.0%}, which holds "
            f"{needed.errors_sent} of the judge's {self.errors} errors: "
            f"judgekit review RUN --confidence {needed.confidence:g}"
        )

    def caveats(self) -> list[str]:
        """How far that share can be trusted, a sentence each."""
        if not (needed := self.needed):
            return []
        lines = []
        if needed.share:
            lines.append(f"Sent at random, it would take {self.random_share:.0%}.")
            lines.append("The share was chosen on these same labels, so new traces may need more.")
        if self.safe is None:
            lines.append("Short of sending all, no share keeps the 95% interval above the mark.")
        elif self.safe != needed:
            lines.append(f"For the 95% interval to lie above the mark, send {self.safe.share:.0%}.")
        return lines

    def describe(self) -> list[str]:
        """The headline, each point but the last, and the caveats, a line each."""
        points = [
            f"  Confidence up to {each.confidence:g}: {each.share:.0%} sent, with "
            f"{each.errors_sent} of {self.errors} errors; kappa "
            f"{format_near(each.kappa, self.mark)} ({each.random_kappa:.2f} at random); "
            f"the judge agrees on {each.kept_agreement:.0%} of the rest."
            for each in self.points[1:-1]
            if each.kappa is not None and self.errors
            if not self.needed or self.needed.share or each == self.safe
        ]
        return [self.headline(), *points, *(f"  {line}" for line in self.caveats())]


class RootCauseAccuracy(Model):
    """The judge's root causes, on the traces whose label names a `first_divergence`."""

    first_choice: Estimate
    """The share in which its first candidate is the labelled step."""
    top_three: Estimate
    """The share in which one of its candidates is."""
    without_candidates: int
    """Traces for which it named no step, as when it passed them. They count as misses."""

    def describe(self) -> str:
        first, three = (
            "{:.0%} ({:.0%} to {:.0%})".format(rate.estimate, *(rate.interval or (0, 1)))
            for rate in (self.first_choice, self.top_three)
        )
        missed = f" The judge named no step in {self.without_candidates}, which count as misses."
        return (
            f"Root cause: first choice {first}, top three {three}, n={self.top_three.n}."
            f"{missed * bool(self.without_candidates)}"
        )
