"""The records that make one trace, and the trace or the notice that comes of them."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pydantic import ValidationError

from judgekit.formats._draft import Draft
from judgekit.formats._events import from_events, is_whole
from judgekit.formats._history import conversations
from judgekit.formats._span import Span
from judgekit.formats._spans import from_spans
from judgekit.formats._tree import echoes, in_order
from judgekit.formats._unread import in_steps
from judgekit.formats._values import shape
from judgekit.schema import InputError, Notice, Trace

# Readers look before they leap. Should a shape still surprise one, it costs only that record.
SURPRISES = (AttributeError, LookupError, TypeError, ValueError, ArithmeticError, RecursionError)


class Place(NamedTuple):
    path: str | None
    line: int | None
    default_id: str

    def notice(self, cause: str, *, unreadable: bool = True) -> Notice:
        return Notice(cause=cause, path=self.path, line=self.line, unreadable=unreadable)


class Found(NamedTuple):
    trace: Trace
    place: Place


def attempt(build: Callable[[], Any], place: Place) -> Found | Notice:
    """The trace of the draft that `build` gives, or the reason why there is none."""
    try:
        trace = build().finish(place.default_id)
    except SURPRISES as error:
        return place.notice(cause_of(error))
    incomplete = list(dict.fromkeys([*trace.incomplete, *in_steps(trace)]))
    return Found(trace.model_copy(update={"incomplete": incomplete}), place)


def cause_of(error: Exception) -> str:
    if isinstance(error, InputError):
        return error.cause
    if isinstance(error, ValidationError):
        return _invalid(error)
    return f"a field has a shape that its format does not allow ({type(error).__name__})."


def _invalid(error: ValidationError) -> str:
    """As `describe_invalid`, but without the value, which may be a secret."""
    fault = error.errors()[0]
    name, rule = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "missing":
        return f"{name} is missing."
    if fault["type"] == "value_error":
        return f"{name}: {rule}" if name else rule
    return f"{name} is {shape(fault['input'])}: {rule[0].lower()}{rule[1:]}."


@dataclass
class Group:
    build: Callable[[list[Any]], Draft]
    key: Hashable
    place: Place
    array: int | None
    values: list[Any] = field(default_factory=list)
    ordinal: float | None = None
    is_whole: bool = False
    lost: str | None = None
    """A record that was not read, and may be one of these."""

    def finish(self) -> Found | Notice:
        return attempt(self._draft, self.place)

    def _draft(self) -> Draft:
        draft = self.build(self.values)
        if self.lost and not (
            self.is_whole or (self.build is from_events and is_whole(self.values))
        ):
            draft.lacks(f"{self.lost} was not read, and may hold a tool call of this trace.")
        return draft

    @property
    def lone_call(self) -> Span | None:
        """A model call with nothing around it, which only its history links to others."""
        if self.build is not from_spans or isinstance(self.key, tuple):
            return None
        roots = [span for span in self.values if span.parent_id is None]
        only_models = all(span.kind == "model" for span in self.values)
        return roots[0] if only_models and len(roots) == 1 else None

    @property
    def is_idle(self) -> bool:
        """Spans of the application's other work, such as a health check."""
        return self.build is from_spans and all(
            span.kind == "other" and span.output is None and not (span.error or span.unread)
            for span in self.values
        )

    @property
    def lacks_root(self) -> bool:
        if self.build is not from_spans:
            return False
        return all(span.parent_id or span.kind in ("header", "note") for span in self.values)


def linked(groups: list[Group]) -> Iterator[Group]:
    """The groups, with the lone model calls of each conversation made into one."""
    calls = [group.lone_call for group in groups]
    lone = {call: group for call, group in zip(calls, groups, strict=True) if call}
    ordered = in_order(list(lone))
    doubles = set(echoes(ordered))
    chains = {it[0]: it for it in conversations(call for call in ordered if call not in doubles)}
    for call, group in zip(calls, groups, strict=True):
        if call is None:
            yield group
        elif call in chains:
            yield replace(group, values=[span for it in chains[call] for span in lone[it].values])
