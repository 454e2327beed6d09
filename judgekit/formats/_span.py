"""A span, run or observation of any tracer, in one form."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from judgekit.formats._messages import Message
from judgekit.formats._unread import Unread
from judgekit.formats._values import Json, filled, first, label

Kind = Literal["model", "tool", "retrieval", "agent", "other", "header", "note"]
"""A `header` describes the trace as a whole. A `note` holds messages for the span with its id."""


@dataclass(eq=False)
class Span:
    kind: Kind
    trace_id: str | None = None
    id: str | None = None
    parent_id: str | None = None
    name: str | None = None
    start: datetime | None = None
    end: datetime | None = None
    error: str | None = None
    agent: str | None = None
    input: Any = None
    output: Any = None
    call_id: str | None = None
    history: list[Message] = field(default_factory=list)
    """What a model was sent."""
    replies: list[Message] = field(default_factory=list)
    instructions: str | None = None
    usage: Json = field(default_factory=dict)
    tools: list[Json] = field(default_factory=list)
    model: str | None = None
    settings: Json = field(default_factory=dict)
    response_id: str | None = None
    continues: str | None = None
    """The earlier response whose history the provider kept, so that `history` is all new."""
    fields: Json = field(default_factory=dict)
    """Fields of the trace that this span gives."""
    unread: list[Unread] = field(default_factory=list)
    is_answered: bool = False
    """The model's response was recorded, even if it was empty."""
    cure: str = ""
    """How to make this tracer record messages."""

    def offer(self, **values: Any) -> None:
        """Set those attributes that have no value yet."""
        for name, value in values.items():
            if getattr(self, name) in (None, "", [], {}) and value is not None:
                setattr(self, name, value)


def ids_in(metadata: Json) -> Json:
    """The task, trial and thread that an application put in a span's metadata."""
    return filled(
        task_id=label(metadata.get("task_id")),
        trial=label(first(metadata, "trial", "trial_id")),
        thread_id=label(first(metadata, "thread_id", "session_id", "conversation_id")),
    )
