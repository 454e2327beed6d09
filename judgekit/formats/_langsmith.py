"""LangSmith runs, flat or nested."""

from collections.abc import Iterator

from judgekit.formats._exchange import read_exchange, read_tool_output
from judgekit.formats._failures import error_text
from judgekit.formats._fields import read_settings, read_tools
from judgekit.formats._piece import Piece
from judgekit.formats._span import Kind, Span, ids_in
from judgekit.formats._spans import from_spans
from judgekit.formats._usage import read_usage
from judgekit.formats._values import (
    Json,
    dig,
    filled,
    first,
    label,
    listed,
    mapping,
    mappings,
    moment,
    parsed,
    word,
)

_CURE = (
    "Export the runs with their inputs and outputs, and record with LANGSMITH_HIDE_INPUTS and "
    "LANGSMITH_HIDE_OUTPUTS unset."
)
_KINDS: dict[str, Kind] = {
    "llm": "model",
    "chat_model": "model",
    "tool": "tool",
    "retriever": "retrieval",
}
_UUID_LENGTH = 36


def is_langsmith(record: Json) -> bool:
    runs = mappings(record.get("runs")) or [record]
    marks = {"dotted_order", "trace_id", "child_runs", "parent_run_id", "inputs"}
    return "run_type" in runs[0] and bool(runs[0].keys() & marks)


def read_langsmith(record: Json) -> Iterator[Piece]:
    for run in mappings(record.get("runs")) or [record]:
        is_whole = bool(run.get("child_runs")) and not run.get("parent_run_id")
        for span in _runs(run, None):
            yield Piece(from_spans, span.trace_id or "", span, is_whole=is_whole)


def _runs(run: Json, parent: Span | None) -> Iterator[Span]:
    # `dotted_order` holds a time and an id for each ancestor, and for the run itself.
    line = [part[-_UUID_LENGTH:] for part in (label(run.get("dotted_order")) or "").split(".")]
    ancestors = listed(run.get("parent_run_ids")) or line[:-1]
    parent_id = label(run.get("parent_run_id") or (ancestors[-1] if ancestors else None))
    root = label(run.get("trace_id") or line[0] or parent_id or run.get("id"))
    metadata = mapping(dig(run, "extra", "metadata")) | mapping(run.get("metadata"))
    failed = "failed" if word(run.get("status")) == "error" else None
    span = Span(
        _KINDS.get(word(run.get("run_type")), "other"),
        trace_id=parent.trace_id if parent else root,
        id=label(run.get("id")),
        parent_id=parent.id if parent else parent_id,
        name=label(run.get("name")),
        start=moment(run.get("start_time")),
        end=moment(run.get("end_time")),
        error=error_text(run.get("error")) or failed,
        agent=label(metadata.get("lc_agent_name")),
        input=parsed(run.get("inputs")),
        output=parsed(run.get("outputs")) or None,
        fields=ids_in({"task_id": run.get("reference_example_id"), **metadata}),
        cure=_CURE,
    )
    feedback = mapping(run.get("feedback_stats"))
    span.fields |= filled(scores={name: dig(stats, "avg") for name, stats in feedback.items()})
    if span.kind == "model":
        _read_model(span, run, metadata)
    elif span.kind == "tool":
        call_id = dig(run, "extra", "tool_call_id") or first(metadata, "lc_tool_call_id")
        span.offer(call_id=label(call_id))
        wrapped = mapping(span.output).keys() == {"output"}
        read_tool_output(span, span.output["output"] if wrapped else span.output)
    yield span
    for child in mappings(run.get("child_runs")):
        yield from _runs(child, span)


def _read_model(span: Span, run: Json, metadata: Json) -> None:
    read_exchange(span, span.input, span.output)
    request = mapping(dig(run, "extra", "invocation_params"))
    counted = {key: run.get(key) for key in ("prompt_tokens", "completion_tokens")}
    span.offer(
        usage=read_usage(metadata.get("usage_metadata") or (any(counted.values()) and counted)),
        tools=read_tools(first(request, "tools", "functions")),
        model=label(first(request, "model", "model_name") or metadata.get("ls_model_name")),
        settings=read_settings(request),
    )
