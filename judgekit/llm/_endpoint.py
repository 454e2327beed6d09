"""One model at one address: its key, its price, and a single request to it through litellm."""

import asyncio
import json
import os
import re
import warnings
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from judgekit.llm._errors import Parameter, TransientError, classify_error, provider_message
from judgekit.llm._questions import Reply, Request
from judgekit.schema import InputError, Spend, shorten, well_formed

_SECRET_NAME = re.compile(r"key|secret|password|authorization|credential|token$|headers", re.I)
_URL_SECRETS = re.compile(r"(?<=://)[^/@\s]*@|(?<=\S)\?\S*=\S*")
_USUAL_ANSWER_TOKENS = 500
_NO_KEY = "none"
_CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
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
    options: dict[str, Any] = field(default_factory=dict, repr=False)

    def identity(self) -> dict[str, Any]:
        """All that can change an answer, beside the request. It holds no secret."""
        return {
            "model": self.model,
            "api_base": _URL_SECRETS.sub("", self._address).rstrip("/") or None,
            "temperature": 0,
            "max_answer_tokens": self.max_answer_tokens,
            "options": _without_secret_keys(self.options),
        }

    async def send(self, request: Request, sent: frozenset[Parameter]) -> Reply:
        """One try, with those of the optional parameters that are in `sent`."""
        complete = litellm().acompletion
        try:
            # litellm's time-out starts again with each byte, and a server may trickle them.
            async with asyncio.timeout(self.timeout + 5):
                response = await complete(**self._arguments(request, sent))
        except TimeoutError:
            raise TransientError(f"no reply within {self.timeout:g} seconds.") from None
        except Exception as error:
            text, body = str(error), getattr(error, "body", None)
            # Of an error that is not in OpenAI's shape, the text is only the status code.
            message = self.without_secrets(str(body) if body and "Error code: " in text else text)
            raise classify_error(error, self.model, message, sent) from None
        return self._read(response)

    def batch_body(self, request: Request, sent: frozenset[Parameter]) -> dict[str, Any]:
        """The request as a line of an OpenAI batch file holds it."""
        options = _without_secret_keys(self.options)
        body: dict[str, Any] = {"model": self.model.split("/", 1)[-1], "messages": request.messages}
        body |= options.pop("extra_body", {}) | options
        if self.max_answer_tokens:
            body["max_completion_tokens"] = self.max_answer_tokens
        return body | _optional_parameters(request, sent)

    @cached_property
    def takes_temperature(self) -> bool:
        """As far as litellm knows without asking."""
        try:
            name, provider, *_ = litellm().get_llm_provider(self.model)
            litellm().get_optional_params(name, custom_llm_provider=provider, temperature=0)
        except litellm().BadRequestError as error:
            return self._is_own_server or "temperature" not in str(error)
        return True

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
        if price := self.price or self._listed_price:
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
        named = [*os.environ.items(), *self.options.items(), ("key", self.api_key)]
        for name, value in named:
            secrets = value.values() if isinstance(value, dict) else [value]
            for secret in secrets if _SECRET_NAME.search(name) else ():
                if isinstance(secret, str) and len(secret) >= 8:
                    text = text.replace(secret.removeprefix("Bearer "), "[key]")
        return shorten(_URL_SECRETS.sub("", text), 240)

    def _arguments(self, request: Request, sent: frozenset[Parameter]) -> dict[str, Any]:
        marks_prefix = "claude" in self.model.lower() or self.model.startswith("anthropic/")
        arguments: dict[str, Any] = {
            "model": self.model,
            "messages": _with_cache_marks(request) if marks_prefix else request.messages,
            "api_base": self.api_base,
            "api_key": self.api_key,
            "max_tokens": self.max_answer_tokens,
            "timeout": self.timeout,
            "max_retries": 0,  # tenacity is the only retry layer
            **self.options,
            **_optional_parameters(request, sent),
        }
        # Given no key, litellm takes one from the environment, wherever the request goes.
        if not arguments["api_key"] and not self._may_send_key:
            arguments["api_key"] = _NO_KEY
        elif not arguments["api_key"] and self._is_own_server:
            arguments["api_key"] = os.environ.get("OPENAI_API_KEY") or _NO_KEY
        if self._is_own_server and arguments.pop("temperature", None) is not None:
            # Past litellm, which refuses by a model's name what this server may well accept.
            arguments["extra_body"] = {**self.options.get("extra_body", {}), "temperature": 0}
        return arguments

    def _read(self, response: Any) -> Reply:
        usage = getattr(response, "usage", None)
        tokens = [getattr(usage, f"{kind}_tokens", None) or 0 for kind in ("prompt", "completion")]
        details = getattr(usage, "prompt_tokens_details", None)
        cost = self.cost(*tokens) if self.price else response._hidden_params.get("response_cost")
        spend = Spend(
            requests=1,
            input_tokens=tokens[0],
            output_tokens=tokens[1],
            cached_tokens=getattr(details, "cached_tokens", None) or 0,
            cost=cost if any(tokens) else None,  # some servers report no usage
        )
        if not response.choices:
            return Reply("", None, spend)
        choice = response.choices[0]
        if getattr(choice.message, "refusal", None):
            return Reply("", "content_filter", spend)
        # litellm moves a think block out of the content. Where that was all, it holds the answer.
        thought = getattr(choice.message, "reasoning_content", None)
        text = (choice.message.content or "").strip() or thought or ""
        return Reply(well_formed(text), choice.finish_reason, spend)

    @property
    def _address(self) -> str:
        """The address given, or else the one that litellm will take from the environment."""
        provider, slash, _ = self.model.partition("/")
        providers = [provider] if slash else ["openai", "anthropic"]
        named = (address for name in providers for address in _addresses_in_environment(name))
        return self.api_base or next(named, "")

    @cached_property
    def _may_send_key(self) -> bool:
        address = self.options.get("base_url") or self.options.get("api_base") or self.api_base
        return may_send_key(self.model, address)

    @property
    def _is_own_server(self) -> bool:
        return self.model.startswith("openai/") and bool(self._address)

    @cached_property
    def _listed_price(self) -> tuple[float, float] | None:
        """From the list itself, since litellm's look-up asks some providers' servers."""
        prices = litellm().model_cost
        listed = prices.get(self.model) or prices.get(self.model.split("/", 1)[-1]) or {}
        if "input_cost_per_token" not in listed:
            return None
        return 1e6 * listed["input_cost_per_token"], 1e6 * listed.get("output_cost_per_token", 0)


