"""The labelling page: its server, the requests that it answers, and what a rater is shown.

The server listens on loopback, and answers only its own page, which it knows by a token in the
address. The views name each field that they send, so a new field of a result cannot leak.
"""

import json
import re
import secrets
import shlex
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from socketserver import ThreadingTCPServer
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, ValidationError
from pydantic_core import from_json

from judgekit.review._queue import queue_reasons
from judgekit.review._session import Edit, Mode, ReviewSession, entries, items_of
from judgekit.schema import (
    ANSWER_KEY,
    InputError,
    JudgekitError,
    Label,
    LabelValue,
    Model,
    Result,
    Step,
    Trace,
    as_text,
    describe_invalid,
    model_verdict,
)
from judgekit.store import trace_hash

_LOOPBACK = "127.0.0.1"
_MAX_BODY = 200_000
_MAX_NOTE = 10_000
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
Reply = tuple[HTTPStatus, str, bytes]
View = dict[str, Any]


class Page:
    """A labelling page that is being served. `url` holds its token."""

    def __init__(self, session: ReviewSession, rater: str, port: int) -> None:
        session.file.read()  # report a mistake in the file now, not later in the browser
        self._server = _Server(session, rater, port)
        self.url, self.rater = self._server.url, rater
        threading.Thread(target=self._server.serve_forever, args=[0.1], daemon=True).start()

    def close(self) -> None:
        """Stop serving, and show the final decisions in the run's report."""
        self._server.shutdown()
        self._server.server_close()
        self._server.api.session.refresh_report()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Page: {self.url}>"


