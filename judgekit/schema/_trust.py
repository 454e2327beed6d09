"""How far the judge of a run can be trusted."""

from typing import Literal

from pydantic import Field

from judgekit.schema._base import Model
from judgekit.schema._run import Estimate


class Trust(Model):
    """Whether a judge has been measured against labels, and how it did. `str()` is one line.

    >>> print(Trust(status="never calibrated", why="run judgekit calibrate"))
    Judge never calibrated: run judgekit calibrate.
    """

    status: Literal["calibrated", "never calibrated", "stale"]
    why: str
    field: str | None = None
    """The field in which the judge did worst."""
    kappa: float | None = None
    """In that field. A model's is that of its own view."""
    acceptable: bool = False
    """Never true of a stale calibration."""
    provisional: bool = False
    corrected_rates: dict[str, Estimate] = Field(default_factory=dict)
    """By field, where the calibration was made on this very run."""
    warning: str | None = None
    """That the judge is the model which the agent used."""

    def __str__(self) -> str:
        return " ".join(filter(None, [f"Judge {self.status}: {self.why}.", self.warning]))
