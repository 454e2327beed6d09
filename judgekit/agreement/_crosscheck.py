"""Compare one judge with another: over two runs, or on a single trace."""

from collections.abc import Collection, Mapping
from typing import Literal

from judgekit.agreement._opinions import Judged, opinion_of_result
from judgekit.agreement._pairing import Pairing, differences, left_out_notes, mean, measure
from judgekit.schema import RESULT_FIELDS, Crosscheck, FieldCrosscheck, FieldKind, Manifest, Result


def crosscheck(
    a: Judged,
    b: Judged,
    *,
    columns: Mapping[str, str] | None = None,
    no_label: Collection[str] = (),
    fields: Collection[str] | None = None,
    same_traces: bool = False,
) -> Crosscheck:
    """Compare two judges of the same traces: runs, their folders, their results or label files.

    `columns`, `no_label`, `fields` and `same_traces` are as in `calibrate`.

    >>> a = [{"trace_id": "t1", "score": 4}, {"trace_id": "t2", "score": 2}]
    >>> b = [{"trace_id": "t1", "score": 3.5}, {"trace_id": "t2", "score": 1}]
    >>> check = crosscheck(a, b)
    >>> check.disagreements, check.harsher
    (['t2'], 'b')
    """
    pairing = Pairing(a, b, columns, no_label, fields, same_traces)
    first, second = pairing.sources
    measured = pairing.measured.items()
    has_model = first.has_model or second.has_model
    combined = {title: _field(pairing, names, alone=False) for title, names in measured}
    alone = {title: _field(pairing, names, alone=True) for title, names in measured if has_model}
    main_fields = _main_fields(pairing.fields)
    if not main_fields and (first.sheet or second.sheet):
        main_fields = pairing.fields  # a sheet that labels only steps or buckets
    disputes = pairing.disputes(main_fields)
    judged = {key: (x, y) for key, x, y in pairing.opinions()}
    unjudged = [key for key in pairing.shared if key not in judged]
    on_both = {*pairing.shared, *pairing.left_out}
    only_in_a = [key for key in first.opinions if key not in on_both]
    only_in_b = [key for key in second.opinions if key not in on_both]
    left_out = {"unjudged by A or B": unjudged, "only in A": only_in_a, "only in B": only_in_b}
    notes = left_out_notes(left_out)
    if first.manifest and second.manifest:
        notes += _notes_on_runs(first.manifest, second.manifest)
    return Crosscheck(
        a=first.name,
        b=second.name,
        fields=combined,
        judge_fields=alone,
        rare_items=pairing.rare_items(),
        harsher=_harsher(alone) or _harsher(combined),
        compared=sum(
            bool(pairing.fields.keys() & x.combined & y.combined.keys()) for x, y in judged.values()
        ),
        disagreements=list(disputes),
        reasons={key: [each.describe("A", "B") for each in own] for key, own in disputes.items()},
        unjudged=unjudged,
        only_in_a=only_in_a,
        only_in_b=only_in_b,
        ignored_columns=pairing.ignored,
        notes=notes + pairing.notes() + pairing.warnings(),
    )


def _field(pairing: Pairing, names: list[str], alone: bool) -> FieldCrosscheck:
    kind, pairs = pairing.fields[names[0]], pairing.pairs(names, alone)
    undecided = len([*pairing.cells(names)]) - len(pairs)
    measured = dict(measure(pairs, kind, ("A", "B")), undecided=undecided)
    if pairs and kind in ("decision", "score"):
        a, b = mean(pair.first for pair in pairs) or 0, mean(pair.second for pair in pairs) or 0
        measured |= {"means": (a, b), "harsher": "a" if a < b else "b" if b < a else None}
    return FieldCrosscheck(**measured)


def _harsher(fields: Mapping[str, FieldCrosscheck]) -> Literal["a", "b"] | None:
    """By the first field that tells them apart: decisions, then the score, then the others."""
    ordered = (fields[name] for name in (*RESULT_FIELDS, *fields) if name in fields)
    return next((field.harsher for field in ordered if field.harsher), None)


def _notes_on_runs(a: Manifest, b: Manifest) -> list[str]:
    if a.rubric != b.rubric:
        return ["The runs have different rubrics, so their scores may mean different things."]
    if a.judge == b.judge and not a.by_rules:
        return ["The runs have the same judge. If they shared a cache, they got the same answers."]
    return []


def disagreement(a: Result, b: Result) -> list[str]:
    """Why two results of one trace disagree. Empty when they agree, or when either is unjudged.

    They disagree on opposite decisions, final or the judges' own, on a checklist item, and on
    scores a point or more apart, overall or in a dimension.

    >>> low, high = (Result(trace_id="t", judge=name, score=s) for name, s in [("x", 3), ("y", 4)])
    >>> disagreement(low, high)
    ['score: 3 by x, 4 by y']
    """
    fields = {name: RESULT_FIELDS.get(name, "score") for name in (*RESULT_FIELDS, *a.scores)}
    first, second = opinion_of_result(a), opinion_of_result(b)
    fields |= dict.fromkeys(first.items, "decision")
    found = differences(first, second, _main_fields(fields))
    names = (a.judge, b.judge) if a.judge != b.judge else ("the first", "the second")
    return [difference.describe(*names) for difference in found]


def _main_fields(fields: Mapping[str, FieldKind]) -> dict[str, FieldKind]:
    """The fields on which a difference between judges is worth a person's time."""
    return {name: kind for name, kind in fields.items() if kind in ("decision", "score")}