class _Server(ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # there, it would let two servers share a port
    request_queue_size = 64

    def __init__(self, session: ReviewSession, rater: str, port: int) -> None:
        self.api = _PageApi(session, rater)
        self.token = secrets.token_urlsafe(24)
        try:
            super().__init__((_LOOPBACK, port), _Handler)
        except (OSError, OverflowError) as error:
            cause = (
                f"port {port} cannot be used: {getattr(error, 'strerror', 'it is out of range')}."
            )
            raise InputError(f"{cause} Name another with --port, or leave it out.") from None
        self.hosts = [f"{name}:{self.server_address[1]}" for name in (_LOOPBACK, "localhost")]
        self.url = f"http://{self.hosts[0]}/{self.token}/"

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a tab that was closed
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 60

    def do_GET(self) -> None:
        try:
            status, kind, body = self._reply()
        except ValidationError as error:
            status, kind, body = _json(describe_invalid(error), HTTPStatus.BAD_REQUEST)
        except JudgekitError as error:
            status, kind, body = _json(str(error), HTTPStatus.BAD_REQUEST)
        self.send_response(status)
        headers = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (headers | _HEADERS).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Nothing is logged, as every address holds the token."""

    def _reply(self) -> Reply:
        length = self.headers.get("Content-Length", "0")
        if not re.fullmatch("[0-9]{1,9}", length) or int(length) > _MAX_BODY:
            return _json("The request is too long.", HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        body = self.rfile.read(int(length))
        host = self.headers.get("Host")
        own = f"http://{host}"
        if host not in self.server.hosts or self.headers.get("Origin", own) != own:
            return _json("Only the review's own page may send requests.", HTTPStatus.FORBIDDEN)
        token, slash, path = self.path.partition("?")[0].removeprefix("/").partition("/")
        if not (secrets.compare_digest(token.encode(), self.server.token.encode()) and slash):
            hint = "Open the whole address that `judgekit review` printed. It is new at each start."
            return _json(hint, HTTPStatus.FORBIDDEN)
        return self._route(path or "page.html", body)

    def _route(self, path: str, body: bytes) -> Reply:
        api, (action, _, place) = self.server.api, path.partition("/")
        ids = api.session.ids
        known = re.fullmatch("[0-9]{1,9}", place) and int(place) < len(ids)
        match self.command, action, ids[int(place)] if known else None:
            case "GET", "overview", None:
                return _json(api.overview())
            case "GET", "trace", str(trace_id):
                return _json(api.trace(trace_id))
            case "POST", "label", str(trace_id):
                return _json(api.save(trace_id, _SubmittedLabel.model_validate_json(body)))
            case "POST", "verdict", str(trace_id):
                if verdict := api.verdict(trace_id):
                    return _json(verdict)
                return _json("Label the trace first.", HTTPStatus.FORBIDDEN)
        asset = re.fullmatch(rf"[a-z]+\.({'|'.join(_TYPES)})", path)
        if asset and (file := files("judgekit.review") / "static" / path).is_file():
            return HTTPStatus.OK, _TYPES[asset[1]], file.read_bytes()
        return _json("There is no such page.", HTTPStatus.NOT_FOUND)


def _json(value: object, status: HTTPStatus = HTTPStatus.OK) -> Reply:
    return status, "application/json", json.dumps(value).encode()


class _LabelFields(Model):
    passed: StrictBool | None = None
    scores: dict[str, Annotated[float, Field(ge=0, le=5, strict=True)]] = Field(default={})
    first_divergence: Annotated[int, Field(strict=True)] | Literal["none"] | None = None
    checklist: dict[str, StrictBool] = Field(default={})
    note: str = ""

    def label(self, trace_id: str) -> Label:
        given = {"passed": self.passed, **self.scores, "first_divergence": self.first_divergence}
        values: dict[str, LabelValue] = {n: v for n, v in given.items() if v is not None}
        values |= self.checklist
        return Label(trace_id=trace_id, values=values, note=self.note or None)


class _SubmittedLabel(_LabelFields):
    passed: StrictBool
    loaded: _LabelFields | None = None
    """The label as the tab loaded it, which tells an emptied field from one that it never had."""
    version: int = 0
    """The version of the trace in the tab. It grows if the run is made again during the review."""


class _PageApi:
    """Answers the page's requests for one rater. It knows nothing of HTTP."""

    def __init__(self, session: ReviewSession, rater: str) -> None:
        self.session, self._rater = session, rater
        self._versions: dict[str, dict[str, int]] = {}  # by a trace's id, then by its hash

    def overview(self) -> View:
        session = self.session
        return {
            "run": session.folder.resolve().name,
            "file": str(session.file.path),
            "argument": shlex.quote(str(session.folder)),
            "mode": session.mode,
            "rater": self._rater,
            "ids": session.ids,
            "outdated": len(session.file.outdated()),
            "dimensions": [
                {"name": name, "description": each.description, **each.examples.model_dump()}
                for name, each in session.dimensions.items()
            ],
            **self._progress(),
        }

    def trace(self, trace_id: str) -> View:
        trace, result = self.session.open(trace_id)
        label = self.session.label(trace_id, self._rater)
        return {
            "trace": trace_view(trace, result, self.session.mode),
            "version": self._version(trace),
            "form": label and self._form(label, result),
            "seen": self.session.has_seen(trace_id, self._rater),
        }

    def save(self, trace_id: str, form: _SubmittedLabel) -> View:
        trace, result = self.session.open(trace_id)
        if form.version != self._version(trace):
            raise InputError("the trace has changed since this page showed it. Reload the page.")
        if unknown := form.scores.keys() - self.session.dimensions.keys():
            raise InputError(f'the rubric has no dimension "{min(unknown)}".')
        if form.checklist.keys() - items_of(result).keys():
            raise InputError("the trace's checklist has changed. Reload the page.")
        if isinstance(form.first_divergence, int) and not trace.step(form.first_divergence):
            raise InputError(f"the trace has no step {form.first_divergence}.")
        loaded = form.loaded or _LabelFields()
        if len(form.note) > max(_MAX_NOTE, len(loaded.note)):  # an imported one may be longer
            raise InputError(f"the note has more than {_MAX_NOTE:,} characters.")
        if form.note != loaded.note:
            note = re.sub(r"[\x00-\x08\x0b-\x1f]", "", form.note).strip()
            form = form.model_copy(update={"note": note})
        about = {"task_id": trace.task_id, "rater": self._rater, "selection": self.session.mode}
        label = form.label(trace_id).model_copy(update={**about, "trace_hash": trace_hash(trace)})
        self.session.save([Edit(label, entries(loaded.label(trace_id)))])
        saved = self.session.label(trace_id, self._rater)
        return {**self._progress(), "form": saved and self._form(saved, result)}

    def verdict(self, trace_id: str) -> View | None:
        if not self.session.reveal(trace_id, self._rater):
            return None
        return _verdict_view(self.session.open(trace_id)[1], self.session.confidence)

    def _version(self, trace: Trace) -> int:
        versions = self._versions.setdefault(trace.id, {})
        return versions.setdefault(trace_hash(trace), len(versions))

    def _progress(self) -> View:
        done = self.session.done(self._rater)
        gaps = set(self.session.gaps()) if self.session.mode == "sample" else set()
        return {
            "done": [trace_id in done for trace_id in self.session.ids],
            "gaps": [n for n, trace_id in enumerate(self.session.ids) if trace_id in gaps],
        }

    def _form(self, label: Label, result: Result) -> View:
        values = label.values
        answers = {name: values[name] for name in items_of(result) if name in values}
        return {
            "passed": values.get("passed"),
            "scores": {name: values[name] for name in self.session.dimensions if name in values},
            "first_divergence": values.get("first_divergence"),
            "note": label.note or "",
            **({"checklist": answers} if answers else {}),
        }


def trace_view(trace: Trace, result: Result, mode: Mode) -> View:
    """The trace without the verdict or another tool's scores. Segments are cut without a model.

    Only the queue says why a trace is undecided: a label for the gold set is given blind.
    """
    # For a trace that has a decision, the same reasons would hint at it.
    shows_why = mode == "queue" and result.passed is None
    why = dict.fromkeys([*result.review_reasons, *result.unchecked] if shows_why else [])
    case = result.case
    expected = case and case.model_dump(mode="json", include={*ANSWER_KEY}, exclude_none=True)
    last_reply = next((step.text for step in reversed(trace.steps) if step.kind == "reply"), None)
    return {
        "id": trace.id,
        "undecided": "\n".join(f"• {each}" for each in why),
        "incomplete": "" if why else "\n".join(f"• {each}" for each in trace.incomplete),
        "goal": case and case.goal,
        "criteria": case and "\n".join(f"• {each}" for each in case.success_criteria),
        "checklist": [
            {"name": name, "item": each.item, "required": each.required}
            for name, each in items_of(result).items()
        ],
        "accepted": case and "\n".join(case.expected_answer or ()),
        "expected": _readable(expected or None),
        "instructions": trace.instructions,
        "tools": "\n".join(f"{tool.name}: {tool.description or ''}" for tool in trace.tools),
        "segments": [
            {"stage": each.stage, "first": each.first_step, "last": each.last_step}
            for each in result.segments
        ],
        "steps": [_step_view(step) for step in trace.steps],
        "answer": None if trace.final_answer == last_reply else trace.final_answer,
        "state": _readable(trace.final_state),
        "crash": trace.error,
    }


def _step_view(step: Step) -> View:
    as_they_are = {"index", "kind", "agent", "text", "tool", "error", "unfinished"}
    return {
        **step.model_dump(include=as_they_are),
        "arguments": _readable(step.arguments or None),
        "result": None if step.result == step.error else _readable(step.result),
    }


def _verdict_view(result: Result, confidence: float) -> View:
    remarks: list[View] = [
        {"step": each.step, "label": each.label, "reason": each.message} for each in result.findings
    ]
    for each in model_verdict(result).deductions:
        remarks.append(each.model_dump(include={"step", "reason", "quote"}) | {"label": each.label})
    for item in (each for each in result.checklist if each.step):
        remarks.append(
            {"step": item.step, "label": item.label, "reason": item.item, "quote": item.quote}
        )
    second, doubts = result.second_opinion, queue_reasons(result, confidence)
    return {
        "opinions": [_opinion_view(each) for each in (result, second) if each is not None],
        "reasons": [each for each in (*result.reasons, *result.unchecked) if each not in doubts],
        "doubts": doubts,
        "remarks": sorted(remarks, key=lambda remark: remark["step"] or 0),
    }


def _opinion_view(result: Result) -> View:
    return {
        "judge": result.judge,
        "passed": result.passed,
        "score": result.score,
        "scores": result.scores,
        "first_divergence": result.first_divergence and result.first_divergence.step,
        "confidence": result.confidence,
        "checklist": {name: each.met for name, each in items_of(result).items()},
        "summary": model_verdict(result).summary,
    }


def _readable(value: Any) -> str | None:
    """A line for each key or item, with strings as people wrote them."""
    if value is None:
        return None
    value = _parsed(value) if isinstance(value, str) else value
    if isinstance(value, dict) and value:
        return "\n".join(f"{key}: {as_text(item)}" for key, item in value.items())
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        return "\n".join(map(as_text, value))
    return as_text(value)


def _parsed(text: str) -> Any:
    """The JSON in a text, unless reading it would change something, such as 1.10 to 1.1."""
    try:
        value = from_json(text)
        forms = {"".join(json.dumps(value, ensure_ascii=flag).split()) for flag in (True, False)}
    except ValueError:
        return text
    return value if isinstance(value, dict | list) and "".join(text.split()) in forms else text
