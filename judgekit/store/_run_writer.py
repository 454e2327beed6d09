"""Write a run folder as results arrive, so that a run that is stopped loses none of them."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Self

from filelock import Timeout

from judgekit.schema import Calibration, Cause, InputError, Manifest, Model, Result, Summary, Trace
from judgekit.store._causes import remove_causes, save_causes
from judgekit.store._files import (
    file_errors,
    is_report_page,
    locked,
    open_private,
    pass_on_access,
    refuse_foreign,
    replacing,
    write_text,
)
from judgekit.store._label_writer import add_missing_hashes
from judgekit.store._runs import (
    CALIBRATION,
    MANIFEST,
    OUTDATED_CALIBRATION,
    REPORT,
    RESULTS,
    SUMMARY,
    TRACES,
    StoredLines,
    TraceHashes,
    load_calibration,
    read_if_valid,
    save_calibration,
    trace_hash,
)

LOCK = ".lock"
_OTHER_SETTINGS = {"sources": "traces", "second_judge": "second judge or its share", "tags": "tags"}

REQUESTS = re.compile(r"requests-\d+\.jsonl")
_REQUEST_ID = re.compile(rb'\{"custom_id": "([0-9a-f]{48}-\w+)", "method": "POST"')
# OpenAI's limits.
_MOST_REQUESTS = 50_000
_MOST_BYTES = 200_000_000


@contextmanager
def locked_folder(folder: Path, busy: str) -> Iterator[None]:
    """Lock a folder, or raise with `busy` as the cause."""
    with ExitStack() as stack:
        with file_errors(folder, "written"):
            try:
                stack.enter_context(locked(folder / LOCK, folder / RESULTS, timeout=0))
            except Timeout:
                raise InputError(busy, folder) from None
        yield


class RunWriter:
    """Holds a folder for one run. What the folder held stays as it is until a result arrives."""

    def __init__(self, path: Path, manifest: Manifest, overwrite: bool) -> None:
        self.path = path
        self._manifest = manifest
        self._overwrite = overwrite
        self._journals: tuple[_Journal, _Journal] | None = None
        self._calibration: _CalibrationCheck | None = None
        self._held = ExitStack()
        self._earlier_results = StoredLines(Result, path / RESULTS, "trace_id")
        self._earlier_traces = StoredLines(Trace, path / TRACES, "id")

    def __enter__(self) -> Self:
        with file_errors(self.path, "written"), ExitStack() as held:
            self._refuse_foreign_files()
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            held.enter_context(locked_folder(self.path, "another run is writing to this folder."))
            if not self._overwrite:
                self._refuse_other_settings()
                refuse_foreign(self.path / REPORT, is_report_page, "a report")
            self._held = held.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with file_errors(self.path, "written"):
            self._held.close()

    def add(self, trace: Trace, result: Result) -> Result:
        """Returns the result that was stored. A pending one does not replace an earlier verdict."""
        with file_errors(self.path, "written"):
            traces, results = self._journals = self._journals or self._begin()
            if result.status == "pending":
                result = self._earlier_if_unchanged(trace, result)
            if self._calibration:
                self._calibration.check(trace)
            traces.append(trace.id, trace)
            results.append(trace.id, result)
        return result

    def keep_calibration(self, given: Calibration | None) -> Calibration | None:
        """The run's calibration: the one given, or else the folder's, unless that is outdated."""
        if self._calibration:
            with file_errors(self.path, "written"):
                self._calibration.finish()
        if given:
            save_calibration(given, self.path)
        return given or load_calibration(self.path)

    def results(self) -> Mapping[str, Result]:
        """Those that were added, read from the folder one at a time."""
        return StoredLines(Result, self.path / RESULTS, "trace_id")

    def keep_causes(self, causes: list[Cause], given: Path | None) -> Path | None:
        """The file that holds them. One that was edited, or `given` to this run, stays as it is."""
        if causes or self._overwrite:
            remove_causes(self.path, given)
        return save_causes(causes, self.path, given) if causes else None

    def finish(self, order: list[str], manifest: Manifest, summary: Summary) -> None:
        """Put the lines in the order of the traces. The summary, written last, marks the end."""
        for journal in self._journals or ():
            journal.keep_only(order)
        write_text(self.path / MANIFEST, manifest.model_dump_json(indent=2))
        write_text(self.path / SUMMARY, summary.model_dump_json(indent=2))

    def _begin(self) -> tuple[_Journal, _Journal]:
        add_missing_hashes(self.path)
        self._calibration = _CalibrationCheck(self.path, self._overwrite)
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

    def _earlier_if_unchanged(self, trace: Trace, pending: Result) -> Result:
        earlier = self._earlier_results.get(trace.id)
        if earlier is None or earlier.status != "ok" or earlier.findings != pending.findings:
            return pending
        # As stored, since JSON does not keep every value's type.
        stored = Trace.model_validate_json(trace.model_dump_json())
        return earlier if self._earlier_traces.get(trace.id) == stored else pending

    def _refuse_foreign_files(self) -> None:
        names = MANIFEST, TRACES, RESULTS, SUMMARY, REPORT
        own = [(self.path / name).resolve() for name in names]
        inputs = {Path(source) for source in self._manifest.sources}
        if inputs & {*own, self.path.resolve()}:
            raise InputError("the traces are read from here. Name another --out.", self.path)
        present = [path.name for path in own if path.exists()]
        if present and not read_if_valid(Manifest, self.path / MANIFEST):
            cause = f"it holds a {present[0]} that is not of a run. Name another --out."
            raise InputError(cause, self.path)

    def _refuse_other_settings(self) -> None:
        if earlier := read_if_valid(Manifest, self.path / MANIFEST):
            differences = earlier.differences(self._manifest) + [
                what
                for field, what in _OTHER_SETTINGS.items()
                if getattr(earlier, field) != getattr(self._manifest, field)
            ]
            # A larger sample holds all of a smaller one, so only a smaller one loses results.
            differences += ["sample"] * (self._manifest.sample < earlier.sample)
            if differences:
                raise InputError(
                    f"it holds a run that differs in: {', '.join(differences)}. "
                    "Name another folder, or replace the run with --overwrite (overwrite=True).",
                    self.path,
                )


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


class _CalibrationCheck:
    """Renames a folder's calibration as outdated when one of its traces changes or is gone."""

    def __init__(self, folder: Path, overwrite: bool) -> None:
        self._path, self._outdated_path = folder / CALIBRATION, folder / OUTDATED_CALIBRATION
        self._is_outdated = False
        self._unseen: dict[str, str | None] = {}
        if not self._path.is_file():
            return
        hashes = TraceHashes.of_folder(folder)
        try:
            self._unseen = {key: hashes.get(key) for key in hashes.ids()}
        except InputError:  # damaged traces cannot be compared
            self._path.replace(self._outdated_path)
        # After a stop there would be no old traces to compare, so rename now and maybe undo it.
        if overwrite and self._unseen:
            self._mark_outdated()

    def check(self, trace: Trace) -> None:
        if trace.id not in self._unseen:
            return
        if self._unseen[trace.id] == trace_hash(trace):
            del self._unseen[trace.id]
        else:
            self._mark_outdated()

    def finish(self) -> None:
        if self._unseen:
            self._mark_outdated()
        elif self._is_outdated:
            self._outdated_path.replace(self._path)

    def _mark_outdated(self) -> None:
        if not self._is_outdated:
            self._path.replace(self._outdated_path)
            self._is_outdated = True


