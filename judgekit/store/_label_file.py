"""A run's own label files, which several people may add to at once."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import Timeout

from judgekit.schema import InputError, Label, fingerprint
from judgekit.store._label_rows import cells_of, label_rows
from judgekit.store._label_writer import write_rows
from judgekit.store._labels import ABOUT_THE_ROW, LABELS, LabelSheet, rater_of, shared_fields
from judgekit.store._runs import RESULTS, is_run_folder
from judgekit.store._spellings import Spellings
from judgekit.store._tables import Row, column_name
from judgekit.store._text import explaining_faults, locked, pass_on_access, read_text, write_text
from judgekit.store._trace_hashes import TraceHashes

BEFORE_VERDICT = "labels_before_verdict.csv"
_LOCK_SECONDS = 30
_UNKNOWN_HASH = "unknown"


class Slot(NamedTuple):
    """A rater has at most two labels of a trace: one for the gold set, and one for the queue."""

    trace_id: str
    rater: str
    queue: bool

    @staticmethod
    def of(label: Label) -> "Slot":
        return Slot(label.trace_id, rater_of(label), label.selection == "queue")


class EditableSheet(LabelSheet):
    """A sheet whose rows can be put right before their values are read."""

    def amend(self, change: Callable[[Row], Mapping[str, str]]) -> None:
        self._rows = [Row(row.line, {**row.cells, **change(row)}) for row in self._rows]

    def respell(self, spellings: Spellings) -> None:
        self.amend(lambda row: {"trace_id": spellings.meant(row.cells["trace_id"])})

    def take_out(self, chosen: Callable[[Row], bool]) -> list[Row]:
        taken = list(filter(chosen, self._rows))
        self._rows = [row for row in self._rows if not chosen(row)]
        return taken

    def read(self, dimensions: Iterable[str]) -> Iterator[tuple[Row, Label]]:
        """Each label with the row that it came from."""
        labels = self.labels(shared_fields([self], dimensions))
        return zip((row for row in self._rows if row.cells["trace_id"]), labels, strict=True)

    def tie_to_own_run(self) -> TraceHashes | None:
        """In a run's own file, a row without a hash is of the trace that the folder holds.

        Gives that run's hashes, or `None` for any other file.
        """
        path = self.path and self.path.expanduser()
        if not path or path.name not in (LABELS, BEFORE_VERDICT) or not is_run_folder(path.parent):
            return None
        hashes = TraceHashes.of_folder(path.parent)
        self.tie_to(hashes, Spellings(hashes.ids()))
        return hashes

    def tie_to(self, hashes: TraceHashes, spellings: Spellings) -> None:
        def tied(row: Row) -> dict[str, str]:
            own = row.cells.get("trace_hash", "").lower()
            return {"trace_hash": own or hashes.get(spellings.meant(row.cells["trace_id"])) or ""}

        self.amend(tied)


class _Contents(NamedTuple):
    labels: dict[Slot, Label]
    added: dict[tuple[str, str], dict[str, str]]
    """The cells in people's own columns, by trace and rater."""
    unused: list[dict[str, str]]
    """The rows that are outdated, or name no trace."""


class LabelFile:
    """Gives the labels of the traces as they are now, and keeps the outdated ones in the file."""

    def __init__(self, path: Path, dimensions: Iterable[str], hashes: TraceHashes) -> None:
        self.path = path
        self._dimensions = list(dimensions)
        self._hashes = hashes
        self.spellings = Spellings(hashes.ids())

    def read(self) -> dict[Slot, Label]:
        return self._read().labels

    def outdated(self) -> list[Slot]:
        """The labels whose trace has changed or is gone, unless their rater has given a new one."""
        labels, _, unused = self._read()
        renewed = {slot[:2] for slot, label in labels.items() if label.values}
        slots = (
            Slot.of(Label(trace_id=row["trace_id"], rater=row.get("rater")))
            for row in unused
            if row["trace_id"]
        )
        return [slot for slot in dict.fromkeys(slots) if slot[:2] not in renewed]

    def changed_traces(self) -> set[str]:
        """The ids that are known to have stood for another trace before."""
        return {row["trace_id"] for row in self._read().unused}

    @contextmanager
    def editing(self) -> Iterator[dict[Slot, Label]]:
        """The labels as they are now, to change in place. Columns that people added are kept."""
        with _held(self.path) as write:
            labels, added, unused = self._read()
            before = dict(labels)
            yield labels
            if labels != before:
                rows = [cells_of(label) | added.get(slot[:2], {}) for slot, label in labels.items()]
                write([*unused, *rows])

    def _read(self) -> _Contents:
        contents = _Contents({}, {}, [])
        if not self.path.exists() or not label_rows(self.path, ["trace_id"]):
            return contents
        sheet = EditableSheet(self.path, None, ())
        sheet.respell(self.spellings)
        sheet.tie_to(self._hashes, self.spellings)
        unused = sheet.take_out(self._is_outdated)
        for row, label in sheet.read(self._dimensions):
            read = {*ABOUT_THE_ROW, *map(column_name, label.values)}
            own = {name: cell for name, cell in row.cells.items() if cell and name not in read}
            slot = Slot.of(label)
            contents.added.setdefault(slot[:2], {}).update(own)
            earlier = contents.labels.get(slot)
            contents.labels[slot] = joined(earlier, label) if earlier else label
        unused += sheet.take_out(lambda row: not row.cells["trace_id"])
        contents.unused.extend(row.cells for row in unused)
        return contents

    def _is_outdated(self, row: Row) -> bool:
        return row.cells["trace_hash"] not in ("", self._hashes.get(row.cells["trace_id"]))


