"""Traces as Jaeger's page downloads them, and as its API returns them."""

from collections.abc import Iterator

from judgekit.formats._builder import Fragment
from judgekit.formats._values import Json, as_dict, as_dicts, dig, lowered, number, page_items
from judgekit.formats.spans._otel import read_span
from judgekit.formats.spans._steps import span_fragment


def is_jaeger(record: Json) -> bool:
    return any(trace.keys() >= {"traceID", "spans"} for trace in page_items(record)[:1])


def read_jaeger(record: Json) -> Iterator[Fragment]:
    for trace in page_items(record):
        for raw in as_dicts(trace["spans"]):
            process = raw.get("process") or dig(trace, "processes", str(raw.get("processID")))
            resource = {"attributes": _tags(as_dict(process).get("tags"))}
            yield span_fragment(read_span(_as_otel(raw), resource), is_whole=True)


def _as_otel(raw: Json) -> Json:
    tags, start = _tags(raw.get("tags")), number(raw.get("startTime"))
    references = as_dicts(raw.get("references"))
    references.sort(key=lambda it: it.get("refType") != "CHILD_OF")
    parents = (it.get("spanID") for it in references if it.get("traceID") == raw.get("traceID"))
    failed = lowered(str(tags.get("error"))) == "true"
    logs = [_tags(log.get("fields")) for log in as_dicts(raw.get("logs"))]
    return {
        "trace_id": raw.get("traceID"),
        "span_id": raw.get("spanID"),
        "parent_id": next(parents, raw.get("parentSpanID")),
        "name": raw.get("operationName"),
        "start_time": start,
        "end_time": start and start + (number(raw.get("duration")) or 0),
        "status_code": "ERROR" if failed else tags.get("otel.status_code"),
        "status_message": tags.get("otel.status_description"),
        "attributes": tags,
        "events": [{"name": log.pop("event", None), "attributes": log} for log in logs],
    }


def _tags(pairs: object) -> Json:
    return {str(pair.get("key")): pair.get("value") for pair in as_dicts(pairs)}
