"""OpenHands before its SDK: each event is an action or an observation."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Any

from judgekit.formats._builder import (
    Fragment,
    TraceBuilder,
    set_command_result,
    set_result,
    thought_kind,
)
from judgekit.formats._fields import read_tools, read_usage, total_usage
from judgekit.formats._values import (
    Json,
    as_dict,
    as_dicts,
    as_list,
    as_name,
    as_time,
    dig,
    first,
    non_empty,
    number,
    text,
)
from judgekit.formats.chat._content import read_call, result_value
from judgekit.formats.coding._benchmark import add_fields, as_exit_code

FROM_HARNESS = re.compile(
    "Please continue (working on the task )?on whatever approach"
    "|Your (last|previous) response (did not include|was blocked)"
)
_NOT_THE_AGENT = ("user", "environment")
_NO_STEP = {
    *("null", "change_agent_state", "recall", "condensation_request", "loop_recovery"),
    *("start", "initialize", "pause", "resume", "stop"),
}
_NOT_ARGUMENTS = {
    *("thought", "blocking", "hidden", "confirmation_state", "security_risk", "impl_source"),
    *("is_confirmed", "keep_prompt", "is_static", "include_extra", "kernel_init_code"),
}


def is_event(record: Json) -> bool:
    has_source = record.get("source") in ("agent", *_NOT_THE_AGENT)
    if not has_source and not record.keys() & {"message", "extras"}:
        return False
    if "observation" in record:
        return isinstance(record["observation"], str) and bool(
            record.keys() & {"extras", "content"}
        )
    return isinstance(record.get("action"), str) and isinstance(record.get("args"), dict)


def is_single_event(record: Json) -> bool:
    """Outside a run's record, only the source tells an event from another log's step."""
    return "source" in record and is_event(record)


def read_event(event: Json) -> Iterator[Fragment]:
    yield Fragment(from_events, None, event, number(event.get("id")))


def from_events(events: list[Json]) -> TraceBuilder:
    builder = TraceBuilder(agent={"name": "OpenHands"})
    add_events(builder, events)
    return builder


def add_events(builder: TraceBuilder, events: list[Json]) -> None:
    # Each action that has no observation yet, and its call.
    waiting: deque[tuple[Json, Json]] = deque(maxlen=100)
    responses: dict[str | None, Json] = {}
    error = None
    for event in events:
        step = {
            "source_id": as_name(event.get("id")),
            "started_at": as_time(event.get("timestamp")),
        }
        if not is_event(event):
            builder.mark_incomplete("an event is neither an action nor an observation.")
        elif event.get("observation") == "agent_state_changed":
            if (state := dig(event, "extras", "agent_state")) in ("error", "running"):
                reason = text(dig(event, "extras", "reason")) or "the agent crashed."
                error = reason if state == "error" else None
        elif "observation" in event:
            _add_observation(builder, event, waiting, step)
        elif event["action"] not in _NO_STEP:
            is_delegated = any(action["action"] == "delegate" for action, _ in waiting)
            if call := _add_action(builder, event, is_delegated, step):
                waiting.append((event, call))
        if response := as_dict(dig(event, "tool_call_metadata", "model_response")):
            responses[as_name(response.get("id"))] = response
    usage = total_usage(read_usage(it.get("usage")) for it in responses.values())
    builder.fill(error=error, usage=usage)
    add_fields(builder, "agent", model=as_name(dig(next(iter(responses.values()), {}), "model")))


def set_output(call: Json, output: Any, exit_code: Any, error: str | None = None) -> None:
    """The exit code -1 stands for a command that has not ended."""
    exit_code = as_exit_code(exit_code)
    if exit_code == -1 and not error:
        call.update(unfinished=False, result=output, ambiguous=True)
    elif exit_code is not None and exit_code != -1 and (exit_code or not error):
        set_command_result(call, output, exit_code)
    else:
        set_result(call, output, error)


def _add_action(builder: TraceBuilder, event: Json, is_delegated: bool, step: Json) -> Json | None:
    """Add an action's steps, and return its call if it is one."""
    kind, args, source = event["action"], event["args"], event.get("source", "agent")
    content, thought = text(first(args, "content", "summary")), text(args.get("thought"))
    if kind == "system":
        builder.add_system(content or "", **step)
        builder.add_tools(read_tools(args.get("tools")), None)
        add_fields(builder, "agent", version=as_name(args.get("openhands_version")))
    elif kind == "condensation":
        builder.add("system", text=f"The history was shortened. {content or ''}".strip(), **step)
    elif kind == "message" and source in _NOT_THE_AGENT:
        content = "\n".join([content or "", *("[image]" for _ in as_list(args.get("image_urls")))])
        is_user = source == "user" and not is_delegated and not FROM_HARNESS.match(content)
        builder.add("user" if is_user else "system", text=content, **step)
    elif kind in ("message", "finish", "reject"):
        said = content or text(args.get("final_thought")) or text(args.get("outputs") or None)
        if said and thought and thought != said:
            builder.add("thought", text=thought, visible=not is_delegated, **step)
        if said or thought:
            builder.add("thought" if is_delegated else "reply", text=said or thought, **step)
    elif source in _NOT_THE_AGENT:
        what = text(args.get("command") or _arguments(args))
        builder.add("system", text=f"Action of the {source} ({kind}): {what}", **step)
    else:
        if thought and kind != "think":
            builder.add(thought_kind(thought), text=thought, visible=True, **step)
        return builder.add_call_step(*_call_of(event), **step)
    return None


