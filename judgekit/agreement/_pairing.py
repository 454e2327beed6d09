"""Two sources of opinions, matched by trace and by field: how far they agree, and where not."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property
from typing import NamedTuple

from judgekit.agreement._opinions import Judged, Opinion, OpinionSource, open_source
from judgekit.schema import (
    CHECKLIST,
    ITEM_PREFIX,
    NONE,
    RESULT_FIELDS,
    AlignedOn,
    FieldAgreement,
    FieldKind,
    InputError,
    Kappa,
    LabelValue,
    count,
    is_item,
    item_field,
    label_text,
    shorten,
    some,
    suggestion,
)
from judgekit.stats import cohen_kappa
from judgekit.store import LabelSheet, check_mapped, column_name, shared_fields

_SCALES: dict[FieldKind, list[LabelValue]] = {"decision": [True, False], "score": [*range(6)]}
_ONE_TASK = "There is no interval: it takes traces of at least two tasks."
_SCORES_APART = 1
_FEWEST_FOR_A_FIELD = 10
OTHER_ITEMS = f"{ITEM_PREFIX}other items"


class Pair(NamedTuple):
    """Both sources' values in one field of one trace."""

    first: LabelValue
    second: LabelValue
    task: Hashable


class Difference(NamedTuple):
    field: str
    first: LabelValue
    second: LabelValue
    severity: float
    """1 for opposite decisions, and for scores of 0 and 5."""

    def describe(self, first: str, second: str) -> str:
        a, b = (round(v, 2) if type(v) is float else v for v in (self.first, self.second))
        one, other = (label_text(value, field=self.field) for value in (a, b))
        return f"{self.field}: {one} by {first}, {other} by {second}"


def is_opposite_decision(found: list[Difference], fields: Collection[str]) -> bool:
    """Whether the final decisions differ. Where `passed` is not compared, the outcome stands in."""
    decision = "passed" if "passed" in fields else "outcome_passed"
    return any(each.field == decision for each in found)


