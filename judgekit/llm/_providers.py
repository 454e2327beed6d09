"""What one provider or model needs that the others do not. Nothing here calls litellm."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from judgekit.llm._options import Options
from judgekit.llm._questions import Request

_RETIREMENT_NOTICE_DAYS = 180
_TAKE_OPENAI_BATCHES = frozenset(
    "openai azure gemini groq mistral together_ai dashscope hosted_vllm".split()
)
_RUN_BY_THE_USER = frozenset("ollama hosted_vllm lm_studio llamafile".split())
# Their servers can be left to say whether a model takes `reasoning_effort`.
_OPENAI_LIKE = frozenset("openai azure openrouter hosted_vllm dashscope".split())


@dataclass(frozen=True)
class ModelFacts:
    """What a model's name and litellm's list say about it."""

    model: str
    models: Mapping[str, Mapping[str, Any]]
    """litellm's list. Its own look-up asks some providers' servers."""

    @property
    def listed(self) -> Mapping[str, Any]:
        route, _, name = self.model.partition("/")
        # A hosted model of the same name says nothing of its price or its retirement.
        is_own = route.removesuffix("_chat") in _RUN_BY_THE_USER
        return self.models.get(self.model) or ({} if is_own else self.models.get(name, {}))

    @property
    def provider(self) -> str:
        route, slash, _ = self.model.partition("/")
        usual = "anthropic" if self._is_claude else "openai"
        return route.removesuffix("_chat") if slash else self.listed.get("litellm_provider", usual)

    @property
    def price(self) -> tuple[float, float] | None:
        """Dollars for a million tokens in, and out."""
        if (price_in := self.listed.get("input_cost_per_token")) is None:
            return None
        return 1e6 * price_in, 1e6 * self.listed.get("output_cost_per_token", 0)

    @property
    def takes_openai_batches(self) -> bool:
        return self.provider in _TAKE_OPENAI_BATCHES

    @property
    def takes_schema_in_batches(self) -> bool:
        """Gemini rejects the whole file if a line has a response schema."""
        return self.provider != "gemini"

    @property
    def is_run_by_the_user(self) -> bool:
        return self.provider in _RUN_BY_THE_USER

    def retirement(self, today: date) -> str | None:
        """A warning, if the model is retired or soon will be."""
        try:
            day = date.fromisoformat(self.listed.get("deprecation_date", ""))
        except ValueError:
            return None
        if (day - today).days > _RETIREMENT_NOTICE_DAYS:
            return None
        tense = "was retired" if day <= today else "will be retired"
        return (
            f"{self.model} {tense} on {day}, according to litellm's list. "
            "Choose a current model: another judge needs a new calibration and baseline."
        )

    def ignores_temperature(self, options: Options) -> bool:
        """It accepts the parameter, and samples as it likes."""
        if self.provider != "deepseek":
            return self._of_its_maker.get("supports_sampling_params") is False
        # DeepSeek ignores it while it thinks, which all but its chat model do by default.
        given = {**(options.get("extra_body") or {}), **options}
        if isinstance(thinking := given.get("thinking"), dict):
            return thinking.get("type") != "disabled"
        effort = given.get("reasoning_effort")
        return effort != "none" if effort else not self.model.endswith("deepseek-chat")

    def answer_limit(self, tokens: int | None, options: Options) -> Options:
        """The limit on an answer's length, under the name that the provider takes."""
        if {"max_tokens", "max_completion_tokens"} & options.keys():
            return {}
        if self.provider == "bedrock" and not tokens:
            # Bedrock holds the model's whole maximum against the quota, unless it is given less.
            wanted = 32_000 if {"thinking", "reasoning_effort"} & options.keys() else 8192
            tokens = min(wanted, self.listed.get("max_output_tokens") or 4096)
        # An Azure deployment's name does not tell whether it reasons, and so refuses `max_tokens`.
        version = str(options.get("api_version") or os.environ.get("AZURE_API_VERSION") or "latest")
        is_renamed = self.provider == "azure" and version >= "2024-09"
        return {"max_completion_tokens" if is_renamed else "max_tokens": tokens} if tokens else {}

    def schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        """For a Claude model that it does not list, litellm breaks each `$ref`."""
        return dict(_inlined(schema, schema.get("$defs", {}))) if self._is_claude else schema

    def arguments(self, request: Request, options: Options, context_tokens: int) -> Options:
        """The messages and the options for litellm, with what this provider needs beside them."""
        needed: Options = {"messages": request.messages}
        body: Options = {}
        if self._is_claude:
            needed["messages"] = _marked(request, cache_control={"type": "ephemeral"})
        elif self._caches_at_breakpoints:
            needed["messages"] = _marked(request, prompt_cache_breakpoint={"mode": "explicit"})
            # Or the rest of each request, which no other shares, is written at a higher price.
            body["prompt_cache_options"] = {"mode": "explicit"}
        if self.provider == "ollama":
            # By default it has a small context, and drops without a word what does not fit.
            needed["num_ctx"] = context_tokens
            body |= {"truncate": False, "shift": False}
        if self.provider in _OPENAI_LIKE and "reasoning_effort" in options:
            needed["allowed_openai_params"] = ["reasoning_effort"]
        body = {k: v for k, v in body.items() if k not in options} | (
            options.get("extra_body") or {}
        )
        return needed | options | ({"extra_body": body} if body else {})

    @property
    def _is_claude(self) -> bool:
        return "claude" in self.model.lower() or self.model.startswith("anthropic/")

    @property
    def _caches_at_breakpoints(self) -> bool:
        listed = self._of_its_maker if self.provider in ("openai", "openrouter") else {}
        return bool(listed.get("supports_prompt_cache_breakpoint"))

    @property
    def _of_its_maker(self) -> Mapping[str, Any]:
        """A reseller's entry leaves out much of what the maker's says."""
        return {**self.models.get(self.model.rpartition("/")[2], {}), **self.listed}


def _inlined(value: Any, definitions: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return [_inlined(item, definitions) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(reference := value.get("$ref"), str):
        return _inlined(definitions[reference.rpartition("/")[2]], definitions)
    return {name: _inlined(item, definitions) for name, item in value.items() if name != "$defs"}


def _marked(request: Request, **mark: Any) -> list[dict[str, Any]]:
    """For a model that caches a prefix only up to a mark. Others find it themselves."""
    messages: list[dict[str, Any]] = [*request.messages]
    for place, message in enumerate(messages[:2] if len(messages) > 1 else []):
        text = message["content"]
        if length := request.shared_length if place else len(text):
            rest = [{"type": "text", "text": text[length:]}] if text[length:] else []
            shared = {"type": "text", "text": text[:length], **mark}
            messages[place] = message | {"content": [shared, *rest]}
    return messages
