"""Builds a trace from its spans. All span formats share this."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any

from judgekit.formats._builder import (
    Fragment,
    PendingCalls,
    TraceBuilder,
    read_arguments,
    set_result,
)
from judgekit.formats._fields import total_usage
from judgekit.formats._unread import UnreadCall, calls_in_fields
from judgekit.formats._values import Json, as_key, as_list, elapsed, first, non_empty, parsed, text
from judgekit.formats.chat._content import Part, result_value, text_of
from judgekit.formats.chat._conversation import add_messages
from judgekit.formats.chat._messages import Message, add_message, is_message, read_message
from judgekit.formats.spans._smolagents import with_smolagents_calls
from judgekit.formats.spans._tree import (
    Ancestry,
    SeenMessages,
    Span,
    ancestries,
    distinct_calls,
    in_order,
    link_sub_agents,
)
from judgekit.schema import InputError

_TASK_FIELDS = ("input", "question", "query", "user_query", "prompt", "task", "message")
_ANSWER_FIELDS = ("output", "answer", "final_answer", "final_output", "response", "result")


def span_fragment(span: Span, is_whole: bool = False) -> Fragment:
    """What a reader yields for a span, so that it is grouped with the others of its trace."""
    return Fragment(from_spans, span.trace_id or "", span, is_whole=is_whole)


def from_spans(given: list[Span]) -> TraceBuilder:
    spans = with_smolagents_calls(in_order(given))
    link_sub_agents(spans)
    context = ancestries(spans)
    calls = distinct_calls(spans, context)
    outer = [span for span in spans if span.kind in ("agent", "other", "header")]
    outer = [span for span in outer if not context[span].tool]
    outer.sort(key=lambda span: context[span].depth)
    _mark_prompts(calls, outer, context)
    merger = _StepMerger()
    if not any(span.history for span in calls):
        _add_task(merger.builder, outer, whole=not calls)
    for span in calls:
        (merger.add_model if span.kind == "model" else merger.add_tool)(span, context[span])
    merger.end()
    builder = merger.builder
    for span in [*outer, *spans]:
        builder.fill(**({} if context[span].tool else span.fields))
    if not any(span.replies for span in calls) or not builder.steps:
        roots = [span for span in outer if span.kind == "agent" or not context[span].depth]
        builder.fill(final_answer=next(filter(None, map(_answer, roots)), None))
    _set_fields(builder, spans, calls, context)
    _require_content(builder, spans, calls)
    _collect_unread(builder, given, spans, calls)
    return builder


class _StepMerger:
    """Model spans and tool spans both record a tool call. This makes one step of each call."""

    def __init__(self) -> None:
        self.builder = TraceBuilder()
        self._histories: dict[Span | None, SeenMessages] = defaultdict(SeenMessages)
        self._instructions: set[str] = set()
        self._requested = PendingCalls()
        """Calls that a model made, and for which no tool span has come yet."""
        self._unrequested = PendingCalls()
        """Tool spans for which no model span recorded the call."""
        self._answered: set[str | None] = set()
        self._without_arguments: list[Json] = []
        """Calls whose tool span has no arguments."""

    def add_model(self, span: Span, context: Ancestry) -> None:
        builder, history = self.builder, self._histories[context.tool]
        common: dict[str, Any] = {"agent": context.agent, "parent_id": span.parent_id}
        add = partial(add_message, builder, internal=bool(context.tool))
        if span.instructions and span.instructions not in self._instructions:
            self._instructions.add(span.instructions)
            builder.add_system(span.instructions, source_id=span.id, **common)
        for at, message in history.new_messages(span):
            message = replace(message, parts=[it for it in message.parts if not self._is_known(it)])
            # A sub-agent's task comes from the agent that called it, not from a user.
            if context.tool and message.role == "user":
                message.role = "system"
            own = common if context.tool or message.role == "assistant" else {}
            add(message, acting=span.history[at].has_call, source_id=span.id or str(at), **own)
        known = len(builder.steps)
        builder.turn += 1
        for at, reply in enumerate(span.replies):
            acting = any(it.has_call for it in span.replies[at + 1 :])
            step: dict[str, Any] = {"source_id": span.id or str(len(span.history) + at), **common}
            add(reply, acting=acting, started_at=span.start, **step)
        history.add_replies(span.replies)
        self._answered -= {part.call_id for reply in span.replies for part in reply.parts}
        added = builder.steps[known:]
        if text_step := next((it for it in added if it["kind"] != "tool_call"), None):
            text_step["duration_seconds"] = elapsed(span.start, span.end)
        for call in (it for it in added if it["kind"] == "tool_call"):
            tool, call_id = call["tool"], call["call_id"]
            keys = [("id", call_id), ("id", call_id, tool), ("tool", tool)]
            same = _by_arguments(tool, call["arguments"])
            self._requested.add(call, builder.turn, *keys, same, ("id", call_id, same))

    def _is_known(self, part: Part) -> bool:
        """Whether a tool span has given this part of the history already."""
        if part.kind == "call":
            by_id = [("id", part.call_id)] if part.call_id else []
            if call := self._unrequested.take(*by_id, _by_arguments(part.tool, part.value)):
                call["call_id"] = call["call_id"] or part.call_id
                if call["arguments"] is None:
                    call["arguments"] = read_arguments(part.value) or {}
                self._answered.add(part.call_id)
                return True
            self._answered.discard(part.call_id)
        return part.kind == "result" and part.call_id in self._answered

    def add_tool(self, span: Span, context: Ancestry) -> None:
        by_arguments = _by_arguments(span.name, span.input)
        # Some tracers put the arguments under `input`.
        inner = _by_arguments(span.name, first(parsed(span.input), "input") or span.input)
        keys: list[Hashable] = [by_arguments, inner, ("tool", span.name)]
        if span.call_id:
            keys = [("id", span.call_id, span.name), ("id", span.call_id)]
            keys += [("id", None, by_arguments), ("id", None, span.name)]
        call = self._requested.take(*keys) if span.kind == "tool" else None
        was_requested = call is not None
        if call is None:
            call = self.builder.add_call_step(
                span.name, span.input, span.call_id, agent=context.agent
            )
            call["stage"] = "gather" if span.kind == "retrieval" else None
            self._unrequested.add(call, self.builder.turn, ("id", span.call_id), by_arguments)
        duration = elapsed(span.start, span.end)
        call |= non_empty(source_id=span.id, parent_id=span.parent_id, started_at=span.start)
        call |= non_empty(duration_seconds=duration)
        if call["arguments"] is None:
            call["arguments"] = read_arguments(span.input)
        if call["arguments"] is None and span.kind == "tool" and not was_requested:
            is_handoff = call["tool"].startswith("transfer_to_")
            self._without_arguments += [] if is_handoff else [call]
        if span.end or span.error or span.output is not None:
            set_result(call, call.get("result", result_value(span.output)), span.error)

    def end(self) -> None:
        # pydantic-ai takes a structured answer through a tool that is never run.
        for step in self.builder.steps:
            if step.get("tool", "").startswith("final_result") and step["unfinished"]:
                self.builder.convert_to_reply(step)
        self.builder.mark_text_before_calls()
        if any(call.get("arguments") is None for call in self._without_arguments):
            self.builder.mark_incomplete("a tool's span was recorded without its arguments.")


def _mark_prompts(calls: list[Span], outer: list[Span], context: dict[Span, Ancestry]) -> None:
    """Applications also write to a model in the user's role. Such a prompt is no user's turn."""
    models = [it for it in calls if it.kind == "model" and it.history and not context[it].tool]
    if not models:
        return
    given = [
        it for span in outer[:2] for it in _messages_in(span.input) + _messages_in(span.output)
    ]
    typed = {text_of(it.parts) for it in given if it.role == "user"}
    opening = takewhile(lambda it: it.role in ("system", "user"), models[0].history)
    asked = [text_of(it.parts) for it in opening if it.role == "user"]
    # What was put before the messages that the run was given.
    prompts = set(asked) - typed if typed.intersection(asked[-1:]) else set()
    typed |= {text_of(it.parts) for it in models[0].history} - prompts
    agents = {context[models[0]].agent}
    for span in models:
        said = {text_of(it.parts) for it in span.history if it.role == "user"}
        is_fresh = all(it.role in ("system", "user") for it in span.history)
        if is_fresh and context[span].agent not in agents:  # The task of the next agent.
            prompts |= said - typed
        agents.add(context[span].agent)
        typed |= said - prompts
        for message in span.history:
            if message.role == "user" and text_of(message.parts) in prompts - {None}:
                message.role = "system"


def _by_arguments(tool: str | None, arguments: Any) -> Hashable:
    return "arguments", tool, as_key(read_arguments(arguments) or {})


def _add_task(builder: TraceBuilder, outer: list[Span], whole: bool) -> None:
    """Where no model span holds messages, the spans above may hold the task, or all of the run."""
    for span in outer:
        asked = span.history or _messages_in(span.input)
        answered = (span.replies or _messages_in(span.output)) if whole else []
        repeats = any(message.role == "user" for message in answered)
        messages = answered if repeats else asked + answered
        if messages:
            add_messages(builder, messages)
        elif task := _text_under(span.input, _TASK_FIELDS):
            builder.add("user", text=task, source_id=span.id)
        if builder.steps:
            builder.fill(instructions=span.instructions)
            return


def _answer(span: Span) -> str | None:
    if not (messages := span.replies or _messages_in(span.output)):
        return _text_under(span.output, _ANSWER_FIELDS)
    last = messages[-1]
    return text_of(last.parts) if last.role == "assistant" and not last.has_call else None


def _messages_in(value: Any) -> list[Message]:
    value = parsed(value)
    values = as_list(first(value, "messages") or value)
    return [read_message(item, "user") for item in values] if any(map(is_message, values)) else []


def _calls_in(messages: list[Message]) -> set[tuple[str | None, str | None]]:
    return {(it.tool, it.call_id) for one in messages for it in one.parts if it.kind == "call"}


def _text_under(value: Any, keys: tuple[str, ...]) -> str | None:
    value = parsed(value)
    if isinstance(value, dict):
        value = first(value, *keys) or {key: it for key, it in value.items() if it} or None
    return text(value)


def _set_fields(
    builder: TraceBuilder, spans: list[Span], calls: list[Span], context: dict[Span, Ancestry]
) -> None:
    models = [span for span in calls if span.kind == "model"]
    main = next((span for span in models if not context[span].tool), Span("model"))
    for span in [*models, *spans]:
        builder.add_tools(span.tools, context[span].agent)
    start = min((span.start for span in spans if span.start), default=None)
    end = max((span.end for span in spans if span.end), default=None)
    # The run crashed only if its root or its last call failed.
    roots = [it for it in spans if not context[it].depth and it.kind not in ("model", "tool")]
    ends = roots[-1:] + _last_call_and_ancestors(spans, calls)
    usage = total_usage(span.usage for span in models if span.usage or not span.error)
    if usage.keys() <= {"model_calls"}:
        usage |= next((span.usage for span in spans if span.usage), {})
    name = context[main].agent if main in context else None
    agent = non_empty(name=name, model=main.model, settings=main.settings)
    builder.fields["agent"] = agent | builder.fields.get("agent", {})
    builder.fields["usage"] = builder.fields.get("usage", {}) | usage
    if cost := sum(span.cost or 0 for span in models):
        builder.fields["metadata"] = {"cost": cost} | builder.fields.get("metadata", {})
    builder.fill(
        id=spans[0].trace_id if spans else None,
        error=next((span.error for span in ends if span.error and span.kind != "tool"), None),
        started_at=start,
        duration_seconds=elapsed(start, end),
    )


def _last_call_and_ancestors(spans: list[Span], calls: list[Span]) -> list[Span]:
    """Of the spans above a tool only agents count: a node's error may be a pause for approval."""
    by_id = {span.id: span for span in spans if span.id}
    chain = calls[-1:]
    while chain and (parent := by_id.pop(chain[-1].parent_id or "", None)):
        chain.append(parent)
    return [span for span in chain if chain[0].kind == "model" or span.kind != "other"]