class Pairing:
    """The traces and the fields that two sources share, and what had to be left out."""

    def __init__(
        self,
        first: Judged,
        second: Judged,
        columns: Mapping[str, str] | None,
        no_label: Collection[str],
        only: Collection[str] | None,
        same_traces: bool,
        with_items: bool = True,
    ) -> None:
        self.sources = [
            open_source(first, "the first table", columns, no_label),
            open_source(second, "the second table", columns, no_label),
        ]
        self.first, self.second = self.sources
        self._dimensions = [*self.first.dimensions, *self.second.dimensions]
        sheets = [source.sheet for source in self.sources if source.sheet]
        self._items = self._shared_items(sheets)
        self._available = self._shared_fields(sheets)
        check_mapped(sheets, columns, [*self._available, *self._dimensions, *self._items])
        self._available |= dict.fromkeys(self._items if with_items else (), "decision")
        if not self._available:
            raise self._no_field_error()
        self.fields = _select_fields(self._available, only)
        ignored = (name for sheet in reversed(sheets) for name in sheet.ignored(self.fields))
        self.ignored = list(dict.fromkeys(ignored))
        # Ids are spelled as a run spells them, or between two sheets as the first does.
        exact, typed = sorted(self.sources, key=lambda source: source.sheet is not None)
        if same_traces and typed.sheet:
            exact.generated = {}
        exact.read_sheet(self.fields, OpinionSource(""))
        typed.read_sheet(self.fields, exact)
        self._respelled = typed.respelled
        self.outdated = [*exact.outdated, *typed.outdated]
        self._changed: list[str] = []
        self._unverified = list(typed.unverified)
        self.shared = [key for key in self.first.opinions if key in self.second.opinions]
        if not typed.sheet:
            self.shared = list(filter(self._is_same_trace, self.shared))
        self.left_out = {*self.outdated, *self._changed, *self._unverified} - {*self.shared}
        """The ids that may stand for different traces in the two sources."""
        if not self.shared:
            if causes := list(self._mismatched_traces()):
                raise InputError(f"there is nothing to compare. {' '.join(causes)}")
            ids = [f"{source.name} has {_listed(source.opinions)}" for source in self.sources]
            raise InputError(f"no trace id is on both sides: {'; '.join(ids)}.")

    @cached_property
    def measured(self) -> dict[str, list[str]]:
        """By title, the fields that make one figure. Items with few labels make one together."""
        traces = self._traces_by_item
        fewest = min(_FEWEST_FOR_A_FIELD, len(set().union(*traces.values())) / 2)
        titles: dict[str, list[str]] = defaultdict(list)
        for name in self.fields:
            if not is_item(name):
                titles[name].append(name)
            elif name in traces:
                is_rare = len(traces[name]) < fewest
                titles[OTHER_ITEMS if is_rare else ITEM_PREFIX + self._items[name]].append(name)
        return dict(sorted(titles.items(), key=lambda title: title[0] == OTHER_ITEMS))

    def rare_items(self) -> dict[str, Kappa]:
        """By text, the kappa of each item in `OTHER_ITEMS`."""
        sides = ("one side", "one side")
        return {
            self._items[name]: kappa_of(self.pairs([name], alone=False), "decision", sides)
            for name in self.measured.get(OTHER_ITEMS, ())
        }

    @cached_property
    def _traces_by_item(self) -> dict[str, list[str]]:
        """The traces on which both sources were asked about each item."""
        traces = defaultdict(list)
        for key, a, b in self.opinions():
            for name in filter(is_item, {*a.items, *a.votes} & {*b.items, *b.votes}):
                traces[name].append(key)
        return dict(traces)

    def cells(self, names: Iterable[str]) -> Iterator[tuple[str, str, Opinion, Opinion]]:
        """Each field with each of the `opinions`, but an item only with the traces that have it."""
        for name in names:
            if not is_item(name):
                yield from ((name, *each) for each in self.opinions())
            for key in self._traces_by_item.get(name, ()):
                yield name, key, self.first.opinions[key], self.second.opinions[key]

    def labelled_in(self, aligned_on: AlignedOn) -> list[str]:
        """The labelled traces that guidelines were learned from, and their tasks' other trials."""
        ids, hashes = set(aligned_on.traces), set(aligned_on.trace_hashes)
        labelled = [key for key in self.shared if self.second.opinions[key].votes]
        tasks = {("task", task) for task in aligned_on.tasks}
        tasks |= {self.task(key) for key in self.first.opinions if key in ids}
        tasks |= {
            self.task(key) for key in labelled if hashes and self.first.hashes.get(key) in hashes
        }
        return [key for key in labelled if self.task(key) in tasks]

    def drop_labels(self, keys: Collection[str]) -> None:
        dropped = set(keys)
        self.shared = [key for key in self.shared if key not in dropped]
        self.second.opinions = {k: v for k, v in self.second.opinions.items() if k not in dropped}

    def opinions(self) -> Iterator[tuple[str, Opinion, Opinion]]:
        """The id and both opinions of each trace that both sources judged."""
        pairs = ((key, self.first.opinions[key], self.second.opinions[key]) for key in self.shared)
        return (pair for pair in pairs if pair[1].judged and pair[2].judged)

    def pairs(self, names: Iterable[str], alone: bool) -> list[Pair]:
        """The values in these fields, wherever both sources have one."""
        views = ((n, key, a.view(alone), b.view(alone)) for n, key, a, b in self.cells(names))
        return [Pair(a[n], b[n], self.task(key)) for n, key, a, b in views if n in a and n in b]

    def disputes(self, fields: Mapping[str, FieldKind]) -> dict[str, list[Difference]]:
        """The differences by trace id, for the traces that have any. The most severe come first."""
        found = {key: own for key, a, b in self.opinions() if (own := differences(a, b, fields))}
        severity = {key: [each.severity for each in own] for key, own in found.items()}
        order = sorted(found, key=lambda key: (-max(severity[key]), -sum(severity[key]), key))
        order.sort(key=lambda key: not is_opposite_decision(found[key], fields))
        return {key: found[key] for key in order}

    def task(self, trace_id: str) -> tuple[str, str]:
        """The cluster of a trace: its task, or the trace itself if it has none."""
        for source in self.sources:
            if (opinion := source.opinions.get(trace_id)) and opinion.task_id:
                return "task", opinion.task_id
        return "trace", trace_id

    def notes(self) -> list[str]:
        notes = []
        if queued := self.first.queue_labels + self.second.queue_labels:
            notes.append(f"Left out, since the review queue is a biased sample: {queued} labels.")
        if self._respelled:
            ids = _listed(f"{typed} as {meant}" for typed, meant in self._respelled.items())
            notes.append(f"Ids matched in spite of their spelling: {ids}.")
        if self.ignored:
            notes.append(f"Columns that were not compared: {_listed(self.ignored, most=12)}.")
        return notes

    def warnings(self) -> list[str]:
        return [
            *self._mismatched_traces(),
            *self._misspelt_columns(),
            *self._stray_items(),
            *self._scores_off_scale(),
        ]

    def _is_same_trace(self, key: str) -> bool:
        """Whether two results are of the same trace. If not, record why."""
        first, second = (source.hashes.get(key) for source in self.sources)
        a, b = (source.generated.get(key) for source in self.sources)
        if first and second:
            self._changed += [key] * (first != second)
            return first == second
        # A second opinion is always about the same trace as the result that holds it.
        is_verified = b is None if a is None else b is not None and a.second_opinion == b
        self._unverified += [key] * (not is_verified)
        return is_verified

    def _mismatched_traces(self) -> Iterator[str]:
        if ids := self.outdated:
            yield (
                f"Left out: {count(len(ids), 'outdated label')}, given before the traces changed "
                f"({_listed(dict.fromkeys(ids))}). Label them again with judgekit review."
            )
        if ids := self._changed:
            yield (
                f"Left out, since the runs have different traces under the same id: {len(ids)} "
                f"({_listed(ids)}). Have both judges judge the same traces."
            )
        if ids := list(dict.fromkeys(self._unverified)):
            yield (
                f"Left out: {count(len(ids), 'id')} that judgekit made up from a record's position "
                f"({_listed(ids)}). In another file, such an id stands for another trace. "
                f"{self._how_to_verify()}"
            )

    def _how_to_verify(self) -> str:
        if not any(source.sheet for source in self.sources):
            return "Give the whole run or its folder, so that the traces can be compared."
        return "If the labels were given to this very run, add --same-traces (same_traces=True)."

    def _shared_items(self, sheets: Collection[LabelSheet]) -> dict[str, str]:
        """By field, the text of each checklist item that both sources have."""
        texts = [text for each in self.sources if not each.sheet for text in each.items.values()]
        for sheet in sheets:
            sheet.name_items(texts, self._dimensions)
        exact, typed = (s.items for s in sorted(self.sources, key=lambda s: s.sheet is not None))
        return {name: text for name, text in exact.items() if name in typed}

    def _stray_items(self) -> Iterator[str]:
        if self.first.sheet or not self.second.sheet:
            return
        labelled = self.second.items
        stray = [text for name, text in labelled.items() if name not in self._items] + [
            labelled[name]
            for _, judge, people in self.opinions()
            for name in people.votes
            if is_item(name) and name not in judge.items
        ]
        if stray:
            yield (
                "Left out: labels of checklist items that their trace does not have "
                f"({_listed(dict.fromkeys(stray))}). Spell each as the case or the rubric does."
            )

    def _shared_fields(self, sheets: Collection[LabelSheet]) -> dict[str, FieldKind]:
        if not sheets:
            given = [
                {n for o in source.opinions.values() for n in o.combined} for source in self.sources
            ]
            names = [*RESULT_FIELDS, *self.first.dimensions]
            shared = [name for name in names if name in given[0] and name in given[1]]
            return {name: RESULT_FIELDS.get(name, "score") for name in shared or ["passed"]}
        return shared_fields(sheets, self._dimensions if len(sheets) == 1 else None)

    def _no_field_error(self) -> InputError:
        found = [f"{s.name} has {', '.join(s.sheet.columns)}" for s in self.sources if s.sheet]
        return InputError(
            f"no field is labelled on both sides: {'; '.join(found)}. Fill in a column named "
            f"{', '.join([*RESULT_FIELDS, *self._dimensions])}, or map your own with "
            '--column "NAME=passed" (columns=).'
        )

    def _misspelt_columns(self) -> Iterator[str]:
        known = [column_name(name) for name in (*RESULT_FIELDS, *self._dimensions)]
        for heading in self.ignored:
            near = get_close_matches(heading, known, n=1, cutoff=0.75)
            if near and near[0] not in (heading, *map(column_name, self._available)):
                yield (
                    f'The column "{heading}" is not compared. If it means {near[0]}, '
                    f'say so with --column "{heading}={near[0]}" (columns=).'
                )

    def _scores_off_scale(self) -> Iterator[str]:
        """Other tools score from 0 to 1, and people put 1 and 0 for pass and fail."""
        for source in filter(lambda source: source.sheet, self.sources):
            for name in (name for name, kind in self.fields.items() if kind == "score"):
                scores = {
                    float(o.combined[name]) for o in source.opinions.values() if name in o.combined
                }
                if len(scores) > 1 and max(scores) <= 1:
                    yield f"No {name} in {source.name} is above 1, but its scale is from 0 to 5."


