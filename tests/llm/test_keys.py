"""A provider's key goes only to that provider, or to the address in its own variable."""

import pytest
from builders import short_trace, write_traces
from scripted_server import Fail, ScriptedServer

import judgekit as jk
from judgekit.llm._endpoint import may_send_key

VARIABLES = (
    "OPENAI_API_KEY ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN GEMINI_API_KEY GOOGLE_API_KEY "
    "AZURE_API_KEY AZURE_OPENAI_API_KEY AZURE_AD_TOKEN DEEPSEEK_API_KEY OPENROUTER_API_KEY "
    "GROQ_API_KEY MISTRAL_API_KEY OLLAMA_API_KEY"
).split()


@pytest.fixture
def keys(monkeypatch):
    for name in VARIABLES:
        monkeypatch.setenv(name, f"private-{name}")


def sent(server):
    return " ".join(f"{asked.path} {asked.headers} {asked.body}" for asked in server.requests)


@pytest.mark.parametrize(
    "model",
    "openai/m gpt-4o anthropic/m gemini/m azure/m deepseek/m openrouter/a/m groq/m mistral/m "
    "ollama_chat/m hosted_vllm/m lm_studio/m fireworks_ai/m".split(),
)
def test_named_server_gets_no_providers_key(server, make_judge, keys, model):
    server.respond = lambda asked: Fail(401, "Unauthorized")
    with pytest.raises(jk.ProviderError, match="--api-key-env or --second-api-key-env"):
        jk.evaluate_trace(short_trace(), judge=make_judge(model, retries=0))
    assert server.requests
    assert "private-" not in sent(server)


@pytest.mark.parametrize("option", ["api_base", "base_url"])
def test_address_among_the_options_gets_no_providers_key(server, keys, option):
    jk.evaluate_trace(short_trace(), judge=jk.LLMJudge("openai/m", options={option: server.url}))
    assert server.requests
    assert "private-" not in sent(server)


@pytest.mark.parametrize("is_named_too", [False, True])
@pytest.mark.parametrize("provider", ["OPENAI", "ANTHROPIC", "DEEPSEEK"])
def test_address_in_the_providers_variable_gets_its_key(
    server, keys, monkeypatch, provider, is_named_too
):
    monkeypatch.setenv(f"{provider}_API_BASE", server.url)
    judge = jk.LLMJudge(f"{provider.lower()}/m", api_base=server.url if is_named_too else None)
    jk.evaluate_trace(short_trace(), judge=judge)
    assert f"private-{provider}_API_KEY" in sent(server)


def test_provider_without_a_key_does_not_get_openais(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "private-openai")
    monkeypatch.setenv("DEEPINFRA_API_BASE", server.url)
    jk.evaluate_trace(short_trace(), judge="deepinfra/m")
    assert server.requests
    assert "private-" not in sent(server)


@pytest.mark.parametrize(
    ("model", "address", "expected"),
    [
        ("openai/gpt-4o", None, True),
        ("openai/gpt-4o", "https://api.openai.com/v1", True),
        ("openai/gpt-4o", "https://eu.api.openai.com/v1", True),
        ("azure/mine", "https://shop.openai.azure.com", True),
        ("deepseek/deepseek-chat", "https://api.deepseek.com/v1", True),
        ("openai/gpt-4o", "http://api.openai.com/v1", False),
        ("openai/gpt-4o", "https://api.openai.com.example.org/v1", False),
        ("openai/gpt-4o", "https://example.org/api.openai.com", False),
        ("openai/deepseek-chat", "https://api.deepseek.com/v1", False),
        ("anthropic/claude", "https://api.openai.com/v1", False),
    ],
)
def test_providers_own_address_is_told_from_others(keys, model, address, expected):
    assert may_send_key(model, address) is expected


def test_each_judge_gets_the_key_named_for_it(server, cli, keys, monkeypatch, tmp_path):
    monkeypatch.setenv("FIRST", "first-key-1")
    monkeypatch.setenv("SECOND", "second-key-2")
    write_traces(tmp_path / "t.jsonl", [short_trace()])
    with ScriptedServer() as other:
        first = "--judge", "openai/a", "--api-base", server.url, "--api-key-env", "FIRST"
        second = "--second-judge", "openai/b", "--second-api-base", other.url, "--cross-check", 1
        done = cli(
            "run", "t.jsonl", "--out", "r", *first, *second, "--second-api-key-env", "SECOND"
        )
    assert done.code == 0
    keys_seen = [
        ("first-key-1" in each, "second-key-2" in each) for each in map(sent, (server, other))
    ]
    assert keys_seen == [(True, False), (False, True)]


def test_key_typed_in_place_of_its_variable_is_refused_and_not_repeated(cli, tmp_path):
    write_traces(tmp_path / "t.jsonl", [short_trace()])
    done = cli("run", "t.jsonl", "--out", "r", "--judge", "openai/a", "--api-key-env", "sk-1234")
    assert (done.code, "sk-1234" in done.out + done.err) == (2, False)
