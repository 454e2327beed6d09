"""Joins the files of one ATIF run: its continuations, and its sub-agents' trajectories.

No file is opened because a trajectory names it. Only those that the user gave are joined.
"""

import re
from collections.abc import Iterator
from os.path import normpath
from pathlib import Path
from typing import Generic, TypeVar

from judgekit.formats._values import Json, as_dicts, as_name, dig

T = TypeVar("T")
_MAX_FILES = 200
_CONTINUATION = re.compile(r".*-cont-\d+")


def is_continuation(record: Json) -> bool:
    is_copied = any(step.get("is_copied_context") for step in as_dicts(record.get("steps"))[:1])
    return is_copied or bool(_CONTINUATION.fullmatch(str(record.get("session_id"))))


class SplitRuns(Generic[T]):
    """Holds the parts in one folder, each with a value of the caller's, until all are read."""

    def __init__(self) -> None:
        self._parts: list[tuple[str, Json, T]] = []
        self._wanted: set[str] = set()

    def is_part(self, path: str, record: Json) -> bool:
        is_linked = is_continuation(record) or bool(_named_files(path, record))
        return is_linked or _key(path) in self._wanted

    def is_nearby(self, path: str) -> bool:
        folder = Path(self._parts[0][0]).parent if self._parts else None
        return _key(path) in self._wanted or bool(
            folder and Path(_key(path)).is_relative_to(folder)
        )

    def add(self, path: str, record: Json, value: T) -> None:
        self._parts.append((_key(path), record, value))
        self._wanted |= _named_files(path, record)

    def take(self) -> Iterator[tuple[Json, T]]:
        """One trajectory for each run. A part that fits nowhere stays as it is."""
        parts, wanted = self._parts, self._wanted
        self._parts, self._wanted = [], set()
        unused: dict[str, list[Json]] = {}
        for path, record, _ in parts:
            unused.setdefault(path, []).append(record)
        for path, _, value in sorted(parts, key=lambda part: part[0] in wanted):
            if unused[path]:
                yield _joined(path, unused[path].pop(0), unused), value


def _key(path: str, beside: str = "") -> str:
    return normpath((Path(beside).parent / path).absolute()).removesuffix(".gz")


def _references(record: Json) -> Iterator[Json]:
    for step in as_dicts(record.get("steps")):
        for result in as_dicts(dig(step, "observation", "results")):
            yield from as_dicts(result.get("subagent_trajectory_ref"))


def _named_files(path: str, record: Json) -> set[str]:
    names = [it.get("trajectory_path") for it in _references(record)]
    names.append(record.get("continued_trajectory_ref"))
    return {_key(name, path) for name in map(as_name, names) if name}


def _joined(path: str, record: Json, unused: dict[str, list[Json]], depth: int = 0) -> Json:
    def take(name: object) -> Json | None:
        key = _key(as_name(name) or "", path)
        if len(unused.get(key, [])) != 1 or depth > _MAX_FILES:
            return None
        return _joined(key, unused[key].pop(), unused, depth + 1)

    sub_agents = as_dicts(record.get("subagent_trajectories"))
    for reference in _references(record):
        if sub_agent := take(reference.get("trajectory_path")):
            reference["trajectory_id"] = sub_agent["trajectory_id"] = reference["trajectory_path"]
            sub_agents.append(sub_agent | {"steps": _own_steps(sub_agent)})
    record = record | {"subagent_trajectories": sub_agents}
    if not (rest := take(record.get("continued_trajectory_ref"))):
        return record
    steps = as_dicts(record.get("steps")) + _own_steps(rest)
    return (rest | record) | {
        "steps": [step | {"step_id": number} for number, step in enumerate(steps, 1)],
        "subagent_trajectories": sub_agents + rest["subagent_trajectories"],
        "continued_trajectory_ref": rest.get("continued_trajectory_ref"),
        "final_metrics": rest.get("final_metrics"),  # They count from the run's start.
    }


def _own_steps(record: Json) -> list[Json]:
    return [step for step in as_dicts(record.get("steps")) if not step.get("is_copied_context")]
