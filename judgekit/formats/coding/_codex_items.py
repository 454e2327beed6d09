"""The items in which Codex reports its work, and the output of `codex exec --json`."""

from collections.abc import Iterator
from typing import Any

from judgekit.formats._builder import Fragment, TraceBuilder, set_command_result, set_result
from judgekit.formats._failures import error_text, flagged_error
from judgekit.formats._fields import read_usage, total_usage
from judgekit.formats._unread import UnreadCall, calls_in_unknown, named
from judgekit.formats._values import (
    Json,
    as_dict,
    as_dicts,
    as_name,
    dig,
    first,
    lowered,
    non_empty,
    text,
    words,
)
from judgekit.formats.chat._content import result_value
from judgekit.formats.coding._session import CUT_OFF, AgentLog

# The tool that an item or event stands for, unless it names one, and the fields of its arguments.
_CALLS: dict[str, tuple[str | None, tuple[str, ...]]] = {
    **dict.fromkeys(
        ("command_execution", "exec_command_begin", "exec_command_end"),
        ("command_execution", ("command",)),
    ),
    **dict.fromkeys(
        ("file_change", "patch_apply_begin", "patch_apply_end"), ("file_change", ("changes",))
    ),
    **dict.fromkeys(("web_search", "web_search_end"), ("web_search", ("query", "action"))),
    **dict.fromkeys(("image_view", "view_image_tool_call"), ("view_image", ("path",))),
    **dict.fromkeys(
        ("image_generation", "image_generation_end"), ("image_generation", ("revised_prompt",))
    ),
    **dict.fromkeys(("collab_tool_call", "collab_agent_tool_call"), (None, ("prompt",))),
    **dict.fromkeys(("mcp_tool_call", "mcp_tool_call_begin", "mcp_tool_call_end"), (None, ())),
    **dict.fromkeys(("dynamic_tool_call", "dynamic_tool_call_response"), (None, ())),
    "collab_agent_spawn_end": ("spawn_agent", ("prompt",)),
    "extension": (None, ("query", "action")),
}
_OUTPUTS = ("aggregated_output", "formatted_output", "content_items", "results", "agents_states")
_EVENTS = {
    *("thread.started", "turn.started", "turn.completed", "turn.failed"),
    *("item.started", "item.updated", "item.completed"),
}


def item_type(item: Json) -> str:
    """In snake case. Rollouts write `CommandExecution` for `command_execution`."""
    return "_".join(words(str(first(item, "type", "item_type") or "")))


def is_call_item(item: Json) -> bool:
    return item_type(item) in _CALLS


def item_id(item: Json) -> str | None:
    return as_name(first(item, "call_id", "id"))


def add_call_item(log: AgentLog, item: Json, **step: Any) -> None:
    tool, fields = _CALLS[item_type(item)]
    named_call = as_dict(item.get("invocation")) or item
    tool = tool or as_name(first(named_call, "tool", "kind"))
    given = named_call.get("arguments") or non_empty(**{key: item.get(key) for key in fields})
    call = log.add_call(tool, given, item_id(item), **step)
    set_item_result(call, item)
    if tool == "spawn_agent" and not call.get("error"):
        log.delegated[call["call_id"]] = 0


def set_item_result(call: Json, item: Json) -> None:
    """What the item says of the call's end. A result that the model saw is kept."""
    status, outcome = lowered(item.get("status")), as_dict(item.get("result"))
    if status == "in_progress" or item_type(item).endswith("_begin"):
        return
    returned = as_dict(outcome.get("Ok")) or outcome
    streams = "".join(text(item.get(name)) or "" for name in ("stdout", "stderr"))
    given = returned.get("content") or returned or first(item, *_OUTPUTS) or streams
    output = call.get("result") or result_value(given)
    if isinstance(code := item.get("exit_code"), int) and (code or status != "declined"):
        call["ambiguous"] = False
        set_command_result(call, output, code)
        return
    error = error_text(outcome.get("Err")) or flagged_error(returned, output)
    error = error or flagged_error(item, output) or (status if status == "declined" else None)
    set_result(call, output, error, succeeded=not error)


def read_codex_usage(usage: Any) -> Json:
    return read_usage(as_dict(usage) | {"cached_tokens": dig(usage, "cached_input_tokens")})


def is_codex_output(record: Json) -> bool:
    kind = lowered(record.get("type"))
    if kind == "thread.started":
        return "thread_id" in record
    return kind in _EVENTS and kind.startswith("item.") and "id" in as_dict(record.get("item"))


def read_codex_output(event: Json) -> Iterator[Fragment]:
    yield Fragment(_build, None, event, ordinal=0 if event["type"] == "thread.started" else 2)


def _build(events: list[Json]) -> TraceBuilder:
    log = AgentLog()
    items: dict[tuple[int, Any], Json] = {}  # An item is printed again whenever it changes.
    usages, turn, has_ended = [], 0, False
    for position, event in enumerate(events):
        kind, item = lowered(event["type"]), as_dict(event.get("item"))
        if item:
            is_open = {"status": "in_progress"} if kind != "item.completed" else {}
            items[turn, item_id(item) or position] = item | is_open
        elif kind in ("error", "turn.failed"):
            items[turn, position] = {"type": "failure", "message": first(event, "error", "message")}
        elif kind == "turn.completed":
            usages.append(read_codex_usage(event.get("usage")))
        elif kind not in _EVENTS or kind.startswith("item."):
            log.unread += calls_in_unknown(event, "event", kind)
        if kind in ("turn.completed", "turn.failed"):
            turn, has_ended = turn + 1, True
        elif item or kind == "turn.started":
            has_ended = False
    for item in items.values():
        _add_item(log, item)
    if not has_ended:
        log.mark_incomplete(CUT_OFF)
    thread = as_name(events[0].get("thread_id"))
    usage = total_usage(usages) | {"model_calls": None}  # A turn has any number of them.
    log.fill(id=thread, thread_id=thread, agent={"name": "Codex"}, usage=usage)
    return log.join([])


def _add_item(log: AgentLog, item: Json) -> None:
    kind, step = item_type(item), {"source_id": item_id(item)}
    if kind in _CALLS:
        add_call_item(log, item, **step)
    elif kind in ("agent_message", "assistant_message"):
        log.add("reply", text=text(item.get("text")), **step)
    elif kind in ("reasoning", "plan"):
        log.add("plan" if kind == "plan" else "thought", text=text(item.get("text")), **step)
    elif kind == "todo_list":
        tasks = (str(task.get("text")) for task in as_dicts(item.get("items")))
        log.add("plan", text="\n".join(tasks), **step)
    elif kind == "failure":
        log.stop(error_text(item.get("message")) or "the turn failed.")
    elif kind == "error":
        log.add("system", text=text(item.get("message")), **step)
    else:  # This output has no other record of a call.
        log.unread.append(UnreadCall(named("item of type", kind)))
