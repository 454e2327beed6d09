"""A sheet that people filled in, added to the run's labels whole or not at all."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple, get_args

from judgekit.review._docket import Docket, Mode, last_word
from judgekit.review._edits import NOTE, Edit, entries
from judgekit.review._export import KEY, row_key
from judgekit.schema import RESULT_FIELDS, InputError, Label, Trace, shorten, suggestion
from judgekit.store import (
    EditableSheet,
    Row,
    Slot,
    check_mapped,
    column_name,
    has_made_up_id,
    joined,
    rater_of,
    trace_hash,
)

CLEAR = "(clear)"
_SAME_TRACES = "add --same-traces (same_traces=True)"


class Imported(NamedTuple):
    """What a sheet added to the run's labels."""

    labels: list[Label]
    replaced: int
    """Labels that changed the same rater's earlier ones. An empty cell changes nothing."""
    empty_rows: int
    ignored_columns: list[str]


def import_sheet(
    docket: Docket,
    path: Path,
    rater: str | None = None,
    columns: Mapping[str, str] | None = None,
    no_label: Collection[str] = (),
    same_traces: bool = False,
) -> Imported:
    """`rater` stands for the rows that name none."""
    if path.resolve() == docket.file.path.resolve():
        raise InputError("these are the run's own labels, and need no import.", path)
    sheet = EditableSheet(path, columns, [*_words(no_label), CLEAR])
    check_mapped([sheet], columns, docket.dimensions)
    sheet.tie_to_own_run()
    finder = _Finder(docket, sheet)
    sheet.amend(lambda row: {"rater": row.cells.get("rater") or rater or "", **finder.find(row)})
    rows = list(sheet.read(docket.dimensions))
    for row in sheet.take_out(lambda row: not row.cells["trace_id"] and bool(row.cells.get(NOTE))):
        raise sheet.fault("the row has a note but no trace_id.", row.line)

    fields = [*RESULT_FIELDS, *docket.dimensions, NOTE]
    given: dict[Slot, tuple[Row, Label, set[str]]] = {}
    empty_rows = 0
    for row, label in rows:
        cleared = {name for name in fields if row.cells.get(column_name(name), "").lower() == CLEAR}
        label = label.model_copy(update={NOTE: None}) if NOTE in cleared else label
        if not (entries(label) or cleared):
            empty_rows += 1
        elif twin := given.get(Slot.of(label)):
            given[Slot.of(label)] = twin[0], joined(twin[1], label), twin[2] | cleared
        else:
            given[Slot.of(label)] = row, label, cleared
    if not given:
        cure = 'Write pass or fail in a column passed, or map yours with --column "NAME=passed".'
        raise sheet.fault(f"no row has a label. {cure}")

    checks = _Checks(docket, sheet, rater, same_traces)
    edits = [checks.edit(*each) for each in given.values()]
    docket.save(sorted(edits, key=lambda edit: edit.label.selection == "queue"))
    ignored = sheet.ignored([*fields, KEY])
    return Imported(
        [edit.label for edit in edits],
        replaced=sum(last_word(checks.stored, slot) is not None for slot in given),
        empty_rows=empty_rows,
        ignored_columns=[name for name in ignored if not name.startswith("trace_")],
    )


def _words(no_label: Collection[str]) -> Collection[str]:
    return [no_label] if isinstance(no_label, str) else no_label


class _Checks:
    """What a row must meet to change the run's labels."""

    def __init__(
        self, docket: Docket, sheet: EditableSheet, rater: str | None, same_traces: bool
    ) -> None:
        self._docket, self._sheet = docket, sheet
        self._rater, self._same_traces = rater, same_traces
        self.stored = docket.file.read()
        self._changed = docket.file.changed_traces()

    def edit(self, row: Row, label: Label, cleared: set[str]) -> Edit:
        if label.trace_id not in self._docket.run.results:
            cure = suggestion(label.trace_id, self._docket.run.results)
            name = shorten(label.trace_id, 80)
            raise self._sheet.fault(f'the run has no trace "{name}". {cure}', row.line)
        trace, _ = self._docket.open(label.trace_id)
        before, given = entries(last_word(self.stored, Slot.of(label))), entries(label)
        seen = {name: value for name, value in before.items() if name in {*given, *cleared}}
        edit = Edit(label, seen)
        if cause := (
            self._other_trace(label, trace)
            or self._other_rater(row, edit)
            or self._faulty_value(label, trace, has_decision="passed" in before.keys() - cleared)
        ):
            raise self._sheet.fault(cause, row.line)
        about = {"task_id": trace.task_id, "trace_hash": trace_hash(trace)}
        return Edit(label.model_copy(update=about), seen)

    def _other_trace(self, label: Label, trace: Trace) -> str | None:
        name = shorten(trace.id, 80)
        if label.trace_hash and label.trace_hash != trace_hash(trace):
            return (
                f'the row is outdated: trace "{name}" has changed since the sheet was made. '
                "Delete such rows to import the others, and export a new sheet."
            )
        if label.trace_hash or self._same_traces:
            return None
        cure = f"If the labels were given to the traces that the run has now, {_SAME_TRACES}."
        if has_made_up_id(self._docket.run[trace.id], self._docket.run):
            return (
                f'judgekit made up the id "{name}" from a record\'s position, and the row has no '
                f"trace_hash, so it may be of another trace. {cure}"
            )
        if trace.id in self._changed:
            return f'trace "{name}" has changed, and the row has no trace_hash. {cure}'
        return None

    def _other_rater(self, row: Row, edit: Edit) -> str | None:
        label, rater = edit.label, self._rater
        if not label.rater:
            return "the row names no rater. Fill in that column, or add --rater NAME."
        if not rater or rater_of(label) == rater_of(label.model_copy(update={"rater": rater})):
            return None
        # A sheet of one's own may hold several raters, as long as it only adds to their labels.
        if row.cells.get(KEY) or any(entries(label).get(n) != v for n, v in edit.seen.items()):
            return (
                f'the row names the rater "{label.rater}", but --rater is "{rater}". If {rater} '
                f"filled it in, empty the column rater. If {label.rater} did, leave out --rater."
            )
        return None

    def _faulty_value(self, label: Label, trace: Trace, has_decision: bool) -> str | None:
        needs_decision = label.values and "passed" in self._sheet.columns and not has_decision
        if needs_decision and "passed" not in label.values:
            return "the row has labels, but passed is empty. Write pass or fail."
        step = label.values.get("first_divergence")
        if isinstance(step, int) and not trace.step(step):
            return f"first_divergence is {step}, but the steps go from 1 to {len(trace.steps)}."
        return None


class _Finder:
    """The trace that a row is about: by its key, else by its id as a spreadsheet may spell it."""

    def __init__(self, docket: Docket, sheet: EditableSheet) -> None:
        self._ids, self._spellings = docket.run.results, docket.file.spellings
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
