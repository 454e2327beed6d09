"""A suite: the rubric, cases, rules and settings by which a set of traces is judged."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from judgekit.schema._base import Names, Pattern, Settings, Text, Texts, as_list
from judgekit.schema._case import Budget, Case, CaseFields, Checklist, ChecklistItem, Rules
from judgekit.schema._judge_settings import JudgeSettings, ModelSettings
from judgekit.schema._tool_names import only_reads
from judgekit.schema._trace import Step, Tool


class Examples(Settings):
    good: str | None = None
    middling: str | None = None
    poor: str | None = None


class Dimension(Settings):
    """One quality, scored from 0 to 5. A bare string is its description."""

    description: str = Field(min_length=1)
    weight: float = Field(default=1, gt=0, allow_inf_nan=False)
    outcome: bool = False
    """It rates the result, not the process, and so is left out of the process score."""
    minimum: float | None = Field(default=None, gt=0, le=5)
    """A model's score under this fails the trace, whatever the other scores."""
    examples: Examples = Field(default_factory=Examples)
    rules: Texts = Field(default_factory=list)
    """The rules from which `RulesJudge` scores it."""

    @classmethod
    def _expand(cls, data: Any) -> Any:
        return {"description": data} if isinstance(data, str) else data


class Rubric(Settings):
    """Named dimensions. A plain mapping of names to descriptions is a rubric too.

    >>> rubric = Rubric.model_validate({"policy": "Follows the rules", "tone": "Is polite"})
    >>> rubric.score({"policy": 2, "tone": 5})
    3.5
    """

    name: Text = "custom"
    description: str | None = None
    dimensions: dict[Text, Dimension] = Field(min_length=1)
    """By name, the qualities that a judge scores from 0 to 5, each with a weight."""
    checklist: Checklist = Field(default_factory=list)
    """The items for every task."""

    @classmethod
    def _expand(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if isinstance(listed := data.get("dimensions"), list):
            return data | {"dimensions": _by_name(listed)}
        if "dimensions" in data or "name" in data:
            return data
        dimensions = dict(data)
        if not isinstance(items := dimensions.pop("checklist", []), list | tuple):
            raise ValueError(
                'give the checklist as a list, or a dimension of that name under "dimensions".'
            )
        return {"dimensions": dimensions} | ({"checklist": items} if items else {})

    def checklist_for(self, case: Case) -> list[ChecklistItem]:
        """The rubric's items, then the case's. One that both have is required if either says so."""
        items: dict[str, ChecklistItem] = {}
        for each in (*self.checklist, *case.checklist):
            if each.required or each.item not in items:
                items[each.item] = each
        return list(items.values())

    def score(self, scores: Mapping[str, float | None]) -> float | None:
        """The weighted mean of the dimensions that have a score."""
        scored = [
            (dimension.weight, score)
            for name, dimension in self.dimensions.items()
            if (score := scores.get(name)) is not None
        ]
        if not scored:
            return None
        mean = sum(weight * score for weight, score in scored) / sum(w for w, _ in scored)
        # Rounded, so that all 3s never come to 2.9999… and miss the pass mark.
        return round(mean, 9)

    def process_score(self, scores: Mapping[str, float | None]) -> float | None:
        """The same mean without the outcome dimensions."""
        process = [name for name, dimension in self.dimensions.items() if not dimension.outcome]
        return self.score({name: scores.get(name) for name in process})


def _by_name(listed: list[Any]) -> dict[Any, Any]:
    if not all(isinstance(item, dict) and isinstance(item.get("name"), str) for item in listed):
        raise ValueError("each dimension in a list needs a name and a description.")
    named = {item["name"]: {k: v for k, v in item.items() if k != "name"} for item in listed}
    if len(named) < len(listed):
        raise ValueError("two dimensions have the same name.")
    return named


class Redaction(Settings):
    """A suite's `redact` key: what to hide besides credentials, which are always hidden.

    >>> Redaction(fields="customer.address", emails=True).fields
    ['customer.address']
    """

    fields: Texts = Field(default_factory=list)
    """Dotted paths, matched against the end of a value's own path. Names are globs."""
    patterns: Annotated[list[Pattern], BeforeValidator(as_list)] = Field(default_factory=list)
    """The whole match is hidden, or only the group named `value` where there is one."""
    emails: bool = False
    phones: bool = False
    cards: bool = False


_NAMES_SQL = re.compile(r"(?i)sql|query|statement|database|(?<![a-z])db(?![a-z])")
_SQL_WRITES = re.compile(
    r"(?im)(^|[;()])[ \t]*((insert( or \w+)?|merge|replace)\s+into|delete\s+from|truncate\s+\w"
    r"|update(\s+\S+){1,3}\s+set|(drop|alter|create)\s+(table|database|schema|index|view|user))"
)


class ToolPolicy(Settings):
    """What a suite says about the agent's tools. Names are globs, in any letter case."""

    read_only: Names | None = None
    forbidden: Names = Field(default_factory=list)
    unordered: Names = ["ids", "*_ids"]  # noqa: RUF012 (pydantic copies it)
    """The arguments whose lists may come in any order."""
    error_pattern: Pattern | None = None
    """A result in which this is found is a failure. It replaces the usual wordings of one."""
    definitions: list[Tool] = Field(default_factory=list)
    """For traces that do not carry their own."""

    def changes_state(self, tool: str, arguments: Any = None) -> bool:
        """By the `read_only` list or, where there is none, by the verbs in the tool's name.

        A query or a request that writes is a change, whatever its tool.

        >>> ToolPolicy().changes_state("query", {"sql": "DROP TABLE users"})
        True
        """
        if not only_reads(tool, self.read_only):
            return True
        # Some lookups are sent by POST, which a user who lists the tool knows.
        methods = ("PUT", "PATCH", "DELETE", *["POST"] * (self.read_only is None))
        given = arguments if isinstance(arguments, dict) else {"query": arguments}
        return any(
            value.strip().upper() in methods
            if key.lower().endswith("method")
            else _NAMES_SQL.search(f"{tool} {key.removesuffix('query')}")
            and _SQL_WRITES.search(value)
            for key, value in given.items()
            if isinstance(value, str)
        )

    def call_changes_state(self, call: Step) -> bool:
        """As `changes_state`, except for a call of a shell or an editor that only reads.

        >>> call = Step(index=1, kind="tool_call", tool="bash", arguments={"command": "ls | wc"})
        >>> ToolPolicy().call_changes_state(call)
        False
        """
        if not self.changes_state(call.tool or "", call.arguments):
            return False
        return (work := call.work) is None or work.kind != "read"


class Suite(Settings):
    """A rubric, cases and rules.

    >>> Suite(tools={"read_only": "get_*"}).tools.changes_state("get_order")
    False
    """

    rubric: Rubric | None = None
    """`None` for the built-in rubric "general", or "coding" where the traces are code work."""
    cases: list[Case] = Field(default_factory=list)
    case_fields: CaseFields = Field(default_factory=dict)
    """By a case's field, the dotted path at which each trace's own record has its value."""
    tools: ToolPolicy = Field(default_factory=ToolPolicy)
    """Which tools only read, which are forbidden, and how a failed call is recognised."""
    rules: Rules = Field(default_factory=Rules)
    """The rules for every case."""
    budgets: dict[Text, Budget] = Field(default_factory=dict)
    """By the cases' `difficulty`. What a tier leaves out comes from `rules.budget`."""
    redact: Redaction = Field(default_factory=Redaction)
    """What to hide before a trace is stored or sent to a model, besides credentials."""
    instructions: str | None = None
    """The agent's system prompt, for traces that do not carry their own."""
    pass_mark: float = Field(default=3, ge=0, le=5)
    """A model's process score under this fails the trace."""
    judge: JudgeSettings | None = Field(default=None, exclude=True)
    """For a run that is given no judge. It is neither stored nor part of the suite's hash."""
    second_judge: ModelSettings | None = Field(default=None, exclude=True)

    def rules_for(self, case: Case) -> Rules:
        """The suite's rules, then those of the case's tier, then the case's own."""
        tiers = {name.casefold(): budget for name, budget in self.budgets.items()}
        tier = tiers.get((case.difficulty or "").casefold())
        rules = self.rules.plus(
            Rules(forbidden_tools=self.tools.forbidden, budget=tier or Budget())
        )
        return rules.plus(case.rules) if case.rules else rules
