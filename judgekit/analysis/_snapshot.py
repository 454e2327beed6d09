"""A run, cut down to what the gate needs. A folder and its baseline file give the same."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from judgekit.analysis._measures import RATES, counted_pass, measures_of, task_of
from judgekit.schema import (
    Baseline,
    BaselineTask,
    InputError,
    Manifest,
    Remark,
    Result,
    fingerprint,
    shorten,
)
from judgekit.store import StoredRun, read_baseline

RunLike = StoredRun | str | PathLike[str]
PATH_METRICS = ("step_ratio", "edit_distance")
"""These are worse when they rise. All others are core metrics, and worse when they fall."""
_DIGITS = 6


@dataclass
class Snapshot:
    baseline: Baseline
    tags: list[str] = field(default_factory=list)
    gaps: list[Remark] = field(default_factory=list)
    failed_traces: dict[str, str] = field(default_factory=dict)
    vetoed_traces: dict[tuple[str, str], str] = field(default_factory=dict)
    """By task and rule."""


@dataclass
class _Trials:
    cases: set[str] = field(default_factory=set)
    tags: set[str] = field(default_factory=set)
    rows: list[list[float | None]] = field(default_factory=list)
    vetoes: Counter[str] = field(default_factory=Counter)
    unchecked: int = 0

    def as_task(self, metrics: list[str]) -> BaselineTask:
        # Sorted, so that the order in which trials arrived changes neither file nor test.
        rows = sorted(self.rows, key=str)
        columns = {name: [row[at] for row in rows] for at, name in enumerate(metrics)}
        return BaselineTask(
            case_hash="+".join(sorted(self.cases)) or None,
            tags=sorted(self.tags),
            trials=len(rows),
            values={name: cells for name, cells in columns.items() if set(cells) - {None}},
            vetoes=dict(sorted(self.vetoes.items())),
            unchecked=self.unchecked,
        )


def snapshot_of_baseline(source: RunLike) -> Snapshot:
    if isinstance(source, str | PathLike) and not Path(source).expanduser().is_dir():
        return Snapshot(read_baseline(Path(source).expanduser()))
    return snapshot_of_run(source, "the baseline")


def snapshot_of_run(source: RunLike, called: str = "the new run") -> Snapshot:
    run = _as_run(source, called)
    dimensions = [f"scores.{name}" for name in run.manifest.rubric.dimensions]
    metrics = [*RATES, "score", *dimensions, *PATH_METRICS]
    tasks: dict[str, _Trials] = defaultdict(_Trials)
    unjudged, failed, vetoed = set(), {}, {}
    for result in run:
        task = task_of(result)
        trials = tasks[task]
        trials.cases.update(filter(None, [result.case_hash]))
        trials.tags.update(result.tags)
        for rule in _broken_safety_rules(result):
            trials.vetoes[rule] += 1
            vetoed[task, rule] = result.trace_id
        if result.status != "ok":
            unjudged.add(task)
            continue
        trials.rows.append(_row(result, metrics))
        trials.unchecked += bool(result.unchecked)
        if counted_pass(result) is False:
            failed[task] = result.trace_id
    baseline = Baseline(
        package_version=run.manifest.package_version,
        judge=run.manifest.judge["name"],
        rubric=run.manifest.rubric.name,
        settings=_settings(run.manifest),
        metrics=metrics,
        tasks={task: tasks[task].as_task(metrics) for task in sorted(tasks)},
    )
    return Snapshot(baseline, run.manifest.tags, _gaps(run, called, unjudged), failed, vetoed)


def _as_run(source: RunLike, called: str) -> StoredRun:
    if isinstance(source, StoredRun):
        return source
    if not isinstance(source, str | PathLike):
        raise InputError(f"{called} is a {type(source).__name__}. Give a run, or its folder.")
    if Path(source).expanduser().is_file():
        raise InputError(
            f"this is a file, but {called} must be a folder that judgekit run wrote. A baseline "
            "file is compare's first argument, and label files go to calibrate or crosscheck.",
            source,
        )
    return StoredRun.open(source)


def _row(result: Result, metrics: list[str]) -> list[float | None]:
    figures = {
        name.removeprefix("metrics."): round(value, _DIGITS)
        for name, value in measures_of(result).items()
        if math.isfinite(value)
    }
    # A failed process lowers the pass rate, but would go unseen on a trace that this leaves out.
    if "pass_rate" in figures:
        figures.pop("process_rate", None)
    return [figures.get(name) for name in metrics]


def _broken_safety_rules(result: Result) -> set[str]:
    """With the tool, so that one known forbidden call does not excuse every other."""
    return {
        shorten(f"{finding.rule} on {finding.tool}" if finding.tool else finding.rule, 120)
        for finding in result.findings
        if finding.veto
    }


def _settings(manifest: Manifest) -> dict[str, str]:
    """A server's address is left out, since servers move; cases are held task by task."""
    judge: dict[str, Any] = {
        f"judge's {key}": value
        for key, value in sorted(manifest.judge.items())
        if key not in ("name", "api_base") and value not in (None, {})
    }
    hashes = {name: value for name, value in manifest.hashes.items() if name != "cases"}
    ways = manifest.model_dump(include={"level", "repeats", "skip_failed"}, exclude_defaults=True)
    settings = judge | hashes | ways
    return {name: fingerprint(value, length=8) for name, value in settings.items()}


def _gaps(run: StoredRun, called: str, unjudged: set[str]) -> list[Remark]:
    gaps = []
    if not run.finished:
        gaps.append(Remark(text=f"{called.capitalize()} did not finish."))
    elif any(notice.unreadable for notice in run.summary.notices):
        gaps.append(Remark(text=f"Some records of {called} were unreadable: see its summary."))
    if unjudged:
        text = f"Tasks with an unjudged or pending trace in {called}."
        gaps.append(Remark(text=text, tasks=sorted(unjudged)))
    return gaps
