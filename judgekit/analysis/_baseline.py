"""What later runs are compared with: a baseline, and the reference path of each task.

The gate first reduces each run to its figures by task. A baseline file stores that reduced form,
so a run folder and its baseline file give the same comparison.
"""

import math
import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from judgekit.analysis._cause_changes import ProblemKeys
from judgekit.analysis._problems import task_of
from judgekit.analysis._summary import RATES, figures_of
from judgekit.schema import (
    Acceptance,
    Baseline,
    BaselineTask,
    Call,
    Case,
    Comparison,
    Finding,
    InputError,
    Manifest,
    Remark,
    Result,
    Step,
    count,
    fingerprint,
    has_answer_key,
    in_tier,
    shorten,
)
from judgekit.store import StoredRun, has_generated_id, read_baseline, write_baseline

RunLike = StoredRun | str | PathLike[str]
PATH_METRICS = ("step_ratio", "edit_distance")
"""These are worse when they rise. All others are core metrics, and worse when they fall."""
UNFINISHED = "{} did not finish."
UNNAMED = "unnamed: "
"""Starts the name of a trace with a made-up id, where that counts as a task of its own."""
_DIGITS = 6
_LETTERS = {True: "y", False: "n", None: "?"}
_PATTERN_IN_MESSAGE = re.compile(r" matches `(.*)`\.", re.DOTALL)


class Veto(NamedTuple):
    """A kind of safety violation. A known one does not excuse another tool or pattern."""

    rule: str
    """The rule and its tool, as in "once on refund"."""
    entry_hash: str


@dataclass
class ReducedRun:
    """What the gate needs to know about a run. Only `baseline` is stored in a file."""

    baseline: Baseline
    tags: list[str] = field(default_factory=list)
    gaps: list[Remark] = field(default_factory=list)
    failed_traces: dict[str, str] = field(default_factory=dict)
    vetoed_traces: dict[tuple[str, Veto], tuple[str, str | None]] = field(default_factory=dict)
    """By task and veto: a trace's id, and the rule's entry."""
    unjudged: set[str] = field(default_factory=set)
    safety_unchecked: set[str] = field(default_factory=set)
    made_up_ids: list[str] = field(default_factory=list)
    """These traces cannot be paired with those of another run. The baseline leaves them out."""
    problems: ProblemKeys = field(default_factory=ProblemKeys)
    failed_calibration: bool = False


def save_baseline(
    run: RunLike, path: str | PathLike[str], *, overwrite: bool = False, unpaired: bool = False
) -> None:
    """Write a run's figures as a small file for `compare`. It holds no text of any trace.

    `overwrite` replaces an earlier file, and keeps its record of what was accepted. `unpaired`
    allows traces without ids, which only an unpaired comparison can use.

    >>> import tempfile, judgekit as jk
    >>> chat = [{"role": "user", "content": "2 + 2?"}, {"role": "assistant", "content": "4"}]
    >>> run = jk.evaluate([{"id": "sum", "messages": chat}], cases={"sum": {"expected_answer": 4}})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_baseline(run, f"{folder}/baseline.json")
    ...     jk.compare(f"{folder}/baseline.json", run).verdict
    'ok'
    """
    path = Path(path).expanduser()
    reduced = reduce_run(run, "the run", unpaired)
    if gaps := " ".join(map(str, reduced.gaps)):
        raise InputError(f"a run with gaps cannot be a baseline. {gaps} Complete it first.")
    if not any(task.values for task in reduced.baseline.tasks.values()):
        raise InputError("the run has no metric to compare. Add cases, or a model as judge.")
    try:
        accepted = read_baseline(path).accepted
        refusal = "the file exists. Update it with compare --accept REASON"
    except InputError:
        accepted = []
        refusal = "the file exists, and is not a baseline. Name another"
    if path.exists() and not overwrite:
        raise InputError(f"{refusal}, or replace it with --overwrite (overwrite=True).", path)
    write_baseline(reduced.baseline.model_copy(update={"accepted": accepted}), path)


