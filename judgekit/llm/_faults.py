"""Sort a provider's errors by what can be done about them."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Literal, get_args

from judgekit.schema import JudgeError, ProviderError

Parameter = Literal["temperature", "response_format"]
PARAMETERS: frozenset[Parameter] = frozenset(get_args(Parameter))
_LONGEST_PAUSE = 900

# litellm has no types for these, and providers give them various status codes.
_NO_QUOTA = re.compile(r"insufficient[_ ](quota|balance|credits)|credit balance is too low", re.I)
_NO_KEY = re.compile(r"api[_ -]?key|credentials", re.I)
_NO_MODEL = re.compile(
    r"provider not provided|model_not_found|(unknown|invalid|no such) model"
    r"|model\b.{0,80}(not found|not exist)|not a valid model",
    re.I,
)
_OVERFLOW = re.compile(
    r"context.{0,12}(length|window|size|limit)|(prompt|input|request) (is )?too (long|large)"
    r"|too many (input )?tokens|exceeds the maximum number of tokens",
    re.I,
)
# One request that alone exceeds the limit on tokens a minute.
_NEVER_FITS = re.compile(r"request too large", re.I)
_SCHEMA = re.compile(r"response.?format|json.?schema|structured output|grammar", re.I)


class ContextOverflowError(JudgeError):
    """The request is longer than the model's context."""


class UnusableReplyError(JudgeError):
    """The model replied, and asking the same again would not help."""


@dataclass
class RefusedParameterError(Exception):
    """The model does not take this parameter, and may answer without it."""

    parameter: Parameter


@dataclass
class PassingError(Exception):
    """A fault that may be gone on the next try."""

    cause: str
    retry_after: float | None = None
    rate_limited: bool = False
    unreachable: bool = False


def sort_fault(error: Exception, model: str, said: str, sent: frozenset[Parameter]) -> Exception:
    """The error to raise in place of litellm's. `said` is its text, without any key."""
    status = getattr(error, "status_code", None)
    detail = f"{error} {getattr(error, 'body', None) or ''}"
    rejected = status in (400, 413, 422)
    if status == 402 or _NO_QUOTA.search(detail):
        return ProviderError(f"The quota for {model} is used up. Raise it, and run again. ({said})")
    if status in (401, 403) or (status in (None, 400, 500) and _is_about_key(error, said)):
        return ProviderError(
            f"The key for {model} is missing or was refused. Set the provider's key, "
            f"such as OPENAI_API_KEY. ({said})"
        )
    if status == 413 or (status == 429 and _NEVER_FITS.search(detail)):
        return _overflow(model, said)
    if status != 429 and (
        mendable := mendable_fault(detail, model, said, sent if rejected else frozenset())
    ):
        return mendable
    if status in (404, 405) or (rejected and _NO_MODEL.search(detail)):
        return ProviderError(
            f'The model "{model}" was not found. Name it as litellm does, provider first '
            f"(openai/gpt-4o), and check the address (--api-base). ({said})"
        )
    if status is None or (status < 500 and status not in (408, 409, 425, 429)):
        return JudgeError(f"{model} rejected the request: {said}")
    pause = _retry_after(error)
    if pause and pause > _LONGEST_PAUSE:
        return ProviderError(
            f"{model} asks for a pause of {pause / 60:.0f} minutes. Run again then."
        )
    return PassingError(said, pause, status == 429, unreachable=_is_unreachable(error))


def mendable_fault(
    detail: str, model: str, said: str, sent: frozenset[Parameter]
) -> ContextOverflowError | RefusedParameterError | None:
    """The fault, if it is one that a changed request avoids."""
    if _OVERFLOW.search(detail):
        return _overflow(model, said)
    if "temperature" in sent and "temperature" in detail.lower():
        return RefusedParameterError("temperature")
    if "response_format" in sent and _SCHEMA.search(detail):
        return RefusedParameterError("response_format")
    return None


def _overflow(model: str, said: str) -> ContextOverflowError:
    return ContextOverflowError(
        f"The request is too long for {model}. Lower max_request_tokens "
        f"(--max-request-tokens), or give the model more context. ({said})"
    )


def _is_about_key(error: Exception, said: str) -> bool:
    """A key that litellm itself misses, or that Google refuses, does not arrive as a 401."""
    from_server = getattr(error, "litellm_response_headers", None) is not None
    is_outage = from_server and getattr(error, "status_code", None) == 500
    return not is_outage and bool(_NO_KEY.search(said))


def _is_unreachable(error: BaseException | None) -> bool:
    while error and type(error).__name__ not in ("ConnectError", "ClientConnectorError"):
        error = error.__cause__ or error.__context__
    return error is not None


def _retry_after(error: Exception) -> float | None:
    """The Retry-After header in seconds, whether it was given so or as a date."""
    headers = getattr(error, "litellm_response_headers", None) or {}
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
