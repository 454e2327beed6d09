"""Two judges against the same labels: how much better the second agrees with them."""

from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

from judgekit.agreement._pairing import (
    OTHER_ITEMS,
    Pair,
    Pairing,
    class_of,
    is_same,
    kappa_of,
    numbered,
)
from judgekit.schema import Changed, FieldKind, KappaChange, LabelValue, label_text
from judgekit.stats import kappa_difference


class Compared(NamedTuple):
    """One trace's label, and two judges' values. `None` where a judge gave no value."""

    label: LabelValue
    before: LabelValue | None
    after: LabelValue | None
    task: Hashable


def kappa_change(traces: Mapping[str, Compared], kind: FieldKind) -> KappaChange:
    """Both kappas and their paired difference. A missing value counts as a disagreement."""
    rows = traces.values()
    tasks, labels = [row.task for row in rows], [row.label for row in rows]
    before = [_or_wrong(row.before, row.label, kind) for row in rows]
    after = [_or_wrong(row.after, row.label, kind) for row in rows]
    classes, (gold, old, new) = numbered([labels, before, after], kind)
    interval = kappa_difference(gold, old, new, len(classes), tasks, quadratic=kind == "score")
    first, second = (
        kappa_of(list(map(Pair, labels, side, tasks)), kind, ("the labels", "the judge"))
        for side in (before, after)
    )
    is_defined = first.kappa is not None and second.kappa is not None
    return KappaChange(
        before=first,
        after=second,
        difference=round((second.kappa or 0) - (first.kappa or 0), 12) if is_defined else None,
        interval=interval if is_defined else None,
        changed=list(_changed(traces, kind)),
    )


def changes_between(first: Pairing, second: Pairing) -> Iterator[tuple[str, KappaChange]]:
    """By field, the judges' own views, over the traces to which both gave a value."""
    earlier = {key: own.view(alone=True) for key, own, _ in first.opinions()}
    for title, (name, *_) in second.measured.items():
        if title == OTHER_ITEMS:
            continue
        traces = {
            key: Compared(people.combined[name], earlier[key][name], view[name], second.task(key))
            for key, own, people in second.opinions()
            for view in [own.view(alone=True)]
            if all(name in values for values in (people.combined, view, earlier.get(key, {})))
        }
        yield title, kappa_change(traces, second.fields[name])


def _or_wrong(value: LabelValue | None, label: LabelValue, kind: FieldKind) -> LabelValue:
    if value is not None:
        return value
    if kind == "score":
        return 0 if float(label) > 2.5 else 5
    return not label if kind == "decision" else "no verdict"


def _changed(traces: Mapping[str, Compared], kind: FieldKind) -> Iterator[Changed]:
    for key, (label, before, after, _) in traces.items():
        was_right, is_right = (is_same(value, label, kind) for value in (before, after))
        if was_right != is_right:
            label_, before_, after_ = (
                "no verdict" if value is None else label_text(class_of(value, kind))
                for value in (label, before, after)
            )
            yield Changed(trace_id=key, label=label_, before=before_, after=after_, agrees=is_right)
