"""Turns the records of one file, or of one list in memory, into traces and notices.

Most records are a whole trace. Spans, events and single messages are fragments, which are grouped
and built into a trace when the file ends. What may go on in another file waits for it.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NamedTuple

from pydantic import ValidationError

from judgekit.formats._builder import MAX_MESSAGES, Fragment, TraceBuilder
from judgekit.formats._fields import CASE_FIELDS
from judgekit.formats._records import PLAIN_TEXT, Record
from judgekit.formats._registry import Format, formats_named
from judgekit.formats._unread import calls_in_fields, calls_in_unknown, incomplete_reasons
from judgekit.formats._values import Json, as_dict, first, parsed, type_name
from judgekit.formats.chat._conversation import from_messages
from judgekit.formats.coding._mini_swe_agent import from_bare_list
from judgekit.formats.logs._atif import is_atif, read_atif
from judgekit.formats.logs._atif_files import SplitRuns
from judgekit.formats.logs._plain import from_events, is_whole
from judgekit.formats.spans._exports import may_be_cut
from judgekit.formats.spans._steps import from_spans
from judgekit.formats.spans._tree import Span, conversations, empty_duplicates, in_order
from judgekit.schema import InputError, Notice, Trace, shorten

# Readers check the shapes of fields. If one still fails, that costs only its record.
_READ_ERRORS = (AttributeError, LookupError, TypeError, ValueError, ArithmeticError, RecursionError)


class Location(NamedTuple):
    path: str | None
    line: int | None
    default_id: str

    def notice(self, cause: str, *, unreadable: bool = True) -> Notice:
        return Notice(cause=cause, path=self.path, line=self.line, unreadable=unreadable)


class LoadedTrace(NamedTuple):
    trace: Trace
    location: Location


Loaded = LoadedTrace | Notice


@dataclass
class FragmentGroup:
    """The fragments of one trace."""

    build: Callable[[list[Any]], TraceBuilder]
    key: Hashable
    location: Location
    array: int | None
    values: list[Any] = field(default_factory=list)
    ordinal: float | None = None
    is_whole: bool = False
    lost: str | None = None
    """A record that was not read, and may be one of these."""

    def finish(self) -> Loaded:
        return build_trace(self._build, self.location)

    def _build(self) -> TraceBuilder:
        builder = (from_bare_list if self.build is from_messages else self.build)(self.values)
        if self.lost and not (
            self.is_whole or (self.build is from_events and is_whole(self.values))
        ):
            reason = f"{self.lost} was not read, and may hold a tool call of this trace."
            builder.mark_incomplete(reason)
        return builder

    @property
    def single_model_call(self) -> Span | None:
        """A model call with nothing around it, which only its history links to others."""
        if self.build is not from_spans or isinstance(self.key, tuple):
            return None
        roots: list[Span] = [
            span for span in self.values if not span.parent_id and span.kind != "note"
        ]
        only_models = all(span.kind in ("model", "note") for span in self.values)
        if not only_models or len(roots) != 1:
            return None
        in_order(self.values)  # It gives the span the messages of its log records.
        return roots[0]

    @property
    def is_unrelated(self) -> bool:
        """Spans of the application's other work, such as a health check."""
        return self.build is from_spans and all(span.is_other_work for span in self.values)

    @property
    def lacks_root(self) -> bool:
        return self.build is from_spans and all(
            span.parent_id or span.kind in ("header", "note") for span in self.values
        )

    @property
    def can_be_split(self) -> bool:
        """Spans that came one by one, so that others of their tree may be in another file."""
        return self.build is from_spans and not self.is_whole and isinstance(self.key, str)


class OpenTraces:
    """What all the files of a source share: the traces whose rest may be in another file."""

    def __init__(self, split_trees: Callable[[], set[Hashable]] | None) -> None:
        """Without `split_trees`, this is the first pass, which only fills `without_root`."""
        self.split_trees = cache(split_trees) if split_trees else None
        self.without_root: set[Hashable] = set()
        self.groups: dict[Hashable, FragmentGroup] = {}
        self.finished: set[Hashable] = set()
        """The ids of the span trees that were taken as whole."""
        self.trajectories: SplitRuns[Location] = SplitRuns()

    def may_go_on(self, group: FragmentGroup) -> bool:
        """Whether its root, its log records, more spans or its next page may be in another file."""
        if not group.can_be_split:
            return False
        if group.lacks_root or group.key in self.groups or any(span.page for span in group.values):
            return True
        in_file = group.key and group.location.path
        return bool(in_file and self.split_trees and group.key in self.split_trees())

    def joined_trajectories(self) -> Iterator[Loaded]:
        for record, location in self.trajectories.take():
            yield build_trace(partial(next, read_atif(record)), location)

    def close(self) -> Iterator[Loaded]:
        yield from self.joined_trajectories()
        groups = []
        pages = {span.page for it in self.groups.values() for span in it.values if span.page}
        for key, group in self.groups.items():
            if key in self.finished:
                if all(span.kind == "note" and not span.unread for span in group.values):
                    continue  # Their spans held the messages too.
                if group.lacks_root:
                    group.lost = "a part in an earlier file"
            elif may_be_cut(group.values, pages):
                group.lost = "the export's next page, or an earlier one,"
            groups.append(group)
        yield from _finish(groups, has_others=bool(self.finished))


