"""A run's batch requests, in files that a provider accepts: one model each, and not too large."""

import json
import os
import re
import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from judgekit.store._text import explaining_faults, replacing

REQUESTS = re.compile(r"requests-\d+\.jsonl")
_ID = re.compile(rb'\{"custom_id": "([0-9a-f]{48}-\w+)", "method": "POST"')
# OpenAI's limits.
_MOST_REQUESTS = 50_000
_MOST_BYTES = 200_000_000


@dataclass
class _Part:
    file: IO[bytes]
    model: str
    requests: int = 0


class RequestFiles(ExitStack):
    """The last round's files stay as they are until `commit`."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._parts: list[_Part] = []

    def add(self, request: dict[str, Any]) -> None:
        line = json.dumps(request, ensure_ascii=False).encode(errors="replace") + b"\n"
        with explaining_faults(self._folder, "written"):
            part = self._part_for(request["body"]["model"], len(line))
            part.file.write(line)
        part.requests += 1

    def earlier_ids(self) -> list[str]:
        ids: list[str] = []
        for path in self._earlier():
            with explaining_faults(path, "read"), path.open("rb") as file:
                ids += (match[1].decode() for line in file if (match := _ID.match(line)))
        return ids

    def commit(self) -> dict[Path, int]:
        """The new files, and how many requests each holds."""
        for path in self._earlier():
            path.unlink()
        written = {}
        paths = (self._folder / f"requests-{number}.jsonl" for number in count(1))
        for part in self._parts:
            path = next(path for path in paths if not os.path.lexists(path))
            with replacing(path) as file:
                part.file.seek(0)
                shutil.copyfileobj(part.file, file)
            written[path] = part.requests
        return written

    def _part_for(self, model: str, size: int) -> _Part:
        for part in self._parts:
            has_room = part.requests < _MOST_REQUESTS and part.file.tell() + size <= _MOST_BYTES
            if part.model == model and has_room:
                return part
        self._parts.append(_Part(self.enter_context(TemporaryFile(dir=self._folder)), model))  # noqa: SIM115
        return self._parts[-1]

    def _earlier(self) -> list[Path]:
        return sorted(path for path in self._folder.iterdir() if is_request_file(path))


def is_request_file(path: Path) -> bool:
    """By its name, and by ids that judgekit made: users have batch files of their own."""
    if not REQUESTS.fullmatch(path.name) or not path.is_file():
        return False
    with explaining_faults(path, "read"), path.open("rb") as file:
        return all(map(_ID.match, file))
