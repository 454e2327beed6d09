"""One run's events: raw in memory, and redacted on disk as soon as they happen."""

import json
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from threading import RLock
from typing import Any

from pydantic import Field

from judgekit.redaction import Redactor
from judgekit.schema import Agent, Model, Tool
from judgekit.store import explaining_faults, open_private

_EARLY_SWEEPS = 20
"""Each sweep reads the whole run. After so many, the next waits for the run's end."""


class Content(Model):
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
class _Entry:
    head: dict[str, Any]
    raw: Content
    shown: Content
    offset: int = 0
    size: int = 0


def _event(head: dict[str, Any], content: Content) -> dict[str, Any]:
    fields = content.model_dump(
        exclude={"arguments", "result", "text", "tool"}, exclude_defaults=True
    )
    output = content.text if content.result is None else content.result
    if head["event_type"] == "checkpoint":
        output = {**content.result, "name": content.text}
    event = head | {"input": content.arguments, "output": output} | fields
    return {key: value for key, value in event.items() if value is not None}


class EventLog:
    """Several logs, of any process, may append to one file: each event is one write."""

    def __init__(self, path: Path, ids: dict[str, Any], redactor: Redactor) -> None:
        self._path, self._ids, self._redactor = path, ids, redactor
        self._entries: list[_Entry] = []
        self._lock = RLock()
        self._swept_at = self._sweeps = 0
        with explaining_faults(path, "written"):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._file = open_private(path, "a+b")
            self._file.seek(max(0, self._file.tell() - 1))
            if self._file.read(1) not in (b"", b"\n"):  # the last line of a run that was killed
                os.write(self._file.fileno(), b"\n")

    def add(self, event_type: str, content: Content, **head: Any) -> int:
        """The event's number. What a thread reports after the run's end is not kept."""
        with self._lock, explaining_faults(self._path, "written"):
            step = len(self._entries)
            if self._file.closed:
                return step
            now = datetime.now(UTC).isoformat()
            head = {**self._ids, "step": step, "timestamp": now, "event_type": event_type, **head}
            if event_type == "tool_call":
                head["tool_call_id"] = f"c{step}"
            entry = _Entry(head, content, *self._redactor.redact(content))
            if self._sweeps < _EARLY_SWEEPS:
                self._sweep()
            self._append(entry)
            self._entries.append(entry)
            return step

    def close(self, last: Content) -> None:
        with self._lock, explaining_faults(self._path, "written"), self._file:
            self.add("run_end", last)
            self._sweep()

    def raw_events(self) -> list[dict[str, Any]]:
        with self._lock:
            return [_event(entry.head, entry.raw) for entry in self._entries]

    def _append(self, entry: _Entry) -> None:
        line = json.dumps(_event(entry.head, entry.shown), ensure_ascii=False).encode() + b"\n"
        descriptor, written = self._file.fileno(), 0
        while written < len(line):
            written += os.write(descriptor, line[written:])
        entry.offset, entry.size = os.lseek(descriptor, 0, os.SEEK_CUR) - len(line), len(line)

    def _sweep(self) -> None:
        """A value may be written before its field shows it to be a secret.

        Such an event is blanked and appended anew. Events are read in the order of their numbers.
        """
        if self._swept_at == self._redactor.found:
            return
        self._swept_at, self._sweeps = self._redactor.found, self._sweeps + 1
        for entry in self._entries:
            (shown,) = self._redactor.redact(entry.raw)
            if shown != entry.shown:
                with self._path.open("r+b") as file:
                    file.seek(entry.offset)
                    file.write(b" " * (entry.size - 1))
                entry.shown = shown
                self._append(entry)
