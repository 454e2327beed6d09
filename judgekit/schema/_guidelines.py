"""Guidelines: the raters' standard in words, for a judge to follow, and what they gained."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from judgekit.schema._agreement import Kappa, KappaChange
from judgekit.schema._base import (
    SCHEMA_VERSION,
    Model,
    Settings,
    Text,
    Texts,
    Version,
    as_list,
    fingerprint,
)
from judgekit.schema._run import Spend
from judgekit.schema._text import count, some


class Guideline(Settings):
    """One general rule. A bare string is its text."""

    text: Text = Field(min_length=1)
    traces: Texts = Field(default_factory=list)
    """The traces that it was learned from."""

    @classmethod
    def _expand(cls, data: Any) -> Any:
        if isinstance(data, dict) and len(data) == 1 and data.keys().isdisjoint(cls.model_fields):
            raise ValueError('put a guideline that holds ": " in quotes, or give it as "text".')
        return {"text": data} if isinstance(data, str) else data


class Example(Settings):
    """What happened in one trace, in a sentence or two, and what the raters decided."""

    situation: Text = Field(min_length=1)
    decision: Text = Field(min_length=1)
    trace: Text | None = None


class AlignedOn(Settings):
    """What guidelines were learned from. Agreement on these would flatter the judge."""

    tasks: Texts = Field(default_factory=list)
    traces: Texts = Field(default_factory=list)
    trace_hashes: Texts = Field(default_factory=list)
    """They find a trace again under another id."""

    def __or__(self, other: "AlignedOn") -> "AlignedOn":
        return AlignedOn(**{name: sorted({*own, *getattr(other, name)}) for name, own in self})


class Guidelines(Settings):
    """A file of guidelines. A plain list of sentences is one too.

    >>> Guidelines.model_validate(["A hand-over to a person fails."]).guidelines[0].text
    'A hand-over to a person fails.'
    """

    guidelines: Annotated[list[Guideline], BeforeValidator(as_list)] = Field(default_factory=list)
    examples: list[Example] = Field(default_factory=list)
    aligned_on: AlignedOn = Field(default_factory=AlignedOn)

    @classmethod
    def _expand(cls, data: Any) -> Any:
        return {"guidelines": data} if isinstance(data, list) else data

    def __bool__(self) -> bool:
        return bool(self.guidelines or self.examples)

    def sources(self) -> AlignedOn:
        """`aligned_on`, with every trace that a guideline or an example names."""
        named = [trace for each in self.guidelines for trace in each.traces]
        named += [each.trace for each in self.examples if each.trace]
        return self.aligned_on | AlignedOn(traces=named)

    def identity(self) -> dict[str, Any]:
        """What a run records of them, as a part of its judge's settings."""
        texts = [each.text for each in self.guidelines]
        examples = [[each.situation, each.decision] for each in self.examples]
        return {"hash": fingerprint([texts, examples]), "aligned_on": self.sources().model_dump()}


class SuspectLabel(Model):
    """A label that looks like a slip. Nothing is learned from it."""

    trace_id: str
    reason: str


class NowPassed(Model):
    """A held-out trace that the model passes only with the guidelines."""

    trace_id: str
    fields: list[str]
    """The decisions that were a fail, or undecided, and are now a pass."""
    against_labels: bool
    """The raters failed it in one of those."""
    reason: str
    """What the model held against it before."""

    def describe(self) -> str:
        against = ", which the raters failed" * self.against_labels
        return f"{self.trace_id} ({', '.join(self.fields)}){against}. Before: {self.reason}"


class Alignment(Model):
    """What `align` learned, and how it did on the held-out labels. `explain()` says it in words."""

    schema_version: Version = SCHEMA_VERSION
    judge: str
    field: str
    """The field of `before`, `after` and `recommended`."""
    learned_from: list[str]
    """The ids of the traces whose labels a model could see."""
    held_out: list[str]
    """The ids of the traces whose labels no model saw."""
    before: Kappa | None = None
    """The model's own verdicts on the held-out traces. `None` while it is `incomplete`."""
    after: Kappa | None = None
    """The same with the guidelines."""
    fields: dict[str, KappaChange] = Field(default_factory=dict)
    """For `field` and each other labelled decision: the difference, and what changed."""
    now_passed: list[NowPassed] = Field(default_factory=list)
    """Lenient labels can teach a judge to pass harmful work, and raise kappa by it."""
    recommended: bool = False
    """Held-out kappa rose in `field`, to above 0, and clearly fell in no other."""
    provisional: bool = False
    """It is recommended, but the interval of the gain includes 0."""
    guidelines: Guidelines | None = None
    """`None` if nothing was learned."""
    path: str | None = None
    """The file that they were written to."""
    disputed: list[int] = Field(default_factory=list)
    """How many of the traces to learn from were disputed at first, and after each round."""
    suspect_labels: list[SuspectLabel] = Field(default_factory=list)
    unjudged: list[str] = Field(default_factory=list)
    """Held-out traces on which the judge failed."""
    incomplete: str | None = None
    """Why there is no result yet, such as a cost limit or a batch that waits for its answers."""
    requests: dict[str, int] = Field(default_factory=dict)
    """The batch files to submit, and how many requests each holds."""
    spend: Spend = Field(default_factory=Spend)
    """In a dry run, the estimate for all rounds."""
    notes: list[str] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)

    def headline(self) -> str:
        """The result in a sentence or two."""
        if self.incomplete:
            return f"Not finished: {self.incomplete}"
        if not self.guidelines:
            return "Nothing to recommend: no guideline was learned."
        if not self.recommended:
            return "Not recommended: the held-out labels show no gain from the guidelines."
        traces = count(len(self.now_passed), "held-out trace")
        lenient = f" With them, the judge passes {traces} that it did not pass before."
        doubt = " This is provisional: the gain may be chance, and more labels could change it."
        caveats = doubt * self.provisional + lenient * bool(self.now_passed)
        return f"Recommended: the guidelines did better on the held-out labels.{caveats}"

    def __str__(self) -> str:
        return self.explain()

    def explain(self) -> str:
        """What was learned, the figures and every caveat, and last the result."""
        lines = [
            f"{count(len(self.learned_from), 'labelled trace')} to learn from, "
            f"and {len(self.held_out):,} of other tasks held out."
        ]
        if self.disputed:
            rounds = "".join(f", then {number:,}" for number in self.disputed[1:])
            lines.append(f"Disputes in the part to learn from: {self.disputed[0]:,}{rounds}.")
        for each in self.guidelines.guidelines if self.guidelines else ():
            lines.append(f"  - {each.text}" + f" (from {some(each.traces)})" * bool(each.traces))
        for name, change in self.fields.items():
            lines += change.describe(f"Held-out {name}", "before", "after")
        if self.now_passed:
            lines.append("These held-out traces pass only with the guidelines. Check for harm:")
            lines += [f"  {each.describe()}" for each in self.now_passed]
        if self.suspect_labels:
            lines.append("These labels look like mistakes, and were not learned. Check them:")
            lines += [f"  {each.trace_id}: {each.reason}" for each in self.suspect_labels]
        warnings = [f"Warning: {warning}" for warning in self.warnings]
        return "\n".join([*lines, *self.notes, *warnings, self.headline()])
