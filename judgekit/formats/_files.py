"""Which files a path stands for, and the traces of each."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from judgekit.formats._assembly import Assembly, Found
from judgekit.formats._evalscope import is_evalscope, reviewed
from judgekit.formats._inspect_zip import is_archive, read_archive
from judgekit.formats._records import Record, scan
from judgekit.formats._values import clean, label, mapping
from judgekit.schema import InputError, Notice

_TRACE_TYPES = (".json", ".jsonl", ".ndjson", ".eval")
_TEXT_TYPES = (".txt", ".log")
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


def _records(path: Path) -> Iterator[tuple[Record, int | None]]:
    return ((record, None) for record in read_archive(path)) if is_archive(path) else scan(path)


def read_file(
    file: File, assembly: Assembly, others: set[Path], alone: bool
) -> Iterator[Found | Notice]:
    """A file's traces. One that holds none gets one notice, not one for each of its lines."""
    held: list[Notice] = []
    empty = True
    try:
        doubled = reviewed(file.path, others)
        for record, array in _records(file.path):
            empty = False
            if (
                doubled
                and is_evalscope(it := mapping(record.value))
                and label(it["index"]) in doubled
            ):
                assembly.recognised = True
                continue
            for item in assembly.read(record, array):
                if isinstance(item, Notice) and not assembly.recognised:
                    held.append(item)
                else:
                    yield from held
                    held.clear()
                    yield item
    except InputError as error:
        yield Notice(cause=error.cause, path=assembly.path)
        return
    if assembly.recognised:
        yield from held
        yield from assembly.close()
    elif file.listed and _type(file.path) in _TEXT_TYPES:
        return
    elif empty:
        yield Notice(cause="the file holds no records.", path=assembly.path, unreadable=alone)
    elif assembly.only_cases:
        cause = "the file holds cases or labels, not traces: no record has messages or steps."
        yield Notice(cause=cause, path=assembly.path, unreadable=alone)
    elif len(held) > _MANY:
        cause = f"{held[0].cause} None of the file's {len(held):,} records is a trace."
        yield held[0].model_copy(update={"cause": cause})
    else:
        yield from held