@dataclass
class _RequestFile:
    file: IO[bytes]
    model: str
    requests: int = 0


class RequestFiles(ExitStack):
    """A run's batch requests, in files that a provider accepts: one model each, and not too large.

    The last round's files stay as they are until `commit`.
    """

    def __init__(self, folder: Path, most_tokens: int | None = None) -> None:
        super().__init__()
        # Three bytes to a token errs high, and needs no tokenizer.
        self._most_bytes = min(_MOST_BYTES, 3 * (most_tokens or _MOST_BYTES))
        self._folder = folder
        self._files: list[_RequestFile] = []

    def add(self, request: dict[str, Any]) -> None:
        line = json.dumps(request, ensure_ascii=False).encode() + b"\n"
        with file_errors(self._folder, "written"):
            target = self._file_for(request["body"]["model"], len(line))
            target.file.write(line)
        target.requests += 1

    def earlier_ids(self) -> list[str]:
        ids: list[str] = []
        for path in self._earlier():
            with file_errors(path, "read"), path.open("rb") as file:
                ids += (match[1].decode() for line in file if (match := _REQUEST_ID.match(line)))
        return ids

    def commit(self) -> dict[Path, int]:
        """The new files, and how many requests each holds."""
        for path in self._earlier():
            path.unlink()
        written = {}
        paths = (self._folder / f"requests-{number}.jsonl" for number in count(1))
        for each in self._files:
            path = next(path for path in paths if not os.path.lexists(path))
            with replacing(path) as file:
                each.file.seek(0)
                shutil.copyfileobj(each.file, file)
            written[path] = each.requests
        return written

    def _file_for(self, model: str, size: int) -> _RequestFile:
        for each in self._files:
            fits = each.requests < _MOST_REQUESTS and each.file.tell() + size <= self._most_bytes
            if each.model == model and fits:
                return each
        file = self.enter_context(TemporaryFile(dir=self._folder))  # noqa: SIM115
        self._files.append(_RequestFile(file, model))
        return self._files[-1]

    def _earlier(self) -> list[Path]:
        return sorted(path for path in self._folder.iterdir() if is_request_file(path))


def is_request_file(path: Path) -> bool:
    """By its name, and by ids that judgekit made: users have batch files of their own."""
    if not REQUESTS.fullmatch(path.name) or not path.is_file():
        return False
    with file_errors(path, "read"), path.open("rb") as file:
        return all(map(_REQUEST_ID.match, file))
