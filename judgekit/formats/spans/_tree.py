"""The span that all tracers are read into, and how spans relate: order, parents and history."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from judgekit.formats._builder import read_arguments
from judgekit.formats._unread import UnreadCall
from judgekit.formats._values import Json, as_dict, as_key, as_name, first, non_empty, parsed
from judgekit.formats.chat._content import Part, text_of
from judgekit.formats.chat._messages import Message

SpanKind = Literal["model", "tool", "retrieval", "agent", "other", "header", "note", "summary"]
"""A `header` describes the trace as a whole. A `note` holds messages for the span with its id.
A `summary` repeats what other spans hold.
"""
COMMON_KINDS: dict[str, SpanKind] = {"tool": "tool", "retriever": "retrieval", "agent": "agent"}
_EARLIEST = datetime.min.replace(tzinfo=UTC)


class Page(NamedTuple):
    """The page of an API that a span came in, with the times of its first and its last span."""

    has_next: bool
    number: float | None
    first: tuple[datetime | None, datetime | None]
    last: tuple[datetime | None, datetime | None]


@dataclass(eq=False)
class Span:
    kind: SpanKind
    trace_id: str | None = None
    id: str | None = None
    parent_id: str | None = None
    name: str | None = None
    start: datetime | None = None
    end: datetime | None = None
    error: str | None = None
    agent: str | None = None
    input: Any = None
    output: Any = None
    call_id: str | None = None
    history: list[Message] = field(default_factory=list)
    """What a model was sent."""
    replies: list[Message] = field(default_factory=list)
    instructions: str | None = None
    usage: Json = field(default_factory=dict)
    cost: float | None = None
    """In dollars, as the platform priced it."""
    tools: list[Json] = field(default_factory=list)
    model: str | None = None
    settings: Json = field(default_factory=dict)
    response_id: str | None = None
    continues: str | None = None
    """The earlier response whose history the provider kept, so that `history` is all new."""
    fields: Json = field(default_factory=dict)
    """Fields of the trace that this span gives."""
    unread: list[UnreadCall] = field(default_factory=list)
    is_answered: bool = False
    """The model's response was recorded, even if it was empty."""
    hint: str = ""
    """How to make this tracer record messages."""
    page: Page | None = None

    @property
    def is_other_work(self) -> bool:
        """Whether nothing in it shows an agent at work."""
        has_messages = self.kind == "note" and (self.history or self.replies)
        is_plain = self.kind in ("other", "note") and self.output is None
        return is_plain and not (self.error or self.unread or has_messages)

    def fill(self, **values: Any) -> None:
        """Set those attributes that have no value yet."""
        for name, value in values.items():
            if getattr(self, name) in (None, "", [], {}) and value is not None:
                setattr(self, name, value)


def ids_in(metadata: Json) -> Json:
    """The task, trial and thread that an application put in a span's metadata."""
    return non_empty(
        task_id=as_name(metadata.get("task_id")),
        trial=as_name(first(metadata, "trial", "trial_id")),
        thread_id=as_name(first(metadata, "thread_id", "session_id", "conversation_id")),
    )


@dataclass(frozen=True)
class Ancestry:
    """What a span inherits from those above it."""

    agent: str | None = None
    tool: Span | None = None
    """The tool call within which it ran, as a sub-agent does."""
    model: Span | None = None
    """The model call that wraps it, where two tracers recorded one call."""
    depth: int = 0


def in_order(spans: list[Span]) -> list[Span]:
    """One span for each id, by starting time. Of two at one time, the model's came first."""
    merged: dict[object, Span] = {}
    for span in spans:
        if span.kind != "note":
            known = merged.setdefault(span.id or span, span)
            known.fill(**vars(span))
    # A tracer may write the same messages both on the span and in a log record.
    recorded = {span: (bool(span.history), bool(span.replies)) for span in merged.values()}
    notes = (span for span in spans if span.kind == "note")
    # A record that is in two files counts once.
    for note in {
        (it.id, it.start or it, repr((it.history, it.replies))): it for it in notes
    }.values():
        if owner := merged.get(note.id):
            owner.history += [] if recorded[owner][0] else note.history
            owner.replies += [] if recorded[owner][1] else note.replies
            owner.fill(instructions=note.instructions, tools=note.tools)
    ordered = list(merged.values())
    if any(span.start is None or span.id is None for span in ordered if span.kind != "header"):
        return ordered
    return sorted(
        ordered, key=lambda span: (span.start or _EARLIEST, span.kind != "model", len(span.history))
    )


