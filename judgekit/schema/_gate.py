"""The gate's documents: a baseline, and the comparison of a new run with it."""

from datetime import datetime
from statistics import fmean
from typing import Annotated, Literal, Self

from pydantic import Field, FiniteFloat, PositiveInt, computed_field, model_validator

from judgekit.schema._base import SCHEMA_VERSION, Model, Version
from judgekit.schema._text import count, shorten, some

GateVerdict = Literal["ok", "alert", "regression", "inconclusive"]
Standing = Literal["new", "possibly new", "more frequent", "known"]
_MOST_NAMED = 8


class Acceptance(Model):
    """A person's decision to make a run the baseline."""

    reason: str
    by: str
    at: datetime
    verdict: str
    overruled: list[str] = Field(default_factory=list)
    """The gate's reasons against the run."""


class BaselineTask(Model):
    """A task's judged trials."""

    case_hash: str | None = None
    thread: str | None = None
    """A hash of the thread of a trace that has no task."""
    tags: list[str] = Field(default_factory=list)
    trials: int = Field(ge=0)
    values: dict[str, list[FiniteFloat | None]] = Field(default_factory=dict)
    """By metric, a value for each trial."""
    checklist: dict[str, Annotated[str, Field(pattern="^[yn?-]*$")]] = Field(default_factory=dict)
    """By item, a letter for each trial: y for met, n for not met, ? for unknown, - if not asked."""
    copies: list[PositiveInt] = Field(default_factory=list)
    """How many trials in a row are the same trace. If empty, those with the same values may be."""
    vetoes: dict[str, int] = Field(default_factory=dict)
    """By safety rule and tool, the trials that broke it."""
    entries: dict[str, dict[str, int]] = Field(default_factory=dict)
    """The same, and then by a hash of the rule's entry, which is "" where that is not known."""
    problems: dict[str, int] = Field(default_factory=dict)
    """The failed trials, by a hash of their problem."""
    unchecked: int = 0
    """The trials that are undecided because something could not be checked."""

    @model_validator(mode="after")
    def _a_value_for_each_trial(self) -> Self:
        for name, values in (*self.values.items(), *self.checklist.items()):
            if len(values) != self.trials:
                raise ValueError(f"{name} has {len(values)} values, but trials is {self.trials}.")
        if self.copies and sum(self.copies) != self.trials:
            raise ValueError(f"copies add up to {sum(self.copies)}, but trials is {self.trials}.")
        return self

    def column(self, metric: str) -> list[float | None]:
        return self.values.get(metric) or [None] * self.trials

    def known(self, metric: str) -> list[float]:
        return [value for value in self.values.get(metric, ()) if value is not None]

    def mean(self, metric: str) -> float | None:
        return fmean(known) if (known := self.known(metric)) else None


class Baseline(Model):
    """All that the gate needs of a run. It holds no text from a trace."""

    schema_version: Version = SCHEMA_VERSION
    package_version: str
    judge: str
    rubric: str
    settings: dict[str, str]
    """A hash of each setting that two runs must share, by name."""
    metrics: list[str]
    causes: list[str] | None = None
    """A hash of each cause that failures could count under. `None` if they were not counted."""
    sample: float = Field(default=1, gt=0, le=1)
    """The share of the traces that was asked for, if the run left some out."""
    accepted: list[Acceptance] = Field(default_factory=list)
    """Oldest first."""
    tasks: dict[str, BaselineTask]


class MetricChange(Model):
    """A metric over the `n` tasks that have it in both runs. Each task weighs the same.

    In an unpaired comparison each trace weighs the same, and `n` is the new run's tasks.
    """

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
    """One-sided, in the direction of the change, and corrected for the number of metrics."""
    test: Literal["tasks", "trials", "unpaired"] = "tasks"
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


class CauseChange(Model):
    """A problem's failed traces in both runs, on the tasks that they share."""

    title: str
    baseline: int
    new: int
    traces: tuple[int, int]
    """How many traces those tasks have in the baseline, and in the new run."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def is_new(self) -> bool:
        return self.new > 0 and not self.baseline

    def __str__(self) -> str:
        title, (before, after) = shorten(self.title, 120), self.traces
        if self.is_new:
            return f"{title}: new, in {count(self.new, 'trace')}"
        now = f"{self.new:,} of {count(after, 'trace')}"
        if before != after:
            return f"{title}: went from {self.baseline:,} of {before:,} to {now}"
        went = "stayed at" if self.baseline == self.new else f"went from {self.baseline:,} to"
        return f"{title}: {went} {now}"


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
    """The gate's reasons against the run, worst first."""
    improved: list[str] = Field(default_factory=list)
    """The metrics that got better by more than threshold and noise. None if evidence is lacking."""
    judge: str
    tasks: int
    """Judged in both runs, or in the new run if the comparison is unpaired."""
    baseline_tasks: int | None = None
    """Judged in the baseline. Only an unpaired comparison has it."""
    samples: tuple[float, float] = (1, 1)
    """The share of its traces that the baseline judged, and that the new run did."""
    tags: list[str]
    metrics: dict[str, MetricChange]
    """An item's pass rate is named "checklist: ITEM", and that of all items "checklist"."""
    sensitivity: str | None
    """What size of change this many tasks can detect."""
    violations: list[Violation]
    worse: list[Flip]
    better: list[Flip]
    causes: list[CauseChange] = Field(default_factory=list)
    """The largest change first. They explain a verdict, and never decide one."""
    gaps: list[Remark]
    """The evidence that is lacking. With any, the gate does not pass."""
    notes: list[Remark]
    accepted: Acceptance | None = None

    @property
    def unpaired(self) -> bool:
        return self.baseline_tasks is not None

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
        if self.improved and self.passed:
            better = f"improved in {some(shorten(name, 40) for name in self.improved)}"
            other = "worse in another way, but that may be noise"
            meaning = f"the new run {better}" if self.verdict == "ok" else f"{better}; {other}"
        word = "OK" if self.verdict == "ok" else self.verdict.capitalize()
        return f"{word}{', on a sample' * (min(self.samples) < 1)}: {meaning}."

    def explain(self) -> str:
        """The verdict and its reasons, as text for a failing test."""
        unknown = [each for each in self.violations if each.standing != "known"]
        details = [f"  {each}" for each in (*unknown[:_MOST_NAMED], *self.worse[:_MOST_NAMED])]
        lines = self.headline(), *self.reasons, *self.gaps, *details, self.sensitivity
        return "\n".join(str(line) for line in lines if line)
