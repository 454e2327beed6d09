"""One model at one address: its key, its price, and a single request to it through litellm."""

import asyncio
import json
import os
import warnings
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import import_module
from typing import Any, Literal
from urllib.parse import urlsplit

from judgekit.llm._errors import Parameter, TransientError, classify_error, provider_message
from judgekit.llm._options import (
    Options,
    check_options,
    secrets_in,
    storable,
    variables_in,
    with_variables,
    without_secret_keys,
    without_url_secrets,
)
from judgekit.llm._providers import ModelFacts
from judgekit.llm._questions import Reply, Request
from judgekit.schema import InputError, Spend, shorten, well_formed

_USUAL_ANSWER_TOKENS = 500
_NO_KEY = "none"
# For the providers whose address `litellm.get_llm_provider` does not give.
_DOMAINS = {
    "openai": ("api.openai.com",),
    "anthropic": ("api.anthropic.com",),
    "azure": ("openai.azure.com", "cognitiveservices.azure.com", "ai.azure.com"),
    "azure_ai": ("openai.azure.com", "cognitiveservices.azure.com", "ai.azure.com"),
    "bedrock": ("amazonaws.com",),
    "cohere": ("api.cohere.com", "api.cohere.ai"),
    "gemini": ("generativelanguage.googleapis.com",),
    "huggingface": ("huggingface.co", "endpoints.huggingface.cloud"),
    "ollama": ("ollama.com",),
    "openrouter": ("openrouter.ai",),
    "vertex_ai": ("googleapis.com",),
}


