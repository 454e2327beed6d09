"""Reads the JSON values of a file one at a time, so that memory stays flat.

A file is JSON, JSONL or values one after another, and may be gzipped. Inspect's `.eval` logs are
zip archives of JSON files. The limits are far above real use, and stop a bad file early.
"""

import gzip
import io
import json
import re
import sys
import zipfile
import zlib
from collections.abc import Container, Iterator
from contextlib import suppress
from copy import copy
from functools import partial
from os import PathLike
from pathlib import Path
from typing import IO, Any, NamedTuple

from judgekit.formats._values import TOO_DEEP, as_dict, clean
from judgekit.schema import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_MB = 2**20
_BLOCK = 2**16
_MAX_RECORD_SIZE = 256 * _MB
_MAX_UNPACKED_SIZE = 512 * _MB
_MAX_UNPACKED_RATIO = 200
_ZIP_ZSTANDARD = 93

PLAIN_TEXT = "the line is plain text, not JSON."
NOT_UTF8 = "the text is not UTF-8, or has an invalid \\x escape. Save the file as UTF-8."
_PREFIXED = "the line has other text before its JSON. Remove that text."
_CUT_OFF = "the JSON is cut off before its end."
_TOO_LARGE = (
    f"the record is over the size limit of {_MAX_RECORD_SIZE // _MB} MB. Split or shorten it."
)
_TOO_COMPRESSED = (
    f"the file unpacks to over the limit of {_MAX_UNPACKED_SIZE // _MB} MB and "
    f"{_MAX_UNPACKED_RATIO} times its own size. Unpack or split it first."
)

_GZIP_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile)
# zipfile raises RuntimeError for an encrypted member.
_ZIP_ERRORS = (zipfile.BadZipFile, zstd.ZstdError, zlib.error, EOFError, OSError, RuntimeError)
_ARCHIVE_ERRORS = (*_ZIP_ERRORS, ValueError, OverflowError)

_DECODER = json.JSONDecoder()
_NOT_SEPARATOR = re.compile(r"[^\s,\ufeff\x1a\x1e]")
_AFTER_SCALAR = re.compile(r"[ \t]*([,\]\n]|$)")
_BAD_BYTE = r"\\x[89a-f][0-9a-f]"
_RECORD_FIELD = re.compile(
    r'"(event_type|tool_name|tool_calls|(span|trace)_?[iI]d|resourceSpans)":'
)


class Record(NamedTuple):
    """One JSON value and the line on which it starts, or the error that kept it from being read."""

    value: Any
    line: int
    error: str | None = None


def read_records(path: str | PathLike[str]) -> Iterator[Record]:
    """The values of a JSON, JSONL or concatenated-JSON file, which may be gzipped.

    A top-level array gives its items. An error costs only the record that it is in.
    """
    return (record for record, _ in read_with_arrays(Path(path)))


def read_with_arrays(path: Path, skip: Container[int] = ()) -> Iterator[tuple[Record, int | None]]:
    """Each record, with the number of the top-level array that holds it, if one does.

    Once the caller adds an array's number to `skip`, the rest of that array is skipped.
    """
    buffer = _Buffer(_read_text(path))
    arrays, array, line = 0, None, 1
    inline = False  # Whether the array's last item is an object that started in mid-line.
    try:
        while (gap := buffer.skip_to(_NOT_SEPARATOR)) is not None:
            if array and array in skip:
                buffer.skip_array()
                array = None
                continue
            char = buffer.text[buffer.position]
            _, newline, indent = gap.rpartition("\n")
            continues = char == "]" or (char != "[" and "," in gap)
            if array and inline and newline and not indent and not continues:
                yield Record(None, line, _CUT_OFF), array  # The array was a line of JSONL.
                array = None
            line, inline = buffer.line, False
            if char == ("]" if array else "["):
                arrays += 1
                array = None if array else arrays
                buffer.position += 1
                continue
            try:
                value = clean(buffer.decode())
            except InputError as error:
                yield Record(None, line, buffer.read_error or error.cause), array
                if buffer.read_error:
                    return
                array = array if newline else None
                buffer.skip_record(indent if array and not indent.strip() else "")
            else:
                inline = isinstance(value, dict) and not newline
                yield Record(value, line), array
    except OSError as error:
        raise InputError(f"the file cannot be read: {error.strerror or error}.", path) from None
    if buffer.read_error:
        yield Record(None, buffer.line, buffer.read_error), array
    elif array:
        yield Record(None, line, _CUT_OFF), array


