import asyncio
import time

import pytest
from provider_server import ProviderServer

import judgekit as jk


class FastClock:
    """A second of a pause or back-off passes in a tenth of one."""

    speed = 10

    def now(self):
        return time.monotonic() * self.speed

    async def sleep(self, seconds):
        await asyncio.sleep(seconds / self.speed)

    def time_of(self, asked):
        return asked.at * self.speed


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    monkeypatch.setattr("judgekit.llm._sender.clock", fast := FastClock())
    return fast


@pytest.fixture
def provider(monkeypatch):
    with ProviderServer() as running:
        # litellm may ask Ollama about a model at this address, whatever `api_base` is.
        monkeypatch.setenv("OLLAMA_API_BASE", running.root)
        yield running


@pytest.fixture
def judge_of(provider):
    def make(model, **settings):
        return jk.LLMJudge(model, api_base=provider.root, api_key="made-up-key", **settings)

    return make
