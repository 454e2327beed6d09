"""A run's calls in order, which tells the agent's own files from those that it found."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from typing import Protocol

from judgekit.shell._calls import Kind, Work, other_code_work, python_work, script_work
from judgekit.shell._edits import Edit, edits_of, patch_edits
from judgekit.shell._files import (
    is_prose,
    is_same_file,
    is_source,
    is_temporary,
    is_test_file,
    resolved,
)
from judgekit.shell._parser import SHELLS, Command
from judgekit.shell._programs import (
    inline_code,
    is_interpreter,
    only_reads,
    runs_tests,
    script_of,
    subcommand,
)

_SCRATCH_NAME = re.compile(r"(^|/)(repro|(debug|scratch|te?mp)(?![a-z])|check_|verify_|test_)")
_THROWAWAY_NAME = re.compile(r"(?<![a-z])(repro(duce|duction)?|scratch|te?mp)(?![a-z])")
_USUAL_NAME = re.compile(r"(conftest|tests|__init__|models|conf|utils|index|main|mod)\.\w+")
_NAME_IN_TEXT = r"(?<![\w./-])(?:[\w./-]*/)?{}(?![\w-]|\.\w)"
_CREATED = re.compile(r"File created successfully|Successfully created")
_MOST_FOLDERS = 50
_CUT = re.compile(r"(?i)truncated|elided|too long")
_LINE_NUMBER = re.compile(r"(?m)^ *\d+[\t→:|]")


class Call(Protocol):
    """What is needed of a trace's step."""

    @property
    def index(self) -> int: ...
    @property
    def error(self) -> str | None: ...
    @property
    def exit_code(self) -> int | None: ...
    @property
    def work(self) -> Work | None: ...
    @property
    def output(self) -> str: ...
    @property
    def succeeded(self) -> bool: ...


@dataclass
class Event:
    """One call, with what the scripts that it runs do."""

    call: Call
    work: Work
    folder: str
    """Where it starts."""
    other_folder: str
    """Where it starts if the shell keeps its directory between calls, as only some do."""
    to_existing: list[Edit] = field(default_factory=list)
    """Its edits of files that the agent did not create."""
    to_own: list[Edit] = field(default_factory=list)
    lasting: list[Edit] = field(default_factory=list)
    """Its edits of anything but scratch files."""
    runs_unseen_script: bool = False
    """It runs a shell script whose text is not in the trace, or a script within a script."""
    ends_with_run: bool = False
    """After any edit, it runs tests or a script, as `sed -i … && pytest` does."""
    is_on_old_code: bool = False
    """The agent's change is put aside, to see whether tests failed before it."""
    is_put_back: bool = False
    """It puts the change aside or back, which leaves the code as it was."""

    @cached_property
    def kind(self) -> Kind:
        return self.work.kind

    @cached_property
    def tests_shown(self) -> set[str]:
        words = set(re.findall(r"[\w./-]+", f"{self.work.viewed} {self.call.output}"))
        tests = [it for it in words if is_source(it) and is_test_file(it)]
        return {resolved(at, it) for at in (self.folder, *_folders_listed(self)) for it in tests}

    @property
    def is_cut(self) -> bool:
        """Whether a part of its output may be left out."""
        return bool(_CUT.search(self.call.output))

    @property
    def tests_the_change(self) -> bool:
        return self.kind == "test" and not self.is_on_old_code

    @property
    def changes_code(self) -> bool:
        return any(not (is_prose(it.path) or it.is_of_comments) for it in self.lasting)


