"""Model and tool spans tell of the same calls from two sides. This tells each call once."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

from judgekit.formats._content import Part, result_value
from judgekit.formats._draft import Draft, read_arguments, settle
from judgekit.formats._history import History
from judgekit.formats._messages import add_message
from judgekit.formats._span import Span
from judgekit.formats._tree import Context
from judgekit.formats._values import Json, as_key, elapsed, filled
from judgekit.formats._waiting import Waiting


class Story:
    def __init__(self) -> None:
        self.draft = Draft()
        self._histories: dict[Span | None, History] = defaultdict(History)
        self._instructions: set[str] = set()
        self._asked = Waiting()
        """Calls that a model made, and for which no tool span has come yet."""
        self._unasked = Waiting()
        """Tool spans for which no model span recorded the call."""
        self._answered: set[str | None] = set()
        self._bare: list[Json] = []
        """Calls whose tool span has no arguments."""

    def add_model(self, span: Span, context: Context) -> None:
        draft, history = self.draft, self._histories[context.tool]
        place: dict[str, Any] = {"agent": context.agent, "parent_id": span.parent_id}
        add = partial(add_message, draft, internal=bool(context.tool))
        if span.instructions and span.instructions not in self._instructions:
            self._instructions.add(span.instructions)
            draft.instruct(span.instructions, source_id=span.id, **place)
        for at, message in history.news(span):
            message = replace(message, parts=[it for it in message.parts if not self._told(it)])
            # A sub-agent's task comes from the agent that called it, not from a user.
            if context.tool and message.role == "user":
                message.role = "system"
            own = place if context.tool or message.role == "assistant" else {}
            add(message, acting=span.history[at].has_call, source_id=span.id or str(at), **own)
        known = len(draft.steps)
        draft.turn += 1
        for at, reply in enumerate(span.replies):
            acting = any(it.has_call for it in span.replies[at + 1 :])
            step: dict[str, Any] = {"source_id": span.id or str(len(span.history) + at), **place}
            add(reply, acting=acting, started_at=span.start, **step)
        history.note(span.replies)
        self._answered -= {part.call_id for reply in span.replies for part in reply.parts}
        added = draft.steps[known:]
        if said := next((it for it in added if it["kind"] != "tool_call"), None):
            said["duration_seconds"] = elapsed(span.start, span.end)
        for call in (it for it in added if it["kind"] == "tool_call"):
            tool, call_id = call["tool"], call["call_id"]
            keys = [("id", call_id), _by_arguments(tool, call["arguments"]), ("tool", tool)]
            self._asked.add(call, draft.turn, *keys, ("id", call_id, tool))

    def _told(self, part: Part) -> bool:
        """Whether a tool span has given this part of the history already."""
        if part.kind == "call":
            by_id = [("id", part.call_id)] if part.call_id else []
            if call := self._unasked.take(*by_id, _by_arguments(part.tool, part.value)):
                call["call_id"] = call["call_id"] or part.call_id
                if call["arguments"] is None:
                    call["arguments"] = read_arguments(part.value) or {}
                self._answered.add(part.call_id)
                return True
            self._answered.discard(part.call_id)
        return part.kind == "result" and part.call_id in self._answered

    def add_tool(self, span: Span, context: Context) -> None:
        by_arguments = _by_arguments(span.name, span.input)
        keys: list[Hashable] = [by_arguments, ("tool", span.name)]
        if span.call_id:
            keys = [("id", span.call_id, span.name), ("id", span.call_id), ("id", None, span.name)]
        call = self._asked.take(*keys) if span.kind == "tool" else None
        was_asked = call is not None
        if call is None:
            call = self.draft.lone_call(span.name, span.input, span.call_id, agent=context.agent)
            call["stage"] = "gather" if span.kind == "retrieval" else None
            self._unasked.add(call, self.draft.turn, ("id", span.call_id), by_arguments)
        duration = elapsed(span.start, span.end)
        call |= filled(source_id=span.id, parent_id=span.parent_id, started_at=span.start)
        call |= filled(duration_seconds=duration)
        if call["arguments"] is None:
            call["arguments"] = read_arguments(span.input)
        if call["arguments"] is None and span.kind == "tool" and not was_asked:
            self._bare.append(call)
        if span.end or span.error or span.output is not None:
            settle(call, call.get("result", result_value(span.output)), span.error)

    def end(self) -> None:
        # pydantic-ai takes a structured answer through a tool that is never run.
        for step in self.draft.steps:
            if step.get("tool", "").startswith("final_result") and step["unfinished"]:
                self.draft.submit(step)
        self.draft.mark_lead_ins()
        calls = (call for call in self._bare if not call.get("tool", "").startswith("transfer_to_"))
        if any(call.get("arguments") is None for call in calls):
            self.draft.lacks("a tool's span was recorded without its arguments.")


def _by_arguments(tool: str | None, arguments: Any) -> Hashable:
    return "arguments", tool, as_key(read_arguments(arguments) or {})
