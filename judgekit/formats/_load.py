"""`load_traces`: from paths and values in memory to a lazy collection of traces."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sized
from hashlib import blake2b
from itertools import chain, islice, tee
from os import PathLike
from pathlib import Path
from typing import Any, overload

from judgekit.formats._assembly import Loaded, OpenTraces, TraceAssembler, build_trace
from judgekit.formats._binary import refusal
from judgekit.formats._builder import with_id
from judgekit.formats._folders import (
    TEXT_TYPES,
    File,
    file_type,
    find_files,
    instance_id,
    is_companion,
    printable,
)
from judgekit.formats._records import (
    NOT_UTF8,
    PLAIN_TEXT,
    Record,
    read_archive,
    read_records,
    read_with_arrays,
)
from judgekit.formats._registry import formats_named
from judgekit.formats._values import as_dict, as_name, clean
from judgekit.formats.coding._session_files import SessionFiles
from judgekit.formats.logs._evalscope import is_evalscope, reviewed_samples
from judgekit.formats.logs._native import read_native
from judgekit.schema import InputError, Notice, Trace

Reader = Callable[[Path], Iterable[Any]]

_INCOMPLETE = "is incomplete, and cannot pass"
_MAX_ERRORS_LISTED = 10
_MAX_ERRORS_IN_A_ROW = 10_000
_TOO_MANY_ERRORS = (
    f"the limit of {_MAX_ERRORS_IN_A_ROW:,} unreadable records in a row is reached. "
    "The rest of the file is not read."
)


def load_traces(
    source: Any, *, format: str | None = None, reader: Reader | None = None
) -> "Traces":
    """Traces from a file or a folder, or from traces, dicts and message lists in memory.

    The format is detected, unless `format` names it. `reader` is a function of your
    own, from a file's path to its traces, dicts or message lists. What cannot be read is listed
    in `.notices`, and the rest still load.

    >>> chat = [{"role": "user", "content": "2 + 2?"}, {"role": "assistant", "content": "4"}]
    >>> load_traces(chat)[0].final_answer
    '4'
    """
    formats_named(format)
    if isinstance(source, Traces):
        changed = format is not None or reader is not None
        return Traces(source._sources, format, reader) if changed else source
    if isinstance(source, str | PathLike | Mapping | Trace):
        return Traces([source], format, reader)
    if hasattr(source, "to_dict") and hasattr(source, "columns"):
        return Traces(source.to_dict("records"), format, reader)
    # A platform's own object, which can be iterated too. A column of pandas has a length.
    if any(hasattr(source, it) for it in ("model_dump", "to_dict")) and not isinstance(
        source, Sized
    ):
        return Traces([source], format, reader)
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        got = type(source).__name__
        raise InputError(f"traces cannot be read from {got}. Give a path, a dict or a list.")
    return Traces(source, format, reader)


class Traces:
    """A lazy collection: each iteration reads the source again, one trace at a time."""

    def __init__(self, sources: Iterable[Any], format: str | None, reader: Reader | None) -> None:
        self._sources, self._format, self._reader = sources, format, reader
        self._notices: list[Notice] | None = None
        self._count = 0
        self._read_ahead: list[list[Trace]] | None = None
        """Set from `iter` until the first trace is taken. See `__len__`."""
        self.paths: list[Path] = []
        """The files and folders that were given."""
        for source in sources if isinstance(sources, list | tuple) else ():
            if isinstance(source, Traces):
                self.paths += source.paths
            elif isinstance(source, str | PathLike):
                self.paths.append(_existing_path(source))

    @property
    def notices(self) -> list[Notice]:
        """What was skipped, and why. Reads the source, if it has not been read to its end yet."""
        if self._notices is None:
            for _ in self._load():
                pass
        return self._notices or []

    def __iter__(self) -> Iterator[Trace]:
        def iterate(read_ahead: list[list[Trace]]) -> Iterator[Trace]:
            self._read_ahead = None
            yield from read_ahead.pop() if read_ahead else self._load()

        self._read_ahead = []
        return iterate(self._read_ahead)

    def __len__(self) -> int:
        # `list` calls `iter` and then `len`. Its iterator gets the traces that are counted here.
        if self._notices is None and self._read_ahead is not None:
            self._read_ahead.append(list(self._load()))
            self._read_ahead = None
        self.notices  # noqa: B018 - finding them also counts the traces.
        return self._count

    def __bool__(self) -> bool:
        return next(iter(self), None) is not None

    @overload
    def __getitem__(self, position: int) -> Trace: ...
    @overload
    def __getitem__(self, position: slice) -> list[Trace]: ...
    def __getitem__(self, position: int | slice) -> Trace | list[Trace]:
        if isinstance(position, slice):
            wanted = range(len(self))[position]
            read = enumerate(islice(self, max(wanted, default=-1) + 1))
            found = {at: trace for at, trace in read if at in wanted}
            return [found[at] for at in wanted]
        at = position + len(self) if position < 0 else position
        if at < 0 or (trace := next(islice(self, at, None), None)) is None:
            raise IndexError(f"there is no trace {position}: {self!r}")
        return trace

    def __repr__(self) -> str:
        names = [str(path) for path in self.paths[:3]] + ["…"] * (len(self.paths) > 3)
        origin = f" from {', '.join(names)}" if names else ""
        unreadable = sum(notice.unreadable for notice in self.notices)
        skipped = f", {unreadable} unreadable (see .notices)" if unreadable else ""
        return f"<Traces: {len(self)}{origin}{skipped}>"

    def _load(self) -> Iterator[Trace]:
        notices: list[Notice] = []
        digests: set[bytes] = set()
        uses: dict[str, int] = {}
        scopes: dict[str, str] = {}
        for item in self._read():
            if isinstance(item, Notice):
                notices.append(item)
                continue
            trace, location = _in_own_scope(item[0], scopes), item[1]
            digest = blake2b(trace.model_dump_json().encode(), digest_size=12).digest()
            if digest in digests:
                cause = f'trace "{trace.id}" is a duplicate of an earlier one, and is read once.'
                notices.append(location.notice(cause, unreadable=False))
                continue
            digests.add(digest)
            if (new := _unused_id(trace.id, uses)) != trace.id:
                cause = f'duplicate id "{trace.id}" on a different trace, which is kept as "{new}".'
                notices.append(location.notice(cause, unreadable=False))
                trace = trace.model_copy(update={"id": new, "id_generated": True})
            if trace.incomplete:
                reasons = " Also, ".join(trace.incomplete)
                notices.append(location.notice(f'trace "{trace.id}" {_INCOMPLETE}: {reasons}'))
            yield trace
        self._notices, self._count = notices, len(digests)

    def _read(self) -> Iterator[Loaded]:
        current = _SourceReader(
            self.paths, self._format, self._reader, OpenTraces(self._split_trees)
        )
        for source in self._each_source():
            yield from source._read() if isinstance(source, Traces) else current.read(source)
        yield from current.close()

    def _each_source(self) -> Iterable[Any]:
        sources = self._sources
        if isinstance(sources, Iterator):
            self._sources, sources = tee(sources)
        return sources

    def _split_trees(self) -> set[Hashable]:
        """The span trees of which some file has a part without the root. It takes a first pass."""
        sources = [it for it in self._each_source() if not isinstance(it, Traces)]
        if len(sources) == 1 and not _existing_path(sources[0]).is_dir():
            return set()
        found = OpenTraces(None)
        first_pass = _SourceReader(self.paths, self._format, self._reader, found)
        deque(chain(*map(first_pass.read, sources), first_pass.close()), maxlen=0)
        return found.without_root


def lost_records(traces: Traces) -> list[Notice]:
    """The notices of records that gave no trace, and may have held a call."""
    harmless = (_INCOMPLETE, "there is nothing to judge")
    return [
        notice
        for notice in traces.notices
        if notice.unreadable and not any(words in notice.cause for words in harmless)
    ]


def _in_own_scope(trace: Trace, scopes: dict[str, str]) -> Trace:
    """Sample 1 of a second benchmark is no trial of the first's, which `scopes` names."""
    if not (scope := trace.task_scope):
        return trace
    update: dict[str, str | None] = {"task_scope": None}
    if trace.task_id and scopes.setdefault(trace.task_id, scope) != scope:
        update |= {"id": f"{scope}/{trace.id}", "task_id": f"{scope}/{trace.task_id}"}
    return trace.model_copy(update=update)


