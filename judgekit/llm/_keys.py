"""Decide whether a provider's key, which litellm takes from the environment, may be sent."""

import os
from urllib.parse import urlsplit

from judgekit.llm._litellm import litellm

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


def addresses_in_environment(provider: str) -> list[str]:
    names = (f"{provider.upper()}_{suffix}" for suffix in ("BASE_URL", "API_BASE"))
    return [address for name in names if (address := os.environ.get(name))]


def may_send_key(model: str, api_base: str | None) -> bool:
    """Only to the provider's own address, or to the one in its own environment variable."""
    try:
        _, route, own_key, usual_address = litellm().get_llm_provider(model)
    except litellm().BadRequestError:
        return False
    provider = route.removesuffix("_chat")
    if route in litellm().openai_compatible_providers and not own_key and route not in _DOMAINS:
        return False  # litellm would fall back on OpenAI's key
    if not api_base:
        return True
    known = [*addresses_in_environment(provider), *filter(None, [usual_address])]
    scheme, host, _ = origin = _origin(api_base)
    is_own = any(f".{host}".endswith(f".{domain}") for domain in _DOMAINS.get(provider, ()))
    return (is_own and scheme == "https") or origin in map(_origin, known)


def _origin(address: str) -> tuple[str, str | None, int | None]:
    url = urlsplit(address)
    return url.scheme, url.hostname, url.port or {"http": 80, "https": 443}.get(url.scheme)