def accept(comparison: Comparison, path: Path, run: RunLike, reason: str, by: str) -> Comparison:
    """Put the run that was compared into its baseline file. A tier replaces only its own tasks."""
    if not reason.strip() or not by.strip():
        raise InputError("accepting needs a reason and a name, and neither may be empty.")
    if path.is_dir():
        hint = "Write one with: judgekit baseline RUN --out FILE"
        raise InputError(
            f"only a baseline file can record a reason, not a run folder. {hint}", path
        )
    if gaps := " ".join(map(str, comparison.gaps)):
        raise InputError(
            f"a run cannot be accepted while evidence is lacking. {gaps} If tasks were dropped on "
            "purpose, write a new baseline with: judgekit baseline RUN --out FILE --overwrite"
        )
    old, new = read_baseline(path), reduce_run(run, unpaired=comparison.unpaired).baseline
    kept = {name: task for name, task in old.tasks.items() if name not in new.tasks}
    if comparison.unpaired:
        kept = {name: it for name, it in kept.items() if not in_tier(it.tags, comparison.tags)}
    if kept and (different := setting_differences(old, new)):
        raise InputError(
            f"the other tiers of the baseline would differ in {'; '.join(different)}. "
            "Accept a run of all its tasks."
        )
    record = Acceptance(
        reason=reason.strip(),
        by=by.strip(),
        at=datetime.now(UTC).replace(microsecond=0),
        verdict=comparison.verdict,
        overruled=comparison.reasons,
    )
    update: dict[str, Any] = {"tasks": kept | new.tasks, "accepted": [*old.accepted, record]}
    if kept and (old.causes is None or not {*old.causes} <= {*(new.causes or ())}):
        update["causes"] = None  # the tiers are counted under different causes
    if kept:
        update["sample"] = min(old.sample, new.sample)
    write_baseline(new.model_copy(update=update), path)
    return comparison.model_copy(update={"accepted": record})


def load_baseline(source: RunLike, unpaired: bool = False) -> ReducedRun:
    if isinstance(source, str | PathLike) and not Path(source).expanduser().is_dir():
        return ReducedRun(read_baseline(Path(source).expanduser()))
    return reduce_run(source, "the baseline", unpaired)


def reduce_run(
    source: RunLike, run_name: str = "the new run", unpaired: bool = False
) -> ReducedRun:
    run = _as_run(source, run_name)
    dimensions = [f"scores.{name}" for name in run.manifest.rubric.dimensions]
    metrics = [*RATES, "score", *dimensions, *PATH_METRICS]
    tasks: dict[str, _TaskTrials] = defaultdict(_TaskTrials)
    unjudged, safety_unchecked, made_up, failed = set(), set(), [], {}
    vetoed: dict[tuple[str, Veto], tuple[str, str | None]] = {}
    problems = ProblemKeys.of(run)
    for result in run:
        is_made_up = not result.task_id and has_generated_id(result, run, in_doubt=True)
        task = UNNAMED * (is_made_up and unpaired) + task_of(result)
        vetoes = {_veto(finding): finding.entry for finding in result.findings if finding.veto}
        vetoed |= {(task, veto): (result.trace_id, entry) for veto, entry in vetoes.items()}
        if is_made_up and not unpaired:
            made_up.append(task)
            continue
        trials = tasks[task]
        trials.cases.update(filter(None, [result.case_hash]))
        trials.tags.update(result.tags)
        if result.thread_id and not result.task_id:
            trials.thread = fingerprint(result.thread_id)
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
        if problem := problems.by_trace.get(result.trace_id):
            trials.problems[problem] += 1
    baseline = Baseline(
        package_version=run.manifest.package_version,
        judge=run.manifest.judge["name"],
        rubric=run.manifest.rubric.name,
        settings=_settings(run.manifest),
        metrics=metrics,
        causes=problems.causes,
        sample=run.summary.sample.share if run.finished and run.summary.sample else 1,
        tasks={task: tasks[task].as_task(metrics, run) for task in sorted(tasks)},
    )
    calibration = run.calibration
    return ReducedRun(
        baseline,
        tags=run.manifest.tags,
        gaps=_gaps(run, run_name, unjudged, made_up),
        failed_traces=failed,
        vetoed_traces=vetoed,
        unjudged=unjudged,
        safety_unchecked=safety_unchecked,
        made_up_ids=made_up,
        problems=problems,
        failed_calibration=calibration is not None and not calibration.acceptable,
    )


