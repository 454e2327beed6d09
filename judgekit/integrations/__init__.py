"""judgekit inside other tools. Each needs its own extra."""

from judgekit.integrations._inspect import inspect_scorer

__all__ = ["inspect_scorer"]