def _read_text(path: Path) -> Iterator[str]:
    with path.open("rb") as file:
        is_gzip = file.peek(2).startswith(b"\x1f\x8b")
        is_damaged = is_gzip and not _check_gzip(path)
        # A byte that is not UTF-8 becomes "\xe9", which is not JSON, so only its record fails.
        source = gzip.open(file) if is_gzip else file  # noqa: SIM115 - closed with the text.
        with io.TextIOWrapper(source, "utf-8-sig", "backslashreplace") as text:
            try:
                # Reading by line keeps every line before the damage.
                yield from iter(partial(text.readline if is_damaged else text.read, _BLOCK), "")
            except _GZIP_ERRORS:
                raise InputError("the gzip data is damaged or cut off from here on.") from None


def _check_gzip(path: Path) -> bool:
    """Whether the file is intact. Unpacking is much faster than parsing, so this is done first."""
    with suppress(*_GZIP_ERRORS), gzip.open(path) as file:
        while file.read(_MB):
            _check_unpacked_size(file.tell(), path)
        return True
    return False


def _check_unpacked_size(size: int, path: Path) -> None:
    if size > max(_MAX_UNPACKED_SIZE, _MAX_UNPACKED_RATIO * path.stat().st_size):
        raise InputError(_TOO_COMPRESSED)


