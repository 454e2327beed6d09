"""MLflow, where a project is an experiment. A verdict is a set of feedback on its trace."""

import os
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

# MLflow starts its telemetry on import. It would also wait four minutes for a server that is down.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")

from mlflow.entities import AssessmentSource, Feedback, TraceInfo, TraceState
from mlflow.tracing.client import TracingClient
from mlflow.tracking._tracking_service.utils import is_tracking_uri_set

from judgekit.integrations._platform import (
    PREFIX,
    Annotation,
    Fetched,
    Listed,
    Score,
    pages,
    request,
)
from judgekit.schema import InputError, suggestion

_PAGE = 500
_SOURCE = AssessmentSource("CODE", "judgekit")


class MLflow:
    def __init__(self, project: str) -> None:
        if not is_tracking_uri_set():  # type: ignore[no-untyped-call]
            raise InputError("MLFLOW_TRACKING_URI is not set. Set it to your server's address.")
        self._client = request(TracingClient)
        search = self._client.store.search_experiments
        experiments = pages(lambda token: _page(search(max_results=_PAGE, page_token=token)))
        ids: dict[str, str] = {it.name: it.experiment_id for it in experiments}
        if project not in (*ids, *ids.values()):
            raise InputError(f'MLflow has no experiment "{project}". {suggestion(project, ids)}')
        self.project_id = ids.get(project, project)

    def traces(self, since: datetime | None) -> Iterator[Listed]:
        search = partial(
            self._client.store.search_traces,
            locations=[self.project_id],
            filter_string=since and f"timestamp_ms >= {int(since.timestamp() * 1000)}",
            order_by=["timestamp_ms ASC"],  # Pages go by position, which new traces must not move.
            max_results=_PAGE,
        )
        for info in pages(lambda token: search(page_token=token)):
            # Only traces from MLflow's own tracer say how many spans they have.
            size = info.trace_metadata.get("mlflow.trace.sizeStats")
            version = f"{info.state} {info.execution_duration} {size} {sorted(info.tags.items())}"
            yield Listed(info.trace_id, size and version)

    def fetch(self, traces: Sequence[Listed]) -> Iterator[Fetched]:
        ids = [it.id for it in traces]
        given = {it.info.trace_id: it for it in request(lambda: self._client.batch_get_traces(ids))}
        for trace in given.values():
            record, spans = trace.to_dict(), trace.data.spans
            info = record["info"]
            assessments = info.pop("assessments", [])
            info["assessments"] = [
                it for it in assessments if not it["assessment_name"].startswith(PREFIX)
            ]
            known = {None, *(span.span_id for span in spans)}
            roots = [span.span_id for span in spans if span.parent_id is None]
            is_whole = all(span.parent_id in known and span.end_time_ns for span in spans)
            finished = trace.info.state != TraceState.IN_PROGRESS and bool(roots) and is_whole
            keys = {"root": roots[0]} if roots else {}
            yield Fetched(trace.info.trace_id, [record], finished, keys)
        # The server leaves out a trace until all its spans have arrived.
        for info in self._infos([key for key in ids if key not in given]):
            yield Fetched(info.trace_id, [{"info": info.to_dict()}], False)

    def annotations(self, traces: Sequence[Listed]) -> Iterator[Annotation]:
        roots = {it.id: it.keys.get("root") for it in traces}
        for info in self._infos(list(roots)):
            for it in _assessments(info):
                is_of_trace = (it.span_id or None) in (None, roots[info.trace_id])
                is_valid = it.feedback and it.valid is not False
                if it.source.source_type == "HUMAN" and is_valid and is_of_trace:
                    time = datetime.fromtimestamp(it.last_update_time_ms / 1000, UTC)
                    said = it.feedback.value, it.source.source_id, it.rationale
                    yield Annotation(info.trace_id, it.name, *said, time)

    def push(self, verdicts: Sequence[tuple[Listed, Sequence[Score]]]) -> Iterator[str]:
        scores = {trace.id: own for trace, own in verdicts}
        for info in self._infos(list(scores)):
            if self._changes(info, scores[info.trace_id]):
                request(partial(self._replace, info.trace_id, scores[info.trace_id]))
            yield info.trace_id

    def _replace(self, trace_id: str, scores: Sequence[Score]) -> None:
        """It reads the trace again, so that a second attempt creates nothing twice."""
        for change in self._changes(self._client.get_trace_info(trace_id), scores):
            change()

    def _changes(self, info: TraceInfo, scores: Sequence[Score]) -> list[partial[Any]]:
        client, key = self._client, info.trace_id
        wanted = {it.name: it for it in scores}
        changes: list[partial[Any]] = []
        for it in _assessments(info):
            if it.source != _SOURCE or not it.name.startswith(PREFIX):
                continue
            if (score := wanted.pop(it.name, None)) is None:
                changes.append(partial(client.delete_assessment, key, it.assessment_id))
            elif (it.feedback.value, it.rationale or None) != (score.value, score.comment):
                new = _feedback(score)
                changes.append(partial(client.update_assessment, key, it.assessment_id, new))
        return changes + [
            partial(client.log_assessment, key, _feedback(it)) for it in wanted.values()
        ]

    def _infos(self, ids: list[str]) -> list[TraceInfo]:
        return request(lambda: self._client.store.batch_get_trace_infos(ids)) if ids else []


def _assessments(info: TraceInfo) -> list[Any]:
    """As stored, they have the id and the times that their type leaves optional."""
    return info.assessments


def _page(items: Any) -> tuple[Any, str | None]:
    return items, items.token


def _feedback(score: Score) -> Feedback:
    return Feedback(score.name, score.value, source=_SOURCE, rationale=score.comment or "")
