"""Which traces a page has room for."""

from bisect import insort
from collections import defaultdict
from collections.abc import Collection, Iterable

from judgekit.analysis import main_fault
from judgekit.schema import Result

_VETOED, _FAILED, _DOUBTFUL, _UNDECIDED, _PASSED = range(5)
_Rank = tuple[int, float, int, str]


def worst(
    results: Iterable[Result],
    most: int,
    examples: Collection[str] = (),
    doubted: Collection[str] = (),
) -> list[str]:
    """The ids of at most `most` traces, the worst first, from one pass over the results.

    The `examples` and the vetoes are taken first. Then each problem gives its worst in turn, so
    that a common one does not crowd out the others. Passes that nobody `doubted` get the room left.
    """
    kinds: dict[object, list[_Rank]] = defaultdict(list)
    pinned = []
    for position, result in enumerate(results):
        tier = _tier(result, result.trace_id in doubted)
        rank = tier, 5 if result.score is None else result.score, position, result.trace_id
        if result.trace_id in examples:
            pinned.append(rank)
        else:
            fault = main_fault(result)
            ranks = kinds[tier, fault and fault.key]
            insort(ranks, rank)
            del ranks[most:]
    in_turn = sorted(
        (rank[0] == _PASSED, rank[0] != _VETOED, turn, rank)
        for ranks in kinds.values()
        for turn, rank in enumerate(ranks)
    )
    chosen = [*sorted(pinned), *(rank for *_, rank in in_turn)][:most]
    return [trace_id for *_, trace_id in sorted(chosen)]


def _tier(result: Result, doubted: bool) -> int:
    if result.passed is False:
        return _VETOED if result.vetoed else _FAILED
    if doubted or result.needs_review or result.disagreements:
        return _DOUBTFUL
    return _PASSED if result.passed else _UNDECIDED
