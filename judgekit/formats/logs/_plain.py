"""Logs that teams write themselves: typed steps, ReAct steps, or one event a record."""

import re
from collections.abc import Iterator
from typing import Any

from judgekit.formats._builder import (
    Fragment,
    TraceBuilder,
    read_arguments,
    set_result,
    thought_kind,
)
from judgekit.formats._failures import flagged_error
from judgekit.formats._fields import read_fields, read_usage, total_usage, unread_fields
from judgekit.formats._unread import (
    ARGUMENTS,
    CALL_IDS,
    TOOL_NAMES,
    UnreadCall,
    calls_in_fields,
    calls_in_unknown,
)
from judgekit.formats._values import (
    Json,
    as_dict,
    as_key,
    as_name,
    as_time,
    dig,
    elapsed,
    first,
    lowered,
    non_empty,
    number,
    parsed,
    text,
    type_name,
)
from judgekit.formats.chat._content import read_call, result_value, unread_arguments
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

_EVENT = ("event_type", "step", "input", "output", "latency_ms", "token_usage", "error", "id")
_EVENT_TASK = ("user_query", "query", "task", "question", "content", "text")
_DATA = ("input", "output", "final_state", "final_answer")
_CALL_EVENTS = ("tool_call", "tool_result")
_MODEL_EVENTS = ("model_output", "plan", "thought", "reasoning", "reply")
_OTHER_EVENTS = ("run_start", "run_end", "user_input", "user_message", "state_change", "checkpoint")


def has_steps(record: Json) -> bool:
    return _list_key(record) is not None


def read_steps(record: Json) -> Iterator[TraceBuilder]:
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
    builder = TraceBuilder(**read_fields(record, used=(key, asked, "total_steps")))
    builder.unread += unread_fields(record, (key, asked))
    if asked:
        builder.add("user", text=text(first(record[asked], *_TASK) or record[asked]))
    for position, step in enumerate(steps, 1):
        if not _type(step) and (is_step(as_dict(step)) or "action" in as_dict(step)):
            _add_react(builder, step, position)
        elif _type(step) or _tool(step):
            _add_typed(builder, step, position)
        else:
            got = type_name(step)
            raise InputError(f"step {position} has no type, thought or action: it is {got}.")
    usages = [read_usage(first(it, "token_usage", "usage", "token_cost", "tokens")) for it in steps]
    builder.fill(usage=total_usage(filter(None, usages)))
    yield builder


def is_step(record: Json) -> bool:
    typed = "step_type" in record or ("step_id" in record and "type" in record)
    return typed or "thought" in record or ("action" in record and "observation" in record)


def read_step(step: Json) -> Iterator[Fragment]:
    ids = tuple(as_name(step.get(key)) for key in _TRACE_IDS)
    ordinal = None if _type(step) else number(first(step, "step", "step_id"))
    yield Fragment(_from_steps, ids if any(ids) else None, step, ordinal)


def _from_steps(steps: list[Json]) -> TraceBuilder:
    shared = {key: steps[0].get(key) for key in (*_TRACE_IDS, "task", "user_query", "question")}
    answer = steps[-1].get("final_answer")
    return next(read_steps({**shared, "final_answer": answer, "steps": steps}))


def _list_key(record: Json) -> str | None:
    return next((key for key in _LISTS if isinstance(record.get(key), list)), None)


def _type(step: Json) -> str:
    return lowered(first(step, "step_type", "type"))


def _tool(step: Json) -> str | None:
    return as_name(first(step, "tool_name", "tool"))


def _call_id(step: Json) -> str | None:
    return as_name(first(step, "tool_call_id", "call_id"))


def _step_fields(step: Json, position: int) -> Json:
    """The fields that all kinds of step have: its id, its parent, its agent and its time."""
    milliseconds = number(first(step, "duration_ms", "latency_ms"))
    return non_empty(
        source_id=as_name(first(step, "step_id", "step", "id")) or str(position),
        parent_id=as_name(first(step, "parent_step_id", "parent_id")),
        agent=as_name(first(step, "agent", "agent_name")),
        started_at=as_time(first(step, "timestamp", "started_at")),
        duration_seconds=None if milliseconds is None else milliseconds / 1000,
    )


def _add_result(builder: TraceBuilder, step: Json, result: Any, given: Any, common: Json) -> None:
    """Join a result that was logged by itself to its call. `given` may repeat the arguments."""
    call = builder.call_for_result(_tool(step), _call_id(step), **common)
    if call.get("source_id") != common["source_id"] and "duration_seconds" in common:
        seconds = call.get("duration_seconds", 0) + common["duration_seconds"]
        call["duration_seconds"] = round(seconds, 6)
    set_result(call, result, flagged_error(step, result))
    if call["arguments"] is None:
        call["arguments"] = read_arguments(given)


