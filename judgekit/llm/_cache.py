"""Valid answers on disk, so that nothing is paid for twice."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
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
        with self._explaining_errors():
            stored = self._disk.get(key, retry=True)
        return json.loads(stored) if isinstance(stored, str) else None

    def put(self, key: str, entry: dict[str, Any]) -> None:
        with self._explaining_errors():
            self._disk.set(key, json.dumps(entry), retry=True)

    def delete(self, key: str) -> None:
        with self._explaining_errors():
            self._disk.delete(key, retry=True)

    @cached_property
    def _disk(self) -> Any:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        answers = self.folder / "answers"
        answers.mkdir(mode=0o700, exist_ok=True)
        return diskcache.Cache(str(answers), disk=_TextOnlyDisk, eviction_policy="none")

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            cause = f"the cache cannot be used: {error}. Fix that, or name another --cache-dir."
            raise InputError(cause, self.folder) from error


def prune_answers(folder: Path, before: float, dry_run: bool = False) -> int:
    """How many answers were stored before a Unix time. They are deleted, unless `dry_run`."""
    database, cache = folder / "answers" / "cache.db", AnswerCache(folder)
    with cache._explaining_errors():
        if not database.is_file():
            return 0
        with closing(sqlite3.connect(database, timeout=60)) as connection:
            # diskcache records when it stored a row, but has no call that tells.
            rows = connection.execute("SELECT key FROM Cache WHERE store_time < ?", (before,))
            keys = [key for (key,) in rows if isinstance(key, str)]
            with closing(cache._disk):
                old = [key for key in keys if _is_answer(cache, key)]
                for key in [] if dry_run else old:
                    cache.delete(key)
            if old and not dry_run:
                # SQLite keeps a deleted row's text in the file until the file is rebuilt.
                connection.execute("VACUUM")
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return len(old)


def _is_answer(cache: AnswerCache, key: str) -> bool:
    with suppress(ValueError):
        entry = cache.get(key)
        return isinstance(entry, dict) and "reply" in entry
    return False