def ancestries(spans: list[Span]) -> dict[Span, Ancestry]:
    by_id = {span.id: span for span in spans if span.id}
    found: dict[Span, Ancestry] = {}
    for span in spans:
        chain: dict[Span, None] = {}
        above: Span | None = span
        while above is not None and above not in found and above not in chain:
            chain[above] = None
            above = by_id.get(above.parent_id or "")
        for below in reversed(chain):
            context = _child_ancestry(above, found[above]) if above in found else Ancestry()
            named = below.agent or (below.name if below.kind == "agent" else None)
            found[below] = replace(context, agent=named or context.agent)
            above = below
    return found


def link_sub_agents(spans: list[Span]) -> None:
    """Some tracers put a sub-agent beside the agent that called it, and not under the call.

    It ran within a call if their times say so, and its task or its answer is also the call's.
    """
    context = ancestries(spans)
    tools: dict[str, list[Span]] = {}
    for tool in (span for span in spans if span.kind == "tool"):
        for value in (*as_dict(parsed(tool.input)).values(), tool.input, tool.output):
            if isinstance(value, str):
                tools.setdefault(value.strip(), []).append(tool)
    agents = {it.id: it for it in spans if it.kind == "agent" and not context[it].tool}
    for span in spans:
        if span.kind != "model" or not (agent := agents.get(span.parent_id)):
            continue
        said = [it for it in span.history if it.role == "user"][:1] + span.replies
        matches = (it for one in said for it in tools.get((text_of(one.parts) or "").strip(), []))
        for tool in matches:
            if context[tool].agent != context[agent].agent and _is_within(agent, tool):
                agent.parent_id = tool.id
                del agents[agent.id]
                break


def _is_within(inner: Span, outer: Span) -> bool:
    if not (inner.start and inner.end and outer.start and outer.end):
        return False
    return outer.start <= inner.start and inner.end <= outer.end


def _child_ancestry(parent: Span, context: Ancestry) -> Ancestry:
    if parent.kind == "tool":
        return Ancestry(context.agent, parent, None, context.depth + 1)
    model = parent if parent.kind == "model" else context.model
    return Ancestry(context.agent, context.tool, model, context.depth + 1)


def _completeness(span: Span) -> tuple[bool, bool]:
    return bool(span.replies), bool(span.history)


def empty_duplicates(spans: list[Span]) -> Iterator[Span]:
    """A provider's SDK may add a span without messages beside a tracer's, for the same call."""
    latest: dict[str | None, Span] = {}
    for span in spans:
        if span.kind != "model" or not (span.start and span.end):
            continue
        if span.history or span.replies:
            latest[span.parent_id] = span
            continue
        full = latest.get(span.parent_id)
        is_same_response = full and span.response_id in (None, full.response_id)
        if is_same_response and full and full.end and span.end <= full.end:
            full.fill(usage=span.usage)
            yield span


def distinct_calls(spans: list[Span], context: dict[Span, Ancestry]) -> list[Span]:
    """The model and tool calls, each once, though a framework and its client both traced it."""
    duplicates = set(empty_duplicates(spans))
    for span in spans:
        wrapper, tool = context[span].model, context[span].tool
        if span.kind == "model" and wrapper:
            inner_is_bare = _completeness(span) < _completeness(wrapper)
            duplicates.add(span if inner_is_bare else wrapper)
            if inner_is_bare:
                wrapper.fill(usage=span.usage)
        elif span.kind == "tool" and tool and (span.name, span.parent_id) == (tool.name, tool.id):
            tool.fill(input=span.input, output=span.output, error=span.error)
            duplicates.add(span)
        elif span.kind == "retrieval" and tool:
            duplicates.add(span)
    kinds = ("model", "tool", "retrieval")
    return [span for span in spans if span.kind in kinds and span not in duplicates]


