"""Divide the labelled traces by task: a part to learn from, and a part that is held out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from judgekit.agreement import Pairing, class_of
from judgekit.schema import (
    NONE,
    RESULT_FIELDS,
    AlignedOn,
    FieldKind,
    InputError,
    LabelValue,
    count,
    fingerprint,
    label_text,
)

_FEWEST_IN_A_PART = 10
_FEWEST_TASKS_IN_A_PART = 3


@dataclass(frozen=True)
class Labelled:
    """What the raters say of one trace."""

    trace_id: str
    task_id: str | None
    trace_hash: str
    values: Mapping[str, LabelValue]
    notes: Sequence[str]

    @property
    def task(self) -> str:
        """Without a task, copies of one trace still stay together."""
        return self.task_id or self.trace_hash


@dataclass(frozen=True)
class Split:
    fields: dict[str, FieldKind]
    """Those to improve. The first decides whether the guidelines are recommended."""
    learning: list[Labelled]
    held_out: list[Labelled]

    @property
    def field(self) -> str:
        return next(iter(self.fields))

    @property
    def aligned_on(self) -> AlignedOn:
        return AlignedOn(
            tasks=sorted({each.task_id for each in self.learning if each.task_id}),
            traces=[each.trace_id for each in self.learning],
            trace_hashes=[each.trace_hash for each in self.learning],
        )


def split_labels(pairing: Pairing, share: float, seed: int, known: AlignedOn) -> Split:
    """Only ids and the seed decide the split, so no held-out label shapes what a model sees.

    The tasks in `known` have taught the judge before, and are never held out.
    """
    fields = dict(pairing.fields)
    by_steps = "first_divergence" in fields and "decision" not in fields.values()
    fields |= {"process_passed": "decision"} if by_steps else {}
    labelled = [_labelled(pairing, key, by_steps) for key in sorted(pairing.shared)]
    fields = _fields_to_improve(fields, labelled)
    field = next(iter(fields))
    labelled = [each for each in labelled if field in each.values]
    seen = set(pairing.labelled_in(known))
    tasks = {each.task for each in labelled}
    _require_enough(len(labelled), len(tasks), share, field)
    tasks -= {each.task for each in labelled if each.trace_id in seen}
    drawn = sorted(tasks, key=lambda task: fingerprint(["align", seed, task]))
    held = set(drawn[: round(share * len({each.task for each in labelled}))])
    split = Split(
        fields,
        [each for each in labelled if each.task not in held],
        [each for each in labelled if each.task in held],
    )
    _require_usable(split)
    return split


def _labelled(pairing: Pairing, key: str, by_steps: bool) -> Labelled:
    people, (kind, task) = pairing.second.opinions[key], pairing.task(key)
    values = dict(people.combined)
    if by_steps and "first_divergence" in values:
        values["process_passed"] = values["first_divergence"] == NONE
    trace_hash = pairing.first.hashes.get(key) or key
    return Labelled(key, task if kind == "task" else None, trace_hash, values, people.reasons)


def _fields_to_improve(
    fields: Mapping[str, FieldKind], labelled: list[Labelled]
) -> dict[str, FieldKind]:
    """The decisions, the most labelled first. Without any, the most labelled other field."""
    names = [name for name in dict.fromkeys([*RESULT_FIELDS, *fields]) if name in fields]
    names.sort(key=lambda name: -sum(name in each.values for each in labelled))
    decisions = [name for name in names if fields[name] == "decision"]
    return {name: fields[name] for name in decisions or names[:1]}


def _require_enough(traces: int, tasks: int, share: float, field: str) -> None:
    smaller = round(min(share, 1 - share), 9)
    needed, needed_tasks = (
        math.ceil(fewest / smaller) for fewest in (_FEWEST_IN_A_PART, _FEWEST_TASKS_IN_A_PART)
    )
    if traces < needed or tasks < needed_tasks:
        raise InputError(
            f"too few labels: {field} is labelled on {count(traces, 'trace')} of "
            f"{count(tasks, 'task')}, and align needs at least {needed} traces of {needed_tasks} "
            f"tasks. Label {max(needed - traces, needed_tasks - tasks)} more, of other tasks: "
            "judgekit review RUN --mode sample."
        )


def _require_usable(split: Split) -> None:
    """Tasks differ in size, so a part may have half of the traces that it should, but no fewer."""
    for name, part in (("part to learn from", split.learning), ("held-out part", split.held_out)):
        if 2 * len(part) < _FEWEST_IN_A_PART or len({each.task for each in part}) < 2:
            raise InputError(
                f"too few labels: the {name} has {count(len(part), 'trace')} of "
                f"{count(len({each.task for each in part}), 'task')}. "
                f"Label {_FEWEST_IN_A_PART} more, of tasks that have no label yet."
            )
    field = split.field
    classes = {class_of(each.values[field], split.fields[field]) for each in split.held_out}
    if len(classes) == 1:
        raise InputError(
            f"too few labels: in the held-out part, every label of {field} is "
            f"{label_text(*classes)}, so no gain could show. "
            f"Label at least {_FEWEST_IN_A_PART // 2} more traces with another value."
        )