def _call_of(event: Json) -> tuple[str, Any, str | None]:
    """The call as the model wrote it, where that is recorded, and else as it was run."""
    call_id = as_name(dig(event, "tool_call_metadata", "tool_call_id"))
    for choice in as_dicts(dig(event, "tool_call_metadata", "model_response", "choices")):
        for call in map(read_call, as_dicts(dig(choice, "message", "tool_calls"))):
            if call.call_id == call_id and call.tool:
                return call.tool, call.value, call_id
    kind, args = event["action"], event["args"]
    name = as_name(dig(event, "tool_call_metadata", "function_name"))
    if kind == "run":
        return name or "bash", {"command": args.get("command")}, call_id
    return name or kind, args if kind == "think" else _arguments(args), call_id


def _arguments(args: Json) -> Json:
    return non_empty(**{key: value for key, value in args.items() if key not in _NOT_ARGUMENTS})


def _add_observation(
    builder: TraceBuilder, event: Json, waiting: deque[tuple[Json, Json]], step: Json
) -> None:
    kind, extras = event["observation"], as_dict(event.get("extras"))
    if kind in ("null", "recall"):
        return
    content = result_value(event.get("content") or extras.get("outputs") or "")
    at = next((at for at in reversed(range(len(waiting))) if _answers(event, waiting[at][0])), None)
    if at is not None:
        code = first(extras.get("metadata"), "exit_code")
        code = extras.get("exit_code") if code is None else code
        has_failed = kind in ("error", "user_rejected") or extras.get("error") is True
        error = text(extras.get("last_browser_action_error") or content) or kind
        if code == -1:  # The harness says why there is no exit code.
            content = f"{content}{dig(extras, 'metadata', 'suffix') or ''}"
        set_output(waiting[at][1], content, code, error if has_failed else None)
        del waiting[at]
        return
    if content:
        builder.add("system", text=text(content), **step)
    is_note = kind in ("error", "condense", "loop_detection", "success", "message", "chat")
    if not is_note and event.get("source") not in _NOT_THE_AGENT:
        builder.mark_incomplete("an observation has no action, so its call is unknown.")


def _answers(observation: Json, action: Json) -> bool:
    if observation.get("cause") is not None:
        return as_name(observation["cause"]) == as_name(action.get("id"))
    if call_id := dig(observation, "tool_call_metadata", "tool_call_id"):
        return bool(call_id == dig(action, "tool_call_metadata", "tool_call_id"))
    return bool(action["action"].removesuffix("_interactive") == observation["observation"])