class _Buffer:
    """Holds enough of a file's text for `json` to decode the next value, and counts lines.

    An array of any size may be on one line, so a file cannot be read by line. Streaming parsers
    give no line numbers, refuse NaN, and cannot continue after an error.
    """

    def __init__(self, blocks: Iterator[str]) -> None:
        self._blocks = blocks
        self.text = ""
        self.position = 0
        self.line = 1
        self.read_error: str | None = None

    def decode(self) -> Any:
        while True:
            safe_end = len(self.text) - 32  # A number or a literal after this may be incomplete.
            try:
                value, end = _DECODER.raw_decode(self.text, self.position)
                if not isinstance(value, dict | list):
                    if end > safe_end and self._read_more():
                        continue
                    if not _AFTER_SCALAR.match(self.text, end):  # As in "12:00 started".
                        raise json.JSONDecodeError("Extra data", "", 0)
            except json.JSONDecodeError as error:
                may_continue = error.pos > safe_end or error.msg.startswith("Unterminated")
                if not (may_continue and self._read_more()):
                    raise InputError(self._describe(error)) from None
            except RecursionError:
                raise InputError(TOO_DEEP) from None
            except InputError:
                raise
            except ValueError:
                raise InputError("a number has too many digits. Write it as text.") from None
            else:
                self._advance(end)
                return value

    def skip_to(self, pattern: re.Pattern[str], overlap: int = 0) -> str | None:
        """Move to the next match, if there is one, and return the end of the skipped text."""
        gap = ""
        while True:
            match = None if self.text.isspace() else pattern.search(self.text, self.position)
            end = match.start() if match else max(self.position, len(self.text) - overlap)
            gap = (gap + self.text[max(self.position, end - 200) : end])[-200:]
            self._advance(end)
            if match:
                return gap
            if not self._read_more():
                self._advance(len(self.text))
                return None

    def skip_record(self, indent: str) -> None:
        """Move past a broken record, to the next line that can start one at the same depth."""
        start = rf"\n({indent}[{{\[]|\])" if indent else r'\n[^\s}\]"]'
        self.skip_to(re.compile(start), overlap=len(indent) + 1)

    def skip_array(self) -> None:
        """The rest of an array is decoded much faster as one value than item by item."""
        self.text, self.position = f"[{self.text[self.position :]}", 0
        try:
            self.decode()
        except InputError:
            self.skip_record("")

    def _advance(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position

    def _read_more(self) -> bool:
        """Drop the text that was used, and add more. False at the end of the file."""
        size = len(self.text) - self.position
        if size > _MAX_RECORD_SIZE:
            raise InputError(_TOO_LARGE)
        # The value is decoded again each time, so the buffer grows in few, large steps.
        wanted, blocks = min(7 * size, _MAX_RECORD_SIZE - size), []
        try:
            for block in self._blocks:
                blocks.append(block)
                if (wanted := wanted - len(block)) < 0:
                    break
        except InputError as error:
            self.read_error = error.cause
        if blocks:
            self.text, self.position = "".join([self.text[self.position :], *blocks]), 0
        return bool(blocks)

    def _describe(self, error: json.JSONDecodeError) -> str:
        start, position = self.position, max(error.pos, self.position)
        rest = self.text[position : position + 200].partition("\n")[0]
        at_line_end = re.fullmatch(rf"({_BAD_BYTE}){{0,3}}\s*", rest)  # Or inside a character.
        if position > start and (at_line_end or error.msg.startswith("Unterminated")):
            return _CUT_OFF
        if re.match(rf"{_BAD_BYTE}|\0", rest):
            return NOT_UTF8
        if self.text[start] not in "{[":
            return _PREFIXED if _RECORD_FIELD.search(rest) else PLAIN_TEXT
        lines = self.text.count("\n", start, position)
        column = position - max(start - 1, self.text.rfind("\n", start, position))
        where = f"character {column} of " + (f"line {self.line + lines}" if lines else "the record")
        reason = error.msg.removesuffix(" at")
        return f"not valid JSON: {reason[0].lower()}{reason[1:]} at {where}."


def read_archive(path: Path) -> Iterator[Record]:
    """Each sample of an Inspect `.eval` file, as a JSON log that holds only that sample."""
    try:
        with _open_archive(path) as file, zipfile.ZipFile(file) as archive:
            # A sample that was written again has two members. The later one counts.
            members = {member.filename: member for member in archive.infolist()}
            _check_unpacked_size(sum(member.file_size for member in members.values()), path)
            if not (header := members.get("header.json") or members.get("_journal/start.json")):
                raise InputError("the archive is not an Inspect log. Unpack it first.")
            log = {"version": 0, "eval": {}, **as_dict(_read_member(archive, header))}
            names = sorted(it for it in members if it.startswith("samples/") and it[-1] != "/")
            if not names:
                yield Record(log | {"samples": []}, 0)
            for name in names:
                try:
                    yield Record(log | {"samples": [_read_member(archive, members[name])]}, 0)
                except _ARCHIVE_ERRORS as error:
                    yield Record(None, 0, f"{name} cannot be read: {error}")
    except InputError:
        raise
    except _ARCHIVE_ERRORS as error:
        raise InputError(f"the file is damaged, cut off or not an Inspect log: {error}.") from None


def _open_archive(path: Path) -> IO[bytes]:
    if path.suffix.lower() != ".gz":
        return path.open("rb")
    with gzip.open(path) as file:
        data = file.read(_MAX_UNPACKED_SIZE + 1)
    if len(data) > _MAX_UNPACKED_SIZE:
        raise InputError(_TOO_COMPRESSED)
    return io.BytesIO(data)


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    if member.file_size > _MAX_RECORD_SIZE:
        raise InputError(_TOO_LARGE)
    # No more than the declared size is unpacked, so a false size gains nothing.
    if member.compress_type == _ZIP_ZSTANDARD:
        # zipfile reads only one Zstandard frame, and Inspect splits a large sample into several.
        stored = copy(member)
        stored.compress_type, stored.file_size = zipfile.ZIP_STORED, member.compress_size
        del stored.CRC  # It is that of the unpacked data.
        with archive.open(stored) as packed, zstd.open(packed) as file:
            data = file.read(member.file_size)
    elif member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with archive.open(member) as opened:
            data = opened.read(member.file_size)
    else:
        raise InputError(f"Inspect never uses its compression method, {member.compress_type}.")
    try:
        return clean(json.loads(data))
    except RecursionError:
        raise InputError(TOO_DEEP) from None
