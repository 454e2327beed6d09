"""Compare expected values and tool calls with actual ones."""

import math
import re
from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice
from typing import Any

from judgekit.schema import Call, Step, ToolPolicy, as_text, matches_any

_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")  # in camelCase
_MAX_NEAR_MISSES = 20
_MISSING = object()  # which is not the value null


def differences(expected: Any, actual: Any, path: str = "") -> list[tuple[str, Any, Any]]:
    """Each path at which `actual` differs, with both values. It may have extra keys at any depth.

    >>> differences({"id": "7", "to": {"city": "Oslo"}}, {"id": 7, "to": {"city": "Bonn"}, "x": 1})
    [('to.city', 'Oslo', 'Bonn')]
    """
    # Inside a value, an empty mapping asks for an empty one, as an empty list does.
    if isinstance(expected, dict) and isinstance(actual, dict) and (expected or not path):
        pairs = [(str(key), value, _at(actual, str(key))) for key, value in expected.items()]
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        pairs = [(str(n), *pair) for n, pair in enumerate(zip(expected, actual, strict=True))]
    elif actual is _MISSING:
        return [(path, expected, "(missing)")]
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
    return values.get(key, _MISSING)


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
            and any(matches_any(n, policy.unordered) for n in (name, _WORD_START.sub("_", name)))
        ]
        for length in {len(wanted[name]) for name in unordered}:
            names = [name for name in unordered if len(wanted[name]) == length]
            given = given | _in_wanted_order(wanted, given, names)
    return differences(wanted, given) if wanted else []


def _in_wanted_order(
    wanted: dict[str, Any], given: dict[str, Any], names: list[str]
) -> dict[str, list[Any]]:
    """Reorder lists of one length together, so that items at the same position stay paired."""
    rows = range(len(wanted[names[0]]))
    fits = [
        [n for n in rows if not any(differences(wanted[k][row], given[k][n], k) for k in names)]
        for row in rows
    ]
    pairs = _matching(list(rows), dict(enumerate(fits)))
    left_over = iter(sorted(set(rows) - set(pairs.values())))
    order = [pairs[row] if row in pairs else next(left_over) for row in rows]
    return {name: [given[name][n] for n in order] for name in names}


def is_call_of(expected: Call, actual: Step, policy: ToolPolicy) -> bool:
    """The same tool, with the expected arguments among the actual ones."""
    if not matches_any(actual.tool or "", [expected.tool]):
        return False
    return not wrong_arguments(expected, actual, policy)


class CallIndex:
    """Calls by tool and by the values in their arguments, so that few need to be compared."""

    def __init__(self, calls: Sequence[Step]) -> None:
        self.calls = dict(enumerate(calls))
        self._tools = {call.tool or "": None for call in calls}
        # An OrderedDict finds its first key at once, however many were removed.
        self._having: dict[Hashable, OrderedDict[int, None]] = defaultdict(OrderedDict)
        for n, call in self.calls.items():
            for key in self._keys(call.tool or "", call.arguments):
                self._having[key][n] = None

    def remove(self, n: int) -> None:
        call = self.calls.pop(n)
        for key in self._keys(call.tool or "", call.arguments):
            del self._having[key][n]

    def candidates(self, expected: Call) -> list[int]:
        """The calls that have all of the expected values. Each one that fits is among them."""
        return sorted(
            n
            for rarest, *others in self._lists(expected)
            for n in rarest
            if all(n in other for other in others)
        )

    def most_like(self, expected: Call) -> list[int]:
        """A few calls of the tool, those that share a rare value first."""
        lists = [each for lists in self._lists(expected) for each in lists]
        return sorted({n for each in lists for n in islice(each, _MAX_NEAR_MISSES)})

    def _lists(self, expected: Call) -> Iterator[list[OrderedDict[int, None]]]:
        for tool in self._tools:
            if matches_any(tool, [expected.tool]):
                keys = self._keys(tool, expected.arguments)
                yield sorted((self._having[key] for key in keys), key=len)

    @staticmethod
    def _keys(tool: str, arguments: Any) -> set[Hashable]:
        return {tool, *((tool, *leaf) for leaf in _leaves(arguments or {}))}


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Hashable]]:
    """Each plain value with its path, in a form that is equal wherever `_same` holds."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _leaves(child, f"{path}.{key}")
    elif isinstance(value, list):
        for child in value:
            yield from _leaves(child, path)
    else:
        value = as_text(value).strip().lower() if isinstance(value, str | bool) else value
        number = _number(value)
        # No short decimal lies halfway between two steps, so float noise does not change the step.
        yield path, str(value) if number is None else round(number * 2**20)


def pair_up(expected: Sequence[Call], actual: Sequence[Step], policy: ToolPolicy) -> dict[int, int]:
    """A maximum one-to-one matching, in any order: expected position to actual position."""
    if not expected:
        return {}
    index, first_of_kind = CallIndex(actual), dict[str, int]()
    kinds = [first_of_kind.setdefault(repr(each), n) for n, each in enumerate(expected)]
    fits = {
        kind: [
            n
            for n in index.candidates(expected[kind])
            if not wrong_arguments(expected[kind], actual[n], policy)
        ]
        for kind in first_of_kind.values()
    }
    return _matching(kinds, fits)


def _matching(kinds: list[int], fits: dict[int, list[int]]) -> dict[int, int]:
    """Pairs by augmenting paths. Items of one kind fit the same calls, and share the work."""
    taken_by: dict[int, int] = {}
    unseen = {kind: iter(calls) for kind, calls in fits.items()}  # a taken call stays taken
    stuck: set[int] = set()

    def place(wanted: int) -> None:
        """Take a free call, or one whose holder can move on to another."""
        queue, seen = [wanted], {kinds[wanted]}
        moves: dict[int, tuple[int, int]] = {}
        for item in queue:
            free = next((call for call in unseen[kinds[item]] if call not in taken_by), None)
            if free is not None:
                taken_by[free] = item
                while item in moves:
                    call, item = moves[item]
                    taken_by[call] = item
                return
            for call in fits[kinds[item]]:
                holder = taken_by[call]
                if kinds[holder] not in seen and kinds[holder] not in stuck:
                    seen.add(kinds[holder])
                    moves[holder] = call, item
                    queue.append(holder)
        stuck.update(seen)

    for wanted in sorted(range(len(kinds)), key=lambda n: len(fits[kinds[n]])):
        if kinds[wanted] not in stuck:
            place(wanted)
    return {wanted: call for call, wanted in taken_by.items()}
