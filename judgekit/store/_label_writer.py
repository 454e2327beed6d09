"""Write labels: a run's own label files, which several people may edit at once, and sheets."""

import csv
import io
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from filelock import Timeout

from judgekit.schema import ITEM_PREFIX, InputError, Label, count, fingerprint
from judgekit.store._files import (
    file_errors,
    locked,
    pass_on_access,
    read_text,
    replacing,
    write_text,
)
from judgekit.store._label_items import as_pairs, field_of
from judgekit.store._label_reader import (
    BEFORE_VERDICT,
    FORMULA,
    LABELS,
    METADATA_COLUMNS,
    IdMatcher,
    LabelSheet,
    cells_of,
    label_rows,
    rater_of,
)
from judgekit.store._runs import RESULTS, TraceHashes, is_run_folder
from judgekit.store._tables import Row, column_name, read_table

if TYPE_CHECKING:
    from openpyxl import Workbook

Grids = Mapping[str, list[list[str]]]
_LONGEST_WORKBOOK_CELL = 32_767
_LOCK_SECONDS = 30
_MOST_ITEM_COLUMNS = 30
_UNKNOWN_HASH = "unknown"


class LabelKey(NamedTuple):
    """A rater has at most two labels of a trace: one for the gold set, and one for the queue."""

    trace_id: str
    rater: str
    queue: bool

    @staticmethod
    def of(label: Label) -> "LabelKey":
        return LabelKey(label.trace_id, rater_of(label), label.selection == "queue")


class _Contents(NamedTuple):
    labels: dict[LabelKey, Label]
    added: dict[tuple[str, str], dict[str, str]]
    """The cells in people's own columns, by trace and rater."""
    unused: list[dict[str, str]]
    """The rows that are outdated, or name no trace."""


class LabelFile:
    """A run's label file. Outdated labels are not returned, but they stay in the file."""

    def __init__(self, path: Path, dimensions: Iterable[str], hashes: TraceHashes) -> None:
        self.path = path
        self._dimensions = list(dimensions)
        self._hashes = hashes
        self.spellings = IdMatcher(hashes.ids())

    def read(self) -> dict[LabelKey, Label]:
        return self._read().labels

    def outdated(self) -> list[LabelKey]:
        """The labels whose trace has changed or is gone, unless their rater has given a new one."""
        labels, _, unused = self._read()
        renewed = {key[:2] for key, label in labels.items() if label.values}
        keys = (
            LabelKey.of(Label(trace_id=row["trace_id"], rater=row.get("rater")))
            for row in unused
            if row["trace_id"]
        )
        return [key for key in dict.fromkeys(keys) if key[:2] not in renewed]

    def changed_traces(self) -> set[str]:
        """The ids that are known to have stood for another trace before."""
        return {row["trace_id"] for row in self._read().unused}

    @contextmanager
    def editing(self) -> Iterator[dict[LabelKey, Label]]:
        """The labels as they are now, to change in place. Columns that people added are kept."""
        with _locked_writer(self.path) as write:
            labels, added, unused = self._read()
            before = dict(labels)
            yield labels
            if labels != before:
                rows = [cells_of(label) | added.get(key[:2], {}) for key, label in labels.items()]
                write([*unused, *rows])

    def _read(self) -> _Contents:
        contents = _Contents({}, {}, [])
        if not self.path.exists() or not label_rows(self.path):
            return contents
        sheet = LabelSheet(self.path, None, (), options=())
        sheet.amend(lambda row: {"trace_id": self.spellings.resolve(row.cells["trace_id"])})
        sheet.tie_to(self._hashes, self.spellings)
        unused = sheet.remove_rows(self._is_outdated)
        for row, label in sheet.read(self._dimensions):
            read = {*METADATA_COLUMNS, *map(column_name, label.values)}
            own = {name: cell for name, cell in row.cells.items() if cell and name not in read}
            key = LabelKey.of(label)
            contents.added.setdefault(key[:2], {}).update(own)
            earlier = contents.labels.get(key)
            contents.labels[key] = joined(earlier, label) if earlier else label
        unused += sheet.remove_rows(lambda row: not row.cells["trace_id"])
        contents.unused.extend(row.cells for row in unused)
        return contents

    def _is_outdated(self, row: Row) -> bool:
        return row.cells["trace_hash"] not in ("", self._hashes.get(row.cells["trace_id"]))


