"""A judge's options and settings, from flags and from a suite."""

import json
import re
import threading
import time
from pathlib import Path

import pytest
from builders import short_trace, write_traces
from scripted_server import Fail

import judgekit as jk
from judgekit.llm import Endpoint
from judgekit.store import load_suite

SECRET = "zq81-private-9d7f"


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("GATE", SECRET)
    write_traces(tmp_path / "t.jsonl", [short_trace(n) for n in range(2)])

    def command(*flags, suite=None):
        if suite:
            (tmp_path / "suite.yaml").write_text(suite)
            flags += "--suite", "suite.yaml"
        return cli("run", "t.jsonl", "--out", "run", "--overwrite", "--cache-dir", "cache", *flags)

    return command


def judge(provider, model="openai/a"):
    return "--judge", model, "--api-base", provider.root


def by_model(provider):
    return {asked.body["model"]: asked for asked in provider.requests}


def test_options_reach_azure(run, provider):
    options = "reasoning_effort=low", "api_version=2025-04-01-preview", "extra_headers.X-Team=7"
    assert run(*judge(provider, "azure/a"), *(f"--option={it}" for it in options)).code == 0
    asked = provider.requests[0]
    assert (asked.body["reasoning_effort"], asked.headers["x-team"]) == ("low", "7")
    assert asked.path.endswith("api-version=2025-04-01-preview")


@pytest.mark.parametrize("spelling", ["false", "False"])
def test_value_is_read_as_json(run, provider, spelling):
    run(*judge(provider, "dashscope/a"), "--option", f"enable_thinking={spelling}")
    assert provider.requests[0].body["enable_thinking"] is False


@pytest.mark.parametrize(
    "option", ["extra_headers.X-Gate=Bearer ${GATE}", "extra_body.tenant=${GATE}"]
)
def test_secret_is_sent_but_never_stored_or_printed(run, provider, tmp_path, option):
    echo = Fail(400, f"Bad request from {SECRET}")
    provider.respond = lambda asked: echo if "order 1042" in asked.text else asked.verdict()
    done = run(*judge(provider), "--option", option)
    assert all(SECRET in f"{asked.headers}{asked.body}" for asked in provider.requests)
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"Bad request from" in stored
    assert SECRET not in done.out + done.err + stored.decode(errors="replace")


@pytest.mark.parametrize(
    "options",
    [
        {"api_base": f"http://me:{SECRET}@127.0.0.1:9"},
        {"api_base": f"http://me:a@{SECRET}@127.0.0.1:9"},
        {"base_url": f"http://127.0.0.1:9/v1?k={SECRET}"},
        {"extra_body": {"auth": SECRET, "cookie": SECRET, "passwd": SECRET}},
        {"fallbacks": [{"model": "openai/b", "api_key": SECRET}]},
    ],
)
def test_secret_inside_an_option_is_not_in_the_manifest(options):
    judge = jk.LLMJudge("openai/a", options=options | {"metadata": {"author": "Is it a=b?c=d"}})
    manifest = jk.evaluate([short_trace()], judge=judge, offline=True).manifest.model_dump_json()
    assert (SECRET in manifest, "Is it a=b?c=d" in manifest) == (False, True)


def test_password_in_the_address_is_explained(run, provider):
    done = run("--judge", "openai/a", "--api-base", provider.root.replace("//", f"//me:{SECRET}@"))
    assert (done.code, "holds a password" in done.err, SECRET in done.err) == (2, True, False)


@pytest.mark.parametrize(("name", "requests"), [("reasoning_effort", 2), ("api_key", 1)])
def test_variable_is_in_the_cache_key_unless_it_is_a_secret(
    provider, judge_of, monkeypatch, name, requests
):
    for value in "low", "high":
        monkeypatch.setenv("VALUE", value)
        jk.evaluate([short_trace()], judge=judge_of("openai/a", options={name: "${VALUE}"}))
    assert len(provider.requests) == requests


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (SECRET, "KEY=VALUE"),
        (f"extra_headers={{'a': '{SECRET}'}}", "not valid JSON"),
        (f"extra_headers={SECRET}", "names and values"),
        ("extra_headers.a=${NOT_SET_ANYWHERE}", "NOT_SET_ANYWHERE"),
        ("temperature=1", "runs at 0"),
    ],
)
def test_bad_option_is_named_and_not_repeated(run, provider, option, message):
    done = run(*judge(provider), "--option", option)
    assert (done.code, provider.requests, message in done.err) == (2, [], True)
    assert SECRET not in done.out + done.err


@pytest.mark.parametrize(("own", "seed"), [([], 1), (["--second-option", "seed=2"], 2)])
def test_second_judge_shares_the_options_but_no_header(run, provider, own, seed):
    second = "--second-judge", "openai/b", "--second-api-base", provider.root, "--cross-check", 1
    options = "--option", "seed=1", "--option", "extra_headers.X-Gate=${GATE}"
    run(*judge(provider), *second, *options, *own)
    seen = {m: (a.body["seed"], "x-gate" in a.headers) for m, a in by_model(provider).items()}
    assert seen == {"a": (1, True), "b": (seed, False)}


