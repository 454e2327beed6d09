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

Parameter = Literal["temperature", "response_format", "json_object", "max_tokens"]
"""What a request can do without. `json_object` takes the place of the schema in `response_format`,
and `max_completion_tokens` that of `max_tokens`."""
PARAMETERS: frozenset[Parameter] = frozenset(get_args(Parameter))
_LONGEST_PAUSE = 900
_USUAL_KEYS = "anthropic azure dashscope deepseek gemini groq mistral openrouter xai".split()


class ContextOverflowError(JudgeError):
    """The request is longer than the model's context."""


class UnusableReplyError(JudgeError):
    """The model replied, and asking the same again would not help."""


@dataclass
class RefusedParameterError(Exception):
    """The error names a parameter. Only an answer without it shows that it was the cause."""

    leave_out: frozenset[Parameter]


@dataclass
class TransientError(Exception):
    """An error that may be gone on the next try."""

    cause: str
    retry_after: float | None = None
    rate_limited: bool = False
    unreachable: bool = False
    overloaded: bool = False
    timed_out: bool = False
    may_be_billed: bool = False
    among_others: bool = False
    """It was turned away while others were being served, and fewer will now be sent at once."""


class InvalidAnswerError(Exception):
    """The reply holds no usable answer. The message tells the model what to fix."""


# litellm has no types for these errors, so they are recognised by their wording.
def _any_of(*wordings: str) -> re.Pattern[str]:
    return re.compile("|".join(wordings), re.I)


NO_QUOTA = _any_of(
    r"insufficient[_ ](quota|balance|credits)|billing.hard.limit",  # OpenAI and its likes
    r"credit balance is too low|reached your .{0,22}API usage limits",  # Anthropic
    r"enforced_spend_limit_reached",
    r"\bArrearage\b|account is in good standing|free allocated quota",  # DashScope
    r"budget has been exceeded|budget limit exceeded",  # litellm's proxy, OpenRouter
)
_DAILY_LIMIT = _any_of(r"per[ _-]?day")
_NO_KEY = _any_of(r"api[_ -]?key|credentials")
NO_MODEL = _any_of(
    r"provider not provided|model_not_found|(unknown|invalid|no such) model",
    r"model\b.{0,80}(not found|not exist)|not a valid model",
)
_BLOCKED = _any_of(r"input was flagged|request blocked|guardrail(?!.budget)")  # OpenRouter
_DASHSCOPE = _any_of(r"dashscope|aliyun|alibabacloud|allocated quota exceeded")
_OVERFLOW = _any_of(
    r"context.{0,12}(length|window|size|limit)|(prompt|input|request) (is )?too (long|large)",
    r"too many (input )?tokens|exceeds the maximum number of tokens",
    r"than the maximum model length|max_tokens must be at least 1, got -",  # vLLM
    r"`inputs` (tokens|must have less than)",  # Hugging Face TGI
    r"range of input length",  # DashScope
)
_NEVER_FITS = _any_of(r"request too large")
"""One request that alone exceeds the limit on tokens a minute."""
_REJECTED = _any_of(r"schema conversion failed")  # llama.cpp's 500 for a bad request
_SCHEMA = _any_of(r"response.?format|schema|structured output|json.(mode|object)|grammar")
_RENAMED_LIMIT = _any_of(r"use \W*max_completion_tokens")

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
    pause = _pause_asked(getattr(error, "litellm_response_headers", None) or {}, detail)
    if status == 413 or (status == 429 and _NEVER_FITS.search(detail)):
        return overflow(model, message)
    if status == 403 and _BLOCKED.search(detail) and not NO_QUOTA.search(message):
        return JudgeError(f"{model} rejected the request: {message}")
    if _is_rate_limit_in_other_words(status, detail, pause):
        status = 429
    elif hint := _account_problem(error, detail, model, message):
        return ProviderError(f"{hint} ({message})")
    suspects = sent if rejected else frozenset()
    if status != 429 and (fixable := fixable_error(detail, model, message, suspects)):
        return fixable
    if type(error).__name__ == "UnsupportedParamsError":
        return ProviderError(f"{model} does not take one of its options (--option). ({message})")
    if status in (404, 405) or (rejected and NO_MODEL.search(detail)):
        ending = ", which usually ends in /v1" if model.startswith("openai/") else ""
        return ProviderError(
            f'The model "{model}" was not found. Name it as litellm does, provider first '
            f"(openai/gpt-6-sol), and check the address (--api-base){ending}. ({message})"
        )
    if status is None or status < 400 or is_final(status):
        return JudgeError(f"{model} rejected the request: {message}")
    if pause and pause > _LONGEST_PAUSE:
        return ProviderError(
            f"{model} asks for a pause of {pause / 60:.0f} minutes. Run again then. ({message})"
        )
    unreachable, timed_out = _is_unreachable(error), status in (408, 504, 524)
    hung_up = status == 500 and not unreachable and not _is_from_server(error)
    return TransientError(
        message,
        pause,
        rate_limited=status == 429,
        unreachable=unreachable,
        overloaded=status in (429, 503, 529),
        timed_out=timed_out,
        may_be_billed=timed_out or hung_up,
    )


