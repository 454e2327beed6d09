"""Where two opinions of one trace part, and how gravely."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from judgekit.agreement._opinions import Opinion, opinion_of_result
from judgekit.schema import RESULT_FIELDS, FieldKind, LabelValue, Result, label_text

_SCORES_APART = 1


class Difference(NamedTuple):
    field: str
    first: LabelValue
    second: LabelValue
    gravity: float
    """1 for opposite decisions, and for scores of 0 and 5."""

    def describe(self, first: str, second: str) -> str:
        a, b = (round(v, 2) if type(v) is float else v for v in (self.first, self.second))
        return f"{self.field}: {label_text(a)} by {first}, {label_text(b)} by {second}"


def disagreement(a: Result, b: Result) -> list[str]:
    """Why two results of one trace disagree. Empty when they agree, or when either is unjudged.

    They disagree on opposite decisions, be they combined or the judges' own, and on scores a point
    or more apart, overall or in a dimension.

    >>> low, high = (Result(trace_id="t", judge=name, score=s) for name, s in [("x", 3), ("y", 4)])
    >>> disagreement(low, high)
    ['score: 3 by x, 4 by y']
    """
    fields = {name: RESULT_FIELDS.get(name, "score") for name in (*RESULT_FIELDS, *a.scores)}
    found = differences(opinion_of_result(a), opinion_of_result(b), weighty(fields))
    names = (a.judge, b.judge) if a.judge != b.judge else ("the first", "the second")
    return [difference.describe(*names) for difference in found]


def weighty(fields: Mapping[str, FieldKind]) -> dict[str, FieldKind]:
    """The fields on which a difference between judges is worth a person's time."""
    return {name: kind for name, kind in fields.items() if kind in ("decision", "score")}


def differences(a: Opinion, b: Opinion, fields: Mapping[str, FieldKind]) -> list[Difference]:
    """In the combined decisions, then those that only the models' own views show."""
    combined = list(_in_view(a, b, fields, alone=False))
    alone = [each for each in _in_view(a, b, fields, alone=True) if each not in combined]
    return combined + [each._replace(field=f"{each.field}, judge alone") for each in alone]


def gravest_first(found: Mapping[str, list[Difference]]) -> list[str]:
    """The ids of the traces that have a difference."""
    gravities = {key: [each.gravity for each in own] for key, own in found.items() if own}
    return sorted(gravities, key=lambda key: (-max(gravities[key]), -sum(gravities[key]), key))


def _in_view(
    a: Opinion, b: Opinion, fields: Mapping[str, FieldKind], alone: bool
) -> Iterator[Difference]:
    first, second = a.view(alone), b.view(alone)
    for name, kind in fields.items():
        if name not in first or name not in second or first[name] == second[name]:
            continue
        if kind != "score":
            yield Difference(name, first[name], second[name], 1 if kind == "decision" else 0.1)
        # Rounded, since 4.1 - 3.1 is a hair under 1.
        elif (apart := round(abs(float(first[name]) - float(second[name])), 6)) >= _SCORES_APART:
            yield Difference(name, first[name], second[name], apart / 5)
