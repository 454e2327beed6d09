"""A provider that limits, stalls and fails. Waits are checked from below only."""

import itertools
import json
import random
import threading
import time
from email.utils import formatdate

import pytest
from builders import call, long_trace, reply, short_trace, trace, user, write_traces
from scripted_server import HANG_UP, Fail

import judgekit as jk


def shorts(count):
    return [short_trace(number) for number in range(count)]


@pytest.mark.parametrize("spelling", ["seconds", "date"])
def test_retry_after_holds_every_request_and_full_speed_returns(
    server, make_judge, clock, spelling
):
    first_wave, last_wave = threading.Barrier(20, timeout=30), threading.Barrier(20, timeout=30)
    until = []

    def respond(asked):
        if asked.number > 40:
            last_wave.wait()  # passes only with twenty requests at once
        if asked.number > 20:
            return asked.verdict()
        first_wave.wait()
        until.append(clock.now() + 4)
        value = "4" if spelling == "seconds" else formatdate(time.time() + 9, usegmt=True)
        return Fail(429, headers={"Retry-After": value})

    server.respond = respond
    run = jk.evaluate(shorts(40), judge=make_judge(concurrency=20))
    assert run.summary.judged == 40
    assert min(map(clock.time_of, server.requests[20:])) >= min(until)
    assert len(server.requests) == 60


def test_one_retry_after_holds_the_requests_that_met_none(server, make_judge, clock):
    pause = Fail(429, headers={"Retry-After": "4"})
    server.respond = lambda asked: pause if asked.number == 1 else asked.verdict()
    jk.evaluate(shorts(3), judge=make_judge(concurrency=1))
    first, second, *_ = server.requests
    assert second.text != first.text
    assert clock.time_of(second) - clock.time_of(first) >= 4


def test_pause_of_hours_stops_the_run_instead(server, make_judge):
    server.respond = lambda asked: Fail(429, headers={"Retry-After": "7200"})
    with pytest.raises(jk.ProviderError, match="120 minutes"):
        jk.evaluate(shorts(3), judge=make_judge())


@pytest.mark.parametrize("limit", [{"requests_per_minute": 60}, {"tokens_per_minute": 100_000}])
def test_limit_a_minute_spaces_the_requests(make_judge, clock, limit):
    jk.evaluate_trace(short_trace(99), judge=make_judge())
    started = clock.now()
    jk.evaluate(shorts(6), judge=make_judge(**limit))
    assert clock.now() - started >= 5


def test_stalled_request_is_tried_again(server, make_judge):
    released = threading.Event()
    server.respond = lambda asked: (asked.number == 1 and released.wait(30)) or asked.verdict()
    result = jk.evaluate_trace(short_trace(), judge=make_judge(timeout=1))
    released.set()
    assert result.score == 4
    assert len(server.requests) >= 2


@pytest.mark.parametrize("fault", [Fail(503), Fail(429), HANG_UP])
def test_provider_that_stays_down_stops_the_run_without_burning_retries(server, make_judge, fault):
    server.respond = lambda asked: fault
    with pytest.raises(jk.ProviderError, match="keeps failing"):
        jk.evaluate(shorts(200), judge=make_judge(retries=2))
    assert len(server.requests) < 30


def test_short_outage_costs_no_trace(server, make_judge):
    server.respond = lambda asked: Fail(503) if asked.number <= 15 else asked.verdict()
    assert jk.evaluate(shorts(30), judge=make_judge()).summary.judged == 30


def test_requests_that_always_fail_are_no_outage(server, make_judge):
    server.respond = lambda asked: Fail(500) if "order 104" in asked.text else asked.verdict()
    run = jk.evaluate(shorts(12), judge=make_judge(retries=2))
    assert [result.status for result in run] == ["error"] * 8 + ["ok"] * 4


def test_every_trace_is_judged_though_a_fifth_of_the_replies_are_bad(server, make_judge):
    lots = random.Random(1)

    def respond(asked):
        good = asked.verdict()
        bad = [Fail(429), Fail(500), HANG_UP, f"So:\n```json\n{json.dumps(good)}\n```", "I give 5."]
        return lots.choice(bad) if lots.random() < 0.2 else good

    server.respond = respond
    run = jk.evaluate([long_trace(n) for n in range(15)], judge=make_judge())
    assert [result.score for result in run] == [4] * 15


