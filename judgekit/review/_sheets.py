"""Labelling in a spreadsheet: export the traces without their verdicts, and import the labels.

An import adds every label of the sheet or, if any row is wrong, none.
"""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, get_args

from judgekit.review._page import View, trace_view
from judgekit.review._session import (
    NOTE,
    Edit,
    Mode,
    ReviewSession,
    entries,
    items_of,
    latest_label,
)
from judgekit.schema import (
    ITEM_PREFIX,
    RESULT_FIELDS,
    InputError,
    Label,
    Result,
    Trace,
    fingerprint,
    is_item,
    shorten,
    suggestion,
)
from judgekit.store import (
    BEFORE_VERDICT,
    LABELS,
    LabelKey,
    LabelSheet,
    Row,
    as_pairs,
    column_name,
    field_of,
    has_generated_id,
    joined,
    rater_of,
    trace_hash,
    write_sheets,
)

if TYPE_CHECKING:
    from openpyxl import Workbook
_ROW_KEY = "row_key"
CLEAR = "(clear)"
_SAME_TRACES_HINT = (
    "If the labels were given to the traces that the run has now, add --same-traces "
    "(same_traces=True)."
)
_MAX_CELL = 16_000  # Excel holds 32,767 UTF-16 units, and a character may take two
_MAX_STEP_ROW = 1_500  # the characters that a row of the steps sheet can show
_PREVIEW = 400
_ITEM_WIDTH = 36
_ILLEGAL_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
# A spreadsheet that expects another separator starts cells at these places too.
_INNER_FORMULA = re.compile(r'(?<=[;\n])(?="*[=+\-@＝＋－＠])')
_BEFORE_STEPS = ("undecided", "incomplete", "goal", "criteria", "instructions", "tools")
_AFTER_STEPS = ("answer", "state", "crash", "expected")
_WIDTHS = {"trace_request": 50, "trace_answer": 50, "note": 40, "text": 120, "step": 6}


def export_sheet(session: ReviewSession, path: Path, rater: str | None, overwrite: bool) -> int:
    """Write a row for each trace that the rater has yet to label, and return the number of rows."""
    if path.resolve() in [(session.folder / name).resolve() for name in (LABELS, BEFORE_VERDICT)]:
        raise InputError("the run keeps its labels here. Name another file.", path)
    if path.exists() and not overwrite:
        raise InputError("it exists, and may hold labels. Name another, or add --overwrite.", path)
    done = session.done(rater) if rater else set()
    ids = [trace_id for trace_id in session.ids if trace_id not in done]
    if not ids:
        return 0
    answers = _item_cells(session, ids)
    items = list(dict.fromkeys(name for own in answers.values() for name in own))
    fields = ["passed", *items, "first_divergence", *session.dimensions, "note"]
    about = ["rater", "selection", _ROW_KEY, "trace_hash"]
    labels = [["trace_id", "trace_request", "trace_answer", *fields, *about]]
    steps, starts = [["trace", "step", "kind", "text"]], []
    is_csv = path.suffix.lower() == ".csv"
    for trace_id in ids:
        trace, result = session.open(trace_id)
        parts = list(_trace_parts(trace_view(trace, result, session.mode)))
        texts = (trace.request and trace.request.text, trace.final_answer)
        # Whether the labels make an unbroken sample is known only once they are imported.
        selection = "queue" if session.mode == "queue" else ""
        row = [trace_id, *(shorten(text or "", _PREVIEW) for text in texts)]
        row += [answers[trace_id].get(name, "") for name in fields]
        keys = [_row_key(session.mode, trace_id), trace_hash(trace)]
        labels.append([*row, rater or "", selection, *keys])
        if is_csv:
            blocks = (f"[{f'{step} {kind}'.strip()}]\n{text}" for step, kind, text in parts)
            labels[-1] += _split(_safe_cell("\n\n".join(blocks), is_csv), _MAX_CELL)
        else:
            starts.append(len(steps) + 1)
            for step, kind, text in parts:
                steps += ([trace_id, step, kind, piece] for piece in _split(text, _MAX_STEP_ROW))
    more = max(map(len, labels)) - len(labels[0])
    labels[0] += [f"trace_steps_{number}" for number in range(1, more + 1)]
    rubric = [["field", "text"], ["passed", "pass or fail. Every labelled row needs it."]]
    rubric += [["checklist", "met or not met. Leave it empty if you cannot tell."]] * bool(items)
    rubric.append(["first_divergence", "The number of the first step that went wrong."])
    rubric += ([name, f"0 to 5. {each.description}"] for name, each in session.dimensions.items())
    grids = {
        title: [[_safe_cell(cell, is_csv) for cell in row] for row in grid]
        for title, grid in {"labels": labels, "steps": steps, "rubric": rubric}.items()
    }
    write_sheets(
        path, grids, partial(_format_workbook, starts=starts, scores=list(session.dimensions))
    )
    return len(ids)


