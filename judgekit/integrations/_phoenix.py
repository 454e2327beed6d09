"""Arize Phoenix. A verdict is a set of annotations on its trace."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import quote

import httpx
from phoenix.client import Client
from phoenix.client.utils.config import get_base_url, get_env_client_headers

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
from judgekit.schema import InputError, fingerprint, suggestion

_PAGE = 500


class Phoenix:
    def __init__(self, project: str) -> None:
        self._http = httpx.Client(
            base_url=get_base_url(), headers=get_env_client_headers(), timeout=60
        )
        self._client = Client(http_client=self._http)
        projects = request(self._client.projects.list)
        ids = {it["name"]: it["id"] for it in projects}
        if project not in (*ids, *ids.values()):
            raise InputError(f'Phoenix has no project "{project}". {suggestion(project, ids)}')
        self.project_id = ids.get(project, project)

    def traces(self, since: datetime | None) -> Iterator[Listed]:
        period = {"start_time": since.isoformat()} if since else {}
        for trace in self._list("traces", order="asc", include_spans=True, **period):
            yield Listed(
                trace["trace_id"], fingerprint(sorted(it["span_id"] for it in trace["spans"]))
            )

    def fetch(self, traces: Sequence[Listed]) -> Iterator[Fetched]:
        trees: dict[str, dict[str, Json]] = {}
        for span in self._list("spans", trace_id=[it.id for it in traces]):
            trees.setdefault(span["context"]["trace_id"], {})[span["context"]["span_id"]] = span
        for trace_id, tree in trees.items():
            spans = sorted(tree.values(), key=lambda it: (it["start_time"], it["id"]))
            roots = [it["context"]["span_id"] for it in spans if not it.get("parent_id")]
            # A span is sent when it ends, so one that still runs shows as a missing parent.
            is_whole = all(it["parent_id"] in tree for it in spans if it.get("parent_id"))
            keys = {"root": roots[0]} if roots else {}
            yield Fetched(trace_id, spans, bool(roots) and is_whole, keys)

    def annotations(self, traces: Sequence[Listed]) -> Iterator[Annotation]:
        roots = {it.keys["root"]: it.id for it in traces if "root" in it.keys}
        found = self._annotations("trace", [it.id for it in traces])
        for each in found + self._annotations("span", list(roots)):
            if each["annotator_kind"] == "HUMAN":
                result = each.get("result") or {}
                # Without users, a program that passes on people's labels tells them apart so.
                sender = each["source"] == "API" and each["name"] != "note" and each["identifier"]
                yield Annotation(
                    each.get("trace_id") or roots[each["span_id"]],
                    each["name"],
                    result.get("label") or result.get("score"),
                    each.get("user_id") or sender or None,
                    result.get("explanation"),
                    datetime.fromisoformat(each["updated_at"]),
                )

    def push(self, verdicts: Sequence[tuple[Listed, Sequence[Score]]]) -> list[str]:
        try:
            self._replace({trace.id: scores for trace, scores in verdicts})
        except PlatformError as error:
            if error.status != 404:
                raise
            # One trace that is gone fails the whole request.
            return [key for it in verdicts for key in self.push([it])] if verdicts[1:] else []
        return [trace.id for trace, _ in verdicts]

    def _replace(self, verdicts: dict[str, Sequence[Score]]) -> None:
        wanted = {(key, it.name): _result(it) for key, own in verdicts.items() for it in own}
        stale = []
        for each in self._list("trace_annotations", trace_ids=list(verdicts)):
            key = each["trace_id"], each["name"]
            if each["identifier"] != _identifier(each["trace_id"]):
                continue
            if each["annotator_kind"] == "HUMAN" or each["result"] == wanted.get(key):
                wanted.pop(key, None)  # A person has corrected it, or it is as it should be.
            elif key not in wanted:
                stale.append({"name": each["name"], "identifier": each["identifier"]})
        for query in stale:
            request(partial(self._send, "DELETE", "trace_annotations", delete_all=True, **query))
        new: list[Any] = [
            {"trace_id": key, "name": name, "identifier": _identifier(key), "result": result}
            | {"annotator_kind": "CODE"}
            for (key, name), result in wanted.items()
        ]
        if new:
            log = self._client.traces.log_trace_annotations
            request(lambda: log(trace_annotations=new, sync=True))

    def _annotations(self, kind: str, ids: list[str]) -> list[Json]:
        return list(self._list(f"{kind}_annotations", **{f"{kind}_ids": ids})) if ids else []

    def _list(self, resource: str, **query: Any) -> Iterator[Json]:
        """The client has no call for a trace's annotations, and none that gives a single page."""

        def page(cursor: str | None) -> tuple[list[Json], str | None]:
            place = {"cursor": cursor} if cursor else {}
            body = self._send("GET", resource, limit=_PAGE, **query, **place).json()
            return body["data"], body.get("next_cursor")

        return pages(page)

    def _send(self, method: str, resource: str, **query: Any) -> httpx.Response:
        path = f"v1/projects/{quote(self.project_id, safe='')}/{resource}"
        return self._http.request(method, path, params=query).raise_for_status()


def _identifier(trace_id: str) -> str:
    """Annotations are deleted by identifier and not by trace, so each trace needs its own."""
    return f"judgekit:{trace_id}"


def _result(score: Score) -> Json:
    label, number = (score.value, None) if isinstance(score.value, str) else (None, score.value)
    return {"label": label, "score": number, "explanation": score.comment}
