"""People's annotations as a label file, in which a user's own edits stay."""

import math
from collections.abc import Collection, Iterable

from judgekit.integrations._folder import Cells, PullFolder
from judgekit.integrations._platform import PREFIX, Annotation
from judgekit.schema import well_formed
from judgekit.store import LABELS, METADATA_COLUMNS, column_name, edited_rows

_RATER = "anonymous"


def update_labels(
    folder: PullFolder, asked: Collection[str], annotations: Iterable[Annotation]
) -> tuple[int, list[str]]:
    """Gives how many traces have annotations, and their columns.

    A trace that was not `asked` about, as the platform has deleted it, keeps its labels.
    """
    earlier, fresh, ids = folder.state.labels, _cells(annotations), set(asked)
    latest = {key: it for key, it in earlier.items() if key not in ids}
    latest |= {key: it for key, it in fresh.items() if key in ids}
    path = folder.path / LABELS
    base = earlier if path.exists() else {}
    if latest != base:
        with edited_rows(path) as rows:
            _merge(rows, base, latest)
    folder.state = folder.state.model_copy(update={"labels": latest})
    columns = {name for raters in latest.values() for row in raters.values() for name in row}
    return len(latest), sorted(columns - {"note"})


def _cells(annotations: Iterable[Annotation]) -> Cells:
    latest = {
        (it.trace_id, _plain(it.rater or "") or _RATER, _column(it.name), note): it
        for it in sorted(annotations, key=lambda it: it.time.timestamp() if it.time else 0)
        for note in [it.comment if it.value is None else None]
    }
    cells: Cells = {}
    for (trace_id, rater, column, _), annotation in latest.items():
        cell, note = _cell(annotation.value), _plain(annotation.comment or "")
        if column == "note":
            cell, note = "", _plain(f"{cell} {note}")
        if cell or note:
            row = cells.setdefault(trace_id, {}).setdefault(rater, {})
            note = _plain(f"{row.get('note', '')} {note}")
            row |= {name: it for name, it in {column: cell, "note": note}.items() if it}
    return cells


def _column(name: str) -> str:
    """A person who corrects a pushed score keeps its name, which stands for a label field."""
    column = column_name(_plain(name))
    if column == f"{PREFIX}decision":
        return "passed"
    column = column.removeprefix(f"{PREFIX}score_").removeprefix(PREFIX)
    is_taken = column != "note" and column in (*METADATA_COLUMNS, "")
    return f"annotation_{column}" if is_taken else column


def _cell(value: bool | float | str | None) -> str:
    if isinstance(value, bool):
        return "pass" if value else "fail"
    if isinstance(value, int | float):
        return f"{value:.12g}" if math.isfinite(value) else ""
    return "" if value in (None, "undecided") else _plain(str(value))


def _plain(text: str) -> str:
    return " ".join(well_formed(text).split())


def _merge(rows: list[dict[str, str]], base: Cells, latest: Cells) -> None:
    """Change each cell that changed on the platform, unless the user has changed it too."""
    by_key = {(row.get("trace_id"), row.get("rater")): row for row in rows}
    emptied = set()
    for trace_id in base | latest:
        before, after = base.get(trace_id, {}), latest.get(trace_id, {})
        for rater in before | after:
            old, new = before.get(rater, {}), after.get(rater, {})
            if (trace_id, rater) not in by_key and not old:
                rows.append({"trace_id": trace_id, "rater": rater} | new)
            elif row := by_key.get((trace_id, rater)):
                unedited = [name for name in old | new if row.get(name, "") == old.get(name, "")]
                row |= {name: new.get(name, "") for name in unedited}
                if not any(cell for name, cell in row.items() if name not in ("trace_id", "rater")):
                    emptied.add(id(row))
    rows[:] = [row for row in rows if id(row) not in emptied]
