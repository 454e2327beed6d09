"""A case: what a task asks of the agent, and how its outcome is known."""

from collections.abc import Collection
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from judgekit.schema._base import Names, Settings, Text, Texts, as_groups, as_list
from judgekit.schema._rules import Calls, Rules

ANSWER_KEY = ("expected_actions", "expected_state", "expected_answer", "must_say")
SERIAL_DATES = "serial_dates"
"""The key in a case's metadata for each answer from a spreadsheet that may be a date's number,
with whether its whole column looks like dates."""


def _as_phrases(value: Any) -> Any:
    """An empty text is no value, like an empty cell. `true` is the word."""
    items = [] if value is None else as_list(value)
    phrases = [str(item).lower() if isinstance(item, bool) else item for item in items]
    return [phrase for phrase in phrases if str(phrase).strip()] or None


Phrases = Annotated[Texts | None, BeforeValidator(_as_phrases)]


def in_tier(tags: Collection[str], tier: Collection[str]) -> bool:
    """Whether any of the tags is in a tier, given in lower case. An empty tier is all cases."""
    return not tier or any(tag.casefold() in tier for tag in tags)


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


class Case(Settings):
    """What is known of one task. It is joined to traces on `task_id`.

    >>> Case(task_id=7, expected_answer="Paris").expected_answer
    ['Paris']
    """

    task_id: Text | None = None
    goal: Text | None = None
    success_criteria: Texts = Field(default_factory=list)
    reference: Calls | None = None
    expected_actions: Calls | None = None
    expected_state: dict[str, Any] | None = None
    expected_answer: Phrases = None
    must_say: Phrases = None
    rules: Rules | None = None
    subtasks: Annotated[list[Subtask], BeforeValidator(as_list)] = Field(default_factory=list)
    key_facts: Texts = Field(default_factory=list)
    right_tools: Names = Field(default_factory=list)
    interchangeable: Annotated[list[Texts], BeforeValidator(as_groups)] = Field(
        default_factory=list
    )
    checkpoints: Texts = Field(default_factory=list)
    tags: Texts = Field(default_factory=list)
    difficulty: Text | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)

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
            and not get_close_matches(str(key).lower(), cls.model_fields, cutoff=0.8)
        }
        metadata = (data.get("metadata") or {}) | {str(key): value for key, value in own.items()}
        return {key: data[key] for key in data if key not in own} | {"metadata": metadata}


def has_answer_key(case: Case) -> bool:
    return any(getattr(case, field) is not None for field in ANSWER_KEY)


def overlaid(case: Case, other: Case) -> Case:
    """`case`, with every field that `other` fills in taken from it."""
    filled = other.model_dump(exclude_defaults=True)
    return case.model_copy(update={name: getattr(other, name) for name in filled})
