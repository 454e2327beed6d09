"""A sheet that people filled in, added to the run's labels whole or not at all."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple, get_args

from judgekit.review._docket import Docket, Mode
from judgekit.review._export import KEY, row_key
from judgekit.schema import RESULT_FIELDS, InputError, Label, shorten, suggestion
from judgekit.store import EditableSheet, Row, Slot, check_mapped


class Imported(NamedTuple):
    """What a sheet added to the run's labels."""

    labels: list[Label]
    replaced: int
    """Labels that took the place of the same rater's earlier ones."""
    empty_rows: int
    ignored_columns: list[str]


def import_sheet(
    docket: Docket,
    path: Path,
    rater: str | None = None,
    columns: Mapping[str, str] | None = None,
    no_label: Collection[str] = (),
) -> Imported:
    """`rater` stands for the rows that name none."""
    if path.resolve() == docket.file.path.resolve():
        raise InputError("these are the run's own labels, and need no import.", path)
    sheet = EditableSheet(path, columns, no_label)
    check_mapped([sheet], columns, docket.dimensions)
    finder = _Finder(docket, sheet)
    sheet.amend(lambda row: {"rater": row.cells.get("rater") or rater or "", **finder.find(row)})
    rows = list(sheet.read(docket.dimensions))
    labels: dict[Slot, Label] = {}
    for row, label in rows:
        if not label.values:
            continue
        if earlier := labels.get(Slot.of(label)):
            both = {"values": earlier.values | label.values, "note": label.note or earlier.note}
            label = label.model_copy(update=both)
        labels[Slot.of(label)] = _checked(label, docket, sheet, row.line)
    if not labels:
        cure = 'Write pass or fail in a column passed, or map yours with --column "NAME=passed".'
        raise sheet.fault(f"no row has a label. {cure}")
    before = {(slot.trace_id, slot.rater) for slot in docket.file.read()}
    docket.save(sorted(labels.values(), key=lambda label: label.selection == "queue"))
    ignored = sheet.ignored([*RESULT_FIELDS, *docket.dimensions, "note", KEY])
    return Imported(
        list(labels.values()),
        replaced=sum((slot.trace_id, slot.rater) in before for slot in labels),
        empty_rows=sum(not label.values for _, label in rows),
        ignored_columns=[name for name in ignored if not name.startswith("trace_")],
    )


def _checked(label: Label, docket: Docket, sheet: EditableSheet, line: int) -> Label:
    if label.trace_id not in docket.run.results:
        cure = suggestion(label.trace_id, docket.run.results)
        raise sheet.fault(f'the run has no trace "{shorten(label.trace_id, 80)}". {cure}', line)
    if "passed" not in label.values:
        raise sheet.fault("the row has labels, but passed is empty. Write pass or fail.", line)
    if not label.rater:
        raise sheet.fault("the row names no rater. Fill in that column, or add --rater NAME.", line)
    trace, _ = docket.open(label.trace_id)
    step = label.values.get("first_divergence")
    if isinstance(step, int) and not trace.step(step):
        cause = f"first_divergence is {step}, but the steps go from 1 to {len(trace.steps)}."
        raise sheet.fault(cause, line)
    return label.model_copy(update={"task_id": trace.task_id})


class _Finder:
    """The trace that a row is about: by its key, else by its id as a spreadsheet may spell it."""

    def __init__(self, docket: Docket, sheet: EditableSheet) -> None:
        self._ids, self._spellings = docket.run.results, docket.spellings
        self._sheet, self._mode = sheet, docket.mode
        self._by_key = {row_key(mode, each): each for mode in get_args(Mode) for each in self._ids}

    def find(self, row: Row) -> dict[str, str]:
        typed, key = row.cells["trace_id"], row.cells.get(KEY, "").lower()
        if not key:
            # A row that does not say how it was chosen joins the gold set only in sample mode.
            selection = row.cells.get("selection") or self._mode
            return {"trace_id": self._spellings.meant(typed), "selection": selection}
        if key not in self._by_key:
            cause = f"{KEY} is not of a trace of this run. Import the sheet into its own run."
            raise self._sheet.fault(cause, row.line)
        meant = self._by_key[key]
        if typed in self._ids and meant not in self._spellings.alike(typed):
            cause = f'trace_id is "{typed}", but {KEY} is that of "{meant}".'
            cure = f"Was one column sorted without the others? Empty {KEY} to go by the id."
            raise self._sheet.fault(f"{cause} {cure}", row.line)
        return {"trace_id": meant, "selection": key.partition("-")[0]}
