"""Classify a provider's errors by what can be done about them."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Literal, get_args

from judgekit.schema import JudgeError, ProviderError

Parameter = Literal["temperature", "response_format"]
PARAMETERS: frozenset[Parameter] = frozenset(get_args(Parameter))
_LONGEST_PAUSE = 900
_USUAL_KEYS = {"anthropic", "azure", "deepseek", "gemini", "groq", "mistral", "openrouter", "xai"}


class ContextOverflowError(JudgeError):
    """The request is longer than the model's context."""


class UnusableReplyError(JudgeError):
    """The model replied, and asking the same again would not help."""


@dataclass
class RefusedParameterError(Exception):
    """The model does not take this parameter, and may answer without it."""

    parameter: Parameter


@dataclass
class TransientError(Exception):
    """An error that may be gone on the next try."""

    cause: str
    retry_after: float | None = None
    rate_limited: bool = False
    unreachable: bool = False


class InvalidAnswerError(Exception):
    """The reply holds no usable answer. The message tells the model what to fix."""


# litellm has no types for these errors, so they are recognised by their wording.
def _any_of(*wordings: str) -> re.Pattern[str]:
    return re.compile("|".join(wordings), re.I)


NO_QUOTA = _any_of(
    r"insufficient[_ ](quota|balance|credits)|billing.hard.limit",  # OpenAI and its likes
    r"credit balance is too low|reached your specified .{0,12}API usage limits",  # Anthropic
    r"budget has been exceeded",  # litellm's proxy
)
_DAILY_LIMIT = _any_of(r"per[ _-]?day")
_NO_KEY = _any_of(r"api[_ -]?key|credentials")
_NO_MODEL = _any_of(
    r"provider not provided|model_not_found|(unknown|invalid|no such) model",
    r"model\b.{0,80}(not found|not exist)|not a valid model",
)
_FLAGGED = _any_of(r"input was flagged")  # OpenRouter's 403 for one request
_OVERFLOW = _any_of(
    r"context.{0,12}(length|window|size|limit)|(prompt|input|request) (is )?too (long|large)",
    r"too many (input )?tokens|exceeds the maximum number of tokens",
    r"than the maximum model length|max_tokens must be at least 1, got -",  # vLLM
    r"`inputs` (tokens|must have less than)",  # Hugging Face TGI
)
_NEVER_FITS = _any_of(r"request too large")
"""One request that alone exceeds the limit on tokens a minute."""
_REJECTED = _any_of(r"schema conversion failed")  # llama.cpp's 500 for a bad request
_SCHEMA = _any_of(r"response.?format|schema|structured output|json mode|grammar")

_WRAPPING = re.compile(r"^(litellm\.\w+: |\w+Error: |(\w+Exception )?\w+(Exception|Error) - )+")
_MESSAGE = re.compile(r'"(?:message|error)":\s*("(?:[^"\\]|\\.)+")')
_PAUSE = re.compile(r"(?:try again in|retry in|retry after|retryDelay\W+) ?([\d.hms ]+)", re.I)
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def classify_error(
    error: Exception, model: str, message: str, sent: frozenset[Parameter]
) -> Exception:
    """The error to raise in place of litellm's. `message` is its text, without any key."""
    status = getattr(error, "status_code", None)
    detail = f"{error} {getattr(error, 'body', None) or ''}"
    rejected = status in (400, 422) or (status == 500 and _REJECTED.search(detail))
    if status == 413 or (status == 429 and _NEVER_FITS.search(detail)):
        return overflow(model, message)
    if hint := _account_problem(error, detail, model, message):
        return ProviderError(f"{hint} ({message})")
    suspects = sent if rejected else frozenset()
    if status != 429 and (fixable := fixable_error(detail, model, message, suspects)):
        return fixable
    if status in (404, 405) or (rejected and _NO_MODEL.search(detail)):
        ending = ", which usually ends in /v1" if model.startswith("openai/") else ""
        return ProviderError(
            f'The model "{model}" was not found. Name it as litellm does, provider first '
            f"(openai/gpt-4o), and check the address (--api-base){ending}. ({message})"
        )
    if status is None or (status < 500 and status not in (408, 409, 425, 429)):
        return JudgeError(f"{model} rejected the request: {message}")
    pause = _pause_asked(getattr(error, "litellm_response_headers", None) or {}, detail)
    if pause and pause > _LONGEST_PAUSE:
        return ProviderError(
            f"{model} asks for a pause of {pause / 60:.0f} minutes. Run again then. ({message})"
        )
    return TransientError(message, pause, status == 429, unreachable=_is_unreachable(error))


