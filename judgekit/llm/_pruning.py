"""Delete old answers from the cache."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from judgekit.llm._cache import AnswerCache


def prune_answers(folder: Path, before: float, dry_run: bool = False) -> int:
    """How many answers were stored before a Unix time. They are deleted, unless `dry_run`."""
    database, cache = folder / "answers" / "cache.db", AnswerCache(folder)
    with cache._explaining_faults():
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