class TraceAssembler:
    """Self-contained traces come out of `read` at once; the others wait for `close`."""

    def __init__(
        self,
        path: str | None,
        name: str,
        format: str | None,
        shared: OpenTraces,
    ) -> None:
        self.path, self.name, self.format = path, name, format
        self._shared = shared
        self.recognised = False
        self.only_cases = True
        """So far, every record looks like a case or a label."""
        self._formats = formats_named(format)
        self._session: Format | None = None
        """The last format seen whose records depend on those before them."""
        self.overlong: set[int] = set()
        """Arrays that are one trace and past the limit, so that their rest need not be read."""
        self.is_console = False
        """Plain text between the records is what a program printed."""
        self._lost: dict[int | None, str] = {}
        """The first unread record that may hold a call: of each array, and of all under `None`."""
        self._count = 0
        self._open: dict[Hashable, FragmentGroup] = {}
        self._groups: list[FragmentGroup] = []

    def location(self, line: int | None) -> Location:
        """The location of the next trace. Its number is its line in a file of one trace a line."""
        self._count += 1
        return Location(self.path, line, f"{self.name}-{self._count}")

    def notice(self, cause: str, line: int | None = None, *, unreadable: bool = True) -> Notice:
        """A notice about the file, and not about one of its traces."""
        return Notice(cause=cause, path=self.path, line=line, unreadable=unreadable)

    def skip(self) -> None:
        """Count a record whose trace is read from another file."""
        self.recognised = True
        self._count += 1

    def read(self, record: Record, array: int | None = None) -> Iterator[Loaded]:
        value, line = parsed(record.value), record.line or None  # ADK once encoded its JSON twice.
        if self._groups and self._groups[-1].array not in (None, array):
            yield from self.close()  # A list of messages or steps ends with its array.
        if record.error:
            self.only_cases = False
            if not (self.is_console and record.error == PLAIN_TEXT):
                self.mark_lost(line, array)
            yield self._broken_record(record, array)
        elif isinstance(value, list):
            yield from self._read_list(value, record.line)
        elif format := self._format_of(as_dict(value)):
            self.recognised = True
            try:
                if (
                    is_atif(value)
                    and self.path
                    and self._shared.trajectories.is_part(self.path, value)
                ):
                    yield from self._hold(self.path, value, line)
                    return
                for item in format.read(value):
                    yield from self._add(item, line, array)
            except _READ_ERRORS as error:
                self.mark_lost(line, array)
                yield self._reject(line, _cause_of(error))
        else:
            self.only_cases &= _is_case_or_label(value)
            if _may_hold_call(value):
                self.mark_lost(line, array)
            yield self._reject(line, self._unknown_record(value))

    def mark_lost(self, line: int | None, array: int | None) -> None:
        """Note a record that was not read. It may be part of any trace that spans records."""
        lost = f"line {line} of its file" if line else "a record"
        if not self._lost:
            for group in self._shared.groups.values():
                group.lost = group.lost or "a record of a later file"
        self._lost.setdefault(None, lost)
        self._lost.setdefault(array, lost)

    def close(self) -> Iterator[Loaded]:
        groups, self._groups, self._open = self._groups, [], {}
        if self.recognised and not self._count and not groups:
            yield self._reject(None, "there is nothing to judge: the records hold no spans.")
        if self._shared.split_trees is None:
            parts = (it.key for it in groups if it.can_be_split and it.lacks_root)
            self._shared.without_root.update(parts)
            return
        whole = []
        for group in groups:
            group.lost = group.lost or self._lost.get(group.array)
            if not self._shared.may_go_on(group):
                whole.append(group)
            elif (known := self._shared.groups.setdefault(group.key, group)) is not group:
                known.values += group.values
        trees = (group for group in whole if group.build is from_spans and not group.is_unrelated)
        self._shared.finished.update(it.key for it in trees if isinstance(it.key, str))
        yield from _finish(whole, has_others=len(whole) < len(groups))

    def _hold(self, path: str, trajectory: Json, line: int | None) -> Iterator[Loaded]:
        if not self._shared.trajectories.is_nearby(path):
            yield from self._shared.joined_trajectories()
        self._shared.trajectories.add(path, trajectory, self.location(line))

    def _reject(self, line: int | None, cause: str) -> Notice:
        return self.location(line or None).notice(cause)

    def _format_of(self, record: Json) -> Format | None:
        # Messages come last among the formats, but within a list of them they are the likeliest.
        in_list = "role" in record and (from_messages, None) in self._open
        formats = reversed(self._formats) if in_list else self._formats
        found = next((it for it in formats if it.recognises(record)), None)
        if found and found.follows:
            self._session = found
        elif self._session and self._session.follows and self._session.follows(record):
            return self._session
        return found

    def _read_list(self, values: list[Any], line: int) -> Iterator[Loaded]:
        if not values:
            yield self._reject(line, "there is nothing to judge: the list is empty.")
        array = -self._count - 1
        for value in values:
            yield from self.read(Record(value, line), array)
            if array in self.overlong:
                break
        if self._groups and self._groups[-1].array == array:
            yield from self.close()

    def _add(self, item: Any, line: int | None, array: int | None) -> Iterator[Loaded]:
        if isinstance(item, InputError):
            yield self._reject(line, item.cause)
        elif isinstance(item, Fragment):
            key = (item.build, item.key)
            group = self._open.get(key)
            if group is None or _starts_again(group.ordinal, item.ordinal):
                scope = array if item.key is None else None
                group = (
                    self._shared.groups.pop(item.key, None) if item.build is from_spans else None
                )
                group = group or FragmentGroup(item.build, item.key, self.location(line), scope)
                self._open[key] = group
                self._groups.append(group)
            group.values.append(item.value)
            group.ordinal, group.is_whole = item.ordinal, item.is_whole
            if array and key == (from_messages, None) and len(group.values) > MAX_MESSAGES:
                self.overlong.add(array)
        else:
            yield build_trace(lambda: item, self.location(line))

    def _broken_record(self, record: Record, array: int | None) -> Notice:
        """A list of messages is one record, so an error in it drops the whole conversation."""
        group = self._open.get((from_messages, None))
        if group and array and group.array == array:
            self._groups.remove(self._open.pop((from_messages, None)))
            return group.location._replace(line=record.line or None).notice(str(record.error))
        return self._reject(record.line, str(record.error))

    def _unknown_record(self, value: Any) -> str:
        if not isinstance(value, dict):
            return f"the record is {type_name(value)}, where a JSON object is needed."
        fields = shorten(", ".join(value), 80) or "none"
        if self.format:
            return f"the record is not in the {self.format} format. Its fields: {fields}."
        return f'the record has no "messages" or "steps" in a known format. Its fields: {fields}.'


