"""The page's server. It listens on loopback, and answers only its own page, by its token."""

import json
import re
import secrets
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from socketserver import ThreadingTCPServer
from typing import Any, Self

from pydantic import ValidationError

from judgekit.review._desk import Desk, Form
from judgekit.review._docket import Docket
from judgekit.schema import InputError, JudgekitError, describe_invalid

_LOOPBACK = "127.0.0.1"
_LONGEST_BODY = 200_000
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


class Page:
    """A labelling page that is being served. `url` holds its token."""

    def __init__(self, docket: Docket, rater: str, port: int) -> None:
        docket.file.read()  # so that a slip in the file is told now, and not in the browser
        self._server = _Server(docket, rater, port)
        self.url, self.rater = self._server.url, rater
        threading.Thread(target=self._server.serve_forever, args=[0.1], daemon=True).start()

    def close(self) -> None:
        """Stop serving, and show the final decisions in the run's report."""
        self._server.shutdown()
        self._server.server_close()
        self._server.desk.docket.refresh_report()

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

    def __init__(self, docket: Docket, rater: str, port: int) -> None:
        self.desk = Desk(docket, rater)
        self.token = secrets.token_urlsafe(24)
        try:
            super().__init__((_LOOPBACK, port), _Handler)
        except (OSError, OverflowError) as error:
            cause = f"port {port} cannot be used: {getattr(error, 'strerror', 'it is no port')}."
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
            status, kind, body = _refusal(HTTPStatus.BAD_REQUEST, describe_invalid(error))
        except JudgekitError as error:
            status, kind, body = _refusal(HTTPStatus.BAD_REQUEST, str(error))
        self.send_response(status)
        about = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (about | _HEADERS).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Nothing is logged, as every address holds the token."""

    def _reply(self) -> Reply:
        length = self.headers.get("Content-Length", "0")
        if not re.fullmatch("[0-9]{1,9}", length) or int(length) > _LONGEST_BODY:
            return _refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "The request is too long.")
        body = self.rfile.read(int(length))
        host = self.headers.get("Host")
        own = f"http://{host}"
        if host not in self.server.hosts or self.headers.get("Origin", own) != own:
            return _refusal(HTTPStatus.FORBIDDEN, "Only the review's own page may ask.")
        token, slash, path = self.path.partition("?")[0].removeprefix("/").partition("/")
        if not (secrets.compare_digest(token.encode(), self.server.token.encode()) and slash):
            cause = (
                "Open the whole address that `judgekit review` printed. It is new at each start."
            )
            return _refusal(HTTPStatus.FORBIDDEN, cause)
        return self._route(path or "page.html", body)

    def _route(self, path: str, body: bytes) -> Reply:
        desk, (what, _, place) = self.server.desk, path.partition("/")
        ids = desk.docket.ids
        known = re.fullmatch("[0-9]{1,9}", place) and int(place) < len(ids)
        match self.command, what, ids[int(place)] if known else None:
            case "GET", "overview", None:
                return _json(desk.overview())
            case "GET", "trace", str(trace_id):
                return _json(desk.trace(trace_id))
            case "POST", "label", str(trace_id):
                return _json(desk.save(trace_id, Form.model_validate_json(body)))
            case "POST", "verdict", str(trace_id):
                if verdict := desk.verdict(trace_id):
                    return _json(verdict)
                return _refusal(HTTPStatus.FORBIDDEN, "Label the trace first.")
        asset = re.fullmatch(rf"[a-z]+\.({'|'.join(_TYPES)})", path)
        if asset and (file := files("judgekit.review") / path).is_file():
            return HTTPStatus.OK, _TYPES[asset[1]], file.read_bytes()
        return _refusal(HTTPStatus.NOT_FOUND, "There is no such page.")


def _json(value: object) -> Reply:
    return HTTPStatus.OK, "application/json", json.dumps(value).encode()


def _refusal(status: HTTPStatus, cause: str) -> Reply:
    return status, "text/plain", cause.encode(errors="replace")
