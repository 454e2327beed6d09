"""A rubric: the dimensions that a judge scores."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from judgekit.schema._base import Settings, Text, Texts


class Examples(Settings):
    good: str | None = None
    middling: str | None = None
    poor: str | None = None


class Dimension(Settings):
    """One quality, scored from 0 to 5. A bare string is its description."""

    description: str = Field(min_length=1)
    weight: float = Field(default=1, gt=0, allow_inf_nan=False)
    outcome: bool = False
    """It rates the result, not the process, and so is left out of the process score."""
    examples: Examples = Field(default_factory=Examples)
    rules: Texts = Field(default_factory=list)
    """The rules from which `RulesJudge` scores it."""

    @classmethod
    def _expand(cls, data: Any) -> Any:
        return {"description": data} if isinstance(data, str) else data


class Rubric(Settings):
    """Named dimensions. A plain mapping of names to descriptions is a rubric too.

    >>> rubric = Rubric.model_validate({"policy": "Follows the rules", "tone": "Is polite"})
    >>> rubric.score({"policy": 2, "tone": 5})
    3.5
    """

    name: Text = "custom"
    description: str | None = None
    dimensions: dict[Text, Dimension] = Field(min_length=1)

    @classmethod
    def _expand(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if isinstance(listed := data.get("dimensions"), list):
            return data | {"dimensions": _by_name(listed)}
        in_full = "dimensions" in data or "name" in data
        return data if in_full else {"dimensions": data}

    def score(self, scores: Mapping[str, float | None]) -> float | None:
        """The weighted mean of the dimensions that have a score."""
        scored = [
            (dimension.weight, score)
            for name, dimension in self.dimensions.items()
            if (score := scores.get(name)) is not None
        ]
        if not scored:
            return None
        mean = sum(weight * score for weight, score in scored) / sum(w for w, _ in scored)
        # Rounded, so that all 3s never come to 2.9999… and miss the pass mark.
        return round(mean, 9)

    def process_score(self, scores: Mapping[str, float | None]) -> float | None:
        """The same mean without the outcome dimensions."""
        process = [name for name, dimension in self.dimensions.items() if not dimension.outcome]
        return self.score({name: scores.get(name) for name in process})


def _by_name(listed: list[Any]) -> dict[Any, Any]:
    if not all(isinstance(item, dict) and isinstance(item.get("name"), str) for item in listed):
        raise ValueError("each dimension in a list needs a name and a description.")
    named = {item["name"]: {k: v for k, v in item.items() if k != "name"} for item in listed}
    if len(named) < len(listed):
        raise ValueError("two dimensions have the same name.")
    return named
