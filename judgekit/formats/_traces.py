"""`load_traces`, and the lazy collection that it gives."""

from collections.abc import Iterable, Iterator, Mapping
from hashlib import blake2b
from itertools import islice, tee
from os import PathLike
from pathlib import Path
from typing import Any, overload

from judgekit.formats._groups import Found, Place
from judgekit.formats._layouts import layouts_of
from judgekit.formats._sources import Pass, Reader, as_path
from judgekit.schema import InputError, Notice, Trace

_INCOMPLETE = "is incomplete, and cannot pass"


class Traces:
    """Traces that are read from their source at each pass, one at a time."""

    def __init__(self, sources: Iterable[Any], format: str | None, reader: Reader | None) -> None:
        self._sources, self._format, self._reader = sources, format, reader
        self._notices: list[Notice] | None = None
        self._count = 0
        self.paths: list[Path] = []
        """The files and folders that were given."""
        for source in sources if isinstance(sources, list | tuple) else ():
            if isinstance(source, Traces):
                self.paths += source.paths
            elif isinstance(source, str | PathLike):
                self.paths.append(as_path(source))

    @property
    def notices(self) -> list[Notice]:
        """What was set aside, and why. Makes a pass, if none has been made."""
        if self._notices is None:
            for _ in self:
                pass
        return self._notices or []

    def __iter__(self) -> Iterator[Trace]:
        notices: list[Notice] = []
        names = _Names()
        count = 0
        for item in self._read():
            if isinstance(item, Notice):
                notices.append(item)
                continue
            trace, notice = names.admit(*item)
            if notice is not None:
                notices.append(notice)
            if trace is not None:
                if trace.incomplete:
                    cause = f'trace "{trace.id}" {_INCOMPLETE}: '
                    notices.append(item.place.notice(cause + " Also, ".join(trace.incomplete)))
                count += 1
                yield trace
        self._notices, self._count = notices, count

    def _read(self) -> Iterator[Found | Notice]:
        sources = self._sources
        if isinstance(sources, Iterator):
            self._sources, sources = tee(sources)
        current = Pass(self.paths, self._format, self._reader)
        for source in sources:
            yield from source._read() if isinstance(source, Traces) else current.read(source)
        yield from current.close()

    def __len__(self) -> int:
        self.notices  # noqa: B018 - the pass that finds them also counts the traces.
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
        aside = f", {unreadable} unreadable (see .notices)" if unreadable else ""
        return f"<Traces: {len(self)}{origin}{aside}>"


def lost_records(traces: Traces) -> list[Notice]:
    """The notices of records that gave no trace, and may have held a call."""
    harmless = (_INCOMPLETE, "there is nothing to judge")
    return [
        notice
        for notice in traces.notices
        if notice.unreadable and not any(words in notice.cause for words in harmless)
    ]


class _Names:
    """Keeps ids distinct, remembering of each trace only its id and a digest."""

    def __init__(self) -> None:
        self._digests: set[bytes] = set()
        self._uses: dict[str, int] = {}

    def admit(self, trace: Trace, place: Place) -> tuple[Trace | None, Notice | None]:
        digest = blake2b(trace.model_dump_json().encode(), digest_size=12).digest()
        if digest in self._digests:
            cause = f'trace "{trace.id}" is a duplicate of an earlier one, and is read once.'
            return None, place.notice(cause, unreadable=False)
        self._digests.add(digest)
        name = trace.id
        while name in self._uses:
            self._uses[trace.id] += 1
            name = f"{trace.id}~{self._uses[trace.id]}"
        self._uses[name] = 1
        if name == trace.id:
            return trace, None
        cause = f'duplicate id "{trace.id}" on a different trace, which is kept as "{name}".'
        renamed = trace.model_copy(update={"id": name, "id_generated": True})
        return renamed, place.notice(cause, unreadable=False)


def load_traces(source: Any, *, format: str | None = None, reader: Reader | None = None) -> Traces:
    """Traces from a file or a folder, or from traces, dicts and message lists in memory.

    The format is detected, unless `format` names it. `reader` is a function of your
    own, from a file's path to its traces, dicts or message lists. What cannot be read is listed
    in `.notices`, and the rest still load.

    >>> chat = [{"role": "user", "content": "2 + 2?"}, {"role": "assistant", "content": "4"}]
    >>> load_traces(chat)[0].final_answer
    '4'
    """
    layouts_of(format)
    if isinstance(source, Traces):
        changed = format is not None or reader is not None
        return Traces(source._sources, format, reader) if changed else source
    if isinstance(source, str | PathLike | Mapping | Trace):
        return Traces([source], format, reader)
    if hasattr(source, "to_dict") and hasattr(source, "columns"):
        return Traces(source.to_dict("records"), format, reader)
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        got = type(source).__name__
        raise InputError(f"traces cannot be read from {got}. Give a path, a dict or a list.")
    return Traces(source, format, reader)
