"""Local stand-ins for LangSmith and Langfuse, written from their API specifications.

They keep the awkward parts: narrow defaults, short and empty pages, cut metadata, rate limits.
"""

import base64
import json
import re
import uuid
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

from scripted_server import LoopbackServer

PROJECT = "support"
PROJECT_ID = "5d1c3e0a-7b52-4c1e-9a55-0c6f0d1b2a33"
KEY = "the-right-key"


class RefusedError(Exception):
    """Takes a status and a message."""


def require(condition, message, status=400):
    if not condition:
        raise RefusedError(status, message)


def time_of(text):
    time = datetime.fromisoformat(text)
    require(time.tzinfo, f"{text} has no time zone")
    return time


class _Server(LoopbackServer):
    def __init__(self):
        super().__init__(_Handler)
        self.requests = []
        self.page_size = 3
        self.fail = lambda method, path: None
        """Gives the status with which a request fails, if it does."""

    def page(self, items, cursor, limit):
        """A page and the next cursor. Every other page is empty, the first one too."""
        at, is_empty = json.loads(base64.urlsafe_b64decode(cursor)) if cursor else (0, True)
        end = at if is_empty else at + min(limit, self.page_size)
        following = base64.urlsafe_b64encode(json.dumps([end, not is_empty]).encode()).decode()
        return items[at:end], following if end < len(items) else None


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        query = parse_qs(url.query)
        self.server.requests.append((self.command, url.path, body or query))
        try:
            require(len(self.path) < 8000, "the address is too long", 414)
            if status := self.server.fail(self.command, url.path):
                raise RefusedError(status, "not now")
            status, answer = self.server.answer(self.command, url.path, query, body, self.headers)
        except RefusedError as error:
            status, answer = error.args[0], {"message": error.args[1], "detail": error.args[1]}
        content = b"" if status == 204 else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        if status == 429:
            self.send_header("Retry-After", "7")
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_):
        pass


