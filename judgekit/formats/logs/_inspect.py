"""Inspect AI logs. A sample in one epoch is a trace, and the epoch is its trial."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from typing import Any

from judgekit.formats._builder import TraceBuilder, set_result
from judgekit.formats._failures import error_text
from judgekit.formats._fields import read_settings, read_tools, read_usage, total_usage
from judgekit.formats._unread import UnreadCall, calls_in_unknown
from judgekit.formats._values import (
    Json,
    as_dict,
    as_dicts,
    as_list,
    as_name,
    as_time,
    dig,
    non_empty,
    number,
    text,
)
from judgekit.formats.chat._content import Part, read_result, text_of
from judgekit.formats.chat._conversation import add_messages, read_messages
from judgekit.formats.chat._messages import Message
from judgekit.formats.spans._calls import read_replies
from judgekit.schema import InputError

_ATTACHMENT = re.compile("(?:attachment|tc)://(.+)")
# Prompts to continue, which the built-in agents and solvers send as user messages.
_CONTINUE_PROMPTS = (
    "Please proceed to the next step using your best",
    "Your submission was incorrect.",
    "Given the following question, initial answer and critique",
)
_HARNESS_EVENTS = (
    *("sample_init", "sample_limit", "state", "store", "sandbox", "approval", "input", "score"),
    *("score_edit", "error", "logger", "info", "step", "subtask", "span_begin", "span_end"),
    "compaction",
)


def is_inspect(record: Json) -> bool:
    return isinstance(record.get("eval"), dict) and bool(record.keys() & {"version", "samples"})


def read_inspect(log: Json) -> Iterator[TraceBuilder | InputError]:
    if not (samples := as_list(log.get("samples"))):
        failure = error_text(log.get("error"))
        hint = f"The run failed: {failure}" if failure else "Run it without --no-log-samples."
        yield InputError(f"there is nothing to judge: the Inspect log holds no samples. {hint}")
    for sample in map(as_dict, samples):
        try:
            yield _sample(_resolved(sample, as_dict(sample.get("attachments"))), log)
        except InputError as error:
            yield InputError(f'sample "{sample.get("id")}", epoch {sample.get("epoch")}: {error}')


def _resolved(value: Any, attachments: Json) -> Any:
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    reference = _ATTACHMENT.fullmatch(value) if isinstance(value, str) else None
    return attachments.get(reference[1], value) if reference else value


def _sample(sample: Json, log: Json) -> TraceBuilder:
    spec = as_dict(log["eval"])
    scores = as_dict(sample.get("scores"))
    limit = as_dict(sample.get("limit"))
    stopped = limit and f"stopped at its {limit.get('type')} limit of {limit.get('limit')}"
    config = as_dict(spec.get("model_generate_config")) | as_dict(dig(log, "plan", "config"))
    builder = TraceBuilder(
        task_id=as_name(sample.get("id")),
        task_scope=as_name(spec.get("task")),
        trial=as_name(sample.get("epoch")),
        error=_shortened_error(error_text(sample.get("error") or stopped)),
        final_state=as_dict(sample.get("store")),
        started_at=as_time(sample.get("started_at")),
        duration_seconds=number(sample.get("total_time")),
        agent=non_empty(model=as_name(spec.get("model")), settings=read_settings(config)),
        case=_case(sample, scores),
        scores={name: dig(score, "value") for name, score in scores.items()},
        metadata=as_dict(sample.get("metadata"))
        | non_empty(task=spec.get("task"), target=sample.get("target")),
    )
    asked = sample.get("input")
    given = [{"role": "user", "content": asked}] if isinstance(asked, str) else as_list(asked)
    messages = read_messages(sample.get("messages") or given)
    for message in messages:
        content = text(message.parts[0].value) if message.parts else None
        if message.role == "user" and (content or "").strip().startswith(_CONTINUE_PROMPTS):
            message.role = "system"
    events = as_dicts(sample.get("events"))
    _drop_handoff_copies(
        messages, {name for event in events if (name := as_name(event.get("agent")))}
    )
    add_messages(builder, messages)
    usages = _add_events(builder, events, messages)
    for step in builder.steps:
        is_answer = step.get("tool") == "submit" and "answer" in as_dict(step["arguments"])
        if is_answer and not step.get("error"):
            builder.convert_to_reply(step)
    if not any("input_tokens" in usage for usage in usages):
        totals = total_usage(map(read_usage, as_dict(sample.get("model_usage")).values()))
        builder.fields["usage"] = totals | {"model_calls": None} | builder.fields["usage"]
    else:
        builder.fields["usage"] = total_usage(usages)
    if "error" not in builder.fields:
        builder.fill(final_answer=_answer(as_dict(sample.get("output")), events))
    return builder


def _drop_handoff_copies(messages: list[Message], agents: set[str]) -> None:
    """After a hand-off, Inspect repeats the sub-agent's calls as text, and their results as the
    user's. The events hold the real ones, so only the sub-agent's answer is kept."""
    copy: Message | None = None
    for message in messages:
        opening = message.parts[0] if message.parts else Part("text", "")
        content = opening.value if opening.kind == "text" else ""
        name = next((name for name in agents if content.startswith(f"[{name}]")), None)
        if name and message.role == "assistant":
            copy, message.name = message, name
            opening.value = content.removeprefix(f"[{name}]").strip()
            message.parts = [
                replace(part, kind="thought") if part.kind == "text" else part
                for part in message.parts
                if part.kind != "text" or part.value
            ]
        elif copy and message.role == "user":
            endings = (f"The {copy.name} agent has completed", f"The {copy.name} exceeded")
            if content.startswith(endings):
                copy, message.role = None, "system"
            else:
                copy.parts, message.parts = [it for it in copy.parts if it.kind == "call"], []
        elif message.role == "assistant":
            copy = None


def _shortened_error(error: str | None) -> str | None:
    """Inspect quotes the whole request in the middle of a model's error."""
    return f"{error[:100]} … {error[-400:]}" if error and len(error) > 600 else error


