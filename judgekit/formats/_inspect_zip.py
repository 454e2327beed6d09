"""Inspect's `.eval` files: zip archives whose members are packed by deflate or Zstandard."""

import gzip
import io
import json
import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import zstandard

from judgekit.formats import _limits
from judgekit.formats._records import Record
from judgekit.formats._values import clean, mapping
from judgekit.schema import InputError

_ZSTANDARD = 93
_HEADERS = ("header.json", "_journal/start.json")
# zipfile tells of an encrypted member, or of a method that it lacks, with a RuntimeError.
_DAMAGE = (zipfile.BadZipFile, zstandard.ZstdError, zlib.error, struct.error, EOFError)
_DAMAGED = (*_DAMAGE, OSError, RuntimeError, ValueError, OverflowError)


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith((".eval", ".eval.gz", ".zip"))


def read_archive(path: Path) -> Iterator[Record]:
    """Each sample as a log of its own, in the layout of Inspect's JSON logs."""
    try:
        with _open(path) as file, zipfile.ZipFile(file) as archive:
            # A sample that was written again has two members. The later one counts.
            members = {member.filename: member for member in archive.infolist()}
            if sum(member.file_size for member in members.values()) > _limits.unpacked_limit(path):
                raise InputError(_limits.TOO_PACKED)
            if not (name := next((name for name in _HEADERS if name in members), None)):
                raise InputError("the archive is not an Inspect log. Unpack it first.")
            header = mapping(_read(archive, file, members[name]))
            names = sorted(
                name for name in members if name.startswith("samples/") and name[-1] != "/"
            )
            if not names:
                yield Record({"version": 0, "eval": {}, **header, "samples": []}, 0)
            for name in names:
                try:
                    sample = _read(archive, file, members[name])
                    yield Record({"version": 0, "eval": {}, **header, "samples": [sample]}, 0)
                except _DAMAGED as error:
                    yield Record(None, 0, f"{name} cannot be read: {error}")
    except InputError:
        raise
    except _DAMAGED as error:
        raise InputError(f"the file is damaged, cut off or not an Inspect log: {error}.") from None


def _open(path: Path) -> IO[bytes]:
    if path.suffix.lower() != ".gz":
        return path.open("rb")
    with gzip.open(path) as packed:
        data = packed.read(_limits.UNPACKED_SIZE + 1)
    if len(data) > _limits.UNPACKED_SIZE:
        raise InputError(_limits.TOO_PACKED)
    return io.BytesIO(data)


def _read(archive: zipfile.ZipFile, file: IO[bytes], member: zipfile.ZipInfo) -> Any:
    """Never more than the declared size is unpacked, so a false one gains nothing."""
    if member.file_size > _limits.RECORD_SIZE:
        raise InputError(_limits.TOO_LARGE)
    if member.compress_type == _ZSTANDARD:  # zipfile reads this only from Python 3.14.
        file.seek(member.header_offset + 26)
        file.seek(sum(struct.unpack("<HH", file.read(4))), io.SEEK_CUR)
        packed = file.read(min(member.compress_size, _limits.RECORD_SIZE))
        with zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True) as stream:
            data = stream.read(member.file_size)
    elif member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with archive.open(member) as opened:
            data = opened.read(member.file_size)
    else:
        raise InputError(
            f"it is packed by method {member.compress_type}, which Inspect never uses."
        )
    try:
        return clean(json.loads(data))
    except RecursionError:
        raise InputError(_limits.TOO_DEEP) from None
