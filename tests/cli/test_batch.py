import json

import pytest
from builders import long_trace, read_lines, short_trace, write_traces
from scripted_server import Asked, Say, completion, deduction

import judgekit as jk
from judgekit.llm import litellm


@pytest.fixture
def batch(cli, tmp_path, server):
    """One round: it takes the lines of an answer file, and gives the outcome and new requests."""

    def run(lines=None, encoding="utf-8", model="openai/m", more=()):
        flags = ["--out", "run", "--judge", model, "--api-base", server.url, *more]
        if lines is not None:
            texts = (line if isinstance(line, str) else json.dumps(line) for line in lines)
            (tmp_path / "answers.jsonl").write_text("\n".join(texts), encoding)
            flags += ["--answers", "answers.jsonl"]
        done = cli("batch", "t.jsonl", *flags)
        assert not server.requests
        files = (tmp_path / "run").glob("requests-*.jsonl")
        return done, [request for path in files for request in read_lines(path)]

    return run


def answered(request, say=Asked.verdict):
    asked = Asked(request["body"], {}, 1)
    response = {"status_code": 200, "body": completion(say(asked), asked)}
    return {"id": "batch_req_1", "custom_id": request["custom_id"], "response": response}


def refused(request, message):
    response = {"status_code": 400, "body": {"error": {"message": message}}}
    return {"custom_id": request["custom_id"], "response": response, "error": None}


def test_two_rounds_give_the_results_of_a_live_run(batch, make_judge, tmp_path):
    traces = [long_trace(0), short_trace(1)]
    write_traces(tmp_path / "t.jsonl", traces)
    done, segments = batch()
    assert done.code == 3
    assert {result.status for result in jk.load_run("run")} == {"pending"}
    first = segments[0]
    assert (first["method"], first["url"]) == ("POST", "/v1/chat/completions")
    assert (first["body"]["model"], first["body"]["temperature"]) == ("m", 0)
    done, aggregates = batch(map(answered, reversed(segments)))
    assert [result.status for result in jk.load_run("run")] == ["pending", "ok"]
    assert [Asked(each["body"], {}, 1).is_aggregate for each in aggregates] == [True]
    done, left = batch(map(answered, aggregates))
    assert (done.code, left) == (0, [])
    assert jk.evaluate(traces, judge=make_judge("openai/m")).summary.spend.requests == 0
    live = jk.evaluate(traces, judge=make_judge("openai/m", cache_dir=False))
    assert list(jk.load_run("run")) == list(live)


def test_failed_missing_and_unknown_lines_are_reported_and_asked_again(batch, tmp_path):
    write_traces(tmp_path / "t.jsonl", [short_trace(n) for n in range(4)])
    _, (good, expired, prose, lost) = batch()
    error = {"code": "batch_expired", "message": "Expired."}
    done, again = batch(
        [
            answered(good),
            {"custom_id": expired["custom_id"], "response": None, "error": error},
            answered(prose, lambda asked: "I give it a 5."),
            answered(good) | {"custom_id": "someone-elses"},
            '{"custom_id": "cut off',
        ]
    )
    assert "Imported 1 answer; 3 failed, 1 missing, 1 unknown." in done.out
    assert all(text in done.out for text in ("batch_expired", "someone-elses", lost["custom_id"]))
    assert sorted(len(each["body"]["messages"]) for each in again) == [2, 2, 4]
    assert batch(map(answered, again))[0].code == 0


def test_answer_that_stays_invalid_ends_as_an_error_not_a_score(batch, tmp_path):
    write_traces(tmp_path / "t.jsonl", [short_trace()])
    _, requests = batch()
    for _ in range(5):
        (request,) = requests
        done, requests = batch([answered(request, lambda asked: asked.verdict(score=9))])
    (result,) = jk.load_run("run")
    assert (done.code, requests, result.status, result.score) == (3, [], "error", None)


def test_misquote_in_a_batch_is_asked_about_once(batch, tmp_path):
    def misquoting(asked):
        return asked.verdict(deductions=[deduction(2, "never said")])

    write_traces(tmp_path / "t.jsonl", [short_trace()])
    _, (request,) = batch()
    _, (again,) = batch([answered(request, misquoting)])
    assert "never said" in again["body"]["messages"][-1]["content"]
    assert batch([answered(again, misquoting)])[1] == []
    assert jk.load_run("run")[0].needs_review


def test_parameter_that_the_batch_refused_is_left_out_from_then_on(batch, tmp_path):
    write_traces(tmp_path / "t.jsonl", [long_trace()])
    _, requests = batch()
    _, requests = batch(refused(each, "'temperature' does not support 0.") for each in requests)
    _, aggregates = batch(map(answered, requests))
    assert not any("temperature" in each["body"] for each in requests + aggregates)
    assert "temperature 0" in batch(map(answered, aggregates))[0].out


def test_requests_that_fail_permanently_do_not_keep_the_rounds_going(batch, tmp_path):
    def answer(request):
        asked = Asked(request["body"], {}, 1)
        if "order 1042" in asked.text:
            return refused(request, "The prompt triggered the content management policy.")
        return answered(request, lambda a: Say("{", "length") if a.is_aggregate else a.verdict())

    write_traces(tmp_path / "t.jsonl", [short_trace(0), long_trace(1)])
    _, segments = batch()
    _, aggregates = batch(map(answer, segments))
    done, left = batch(map(answer, aggregates))
    filtered, cut_off = jk.load_run("run")
    assert (done.code, len(aggregates), left) == (3, 1, [])
    assert "content management policy" in filtered.error
    assert "cut off" in cut_off.error
    assert len(batch()[1]) == 2  # a new start asks again


