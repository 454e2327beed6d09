"""Rules and metrics: what can be decided without a model."""

from judgekit.graders._grade import GraderFunction, grade

__all__ = ["GraderFunction", "grade"]
