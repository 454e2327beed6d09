"""Gemini CLI's sessions: one JSON object, or a header with messages and updates after it."""

import re
from collections.abc import Iterator
from typing import Any

from judgekit.formats._builder import Fragment, TraceBuilder, set_command_result, set_result
from judgekit.formats._failures import error_text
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
from judgekit.formats.chat._content import content_text, read_call, read_content, result_value
from judgekit.formats.coding._session import (
    INTERRUPTED,
    REWOUND,
    SUB_AGENT_FILE,
    AgentLog,
    block_texts,
    by_file,
    is_typed,
    set_running,
)
from judgekit.schema import InputError

_HARNESS = re.compile(
    r"\s*(<(session_context|hook_context|state_snapshot)>|This is the Gemini CLI\. We are setting"
    r"|\[System: |System: (Please continue|Potential loop)|Please continue\.\Z"
    r"|Here is (the user's editor context|a summary of changes in the user's editor))"
)
_ACKNOWLEDGED = "Got it. Thanks for the "
_SUB_AGENTS = ("invoke_agent", "delegate_to_agent", "codebase_investigator", "generalist")
_ENDED = ("success", "error", "cancelled")
_TRAILER = ("Exit Code", "Signal", "Background PIDs", "Process Group PGID")
_USED = ("content", "parts", "displayContent", "toolCalls", "thoughts", "tokens")


def is_gemini_cli(record: Json) -> bool:
    if "sessionId" in record and "projectHash" in record:
        return True
    return any(dig(message, "type") == "gemini" for message in as_list(record.get("messages")))


def follows_gemini_cli(record: Json) -> bool:
    return is_typed(record) or any(key.startswith("$") for key in record)


def read_gemini_cli(record: Json) -> Iterator[Fragment]:
    starts = is_gemini_cli(record) and SUB_AGENT_FILE not in record
    yield Fragment(_build, None, record, ordinal=0 if starts else 2)


def _build(records: list[Json]) -> TraceBuilder:
    own, files = by_file(records)
    main, agents = _Chat(own), [_Chat(file) for file in files]
    started = {name: call for chat in (main, *agents) for name, call in chat.started.items()}
    for agent in agents:
        call = started.get(as_name(agent.header.get("sessionId")), {})
        agent.caller = call.get("call_id")
        agent.name = as_name(dig(call, "arguments", "agent_name") or call.get("tool")) or agent.name
    if main.header.get("kind") == "subagent":
        main.as_sub_agent()
    name = as_name(main.header.get("sessionId"))
    main.fill(id=name, thread_id=name, agent=non_empty(name="Gemini CLI", model=main.model))
    return main.join([*agents])


def _messages(records: list[Json]) -> list[Json]:
    """Each message once, in its last state. Nothing that a rewind or a compaction drops is lost."""
    messages: dict[Any, Json] = {}
    compacting = False
    for record in records:
        update = as_dict(record.get("$set"))
        if "$rewindTo" in record:
            messages[len(messages)] = {"type": "info", "content": REWOUND, "toolCalls": []}
        is_list = bool(update) or "$rewindTo" in record or is_gemini_cli(record)
        for message in as_list((update or record).get("messages")) if is_list else [record]:
            if not isinstance(message, dict):
                raise InputError("a message of the session is not a JSON object.")
            # A compaction writes its summary, and then the turns that it keeps under new ids.
            is_summary = "model" not in message and _is_summary(text(message.get("content")) or "")
            compacting = is_summary or (compacting and "model" not in message)
            key = as_name(message.get("id")) or len(messages)
            old = messages.get(key, {"is_copy": compacting or bool(update)})
            calls = [*as_list(old.get("toolCalls")), *as_list(message.get("toolCalls"))]
            # An update of the whole list may have shortened old results to save tokens.
            messages[key] = (message | old if update else old | message) | {
                "toolCalls": _each_once(calls, keeps_first=bool(update))
            }
        compacting &= "messages" not in update
    return list(messages.values())


def _is_summary(content: str) -> bool:
    return "<state_snapshot>" in content and "</state_snapshot>" in content


def _each_once(calls: list[Any], keeps_first: bool) -> list[Json]:
    found: dict[str, Json] = {}
    for call in calls:
        if not isinstance(call, dict):
            raise InputError("a tool call of the session is not a JSON object.")
        key = as_key([call.get("id"), call.get("name"), call.get("args")])
        if not (keeps_first and dig(found, key, "status") in _ENDED):
            found[key] = call
    return list(found.values())


