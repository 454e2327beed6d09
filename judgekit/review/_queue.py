"""Which traces people should decide, and in what order."""

from collections.abc import Iterable

from judgekit.schema import Result, fingerprint, model_verdict

CONFIDENCE = 0.8
_MIDDLE_SCORE = 3
_HALF_BAND = 1
_CONFLICTS = 2  # the first kinds of doubt, which come before any confidence


def queue_order(results: Iterable[Result], limit: float) -> list[str]:
    """The traces in doubt, least sure first. Ties are shuffled, to hide the decision."""
    ranked = [
        (_place(each, doubts[0][0]), fingerprint(each.trace_id), each.trace_id)
        for each in results
        if (doubts := _doubts(each, limit))
    ]
    return [trace_id for *_, trace_id in sorted(ranked)]


def queue_reasons(result: Result, limit: float) -> list[str]:
    doubts = _doubts(result, limit)
    return list(dict.fromkeys(reason for _, reasons in doubts for reason in reasons))


def _place(result: Result, rank: int) -> tuple[float, ...]:
    confidence = 0 if result.passed is None and result.needs_review else _confidence(result)
    sureness = 1 if confidence is None else confidence
    return min(rank, _CONFLICTS), sureness, rank, _distance_from_middle(result)


def _doubts(result: Result, limit: float) -> list[tuple[int, list[str]]]:
    """Each kind of doubt that applies, most severe first, with its rank and its reasons."""
    second, repeats, confidence = result.second_opinion, result.repeats, _confidence(result)
    opposed = second is not None and {second.passed, result.passed} == {True, False}
    is_unsure = confidence is not None and round(confidence, 6) <= limit
    kinds = [
        (opposed, ["The two judges disagree."]),
        (repeats and repeats.decisions_differ, ["The judge's repeats reach different decisions."]),
        (result.disagreements, ["The two judges disagree."]),
        (result.needs_review, result.review_reasons),
        (_is_overruled(result), ["The rules pass the outcome, but the judge would fail it."]),
        (is_unsure and not _is_overruled(result), ["The judge is not sure of the outcome."]),
        (_distance_from_middle(result) < _HALF_BAND, ["The score is in the middle band."]),
        (result.passed is None and result.status != "pending", ["There is no decision."]),
    ]
    return [(rank, reasons) for rank, (applies, reasons) in enumerate(kinds) if applies]


def _confidence(result: Result) -> float | None:
    """The judge's in the outcome as it was decided. `None` where rules make it beside the point."""
    if result.confidence is None or not _rests_on_judge(result):
        return None
    if _is_overruled(result):
        return 1 - result.confidence
    return None if result.outcome_decided_by == "rules" else result.confidence


def _is_overruled(result: Result) -> bool:
    return result.passed is True and model_verdict(result).goal_met is False


def _rests_on_judge(result: Result) -> bool:
    """A broken rule fails a trace whatever the judge thinks."""
    return not result.by_rules and all(finding.advisory for finding in result.findings)


def _distance_from_middle(result: Result) -> float:
    """The score stands in for the confidence of a judge that gives none."""
    if result.score is None or result.confidence is not None or not _rests_on_judge(result):
        return float("inf")
    return abs(result.score - _MIDDLE_SCORE)