def build_trace(build: Callable[[], Any], location: Location) -> Loaded:
    """The trace of the builder that `build` gives, or the reason why there is none."""
    try:
        trace = build().finish(location.default_id)
    except _READ_ERRORS as error:
        return location.notice(_cause_of(error))
    incomplete = list(dict.fromkeys([*trace.incomplete, *incomplete_reasons(trace)]))
    if incomplete != trace.incomplete:
        trace = trace.model_copy(update={"incomplete": incomplete})
    return LoadedTrace(trace, location)


def _cause_of(error: Exception) -> str:
    if isinstance(error, InputError):
        return error.cause
    if not isinstance(error, ValidationError):
        return f"a field has a shape that its format does not allow ({type(error).__name__})."
    # The message leaves out the value, which may be a secret.
    detail = error.errors()[0]
    name, rule = ".".join(map(str, detail["loc"])), detail["msg"].removeprefix("Value error, ")
    if detail["type"] == "missing":
        return f"{name} is missing."
    if detail["type"] == "value_error":
        return f"{name}: {rule}" if name else rule
    return f"{name} is {type_name(detail['input'])}: {rule[0].lower()}{rule[1:]}."


def _finish(groups: list[FragmentGroup], has_others: bool) -> Iterator[Loaded]:
    other = [group for group in groups if group.is_unrelated]
    if other and (has_others or len(other) < len(groups)):
        cause = f"span trees with no model, tool or agent in them are skipped: {len(other)}."
        yield other[0].location.notice(cause, unreadable=False)
        groups = [group for group in groups if not group.is_unrelated]
    yield from (group.finish() for group in _link_model_calls(groups))


def _link_model_calls(groups: list[FragmentGroup]) -> Iterator[FragmentGroup]:
    """The groups, with the single model calls of each conversation made into one."""
    calls = [group.single_model_call for group in groups]
    single = {call: group for call, group in zip(calls, groups, strict=True) if call}
    ordered = in_order(list(single))
    duplicates = set(empty_duplicates(ordered))
    chains = {it[0]: it for it in conversations(call for call in ordered if call not in duplicates)}
    for call, group in zip(calls, groups, strict=True):
        if call is None:
            yield group
        elif call in chains:
            linked = [single[it] for it in chains[call]]
            lost = next((it.lost for it in linked if it.lost), None)
            yield replace(group, values=[span for it in linked for span in it.values], lost=lost)


def _starts_again(before: float | None, now: float | None) -> bool:
    return before is not None and now is not None and now <= min(before, 1)


def _may_hold_call(value: Any) -> bool:
    if not isinstance(value, dict):
        return isinstance(value, str)  # It may be a record that was encoded twice.
    kind = first(value, "type", "kind", "event", "role") or "record"
    return bool(calls_in_unknown(value, "record", kind) or calls_in_fields(value))


def _is_case_or_label(value: Any) -> bool:
    keys = as_dict(value).keys()
    if keys & {"messages", "steps", "final_answer"}:
        return False
    keyed = "trace_id" in keys or ("task_id" in keys and "id" not in keys)
    return keyed or bool(keys & {*CASE_FIELDS, "sample_score"})
