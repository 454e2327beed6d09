"""One model at one address, and a single request to it through litellm."""

import os
import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from judgekit.llm._faults import Parameter, sort_fault
from judgekit.schema import Spend, shorten

_SECRET_NAME = re.compile(r"key|secret|password|authorization|credential|token$|headers", re.I)
_URL_SECRETS = re.compile(r"(?<=://)[^/@\s]*@|(?<=\S)\?\S*=\S*")


@dataclass(frozen=True)
class Request:
    """What is asked, and the JSON Schema of the answer."""

    messages: list[dict[str, str]]
    schema_name: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class Reply:
    text: str
    finish_reason: str | None
    spend: Spend


@dataclass(frozen=True)
class Endpoint:
    model: str
    api_base: str | None = None
    api_key: str | None = field(default=None, repr=False)
    max_answer_tokens: int | None = None
    timeout: float = 180
    options: dict[str, Any] = field(default_factory=dict, repr=False)

    def identity(self) -> dict[str, Any]:
        """All that can change an answer, beside the request. It holds no secret."""
        return {
            "model": self.model,
            "api_base": _URL_SECRETS.sub("", self._address()).rstrip("/") or None,
            "temperature": 0,
            "max_answer_tokens": self.max_answer_tokens,
            "options": {k: v for k, v in self.options.items() if not _SECRET_NAME.search(k)},
        }

    async def send(self, request: Request, sent: set[Parameter]) -> Reply:
        """One try, with those of the optional parameters that are in `sent`."""
        litellm = _litellm()
        try:
            response = await litellm.acompletion(**self._arguments(request, sent))
        except Exception as error:
            raise sort_fault(error, self.model, self._without_secrets(error), sent) from None
        return _read(response)

    def _arguments(self, request: Request, sent: set[Parameter]) -> dict[str, Any]:
        arguments: dict[str, Any] = {
            "model": self.model,
            "messages": request.messages,
            "api_base": self.api_base,
            "api_key": self.api_key,
            "max_tokens": self.max_answer_tokens,
            "timeout": self.timeout,
            "max_retries": 0,  # tenacity is the only retry layer
            **self.options,
        }
        own_server = self.model.startswith("openai/") and bool(self._address())
        if own_server and not self.api_key:
            arguments["api_key"] = os.environ.get("OPENAI_API_KEY") or "none"
        if "temperature" in sent and own_server:
            # Past litellm, which refuses by a model's name what this server may well accept.
            arguments["extra_body"] = {**self.options.get("extra_body", {}), "temperature": 0}
        elif "temperature" in sent:
            arguments["temperature"] = 0
        if "response_format" in sent:
            schema = {"name": request.schema_name, "strict": True, "schema": request.schema}
            arguments["response_format"] = {"type": "json_schema", "json_schema": schema}
        return arguments

    def _address(self) -> str:
        """The address given, or else the one that litellm will take from the environment."""
        provider, slash, _ = self.model.partition("/")
        providers = [provider.upper()] if slash else ["OPENAI", "ANTHROPIC"]
        names = [f"{name}_{suffix}" for name in providers for suffix in ("BASE_URL", "API_BASE")]
        return self.api_base or next(filter(None, map(os.environ.get, names)), "")

    def _without_secrets(self, error: Exception) -> str:
        """An error's text. Some servers repeat in it the key that they were sent."""
        text = re.sub(r"^(litellm\.\w+: |\w+Error: |\w+Exception - )+", "", str(error))
        named = [*os.environ.items(), *self.options.items(), ("key", self.api_key)]
        for name, secret in named:
            if isinstance(secret, str) and len(secret) >= 8 and _SECRET_NAME.search(name):
                text = text.replace(secret, "[key]")
        return shorten(_URL_SECRETS.sub("", text), 240)


@cache
def _litellm() -> Any:
    """litellm, kept from downloading lists and from loading a stray .env file."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    import litellm

    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    return litellm


def _read(response: Any) -> Reply:
    usage = getattr(response, "usage", None)
    spend = Spend(
        requests=1,
        input_tokens=getattr(usage, "prompt_tokens", None) or 0,
        output_tokens=getattr(usage, "completion_tokens", None) or 0,
        cost=response._hidden_params.get("response_cost"),
    )
    if not response.choices:
        return Reply("", None, spend)
    choice = response.choices[0]
    # litellm moves a think block out of the content. Where that was all, it holds the answer.
    thought = getattr(choice.message, "reasoning_content", None)
    text = (choice.message.content or "").strip() or thought or ""
    return Reply(text.encode(errors="replace").decode(), choice.finish_reason, spend)
