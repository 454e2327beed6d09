"""One run's events: raw in memory, and redacted on disk as soon as they happen."""

import json
import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from threading import RLock
from typing import Any

from filelock import FileLock
from pydantic import Field

from judgekit.redaction import Redactor
from judgekit.schema import Agent, Model, Tool, well_formed
from judgekit.store import file_errors, open_private

_MAX_EARLY_REWRITES = 20
"""Each rewrite reads the whole run. After this many, the next waits for the run's end."""
_APPENDS_ARE_ATOMIC = os.name != "nt"
"""Windows seeks to the end and then writes, so two writers can take the same place."""


class EventContent(Model):
    """The part of an event that is redacted, under the names that a suite's field paths use."""

    text: str | None = None
    tool: str | None = None
    """It tells what a bare result is, as that of `get_secret()`."""
    arguments: Any = None
    result: Any = None
    error: str | None = None
    instructions: str | None = None
    tools: list[Tool] = Field(default_factory=list)
    agent: Agent = Field(default_factory=Agent)
    final_state: Any = None


@dataclass
class _LoggedEvent:
    head: dict[str, Any]
    raw: EventContent
    redacted: EventContent
    offset: int = 0
    size: int = 0


class EventLog:
    """Several logs, of any process, may append to one file: each event is one write."""

    def __init__(self, path: Path, ids: dict[str, Any], redactor: Redactor) -> None:
        self._path, self._ids, self._redactor = path, ids, redactor
        self._entries: list[_LoggedEvent] = []
        self._lock = RLock()
        self._secrets_at_rewrite = self._rewrites = 0
        with file_errors(path, "written"):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._file = open_private(path, "a+b")
            with self._appending():
                self._file.seek(max(0, self._file.seek(0, os.SEEK_END) - 1))
                if self._file.read(1) not in (b"", b"\n"):  # the last line of a killed run
                    os.write(self._file.fileno(), b"\n")

    def add(self, event_type: str, content: EventContent, **head: Any) -> int:
        """The event's number. What a thread reports after the run's end is not kept."""
        with self._lock, file_errors(self._path, "written"):
            step = len(self._entries)
            if self._file.closed:
                return step
            now = datetime.now(UTC).isoformat()
            head = {**self._ids, "step": step, "timestamp": now, "event_type": event_type, **head}
            if event_type == "tool_call":
                head["tool_call_id"] = f"c{step}"
            entry = _LoggedEvent(head, content, *self._redactor.redact(content))
            if self._rewrites < _MAX_EARLY_REWRITES:
                self._rewrite_earlier_events()
            self._append(entry)
            self._entries.append(entry)
            return step

    def close(self, last: EventContent) -> None:
        with self._lock, file_errors(self._path, "written"), self._file:
            self.add("run_end", last)
            self._rewrite_earlier_events()

    def raw_events(self) -> list[dict[str, Any]]:
        with self._lock:
            return [_event(entry.head, entry.raw) for entry in self._entries]

    def _append(self, entry: _LoggedEvent) -> None:
        text = json.dumps(_event(entry.head, entry.redacted), ensure_ascii=False)
        line = well_formed(text).encode() + b"\n"  # redaction may have undone JSON's escapes
        descriptor, written = self._file.fileno(), 0
        with self._appending():
            while written < len(line):
                written += os.write(descriptor, line[written:])
        entry.offset, entry.size = os.lseek(descriptor, 0, os.SEEK_CUR) - len(line), len(line)

    def _appending(self) -> AbstractContextManager[object]:
        if _APPENDS_ARE_ATOMIC:
            return nullcontext()
        return FileLock(self._path.with_name(f".{self._path.name}.lock"))

    def _rewrite_earlier_events(self) -> None:
        """A value may be written before its field shows it to be a secret.

        Such an event is blanked and appended again. Events are read in the order of their numbers.
        """
        if self._secrets_at_rewrite == self._redactor.found:
            return
        self._secrets_at_rewrite, self._rewrites = self._redactor.found, self._rewrites + 1
        for entry in self._entries:
            (redacted,) = self._redactor.redact(entry.raw)
            if redacted != entry.redacted:
                with self._path.open("r+b") as file:
                    file.seek(entry.offset)
                    file.write(b" " * (entry.size - 1))
                entry.redacted = redacted
                self._append(entry)


def _event(head: dict[str, Any], content: EventContent) -> dict[str, Any]:
    fields = content.model_dump(
        exclude={"arguments", "result", "text", "tool"}, exclude_defaults=True
    )
    output = content.text if content.result is None else content.result
    if head["event_type"] == "checkpoint":
        output = {**content.result, "name": content.text}
    event = head | {"input": content.arguments, "output": output} | fields
    return {key: value for key, value in event.items() if value is not None}