def _account_problem(error: Exception, detail: str, model: str, message: str) -> str | None:
    """What is wrong with the user's account, and how to fix it."""
    status = getattr(error, "status_code", None)
    if status == 402 or NO_QUOTA.search(detail):
        return f"The quota for {model} is used up. Raise it, and run again."
    if status == 429 and _DAILY_LIMIT.search(detail):
        return f"The day's quota for {model} is used up. Raise it, or run again tomorrow."
    if status == 401 or (status in (None, 400, 403, 500) and _is_about_key(error, message)):
        provider = model.partition("/")[0]
        name = f"{provider.upper() if provider in _USUAL_KEYS else 'OPENAI'}_API_KEY"
        return (
            f"The key for {model} is missing or was refused. Set the provider's key, such as "
            f"{name}. A server that you name with --api-base is not sent that key: name the "
            "variable that holds its own with --api-key-env or --second-api-key-env (api_key=)."
        )
    if status == 403 and not _FLAGGED.search(detail):
        return (
            f"Access to {model} was refused. "
            "Check the key (--api-key-env), and that it may use this model."
        )
    return None


def fixable_error(
    detail: str, model: str, message: str, sent: frozenset[Parameter]
) -> ContextOverflowError | RefusedParameterError | None:
    """The error, if it is one that a changed request avoids."""
    if _OVERFLOW.search(detail):
        return overflow(model, message)
    if "temperature" in sent and "temperature" in detail.lower():
        return RefusedParameterError("temperature")
    if "response_format" in sent and _SCHEMA.search(detail):
        return RefusedParameterError("response_format")
    return None


def overflow(model: str, message: str) -> ContextOverflowError:
    return ContextOverflowError(
        f"The request is too long for {model}. Lower max_request_tokens "
        f"(--max-request-tokens), or give the model more context. ({message})"
    )


def _is_about_key(error: Exception, message: str) -> bool:
    """A key that litellm itself misses, or that Google refuses, does not arrive as a 401."""
    from_server = getattr(error, "litellm_response_headers", None) is not None
    is_outage = from_server and getattr(error, "status_code", None) == 500
    return not is_outage and bool(_NO_KEY.search(message))


def _is_unreachable(error: BaseException | None) -> bool:
    while error and type(error).__name__ not in ("ConnectError", "ClientConnectorError"):
        error = error.__cause__ or error.__context__
    return error is not None


def provider_message(error: str) -> str:
    """The provider's own sentence, without litellm's labels or the JSON around it.

    >>> provider_message('AnthropicError - {"error": {"message": "Overloaded"}, "id": "req_1"}')
    'Overloaded'
    """
    if found := _MESSAGE.search(error):
        with suppress(ValueError):
            return str(json.loads(found[1]))
    return _WRAPPING.sub("", error)


def _pause_asked(headers: Mapping[str, str], error: str) -> float | None:
    """In seconds: from the headers, or else from the text, which is all that Gemini gives.

    >>> _pause_asked({}, "Rate limit reached. Please try again in 1m30.5s.")
    90.5
    """
    for name, unit in (("retry-after-ms", "ms"), ("retry-after", "s")):
        with suppress(ValueError):
            return max(0.0, float(headers.get(name, "")) * _SECONDS_IN[unit])
    with suppress(ValueError):
        date = parsedate_to_datetime(headers.get("retry-after", ""))
        return max(0.0, date.timestamp() - time.time())
    found = _PAUSE.search(error)
    parts = re.findall(r"(\d+(?:\.\d+)?) ?(ms|[hms])", found[1].lower()) if found else []
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in parts) or None
