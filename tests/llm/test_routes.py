"""What each provider really does, through litellm's own route for it and a server on loopback."""

import json
import threading
from datetime import date
from pathlib import Path

import pytest
import tiktoken
from builders import call, long_trace, reply, short_trace, trace, user, write_traces
from provider_server import Raw, Says
from scripted_server import Asked, Fail, deduction

import judgekit as jk
from judgekit.llm import litellm
from judgekit.llm._providers import ModelFacts
from judgekit.llm._questions import Reply, Request
from judgekit.schema import Spend

CLAUDE, GEMINI, AZURE = "anthropic/claude-haiku-4-5", "gemini/gemini-3.5-flash", "azure/my-judge"
OLLAMA, DEEPSEEK = "ollama_chat/qwen3", "deepseek/deepseek-v4-pro"
OPENROUTER, DASHSCOPE = "openrouter/some/model", "dashscope/qwen3.8-max"
ROUTES = [CLAUDE, GEMINI, AZURE, OLLAMA, DEEPSEEK, OPENROUTER, DASHSCOPE]


def shorts(count):
    return [short_trace(number) for number in range(count)]


def bulky():
    return trace(user("Read it."), call("read", "a page " * 7000), reply("Done."))


def noted(run, words):
    return any(words in note for note in run.summary.notes)


# Requests that are cut


@pytest.mark.parametrize(("options", "context"), [({}, None), ({"num_ctx": 9000}, 9000)])
def test_ollama_is_given_a_context_and_told_not_to_cut(provider, judge_of, options, context):
    jk.evaluate([short_trace(), long_trace(1)], judge=judge_of(OLLAMA, options=options))
    (size,) = {asked.body["options"]["num_ctx"] for asked in provider.requests}
    assert size == context if context else size > 48_000
    assert {(asked.body["truncate"], asked.body["shift"]) for asked in provider.requests} == {
        (False, False)
    }


@pytest.mark.parametrize(
    ("model", "read"), [(OLLAMA, 2051), (OLLAMA, 5555), *((model, 3333) for model in ROUTES)]
)
def test_verdict_on_a_cut_request_is_not_used(provider, judge_of, model, read):
    def respond(asked):
        is_cut = len(asked.text) > 30_000
        return Says(asked.verdict(5 if is_cut else 1), tokens_in=read if is_cut else None)

    provider.respond = respond
    assert jk.evaluate([bulky()], judge=judge_of(model))[0].score == 1


@pytest.mark.parametrize("read", [None, 0])
@pytest.mark.parametrize("model", ROUTES)
def test_whole_request_is_not_taken_for_a_cut_one(provider, judge_of, model, read):
    provider.respond = lambda asked: Says(asked.verdict(), tokens_in=read)
    assert jk.evaluate([bulky()], judge=judge_of(model))[0].score == 4
    assert len(provider.requests) == 1


@pytest.mark.parametrize(
    ("read", "written", "score"), [(131, 207, 1), (100, 200, 5), (7, 3, 5), (0, 207, 5)]
)
def test_small_count_is_a_cut_unless_it_is_a_placeholder(provider, judge_of, read, written, score):
    def respond(asked):
        if len(asked.text) < 30_000:
            return asked.verdict(1)
        choice = {"message": {"role": "assistant", "content": json.dumps(asked.verdict(5))}}
        usage = {"prompt_tokens": read, "completion_tokens": written}
        return Raw(200, {"choices": [choice | {"finish_reason": "stop"}], "usage": usage})

    provider.respond = respond
    assert jk.evaluate([bulky()], judge=judge_of("openai/m"))[0].score == score


def test_cached_tokens_that_are_counted_apart_were_read_too(provider, judge_of):
    def respond(asked):
        choice = {"message": {"role": "assistant", "content": json.dumps(asked.verdict())}}
        usage = {"prompt_tokens": 900, "prompt_tokens_details": {"cached_tokens": 15_000}}
        return Raw(200, {"choices": [choice | {"finish_reason": "stop"}], "usage": usage})

    provider.respond = respond
    run = jk.evaluate([bulky()], judge=judge_of("openai/m"))
    assert (len(provider.requests), run.summary.spend.input_tokens) == (1, 15_900)


