"""One judge against another."""

from collections.abc import Collection, Mapping
from typing import Literal

from judgekit.agreement._differences import differences, gravest_first, weighty
from judgekit.agreement._measure import Pair, measure, share
from judgekit.agreement._pairing import Pairing, listed
from judgekit.agreement._sides import Judged
from judgekit.schema import RESULT_FIELDS, RULES_JUDGE, Crosscheck, FieldCrosscheck, Manifest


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
    first, second = pairing.sides
    has_model = first.has_model or second.has_model
    combined = {name: _field(pairing, name, alone=False) for name in pairing.fields}
    alone = {name: _field(pairing, name, alone=True) for name in pairing.fields if has_model}
    decisive = weighty(pairing.fields)
    if not decisive and (first.sheet or second.sheet):
        decisive = pairing.fields  # a sheet that labels only steps or buckets
    found = {key: differences(x, y, decisive) for key, x, y in pairing.opinions()}
    disagreements = gravest_first(found)
    unjudged = [key for key in pairing.shared if key not in found]
    on_both = {*pairing.shared, *pairing.left_out}
    only_in_a = [key for key in first.opinions if key not in on_both]
    only_in_b = [key for key in second.opinions if key not in on_both]
    left_out = {"unjudged by A or B": unjudged, "only in A": only_in_a, "only in B": only_in_b}
    notes = [
        f"Left out, {why}: {len(ids)} ({listed(ids)})." for why, ids in left_out.items() if ids
    ]
    if first.manifest and second.manifest:
        notes += _about_runs(first.manifest, second.manifest)
    return Crosscheck(
        a=first.name,
        b=second.name,
        fields=combined,
        judge_fields=alone,
        harsher=_harsher(alone) or _harsher(combined),
        compared=sum(
            bool({*combined} & {*x.combined} & {*y.combined}) for _, x, y in pairing.opinions()
        ),
        disagreements=disagreements,
        reasons={key: [each.describe("A", "B") for each in found[key]] for key in disagreements},
        unjudged=unjudged,
        only_in_a=only_in_a,
        only_in_b=only_in_b,
        ignored_columns=pairing.ignored,
        notes=notes + pairing.notes() + pairing.warnings(),
    )


def _about_runs(a: Manifest, b: Manifest) -> list[str]:
    if a.rubric != b.rubric:
        return ["The runs have different rubrics, so their scores may mean different things."]
    if a.judge == b.judge and a.judge["name"] != RULES_JUDGE:
        return ["The runs have the same judge. If they shared a cache, they got the same answers."]
    return []


def _field(pairing: Pairing, name: str, alone: bool) -> FieldCrosscheck:
    kind = pairing.fields[name]
    views = [(key, a.view(alone), b.view(alone)) for key, a, b in pairing.opinions()]
    pairs = [
        Pair(a[name], b[name], pairing.task(k)) for k, a, b in views if name in a and name in b
    ]
    measured = dict(measure(pairs, kind, ("A", "B")), undecided=len(views) - len(pairs))
    if pairs and kind in ("decision", "score"):
        a, b = share(pair.first for pair in pairs) or 0, share(pair.second for pair in pairs) or 0
        measured |= {"means": (a, b), "harsher": "a" if a < b else "b" if b < a else None}
    return FieldCrosscheck(**measured)


def _harsher(fields: Mapping[str, FieldCrosscheck]) -> Literal["a", "b"] | None:
    """By the first field that tells them apart: decisions, then the score, then the others."""
    ordered = (fields[name] for name in (*RESULT_FIELDS, *fields) if name in fields)
    return next((field.harsher for field in ordered if field.harsher), None)
