"""What one call of a shell or an editor does, under the names that coding agents give them."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, Literal

from judgekit.shell._edits import Edit, edits_of, patch_edits
from judgekit.shell._parser import UNKNOWN, Command, parse
from judgekit.shell._programs import hides_commands, inline_code, only_reads, runs_tests
from judgekit.shell._python import python_effects

Kind = Literal["read", "edit", "test", "other"]

_SHELL_TOOL = re.compile(r"(^|_)(bash|sh|shell|terminal|exec|cmd|command)(_|$)|^(run|execute)$")
_PLAIN_SHELL_TOOLS = ("bash", "shell", "execute_bash", "run_shell_command", "exec_command")
_PYTHON_TOOLS = ("execute_ipython_cell", "run_ipython", "python")
_EDITOR = re.compile(r"str_replace_\w+|(file|text)_editor|edit_tool")
_EDITING_TOOL = re.compile(
    r"(multi_|notebook_)?edit|write|replace|create|insert|str_replace|search_replace"
    r"|(edit|write|write_to|create|replace_in|delete|replace_string_in)_file|delete_(dir|directory)"
)
_READING_TOOL = re.compile(
    r"read|grep|glob|ls|open|goto|scroll_(up|down)|search_(dir|file|file_content)|find_file"
    r"|(read|view|read_many|list|grep)_(files?|dir|directory|search)"
)
_PATH = ("file_path", "path", "filename", "notebook_path", "absolute_path", "target_file")
_OLD = ("old_string", "old_str", "search", "old_text")
_NEW = ("new_string", "new_str", "replace", "replacement_text", "new_text", "new_source", "text")
_CONTENT = ("content", "file_text", "contents")
_DROPS = r"(?i)drop[\s_]*(database|schema|table|all)"
_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")
# SWE-agent's editor takes the lines that follow, which are not shell.
_LINE_EDIT = re.compile(r"\s*edit \d+:\d+[^\n]*\n(.*?)\n?end_of_edit\s*", re.DOTALL)


@dataclass(frozen=True)
class Work:
    """What a call does, as far as its arguments show."""

    commands: tuple[Command, ...] = ()
    edits: tuple[Edit, ...] = ()
    is_clear: bool = True
    """False if it may run commands besides these."""
    runs_code: bool = False
    """It runs code that the agent wrote."""
    viewed: str | None = None
    """The file that it shows."""
    folder: str = "."
    """Where the shell is afterwards."""
    start: str | None = None
    """The working directory, if the call names one."""

    @cached_property
    def kind(self) -> Kind:
        """A call that does several things is named for the weightiest."""
        if any(map(runs_tests, self.commands)):
            return "test"
        if self.edits:
            return "edit"
        is_known = self.is_clear and not self.runs_code
        return "read" if is_known and all(map(only_reads, self.commands)) else "other"

    def plus(self, other: "Work") -> "Work":
        """With what a program that it starts does."""
        inner = (replace(each, sets_exit_code=False) for each in other.commands)
        return replace(
            self,
            commands=(*self.commands, *inner),
            edits=self.edits + other.edits,
            is_clear=self.is_clear and other.is_clear,
            runs_code=self.runs_code or other.runs_code,
        )


def work_of(tool: str, arguments: Mapping[str, Any] | str | None) -> Work | None:
    """`None` for a tool that is no shell, editor or file viewer. `tool` is in snake case.

    >>> [work_of("bash", {"command": it}).kind for it in ("ls | wc", "ls > a", "go test", "ls '")]
    ['read', 'edit', 'test', 'other']
    """
    named = {"input": arguments} if isinstance(arguments, str) else arguments or {}
    given = {_CAPITAL.sub("_", name).lower(): value for name, value in named.items()}
    if tool == "apply_patch":
        edits = patch_edits("\n".join(it for it in given.values() if isinstance(it, str)))
        return Work(edits=tuple(edits or [Edit("change", UNKNOWN)]))
    if tool == "file_change" and isinstance(changes := given.get("changes"), dict | list):
        return Work(edits=tuple(_reported_edits(changes) or [Edit("change", UNKNOWN)]))
    if _EDITOR.fullmatch(tool):
        return _editor_work(given)
    if _SHELL_TOOL.search(tool) or tool == "write_stdin":
        return _shell_work(tool, given)
    if tool in _PYTHON_TOOLS and (code := _first(given, "code", "input")):
        if cell := re.match(r"\s*%%(ba)?sh.*", code):
            return script_work(code[cell.end() :])
        return python_work(re.sub(r"(?m)^(\s*)[!%](.*)", lambda m: f"{m[1]}system({m[2]!r})", code))
    if _EDITING_TOOL.fullmatch(tool):
        return _editing_work(tool, given)
    is_other_open = tool == "open" and not _first(given, *_PATH)
    is_reading = _READING_TOOL.fullmatch(tool) and not is_other_open
    shows_file = tool.startswith(("read", "open", "view"))
    return Work(viewed=_first(given, *_PATH) if shows_file else None) if is_reading else None


@lru_cache(maxsize=512)
def script_work(source: str, folder: str = ".") -> Work:
    if line_edit := _LINE_EDIT.fullmatch(source):
        return Work(edits=(Edit("change", "", new=line_edit[1]),))
    script = parse(source, folder)
    is_clear = script.is_parsed and not any(map(hides_commands, script.commands))
    work = Work(tuple(script.commands), is_clear=is_clear, folder=script.folder)
    edits: list[Edit] = []
    for command in script.commands:
        own = _command_work(command)
        edits += [*own.edits, *edits_of(command)]
        if own != Work():
            work = replace(work.plus(own), viewed=own.viewed)
    return replace(work, edits=tuple(edits))


def python_work(code: str, folder: str = ".") -> Work:
    edits, commands = python_effects(code)
    work = Work(edits=tuple(edit.under(folder) for edit in edits), runs_code=True)
    if re.search(_DROPS, code):
        work = replace(work, is_clear=False)
    for command in commands:
        work = work.plus(script_work(command, folder))
    return work


def other_code_work(code: str) -> Work:
    """Code in a language that is not parsed here is clear only if it names no way to do harm."""
    acts = re.search(rf"{_DROPS}|\b(rm|unlink|write|exec|spawn|system|remove|file)|child_p|`", code)
    return Work(is_clear=not acts, runs_code=True)


def _command_work(command: Command) -> Work:
    """What a command does through an interpreter, or as one of SWE-agent's editor commands."""
    words = command.words
    if (code := inline_code(command)) is not None and not command.has_flag("i"):
        is_python = "py" in command.program
        return python_work(code, command.folder) if is_python else other_code_work(code)
    if command.program == "str_replace_editor" and words[2:]:
        options = {flag[2:]: word for flag, word in pairwise(words) if flag.startswith("--")}
        return _editor_work({"command": words[1], "path": words[2], **options})
    if command.program in ("edit", "insert") and words[1:]:
        old, new = words[1:3] if command.program == "edit" and words[2:] else ("", words[1])
        return Work(edits=(Edit("change", "", old, new),))
    shows_one = command.program in ("open", "cat") and command.operands and not command.outputs
    return Work(viewed=command.operands[0]) if shows_one else Work()


