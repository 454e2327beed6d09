"""The judge that asks a model, and its settings."""

from contextlib import AbstractContextManager
from copy import copy
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, get_args

from judgekit.judges._answers import (
    AnswerCheck,
    answer_check_format,
)
from judgekit.judges._excerpts import DEFAULT_REQUEST_TOKENS, fit
from judgekit.judges._judge import BaseJudge, blinded
from judgekit.judges._prompts import PromptWriter, Templates
from judgekit.judges._strategies import TraceJudging
from judgekit.llm import (
    AnswerFormat,
    Client,
    Endpoint,
    Messages,
    RateLimiter,
    Sender,
    default_cache_dir,
)
from judgekit.redaction import Redactor
from judgekit.schema import (
    PLACEHOLDER,
    Brief,
    InputError,
    Redaction,
    UnclearAnswer,
    Verdict,
    require_at_least,
    require_one_of,
)
from judgekit.store import GuidelinesLike, load_guidelines

T = TypeVar("T")
Strategy = Literal["segments", "whole"]
DEFAULT_EXTRA_REQUESTS = 8
DEFAULT_SHARED_TOKENS = 16_000
_LEAST_REQUEST_TOKENS = 4000


class LLMJudge(BaseJudge):
    """Judges with any litellm model, at temperature 0.

    >>> LLMJudge("openai/my-model", api_base="http://localhost:8000/v1").name
    'openai/my-model'

    Args:
        model: As litellm names it, provider first.
        api_base: The server's address. An `openai/` model behind one needs no key.
        api_key: By default, the provider's usual environment variable, which is sent only to
            the provider, or to the address in the provider's own variable.
        strategy: `segments`, or `whole` for one call on the full trace.
        language: The language of the explanations.
        prompts: A folder of templates that take the place of judgekit's own.
        guidelines: A file that `align` wrote, or one of your own in that form.
        concurrency: The most requests at once. By default it adapts to the server.
        requests_per_minute: The provider's limit, to stay under.
        tokens_per_minute: The same, for tokens in and out.
        price: Dollars for a million tokens in, and out. By default, from litellm's list.
        cache_dir: Where valid answers are kept; `False` keeps none.
        max_request_tokens: The size limit of one request, without its answer.
        max_shared_tokens: Neighbouring segments share a request while their steps fit in this.
        max_extra_requests: The most extra requests for one trace, to read long text in parts.
        max_answer_tokens: By default, the provider's limit.
        timeout: Seconds to wait for one reply.
        retries: Retries after a temporary error, such as a 429 or a time-out.
        options: More arguments for `litellm.acompletion`, such as `reasoning_effort`.
            `${NAME}` in a value stands for that environment variable.
    """

    is_free = False

    def __init__(
        self,
        model: str,
        *,
        api_base: str | None = None,
        api_key: str | None = None,
        strategy: Strategy = "segments",
        language: str = "English",
        prompts: str | PathLike[str] | None = None,
        guidelines: GuidelinesLike | None = None,
        concurrency: int | None = None,
        requests_per_minute: float | None = None,
        tokens_per_minute: float | None = None,
        price: tuple[float, float] | None = None,
        cache_dir: str | PathLike[str] | Literal[False] | None = None,
        max_request_tokens: int = DEFAULT_REQUEST_TOKENS,
        max_shared_tokens: int = DEFAULT_SHARED_TOKENS,
        max_extra_requests: int = DEFAULT_EXTRA_REQUESTS,
        max_answer_tokens: int | None = None,
        timeout: float = 180,
        retries: int = 7,
        options: dict[str, Any] | None = None,
    ) -> None:
        require_one_of("strategy", strategy, get_args(Strategy))
        if api_base and not api_base.startswith(("http://", "https://")):
            raise InputError("api_base must start with http:// or https://.")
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
        require_at_least(
            0,
            retries=retries,
            max_extra_requests=max_extra_requests,
            max_shared_tokens=max_shared_tokens,
        )
        require_at_least(0.001, timeout=timeout)
        require_at_least(_LEAST_REQUEST_TOKENS, max_request_tokens=max_request_tokens)
        self.name = model
        self._strategy = strategy
        self._language = language
        self._budget = max_request_tokens
        self._shared_tokens = max_shared_tokens
        self._extra_requests = max_extra_requests
        self._templates = Templates(prompts)
        self._set_guidelines(guidelines)
        endpoint = Endpoint(
            model,
            api_base,
            api_key,
            max_answer_tokens,
            timeout,
            price,
            options or {},
            max_request_tokens,
        )
        limiter = RateLimiter(requests_per_minute, tokens_per_minute)
        self._sender = Sender(endpoint, concurrency, retries, limiter)
        self._client = Client(
            self._sender,
            cache_dir=None if cache_dir is False else Path(cache_dir or default_cache_dir()),
            ask_again=self._ask_again,
        )

    def __repr__(self) -> str:
        return f"LLMJudge({self.name!r}, strategy={self._strategy!r})"

    @property
    def concurrency(self) -> int:  # type: ignore[override]
        """The most requests at once, as of now."""
        return self._sender.concurrency

    @property
    def settings(self) -> dict[str, Any]:  # type: ignore[override]
        """All that can change a verdict. It holds no key."""
        settings = self._client.endpoint.identity() | {
            "strategy": self._strategy,
            "language": self._language,
            "max_request_tokens": self._budget,
            "prompts": self._templates.fingerprint,
        }
        # A default is left out, so that a setting added in a later version changes no run's.
        if self._extra_requests != DEFAULT_EXTRA_REQUESTS:
            settings["max_extra_requests"] = self._extra_requests
        if self._shared_tokens != DEFAULT_SHARED_TOKENS:
            settings["max_shared_tokens"] = self._shared_tokens
        if self.guidelines:
            settings["guidelines"] = self.guidelines.identity()
        return settings

    def with_guidelines(self, guidelines: GuidelinesLike | None) -> Self:
        """The same judge with other guidelines. The two share their cache and rate limits."""
        other = copy(self)
        other._set_guidelines(guidelines)
        return other

    def redacted(self, redactor: Redactor) -> Self:
        other = copy(self)
        other._guidelines_text = redactor.text(self._guidelines_text)
        return other

    def _set_guidelines(self, given: GuidelinesLike | None) -> None:
        self.guidelines = None if given is None else load_guidelines(given)
        self._guidelines_text = ""
        if self.guidelines:
            text = self._templates.render("guidelines.j2", guidelines=self.guidelines)
            self._guidelines_text = Redactor(Redaction()).text(text)

    async def judge(self, brief: Brief) -> Verdict:
        brief = blinded(brief)
        writer = PromptWriter(
            brief, self._templates, self._language, self._budget, self._guidelines_text
        )
        judging = TraceJudging(
            brief, writer, self._client, self._extra_requests, self._shared_tokens
        )
        return await judging.verdict(in_one_call=self._strategy == "whole")

    async def check_answer(self, unclear: UnclearAnswer) -> AnswerCheck:
        """One small request, which shows only the question, the answer and the key."""
        question, answer = fit([unclear.question, unclear.answer], self._budget // 2)
        if not answer.cut:
            render = self._templates.render
            values = {"question": question, "answer": answer, "accepted": unclear.accepted}
            messages = [
                {"role": "system", "content": render("answer_system.j2", language=self._language)},
                {"role": "user", "content": render("answer.j2", rule=unclear.rule, **values)},
            ]
            check = await self._client.ask(messages, answer_check_format())
            if not _depends_on_hidden_value(check, unclear):
                return check
        return await super().check_answer(unclear)

    async def ask(self, name: str, format: AnswerFormat[T], **values: Any) -> T:
        """Another kind of question, from the templates NAME_system.j2 and NAME.j2."""
        render, values = self._templates.render, values | {"language": self._language}
        messages = [
            {"role": "system", "content": render(f"{name}_system.j2", **values)},
            {"role": "user", "content": render(f"{name}.j2", **values)},
        ]
        return await self._client.ask(messages, format)

    def dry_running(self) -> AbstractContextManager[object]:
        return self._client.dry_running()

    def _ask_again(self, reply: str, error: str, attempt: int) -> Messages:
        again = self._templates.render("invalid.j2", fault=error, attempt=attempt)
        said = {"role": "assistant", "content": reply[:1000] or "…"}
        return [said, {"role": "user", "content": again}]


def _depends_on_hidden_value(check: AnswerCheck, unclear: UnclearAnswer) -> bool:
    """The model cannot compare a placeholder with anything but the same placeholder."""
    in_answer = set(PLACEHOLDER.findall(unclear.answer))
    in_keys = [set(PLACEHOLDER.findall(key)) for key in unclear.accepted]
    if check.matches:
        return all(in_key - in_answer for in_key in in_keys)
    return bool(in_answer) and not all(in_keys)
