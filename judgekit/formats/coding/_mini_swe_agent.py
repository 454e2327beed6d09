"""mini-swe-agent: messages in which a command is a block of text or, from version 2, a tool call.

The harness writes outputs, its own complaints and the submitted patch in the user's role.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from judgekit.formats._builder import Fragment, TraceBuilder, set_command_result, set_result
from judgekit.formats._fields import read_settings, read_usage, total_usage
from judgekit.formats._values import (
    Json,
    as_dict,
    as_dicts,
    as_list,
    as_name,
    as_time,
    dig,
    first,
    lowered,
    parsed,
    text,
)
from judgekit.formats.chat._content import Part, content_text, text_of
from judgekit.formats.chat._conversation import from_messages, read_messages
from judgekit.formats.chat._messages import Message, add_message, read_message
from judgekit.formats.coding._benchmark import (
    NOT_ENDED,
    add_fields,
    as_exit_code,
    start_run,
    with_command,
)

# The `action_regex` of each config that comes with the tool. A file's own is not run, as it may
# never end. A block without its end matches too, which keeps the search linear.
_BLOCKS = [
    re.compile(rf"{start}(.*?)(?:({end})|\Z)", re.DOTALL)
    for start, end in (
        (r"```mswea_bash_command\s*\n", "\n```"),
        ("<mswea_bash_command>", "</mswea_bash_command>"),
        ("<bash_code>", "</bash_code>"),
        (r"```bash\s*\n", "\n```"),
    )
]
_SUBMIT = re.compile("COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT|MINI_SWE_AGENT_FINAL_OUTPUT")
_OUTPUT = re.compile(
    r"\s*(?:<exception>(?P<problem>.*?)</exception>\s*)?"
    r"<returncode>(?P<code>-?\d{1,10})</returncode>\s*(?P<rest>.*)",
    re.DOTALL,
)
_DEFAULT_OUTPUT = re.compile(r"Observation: \{.*'returncode': (-?\d{1,10})[,}]", re.DOTALL)
_TIMED_OUT = re.compile(r"The last command <command>.*?</command> timed out", re.DOTALL)
_FROM_USER = re.compile(
    "Interrupted by user: |The user added a new task: |Commands? not executed. The user rejected "
)
_NOT_RUN = re.compile("Commands? not executed")
_FORMAT_ERROR = re.compile("Please always provide EXACTLY ONE action|Format error")


def is_mini_swe_agent(record: Json) -> bool:
    if lowered(record.get("trajectory_format")).startswith("mini-swe-agent"):
        return True
    messages = as_dicts(record.get("messages"))
    if any("actions" in _extra(it) and _extra(it).keys() & {"response", "cost"} for it in messages):
        return True
    prompts = (it.get("content") for it in messages[:2] if it.get("role") == "user")
    names_submit = any(_SUBMIT.search(content_text(prompt) or "") for prompt in prompts)
    if names_submit and (messages[0].get("role") == "system" or "info" in record):
        return any(_commands(_text(it), block) for it in messages[2:] for block in _BLOCKS) or any(
            it.get("role") == "tool" and _exit_code(it, _text(it)) is not None for it in messages
        )
    return any(
        asked.get("role") == "assistant"
        and answer.get("role") == "user"
        and _OUTPUT.match(_text(answer))
        and any(_commands(_text(asked), block) for block in _BLOCKS)
        for asked, answer in pairwise(messages)
    )


def read_mini_swe_agent(record: Json) -> Iterator[TraceBuilder]:
    info = as_dict(record.get("info"))
    model = dig(info, "config", "model")
    builder = start_run(
        record,
        ("info", "messages", "trajectory_format"),
        name="mini-swe-agent" if info else None,
        version=as_name(info.get("mini_version")),
        model=as_name(dig(model, "model_name")),
        settings=read_settings(dig(model, "model_kwargs")),
    )
    given = record.get("messages")
    messages = read_messages(list(map(_as_message, given)) if isinstance(given, list) else given)
    _label_format_errors(messages, dig(info, "config", "agent", "format_error_template"))
    end = _end_of(messages, info)
    _add_messages(builder, messages, end)
    status, submission = as_name(end.get("exit_status")), text(end.get("submission"))
    if status == "Submitted":
        builder.fill(final_answer=submission)
    elif status:
        detail = submission or text(end.get("exception_str"))
        builder.fill(error=f"{status}: {detail}" if detail else status)
    elif "exit_status" in info or _lacks_submission(builder):
        builder.fill(error=NOT_ENDED)
    turns = (it for it in messages if it.role == "assistant" or "response" in _extra(it.raw))
    usages = (it.usage or read_usage(dig(it.raw, "extra", "response", "usage")) for it in turns)
    builder.fill(usage=total_usage(usages))
    add_fields(builder, "metadata", exit_status=status, model_stats=info.get("model_stats"))
    yield builder


def is_response(record: Json) -> bool:
    """In a bare list, a response of the Responses API is one message, and not a whole run."""
    return isinstance(record.get("output"), list) and "actions" in _extra(record)


def read_response(record: Json) -> Iterator[Fragment]:
    yield Fragment(from_messages, None, record)


def from_bare_list(messages: list[Json]) -> TraceBuilder:
    """Messages without a record around them, be they this agent's or a plain conversation."""
    record = {"messages": messages}
    if not is_mini_swe_agent(record):
        return from_messages(messages)
    ids = {"id": first(messages[0], "trace_id"), "task_id": messages[0].get("task_id")}
    return next(read_mini_swe_agent(ids | record))


