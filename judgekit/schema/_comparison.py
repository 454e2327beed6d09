"""What the gate found."""

from typing import Literal

from pydantic import Field

from judgekit.schema._base import SCHEMA_VERSION, Model, Version
from judgekit.schema._baseline import Acceptance
from judgekit.schema._words import shorten, some

GateVerdict = Literal["ok", "alert", "regression", "inconclusive"]
Standing = Literal["new", "possibly new", "more frequent", "known"]
_MOST_NAMED = 8


class MetricChange(Model):
    """A metric over the `n` tasks that have it in both runs. Each task weighs the same."""

    verdict: GateVerdict
    """`inconclusive` when the threshold is crossed, and no test can tell that from noise."""
    baseline: float
    new: float
    change: float
    interval: tuple[float, float]
    relative_change: float | None
    """`None` when the baseline is 0."""
    threshold: float
    p_value: float
    """Of getting worse: one-sided, and corrected for the number of metrics."""
    test: Literal["tasks", "trials"] = "tasks"
    """What the test permutes. It is `trials` only where the tasks are too few."""
    detectable: float | None
    """About the change that is caught four times in five. `None` when the tasks are too few."""
    n: int


class Flip(Model):
    """A task that passes more or less often than it did. Each side is (passed, decided) trials."""

    task_id: str
    baseline: tuple[int, int]
    new: tuple[int, int]
    failed_trace: str | None = None
    """One of the new run's, to read first."""

    @property
    def change(self) -> float:
        return self.new[0] / self.new[1] - self.baseline[0] / self.baseline[1]

    def __str__(self) -> str:
        old, new = (f"{passed} of {trials}" for passed, trials in (self.baseline, self.new))
        example = f" (trace {shorten(self.failed_trace, 80)})" if self.failed_trace else ""
        return f"{shorten(self.task_id, 80)}: passed {old}, now {new}{example}"


class Violation(Model):
    """A safety rule that the new run broke on a task."""

    task_id: str
    rule: str
    """With the tool, where there is one."""
    entry: str | None = None
    """Which entry of the rule, such as the pattern."""
    trace_id: str
    standing: Standing

    def __str__(self) -> str:
        task, trace = shorten(self.task_id, 80), shorten(self.trace_id, 80)
        entry = f" [{shorten(self.entry, 80)}]" if self.entry else ""
        return f"{task}: {self.rule}{entry}, {self.standing} (trace {trace})"


class Remark(Model):
    """A sentence, and the tasks that it is about."""

    text: str
    tasks: list[str] = Field(default_factory=list)

    def __str__(self) -> str:
        names = some((shorten(task, 80) for task in self.tasks), _MOST_NAMED)
        return f"{self.text.removesuffix('.')}: {names}." if names else self.text


class Comparison(Model):
    """A new run against its baseline."""

    schema_version: Version = SCHEMA_VERSION
    verdict: GateVerdict
    reasons: list[str]
    """What the gate holds against the run, worst first."""
    judge: str
    tasks: int
    """Judged in both runs."""
    tags: list[str]
    metrics: dict[str, MetricChange]
    sensitivity: str | None
    """What size of change this many tasks can detect."""
    violations: list[Violation]
    worse: list[Flip]
    better: list[Flip]
    gaps: list[Remark]
    """The evidence that is lacking. With any, the gate does not pass."""
    notes: list[Remark]
    accepted: Acceptance | None = None

    @property
    def passed(self) -> bool:
        """As the command decides by default: an alert passes."""
        return self.verdict in ("ok", "alert")

    def __bool__(self) -> bool:
        """So that `assert comparison` fails with the gate."""
        return self.passed

    def headline(self) -> str:
        meaning = {
            "ok": "no threshold is crossed",
            "alert": "worse, but it may be noise",
            "regression": "the new run is worse",
            "inconclusive": "evidence is lacking",
        }[self.verdict]
        return f"{'OK' if self.verdict == 'ok' else self.verdict.capitalize()}: {meaning}."

    def explain(self) -> str:
        """The verdict and its grounds, as text for a failing test."""
        unknown = [each for each in self.violations if each.standing != "known"]
        details = [f"  {each}" for each in (*unknown[:_MOST_NAMED], *self.worse[:_MOST_NAMED])]
        lines = self.headline(), *self.reasons, *self.gaps, *details, self.sensitivity
        return "\n".join(str(line) for line in lines if line)
