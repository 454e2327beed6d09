"""Errors in the words of real providers, each through litellm's route for that provider."""

import pytest
import scripted_server
from builders import call, reply, short_trace, trace, user
from scripted_server import Fail

import judgekit as jk

OPENAI, CLAUDE, GEMINI = "openai/gpt-4o", "anthropic/claude-sonnet-4-5", "gemini/gemini-2.5-flash"
KEYED = {"api_key": "not-a-real-key"}


@pytest.fixture
def reshape(monkeypatch):
    """Has a function change each of the server's completions in place."""
    completion = scripted_server.completion

    def by(change):
        def changed(answer, asked):
            body = completion(answer, asked)
            change(body, asked)
            return body

        monkeypatch.setattr(scripted_server, "completion", changed)

    return by


@pytest.mark.parametrize(
    ("model", "fault", "message"),
    [
        (CLAUDE, Fail(400, "You have reached your specified API usage limits."), "quota"),
        (OPENAI, Fail(400, "Billing hard limit has been reached"), "quota"),
        (OPENAI, Fail(400, "Budget has been exceeded! Max budget: 10.0"), "quota"),
        (OPENAI, Fail(429, "Rate limit reached on requests per day (RPD)."), "tomorrow"),
        (GEMINI, Fail(429, "Exceeded.", "GenerateRequestsPerDayPerProjectPerModel"), "tomorrow"),
        (GEMINI, Fail(429, "Quota exceeded. Please retry in 3600.5s."), "60 minutes"),
        (GEMINI, Fail(400, "API key not valid."), "GEMINI_API_KEY"),
        (CLAUDE, Fail(401, "invalid x-api-key"), "ANTHROPIC_API_KEY"),
        (OPENAI, Fail(403, "Country, region, or territory not supported"), "Access to"),
    ],
)
def test_fault_of_the_account_stops_the_run_in_plain_words(
    server, make_judge, model, fault, message
):
    server.respond = lambda asked: fault
    judge = make_judge(model, concurrency=1, **KEYED)
    with pytest.raises(jk.ProviderError, match=message) as error:
        jk.evaluate([short_trace(n) for n in range(5)], judge=judge)
    assert str(error.value).endswith(f"({fault.message})")
    assert len(server.requests) == 1


def test_flagged_request_costs_only_its_own_trace(server, make_judge):
    flagged = Fail(403, 'Your input was flagged for "harassment"')
    server.respond = lambda asked: flagged if "order 1043" in asked.text else asked.verdict()
    run = jk.evaluate([short_trace(n) for n in range(3)], judge=make_judge())
    assert [result.status for result in run] == ["ok", "error", "ok"]


@pytest.mark.parametrize(
    "fault",
    [
        Fail(429, headers={"retry-after-ms": "4100"}),
        Fail(429, "Rate limit reached on tokens per min (TPM). Please try again in 4.1s."),
        Fail(429, "You exceeded your current quota. Please retry in 4.100346s."),
    ],
)
def test_pause_is_kept_however_it_is_asked_for(server, make_judge, clock, fault):
    server.respond = lambda asked: fault if asked.number == 1 else asked.verdict()
    assert jk.evaluate_trace(short_trace(), judge=make_judge()).score == 4
    first, second = server.requests
    assert clock.time_of(second) - clock.time_of(first) >= 4.1


def test_limit_that_names_no_pause_is_waited_out_and_logged(server, make_judge, clock, caplog):
    server.respond = lambda a: Fail(429, "Resource exhausted.") if a.number <= 4 else a.verdict()
    assert jk.evaluate_trace(short_trace(), judge=make_judge()).score == 4
    fourth, fifth = map(clock.time_of, server.requests[3:])
    assert fifth - fourth >= 15
    assert "Waiting 15 seconds for openai/scripted. (Resource exhausted.)" in caplog.messages


@pytest.mark.parametrize(
    "fault",
    [
        Fail(400, "Schemas contains too many parameters with union types"),
        Fail(400, "The specified schema produces a constraint that has too many states"),
        Fail(400, "JSON mode is not enabled for this model"),
        Fail(500, "JSON schema conversion failed: Unrecognized schema"),
    ],
)
def test_refused_schema_is_left_out_however_it_is_refused(server, make_judge, fault):
    server.respond = lambda asked: fault if "response_format" in asked.body else asked.verdict()
    assert jk.evaluate([short_trace()], judge=make_judge())[0].score == 4
    forms = [asked.body.get("response_format", {}).get("type") for asked in server.requests]
    assert forms == ["json_schema", "json_object", None]


def test_outage_that_mentions_a_schema_does_not_cost_the_schema(server, make_judge):
    fault = Fail(500, "The database schema is being migrated.")
    server.respond = lambda asked: fault if asked.number == 1 else asked.verdict()
    jk.evaluate_trace(short_trace(), judge=make_judge())
    assert "response_format" in server.requests[1].body


def bulky():
    return trace(user("Read it."), call("read", "a page " * 7000), reply("Done."))


@pytest.mark.parametrize(
    "fault",
    [
        Fail(400, "The decoder prompt (length 9000) is longer than the maximum model length of 8"),
        Fail(400, "max_tokens must be at least 1, got -512."),
        Fail(400, "request (9000 tokens) exceeds the available context size (8192 tokens)"),
        Fail(400, "prompt is too long: 210000 tokens > 200000 maximum"),
        Fail(422, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8192."),
        Fail(429, "Request too large for gpt-4o on tokens per min (TPM): Limit 8192."),
    ],
)
def test_overflow_is_read_in_parts_however_it_is_worded(server, make_judge, fault):
    server.respond = lambda asked: fault if len(asked.text) > 30_000 else asked.verdict()
    result = jk.evaluate_trace(bulky(), judge=make_judge())
    assert (result.score, result.passed) == (4, True)


@pytest.mark.parametrize(("context", "score"), [(8192, 2), (32768, 4)])
def test_request_that_the_server_cuts_in_silence_is_an_overflow(
    server, make_judge, reshape, context, score
):
    def count_as_ollama(body, asked):
        tokens = len(asked.text) // 4
        body["usage"]["prompt_tokens"] = tokens if tokens <= context else context // 2 + 2

    reshape(count_as_ollama)
    server.respond = lambda asked: asked.verdict(4 if len(asked.text) // 4 > 8192 else 2)
    result = jk.evaluate_trace(bulky(), judge=make_judge())
    assert (result.score, len(server.requests) > 1) == (score, context == 8192)


def test_models_refusal_is_not_paid_for_five_times(server, make_judge, reshape):
    refusal = {"content": None, "refusal": "I cannot help with that."}
    reshape(lambda body, asked: body["choices"][0]["message"].update(refusal))
    result = jk.evaluate_trace(short_trace(), judge=make_judge())
    assert (result.status, len(server.requests)) == ("error", 1)


def test_reply_without_usage_has_an_unknown_cost(make_judge, reshape):
    reshape(lambda body, asked: body.pop("usage"))
    assert jk.evaluate([short_trace()], judge=make_judge(OPENAI)).summary.spend.cost is None


@pytest.mark.parametrize(
    "setting", [{"price": (1, float("nan"))}, {"price": 2.5}, {"timeout": 0}], ids=str
)
def test_setting_that_would_disarm_a_limit_is_refused(make_judge, setting):
    with pytest.raises(jk.InputError, match=next(iter(setting))):
        make_judge(**setting)
