"""Valid answers on disk, so that nothing is paid for twice."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import diskcache
import platformdirs

from judgekit.schema import InputError


def default_cache_dir() -> Path:
    """`JUDGEKIT_CACHE_DIR`, or else the user's cache folder."""
    return Path(os.environ.get("JUDGEKIT_CACHE_DIR") or platformdirs.user_cache_dir("judgekit"))


class _TextOnlyDisk(diskcache.Disk):  # type: ignore[misc]
    """Never unpickles, whatever a row claims to be (CVE-2025-69872). Such a row is a miss."""

    def get(self, key: Any, raw: bool) -> Any:
        return super().get(key, raw) if raw else None

    def fetch(self, mode: int, filename: str | None, value: Any, read: bool) -> Any:
        if mode == diskcache.core.MODE_PICKLE:
            return None
        return super().fetch(mode, filename, value, read)


class AnswerCache:
    """JSON entries by key. Nothing is evicted, and several processes can share a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.expanduser()

    def get(self, key: str) -> dict[str, Any] | None:
        with self._explaining_faults():
            stored = self._disk.get(key, retry=True)
        return json.loads(stored) if isinstance(stored, str) else None

    def put(self, key: str, entry: dict[str, Any]) -> None:
        with self._explaining_faults():
            self._disk.set(key, json.dumps(entry), retry=True)

    def delete(self, key: str) -> None:
        with self._explaining_faults():
            self._disk.delete(key, retry=True)

    @cached_property
    def _disk(self) -> Any:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        answers = self.folder / "answers"
        answers.mkdir(mode=0o700, exist_ok=True)
        return diskcache.Cache(str(answers), disk=_TextOnlyDisk, eviction_policy="none")

    @contextmanager
    def _explaining_faults(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            cause = f"the cache cannot be used: {error}. Mend that, or name another --cache-dir."
            raise InputError(cause, self.folder) from error
