"""Inspect AI logs. A sample in one epoch is a trace, and the epoch is its trial."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from judgekit.formats._content import Part, text_of
from judgekit.formats._conversation import add_messages, read_messages
from judgekit.formats._draft import Draft
from judgekit.formats._exchange import read_replies
from judgekit.formats._failures import error_text
from judgekit.formats._fields import read_settings
from judgekit.formats._inspect_events import add_events
from judgekit.formats._messages import Message
from judgekit.formats._usage import read_usage, total_usage
from judgekit.formats._values import (
    Json,
    dig,
    filled,
    label,
    listed,
    mapping,
    mappings,
    moment,
    number,
    text,
)
from judgekit.schema import InputError

_ATTACHMENT = re.compile("(?:attachment|tc)://(.+)")
# How the built-in agents and solvers urge a model on, in messages that they send as the user.
_URGING = (
    "Please proceed to the next step using your best",
    "Your submission was incorrect.",
    "Given the following question, initial answer and critique",
)


def is_inspect(record: Json) -> bool:
    return isinstance(record.get("eval"), dict) and bool(record.keys() & {"version", "samples"})


def read_inspect(log: Json) -> Iterator[Draft | InputError]:
    if not (samples := listed(log.get("samples"))):
        failure = error_text(log.get("error"))
        cure = f"The run failed: {failure}" if failure else "Run it without --no-log-samples."
        yield InputError(f"there is nothing to judge: the Inspect log holds no samples. {cure}")
    for sample in map(mapping, samples):
        try:
            yield _sample(_resolved(sample, mapping(sample.get("attachments"))), log)
        except InputError as error:
            yield InputError(f'sample "{sample.get("id")}", epoch {sample.get("epoch")}: {error}')


def _resolved(value: Any, attachments: Json) -> Any:
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    reference = _ATTACHMENT.fullmatch(value) if isinstance(value, str) else None
    return attachments.get(reference[1], value) if reference else value


def _sample(sample: Json, log: Json) -> Draft:
    spec = mapping(log["eval"])
    scores = mapping(sample.get("scores"))
    limit = mapping(sample.get("limit"))
    stopped = limit and f"stopped at its {limit.get('type')} limit of {limit.get('limit')}"
    config = mapping(spec.get("model_generate_config")) | mapping(dig(log, "plan", "config"))
    draft = Draft(
        task_id=label(sample.get("id")),
        trial=label(sample.get("epoch")),
        error=_brief(error_text(sample.get("error") or stopped)),
        final_state=mapping(sample.get("store")),
        started_at=moment(sample.get("started_at")),
        duration_seconds=number(sample.get("total_time")),
        agent=filled(model=label(spec.get("model")), settings=read_settings(config)),
        case=_case(sample, scores),
        scores={name: dig(score, "value") for name, score in scores.items()},
        metadata=mapping(sample.get("metadata"))
        | filled(task=spec.get("task"), target=sample.get("target")),
    )
    asked = sample.get("input")
    given = [{"role": "user", "content": asked}] if isinstance(asked, str) else listed(asked)
    messages = read_messages(sample.get("messages") or given)
    for message in messages:
        said = text(message.parts[0].value) if message.parts else None
        if message.role == "user" and (said or "").strip().startswith(_URGING):
            message.role = "system"
    events = mappings(sample.get("events"))
    _drop_retold(messages, {name for event in events if (name := label(event.get("agent")))})
    add_messages(draft, messages)
    usages = add_events(draft, events, messages)
    for step in draft.steps:
        if (
            step.get("tool") == "submit"
            and "answer" in mapping(step["arguments"])
            and not step.get("error")
        ):
            draft.submit(step)
    if not any("input_tokens" in usage for usage in usages):
        totals = total_usage(map(read_usage, mapping(sample.get("model_usage")).values()))
        draft.fields["usage"] = totals | {"model_calls": None} | draft.fields["usage"]
    else:
        draft.fields["usage"] = total_usage(usages)
    if "error" not in draft.fields:
        draft.offer(final_answer=_answer(mapping(sample.get("output")), events))
    return draft


def _drop_retold(messages: list[Message], agents: set[str]) -> None:
    """After a hand-off, Inspect retells the sub-agent's calls as text, and their results as the
    user's. The events hold the real ones, so only the sub-agent's answer is kept."""
    told: Message | None = None
    for message in messages:
        opening = message.parts[0] if message.parts else Part("text", "")
        said = opening.value if opening.kind == "text" else ""
        name = next((name for name in agents if said.startswith(f"[{name}]")), None)
        if name and message.role == "assistant":
            told, message.name = message, name
            opening.value = said.removeprefix(f"[{name}]").strip()
            message.parts = [
                replace(part, kind="thought") if part.kind == "text" else part
                for part in message.parts
                if part.kind != "text" or part.value
            ]
        elif told and message.role == "user":
            if said.startswith(
                (f"The {told.name} agent has completed", f"The {told.name} exceeded")
            ):
                told, message.role = None, "system"
            else:
                told.parts, message.parts = [it for it in told.parts if it.kind == "call"], []
        elif message.role == "assistant":
            told = None


def _brief(error: str | None) -> str | None:
    """Inspect quotes the whole request in the middle of a model's error."""
    return f"{error[:100]} … {error[-400:]}" if error and len(error) > 600 else error


def _answer(output: Json, events: list[Json]) -> str | None:
    replies = read_replies({"choices": output.get("choices")})
    answer = text(output.get("completion")) or text_of([p for r in replies for p in r.parts])
    # `react` puts the text beside a `submit` call before the answer that was submitted.
    submitted = [
        text(dig(part.value, "answer"))
        for event in events
        for reply in read_replies({"choices": dig(event, "output", "choices")})
        for part in reply.parts
        if part.tool == "submit"
    ]
    last = submitted[-1] if submitted else None
    if last and answer and answer.endswith(last):
        return last
    return None if any(reply.has_call for reply in replies) else answer


def _case(sample: Json, scores: Json) -> Json | None:
    """A target is an answer key only under a scorer that compares text. Else it is guidance."""
    targets = [target for target in listed(sample.get("target")) if label(target)]
    if targets and "exact" in scores:
        return {"task_id": label(sample.get("id")), "expected_answer": targets}
    if len(targets) == 1 and "includes" in scores:
        return {"task_id": label(sample.get("id")), "must_say": targets}
    return None
