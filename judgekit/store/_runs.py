"""Read a run folder, and keep the calibrations and baselines that are made from a run."""

import glob
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Generic, Self, overload

from pydantic import ConfigDict, Field, ValidationError

from judgekit.schema import (
    Agent,
    Baseline,
    Calibration,
    InputError,
    Manifest,
    Model,
    Result,
    Segment,
    Summary,
    Trace,
    Verdict,
    describe_invalid,
    fields_from,
    fingerprint,
    suggestion,
)
from judgekit.store._files import (
    M,
    file_errors,
    read_text,
    refuse_foreign,
    validated,
    write_text,
)

MANIFEST, RESULTS, TRACES = "manifest.json", "results.jsonl", "traces.jsonl"
SUMMARY, REPORT, CALIBRATION = "summary.json", "report.html", "calibration.json"
OUTDATED_CALIBRATION = "calibration-outdated.json"

_HASHED_STEP_FIELDS = ("kind", "agent", "text", "tool", "arguments", "result", "error")
_HASHED_TRACE_FIELDS = ("instructions", "final_answer", "final_state", "error")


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
            read_manifest(path),
            _StoredResults(path),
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

    def skim(self) -> Iterator[Result]:
        """The results at speed. Those of a folder come without their verdicts and segments."""
        if self.finished and isinstance(self.results, _StoredResults):
            return self.results.skim()
        return iter(self)

    @cached_property
    def content_hashes(self) -> dict[str, int]:
        """Tell apart traces with one id, far faster than `trace_hash`, but only in this process."""
        traces: Iterable[Any] = self.traces.values()
        if self.path and self.finished:
            path = self.path / TRACES
            traces = _each_line(_TraceContent, path) if path.is_file() else ()
        steps = {"steps": {"__all__": set(_StepContent.model_fields)}}
        return {trace.id: hash(trace.model_dump_json(include=steps)) for trace in traces}

    @cached_property
    def _ids(self) -> list[str]:
        return list(self.results)


class StoredLines(Mapping[str, M], Generic[M]):
    """A JSONL file by id. The last line of an id counts, and one cut off by a crash does not."""

    def __init__(self, kind: type[M], path: Path, id_field: str) -> None:
        self._kind, self._path, self._id_field = kind, path, id_field

    @cached_property
    def _offsets(self) -> dict[str, tuple[int, int]]:
        offsets, offset = {}, 0
        with file_errors(self._path, "read"), self._path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    offsets[str(json.loads(line)[self._id_field])] = offset, number
                except (ValueError, KeyError, TypeError):
                    if line.strip() and line.endswith(b"\n"):
                        cause = "the line is damaged. Run the same command again to restore it."
                        raise InputError(cause, self._path, number) from None
                offset += len(line)
        return offsets

    def __getitem__(self, key: str) -> M:
        offset, number = self._offsets[key]
        with file_errors(self._path, "read"), self._path.open("rb") as file:
            file.seek(offset)
            return _parse(self._kind, file.readline(), self._path, number)

    def __contains__(self, key: object) -> bool:
        return key in self._offsets

    def __iter__(self) -> Iterator[str]:
        return iter(self._offsets)

    def __len__(self) -> int:
        return len(self._offsets)


class _StepContent(Model):
    text: str | None = None
    tool: str | None = None
    arguments: Any = None
    result: Any = None


class _TraceContent(Model):
    id: str
    steps: list[_StepContent]


class _SkimmedResult(Result):
    """No key has these aliases, so the large fields are passed over."""

    model_config = ConfigDict(validate_by_name=False)
    segments: list[Segment] = Field(default_factory=list, validation_alias="no_segments")
    verdict: Verdict | None = Field(default=None, validation_alias="no_verdict")
    second_opinion: Result | None = Field(default=None, validation_alias="no_second_opinion")


class _TraceFields(Model):
    thread_id: str | None = None
    started_at: datetime | None = None
    agent: Agent = Field(default_factory=Agent)
    metadata: dict[str, Any] = Field(default_factory=dict)


class _StoredResults(StoredLines[Result]):
    """Release 1.0.0 kept the thread, start time, agent and metadata only in the traces."""

    def __init__(self, folder: Path) -> None:
        super().__init__(Result, folder / RESULTS, "trace_id")
        self._traces: Mapping[str, _TraceFields] = StoredLines(_TraceFields, folder / TRACES, "id")

    def __getitem__(self, key: str) -> Result:
        return self._completed(super().__getitem__(key))

    def skim(self) -> Iterator[Result]:
        return map(self._completed, _each_line(_SkimmedResult, self._path))

    def _completed(self, result: Result) -> Result:
        if "started_at" not in result.model_fields_set:
            try:
                return result.model_copy(update=fields_from(self._traces[result.trace_id]))
            except (InputError, KeyError):  # results can be read without their traces
                self._traces = {}
        return result


def _each_line(kind: type[M], path: Path) -> Iterator[M]:
    """Of a finished run, which has one line for each id."""
    with file_errors(path, "read"), path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                yield _parse(kind, line, path, number)


