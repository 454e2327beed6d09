"""Codex's rollouts: what the model sent and saw, among events that mostly repeat it."""

import re
from collections.abc import Iterator
from typing import Any

from judgekit.formats._builder import Fragment, TraceBuilder, set_command_result, set_result
from judgekit.formats._failures import error_text
from judgekit.formats._unread import UnreadCall, calls_in_fields, calls_in_unknown, named
from judgekit.formats._values import (
    Json,
    as_dict,
    as_key,
    as_list,
    as_name,
    as_time,
    dig,
    first,
    lowered,
    non_empty,
    parsed,
    text,
)
from judgekit.formats.chat._content import Part, content_text, read_call, read_result
from judgekit.formats.chat._messages import add_message, read_message
from judgekit.formats.coding._codex_items import (
    add_call_item,
    is_call_item,
    item_id,
    item_type,
    read_codex_usage,
    set_item_result,
)
from judgekit.formats.coding._session import (
    INTERRUPTED,
    REWOUND,
    SEVERAL_SESSIONS,
    AgentLog,
    block_texts,
    by_file,
    is_typed,
    set_running,
)

_HARNESS = re.compile(
    r"\s*(<(environment_context|user_instructions|user_shell_command|user_action|turn_aborted"
    r"|subagent_notification|skill|hook_prompt|goal_context|codex_internal_context"
    r"|recommended_plugins)[ >]|# AGENTS\.md instructions|Another language model started to solve"
    r"|You were originally given instructions from a user"
    r"|Warning: (apply_patch was requested|The maximum number of unified exec))"
)
_IMAGE_LABEL = re.compile(r"</?image\b[^<>]*>")
_LINES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_WITHOUT_CALLS = {
    *("world_state", "ghost_snapshot", "compaction", "compaction_summary", "context_compaction"),
    *("user_message", "agent_message", "thread_settings_applied", "entered_review_mode"),
    *("exited_review_mode", "exec_command_output_delta", "dynamic_tool_call_request"),
}
_SHELLS = {
    *("shell", "shell_command", "local_shell", "container.exec", "exec_command", "write_stdin"),
    "apply_patch",
}
_HEADER = re.compile(r"((?:[A-Z][^\n]*\n){1,8}?)Output:(?:\n|\Z)")
_EXITED = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,10})$", re.MULTILINE)
_RUNNING = re.compile(r"^Process running with session ID (\d+)$", re.MULTILINE)
# A rollout does not store Codex's own flag for a call that failed or was not run.
_FAILED = re.compile(
    r"(Wall time: .*\n)?aborted( by user|\Z)|(exec command |patch )?rejected by|patch rejected"
    r"|failed (in sandbox|to parse function)|execution error|unsupported (custom tool )?call"
    r"|(apply_patch verification|exec_command|write_stdin|unified exec|collab spawn|Script) failed"
)


def is_codex(record: Json) -> bool:
    if record.get("type") in _LINES:
        return isinstance(record.get("payload"), dict)
    return _is_early_header(record) or record == {"record_type": "state"}


def _is_early_header(record: Json) -> bool:
    """Early rollouts start with this, and go on with bare response items."""
    return {"id", "timestamp"} <= record.keys() <= {"id", "timestamp", "instructions", "git"}


def follows_codex(record: Json) -> bool:
    return is_typed(record) or "record_type" in record


def read_codex(line: Json) -> Iterator[Fragment]:
    yield Fragment(_build, None, line)


def parent_thread(meta: Json) -> str | None:
    spawn = dig(meta, "source", "subagent", "thread_spawn")
    return as_name(first(meta, "parent_thread_id") or first(spawn, "parent_thread_id"))


