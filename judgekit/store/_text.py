"""Reading and writing whole text files, with errors that name the file."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from filelock import FileLock

from judgekit.formats import read_records
from judgekit.schema import InputError


@contextmanager
def explaining_faults(path: Path, action: str) -> Iterator[None]:
    """Turns a missing file, a refused permission or a full disk into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot be {action}: {error.strerror or error}.", path) from None


def read_text(path: Path) -> str:
    try:
        with explaining_faults(path, "read"):
            return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        cause = 'the text is not UTF-8. Save the file as UTF-8 (in Excel, "CSV UTF-8").'
        raise InputError(cause, path, line) from None


def read_json(path: Path) -> Iterator[tuple[Any, int]]:
    """Each value of a JSON or JSONL file, with its line. The first fault ends the reading."""
    for value, line, fault in read_records(path):
        if fault:
            raise InputError(fault, path, line)
        yield value, line


def open_private(path: Path, mode: str) -> IO[bytes]:
    """Open a file that, if it is new, only its owner can read."""
    return open(path, mode, opener=lambda name, flags: os.open(name, flags, 0o600))


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole, and never before.

    It keeps the mode and the group of the file that it replaces. A new file is private.
    """
    partial = _partial(path)
    with explaining_faults(path, "written"):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open_private(partial, "wb") as file:
                _copy_access(path, partial)
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def pass_on_access(like: Path, path: Path) -> None:
    """Give the mode and the group of `like` to the file that `replacing` next makes at `path`."""
    if like.is_file():
        _partial(path).unlink(missing_ok=True)
        open_private(_partial(path), "wb").close()
        _copy_access(like, _partial(path))
        with suppress(OSError):
            _partial(path).chmod(_partial(path).stat().st_mode | 0o600)


@contextmanager
def locked(lock: Path, like: Path, timeout: float) -> Iterator[None]:
    """Hold a lock file that is open to the same people as `like`. Raises filelock's `Timeout`."""
    mode = _writable(like) if like.is_file() else 0o600
    with FileLock(lock, timeout, mode=mode, thread_local=False):
        _copy_access(like, lock)
        with suppress(OSError):  # it is another login's
            lock.chmod(_writable(lock))
        yield


def _partial(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def _writable(path: Path) -> int:
    """The file's mode, in which all who may read may also write, as taking a lock needs."""
    readers = path.stat().st_mode & 0o044 | 0o400
    return readers | readers >> 1


def _copy_access(source: Path, target: Path) -> None:
    """The owner, group, mode and access list, as far as this login and the file system allow."""
    with suppress(OSError):
        old = source.stat()
        for owner in (old.st_uid, -1) if hasattr(os, "chown") else ():
            with suppress(OSError):  # only root can give a file away
                os.chown(target, owner, old.st_gid)
        shutil.copystat(source, target)
        os.utime(target)
        if target.stat().st_gid != old.st_gid:  # another group gets what anyone gets, and no more
            target.chmod(old.st_mode & 0o707 | (old.st_mode & 0o007) << 3)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())