def _item_cells(session: ReviewSession, ids: list[str]) -> dict[str, dict[str, str]]:
    """By trace, a column for each item that all traces have, and a pair for each of its others."""
    lists = {trace_id: items_of(session.open(trace_id)[1]) for trace_id in ids}
    common = {n: it for n, it in lists[ids[0]].items() if all(n in own for own in lists.values())}
    return {
        trace_id: {ITEM_PREFIX + each.item: "" for each in common.values()}
        | as_pairs({each.item: "" for name, each in own.items() if name not in common})
        for trace_id, own in lists.items()
    }


def _row_key(mode: Mode, trace_id: str) -> str:
    """Finds a row's trace again, whatever a spreadsheet has made of an id such as 007 or 3-1."""
    return f"{mode}-{fingerprint(trace_id, 12)}"


def _trace_parts(view: View) -> Iterator[tuple[str, str, str]]:
    """Each part that the page would show, as its step number, its kind and its text."""
    yield from (("", name, view[name]) for name in _BEFORE_STEPS if view[name])
    for step in view["steps"]:
        lines = [step["text"], step["tool"], step["arguments"]]
        lines += [f"→ {name}: {step[name]}" for name in ("result", "error") if step[name]]
        kind = " by ".join(filter(None, (step["kind"], step["agent"])))
        yield str(step["index"]), kind, "\n".join(filter(None, lines))
    yield from (("", name, view[name]) for name in _AFTER_STEPS if view[name])


def _split(text: str, length: int) -> list[str]:
    return [text[start : start + length] for start in range(0, len(text) or 1, length)]


def _safe_cell(cell: str, is_csv: bool) -> str:
    cell = _ILLEGAL_IN_XML.sub("\ufffd", re.sub("\r\n?", "\n", cell)).strip()
    return _INNER_FORMULA.sub(" ", cell.expandtabs(4)) if is_csv else cell


def _format_workbook(book: "Workbook", starts: list[int], scores: list[str]) -> None:
    """Wrapped text, lists to choose from, and links between each row and its steps."""
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation
    from openpyxl.worksheet.hyperlink import Hyperlink

    wrapped, labels = Alignment(wrap_text=True, vertical="top"), book["labels"]
    choices = {"passed": '"pass,fail"', **dict.fromkeys(scores, '"0,1,2,3,4,5"')}
    for sheet in book.worksheets:
        for number, (head, *cells) in enumerate(sheet.iter_cols(), 1):
            name, letter = str(head.value), get_column_letter(number)
            head.font, head.alignment = Font(bold=True), wrapped
            width = _ITEM_WIDTH if re.fullmatch("item_[0-9]+", name) else max(len(name) + 3, 18)
            sheet.column_dimensions[letter].width = _WIDTHS.get(name, min(width, _ITEM_WIDTH))
            if is_item(name) or re.fullmatch("item_[0-9]+_met", name):
                choices[name] = '"met,not met"'
            for cell in cells:
                cell.alignment = wrapped
            if sheet is labels and name in choices:
                column = f"{letter}2:{letter}{sheet.max_row}"
                sheet.add_data_validation(DataValidation("list", choices[name], sqref=column))
    for line, start in enumerate(starts, 2):
        ends = (labels.cell(line, 1), book["steps"].cell(start, 1))
        for end, target in zip(ends, (f"steps!A{start}", f"labels!A{line}"), strict=True):
            end.hyperlink = Hyperlink(ref=end.coordinate, location=target)
            end.font = Font(color="0B57D0", underline="single")


class Imported(NamedTuple):
    """What a sheet added to the run's labels."""

    labels: list[Label]
    replaced: int
    """Labels that changed the same rater's earlier ones. An empty cell changes nothing."""
    empty_rows: int
    ignored_columns: list[str]


