"""Claude Code's session files, and its output with `--output-format stream-json`.

Lines are read in the file's order, so calls from before a compaction or a rewind are kept.
"""

import re
from collections.abc import Iterator
from typing import Any

from judgekit.formats._builder import Fragment, TraceBuilder, set_command_result, set_result
from judgekit.formats._fields import read_usage, total_usage
from judgekit.formats._unread import UnreadCall, calls_in_fields, calls_in_unknown, named
from judgekit.formats._values import (
    Json,
    as_dict,
    as_dicts,
    as_key,
    as_list,
    as_name,
    as_time,
    dig,
    first,
    lowered,
    non_empty,
    number,
    text,
)
from judgekit.formats.chat._content import Part, content_text, read_content
from judgekit.formats.chat._messages import add_message, read_message
from judgekit.formats.coding._session import (
    CUT_OFF,
    INTERRUPTED,
    REWOUND,
    SEVERAL_SESSIONS,
    SUB_AGENT_FILE,
    AgentLog,
    block_texts,
    set_running,
)
from judgekit.schema import InputError

_HARNESS = re.compile(
    r"\s*(<(system-reminder|(local-)?command-\w+|bash-\w+|ide_\w+|[\w-]+-(hook|notification)"
    r"|teammate-message|user-memory-input)[ >]|\[Request interrupted by user"
    r"|Caveat: The messages below were generated|This session is being continued from a previous"
    r"|\w+ hook feedback:)"
)
_NOT_TYPED = ("isMeta", "isCompactSummary", "isSynthetic")
_OTHER_SENDERS = ("task-notification", "peer", "coordinator", "observer", "auto-continuation")
_FIRST_LINES = {
    "summary": "leafUuid",
    "file-history-snapshot": "snapshot",
    "queue-operation": "operation",
}
_SETTING = re.compile(r"([\w-]+-)?(mode|title|name|color|setting|prompt|state|link|session|latch)")
_WITHOUT_CALLS = {*_FIRST_LINES, "system", "progress", "tool_progress", "tool_use_summary"}
_COMMAND = re.compile(r"\s*<command-(name|message)>")
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,10})(?:\n|\Z)")
_RUNNING = re.compile(r"Command .{0,100}background.{0,20}\bID: ")
_NOT_STARTED = re.compile(r"<tool_use_error>|(Error: )?Agent type .* not found")


def is_claude_code(record: Json) -> bool:
    kind = lowered(record.get("type"))
    if kind in ("user", "assistant"):
        has_session = record.keys() & {"sessionId", "session_id", "parentUuid", "uuid"}
        return bool(has_session) and "content" in as_dict(record.get("message"))
    if kind in ("system", "result") and "session_id" in record:
        return "subtype" in record
    if kind in _FIRST_LINES:
        return _FIRST_LINES[kind] in record
    return "sessionId" in record and ("parentUuid" in record or bool(_SETTING.fullmatch(kind)))


def read_claude_code(line: Json) -> Iterator[Fragment]:
    # A file is one session, whose id changes when it is resumed. Output may hold several runs.
    if "sessionId" in line or "parentUuid" in line or lowered(line.get("type")) in _FIRST_LINES:
        yield Fragment(_build, None, line)
    elif "session_id" in line:
        yield Fragment(_build, as_name(line["session_id"]), line)
    elif "uuid" in line and _is_message(line):
        yield Fragment(_build, None, line)
    elif lowered(line.get("type")).startswith("control_"):
        return  # A request for permission. Its call has a line of its own.
    elif "message" in line or calls_in_unknown(line, "record", line.get("type")):
        raise InputError("the record names no session, and may hold a tool call.")


