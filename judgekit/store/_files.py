"""Read and write whole files safely, with errors that name the file."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar

from filelock import FileLock
from pydantic import ValidationError

from judgekit.formats import read_records
from judgekit.schema import InputError, Model, describe_invalid

M = TypeVar("M", bound=Model)
_PAGE = re.compile(
    rb"\s*<!doctype html>.{,2000} judgekit report</title>.*</html>\s*", flags=re.DOTALL
)


@contextmanager
def file_errors(path: Path, action: str) -> Iterator[None]:
    """Turns a missing file, a refused permission or a full disk into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot be {action}: {error.strerror or error}.", path) from None


def read_text(path: Path) -> str:
    try:
        with file_errors(path, "read"):
            return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        cause = 'the text is not UTF-8. Save the file as UTF-8 (in Excel, "CSV UTF-8").'
        raise InputError(cause, path, line) from None


def read_json(path: Path) -> Iterator[tuple[Any, int]]:
    """Each value of a JSON or JSONL file, with its line. The first error ends the reading."""
    for value, line, error in read_records(path):
        if error:
            raise InputError(error, path, line)
        yield value, line


def validated(kind: type[M], value: Any, path: Path | None = None, line: int | None = None) -> M:
    """`value` as a `kind`. The error names the file or, without one, the kind."""
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        prefix = "" if path else f"{kind.__name__.lower()}: "
        raise InputError(prefix + describe_invalid(error), path, line) from None


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole, and never before.

    It keeps the mode and the group of the file that it replaces. A new file is private.
    """
    partial = _partial(path)
    with file_errors(path, "written"):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open_private(partial, "wb") as file:
                _copy_access(path, partial)
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def open_private(path: Path, mode: str) -> IO[bytes]:
    """Open a file that, if it is new, only its owner can read."""
    return open(path, mode, opener=lambda name, flags: os.open(name, flags, 0o600))


def write_output(
    path: Path,
    pieces: Iterable[bytes],
    overwrite: bool = False,
    is_own: Callable[[Path], bool] = lambda path: False,
) -> None:
    """Write a file of a kind that people also write or edit, with its checksum in a hidden file.

    Its content cannot tell whose it is: a CSV report with one verdict corrected is a gold file.
    `is_own` is asked only of a file that has no checksum.
    """
    record, checksum = path.parent / f".{path.name}.judgekit", hashlib.sha256()

    def is_replaceable(path: Path) -> bool:
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        is_unedited = record.read_bytes() == found.encode() if record.is_file() else is_own(path)
        return is_unedited or found == checksum.hexdigest()

    if os.path.isdir(path):  # noqa: PTH112 - false if unreadable
        raise InputError("this is a folder. Name a file.", path)
    with replacing(path) as file:
        for piece in pieces:
            file.write(piece)
            checksum.update(piece)
        if not overwrite:
            refuse_foreign(path, is_replaceable, "an unedited output of judgekit")
    with suppress(InputError):  # the output is whole, and the next write only has to ask
        write_text(record, checksum.hexdigest())


def refuse_foreign(path: Path, is_own: Callable[[Path], bool], own: str) -> None:
    """Raises unless the path is free, an empty file, or a file that `is_own` accepts."""
    with file_errors(path, "read"):
        is_free = not os.path.lexists(path)
        if is_free or (path.is_file() and (not path.stat().st_size or is_own(path))):
            return
    raise InputError(
        f"it exists, and is not {own}. "
        "Choose another name, or replace it with --overwrite (overwrite=True).",
        path,
    )


def is_report_page(path: Path) -> bool:
    return bool(_PAGE.fullmatch(path.read_bytes()))


@contextmanager
def locked(lock: Path, like: Path, timeout: float) -> Iterator[None]:
    """Hold a lock file that is open to the same people as `like`. Raises filelock's `Timeout`."""
    mode = _lock_mode(like) if like.is_file() else 0o600
    with FileLock(lock, timeout, mode=mode, thread_local=False):
        _copy_access(like, lock)
        with suppress(OSError):  # it is another user's
            lock.chmod(_lock_mode(lock))
        yield


def pass_on_access(like: Path, path: Path) -> None:
    """Give the mode and the group of `like` to the file that `replacing` next makes at `path`."""
    if like.is_file():
        _partial(path).unlink(missing_ok=True)
        open_private(_partial(path), "wb").close()
        _copy_access(like, _partial(path))
        with suppress(OSError):
            _partial(path).chmod(_partial(path).stat().st_mode | 0o600)


def _partial(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def _lock_mode(path: Path) -> int:
    """The file's mode, in which all who may read may also write, as taking a lock needs."""
    readers = path.stat().st_mode & 0o044 | 0o400
    return readers | readers >> 1


def _copy_access(source: Path, target: Path) -> None:
    """The owner, group, mode and access list, as far as this user and the file system allow."""
    with suppress(OSError):
        old = source.stat()
        for owner in (old.st_uid, -1) if hasattr(os, "chown") else ():
            with suppress(OSError):  # only root can give a file away
                os.chown(target, owner, old.st_gid)
        shutil.copystat(source, target)
        os.utime(target)
        if target.stat().st_gid != old.st_gid:  # another group gets what anyone gets, and no more
            target.chmod(old.st_mode & 0o707 | (old.st_mode & 0o007) << 3)