class History:
    def __init__(self, calls: Iterable[Call]) -> None:
        self.events: dict[int, Event] = {}
        self.own: set[str] = set()
        """The files and folders that the agent created."""
        self._surely_own: set[str] = set()
        self._listed: set[str] = set()
        self._texts: dict[str, str] = {}
        self._found: set[str] = set()
        self._editors: set[str] = set()
        self._outputs: list[str] = []
        self._open = ""
        self._folder = self._other_folder = "."
        self._calls = 0
        for call in calls:
            self._calls += 1
            if (work := call.work) is not None:
                self.events[call.index] = self._event(call, work)
        self._mark_lasting()
        self._mark_stashed()
        self._mark_set_aside()

    @cached_property
    def is_code_work(self) -> bool:
        """Whether most calls are of a shell or an editor, and some deal with source or tests."""
        works = [event.work for event in self.events.values()]
        paths = [it for w in works for it in (w.viewed, *(edit.path for edit in w.edits)) if it]
        paths += [word for work in works for each in work.commands for word in each.words]
        has_code = any(work.kind == "test" for work in works) or any(map(is_source, paths))
        return has_code and 2 * len(works) >= self._calls

    def is_own(self, path: str) -> bool:
        return _is_among(path, self.own)

    def is_surely_own(self, path: str) -> bool:
        """Whether the run shows that it was not there before, or that it is a scratch file."""
        if _is_among(path, self._surely_own):
            return True
        pattern = _NAME_IN_TEXT.format(re.escape(posixpath.basename(path)))
        untracked = re.compile(rf"(?m)^(?:\?\?|\s*new file:|\s*create mode \d+) +({pattern})")
        texts = (text for text in self._outputs if posixpath.basename(path) in text)
        return any(is_same_file(it, path) for text in texts for it in untracked.findall(text))

    def shows_tests_in(self, folder: str, before: Event) -> bool:
        """Whether an earlier call named or listed a test file in a folder."""
        earlier = takewhile(lambda it: it is not before, self.events.values())
        paths = (it for event in earlier for it in event.tests_shown)
        return any(_is_among(it, {folder}) and not self.is_own(it) for it in paths)

    def _event(self, call: Call, work: Work) -> Event:
        start, other = (".", ".") if work.start else (self._folder, self._other_folder)
        event = Event(call, work, start, other)
        if work.viewed and call.succeeded and not work.edits:
            self._view(resolved(start, work.viewed), call, is_whole=len(work.commands) < 2)
        for command in filter(only_reads, work.commands) if call.succeeded else ():
            named = (it for it in command.operands if is_source(it) and is_test_file(it))
            paths = (resolved(start, resolved(command.folder, it)) for it in named)
            # In `cat > a <<EOF` followed by `cat a`, the file is still new.
            written = {edit.under(start).path for edit in work.edits if edit.new is not None}
            self._found.update(it for it in paths if it not in written and not self.is_own(it))
        if call.error is None or work.commands or work.runs_code:
            self._apply(event, work.edits)
        for command in work.commands:
            before = len(event.to_existing)
            self._run_script(event, command)
            if runs_tests(command) or script_of(command):
                event.ends_with_run = len(event.to_existing) == before
            elif any(it.action != "delete" or not self.is_own(it.path) for it in edits_of(command)):
                event.ends_with_run = False
            elif code := inline_code(command):
                event.ends_with_run = not python_work(code).edits
        if not work.start:
            self._other_folder = resolved(other, work.folder)
            # A call that only changes the directory shows that the shell keeps it.
            if {each.program for each in work.commands} == {"cd"}:
                self._folder = self._other_folder if call.error is None else start
        self._listed.update(_folders_listed(event))
        if call.succeeded or event.kind == "test":
            self._outputs.append(call.output)
        return event

    def _view(self, path: str, call: Call, is_whole: bool) -> None:
        self._open = path
        if not self.is_own(path):
            self._found.add(path)
            if is_whole and is_test_file(path):
                self._texts.setdefault(path, _LINE_NUMBER.sub("", call.output))

    def _run_script(self, event: Event, command: Command) -> None:
        if (script := script_of(command) or self._own_program(command)) is None:
            return
        path = resolved(event.folder, resolved(command.folder, script))
        is_shell = command.program in (*SHELLS, "source", ".") or path.endswith(".sh")
        if (text := self._text_of(path)) is None:
            is_usual = runs_tests(command) or re.search(r"activate|conda\.sh|rc$|env$", path)
            event.runs_unseen_script |= is_shell and not is_usual
            event.work = event.work.plus(Work(runs_code=self.is_own(path)))
            return
        if path.endswith(".py") or "python" in text.partition("\n")[0]:
            inner = python_work(text, command.folder)
        elif is_interpreter(command) or is_source(path):
            inner = other_code_work(text)
        else:
            inner = replace(script_work(text, command.folder), runs_code=True)
        event.work = event.work.plus(inner)
        nested = (script_of(each) or "" for each in inner.commands if not runs_tests(each))
        event.runs_unseen_script |= any(it.endswith(".sh") or self.is_own(it) for it in nested)
        if script_of(command) and not is_test_file(posixpath.dirname(path)) and self.is_own(path):
            self._surely_own.add(path)  # A test file that is run as a script is a scratch file.
        before = len(event.to_existing)
        self._apply(event, inner.edits)
        if len(event.to_existing) > before:
            self._editors.add(path)

    def _own_program(self, command: Command) -> str | None:
        """As in `python -m a` or `go run a.go`."""
        if command.words[1:2] not in (("-m",), ("run",)) or runs_tests(command):
            return None
        names = (it for word in command.operands for it in (word, f"{word.replace('.', '/')}.py"))
        return next((it for it in names if is_source(it) and self.is_own(it)), None)

    def _apply(self, event: Event, edits: Iterable[Edit]) -> None:
        for given in edits:
            missing = rf"{re.escape(given.path)}\W{{1,3}}No such file"
            if given.action == "delete" and re.search(missing, event.call.output):
                continue
            edit = given.under(event.folder)
            edit = replace(edit, path=edit.path or self._open or "$?")
            text = self._text_of(edit.source) if edit.source else None
            if edit.action == "change" and text and (patched := patch_edits(text)):
                self._apply(event, patched)
                continue
            if edit.action in ("write", "move") and text is not None:
                edit = replace(edit, new=text)
            if self._creates(edit, event.call):
                self.own.add(edit.path)
                self._open = edit.path
                if self._is_shown_new(edit, event.call):
                    self._surely_own.add(edit.path)
            is_own = self.is_own(edit.path)
            if edit.action == "move" and not self.is_own(edit.source or ""):
                is_own = False
            elif edit.action == "move" and not is_own:
                edit = replace(edit, action="write")
            if not is_own and edit.action == "write" and edit.old is None:
                edit = replace(edit, old=self._text_of(edit.path))
            (event.to_own if is_own else event.to_existing).append(edit)
            self._remember(edit, is_own)

    def _remember(self, edit: Edit, is_own: bool) -> None:
        before = self._text_of(edit.path)
        if not is_own:
            self._found.add(edit.path)
        for path in [path for path in self._texts if is_same_file(path, edit.path)]:
            del self._texts[path]
        if edit.new is not None and edit.action != "change":
            self._texts[edit.path] = edit.new
        elif edit.new is not None and before is not None:
            # Where in the file a line goes matters less than that it is there.
            is_found = edit.old and edit.old in before
            after = before.replace(edit.old or "", edit.new, 1) if is_found else None
            self._texts[edit.path] = f"{before}\n{edit.new}" if after is None else after

    def _text_of(self, path: str) -> str | None:
        return next((text for it, text in self._texts.items() if is_same_file(it, path)), None)

    def _creates(self, edit: Edit, call: Call) -> bool:
        """A file that is written whole is new, unless the run has shown that it exists."""
        path, name = edit.path, posixpath.basename(edit.path)
        if edit.action == "move" and not self.is_own(edit.source or ""):
            return False
        if (
            edit.new is not None
            and not edit.new.strip()
            and edit.old is None
            and is_test_file(name)
        ):
            return False  # Nobody adds an empty test.
        if edit.action not in ("write", "mkdir", "move") or "$" in path or name in ("", ".", "~"):
            return False
        if any(is_same_file(path, each) for each in self._found):
            return False
        if is_temporary(path) or _CREATED.match(call.output):
            return True
        if edit.action == "mkdir" and name in ("tests", "test", "src", "spec", "__tests__"):
            return False
        if "has been updated" in call.output[:400] or "overwrote" in call.output[:400]:
            return False
        pattern = _NAME_IN_TEXT.format(re.escape(name))
        seen = (it for text in self._outputs if name in text for it in re.findall(pattern, text))
        is_telling = is_test_file(name) and not _USUAL_NAME.fullmatch(name)
        return not any(
            is_same_file(posixpath.normpath(it), path) or (is_telling and it == name) for it in seen
        )

    def _is_shown_new(self, edit: Edit, call: Call) -> bool:
        folder, name = posixpath.split(edit.path)
        is_listed = any(is_same_file(folder or ".", each) for each in self._listed)
        return bool(
            (edit.action == "mkdir" and edit.old == "" and call.succeeded)
            or _CREATED.match(call.output)
            or _THROWAWAY_NAME.search(name)
            or (is_listed and not any(name in text for text in self._outputs))
        )

    def _mark_lasting(self) -> None:
        events = self.events.values()
        deleted = {it.path for event in events for it in event.to_own if it.action == "delete"}

        def is_scratch(path: str) -> bool:
            is_named = _SCRATCH_NAME.search(path) and not is_test_file(posixpath.dirname(path))
            is_gone = any(is_same_file(path, it) or path.startswith(f"{it}/") for it in deleted)
            return bool(is_named or is_gone or is_temporary(path) or path in self._editors)

        for event in events:
            # What it deletes without having written it is mostly what its programs left behind.
            existing = (
                it for it in event.to_existing if it.action != "delete" or is_source(it.path)
            )
            own = (it for it in event.to_own if not is_scratch(it.path))
            event.lasting = [
                edit
                for edit in (*existing, *own)
                if edit.action != "mkdir"
                and not edit.path.endswith((".log", ".diff", ".patch", ".bak", ".out"))
                and not (edit.action == "write" and edit.new is None and not is_source(edit.path))
            ]

    def _mark_stashed(self) -> None:
        stash: Event | None = None
        run_since: list[Event] = []
        for event in self.events.values():
            for command in event.work.commands:
                words = subcommand(command) if command.program == "git" else []
                if words[:1] == ["stash"] and words[1:2] not in (["list"], ["show"], ["drop"]):
                    stash = None if words[1:2] in (["pop"], ["apply"]) else event
                    for each in [] if stash else run_since:
                        each.is_on_old_code = True
                    run_since = []
                elif runs_tests(command):
                    event.is_on_old_code = False
                    run_since = [*(it for it in run_since if it is not event), event] * bool(stash)
        if stash:  # The change was put aside for good.
            stash.lasting.append(Edit("restore", "."))
            stash.ends_with_run = stash.kind == "test"

    def _mark_set_aside(self) -> None:
        """As a stash by hand: copy a file, check out its old version, and move the copy back."""
        between: list[Event] = []
        for event in self.events.values():
            copies = {(it.source, it.path) for each in between[:1] for it in each.work.edits}
            if event.lasting and all((it.path, it.source) in copies for it in event.lasting):
                for each in between:
                    each.is_on_old_code = any(
                        it.lasting for it in between if it.call.index <= each.call.index
                    )
                for each in (*between, event):
                    each.lasting, each.is_put_back = [], True
                between = []
            elif any(edit.action != "restore" for edit in event.lasting):
                between = []
            elif any(edit.source for edit in event.work.edits):
                between = [event]
            elif between:
                between.append(event)


def _is_among(path: str, others: set[str]) -> bool:
    """Whether it is one of them, or inside one."""
    parts = path.split("/", _MOST_FOLDERS)
    around = ["/".join(parts[:n]) for n in range(1, len(parts) + 1)]
    return any(is_same_file(each, other) for each in around for other in others)


def _folders_listed(event: Event) -> list[str]:
    """The folders of which it shows every file."""
    commands = event.work.commands
    if not event.call.succeeded or event.is_cut or event.kind != "read":
        return []
    if any(each.program not in ("ls", "cd", "pwd") or each.has_flag("d") for each in commands):
        return []
    lists = (each for each in commands if each.program == "ls")
    named = [resolved(each.folder, it) for each in lists for it in each.operands or ["."]]
    return [resolved(event.folder, it) for it in (*named, event.work.viewed) if it]
