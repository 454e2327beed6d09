"""Google's Agent Development Kit: a session, its events alone, or the sessions of an evaluation."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from judgekit.formats._builder import Fragment, TraceBuilder, set_result
from judgekit.formats._fields import read_fields, read_usage, total_usage, unread_fields
from judgekit.formats._unread import calls_in_fields
from judgekit.formats._values import (
    Json,
    as_dict,
    as_dicts,
    as_list,
    as_name,
    as_time,
    first,
    non_empty,
    snake_keys,
    text,
    type_name,
)
from judgekit.formats.chat._content import Part
from judgekit.formats.chat._gemini import searches
from judgekit.formats.chat._messages import Message, add_message, read_message
from judgekit.schema import InputError

# ADK writes its own questions to the user as calls. The second kind holds secrets.
_QUESTIONS = {"adk_request_confirmation": "confirm a call", "adk_request_credential": "sign in"}
_EVENT_FIELDS = ("content", "actions", "grounding_metadata", "output")
_PASSED = {"1": True, "2": False, "PASSED": True, "FAILED": False}


def is_adk(record: Json) -> bool:
    if record.keys() & {"eval_case_results", "evalCaseResults"}:
        return True
    is_session = "events" in record and bool(record.keys() & {"app_name", "appName"})
    return is_session or any(map(_is_event, [record, *as_dicts(record.get("events"))[:1]]))


def _is_event(record: Json) -> bool:
    return "author" in record and bool(record.keys() & {"invocation_id", "invocationId"})


def read_adk(record: Json) -> Iterator[Any]:
    if _is_event(record):
        yield Fragment(_from_events, as_name(first(record, "session_id", "sessionId")), record)
    elif "events" in record:
        yield _read_session(record)
    else:
        results = as_list(snake_keys(record).get("eval_case_results"))
        if not results:
            yield InputError("there is nothing to judge: the evaluation has no results.")
        yield from (_read_result(snake_keys(result)) for result in results)


def _from_events(events: list[Json]) -> TraceBuilder:
    return _read_session({"id": first(events[0], "session_id", "sessionId"), "events": events})


def _read_result(result: Json) -> TraceBuilder | InputError:
    session = as_dict(result.pop("session_details", None))
    if not session.get("events"):
        return InputError("a result of the evaluation has no session, in session_details.")
    builder = _read_session(session)
    metrics = map(snake_keys, as_dicts(result.get("overall_eval_metric_results")))
    scores = {str(metric.get("metric_name")): metric.get("score") for metric in metrics}
    scores["final_eval_status"] = _PASSED.get(str(result.get("final_eval_status")))
    builder.fill(task_id=result.get("eval_id"), trial=result.get("repetition_index"))
    builder.fields |= {"scores": non_empty(**scores), "metadata": result}
    return builder


def _read_session(session: Json) -> TraceBuilder:
    used = ("events", "state")
    builder = TraceBuilder(**read_fields(session, used))
    builder.unread += unread_fields(session, used)
    if isinstance(session.get("state"), dict):
        builder.fields.setdefault("final_state", session["state"])
    if odd := [it for it in as_list(session["events"]) if not isinstance(it, dict)]:
        raise InputError(f"an event is {type_name(odd[0])}, where an object is needed.")
    events = [snake_keys(event) for event in as_list(session["events"])]
    calls: dict[str | None, Json] = {}
    for event in events:
        _add_event(builder, event, calls)
    if events and events[-1].get("partial"):
        builder.mark_incomplete("the events end in the middle of a streamed reply.")
    whole = [event for event in events if not event.get("partial")]
    turns = [event for event in whole if as_dict(event.get("content")).get("role") == "model"]
    model = next(filter(None, (as_name(turn.get("model_version")) for turn in turns)), None)
    name = as_name(first(session, "app_name", "appName"))
    builder.fields["agent"] = non_empty(name=name, model=model) | builder.fields.get("agent", {})
    builder.fill(
        usage=total_usage(read_usage(turn.get("usage_metadata")) for turn in turns),
        error=_error(whole[-1]) if whole else None,
    )
    return builder


def _add_event(builder: TraceBuilder, event: Json, calls: dict[str | None, Json]) -> None:
    message = _message(event)
    builder.unread += calls_in_fields(event, _EVENT_FIELDS, has_call=True)
    if event.get("partial"):  # A later event repeats it whole. If not, its calls are missed.
        builder.unread += calls_in_fields({"content": event.get("content")})
        return
    step = non_empty(source_id=as_name(event.get("id")), started_at=as_time(event.get("timestamp")))
    parts = []
    for part in message.parts:
        if part.tool in _QUESTIONS:
            builder.add("system", text=_question(part), **step)
        elif part.kind == "result" and part.call_id and (call := calls.get(part.call_id)):
            if call["unfinished"]:
                parts.append(part)
            else:  # A call that took long, or waited for the user, is answered a second time.
                call.update(error=None, error_inferred=False, ambiguous=False)
                set_result(call, part.value, part.error)
        else:
            parts.append(part)
    before = len(builder.steps)
    add_message(builder, replace(message, parts=parts), **step)
    calls |= {it["call_id"]: it for it in builder.steps[before:] if it["kind"] == "tool_call"}
    actions = snake_keys(event.get("actions"))
    if changed := as_dict(actions.get("state_delta")):
        builder.add("state_change", result=changed, agent=message.name, **step)
    if actions.get("rewind_before_invocation_id"):
        builder.add("system", text="The session was rewound to an earlier turn.", **step)
    if error := _error(event):
        builder.add("system", error=error, agent=message.name, **step)


def _message(event: Json) -> Message:
    """The author says who spoke. The content's role is `user` for a tool's result too."""
    author, content = as_name(event.get("author")), event.get("content")
    heard, said = (as_dict(event.get(f"{side}_transcription")) for side in ("input", "output"))
    parts = as_list(as_dict(content).get("parts", None if isinstance(content, dict) else content))
    parts = parts or [heard.get("text") or said.get("text") or text(event.get("output"))]
    parts = searches(event.get("grounding_metadata")) + parts
    if author == "user" or heard.get("text"):
        return read_message({"role": "user", "parts": parts})
    if author is None:
        raise InputError("an event has no author.")
    return read_message({"role": "assistant", "name": author, "parts": parts})


def _question(part: Part) -> str:
    request = f"ADK's request to {_QUESTIONS[part.tool or '']}"
    if part.kind == "call":
        return f"The user got {request}."
    answer = f": {text(part.value)}" if part.tool == "adk_request_confirmation" else "."
    return f"The user answered {request}{answer}"


def _error(event: Json) -> str | None:
    return text(first(event, "error_message", "error_code"))