def _optional_parameters(request: Request, sent: frozenset[Parameter]) -> dict[str, Any]:
    schema = {"name": request.schema_name, "strict": True, "schema": request.schema}
    values = {"temperature": 0, "response_format": {"type": "json_schema", "json_schema": schema}}
    return {name: value for name, value in values.items() if name in sent}


def _with_cache_marks(request: Request) -> list[dict[str, Any]]:
    """Anthropic caches a prefix only up to a mark. Other providers find it themselves."""
    messages: list[dict[str, Any]] = [*request.messages]
    for place, message in enumerate(messages[:2] if len(messages) > 1 else []):
        text = message["content"]
        if length := request.shared_length if place else len(text):
            rest = [{"type": "text", "text": text[length:]}] if text[length:] else []
            shared = {"type": "text", "text": text[:length], **_CACHE_MARK}
            messages[place] = message | {"content": [shared, *rest]}
    return messages


def _without_secret_keys(options: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _without_secret_keys(value) if isinstance(value, dict) else value
        for name, value in options.items()
        if not _SECRET_NAME.search(str(name))
    }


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
    scheme, host, _ = origin = _origin(api_base)
    is_own = any(f".{host}".endswith(f".{domain}") for domain in _DOMAINS.get(provider, ()))
    return (is_own and scheme == "https") or origin in map(_origin, known)


def _origin(address: str) -> tuple[str, str | None, int | None]:
    url = urlsplit(address)
    return url.scheme, url.hostname, url.port or {"http": 80, "https": 443}.get(url.scheme)


def _addresses_in_environment(provider: str) -> list[str]:
    names = (f"{provider.upper()}_{suffix}" for suffix in ("BASE_URL", "API_BASE"))
    return [address for name in names if (address := os.environ.get(name))]
