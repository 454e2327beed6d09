"""`trend`, and its result as users hold it."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from judgekit.agreement import tied_to_cases, trust
from judgekit.analysis import RunLike, TrendBuilder, TrendRun
from judgekit.report import trend_frame, trend_html, write_trend
from judgekit.schema import Calibration, InputError, Manifest, TrendFigures, count, some
from judgekit.store import StoredRun, is_run_folder, read_manifest


class Trend(TrendFigures):
    """What `trend` gives. A notebook shows its charts."""

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each group, and the ends of each interval as columns."""
        return trend_frame(self)

    def write_report(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the charts as one page (`.html`), or a row for each group (`.csv`)."""
        write_trend(self, Path(path).expanduser(), overwrite)

    def _repr_html_(self) -> str:
        return trend_html(self, in_notebook=True)

    def __repr__(self) -> str:
        marks = count(sum(len(group.marks) for group in self.groups), "mark")
        return f"<Trend by {self.by}: {count(len(self.groups), 'group')}, {marks}>"


def trend(*runs: RunLike | Iterable[RunLike], by: str = "week", timezone: str = "UTC") -> Trend:
    """The pass rate, scores, vetoes, cost and causes of the runs' traces, group by group.

    Args:
        runs: Runs, their folders, a folder of them or a pattern such as "runs/*".
        by: "day", "week", "month", "run", or a field such as "version", "tag" or a metadata key.
        timezone: In which days start, such as "Europe/Paris". Weeks start on Monday.

    >>> import judgekit as jk
    >>> chat = [{"role": "user", "content": "2 + 2?"}, {"role": "assistant", "content": "4"}]
    >>> record = {"id": "sum", "timestamp": "2026-03-02T09:00", "messages": chat}
    >>> run = jk.evaluate([record], cases={"sum": {"expected_answer": 4}})
    >>> [(group.name, group.passed) for group in jk.trend(run, by="week").groups]
    [('2026-W10', 1)]
    """
    found, skipped = _find(runs)
    dimensions = dict.fromkeys(name for each in found for name in each.dimensions)
    calibration = None
    with closing(TrendBuilder(by, timezone, list(dimensions))) as builder:
        for each, name in zip(found, _names(found), strict=True):
            run = each.run if isinstance(each.run, StoredRun) else StoredRun.open(each.run)
            if own := run.calibration:  # it holds for later runs too, until it is stale
                calibration = tied_to_cases(own, run)
            _add_trust(builder.add(run, name), run.manifest, calibration)
        figures = builder.figures()
    notes = [f"These are not runs, and are left out: {some(skipped)}."] * bool(skipped)
    return Trend(**dict(figures) | {"notes": notes + figures.notes})


def _add_trust(kept: TrendRun, manifest: Manifest, calibration: Calibration | None) -> None:
    """A run that grew past its calibration's last day is stale from that day on."""
    whole = trust(manifest, calibration, manifest.created_at)
    kept.trust = dict.fromkeys(kept.groups, whole)
    if whole.status == "stale" and kept.latest:
        at_end = trust(manifest, calibration, max(kept.latest.values()))
        if at_end.status == "stale":
            kept.trust |= {it: trust(manifest, calibration, at) for it, at in kept.latest.items()}


class _Found(NamedTuple):
    run: StoredRun | Path
    path: Path | None
    created_at: datetime
    dimensions: list[str]


def _find(given: Iterable[Any]) -> tuple[list[_Found], list[str]]:
    """The runs, oldest first and each once, and what else a pattern matched."""
    found: dict[object, _Found] = {}
    skipped = []
    for run in _flattened(given):
        if isinstance(run, Path) and not is_run_folder(run):
            skipped.append(str(run))
            continue
        manifest = read_manifest(run) if isinstance(run, Path) else run.manifest
        path = run if isinstance(run, Path) else run.path
        path = path and path.resolve()
        found[path or id(run)] = _Found(
            run, path, manifest.created_at, [*manifest.rubric.dimensions]
        )
    if not found:
        hint = "Traces go to judgekit run first." if skipped else "Name at least one."
        raise InputError(f"there is no run folder. {hint}", some(skipped) or None)
    return sorted(found.values(), key=lambda each: each.created_at), skipped


def _flattened(given: Iterable[Any]) -> Iterator[StoredRun | Path]:
    for each in given:
        if isinstance(each, StoredRun):
            yield each
        elif isinstance(each, str | os.PathLike):
            path = Path(each).expanduser()
            paths = [path] if path.exists() else sorted(map(Path, glob.glob(str(path))))  # noqa: PTH207
            if not paths:
                raise InputError("there is no such run folder.", path)
            for path in paths:
                is_parent = path.is_dir() and not is_run_folder(path)
                yield from (is_parent and sorted(filter(is_run_folder, path.iterdir()))) or [path]
        elif isinstance(each, Iterable) and not isinstance(each, bytes):
            yield from _flattened(each)
        else:
            raise InputError(f"a trend takes runs or their folders, not {type(each).__name__}.")


def _names(found: list[_Found]) -> list[str]:
    """Each folder's name, with as much of its path as tells it from the others."""
    paths = [each.path for each in found if each.path]
    root = os.path.commonpath([path.parent for path in paths]) if paths else ""
    return [
        each.path.relative_to(root).as_posix() if each.path else f"run {number}"
        for number, each in enumerate(found, 1)
    ]
