"""The further settings of a run."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict, get_args

from judgekit.graders import GraderFunction
from judgekit.pipeline._briefing import StateReader
from judgekit.pipeline._intake import Level
from judgekit.pipeline._setup import CalibrationLike
from judgekit.schema import InputError, Result, suggestion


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
    known = RunOptions.__annotations__
    for name in options.keys() - known.keys():
        raise InputError(f'unknown argument "{name}". {suggestion(name, known)}')
    if (level := options.get("level", "trace")) not in get_args(Level):
        raise InputError(f'unknown level "{level}". {suggestion(level, get_args(Level))}')
    if not 0 <= cross_check <= 1:
        raise InputError(f"cross_check is {cross_check:g}. Give a share from 0 to 1, such as 0.1.")
    for name, least in (("repeats", 1), ("workers", 1), ("max_cost", 0)):
        if (value := options.get(name)) is not None and not value >= least:
            raise InputError(f"{name} is {value}, and must be at least {least}.")
    if not isinstance(options.get("repeats", 1), int):
        raise InputError(f"repeats is {options['repeats']}. Give a whole number, such as 3.")
    if options.get("workers") and options.get("scheduler"):
        raise InputError("give workers for local processes or a scheduler for a cluster, not both.")
