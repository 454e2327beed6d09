import threading

import pytest
from builders import long_trace, short_trace, write_traces
from scripted_server import Fail

import judgekit as jk

# The server reports 100 tokens in and 10 out, so that each request costs a cent.
CENT_A_REQUEST = {"price": (0, 1000), "max_answer_tokens": 10}


def longs(count):
    return [long_trace(number) for number in range(count)]


def test_dry_run_foretells_the_requests_less_the_cached_and_calls_no_model(server, make_judge):
    before = jk.dry_run(longs(4), judge=make_judge(price=(1, 2)))
    assert not server.requests
    assert before.cost == pytest.approx((before.input_tokens + 2 * before.output_tokens) / 1e6)
    jk.evaluate(longs(1), judge=make_judge())
    after, made = jk.dry_run(longs(4), judge=make_judge()), len(server.requests)
    assert (after.requests, after.cached_answers, after.cost) == (
        before.requests - made,
        made,
        None,
    )
    jk.evaluate(longs(4), judge=make_judge())
    assert len(server.requests) <= before.requests == 4 * made
    assert jk.dry_run(longs(4), judge=make_judge()).requests == 0


def test_dry_run_command_prices_a_known_model_and_writes_no_run(server, cli, tmp_path):
    write_traces(tmp_path / "t.jsonl", [short_trace(n) for n in range(3)])
    flags = "--judge", "openai/gpt-4o", "--api-base", server.url, "--dry-run"
    done = cli("run", "t.jsonl", "--out", "run", *flags)
    assert (done.code, server.requests, (tmp_path / "run").exists()) == (0, [], False)
    assert "3 requests to make" in done.out
    assert "About $0.0" in done.out


def test_cost_limit_stops_cleanly_and_the_same_call_goes_on(server, make_judge, tmp_path):
    traces = [short_trace(n) for n in range(10)]

    def run():
        judge = make_judge(**CENT_A_REQUEST)
        return jk.evaluate(traces, judge=judge, max_cost=0.065, out=tmp_path)

    first = run()
    assert first.summary.spend.cost == pytest.approx(0.06)
    assert sorted(result.status for result in first) == ["ok"] * 6 + ["pending"] * 4
    assert not first.summary.complete
    assert run().summary.judged == len(server.requests) == 10


def test_cost_limit_goes_to_finishing_traces_not_to_starting_them(make_judge):
    run = jk.evaluate(longs(60), judge=make_judge(**CENT_A_REQUEST), max_cost=0.405)
    assert run.summary.judged >= 5  # of the 10 that it could pay for


def test_cost_limit_needs_a_price(server, make_judge):
    with pytest.raises(jk.InputError, match="--price"):
        jk.evaluate(longs(2), judge=make_judge(), max_cost=1)
    assert not server.requests


def test_each_judge_is_billed_at_its_own_price(server, cli, tmp_path):
    write_traces(tmp_path / "t.jsonl", [short_trace(n) for n in range(2)])
    run = "run", "t.jsonl", "--out", "run", "--max-cost", 50
    first = "--judge", "openai/a", "--api-base", server.url, "--price", 0, 1000
    second = "--second-judge", "openai/b", "--second-api-base", server.url, "--cross-check", 1
    unpriced = cli(*run, *first, *second, "--cache-dir", "unpriced")
    assert (unpriced.code, "--second-price" in unpriced.err) == (2, True)
    assert cli(*run, *first, *second, "--second-price", 0, 3000).code == 0
    assert jk.load_run(tmp_path / "run").summary.spend.cost == pytest.approx(2 * (0.01 + 0.03))
    assert "--second-judge" in cli(*run, *first, "--second-price", 0, 3000).err


def test_offline_answers_from_the_cache_and_leaves_the_rest_pending(server, cli, tmp_path):
    flags = "--judge", "openai/m", "--api-base", server.url
    write_traces(tmp_path / "t.jsonl", longs(1))
    cli("run", "t.jsonl", "--out", "first", *flags)
    made = len(server.requests)
    write_traces(tmp_path / "t.jsonl", longs(2))
    done = cli("run", "t.jsonl", "--out", "second", *flags, "--offline")
    assert (done.code, len(server.requests)) == (3, made)
    cached, new = jk.load_run(tmp_path / "second")
    assert (cached.score, new.status, new.score, new.passed) == (4, "pending", None, None)


def test_offline_run_without_its_cache_keeps_the_folders_verdicts(make_judge, tmp_path):
    first = list(jk.evaluate(longs(2), judge=make_judge(), out=tmp_path / "run"))
    judge = make_judge(cache_dir=tmp_path / "empty")
    assert list(jk.evaluate(longs(2), judge=judge, out=tmp_path / "run", offline=True)) == first


def test_traces_that_rules_failed_can_skip_the_model_and_still_count(server, make_judge):
    cases = {"short-0": {"must_say": ["sorry"]}, "short-1": {"must_say": ["refunded"]}}
    traces = [short_trace(0), short_trace(1)]
    run = jk.evaluate(traces, judge=make_judge(), cases=cases, skip_failed=True)
    assert len(server.requests) == 1
    assert [(result.passed, result.score) for result in run] == [(False, None), (True, 4)]
    assert run.summary.pass_rate.estimate == 0.5


def test_run_that_a_used_up_quota_stopped_pays_for_nothing_twice(server, make_judge, tmp_path):
    quota = Fail(429, "You exceeded your quota", "insufficient_quota")
    server.respond = lambda asked: quota if asked.number == 6 else asked.verdict()
    traces = [short_trace(n) for n in range(10)]
    with pytest.raises(jk.ProviderError, match="quota"):
        jk.evaluate(traces, judge=make_judge(concurrency=1), out=tmp_path)
    assert jk.evaluate(traces, judge=make_judge(), out=tmp_path).summary.judged == 10
    assert len(server.requests) == 11


def test_cost_limit_below_one_request_does_not_promise_to_go_on(make_judge):
    (result,) = jk.evaluate(longs(1), judge=make_judge(**CENT_A_REQUEST), max_cost=0.001)
    assert "raise --max-cost" in result.error


def test_cost_limit_learns_how_long_the_answers_are(make_judge):
    judge = make_judge(price=(0, 1000), max_answer_tokens=1)  # a server that ignores the limit
    run = jk.evaluate([short_trace(n) for n in range(30)], judge=judge, max_cost=0.055)
    assert run.summary.spend.cost == pytest.approx(0.05)


def test_cost_limit_on_a_free_model_keeps_the_requests_parallel(server, make_judge):
    three = threading.Barrier(3, timeout=10)

    def respond(asked):
        if asked.number > 1:
            three.wait()
        return asked.verdict()

    server.respond = respond
    judge = make_judge(price=(0, 0), retries=0)
    assert jk.evaluate([short_trace(n) for n in range(4)], judge=judge, max_cost=1).summary.complete