def is_final(status: int) -> bool:
    """The same request would get the same error."""
    return 400 <= status < 500 and status not in (408, 409, 425, 429)


def _is_rate_limit_in_other_words(status: int | None, detail: str, pause: float | None) -> bool:
    if status == 402:  # OpenRouter, while the requests in flight hold all the credit
        return pause is not None or "in_flight_budget" in detail
    # DashScope words its limit on tokens a minute as OpenAI words a used-up quota.
    is_dashscope = status == 429 and _DASHSCOPE.search(detail)
    return bool(is_dashscope and not NO_QUOTA.search(detail.replace("insufficient_quota", "")))


def _account_problem(error: Exception, detail: str, model: str, message: str) -> str | None:
    """What is wrong with the user's account, and how to fix it."""
    status = getattr(error, "status_code", None)
    if status == 402 or NO_QUOTA.search(detail):
        return f"The quota for {model} is used up. Raise it, and run again."
    if status == 429 and _DAILY_LIMIT.search(detail):
        return f"The day's quota for {model} is used up. Raise it, or run again tomorrow."
    if "credentials encoded in URL" in detail:
        return (
            f"The address of {model} holds a password, which litellm cannot send. Send it as a "
            "header: --option 'extra_headers.Authorization=Basic ${MY_LOGIN}'."
        )
    if status == 401 or (status in (None, 400, 403, 500) and _is_about_key(error, message)):
        provider = model.partition("/")[0]
        name = f"{provider.upper() if provider in _USUAL_KEYS else 'OPENAI'}_API_KEY"
        return (
            f"The key for {model} is missing or was refused. Set the provider's key, such as "
            f"{name}. A server that you name with --api-base is not sent that key: name the "
            "variable that holds its own with --api-key-env or --second-api-key-env (api_key=)."
        )
    if status == 403:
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
    left_out, names_temperature = PARAMETERS - sent, "temperature" in detail.lower()
    if "max_tokens" in sent and _RENAMED_LIMIT.search(detail):
        return RefusedParameterError(left_out | {"max_tokens"})
    if "temperature" in sent and names_temperature:
        return RefusedParameterError(left_out | {"temperature"})
    form: Parameter = "response_format" if "response_format" in sent else "json_object"
    if form in sent and _SCHEMA.search(detail):
        # An error that names the temperature though none was sent only repeats the trace.
        cleared = {"temperature"} if names_temperature else set()
        return RefusedParameterError((left_out - cleared) | {form})
    return None


def overflow(model: str, message: str) -> ContextOverflowError:
    return ContextOverflowError(
        f"The request is too long for {model}. Lower max_request_tokens "
        f"(--max-request-tokens), or give the model more context. ({message})"
    )


def _is_about_key(error: Exception, message: str) -> bool:
    """A key that litellm itself misses, or that Google refuses, does not arrive as a 401."""
    is_outage = _is_from_server(error) and getattr(error, "status_code", None) == 500
    return not is_outage and bool(_NO_KEY.search(message))


def _is_from_server(error: Exception) -> bool:
    return getattr(error, "litellm_response_headers", None) is not None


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