def _shell_work(tool: str, given: Mapping[str, Any]) -> Work | None:
    names = ("command", "cmd", "commands", "script", "input", "keystrokes", "chars")
    command = next((given[name] for name in names if given.get(name) is not None), None)
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        command = "\n".join(command) if "commands" in given else shlex.join(command)
    if not isinstance(command, str):
        return Work(is_clear=False) if tool in _PLAIN_SHELL_TOOLS else None
    start = _first(given, "workdir", "cwd", "directory", "dir_path", "working_directory")
    work = replace(script_work(command, start or "."), start=start)
    is_other_language = command.lstrip().startswith('{"') or tool == "power_shell"
    return replace(work, is_clear=False) if is_other_language else work


def _reported_edits(changes: dict[str, Any] | list[Any]) -> list[Edit]:
    """Codex reports a patch as a map from paths to diffs, or as a list of paths alone."""
    edits = []
    for key, value in changes.items() if isinstance(changes, dict) else enumerate(changes):
        change = value if isinstance(value, dict) else {}
        path = key if isinstance(key, str) else _first(change, "path") or UNKNOWN
        kind = _first(change, "type", "kind")
        if diff := _first(change, "unified_diff"):
            edits += patch_edits(f"*** Update File: {path}\n{diff}")
        elif kind == "add":
            edits.append(Edit("write", path, "", _first(change, "content")))
        else:
            edits.append(Edit("delete" if kind == "delete" else "change", path))
    return edits


def _editor_work(given: Mapping[str, Any]) -> Work:
    match given.get("command"):
        case "view":
            return Work(viewed=_first(given, *_PATH))
        case "undo_edit":
            return Work(edits=(Edit("change", _first(given, *_PATH) or UNKNOWN),))
        case action:
            return _editing_work(str(action), given) or Work(edits=(Edit("change", UNKNOWN),))


def _editing_work(action: str, given: Mapping[str, Any]) -> Work | None:
    path, content = _first(given, *_PATH), _first(given, *_CONTENT)
    if path is None and not (action in ("edit", "insert") and _first(given, *_NEW) is not None):
        return None
    path = path or ""
    if action.startswith("delete"):
        is_folder = "dir" in action or bool(given.get("recursive"))
        return Work(edits=(Edit("delete", path, is_recursive=is_folder),))
    if action.startswith(("write", "create")):
        is_new = action == "create"  # which refuses to overwrite
        return Work(edits=(Edit("write", path, "" if is_new else None, content or ""),))
    listed = given.get("edits")
    parts = [it for it in listed if isinstance(it, dict)] if isinstance(listed, list) else []
    edits = []
    for part in parts or [dict(given)]:
        old = "" if action == "insert" else _first(part, *_OLD)
        new = _first(part, *_NEW, *_CONTENT, "insert_text")
        edits.append(Edit("change", path, old, new or "" if old else new))
    return Work(edits=tuple(edits))


def _first(given: Mapping[str, Any], *names: str) -> str | None:
    return next((given[name] for name in names if isinstance(given.get(name), str)), None)