def bulky():
    calls = [call("read", f"page {n} " * 2500, page=n) for n in range(6)]
    return trace(user("Read it all."), *calls, reply("Done."))


def too_long_past(characters):
    overflow = Fail(400, "This model's maximum context length is 8192 tokens.")
    return lambda asked: overflow if len(asked.text) > characters else asked.verdict()


@pytest.mark.parametrize("strategy", ["segments", "whole"])
def test_overflowing_request_is_made_smaller_and_no_answer_is_paid_for_twice(
    server, make_judge, strategy
):
    server.respond = too_long_past(25_000)
    result = jk.evaluate_trace(bulky(), judge=make_judge(strategy=strategy))
    assert (result.status, result.score) == ("ok", 4)
    server.requests.clear()
    assert jk.evaluate_trace(bulky(), judge=make_judge(strategy=strategy)) == result
    assert all(len(asked.text) > 25_000 for asked in server.requests)
    server.requests.clear()
    assert jk.evaluate([bulky()], judge=make_judge(strategy=strategy), offline=True)[0] == result
    assert not server.requests


def test_overflow_does_not_outlive_the_servers_enlargement(server, make_judge):
    server.respond = too_long_past(12_000)
    assert jk.evaluate_trace(bulky(), judge=make_judge()).passed is None
    server.respond = too_long_past(10**6)
    assert jk.evaluate_trace(bulky(), judge=make_judge()).passed is True


def test_request_that_cannot_be_made_small_enough_is_unjudged_until_it_fits(server, make_judge):
    server.respond = too_long_past(100)
    result = jk.evaluate_trace(bulky(), judge=make_judge())
    assert (result.status, result.score, result.passed) == ("error", None, None)
    assert "max_request_tokens" in result.error
    server.respond = too_long_past(10**6)
    result = jk.evaluate_trace(bulky(), judge=make_judge())
    assert (result.score, any(segment.cut for segment in result.segments)) == (4, False)


@pytest.mark.parametrize(
    ("parameter", "note", "tries"),
    [("temperature", "temperature 0", 1), ("response_format", "schema", 2)],
)
def test_refused_parameter_is_left_out_and_the_run_says_so(
    server, make_judge, parameter, note, tries
):
    refusal = Fail(400, f"Unsupported parameter: '{parameter}'.")
    server.respond = lambda asked: refusal if parameter in asked.body else asked.verdict()
    for _ in "first run", "rerun from the cache":
        run = jk.evaluate(shorts(6), judge=make_judge(concurrency=1))
        assert run.summary.judged == 6
        assert sum(note in each for each in run.summary.notes) == 1
    assert [parameter in asked.body for asked in server.requests] == [True] * tries + [False] * 6


def test_identical_requests_in_flight_are_sent_once(server, make_judge):
    server.respond = lambda asked: time.sleep(0.2) or asked.verdict()
    twins = [short_trace(id=name) for name in "abcde"]
    run = jk.evaluate(twins, judge=make_judge(cache_dir=False))
    assert (run.summary.judged, len(server.requests)) == (5, 1)


def test_claude_gets_the_shared_prefix_marked(server, make_judge):
    traces = [long_trace(n, instructions="Refund only paid orders.") for n in range(2)]
    jk.evaluate(traces, judge=make_judge("anthropic/claude-sonnet-4-5", api_key="none"))
    segments = [asked.body for asked in server.requests if asked.is_segment]
    prefixes = {
        json.dumps([body["system"], body["messages"][0]["content"][0]]) for body in segments
    }
    (prefix,) = prefixes
    assert prefix.count("ephemeral") == 2
    assert "only paid orders" in prefix
    assert "1042" not in prefix


def test_key_reaches_no_output_though_the_server_repeats_it(server, cli, monkeypatch, tmp_path):
    key = "zq81-private-9d7f"
    monkeypatch.setenv("SHOP_LLM", key)
    faults = itertools.cycle([Fail(400, f"Bad request from {key}"), None])
    server.respond = lambda asked: next(faults) or asked.verdict()
    write_traces(tmp_path / "traces.jsonl", shorts(4))
    flags = "--judge", "openai/m", "--api-base", server.url, "--cache-dir", "cache"
    flags += "--api-key-env", "SHOP_LLM"
    done = cli("run", "traces.jsonl", "--out", "run", *flags)
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"Bad request from" in stored
    assert key not in done.out + done.err + stored.decode(errors="replace")
