"""A list of messages, alone or in a record beside the trace's other fields."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any
from unicodedata import normalize

from rapidfuzz.distance import OSA

from judgekit.formats._builder import MAX_MESSAGES, TOO_LONG, Fragment, TraceBuilder
from judgekit.formats._fields import read_fields, total_usage, unread_fields
from judgekit.formats._values import (
    Json,
    as_dict,
    as_dicts,
    as_list,
    as_name,
    dig,
    first,
    lowered,
    non_empty,
    parsed,
    text,
    type_name,
)
from judgekit.formats.chat._content import joined_text
from judgekit.formats.chat._messages import (
    ROLES,
    Message,
    add_message,
    is_message,
    leads_to_call,
    read_message,
)
from judgekit.schema import InputError

_LISTS = "traj history conversation chat_history trajectory items input output".split()
_CONVERSATION_IDS = ("trace_id", "conversation_id", "thread_id", "session_id")
_MAIN_ROLES = ("system", "user", "human", "assistant", "tool")
_ADDRESSED = re.compile(r"([^()]+) \(([^()]*)\)")


def is_conversation(record: Json) -> bool:
    return _list_key(record) is not None


def read_conversation(record: Json) -> Iterator[TraceBuilder]:
    key = _list_key(record) or "messages"
    messages = read_messages(parsed(record[key]), key)
    used = [key]
    if key != "output" and any(map(is_message, as_list(record.get("output")))):
        messages += read_messages(as_list(record["output"]), "output")
        used.append("output")
    elif messages and messages[-1].role in ("user", "tool"):
        messages += _reply_beside(record)
    builder = TraceBuilder()
    builder.fields, builder.unread = read_fields(record, used), unread_fields(record, used)
    task = text(first(record, "question", "task", "user_query"))
    if _is_multi_agent(messages, has_task=task is not None):
        _add_multi_agent(builder, messages)
    else:
        add_messages(builder, messages)
    has_user_turn = any(step["kind"] == "user" for step in builder.steps)
    if task and not isinstance(record.get("task"), dict) and not has_user_turn:
        builder.fields["case"] = {"goal": task, **as_dict(builder.fields.get("case"))}
    yield builder


def read_single_message(message: Json) -> Iterator[Fragment]:
    yield Fragment(from_messages, as_name(first(message, *_CONVERSATION_IDS)), message)


def from_messages(messages: list[Json]) -> TraceBuilder:
    ids = {"id": first(messages[0], *_CONVERSATION_IDS), "task_id": messages[0].get("task_id")}
    return next(read_conversation({**ids, "messages": messages}))


def _list_key(record: Json) -> str | None:
    if "messages" in record:
        return "messages"
    lists = (key for key in _LISTS if isinstance(record.get(key), list))
    return next((key for key in lists if any(map(is_message, record[key]))), None)


def _reply_beside(record: Json) -> list[Message]:
    """The model's reply, where a record keeps it apart from the messages that were sent."""
    choices = [choice.get("message") for choice in as_dicts(record.get("choices"))]
    reply = choices[0] if choices else first(record, "response", "output", "completion")
    return [read_message(reply, "assistant")] if isinstance(reply, str) or is_message(reply) else []


def read_messages(values: Any, key: str = "messages") -> list[Message]:
    if not isinstance(values, list):
        raise InputError(f"{key} is {type_name(values)}, where a list is needed.")
    if len(values) > MAX_MESSAGES:
        raise InputError(TOO_LONG)
    messages = [read_message(value) for value in _without_chunks(values)]
    for position, message in enumerate(messages):
        if not message.role:
            got = type_name(values[position])
            raise InputError(f"message {position} (counting from 0) has no role. It is {got}.")
        is_unknown = message.role not in ROLES and "role" in message.raw
        if is_unknown and (meant := _misspelt(message.role)):
            raise InputError(
                f'message {position} (counting from 0) has the role "{message.role}". '
                f'Did you mean "{meant}"? If it is an agent, put that in "name".'
            )
    return messages


def _without_chunks(values: list[Any]) -> list[Any]:
    """Gemini's chats keep each chunk of a streamed reply as a message. The first takes them all."""
    joined: list[Any] = []
    for is_model, group in groupby(values, lambda it: dig(it, "role") == "model" and "parts" in it):
        messages = list(group)
        if is_model and len(messages) > 1:
            parts = joined_text([part for it in messages for part in as_list(it["parts"])])
            messages = [it | {"parts": [] if at else parts} for at, it in enumerate(messages)]
        joined += messages
    return joined


def _misspelt(role: str) -> str | None:
    """The role that this is a typo of. "Assistant2", "UserB" and "assistant_a" are agents."""
    if role[-1].isdigit() or (role[-1].isupper() and not role.isupper()):
        return None
    typed = normalize("NFKC", role).lower()
    for known in _MAIN_ROLES:
        typos = 2 if known == "assistant" and not typed.startswith(known) else 1
        if known[0] == typed[0] and OSA.distance(typed, known, score_cutoff=typos) <= typos:
            return known
    return None


def add_messages(builder: TraceBuilder, messages: list[Message]) -> None:
    for position, message in enumerate(messages):
        acting = leads_to_call(messages, position)
        add_message(builder, message, acting=acting, source_id=str(position))
    _count_turns(builder, messages)


def _count_turns(builder: TraceBuilder, messages: list[Message]) -> None:
    # Adjacent items of the Responses API are one turn; whole messages are one turn each.
    turns = []
    for before, message in pairwise([Message("", []), *messages]):
        is_item = "role" not in before.raw or "role" not in message.raw
        if message.role == "assistant" and not (before.role == "assistant" and is_item):
            turns.append(message)
    usage = total_usage(turn.usage for turn in turns)
    builder.fields["usage"] = usage | builder.fields.get("usage", {})
    model = next(filter(None, (turn.model for turn in turns)), None)
    builder.fields["agent"] = non_empty(model=model) | builder.fields.get("agent", {})


def _is_multi_agent(messages: list[Message], has_task: bool) -> bool:
    """Whether several agents talk. In a group chat, one agent's words are `user` to the next."""
    if any(message.role not in ROLES for message in messages):
        return True
    users = {message.name for message in messages if message.role == "user"}
    assistants = {message.name for message in messages if message.role == "assistant"}
    if not users or any(name is None or lowered(name) in ROLES for name in users):
        return False
    return (has_task and None not in assistants) or len(users) > 1 or bool(users & assistants)


def _add_multi_agent(builder: TraceBuilder, messages: list[Message]) -> None:
    spoken = []
    for position, message in enumerate(messages):
        speaks = message.role not in ("user", "system", "tool")
        written = as_name(message.raw.get("role")) or message.role  # One may be named "Assistant".
        agent = message.name or (written if speaks else None)
        noted = _ADDRESSED.fullmatch(agent or "")  # As in "Orchestrator (thought)".
        agent = noted[1] if noted else agent
        if agent and message.role != "system" and ROLES.get(lowered(agent)) != "user":
            message = replace(message, role="assistant", name=agent)
            if not message.parts:
                builder.add("reply", text="", agent=agent, source_id=str(position))
        thinking = bool(noted and noted[2] == "thought")
        add_message(builder, message, internal=thinking, source_id=str(position))
        spoken.append(message)
    if any(message.usage for message in spoken):  # Else a speaker may be no model at all.
        _count_turns(builder, spoken)