class LangSmithServer(_Server):
    """`runs` holds runs as the v2 query gives them, and `feedback` holds feedback by its id."""

    def __init__(self):
        super().__init__()
        self.runs, self.feedback = [], {}
        self.environment = {"LANGSMITH_ENDPOINT": self.url, "LANGSMITH_API_KEY": KEY}

    def answer(self, method, path, query, body, headers):
        require(headers["X-API-Key"] == KEY, "Invalid token", 401)
        project = {"id": PROJECT_ID, "name": PROJECT, "tenant_id": PROJECT_ID}
        project |= {"reference_dataset_id": None, "start_time": "2025-01-01T00:00:00"}
        match method, path.strip("/").split("/"):
            case "GET", ["sessions"]:
                return 200, [project] if query["name"] == [PROJECT] else []
            case "GET", ["sessions", known] if known == PROJECT_ID:
                return 200, project
            case "POST", ["api", "v2", "runs", "query"]:
                return 200, self._query(body)
            case "GET", ["feedback"]:
                return 200, self._list_feedback(query)
            case "POST", ["feedback"]:
                return 200, self._create_feedback(body)
            case "PATCH", ["feedback", known] if known in self.feedback:
                self.feedback[known] |= body
                return 200, self.feedback[known]
            case "DELETE", ["feedback", known] if known in self.feedback:
                del self.feedback[known]
                return 200, {}
        raise RefusedError(404, "Not Found")

    def _query(self, body):
        from langsmith.types.run_select_field import RunSelectField

        now = datetime.now(UTC)
        start = time_of(body.get("min_start_time", (now - timedelta(days=1)).isoformat()))
        end = time_of(body.get("max_start_time", now.isoformat()))
        selects, limit = body.get("selects", ["ID"]), body.get("page_size", 100)
        require(body.get("project_ids") == [PROJECT_ID], "project_ids is required")
        require(timedelta() < end - start <= timedelta(days=401), "at most 401 days")
        require(set(selects) <= set(RunSelectField.__args__), "unknown field in selects")
        require(1 <= limit <= 1000, "page_size must be between 1 and 1000")
        runs = [run for run in self.runs if start <= time_of(run["start_time"]) < end]
        if "is_root" in body:
            runs = [run for run in runs if run["is_root"] == body["is_root"]]
        if "filter" in body:
            require(found := re.fullmatch(r"in\(trace_id, (\[.+\])\)", body["filter"]), "filter")
            runs = [run for run in runs if run["trace_id"] in json.loads(found[1])]
        runs.sort(key=lambda run: time_of(run["start_time"]), reverse=True)
        runs, cursor = self.page(runs, body.get("cursor"), limit)
        items = [{key: it for key, it in run.items() if key.upper() in selects} for run in runs]
        return {"items": items, "next_cursor": cursor}

    def _list_feedback(self, query):
        require(query.keys() & {"run", "key", "session"}, "run, key or session is required")
        limit, offset = int(query["limit"][0]), int(query["offset"][0])
        require(limit <= 100, "limit must be at most 100")
        found = []
        for it in reversed(self.feedback.values()):
            source = it["feedback_source"]
            has = {"run": it["run_id"], "session": it["session_id"], "source": source["type"]}
            if all(has[key] in query[key] for key in has.keys() & query.keys()):
                hidden = {} if "include_user_names" in query else {"user_name": None}
                found.append(it | {"feedback_source": source | hidden})
        return found[offset : offset + limit]

    def _create_feedback(self, body):
        require(body.get("session_id") == PROJECT_ID, "session_id is required")
        require(body["id"] not in self.feedback, "the feedback exists", 409)
        require(round(score := body.get("score", 0), 4) == score, "at most 4 decimal places", 422)
        run = next((run for run in self.runs if run["id"] == body["run_id"]), None)
        require(run, "the run was not found", 404)
        self.feedback[body["id"]] = body | {"trace_id": run["trace_id"]}
        return body

    def annotate(self, run_id, key, value, *, by="ana", source="app", comment=None):
        now = datetime.now(UTC).isoformat()
        user = {"user_id": str(uuid.uuid5(uuid.NAMESPACE_OID, by)), "user_name": by}
        feedback = {"id": str(uuid.uuid4()), "run_id": run_id, "session_id": PROJECT_ID, "key": key}
        feedback |= {"created_at": now, "modified_at": now, "comment": comment}
        # A category has a number too, which is only its place in the list.
        feedback |= {"value": value, "score": 1} if isinstance(value, str) else {"score": value}
        self._create_feedback(feedback | {"feedback_source": {"type": source, **user}})


_FIELD_GROUPS = {
    "core": "id traceId startTime endTime projectId parentObservationId type",
    "basic": "name level statusMessage version environment userId sessionId isRootObservation",
    "time": "completionStartTime createdAt updatedAt",
    "io": "input output",
    "metadata": "metadata",
    "model": "model internalModelId modelParameters",
    "usage": "usageDetails costDetails totalCost",
    "prompt": "promptId promptName promptVersion",
    "metrics": "latency timeToFirstToken",
    "trace_context": "tags release traceName",
}
_SCORE_GROUPS = {
    "core": "id projectId name value dataType source timestamp environment createdAt updatedAt",
    "details": "comment configId metadata",
    "subject": "subject",
    "annotation": "authorUserId queueId",
}


def _selected(items, groups, fields):
    names = {"core", *fields.split(",")}
    require(names <= groups.keys(), "unknown field group")
    keys = {key for name in names for key in groups[name].split()}
    return [{key: it for key, it in item.items() if key in keys} for item in items]


