"""One pass over everything that the user gave: paths, traces and values in memory."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from judgekit.formats._assembly import Assembly
from judgekit.formats._files import File, files_of, read_file, shown
from judgekit.formats._groups import Found, Group, attempt
from judgekit.formats._native import read_native
from judgekit.formats._records import Record
from judgekit.formats._values import clean
from judgekit.schema import InputError, Notice, Trace

Reader = Callable[[Path], Iterable[Any]]


def as_path(source: str | PathLike[str]) -> Path:
    path = Path(source).expanduser()
    try:
        if source != "" and path.exists():
            return path
    except OSError as error:
        raise InputError(f"the path cannot be read: {error.strerror}.", str(path)[:200]) from None
    raise InputError("there is no such file or folder.", shown(path))


class Pass:
    def __init__(self, paths: list[Path], format: str | None, reader: Reader | None) -> None:
        self._paths, self._format, self._reader = paths, format, reader
        self._rootless: dict[Hashable, Group] = {}
        self._memory = Assembly(None, "trace", format, self._rootless)
        self._files = set(paths)

    def read(self, item: Any) -> Iterator[Found | Notice]:
        if not isinstance(item, str | PathLike):
            yield from _read_value(item, self._memory)
            return
        source = as_path(item)
        files = list(files_of(source, any_type=self._reader is not None))
        if not files:
            yield Notice(cause="the folder holds no trace files.", path=shown(source))
        self._files.update(file.path for file in files if isinstance(file, File))
        for file in files:
            if isinstance(file, Notice):
                yield file
            else:
                yield from self._read_file(file)

    def close(self) -> Iterator[Found | Notice]:
        yield from self._memory.close()
        yield from (group.finish() for group in self._rootless.values())

    def _read_file(self, file: File) -> Iterator[Found | Notice]:
        assembly = Assembly(shown(file.path), file.name, self._format, self._rootless)
        if self._reader is None:
            alone = not file.listed and len(self._paths) < 2
            yield from read_file(file, assembly, self._files, alone)
            return
        try:
            for value in self._reader(file.path):
                yield from _read_value(value, assembly)
        except InputError as error:
            assembly.lose(error.line, None)
            yield Notice(cause=error.cause, path=assembly.path, line=error.line)
        except Exception as error:  # The user's own code: one bad file must not end the run.
            assembly.lose(None, None)
            cause = clean(f"the reader raised {type(error).__name__}: {error}")
            yield Notice(cause=cause, path=assembly.path)
        yield from assembly.close()


def _read_value(value: Any, assembly: Assembly) -> Iterator[Found | Notice]:
    if isinstance(value, Trace):
        yield attempt(lambda: next(read_native(clean(value.model_dump()))), assembly.place(None))
        return
    try:
        record = Record(clean(value), 0)
    except InputError as error:
        record = Record(None, 0, error.cause)
    yield from assembly.read(record)
