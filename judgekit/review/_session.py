"""One review of a run: which traces are shown, in what order, and how each label is saved."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Literal, NamedTuple

from judgekit.report import write_report
from judgekit.review._queue import queue_order
from judgekit.schema import (
    InputError,
    ItemResult,
    Label,
    LabelValue,
    Result,
    Trace,
    item_field,
)
from judgekit.store import (
    BEFORE_VERDICT,
    LABELS,
    REPORT,
    RESULTS,
    TRACES,
    LabelFile,
    LabelKey,
    StoredRun,
    TraceHashes,
    file_errors,
    sample_order,
)

Mode = Literal["queue", "sample"]
SAMPLE_SIZE = 100
NOTE = "note"
_PARTS = ("outcome_passed", "process_passed")


class Edit(NamedTuple):
    """A save or an import changes only what the rater changed, so nothing is lost by accident."""

    label: Label
    """What the rater gives. What it lacks is cleared only if it is in `seen`."""
    seen: Mapping[str, LabelValue]
    """The label that the rater saw before the edit, in the form of `entries`."""


class _RunFiles:
    """The run and its labels, valid until the folder is written again."""

    def __init__(self, folder: Path) -> None:
        self.run = StoredRun.open(folder)
        self.version = _version(folder)
        dimensions, hashes = self.run.manifest.rubric.dimensions, TraceHashes(self.run.traces)
        self.labels = LabelFile(folder / LABELS, dimensions, hashes)
        self.blind = LabelFile(folder / BEFORE_VERDICT, dimensions, hashes)


class ReviewSession:
    """The traces to label, and their labels. Two rules keep the gold set unbiased.

    A label for the gold set is the one that was given before the rater saw the verdict. And it is
    marked `sample` only while no trace that was drawn before it is left without a label.
    """

    def __init__(self, folder: Path, mode: Mode, size: int | None, confidence: float) -> None:
        self.folder, self.mode, self._size = folder, mode, size
        self.confidence = confidence
        self._opened = _RunFiles(folder)
        self.dimensions = self.run.manifest.rubric.dimensions

    @property
    def run(self) -> StoredRun:
        return self._files.run

    @property
    def file(self) -> LabelFile:
        return self._files.labels

    @property
    def _files(self) -> _RunFiles:
        if self._opened.version != _version(self.folder):
            self._opened = _RunFiles(self.folder)
        return self._opened

    @cached_property
    def ids(self) -> list[str]:
        if self.mode == "sample":
            return self._sample_order[: self._size or SAMPLE_SIZE]
        return queue_order(self.run, self.confidence)[: self._size]

    def open(self, trace_id: str) -> tuple[Trace, Result]:
        trace, result = self.run.traces.get(trace_id), self.run.results.get(trace_id)
        if not trace or result is None or not trace.id == result.trace_id == trace_id:
            raise InputError("the run has changed. Start the review again.", self.folder)
        return trace, result

    def done(self, rater: str) -> set[str]:
        """What a rater has labelled. A queue label is not in the sample until it is confirmed."""
        name = _label_key("-", rater).rater
        return {
            label_key.trace_id
            for label_key, label in self.file.read().items()
            if label_key.rater == name and "passed" in label.values
            if self.mode == "queue" or not label_key.queue
        }

    def label(self, trace_id: str, rater: str) -> Label | None:
        return latest_label(self.file.read(), _label_key(trace_id, rater))

    def save(self, edits: Iterable[Edit]) -> None:
        """Apply each edit to its rater's earlier label. All but queue labels join the gold set."""
        with self.file.editing() as labels:
            blind = self._files.blind.read()
            for edit in edits:
                queue = LabelKey.of(edit.label)._replace(queue=True)
                gold = queue._replace(queue=False)
                label = _apply_edit(latest_label(labels, gold), edit)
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
        """Whether the rater may see the verdict. If so, their label so far is recorded."""
        label = self.label(trace_id, rater)
        if not label or "passed" not in label.values:
            return False
        with self._files.blind.editing() as blind:
            blind.setdefault(
                _label_key(trace_id, rater), label.model_copy(update={"selection": None})
            )
        return True

    def has_seen(self, trace_id: str, rater: str) -> bool:
        return _label_key(trace_id, rater) in self._files.blind.read()

    def gaps(self) -> list[str]:
        """The traces of the sample that nobody has labelled, though a later one has a label."""
        gold = _gold_ids(self.file.read())
        last = max((n for n, each in enumerate(self._sample_order) if each in gold), default=0)
        return [each for each in self._sample_order[:last] if each not in gold]

    def refresh_report(self) -> None:
        """Put the final decisions in the run's report. The labels are safe even if that fails."""
        if self.file.path.exists() and (self.folder / REPORT).is_file():
            with suppress(InputError):
                write_report(StoredRun.open(self.folder), self.folder / REPORT)

    @cached_property
    def _sample_order(self) -> list[str]:
        return sample_order(self.run.results)

    def _mark_sample(self, labels: dict[LabelKey, Label]) -> None:
        unbroken = set(takewhile(_gold_ids(labels).__contains__, self._sample_order))
        for label_key, label in labels.items():
            if not label_key.queue:
                selection = "sample" if label_key.trace_id in unbroken else None
                labels[label_key] = label.model_copy(update={"selection": selection})


