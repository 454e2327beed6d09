"""Reading and writing whole text files, with errors that name the file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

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
    """A private file that takes the place of `path` once it is whole, and never before."""
    partial = path.with_name(f".{path.name}.partial")
    with explaining_faults(path, "written"):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open_private(partial, "wb") as file:
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())
