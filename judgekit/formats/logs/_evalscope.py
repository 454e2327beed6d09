"""EvalScope's predictions and reviews."""

from collections.abc import Collection, Iterator
from datetime import timedelta
from pathlib import Path

from judgekit.formats._builder import TraceBuilder
from judgekit.formats._failures import error_text
from judgekit.formats._fields import read_fields, read_usage
from judgekit.formats._records import read_records
from judgekit.formats._unread import calls_in_unknown
from judgekit.formats._values import (
    Json,
    as_dict,
    as_dicts,
    as_name,
    as_time,
    dig,
    elapsed,
    first,
    non_empty,
    number,
)
from judgekit.formats.chat._content import read_call, read_result
from judgekit.formats.chat._conversation import add_messages, read_messages
from judgekit.formats.chat._messages import Message, read_message
from judgekit.schema import fingerprint

_USED = ("messages", "model_output", "agent_trace", "sample_score", "index")


def is_evalscope(record: Json) -> bool:
    scored = "sample_score" in record and "messages" in record
    return "index" in record and ("model_output" in record or scored)


def reviewed_samples(predictions: Path, files: Collection[Path]) -> set[str | None]:
    """The samples of a predictions file that its reviews, if among `files`, hold as well."""
    head, found, tail = str(predictions).rpartition("predictions")
    if not found or (reviews := Path(f"{head}reviews{tail}")) not in files:
        return set()
    records = (as_dict(record.value) for record in read_records(reviews))
    return {as_name(it["index"]) for it in records if is_evalscope(it) and it.get("messages")}


def read_evalscope(record: Json) -> Iterator[TraceBuilder]:
    builder = TraceBuilder(**read_fields(record, _USED))
    score, output = as_dict(record.get("sample_score")), as_dict(record.get("model_output"))
    events = as_dicts(dig(record, "agent_trace", "events"))
    value = dig(score, "score", "value")
    builder.fill(
        task_id=as_name(record["index"] if score.get("group_id") is None else score["group_id"]),
        trial=as_name(score.get("generation_index")),
        id=as_name(record["index"]),
        scores=value if isinstance(value, dict) else non_empty(score=value),
        usage=read_usage(dig(record, "agent_trace", "total_usage") or output.get("usage")),
        error=error_text(output.get("error")),
    )
    messages = read_messages(record.get("messages") or [])
    _correct_roles(messages, events)
    # A record does not name its benchmark, so the question stands for it.
    if asked := next((it for it in messages if it.role == "user"), None):
        builder.fill(task_scope=fingerprint(asked.raw.get("content"), 6))
    if not any(message.role == "assistant" for message in messages):
        choices = as_dicts(output.get("choices"))[:1]
        messages += [read_message(choice.get("message"), "assistant") for choice in choices]
    add_messages(builder, messages)
    _add_events(
        builder, events, {str(at): as_name(it.raw.get("id")) for at, it in enumerate(messages)}
    )
    yield builder


def _correct_roles(messages: list[Message], events: list[Json]) -> None:
    """EvalScope sends reminders, attachments and text-protocol results as user messages."""
    by_id = {key: message for message in messages if (key := as_name(message.raw.get("id")))}
    for event in events:
        kind, payload = event.get("type"), as_dict(event.get("payload"))
        if not (message := by_id.get(as_name(event.get("message_id")) or "")):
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


def _add_events(
    builder: TraceBuilder, events: list[Json], message_ids: dict[str, str | None]
) -> None:
    """Times, the submitted answer and a crash, none of which the messages show."""
    steps: dict[str | None, list[Json]] = {}
    for step in builder.steps:
        steps.setdefault(message_ids[step["source_id"]], []).append(step)
    turn: list[Json] = []
    for event in events:
        kind, payload = event.get("type"), as_dict(event.get("payload"))
        if kind not in ("model_generate", "tool_result", "submit", "env_exec", "run_start"):
            builder.unread += calls_in_unknown(payload, "event", kind)
        if kind == "model_generate":
            turn = list(steps.get(as_name(event.get("message_id")), []))
            for step in turn:
                step |= _timing(event, whole=step is turn[0] and step["kind"] != "tool_call")
        elif kind == "tool_result":
            call_id = payload.get("id", "")
            if call := next((it for it in turn if it.get("call_id") == call_id), None):
                call |= _timing(event, whole=True)
        elif kind == "submit":
            answer = payload.get("final_answer")
            builder.fill(final_answer=answer)
            if call := next((it for it in turn if it.get("tool") == "submit"), None):
                builder.convert_to_reply(call, answer)
        elif kind == "error" and event is events[-1]:
            builder.fill(error=error_text(first(payload, "message", "error") or payload or True))
        elif kind == "run_end":  # Of an external agent's process.
            code = payload.get("returncode")
            ended = "timed out" if payload.get("timed_out") else code and f"exit code {code}"
            builder.fill(error=error_text(payload.get("error") or ended))
    if events:
        start = _timing(events[0], whole=True).get("started_at")
        end = as_time(events[-1].get("timestamp"))
        builder.fill(started_at=start, duration_seconds=elapsed(start, end))


def _timing(event: Json, whole: bool) -> Json:
    """An event's time is that of its end."""
    end, seconds = as_time(event.get("timestamp")), (number(event.get("latency_ms")) or 0) / 1000
    start = end and end - timedelta(seconds=min(seconds, end.timestamp()))
    return non_empty(started_at=start, duration_seconds=seconds or None if whole else None)
