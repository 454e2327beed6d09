"""EvalScope's predictions and reviews."""

from collections.abc import Collection, Iterator
from datetime import timedelta
from pathlib import Path

from judgekit.formats._content import read_call, read_result
from judgekit.formats._conversation import add_messages, read_messages
from judgekit.formats._draft import Draft
from judgekit.formats._failures import error_text
from judgekit.formats._fields import read_fields
from judgekit.formats._messages import Message, read_message
from judgekit.formats._records import read_records
from judgekit.formats._unread import in_unknown
from judgekit.formats._usage import read_usage
from judgekit.formats._values import (
    Json,
    dig,
    elapsed,
    filled,
    first,
    label,
    mapping,
    mappings,
    moment,
    number,
)

_USED = ("messages", "model_output", "agent_trace", "sample_score", "index")


def is_evalscope(record: Json) -> bool:
    scored = "sample_score" in record and "messages" in record
    return "index" in record and ("model_output" in record or scored)


def reviewed(predictions: Path, files: Collection[Path]) -> set[str | None]:
    """The samples of a predictions file that its reviews, if among `files`, hold as well."""
    head, found, tail = str(predictions).rpartition("predictions")
    if not found or (reviews := Path(f"{head}reviews{tail}")) not in files:
        return set()
    records = (mapping(record.value) for record in read_records(reviews))
    return {label(it["index"]) for it in records if is_evalscope(it) and it.get("messages")}


def read_evalscope(record: Json) -> Iterator[Draft]:
    draft = Draft(**read_fields(record, _USED))
    score, output = mapping(record.get("sample_score")), mapping(record.get("model_output"))
    events = mappings(dig(record, "agent_trace", "events"))
    value = dig(score, "score", "value")
    draft.offer(
        task_id=label(
            first(score, "group_id") if score.get("group_id") is not None else record["index"]
        ),
        trial=label(score.get("generation_index")),
        id=label(record["index"]),
        scores=value if isinstance(value, dict) else filled(score=value),
        usage=read_usage(dig(record, "agent_trace", "total_usage") or output.get("usage")),
        error=error_text(output.get("error")),
    )
    messages = read_messages(record.get("messages") or [])
    _recast(messages, events)
    if not any(message.role == "assistant" for message in messages):
        choices = mappings(output.get("choices"))[:1]
        messages += [read_message(choice.get("message"), "assistant") for choice in choices]
    add_messages(draft, messages)
    _add_events(draft, events, {str(at): label(it.raw.get("id")) for at, it in enumerate(messages)})
    yield draft


def _recast(messages: list[Message], events: list[Json]) -> None:
    """The loop speaks as the user: in nudges, attachments and, in a text protocol, results."""
    by_id = {key: message for message in messages if (key := label(message.raw.get("id")))}
    for event in events:
        kind, payload = event.get("type"), mapping(event.get("payload"))
        if not (message := by_id.get(label(event.get("message_id")) or "")):
            continue
        if kind == "tool_call" and not message.raw.get("tool_calls"):
            message.parts.append(read_call(payload))
        elif kind == "tool_result" and message.role == "user":
            result = read_result(payload, message.raw.get("content"), payload.get("id"))
            message.role, message.parts = "tool", [result]
        elif kind == "nudge":
            message.role = "system"
    for message in messages:
        if message.role == "user" and message.raw.get("tool_call_id"):
            message.role = "system"


def _add_events(draft: Draft, events: list[Json], message_ids: dict[str, str | None]) -> None:
    """Times, the submitted answer and a crash, none of which the messages show."""
    steps: dict[str | None, list[Json]] = {}
    for step in draft.steps:
        steps.setdefault(message_ids[step["source_id"]], []).append(step)
    turn: list[Json] = []
    for event in events:
        kind, payload = event.get("type"), mapping(event.get("payload"))
        if kind not in ("model_generate", "tool_result", "submit", "env_exec", "run_start"):
            draft.unread += in_unknown(payload, "event", kind)
        if kind == "model_generate":
            turn = list(steps.get(label(event.get("message_id")), []))
            for step in turn:
                step |= _timing(event, whole=step is turn[0] and step["kind"] != "tool_call")
        elif kind == "tool_result":
            if call := next(
                (it for it in turn if it.get("call_id") == payload.get("id", "")), None
            ):
                call |= _timing(event, whole=True)
        elif kind == "submit":
            answer = payload.get("final_answer")
            draft.offer(final_answer=answer)
            if call := next((it for it in turn if it.get("tool") == "submit"), None):
                draft.submit(call, answer)
        elif kind == "error" and event is events[-1]:
            draft.offer(error=error_text(first(payload, "message", "error") or payload or True))
        elif kind == "run_end":  # Of an external agent's process.
            code = payload.get("returncode")
            ended = "timed out" if payload.get("timed_out") else code and f"exit code {code}"
            draft.offer(error=error_text(payload.get("error") or ended))
    if events:
        start = _timing(events[0], whole=True).get("started_at")
        end = moment(events[-1].get("timestamp"))
        draft.offer(started_at=start, duration_seconds=elapsed(start, end))


def _timing(event: Json, whole: bool) -> Json:
    """An event's time is that of its end."""
    end, seconds = moment(event.get("timestamp")), (number(event.get("latency_ms")) or 0) / 1000
    start = end and end - timedelta(seconds=min(seconds, end.timestamp()))
    return filled(started_at=start, duration_seconds=seconds or None if whole else None)
