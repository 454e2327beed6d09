"""From the records of one file, or of one list in memory, to traces and notices."""

from collections.abc import Hashable, Iterator
from typing import Any

from judgekit.formats import _limits
from judgekit.formats._conversation import from_messages
from judgekit.formats._fields import CASE_FIELDS
from judgekit.formats._groups import SURPRISES, Found, Group, Place, attempt, cause_of, linked
from judgekit.formats._layouts import Layout, layouts_of
from judgekit.formats._piece import Piece
from judgekit.formats._records import PLAIN_TEXT, Record
from judgekit.formats._spans import from_spans
from judgekit.formats._unread import in_fields, in_unknown
from judgekit.formats._values import Json, first, mapping, shape
from judgekit.schema import InputError, Notice, shorten


class Assembly:
    """Self-contained traces come out of `read` at once; the others wait for `close`."""

    def __init__(
        self, path: str | None, name: str, format: str | None, rootless: dict[Hashable, Group]
    ) -> None:
        self.path, self.name, self.format = path, name, format
        self._rootless = rootless
        """Span trees, shared by all files, whose rest may be in the next file or page."""
        self.recognised = False
        self.only_cases = True
        """So far, every record looks like a case or a label."""
        self._layouts = layouts_of(format)
        self.overlong: set[int] = set()
        """Arrays that are one trace and past the limit, so that their rest need not be read."""
        self.is_console = False
        """Plain text between the records is what a program printed."""
        self._lost: dict[int | None, str] = {}
        """The first unread record that may hold a call: of each array, and of all under `None`."""
        self._count = 0
        self._open: dict[Hashable, Group] = {}
        self._groups: list[Group] = []

    def place(self, line: int | None) -> Place:
        """The place of the next trace. Its number is its line in a file of one trace a line."""
        self._count += 1
        return Place(self.path, line, f"{self.name}-{self._count}")

    def pass_over(self) -> None:
        """Count a record whose trace is read from another file."""
        self.recognised = True
        self._count += 1

    def read(self, record: Record, array: int | None = None) -> Iterator[Found | Notice]:
        value, line = record.value, record.line or None
        if self._groups and self._groups[-1].array not in (None, array):
            yield from self.close()  # A list of messages or steps ends with its array.
        if record.fault:
            self.only_cases = False
            if not (self.is_console and record.fault == PLAIN_TEXT):
                self.lose(line, array)
            yield self._broken(record, array)
        elif isinstance(value, list):
            yield from self._read_list(value, record.line)
        elif layout := self._layout_of(mapping(value)):
            self.recognised = True
            try:
                for item in layout.read(value):
                    yield from self._take(item, line, array)
            except SURPRISES as error:
                self.lose(line, array)
                yield self.place(line).notice(cause_of(error))
        else:
            self.only_cases &= _is_case_or_label(value)
            if _may_hold_call(value):
                self.lose(line, array)
            yield self.place(line).notice(self._unknown(value))

    def lose(self, line: int | None, array: int | None) -> None:
        """Note a record that was not read. It may be part of any trace that spans records."""
        lost = f"line {line} of its file" if line else "a record"
        if not self._lost:
            for group in self._rootless.values():
                group.lost = group.lost or "a record of a later file"
        self._lost.setdefault(None, lost)
        self._lost.setdefault(array, lost)

    def close(self) -> Iterator[Found | Notice]:
        groups, self._groups, self._open = self._groups, [], {}
        if self.recognised and not self._count and not groups:
            yield self.place(None).notice("there is nothing to judge: the records hold no spans.")
        for group in groups:
            group.lost = group.lost or self._lost.get(group.array)
        idle = [group for group in groups if group.is_idle and not group.lacks_root]
        if 0 < len(idle) < len(groups):
            cause = f"span trees with no model, tool or agent in them are passed over: {len(idle)}."
            yield idle[0].place.notice(cause, unreadable=False)
            groups = [group for group in groups if not group.is_idle or group.lacks_root]
        for group in linked(groups):
            if group.lacks_root:
                self._rootless[group.key] = group
            else:
                yield group.finish()

    def _layout_of(self, record: Json) -> Layout | None:
        # Messages come last among the layouts, but within a list of them they are the likeliest.
        in_list = "role" in record and (from_messages, None) in self._open
        layouts = reversed(self._layouts) if in_list else self._layouts
        return next((it for it in layouts if it.recognises(record)), None)

    def _read_list(self, values: list[Any], line: int) -> Iterator[Found | Notice]:
        if not values:
            yield self.place(line or None).notice("there is nothing to judge: the list is empty.")
        array = -self._count - 1
        for value in values:
            yield from self.read(Record(value, line), array)
            if array in self.overlong:
                break
        if self._groups and self._groups[-1].array == array:
            yield from self.close()

    def _take(self, item: Any, line: int | None, array: int | None) -> Iterator[Found | Notice]:
        if isinstance(item, InputError):
            yield self.place(line).notice(item.cause)
        elif isinstance(item, Piece):
            key = (item.build, item.key)
            group = self._open.get(key)
            if group is None or _starts_again(group.ordinal, item.ordinal):
                scope = array if item.key is None else None
                group = self._rootless.pop(item.key, None) if item.build is from_spans else None
                group = group or Group(item.build, item.key, self.place(line), scope)
                self._open[key] = group
                self._groups.append(group)
            group.values.append(item.value)
            group.ordinal, group.is_whole = item.ordinal, item.is_whole
            if array and key == (from_messages, None) and len(group.values) > _limits.MESSAGES:
                self.overlong.add(array)
        else:
            yield attempt(lambda: item, self.place(line))

    def _broken(self, record: Record, array: int | None) -> Notice:
        """A list of messages is one record, so a fault in it leaves no half of a conversation."""
        group = self._open.get((from_messages, None))
        if group and array and group.array == array:
            self._groups.remove(self._open.pop((from_messages, None)))
            return group.place._replace(line=record.line or None).notice(str(record.fault))
        return self.place(record.line or None).notice(str(record.fault))

    def _unknown(self, value: Any) -> str:
        if not isinstance(value, dict):
            return f"the record is {shape(value)}, where a JSON object is needed."
        fields = shorten(", ".join(value), 80) or "none"
        if self.format:
            return f"the record is not in the {self.format} format. Its fields: {fields}."
        return f'the record has no "messages" or "steps" in a known format. Its fields: {fields}.'


def _starts_again(before: float | None, now: float | None) -> bool:
    return before is not None and now is not None and now <= min(before, 1)


def _may_hold_call(value: Any) -> bool:
    if not isinstance(value, dict):
        return isinstance(value, str)  # As a record is that was encoded twice.
    kind = first(value, "type", "kind", "event", "role") or "record"
    return bool(in_unknown(value, "record", kind) or in_fields(value))


def _is_case_or_label(value: Any) -> bool:
    keys = mapping(value).keys()
    if keys & {"messages", "steps", "final_answer"}:
        return False
    keyed = "trace_id" in keys or ("task_id" in keys and "id" not in keys)
    return keyed or bool(keys & {*CASE_FIELDS, "sample_score"})
