"""What it takes to be a judge."""

from collections.abc import Awaitable
from typing import Protocol

from judgekit.schema import Brief, Verdict


class Judge(Protocol):
    """Anything with a `name` and a `judge` method, plain or async.

    If it also has a `settings` dict, that goes into the run's manifest.

    >>> class Brevity:
    ...     name = "brevity"
    ...
    ...     def judge(self, brief):
    ...         score = 5 if len(brief.trace.steps) < 10 else 2
    ...         return Verdict(scores=dict.fromkeys(brief.rubric.dimensions, score))
    """

    @property
    def name(self) -> str: ...

    def judge(self, brief: Brief) -> Verdict | Awaitable[Verdict]:
        """The verdict on one trace. Raise `JudgeError` where there is none."""
