"""A case: what a task asks of the agent, and how its outcome is known."""

import json
from difflib import get_close_matches
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from judgekit.schema._base import Settings, Text, Texts, as_list

ANSWER_KEY = ("expected_actions", "expected_state", "expected_answer", "must_say")
_CALL_SPELLINGS = {"name": "tool", "args": "arguments", "kwargs": "arguments"}


class Call(Settings):
    """A tool call that a case names. A bare name means the tool with any arguments."""

    tool: str
    arguments: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def _expand(cls, data: Any) -> Any:
        if isinstance(data, str):
            return {"tool": data}
        if not isinstance(data, dict):
            return data
        call = {_CALL_SPELLINGS.get(key, key): value for key, value in data.items()}
        if isinstance(call.get("arguments"), str):
            call["arguments"] = json.loads(call["arguments"])
        return call


Calls = Annotated[list[Call], BeforeValidator(as_list)]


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
    expected_answer: Texts | None = None
    must_say: Texts | None = None
    tags: Texts = Field(default_factory=list)
    difficulty: Text | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def _expand(cls, data: Any) -> Any:
        """Keep a user's own columns as metadata, but leave a likely typo to be refused."""
        if not isinstance(data, dict) or not isinstance(data.get("metadata") or {}, dict):
            return data
        own = {
            key: value
            for key, value in data.items()
            if key not in cls.model_fields
            and not str(key).startswith("expected")
            and not get_close_matches(str(key).lower(), cls.model_fields, cutoff=0.8)
        }
        metadata = (data.get("metadata") or {}) | {str(key): value for key, value in own.items()}
        return {key: data[key] for key in data if key not in own} | {"metadata": metadata}

    @property
    def has_answer_key(self) -> bool:
        return any(getattr(self, field) is not None for field in ANSWER_KEY)

    def blinded(self) -> Self:
        """The case as a judge may see it: without the answer key, or metadata that may hold it."""
        return self.model_copy(update={**dict.fromkeys(ANSWER_KEY), "metadata": {}})
