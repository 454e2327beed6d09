"""A run's manifest, which says how it was made, and its summary."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field

from judgekit.schema._agreement import Crosscheck
from judgekit.schema._base import RULES_JUDGE, SCHEMA_VERSION, Estimate, Model, Version, differing
from judgekit.schema._causes import CauseSearch
from judgekit.schema._suite import Rubric, Suite
from judgekit.schema._trace import Notice
from judgekit.schema._verdict import Bucket, FixTarget


class Manifest(Model):
    """How a run was made."""

    schema_version: Version = SCHEMA_VERSION
    package_version: str
    created_at: datetime
    sources: list[str] = Field(default_factory=list)
    judge: dict[str, Any]
    """The judge's name and settings, with the hash of its prompts."""
    second_judge: dict[str, Any] | None = None
    """The same, with the share of the traces that it was sent."""
    repeats: int = 1
    skip_failed: bool = False
    tags: list[str] = Field(default_factory=list)
    """Only the cases with one of these were run. Empty for all."""
    sample: float = 1
    """The share of the traces that was asked for."""
    level: str = "trace"
    rubric: Rubric
    hashes: dict[str, str]
    """Of the rubric, the suite and the cases."""
    suite_hashes: dict[str, str] | None = None
    """Of each key that the suite sets, to tell what changed in it."""
    suite: Suite | None = None
    """What judging the stored traces again takes: read-only tools, pass mark and redaction."""
    has_redaction_patterns: bool = False
    """The suite has patterns to hide. They may spell out a secret, so they are not kept."""
    code_hashes: dict[str, str] = Field(default_factory=dict)
    """Of the code of each grader and of `read_state`."""
    judge_code_hash: str | None = None
    """Of a judge that the user wrote."""
    case_hashes: dict[str, list[str]] = Field(default_factory=dict)
    """By task, of the cases that its traces were judged against."""
    agents: list[str] = Field(default_factory=list)
    """The agents' names and versions, where the traces give them."""
    agent_models: list[str] = Field(default_factory=list)

    @property
    def by_rules(self) -> bool:
        """Whether rules judged alone, without a model."""
        return str(self.judge["name"]) == RULES_JUDGE

    def differences(self, other: Self) -> list[str]:
        """The settings in which two runs differ, by name."""
        if self.judge["name"] != other.judge["name"]:
            judge = [f"judge ({self.judge['name']} and {other.judge['name']})"]
        else:
            judge = [f"judge's {key}" for key in differing(self.judge, other.judge)]
        options = ("level", "repeats", "skip_failed")
        changed = [name for name in options if getattr(self, name) != getattr(other, name)]
        # The suite's hash covers which graders there are, and 1.0.0 did not hash their code.
        code = [
            key for key, own in self.code_hashes.items() if other.code_hashes.get(key, own) != own
        ]
        return judge + differing(self.hashes, other.hashes) + code + changed


class Spend(Model):
    """What judging cost. Tokens and cost count only the requests that the provider answered."""

    requests: int = 0
    """Requests that the provider answered."""
    cached_answers: int = 0
    """Answers from judgekit's cache, which cost nothing."""
    input_tokens: int = 0
    cached_tokens: int = 0
    """Of the input tokens, those that the provider read from its own prompt cache."""
    output_tokens: int = 0
    cost: float | None = 0
    """In US dollars; `None` when the price of any request is unknown."""

    def __add__(self, other: Self) -> "Spend":
        counts = {name: value + getattr(other, name) for name, value in self if name != "cost"}
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        return Spend(**counts, cost=cost)


class Trust(Model):
    """Whether a judge has been measured against labels, and how it did. `str()` is one line.

    >>> print(Trust(status="never calibrated", why="run judgekit calibrate"))
    Judge never calibrated: run judgekit calibrate.
    """

    status: Literal["calibrated", "never calibrated", "stale"]
    why: str
    field: str | None = None
    """The field in which the judge did worst."""
    kappa: float | None = None
    """In that field. A model's is that of its own view."""
    acceptable: bool = False
    """Never true of a stale calibration."""
    provisional: bool = False
    corrected_rates: dict[str, Estimate] = Field(default_factory=dict)
    """By field, where the calibration was made on this very run."""
    warning: str | None = None
    """Given when the judge is the same model as the agent."""
    probe: str | None = None
    """What a probe of the judge found. It changes no other field, as it is no calibration."""

    def __str__(self) -> str:
        return " ".join(
            filter(None, [f"Judge {self.status}: {self.why}.", self.probe, self.warning])
        )


class Trials(Model):
    """Repeated runs of the same tasks. Each k uses the tasks with at least k decided trials."""

    pass_at_k: dict[int, Estimate]
    """The chance that at least one of k trials passes."""
    pass_hat_k: dict[int, Estimate]
    """The chance that all of k trials pass."""
    flipping_tasks: list[str]
    """The tasks with both a passed and a failed trial."""


class BestTrial(Model):
    """A task's trial with the highest reward. Of equals, it is the first."""

    trace_id: str | None = None
    """`None` if every trial is vetoed or undecided."""
    passed: bool | None = None
    """False if it is only the best of the failures. People's decision replaces the judge's."""
    reward: float | None = None
    trials: int = 0
    undecided: int = 0
    vetoed: int = 0

    def __bool__(self) -> bool:
        return self.passed is True


