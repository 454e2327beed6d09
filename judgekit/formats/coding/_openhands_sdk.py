"""The events of the OpenHands SDK, each of which names its class in `kind`."""

from collections.abc import Iterator

from judgekit.formats._builder import Fragment, TraceBuilder, set_result, thought_kind
from judgekit.formats._fields import read_tools
from judgekit.formats._unread import calls_in_unknown
from judgekit.formats._values import (
    Json,
    as_dict,
    as_dicts,
    as_name,
    as_time,
    dig,
    first,
    parsed,
    text,
)
from judgekit.formats.chat._content import content_text, read_call, result_value
from judgekit.formats.chat._messages import add_message, read_message
from judgekit.formats.coding._openhands import FROM_HARNESS, set_output

_RESULTS = ("ObservationEvent", "UserRejectObservation", "AgentErrorEvent")
_NO_STEP = (
    *("ConversationStateUpdateEvent", "CondensationRequest", "PauseEvent", "InterruptEvent"),
    *("TokenEvent", "StreamingDeltaEvent", "LLMCompletionLogEvent", "SecurityAnalysisEvent"),
    "HookExecutionEvent",
)


def is_event(record: Json) -> bool:
    kind = record.get("kind")
    if not isinstance(kind, str) or not record.keys() & {"timestamp", "source"}:
        return False
    is_signed = record.keys() >= {"id", "timestamp", "source"}
    known = ("MessageEvent", "ActionEvent", "SystemPromptEvent", "Condensation")
    return kind in (*known, *_RESULTS, *_NO_STEP) or (is_signed and kind.endswith("Event"))


def read_event(event: Json) -> Iterator[Fragment]:
    yield Fragment(from_events, None, event)


def from_events(events: list[Json]) -> TraceBuilder:
    builder = TraceBuilder(agent={"name": "OpenHands"})
    add_events(builder, events)
    return builder


def add_events(builder: TraceBuilder, events: list[Json]) -> None:
    calls: dict[str | None, Json] = {}  # By the id of the event, and by that of the call.
    error = None
    for event in events:
        kind = event.get("kind")
        step: Json = {"source_id": as_name(event.get("id"))}
        step["started_at"] = as_time(event.get("timestamp"))
        call_id = as_name(event.get("tool_call_id"))
        if not kind:
            builder.mark_incomplete("an event has no kind.")
        elif kind == "SystemPromptEvent":
            prompts = [event.get("system_prompt"), event.get("dynamic_context")]
            builder.add_system(content_text(prompts) or "", **step)
            # A definition is either the model's or, without a schema, the SDK's own.
            builder.add_tools(
                read_tools([it for it in as_dicts(event.get("tools")) if "function" in it]), None
            )
        elif kind == "MessageEvent":
            _add_message(builder, event, step)
        elif kind == "ActionEvent":
            calls[call_id] = calls[step["source_id"]] = _add_action(builder, event, step)
            error = None
        elif kind == "ACPToolCallEvent":  # Another agent's call, written again as it proceeds.
            _add_other_agents_call(builder, event, calls, step)
        elif kind in _RESULTS:
            key = as_name(event.get("action_id")) or call_id
            call = calls.get(key) if key else None
            tool = as_name(event.get("tool_name"))
            _set_observation(call or builder.call_for_result(tool, call_id, **step), event)
        elif kind in ("Condensation", "CondensationSummaryEvent"):
            summary = text(event.get("summary")) or ""
            builder.add("system", text=f"The history was shortened. {summary}".strip(), **step)
        elif kind == "ConversationErrorEvent":
            error = f"{event.get('code')}: {event.get('detail')}"
        elif event.get("key") == "execution_status":
            if (status := event.get("value")) in ("stuck", "error"):
                error = error or f"the run ended with the status {status}."
            elif status in ("running", "finished"):
                error = None
        elif kind not in _NO_STEP:
            builder.unread += calls_in_unknown(event, "event", kind)
    builder.fill(error=error)
    if sum(event.get("kind") == "SystemPromptEvent" for event in events) > 1:
        builder.mark_incomplete("the events are of several conversations. Give each its own list.")


def _add_message(builder: TraceBuilder, event: Json, step: Json) -> None:
    message = read_message(event.get("llm_message"), "user")
    content = content_text(dig(event, "llm_message", "content")) or ""
    if not isinstance(event.get("llm_message"), dict):
        builder.mark_incomplete("a message event holds no message.")
    if event.get("source") == "environment" or (
        message.role == "user" and FROM_HARNESS.match(content)
    ):
        message.role = "system"
    add_message(builder, message, **step)


def _add_action(builder: TraceBuilder, event: Json, step: Json) -> Json:
    if reasoning := content_text(first(event, "reasoning_content", "thinking_blocks")):
        builder.add("thought", text=reasoning, **step)
    if thought := content_text(event.get("thought")):
        builder.add(thought_kind(thought), text=thought, visible=True, **step)
    run = {key: value for key, value in as_dict(event.get("action")).items() if key != "kind"}
    written = read_call(as_dict(event.get("tool_call")))
    tool, arguments = as_name(event.get("tool_name")) or written.tool, written.value or run
    if tool == "finish" and (
        answer := text(run.get("message") or dig(parsed(arguments), "message"))
    ):
        return builder.add("reply", text=answer, **step)
    return builder.add_call_step(tool, arguments, as_name(event.get("tool_call_id")), **step)


def _add_other_agents_call(
    builder: TraceBuilder, event: Json, calls: dict[str | None, Json], step: Json
) -> None:
    call_id, tool = as_name(event.get("tool_call_id")), as_name(first(event, "tool_kind", "title"))
    if call_id not in calls:
        calls[call_id] = builder.add_call_step(tool, {"title": event.get("title")}, call_id, **step)
    if given := event.get("raw_input"):
        calls[call_id]["arguments"] = as_dict(given) or text(given)
    if event.get("status") in ("completed", "failed"):
        output = result_value(first(event, "raw_output", "content"))
        has_failed = event.get("is_error") or event["status"] == "failed"
        set_result(calls[call_id], output, (text(output) or "failed") if has_failed else None)


def _set_observation(call: Json, event: Json) -> None:
    if call["kind"] == "reply":
        return
    if event["kind"] != "ObservationEvent":
        set_result(call, None, text(first(event, "error", "rejection_reason")) or "rejected")
        return
    found = as_dict(event.get("observation"))
    rest = {key: value for key, value in found.items() if key not in ("kind", "is_error") and value}
    content = next((found[key] for key in ("content", "output") if key in found), rest)
    output = result_value(content or "")
    has_failed = found.get("is_error") or found.get("error")
    error = (text(output) or "the tool failed.") if has_failed else None
    code = first(found, "exit_code")
    code = dig(found, "metadata", "exit_code") if code is None else code
    if code is None:
        set_result(call, output, error, succeeded=found.get("is_error") is False)
    else:
        set_output(call, output, code, error)