def latest_label(labels: Mapping[LabelKey, Label], label_key: LabelKey) -> Label | None:
    """A rater's latest label of a trace: that for the queue, or else that for the gold set."""
    return labels.get(label_key._replace(queue=True)) or labels.get(label_key._replace(queue=False))


def _label_key(trace_id: str, rater: str) -> LabelKey:
    return LabelKey.of(Label(trace_id=trace_id, rater=rater))


def _gold_ids(labels: Mapping[LabelKey, Label]) -> set[str]:
    return {s.trace_id for s, label in labels.items() if not s.queue and "passed" in label.values}


def _version(folder: Path) -> list[tuple[int, int]]:
    with file_errors(folder, "read"):
        found = [(folder / name).stat() for name in (TRACES, RESULTS)]
    return [(each.st_size, each.st_mtime_ns) for each in found]


def items_of(result: Result) -> dict[str, ItemResult]:
    """The trace's checklist, by the field that labels each item."""
    return {item_field(each.item): each for each in result.checklist}


def entries(label: Label | None) -> dict[str, LabelValue]:
    """A label's values and its note, by name."""
    return {**label.values, **({NOTE: label.note} if label.note else {})} if label else {}


def _apply_edit(stored: Label | None, edit: Edit) -> Label:
    """The stored label with the rater's changes. It may be newer than the one that they saw."""
    given, before = entries(edit.label), entries(stored)
    changed = {name: value for name, value in given.items() if value != edit.seen.get(name)}
    cleared = {name for name, value in edit.seen.items() if before.get(name) == value} - {*given}
    base = before if "passed" in before else given | before  # or its row was deleted meanwhile
    after = {name: value for name, value in base.items() if name not in cleared} | changed
    unseen_note = before.get(NOTE) if before.get(NOTE) != edit.seen.get(NOTE) else None
    if unseen_note and str(unseen_note) not in str(after[NOTE]):
        after[NOTE] = f"{unseen_note}\n{after[NOTE]}"
    if after.get("passed") != before.get("passed"):
        for name in _contradicted(after) - {*changed}:
            del after[name]
    note = after.pop(NOTE, None)
    return edit.label.model_copy(update={"values": after, "note": note})


def _contradicted(values: Mapping[str, LabelValue]) -> set[str]:
    """A trace passes if both its outcome and its process do. The page cannot change those two."""
    if values.get("passed"):
        return {name for name in _PARTS if values.get(name) is False}
    return {*_PARTS} if all(values.get(name) for name in _PARTS) else set()