def _build(lines: list[Json]) -> TraceBuilder:
    own, files = by_file(lines)
    main = _Thread(own, set())
    threads, known = [], set(main.payloads)
    for file in files:
        threads.append(thread := _Thread(file, known if _is_fork(file[0]) else set()))
        known |= thread.payloads
    for thread in threads:
        meta = thread.meta
        names = [f'"{meta[key]}"' for key in ("id", "agent_path") if meta.get(key)]
        spawns = (it.calls[key] for it in (main, *threads) for key in it.delegated)
        call = next(
            (it for it in spawns if any(n in str(text(it.get("result"))) for n in names)), {}
        )
        thread.caller = call.get("call_id")
        thread.name = as_name(first(meta, "agent_nickname", "agent_role")) or thread.name
    if parent_thread(main.meta):
        main.as_sub_agent()
    elif main.meta.get("history_base"):
        main.mark_incomplete("the rollout continues another, whose calls are in that file.")
    version, name = as_name(main.meta.get("cli_version")), as_name(main.meta.get("id"))
    main.fill(
        id=name,
        thread_id=parent_thread(main.meta) or name,
        agent=non_empty(name="Codex", version=version, model=main.model),
        metadata=non_empty(cwd=main.meta.get("cwd"), git_branch=dig(main.meta, "git", "branch")),
    )
    return main.join([*threads])


def _is_fork(header: Json) -> bool:
    """A fork starts with a copy of its parent's lines."""
    return bool(dig(header, "payload", "forked_from_id"))


def _unwrapped(line: Json) -> tuple[str, Json]:
    if isinstance(line.get("payload"), dict):
        return lowered(line.get("type")), line["payload"]
    if _is_early_header(line):
        return "session_meta", line
    return ("response_item" if "type" in line else "state"), line


