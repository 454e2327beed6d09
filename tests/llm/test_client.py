import os
import pickle
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from builders import long_trace, short_trace
from scripted_server import HANG_UP, Fail, ScriptedServer

import judgekit as jk


@pytest.mark.parametrize("model", ["openai/my-model", "openai/o3", "openai/gpt-5"])
def test_own_server_gets_temperature_zero_and_a_schema_and_needs_no_key(server, make_judge, model):
    jk.evaluate_trace(short_trace(), judge=make_judge(model), rubric={"policy": "Keeps the rules"})
    (asked,) = server.requests
    assert asked.body["temperature"] == 0
    assert asked.body["response_format"]["type"] == "json_schema"
    properties = asked.schema["properties"]
    assert list(properties).index("deductions") < list(properties).index("scores")
    assert properties["scores"]["properties"]["policy"]["anyOf"][0]["enum"] == [0, 1, 2, 3, 4, 5]
    fields = ["step", "quote", "reason", "dimension", "bucket", "severity"]
    assert list(properties["deductions"]["items"]["properties"]) == fields


@pytest.mark.parametrize("fault", [Fail(429), Fail(500), Fail(503), HANG_UP])
def test_temporary_error_is_retried(server, make_judge, fault):
    server.respond = lambda asked: fault if asked.number == 1 else asked.verdict()
    assert jk.evaluate_trace(short_trace(), judge=make_judge()).score == 4


def test_tenacity_is_the_only_retry_layer(server, make_judge):
    server.respond = lambda asked: Fail(500)
    result = jk.evaluate_trace(short_trace(), judge=make_judge(retries=1))
    assert (result.status, len(server.requests)) == ("error", 2)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Fail(401, "Incorrect API key: hunter2-hunter2"), "key for openai/scripted"),
        (Fail(404, "The model does not exist"), "was not found"),
        (Fail(400, "Invalid model name passed in"), "was not found"),
        (Fail(429, "You exceeded your quota", "insufficient_quota"), "quota"),
    ],
)
def test_permanent_error_stops_the_run_at_once(server, make_judge, fault, message):
    server.respond = lambda asked: fault
    judge = make_judge(concurrency=2, api_key="hunter2-hunter2")
    with pytest.raises(jk.ProviderError, match=message) as error:
        jk.evaluate([long_trace(n) for n in range(20)], judge=judge)
    assert len(server.requests) <= 2
    assert "hunter2" not in str(error.value)


def test_model_without_a_provider_stops_the_run(server, make_judge):
    with pytest.raises(jk.ProviderError, match="provider first"):
        jk.evaluate_trace(short_trace(), judge=make_judge("my-model"))


def test_address_where_nothing_listens_stops_the_run():
    with ScriptedServer() as gone:
        judge = jk.LLMJudge("openai/scripted", api_base=gone.url, retries=1)
    with pytest.raises(jk.ProviderError, match="cannot be reached"):
        jk.evaluate_trace(short_trace(), judge=judge)


def test_requests_at_once_reach_the_bound_and_stay_within_it(server, make_judge):
    server.respond = lambda asked: time.sleep(0.15) or asked.verdict()
    jk.evaluate([long_trace(n) for n in range(4)], judge=make_judge(concurrency=3))
    assert server.most_at_once == 3


def test_tokens_are_counted_and_an_unknown_cost_is_none(make_judge):
    traces = [short_trace(n) for n in range(3)]
    unknown = jk.evaluate(traces, judge=make_judge()).summary.spend
    assert (unknown.input_tokens, unknown.output_tokens, unknown.cost) == (300, 30, None)
    known = jk.evaluate(traces, judge=make_judge("openai/gpt-4o")).summary.spend
    assert known.cost == pytest.approx(300 * 2.5e-6 + 30 * 10e-6)


def test_whatever_can_change_the_answer_misses_the_cache(server, make_judge):
    def requests_made(rubric="Keeps the rules", **settings):
        before = len(server.requests)
        jk.evaluate_trace(short_trace(), judge=make_judge(**settings), rubric={"policy": rubric})
        return len(server.requests) - before

    assert requests_made() == 1
    assert requests_made(api_key="another", concurrency=2, timeout=9) == 0
    assert requests_made(rubric="Keeps all rules") == 1
    assert requests_made(model="openai/other") == 1
    assert requests_made(api_base=server.url.replace("v1", "v2")) == 1
    assert requests_made(language="Chinese") == 1
    assert requests_made(options={"seed": 1}) == 1
    assert requests_made(cache_dir=False) == 1


def test_address_from_the_environment_is_part_of_the_cache_key(server, monkeypatch):
    for path in ("v1", "v2"):
        monkeypatch.setenv("OPENAI_API_BASE", server.url.replace("v1", path))
        jk.evaluate_trace(short_trace(), judge="openai/scripted")
    assert len(server.requests) == 2


class _MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_cache_never_unpickles(server, make_judge, tmp_path):
    jk.evaluate_trace(short_trace(), judge=make_judge())
    database = next(Path(os.environ["JUDGEKIT_CACHE_DIR"]).rglob("cache.db"))
    with closing(sqlite3.connect(database)) as connection, connection:
        row = pickle.dumps(_MakesFolder(tmp_path / "unpickled"))
        assert connection.execute("UPDATE Cache SET mode = 4, value = ?", [row]).rowcount == 1
    assert jk.evaluate_trace(short_trace(), judge=make_judge()).score == 4
    assert not (tmp_path / "unpickled").exists()
    assert len(server.requests) == 2