class _Chat(AgentLog):
    def __init__(self, records: list[Json]) -> None:
        super().__init__(_HARNESS)
        self.header = records[0] if records else {}
        self.model: str | None = None
        self.started: dict[str | None, Json] = {}
        """The call that started each sub-agent."""
        self._seen: set[str] = set()
        for message in _messages(records):
            self._add_message(message)

    def _add_message(self, message: Json) -> None:
        kind = lowered(first(message, "type", "role"))
        step = {"source_id": as_name(message.get("id"))}
        step |= non_empty(started_at=as_time(message.get("timestamp")))
        blocks = as_list(first(message, "content", "parts"))
        texts = block_texts(blocks, self.unread)
        content = "\n".join(texts)
        is_repeated = message.get("is_copy") and "model" not in message and content in self._seen
        self._seen.add(content)
        self.unread += calls_in_fields(message, _USED)
        if kind in ("gemini", "model"):
            if not is_repeated:
                self._add_words(message, content, step)
        elif kind not in ("user", "info", "warning", "error"):
            if content:
                self.unread.append(UnreadCall(named("message of type", kind)))
            self.unread += calls_in_unknown(message, "message", kind)
        elif is_repeated or not content:
            pass
        elif kind == "user" and not any(dig(it, "functionResponse") for it in blocks):
            if _is_summary(content):
                self.add("system", text=content, **step)
            else:
                self.add_prompt(texts, **step)
        else:
            self.add("system", text=content, **step)
            if kind == "error" or content == "Request cancelled.":
                self.stop(content if kind == "error" else INTERRUPTED)
        for recorded in message["toolCalls"]:
            self._add_call(recorded, step)
        for block in as_dicts(blocks):
            self._add_block(block, message, step)

    def _add_words(self, message: Json, content: str, step: Json) -> None:
        thoughts = [
            "\n".join(str(it[key]) for key in ("subject", "description") if it.get(key))
            for it in as_dicts(message.get("thoughts"))
        ]
        parts = read_content(first(message, "content", "parts"))
        for thought in thoughts or [part.value for part in parts if part.kind == "thought"]:
            self.add("thought", text=thought, **step)
        if content and not (content.startswith(_ACKNOWLEDGED) and "model" not in message):
            self.add("reply", text=content, **step)
        self.model = self.model or as_name(message.get("model"))
        if tokens := as_dict(message.get("tokens")):
            count = {name: int(number(value) or 0) for name, value in tokens.items()}.get
            self.usages[len(self.usages)] = {
                "input_tokens": count("input", 0) + count("tool", 0),
                "output_tokens": count("output", 0) + count("thoughts", 0),
                "cached_tokens": count("cached", 0),
            }

    def _add_call(self, recorded: Json, step: Json) -> None:
        part = read_call(recorded)
        self.unread += part.unread
        self._seen.add(as_key([part.tool, part.value]))
        call = self.calls.get(part.call_id)
        if not (call and call["unfinished"] and call["tool"] == part.tool):
            call = self.add_call(part.tool, part.value, part.call_id, **step)
        status, result = lowered(recorded.get("status")), as_list(recorded.get("result"))
        # The result may also hold those of the calls that ran beside it.
        responses = as_dicts([dig(block, "functionResponse") for block in result])
        own = [it for it in responses if it.get("id") == part.call_id] or responses
        if result or status in _ENDED:
            shown = content_text(result) or recorded.get("resultDisplay")
            _set_response(call, own[0].get("response") if own else shown, status)
        if name := as_name(recorded.get("agentId")):
            self.started[name] = call
        if name or (part.tool in _SUB_AGENTS and status != "error"):
            self.delegated[part.call_id] = 0

    def _add_block(self, block: Json, message: Json, step: Json) -> None:
        """The model's history repeats calls and results as blocks."""
        if asked := as_dict(block.get("functionCall")):
            key, body = as_name(asked.get("id")), [asked.get("name"), asked.get("args")]
            may_repeat = message["is_copy"] or message["toolCalls"] or key in self.calls
            if not (may_repeat and as_key(body) in self._seen):
                self._add_call(asked, step)
        elif answer := as_dict(block.get("functionResponse")):
            key, tool = as_name(answer.get("id")), as_name(answer.get("name"))
            call = self.calls.get(key)
            if call["unfinished"] if call else not message["is_copy"]:
                call = call if call and key else self.call_for_result(tool, key, **step)
                _set_response(call, answer.get("response"), "")


def _set_response(call: Json, response: Any, status: str) -> None:
    error = error_text(dig(response, "error"))
    output = result_value(as_dict(response).get("output", None if error else response))
    if status in ("error", "cancelled"):
        error = error or text(output) or status
    content = (text(output) or "") if call["tool"] == "run_shell_command" else ""
    content = content.removeprefix("<untrusted_context>\n")
    ending = _trailer(content)
    if content.startswith(("Command was cancelled", "Command was automatically cancelled")):
        error = error or content
    elif ending.get("Signal", "0") not in ("0", "(none)"):
        error = error or f"signal {ending['Signal']}"
    code = ending.get("Exit Code", "0" if ending else "")  # Newer versions leave out a 0.
    if re.fullmatch(r"-?\d{1,10}", code) and (int(code) or not error):
        set_command_result(call, output, int(code))
    elif not error and content.startswith(("Command moved to background", "Command is running")):
        set_running(call, output)
    else:
        set_result(call, output, error, succeeded=status == "success" and not error)


def _trailer(content: str) -> dict[str, str]:
    """The lines that the shell tool writes after the command's own output."""
    found: dict[str, str] = {}
    names = list(_TRAILER)
    for line in reversed(re.split(r"\n|\\n", content[-1000:])):
        name, _, value = line.partition(": ")
        if name in names:
            found[name] = value.strip()
            del names[names.index(name) :]
        elif found or not (line.startswith("</") or not line.strip()):
            break
    return found