def _unused_id(wanted: str, uses: dict[str, int]) -> str:
    name = wanted
    while name in uses:
        uses[wanted] += 1
        name = f"{wanted}~{uses[wanted]}"
    uses[name] = 1
    return name


class _SourceReader:
    """Reads each path and value of a source once."""

    def __init__(
        self, paths: list[Path], format: str | None, reader: Reader | None, shared: OpenTraces
    ) -> None:
        self._paths, self._format, self._reader, self._open = paths, format, reader, shared
        self._memory = TraceAssembler(None, "trace", format, self._open)
        self._files = set(paths)
        self._sessions = SessionFiles(self._files)

    def read(self, item: Any) -> Iterator[Loaded]:
        if not isinstance(item, str | PathLike):
            yield from _read_value(item, self._memory)
            return
        source = _existing_path(item)
        files = list(find_files(source, any_type=self._reader is not None))
        if not files:
            yield Notice(cause="the folder holds no trace files.", path=printable(source))
        self._files.update(file.path for file in files if isinstance(file, File))
        for file in files:
            if isinstance(file, Notice):
                yield file
            else:
                yield from self._read_file(file)

    def close(self) -> Iterator[Loaded]:
        yield from self._memory.close()
        yield from self._open.close()

    def _read_file(self, file: File) -> Iterator[Loaded]:
        assembler = TraceAssembler(printable(file.path), file.name, self._format, self._open)
        if file.events:
            yield from _read_events(file, assembler)
            return
        if self._reader is None:
            is_alone = not file.in_folder and len(self._paths) < 2
            if not self._sessions.is_part_of_another(file.path):
                own = _file_records(file.path, assembler, self._files)
                records = self._sessions.with_sub_agents(file.path, own)
                loaded = _read_known_formats(file, records, assembler, is_alone)
                yield from (_named(item, task_id=instance_id(file.path)) for item in loaded)
            return
        try:
            for value in self._reader(file.path):
                yield from _read_value(value, assembler)
        except InputError as error:
            assembler.mark_lost(error.line, None)
            yield assembler.notice(error.cause, error.line)
        except Exception as error:  # The user's own code: one bad file must not end the run.
            assembler.mark_lost(None, None)
            yield assembler.notice(clean(f"the reader raised {type(error).__name__}: {error}"))
        yield from assembler.close()


