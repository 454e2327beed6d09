"""Compare expected values and calls with actual ones."""

import math
import re
from collections.abc import Sequence
from typing import Any

from judgekit.schema import Call, Step, ToolPolicy, as_text, matches_any

_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")


def differences(expected: Any, actual: Any, path: str = "") -> list[tuple[str, Any, Any]]:
    """Each place where `actual` falls short, with both values. It may have more keys, at any depth.

    >>> differences({"id": "7", "to": {"city": "Oslo"}}, {"id": 7, "to": {"city": "Bonn"}, "x": 1})
    [('to.city', 'Oslo', 'Bonn')]
    """
    # Inside a value, an empty mapping asks for an empty one, as an empty list does.
    if isinstance(expected, dict) and isinstance(actual, dict) and (expected or not path):
        pairs = [(str(key), value, _at(actual, str(key))) for key, value in expected.items()]
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        pairs = [(str(n), *pair) for n, pair in enumerate(zip(expected, actual, strict=True))]
    else:
        return [] if _same(expected, actual) else [(path, expected, actual)]
    return [
        difference
        for key, wanted, got in pairs
        for difference in differences(wanted, got, f"{path}.{key}" if path else key)
    ]


def _at(values: dict[str, Any], key: str) -> Any:
    """The value of a key, or of a path such as "order.status"."""
    outer, _, inner = key.partition(".")
    if key not in values and inner and isinstance(values.get(outer), dict):
        return _at(values[outer], inner)
    return values.get(key)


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


def wrong_arguments(expected: Call, actual: Step, policy: ToolPolicy) -> list[tuple[str, Any, Any]]:
    wanted, given = expected.arguments, actual.arguments or {}
    if isinstance(given, dict) and differences(wanted, given):
        unordered = [
            name
            for name in wanted
            if isinstance(wanted[name], list)
            and isinstance(given.get(name), list)
            and len(wanted[name]) == len(given[name])
            and (matches_any(name, policy.unordered) or matches_any(_snake(name), policy.unordered))
        ]
        for length in {len(wanted[name]) for name in unordered}:
            names = [name for name in unordered if len(wanted[name]) == length]
            given = given | _in_wanted_order(wanted, given, names)
    return differences(wanted, given) if wanted else []


def _snake(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)


def _in_wanted_order(
    wanted: dict[str, Any], given: dict[str, Any], names: list[str]
) -> dict[str, list[Any]]:
    """Lists of one length move as rows, so that each old item stays beside its new one."""
    rows = range(len(wanted[names[0]]))
    fits = [
        [n for n in rows if not any(differences(wanted[k][row], given[k][n], k) for k in names)]
        for row in rows
    ]
    pairs = _matching(fits)
    left_over = iter(sorted(set(rows) - set(pairs.values())))
    order = [pairs[row] if row in pairs else next(left_over) for row in rows]
    return {name: [given[name][n] for n in order] for name in names}


def is_call_of(expected: Call, actual: Step, policy: ToolPolicy) -> bool:
    """The same tool, with the expected arguments among the actual ones."""
    if not matches_any(actual.tool or "", [expected.tool]):
        return False
    return not wrong_arguments(expected, actual, policy)


def pair_up(expected: Sequence[Call], actual: Sequence[Step], policy: ToolPolicy) -> dict[int, int]:
    """As many one-to-one pairs as there can be, in any order: expected position to actual."""
    return _matching(
        [
            [n for n, call in enumerate(actual) if is_call_of(each, call, policy)]
            for each in expected
        ]
    )


def _matching(fits: list[list[int]]) -> dict[int, int]:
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

    for wanted in range(len(fits)):
        place(wanted, set())
    return {wanted: call for call, wanted in taken_by.items()}
