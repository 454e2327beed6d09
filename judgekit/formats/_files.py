"""Which files a path stands for, and the traces of each."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from judgekit.formats import _limits
from judgekit.formats._assembly import Assembly
from judgekit.formats._evalscope import is_evalscope, reviewed
from judgekit.formats._groups import Found
from judgekit.formats._inspect_zip import is_archive, read_archive
from judgekit.formats._records import PLAIN_TEXT, Record, scan
from judgekit.formats._values import clean, label, mapping
from judgekit.schema import InputError, Notice

_TRACE_TYPES = (".json", ".jsonl", ".ndjson", ".eval")
_TEXT_TYPES = (".txt", ".log")
# What Inspect, EvalScope and Harbor write beside their traces.
_COMPANIONS = (
    *("logs.json", "listing.json", "eval-set.json", "reports/*/*.json", "progress.json"),
    *("config.json", "lock.json", "result.json", "reward.json"),
)
_MANY = 10


class File(NamedTuple):
    path: Path
    name: str
    """Its path within the source, without the extension: the same on every machine."""
    listed: bool
    """Found in a folder, and not named by the user."""


def files_of(source: Path, any_type: bool = False) -> Iterator[File | Notice]:
    if not source.is_dir():
        yield File(source, _name(Path(source.name)), listed=False)
    elif _is_run_folder(source):
        yield File(source / "traces.jsonl", "traces", listed=False)
    else:
        yield from _walk(source, source, any_type, set())


def _walk(folder: Path, top: Path, any_type: bool, seen: set[Path]) -> Iterator[File | Notice]:
    seen.add(folder.resolve())  # Links may lead in a circle.
    try:
        paths = sorted(folder.iterdir(), key=lambda path: path.name)
    except OSError as error:
        yield Notice(cause=f"the folder cannot be read: {error.strerror}.", path=shown(folder))
        return
    for path in paths:
        if path.name.startswith((".", "__MACOSX")):
            continue
        if path.is_dir():
            if not _is_run_folder(path) and path.resolve() not in seen:
                yield from _walk(path, top, any_type, seen)
        elif (any_type or _type(path) in _TRACE_TYPES + _TEXT_TYPES) and not path.is_fifo():
            yield File(path, _name(path.relative_to(top)), listed=True)


def _is_run_folder(folder: Path) -> bool:
    try:
        return (folder / "manifest.json").is_file() and (folder / "results.jsonl").is_file()
    except OSError:
        return False


def _unzipped(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _type(path: Path) -> str:
    return _unzipped(path).suffix.lower()


def _name(path: Path) -> str:
    return str(clean(_unzipped(path).with_suffix("").as_posix()))


def shown(path: Path) -> str:
    return str(clean(str(path)))


def read_file(
    file: File, assembly: Assembly, others: set[Path], alone: bool
) -> Iterator[Found | Notice]:
    """A file's traces. One that holds none gets one notice, not one for each of its lines."""
    is_text = assembly.is_console = _type(file.path) in _TEXT_TYPES
    faults: list[Notice] = []
    printed: list[Notice] = []
    try:
        for record, array in _records(file.path, assembly, others):
            items = list(assembly.read(record, array))
            notices = [item for item in items if isinstance(item, Notice)]
            if notices and len(notices) == len(items):
                faults += notices
            else:
                yield from _without_printed(faults, printed) if is_text else faults
                yield from items
                faults = []
            if len(faults) >= _limits.FAULTS_IN_A_ROW:
                faults.append(
                    Notice(cause=_limits.TOO_BROKEN, path=assembly.path, line=record.line)
                )
                assembly.lose(record.line, array)
                break
    except InputError as error:
        yield Notice(cause=error.cause, path=assembly.path)
        return
    if assembly.recognised:
        yield from _without_printed(faults, printed) if is_text else faults
        if printed:
            cause = "this line and other plain text between the records are passed over."
            yield printed[0].model_copy(update={"cause": cause, "unreadable": False})
        yield from assembly.close()
    elif not (file.listed and (is_text or any(map(file.path.match, _COMPANIONS)))):
        yield from _no_traces(faults, assembly, alone)


def _records(
    path: Path, assembly: Assembly, others: set[Path]
) -> Iterator[tuple[Record, int | None]]:
    if is_archive(path):
        yield from ((record, None) for record in read_archive(path))
        return
    doubled = reviewed(path, others)
    for record, array in scan(path, assembly.overlong):
        sample = mapping(record.value)
        if doubled and is_evalscope(sample) and label(sample["index"]) in doubled:
            assembly.pass_over()
        else:
            yield record, array


def _without_printed(faults: list[Notice], printed: list[Notice]) -> Iterator[Notice]:
    """A console holds what the program printed, too. Such lines move to `printed`."""
    for fault in faults:
        if not fault.cause.startswith(PLAIN_TEXT):
            yield fault
        elif not printed:
            printed.append(fault)


def _no_traces(faults: list[Notice], assembly: Assembly, alone: bool) -> list[Notice]:
    if not faults:
        return [Notice(cause="the file holds no records.", path=assembly.path, unreadable=alone)]
    if assembly.only_cases:
        cause = "the file holds cases or labels, not traces: no record has messages or steps."
        return [Notice(cause=cause, path=assembly.path, unreadable=alone)]
    if len(faults) > _MANY or faults[0].cause.startswith(PLAIN_TEXT):
        stopped = f" Reading stopped at the limit of {_limits.FAULTS_IN_A_ROW:,} records."
        stopped *= faults[-1].cause == _limits.TOO_BROKEN
        cause = f"{faults[0].cause} No trace was found in the file.{stopped}"
        return [faults[0].model_copy(update={"cause": cause})]
    return faults
