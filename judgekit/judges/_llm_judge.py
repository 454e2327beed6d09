"""The judge that asks a model."""

from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

from judgekit.judges._answer_check import AnswerCheck, check_answer
from judgekit.judges._hearing import Hearing
from judgekit.judges._prompts import Prompts
from judgekit.judges._requests import RequestWriter
from judgekit.judges._tokens import DEFAULT_EXTRA_REQUESTS, DEFAULT_REQUEST_TOKENS
from judgekit.llm import Client, Endpoint, Pacer, Sender, default_cache_dir
from judgekit.schema import (
    Brief,
    InputError,
    UnclearAnswer,
    Verdict,
    require_at_least,
    require_one_of,
)

Strategy = Literal["segments", "whole"]
_LEAST_REQUEST_TOKENS = 4000


class LLMJudge:
    """Judges with any litellm model, at temperature 0.

    >>> LLMJudge("openai/my-model", api_base="http://localhost:8000/v1").name
    'openai/my-model'

    Args:
        model: As litellm names it, provider first.
        api_base: The server's address. An `openai/` model behind one needs no key.
        api_key: By default, the provider's usual environment variable, which is sent only to
            the provider, or to the address in the provider's own variable.
        strategy: `segments`, or `whole` for one call on the full trace.
        language: That of the explanations.
        prompts: A folder of templates that take the place of judgekit's own.
        concurrency: The most requests at once.
        requests_per_minute: The provider's limit, to stay under.
        tokens_per_minute: The same, for tokens in and out.
        price: Dollars for a million tokens in, and out. By default, from litellm's list.
        cache_dir: Where valid answers are kept; `False` keeps none.
        max_request_tokens: The budget of one request, without its answer.
        max_extra_requests: The most requests a trace for reading long text in parts.
        max_answer_tokens: By default, the provider's limit.
        timeout: Seconds to wait for one reply.
        retries: Further tries after a fault that can pass, such as a 429 or a time-out.
        options: More arguments for `litellm.acompletion`, such as `reasoning_effort`.
    """

    def __init__(
        self,
        model: str,
        *,
        api_base: str | None = None,
        api_key: str | None = None,
        strategy: Strategy = "segments",
        language: str = "English",
        prompts: str | PathLike[str] | None = None,
        concurrency: int = 8,
        requests_per_minute: float | None = None,
        tokens_per_minute: float | None = None,
        price: tuple[float, float] | None = None,
        cache_dir: str | PathLike[str] | Literal[False] | None = None,
        max_request_tokens: int = DEFAULT_REQUEST_TOKENS,
        max_extra_requests: int = DEFAULT_EXTRA_REQUESTS,
        max_answer_tokens: int | None = None,
        timeout: float = 180,
        retries: int = 7,
        options: dict[str, Any] | None = None,
    ) -> None:
        require_one_of("strategy", strategy, get_args(Strategy))
        if api_base and not api_base.startswith(("http://", "https://")):
            raise InputError("api_base must start with http:// or https://.")
        if "temperature" in (options or {}):
            raise InputError("options cannot hold temperature: a judge runs at 0.")
        require_at_least(
            1,
            concurrency=concurrency,
            max_answer_tokens=max_answer_tokens,
            requests_per_minute=requests_per_minute,
            tokens_per_minute=tokens_per_minute,
        )
        if price is not None and not (isinstance(price, tuple | list) and len(price) == 2):
            raise InputError(f"price is {price}. Give dollars in and out, such as (2.5, 10).")
        for dollars in price or ():
            require_at_least(0, price=dollars)
        require_at_least(0, retries=retries, max_extra_requests=max_extra_requests)
        require_at_least(0.001, timeout=timeout)
        require_at_least(_LEAST_REQUEST_TOKENS, max_request_tokens=max_request_tokens)
        self.name = model
        self.concurrency = concurrency
        self._strategy = strategy
        self._language = language
        self._budget = max_request_tokens
        self._extra_requests = max_extra_requests
        self._prompts = Prompts(prompts)
        endpoint = Endpoint(
            model, api_base, api_key, max_answer_tokens, timeout, price, options or {}
        )
        pacer = Pacer(requests_per_minute, tokens_per_minute)
        self._client = Client(
            Sender(endpoint, concurrency, retries, pacer),
            cache_dir=None if cache_dir is False else Path(cache_dir or default_cache_dir()),
        )

    def __repr__(self) -> str:
        return f"LLMJudge({self.name!r}, strategy={self._strategy!r})"

    @property
    def settings(self) -> dict[str, Any]:
        """All that can change a verdict. It holds no key."""
        settings = self._client.endpoint.identity() | {
            "strategy": self._strategy,
            "language": self._language,
            "max_request_tokens": self._budget,
            "prompts": self._prompts.fingerprint,
        }
        # A default is left out, so that a setting added in a later version changes no run's.
        if self._extra_requests != DEFAULT_EXTRA_REQUESTS:
            settings["max_extra_requests"] = self._extra_requests
        return settings

    async def judge(self, brief: Brief) -> Verdict:
        writer = RequestWriter(brief, self._prompts, self._language, self._budget)
        hearing = Hearing(brief, writer, self._client, self._extra_requests)
        return await hearing.verdict(in_one_call=self._strategy == "whole")

    async def check_answer(self, unclear: UnclearAnswer) -> AnswerCheck:
        return await check_answer(
            unclear, self._client, self._prompts, self._language, self._budget
        )
