"""Write a run folder as results arrive, so that a run that is stopped loses none of them."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from filelock import Timeout

from judgekit.schema import Calibration, InputError, Manifest, Model, Result, Summary, Trace
from judgekit.store._calibrations import load_calibration, save_calibration
from judgekit.store._label_file import stamp_labels
from judgekit.store._outputs import is_report_page, refuse_foreign
from judgekit.store._runs import (
    CALIBRATION,
    MANIFEST,
    OUTDATED_CALIBRATION,
    REPORT,
    RESULTS,
    SUMMARY,
    TRACES,
    StoredLines,
    read_stored,
)
from judgekit.store._text import (
    explaining_faults,
    locked,
    open_private,
    pass_on_access,
    replacing,
    write_text,
)
from judgekit.store._trace_hashes import TraceHashes, trace_hash

LOCK = ".lock"
_ALSO_SETTINGS = {"sources": "traces", "second_judge": "second judge or its share", "tags": "tags"}


class _Journal:
    """A JSONL file that is appended to in any order, and put in order at the end."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offsets: dict[str, int] = {}
        self._file = open_private(path, "a+b")
        self._file.seek(0)
        self._size = sum(len(line) for line in self._file if line.endswith(b"\n"))
        self._file.truncate(self._size)  # a line that a crash cut off

    def append(self, key: str, record: Model) -> None:
        line = record.model_dump_json().encode() + b"\n"
        self._file.write(line)
        self._file.flush()
        self._offsets[key] = self._size
        self._size += len(line)

    def keep_only(self, keys: Iterable[str]) -> None:
        with replacing(self._path) as ordered, self._file:
            for key in keys:
                self._file.seek(self._offsets[key])
                ordered.write(self._file.readline())

    def close(self) -> None:
        self._file.close()


class _KeptCalibration:
    """A folder's calibration is set aside once a trace that the folder held changes or is gone."""

    def __init__(self, folder: Path, overwrite: bool) -> None:
        self._path, self._aside = folder / CALIBRATION, folder / OUTDATED_CALIBRATION
        self._is_aside = False
        self._awaited: dict[str, str | None] = {}
        if not self._path.is_file():
            return
        hashes = TraceHashes.of_folder(folder)
        try:
            self._awaited = {key: hashes.get(key) for key in hashes.ids()}
        except InputError:  # damaged traces cannot be compared
            self._path.replace(self._aside)
        # After a stop there would be no old traces to compare, so it goes now and may return.
        if overwrite and self._awaited:
            self._set_aside()

    def see(self, trace: Trace) -> None:
        if trace.id not in self._awaited:
            return
        if self._awaited[trace.id] == trace_hash(trace):
            del self._awaited[trace.id]
        else:
            self._set_aside()

    def settle(self) -> None:
        if self._awaited:
            self._set_aside()
        elif self._is_aside:
            self._aside.replace(self._path)

    def _set_aside(self) -> None:
        if not self._is_aside:
            self._path.replace(self._aside)
            self._is_aside = True


class RunWriter:
    """Holds a folder for one run. What the folder held stays as it is until a result arrives."""

    def __init__(self, path: Path, manifest: Manifest, overwrite: bool) -> None:
        self.path = path
        self._manifest = manifest
        self._overwrite = overwrite
        self._journals: tuple[_Journal, _Journal] | None = None
        self._calibration: _KeptCalibration | None = None
        self._held = ExitStack()
        self._earlier_results = StoredLines(Result, path / RESULTS, "trace_id")
        self._earlier_traces = StoredLines(Trace, path / TRACES, "id")

    def __enter__(self) -> Self:
        with explaining_faults(self.path, "written"), ExitStack() as held:
            self._refuse_foreign_files()
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                held.enter_context(locked(self.path / LOCK, self.path / RESULTS, timeout=0))
            except Timeout:
                raise InputError("another run is writing to this folder.", self.path) from None
            if not self._overwrite:
                self._refuse_other_settings()
                refuse_foreign(self.path / REPORT, is_report_page, "a report")
            self._held = held.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with explaining_faults(self.path, "written"):
            self._held.close()

    def add(self, trace: Trace, result: Result) -> Result:
        """The result that stands. A pending one does not displace an earlier verdict."""
        with explaining_faults(self.path, "written"):
            traces, results = self._journals = self._journals or self._begin()
            if result.status == "pending":
                result = self._standing(trace, result)
            if self._calibration:
                self._calibration.see(trace)
            traces.append(trace.id, trace)
            results.append(trace.id, result)
        return result

    def keep_calibration(self, given: Calibration | None) -> Calibration | None:
        """The run's calibration: the one given, or else the folder's, if its traces stand."""
        if self._calibration:
            with explaining_faults(self.path, "written"):
                self._calibration.settle()
        if given:
            save_calibration(given, self.path)
        return given or load_calibration(self.path)

    def finish(self, order: list[str], manifest: Manifest, summary: Summary) -> None:
        """Put the lines in the order of the traces. The summary, written last, marks the end."""
        for journal in self._journals or ():
            journal.keep_only(order)
        write_text(self.path / MANIFEST, manifest.model_dump_json(indent=2))
        write_text(self.path / SUMMARY, summary.model_dump_json(indent=2))

    def _begin(self) -> tuple[_Journal, _Journal]:
        stamp_labels(self.path)
        self._calibration = _KeptCalibration(self.path, self._overwrite)
        for path in (self.path / SUMMARY, self.path / REPORT):
            pass_on_access(path, path)
            path.unlink(missing_ok=True)
        for name in (RESULTS, TRACES) if self._overwrite else ():
            write_text(self.path / name, "")
        write_text(self.path / MANIFEST, self._manifest.model_dump_json(indent=2))
        journals = _Journal(self.path / TRACES), _Journal(self.path / RESULTS)
        for journal in journals:
            self._held.callback(journal.close)
        return journals

    def _standing(self, trace: Trace, pending: Result) -> Result:
        earlier = self._earlier_results.get(trace.id)
        if earlier is None or earlier.status != "ok" or earlier.findings != pending.findings:
            return pending
        # As stored, since JSON does not keep every value's type.
        stored = Trace.model_validate_json(trace.model_dump_json())
        return earlier if self._earlier_traces.get(trace.id) == stored else pending

    def _refuse_foreign_files(self) -> None:
        own = [
            (self.path / name).resolve() for name in (MANIFEST, TRACES, RESULTS, SUMMARY, REPORT)
        ]
        inputs = {Path(source) for source in self._manifest.sources}
        if inputs & {*own, self.path.resolve()}:
            raise InputError("the traces are read from here. Name another --out.", self.path)
        present = [path.name for path in own if path.exists()]
        if present and not self._earlier_manifest():
            cause = f"it holds a {present[0]} that is not of a run. Name another --out."
            raise InputError(cause, self.path)

    def _refuse_other_settings(self) -> None:
        if earlier := self._earlier_manifest():
            differences = earlier.differences(self._manifest) + [
                what
                for field, what in _ALSO_SETTINGS.items()
                if getattr(earlier, field) != getattr(self._manifest, field)
            ]
            if differences:
                raise InputError(
                    f"it holds a run that differs in: {', '.join(differences)}. "
                    "Name another folder, or replace the run with --overwrite (overwrite=True).",
                    self.path,
                )

    def _earlier_manifest(self) -> Manifest | None:
        try:
            return read_stored(Manifest, self.path / MANIFEST)
        except InputError:
            return None