def _replies(output: Any) -> list[Message]:
    return read_replies({"choices": dig(output, "choices")})


def _answer(output: Json, events: list[Json]) -> str | None:
    replies = _replies(output)
    answer = text(output.get("completion")) or text_of([p for r in replies for p in r.parts])
    # `react` puts the text beside a `submit` call before the answer that was submitted.
    submitted = [
        text(dig(part.value, "answer"))
        for event in events
        for reply in _replies(event.get("output"))
        for part in reply.parts
        if part.tool == "submit"
    ]
    last = submitted[-1] if submitted else None
    if last and answer and answer.endswith(last):
        return last
    return None if any(reply.has_call for reply in replies) else answer


def _case(sample: Json, scores: Json) -> Json | None:
    """A target is an answer key only under a scorer that compares text. Else it is guidance."""
    targets = [target for target in as_list(sample.get("target")) if as_name(target)]
    if targets and "exact" in scores:
        return {"task_id": as_name(sample.get("id")), "expected_answer": targets}
    if len(targets) == 1 and "includes" in scores:
        return {"task_id": as_name(sample.get("id")), "must_say": targets}
    return None


def _add_events(builder: TraceBuilder, events: list[Json], messages: list[Message]) -> list[Json]:
    """Merge the events into the builder, and give the usage of each of the agent's model calls."""
    by_message: dict[str | None, list[Json]] = defaultdict(list)
    by_call: dict[tuple[str | None, ...], deque[Json]] = defaultdict(deque)
    for step in builder.steps:
        by_message[as_name(messages[int(step["source_id"])].raw.get("id"))].append(step)
        by_call[step.get("call_id"), step.get("tool")].append(step)
    known_texts = {step.get("text") for step in builder.steps}
    # Steps that only the events hold, such as a sub-agent's, go after the last one that both hold.
    order = {id(step): (at, 0) for at, step in enumerate(builder.steps)}
    anchor = len(list(takewhile(lambda it: it["kind"] in ("user", "system"), builder.steps))) - 1
    replies: dict[str, deque[Json]] = defaultdict(deque)
    for step in (step for step in builder.steps if step["kind"] == "reply"):
        replies["".join(step["text"].split())].append(step)
    usages = []
    for event, agent in _agent_events(events):
        known = len(builder.steps)
        timing = non_empty(started_at=as_time(event.get("timestamp")), agent=agent)
        duration = non_empty(duration_seconds=number(event.get("working_time")))
        own = {"source_id": as_name(event.get("uuid")), "parent_id": as_name(event.get("span_id"))}
        if event["event"] not in ("model", "tool"):
            builder.unread += calls_in_unknown(event, "event", event["event"])
            continue
        if event["event"] == "model":
            if not event.get("error"):
                usages.append(read_usage(dig(event, "output", "usage")))
            builder.add_tools(read_tools(event.get("tools")), agent)
            reply = next(iter(_replies(event.get("output"))), None)
            steps = by_message.get(as_name(reply.raw.get("id")) or "", []) if reply else []
            if reply and not steps:
                what = "a model's output that no message repeats"
                calls = [it for it in reply.parts if it.kind == "call" and it.tool != "submit"]
                builder.unread += reply.unread
                builder.unread += [UnreadCall(what, it.tool, it.value, it.call_id) for it in calls]
                steps = _submitted(reply, replies)
            for part in reply.parts if reply and not steps else []:
                if part.kind in ("text", "thought") and part.value not in known_texts:
                    builder.add("thought", text=part.value, **own, **timing, **duration)
            for step in steps:
                step |= timing | (duration if step is steps[0] and "tool" not in step else {})
            steps = [step for step in steps if "tool" not in step]
        else:
            tool, call_id = as_name(event.get("function")), as_name(event.get("id"))
            steps = [waiting.popleft()] if (waiting := by_call.get((call_id, tool))) else []
            if not steps and tool == "submit":
                continue
            call = (
                steps[0]
                if steps
                else builder.add_call(tool, event.get("arguments"), call_id, **own)
            )
            call |= timing | duration
            if call["unfinished"] and not event.get("pending"):
                result = read_result(event, event.get("result"))
                error = result.error or ("failed" if event.get("failed") else None)
                set_result(call, result.value, error)
        anchor = order[id(steps[-1])][0] if steps else anchor
        order |= {
            id(step): (anchor, at) for at, step in enumerate(builder.steps[known:], known + 1)
        }
    builder.steps.sort(key=lambda step: order[id(step)])
    return usages


