"""Logs that teams write themselves: typed steps, or a thought, an action and an observation."""

import re
from collections.abc import Iterator
from typing import Any

from judgekit.formats._content import read_call, result_value, unread_arguments
from judgekit.formats._draft import Draft, read_arguments, settle, thought_kind
from judgekit.formats._failures import flagged_error
from judgekit.formats._fields import read_fields, unread_fields
from judgekit.formats._piece import Piece
from judgekit.formats._unread import ARGUMENTS, Unread, in_fields, in_unknown
from judgekit.formats._usage import read_usage, total_usage
from judgekit.formats._values import (
    Json,
    filled,
    first,
    label,
    mapping,
    moment,
    number,
    parsed,
    shape,
    text,
    word,
)
from judgekit.schema import InputError, as_text

_LISTS = ("trace_steps", "steps", "trajectory", "trace")
_TASK = ("user_query", "task", "query", "question", "input", "user_input", "prompt")
_TRACE_IDS = ("trace_id", "run_id", "task_id", "trial", "trial_id")
_KINDS = {
    **dict.fromkeys(("plan", "planning"), "plan"),
    **dict.fromkeys(("reason", "reasoning", "thought", "think", "verify"), "thought"),
    **dict.fromkeys(("tool_call", "tool", "action", "retrieve"), "tool_call"),
    **dict.fromkeys(("tool_result", "observation"), "result"),
    **dict.fromkeys(("memory", "memory_update"), "memory"),
    **dict.fromkeys(("final_output", "final_answer", "answer", "reply", "response"), "reply"),
    **dict.fromkeys(("user", "user_input", "user_message"), "user"),
    **{kind: kind for kind in ("system", "state_change", "checkpoint")},
}
_OUTPUTS = ("output", "result", "results", "observation", "content", "text")
_STAGES = {"retrieve": "gather", "verify": "verify"}
_FINISH = ("finish", "final_answer", "final answer")
_WRITTEN_CALL = re.compile(r"([\w.-]+)(?:\[(.*)\]|\((.*)\))", re.DOTALL)


def _list_key(record: Json) -> str | None:
    return next((key for key in _LISTS if isinstance(record.get(key), list)), None)


def has_steps(record: Json) -> bool:
    return _list_key(record) is not None


def is_step(record: Json) -> bool:
    typed = "step_type" in record or ("step_id" in record and "type" in record)
    return typed or "thought" in record or ("action" in record and "observation" in record)


def read_step(step: Json) -> Iterator[Piece]:
    ids = tuple(label(step.get(key)) for key in _TRACE_IDS)
    ordinal = None if _type(step) else number(first(step, "step", "step_id"))
    yield Piece(from_steps, ids if any(ids) else None, step, ordinal)


def from_steps(steps: list[Json]) -> Draft:
    shared = {key: steps[0].get(key) for key in (*_TRACE_IDS, "task", "user_query", "question")}
    answer = steps[-1].get("final_answer")
    return next(read_steps({**shared, "final_answer": answer, "steps": steps}))


def read_steps(record: Json) -> Iterator[Draft]:
    key = _list_key(record) or "steps"
    steps = record[key]
    if (declared := number(record.get("total_steps")) or 0) > len(steps):
        raise InputError(
            f"steps are missing: total_steps is {declared:g}, but {key} holds {len(steps)}. "
            "Export the trace again."
        )
    if not steps and not record.keys() & {"final_answer", "error"}:
        raise InputError(f"there is nothing to judge: {key} is empty.")
    asked = next((name for name in _TASK if record.get(name)), "")
    draft = Draft(**read_fields(record, used=(key, asked, "total_steps")))
    draft.unread += unread_fields(record, (key, asked))
    if asked:
        draft.add("user", text=text(first(record[asked], *_TASK) or record[asked]))
    for position, step in enumerate(steps, 1):
        if not isinstance(step, dict) or not (
            _type(step) or is_step(step) or _tool(step) or "action" in step
        ):
            raise InputError(
                f"step {position} has no type, thought or action: it is {shape(step)}."
            )
        (_add_typed if _type(step) or not (is_step(step) or "action" in step) else _add_react)(
            draft, step, position
        )
    usages = [
        read_usage(first(step, "token_usage", "usage", "token_cost", "tokens")) for step in steps
    ]
    draft.offer(usage=total_usage(filter(None, usages)))
    yield draft


def _type(step: Json) -> str:
    return word(first(step, "step_type", "type"))


def _tool(step: Json) -> str | None:
    return label(first(step, "tool_name", "tool"))