def _as_message(value: Any) -> Any:
    """With the Responses API, a whole response stands for the model's message."""
    if not isinstance(value, dict):
        return value
    if "role" not in value and isinstance(value.get("output"), list) and "call_id" not in value:
        items = as_dicts(value["output"])
        blocks = (as_list(it.get("content")) if it.get("role") else [it] for it in items)
        content = [block for some in blocks for block in some]
        value = {key: value.get(key) for key in ("usage", "extra")}
        return value | {"role": "assistant", "content": content}
    return value | {"role": "system", "is_exit": True} if value.get("role") == "exit" else value


def _label_format_errors(messages: list[Message], template: Any) -> None:
    """A config may word the complaint about a reply's format in its own way."""
    start = (text(template) or "").partition("{")[0].strip()
    for message in messages[2:]:
        content = text_of(message.parts) or ""
        is_flagged = _extra(message.raw).get("interrupt_type") == "FormatError"
        is_worded = message.role == "user" and len(start) > 10 and content.startswith(start)
        if (is_flagged or is_worded) and not _FORMAT_ERROR.match(content):
            message.parts = [Part("text", f"Format error: {content}")]


def _end_of(messages: list[Message], info: Json) -> Json:
    """The exit status and the submission. A bare list of version 1 ends with the submission."""
    if messages and messages[-1].raw.get("is_exit"):
        return _extra(messages[-1].raw)
    if info or len(messages) < 4 or (messages[-2].role, messages[-1].role) != ("assistant", "user"):
        return info
    asked, last = (text_of(it.parts) or "" for it in messages[-2:])
    if any(it.match(last) for it in (_OUTPUT, _TIMED_OUT, _FROM_USER, _NOT_RUN, _FORMAT_ERROR)):
        return {}
    commands = (it for block in _BLOCKS for it in _commands(asked, block))
    is_submitted = any(_SUBMIT.search(it[1]) for it in commands)
    return {"exit_status": "Submitted", "submission": last} if is_submitted else {}


def _lacks_submission(builder: TraceBuilder) -> bool:
    """Whether the prompt says how to submit, and the agent never did."""
    asked = (step["text"] for step in builder.steps if step["kind"] == "user")
    ran = (str(step["arguments"]) for step in builder.steps if step["kind"] == "tool_call")
    return any(map(_SUBMIT.search, asked)) and not any(map(_SUBMIT.search, ran))


def _add_messages(builder: TraceBuilder, messages: list[Message], end: Json) -> None:
    said = [text_of(it.parts) or "" for it in messages if it.role == "assistant"]
    block = max(_BLOCKS, key=lambda block: sum(len(_commands(it, block)) == 1 for it in said))
    waiting: list[Json] = []
    has_started = False
    for position, message in enumerate(messages):
        extra, content = _extra(message.raw), text_of(message.parts) or ""
        step: Json = {"source_id": str(position)}
        if time := as_time(extra.get("timestamp") or message.raw.get("timestamp")):
            step["started_at"] = time
        after = messages[position + 1] if position + 1 < len(messages) else None
        is_person = message.role == "user" and "actions" in extra
        if message.role == "assistant" or is_person:
            has_started = True
            step |= {"agent": "user"} if is_person else {}
            waiting = _add_turn(builder, message, after, block, step)
            if end and after and not waiting and not _is_rejection(after):
                builder.mark_incomplete(f"message {position} holds no command that could be read.")
        elif message.role == "tool":
            for part in message.parts:
                answered = builder.call_for_result(None, part.call_id, **step)
                _set_output(answered, message.raw, text(part.value) or "")
        elif extra.get("interrupt_type") == "FormatError":
            has_started = True
            _add_rejected(builder, extra, content, step)
        elif not has_started and not message.raw.get("is_exit"):
            add_message(builder, message, **step)
        elif _FROM_USER.match(content) or _NOT_RUN.match(content):
            if _NOT_RUN.match(content) and (call := _next_open(waiting)):
                set_result(call, None, "the user did not allow the command.")
            builder.add("user" if _FROM_USER.match(content) else "system", text=content, **step)
        elif after is None and end.get("exit_status") and _is_end(message, content, end):
            if end["exit_status"] == "Submitted" and (call := _submitting(waiting)):
                set_result(call, None)
                call.update(result=content, error=None)
        elif message.role == "user" and (call := _next_open(waiting)):
            _set_output(call, message.raw, content)
            if not end and call.get("exit_code") is None and not call.get("error"):
                builder.mark_incomplete(f"message {position} may be an output or the user's turn.")
        elif _exit_code(message.raw, content) is not None:
            _set_output(builder.call_for_result("bash", "", **step), message.raw, content)
            builder.mark_incomplete("a command's output follows no command that could be read.")
        elif content:
            is_harness = message.role == "system" or end or _FORMAT_ERROR.match(content)
            builder.unread += message.unread
            builder.add("system" if is_harness else "user", text=content, **step)


