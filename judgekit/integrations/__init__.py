"""judgekit inside other tools. Each needs its own extra."""

from typing import TYPE_CHECKING, Any

from judgekit.integrations._pull import Pulled, pull
from judgekit.integrations._push import Pushed, push

if TYPE_CHECKING:
    from judgekit.integrations._inspect import inspect_scorer

__all__ = ["Pulled", "Pushed", "inspect_scorer", "pull", "push"]


def __getattr__(name: str) -> Any:
    if name == "inspect_scorer":  # Only it needs Inspect, which is slow to import.
        from judgekit.integrations._inspect import inspect_scorer

        return inspect_scorer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