def _add_typed(builder: TraceBuilder, given: Json, position: int) -> None:
    step = as_dict(given.get("metadata")) | {k: v for k, v in given.items() if v is not None}
    written, common = _type(given), _step_fields(given, position)
    kind = _KINDS.get(written) or ("tool_call" if _tool(step) else "thought")
    output = first(step, *_OUTPUTS)
    if kind in ("tool_call", "result", "state_change", "checkpoint", "memory", "user"):
        builder.unread += calls_in_fields(step, (*_OUTPUTS, *ARGUMENTS, "metadata"), has_call=True)
    elif written in _KINDS:
        texts = [key for key in _OUTPUTS if isinstance(step.get(key), str)]
        builder.unread += calls_in_fields(step, texts)
    else:
        builder.unread += calls_in_unknown(step, "step", written)
    common |= non_empty(stage=_STAGES.get(written))
    if kind == "result":
        _add_result(builder, step, result_value(output), first(step, *ARGUMENTS), common)
    elif kind == "tool_call":
        _add_call(builder, step, output, common, position)
    elif kind == "state_change" and isinstance(parsed(output), dict):
        builder.add(kind, result=parsed(output), **common)
    else:
        content = text(output) or text(first(step, "input", "thought", "description", "name"))
        builder.add(kind, text=content, error=flagged_error(step), **common)


def _add_call(builder: TraceBuilder, step: Json, output: Any, common: Json, position: int) -> None:
    tool = _tool(step) or as_name(step.get("name")) or ("stage" in common and _type(step))
    if not tool:
        raise InputError(f"step {position} is a tool call that names no tool. Add its tool_name.")
    arguments = first(step, "tool_params", *(key for key in ARGUMENTS if key != "input"))
    if arguments is None:
        arguments = non_empty(query=step.get("query")) or step.get("input")
    elif isinstance(step.get("input"), str):
        common = {**common, "text": step["input"] or None}
    if arguments is None:
        used = (*_OUTPUTS, "step", "agent", "thought", "description")
        builder.unread += unread_arguments(step, used)
    error = flagged_error(step, output)
    ended = output is not None or error is not None
    builder.turn += ended  # A later result is not this call's, unless no other call waits.
    call = builder.add_call(tool, arguments, _call_id(step), **common)
    builder.turn += ended
    if ended or lowered(step.get("status")) == "success":
        set_result(call, result_value(output), error)


def _add_react(builder: TraceBuilder, step: Json, position: int) -> None:
    common, action = _step_fields(step, position), parsed(step.get("action"))
    used = ("thought", "action", "observation", "final_answer", *(ARGUMENTS if action else ()))
    builder.unread += calls_in_fields(step, used)
    if thought := text(step.get("thought")):
        untimed = {"duration_seconds": None} if action else {}
        builder.add(thought_kind(thought), text=thought, **common | untimed)
    if not action:
        if observed := text(step.get("observation")):
            builder.add("system", text=observed, **common)
        return
    if isinstance(action, dict):
        asked = read_call(action)
        tool = asked.tool or as_name(first(action, "type", "action"))
        arguments = first(step, *ARGUMENTS) if asked.value is None else asked.value
        if arguments is None:
            builder.unread += unread_arguments(action, ("action",))
    elif written := _WRITTEN_CALL.fullmatch(as_text(action).strip()):
        tool, arguments = written[1], written[2] or written[3]
    else:
        tool, arguments = as_text(action), first(step, "action_input", *ARGUMENTS)
        is_name = len(tool.split()) == 1 or (arguments is not None and isinstance(action, str))
        if not is_name and lowered(tool) not in _FINISH:
            builder.unread += [UnreadCall("an action that is not a tool's name with its arguments")]
    call = builder.add_call(tool, arguments, None, **common)
    observation = step.get("observation")
    error = flagged_error(step, observation)
    if lowered(tool) in _FINISH:
        builder.convert_to_reply(call)
    elif observation is not None or error:
        set_result(call, result_value(observation), error)


def is_event(record: Json) -> bool:
    return isinstance(record.get("event_type"), str)


def read_event(event: Json) -> Iterator[Fragment]:
    yield Fragment(from_events, (*_event_ids(event), as_name(event.get("recording_id"))), event)