def _select_fields(
    fields: dict[str, FieldKind], only: Collection[str] | None
) -> dict[str, FieldKind]:
    """An item is chosen by its text, and all of them by "checklist"."""
    if not only:
        return fields
    known = {column_name(name): [name] for name in fields}
    if items := list(filter(is_item, fields)):
        known.setdefault(CHECKLIST, items)
    wanted = []
    for typed in [only] if isinstance(only, str) else only:
        name, item = column_name(typed), item_field(typed.removeprefix(ITEM_PREFIX))
        if not (found := known.get(name) or known.get(column_name(item))):
            raise InputError(f'"{name}" is not a field of both sides. {suggestion(name, known)}')
        wanted += found
    return {name: fields[name] for name in wanted}


def left_out_notes(ids: Mapping[str, list[str]]) -> list[str]:
    """A note for each reason that applies to some trace."""
    return [f"Left out, {why}: {len(own)} ({_listed(own)})." for why, own in ids.items() if own]


def _listed(items: Iterable[str], most: int = 5) -> str:
    return some((shorten(item, 80) for item in items), most) or "none"


def measure(pairs: Sequence[Pair], kind: FieldKind, names: tuple[str, str]) -> FieldAgreement:
    """Kappa and the other figures of agreement in one field."""
    first = [class_of(pair.first, kind) for pair in pairs]
    second = [class_of(pair.second, kind) for pair in pairs]
    classes, (rows, columns) = numbered([first, second], kind)
    tasks = [pair.task for pair in pairs]
    kappa = cohen_kappa(rows, columns, len(classes), tasks, quadratic=kind == "score")
    misses = [_steps_apart(pair) for pair in pairs if kind == "step" and pair.first != NONE]
    return FieldAgreement(
        kappa=kappa.value,
        interval=kappa.interval,
        n=len(pairs),
        reason=_why_no_kappa(first, second, names) or (None if kappa.interval else _ONE_TASK),
        kind=kind,
        agreement=mean(a == b for a, b in zip(first, second, strict=True)),
        classes=[label_text(value) for value in classes],
        confusion=kappa.confusion,
        exact=mean(miss == 0 for miss in misses),
        within_one=mean(miss <= 1 for miss in misses),
    )