def test_answers_imported_twice_do_not_make_the_next_round_look_lost(batch, tmp_path):
    write_traces(tmp_path / "t.jsonl", [long_trace()])
    _, segments = batch()
    first, aggregates = batch(map(answered, segments))
    again, same = batch(map(answered, segments))
    assert f"{100 * len(segments)} tokens in" in first.out
    assert "imported before" in again.out
    assert ("Missing" in again.out, same) == (False, aggregates)


def test_request_file_given_as_answers_is_named_as_such(batch, tmp_path):
    write_traces(tmp_path / "t.jsonl", [short_trace()])
    _, requests = batch()
    done, kept = batch(requests)
    assert (done.code, kept) == (2, requests)
    assert "answers.jsonl: it holds requests" in done.err


def test_answers_are_utf8_with_or_without_a_mark(batch, tmp_path):
    write_traces(tmp_path / "t.jsonl", [short_trace(n) for n in range(2)])
    _, requests = batch()
    done, kept = batch(map(answered, requests), "utf-16")
    assert (done.code, kept) == (2, requests)
    assert "answers.jsonl: the text is not UTF-8" in done.err
    assert batch(map(answered, requests), "utf-8-sig")[0].code == 0


@pytest.mark.parametrize("flags", [[], ["--judge", "rules"], ["--second-judge", "rules"]])
def test_batch_without_a_model_is_refused(cli, flags):
    done = cli("batch", "traces.jsonl", "--out", "run", *flags)
    assert done.code == 2 and "Name one with --judge" in done.err


@pytest.mark.parametrize(
    "model", ["anthropic/claude-sonnet-5-5", "deepseek/m", "openrouter/a/m", "ollama_chat/m"]
)
def test_model_that_takes_no_openai_batch_gets_no_file(batch, tmp_path, model):
    write_traces(tmp_path / "t.jsonl", [short_trace()])
    done, requests = batch(model=model)
    assert (done.code, requests, "Submit" in done.out) == (2, [], False)
    assert "not known to take OpenAI batch files" in done.err


@pytest.mark.parametrize(("status", "again"), [(404, 0), (403, 0), (None, 0), (429, 1), (500, 1)])
def test_line_that_would_fail_again_is_not_queued_again(batch, tmp_path, status, again):
    write_traces(tmp_path / "t.jsonl", [short_trace()])
    _, (request,) = batch()
    error = {"code": "busy" if again else "model_not_found", "message": "No."}
    response = {"status_code": status, "body": {"error": error}}
    outcome = {"response": response} if status else {"response": None, "error": error}
    _, left = batch([{"custom_id": request["custom_id"], **outcome}])
    assert (len(left), jk.load_run("run")[0].status) == (again, "pending" if again else "error")


def test_one_lines_error_does_not_cost_the_others_their_temperature(batch, tmp_path):
    write_traces(tmp_path / "t.jsonl", [short_trace(0), long_trace(1)])
    _, requests = batch()
    _, requests = batch(
        refused(each, "Blocked: what is the temperature in Oslo?")
        if "order 1042" in str(each)
        else answered(each)
        for each in requests
    )
    seen = {("order 1042" in str(each), "temperature" in each["body"]) for each in requests}
    assert seen == {(True, False), (False, True)}


def test_refused_schema_gives_way_to_json_mode_in_a_batch(batch, tmp_path):
    write_traces(tmp_path / "t.jsonl", [short_trace()])
    _, (request,) = batch()
    _, (again,) = batch([refused(request, "Invalid schema for response_format.")])
    assert again["body"]["response_format"] == {"type": "json_object"}
    assert batch([answered(again)])[0].code == 0


def test_interrupted_answer_in_a_batch_is_no_verdict(batch, tmp_path):
    write_traces(tmp_path / "t.jsonl", [short_trace()])
    _, (request,) = batch()
    _, left = batch([answered(request, lambda a: Say(json.dumps(a.verdict()), "abort"))])
    assert (len(left), jk.load_run("run")[0].score) == (1, None)


def test_files_are_split_by_the_limit_on_queued_tokens(batch, tmp_path):
    write_traces(tmp_path / "t.jsonl", [short_trace(n) for n in range(9)])
    done, requests = batch(more=["--max-batch-tokens", 12_000])
    files = [read_lines(path) for path in (tmp_path / "run").glob("requests-*.jsonl")]
    tokens = [litellm().token_counter(text=str([line["body"] for line in it])) for it in files]
    assert (len(requests), "one after another" in done.out) == (9, True)
    assert max(tokens) <= 12_000 < sum(tokens)


def test_batch_file_holds_the_options_but_no_secret_and_no_transport(batch, tmp_path, monkeypatch):
    monkeypatch.setenv("GATE", "private-value")
    write_traces(tmp_path / "t.jsonl", [short_trace()])
    options = ["reasoning_effort=low", "extra_body.top_k=1", "api_version=v1"]
    flags = [f"--option={each}" for each in (*options, "extra_headers.X-Gate=${GATE}")]
    _, (request,) = batch(more=flags)
    body = request["body"]
    assert (body.pop("reasoning_effort"), body.pop("top_k")) == ("low", 1)
    assert set(body) == {"model", "messages", "temperature", "response_format"}
