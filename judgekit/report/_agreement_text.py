"""A calibration and a cross-check in the terminal."""

from collections.abc import Mapping

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from judgekit.report._terminal import plain
from judgekit.schema import (
    Calibration,
    Crosscheck,
    FieldAgreement,
    FieldCalibration,
    FieldCrosscheck,
    views_apart,
)

Fields = Mapping[str, FieldCalibration | FieldCrosscheck]
_SHOWN_TRACES = 5
_MOST_CLASSES = 7


def show_calibration(calibration: Calibration, console: Console) -> None:
    """Print each field, the gravest disputes and every caveat, and last the result."""
    _show_views(calibration, ("labels", "judge"), calibration.mark, console)
    if disputes := calibration.disputes[:_SHOWN_TRACES]:
        count = f"{len(disputes)} of {calibration.disputed}"
        _say(console, f"Where judge and labels differ most ({count} traces)", "bold")
        for dispute in disputes:
            _say(console, dispute.trace_id, "cyan", indent=2)
            for difference in dispute.differences:
                _say(console, difference, indent=4)
            for who, texts in (("Judge", dispute.judge_reasons), ("Rater", dispute.notes)):
                for text in texts:
                    _say(console, f"{who}: {text}", "dim", indent=4)
        console.print()
    for note in calibration.notes:
        _say(console, note)
    for warning in calibration.warnings:
        _say(console, f"Warning: {warning}", "yellow")
    _say(console, calibration.headline(), f"bold {_colour(calibration)}")


def show_crosscheck(check: Crosscheck, console: Console) -> None:
    """Print each field, the gravest disagreements and every caveat, and last the result."""
    _show_views(check, ("A", "B"), None, console)
    if shown := check.disagreements[:_SHOWN_TRACES]:
        count = f"{len(shown)} of {len(check.disagreements)} traces; --json lists all"
        _say(console, f"Where they differ most ({count})", "bold")
        for trace_id in shown:
            _say(console, trace_id, "cyan", indent=2)
            for difference in check.reasons[trace_id]:
                _say(console, difference, indent=4)
        console.print()
    for note in check.notes:
        _say(console, note)
    _say(console, check.headline(), "bold")


def _show_views(
    measured: Calibration | Crosscheck, sides: tuple[str, str], mark: float | None, console: Console
) -> None:
    combined: Fields = measured.fields
    apart = views_apart(combined, measured.judge_fields)
    if apart:
        _say(console, "Rules and judge combined", "bold underline")
    _show_fields(combined, sides, mark, console)
    if apart:
        _say(console, "The judge alone, where that differs", "bold underline")
        _show_fields(apart, sides, mark, console)


def _show_fields(
    fields: Fields, sides: tuple[str, str], mark: float | None, console: Console
) -> None:
    for name, field in fields.items():
        weighted = "weighted " if field.kind == "score" else ""
        figure = field.figure_beside(mark)
        line = _text(name, "bold") + Text(f": {weighted}kappa {figure}, n={field.n}", "none")
        if isinstance(field, FieldCalibration):
            line += Text(", ") + Text(field.standing, _colour(field))
        console.print(line)
        for detail in field.details():
            _say(console, detail, indent=2)
        if field.n and field.kind != "step" and len(field.classes) <= _MOST_CLASSES:
            console.print(Padding.indent(_confusion(field, sides), 2))
        console.print()


def _confusion(field: FieldAgreement, sides: tuple[str, str]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column(f"{sides[0]} \\ {sides[1]}", style="dim")
    for name in field.classes:
        table.add_column(_text(name), justify="right", overflow="fold")
    for row, (name, counts) in enumerate(zip(field.classes, field.confusion, strict=True)):
        cells = (Text(str(n), "bold" if row == column else "") for column, n in enumerate(counts))
        table.add_row(_text(name), *cells)
    return table


def _colour(result: Calibration | FieldCalibration) -> str:
    return "yellow" if result.provisional else "green" if result.acceptable else "red"


def _say(console: Console, text: str, style: str = "", indent: int = 0) -> None:
    line = _text(text, style)
    console.print(Padding.indent(line, indent) if indent else line)


def _text(text: str, style: str = "") -> Text:
    """On one line, in a style that does not run on into what is added to it."""
    return Text.assemble(plain(" ".join(text.splitlines()), style))