class SheetImport:
    """Reads a filled sheet. `rater` stands for the rows that name none."""

    def __init__(
        self, session: ReviewSession, sheet: LabelSheet, rater: str | None, same_traces: bool
    ) -> None:
        self._session, self._sheet = session, sheet
        self._rater, self._same_traces = rater, same_traces
        self._ids, self._spellings = session.run.results, session.file.spellings
        self._by_key = {_row_key(mode, each): each for mode in get_args(Mode) for each in self._ids}
        self._stored = session.file.read()
        self._changed = session.file.changed_traces()

    def save(self) -> Imported:
        sheet, dimensions = self._sheet, self._session.dimensions
        sheet.tie_to_own_run()
        sheet.amend(
            lambda row: {"rater": row.cells.get("rater") or self._rater or "", **self._find(row)}
        )
        rows = list(sheet.read(dimensions))
        for row in sheet.remove_rows(lambda r: not r.cells["trace_id"] and bool(r.cells.get(NOTE))):
            raise sheet.error("the row has a note but no trace_id.", row.line)

        items = [name for column in sheet.columns if (name := field_of(column))]
        fields = [*RESULT_FIELDS, *dimensions, *items, NOTE]
        given: dict[LabelKey, tuple[Row, Label, set[str]]] = {}
        empty_rows = 0
        for row, label in rows:
            cleared = {n for n in fields if row.cells.get(column_name(n), "").lower() == CLEAR}
            label = label.model_copy(update={NOTE: None}) if NOTE in cleared else label
            if not (entries(label) or cleared):
                empty_rows += 1
            elif earlier := given.get(slot := LabelKey.of(label)):
                given[slot] = earlier[0], joined(earlier[1], label), earlier[2] | cleared
            else:
                given[slot] = row, label, cleared
        if not given:
            hint = 'Write pass or fail in a column passed, or use --column "NAME=passed".'
            raise sheet.error(f"no row has a label. {hint}")

        edits = [self._edit(*each) for each in given.values()]
        self._session.save(sorted(edits, key=lambda edit: edit.label.selection == "queue"))
        ignored = sheet.ignored([*fields, _ROW_KEY])
        return Imported(
            [edit.label for edit in edits],
            replaced=sum(latest_label(self._stored, slot) is not None for slot in given),
            empty_rows=empty_rows,
            ignored_columns=[name for name in ignored if not name.startswith("trace_")],
        )

    def _find(self, row: Row) -> dict[str, str]:
        """The trace of a row: by its key, else by its id as a spreadsheet may spell it."""
        typed, key = row.cells["trace_id"], row.cells.get(_ROW_KEY, "").lower()
        if not key:
            # A row that does not say how it was chosen joins the gold set only in sample mode.
            selection = row.cells.get("selection") or self._session.mode
            return {"trace_id": self._spellings.resolve(typed), "selection": selection}
        if key not in self._by_key:
            cause = f"{_ROW_KEY} matches no trace of this run. Import the sheet into its own run."
            raise self._sheet.error(cause, row.line)
        meant = self._by_key[key]
        if typed in self._ids and meant not in self._spellings.candidates(typed):
            cause = f'trace_id is "{typed}", but {_ROW_KEY} is that of "{meant}".'
            hint = f"Was one column sorted without the others? Empty {_ROW_KEY} to go by the id."
            raise self._sheet.error(f"{cause} {hint}", row.line)
        return {"trace_id": meant, "selection": key.partition("-")[0]}

    def _edit(self, row: Row, label: Label, cleared: set[str]) -> Edit:
        if label.trace_id not in self._ids:
            hint = suggestion(label.trace_id, self._ids)
            name = shorten(label.trace_id, 80)
            raise self._sheet.error(f'the run has no trace "{name}". {hint}', row.line)
        trace, result = self._session.open(label.trace_id)
        before, given = entries(latest_label(self._stored, LabelKey.of(label))), entries(label)
        seen = {name: value for name, value in before.items() if name in {*given, *cleared}}
        edit = Edit(label, seen)
        if cause := (
            self._wrong_trace(label, trace)
            or self._wrong_rater(row, edit)
            or _wrong_item(label, result)
            or self._invalid_value(label, trace, has_decision="passed" in before.keys() - cleared)
        ):
            raise self._sheet.error(cause, row.line)
        about = {"task_id": trace.task_id, "trace_hash": trace_hash(trace)}
        return Edit(label.model_copy(update=about), seen)

    def _wrong_trace(self, label: Label, trace: Trace) -> str | None:
        name = shorten(trace.id, 80)
        if label.trace_hash and label.trace_hash != trace_hash(trace):
            return (
                f'the row is outdated: trace "{name}" has changed since the sheet was made. '
                "Delete such rows to import the others, and export a new sheet."
            )
        if label.trace_hash or self._same_traces:
            return None
        if has_generated_id(self._session.run[trace.id], self._session.run):
            return (
                f'judgekit made up the id "{name}" from a record\'s position, and the row has no '
                f"trace_hash, so it may be for another trace. {_SAME_TRACES_HINT}"
            )
        if trace.id in self._changed:
            return f'trace "{name}" has changed, and the row has no trace_hash. {_SAME_TRACES_HINT}'
        return None

    def _wrong_rater(self, row: Row, edit: Edit) -> str | None:
        label, rater = edit.label, self._rater
        if not label.rater:
            return "the row names no rater. Fill in that column, or add --rater NAME."
        if not rater or rater_of(label) == rater_of(label.model_copy(update={"rater": rater})):
            return None
        # A sheet of one's own may hold several raters, as long as it only adds to their labels.
        if row.cells.get(_ROW_KEY) or any(entries(label).get(n) != v for n, v in edit.seen.items()):
            return (
                f'the row names the rater "{label.rater}", but --rater is "{rater}". If {rater} '
                f"filled it in, empty the column rater. If {label.rater} did, leave out --rater."
            )
        return None

    def _invalid_value(self, label: Label, trace: Trace, has_decision: bool) -> str | None:
        needs_decision = label.values and "passed" in self._sheet.columns and not has_decision
        if needs_decision and "passed" not in label.values:
            return "the row has labels, but passed is empty. Write pass or fail."
        step = label.values.get("first_divergence")
        if isinstance(step, int) and not trace.step(step):
            return f"first_divergence is {step}, but the steps go from 1 to {len(trace.steps)}."
        return None


def _wrong_item(label: Label, result: Result) -> str | None:
    own = items_of(result)
    if stray := next((name for name in label.values if is_item(name) and name not in own), None):
        hint = suggestion(stray, own) if own else "Empty the cell."
        return f'trace "{shorten(label.trace_id, 80)}" has no "{shorten(stray, 120)}". {hint}'
    return None
