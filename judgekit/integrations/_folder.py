"""A folder of pulled traces: a file for each trace, and a hidden one that says what was seen."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Self

from pydantic import Field

from judgekit.formats import read_records
from judgekit.integrations._platform import Json, Listed
from judgekit.schema import InputError, Model, Origin, fingerprint
from judgekit.store import (
    file_errors,
    is_run_folder,
    locked_folder,
    read_stored,
    write_text,
)

STATE = ".pull.json"
_SECONDS_BETWEEN_SAVES = 10
Cells = dict[str, dict[str, dict[str, str]]]
"""By trace, rater and column."""


class Seen(Model):
    """A trace as it was last fetched."""

    version: str | None
    keys: dict[str, str]
    digest: str
    finished: bool
    is_other_work: bool
    changed_at: datetime
    fetched_at: datetime


class State(Model):
    platform: str
    project: str
    project_id: str
    since: datetime | None
    traces: dict[str, Seen] = Field(default_factory=dict)
    labels: Cells = Field(default_factory=dict)
    """As the platform last gave them, to tell a user's edits from its changes."""


class PullFolder:
    """A trace's file is written before the state names it, so a stop only costs a second fetch."""

    def __init__(self, path: Path, state: State) -> None:
        self.path, self.state = path, state
        self._saved_at = time.monotonic()

    @classmethod
    @contextmanager
    def open(
        cls, path: Path, platform: str, project: str, project_id: str, since: datetime | None
    ) -> Iterator[Self]:
        with file_errors(path, "written"):
            if is_run_folder(path):
                raise InputError("this is a run folder. Name another --out.", path)
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked_folder(path, "another pull is writing to this folder."):
            state = State(platform=platform, project=project, project_id=project_id, since=since)
            folder = cls(path, _continued(path, state))
            folder.save()
            try:
                yield folder
            finally:
                folder.save()

    def origin(self, trace_id: str, keys: dict[str, str]) -> Origin:
        project = self.state.model_dump(include={"platform", "project", "project_id"})
        return Origin(**project, trace_id=trace_id, keys=keys)

    def listed(self, trace_id: str) -> Listed:
        seen = self.state.traces.get(trace_id)
        return Listed(trace_id, seen.version, seen.keys) if seen else Listed(trace_id)

    def has(self, trace_id: str) -> bool:
        return self._file(trace_id).is_file()

    def write(self, trace_id: str, record: Json) -> bool:
        """Gives whether the file changed."""
        path, text = self._file(trace_id), json.dumps(record, default=str) + "\n"
        with file_errors(path, "read"), suppress(ValueError):  # a damaged file is written again
            # A platform may give the same keys in another order.
            if path.is_file() and json.loads(path.read_bytes()) == json.loads(text):
                return False
        write_text(path, text)
        return True

    def save(self) -> None:
        write_text(self.path / STATE, self.state.model_dump_json())
        self._saved_at = time.monotonic()

    def save_now_and_then(self) -> None:
        if time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES:
            self.save()

    def _file(self, trace_id: str) -> Path:
        """An id can hold anything. The hash keeps apart those that look alike in a name."""
        readable = re.sub("[^0-9A-Za-z-]", "_", trace_id)[:40]
        return self.path / f"trace-{readable}-{fingerprint(trace_id)}.json"


def _continued(path: Path, asked: State) -> State:
    """The folder's state, over the longer of the two periods. Another project's is refused."""
    if not (path / STATE).exists():
        if origin := _first_origin(path):  # The folder was copied without its hidden files.
            _require_same_project(path, origin, asked)
        return asked
    try:
        earlier = read_stored(State, path / STATE)
    except InputError as error:
        hint = "Delete this file, and pull again with the folder's first --since."
        raise InputError(f"{error.cause} {hint}", error.path) from None
    _require_same_project(path, earlier, asked)
    if earlier.since and asked.since and asked.since < earlier.since:
        return earlier.model_copy(update={"since": asked.since})
    return earlier


def _first_origin(path: Path) -> Origin | None:
    for file in path.glob("trace-*.json"):
        for record in read_records(file):
            if isinstance(record.value, dict) and "pulled_from" in record.value:
                return Origin.model_validate(record.value["pulled_from"])
    return None


def _require_same_project(path: Path, own: State | Origin, asked: State) -> None:
    # Servers count their projects from 1, so the id alone does not tell two apart.
    has_other_name = len({own.project, asked.project} - {own.project_id}) > 1
    if (own.platform, own.project_id) != (asked.platform, asked.project_id) or has_other_name:
        raise InputError(
            f'it holds the {own.platform} project "{own.project}" (id {own.project_id}), and not '
            f'the {asked.platform} project "{asked.project}" (id {asked.project_id}). '
            "Name another --out.",
            path,
        )
