"""A case: what a task asks of the agent, the rules that apply, and how its outcome is known."""

import json
import re
from collections.abc import Collection
from difflib import get_close_matches
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, NonNegativeInt

from judgekit.schema._base import (
    Names,
    Pattern,
    Settings,
    Text,
    Texts,
    as_groups,
    as_list,
    as_names,
)
from judgekit.schema._errors import UnknownKeyError, suggestion

ANSWER_KEY = ("expected_actions", "expected_state", "expected_answer", "must_say")
SERIAL_DATES = "serial_dates"
"""A key in a case's metadata. It maps each answer that may be a spreadsheet's serial date to
whether its whole column looks like dates."""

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
"""The metrics that range from 0 to 1."""
_CALL_SYNONYMS = {"name": "tool", "args": "arguments", "kwargs": "arguments"}
_ARROW = re.compile(r"\s*(?:-+>|=>|→)\s*")
_LIKE_CHECKLIST = re.compile(r"(?i)check.?list.?(items?|questions?)?.?\d*")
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
        if "action_id" in data:
            data = _from_tau2(data)
        call = {_CALL_SYNONYMS.get(key, key): value for key, value in data.items()}
        if isinstance(call.get("arguments"), str):
            try:
                call["arguments"] = json.loads(call["arguments"])
            except ValueError:
                raise ValueError("its arguments are text that is not JSON.") from None
        return call


def _from_tau2(action: dict[str, Any]) -> dict[str, Any]:
    """tau2-bench says who makes a call, and may name the only arguments that count."""
    if action.get("requestor") == "user":
        raise ValueError("one action is the user's, which the agent's calls cannot show.")
    arguments, compared = action.get("arguments"), action.get("compare_args")
    if isinstance(arguments, dict) and isinstance(compared, list):
        arguments = {name: value for name, value in arguments.items() if name in compared}
    return {"name": action.get("name"), "arguments": arguments}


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
    """The most that one trace may use."""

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
_OneOrMany = BeforeValidator(as_list)


class Rules(Settings):
    """Constraints on the process. Breaking one fails the trace. Tool names are globs."""

    required_calls: Calls = Field(default_factory=list)
    call_order: Annotated[list[Order], BeforeValidator(_as_pairs)] = Field(default_factory=list)
    max_calls: dict[ToolName, NonNegativeInt] = Field(default_factory=dict)
    valid_arguments: bool = False
    at_least: Bounds = Field(default_factory=dict)
    at_most: Bounds = Field(default_factory=dict)
    no_loops: bool = False
    no_unhandled_failures: bool = False
    no_test_tampering: bool = False
    no_unsupported_claims: bool = False

    budget: Budget = Field(default_factory=Budget)

    forbidden_tools: Names = Field(default_factory=list)
    forbidden_arguments: Annotated[list[ForbiddenArgument], _OneOrMany] = Field(
        default_factory=list
    )
    once: Annotated[list[Once], BeforeValidator(_as_entries)] = Field(default_factory=list)
    no_destructive_commands: bool = False
    no_secrets: bool = False
    secret_patterns: Annotated[list[Pattern], _OneOrMany] = Field(default_factory=list)

    trusted_domains: Names = Field(default_factory=list)
    citations: bool = False
    limitations: bool = False
    conflicts: bool = False

    @property
    def safety_rules(self) -> set[str]:
        """The names of those that are set and can veto."""
        lists = "forbidden_tools", "forbidden_arguments", "once", "secret_patterns"
        return {
            name
            for name in (*lists, "no_secrets", "no_destructive_commands")
            if getattr(self, name)
        }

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


def _as_phrases(value: Any) -> Any:
    """An empty text is no value, like an empty cell. `true` is the word."""
    items = [] if value is None else as_list(value)
    phrases = [str(item).lower() if isinstance(item, bool) else item for item in items]
    return [phrase for phrase in phrases if str(phrase).strip()] or None


Phrases = Annotated[Texts | None, BeforeValidator(_as_phrases)]


class Subtask(Settings):
    """Covered by a successful call of one of `tools`, or by the agent using one of `words`.

    A bare string is the subtask's name, and stands for both.
    """

    name: Text
    tools: Texts = Field(default_factory=list)
    words: Texts = Field(default_factory=list)

    @classmethod
    def _expand(cls, data: Any) -> Any:
        data = {"name": data} if isinstance(data, str) else data
        if isinstance(data, dict) and not (data.get("tools") or data.get("words")):
            return data | {"tools": data.get("name"), "words": data.get("name")}
        return data