def _build(lines: list[Json]) -> TraceBuilder:
    chains = _by_agent(lines)
    own = chains.pop(None, [])
    is_sub_agent = bool(chains) and not any(map(_is_message, own))
    if is_sub_agent:
        own += chains.pop(next(iter(chains)))
    seen: set[str] = set()
    main = _Agent(own, seen)
    agents = {name: _Agent(chain, seen) for name, chain in chains.items()}
    _find_callers(main, agents)
    if is_sub_agent:
        main.as_sub_agent()
    session = _last(own, "sessionId", "session_id")
    main.fill(
        id=(is_sub_agent and _last(own, "agentId")) or session,
        thread_id=session,
        agent=non_empty(
            name="Claude Code",
            version=_last(own, "version", "claude_code_version"),
            model=main.model,
        ),
        metadata=non_empty(cwd=_last(own[::-1], "cwd"), git_branch=_last(own, "gitBranch")),
    )
    roots = (it for it in own if _is_message(it) and it.get("parentUuid", "") is None)
    if len({as_name(root.get("sessionId")) for root in roots}) > 1:
        main.mark_incomplete(SEVERAL_SESSIONS)
    _add_outcome(main, own)
    return main.join(list(agents.values()))


def _last(lines: list[Json], *keys: str) -> str | None:
    return next(filter(None, (as_name(first(line, *keys)) for line in reversed(lines))), None)


def _is_message(line: Json) -> bool:
    return line.get("type") in ("user", "assistant")


def _by_agent(lines: list[Json]) -> dict[str | None, list[Json]]:
    """The lines of each sub-agent, and the main agent's under `None`."""
    chains: dict[str | None, list[Json]] = {}
    reported: dict[str | None, list[Json]] = {}
    owners: dict[str | None, str | None] = {}
    for line in lines:
        uuid, parent = as_name(line.get("uuid")), as_name(line.get("parentUuid"))
        owner = as_name(line.get("parent_tool_use_id")) if _is_message(line) else None
        if SUB_AGENT_FILE in line or line.get("isSidechain"):
            # Early versions name no agent. Only the chain of parents tells them apart.
            owner = as_name(first(line, "agentId", SUB_AGENT_FILE)) or owners.get(parent, uuid)
            if dig(line, "origin", "kind") == "human" and "agentId" not in line:
                owner = None
            owners[uuid] = owner
        chains.setdefault(owner, []).append(line)
        if line.get("type") == "progress" and (copy := as_dict(dig(line, "data", "message"))):
            caller = as_name(line.get("parentToolUseID"))
            name = as_name(dig(line, "data", "agentId")) or caller
            reported.setdefault(name, []).append(copy | {"parent_tool_use_id": caller})
    return chains | {name: chain for name, chain in reported.items() if name not in chains}


def _find_callers(main: "_Agent", agents: dict[str | None, "_Agent"]) -> None:
    everyone = (main, *agents.values())
    started = {name: call for agent in everyone for name, call in agent.started.items()}
    calls = {key: agent.calls[key] for agent in everyone for key in agent.delegated}
    for name, agent in agents.items():
        # The agents of a workflow are in a folder that is named for its run.
        names = [name, *(_last(agent.lines, SUB_AGENT_FILE) or "").split("/")]
        known = next(filter(None, map(started.get, names)), None)
        agent.caller = _last(agent.lines, "parent_tool_use_id") or known
    taken = {agent.caller for agent in agents.values()}
    prompts = {key: dig(it, "arguments", "prompt") for key, it in calls.items() if key not in taken}
    for agent in agents.values():
        if agent.caller is None:
            task = next((step["text"] for step in agent.steps if step.get("text")), "")
            same = (key for key, it in prompts.items() if it and str(it).strip() in task)
            agent.caller = next(same, None)
            prompts.pop(agent.caller, None)
        kind = dig(calls.get(agent.caller), "arguments", "subagent_type")
        agent.name = as_name(kind) or agent.name


