"""MLflow's traces: from `to_json`, from its REST API, and the rows of `search_traces`."""

from collections.abc import Iterator

from judgekit.formats._builder import Fragment
from judgekit.formats._unread import UnreadCall
from judgekit.formats._values import (
    Json,
    as_dict,
    as_dicts,
    as_name,
    as_time,
    dig,
    first,
    lowered,
    non_empty,
    number,
    parsed,
)
from judgekit.formats.spans._exports import table_rows
from judgekit.formats.spans._otel import read_attributes, read_span
from judgekit.formats.spans._steps import span_fragment
from judgekit.formats.spans._tree import Span, ids_in
from judgekit.schema import InputError

_IDS = ("trace_id", "request_id")
_NO_SPANS = "the MLflow trace has no spans. Give its to_json(), or search_traces() with spans."
_METADATA = ("trace_metadata", "request_metadata")


def is_mlflow(record: Json) -> bool:
    info, _ = next(_traces(record), ({}, []))
    return bool(first(info, *_IDS) and info.keys() & {*_METADATA, "trace_location"})


def read_mlflow(record: Json) -> Iterator[Fragment | InputError]:
    for info, given in _traces(record):
        if not (spans := [read_span(raw) for raw in given]):
            yield InputError(_NO_SPANS)
            continue
        header = _header(info, spans)
        for span in (header, *spans):
            span.trace_id = header.trace_id
            yield span_fragment(span, is_whole=True)


def _traces(record: Json) -> Iterator[tuple[Json, list[Json]]]:
    """Each trace's own fields, and its spans."""
    for row in as_dicts(record.get("traces")) or table_rows(record):
        trace = as_dict(parsed(row.get("trace"))) or row
        info = as_dict(first(trace, "info", "trace_info")) or trace
        yield info, as_dicts(dig(trace, "data", "spans") or trace.get("spans") or row.get("spans"))


def _header(info: Json, spans: list[Span]) -> Span:
    metadata = read_attributes(first(info, *_METADATA)) | read_attributes(info.get("tags"))
    scores = {
        str(first(it, "assessment_name", "name")): dig(it, "feedback", "value")
        for it in as_dicts(info.get("assessments"))
        if it.get("valid") is not False and not it.get("span_id")
    }
    state = lowered(first(info, "state", "status"))
    says_why = any(span.error for span in spans if not span.parent_id)
    header = Span("header", as_name(first(info, *_IDS)))
    header.fields = ids_in({"thread_id": metadata.get("mlflow.trace.session"), **metadata})
    header.fields |= non_empty(
        started_at=as_time(first(info, "request_time", "timestamp_ms")),
        error="failed" if state == "error" and not says_why else None,
        scores=non_empty(**scores),
        metadata=non_empty(
            user=metadata.get("mlflow.trace.user"),
            commit=metadata.get("mlflow.source.git.commit"),
            branch=metadata.get("mlflow.source.git.branch"),
            cost=number(dig(parsed(metadata.get("mlflow.trace.cost")), "total_cost")),
        )
        | {key: it for key, it in metadata.items() if not key.startswith("mlflow.")},
    )
    stated = number(dig(parsed(metadata.get("mlflow.trace.sizeStats")), "num_spans")) or 0
    if stated > len(spans) or state == "in_progress":
        header.unread.append(UnreadCall("a span that the export lacks"))
    return header