class SeenMessages:
    """Finds what is new in the history that each model call is sent again.

    Parts are counted, because a retry or a second "yes" is a new part.
    """

    def __init__(self) -> None:
        self._seen: Counter[Hashable] = Counter()
        self._call_ids: set[str] = set()
        self._followed: set[Hashable] = set()
        self._replies = 0

    def new_messages(self, span: Span) -> Iterator[tuple[int, Message]]:
        """The messages sent to this call that no earlier call saw, each with its position."""
        counts: Counter[Hashable] = Counter()
        turns = [at for at, message in enumerate(span.history) if message.role == "assistant"]
        latest = None
        if turns and (last := span.history[turns[-1]].parts):
            latest = last[-1].call_id, _fingerprint("assistant", last[-1])
        for at, message in enumerate(span.history):
            parts = []
            for part in message.parts:
                fingerprint = _fingerprint(message.role, part)
                counts[fingerprint] += 1
                new = counts[fingerprint] > self._seen[fingerprint]
                if part.kind == "call":
                    new = new and part.call_id not in self._call_ids
                elif message.role != "system" and (span.continues or (latest and at > turns[-1])):
                    # What follows the latest reply is new even if the history was trimmed.
                    follows = (
                        span.continues and (span.continues, self._replies),
                        latest,
                        fingerprint,
                    )
                    new = new or follows not in self._followed
                    self._followed.add(follows)
                if new:
                    parts.append(part)
            if parts:
                yield at, replace(message, parts=parts)
        self._seen |= counts
        self._note_ids(span.history)

    def add_replies(self, replies: list[Message]) -> None:
        self._replies += bool(replies)
        self._seen.update(
            _fingerprint("assistant", part) for reply in replies for part in reply.parts
        )
        self._note_ids(replies)

    def _note_ids(self, messages: list[Message]) -> None:
        parts = (part for message in messages for part in message.parts if part.kind == "call")
        self._call_ids.update(part.call_id for part in parts if part.call_id)


def conversations(calls: Iterable[Span]) -> list[list[Span]]:
    """Model calls that nothing else links, grouped by whose history each one continues."""
    chains: list[list[Span]] = []
    open_chains: dict[Hashable, list[list[Span]]] = {}
    ends: dict[int, list[Hashable]] = {}
    for call in calls:
        sent = _prefixes(call.history, 0)
        call_ids = _call_ids(call.history)
        # Its response, its whole history, or, where that was trimmed, the last tool call in it.
        keys = [("response", call.continues), *reversed(sent), *call_ids[-1:]]
        chain = next((open_chains[key][0] for key in keys if open_chains.get(key)), None)
        if chain is None:
            chains.append(chain := [])
        for key in ends.get(id(chain), []):
            open_chains[key] = [other for other in open_chains[key] if other is not chain]
        chain.append(call)
        ending: list[Hashable] = [*(sent + _prefixes(call.replies, sent[-1] if sent else 0))[-1:]]
        ending += _call_ids(call.replies)
        ending += [("response", call.response_id)] if call.response_id else []
        ends[id(chain)] = ending
        for key in ending:
            open_chains.setdefault(key, []).append(chain)
    return chains


def _fingerprint(role: str, part: Part) -> Hashable:
    """What stays the same when a part is sent again."""
    if part.kind == "call":
        return "call", part.tool, as_key(read_arguments(part.value) or {})
    if part.kind == "result":
        return "result", part.call_id or as_key(part.value)
    return role if role in ("user", "system") else part.kind, "".join(part.value.split())


def _prefixes(messages: list[Message], state: int) -> list[int]:
    """A hash of the conversation so far, after each message that adds to it."""
    states = []
    for message in messages:
        parts = [part for part in message.parts if part.kind != "thought"]
        if parts and message.role != "system":
            for part in sorted(parts, key=lambda part: part.kind == "call"):
                state = hash((state, part.call_id, _fingerprint(message.role, part)))
            states.append(state)
    return states


def _call_ids(messages: list[Message]) -> list[Hashable]:
    return [
        (part.call_id, _fingerprint("assistant", part))
        for message in messages
        for part in message.parts
        if part.kind == "call" and part.call_id
    ]