def _read_value(value: Any, assembler: TraceAssembler) -> Iterator[Loaded]:
    if isinstance(value, Trace):
        location = assembler.location(None)
        yield build_trace(lambda: next(read_native(clean(value.model_dump()))), location)
        return
    try:
        record = Record(clean(value), 0)
    except InputError as error:
        record = Record(None, 0, error.cause)
    yield from assembler.read(record)


def _read_known_formats(
    file: File,
    records: Iterable[tuple[Record, int | None]],
    assembler: TraceAssembler,
    is_alone: bool,
) -> Iterator[Loaded]:
    """A file's traces. One that holds none gets one notice, not one for each of its lines."""
    if cause := refusal(file.path):
        yield assembler.notice(printable(cause))
        return
    is_text = assembler.is_console = file_type(file.path) in TEXT_TYPES
    errors: list[Notice] = []
    printed: list[Notice] = []
    try:
        for record, array in records:
            items = list(assembler.read(record, array))
            notices = [item for item in items if isinstance(item, Notice)]
            if notices and len(notices) == len(items):
                errors += notices
            else:
                yield from _without_printed(errors, printed) if is_text else errors
                yield from items
                errors = []
            if len(errors) >= _MAX_ERRORS_IN_A_ROW:
                errors.append(assembler.notice(_TOO_MANY_ERRORS, record.line))
                assembler.mark_lost(record.line, array)
                break
    except InputError as error:
        yield assembler.notice(error.cause)
        return
    if assembler.recognised:
        yield from _without_printed(errors, printed) if is_text else errors
        if printed:
            cause = "this line and other plain text between the records are skipped."
            yield assembler.notice(cause, printed[0].line, unreadable=False)
        yield from assembler.close()
    elif not (file.in_folder and (is_text or is_companion(file.path))):
        yield from _no_traces(errors, assembler, is_alone)