def kappa_of(pairs: Sequence[Pair], kind: FieldKind, names: tuple[str, str]) -> Kappa:
    return Kappa(**measure(pairs, kind, names).model_dump(include=set(Kappa.model_fields)))


def numbered(
    sides: Sequence[Sequence[LabelValue]], kind: FieldKind
) -> tuple[list[LabelValue], list[list[int]]]:
    """A field's classes, and each side's values as positions among them."""
    found = [[class_of(value, kind) for value in side] for side in sides]
    classes = _SCALES.get(kind) or sorted(set().union(*found), key=lambda v: (type(v) is str, v))
    number = {value: place for place, value in enumerate(classes)}
    return classes, [[number[value] for value in side] for side in found]


def is_same(value: LabelValue | None, label: LabelValue, kind: FieldKind) -> bool:
    return value is not None and class_of(value, kind) == class_of(label, kind)


def mean(values: Iterable[LabelValue]) -> float | None:
    """The mean, or `None` if there are no values."""
    numbers = [float(value) for value in values]
    return math.fsum(numbers) / len(numbers) if numbers else None


def class_of(value: LabelValue, kind: FieldKind) -> LabelValue:
    return math.floor(float(value) + 0.5) if kind == "score" else value


def _steps_apart(pair: Pair) -> float:
    return math.inf if pair.second == NONE else abs(int(pair.first) - int(pair.second))


def _why_no_kappa(
    first: Sequence[LabelValue], second: Sequence[LabelValue], names: tuple[str, str]
) -> str | None:
    if not first:
        return "Kappa is undefined: no trace has a value on both sides."
    if len({*first, *second}) == 1:
        return (
            f"Kappa is undefined: there is one class only, {label_text(first[0])}, on both sides. "
            "Add traces of another."
        )
    for name, values in zip(names, (first, second), strict=True):
        if len(set(values)) == 1:
            return f"Kappa can only be 0: every value of {name} is {label_text(values[0])}."
    return None


def differences(a: Opinion, b: Opinion, fields: Mapping[str, FieldKind]) -> list[Difference]:
    """Those in the final values, then those that only the models' own values show."""
    combined = list(_differences_in_view(a, b, fields, alone=False))
    alone = [
        each for each in _differences_in_view(a, b, fields, alone=True) if each not in combined
    ]
    return combined + [each._replace(field=f"{each.field}, judge alone") for each in alone]


def _differences_in_view(
    a: Opinion, b: Opinion, fields: Mapping[str, FieldKind], alone: bool
) -> Iterator[Difference]:
    first, second = a.view(alone), b.view(alone)
    for name, kind in fields.items():
        if name not in first or name not in second or first[name] == second[name]:
            continue
        if kind != "score":
            severity = 0.5 if is_item(name) else 1 if kind == "decision" else 0.1
            yield Difference(name, first[name], second[name], severity)
        # Rounded, since 4.1 - 3.1 is slightly under 1.
        elif (apart := round(abs(float(first[name]) - float(second[name])), 6)) >= _SCORES_APART:
            yield Difference(name, first[name], second[name], apart / 5)