def _add_turn(
    builder: TraceBuilder,
    message: Message,
    after: Message | None,
    block: re.Pattern[str],
    step: Json,
) -> list[Json]:
    """Add what the model said, and return its calls."""
    extra, content, start = _extra(message.raw), text_of(message.parts) or "", len(builder.steps)
    sent = read_message(_response(extra), "assistant")
    if not any(part.kind == "thought" for part in message.parts):
        message.parts[:0] = [part for part in sent.parts if part.kind == "thought"]
    # `extra` repeats the commands that the harness found.
    message.unread = read_message(message.raw | {"extra": None}).unread
    message.role = "assistant"
    is_rejected = _is_rejection(after)
    found = _commands(content, block)
    words = content.replace(found[0][0], "") if len(found) == 1 else content
    if not message.has_call:
        for action in as_dicts(extra.get("actions")):
            message, words = with_command(message, words, text(action.get("command")) or ""), ""
        if "actions" not in extra and len(found) == 1 and not is_rejected:
            message = with_command(message, words, found[0][1])
    add_message(builder, message, acting=is_rejected, **step)
    return [it for it in builder.steps[start:] if it["kind"] == "tool_call"]


def _add_rejected(builder: TraceBuilder, extra: Json, complaint: str, step: Json) -> None:
    """Version 2 keeps a reply that it could not use only inside its complaint."""
    start = len(builder.steps)
    reply = read_message(_response(extra) or extra.get("model_response"), "assistant")
    add_message(builder, reply, acting=True, **step)
    for call in builder.steps[start:]:
        if call["kind"] == "tool_call":
            set_result(call, None, "the call was malformed, and was not run.")
    builder.add("system", text=complaint, **step)


def _set_output(call: Json, message: Json, content: str) -> None:
    code, problem = _exit_code(message, content), _extra(message).get("exception_info")
    output: Any = content
    if tagged := _OUTPUT.match(content):
        output, problem = tagged["rest"], problem or tagged["problem"]
        if output.startswith("<output>") and output.rstrip().endswith("</output>"):
            output = output.rstrip()[len("<output>") : -len("</output>")].removeprefix("\n")
    elif "returncode" in (fields := as_dict(parsed(content))):
        output, problem = fields.get("output", content), problem or fields.get("exception_info")
    if problem:
        set_result(call, output, text(problem))
    elif code is not None:
        set_command_result(call, output, code)
    else:
        set_result(call, output, "the command timed out." if _TIMED_OUT.match(content) else None)


def _exit_code(message: Json, content: str) -> int | None:
    code = first(_extra(message), "returncode")
    if code is None and (found := _OUTPUT.match(content)):
        return int(found["code"])
    if code is None and (found := _DEFAULT_OUTPUT.match(content)):
        return int(found[1])
    code = dig(parsed(content), "returncode") if code is None else code
    return as_exit_code(code)


def _is_rejection(message: Message | None) -> bool:
    return bool(message and _FORMAT_ERROR.match(text_of(message.parts) or ""))


def _is_end(message: Message, content: str, end: Json) -> bool:
    submission = text(end.get("submission")) or ""
    return bool(message.raw.get("is_exit")) or content.strip() == submission.strip()


def _next_open(calls: list[Json]) -> Json | None:
    return next((call for call in calls if call["unfinished"]), None)


def _submitting(calls: list[Json]) -> Json | None:
    """The call that ended the run. The interactive agent records it as not executed."""
    named = (call for call in calls if _SUBMIT.search(str(call["arguments"])))
    return next(named, None) or _next_open(calls)


def _commands(content: str, block: re.Pattern[str]) -> list[re.Match[str]]:
    return [found for found in block.finditer(content) if found[2]]


def _response(extra: Json) -> Any:
    """The model's message as the provider sent it."""
    response = as_dict(extra.get("response"))
    choices = as_dicts(response.get("choices"))
    return choices[0].get("message") if choices else _as_message(response) or None


def _extra(message: Json) -> Json:
    return as_dict(message.get("extra"))


def _text(message: Json) -> str:
    content = message.get("content")
    return content if isinstance(content, str) else content_text(content) or ""
