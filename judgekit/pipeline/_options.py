"""The further settings of a run."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict, get_args

from judgekit.graders import GraderFunction
from judgekit.pipeline._briefing import StateReader
from judgekit.pipeline._intake import Level
from judgekit.pipeline._setup import CalibrationLike
from judgekit.schema import InputError, Result, require_at_least, require_one_of


class RunOptions(TypedDict, total=False):
    """`evaluate` describes them."""

    overwrite: bool
    level: Level
    tags: str | Sequence[str]
    graders: Sequence[GraderFunction]
    read_state: StateReader | None
    on_result: Callable[[Result], object] | None
    repeats: int
    calibration: CalibrationLike
    skip_failed: bool
    offline: bool
    max_cost: float | None
    workers: int | None
    scheduler: str | None


def check_options(options: Mapping[str, Any], cross_check: float) -> None:
    for name in options:
        require_one_of("argument", name, RunOptions.__annotations__)
    require_one_of("level", options.get("level", "trace"), get_args(Level))
    if not 0 <= cross_check <= 1:
        raise InputError(f"cross_check is {cross_check:g}. Give a share from 0 to 1, such as 0.1.")
    require_at_least(1, repeats=options.get("repeats"), workers=options.get("workers"))
    require_at_least(0, max_cost=options.get("max_cost"))
    if not isinstance(options.get("repeats", 1), int):
        raise InputError(f"repeats is {options['repeats']}. Give a whole number, such as 3.")
    if options.get("workers") and options.get("scheduler"):
        raise InputError("give workers for local processes or a scheduler for a cluster, not both.")
