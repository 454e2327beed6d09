"""The judges' settings as a suite holds them. The keys are those of the flags."""

import re
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationInfo, field_validator

from judgekit.schema._base import Settings
from judgekit.schema._text import CREDENTIAL

_SECRET_NAME = re.compile(
    r"(?<!cache_)key|secret|passw|auth(?!or(s|ity)?(\b|_))|credential|cookie|token$", re.I
)
_SECRET_VALUE = re.compile(r"^(Bearer|Basic) \S+$|://[^/\s:]*:[^/\s]*@|[?&][\w-]*(key|token)=")


class ModelSettings(Settings):
    """Which model, and how to reach it. A bare string is the model."""

    model: str
    api_base: str | None = None
    api_key_env: str | None = None
    price: tuple[float, float] | None = None
    options: dict[str, Any] | None = None

    @classmethod
    def _expand(cls, data: Any) -> Any:
        return {"model": data} if isinstance(data, str) else data

    @field_validator("api_base", "options")
    @classmethod
    def _no_secret_in_the_file(cls, value: Any, field: ValidationInfo) -> Any:
        _refuse_secrets(str(field.field_name), value)
        return value


def _refuse_secrets(name: str, value: Any) -> None:
    if isinstance(value, dict):
        for key, item in value.items():
            _refuse_secrets(str(key), item)
    elif isinstance(value, list):
        for item in value:
            _refuse_secrets(name, item)
    elif isinstance(value, str) and _is_secret(name, value):
        raise ValueError(
            f"{name} looks like a secret, which does not belong in a suite. Name an "
            "environment variable that holds it, with api_key_env or in an option as ${MY_KEY}."
        )


def _is_secret(name: str, text: str) -> bool:
    found = _SECRET_NAME.search(name) or _SECRET_VALUE.search(text) or CREDENTIAL.search(text)
    return bool(found) and "${" not in text


class JudgeSettings(ModelSettings):
    """The first judge. The second shares all but its model, its address and its rate limits."""

    strategy: Literal["segments", "whole"] | None = None
    language: str | None = None
    prompts: Path | None = None
    guidelines: Path | None = None
    max_request_tokens: int | None = None
    max_shared_tokens: int | None = None
    max_extra_requests: int | None = None
    max_answer_tokens: int | None = None
    concurrency: int | None = None
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None
    timeout: float | None = None
    retries: int | None = None