class _Thread(AgentLog):
    def __init__(self, lines: list[Json], copied: set[str]) -> None:
        super().__init__(_HARNESS)
        self.meta: Json = {}
        self.model: str | None = None
        self._running: dict[str | None, Json] = {}
        self._reports: dict[str | None, Json] = {}
        """The last event about each call."""
        entries = [(*_unwrapped(line), as_time(line.get("timestamp"))) for line in lines]
        keys = [as_key(payload) for _, payload, _ in entries]
        self.payloads = set(keys)
        items = [payload for kind, payload, _ in entries if kind == "response_item"]
        self._roles = {lowered(item.get("role")) for item in items}
        self._call_ids = set(map(item_id, items)) - {None}
        self._searches = {as_key(it.get("action")) for it in items if _is_search(it)}
        for key, (kind, payload, time) in zip(keys, entries, strict=True):
            if key not in copied:
                self._add_line(kind, payload, {"started_at": time})
        for call_id, report in self._reports.items():
            if (call := self.calls.get(call_id)) and call.get("exit_code") is None:
                set_item_result(call, report)

    def _add_line(self, kind: str, payload: Json, step: Json) -> None:
        if kind == "response_item":
            self._add_item(payload, step)
        elif kind == "event_msg":
            self._add_event(as_dict(payload.get("item")) or payload, step)
        elif kind == "session_meta":
            self._add_meta(payload)
        elif kind == "turn_context":
            self.model = self.model or as_name(payload.get("model"))
        elif kind == "compacted":
            summary = text(payload.get("message")) or "The conversation was compacted."
            self.add("system", text=summary, **step)
            self.unread += calls_in_fields({"history": payload.get("replacement_history")})
        elif kind not in _WITHOUT_CALLS:
            self.unread += calls_in_unknown(as_dict(payload.get("item")) or payload, "record", kind)

    def _add_meta(self, meta: Json) -> None:
        if not self.meta:
            self.meta = meta
            if instructions := content_text(first(meta, "base_instructions", "instructions")):
                self.add_system(instructions)
        elif meta.get("id") != self.meta.get("id") and not self.meta.get("forked_from_id"):
            self.mark_incomplete(SEVERAL_SESSIONS)

    def _add_item(self, item: Json, step: Json) -> None:
        kind, role = lowered(item.get("type")), lowered(item.get("role"))
        item = {key: value for key, value in item.items() if "metadata" not in key}
        if role == "user":
            texts = block_texts(item.get("content"), self.unread)
            self.add_prompt((it for it in texts if not _IMAGE_LABEL.fullmatch(it)), **step)
        elif role or kind == "reasoning":
            message = read_message(item)
            add_message(self, message, acting=item.get("phase") == "commentary", **step)
        elif kind == "agent_message":  # From another agent.
            readable = [it for it in as_list(item.get("content")) if dig(it, "text")]
            self.add("system", text="\n".join(block_texts(readable)), **step)
        elif kind.endswith(("_output", "tool_result")):
            output = first(item, "output", "result", "tools")
            self._add_output(read_result(item, _content(output), item.get("id")), output, step)
        elif kind.endswith("_call"):
            self._add_call_item(item, kind, step)
        elif kind not in _WITHOUT_CALLS:
            self.unread.append(UnreadCall(named("response item of type", kind)))

    def _add_call_item(self, item: Json, kind: str, step: Json) -> None:
        if item.keys().isdisjoint(("arguments", "input")):
            # A built-in tool. Rollouts leave out the id of a call that the provider ran.
            add_message(self, read_message({"id": None, **item}), **step)
            return
        call = read_call(item)
        tool = call.tool or ("tool_search" if kind == "tool_search_call" else None)
        self.add_call(tool, call.value, call.call_id, **step)
        if tool == "spawn_agent":
            self.delegated[call.call_id] = 0

    def _add_output(self, part: Part, recorded: Any, step: Json) -> None:
        call = self.call_for_result(part.tool, part.call_id, **step)
        content = text(part.value) or ""
        output, code, process = (
            _command_output(content) if call["tool"] in _SHELLS else ("", None, None)
        )
        polled = as_name(dig(call, "arguments", "session_id"))
        if (command := self._running.get(polled)) and (process or code is not None):
            # The exit code is that of the command, and not of the call that waited for it.
            call.update(unfinished=False, result=content)
            command["result"] += output
            if code is not None:
                del self._running[polled]
                command["ambiguous"] = False
                set_command_result(command, command["result"], code)
        elif code is not None:
            set_command_result(call, output, code)
        elif process:
            set_running(call, output)
            self._running[process] = call
        else:
            has_failed = dig(recorded, "success") is False or _FAILED.match(content)
            set_result(
                call, part.value, part.error or (content or "failed" if has_failed else None)
            )
            if call.get("error") or (call["tool"] == "spawn_agent" and content[:1] != "{"):
                self.delegated.pop(call["call_id"], None)

    def _add_event(self, event: Json, step: Json) -> None:
        kind = item_type(event)
        if is_call_item(event):
            self._add_call_event(event, step)
        elif kind == "token_count":
            if total := dig(event, "info", "total_token_usage"):  # Repeated until it changes.
                self.usages[as_key(total)] = read_codex_usage(event["info"].get("last_token_usage"))
        elif kind == "user_message" and "user" not in self._roles:
            self.add_prompt(block_texts(first(event, "message", "content")), **step)
        elif kind == "agent_message" and "assistant" not in self._roles:
            self.add("reply", text=content_text(first(event, "message", "content")), **step)
        elif kind == "thread_rolled_back":
            self.add("system", text=REWOUND, **step)
        elif kind == "turn_aborted":
            self.stop(INTERRUPTED)
        elif kind == "error" or (kind in ("task_complete", "turn_complete") and event.get("error")):
            self.stop(error_text(first(event, "error", "message")) or "the turn failed.")
        elif kind not in _WITHOUT_CALLS:
            about = as_name(first(event, "call_id", "target_item_id"))
            if about not in self._call_ids and about not in self.calls:
                self.unread += calls_in_unknown(event, "event", kind or "unknown")

    def _add_call_event(self, event: Json, step: Json) -> None:
        """A call that a script of the model made has no response item, only an event."""
        call_id = item_id(event)
        if event.get("source") in ("user_shell", "unified_exec_interaction"):
            return
        if call_id in self._call_ids or (call_id and call_id in self.calls):
            self._reports[call_id] = event
        elif not (_is_search(event) and as_key(event.get("action")) in self._searches):
            add_call_item(self, event, **step)


def _is_search(item: Json) -> bool:
    return item_type(item).startswith("web_search")


def _content(output: Any) -> Any:
    if isinstance(output, dict) and output.keys() <= {"content", "success"}:
        return output.get("content")
    is_text = any(dig(block, "type") == "input_text" for block in as_list(output))
    return content_text(output) if is_text else output


def _command_output(content: str) -> tuple[str, int | None, str | None]:
    """What a command printed, and its exit code or, while it runs, the id of its process."""
    data = parsed(content)
    if isinstance(code := dig(data, "metadata", "exit_code"), int):
        return text(data.get("output")) or "", code, None
    if not (header := _HEADER.match(content)):
        return content, None, None
    exited, running = _EXITED.search(header[1]), _RUNNING.search(header[1])
    output = content[header.end() :]
    return output, int(exited[1]) if exited else None, running[1] if running else None
