"""Writing a run's report in each format, and its table of traces as CSV or a DataFrame."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from judgekit.report import _wording as wording
from judgekit.report._html import html_page, traces_held
from judgekit.report._markdown import run_markdown
from judgekit.report._overview import Overview
from judgekit.report._reviews import Reviews
from judgekit.schema import METRICS, Calibration, InputError, Result
from judgekit.store import (
    LABELS,
    REPORT,
    StoredRun,
    TraceHashes,
    as_text_cell,
    is_report_page,
    is_run_folder,
    refuse_foreign,
    replacing,
    write_output,
)

ReportFormat = Literal["html", "markdown", "csv"]
_SUFFIXES: dict[str, ReportFormat] = {".html": "html", ".md": "markdown", ".csv": "csv"}
_DECISIONS = (
    "passed",
    "outcome_passed",
    "process_passed",
    "reviewed_passed",
    "second_judge_passed",
    "checklist",
)
_FIGURES = ("score", "confidence", "reward", "scores", "metrics")
_AGENT_FIELDS = ("name", "version", "model")
_MOST_ITEM_COLUMNS, _MOST_METADATA_COLUMNS = 200, 100


def write_report(
    run: StoredRun,
    path: Path,
    calibration: Calibration | None = None,
    most_traces: int | None = None,
    overwrite: bool = False,
    by: str | Sequence[str] = (),
) -> None:
    """Write the format that the file's name asks for. It is replaced whole, or not at all."""
    format = format_of(path)
    if path.name.lower() == LABELS and is_run_folder(path.parent):
        raise InputError("a run keeps people's labels under this name. Choose another.", path)
    bom = "\ufeff" if format == "csv" else ""  # tells Excel that the file is UTF-8
    is_runs_own = path.name == REPORT and is_run_folder(path.parent)
    held = traces_held(path) if is_runs_own else 0
    text = report_text(run, format, calibration, most_traces, held, by)
    pieces = map(str.encode, chain([bom], text))
    if is_runs_own:  # part of the run, so no checksum
        if not overwrite:
            refuse_foreign(path, is_report_page, "a report")
        with replacing(path) as file:
            file.writelines(pieces)
    else:
        write_output(path, pieces, overwrite, is_report_page)


def format_of(path: Path) -> ReportFormat:
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError("a report's name ends in .html, .md or .csv. Choose one of those.", path)
    return _SUFFIXES[path.suffix.lower()]


def report_text(
    run: StoredRun,
    format: ReportFormat,
    calibration: Calibration | None = None,
    most_traces: int | None = None,
    at_least: int = 0,
    by: str | Sequence[str] = (),
) -> Iterable[str]:
    """The report in pieces, so that a long one is never in memory whole."""
    if by and format == "csv":
        raise InputError("a CSV report has a row for each trace, and no slices. Leave out --by.")
    overview = Overview(run, calibration, by)
    if format == "html":
        return html_page(overview, most_traces, at_least)
    return csv_lines(_rows(overview)) if format == "csv" else [run_markdown(overview)]


def csv_lines(rows: Iterable[dict[str, object]]) -> Iterator[str]:
    for number, row in enumerate(rows):
        text = io.StringIO()
        writer = csv.writer(text)
        if number == 0:
            writer.writerow(map(_cell, row))
        writer.writerow(map(_cell, row.values()))
        yield text.getvalue()


def data_frame(run: StoredRun) -> Any:
    """Decisions are nullable booleans, so that means and filters skip the unknown ones."""
    import pandas

    frame = pandas.DataFrame(_rows(Overview(run)))
    kinds = dict.fromkeys(_DECISIONS, "boolean") | dict.fromkeys(_FIGURES, "float64")
    types = {name: kind for name in frame if (kind := kinds.get(name.partition(".")[0]))}
    frame["started_at"] = pandas.to_datetime(frame["started_at"], utc=True, errors="coerce")
    return frame.astype(types | {"first_divergence": "Int64"})


def _rows(overview: Overview) -> Iterator[dict[str, object]]:
    dimensions = overview.run.manifest.rubric.dimensions
    hashes = TraceHashes(overview.run.traces)
    items, keys = Counter[str](), Counter[str]()
    for result in overview.run:
        items.update(each.item for each in result.checklist)
        keys.update(result.metadata.keys())
    metadata = [key for key, _ in keys.most_common(_MOST_METADATA_COLUMNS)]
    columns = [item for item, _ in items.most_common(_MOST_ITEM_COLUMNS)]
    for result in overview.run:
        met = {each.item: each.met for each in result.checklist}
        yield (
            _decisions(result, overview.reviews)
            | {f"checklist.{item}": met.get(item) for item in columns}
            | {f"scores.{name}": result.scores.get(name) for name in dimensions}
            | {f"metrics.{name}": result.metrics.get(name) for name in METRICS}
            # If a user makes labels of this table, the hash ties them to these exact traces.
            | {"trace_hash": hashes.get(result.trace_id)}
            | {"started_at": result.started_at}
            | {f"agent.{name}": getattr(result.agent, name) for name in _AGENT_FIELDS}
            | {f"metadata.{key}": _joined(result.metadata.get(key)) for key in metadata}
        )


def _decisions(result: Result, reviews: Reviews) -> dict[str, object]:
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
        "confidence": result.confidence,
        "reward": reviews.reward(result),
        "quadrant": result.quadrant,
        "first_divergence": divergence.step if divergence else None,
        "root_causes": " | ".join(f"step {each.step}" for each in result.root_causes) or None,
        "error_bucket": result.error_bucket,
        "fix_target": result.fix_target,
        "problem": result.problem.reason if result.problem else None,
        "reasons": " ".join([*result.reasons, *result.unchecked]) or None,
        "items_not_met": " | ".join(i.item for i in result.checklist if i.met is False) or None,
        "items_unknown": " | ".join(i.item for i in result.checklist if i.met is None) or None,
        "tags": ", ".join(result.tags) or None,
        "needs_review": reviews.is_waiting(result),
        "reviewed_passed": reviews.decisions.get(result.trace_id),
        "review_notes": " | ".join(reviews.notes.get(result.trace_id, ())) or None,
        "second_judge": None if second is None else second.judge,
        "second_judge_passed": None if second is None else second.passed,
    }


def _joined(value: object) -> object:
    return ", ".join(value) if isinstance(value, list) else value


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return as_text_cell(" ".join(wording.printable(value).split()))
    return value
