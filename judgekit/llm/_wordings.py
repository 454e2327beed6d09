"""Read what providers say in their errors, for which litellm has no types."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime


def _any_of(*wordings: str) -> re.Pattern[str]:
    return re.compile("|".join(wordings), re.I)


NO_QUOTA = _any_of(
    r"insufficient[_ ](quota|balance|credits)|billing.hard.limit",  # OpenAI and its likes
    r"credit balance is too low|reached your specified .{0,12}API usage limits",  # Anthropic
    r"budget has been exceeded",  # litellm's proxy
)
DAILY_LIMIT = _any_of(r"per[ _-]?day")
NO_KEY = _any_of(r"api[_ -]?key|credentials")
NO_MODEL = _any_of(
    r"provider not provided|model_not_found|(unknown|invalid|no such) model",
    r"model\b.{0,80}(not found|not exist)|not a valid model",
)
FLAGGED = _any_of(r"input was flagged")  # OpenRouter's 403 for one request
OVERFLOW = _any_of(
    r"context.{0,12}(length|window|size|limit)|(prompt|input|request) (is )?too (long|large)",
    r"too many (input )?tokens|exceeds the maximum number of tokens",
    r"than the maximum model length|max_tokens must be at least 1, got -",  # vLLM
    r"`inputs` (tokens|must have less than)",  # Hugging Face TGI
)
NEVER_FITS = _any_of(r"request too large")
"""One request that alone exceeds the limit on tokens a minute."""
REJECTED = _any_of(r"schema conversion failed")  # llama.cpp's 500 for a bad request
SCHEMA = _any_of(r"response.?format|schema|structured output|json mode|grammar")

_WRAPPING = re.compile(r"^(litellm\.\w+: |\w+Error: |(\w+Exception )?\w+(Exception|Error) - )+")
_MESSAGE = re.compile(r'"(?:message|error)":\s*("(?:[^"\\]|\\.)+")')
_PAUSE = re.compile(r"(?:try again in|retry in|retry after|retryDelay\W+) ?([\d.hms ]+)", re.I)
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def gist(error: str) -> str:
    """The provider's own sentence, without litellm's labels or the JSON around it.

    >>> gist('AnthropicError - {"error": {"message": "Overloaded"}, "request_id": "req_1"}')
    'Overloaded'
    """
    if message := _MESSAGE.search(error):
        with suppress(ValueError):
            return str(json.loads(message[1])).encode(errors="replace").decode()
    return _WRAPPING.sub("", error)


def pause_asked(headers: Mapping[str, str], error: str) -> float | None:
    """In seconds: from the headers, or else from the text, which is all that Gemini gives.

    >>> pause_asked({}, "Rate limit reached. Please try again in 1m30.5s.")
    90.5
    """
    for name, unit in (("retry-after-ms", "ms"), ("retry-after", "s")):
        with suppress(ValueError):
            return max(0.0, float(headers.get(name, "")) * _SECONDS_IN[unit])
    with suppress(ValueError):
        date = parsedate_to_datetime(headers.get("retry-after", ""))
        return max(0.0, date.timestamp() - time.time())
    said = _PAUSE.search(error)
    parts = re.findall(r"(\d+(?:\.\d+)?) ?(ms|[hms])", said[1].lower()) if said else []
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in parts) or None