def read_manifest(folder: Path) -> Manifest:
    return read_stored(Manifest, folder / MANIFEST)


def is_run_folder(path: str | PathLike[str]) -> bool:
    return (Path(path) / MANIFEST).is_file() and (Path(path) / RESULTS).is_file()


def read_stored(kind: type[M], path: Path) -> M:
    """One of judgekit's own JSON files."""
    return _parse(kind, read_text(path), path, None)


def read_if_valid(kind: type[M], path: Path) -> M | None:
    try:
        return read_stored(kind, path)
    except InputError:
        return None


def _parse(kind: type[M], text: str | bytes, path: Path, line: int | None) -> M:
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        raise InputError(describe_invalid(error), path, line) from None


def has_generated_id(result: Result, run: StoredRun, in_doubt: bool = False) -> bool:
    """Whether judgekit generated the trace's id.

    Release 1.0.0 did not record that. Its ids were a file's name and a number, or ended in ~2.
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


class TraceHashes:
    """The hashes that tie labels to a run's traces. Each is computed on first use."""

    def __init__(self, traces: Mapping[str, Trace]) -> None:
        self._traces = traces
        self._known: dict[str, str] = {}

    @classmethod
    def of_folder(cls, folder: Path) -> Self:
        path = folder / TRACES
        return cls(StoredLines(Trace, path, "id") if path.is_file() else {})

    def get(self, trace_id: str) -> str | None:
        if trace_id not in self._known and trace_id in self._traces:
            self._known[trace_id] = trace_hash(self._traces[trace_id])
        return self._known.get(trace_id)

    def ids(self) -> list[str]:
        return list(self._traces)


def trace_hash(trace: Trace) -> str:
    """A hash of what a person reads: no ids, times, usage, tool definitions or inferred errors.

    Label files hold it, so it must never change for a stored trace. It starts with a letter, so
    that no spreadsheet takes it for a number.
    """
    stored = json.loads(trace.model_dump_json(include={"steps", *_HASHED_TRACE_FIELDS}))
    replies = [step.text for step in trace.steps if step.kind == "reply"]
    if [trace.final_answer] == replies[-1:]:
        stored["final_answer"] = None
    for step in stored["steps"]:
        if step["error_inferred"]:
            step["error"] = None
    steps = [[_content(step[name]) for name in _HASHED_STEP_FIELDS] for step in stored["steps"]]
    return f"h{fingerprint([steps, [_content(stored[name]) for name in _HASHED_TRACE_FIELDS]])}"


def _content(value: Any) -> Any:
    """The same for an object and for its JSON text, however that is spaced or escaped."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return None if value in ("", {}) else value


def load_calibration(where: str | PathLike[str]) -> Calibration | None:
    """The calibration of a file or a folder. `None` for a folder that has none."""
    path = Path(where).expanduser()
    if not path.is_dir():
        if not read_text(path).lstrip().startswith("{"):
            raise InputError("this is not a calibration. Make one with judgekit calibrate.", path)
        return read_stored(Calibration, path)
    return read_stored(Calibration, path / CALIBRATION) if (path / CALIBRATION).exists() else None


def save_calibration(
    calibration: Calibration, where: str | PathLike[str], overwrite: bool = False
) -> Path:
    """Write it to a file, or into a folder. Gives the file. It replaces only a calibration."""
    where = Path(where).expanduser()
    path = where / CALIBRATION if where.is_dir() else where
    if not overwrite:
        refuse_foreign(path, is_calibration, "a calibration")
    write_text(path, calibration.model_dump_json(indent=2))
    return path


def is_calibration(path: Path) -> bool:
    return read_if_valid(Calibration, path) is not None


def read_baseline(path: Path) -> Baseline:
    if not path.exists():
        hint = "Write one with: judgekit baseline RUN --out FILE"
        raise InputError(f"there is no such baseline file or run folder. {hint}", path)
    with file_errors(path, "read"):
        content = path.read_bytes()
    try:
        data = json.loads(content)  # of bytes, it reads the UTF-16 that PowerShell writes too
    except ValueError as error:
        if isinstance(error, json.JSONDecodeError) and '"package_version"' in error.doc:
            cause = "the baseline is damaged, as by a merge conflict. Restore an earlier version."
            raise InputError(cause, path, error.lineno) from None
        data = None
    if not isinstance(data, dict) or not {"package_version", "tasks"} <= data.keys():
        raise InputError(
            "neither a baseline file nor a run folder. Traces go to judgekit run first, and label "
            "files to calibrate or crosscheck.",
            path,
        )
    return validated(Baseline, data, path)


def write_baseline(baseline: Baseline, path: Path) -> None:
    """JSON with one line a task, so that a diff shows which tasks changed."""
    head = baseline.model_dump_json(indent=2, exclude={"tasks"}).removesuffix("\n}")
    tasks = ",\n".join(
        f"    {json.dumps(name, ensure_ascii=False)}: {task.model_dump_json(exclude_defaults=True)}"
        for name, task in sorted(baseline.tasks.items())
    )
    write_text(path, f'{head},\n  "tasks": {{\n{tasks}\n  }}\n}}\n')
