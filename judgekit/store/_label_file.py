"""A run's own label file, which several people may add to at once."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from judgekit.schema import InputError, Label
from judgekit.store._label_rows import label_rows
from judgekit.store._label_writer import write_labels
from judgekit.store._labels import LabelSheet, rater_of, shared_fields
from judgekit.store._spellings import Spellings
from judgekit.store._tables import Row, column_name
from judgekit.store._text import explaining_faults

_LOCK_SECONDS = 30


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

    def read(self, dimensions: Iterable[str]) -> Iterator[tuple[Row, Label]]:
        """Each label with the row that it came from."""
        labels = self.labels(shared_fields([self], dimensions))
        return zip((row for row in self._rows if row.cells["trace_id"]), labels, strict=True)


class LabelFile:
    def __init__(self, path: Path, dimensions: Iterable[str], spellings: Spellings) -> None:
        self.path = path
        self._spellings = spellings
        self._dimensions = list(dimensions)

    def read(self) -> dict[Slot, Label]:
        return self._read()[0]

    @contextmanager
    def editing(self) -> Iterator[dict[Slot, Label]]:
        """The labels as they are now, to change in place. Columns that people added are kept."""
        lock = FileLock(self.path.with_name(f".{self.path.name}.lock"), _LOCK_SECONDS, mode=0o600)
        with explaining_faults(self.path, "written"):
            try:
                lock.acquire()
            except Timeout:
                raise InputError("another review is holding it. Try again.", self.path) from None
        try:
            labels, others = self._read()
            before = dict(labels)
            yield labels
            if labels != before:
                beside = [others.get((slot.trace_id, slot.rater), {}) for slot in labels]
                write_labels(self.path, labels.values(), ["passed"], beside)
        finally:
            lock.release()

    def _read(self) -> tuple[dict[Slot, Label], dict[tuple[str, str], dict[str, str]]]:
        labels: dict[Slot, Label] = {}
        others: dict[tuple[str, str], dict[str, str]] = {}
        if not self.path.exists() or not label_rows(self.path, ["trace_id"]):
            return labels, others
        sheet = EditableSheet(self.path, None, ())
        sheet.respell(self._spellings)
        for row, label in sheet.read(self._dimensions):
            read = {*Label.model_fields, *map(column_name, label.values)}
            own = {name: cell for name, cell in row.cells.items() if cell and name not in read}
            slot = Slot.of(label)
            others.setdefault((slot.trace_id, slot.rater), {}).update(own)
            labels[slot] = _joined(labels[slot], label) if slot in labels else label
        return labels, others


def _joined(first: Label, second: Label) -> Label:
    notes = dict.fromkeys(label.note for label in (first, second) if label.note)
    values = first.values | second.values
    return first.model_copy(update={"values": values, "note": "\n".join(notes) or None})
