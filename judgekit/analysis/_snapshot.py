"""A run, cut down to what the gate needs. A folder and its baseline file give the same."""

import math
import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from judgekit.analysis._measures import RATES, measures_of, task_of
from judgekit.schema import (
    Baseline,
    BaselineTask,
    Finding,
    InputError,
    Manifest,
    Remark,
    Result,
    count,
    fingerprint,
    has_answer_key,
    shorten,
)
from judgekit.store import StoredRun, has_made_up_id, read_baseline

RunLike = StoredRun | str | PathLike[str]
PATH_METRICS = ("step_ratio", "edit_distance")
"""These are worse when they rise. All others are core metrics, and worse when they fall."""
_DIGITS = 6
_PATTERN_IN_MESSAGE = re.compile(r" matches `(.*)`\.", re.DOTALL)


class Veto(NamedTuple):
    """A kind of violation. One that is known excuses no other tool, and no other pattern."""

    rule: str
    """With the tool."""
    entry_hash: str


@dataclass
class Snapshot:
    baseline: Baseline
    tags: list[str] = field(default_factory=list)
    gaps: list[Remark] = field(default_factory=list)
    failed_traces: dict[str, str] = field(default_factory=dict)
    vetoed_traces: dict[tuple[str, Veto], tuple[str, str | None]] = field(default_factory=dict)
    """By task and veto: a trace's id, and the rule's entry."""
    unjudged: set[str] = field(default_factory=set)
    safety_unchecked: set[str] = field(default_factory=set)
    made_up_ids: list[str] = field(default_factory=list)
    """Of the traces that pair with nothing. The baseline leaves them out."""


@dataclass
class _Trials:
    cases: set[str] = field(default_factory=set)
    tags: set[str] = field(default_factory=set)
    rows: dict[tuple[float | None, ...], list[str]] = field(default_factory=dict)
    """The ids of the traces that have each row of figures."""
    vetoes: Counter[str] = field(default_factory=Counter)
    entries: Counter[Veto] = field(default_factory=Counter)
    unchecked: int = 0

    def as_task(self, metrics: list[str], run: StoredRun) -> BaselineTask:
        # Sorted, so that the order in which trials arrived changes neither file nor test.
        ordered = sorted(self.rows.items(), key=lambda item: str(list(item[0])))
        rows = [row for row, ids in ordered for _ in ids]
        columns = {name: [row[at] for row in rows] for at, name in enumerate(metrics)}
        copies = [size for _, ids in ordered for size in _copies_among(ids, run)]
        entries: dict[str, dict[str, int]] = {}
        for veto, trials in sorted(self.entries.items()):
            entries.setdefault(veto.rule, {})[veto.entry_hash] = trials
        return BaselineTask(
            case_hash="+".join(sorted(self.cases)) or None,
            tags=sorted(self.tags),
            trials=len(rows),
            values={name: cells for name, cells in columns.items() if set(cells) - {None}},
            copies=copies if len(copies) > len(ordered) else [],
            vetoes=dict(sorted(self.vetoes.items())),
            entries=entries,
            unchecked=self.unchecked,
        )


def _copies_among(ids: list[str], run: StoredRun) -> list[int]:
    """How many of these traces have the same steps. Ids and times make no trace another."""
    if len(ids) > 1:
        with suppress(KeyError, InputError):  # without its traces, a run may be all copies
            steps = (run.traces[each].steps for each in ids)
            hashes = (fingerprint([step.content for step in each]) for each in steps)
            return sorted(Counter(hashes).values())
    return [len(ids)]


def snapshot_of_baseline(source: RunLike) -> Snapshot:
    if isinstance(source, str | PathLike) and not Path(source).expanduser().is_dir():
        return Snapshot(read_baseline(Path(source).expanduser()))
    return snapshot_of_run(source, "the baseline")