def joined(first: Label, second: Label) -> Label:
    """Two rows of one rater on one trace, as one label."""
    notes = dict.fromkeys(label.note for label in (first, second) if label.note)
    values = first.values | second.values
    return first.model_copy(update={"values": values, "note": "\n".join(notes) or None})


def stamp_labels(folder: Path) -> None:
    """Give each label without a hash that of its trace, before the folder's traces are replaced."""
    for path in filter(Path.is_file, (folder / LABELS, folder / BEFORE_VERDICT)):
        try:
            if _stamped(path, folder):  # so that most runs take no lock
                with _held(path) as write:
                    if rows := _stamped(path, folder):
                        write(rows)
        except InputError as error:
            if not (is_run_folder(folder) and path.stat().st_size):
                continue  # no label in it can be of a trace that is about to go
            raise InputError(
                f"{error}\nThe labels must be tied to the run's traces before those are replaced. "
                "Correct the file, or move it out of the folder."
            ) from None


def _stamped(path: Path, folder: Path) -> list[dict[str, str]] | None:
    """The rows with their hashes, or `None` if that changes nothing. No value is interpreted."""
    rows = [row.cells for row in label_rows(path, ["trace_id"])]
    if not (bare := [row for row in rows if row["trace_id"] and not row.get("trace_hash")]):
        return None
    hashes = TraceHashes.of_folder(folder)
    try:
        spellings = Spellings(hashes.ids())
        found = [hashes.get(spellings.meant(row["trace_id"])) for row in bare]
    except InputError:  # the traces are damaged, and the run is there to restore them
        found = [_UNKNOWN_HASH] * len(bare)
    for row, own in zip(bare, found, strict=True):
        # A review writes `selection`, and only for a trace that it showed: that trace is gone.
        row["trace_hash"] = own or (_UNKNOWN_HASH if "selection" in row else "")
    return rows if any(row["trace_hash"] for row in bare) else None


@contextmanager
def _held(path: Path) -> Iterator[Callable[[list[dict[str, str]]], None]]:
    """Holds the file's lock, and gives the way to write its rows."""
    # A new file is open to the same people as the run's labels, or else its results.
    like = next(filter(Path.is_file, (path, path.with_name(LABELS))), path.with_name(RESULTS))
    lock = path.with_name(f".{path.name}.lock")

    def write(rows: list[dict[str, str]]) -> None:
        if path.exists():
            _keep_unread_text(path)
        else:
            pass_on_access(like, path)
        write_rows(path.resolve() if path.is_symlink() else path, rows, ["passed"])

    with explaining_faults(path, "written"):
        if os.access(like, os.R_OK) and lock.exists() and not os.access(lock, os.W_OK):
            with suppress(OSError):
                lock.unlink()  # another login left it, before the labels were shared
        try:
            with locked(lock, like, _LOCK_SECONDS):
                yield write
        except Timeout:
            raise InputError("another review is holding it. Try again.", path) from None


def _keep_unread_text(path: Path) -> None:
    """A title, or a column without a heading, would be lost in writing. A copy keeps them."""
    text, rows = read_text(path), [row.cells for row in label_rows(path, ["trace_id"])]
    read = [*rows[0], *(cell for row in rows for cell in row.values())] if rows else [text]
    if _words(text) - _words(" ".join(read)):
        copy = path.with_stem(f"{path.stem}-as-typed-{fingerprint(text, 6)}")
        write_text(copy, f"\ufeff{text}")


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]+", text.casefold()))
