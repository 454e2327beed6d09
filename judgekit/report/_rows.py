"""A run as a table with a row for each trace: CSV, or a DataFrame."""

import csv
import io
from collections.abc import Iterator
from typing import Any

from judgekit.report import _words as say
from judgekit.report._overview import Overview
from judgekit.schema import METRICS, Result
from judgekit.store import StoredRun, TraceHashes, as_text_cell

_DECISIONS = (
    *("passed", "outcome_passed", "process_passed"),
    *("reviewed_passed", "second_judge_passed"),
)


def csv_lines(overview: Overview) -> Iterator[str]:
    for number, row in enumerate(_rows(overview)):
        text = io.StringIO()
        writer = csv.writer(text)
        if number == 0:
            writer.writerow(row)
        writer.writerow(map(_cell, row.values()))
        yield text.getvalue()


def data_frame(run: StoredRun) -> Any:
    """Decisions are nullable booleans, so that an unknown one is in no mean and no filter."""
    import pandas

    frame = pandas.DataFrame(_rows(Overview(run)))
    figures = [name for name in frame if name.partition(".")[0] in ("score", "scores", "metrics")]
    types = dict.fromkeys(_DECISIONS, "boolean") | dict.fromkeys(figures, "float64")
    return frame.astype(types | {"first_divergence": "Int64"})


def _rows(overview: Overview) -> Iterator[dict[str, object]]:
    dimensions = overview.run.manifest.rubric.dimensions
    hashes = TraceHashes(overview.run.traces)
    for result in overview.run:
        yield (
            _decisions(result, overview.reviewed.get(result.trace_id))
            | {f"scores.{name}": result.scores.get(name) for name in dimensions}
            | {f"metrics.{name}": result.metrics.get(name) for name in METRICS}
            # So that a report that is edited into a gold file labels these traces and no others.
            | {"trace_hash": hashes.get(result.trace_id)}
        )


def _decisions(result: Result, reviewed: bool | None) -> dict[str, object]:
    second, divergence = result.second_opinion, result.first_divergence
    return {
        "trace_id": result.trace_id,
        "task_id": result.task_id,
        "trial": result.trial,
        "judge": result.judge,
        "status": result.status,
        "passed": result.passed,
        "outcome_passed": result.outcome_passed,
        "process_passed": result.process_passed,
        "vetoed": result.vetoed,
        "score": result.score,
        "quadrant": result.quadrant,
        "first_divergence": divergence.step if divergence else None,
        "error_bucket": result.error_bucket,
        "fix_target": result.fix_target,
        "problem": result.problem.reason if result.problem else None,
        "reasons": " ".join([*result.reasons, *result.unchecked]) or None,
        "tags": ", ".join(result.tags) or None,
        "needs_review": result.needs_review,
        "reviewed_passed": reviewed,
        "second_judge": None if second is None else second.judge,
        "second_judge_passed": None if second is None else second.passed,
    }


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return as_text_cell(" ".join(say.printable(value).split()))
    return value