def from_events(given: list[Json]) -> TraceBuilder:
    events = given
    if all(number(event.get("step")) is not None for event in events):
        # Only step numbers can show that a line was written twice, and is no repeated call.
        distinct = {as_key(event): event for event in events}.values()
        events = sorted(distinct, key=lambda event: number(event["step"]) or 0)
    builder = TraceBuilder(**read_fields(events[0], used=_EVENT))
    builder.fill(id="-".join(filter(None, _event_ids(events[0]))))
    for position, event in enumerate(events, 1):
        _add_event(builder, event, _step_fields(event, position))
    kinds = [lowered(event["event_type"]) for event in events]
    if "reply" not in kinds:  # A log that names its replies leaves nothing to infer.
        builder.mark_text_before_calls()
    if "run_start" in kinds and "run_end" not in kinds:
        builder.fill(error="the log ends before the run does: it has no run_end event")
    usages = [read_usage(event.get("token_usage")) for event in events]
    # A total on `run_end` repeats what the events before it have counted.
    counted = [it for it, kind in zip(usages, kinds, strict=True) if kind != "run_end"]
    spent = [it for it in counted if any(it.values())] or [it for it in usages if any(it.values())]
    start, end = as_time(events[0].get("timestamp")), as_time(events[-1].get("timestamp"))
    builder.fill(usage=total_usage(spent), duration_seconds=elapsed(start, end))
    return builder


def is_whole(events: list[Json]) -> bool:
    """Whether the events are numbered from the run's start to its end, so that none is lost."""
    kinds = {number(event.get("step")): lowered(event["event_type"]) for event in events}
    steps = sorted(step for step in kinds if step is not None)
    if len(steps) < len(events) or steps[-1] - steps[0] != len(steps) - 1:
        return False
    return (kinds[steps[0]], kinds[steps[-1]]) == ("run_start", "run_end")


def _event_ids(event: Json) -> tuple[str | None, ...]:
    run, trial = first(event, "trace_id", "run_id"), first(event, "trial_id", "trial")
    return as_name(run), as_name(event.get("task_id")), as_name(trial)


def _unread_in_event(event: Json, kind: str) -> list[UnreadCall]:
    if kind == "tool_call" and first(event, *ARGUMENTS) is None:
        return unread_arguments(event, (*_EVENT, "agent", "trial"))
    if kind in _MODEL_EVENTS and first(event, *TOOL_NAMES) is None:
        # Its input is the history, and its text is checked once it is a step.
        used = ["input"] if isinstance(event.get("output"), dict | list) else _DATA
        return calls_in_fields(event, used)
    if kind in (*_CALL_EVENTS, *_OTHER_EVENTS, "memory"):
        return unread_fields(event, (*_DATA, *ARGUMENTS, "result"))
    return calls_in_unknown(event, "event", kind)


def _add_event(builder: TraceBuilder, event: Json, common: Json) -> None:
    kind, given, output = lowered(event["event_type"]), event.get("input"), event.get("output")
    builder.unread += _unread_in_event(event, kind)
    if kind in _CALL_EVENTS:
        given = next((event[key] for key in ("input", *ARGUMENTS) if key in event), None)
        output = event.get("result") if output is None else output
        # A replay hands a recorded result back to the agent, so that one stays as it is.
        output = output if "recording_id" in event else result_value(output)
    error = flagged_error(event)
    if kind in ("run_start", "user_input", "user_message"):
        if task := text(first(given, *_EVENT_TASK) or given or output or None):
            builder.add("user", text=task, **common)
    elif kind == "tool_call":
        tool, call_id = as_name(first(event, *TOOL_NAMES, "name")), as_name(first(event, *CALL_IDS))
        call = builder.add_call(tool, given, call_id, **common)
        if error or output or output is False:
            set_result(call, output, error)
            builder.turn += 1
    elif kind == "tool_result":
        _add_result(builder, event, output, given, common)
    elif kind == "state_change":
        builder.add(kind, result=output, error=error, **common)
    elif kind == "checkpoint":
        missed = "not passed" if dig(output, "passed") is False else None
        rest = {key: it for key, it in as_dict(output).items() if key not in ("name", "passed")}
        name = text(dig(output, "name") if isinstance(output, dict) else output)
        builder.add(kind, text=name, result=rest or None, error=error or missed, **common)
    elif kind == "run_end":
        answer = output if isinstance(output, str) else dig(output, "final_answer")
        builder.fill(error=error, final_answer=answer or event.get("final_answer"))
        for state in (event.get("final_state"), dig(output, "final_state")):
            builder.fields |= {} if state is None else {"final_state": parsed(state)}
    elif kind in ("plan", "memory", "reply") and (content := text(output or given or None)):
        builder.add(kind, text=content, error=error, **common)
    elif kind == "model_output" and (content := text(first(output, "content", "text") or output)):
        builder.add("reply", text=content, error=error, **common)
    elif content := text(output or given or None) or error:
        own = "thought" if kind in ("model_output", "thought", "reasoning") else "system"
        fields = non_empty(text=content if content != error else None, error=error)
        builder.add(own, **fields, **common)
