"""The hash that ties a label to the trace that was read, whatever its id stands for later."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from judgekit.schema import Trace, fingerprint
from judgekit.store._runs import TRACES, StoredLines

_OF_A_STEP = ("kind", "agent", "text", "tool", "arguments", "result", "error")
_OF_A_TRACE = ("instructions", "final_answer", "final_state", "error")


def trace_hash(trace: Trace) -> str:
    """Of what a person reads: no ids, times, usage or tool definitions, and nothing inferred.

    Label files hold it, so it must never change for a stored trace. It starts with a letter, so
    that no spreadsheet takes it for a number.
    """
    stored = json.loads(trace.model_dump_json(include={"steps", *_OF_A_TRACE}))
    replies = [step.text for step in trace.steps if step.kind == "reply"]
    if [trace.final_answer] == replies[-1:]:
        stored["final_answer"] = None
    for step in stored["steps"]:
        if step["error_inferred"]:
            step["error"] = None
    steps = [[_content(step[name]) for name in _OF_A_STEP] for step in stored["steps"]]
    return f"h{fingerprint([steps, [_content(stored[name]) for name in _OF_A_TRACE]])}"


def _content(value: Any) -> Any:
    """The same for an object and for its JSON text, however that is spaced or escaped."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return None if value in ("", {}) else value


class TraceHashes:
    """The hashes of a run's traces, each worked out when it is first asked for."""

    def __init__(self, traces: Mapping[str, Trace]) -> None:
        self._traces = traces
        self._known: dict[str, str] = {}

    @classmethod
    def of_folder(cls, folder: Path) -> Self:
        path = folder / TRACES
        return cls(StoredLines(Trace, path, "id") if path.is_file() else {})

    def get(self, trace_id: str) -> str | None:
        if trace_id not in self._known and trace_id in self._traces:
            self._known[trace_id] = trace_hash(self._traces[trace_id])
        return self._known.get(trace_id)

    def ids(self) -> list[str]:
        return list(self._traces)
