"""The causes of failures, which a model names and a user can edit."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from judgekit.schema._base import Model, Settings, Text, fingerprint
from judgekit.schema._verdict import FixTarget

MOST_CAUSES = 50


class Cause(Settings):
    """One way in which an agent fails.

    >>> Cause(name="Refunds in cents", definition="It gives the amount in cents.").fix
    ''
    """

    name: Text = Field(min_length=1, max_length=200)
    definition: Text = Field(min_length=1, max_length=1000)
    """What a failure must show to count under it."""
    fix: Text = ""
    fix_target: FixTarget | None = None
    id: Text = ""
    """Ties it to the same cause in other runs, even under a new name. By default, from the name."""

    @classmethod
    def _expand(cls, data: Any) -> Any:
        if isinstance(data, dict) and not data.get("id"):
            words = str(data.get("name")).casefold().split()
            return data | {"id": f"c{fingerprint(words, 8)}"}
        return data


class Causes(Settings):
    """A file of causes. A plain list of them is one too."""

    causes: list[Cause] = Field(default_factory=list, max_length=MOST_CAUSES)

    @classmethod
    def _expand(cls, data: Any) -> Any:
        return {"causes": data} if isinstance(data, list | tuple) else data

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if any("other" in (cause.id, cause.name.casefold()) for cause in self.causes):
            raise ValueError('"other" is for the failures that fit no cause. Delete that cause.')
        for field in ("name", "id"):
            values = [getattr(cause, field).casefold() for cause in self.causes]
            if twice := next((value for value in values if values.count(value) > 1), None):
                raise ValueError(f'two causes have the {field} "{twice}". Change or delete one.')
        return self


class CauseSearch(Model):
    """How the search for a run's causes ended."""

    status: Literal["done", "skipped", "pending", "error"]
    """Unless it is `done`, no failure counts under a cause, and the summary's notes say why."""
    causes: list[Cause] = Field(default_factory=list)
    """Those that the run was given, whether or not they occur, and then the new ones."""
    given: int = 0
    """How many it was given."""
