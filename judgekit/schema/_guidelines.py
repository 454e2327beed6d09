"""Guidelines: the raters' standard in words, for a judge to follow."""

from typing import Any

from pydantic import Field

from judgekit.schema._base import Settings, fingerprint


class Guideline(Settings):
    text: str = Field(min_length=1)

    @classmethod
    def _expand(cls, data: Any) -> Any:
        return {"text": data} if isinstance(data, str) else data


class Guidelines(Settings):
    guidelines: list[Guideline] = Field(default_factory=list)

    def identity(self) -> Any:
        """What a run records of them, as a part of its judge's settings."""
        return fingerprint([each.text for each in self.guidelines])
