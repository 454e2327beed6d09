"""LangSmith, through the v2 query of runs and through feedback."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

from langsmith import Client, Langsmith
from langsmith.schemas import Feedback
from langsmith.utils import LangSmithConflictError, LangSmithNotFoundError, filter_logs
from urllib3 import Retry

from judgekit.integrations._platform import (
    Annotation,
    Fetched,
    Json,
    Listed,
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

# A query gives only ids, and only of the last day, unless it asks for more.
_OUTLINE = ["ID", "TRACE_ID", "PARENT_RUN_IDS", "START_TIME", "END_TIME", "STATUS"]
_CONTENT = [
    *_OUTLINE,
    *("NAME", "RUN_TYPE", "DOTTED_ORDER", "INPUTS", "OUTPUTS", "ERROR", "EXTRA", "METADATA"),
    *("TAGS", "THREAD_ID", "REFERENCE_EXAMPLE_ID", "PROMPT_TOKENS", "COMPLETION_TOKENS"),
    "TOTAL_COST",
]
_LONGEST_QUERY = timedelta(days=400)
_FEEDBACK_PAGE = 100


class LangSmith:
    def __init__(self, project: str) -> None:
        self._client = client = Client(
            auto_batch_tracing=False,  # In the background, a failure is only logged.
            tracing_sampling_rate=1,  # The application's own rate would drop feedback too.
            tracing_mode="langsmith",
            retry_config=Retry(0, read=False, respect_retry_after_header=False),
            info={},
        )
        if not client.api_key and (urlsplit(client.api_url).hostname or "").endswith(
            ".langchain.com"
        ):
            raise InputError("LangSmith needs a key. Set LANGSMITH_API_KEY.")
        # `Client.runs` is asynchronous, and its `list_runs` is being removed.
        self._api = Langsmith(
            api_key=client.api_key,
            tenant_id=client.workspace_id,
            base_url=re.sub(r"(/api(/v1)?)?/*$", "", client.api_url),
            max_retries=0,
        )
        found = request(lambda: self._project(project))
        self.project_id = str(found.id)
        self._created = _aware(found.start_time)

    def _project(self, project: str) -> Any:
        try:
            if re.fullmatch(r"(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", project):
                return self._client.read_project(project_id=project)
            return self._client.read_project(project_name=project)
        except LangSmithNotFoundError:
            raise InputError(
                f'LangSmith at {urlsplit(self._client.api_url).hostname} has no project "{project}"'
                ". Check its spelling, LANGSMITH_ENDPOINT and LANGSMITH_WORKSPACE_ID."
            ) from None

    def traces(self, since: datetime | None) -> Iterator[Listed]:
        # Runs that were imported can be older than their project.
        oldest = self._created - _LONGEST_QUERY
        runs = self._runs(max(since or oldest, oldest), selects=_OUTLINE, page_size=1000)
        return listed_traces(map(_outline, runs), since)

    def fetch(self, traces: Sequence[Listed]) -> Iterator[Fetched]:
        found: dict[str, dict[str, Json]] = defaultdict(dict)
        for run in self._runs_of(traces, selects=_CONTENT, page_size=100):
            found[run["trace_id"]][run["id"]] = run
        for trace_id, by_id in found.items():
            runs = sorted(by_id.values(), key=lambda run: (run["start_time"], run["id"]))
            spans = list(map(_outline, runs))
            yield Fetched(trace_id, runs, is_finished(spans), root_key(spans))

    def annotations(self, traces: Sequence[Listed]) -> Iterator[Annotation]:
        for trace in traces:
            for it in self._human_feedback.get(trace.keys.get("root", trace.id), []):
                source = it.feedback_source
                rater = source and (source.user_name or source.user_id)
                value = it.value if isinstance(it.value, str) and it.value else it.score
                time = it.modified_at and _aware(it.modified_at)
                yield Annotation(
                    trace.id, it.key, value, str(rater or "") or None, it.comment, time
                )

    @cached_property
    def _human_feedback(self) -> dict[str, list[Feedback]]:
        """By run. It is what people gave in LangSmith's own pages, inline or in a queue."""
        by_run = defaultdict(list)
        for it in self._feedback(session=self.project_id, source="app", include_user_names=True):
            by_run[str(it.run_id)].append(it)
        return by_run

    def push(self, verdicts: Sequence[tuple[Listed, Sequence[Score]]]) -> Iterator[str]:
        found = self._runs_of([trace for trace, _ in verdicts], selects=_OUTLINE, is_root=True)
        roots = {run["trace_id"]: _outline(run) for run in found}
        given: dict[str, list[Feedback]] = defaultdict(list)
        if roots:
            ids = [root.id for root in roots.values()]
            for it in self._feedback(session=self.project_id, run_ids=ids):
                given[str(it.run_id)].append(it)
        for trace, scores in verdicts:
            if root := roots.get(trace.id):
                own = {it.key: it for it in given[root.id] if it.id == self._id(root, it.key)}
                for score in scores:
                    request(partial(self._write, root, score, own.pop(score.name, None)))
                for stale in own.values():
                    request(partial(self._delete, stale))
                yield trace.id

    def _id(self, root: ListedSpan, name: str) -> UUID:
        return UUID(score_id(self.project_id, root.trace_id, name))

    def _write(self, root: ListedSpan, score: Score, known: Feedback | None) -> None:
        content: Json = {"score": None, "value": None, "comment": score.comment}
        if isinstance(score.value, str):
            content["value"] = score.value
        else:
            content["score"] = round(score.value, 4)  # as it is stored
        if known and content == known.model_dump(include=set(content)):
            return
        if known or not self._create(root, score.name, content):
            self._client.update_feedback(self._id(root, score.name), **content)

    def _create(self, root: ListedSpan, name: str, content: Json) -> bool:
        """False if it exists, as it does when the answer to an earlier attempt was lost."""
        try:
            # The client logs a traceback for each error that it also raises.
            with filter_logs(logging.getLogger("langsmith.client"), [logging.Filter("none")]):
                self._client.create_feedback(
                    root.id,
                    name,
                    feedback_id=self._id(root, name),
                    feedback_source_type="model",
                    trace_id=root.trace_id,
                    session_id=self.project_id,
                    start_time=root.start,
                    extend_trace_retention=False,  # Longer retention is billed.
                    stop_after_attempt=1,
                    **content,
                )
        except LangSmithConflictError:
            return False
        return True

    def _delete(self, feedback: Feedback) -> None:
        with suppress(LangSmithNotFoundError):
            self._client.delete_feedback(feedback.id)

    def _runs_of(self, traces: Sequence[Listed], **query: Any) -> Iterator[Json]:
        start = min(datetime.fromisoformat(trace.keys["start"]) for trace in traces)
        ids = json.dumps([trace.id for trace in traces])
        return self._runs(start, filter=f"in(trace_id, {ids})", **query)

    def _runs(self, since: datetime, **query: Any) -> Iterator[Json]:
        start, now = since - MARGIN, datetime.now(UTC)
        while start < now:
            end = min(start + _LONGEST_QUERY, now)
            yield from pages(partial(self._page, min_start_time=start, max_start_time=end, **query))
            start = end

    def _page(self, cursor: str | None, **query: Any) -> tuple[list[Json], str | None]:
        # The client's own paging stops at an empty page.
        query |= {"project_ids": [self.project_id]} | ({"cursor": cursor} if cursor else {})
        page: Any = self._api.runs.with_raw_response.query_v2(**query).json()
        return page["items"] or [], page.get("next_cursor")

    def _feedback(self, **query: Any) -> Iterator[Feedback]:
        def page(cursor: str | None) -> tuple[list[Feedback], str | None]:
            offset = int(cursor or 0)
            items = list(self._client.list_feedback(limit=_FEEDBACK_PAGE, offset=offset, **query))
            return items, str(offset + len(items)) if len(items) == _FEEDBACK_PAGE else None

        return pages(page)


def _outline(run: Json) -> ListedSpan:
    parent = (run.get("parent_run_ids") or [None])[-1]
    has_ended = bool(run.get("end_time")) and run.get("status") != "PENDING"
    start = _aware(datetime.fromisoformat(run["start_time"]))
    return ListedSpan(run["trace_id"], run["id"], parent, start, has_ended)


def _aware(time: datetime) -> datetime:
    """LangSmith's older endpoints give UTC without saying so."""
    return time if time.tzinfo else time.replace(tzinfo=UTC)