def _submitted(reply: Message, replies: dict[str, deque[Json]]) -> list[Json]:
    """`react` writes a `submit` call anew as a message: the text beside it, then the answer."""
    answers = [dig(part.value, "answer") for part in reply.parts if part.tool == "submit"]
    texts = [part.value for part in reply.parts if part.kind == "text"]
    known = replies.get("".join("".join(map(str, texts + answers)).split()))
    return [known.popleft()] if texts and answers and known else []


def _agent_events(events: list[Json]) -> Iterator[tuple[Json, str | None]]:
    """The events, each with its agent's name, less those of the scorers."""
    agents: dict[str | None, str | None] = {}
    scorers: set[str | None] = set()
    scoring = False
    for event in events:
        kind, scores = event.get("event"), event.get("type") in ("scorer", "scorers")
        span = as_name(event.get("span_id"))
        if kind == "span_begin" and (begun := as_name(event.get("id"))):
            parent = as_name(event.get("parent_id"))
            named = as_name(event.get("name")) if event.get("type") == "agent" else None
            agents[begun] = named or agents.get(parent)
            scorers |= {begun} if scores or parent in scorers else set()
        elif kind == "step" and scores:  # Logs from before there were spans.
            scoring = event.get("action") == "begin"
        elif not scoring and span not in scorers:
            if kind and kind not in _HARNESS_EVENTS:
                yield event, agents.get(span)
            yield from _agent_events(as_dicts(event.get("events")))
