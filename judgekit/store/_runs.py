"""A run's results and traces, in memory or read from its folder as they are needed."""

import glob
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Generic, Self, TypeVar, overload

from pydantic import ValidationError

from judgekit.schema import (
    Calibration,
    InputError,
    Manifest,
    Model,
    Result,
    Summary,
    Trace,
    describe_invalid,
    suggestion,
)
from judgekit.store._text import explaining_faults, read_text

M = TypeVar("M", bound=Model)
MANIFEST, RESULTS, TRACES = "manifest.json", "results.jsonl", "traces.jsonl"
SUMMARY, REPORT, CALIBRATION = "summary.json", "report.html", "calibration.json"
OUTDATED_CALIBRATION = "calibration-outdated.json"


def is_run_folder(path: str | PathLike[str]) -> bool:
    return (Path(path) / MANIFEST).is_file() and (Path(path) / RESULTS).is_file()


def read_stored(kind: type[M], path: Path) -> M:
    """One of judgekit's own JSON files."""
    return _parse(kind, read_text(path), path, None)


class StoredLines(Mapping[str, M], Generic[M]):
    """A JSONL file by id. The last line of an id counts, and one cut off by a crash does not."""

    def __init__(self, kind: type[M], path: Path, id_field: str) -> None:
        self._kind, self._path, self._id_field = kind, path, id_field

    @cached_property
    def _places(self) -> dict[str, tuple[int, int]]:
        places, offset = {}, 0
        with explaining_faults(self._path, "read"), self._path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    places[str(json.loads(line)[self._id_field])] = offset, number
                except (ValueError, KeyError, TypeError):
                    if line.strip() and line.endswith(b"\n"):
                        cause = "the line is damaged. Run the same command again to restore it."
                        raise InputError(cause, self._path, number) from None
                offset += len(line)
        return places

    def __getitem__(self, key: str) -> M:
        offset, number = self._places[key]
        with explaining_faults(self._path, "read"), self._path.open("rb") as file:
            file.seek(offset)
            return _parse(self._kind, file.readline(), self._path, number)

    def __contains__(self, key: object) -> bool:
        return key in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


class StoredRun(Sequence[Result]):
    """The results of a run, in the order of its traces. A position or a trace's id finds one."""

    def __init__(
        self,
        manifest: Manifest,
        results: Mapping[str, Result],
        traces: Mapping[str, Trace],
        summary: Summary | None = None,
        path: Path | None = None,
        calibration: Calibration | None = None,
    ) -> None:
        self.manifest = manifest
        self.results = results
        self.traces = traces
        self.path = path
        self._summary = summary
        self._calibration = calibration

    @classmethod
    def open(cls, folder: str | PathLike[str]) -> Self:
        path = Path(folder).expanduser()
        if not is_run_folder(path):
            raise InputError(f"not a run folder: it has no {MANIFEST} and {RESULTS}.", path)
        return cls(
            read_stored(Manifest, path / MANIFEST),
            StoredLines(Result, path / RESULTS, "trace_id"),
            StoredLines(Trace, path / TRACES, "id"),
            read_stored(Summary, path / SUMMARY) if (path / SUMMARY).is_file() else None,
            path,
        )

    @property
    def finished(self) -> bool:
        return self._summary is not None

    @property
    def summary(self) -> Summary:
        if self._summary is None:
            raise InputError("the run did not finish. Run the same command again.", self.path)
        return self._summary

    @property
    def calibration(self) -> Calibration | None:
        """The one that the run was given, or that `judgekit calibrate` has since made of it."""
        if self.path and (self.path / CALIBRATION).is_file():
            return read_stored(Calibration, self.path / CALIBRATION)
        return self._calibration

    @overload
    def __getitem__(self, key: int | str) -> Result: ...
    @overload
    def __getitem__(self, key: slice) -> list[Result]: ...
    def __getitem__(self, key: int | str | slice) -> Result | list[Result]:
        if isinstance(key, slice):
            return [self.results[trace_id] for trace_id in self._ids[key]]
        if isinstance(key, str) and key not in self.results:
            raise InputError(f'no trace "{key}". {suggestion(key, self._ids)}', self.path)
        return self.results[key if isinstance(key, str) else self._ids[key]]

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results.values())

    def __len__(self) -> int:
        return len(self.results)

    @cached_property
    def _ids(self) -> list[str]:
        return list(self.results)


def has_made_up_id(result: Result, run: StoredRun, in_doubt: bool = False) -> bool:
    """Release 1.0.0 did not record it. Its ids were a file's name and a number, or ended in ~2.

    `in_doubt` is the answer where such a run's folder of traces is gone, and so its files' names.
    """
    if "id_generated" in result.model_fields_set:
        return result.id_generated
    if not (numbered := re.fullmatch(r"(.+)([-~])\d+", result.trace_id)):
        return False
    name, sources = numbered[1], [Path(source) for source in run.manifest.sources]
    if numbered[2] == "~" or not sources:
        return name in run.results or name == "trace"

    def held_such_a_file(source: Path) -> bool:
        if source.is_dir():
            return any(source.glob(f"{glob.escape(name.lstrip('/'))}.*"))
        return source.name.startswith(f"{name}.") if source.suffix else in_doubt

    return any(map(held_such_a_file, sources))


def _parse(kind: type[M], text: str | bytes, path: Path, line: int | None) -> M:
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        raise InputError(describe_invalid(error), path, line) from None
