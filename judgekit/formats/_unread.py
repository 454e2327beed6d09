"""What may hold a tool call, and was not read as one. It makes a trace incomplete.

A reader passes on all that it did not use. Logs often repeat a call in a second place, so what is
found here counts only if the finished trace does not have that call.
"""

import re
from collections.abc import Container, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from judgekit.formats._values import Json, as_dict, as_list, as_name, first, lowered, parsed, words
from judgekit.schema import Step, Trace

UNKNOWN_TOOL = "unknown"
ARGUMENTS = (
    *("arguments", "args", "input", "parameters", "params", "kwargs", "inputs"),
    *("tool_input", "toolInput", "tool_args", "tool_arguments", "tool_params", "action_input"),
)
TOOL_NAMES = ("function", "function_name", "functionName", "tool_name", "toolName", "tool")
CALL_IDS = ("call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "callId")

# Names of fields, types and roles are compared as lower-case words with spaces between them.
_CALLS = re.compile(
    r"(\w+ )*((tool|function|func|fn|mcp)s? ?(call|use|invocation|request|execution|run|result"
    r"|response|output)s?( (list|log|history|chunks|metadata|json))?|tools (used|called|invoked)"
    r"|(used|called|invoked|executed) (tool|function|command)s|intermediate steps|executable code"
    r"|code execution result)"
)
_ACTIONS = re.compile(r"(agent |api |shell )?(action|call|command|invocation|operation|tool)s?")
_ACTING = re.compile(
    r"\b(tool|function|mcp|(?<!llm )(?<!model )call$|action|command|cmd|exec|execute"
    r"|execution|invoke|invocation|shell|bash|patch|edit|write|delete"
    r"|tool(call|use)|functioncall)\b"
)
_PASSIVE = re.compile(
    r"\b(citations?|annotations?|source|reference|search result|usage|metadata)\b"
)
_SETTINGS = {"auto", "none", "required", "true", "false", "enabled", "disabled", "on", "off"}
_REFERENCE_DATA = re.compile(
    r"\b(expected|reference|gold|golden|ground|target|ideal|correct|labels?|examples?|demos?|case"
    r"|available|allowed|forbidden|suggested|definitions?|schemas?|config|settings|rules|choice"
    r"|final state|criteria|scores?|metrics|usage)\b"
)


class UnreadCall(NamedTuple):
    what: str
    """Where it is, by the names of fields and types. It quotes no content."""
    tool: str | None = None
    arguments: Any = None
    call_id: str | None = None

    @property
    def reason(self) -> str:
        return f"{self.what} may hold a tool call that was not read."


def named(noun: str, name: Any) -> str:
    """As in 'the field "actions"'. Notices are stored, so only a plain name is shown."""
    is_plain = re.fullmatch(r"[A-Za-z][A-Za-z_.:/ -]{0,59}\d?", str(name))
    return f'the {noun} "{name}"' if is_plain else f"one {noun}"


def names_calls(name: Any) -> bool:
    """Whether a field or a role has a name such as `toolCalls` or `function_call`."""
    return name is not None and _names_calls(str(name))


@lru_cache(maxsize=4096)
def _names_calls(name: str) -> bool:
    return bool(_CALLS.fullmatch(_spaced(name)))


@lru_cache(maxsize=4096)
def _is_reference_data(name: str) -> bool:
    return bool(_REFERENCE_DATA.search(_spaced(name))) or _spaced(name) in ("tools", "functions")


def names_action(kind: Any) -> bool:
    """Whether a type has a name such as `shell_command` or `tool-invocation`."""
    return bool(_ACTING.search(_spaced(kind)))


def calls_in_fields(
    record: Json, used: Container[str] = (), *, has_call: bool = False
) -> list[UnreadCall]:
    """The calls in those fields of a message, step, event or record that were not used."""
    rest = {key: value for key, value in record.items() if key not in used and value}
    rest.pop("role", None)
    if not rest:
        return []
    found = []
    if not has_call and _is_call(rest):
        found.append(_unread(named("field", next(k for k in rest if k in ARGUMENTS)), record))
    for key, value in rest.items():
        if isinstance(value, str) and key in ("action", "command", "cmd") and not has_call:
            is_command = key != "action" or re.search(r"\S[\s(\[]", value) or "args" in rest
            found += [UnreadCall(named("field", key))] if is_command else []
        found += (_unread(named("field", key), call) for call in _under(key, value))
    return found


def calls_in_unknown(value: Json, noun: str, kind: Any = None) -> list[UnreadCall]:
    """The calls in a block, step, event or record of a type that no reader knows."""
    what = named(f"{noun} of type", kind) if kind else f"a {noun} of no known type"
    if noun != "content block":  # The id of an event or a step is not that of its call.
        value = {key: item for key, item in value.items() if key != "id"}
    calls = list(_calls_in(value, loosely=bool(kind)))
    has_arguments = first(value, "arguments", "args", "command", "cmd", *TOOL_NAMES) is not None
    if not calls and (names_action(kind or "") or (kind and has_arguments)):
        calls = [value]
    return [_unread(what, call) for call in calls]


def calls_in_block(block: Json, kind: str) -> list[UnreadCall]:
    """As `calls_in_unknown`, but in a model's message any structured data may be a call too."""
    if found := calls_in_unknown(block, "content block", kind):
        return by_id_only(found)
    holds_data = any(as_dict(it) for value in block.values() for it in as_list(parsed(value)))
    is_suspect = holds_data and kind and not _PASSIVE.search(_spaced(kind))
    is_call = not kind and _is_call(block, loosely=True)
    what = named("content block of type", kind) if kind else "a content block of no known type"
    return [UnreadCall(what)] if is_suspect or is_call else []


def _unread(what: str, call: Json) -> UnreadCall:
    body = as_dict(first(call, "function", "tool")) or call
    tool = as_name(first(body, *TOOL_NAMES, "name"))
    arguments, call_id = first(body, *ARGUMENTS), as_name(first(call, *CALL_IDS, "id"))
    if arguments is None and call_id is None and body.keys() - {"name", "type", *TOOL_NAMES}:
        return UnreadCall(what)  # Its name alone does not show that it is a call that was read.
    return UnreadCall(what, tool, arguments, call_id)


def by_id_only(found: list[UnreadCall]) -> list[UnreadCall]:
    """Where the order of calls is written, one that equals another is not the same call."""
    return [it if it.call_id else UnreadCall(it.what) for it in found]


def _spaced(name: Any) -> str:
    return " ".join(words(str(name)))


def _is_call(value: Json, loosely: bool = False) -> bool:
    """A tool's name with arguments. A mere `name` and `params` may be a model's or a scorer's."""
    if value.keys().isdisjoint(ARGUMENTS):
        return False
    key = next((key for key in ARGUMENTS if value.get(key) is not None), None)
    if key is None or (key == "parameters" and _is_definition(value)):
        return False
    if as_name(first(value, *TOOL_NAMES)):
        return True
    is_plain = key == "arguments" or (key == "args" and isinstance(value[key], dict))
    is_plain |= key in ARGUMENTS[7:] or names_calls(value.get("type"))
    return bool(as_name(first(value, "name", "action"))) and (loosely or is_plain)


def _is_definition(value: Json) -> bool:
    schema = as_dict(parsed(value.get("parameters")))
    return "description" in value or "properties" in schema or schema.get("type") == "object"


def _calls_in(value: Any, loosely: bool = False) -> Iterator[Json]:
    if isinstance(value, list):
        for item in value:
            yield from _calls_in(item, loosely)
    elif isinstance(value, dict):
        is_typed = names_calls(value.get("type")) or names_calls(value.get("role"))
        is_typed |= lowered(value.get("type")).startswith("tool-") and "toolCallId" in value
        if _is_call(value, loosely) or _is_call(as_dict(value.get("function"))) or is_typed:
            yield value
        else:
            for key, item in value.items():
                yield from _under(key, item, loosely, is_nested=True)


def _under(key: str, value: Any, loosely: bool = False, is_nested: bool = False) -> Iterator[Json]:
    """The calls in one field. Under a name such as `tool_calls`, they may have any shape."""
    if not value or not isinstance(value, str | dict | list):
        return
    if _is_reference_data(key):
        return
    name, value = _spaced(key), parsed(value)
    is_named = _names_calls(key)
    if not is_named and isinstance(value, str):
        return
    # Deeper in a record, "actions" is as likely to be the task's answer key.
    if not is_named and (is_nested or not _ACTIONS.fullmatch(name)):
        yield from _calls_in(value, loosely)
        return
    for item in as_list(value):
        if calls := list(_calls_in(item, loosely=True)):
            yield from calls
        elif isinstance(item, dict | list):
            parts = item.values() if isinstance(item, dict) else item
            is_button = not is_named and first(item, "label", "title", "description")
            if not is_button and any(it and isinstance(it, str | dict | list) for it in parts):
                yield as_dict(item)
        elif isinstance(item, str) and lowered(item) not in _SETTINGS:
            is_command = isinstance(value, list) and ("command" in name or "(" in item)
            if is_command or (is_named and not item.isdigit()):
                yield {"name": item}


_WRITTEN_CALL = re.compile(
    r"(?<!`)(<(\w+:)?(tool_call|tool_use|function_call|tool_code|use_mcp_tool|execute_\w+)s?>\s*"
    r"(?=[{\[<]|[\w.-]+\s*[({<\n]|(?P<nameless>[^<]{1,2000})</)|<(function|tool)=[\w.-]+"
    r"|<(\w+:)?(invoke|tool_call|tool|function) name=|\[TOOL_(CALLS|REQUEST)\]|<\|python_tag\|>"
    r"|<[|｜]tool.calls?.(begin|start)|<\|tool_call\|>|\bto=functions\.|```tool_(code|call)"
    r"|^[ *]*Action ?\d*[ *]*:[\s*`]*(?!(?i:finish|final.answer))"
    r"([\w.-]+[\[(]|(json\s*)?\{|.*\n+[ *]*(Action Input|Observation) ?\d*[ *]*:)"
    r"|\A\s*(data:|event:|[{\[])(?s:.*?)"
    r'"(tool_calls|tool_use|function_call|functionCall)"(?!: ?null))',
    re.MULTILINE,
)
_MARKUP = re.compile("tool|TOOL|function|invoke|execute_|python_tag|Action")
_NOT_PARSED = re.compile(
    r"\b(no|invalid|malformed|parse)\b.{0,20}\b(tool|function)[ _]call", re.IGNORECASE
)
_NOT_RUN = re.compile("Please always provide EXACTLY ONE action|Format error")
_COMMAND = re.compile(
    r"```|~~~|^ *\$ \S|^[ *]*(action|command|run|execute)\b[ \d*]*:|</[\w-]+>\s*\Z|\A\s*\{"
    r"|\A\s*[\w.]+\(.*\)\s*\Z",
    re.MULTILINE | re.IGNORECASE,
)
_SHELL = re.compile(r"(```|~~~)(bash|sh|shell|zsh|console|powershell|cmd)\b|^ *\$ \S", re.MULTILINE)
_COMMAND_TAG = re.compile(r"<(bash|shell|cmd|command|execute|run)>.*</\1>\s*\Z", re.DOTALL)
_OWN_OUTPUT = re.compile(r"```\s*(<(return_?code|exit_?code|stdout|observation)>|\n```output\n)")
# No person begins a turn in these ways.
_TAGGED_OUTPUT = re.compile(
    r"\s*(<(return_?code|exit_?code|stdout|stderr|observation|(tool|function|command|bash)[_-]\w+)\b"
    r"|(?i:\W?(exit|return)[ _]?(code|status)?[:= ]+-?\d+\W?(\n|\Z)))"
)
_TERMINAL = re.compile(r"(?i)terminal|shell|bash|sandbox|executor|interpreter|\benv(ironment)?\b")
_LABELLED_OUTPUT = re.compile(
    r"\W*(<(output|result|warning)|(observation|stdout|stderr|(exit|return) ?(code|status)"
    r"|((tool|command|code|shell|terminal|execution) )?(output|result)s?)"
    r"( \d+| of [^\n:]+)?\W{0,2}[:=\n]"
    r"|(exit|return) ?(code|status) -?\d|[^\n]{1,200}\] result:"
    r"|(the |your )?(command|process) (was )?(ran|exited|finished|completed|returned|timed out"
    r"|executed|succeeded|failed)(?!.*\b(thanks?|I|you)\b)|(no|empty) output\W*\Z"
    r"|(here is )?the (output|result) (of (the|your) (command|code)|is:|was:)"
    r"|(执行|运行|命令)?(结果|输出)[:：])",
    re.IGNORECASE,
)
# The first line of what a shell prints, where a person would have written words.
_BARE_OUTPUT = re.compile(
    r"\s*(```\w*\n)?(\w+@[\w.-]+:\S*[$#]|\$\s*\Z"
    r"|total \d+\n|[-dl][-rwx]{9}|Traceback \(most|[a-z/][\w./-]*: (cannot|line \d|.*(not found"
    r"|No such file|Permission denied))|removed (directory )?'|={5}|\[File: |On branch |diff --git"
    r"|\{\s*\"(?!.*\} \w))"
)
_PATHS = re.compile(r"\s*(?!https?:|n/a\b|.*\?)(\S*(\w/|/\w|\w\.[a-z])\S*+[ \t]*)++(\n|\Z)")
_RUNS_COMMANDS = re.compile(
    r"\b(command|code|action|block)s?\b[^.\n]{0,40} (will be|is|are|gets?) (executed|run)\b"
    r"(?! by (the |a )?(user|customer|student))"
    r"|\b(I|we|system) will (run|execute) (it|them|each|your|the)\b",
    re.IGNORECASE,
)


def incomplete_reasons(trace: Trace) -> Iterator[str]:
    """One reason for each kind of call that the finished steps hold only as text, or in part."""
    steps = trace.steps
    found: dict[str, int] = {}
    for at, step in enumerate(steps):
        if step.kind == "tool_call":
            if step.tool in (None, UNKNOWN_TOOL) and step.arguments is None:
                found.setdefault("is a result without a call, and names no tool", step.index)
        elif step.tool and step.arguments is not None:
            found.setdefault("has a tool and arguments, but is not a tool_call", step.index)
        elif step.text and step.kind in ("reply", "thought", "plan"):
            after = trace.step(step.index + 1)
            if after and after.kind == "system" and _NOT_RUN.match(after.text or ""):
                continue  # The harness says that it ran nothing.
            if _writes_call(step, (steps[later] for later in range(at + 1, len(steps)))):
                found.setdefault("holds a tool call written as text, which was not read", at + 1)
            elif _has_output(step, trace):
                found.setdefault("holds a command as text, and its output follows", at + 1)
    return (f"step {index} {reason}." for reason, index in found.items())


def _writes_call(step: Step, later: Iterator[Step]) -> bool:
    """Whether the text holds more calls than a harness that parses it has recorded after it."""
    content = step.text or ""
    written = list(_WRITTEN_CALL.finditer(content)) if _MARKUP.search(content) else []
    count = len(written)
    if not written and step.kind == "reply":
        whole = as_list(parsed(content.strip().removeprefix("```json").strip("`")))
        count = sum(_is_call(as_dict(it), loosely="parameters" in as_dict(it)) for it in whole)
    if not count:
        return False
    tools, after = [], None
    for after in later:
        if after.kind == "tool_call":
            tools.append(after.tool or "")
        elif tools or not (after.visible or _NOT_PARSED.search((after.text or "")[:200])):
            break
    if step.kind != "reply" and not step.visible:  # Reasoning may try a call out first.
        return not tools
    names_none = bool(written) and all(found["nameless"] for found in written)
    if names_none and after is None and "<execute_" not in content:
        return False  # It names no tool, and nothing answered it.
    return sum(names_none or tool in content for tool in tools) < count


def _has_output(step: Step, trace: Trace) -> bool:
    """Whether a program, and not a person, answered this step."""
    content, after = step.text or "", trace.step(step.index + 1)
    is_shell = any(mark in content for mark in ("```", "~~~", "$ ")) and bool(
        _SHELL.search(content)
    )
    if _OWN_OUTPUT.search(content):
        return True
    if after is None:
        return False
    answer, is_last = after.text or "", content.rstrip().endswith(("```", "~~~", ">"))
    if after.kind not in ("user", "system") and (
        after.kind != "reply" or after.agent == step.agent
    ):
        return is_shell and is_last and step.kind == "reply" and _skips_message(step, after)
    if _TAGGED_OUTPUT.match(answer):
        return True
    if not _COMMAND.search(content):
        return False
    head = answer[:300]
    if _LABELLED_OUTPUT.match(head) or answer.rstrip().endswith("-$"):
        return True
    if _TERMINAL.search(after.agent or "") or (is_last and _COMMAND_TAG.search(content[-2000:])):
        return True
    if is_shell and is_last and (after.kind == "system" or content.startswith("THOUGHT:")):
        return True
    if (is_last or is_shell) and _BARE_OUTPUT.match(head):
        return True
    if not is_last:
        return False
    # A person who asks for code may well say that it will be run.
    is_code = not is_shell and re.search(r"```\w", content)
    request = trace.request.text if trace.request and not is_code else ""
    announced = _RUNS_COMMANDS.search(f"{trace.instructions}\n{request}")
    return bool(announced or (not is_code and _PATHS.match(head)))


def _skips_message(step: Step, after: Step) -> bool:
    """An empty message, such as a silent command's output, leaves no step."""
    one, other = step.source_id or "", after.source_id or ""
    return one.isdecimal() and other == str(int(one) + 2)