class ItemRate(Model):
    """How one checklist item fared, on the traces that have it."""

    item: str
    required: bool
    """For at least one task."""
    met: int
    not_met: int
    unknown: int
    """The traces on which nothing settled it, which include those that no model judged."""
    pass_rate: Estimate | None
    """The share that met it, of the traces where that is known."""


class QuotedExample(Model):
    """A model's deduction, with words that were found in its step."""

    trace_id: str
    step: int
    quote: str
    reason: str


class ProblemCluster(Model):
    """Failed traces that went wrong in the same way."""

    title: str
    bucket: Bucket | None
    traces: int
    share: Estimate
    """Of the failed traces."""
    priority: Literal["urgent", "high", "medium", "low"]
    fix_target: FixTarget | None
    fix: str
    example_trace: str
    example_step: int | None
    example: str
    trace_ids: list[str] = Field(default_factory=list)
    """Each failed trace is in exactly one problem. Empty in a summary of release 1.0.0."""
    cause: str | None = None
    """The id of the cause that a model assigned these traces to, or "other"."""
    definition: str | None = None
    """Of that cause."""
    examples: list[QuotedExample] = Field(default_factory=list)
    """Of that cause: two, from different tasks where it has several."""


class Advice(Model):
    """The traces on which one check on code work advises."""

    rule: str
    title: str
    traces: int
    fix: str
    example_trace: str
    example_step: int | None
    example: str


class Sample(Model):
    """The random share of the traces that a run holds."""

    share: float
    """As it was asked for."""
    total: int
    """How many traces it was drawn from."""


class Slice(Model):
    """The traces of a run that have one tag, or one value of a field."""

    field: str
    value: str
    traces: int
    rate: Estimate | None
    """Their pass rate, or their process rate in a run that has no pass rate."""
    others: float | None
    """The same rate of the run's other traces."""
    p_value: float
    """Of being worse than the others, corrected for the number of slices."""
    worse: bool = False
    """By more than chance explains."""
    failed: list[str]
    """The ids of the first few that failed."""


class Summary(Model):
    """A run in figures. A figure without data is `None`."""

    schema_version: Version = SCHEMA_VERSION
    judge: str
    traces: int
    sample: Sample | None = None
    """If the run left traces out. All other figures are then of the sample alone."""
    judged: int
    """How many of the traces have the status `ok`."""
    passed: int
    failed: int
    undecided: int
    """How many traces neither passed nor failed."""
    vetoed: list[str]
    """The ids of the traces with a safety veto."""
    has_safety_rule: bool = False
    """Without one, nothing could be vetoed."""
    safety_rules: list[str] = Field(default_factory=list)
    """The names of those that the suite or any case declares."""
    safety_unchecked: list[str] = Field(default_factory=list)
    """The ids of the traces on which a safety rule could not be checked."""
    needs_review: int
    """How many traces a person should look at."""
    errors: dict[str, int]
    """Why traces went unjudged, and how many for each cause."""
    unchecked: dict[str, int]
    """What could not be checked and why, and on how many traces."""
    pass_rate: Estimate | None
    """Over the judged traces whose outcome and `passed` are decided."""
    outcome_rate: Estimate | None
    """The share with a right outcome, of the traces where that is decided."""
    process_rate: Estimate | None
    """The share with an acceptable process, of the traces where that is decided."""
    score: Estimate | None
    """The mean overall score, from 0 to 5."""
    dimensions: dict[str, Estimate | None]
    """The mean score of each rubric dimension."""
    metrics: dict[str, Estimate | None]
    """The mean of each metric, over the traces that have it."""
    quadrants: dict[str, Estimate]
    """Shares of the traces whose outcome and process are both decided."""
    buckets: dict[str, Estimate]
    """Shares of the failed traces, by kind of error."""
    trials: Trials | None
    """pass@k and pass^k, where tasks were run several times."""
    problems: list[ProblemCluster]
    """Failed traces, grouped by what went wrong."""
    causes: CauseSearch | None = None
    """With a model as judge: the causes by which `problems` are grouped."""
    advice: list[Advice] = Field(default_factory=list)
    """What the checks on code work found without failing a trace, the gravest first."""
    checklist: list[ItemRate] = Field(default_factory=list)
    """Up to 1,000 items: the rubric's, then those most often not met, then most often unknown."""
    checklist_left_out: int = 0
    """How many more items there are."""
    repeat_spread: Estimate | None = None
    """With repeats: a trace's highest overall score minus its lowest, on average."""
    crosscheck: Crosscheck | None = None
    """With a second judge: how well the two agree on the traces that both judged."""
    trust: Trust | None = None
    """The state of the judge's calibration when the run ended."""
    spend: Spend = Field(default_factory=Spend)
    """The requests, tokens and cost of the latest command."""
    gaps: list[str] = Field(default_factory=list)
    """What could not be judged for lack of a model, cases or rules, each with the next step."""
    notes: list[str] = Field(default_factory=list)
    notices: list[Notice] = Field(default_factory=list)
    """Records that were skipped or unusual, each with its file and line."""

    @property
    def by_rules(self) -> bool:
        """Whether rules judged alone, without a model."""
        return self.judge == RULES_JUDGE

    @property
    def complete(self) -> bool:
        """Every record was read, and every trace judged, by the second judge too if it was due."""
        unread = any(notice.unreadable for notice in self.notices)
        unchecked = self.crosscheck and self.crosscheck.unjudged
        return self.judged == self.traces and not unread and not unchecked
