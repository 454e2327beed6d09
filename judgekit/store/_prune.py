"""Delete old runs, and nothing that judgekit did not write."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from judgekit.schema import InputError, Manifest, Probe
from judgekit.store._causes import CAUSE_FILES, is_unedited_causes
from judgekit.store._files import file_errors, is_report_page
from judgekit.store._label_reader import LABELS
from judgekit.store._probes import PROBE
from judgekit.store._run_writer import LOCK, REQUESTS, is_request_file
from judgekit.store._runs import (
    CALIBRATION,
    MANIFEST,
    OUTDATED_CALIBRATION,
    REPORT,
    RESULTS,
    SUMMARY,
    TRACES,
    is_calibration,
    read_if_valid,
)

_NAMES = (SUMMARY, REPORT, CALIBRATION, OUTDATED_CALIBRATION, TRACES, RESULTS, MANIFEST)
_WRITTEN = "|".join([*map(re.escape, _NAMES), REQUESTS.pattern, CAUSE_FILES.pattern])
_OWN = re.compile(rf"{_WRITTEN}|\.({_WRITTEN})\.partial|\.labels\w*\.csv\.lock")


class OldRun(NamedTuple):
    path: Path
    in_use: bool
    """It is being written, and so was left alone."""
    kept: list[str]
    """What else its folder holds."""


def prune_runs(folders: list[Path], before: float, dry_run: bool = False) -> Iterator[OldRun]:
    """Delete the runs in or under `folders` that were last written before a Unix time."""
    for folder in folders:
        if not folder.is_dir():
            raise InputError("there is no such folder. Name a run, or a folder of runs.", folder)
    # From the bottom up, as one run may lie in another's folder. No link is followed.
    walked = (Path(path) for folder in folders for path, _, _ in os.walk(folder, topdown=False))
    runs = {path.resolve(): path for path in walked if _is_run(path)}
    gone: set[Path] = set()
    for real, path in runs.items():
        with file_errors(path, "pruned"):
            if old := _prune(path, before, dry_run, gone):
                gone |= set() if old.in_use or old.kept else {real}
                yield old


def _is_plain_file(path: Path) -> bool:
    return os.path.isfile(path) and not path.is_symlink()  # noqa: PTH113 - false if unreadable


def _is_run(folder: Path) -> bool:
    """Or a probe, whose report holds traces too."""
    is_run = _is_plain_file(folder / MANIFEST) and read_if_valid(Manifest, folder / MANIFEST)
    return bool(is_run) or _is_probe(folder)


def _is_probe(folder: Path) -> bool:
    """A run may hold a copy of a probe's file."""
    is_alone = _is_plain_file(folder / PROBE) and not (folder / MANIFEST).exists()
    return is_alone and read_if_valid(Probe, folder / PROBE) is not None


def _named_files(folder: Path) -> list[Path]:
    is_probe = _is_probe(folder)
    paths = [folder / REPORT, folder / PROBE] if is_probe else folder.iterdir()
    return [p for p in paths if (is_probe or _OWN.fullmatch(p.name)) and _is_plain_file(p)]


def _is_own(path: Path) -> bool:
    """A user's file may have a name that a run uses. An empty one holds nothing to lose."""
    if CAUSE_FILES.fullmatch(path.name):
        return is_unedited_causes(path)
    kinds = {REPORT: is_report_page, CALIBRATION: is_calibration}
    is_own = is_request_file if REQUESTS.fullmatch(path.name) else kinds.get(path.name)
    return not is_own or is_own(path) or path.read_bytes() in (b"", b"{}")


def _own_files(folder: Path) -> list[Path]:
    """The manifest comes last, so that a prune that is stopped can be run again."""
    return sorted(filter(_is_own, _named_files(folder)), key=lambda path: path.name == MANIFEST)


def _is_old(folder: Path, before: float) -> bool:
    """A run that people are still labelling is not old."""
    files = [*_named_files(folder), *filter(Path.is_file, [folder / LABELS])]
    return all(file.stat().st_mtime < before for file in files)


def _prune(folder: Path, before: float, dry_run: bool, gone: set[Path]) -> OldRun | None:
    if not _is_old(folder, before):
        return None
    lock = folder / LOCK
    with ExitStack() as held:
        if _is_plain_file(lock) or not (dry_run or os.path.lexists(lock)):
            try:
                held.enter_context(FileLock(lock, timeout=0, mode=0o600))
            except Timeout:
                return OldRun(folder, in_use=True, kept=[])
        if not _is_old(folder, before):  # It was resumed just now.
            return None
        files = _own_files(folder)
        own = files + [lock] * _is_plain_file(lock)
        others = (it for it in folder.iterdir() if it not in own)
        kept = sorted(it.name for it in others if folder.resolve() / it.name not in gone)
        for file in [] if dry_run else files:
            file.unlink()
    if not dry_run:
        if lock in own:
            lock.unlink(missing_ok=True)
        if not (kept or folder.is_symlink() or folder.samefile(Path.cwd())):
            folder.rmdir()
    return OldRun(folder, in_use=False, kept=kept)
