"""Two sources of opinions, lined up by trace and by field."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches

from judgekit.agreement._opinions import Opinion
from judgekit.agreement._sides import Judged, Side, open_side
from judgekit.schema import RESULT_FIELDS, FieldKind, InputError, count, shorten, some, suggestion
from judgekit.store import LabelSheet, check_mapped, column_name, shared_fields


class Pairing:
    """Two sides on the fields that both have."""

    def __init__(
        self,
        first: Judged,
        second: Judged,
        columns: Mapping[str, str] | None,
        no_label: Collection[str],
        only: Collection[str] | None,
        same_traces: bool,
    ) -> None:
        self.sides = [
            open_side(source, f"the {place} table", columns, no_label)
            for place, source in (("first", first), ("second", second))
        ]
        self.first, self.second = self.sides
        self._dimensions = [*self.first.dimensions, *self.second.dimensions]
        sheets = [side.sheet for side in self.sides if side.sheet]
        self._available = self._shared_fields(sheets)
        check_mapped(sheets, columns, [*self._available, *self._dimensions])
        if not self._available:
            raise self._no_field()
        self.fields = _chosen(self._available, only)
        ignored = (name for sheet in reversed(sheets) for name in sheet.ignored(self.fields))
        self.ignored = list(dict.fromkeys(ignored))
        # Ids are spelled as a run spells them, or between two sheets as the first does.
        exact, typed = sorted(self.sides, key=lambda side: side.sheet is not None)
        if same_traces and typed.sheet:
            exact.generated = {}
        exact.read_sheet(self.fields, Side(""))
        typed.read_sheet(self.fields, exact)
        self._respelled = typed.respelled
        self.outdated = [*exact.outdated, *typed.outdated]
        self._changed: list[str] = []
        self._unproven = list(typed.unproven)
        self.shared = [key for key in self.first.opinions if key in self.second.opinions]
        if not typed.sheet:
            self.shared = list(filter(self._is_one_trace, self.shared))
        self.left_out = {*self.outdated, *self._changed, *self._unproven} - {*self.shared}
        """The ids that may stand for different traces on the two sides."""
        if not self.shared:
            if causes := list(self._other_traces()):
                raise InputError(f"there is nothing to compare. {' '.join(causes)}")
            ids = [f"{side.name} has {listed(side.opinions)}" for side in self.sides]
            raise InputError(f"no trace id is on both sides: {'; '.join(ids)}.")

    def opinions(self) -> Iterator[tuple[str, Opinion, Opinion]]:
        """Of the traces that both sides judged."""
        pairs = ((key, self.first.opinions[key], self.second.opinions[key]) for key in self.shared)
        return (pair for pair in pairs if pair[1].judged and pair[2].judged)

    def task(self, trace_id: str) -> tuple[str, str]:
        """The cluster of a trace. Without a task, it is one by itself."""
        for side in self.sides:
            if (opinion := side.opinions.get(trace_id)) and opinion.task_id:
                return "task", opinion.task_id
        return "trace", trace_id

    def notes(self) -> list[str]:
        notes = []
        if queued := self.first.queue_labels + self.second.queue_labels:
            notes.append(f"Left out, since the review queue is a biased sample: {queued} labels.")
        if self._respelled:
            ids = listed(f"{typed} as {meant}" for typed, meant in self._respelled.items())
            notes.append(f"Ids matched in spite of their spelling: {ids}.")
        if self.ignored:
            notes.append(f"Columns that were not compared: {listed(self.ignored, most=12)}.")
        return notes

    def warnings(self) -> list[str]:
        return [*self._other_traces(), *self._misspelt_columns(), *self._scores_off_scale()]

    def _is_one_trace(self, key: str) -> bool:
        """Whether two results are of the same trace. If not, it notes why."""
        first, second = (side.hashes.get(key) for side in self.sides)
        a, b = (side.generated.get(key) for side in self.sides)
        if first and second:
            self._changed += [key] * (first != second)
            return first == second
        # A second opinion was given on the very trace of the result that holds it.
        is_proven = b is None if a is None else b is not None and a.second_opinion == b
        self._unproven += [key] * (not is_proven)
        return is_proven

    def _other_traces(self) -> Iterator[str]:
        if ids := self.outdated:
            yield (
                f"Left out: {count(len(ids), 'outdated label')}, given before the traces changed "
                f"({listed(dict.fromkeys(ids))}). Label them again with judgekit review."
            )
        if ids := self._changed:
            yield (
                f"Left out, since the runs have different traces under the same id: {len(ids)} "
                f"({listed(ids)}). Have both judges judge the same traces."
            )
        if ids := list(dict.fromkeys(self._unproven)):
            yield (
                f"Left out: {count(len(ids), 'id')} that judgekit made up from a record's position "
                f"({listed(ids)}). In another file, such an id stands for another trace. "
                f"{self._way_to_prove()}"
            )

    def _way_to_prove(self) -> str:
        if not any(side.sheet for side in self.sides):
            return "Give the whole run or its folder, so that the traces can be compared."
        return "If the labels were given to this very run, add --same-traces (same_traces=True)."

    def _shared_fields(self, sheets: Collection[LabelSheet]) -> dict[str, FieldKind]:
        if not sheets:
            given = [{n for o in side.opinions.values() for n in o.combined} for side in self.sides]
            names = [*RESULT_FIELDS, *self.first.dimensions]
            shared = [name for name in names if name in given[0] and name in given[1]]
            return {name: RESULT_FIELDS.get(name, "score") for name in shared or ["passed"]}
        return shared_fields(sheets, self._dimensions if len(sheets) == 1 else None)

    def _no_field(self) -> InputError:
        found = [f"{s.name} has {', '.join(s.sheet.columns)}" for s in self.sides if s.sheet]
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
        for side in filter(lambda side: side.sheet, self.sides):
            for name in (name for name, kind in self.fields.items() if kind == "score"):
                scores = {
                    float(o.combined[name]) for o in side.opinions.values() if name in o.combined
                }
                if len(scores) > 1 and max(scores) <= 1:
                    yield f"No {name} in {side.name} is above 1, but its scale is from 0 to 5."


def listed(items: Iterable[str], most: int = 5) -> str:
    return some((shorten(item, 80) for item in items), most) or "none"


def _chosen(fields: dict[str, FieldKind], only: Collection[str] | None) -> dict[str, FieldKind]:
    wanted = [column_name(name) for name in ([only] if isinstance(only, str) else only or fields)]
    known = {column_name(name): name for name in fields}
    if unknown := next((name for name in wanted if name not in known), None):
        raise InputError(f'"{unknown}" is not a field of both sides. {suggestion(unknown, known)}')
    return {known[name]: fields[known[name]] for name in wanted}