def _read_events(folder: File, assembler: TraceAssembler) -> Iterator[Loaded]:
    """The trace of a folder that has a file for each event, numbered from 0."""
    if folder.events[-1][0] >= len(folder.events):
        assembler.mark_lost(None, None)
    for _, path in folder.events:
        try:
            records = list(read_records(path)) or [Record(None, 0, "the file holds no records.")]
        except InputError as error:
            records = [Record(None, 0, error.cause)]
        for record in records:
            for item in assembler.read(record._replace(line=0)):
                where = {"path": printable(path), "line": record.line or None}
                yield item.model_copy(update=where) if isinstance(item, Notice) else item
    path = folder.path.resolve()
    conversation = path.parent.name if path.name == "events" else path.name
    yield from (_named(item, id=conversation) for item in assembler.close())


def _named(item: Loaded, **names: str | None) -> Loaded:
    """A trace with the `id` or `task_id` that its path gives, where its record gives none."""
    if isinstance(item, Notice) or item.trace.task_id or not any(names.values()):
        return item
    own = {} if item.trace.id_generated else {"id": item.trace.id}
    fields = with_id(clean(names) | own | {"trial": item.trace.trial}, item.trace.id)
    return item._replace(trace=item.trace.model_copy(update={"id_generated": False} | fields))


def _file_records(
    path: Path, assembler: TraceAssembler, others: set[Path]
) -> Iterator[tuple[Record, int | None]]:
    if path.name.lower().endswith((".eval", ".eval.gz", ".zip")):
        yield from ((record, None) for record in read_archive(path))
        return
    reviewed = reviewed_samples(path, others)
    for record, array in read_with_arrays(path, assembler.overlong):
        sample = as_dict(record.value)
        if reviewed and is_evalscope(sample) and as_name(sample["index"]) in reviewed:
            assembler.skip()
        else:
            yield record, array


def _without_printed(errors: list[Notice], printed: list[Notice]) -> Iterator[Notice]:
    """Console output also holds what the program printed. The first such line goes to `printed`."""
    for error in errors:
        if error.cause != PLAIN_TEXT:
            yield error
        elif not printed:
            printed.append(error)


def _no_traces(errors: list[Notice], assembler: TraceAssembler, is_alone: bool) -> list[Notice]:
    if not errors:
        return [assembler.notice("the file holds no records.", unreadable=is_alone)]
    if assembler.only_cases:
        cause = "the file holds cases or labels, not traces: no record has messages or steps."
        return [assembler.notice(cause, unreadable=is_alone)]
    is_other_encoding = len(errors) > 1 and errors[0].cause == errors[-1].cause == NOT_UTF8
    if len(errors) > _MAX_ERRORS_LISTED or errors[0].cause == PLAIN_TEXT or is_other_encoding:
        stopped = f" Reading stopped at the limit of {_MAX_ERRORS_IN_A_ROW:,} records."
        stopped *= errors[-1].cause == _TOO_MANY_ERRORS
        cause = f"{errors[0].cause} No trace was found in the file.{stopped}"
        return [errors[0].model_copy(update={"cause": cause})]
    return errors


def _existing_path(source: str | PathLike[str]) -> Path:
    path = Path(source).expanduser()
    try:
        if source != "" and path.exists():
            return path
    except OSError as error:
        raise InputError(f"the path cannot be read: {error.strerror}.", str(path)[:200]) from None
    raise InputError("there is no such file or folder.", printable(path))
