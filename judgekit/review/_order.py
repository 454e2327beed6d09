"""Which traces are in the review queue, why, and in what order."""

from collections.abc import Iterable

from judgekit.schema import RULES_JUDGE, Result, fingerprint

_MIDDLE_SCORE = 3
_HALF_BAND = 1


def queue_order(results: Iterable[Result]) -> list[str]:
    """The traces in doubt, least certain first. Equals are shuffled, so a place tells little."""
    ranked = [
        (doubts[0][0], _off_middle(result), fingerprint(result.trace_id), result.trace_id)
        for result in results
        if (doubts := _doubts(result))
    ]
    return [trace_id for *_, trace_id in sorted(ranked)]


def queue_reasons(result: Result) -> list[str]:
    return list(dict.fromkeys(reason for _, reasons in _doubts(result) for reason in reasons))


def undecided_reasons(result: Result) -> list[str]:
    """What a person has to settle. A trace with a decision has none, as they would hint at it."""
    if result.passed is not None:
        return []
    return list(dict.fromkeys([*result.review_reasons, *result.unchecked]))


def _doubts(result: Result) -> list[tuple[int, list[str]]]:
    """Each kind of doubt that applies, gravest first, with its rank and its words."""
    second, repeats = result.second_opinion, result.repeats
    opposed = second is not None and {second.passed, result.passed} == {True, False}
    # A broken rule fails a trace whatever its score, and the scores of rules decide nothing.
    score_decides = result.judge != RULES_JUDGE and all(f.advisory for f in result.findings)
    kinds = [
        (opposed, ["The two judges disagree."]),
        (repeats and repeats.decisions_differ, ["The judge's repeats reach different decisions."]),
        (result.disagreements, ["The two judges disagree."]),
        (result.needs_review, result.review_reasons),
        (score_decides and _off_middle(result) < _HALF_BAND, ["The score is in the middle band."]),
        (result.passed is None and result.status != "pending", ["There is no decision."]),
    ]
    return [(rank, reasons) for rank, (applies, reasons) in enumerate(kinds) if applies]


def _off_middle(result: Result) -> float:
    return float("inf") if result.score is None else abs(result.score - _MIDDLE_SCORE)
