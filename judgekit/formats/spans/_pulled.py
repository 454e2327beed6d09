"""A file that `judgekit pull` wrote: one trace in its platform's format, with its origin."""

from collections.abc import Callable, Iterable, Iterator

from judgekit.formats._builder import Fragment, TraceBuilder
from judgekit.formats._values import Json, as_dict, as_dicts
from judgekit.formats.spans._langfuse import read_langfuse
from judgekit.formats.spans._langsmith import read_langsmith
from judgekit.formats.spans._mlflow import read_mlflow
from judgekit.formats.spans._otel import read_otel
from judgekit.formats.spans._steps import from_spans
from judgekit.formats.spans._tree import Span
from judgekit.schema import InputError, Origin, require_one_of

PUSHED_PREFIX = "judgekit_"
"""Starts the name of every score that judgekit pushes."""
READERS: dict[str, Callable[[Json], Iterable[Fragment | InputError]]] = {
    "langfuse": read_langfuse,
    "langsmith": read_langsmith,
    "mlflow": read_mlflow,
    "phoenix": read_otel,
}
_UNFINISHED = "it had not ended when it was pulled, or some of its spans were missing."


def pulled_record(origin: Origin, records: list[Json], finished: bool) -> Json:
    return {"pulled_from": origin.model_dump(), "finished": finished, "records": records}


def is_pulled(record: Json) -> bool:
    return "pulled_from" in record and "records" in record


def read_pulled(record: Json) -> Iterator[TraceBuilder]:
    origin = Origin.model_validate(record["pulled_from"])
    builder = from_spans(_spans(record))
    scores = as_dict(builder.fields.get("scores")).items()
    builder.fields |= {
        "id": origin.trace_id,
        "origins": [origin.model_dump()],
        "scores": {name: it for name, it in scores if not name.startswith(PUSHED_PREFIX)},
    }
    if record.get("finished") is not True:
        builder.mark_incomplete(_UNFINISHED)
    yield builder


def is_other_work(record: Json) -> bool:
    """Whether a pulled trace is of the application's other work, such as a health check."""
    try:
        spans = _spans(record)
    except (AttributeError, LookupError, TypeError, ValueError):  # A run reports the cause.
        return False
    return all(
        it.is_other_work or (it.kind == "header" and not it.output and "error" not in it.fields)
        for it in spans
    )


def _spans(record: Json) -> list[Span]:
    platform = record["pulled_from"]["platform"]
    require_one_of("platform", platform, READERS)
    spans = []
    for part in as_dicts(record["records"]):
        for fragment in READERS[platform](part):
            if isinstance(fragment, InputError):
                raise fragment
            spans.append(fragment.value)
    if not spans:
        raise InputError("the trace was pulled without spans.")
    return spans