def joined(first: Label, second: Label) -> Label:
    """Two rows of one rater on one trace, as one label."""
    notes = dict.fromkeys(label.note for label in (first, second) if label.note)
    values = first.values | second.values
    return first.model_copy(update={"values": values, "note": "\n".join(notes) or None})


def reviewed_decisions(run_folder: Path, ids: Collection[str]) -> dict[str, bool]:
    """Pass or fail for the run's `ids`, as most raters say in its labels. A tie is no decision."""
    file = _run_labels(run_folder)
    labels = file.read() if file else {}
    votes: dict[str, dict[str, bool]] = defaultdict(dict)
    # One vote a rater. Beside a label for the sample, one for the queue is their final decision.
    for key in sorted(labels, key=lambda key: key.queue):
        if "passed" in labels[key].values and key.trace_id in ids:
            votes[key.trace_id][key.rater] = bool(labels[key].values["passed"])
    margins = {key: 2 * sum(cast.values()) - len(cast) for key, cast in votes.items()}
    return {key: margin > 0 for key, margin in margins.items() if margin}


def outdated_note(run_folder: Path) -> str | None:
    """Says how many of the run's labels are outdated, if any are."""
    if not (file := _run_labels(run_folder)) or not (outdated := file.outdated()):
        return None
    return (
        f"Not used: {count(len(outdated), 'outdated label')} in {LABELS}, given before the traces "
        "changed. Label them again with judgekit review."
    )


def _run_labels(run_folder: Path) -> LabelFile | None:
    path = run_folder / LABELS
    return LabelFile(path, (), TraceHashes.of_folder(run_folder)) if path.is_file() else None


def add_missing_hashes(folder: Path) -> None:
    """Give each label without a hash that of its trace, before the folder's traces are replaced."""
    for path in filter(Path.is_file, (folder / LABELS, folder / BEFORE_VERDICT)):
        try:
            if _rows_with_hashes(path, folder):  # so that most runs take no lock
                with _locked_writer(path) as write:
                    if rows := _rows_with_hashes(path, folder):
                        write(rows)
        except InputError as error:
            if not (is_run_folder(folder) and path.stat().st_size):
                continue  # no label in it can be of a trace that is about to go
            raise InputError(
                f"{error}\nThe labels must be tied to the run's traces before those are replaced. "
                "Correct the file, or move it out of the folder."
            ) from None


def _rows_with_hashes(path: Path, folder: Path) -> list[dict[str, str]] | None:
    """The rows with their hashes, or `None` if that changes nothing. No value is interpreted."""
    rows = [row.cells for row in label_rows(path)]
    if not (unhashed := [row for row in rows if row["trace_id"] and not row.get("trace_hash")]):
        return None
    hashes = TraceHashes.of_folder(folder)
    try:
        spellings = IdMatcher(hashes.ids())
        found = [hashes.get(spellings.resolve(row["trace_id"])) for row in unhashed]
    except InputError:  # the traces are damaged, and the run is there to restore them
        found = [_UNKNOWN_HASH] * len(unhashed)
    for row, own in zip(unhashed, found, strict=True):
        # A review writes `selection`, and only for a trace that it showed: that trace is gone.
        row["trace_hash"] = own or (_UNKNOWN_HASH if "selection" in row else "")
    return rows if any(row["trace_hash"] for row in unhashed) else None


@contextmanager
def edited_rows(path: Path) -> Iterator[list[dict[str, str]]]:
    """A label file's rows as text. The caller changes the list, which is then written back."""
    with _locked_writer(path) as write:
        rows = [row.cells for row in label_rows(path)] if path.exists() else []
        yield rows
        write(rows)


@contextmanager
def _locked_writer(path: Path) -> Iterator[Callable[[list[dict[str, str]]], None]]:
    """Holds the file's lock, and yields a function that writes its rows."""
    # A new file is open to the same people as the run's labels, or else its results.
    like = next(filter(Path.is_file, (path, path.with_name(LABELS))), path.with_name(RESULTS))
    lock = path.with_name(f".{path.name}.lock")

    def write(rows: list[dict[str, str]]) -> None:
        if path.exists():
            _keep_unread_text(path)
        else:
            pass_on_access(like, path)
        write_rows(path.resolve() if path.is_symlink() else path, rows, ["passed"])

    with file_errors(path, "written"):
        if os.access(like, os.R_OK) and lock.exists() and not os.access(lock, os.W_OK):
            with suppress(OSError):
                lock.unlink()  # another user left it, before the labels were shared
        try:
            with locked(lock, like, _LOCK_SECONDS):
                yield write
        except Timeout:
            raise InputError("another review is holding it. Try again.", path) from None


