"""From the spans of one trace to its steps: the work that all span formats share."""

from typing import Any

from judgekit.formats._content import text_of
from judgekit.formats._conversation import add_messages
from judgekit.formats._draft import Draft
from judgekit.formats._messages import Message, is_message, read_message
from judgekit.formats._span import Span
from judgekit.formats._story import Story
from judgekit.formats._tree import Context, contexts, in_order, real_calls
from judgekit.formats._unread import Unread, in_fields
from judgekit.formats._usage import total_usage
from judgekit.formats._values import elapsed, filled, first, listed, parsed, text
from judgekit.schema import InputError

_ASKED = ("input", "question", "query", "user_query", "prompt", "task", "message")
_ANSWERED = ("output", "answer", "final_answer", "final_output", "response", "result")


def from_spans(given: list[Span]) -> Draft:
    spans = in_order(given)
    context = contexts(spans)
    calls = real_calls(spans, context)
    tops = [span for span in spans if span.kind in ("agent", "other", "header")]
    tops = [span for span in tops if not context[span].tool]
    tops.sort(key=lambda span: context[span].depth)
    story = Story()
    if not any(span.history for span in calls):
        _open(story.draft, tops, whole=not calls)
    for span in calls:
        (story.add_model if span.kind == "model" else story.add_tool)(span, context[span])
    story.end()
    draft = story.draft
    for span in [*tops, *spans]:
        draft.offer(**({} if context[span].tool else span.fields))
    if not any(span.replies for span in calls) or not draft.steps:
        draft.offer(final_answer=next(filter(None, map(_answer, _roots(tops, context))), None))
    _describe(draft, spans, calls, context)
    _require_content(draft, spans, calls)
    _account(draft, given, spans, calls)
    return draft


def _account(draft: Draft, given: list[Span], spans: list[Span], calls: list[Span]) -> None:
    """Tell the draft of all that may hold a call, and gave no step."""
    ids, parents = {span.id for span in spans}, {span.parent_id for span in spans}
    tools = {tool["name"] for span in spans for tool in span.tools}
    for span in given:
        draft.unread += span.unread
        messages = span.history + span.replies
        draft.unread += [found for message in messages for found in message.unread]
        if span.kind == "note" and span.id not in ids:
            parts = (part for message in messages for part in message.parts if part.kind == "call")
            what = "a log record whose span is missing"
            draft.unread += [Unread(what, it.tool, it.value, it.call_id) for it in parts]
        elif span.kind == "other" and span.id not in parents:
            what = "a span that is neither a model's nor a tool's"
            found = in_fields({"input": span.input, "output": span.output})
            found += [Unread(what, span.name, span.input)] if span.name in tools else []
            draft.unread += [it._replace(what=what) for it in found]
    # What a model answered is also in the history of its next call, and in the spans of its tools.
    if any(span.kind == "tool" for span in calls):
        return
    turns = 0
    for span in reversed([span for span in calls if span.kind == "model"]):
        own = sum(message.role == "assistant" for message in span.history)
        if not (span.replies or span.is_answered or span.error or turns > own):
            draft.lacks("a model call was recorded without its output, which may hold tool calls.")
        turns = max(turns, own)


def _roots(tops: list[Span], context: dict[Span, Context]) -> list[Span]:
    return [span for span in tops if span.kind == "agent" or not context[span].depth]


def _messages_in(value: Any) -> list[Message]:
    value = parsed(value)
    values = listed(first(value, "messages") or value)
    return [read_message(item, "user") for item in values] if any(map(is_message, values)) else []


def _open(draft: Draft, tops: list[Span], whole: bool) -> None:
    """Where no model span holds messages, the spans above may hold the task, or all of the run."""
    for span in tops:
        asked = span.history or _messages_in(span.input)
        answered = (span.replies or _messages_in(span.output)) if whole else []
        repeats = any(message.role == "user" for message in answered)
        messages = answered if repeats else asked + answered
        if messages:
            add_messages(draft, messages)
        elif task := _said(span.input, _ASKED):
            draft.add("user", text=task, source_id=span.id)
        if draft.steps:
            draft.offer(instructions=span.instructions)
            return


def _answer(span: Span) -> str | None:
    if not (messages := span.replies or _messages_in(span.output)):
        return _said(span.output, _ANSWERED)
    last = messages[-1]
    return text_of(last.parts) if last.role == "assistant" and not last.has_call else None


def _said(value: Any, keys: tuple[str, ...]) -> str | None:
    value = parsed(value)
    if isinstance(value, dict):
        value = first(value, *keys) or {key: it for key, it in value.items() if it} or None
    return text(value)


def _describe(
    draft: Draft, spans: list[Span], calls: list[Span], context: dict[Span, Context]
) -> None:
    models = [span for span in calls if span.kind == "model"]
    main = next((span for span in models if not context[span].tool), Span("model"))
    for span in [*models, *spans]:
        draft.define(span.tools, context[span].agent)
    start = min((span.start for span in spans if span.start), default=None)
    end = max((span.end for span in spans if span.end), default=None)
    # A failure that a later call made up for is no crash; one at the root, or the last, is.
    ends = [span for span in spans if not context[span].depth and span.kind != "model"]
    ends = [span for span in ends if span.kind != "tool"][-1:] + _last_call_and_above(spans, calls)
    usage = total_usage(span.usage for span in models if span.usage or not span.error)
    if usage.keys() <= {"model_calls"}:
        usage |= next((span.usage for span in spans if span.usage), {})
    name = context[main].agent if main in context else None
    agent = filled(name=name, model=main.model, settings=main.settings)
    draft.fields["agent"] = agent | draft.fields.get("agent", {})
    draft.fields["usage"] = draft.fields.get("usage", {}) | usage
    draft.offer(
        id=spans[0].trace_id if spans else None,
        error=next((span.error for span in ends if span.error and span.kind != "tool"), None),
        started_at=start,
        duration_seconds=elapsed(start, end),
    )


def _last_call_and_above(spans: list[Span], calls: list[Span]) -> list[Span]:
    """Of the spans above a tool only agents count: a node's error may be a pause for approval."""
    by_id = {span.id: span for span in spans if span.id}
    line = calls[-1:]
    while line and (parent := by_id.pop(line[-1].parent_id or "", None)):
        line.append(parent)
    return [span for span in line if line[0].kind == "model" or span.kind != "other"]


def _require_content(draft: Draft, spans: list[Span], calls: list[Span]) -> None:
    content = ("text", "arguments", "result")
    agent_ran = calls or len(draft.steps) > 1 or any(span.kind == "agent" for span in spans)
    if agent_ran and any(step.get(key) for step in draft.steps for key in content):
        return
    name = f'trace "{draft.fields["id"]}"' if "id" in draft.fields else "the trace"
    if not calls:
        raise InputError(f"there is nothing to judge: {name} has no model or tool call.")
    cure = next((span.cure for span in calls if span.cure), "")
    raise InputError(f"there is nothing to judge: {name} records no messages. {cure}".strip())