def snapshot_of_run(source: RunLike, called: str = "the new run") -> Snapshot:
    run = _as_run(source, called)
    dimensions = [f"scores.{name}" for name in run.manifest.rubric.dimensions]
    metrics = [*RATES, "score", *dimensions, *PATH_METRICS]
    tasks: dict[str, _Trials] = defaultdict(_Trials)
    unjudged, safety_unchecked, made_up, failed = set(), set(), [], {}
    vetoed: dict[tuple[str, Veto], tuple[str, str | None]] = {}
    for result in run:
        task = task_of(result)
        vetoes = {_veto(finding): finding.entry for finding in result.findings if finding.veto}
        vetoed |= {(task, veto): (result.trace_id, entry) for veto, entry in vetoes.items()}
        if not result.task_id and has_made_up_id(result, run, in_doubt=True):
            made_up.append(task)
            continue
        trials = tasks[task]
        trials.cases.update(filter(None, [result.case_hash]))
        trials.tags.update(result.tags)
        trials.vetoes.update({veto.rule for veto in vetoes})
        trials.entries.update(vetoes.keys())
        if result.safety_unchecked:
            safety_unchecked.add(task)
        if result.status != "ok":
            unjudged.add(task)
            continue
        trials.rows.setdefault(_row(result, metrics), []).append(result.trace_id)
        trials.unchecked += bool(result.unchecked) and result.passed is None
        if result.passed is False:
            failed[task] = result.trace_id
    baseline = Baseline(
        package_version=run.manifest.package_version,
        judge=run.manifest.judge["name"],
        rubric=run.manifest.rubric.name,
        settings=_settings(run.manifest),
        metrics=metrics,
        tasks={task: tasks[task].as_task(metrics, run) for task in sorted(tasks)},
    )
    return Snapshot(
        baseline,
        tags=run.manifest.tags,
        gaps=_gaps(run, called, unjudged) + _unpaired(made_up, called),
        failed_traces=failed,
        vetoed_traces=vetoed,
        unjudged=unjudged,
        safety_unchecked=safety_unchecked,
        made_up_ids=made_up,
    )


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


def _row(result: Result, metrics: list[str]) -> tuple[float | None, ...]:
    figures = {
        name.removeprefix("metrics."): round(value, _DIGITS)
        for name, value in measures_of(result).items()
        if math.isfinite(value)
    }
    has_key = result.case is not None and has_answer_key(result.case)
    if has_key and result.passed is False:
        figures["pass_rate"] = 0.0  # however an unclear answer would be settled
    # A failed process lowers the pass rate, but would go unseen where nothing decides the outcome.
    if has_key or result.outcome_passed is not None:
        figures.pop("process_rate", None)
    return tuple(figures.get(name) for name in metrics)


def _veto(finding: Finding) -> Veto:
    """Hashed, since an entry may quote a secret or a trace."""
    # Runs of 1.0.0 have the pattern alone, in the message, and so give the start of today's hash.
    said = finding.rule == "forbidden_argument" and _PATTERN_IN_MESSAGE.search(finding.message)
    parts = [said[1] if said else None, finding.entry]
    if finding.rule == "forbidden_tool":
        parts = []  # the tool says more than the pattern that it matched
    rule = shorten(f"{finding.rule} on {finding.tool}" if finding.tool else finding.rule, 120)
    return Veto(rule, "".join(fingerprint(part, length=8) for part in parts if part))


def _settings(manifest: Manifest) -> dict[str, str]:
    """A server's address is left out, since servers move; cases are held task by task."""
    judge: dict[str, Any] = {
        f"judge's {key}": value
        for key, value in sorted(manifest.judge.items())
        if key not in ("name", "api_base") and value not in (None, {})
    }
    hashes = {name: value for name, value in manifest.hashes.items() if name != "cases"}
    ways = manifest.model_dump(include={"level", "repeats", "skip_failed"}, exclude_defaults=True)
    settings = judge | hashes | manifest.code_hashes | ways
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


def _unpaired(made_up: list[str], called: str) -> list[Remark]:
    text = (
        f"{called.capitalize()} has {count(len(made_up), 'trace')} with no task_id and no id of "
        "its own, and an id that judgekit made up pairs with nothing. Give each trace a task_id, "
        "the same in every run, and judge them again."
    )
    return [Remark(text=text, tasks=made_up)] if made_up else []
