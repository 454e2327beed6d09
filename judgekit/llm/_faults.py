"""Sort a provider's errors by what can be done about them."""

from dataclasses import dataclass
from typing import Literal, get_args

from judgekit.llm import _wordings as says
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
    rejected = status in (400, 422) or (status == 500 and says.REJECTED.search(detail))
    if status == 413 or (status == 429 and says.NEVER_FITS.search(detail)):
        return overflow(model, said)
    if cure := _account_fault(error, detail, model, said):
        return ProviderError(f"{cure} ({said})")
    suspects = sent if rejected else frozenset()
    if status != 429 and (mendable := mendable_fault(detail, model, said, suspects)):
        return mendable
    if status in (404, 405) or (rejected and says.NO_MODEL.search(detail)):
        ending = ", which usually ends in /v1" if model.startswith("openai/") else ""
        return ProviderError(
            f'The model "{model}" was not found. Name it as litellm does, provider first '
            f"(openai/gpt-4o), and check the address (--api-base){ending}. ({said})"
        )
    if status is None or (status < 500 and status not in (408, 409, 425, 429)):
        return JudgeError(f"{model} rejected the request: {said}")
    pause = says.pause_asked(getattr(error, "litellm_response_headers", None) or {}, detail)
    if pause and pause > _LONGEST_PAUSE:
        return ProviderError(
            f"{model} asks for a pause of {pause / 60:.0f} minutes. Run again then. ({said})"
        )
    return PassingError(said, pause, status == 429, unreachable=_is_unreachable(error))


def _account_fault(error: Exception, detail: str, model: str, said: str) -> str | None:
    """What is wrong with the user's account, and its cure."""
    status = getattr(error, "status_code", None)
    if status == 402 or says.NO_QUOTA.search(detail):
        return f"The quota for {model} is used up. Raise it, and run again."
    if status == 429 and says.DAILY_LIMIT.search(detail):
        return f"The day's quota for {model} is used up. Raise it, or run again tomorrow."
    if status == 401 or (status in (None, 400, 403, 500) and _is_about_key(error, said)):
        provider = model.partition("/")[0]
        name = f"{provider.upper() if provider in _USUAL_KEYS else 'OPENAI'}_API_KEY"
        return (
            f"The key for {model} is missing or was refused. Set the provider's key, such as "
            f"{name}. A server that you name with --api-base is not sent that key: name the "
            "variable that holds its own with --api-key-env or --second-api-key-env (api_key=)."
        )
    if status == 403 and not says.FLAGGED.search(detail):
        return (
            f"Access to {model} was refused. "
            "Check the key (--api-key-env), and that it may use this model."
        )
    return None


def mendable_fault(
    detail: str, model: str, said: str, sent: frozenset[Parameter]
) -> ContextOverflowError | RefusedParameterError | None:
    """The fault, if it is one that a changed request avoids."""
    if says.OVERFLOW.search(detail):
        return overflow(model, said)
    if "temperature" in sent and "temperature" in detail.lower():
        return RefusedParameterError("temperature")
    if "response_format" in sent and says.SCHEMA.search(detail):
        return RefusedParameterError("response_format")
    return None


def overflow(model: str, said: str) -> ContextOverflowError:
    return ContextOverflowError(
        f"The request is too long for {model}. Lower max_request_tokens "
        f"(--max-request-tokens), or give the model more context. ({said})"
    )


def _is_about_key(error: Exception, said: str) -> bool:
    """A key that litellm itself misses, or that Google refuses, does not arrive as a 401."""
    from_server = getattr(error, "litellm_response_headers", None) is not None
    is_outage = from_server and getattr(error, "status_code", None) == 500
    return not is_outage and bool(says.NO_KEY.search(said))


def _is_unreachable(error: BaseException | None) -> bool:
    while error and type(error).__name__ not in ("ConnectError", "ClientConnectorError"):
        error = error.__cause__ or error.__context__
    return error is not None
