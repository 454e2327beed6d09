"""A save or an import changes only what the rater changed, so it loses nothing by accident."""

from collections.abc import Mapping
from typing import NamedTuple

from judgekit.schema import Label, LabelValue

NOTE = "note"
_PARTS = ("outcome_passed", "process_passed")


class Edit(NamedTuple):
    label: Label
    """What the rater gives. What it lacks is cleared only if it is in `seen`."""
    seen: Mapping[str, LabelValue]
    """The label as the rater had it before them, in the form of `entries`."""


def entries(label: Label | None) -> dict[str, LabelValue]:
    """A label's values and its note, by name."""
    return {**label.values, **({NOTE: label.note} if label.note else {})} if label else {}


def edited(stored: Label | None, edit: Edit) -> Label:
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
