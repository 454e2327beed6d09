"""Each model call is sent the whole conversation again. This tells what is new in it."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

from judgekit.formats._content import Part
from judgekit.formats._draft import read_arguments
from judgekit.formats._messages import Message
from judgekit.formats._span import Span
from judgekit.formats._values import as_key


def _mark(role: str, part: Part) -> Hashable:
    """What stays the same when a part is sent again."""
    if part.kind == "call":
        return "call", part.tool, as_key(read_arguments(part.value) or {})
    if part.kind == "result":
        return "result", part.call_id or as_key(part.value)
    return role if role in ("user", "system") else part.kind, "".join(part.value.split())


class History:
    """Parts are counted, not merely remembered: a retry, or a second "yes", is a new part."""

    def __init__(self) -> None:
        self._seen: Counter[Hashable] = Counter()
        self._call_ids: set[str] = set()
        self._followed: set[Hashable] = set()
        self._replies = 0

    def news(self, span: Span) -> Iterator[tuple[int, Message]]:
        """The messages sent to this call that no earlier call saw, each with its position."""
        counts: Counter[Hashable] = Counter()
        turns = [at for at, message in enumerate(span.history) if message.role == "assistant"]
        latest = None
        if turns and (last := span.history[turns[-1]].parts):
            latest = last[-1].call_id, _mark("assistant", last[-1])
        for at, message in enumerate(span.history):
            parts = []
            for part in message.parts:
                mark = _mark(message.role, part)
                counts[mark] += 1
                new = counts[mark] > self._seen[mark]
                if part.kind == "call":
                    new = new and part.call_id not in self._call_ids
                elif message.role != "system" and (span.continues or (latest and at > turns[-1])):
                    # What follows the latest reply is new even if the history was trimmed.
                    follows = span.continues and (span.continues, self._replies), latest, mark
                    new = new or follows not in self._followed
                    self._followed.add(follows)
                if new:
                    parts.append(part)
            if parts:
                yield at, replace(message, parts=parts)
        self._seen |= counts
        self._note_ids(span.history)

    def note(self, replies: list[Message]) -> None:
        self._replies += bool(replies)
        self._seen.update(_mark("assistant", part) for reply in replies for part in reply.parts)
        self._note_ids(replies)

    def _note_ids(self, messages: list[Message]) -> None:
        parts = (part for message in messages for part in message.parts if part.kind == "call")
        self._call_ids.update(part.call_id for part in parts if part.call_id)


def conversations(calls: Iterable[Span]) -> list[list[Span]]:
    """Model calls that nothing else links, grouped by whose history each one continues."""
    chains: list[list[Span]] = []
    tips: dict[Hashable, list[list[Span]]] = {}
    ends: dict[int, list[Hashable]] = {}
    for call in calls:
        sent = _prefixes(call.history, 0)
        call_ids = _call_ids(call.history)
        # Its response, its whole history, or, where that was trimmed, the last tool call in it.
        keys = [("response", call.continues), *reversed(sent), *call_ids[-1:]]
        chain = next((tips[key][0] for key in keys if tips.get(key)), None)
        if chain is None:
            chains.append(chain := [])
        for key in ends.get(id(chain), []):
            tips[key] = [other for other in tips[key] if other is not chain]
        chain.append(call)
        ending: list[Hashable] = [*(sent + _prefixes(call.replies, sent[-1] if sent else 0))[-1:]]
        ending += _call_ids(call.replies)
        ending += [("response", call.response_id)] if call.response_id else []
        ends[id(chain)] = ending
        for key in ending:
            tips.setdefault(key, []).append(chain)
    return chains


def _prefixes(messages: list[Message], state: int) -> list[int]:
    """A hash of the conversation so far, after each message that adds to it."""
    states = []
    for message in messages:
        parts = [part for part in message.parts if part.kind != "thought"]
        if parts and message.role != "system":
            for part in sorted(parts, key=lambda part: part.kind == "call"):
                state = hash((state, part.call_id, _mark(message.role, part)))
            states.append(state)
    return states


def _call_ids(messages: list[Message]) -> list[Hashable]:
    return [
        (part.call_id, _mark("assistant", part))
        for message in messages
        for part in message.parts
        if part.kind == "call" and part.call_id
    ]
