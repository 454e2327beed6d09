"""A list of messages, alone or in a record beside the trace's other fields."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from unicodedata import normalize

from rapidfuzz.distance import OSA

from judgekit.formats import _limits
from judgekit.formats._draft import Draft
from judgekit.formats._fields import read_fields, unread_fields
from judgekit.formats._messages import (
    ROLES,
    Message,
    add_message,
    is_message,
    leads_to_call,
    model_of,
    read_message,
)
from judgekit.formats._piece import Piece
from judgekit.formats._usage import total_usage
from judgekit.formats._values import (
    Json,
    filled,
    first,
    label,
    listed,
    mapping,
    mappings,
    parsed,
    shape,
    text,
    word,
)
from judgekit.schema import InputError

_LISTS = (
    "traj",
    "history",
    "conversation",
    "chat_history",
    "trajectory",
    "items",
    "input",
    "output",
)
_CONVERSATION_IDS = ("trace_id", "conversation_id", "thread_id", "session_id")
_MAIN_ROLES = ("system", "user", "human", "assistant", "tool")
_ADDRESSED = re.compile(r"([^()]+) \(([^()]*)\)")


def _list_key(record: Json) -> str | None:
    if "messages" in record:
        return "messages"
    lists = (key for key in _LISTS if isinstance(record.get(key), list))
    return next((key for key in lists if any(map(is_message, record[key]))), None)


def _reply_beside(record: Json) -> list[Message]:
    """The model's reply, where a record keeps it apart from the messages that were sent."""
    choices = [choice.get("message") for choice in mappings(record.get("choices"))]
    reply = choices[0] if choices else first(record, "response", "output", "completion")
    return [read_message(reply, "assistant")] if isinstance(reply, str) or is_message(reply) else []


def is_conversation(record: Json) -> bool:
    return _list_key(record) is not None


def read_conversation(record: Json) -> Iterator[Draft]:
    key = _list_key(record) or "messages"
    messages = read_messages(parsed(record[key]), key)
    used = [key]
    if key != "output" and any(map(is_message, listed(record.get("output")))):
        messages += read_messages(listed(record["output"]), "output")
        used.append("output")
    elif messages and messages[-1].role in ("user", "tool"):
        messages += _reply_beside(record)
    draft = Draft()
    draft.fields, draft.unread = read_fields(record, used), unread_fields(record, used)
    task = text(first(record, "question", "task", "user_query"))
    if _is_team(messages, has_task=task is not None):
        _add_team(draft, messages)
    else:
        add_messages(draft, messages)
    if task and not isinstance(record.get("task"), dict) and not _has_user_turn(draft):
        draft.fields["case"] = {"goal": task, **mapping(draft.fields.get("case"))}
    yield draft


def read_lone_message(message: Json) -> Iterator[Piece]:
    yield Piece(from_messages, label(first(message, *_CONVERSATION_IDS)), message)


def from_messages(messages: list[Json]) -> Draft:
    ids = {"id": first(messages[0], *_CONVERSATION_IDS), "task_id": messages[0].get("task_id")}
    return next(read_conversation({**ids, "messages": messages}))


def read_messages(values: Any, key: str = "messages") -> list[Message]:
    if not isinstance(values, list):
        raise InputError(f"{key} is {shape(values)}, where a list is needed.")
    if len(values) > _limits.MESSAGES:
        raise InputError(_limits.TOO_LONG)
    messages = [read_message(value) for value in values]
    for position, message in enumerate(messages):
        if not message.role:
            got = shape(values[position])
            raise InputError(f"message {position} (counting from 0) has no role. It is {got}.")
        if (
            message.role not in ROLES
            and "role" in message.raw
            and (meant := _misspelt(message.role))
        ):
            raise InputError(
                f'message {position} (counting from 0) has the role "{message.role}". '
                f'Did you mean "{meant}"? If it is an agent, put that in "name".'
            )
    return messages


def _misspelt(role: str) -> str | None:
    """The role that is a slip away. "Assistant2", "UserB" and "assistant_a" are agents."""
    if role[-1].isdigit() or (role[-1].isupper() and not role.isupper()):
        return None
    typed = normalize("NFKC", role).lower()
    for known in _MAIN_ROLES:
        slips = 2 if known == "assistant" and not typed.startswith(known) else 1
        if known[0] == typed[0] and OSA.distance(typed, known, score_cutoff=slips) <= slips:
            return known
    return None


def add_messages(draft: Draft, messages: list[Message]) -> None:
    for position, message in enumerate(messages):
        acting = leads_to_call(messages, position)
        add_message(draft, message, acting=acting, source_id=str(position))
    _count_turns(draft, messages)


def _count_turns(draft: Draft, messages: list[Message]) -> None:
    # Adjacent items of the Responses API are one turn; whole messages are one turn each.
    turns = [
        message
        for before, message in zip([None, *messages], messages, strict=False)
        if message.role == "assistant"
        and not (before and before.role == "assistant" and _is_part(before, message))
    ]
    usage = total_usage(turn.usage for turn in turns)
    draft.fields["usage"] = usage | draft.fields.get("usage", {})
    model = next(filter(None, map(model_of, turns)), None)
    draft.fields["agent"] = filled(model=model) | draft.fields.get("agent", {})


def _is_part(before: Message, message: Message) -> bool:
    return "role" not in before.raw or "role" not in message.raw


def _has_user_turn(draft: Draft) -> bool:
    return any(step["kind"] == "user" for step in draft.steps)


def _is_team(messages: list[Message], has_task: bool) -> bool:
    """Whether several agents talk. In a group chat, one agent's words are `user` to the next."""
    if any(message.role not in ROLES for message in messages):
        return True
    users = {message.name for message in messages if message.role == "user"}
    assistants = {message.name for message in messages if message.role == "assistant"}
    if not users or any(name is None or word(name) in ROLES for name in users):
        return False
    return (has_task and None not in assistants) or len(users) > 1 or bool(users & assistants)


def _add_team(draft: Draft, messages: list[Message]) -> None:
    spoken = []
    for position, message in enumerate(messages):
        speaks = message.role not in ("user", "system", "tool")
        written = label(message.raw.get("role")) or message.role  # One may be named "Assistant".
        agent = message.name or (written if speaks else None)
        aside = _ADDRESSED.fullmatch(agent or "")  # As in "Orchestrator (thought)".
        agent = aside[1] if aside else agent
        if agent and message.role != "system" and ROLES.get(word(agent)) != "user":
            message = replace(message, role="assistant", name=agent)
            if not message.parts:
                draft.add("reply", text="", agent=agent, source_id=str(position))
        thinking = bool(aside and aside[2] == "thought")
        add_message(draft, message, internal=thinking, source_id=str(position))
        spoken.append(message)
    if any(message.usage for message in spoken):  # Else a speaker may be no model at all.
        _count_turns(draft, spoken)
