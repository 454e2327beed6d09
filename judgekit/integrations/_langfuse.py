"""Langfuse, through its v2 observations and its scores."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property, partial
from typing import Any

from langfuse.api import (
    CreateScoreBatchResults,
    CreateScoreRequest,
    LangfuseAPI,
    ObservationV2,
    ScoreDataType,
    ScoreV3,
)
from langfuse.api.core import RequestOptions
from langfuse.api.core.jsonable_encoder import jsonable_encoder

from judgekit.integrations._platform import (
    Annotation,
    Fetched,
    Json,
    Listed,
    PlatformError,
    Score,
    pages,
    request,
)
from judgekit.integrations._span_lists import (
    MARGIN,
    ListedSpan,
    is_finished,
    listed_traces,
    root_key,
    score_id,
)
from judgekit.schema import InputError

_CLOUD = "https://cloud.langfuse.com"
_KEYS = ("LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY")
_NO_RETRIES = RequestOptions(max_retries=0)
_CONTENT = "basic,io,metadata,model,usage,trace_context"
_CUT_AT = 200
"""The length to which a metadata value is cut, unless the request names its key."""
_KEYS_AT_ONCE = 40
_SCORES_AT_ONCE = 100


class Langfuse:
    def __init__(self, project: str) -> None:
        public, secret = keys = [os.environ.get(name, "").strip() for name in _KEYS]
        if not all(keys):
            raise InputError(f"Langfuse needs a project's keys. Set {' and '.join(_KEYS)}.")
        url = os.environ.get("LANGFUSE_BASE_URL") or os.environ.get("LANGFUSE_HOST") or _CLOUD
        # `langfuse.Langfuse` would start a tracer, and only logs a score that it fails to send.
        self._api = LangfuseAPI(base_url=url.strip().rstrip("/"), username=public, password=secret)
        known = request(lambda: self._api.projects.get(request_options=_NO_RETRIES)).data
        wanted = project.strip().casefold()
        ids = [it.id for it in known if wanted in (it.id.casefold(), it.name.strip().casefold())]
        if not ids:
            names = ", ".join(f'"{it.name}"' for it in known)
            raise InputError(
                f'the Langfuse keys belong to the project {names}, not to "{project}". '
                f"Set {' and '.join(_KEYS)} to that project's keys."
            )
        self.project_id: str = ids[0]

    def traces(self, since: datetime | None) -> Iterator[Listed]:
        found = self._observations(limit=1000, from_start_time=since and since - MARGIN)
        # Langfuse traces its own evaluators into the project, under these environments.
        spans = (_outline(it) for it in found if not (it.environment or "").startswith("langfuse"))
        return listed_traces(spans, since)

    def fetch(self, traces: Sequence[Listed]) -> Iterator[Fetched]:
        only = _any_of([trace.id for trace in traces])
        # An observation that was sent twice is listed twice. The one that has ended counts.
        found = sorted(
            self._observations(filter=only, fields=_CONTENT, limit=100),
            key=lambda it: (it.start_time, it.id, _outline(it).has_ended),
        )
        observations = {(it.trace_id, it.id): it for it in found}
        self._expand_metadata(observations, only)
        by_trace = defaultdict(list)
        for it in observations.values():
            by_trace[str(it.trace_id)].append(it)
        for trace_id, own in by_trace.items():
            spans = list(map(_outline, own))
            yield Fetched(trace_id, jsonable_encoder(own), is_finished(spans), root_key(spans))

    def _expand_metadata(self, observations: dict[Any, ObservationV2], only: str) -> None:
        """Other tracers' messages and tool calls are kept in the metadata, so it must be whole."""
        asked: set[str] = set()
        while cut := sorted(set().union(*map(_cut_keys, observations.values())) - asked):
            asked.update(keys := cut[:_KEYS_AT_ONCE])
            query: Json = {"fields": "metadata", "expand_metadata": ",".join(keys), "limit": 100}
            for whole in self._observations(filter=only, **query):
                if known := observations.get((whole.trace_id, whole.id)):
                    metadata: Any = known.metadata
                    for key in _cut_keys(known):
                        metadata[key] = (whole.metadata or {}).get(key, metadata[key])

    def annotations(self, traces: Sequence[Listed]) -> Iterator[Annotation]:
        for trace in traces:
            for it in self._human_scores.get(trace.id, []):
                if it.subject and it.subject.id in (trace.id, trace.keys.get("root")):
                    value, comment = it.value, it.comment
                    if it.data_type == "TEXT":
                        value, comment = None, it.value  # type: ignore[assignment]
                    rater = it.author_user_id
                    yield Annotation(trace.id, it.name, value, rater, comment, it.updated_at)

    @cached_property
    def _human_scores(self) -> dict[str | None, list[ScoreV3]]:
        """By trace. An annotation without an author is one that a program filled in beforehand."""
        by_trace: dict[str | None, list[ScoreV3]] = defaultdict(list)
        for it in self._scores(source="ANNOTATION"):
            if it.author_user_id and it.data_type != "CORRECTION":
                by_trace[_trace_of(it)].append(it)
        return by_trace

    def push(self, verdicts: Sequence[tuple[Listed, Sequence[Score]]]) -> list[str]:
        # Langfuse accepts a score for a trace that does not exist.
        found = self._observations(filter=_any_of([it.id for it, _ in verdicts]), limit=1000)
        environments = {str(it.trace_id): it.environment for it in found}
        if not environments:
            return []
        own = {
            it.id: it
            for it in self._scores(source="API", trace_id=",".join(environments))
            if it.id == score_id(self.project_id, str(_trace_of(it)), it.name)
        }
        wanted = []
        for trace, scores in (it for it in verdicts if it[0].id in environments):
            for name, value, comment in scores:
                known = own.pop(id := score_id(self.project_id, trace.id, name), None)
                is_word = isinstance(value, str)
                score = CreateScoreRequest(
                    id=id,
                    trace_id=trace.id,
                    name=name,
                    value=value,
                    data_type=ScoreDataType.CATEGORICAL if is_word else ScoreDataType.NUMERIC,
                    comment=comment or "",
                    environment=environments[trace.id],
                    # With another time, the same id would make a second score.
                    timestamp=known.timestamp if known else _start(trace),
                )
                wanted.append(score)
        # All are sent, changed or not: the list above can be minutes behind.
        for at in range(0, len(wanted), _SCORES_AT_ONCE):
            request(partial(self._create, wanted[at : at + _SCORES_AT_ONCE]))
        for stale in own:
            request(partial(self._api.scores.delete, stale, request_options=_NO_RETRIES))
        return list(environments)

    def _create(self, scores: list[CreateScoreRequest]) -> None:
        answer = self._api.scores.create(request=scores, request_options=_NO_RETRIES)
        if isinstance(answer, CreateScoreBatchResults) and answer.rejected:
            reason = "".join(f": {error.message}" for error in answer.errors[:1])
            raise PlatformError(
                f"Langfuse rejected {answer.rejected} of {len(scores)} scores{reason}"
            )

    def _observations(self, **query: Any) -> Iterator[ObservationV2]:
        return pages(partial(_page, self._api.observations, **query))

    def _scores(self, **query: Any) -> Iterator[ScoreV3]:
        fields = "details,subject,annotation"
        return pages(partial(_page, self._api.scores, fields=fields, limit=100, **query))