def suite_for(provider):
    return f"""
judge:
  model: openai/a
  api_base: {provider.root}
  api_key_env: GATE
  language: French
  options: {{seed: 1, top_p: 0.5, extra_headers: {{X-Team: 7}}}}
second_judge: {{model: openai/b, api_base: "{provider.root}"}}
"""


def test_suite_gives_the_same_judges_to_the_command_and_to_python(run, provider, tmp_path):
    assert run("--cross-check", 1, suite=suite_for(provider)).code == 0
    first, second = by_model(provider)["a"], by_model(provider)["b"]
    assert (first.body["seed"], first.headers["x-team"], "French" in first.text) == (1, "7", True)
    assert (SECRET in str(first.headers), SECRET in str(second.headers)) == (True, False)
    same = jk.evaluate("t.jsonl", suite="suite.yaml", cross_check=1).manifest
    stored = jk.load_run("run").manifest
    assert (same.judge, same.second_judge) == (stored.judge, stored.second_judge)
    assert same.hashes["suite"] == jk.evaluate("t.jsonl").manifest.hashes["suite"]


def test_probe_and_align_take_the_suites_judge(run, cli, provider, tmp_path):
    run(suite=suite_for(provider))
    assert jk.probe("t.jsonl", suite="suite.yaml", size=1).judge == "openai/a"
    gold = [{"trace_id": f"t{n}", "passed": n % 2 == 0} for n in range(60)]
    (tmp_path / "gold.jsonl").write_text("\n".join(map(json.dumps, gold)))
    traces = [
        short_trace(n).model_copy(update={"id": f"t{n}", "task_id": str(n)}) for n in range(60)
    ]
    by_rules = jk.evaluate(traces, out="rules")
    assert jk.align(by_rules, gold, suite="suite.yaml", dry_run=True).judge == "openai/a"
    flags = "--gold", "gold.jsonl", "--out", "g.yaml", "--suite", "suite.yaml", "--dry-run"
    assert json.loads(cli("align", "rules", *flags, "--json").out)["judge"] == "openai/a"


def test_typed_flag_wins_over_the_suite_even_at_its_default(run, provider):
    run("--language", "English", "--option", "seed=2", suite=suite_for(provider))
    asked = by_model(provider)["a"]
    assert (asked.body["seed"], asked.body["top_p"], "French" in asked.text) == (2, 0.5, False)


def test_another_judge_or_address_gets_none_of_the_suites_secrets(run, provider):
    assert run("--judge", "rules", "--cross-check=1", suite=suite_for(provider)).code == 2
    assert run("--judge", "rules", suite=suite_for(provider)).code == 0
    assert not provider.requests
    run(*judge(provider, "openai/c"), suite=suite_for(provider))
    run("--api-base", provider.url, suite=suite_for(provider))
    run("--option", f"api_base={provider.url}", suite=suite_for(provider))
    assert {"a", "c"} <= by_model(provider).keys()
    assert not any(SECRET in str(a.headers) or "x-team" in a.headers for a in provider.requests)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("X-Team: 7", f"Authorization: {SECRET}"),
        ("X-Team: 7", f"X-Gate: Bearer {SECRET}"),
        ("seed: 1", f"fallbacks: [{{api_key: {SECRET}}}]"),
        ("http://", f"http://me:{SECRET}@"),
    ],
)
def test_secret_written_in_a_suite_is_refused(run, provider, old, new):
    done = run(suite=suite_for(provider).replace(old, new))
    assert (done.code, "looks like a secret" in done.err, SECRET in done.err) == (2, True, False)


def test_suite_in_the_manual_loads(tmp_path):
    page = (Path(__file__).parents[2] / "docs/reference/providers.md").read_text("utf-8")
    (tmp_path / "suite.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    suite = load_suite(tmp_path / "suite.yaml")
    assert (suite.judge.price, suite.second_judge.model[:9]) == ((2, 10), "anthropic")


def test_cache_key_is_that_of_the_first_release():
    """What is sent for a provider beside the request stays out of it."""
    settings = {"max_answer_tokens": 9, "options": {"seed": 1, "extra_headers": {"a": "b"}}}
    for model in "ollama_chat/m", "azure/m", "openai/gpt-6-sol":
        assert Endpoint(model, "http://127.0.0.1:9", **settings).identity() == {
            "model": model,
            "api_base": "http://127.0.0.1:9",
            "temperature": 0,
            "max_answer_tokens": 9,
            "options": {"seed": 1},
        }


def test_default_concurrency_grows_past_the_traces_that_a_run_starts_with(server, make_judge):
    crowd = threading.Event()

    def respond(asked):
        if server.open_requests > 16:
            crowd.set()
        crowd.wait(1.5)
        return asked.verdict()

    server.respond = respond
    assert jk.evaluate([short_trace(n) for n in range(70)], judge=make_judge()).summary.judged == 70
    assert crowd.is_set()


def test_slow_server_with_one_slot_does_not_time_out_at_the_start(provider, judge_of, monkeypatch):
    monkeypatch.setattr("judgekit.llm._sender._SECONDS_EACH", 0.5)
    slot = threading.Lock()

    def respond(asked):
        with slot:
            time.sleep(0.9)
        return asked.verdict()

    provider.respond = respond
    judge = judge_of("openai/a", timeout=2, retries=0)
    assert jk.evaluate([short_trace(n) for n in range(3)], judge=judge).summary.judged == 3
