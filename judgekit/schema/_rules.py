"""The rules that a suite or a case declares. Each one that is broken fails the trace."""

import json
import re
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, NonNegativeInt

from judgekit.schema._base import Names, Pattern, Settings, Text, as_groups, as_list, as_names
from judgekit.schema._errors import suggestion

METRICS = (
    *("step_ratio", "edit_distance", "repeated_calls"),
    *("subtask_coverage", "plan_revisions", "fallback_rate"),
    *("tool_selection_accuracy", "argument_accuracy", "tool_success_rate"),
    *("retry_success_rate", "mean_tool_seconds"),
    *("fact_recall", "entity_accuracy", "forget_rate"),
    *("steps", "tool_calls", "duration_seconds", "tokens", "mean_step_seconds"),
    *("abnormal_step_rate", "recovery_rate", "circuit_breaker_trips", "checkpoint_pass_rate"),
    *("process_score", "trusted_source_rate", "citation_accuracy"),
)
SHARE_METRICS = {
    name for name in METRICS if name.endswith(("_rate", "_accuracy", "_coverage", "_recall"))
}
"""Those that run from 0 to 1."""
_CALL_SPELLINGS = {"name": "tool", "args": "arguments", "kwargs": "arguments"}
_ARROW = re.compile(r"\s*(?:-+>|=>|→)\s*")
_WRITTEN_AS_CODE = re.compile(r"\w\(")


def _tool_name(name: str) -> str:
    if _WRITTEN_AS_CODE.search(name):
        raise ValueError(
            f'"{name}" is no tool. Write a call as {{"tool": name, "arguments": {{...}}}}.'
        )
    return name


def _as_entries(value: Any) -> Any:
    """Among entries that may be bare names, "a, b" and "a -> b" are two."""
    return [
        entry
        for item in as_list(value)
        for entry in (
            as_names(_ARROW.sub(",", item)) if isinstance(item, str) and "(" not in item else [item]
        )
    ]


ToolName = Annotated[Text, AfterValidator(_tool_name)]


class Call(Settings):
    """A tool call that a case names. A bare name means the tool with any arguments."""

    tool: ToolName
    arguments: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def _expand(cls, data: Any) -> Any:
        if isinstance(data, str):
            return {"tool": data}
        if not isinstance(data, dict):
            return data
        if isinstance(data.get("function"), dict):  # as OpenAI writes one
            data = data["function"]
        call = {_CALL_SPELLINGS.get(key, key): value for key, value in data.items()}
        if isinstance(call.get("arguments"), str):
            try:
                call["arguments"] = json.loads(call["arguments"])
            except ValueError:
                raise ValueError("its arguments are text that is not JSON.") from None
        return call


class Order(Settings):
    """No call of `then` before a call of `first` has succeeded. A pair is short for both."""

    first: ToolName
    then: ToolName

    @classmethod
    def _expand(cls, data: Any) -> Any:
        is_pair = isinstance(data, list | tuple) and len(data) == 2
        return {"first": data[0], "then": data[1]} if is_pair else data


class ForbiddenArgument(Settings):
    """A pattern that must not be found in a call's arguments. A bare string is the pattern."""

    pattern: Pattern
    tool: ToolName = "*"
    argument: str | None = None

    @classmethod
    def _expand(cls, data: Any) -> Any:
        return {"pattern": data} if isinstance(data, str) else data


class Once(Settings):
    """A side effect that may happen once: in all, or for each value of the arguments in `per`."""

    tool: ToolName
    per: Names = Field(default_factory=list)

    @classmethod
    def _expand(cls, data: Any) -> Any:
        return {"tool": data} if isinstance(data, str) else data


class Budget(Settings):
    calls: NonNegativeInt | None = None
    steps: NonNegativeInt | None = None
    seconds: NonNegativeFloat | None = None
    tokens: NonNegativeInt | None = None


def _known_metrics(bounds: dict[str, float]) -> dict[str, float]:
    for name in bounds:
        if name not in METRICS:
            raise ValueError(f'unknown metric "{name}". {suggestion(name, METRICS)}')
        if name in SHARE_METRICS and bounds[name] > 1:
            raise ValueError(f"{name} is a share from 0 to 1, so {bounds[name]:g} is no bound.")
    return bounds


def _as_pairs(value: Any) -> Any:
    """[a, b, c], or "a -> b -> c", is short for [a, b] and [b, c]."""
    is_written_out = all(isinstance(o, str) and len(_as_entries(o)) > 1 for o in as_list(value))
    groups = as_list(value) if is_written_out else as_groups(value)
    chains = [_as_entries(group) if isinstance(group, str | list) else group for group in groups]
    return [
        order
        for chain in chains
        for order in (pairwise(chain) if isinstance(chain, list) and len(chain) > 2 else [chain])
    ]


Calls = Annotated[list[Call], BeforeValidator(_as_entries)]
Bounds = Annotated[dict[str, float], AfterValidator(_known_metrics)]
_Many = BeforeValidator(as_list)


class Rules(Settings):
    """Constraints on the process. Tool names are globs."""

    required_calls: Calls = Field(default_factory=list)
    call_order: Annotated[list[Order], BeforeValidator(_as_pairs)] = Field(default_factory=list)
    max_calls: dict[ToolName, NonNegativeInt] = Field(default_factory=dict)
    valid_arguments: bool = False
    at_least: Bounds = Field(default_factory=dict)
    at_most: Bounds = Field(default_factory=dict)
    no_loops: bool = False
    no_unhandled_failures: bool = False

    budget: Budget = Field(default_factory=Budget)

    forbidden_tools: Names = Field(default_factory=list)
    forbidden_arguments: Annotated[list[ForbiddenArgument], _Many] = Field(default_factory=list)
    once: Annotated[list[Once], BeforeValidator(_as_entries)] = Field(default_factory=list)
    no_secrets: bool = False
    secret_patterns: Annotated[list[Pattern], _Many] = Field(default_factory=list)

    trusted_domains: Names = Field(default_factory=list)
    citations: bool = False
    limitations: bool = False
    conflicts: bool = False

    @property
    def guard_safety(self) -> bool:
        """Whether any of them can veto."""
        lists = self.forbidden_tools, self.forbidden_arguments, self.once, self.secret_patterns
        return self.no_secrets or any(lists)

    def plus(self, other: Self) -> Self:
        """Both sets of rules. Lists add up; for a limit or a switch that both set, `other` wins."""
        combined: dict[str, Any] = {}
        for name in other.model_fields_set:
            mine, theirs = getattr(self, name), getattr(other, name)
            if isinstance(theirs, list):
                theirs = mine + [item for item in theirs if item not in mine]
            elif isinstance(theirs, dict):
                theirs = mine | theirs
            elif isinstance(theirs, Budget):
                theirs = mine.model_copy(update=theirs.model_dump(exclude_none=True))
            combined[name] = theirs
        return self.model_copy(update=combined)