def _page(resource: Any, cursor: str | None, **query: Any) -> tuple[list[Any], str | None]:
    page = resource.get_many(cursor=cursor, request_options=_NO_RETRIES, **query)
    return page.data, page.meta.cursor


def _any_of(trace_ids: list[str]) -> str:
    condition = {"type": "stringOptions", "column": "traceId", "operator": "any of"}
    return json.dumps([condition | {"value": trace_ids}])


def _outline(it: ObservationV2) -> ListedSpan:
    # The root of an application can have a parent in a service that does not report to Langfuse.
    parent = None if it.is_root_observation else it.parent_observation_id or None
    has_ended = bool(it.end_time) or it.type == "EVENT"
    return ListedSpan(str(it.trace_id), it.id, parent, it.start_time, has_ended)


def _cut_keys(observation: ObservationV2) -> list[str]:
    metadata = observation.metadata if isinstance(observation.metadata, dict) else {}
    return [key for key, it in metadata.items() if isinstance(it, str) and len(it) == _CUT_AT]


def _trace_of(score: ScoreV3) -> str | None:
    subject = score.subject
    if subject and subject.kind == "observation":
        return subject.trace_id
    return subject.id if subject and subject.kind == "trace" else None


def _start(trace: Listed) -> datetime:
    return datetime.fromisoformat(trace.keys["start"])
