"""A log of events, one a record, in which several traces may be interleaved."""

from collections.abc import Iterator

from judgekit.formats._content import result_value, unread_arguments
from judgekit.formats._draft import Draft, read_arguments, settle
from judgekit.formats._failures import flagged_error
from judgekit.formats._fields import read_fields, unread_fields
from judgekit.formats._piece import Piece
from judgekit.formats._steps import add_result, place_of
from judgekit.formats._unread import ARGUMENTS, CALL_IDS, TOOL_NAMES, Unread, in_fields, in_unknown
from judgekit.formats._usage import read_usage, total_usage
from judgekit.formats._values import (
    Json,
    as_key,
    dig,
    elapsed,
    filled,
    first,
    label,
    mapping,
    moment,
    number,
    parsed,
    text,
    word,
)

_EVENT = ("event_type", "step", "input", "output", "latency_ms", "token_usage", "error", "id")
_ASKED = ("user_query", "query", "task", "question", "content", "text")
_DATA = ("input", "output", "final_state", "final_answer")
_OF_CALLS = ("tool_call", "tool_result")
_OF_THE_MODEL = ("model_output", "plan", "thought", "reasoning", "reply")
_OTHERS = ("run_start", "run_end", "user_input", "user_message", "state_change", "checkpoint")


def is_event(record: Json) -> bool:
    return isinstance(record.get("event_type"), str)


def _ids(event: Json) -> tuple[str | None, ...]:
    run, trial = first(event, "trace_id", "run_id"), first(event, "trial_id", "trial")
    return label(run), label(event.get("task_id")), label(trial)


def read_event(event: Json) -> Iterator[Piece]:
    yield Piece(from_events, (*_ids(event), label(event.get("recording_id"))), event)


def from_events(given: list[Json]) -> Draft:
    events = given
    if all(number(event.get("step")) is not None for event in events):
        # Only with step numbers can a line that was written twice be told from a repeated call.
        distinct = {as_key(event): event for event in events}.values()
        events = sorted(distinct, key=lambda event: number(event["step"]) or 0)
    draft = Draft(**read_fields(events[0], used=_EVENT))
    draft.offer(id="-".join(filter(None, _ids(events[0]))))
    for position, event in enumerate(events, 1):
        _add(draft, event, place_of(event, position))
    kinds = [word(event["event_type"]) for event in events]
    if "reply" not in kinds:  # A log that names its replies leaves nothing to infer.
        draft.mark_lead_ins()
    if "run_start" in kinds and "run_end" not in kinds:
        draft.offer(error="the log ends before the run does: it has no run_end event")
    usages = [read_usage(event.get("token_usage")) for event in events]
    # A total on `run_end` repeats what the events before it have counted.
    counted = [it for it, kind in zip(usages, kinds, strict=True) if kind != "run_end"]
    spent = [it for it in counted if any(it.values())] or [it for it in usages if any(it.values())]
    start, end = moment(events[0].get("timestamp")), moment(events[-1].get("timestamp"))
    draft.offer(usage=total_usage(spent), duration_seconds=elapsed(start, end))
    return draft


def is_whole(events: list[Json]) -> bool:
    """Whether the events are numbered from the run's start to its end, so that none is lost."""
    kinds = {number(event.get("step")): word(event["event_type"]) for event in events}
    steps = sorted(step for step in kinds if step is not None)
    if len(steps) < len(events) or steps[-1] - steps[0] != len(steps) - 1:
        return False
    return (kinds[steps[0]], kinds[steps[-1]]) == ("run_start", "run_end")


def _unread(event: Json, kind: str) -> list[Unread]:
    if kind == "tool_call" and first(event, *ARGUMENTS) is None:
        return unread_arguments(event, (*_EVENT, "agent", "trial"))
    if kind in _OF_THE_MODEL:  # Its input is the history, and text is looked at as a step.
        used = ["input"] if isinstance(event.get("output"), dict | list) else _DATA
        return (
            in_fields(event, used)
            if first(event, *TOOL_NAMES) is None
            else in_unknown(event, "event", kind)
        )
    if kind in (*_OF_CALLS, *_OTHERS, "memory"):
        return unread_fields(event, (*_DATA, *ARGUMENTS, "result"))
    return in_unknown(event, "event", kind)


def _add(draft: Draft, event: Json, place: Json) -> None:
    kind, given, output = word(event["event_type"]), event.get("input"), event.get("output")
    draft.unread += _unread(event, kind)
    if kind in _OF_CALLS:
        given = next((event[key] for key in ("input", *ARGUMENTS) if key in event), None)
        output = event.get("result") if output is None else output
        # A replay hands a recorded result back to the agent, so that one stays as it is.
        output = output if "recording_id" in event else result_value(output)
    error = flagged_error(event)
    if kind in ("run_start", "user_input", "user_message"):
        if asked := text(first(given, *_ASKED) or given or output or None):
            draft.add("user", text=asked, **place)
    elif kind == "tool_call":
        tool, call_id = label(first(event, *TOOL_NAMES, "name")), label(first(event, *CALL_IDS))
        call = draft.call(tool, given, call_id, **place)
        if error or output or output is False:
            settle(call, output, error)
            draft.turn += 1
    elif kind == "tool_result":
        call = add_result(draft, event, output, place)
        if call["arguments"] is None:
            call["arguments"] = read_arguments(given)
    elif kind == "state_change":
        draft.add(kind, result=output, error=error, **place)
    elif kind == "checkpoint":
        missed = "not passed" if dig(output, "passed") is False else None
        rest = {key: it for key, it in mapping(output).items() if key not in ("name", "passed")}
        name = text(dig(output, "name") if isinstance(output, dict) else output)
        draft.add(kind, text=name, result=rest or None, error=error or missed, **place)
    elif kind == "run_end":
        answer = output if isinstance(output, str) else dig(output, "final_answer")
        draft.offer(error=error, final_answer=answer or event.get("final_answer"))
        for state in (event.get("final_state"), dig(output, "final_state")):
            draft.fields |= {} if state is None else {"final_state": parsed(state)}
    elif kind in ("plan", "memory", "reply") and (said := text(output or given or None)):
        draft.add(kind, text=said, error=error, **place)
    elif kind == "model_output" and (said := text(first(output, "content", "text") or output)):
        draft.add("reply", text=said, error=error, **place)
    elif said := text(output or given or None) or error:
        own = "thought" if kind in ("model_output", "thought", "reasoning") else "system"
        draft.add(own, **filled(text=said if said != error else None, error=error), **place)
