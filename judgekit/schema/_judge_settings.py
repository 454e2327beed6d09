"""The judges' settings as a suite holds them. The keys are those of the flags."""

import re
from pathlib import Path
from typing import Any, Literal

from pydantic import field_validator

from judgekit.schema._base import Settings

_SECRET_NAME = re.compile(r"(?<!cache_)key|secret|password|auth|credential|cookie|token$", re.I)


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

    @field_validator("options")
    @classmethod
    def _no_secret_in_the_file(cls, options: dict[str, Any]) -> dict[str, Any]:
        for name, value in options.items():
            if isinstance(value, dict):
                cls._no_secret_in_the_file(value)
            elif _SECRET_NAME.search(str(name)) and isinstance(value, str) and "${" not in value:
                raise ValueError(
                    f"{name} looks like a secret, which does not belong in a suite. "
                    "Name an environment variable that holds it, as in ${MY_KEY}."
                )
        return options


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