def _require_content(builder: TraceBuilder, spans: list[Span], calls: list[Span]) -> None:
    content = ("text", "arguments", "result")
    agent_ran = calls or len(builder.steps) > 1 or any(span.kind == "agent" for span in spans)
    if agent_ran and any(step.get(key) for step in builder.steps for key in content):
        return
    if not spans:
        raise InputError("the log records' spans are missing. Give the file of spans with them.")
    name = f'trace "{builder.fields["id"]}"' if "id" in builder.fields else "the trace"
    if not calls:
        raise InputError(f"there is nothing to judge: {name} has no model or tool call.")
    hint = next((span.hint for span in calls if span.hint), "")
    raise InputError(f"there is nothing to judge: {name} records no messages. {hint}".strip())


def _collect_unread(
    builder: TraceBuilder, given: list[Span], spans: list[Span], calls: list[Span]
) -> None:
    """Give the builder everything that may hold a call and did not become a step."""
    ids, parents = {span.id for span in spans}, {span.parent_id for span in spans}
    tools = {tool["name"] for span in spans for tool in span.tools}
    for span in dict.fromkeys([*given, *spans]):
        builder.unread += span.unread
        messages = span.history + span.replies
        builder.unread += [found for message in messages for found in message.unread]
        if span.kind == "note" and span.id not in ids:
            parts = (part for message in messages for part in message.parts if part.kind == "call")
            what = "a log record whose span is missing"
            builder.unread += [UnreadCall(what, it.tool, it.value, it.call_id) for it in parts]
        elif span.kind == "other" and span.id not in parents:
            what = "a span that is neither a model's nor a tool's"
            found = calls_in_fields({"input": span.input, "output": span.output})
            found += [UnreadCall(what, span.name, span.input)] if span.name in tools else []
            builder.unread += [it._replace(what=what) for it in found]
        elif span.kind in ("agent", "other", "header"):
            made = _calls_in(_messages_in(span.output)) - _calls_in(_messages_in(span.input))
            what = "the output of an agent's span"
            builder.unread += [UnreadCall(what, tool) for tool, _ in made]
    # What a model answered is also in the history of its next call, and in the spans of its tools.
    if any(span.kind == "tool" for span in calls):
        return
    turns = 0
    for span in reversed([span for span in calls if span.kind == "model"]):
        own = sum(message.role == "assistant" for message in span.history)
        if not (span.replies or span.is_answered or span.error or turns > own):
            reason = "a model call was recorded without its output, which may hold tool calls."
            builder.mark_incomplete(reason)
        turns = max(turns, own)