def test_follow_up_that_lost_the_trace_does_not_replace_the_verdict(provider, judge_of):
    def respond(asked):
        if len(asked.messages) == 2:
            return asked.verdict(1, deductions=[deduction(2, "never said")])
        kept = len(asked.text) - len(asked.messages[1]["content"])
        return Says(asked.verdict(5), tokens_in=kept // 4)

    provider.respond = respond
    medium = trace(user("Read it."), call("read", "a page " * 1200), reply("Done."))
    assert jk.evaluate([medium], judge=judge_of(OLLAMA))[0].score == 1
    assert len(provider.requests) == 2


@pytest.mark.parametrize(
    "text",
    [
        "The customer internationalization documentation recommends reconfiguration. ",
        '{"flight": "HAT170", "seats": [12, 3], "price": 1234.50}, ',
        "请帮我取消这个订单并且退款到原来的支付方式。",
        "कृपया मेरा ऑर्डर रद्द करें और पैसे वापस भेजें। ",
        "Пожалуйста, отмените заказ и верните деньги. ",
        "=" * 70 + "\n" + " " * 60 + "─" * 40 + " ok\n",
    ],
)
def test_real_tokenizers_count_is_not_a_cut(text, monkeypatch):
    shipped = Path(litellm().__file__).parent / "litellm_core_utils" / "tokenizers"
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(shipped))  # so that nothing is downloaded
    tokens = len(tiktoken.get_encoding("o200k_base").encode(text * 300))
    request = Request([{"role": "user", "content": text * 300}], "answer", {})
    assert not request.was_cut_to(tokens)
    assert request.was_cut_to(tokens // 4)
    assert Reply(text * 300, "stop", Spend(input_tokens=7, output_tokens=tokens)).has_real_counts


# Replies that are interrupted


@pytest.mark.parametrize(
    ("model", "says"),
    [
        (DEEPSEEK, lambda draft: Says("", "insufficient_system_resource", f"Maybe {draft}, but")),
        (DEEPSEEK, lambda draft: Says("", "insufficient_system_resource", draft)),
        (DEEPSEEK, lambda draft: Says(draft, "insufficient_system_resource")),
        (OPENROUTER, lambda draft: Says(draft, "error")),
        (GEMINI, lambda draft: Says(draft, "MALFORMED_RESPONSE")),
        (DASHSCOPE, lambda draft: Says(draft, "abort")),
        (OLLAMA, lambda draft: Says("", "unload", f"Maybe {draft}, but")),
        (DEEPSEEK, lambda draft: Says(draft, "LENGTH")),
        (DEEPSEEK, lambda draft: Says(draft, "length_limit")),
        (OLLAMA, lambda draft: Says(f"Maybe {draft}, but</think>")),
        (GEMINI, lambda draft: Says(f"<think>Maybe {draft}, but</think>")),
    ],
)
def test_draft_in_an_interrupted_reply_is_neither_the_verdict_nor_cached(
    provider, judge_of, model, says
):
    provider.respond = lambda a: says(json.dumps(a.verdict(5))) if a.number == 1 else a.verdict(1)
    scores = [jk.evaluate([short_trace()], judge=judge_of(model))[0].score for _ in range(2)]
    assert (scores, len(provider.requests)) == ([1, 1], 2)


def test_answer_that_a_server_files_as_reasoning_is_read(provider, judge_of):
    provider.respond = lambda asked: Says("", reasoning=json.dumps(asked.verdict(2)))
    assert jk.evaluate([short_trace()], judge=judge_of(OLLAMA))[0].score == 2


# Parameters that are refused or ignored


@pytest.mark.parametrize("word", ["temperature", "schema"])
@pytest.mark.parametrize("model", [AZURE, DEEPSEEK, OPENROUTER])
def test_error_that_only_repeats_a_word_turns_nothing_off(provider, judge_of, model, word):
    echo = Fail(400, f"Invalid input: what is the {word} in Oslo?")
    provider.respond = lambda asked: echo if "order 1042" in asked.text else asked.verdict()
    judge = judge_of(model)
    assert jk.evaluate([short_trace(0)], judge=judge)[0].status == "error"
    run = jk.evaluate([short_trace(1)], judge=judge)
    last = provider.requests[-1].body
    assert (last["temperature"], last["response_format"]["type"]) == (0, "json_schema")
    assert not noted(run, "does not accept")


@pytest.mark.parametrize("echo", ["", " Input: the temperature in Oslo"])
def test_refused_schema_gives_way_to_json_mode(provider, judge_of, echo):
    refusal = Fail(400, f"This response_format type is unavailable now.{echo}")
    provider.respond = lambda a: refusal if "json_schema" in str(a.body) else a.verdict()
    run = jk.evaluate(shorts(2), judge=judge_of(DEEPSEEK, concurrency=1))
    assert (run.summary.judged, noted(run, "response schema")) == (2, True)
    last = provider.requests[-1].body
    assert (last["temperature"], last["response_format"]) == (0, {"type": "json_object"})


@pytest.mark.parametrize(
    ("model", "options", "note"),
    [
        (DEEPSEEK, {}, "ignores temperature"),
        (DEEPSEEK, {"thinking": {"type": "disabled"}}, None),
        (DEEPSEEK, {"reasoning_effort": "none"}, None),
        ("openrouter/google/gemini-3.8-flash", {}, "ignores temperature"),
        ("moonshot/kimi-k2.6", {}, "ignores temperature"),
        ("gemini/gemini-3.8-flash", {}, "does not accept temperature"),
        ("anthropic/claude-sonnet-5-5", {}, "does not accept temperature"),
        (CLAUDE, {}, None),
    ],
)
def test_run_says_when_the_temperature_has_no_effect(provider, judge_of, model, options, note):
    for _ in "first run", "rerun from the cache":
        run = jk.evaluate([short_trace()], judge=judge_of(model, options=options))
        assert run[0].score == 4
        assert noted(run, note) if note else not noted(run, "temperature")


@pytest.mark.parametrize(("model", "requests"), [(AZURE, 2), ("openai/behind-a-gateway", 3)])
def test_reasoning_deployment_gets_its_limit_by_the_newer_name(provider, judge_of, model, requests):
    refusal = Fail(400, "'max_tokens' is not supported here. Use 'max_completion_tokens' instead.")
    provider.respond = lambda asked: refusal if "max_tokens" in asked.body else asked.verdict()
    options = {"reasoning_effort": "low"}
    judge = judge_of(model, max_answer_tokens=900, options=options, concurrency=1)
    assert jk.evaluate(shorts(2), judge=judge).summary.judged == 2
    last = provider.requests[-1].body
    assert (last["max_completion_tokens"], last["reasoning_effort"]) == (900, "low")
    assert len(provider.requests) == requests


def test_option_that_the_model_does_not_take_stops_the_run(judge_of):
    with pytest.raises(jk.ProviderError, match=r"--option.*logit_bias"):
        jk.evaluate(shorts(2), judge=judge_of(CLAUDE, options={"logit_bias": {"1": 1}}))


@pytest.mark.parametrize(
    ("model", "given", "options", "expected"),
    [
        ("bedrock/large", None, {}, {"max_tokens": 8192}),
        ("bedrock/large", None, {"reasoning_effort": "high"}, {"max_tokens": 32_000}),
        ("bedrock/large", 700, {}, {"max_tokens": 700}),
        ("bedrock/small", None, {}, {"max_tokens": 2048}),
        ("bedrock/unlisted", None, {}, {"max_tokens": 4096}),
        ("anthropic/large", None, {}, {}),
        ("azure/old", 700, {"api_version": "2024-06-01"}, {"max_tokens": 700}),
    ],
)
def test_bedrock_always_gets_a_limit_on_the_answer(model, given, options, expected):
    listed = {"large": {"max_output_tokens": 128_000}, "small": {"max_output_tokens": 2048}}
    assert ModelFacts(model, listed).answer_limit(given, options) == expected


@pytest.mark.parametrize(
    ("model", "marks"),
    [("openai/gpt-6-sol", 2), ("openrouter/openai/gpt-6-sol", 2), ("openai/gpt-5.4", 0)],
)
def test_newer_openai_model_gets_the_shared_prefix_marked(provider, judge_of, model, marks):
    jk.evaluate([long_trace(instructions="Refund only paid orders.")], judge=judge_of(model))
    body = next(asked.body for asked in provider.requests if asked.is_segment)
    assert json.dumps(body).count('"prompt_cache_breakpoint": {"mode": "explicit"}') == marks
    assert body.get("prompt_cache_options") == ({"mode": "explicit"} if marks else None)


# Schemas


def parts_of(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from parts_of(item)


@pytest.mark.parametrize("dimensions", [12, 13])
@pytest.mark.parametrize("model", [*ROUTES, "anthropic/claude-next-9"])
def test_schema_arrives_whole_and_within_anthropics_limit(provider, judge_of, model, dimensions):
    named = {f"d{number}": "It is good." for number in range(dimensions)}
    rubric = {"name": "wide", "dimensions": named, "checklist": ["Greets", "Thanks"]}
    assert jk.evaluate([long_trace()], judge=judge_of(model), rubric=rubric)[0].score == 4
    for asked in provider.requests:
        parts = list(parts_of(asked.body))
        defined = {f"#/$defs/{name}" for part in parts for name in part.get("$defs", ())}
        assert {part["$ref"] for part in parts if "$ref" in part} <= defined
        assert any("quote" in part.get("properties", ()) for part in parts)
        assert sum("anyOf" in it or isinstance(it.get("type"), list) for it in parts) <= 16


@pytest.mark.parametrize(
    ("model", "form", "limit"),
    [
        (AZURE, "json_schema", "max_completion_tokens"),
        (GEMINI, "json_object", "max_tokens"),
        ("mistral/mistral-large-latest", "json_schema", "max_tokens"),
    ],
)
def test_batch_line_is_as_its_provider_takes_it(cli, tmp_path, model, form, limit):
    write_traces(tmp_path / "t.jsonl", shorts(1))
    cli("batch", "t.jsonl", "--out", "run", "--judge", model, "--max-answer-tokens", 900)
    body = json.loads((tmp_path / "run/requests-1.jsonl").read_text("utf-8"))["body"]
    assert (body["response_format"]["type"], body[limit]) == (form, 900)


# Cost


@pytest.mark.parametrize(
    ("judges", "offered"), [([GEMINI], True), ([CLAUDE], False), ([GEMINI, CLAUDE], False)]
)
def test_dry_run_offers_a_batch_only_where_one_is_taken(cli, tmp_path, judges, offered):
    write_traces(tmp_path / "t.jsonl", shorts(1))
    flags = map("{}={}".format, ["--judge", "--second-judge"], judges)
    shown = cli("run", "t.jsonl", "--out", "run", "--dry-run", *flags).out
    assert ("About $" in shown, "as a batch" in shown) == (True, offered)


def test_batch_answer_without_usage_has_no_cost_rather_than_zero(cli, tmp_path):
    write_traces(tmp_path / "t.jsonl", shorts(1))
    command = "batch", "t.jsonl", "--out", "run", "--judge", "openai/gpt-6-sol"
    cli(*command)
    line = json.loads((tmp_path / "run/requests-1.jsonl").read_text("utf-8"))
    choice = {"message": {"content": json.dumps(Asked(line["body"], {}, 1).verdict())}}
    answer = {"custom_id": line["custom_id"], "response": {"body": {"choices": [choice]}}}
    (tmp_path / "a.jsonl").write_text(json.dumps(answer))
    assert cli(*command, "--answers", "a.jsonl").code == 0
    assert jk.load_run("run").summary.spend.cost is None


@pytest.mark.parametrize(
    ("model", "is_known"),
    [
        ("anthropic/claude-next-9", False),
        (OPENROUTER, False),
        (f"hosted_vllm/{DEEPSEEK}", False),
        (CLAUDE, True),
    ],
)
def test_unlisted_model_has_no_cost_rather_than_zero(judge_of, model, is_known):
    cost = jk.evaluate([short_trace()], judge=judge_of(model)).summary.spend.cost
    assert cost > 0 if is_known else cost is None


def test_timed_out_requests_count_against_the_cost_limit(provider, judge_of):
    released = threading.Event()
    provider.respond = lambda asked: released.wait(30) and asked.verdict()
    judge = judge_of(CLAUDE, timeout=0.3, price=(0, 1000), max_answer_tokens=10)  # a cent each
    run = jk.evaluate(shorts(3), judge=judge, max_cost=0.025)
    released.set()
    assert {result.status for result in run} == {"pending"}
    assert len(provider.requests) <= 2
    assert noted(run, "may be billed")


# Retirement


@pytest.mark.parametrize(
    ("today", "words"),
    [(date(2031, 6, 1), "was retired"), (date(2031, 4, 1), "will be"), (date(2029, 1, 1), None)],
)
def test_retirement_is_announced_half_a_year_ahead(today, words):
    warning = ModelFacts("openai/m", {"m": {"deprecation_date": "2031-05-01"}}).retirement(today)
    assert words in warning if words else warning is None


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_run_warns_once_of_a_retired_model(provider, cli, tmp_path, caplog, monkeypatch, flags):
    monkeypatch.setitem(litellm().model_cost, "old-model", {"deprecation_date": "2020-02-03"})
    write_traces(tmp_path / "t.jsonl", shorts(3))
    judge = "--judge", "openai/old-model", "--api-base", provider.root
    assert cli("run", "t.jsonl", "--out", "run", *judge, *flags).code == 0
    assert sum("was retired on 2020-02-03" in message for message in caplog.messages) == 1


# Errors


def error(status, message, headers=None, **fields):
    return Raw(status, {"error": {"message": message, **fields}}, headers or {})


OVER_QUOTA = "You exceeded your current quota, please check your plan and billing details."
TOKEN_LIMIT = f"{OVER_QUOTA} See https://help.aliyun.com/zh/model-studio/error-code#token-limit"
IN_FLIGHT = {"limit_source": "openrouter_in_flight_budget"}
SPEND_LIMIT = {"error_code": "enforced_spend_limit_reached"}


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (DASHSCOPE, error(429, OVER_QUOTA, code="insufficient_quota")),
        ("openai/qwen", error(429, TOKEN_LIMIT, code="insufficient_quota")),
        (OPENROUTER, error(402, "Insufficient credits for now.", code=402, metadata=IN_FLIGHT)),
        (OPENROUTER, error(402, "Wait.", {"Retry-After": "1"}, code=402)),
    ],
)
def test_rate_limit_that_is_worded_as_a_quota_is_waited_out(provider, judge_of, model, fault):
    provider.respond = lambda asked: fault if asked.number == 1 else asked.verdict()
    assert jk.evaluate([short_trace()], judge=judge_of(model))[0].score == 4


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (CLAUDE, error(429, "No more.", type="rate_limit_error", details=SPEND_LIMIT)),
        (DASHSCOPE, error(400, "Access denied.", code="Arrearage")),
        (DASHSCOPE, error(429, "Free allocated quota exceeded.", code="insufficient_quota")),
        (OPENROUTER, error(402, "Insufficient credits.", code=402)),
        (OPENROUTER, error(403, "Budget limit exceeded for this guardrail.", code=403)),
        (AZURE, error(429, OVER_QUOTA, code="insufficient_quota")),
    ],
)
def test_used_up_account_stops_the_run(provider, judge_of, model, fault):
    provider.respond = lambda asked: fault
    with pytest.raises(jk.ProviderError, match="quota for"):
        jk.evaluate(shorts(4), judge=judge_of(model, concurrency=1))
    assert len(provider.requests) == 1


@pytest.mark.parametrize("cause", ["prompt injection patterns detected", "it holds an API key"])
def test_guardrail_costs_only_its_own_trace(provider, judge_of, cause):
    blocked = error(403, f"Request blocked: {cause}", code=403)
    provider.respond = lambda asked: blocked if "order 1043" in asked.text else asked.verdict()
    run = jk.evaluate(shorts(3), judge=judge_of(OPENROUTER))
    assert [result.status for result in run] == ["ok", "error", "ok"]


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (DASHSCOPE, error(400, "Range of input length should be [1, 8000]", code="invalid")),
        (OLLAMA, Raw(400, {"error": "the input length exceeds the context length"})),
        (OLLAMA, Raw(500, {"error": "the prompt is longer than the context length"})),
    ],
)
def test_request_that_is_too_long_is_made_smaller(provider, judge_of, model, fault):
    provider.respond = lambda asked: fault if len(asked.text) > 30_000 else asked.verdict()
    assert jk.evaluate([bulky()], judge=judge_of(model))[0].score == 4
