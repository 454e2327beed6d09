"""Scores that came with the traces, such as a benchmark's reward, as gold labels."""

import math
from contextlib import suppress
from typing import Any

from judgekit.schema import InputError, Trace, as_text, shorten
from judgekit.store._label_values import as_decision
from judgekit.store._record_fields import MISSING, fields_of, path_hint, record_of, value_at
from judgekit.store._runs import StoredRun, trace_hash

_INSPECT = {"c": True, "i": False}
_SCORE_NAMES = ("reward", "score", "resolved", "success", "passed", "is_correct", "final_label")


def recorded_labels(run: StoredRun, score: str, threshold: float | None) -> list[dict[str, Any]]:
    """A label of the outcome for each trace that has the score, which may be a dotted path."""
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"the threshold is {threshold}, and must be a number.")
    labels = []
    for trace in run.traces.values():
        value = value_at(record_of(trace), score)
        if value in (MISSING, None, ""):
            continue
        if (passed := _passes(value, threshold)) is None:
            is_number = _number(value) is not None
            hint = " Give the lowest score that passes with --threshold (threshold=)." * is_number
            raise InputError(
                f'{score} of trace "{trace.id}" is {shorten(as_text(value), 60)}, '
                f"which is neither a pass nor a fail.{hint}"
            )
        labels.append(
            {"trace_id": trace.id, "trace_hash": trace_hash(trace), "outcome_passed": passed}
        )
    if not labels:
        hint = path_hint(score, run.traces.values())
        raise InputError(f'no trace of the run has the recorded score "{score}". {hint}')
    return labels


def likely_scores(trace: Trace) -> list[str]:
    """The names of a trace's recorded scores."""
    own = {name: it for name, it in fields_of(trace).items() if name in _SCORE_NAMES}
    scores = (trace.scores | own).items()
    return [name for name, it in scores if _passes(it, threshold=0) is not None]


def _passes(value: Any, threshold: float | None) -> bool | None:
    if isinstance(value, bool):
        return value
    if (amount := _number(value)) is not None:
        return {0.0: False, 1.0: True}.get(amount) if threshold is None else amount >= threshold
    word = value.strip().lower() if isinstance(value, str) else ""
    return _INSPECT.get(word, as_decision(word))


def _number(value: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        return amount if math.isfinite(amount := float(value)) else None
    return None
