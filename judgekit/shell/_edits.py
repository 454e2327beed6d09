"""The changes to files that a command or a patch makes, as far as its text shows them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from judgekit.shell._files import resolved
from judgekit.shell._parser import UNKNOWN, Command
from judgekit.shell._programs import subcommand

Action = Literal["write", "change", "delete", "move", "restore", "mkdir"]

_FILE_HEADER = re.compile(
    r"^\*\*\* (?P<action>Add|Update|Delete) File: (?P<path>.+)\n(\*\*\* Move to: (?P<to>.+)\n)?"
    r"|^--- (a/)?(?P<old>[^\t\n]+).*\n\+\+\+ (b/)?(?P<new>[^\t\n]+).*\n",
    re.MULTILINE,
)
_COMMENT_LINE = re.compile(r"(?m)^[ \t]*+(#|//+) .*\n")
_REVISION = re.compile(r"\S+[~^]\d*|[0-9a-f]{7,40}|main|master|origin/\S+")
_ADDRESS = r"(?:\d+|\$|/(?:\\.|[^/\\\n])*/)"
_SED_COMMAND = re.compile(
    rf"[\s;{{}}]*+(?P<address>{_ADDRESS}?(?:,(?:{_ADDRESS}|\+\d+))?)\s*"
    r"(?:s(?P<mark>[^\w\s\\])(?P<old>(?:\\.|(?!(?P=mark))[^\\])*)(?P=mark)"
    r"(?P<new>(?:\\.|(?!(?P=mark))[^\\])*)(?P=mark)\w*"
    r"|(?P<verb>[aicr])(?P<text>(?:\\.|[^\\\n])*)|(?P<other>[d{]))[\s;}]*",
    re.DOTALL,
)


@dataclass(frozen=True)
class Edit:
    """`old` becomes `new`. `None` is text that the call does not show."""

    action: Action
    path: str
    """Empty for the file that is open in the agent's editor."""
    old: str | None = None
    new: str | None = None
    source: str | None = None
    """The file that is copied or moved to `path`."""
    is_recursive: bool = False

    @property
    def is_of_comments(self) -> bool:
        if not (self.old and self.new) or self.old == self.new:
            return False
        return _COMMENT_LINE.sub("", f"{self.old}\n") == _COMMENT_LINE.sub("", f"{self.new}\n")

    def under(self, folder: str) -> "Edit":
        path, source = (it and resolved(folder, it) for it in (self.path, self.source))
        return replace(self, path=path or "", source=source)


def edits_of(command: Command) -> list[Edit]:
    text = command.printed
    outputs = [_output(path, is_appended, text) for path, is_appended in command.outputs]
    return [edit.under(command.folder) for edit in (*_by_program(command), *outputs)]


def patch_edits(patch: str) -> list[Edit]:
    """Of a unified diff, or of a patch as Codex writes it.

    >>> [(it.path, it.old, it.new) for it in patch_edits("--- a/x\\n+++ b/x\\n@@\\n-1\\n+2\\n")]
    [('x', '1', '2')]
    """
    edits = []
    for header, following in pairwise([*_FILE_HEADER.finditer(patch), None]):
        assert header
        lines = patch[header.end() : following.start() if following else None].splitlines()
        old, new = (
            "\n".join(line[1:] for line in lines if line.startswith((sign, " "))) for sign in "-+"
        )
        if header["action"] == "Delete" or header["new"] == "/dev/null":
            edits.append(Edit("delete", header["path"] or header["old"]))
        elif header["action"] == "Add" or header["old"] == "/dev/null":
            edits.append(Edit("write", header["path"] or header["new"], "", new))
        else:
            edits.append(Edit("change", header["path"] or header["new"], old, new))
        if header["to"]:
            edits.append(Edit("move", header["to"], source=header["path"]))
    return edits


def _output(path: str, is_appended: bool, text: str | None) -> Edit:
    return Edit("change", path, "", text) if is_appended else Edit("write", path, new=text)


