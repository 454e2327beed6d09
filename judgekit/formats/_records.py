"""The JSON values of a file, streamed, whether it is JSON, JSONL or values one after another."""

import json
import re
from collections.abc import Container, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from judgekit.formats import _limits
from judgekit.formats._blocks import text_blocks
from judgekit.formats._values import check_nesting, clean
from judgekit.schema import InputError

_LONGEST_TOKEN = 32
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_DECODER = json.JSONDecoder(parse_constant=lambda _: None, parse_float=lambda it: clean(float(it)))
_CONTENT = re.compile(r"[^\s,\ufeff\x1a\x1e]")
_AFTER_SCALAR = re.compile(r"[ \t]*([,\]\n]|$)")
_UNDECODED = re.compile("[\udc80-\udcff]")
_NOT_UTF8 = "the text is not UTF-8. Save the file as UTF-8."
PLAIN_TEXT = "the line is plain text, not JSON."
_PREFIXED = "the line has other text before its JSON. Remove that text."
_RECORD_FIELD = re.compile(
    r'"(event_type|tool_name|tool_calls|(span|trace)_?[iI]d|resourceSpans)":'
)
_CUT_OFF = "the JSON is cut off before its end."


class Record(NamedTuple):
    """One JSON value and the line on which it starts, or the `fault` that kept it unread."""

    value: Any
    line: int
    fault: str | None = None


def read_records(path: str | PathLike[str]) -> Iterator[Record]:
    """The values of a JSON, JSONL or concatenated-JSON file, which may be gzipped.

    A top-level array gives its items. A fault costs only the record that it is in.
    """
    return (record for record, _ in scan(Path(path)))


def scan(path: Path, unwanted: Container[int] = ()) -> Iterator[tuple[Record, int | None]]:
    """Each record, with the number of the top-level array that holds it, if one does.

    Once an array's number is in `unwanted`, the rest of it is passed over.
    """
    try:
        yield from _Scanner(text_blocks(path)).records(unwanted)
    except OSError as error:
        raise InputError(f"the file cannot be read: {error.strerror or error}.", path) from None


class _Scanner:
    """A window on the text, which grows until it holds the value that it starts with."""

    def __init__(self, blocks: Iterator[str]) -> None:
        self.blocks = blocks
        self.text = ""
        self.at = 0
        self.line = 1
        self.stopped: str | None = None

    def records(self, unwanted: Container[int]) -> Iterator[tuple[Record, int | None]]:
        arrays, array, line = 0, None, 1
        inline = False  # Whether the array's last item is an object that began no line.
        while (gap := self._skip_to(_CONTENT)) is not None:
            if array and array in unwanted:
                self._skip_array()
                array = None
                continue
            char = self.text[self.at]
            _, newline, indent = gap.rpartition("\n")
            goes_on = char == "]" or (char != "[" and "," in gap)
            if array and inline and newline and not indent and not goes_on:
                yield Record(None, line, _CUT_OFF), array  # It was a line of JSONL.
                array = None
            line, inline = self.line, False
            if char == ("]" if array else "["):
                arrays += 1
                array = None if array else arrays
                self._move(self.at + 1)
                continue
            try:
                value = self._value()
            except InputError as error:
                yield Record(None, line, self.stopped or error.cause), array
                if self.stopped or (line == 1 and "\0" in self.text[:8]):
                    return
                array = array if newline else None
                self._skip_record(indent if array and not indent.strip() else "")
            else:
                inline = isinstance(value, dict) and not newline
                yield Record(value, line), array
        if self.stopped or array:
            yield Record(None, self.line if self.stopped else line, self.stopped or _CUT_OFF), array

    def _value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self.text, self.at)
            except json.JSONDecodeError as error:
                near_end = error.pos > len(self.text) - _LONGEST_TOKEN
                if (near_end or error.msg.startswith("Unterminated")) and self._grow():
                    continue
                raise InputError(self._describe(error)) from None
            except RecursionError:
                raise InputError(_limits.TOO_DEEP) from None
            except ValueError:
                raise InputError("a number has too many digits. Write it as text.") from None
            if not isinstance(value, dict | list):
                if end > len(self.text) - _LONGEST_TOKEN and self._grow():
                    continue
                if not _AFTER_SCALAR.match(self.text, end):
                    raise InputError(self._describe(json.JSONDecodeError("Extra text", "", 0)))
            if not self.text.isascii() and _UNDECODED.search(self.text, self.at, end):
                raise InputError(_NOT_UTF8)
            if _SURROGATE.search(self.text, self.at, end):
                value = clean(value)
            check_nesting(value)
            self._move(end)
            return value

    def _describe(self, error: json.JSONDecodeError) -> str:
        position = max(error.pos, self.at)
        rest = self.text[position : position + 200].partition("\n")[0]
        if position > self.at and (not rest.strip() or error.msg.startswith("Unterminated")):
            return _CUT_OFF
        if _UNDECODED.search(rest) or "\0" in rest:
            return _NOT_UTF8
        if self.text[self.at] not in "{[":
            return _PREFIXED if _RECORD_FIELD.search(rest) else PLAIN_TEXT
        lines = self.text.count("\n", self.at, position)
        column = position - max(self.at - 1, self.text.rfind("\n", self.at, position))
        place = f"character {column} of " + (f"line {self.line + lines}" if lines else "the record")
        reason = error.msg.removesuffix(" at")
        return f"not valid JSON: {reason[0].lower()}{reason[1:]} at {place}."

    def _grow(self) -> bool:
        """Drop what has been read, and read on. False at the end of the file."""
        size = len(self.text) - self.at
        if size > _limits.RECORD_SIZE:
            raise InputError(_limits.TOO_LARGE)
        # Each growth means parsing the value again, so a large one grows in few steps.
        wanted, blocks = min(7 * size, _limits.RECORD_SIZE - size), []
        try:
            for block in self.blocks:
                blocks.append(block)
                if (wanted := wanted - len(block)) < 0:
                    break
        except InputError as error:
            self.stopped = error.cause
        if blocks:
            self.text, self.at = "".join([self.text[self.at :], *blocks]), 0
        return bool(blocks)

    def _move(self, position: int) -> None:
        self.line += self.text.count("\n", self.at, position)
        self.at = position

    def _skip_to(self, pattern: re.Pattern[str], overlap: int = 0) -> str | None:
        """Move to the next match, and give the end of what lay before it."""
        gap = ""
        while True:
            match = None if self.text.isspace() else pattern.search(self.text, self.at)
            end = match.start() if match else max(self.at, len(self.text) - overlap)
            gap = (gap + self.text[max(self.at, end - 200) : end])[-200:]
            self._move(end)
            if match:
                return gap
            if not self._grow():
                self._move(len(self.text))
                return None

    def _skip_array(self) -> None:
        """The rest of an array is read far quicker as one value than item by item."""
        self.text, self.at = f"[{self.text[self.at :]}", 0
        try:
            self._value()
        except InputError:
            self._skip_record("")

    def _skip_record(self, indent: str) -> None:
        """Move past a broken record, to the next line that can start one at the same depth."""
        start = rf"\n({indent}[{{\[]|\])" if indent else r'\n[^\s}\]"]'
        self._skip_to(re.compile(start), overlap=len(indent) + 1)