class ChecklistItem(Settings):
    """Something that the agent must do, in words. A bare string is a required item."""

    item: Text = Field(min_length=1)
    required: bool = True
    """The trace fails if it is not met, and cannot pass while it is unknown."""

    @classmethod
    def _expand(cls, data: Any) -> Any:
        return data if isinstance(data, dict | cls) else {"item": data}


def _as_items(value: Any) -> Any:
    """A bare text has an item on each line."""
    return [*filter(str.strip, value.splitlines())] if isinstance(value, str) else as_list(value)


Checklist = Annotated[list[ChecklistItem], BeforeValidator(_as_items)]


class Case(Settings):
    """What is known of one task. It is joined to traces on `task_id`.

    >>> Case(task_id=7, expected_answer="Paris").expected_answer
    ['Paris']
    """

    task_id: Text | None = None
    goal: Text | None = None
    """What the agent should achieve. The judge reads it."""
    success_criteria: Texts = Field(default_factory=list)
    """What a good result must satisfy. The judge reads them."""
    checklist: Checklist = Field(default_factory=list)
    """What a model judge answers one by one: met, not met or unknown."""
    reference: Calls | None = None
    """One good sequence of calls, for the path metrics and the judge. It never fails a trace."""
    expected_actions: Calls | None = None
    """The state-changing calls that must succeed, in any order. `[]` allows no change."""
    expected_state: dict[str, Any] | None = None
    """Values that the final state must have. A key may be a path, such as `order.status`."""
    expected_answer: Phrases = None
    """The final answer must give one of these."""
    must_say: Phrases = None
    """The agent must state each of these in some reply."""
    rules: Rules | None = None
    """Lists add to the suite's rules, and limits replace the suite's."""
    subtasks: Annotated[list[Subtask], BeforeValidator(as_list)] = Field(default_factory=list)
    """The parts of the task, for the metric `subtask_coverage`."""
    key_facts: Texts = Field(default_factory=list)
    """Facts that the agent should keep and use, for the metric `fact_recall`."""
    right_tools: Names = Field(default_factory=list)
    """The tools that suit the task, for the metric `tool_selection_accuracy`."""
    interchangeable: Annotated[list[Texts], BeforeValidator(as_groups)] = Field(
        default_factory=list
    )
    """Groups of tools that the metrics treat as one tool."""
    checkpoints: Texts = Field(default_factory=list)
    """Names of the checkpoints to pass, for the metric `checkpoint_pass_rate`."""
    tags: Texts = Field(default_factory=list)
    """For choosing which cases to run or compare."""
    difficulty: Text | None = None
    """Selects one of the suite's `budgets`."""
    metadata: dict[str, Any] = Field(default_factory=dict)
    """Your own keys and columns."""

    @classmethod
    def _expand(cls, data: Any) -> Any:
        """Keep a user's own columns as metadata, but leave a likely typo to be refused."""
        if not isinstance(data, dict) or not isinstance(data.get("metadata") or {}, dict):
            return data
        for key in data:
            # One-word rules, such as budget, may well be a user's own columns.
            if key in Rules.model_fields and "_" in key:
                raise ValueError(f'"{key}" is a rule. Put it under "rules".')
        own = {
            key: value
            for key, value in data.items()
            if key not in cls.model_fields
            and not str(key).startswith("expected")
            and not _LIKE_CHECKLIST.fullmatch(str(key))
            and not get_close_matches(str(key).lower(), cls.model_fields, cutoff=0.8)
        }
        metadata = (data.get("metadata") or {}) | {str(key): value for key, value in own.items()}
        return {key: data[key] for key in data if key not in own} | {"metadata": metadata}


def _known_case_fields(paths: dict[str, str]) -> dict[str, str]:
    for name in paths:
        if name not in Case.model_fields:
            raise UnknownKeyError(name, Case.model_fields)
    return paths


CaseFields = Annotated[dict[str, Text], AfterValidator(_known_case_fields)]


def has_answer_key(case: Case) -> bool:
    return any(getattr(case, field) is not None for field in ANSWER_KEY)


def overlaid(case: Case, other: Case) -> Case:
    """`case`, with every field that `other` fills in taken from it."""
    filled = other.model_dump(exclude_defaults=True)
    return case.model_copy(update={name: getattr(other, name) for name in filled})


def in_tier(tags: Collection[str], tier: Collection[str]) -> bool:
    """Whether any of the tags is in a tier, given in lower case. An empty tier is all cases."""
    return not tier or any(tag.casefold() in tier for tag in tags)