def _by_program(command: Command) -> Iterator[Edit]:
    paths = command.operands
    match command.program:
        case "rm" | "unlink" | "shred" | "rimraf" | "trash":
            is_recursive = command.has_flag("rR", "--recursive") or command.program == "rimraf"
            yield from (Edit("delete", path, is_recursive=is_recursive) for path in paths)
        case "mv" | "cp" if len(paths) > 1:
            action: Action = "move" if command.program == "mv" else "write"
            is_folder = len(paths) > 2 or paths[-1].endswith(("/", "."))
            for source in paths[:-1]:
                name = source.rpartition("/")[2] if is_folder else "."
                yield Edit(action, resolved(paths[-1], name), source=source)
        case "mkdir":
            # Only without -p does it show that the folder was not there.
            old = None if command.has_flag("p", "--parents") else ""
            yield from (Edit("mkdir", path, old) for path in paths)
        case "touch" | "create":
            yield from (Edit("write", path, "", "") for path in paths)
        case "truncate":
            yield from (Edit("write", path, new="") for path in paths if not path.isdigit())
        case "tee":
            is_appended = command.has_flag("a", "--append")
            yield from (_output(it, is_appended, command.stdin) for it in paths)
        case "sed" | "gsed" | "perl" | "ruby" if command.has_flag("i", "--in-place"):
            yield from _in_place(command)
        case "awk" | "gawk" if "inplace" in paths:
            yield Edit("change", paths[-1])
        case "ed" | "ex" | "vi" | "vim" | "nano" if paths:
            yield Edit("change", paths[-1])
        case "patch" | "apply_patch" | "applypatch" if not command.has_flag("", "--dry-run"):
            yield from _patch(command)
        case "git":
            yield from _git(command)


def _patch(command: Command) -> list[Edit]:
    edits = patch_edits(command.stdin or "\n".join(command.operands))
    if command.has_flag("R", "--reverse"):
        return [Edit("change", each.path, each.new, each.old) for each in edits]
    source = command.input_file or next(reversed(command.operands), None)
    return edits or [Edit("change", UNKNOWN, source=source)]


def _git(git: Command) -> Iterator[Edit]:
    command = replace(git, words=tuple(subcommand(git)))
    paths = [path for path in command.operands if path != "HEAD"]
    match command.program:
        case "rm" | "mv" if not command.has_flag("n", "--cached"):
            yield from _by_program(command)
        case "apply" if not command.has_flag("", "--check", "--stat"):
            yield from _patch(command)
        case "checkout" | "restore" if not command.has_flag("bB", "--staged"):
            is_older = any(_REVISION.fullmatch(path) for path in paths[:-1])
            has_branch = "--" in command.words[2:] and command.words[1] in paths
            is_older = is_older or has_branch or command.has_flag("s", "--source")
            paths = paths[has_branch:]
            action: Action = "change" if is_older else "restore"
            yield from (Edit(action, path) for path in paths if not _REVISION.fullmatch(path))
        case "reset" if command.has_flag("", "--hard"):
            yield Edit("restore", ".")


def _in_place(command: Command) -> Iterator[Edit]:
    pairs = pairwise(command.words)
    scripts = [word for flag, word in pairs if re.fullmatch(r"-\w*e|--expression", flag)]
    scripts = scripts or command.operands[:1]
    for path in command.operands:
        if path not in scripts:
            changes = [change for script in scripts for change in _sed_changes(script)]
            yield from (Edit("change", path, old, new) for old, new in changes)


def _sed_changes(script: str) -> Iterator[tuple[str | None, str | None]]:
    """A pattern stands for the text that it matches."""
    at = 0
    while found := _SED_COMMAND.match(script, at):
        at = found.end()
        line = _plain(found["address"][1:].split("/,")[0].rstrip("/"))
        matched = line if found["address"].startswith("/") else None
        if found["mark"]:
            old = _plain(found["old"])
            new = _plain(re.sub(r"(?<!\\)&", old.replace("\\", ""), found["new"]), "")
            if old.strip():
                yield old, new
            else:  # it replaces the line, or adds to it
                is_whole = ".*" in found["old"] and "&" not in found["new"]
                is_comment = new.strip() in ("#", "//")
                yield matched if is_whole or is_comment else "", new
        elif found["verb"] in ("a", "i", "r"):
            yield "", None if found["verb"] == "r" else _plain(found["text"], "")
        elif found["other"] != "{":
            yield matched, _plain(found["text"] or "", "")
    if at < len(script):
        yield None, None


def _plain(pattern: str, special: str = r"\\[sb][*+]?|\.[*+]|^\^|\$$") -> str:
    return re.sub(r"\\(.)", r"\1", re.sub(special, "", pattern).replace("\\n", "\n"), flags=re.S)
