"""Finds the files of a session's sub-agents, which Claude Code, Codex and Gemini CLI keep apart."""

from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from judgekit.formats._records import Record, read_records
from judgekit.formats._values import as_dict, as_name, clean
from judgekit.formats.coding._claude_code import is_claude_code
from judgekit.formats.coding._codex import parent_thread
from judgekit.formats.coding._session import SUB_AGENT_FILE
from judgekit.schema import InputError

_LINES_BEFORE_THE_ID = 200
# What Claude Code keeps in a folder named for the session, beside its sub-agents' files.
_BESIDE_SESSION = ("tool-results/*", "workflows/*.json", "agent-*.meta.json", "journal.jsonl")


class _Header(NamedTuple):
    id: str | None = None
    parent: str | None = None
    """The id of the session that this one is a sub-agent of."""


class SessionFiles:
    """Reads a sub-agent's file once: with its session if that is given too, and else alone."""

    def __init__(self, given: Container[Path]) -> None:
        self._given = given
        self._folders: dict[Path, dict[Path, _Header]] = {}

    def is_part_of_another(self, path: Path) -> bool:
        """Whether this file's content is read with another file."""
        for folder in path.parents[:4]:
            if folder.name and folder.with_name(f"{folder.name}.jsonl") in self._given:
                inner = path.relative_to(folder)
                is_agent = inner.parts[0] == "subagents" and path.match("agent-*.jsonl")
                if is_agent or any(map(inner.match, _BESIDE_SESSION)):
                    return _header(folder.with_name(f"{folder.name}.jsonl")).id is not None
        if path.match("session-*.json"):  # Gemini CLI copies a resumed session to a JSONL file.
            copy = path.with_suffix(".jsonl")
            return copy in self._given and _Header() != _header(path) == _header(copy)
        if not any(map(path.match, ("agent-*.jsonl", "rollout-*.jsonl", "chats/*/*.jsonl"))):
            return False
        seen = {path}
        while (parent := self._parent(path)) and parent not in seen:
            seen.add(path := parent)
        is_read = path in self._given and not path.match("agent-*")
        return parent is None and len(seen) > 1 and is_read

    def with_sub_agents(
        self, path: Path, records: Iterable[tuple[Record, int | None]]
    ) -> Iterator[tuple[Record, int | None]]:
        """A file's records and then, if it is a session, those of its sub-agents."""
        ids, array = set(), None
        for record, array in records:
            if name := _session_id(record.value):
                ids.add(name)
            yield record, array
        if not path.match("agent-*"):  # Its lines have the id of the session that started it.
            yield from ((record, array) for record in self._sub_agent_records(path, ids))

    def _sub_agent_records(self, path: Path, ids: set[str]) -> Iterator[Record]:
        for file in self._children(path, ids, {path}):
            name = str(clean(file.relative_to(path.parent).as_posix()))
            try:
                for value, line, error in read_records(file):
                    if error or not isinstance(value, dict):
                        cause = error or "the record is not a JSON object."
                        yield Record(None, 0, f"its sub-agent's {name}, line {line}: {cause}")
                    else:
                        yield Record(value | {SUB_AGENT_FILE: name}, 0)
            except InputError as failure:
                yield Record(None, 0, f"its sub-agent's {name}: {failure.cause}")

    def _children(self, path: Path, ids: set[str], seen: set[Path]) -> Iterator[Path]:
        for name in sorted(ids):
            # An id comes from the file, so it is compared with names and never used as a path.
            own = [it for it in self._folder(path.parent) if it.name in (name, path.stem)]
            found = [file for it in own for file in sorted(it.glob("subagents/**/agent-*.jsonl"))]
            for folder in (path.parent, *own):
                found += [
                    it for it, header in self._folder(folder).items() if header.parent == name
                ]
            for file in found:
                if file not in seen:
                    seen.add(file)
                    yield file
                    if child := _header(file).id:
                        yield from self._children(file, {child}, seen)

    def _parent(self, path: Path) -> Path | None:
        if not (name := self._folder(path.parent).get(path, _Header()).parent):
            return None
        folder = path.parent.parent if path.parent.name == name else path.parent
        found = [it for it, header in self._folder(folder).items() if header.id == name]
        return next((it for it in found if it in self._given), found[0] if found else None)

    def _folder(self, folder: Path) -> dict[Path, _Header]:
        if folder not in self._folders:
            self._folders[folder] = {}
            with suppress(OSError):
                for path in sorted(folder.iterdir()):
                    is_log = path.suffix == ".jsonl" and path.is_file()
                    self._folders[folder][path] = _header(path) if is_log else _Header()
        return self._folders[folder]


def _session_id(value: object) -> str | None:
    """The id of the session that a record says it belongs to."""
    record = as_dict(value)
    if record.get("type") == "session_meta":
        return as_name(as_dict(record.get("payload")).get("id"))
    if "sessionId" in record and ("projectHash" in record or is_claude_code(record)):
        return as_name(record["sessionId"])
    return None


def _header(path: Path) -> _Header:
    with suppress(InputError):
        for value, _, _ in islice(read_records(path), _LINES_BEFORE_THE_ID):
            if name := _session_id(value):
                if "payload" in value:
                    return _Header(name, parent_thread(value["payload"]))
                if value.get("kind") == "subagent":
                    return _Header(name, path.parent.name)
                return _Header(None, name) if path.match("agent-*") else _Header(name)
            if "type" not in as_dict(value):
                break
    return _Header()