def _keep_unread_text(path: Path) -> None:
    """A title, or a column without a heading, would be lost in writing. A copy keeps them."""
    text, rows = read_text(path), [row.cells for row in read_table(path, ["trace_id"])]
    read = [*rows[0], *(cell for row in rows for cell in row.values())] if rows else [text]
    if _words(text) - _words(" ".join(read)):
        copy = path.with_stem(f"{path.stem}-as-typed-{fingerprint(text, 6)}")
        write_text(copy, f"\ufeff{text}")


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]+", text.casefold()))


def as_text_cell(text: str) -> str:
    """A CSV cell that no spreadsheet runs, and that `label_rows` reads back as `text`."""
    return f"'{text}" if re.match(FORMULA, text) else text


def write_rows(path: Path, rows: Sequence[Mapping[str, str]], fields: Iterable[str]) -> None:
    """Each of `fields` gets a column even where no row has it."""
    first, last = ["trace_id", "task_id", "rater"], ["note", "selection", "trace_hash"]
    rows = _with_items_laid_out(rows)
    # A dimension "Tool use" is read as tool_use, and two columns of one name cannot be read.
    headings: dict[str, str] = {}
    for name in (*first, *fields, *(name for row in rows for name in row)):
        headings.setdefault(column_name(name), name)
    header = [name for name in headings if name not in last] + last
    named = ({column_name(name): cell for name, cell in row.items()} for row in rows)
    grid = [[row.get(name, "") for name in header] for row in named]
    write_sheets(path, {"labels": [[headings.get(name, name) for name in header], *grid]})


def _with_items_laid_out(rows: Sequence[Mapping[str, str]]) -> list[dict[str, str]]:
    """A column for each checklist item, or where those would be many, pairs of columns."""
    fields = {name: field for row in rows for name in row if (field := field_of(column_name(name)))}
    is_narrow = len({*fields.values()}) <= _MOST_ITEM_COLUMNS
    laid_out = []
    for row in rows:
        items = {fields[name]: cell for name, cell in row.items() if cell and name in fields}
        if not is_narrow:
            items = as_pairs({name.removeprefix(ITEM_PREFIX): cell for name, cell in items.items()})
        laid_out.append({name: cell for name, cell in row.items() if name not in fields} | items)
    return laid_out


def write_sheets(
    path: Path, grids: Grids, style: "Callable[[Workbook], None] | None" = None
) -> None:
    """Replace a file whole, or not at all. CSV holds the first grid; `style` styles a workbook."""
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError("labels are written as .csv or .xlsx. Name one of those.", path)
    with replacing(path) as file:
        if path.suffix.lower() == ".csv":
            text = io.StringIO()
            csv.writer(text).writerows(map(as_text_cell, row) for row in next(iter(grids.values())))
            file.write(text.getvalue().encode("utf-8-sig"))  # the BOM tells Excel that it is UTF-8
        else:
            book = _workbook(grids, path)
            if style:
                style(book)
            book.save(file)
        file.flush()
        os.fsync(file.fileno())  # people's work cannot be computed again
    with suppress(OSError):  # Windows cannot open a folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)  # or a power cut could undo the renaming
        finally:
            os.close(folder)


def _workbook(grids: Grids, path: Path) -> "Workbook":
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book = Workbook()
    book.remove(book.worksheets[0])
    for title, grid in grids.items():
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "B2"
        for line, row in enumerate(grid, 1):
            for column, text in enumerate(row, 1):
                if len(text) > _LONGEST_WORKBOOK_CELL or ILLEGAL_CHARACTERS_RE.search(text):
                    cause = "a cell is too long for a workbook, or has a control character."
                    raise InputError(f"{cause} Write CSV.", path, line)
                cell = sheet.cell(line, column, text or None)
                cell.number_format = "@"
                if text:
                    cell.data_type = "s"
    return book
