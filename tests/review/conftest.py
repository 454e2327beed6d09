import csv
import json
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urljoin, urlsplit

import pytest
from builders import long_trace
from scripted_server import deduction

import judgekit as jk

# By trace: the first judge's score, and the second's.
SCORES = {
    "long-0": (5, 5),
    "long-1": (4, 5),
    "long-2": (3, 3),
    "long-3": (1, 5),
    "long-4": (5, 5),
    "long-5": (0, 0),
}
MISQUOTED, UNSURE = "long-4", "long-2"


@pytest.fixture
def judged(server, make_judge, tmp_path):
    """A run by two judges, with one trace for each kind of doubt and two without any."""

    def respond(asked):
        key = next((f"long-{n}" for n in range(6) if f"order {1042 + n}." in asked.text), None)
        if key is None:
            return {}
        quote = "words that nobody said" if key == MISQUOTED else "Error: timed out"
        score = SCORES[key][asked.body["model"] == "second"]
        said = asked.verdict(score, summary="JUDGE-SAYS", deductions=[deduction(5, quote)])
        return said | {"confidence": 0.6 if key == UNSURE else 0.9}

    server.respond = respond
    return jk.evaluate(
        [long_trace(n) for n in range(6)],
        judge=make_judge("openai/first", strategy="whole"),
        second_judge=make_judge("openai/second", strategy="whole"),
        cross_check=1.0,
        out=tmp_path / "judged",
    )


@pytest.fixture
def ruled(tmp_path):
    """A run by rules alone, in which the even traces pass."""
    cases = [
        {"task_id": f"task-{n}", "must_say": ["never said" if n % 2 else "Refunded"]}
        for n in range(8)
    ]
    traces = [long_trace(n, task_id=f"task-{n}") for n in range(8)]
    return jk.evaluate(traces, suite={"cases": cases}, out=tmp_path / "ruled")


@pytest.fixture
def sheets():
    def read(path):
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def write(path, rows, delimiter=","):
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
            writer.writeheader()
            writer.writerows(rows)
        return path

    return SimpleNamespace(read=read, write=write)


@pytest.fixture
def ask():
    """One request to a page's own server, as (status, text)."""

    def send(served, path, body=None, **headers):
        address = urlsplit(urljoin(served.url, path))
        connection = HTTPConnection(address.netloc)
        sent = body if isinstance(body, str | None) else json.dumps(body)
        connection.request("GET" if body is None else "POST", address.path, sent, headers)
        with connection.getresponse() as reply:
            return reply.status, reply.read().decode()

    return send


@pytest.fixture
def no_script_fails(page):
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    yield
    assert errors == []