def _as_run(source: RunLike, run_name: str) -> StoredRun:
    if isinstance(source, StoredRun):
        return source
    if not isinstance(source, str | PathLike):
        raise InputError(f"{run_name} is a {type(source).__name__}. Give a run, or its folder.")
    if Path(source).expanduser().is_file():
        raise InputError(
            f"this is a file, but {run_name} must be a folder that judgekit run wrote. A baseline "
            "file is compare's first argument, and label files go to calibrate or crosscheck.",
            source,
        )
    return StoredRun.open(source)


class _Row(NamedTuple):
    """What the gate keeps of one trial."""

    figures: tuple[float | None, ...]
    answers: tuple[tuple[str, str], ...]
    """Each checklist item, with its letter."""


@dataclass
class _TaskTrials:
    cases: set[str] = field(default_factory=set)
    tags: set[str] = field(default_factory=set)
    rows: dict[_Row, list[str]] = field(default_factory=dict)
    """The ids of the traces that have each row."""
    vetoes: Counter[str] = field(default_factory=Counter)
    entries: Counter[Veto] = field(default_factory=Counter)
    problems: Counter[str] = field(default_factory=Counter)
    unchecked: int = 0
    thread: str | None = None

    def as_task(self, metrics: list[str], run: StoredRun) -> BaselineTask:
        # Sorted, so that the order in which trials arrived changes neither file nor test.
        ordered = sorted(self.rows.items(), key=lambda it: (str([*it[0].figures]), it[0].answers))
        rows = [row for row, ids in ordered for _ in ids]
        columns = {name: [row.figures[at] for row in rows] for at, name in enumerate(metrics)}
        answers = [dict(row.answers) for row in rows]
        items = sorted(set().union(*answers))
        copies = [size for _, ids in ordered for size in _copies_among(ids, run)]
        entries: dict[str, dict[str, int]] = {}
        for veto, trials in sorted(self.entries.items()):
            entries.setdefault(veto.rule, {})[veto.entry_hash] = trials
        return BaselineTask(
            case_hash="+".join(sorted(self.cases)) or None,
            thread=self.thread,
            tags=sorted(self.tags),
            trials=len(rows),
            values={name: cells for name, cells in columns.items() if set(cells) - {None}},
            checklist={item: "".join(each.get(item, "-") for each in answers) for item in items},
            copies=copies if len(copies) > len(ordered) else [],
            vetoes=dict(sorted(self.vetoes.items())),
            entries=entries,
            problems=dict(sorted(self.problems.items())),
            unchecked=self.unchecked,
        )


def _copies_among(ids: list[str], run: StoredRun) -> list[int]:
    """How many of these traces have the same steps. Ids and times are ignored."""
    if len(ids) > 1:
        with suppress(KeyError, InputError):  # without its traces, a run may be all copies
            steps = (run.traces[each].steps for each in ids)
            hashes = (fingerprint([step.content for step in each]) for each in steps)
            return sorted(Counter(hashes).values())
    return [len(ids)]


def _row(result: Result, metrics: list[str]) -> _Row:
    figures = {
        name.removeprefix("metrics."): round(value, _DIGITS)
        for name, value in figures_of(result).items()
        if math.isfinite(value)
    }
    has_key = result.case is not None and has_answer_key(result.case)
    if has_key and result.passed is False:
        figures["pass_rate"] = 0.0  # it fails even if an unclear answer is right
    # A failed process lowers the pass rate, but would go unseen where nothing decides the outcome.
    if has_key or result.outcome_passed is not None:
        figures.pop("process_rate", None)
    asked = [] if result.by_rules else result.checklist
    answers = sorted((each.item, _LETTERS[each.met]) for each in asked)
    return _Row(tuple(figures.get(name) for name in metrics), tuple(answers))


