"""The traces of one review in order, and what becomes of each label."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Literal

from judgekit.report import write_report
from judgekit.review._edits import Edit, edited
from judgekit.review._order import queue_order
from judgekit.schema import InputError, Label, Result, Trace
from judgekit.store import (
    BEFORE_VERDICT,
    LABELS,
    REPORT,
    RESULTS,
    TRACES,
    LabelFile,
    Slot,
    StoredRun,
    TraceHashes,
    explaining_faults,
    sample_order,
)

Mode = Literal["queue", "sample"]
SAMPLE_SIZE = 100


class _Files:
    """The run and its labels, for as long as the folder is not written again."""

    def __init__(self, folder: Path) -> None:
        self.run = StoredRun.open(folder)
        self.version = _version(folder)
        dimensions, hashes = self.run.manifest.rubric.dimensions, TraceHashes(self.run.traces)
        self.labels = LabelFile(folder / LABELS, dimensions, hashes)
        self.blind = LabelFile(folder / BEFORE_VERDICT, dimensions, hashes)


class Docket:
    """Keeps the gold set honest, which takes two rules.

    A label for the gold set is the one that was given before the rater saw the verdict. And it is
    marked `sample` only while no trace that was drawn before it is left without a label.
    """

    def __init__(self, folder: Path, mode: Mode, size: int | None = None) -> None:
        self.folder, self.mode, self._size = folder, mode, size
        self._opened = _Files(folder)
        self.dimensions = self.run.manifest.rubric.dimensions

    @property
    def run(self) -> StoredRun:
        return self._files.run

    @property
    def file(self) -> LabelFile:
        return self._files.labels

    @property
    def _files(self) -> _Files:
        if self._opened.version != _version(self.folder):
            self._opened = _Files(self.folder)
        return self._opened

    @cached_property
    def ids(self) -> list[str]:
        if self.mode == "sample":
            return self._drawn[: self._size or SAMPLE_SIZE]
        return queue_order(self.run)[: self._size]

    def open(self, trace_id: str) -> tuple[Trace, Result]:
        trace, result = self.run.traces.get(trace_id), self.run.results.get(trace_id)
        if not trace or result is None or not trace.id == result.trace_id == trace_id:
            raise InputError("the run has changed. Start the review again.", self.folder)
        return trace, result

    def done(self, rater: str) -> set[str]:
        """What a rater has labelled. A queue label is not in the sample until it is confirmed."""
        name = _slot("-", rater).rater
        return {
            slot.trace_id
            for slot, label in self.file.read().items()
            if slot.rater == name and "passed" in label.values
            if self.mode == "queue" or not slot.queue
        }

    def label(self, trace_id: str, rater: str) -> Label | None:
        return last_word(self.file.read(), _slot(trace_id, rater))

    def save(self, edits: Iterable[Edit]) -> None:
        """Each changes its rater's earlier label. Those not marked `queue` join the gold set."""
        with self.file.editing() as labels:
            blind = self._files.blind.read()
            for edit in edits:
                queue = Slot.of(edit.label)._replace(queue=True)
                gold = queue._replace(queue=False)
                label = edited(last_word(labels, gold), edit)
                # Only a decision confirms a label of the queue for the gold set. A note does not.
                is_queue = label.selection == "queue" or (
                    queue in labels and "passed" not in edit.label.values
                )
                has_gold = gold in labels and "passed" in labels[gold].values
                labels[queue] = label.model_copy(update={"selection": "queue"})
                if is_queue and not has_gold:
                    continue
                kept = label if gold not in blind else labels[gold] if has_gold else blind[gold]
                labels[gold] = kept
                if (kept.values, kept.note) == (label.values, label.note):
                    del labels[queue]
            self._mark_sample(labels)

    def reveal(self, trace_id: str, rater: str) -> bool:
        """Whether the rater may see the verdict. If so, their label so far is put on record."""
        label = self.label(trace_id, rater)
        if not label or "passed" not in label.values:
            return False
        with self._files.blind.editing() as blind:
            blind.setdefault(_slot(trace_id, rater), label.model_copy(update={"selection": None}))
        return True

    def has_seen(self, trace_id: str, rater: str) -> bool:
        return _slot(trace_id, rater) in self._files.blind.read()

    def gaps(self) -> list[str]:
        """The traces of the sample that nobody has labelled, though a later one has a label."""
        gold = _gold_ids(self.file.read())
        last = max((n for n, trace_id in enumerate(self._drawn) if trace_id in gold), default=0)
        return [trace_id for trace_id in self._drawn[:last] if trace_id not in gold]

    def refresh_report(self) -> None:
        """Put the final decisions in the run's report. The labels are safe even if that fails."""
        if self.file.path.exists() and (self.folder / REPORT).is_file():
            with suppress(InputError):
                write_report(StoredRun.open(self.folder), self.folder / REPORT)

    @cached_property
    def _drawn(self) -> list[str]:
        return sample_order(self.run.results)

    def _mark_sample(self, labels: dict[Slot, Label]) -> None:
        unbroken = set(takewhile(_gold_ids(labels).__contains__, self._drawn))
        for slot, label in labels.items():
            if not slot.queue:
                selection = "sample" if slot.trace_id in unbroken else None
                labels[slot] = label.model_copy(update={"selection": selection})


def last_word(labels: Mapping[Slot, Label], slot: Slot) -> Label | None:
    """A rater's latest label of a trace: that for the queue, or else that for the gold set."""
    return labels.get(slot._replace(queue=True)) or labels.get(slot._replace(queue=False))


def _version(folder: Path) -> list[tuple[int, int]]:
    with explaining_faults(folder, "read"):
        found = [(folder / name).stat() for name in (TRACES, RESULTS)]
    return [(each.st_size, each.st_mtime_ns) for each in found]


def _slot(trace_id: str, rater: str) -> Slot:
    return Slot.of(Label(trace_id=trace_id, rater=rater))


def _gold_ids(labels: Mapping[Slot, Label]) -> set[str]:
    return {s.trace_id for s, label in labels.items() if not s.queue and "passed" in label.values}