def _add_outcome(main: AgentLog, lines: list[Json]) -> None:
    """Printed output ends each turn with a `result`. Only that has the full count of tokens."""
    printed = [line for line in lines if "session_id" in line and "sessionId" not in line]
    ends = [it for it in printed if _is_message(it) or it.get("type") == "result"]
    if not ends:
        return
    if ends[-1]["type"] != "result":
        main.mark_incomplete(CUT_OFF)
        return
    results, last = [line for line in ends if line["type"] == "result"], ends[-1]
    if len(results) == len(ends):
        raise InputError(
            "the output holds the run's result, but not its calls. "
            "Run claude with --output-format stream-json --verbose."
        )
    usage = total_usage(read_usage(result.get("usage")) for result in results)
    main.fill(usage=total_usage(main.usages.values()) | usage | {"model_calls": len(main.usages)})
    if last.get("is_error") or lowered(last.get("subtype")).startswith("error"):
        main.fill(error=content_text(last.get("errors") or first(last, "result", "subtype")))
    else:
        main.fill(final_answer=first(last, "structured_output", "result"))


class _Agent(AgentLog):
    def __init__(self, lines: list[Json], seen: set[str]) -> None:
        super().__init__(_HARNESS)
        self.lines = lines
        self.model: str | None = None
        self.started: dict[str | None, str | None] = {}
        """The call that started each sub-agent or workflow."""
        self._seen = seen
        self._answered: set[str | None] = set()
        """The lines that a user's turn follows. A second turn after one of them is a rewind."""
        self._command: Json | None = None
        for line in lines:
            self._add_line(line)

    def _is_new(self, key: Any, *rest: Any) -> bool:
        """Resuming, compacting and forking write earlier lines again."""
        size = len(self._seen)
        self._seen.add(as_key([key, *rest]))
        return key is None or len(self._seen) > size

    def _add_line(self, line: Json) -> None:
        kind, uuid = lowered(line.get("type")), as_name(line.get("uuid"))
        step = {"source_id": uuid, "started_at": as_time(line.get("timestamp"))}
        if kind in ("user", "assistant"):
            message = as_dict(line.get("message"))
            if "content" not in message:
                self.mark_incomplete("a message has no content, and may have held a tool call.")
            elif self._is_new(uuid, kind, line.get("timestamp"), message["content"]):
                add = self._add_user if kind == "user" else self._add_assistant
                add(line, message, step)
        elif kind == "attachment":
            if self._is_new(uuid, line.get("attachment")):
                self._add_attachment(as_dict(line.get("attachment")), step)
        elif kind == "result":
            self.unread += calls_in_fields({"denials": line.get("permission_denials")})
        elif kind == "stream_event":
            block = as_dict(dig(line, "event", "content_block"))
            self.unread += calls_in_fields({"event": block | {"input": None}})
        elif kind not in _WITHOUT_CALLS:
            if dig(line, "message", "content"):
                self.unread.append(UnreadCall(named("message of type", kind)))
            self.unread += calls_in_unknown(line, "record", kind)
        elif line.get("subtype") == "local_command":
            self._command = None

    def _add_assistant(self, line: Json, message: Json, step: Json) -> None:
        model, key = as_name(message.get("model")), as_name(message.get("id"))
        if model == "<synthetic>" or line.get("isApiErrorMessage"):
            notice = "\n".join(block_texts(message["content"]))
            self.add("system", text=notice, **step)
            if line.get("isApiErrorMessage") or line.get("error") or notice.startswith("API Error"):
                self.stop(notice or "the model call failed.")
            self.unread += calls_in_fields({"content": message["content"]})
            return
        if self._command:  # The model answers it, so it was a request and no setting.
            self._command["kind"], self._command = "user", None
        # Each block of a message has a line of its own, which repeats the message's usage.
        blocks = [
            block | {"id": block.get("id") or step["source_id"]}
            if dig(block, "type") == "tool_use"
            else block
            for block in as_list(message["content"])
            if self._is_new(key, block) and dig(block, "type") != "fallback"
        ]
        count = len(self.steps)
        add_message(self, read_message({**message, "role": "assistant", "content": blocks}), **step)
        for call in self.steps[count:]:
            if call.get("tool") in ("Task", "Agent", "Workflow"):
                self.delegated[call["call_id"]] = 0
        usage, request = read_usage(message.get("usage")), key or len(self.usages)
        if usage.get("output_tokens", 0) >= self.usages.get(request, {}).get("output_tokens", 0):
            self.usages[request] = usage
        self.model = self.model or model

    def _add_user(self, line: Json, message: Json, step: Json) -> None:
        parts = read_content(message["content"], self.unread)
        results = [part for part in parts if part.kind == "result"]
        for part in results:
            self._add_result(part, line, step)
        if any(part.kind == "call" for part in parts):
            self.mark_incomplete("a user's message holds a tool call, which was not read.")
        texts = block_texts(message["content"])
        content = "\n".join(texts)
        if not texts:
            return
        if _is_from_harness(line):
            self.add("system", text=content, **step)
        elif _COMMAND.match(content):
            typed = f"{_tagged('command-name', content)} {_tagged('command-args', content)}"
            self._command = self.add("system", text=typed.strip() or content, **step)
        else:
            self._command = None
            if not all(map(_HARNESS.match, texts)):
                if (parent := as_name(line.get("parentUuid"))) and parent in self._answered:
                    self.add("system", text=REWOUND, **step)
                self._answered.add(parent)
            self.add_prompt(texts, **step)
        if content.startswith("[Request interrupted by user"):
            self.stop(INTERRUPTED)

    def _add_result(self, part: Part, line: Json, step: Json) -> None:
        key = part.call_id or as_name(line.get("sourceToolAssistantUUID"))
        call = self.calls.get(key) if key else None
        if call is None or call["unfinished"]:
            call = self.call_for_result(None, key, **step)
        details = as_dict(first(line, "toolUseResult", "tool_use_result"))
        output = text(part.value) or ""
        is_shell = lowered(call["tool"]) in ("bash", "powershell")
        error = part.error or ("interrupted" if details.get("interrupted") is True else None)
        if is_shell and error and (exited := _EXIT_CODE.match(output)):
            set_command_result(call, output[exited.end() :], int(exited[1]))
        elif is_shell and not error and (details.get("backgroundTaskId") or _RUNNING.match(output)):
            set_running(call, part.value)
        elif is_shell and not error and part.succeeded:
            set_command_result(call, part.value, 0)
            if details.get("returnCodeInterpretation"):  # Such as 1 from a grep with no match.
                call["exit_code"] = None
        else:
            set_result(call, part.value, error, succeeded=not error)
        made = number(details.get("totalToolUseCount"))
        if made == 0 or (error and _NOT_STARTED.match(output)):
            self.delegated.pop(key, None)
        elif key in self.calls and (key in self.delegated or details.get("status") == "forked"):
            self.delegated[key] = int(made or 0)
        if name := as_name(first(details, "agentId", "runId")):
            self.started.setdefault(name, key)

    def _add_attachment(self, attachment: Json, step: Json) -> None:
        """Most are reminders and listings. What the user typed while the agent worked is a turn."""
        kind = lowered(attachment.get("type"))
        if kind == "queued_command":
            texts = block_texts(attachment.get("prompt"))
            is_prompt = attachment.get("commandMode") not in ("task-notification", "bash")
            if is_prompt and not _is_from_harness(attachment):
                self.add_prompt(texts, **step)
            elif texts:
                self.add("system", text="\n".join(texts), **step)
        elif kind in ("hook_additional_context", "hook_blocking_error"):
            said = dig(attachment, "blockingError", "blockingError") or attachment.get("content")
            if content := content_text(said):
                self.add("system", text=content, **step)
        else:
            blocks = [it for it in as_dicts(attachment.get("content")) if "input" in it]
            self.unread += calls_in_fields({"attachment": blocks})


def _is_from_harness(line: Json) -> bool:
    sender = lowered(dig(line, "origin", "kind"))
    return any(map(line.get, _NOT_TYPED)) or sender.startswith(_OTHER_SENDERS)


def _tagged(tag: str, content: str) -> str:
    return content.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()
