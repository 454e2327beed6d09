"""A suite: how a set of traces is to be judged."""

from pydantic import Field

from judgekit.schema._base import Names, Pattern, Settings, Text
from judgekit.schema._case import Case
from judgekit.schema._redaction import Redaction
from judgekit.schema._rubric import Rubric
from judgekit.schema._rules import Budget, Rules
from judgekit.schema._tool_names import only_reads
from judgekit.schema._trace import Tool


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

    def changes_state(self, tool: str) -> bool:
        """By the `read_only` list or, where there is none, by the verbs in the tool's name."""
        return not only_reads(tool, self.read_only)


class Suite(Settings):
    """A rubric, cases and rules.

    >>> Suite(tools={"read_only": "get_*"}).tools.changes_state("get_order")
    False
    """

    rubric: Rubric | None = None
    cases: list[Case] = Field(default_factory=list)
    tools: ToolPolicy = Field(default_factory=ToolPolicy)
    rules: Rules = Field(default_factory=Rules)
    budgets: dict[Text, Budget] = Field(default_factory=dict)
    """By the cases' `difficulty`. What a tier leaves out comes from `rules.budget`."""
    redact: Redaction = Field(default_factory=Redaction)
    instructions: str | None = None
    """The agent's system prompt, for traces that do not carry their own."""
    pass_mark: float = Field(default=3, ge=0, le=5)

    def rules_for(self, case: Case) -> Rules:
        """The suite's rules, then those of the case's tier, then the case's own."""
        tiers = {name.casefold(): budget for name, budget in self.budgets.items()}
        tier = tiers.get((case.difficulty or "").casefold())
        rules = self.rules.plus(
            Rules(forbidden_tools=self.tools.forbidden, budget=tier or Budget())
        )
        return rules.plus(case.rules) if case.rules else rules
