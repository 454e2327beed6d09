"""The traces as a spreadsheet to fill in, without the verdicts."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from judgekit.review._docket import Docket, Mode
from judgekit.review._views import View, trace_view
from judgekit.schema import InputError, fingerprint, shorten
from judgekit.store import BEFORE_VERDICT, LABELS, trace_hash, write_sheets

if TYPE_CHECKING:
    from openpyxl import Workbook

KEY = "row_key"
_CELL = 16_000  # Excel holds 32,767 UTF-16 units, and a character may take two
_TALLEST_ROW = 1_500  # the characters that a row of the steps sheet can show
_PREVIEW = 400
_UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
# A spreadsheet that expects another separator starts cells at these places too.
_INNER_FORMULA = re.compile(r'(?<=[;\n])(?="*[=+\-@＝＋－＠])')
_BEFORE = ("undecided", "incomplete", "goal", "criteria", "instructions", "tools")
_AFTER = ("answer", "state", "crash", "expected")
_WIDTHS = {"trace_request": 50, "trace_answer": 50, "note": 40, "text": 120, "step": 6}


def row_key(mode: Mode, trace_id: str) -> str:
    """Finds a row's trace again, whatever a spreadsheet has made of an id such as 007 or 3-1."""
    return f"{mode}-{fingerprint(trace_id, 12)}"


def export_sheet(docket: Docket, path: Path, rater: str | None, overwrite: bool) -> int:
    """Write a row for each trace that the rater has yet to label, and say how many there are."""
    if path.resolve() in [(docket.folder / name).resolve() for name in (LABELS, BEFORE_VERDICT)]:
        raise InputError("the run keeps its labels here. Name another file.", path)
    if path.exists() and not overwrite:
        raise InputError("it exists, and may hold labels. Name another, or add --overwrite.", path)
    done = docket.done(rater) if rater else set()
    ids = [trace_id for trace_id in docket.ids if trace_id not in done]
    if not ids:
        return 0
    fields = ["passed", "first_divergence", *docket.dimensions, "note"]
    about = ["rater", "selection", KEY, "trace_hash"]
    labels = [["trace_id", "trace_request", "trace_answer", *fields, *about]]
    steps, starts = [["trace", "step", "kind", "text"]], []
    is_csv = path.suffix.lower() == ".csv"
    for trace_id in ids:
        trace, result = docket.open(trace_id)
        parts = list(_parts(trace_view(trace, result, docket.mode)))
        texts = (trace.request and trace.request.text, trace.final_answer)
        # Whether the labels make an unbroken sample is known only once they are imported.
        selection = "queue" if docket.mode == "queue" else ""
        row = [trace_id, *(shorten(text or "", _PREVIEW) for text in texts), *[""] * len(fields)]
        keys = [row_key(docket.mode, trace_id), trace_hash(trace)]
        labels.append([*row, rater or "", selection, *keys])
        if is_csv:
            blocks = (f"[{f'{step} {kind}'.strip()}]\n{text}" for step, kind, text in parts)
            labels[-1] += _pieces(_inert("\n\n".join(blocks), is_csv), _CELL)
        else:
            starts.append(len(steps) + 1)
            for step, kind, text in parts:
                steps += ([trace_id, step, kind, piece] for piece in _pieces(text, _TALLEST_ROW))
    more = max(map(len, labels)) - len(labels[0])
    labels[0] += [f"trace_steps_{number}" for number in range(1, more + 1)]
    rubric = [["field", "text"], ["passed", "pass or fail. Every labelled row needs it."]]
    rubric.append(["first_divergence", "The number of the first step that went wrong."])
    rubric += ([name, f"0 to 5. {each.description}"] for name, each in docket.dimensions.items())
    grids = {
        title: [[_inert(cell, is_csv) for cell in row] for row in grid]
        for title, grid in {"labels": labels, "steps": steps, "rubric": rubric}.items()
    }
    write_sheets(path, grids, partial(_dress, starts=starts, scores=list(docket.dimensions)))
    return len(ids)


def _parts(view: View) -> Iterator[tuple[str, str, str]]:
    """The step's number, its kind and its text, for all that the page would show."""
    yield from (("", name, view[name]) for name in _BEFORE if view[name])
    for step in view["steps"]:
        lines = [step["text"], step["tool"], step["arguments"]]
        lines += [f"→ {name}: {step[name]}" for name in ("result", "error") if step[name]]
        kind = " by ".join(filter(None, (step["kind"], step["agent"])))
        yield str(step["index"]), kind, "\n".join(filter(None, lines))
    yield from (("", name, view[name]) for name in _AFTER if view[name])


def _pieces(text: str, length: int) -> list[str]:
    return [text[start : start + length] for start in range(0, len(text) or 1, length)]


def _inert(cell: str, is_csv: bool) -> str:
    cell = _UNWRITABLE.sub("\ufffd", re.sub("\r\n?", "\n", cell)).strip()
    return _INNER_FORMULA.sub(" ", cell.expandtabs(4)) if is_csv else cell


def _dress(book: "Workbook", starts: list[int], scores: list[str]) -> None:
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
            head.font = Font(bold=True)
            sheet.column_dimensions[letter].width = _WIDTHS.get(name, max(len(name) + 3, 18))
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