@cache
def litellm() -> Any:
    """The module, kept from downloading lists and from loading a stray .env file."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    os.environ.setdefault("LITELLM_LOG", "ERROR")  # it repeats its warnings for each request
    # pydantic's remarks on litellm's own types, which Claude's and Gemini's users would see.
    warnings.filterwarnings("ignore", "Items? .* using the `ReadOnly` qualifier", UserWarning)
    module: Any = import_module("litellm")
    module.suppress_debug_info = True
    module.disable_hf_tokenizer_download = True
    return module


@dataclass(frozen=True)
class Endpoint:
    model: str
    api_base: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    max_answer_tokens: int | None = None
    timeout: float = 180
    price: tuple[float, float] | None = None
    """Dollars for a million tokens in, and out. By default, from litellm's list."""
    options: Options = field(default_factory=dict, repr=False)
    max_request_tokens: int = 48_000

    def __post_init__(self) -> None:
        check_options(self.options)

    def identity(self) -> dict[str, Any]:
        """All that can change an answer, beside the request. It holds no secret."""
        return {
            "model": self.model,
            "api_base": without_url_secrets(self._address).rstrip("/") or None,
            "temperature": 0,
            "max_answer_tokens": self.max_answer_tokens,
            "options": storable(self.options),
        }

    async def send(self, request: Request, sent: frozenset[Parameter]) -> Reply:
        """One try, with those of the optional parameters that are in `sent`."""
        complete, arguments = litellm().acompletion, self._arguments(request, sent)
        try:
            # litellm's time-out starts again with each byte, and a server may trickle them.
            async with asyncio.timeout(self.timeout + 5):
                response = await complete(**arguments)
        except TimeoutError:
            cause = f"no reply within {self.timeout:g} seconds."
            raise TransientError(cause, timed_out=True, may_be_billed=True) from None
        except Exception as error:
            text, body = str(error), getattr(error, "body", None)
            # Of an error that is not in OpenAI's shape, the text is only the status code.
            message = self.without_secrets(str(body) if body and "Error code: " in text else text)
            raise classify_error(error, self.model, message, sent) from None
        return self._read(response)

    def batch_body(self, request: Request, sent: frozenset[Parameter]) -> dict[str, Any]:
        """The request as a line of an OpenAI batch file holds it."""
        if not self.facts.takes_openai_batches:
            raise InputError(
                f"the provider of {self.model} is not known to take OpenAI batch files. Use "
                "judgekit run, or name the model openai/NAME if you have a service that takes them."
            )
        options = without_secret_keys(self.options)
        if names := variables_in(options):
            raise InputError(f"a batch file cannot hold the variable {names[0]}. Give its value.")
        given = self.facts.arguments(request, options, self._context_tokens)
        for_litellm = {*litellm().types.utils.all_litellm_params, "base_url", "timeout"}
        body: dict[str, Any] = {"model": self.model.split("/", 1)[-1]}
        if self.max_answer_tokens:
            is_renamed = self.facts.provider in ("openai", "azure")
            body["max_completion_tokens" if is_renamed else "max_tokens"] = self.max_answer_tokens
        body |= given.pop("extra_body", None) or {}
        body |= {name: value for name, value in given.items() if name not in for_litellm}
        return body | self._optional_parameters(request, sent)

    @cached_property
    def facts(self) -> ModelFacts:
        return ModelFacts(self.model, litellm().model_cost)

    @property
    def takes_temperature(self) -> bool:
        """As far as litellm knows without asking."""
        return self._is_own_server or self._temperature_in_litellm != "refused"

    @cached_property
    def ignores_temperature(self) -> bool:
        if self.facts.ignores_temperature(self.options):
            return True
        return self.facts.provider == "moonshot" and self._temperature_in_litellm == "dropped"

    @cached_property
    def _temperature_in_litellm(self) -> Literal["sent", "refused", "dropped"]:
        effort = self.options.get("reasoning_effort")
        try:
            name, provider, *_ = litellm().get_llm_provider(self.model)
            sent = litellm().get_optional_params(
                name, custom_llm_provider=provider, temperature=0, reasoning_effort=effort
            )
        except litellm().BadRequestError as error:
            return "refused" if "temperature" in str(error) else "sent"
        return "sent" if "temperature" in sent else "dropped"

    @property
    def is_hosted(self) -> bool:
        """It is a provider's own service, which serves many requests at once."""
        address = self.options.get("base_url") or self.options.get("api_base") or self._address
        provider = self.facts.provider
        return not self.facts.is_run_by_the_user and (not address or _is_at(provider, address))

    @property
    def answer_allowance(self) -> int:
        """The tokens to allow for an answer that is not yet known."""
        return self.max_answer_tokens or 2 * _USUAL_ANSWER_TOKENS

    def estimate(self, request: Request) -> Spend:
        texts = [*(message["content"] for message in request.messages), json.dumps(request.schema)]
        tokens = litellm().token_counter(text="\n".join(texts))
        answer = min(_USUAL_ANSWER_TOKENS, self.answer_allowance)
        cost = self.cost(tokens, answer)
        return Spend(requests=1, input_tokens=tokens, output_tokens=answer, cost=cost)

    def cost(self, tokens_in: int, tokens_out: int) -> float | None:
        if price := self.price or self.facts.price:
            return (price[0] * tokens_in + price[1] * tokens_out) / 1e6
        return None

    def known_cost(self, tokens_in: int, tokens_out: int) -> float:
        if (cost := self.cost(tokens_in, tokens_out)) is None:
            raise InputError(
                f"the price of {self.model} is unknown, so its cost cannot be limited. "
                "Give it in dollars for a million tokens: --price IN OUT, "
                "or --second-price for a second judge (price=)."
            )
        return cost

    def without_secrets(self, text: str) -> str:
        """An error's text. Some servers repeat in it the key that they were sent."""
        text = well_formed(provider_message(text))
        for secret in secrets_in({**self.options, "the key": self.api_key}):
            text = text.replace(secret, "[key]")
        return shorten(without_url_secrets(text), 240)

    def _arguments(self, request: Request, sent: frozenset[Parameter]) -> dict[str, Any]:
        options = with_variables(self.options)
        limit = self.facts.answer_limit(self.max_answer_tokens, options)
        if "max_tokens" in limit and "max_tokens" not in sent:
            limit = {"max_completion_tokens": limit["max_tokens"]}
        arguments: dict[str, Any] = {
            "model": self.model,
            "api_base": self.api_base,
            "api_key": self.api_key,
            "timeout": self.timeout,
            "max_retries": 0,  # tenacity is the only retry layer
            **limit,
            **self.facts.arguments(request, options, self._context_tokens),
            **self._optional_parameters(request, sent),
        }
        # Given no key, litellm takes one from the environment, wherever the request goes.
        if not arguments["api_key"] and not self._may_send_key:
            arguments["api_key"] = _NO_KEY
        elif not arguments["api_key"] and self._is_own_server:
            arguments["api_key"] = os.environ.get("OPENAI_API_KEY") or _NO_KEY
        if self._is_own_server and arguments.pop("temperature", None) is not None:
            # Past litellm, which refuses by a model's name what this server may well accept.
            arguments["extra_body"] = {**(arguments.get("extra_body") or {}), "temperature": 0}
        return arguments

    def _optional_parameters(self, request: Request, sent: frozenset[Parameter]) -> Options:
        values: Options = {"temperature": 0} if "temperature" in sent else {}
        if "response_format" in sent:
            schema = self.facts.schema(request.schema)
            named = {"name": request.schema_name, "strict": True, "schema": schema}
            values["response_format"] = {"type": "json_schema", "json_schema": named}
        elif "json_object" in sent:
            values["response_format"] = {"type": "json_object"}
        return values

    def _read(self, response: Any) -> Reply:
        spend = self._spend(response)
        if not response.choices:
            return Reply("", None, spend)
        choice = response.choices[0]
        if getattr(choice.message, "refusal", None):
            return Reply("", "content_filter", spend)
        ending = choice.finish_reason
        if ending == "stop":  # litellm's word also for errors and unknown endings
            own = getattr(choice, "provider_specific_fields", None) or {}
            ending = own.get("native_finish_reason") or ending
        # Some servers file a bare answer as reasoning. Amid other words it is only a draft.
        thought = (getattr(choice.message, "reasoning_content", None) or "").strip()
        text = (choice.message.content or "").strip() or (thought if _is_json(thought) else "")
        return Reply(well_formed(text), ending, spend)

    def _spend(self, response: Any) -> Spend:
        usage = getattr(response, "usage", None)
        details = getattr(usage, "prompt_tokens_details", None)
        read, written = _count(details, "cached_tokens"), _count(details, "cache_creation_tokens")
        tokens_in, tokens_out = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
        if read + written > tokens_in:  # some gateways count the cached tokens apart
            tokens_in += read + written
        # litellm gives 0 for many a model whose price it does not know.
        billed = None if self.price else response._hidden_params.get("response_cost")
        cost = billed or self.cost(tokens_in, tokens_out)
        return Spend(
            requests=1,
            input_tokens=tokens_in,
            output_tokens=tokens_out,
            cached_tokens=read,
            cost=cost if tokens_in or tokens_out else None,  # some servers report no usage
        )

    @property
    def _context_tokens(self) -> int:
        """For a server that is told its context. One size for all, as a change reloads the model.

        A quarter more allows for its tokenizer, and for a follow-up.
        """
        tokens = self.max_request_tokens * 5 // 4 + (self.max_answer_tokens or 2048)
        return -(-tokens // 1024) * 1024

    @property
    def _address(self) -> str:
        """The address given, or else the one that litellm will take from the environment."""
        provider, slash, _ = self.model.partition("/")
        providers = [provider] if slash else ["openai", "anthropic"]
        named = (address for name in providers for address in _addresses_in_environment(name))
        return self.api_base or next(named, "")

    @cached_property
    def _may_send_key(self) -> bool:
        options = with_variables(self.options)
        address = options.get("base_url") or options.get("api_base") or self.api_base
        return may_send_key(self.model, address)

    @property
    def _is_own_server(self) -> bool:
        return self.model.startswith("openai/") and bool(self._address)


def takes_batches(model: str) -> bool:
    return ModelFacts(model, litellm().model_cost).takes_openai_batches


def _count(usage: Any, name: str) -> int:
    return getattr(usage, name, None) or 0


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return False
    return True


def may_send_key(model: str, api_base: str | None) -> bool:
    """A provider's key goes only to its own address, or to the one in its own variable."""
    try:
        _, route, own_key, usual_address = litellm().get_llm_provider(model)
    except litellm().BadRequestError:
        return False
    provider = route.removesuffix("_chat")
    if route in litellm().openai_compatible_providers and not own_key and route not in _DOMAINS:
        return False  # litellm would fall back on OpenAI's key
    if not api_base:
        return True
    known = [*_addresses_in_environment(provider), *filter(None, [usual_address])]
    return _is_at(provider, api_base) or _origin(api_base) in map(_origin, known)


def _is_at(provider: str, address: str) -> bool:
    url, domains = urlsplit(address), _DOMAINS.get(provider, ())
    return url.scheme == "https" and any(f".{url.hostname}".endswith(f".{it}") for it in domains)


def _origin(address: str) -> tuple[str, str | None, int | None]:
    url = urlsplit(address)
    return url.scheme, url.hostname, url.port or {"http": 80, "https": 443}.get(url.scheme)


def _addresses_in_environment(provider: str) -> list[str]:
    names = (f"{provider.upper()}_{suffix}" for suffix in ("BASE_URL", "API_BASE"))
    return [address for name in names if (address := os.environ.get(name))]