def place_of(step: Json, position: int) -> Json:
    """Where a step stands: its id, its parent, its agent and its time."""
    milliseconds = number(first(step, "duration_ms", "latency_ms"))
    return filled(
        source_id=label(first(step, "step_id", "step", "id")) or str(position),
        parent_id=label(first(step, "parent_step_id", "parent_id")),
        agent=label(first(step, "agent", "agent_name")),
        started_at=moment(first(step, "timestamp", "started_at")),
        duration_seconds=None if milliseconds is None else milliseconds / 1000,
    )


def add_result(draft: Draft, step: Json, result: Any, place: Json) -> Json:
    """Join a result that was logged by itself to its call."""
    call = draft.answer(_tool(step), label(first(step, "tool_call_id", "call_id")), **place)
    if call.get("source_id") != place["source_id"] and "duration_seconds" in place:
        seconds = call.get("duration_seconds", 0) + place["duration_seconds"]
        call["duration_seconds"] = round(seconds, 6)
    settle(call, result, flagged_error(step, result))
    return call


def _add_typed(draft: Draft, given: Json, position: int) -> None:
    step = mapping(given.get("metadata")) | {k: v for k, v in given.items() if v is not None}
    written, place = _type(given), place_of(given, position)
    kind = _KINDS.get(written) or ("tool_call" if _tool(step) else "thought")
    output = first(step, *_OUTPUTS)
    if kind in ("tool_call", "result", "state_change", "checkpoint", "memory", "user"):
        draft.unread += in_fields(step, (*_OUTPUTS, *ARGUMENTS, "metadata"), has_call=True)
    elif written in _KINDS:
        draft.unread += in_fields(step, [key for key in _OUTPUTS if isinstance(step.get(key), str)])
    else:
        draft.unread += in_unknown(step, "step", written)
    place |= filled(stage=_STAGES.get(written))
    if kind == "result":
        call = add_result(draft, step, result_value(output), place)
        if call["arguments"] is None:
            call["arguments"] = read_arguments(first(step, *ARGUMENTS))
    elif kind == "tool_call":
        _add_call(draft, step, output, place, position)
    elif kind == "state_change" and isinstance(parsed(output), dict):
        draft.add(kind, result=parsed(output), **place)
    else:
        said = text(output) or text(first(step, "input", "thought", "description", "name"))
        draft.add(kind, text=said, error=flagged_error(step), **place)


def _add_call(draft: Draft, step: Json, output: Any, place: Json, position: int) -> None:
    tool = _tool(step) or label(step.get("name")) or ("stage" in place and _type(step))
    if not tool:
        raise InputError(f"step {position} is a tool call that names no tool. Add its tool_name.")
    arguments = first(step, "tool_params", *(key for key in ARGUMENTS if key != "input"))
    if arguments is None:
        arguments = filled(query=step.get("query")) or step.get("input")
    elif isinstance(step.get("input"), str):
        place = {**place, "text": step["input"] or None}
    if arguments is None:
        used = (*_OUTPUTS, "step", "agent", "thought", "description")
        draft.unread += unread_arguments(step, used)
    error = flagged_error(step, output)
    ended = output is not None or error is not None
    draft.turn += ended  # A later result is not this call's, unless no other call waits.
    call = draft.call(tool, arguments, label(first(step, "tool_call_id", "call_id")), **place)
    draft.turn += ended
    if ended or word(step.get("status")) == "success":
        settle(call, result_value(output), error)


def _add_react(draft: Draft, step: Json, position: int) -> None:
    place, action = place_of(step, position), parsed(step.get("action"))
    used = ("thought", "action", "observation", "final_answer", *(ARGUMENTS if action else ()))
    draft.unread += in_fields(step, used)
    if thought := text(step.get("thought")):
        untimed = {"duration_seconds": None} if action else {}
        draft.add(thought_kind(thought), text=thought, **place | untimed)
    if not action:
        if observed := text(step.get("observation")):
            draft.add("system", text=observed, **place)
        return
    if isinstance(action, dict):
        asked = read_call(action)
        tool = asked.tool or label(first(action, "type", "action"))
        arguments = first(step, *ARGUMENTS) if asked.value is None else asked.value
        if arguments is None:
            draft.unread += unread_arguments(action, ("action",))
    elif written := _WRITTEN_CALL.fullmatch(as_text(action).strip()):
        tool, arguments = written[1], written[2] or written[3]
    else:
        tool, arguments = as_text(action), first(step, "action_input", *ARGUMENTS)
        is_name = len(tool.split()) == 1 or (arguments is not None and isinstance(action, str))
        if not is_name and word(tool) not in _FINISH:
            draft.unread.append(Unread("an action that is not a tool's name with its arguments"))
    call = draft.call(tool, arguments, None, **place)
    observation = step.get("observation")
    error = flagged_error(step, observation)
    if word(tool) in _FINISH:
        draft.submit(call)
    elif observation is not None or error:
        settle(call, result_value(observation), error)
