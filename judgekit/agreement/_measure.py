"""The agreement of two sides on one field."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from judgekit.schema import NONE, FieldAgreement, FieldKind, LabelValue, label_text
from judgekit.stats import cohen_kappa

_SCALES: dict[FieldKind, list[LabelValue]] = {"decision": [True, False], "score": [*range(6)]}
_ONE_TASK = "There is no interval: it takes traces of at least two tasks."


class Pair(NamedTuple):
    first: LabelValue
    second: LabelValue
    task: Hashable


def measure(pairs: Sequence[Pair], kind: FieldKind, sides: tuple[str, str]) -> FieldAgreement:
    first = [_class_of(pair.first, kind) for pair in pairs]
    second = [_class_of(pair.second, kind) for pair in pairs]
    classes = _SCALES.get(kind) or sorted({*first, *second}, key=lambda v: (type(v) is str, v))
    number = {value: place for place, value in enumerate(classes)}
    kappa = cohen_kappa(
        [number[value] for value in first],
        [number[value] for value in second],
        len(classes),
        [pair.task for pair in pairs],
        quadratic=kind == "score",
    )
    misses = [_steps_apart(pair) for pair in pairs if kind == "step" and pair.first != NONE]
    return FieldAgreement(
        kappa=kappa.value,
        interval=kappa.interval,
        n=len(pairs),
        reason=_reason(first, second, sides) or (None if kappa.interval else _ONE_TASK),
        kind=kind,
        agreement=share(a == b for a, b in zip(first, second, strict=True)),
        classes=[label_text(value) for value in classes],
        confusion=kappa.confusion,
        exact=share(miss == 0 for miss in misses),
        within_one=share(miss <= 1 for miss in misses),
    )


def share(flags: Iterable[LabelValue]) -> float | None:
    """The mean, or `None` of nothing."""
    values = [float(flag) for flag in flags]
    return math.fsum(values) / len(values) if values else None


def _class_of(value: LabelValue, kind: FieldKind) -> LabelValue:
    return math.floor(float(value) + 0.5) if kind == "score" else value


def _steps_apart(pair: Pair) -> float:
    return math.inf if pair.second == NONE else abs(int(pair.first) - int(pair.second))


def _reason(
    first: Sequence[LabelValue], second: Sequence[LabelValue], sides: tuple[str, str]
) -> str | None:
    if not first:
        return "Kappa is undefined: no trace has a value on both sides."
    if len({*first, *second}) == 1:
        return (
            f"Kappa is undefined: there is one class only, {label_text(first[0])}, on both sides. "
            "Add traces of another."
        )
    for side, values in zip(sides, (first, second), strict=True):
        if len(set(values)) == 1:
            return f"Kappa can only be 0: every value of {side} is {label_text(values[0])}."
    return None