class LangfuseServer(_Server):
    """`observations` holds them as the v2 API gives them. `scores` is keyed by id and time."""

    def __init__(self):
        super().__init__()
        self.observations, self.scores = [], {}
        self.rejects = lambda score: False
        self.environment = {
            "LANGFUSE_BASE_URL": self.url,
            "LANGFUSE_PUBLIC_KEY": "public",
            "LANGFUSE_SECRET_KEY": KEY,
        }

    def answer(self, method, path, query, body, headers):
        expected = "Basic " + base64.b64encode(f"public:{KEY}".encode()).decode()
        require(headers["Authorization"] == expected, "Invalid credentials", 401)
        query = {key: values[0] for key, values in query.items()}
        match method, path.removeprefix("/api/public/").split("/"):
            case "GET", ["projects"]:
                project = {"id": PROJECT_ID, "name": PROJECT, "metadata": {}}
                return 200, {"data": [project | {"organization": {"id": "o", "name": "Shop"}}]}
            case "GET", ["v2", "observations"]:
                return 200, self._observations(query)
            case "GET", ["v3", "scores"]:
                return 200, self._scores(query)
            case "POST", ["scores"]:
                return self._create_scores(body)
            case "DELETE", ["scores", gone]:
                self.scores = {key: it for key, it in self.scores.items() if it["id"] != gone}
                return 204, None
        raise RefusedError(404, "Not Found")

    def _observations(self, query):
        require((limit := int(query.get("limit", 50))) <= 1000, "limit must be at most 1000")
        start = time_of(query.get("fromStartTime", "2020-01-01T00:00:00Z"))
        end = time_of(query.get("toStartTime", "2999-01-01T00:00:00Z"))
        found = [it for it in self.observations if start <= time_of(it["startTime"]) < end]
        if root := query.get("isRootObservation"):
            found = [it for it in found if json.dumps(it["isRootObservation"]) == root]
        for condition in json.loads(query.get("filter", "[]")):
            kind = condition["type"], condition["operator"]
            require(kind == ("stringOptions", "any of"), "unknown filter")
            found = [it for it in found if it[condition["column"]] in condition["value"]]
        found.sort(key=lambda it: time_of(it["startTime"]), reverse=True)
        found, cursor = self.page(found, query.get("cursor"), limit)
        data = _selected(found, _FIELD_GROUPS, query.get("fields", "basic"))
        whole = query.get("expandMetadata", "").split(",")
        for item in (it for it in data if it.get("metadata")):
            item["metadata"] = {
                key: it if key in whole or len(text) <= 200 else text[:200]
                for key, it in item["metadata"].items()
                for text in [it if isinstance(it, str) else json.dumps(it)]
            }
        return {"data": data, "meta": {"cursor": cursor} if cursor else {}}

    def _scores(self, query):
        require((limit := int(query.get("limit", 50))) <= 100, "limit must be at most 100")
        found = list(reversed(self.scores.values()))
        for key in query.keys() & {"source", "traceId", "id", "name"}:
            found = [it for it in found if it[key] in query[key].split(",")]
        found, cursor = self.page(found, query.get("cursor"), limit)
        data = _selected(found, _SCORE_GROUPS, query.get("fields", "core"))
        return {"data": data, "meta": {"limit": limit} | ({"cursor": cursor} if cursor else {})}

    def _create_scores(self, scores):
        errors = []
        for score in scores:
            kind, value = score.get("dataType", "NUMERIC"), score["value"]
            is_valid = {
                "NUMERIC": type(value) in (int, float),
                "BOOLEAN": type(value) in (int, float) and value in (0, 1),
                "CATEGORICAL": isinstance(value, str),
                "TEXT": isinstance(value, str) and 1 <= len(value) <= 500,
            }[kind]
            if is_valid and not self.rejects(score):
                self._store(score | {"dataType": kind})
            else:
                errors.append({"message": f"{score['name']} is invalid"})
        counts = {"accepted": len(scores) - len(errors), "rejected": len(errors)}
        return (207, counts | {"errors": errors}) if errors else (202, {"message": "Accepted"})

    def _store(self, score):
        now = datetime.now(UTC).isoformat()
        stored = {"id": str(uuid.uuid4()), "projectId": PROJECT_ID, "environment": "default"}
        stored |= {"source": "API", "timestamp": now, "createdAt": now, "updatedAt": now}
        stored |= {"subject": {"kind": "trace", "id": score["traceId"]}} | score
        if stored["dataType"] == "BOOLEAN":
            stored["value"] = bool(stored["value"])
        self.scores[stored["id"], time_of(stored["timestamp"])] = stored

    def annotate(self, trace_id, name, value, *, by="ana", source="ANNOTATION", **more):
        kind = {bool: "BOOLEAN", str: "CATEGORICAL"}.get(type(value), "NUMERIC")
        score = {"traceId": trace_id, "name": name, "value": value, "dataType": kind}
        self._store(score | {"source": source, "authorUserId": by} | more)
