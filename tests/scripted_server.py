"""A server on loopback with OpenAI's and Anthropic's routes, whose answers a test decides."""

import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Asked:
    """One request, as the server got it."""

    body: dict
    headers: dict
    number: int
    path: str = ""
    at: float = field(default_factory=time.monotonic)

    @property
    def messages(self):
        system = [{"content": self.body["system"]}] if "system" in self.body else []
        return system + self.body["messages"]

    @property
    def text(self):
        return "\n".join(map(_text_of, self.messages))

    @property
    def last_message(self):
        return _text_of(self.body["messages"][-1])

    @property
    def schema(self):
        return self.body["response_format"]["json_schema"]["schema"]

    @property
    def is_probe(self):
        return len(self.messages) == 1

    @property
    def is_segment(self):
        asked = "" if self.is_probe else _text_of(self.messages[1])
        return '"left_open":' in asked.rpartition("# What to do")[2]

    @property
    def is_aggregate(self):
        return "# Verdict on steps" in self.text

    @property
    def is_answer_check(self):
        return '- "matches":' in self.text

    @property
    def is_causes(self):
        """It asks to name causes, or to assign failures to them."""
        return not self.is_probe and '\n- "assignments":' in _text_of(self.messages[1])

    @property
    def is_naming(self):
        return self.is_causes and '\n- "causes":' in _text_of(self.messages[1])

    def listed(self, heading):
        """The numbered lines of a request about causes, under "Failures" or "Causes"."""
        section = _text_of(self.messages[1]).partition(f"# {heading}\n")[2].partition("\n</data")[0]
        return re.findall(r"^\d+\. (.*)", section, re.M)

    def causes(self, name_of=lambda failure: "Does it wrong"):
        """A valid answer about causes. `name_of` gives a failure's cause, or `None` for other."""
        wanted, answer = list(map(name_of, self.listed("Failures"))), {}
        names = [line.partition(":")[0] for line in self.listed("Causes")]
        if self.is_naming:
            names = sorted(set(filter(None, wanted)))
            answer["causes"] = [
                {
                    "name": n,
                    "definition": f"It is: {n}.",
                    "fix": f"Stop: {n}.",
                    "fix_target": "prompt",
                }
                for n in names
            ]
        numbers = [names.index(name) + 1 if name in names else 0 for name in wanted]
        pairs = [{"failure": n, "cause": cause} for n, cause in enumerate(numbers, 1)]
        return answer | {"assignments": pairs}

    @property
    def steps(self):
        """The numbers of the steps that it shows."""
        return [int(number) for number in re.findall(r"^\[step (\d+)\]", self.text, re.M)]

    def verdict(self, score=4, **changes):
        """A valid answer to this request."""
        if self.is_probe:
            return {}
        if self.is_causes:
            return self.causes()
        if self.is_answer_check:
            return {"reason": "It is hard to say.", "matches": changes.get("matches")}
        asked = _text_of(self.messages[1])
        unknown = {"step": 0, "quote": "", "status": "unknown"}
        items = dict.fromkeys(re.findall(r"^(item_\d+): ", asked, re.M), unknown)
        items |= changes.pop("checklist", {})
        checklist = {"checklist": items} if items else {}
        answer = {"summary": "Fine.", "deductions": []}
        if self.is_segment:  # The judge moves each deduction to the segment that holds its step.
            first, *others = re.findall(r'"(segment_\d+)"', asked.rpartition("# What to do")[2])
            answer |= {"notes": [], "left_open": []}
            return {first: answer | changes} | dict.fromkeys(others, answer) | checklist
        names = re.findall(r'"([^"]+)": 0-5', asked.rpartition('- "scores"')[2])
        answer |= {"scores": dict.fromkeys(names, score), "goal_met": True, "confidence": 0.9}
        nulls = dict.fromkeys(("error_bucket", "fix_target", "fix"))
        return answer | nulls | {"repaired_steps": [], "root_causes": []} | checklist | changes


@dataclass
class Say:
    content: str | None
    finish_reason: str = "stop"


@dataclass
class Fail:
    status: int
    message: str = "It went wrong."
    code: str | None = None
    headers: dict = field(default_factory=dict)


HANG_UP = object()


def deduction(step, quote, severity="major", dimension="tool_use", bucket="tool"):
    reason = f"Wrong at step {step}."
    return {
        "step": step,
        "quote": quote,
        "reason": reason,
        "dimension": dimension,
        "bucket": bucket,
        "severity": severity,
    }


class LoopbackServer(ThreadingHTTPServer):
    """Serves, on a port that the system picks, inside a `with` block."""

    daemon_threads = True

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class ScriptedServer(LoopbackServer):
    """`respond` turns an `Asked` into a dict, a string, `Say`, `Fail` or `HANG_UP`."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(_Handler)
        self.url += "/v1"
        self.respond = Asked.verdict
        self.requests = []
        self.open_requests = self.most_at_once = 0
        self.lock = threading.Lock()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError, json.JSONDecodeError):  # a client that was stopped
            super().handle()

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            asked = Asked(body, dict(self.headers), len(server.requests) + 1, self.path)
            server.requests.append(asked)
            server.open_requests += 1
            server.most_at_once = max(server.most_at_once, server.open_requests)
        try:
            answer = server.respond(asked)
        finally:
            with server.lock:
                server.open_requests -= 1
        if answer is HANG_UP:
            self.close_connection = True
        elif isinstance(answer, Fail):
            error = {"message": answer.message, "code": answer.code, "type": answer.code}
            self._send(answer.status, {"error": error}, answer.headers)
        elif self.path.endswith("/messages"):
            self._send(200, _anthropic_message(answer, asked), {})
        else:
            self._send(200, completion(answer, asked), {})

    def _send(self, status, body, headers):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def completion(answer, asked):
    if not isinstance(answer, Say):
        answer = Say(answer if isinstance(answer, str) else json.dumps(answer))
    message = {"role": "assistant", "content": answer.content}
    return {
        "id": f"chatcmpl-{asked.number}",
        "object": "chat.completion",
        "created": 0,
        "model": asked.body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": answer.finish_reason}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
    }


def _anthropic_message(answer, asked):
    return {
        "id": f"msg_{asked.number}",
        "type": "message",
        "role": "assistant",
        "model": asked.body["model"],
        "content": [{"type": "text", "text": json.dumps(answer)}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 10},
    }


def _text_of(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)
