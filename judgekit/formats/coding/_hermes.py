"""Hermes Agent's sessions: chat messages, among rows that are its own."""

import re
from collections.abc import Iterator

from judgekit.formats._builder import Fragment, TraceBuilder, set_command_result
from judgekit.formats._values import (
    Json,
    as_dict,
    as_list,
    as_name,
    dig,
    first,
    lowered,
    parsed,
    text,
)
from judgekit.formats.chat._conversation import read_conversation

_HARNESS = re.compile(r"\[(CONTEXT (COMPACTION|SUMMARY)|SYSTEM:|System:|IMPORTANT:|ASYNC DELEG)")
_JSON_CONTENT = "\0json:"


def is_hermes(record: Json) -> bool:
    if not isinstance(record.get("messages"), list):
        return _is_own_row(record)
    is_session = "message_count" in record and bool(record.keys() & {"session_start", "end_reason"})
    return is_session or any(map(_is_own_row, record["messages"]))


def follows_hermes(record: Json) -> bool:
    return "role" in record


def read_hermes(record: Json) -> Iterator[TraceBuilder | Fragment]:
    if "messages" in record:
        yield _from_session(record)
    else:
        in_database = "observed" in record  # Its table holds the rows of all sessions.
        yield Fragment(
            _from_rows, as_name(record.get("session_id")) if in_database else None, record
        )


def _is_own_row(row: object) -> bool:
    """The row that starts a log, or any row of its database."""
    return _is_meta(row) or as_dict(row).keys() >= {"role", "session_id", "observed", "active"}


def _is_meta(row: object) -> bool:
    return lowered(dig(row, "role")) == "session_meta"


def _from_rows(rows: list[Json]) -> TraceBuilder:
    return _from_session({"messages": rows})


def _from_session(session: Json) -> TraceBuilder:
    rows = as_list(session["messages"])
    meta: Json = next(filter(_is_meta, rows), {})
    fields = {"tools": meta.get("tools"), "model": meta.get("model"), "agent": "Hermes"}
    name = first(session, "session_id") or first(rows[0] if rows else None, "session_id")
    fields |= {"id": name, "started_at": session.get("session_start")}
    messages = [
        _message(row) if isinstance(row, dict) else row for row in rows if not _is_meta(row)
    ]
    builder = next(read_conversation(fields | session | {"messages": messages}))
    for call in builder.steps:
        result = as_dict(parsed(call.get("result")))
        if call.get("tool") == "terminal" and isinstance(result.get("exit_code"), int):
            call.update(ambiguous=False, error_inferred=False)
            set_command_result(call, first(result, "output", "error") or "", result["exit_code"])
        elif call.get("tool") == "delegate_task":
            builder.mark_incomplete("a sub-agent's calls are in another session.")
    return builder


def _message(row: Json) -> Json:
    content = text(row.get("content")) or ""
    if content.startswith(_JSON_CONTENT):
        return row | {"content": parsed(content.removeprefix(_JSON_CONTENT))}
    if row.get("role") in ("user", "assistant") and not row.get("tool_calls"):
        return row | {"role": "system"} if _HARNESS.match(content) else row
    return row
