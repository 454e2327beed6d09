"""Compare expected values and calls with actual ones."""

import math
import re
from collections.abc import Sequence
from typing import Any

from judgekit.schema import Call, Step, as_text, matches_any

_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")


def differences(expected: Any, actual: Any, path: str = "") -> list[tuple[str, Any, Any]]:
    """Each place where `actual` falls short, with both values. It may have more keys, at any depth.

    >>> differences({"id": "7", "to": {"city": "Oslo"}}, {"id": 7, "to": {"city": "Bonn"}, "x": 1})
    [('to.city', 'Oslo', 'Bonn')]
    """
    if isinstance(expected, dict) and isinstance(actual, dict):
        pairs = [(str(key), value, actual.get(str(key))) for key, value in expected.items()]
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        pairs = [(str(n), *pair) for n, pair in enumerate(zip(expected, actual, strict=True))]
    else:
        return [] if _same(expected, actual) else [(path, expected, actual)]
    return [
        difference
        for key, wanted, got in pairs
        for difference in differences(wanted, got, f"{path}.{key}" if path else key)
    ]


def _same(expected: Any, actual: Any) -> bool:
    if isinstance(expected, str) and isinstance(actual, str):
        return expected.strip() == actual.strip()
    if isinstance(expected, bool) or isinstance(actual, bool):
        return as_text(expected).lower() == as_text(actual).lower()
    first, second = _number(expected), _number(actual)
    if first is None or second is None:
        return bool(expected == actual)
    exact = isinstance(first, int) and isinstance(second, int)
    return first == second if exact else math.isclose(first, second, rel_tol=1e-12)


def _number(value: Any) -> int | float | None:
    if isinstance(value, str) and len(value) < 40 and _PLAIN_NUMBER.fullmatch(value):
        return float(value) if "." in value else int(value)
    return value if isinstance(value, int | float) and abs(value) < 1e300 else None


def is_call_of(expected: Call, actual: Step) -> bool:
    """The same tool, with the expected arguments among the actual ones."""
    if not matches_any(actual.tool or "", [expected.tool]):
        return False
    return not expected.arguments or not differences(expected.arguments, actual.arguments or {})


def pair_up(expected: Sequence[Call], actual: Sequence[Step]) -> dict[int, int]:
    """As many one-to-one pairs as there can be, in any order: expected position to actual."""
    fits = [[n for n, call in enumerate(actual) if is_call_of(each, call)] for each in expected]
    taken_by: dict[int, int] = {}

    def place(wanted: int, tried: set[int]) -> bool:
        """Kuhn's augmenting path: an earlier choice gives way if it has another."""
        for call in sorted(fits[wanted], key=taken_by.__contains__):
            if call not in tried:
                tried.add(call)
                if call not in taken_by or place(taken_by[call], tried):
                    taken_by[call] = wanted
                    return True
        return False

    for wanted in range(len(expected)):
        place(wanted, set())
    return {wanted: call for call, wanted in taken_by.items()}
