"""Files that are written where the user says. They replace only judgekit's own earlier output."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from judgekit.schema import InputError
from judgekit.store._text import explaining_faults, replacing, write_text

_PAGE = re.compile(
    rb"\s*<!doctype html>.{,2000} judgekit report</title>.*</html>\s*", flags=re.DOTALL
)


def refuse_foreign(path: Path, is_own: Callable[[Path], bool], own: str) -> None:
    """Raises unless the path is free, an empty file, or a file that `is_own` knows."""
    with explaining_faults(path, "read"):
        is_free = not os.path.lexists(path)
        if is_free or (path.is_file() and (not path.stat().st_size or is_own(path))):
            return
    raise InputError(
        f"it exists, and is not {own}. "
        "Choose another name, or replace it with --overwrite (overwrite=True).",
        path,
    )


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


def is_report_page(path: Path) -> bool:
    return bool(_PAGE.fullmatch(path.read_bytes()))
