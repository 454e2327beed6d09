"""Rules and metrics: what can be decided without a model."""

from judgekit.graders._grade import GraderFunction, grade
from judgekit.graders._safety import prohibitions

__all__ = ["GraderFunction", "grade", "prohibitions"]