def _veto(finding: Finding) -> Veto:
    """Hashed, since an entry may quote a secret or a trace."""
    # Runs of 1.0.0 have the pattern alone, in the message, and so give the start of today's hash.
    match = finding.rule == "forbidden_argument" and _PATTERN_IN_MESSAGE.search(finding.message)
    parts = [match[1] if match else None, finding.entry]
    if finding.rule == "forbidden_tool":
        parts = []  # the tool says more than the pattern that it matched
    rule = shorten(f"{finding.rule} on {finding.tool}" if finding.tool else finding.rule, 120)
    return Veto(rule, "".join(fingerprint(part, length=8) for part in parts if part))


def _gaps(run: StoredRun, run_name: str, unjudged: set[str], made_up: list[str]) -> list[Remark]:
    """The evidence that the run lacks."""
    gaps = []
    if not run.finished:
        gaps.append(Remark(text=UNFINISHED.format(run_name.capitalize())))
    elif any(notice.unreadable for notice in run.summary.notices):
        gaps.append(Remark(text=f"Some records of {run_name} were unreadable: see its summary."))
    if unjudged:
        text = f"Tasks with an unjudged or pending trace in {run_name}."
        gaps.append(Remark(text=text, tasks=sorted(unjudged)))
    if made_up:
        text = (
            f"{run_name.capitalize()} has {count(len(made_up), 'trace')} with no task_id and no id "
            "of its own, and an id that judgekit made up pairs with nothing. Give each trace a "
            "task_id, the same in every run, and judge them again. If the tasks differ from run "
            "to run, add --unpaired. The traces."
        )
        gaps.append(Remark(text=text, tasks=made_up))
    return gaps


def _settings(manifest: Manifest) -> dict[str, str]:
    """A server's address is left out, since servers move; cases are compared task by task."""
    judge: dict[str, Any] = {
        f"judge's {key}": value
        for key, value in sorted(manifest.judge.items())
        if key not in ("name", "api_base") and value not in (None, {})
    }
    hashes = {name: value for name, value in manifest.hashes.items() if name != "cases"}
    options = manifest.model_dump(
        include={"level", "repeats", "skip_failed"}, exclude_defaults=True
    )
    settings = judge | hashes | manifest.code_hashes | options
    return {name: fingerprint(value, length=8) for name, value in settings.items()}


def setting_differences(old: Baseline, new: Baseline) -> list[str]:
    names = [n for n in old.settings | new.settings if old.settings.get(n) != new.settings.get(n)]
    # Which graders there are is part of the suite, and 1.0.0 did not hash their code.
    shared = old.settings.keys() & new.settings.keys()
    names = [n for n in names if n in shared or not n.startswith("code of ")]
    names = [f"rubric ({_rubric_change(old, new)})" if n == "rubric" else n for n in names]
    if old.judge == new.judge:
        return names
    others = [name for name in names if not name.startswith("judge's")]
    return [f"judge ({old.judge} and {new.judge})", *others]


def _rubric_change(old: Baseline, new: Baseline) -> str:
    if old.rubric != new.rubric:
        return f"{old.rubric} and {new.rubric}"
    lost = [f"lost {name}" for name in old.metrics if name not in new.metrics]
    gained = [f"gained {name}" for name in new.metrics if name not in old.metrics]
    return ", ".join(lost + gained) or "same name and dimensions, other content"


def derive_references(run: StoredRun) -> list[Case]:
    """For each task, the calls of its passing trace of median length (the lower median)."""
    paths: dict[str, dict[str, list[Call]]] = defaultdict(dict)
    for result in run:
        if result.passed and result.task_id:
            with suppress(ValidationError):  # a case cannot name a free-text action
                path = list(map(_as_call, run.traces[result.trace_id].calls))
                paths[result.task_id][result.trace_id] = path
    cases = []
    for task_id, by_trace in paths.items():
        ranked = sorted(by_trace.items(), key=lambda item: (len(item[1]), item[0]))
        _, median = ranked[(len(ranked) - 1) // 2]
        cases.append(Case(task_id=task_id, reference=median))
    return cases


def _as_call(step: Step) -> Call:
    arguments = step.arguments if isinstance(step.arguments, dict) else {}
    return Call(tool=step.tool or "", arguments=arguments)
