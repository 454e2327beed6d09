"""LangSmith runs, flat or nested."""

from collections.abc import Iterator

from judgekit.formats._builder import Fragment
from judgekit.formats._failures import error_text
from judgekit.formats._fields import read_settings, read_tools, read_usage
from judgekit.formats._values import (
    Json,
    as_dict,
    as_dicts,
    as_list,
    as_name,
    as_time,
    dig,
    first,
    lowered,
    non_empty,
    number,
    parsed,
)
from judgekit.formats.spans._calls import read_model_call, read_tool_output
from judgekit.formats.spans._exports import page_fragments
from judgekit.formats.spans._steps import span_fragment
from judgekit.formats.spans._tree import Span, SpanKind, ids_in

_HINT = (
    "Export the runs with their inputs and outputs, and record with LANGSMITH_HIDE_INPUTS and "
    "LANGSMITH_HIDE_OUTPUTS unset."
)
_KINDS: dict[str, SpanKind] = {
    "llm": "model",
    "chat_model": "model",
    "tool": "tool",
    "retriever": "retrieval",
}
_UUID_LENGTH = 36


def is_langsmith(record: Json) -> bool:
    runs = _listed(record)
    marks = {"dotted_order", "trace_id", "child_runs", "parent_run_id", "inputs"}
    return "run_type" in runs[0] and bool(runs[0].keys() & marks)


def read_langsmith(record: Json) -> Iterator[Fragment]:
    flat: list[Span] = []
    for run in _listed(record):
        if run.get("child_runs") and not run.get("parent_run_id"):
            yield from (span_fragment(span, is_whole=True) for span in _runs(run, None))
        else:
            flat += _runs(run, None)
    yield from page_fragments(record, flat)


def _listed(record: Json) -> list[Json]:
    return as_dicts(first(record, "runs", "items")) or [record]


def _runs(run: Json, parent: Span | None) -> Iterator[Span]:
    # `dotted_order` holds a time and an id for each ancestor, and for the run itself.
    line = [part[-_UUID_LENGTH:] for part in (as_name(run.get("dotted_order")) or "").split(".")]
    ancestors = as_list(run.get("parent_run_ids")) or line[:-1]
    parent_id = as_name(run.get("parent_run_id") or (ancestors[-1] if ancestors else None))
    root = as_name(run.get("trace_id") or line[0] or parent_id or run.get("id"))
    metadata = as_dict(dig(run, "extra", "metadata")) | as_dict(run.get("metadata"))
    status = lowered(run.get("status"))
    failed = {"error": "failed", "cancelled": "cancelled"}.get(status)
    span = Span(
        _KINDS.get(lowered(run.get("run_type")), "other"),
        trace_id=parent.trace_id if parent else root,
        id=as_name(run.get("id")),
        parent_id=parent.id if parent else parent_id,
        name=as_name(run.get("name")),
        start=as_time(run.get("start_time")),
        end=as_time(run.get("end_time")),
        error=error_text(run.get("error")) or failed,
        agent=as_name(metadata.get("lc_agent_name")),
        input=parsed(run.get("inputs")),
        output=parsed(run.get("outputs")) or None,
        fields=ids_in({"task_id": run.get("reference_example_id"), **metadata}),
        cost=number(run.get("total_cost")),
        hint=_HINT,
    )
    feedback = as_dict(run.get("feedback_stats"))
    span.fields |= non_empty(scores={name: dig(stats, "avg") for name, stats in feedback.items()})
    span.fields = ids_in({"thread_id": run.get("thread_id")}) | span.fields
    if span.parent_id is None:
        span.fields |= non_empty(
            metadata=metadata | non_empty(name=span.name, tags=run.get("tags")),
            agent=non_empty(version=as_name(metadata.get("revision_id"))),
            incomplete=["it was still running."] if status == "pending" else None,
        )
    if span.kind == "model":
        _read_model(span, run, metadata)
    elif span.kind == "tool":
        call_id = dig(run, "extra", "tool_call_id") or first(metadata, "lc_tool_call_id")
        span.fill(call_id=as_name(call_id))
        wrapped = as_dict(span.output).keys() == {"output"}
        read_tool_output(span, span.output["output"] if wrapped else span.output)
    yield span
    for child in as_dicts(run.get("child_runs")):
        yield from _runs(child, span)


def _read_model(span: Span, run: Json, metadata: Json) -> None:
    read_model_call(span, span.input, span.output)
    request = as_dict(dig(run, "extra", "invocation_params"))
    counted = {key: run.get(key) for key in ("prompt_tokens", "completion_tokens")}
    span.fill(
        usage=read_usage(metadata.get("usage_metadata") or (any(counted.values()) and counted)),
        tools=read_tools(first(request, "tools", "functions")),
        model=as_name(first(request, "model", "model_name") or metadata.get("ls_model_name")),
        settings=read_settings(request),
    )
