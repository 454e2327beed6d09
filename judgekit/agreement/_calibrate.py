"""A judge against a gold set."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from os import PathLike

from judgekit.agreement._bench import Bench
from judgekit.agreement._differences import differences, gravest_first
from judgekit.agreement._pairing import Pairing
from judgekit.agreement._sides import Judged
from judgekit.agreement._trust import identity, is_provisional
from judgekit.schema import KAPPA_MARK, Calibration, Dispute, InputError
from judgekit.store import LabelsLike, save_calibration

_MOST_DISPUTES = 20


def calibrate(
    judged: Judged,
    gold: LabelsLike,
    *,
    columns: Mapping[str, str] | None = None,
    no_label: Collection[str] = (),
    fields: Collection[str] | None = None,
    same_traces: bool = False,
    random_sample: bool = False,
    mark: float = KAPPA_MARK,
    save: str | PathLike[str] | None = None,
    overwrite: bool = False,
) -> Calibration:
    """Measure a judge against labels, in every field that they have.

    >>> judged = [{"trace_id": n, "passed": word} for n, word in enumerate("yyyn")]
    >>> gold = [{"trace_id": n, "passed": word} for n, word in enumerate("yynn")]
    >>> calibration = calibrate(judged, gold)
    >>> calibration.fields["passed"].kappa, calibration.acceptable
    (0.5, False)

    Args:
        judged: A run, its folder, its results, or another tool's verdicts as labels.
        gold: A CSV, xlsx or JSONL file, a DataFrame, or a list of rows.
        columns: judgekit's name for each of a sheet's own, as `{"Ticket": "trace_id"}`.
        no_label: Words that mean no label, such as "Unsure".
        fields: Measure only these.
        same_traces: The labels were given to this very run, so ids that judgekit made up join them.
        random_sample: The labelled traces were drawn at random, so the pass rate can be corrected.
        mark: The least kappa that is acceptable.
        save: A file to write it to, or the run's folder, so that its next report shows it.
        overwrite: Let `save` replace a file that is not a calibration.
    """
    if not 0 <= mark <= 1:
        raise InputError(f"the mark is {mark}, and must be from 0 to 1.")
    pairing = Pairing(judged, gold, columns, no_label, fields, same_traces)
    judge, people = pairing.sides
    if not people.sheet:
        raise InputError(
            "the gold set is a run, not labels. Put the run first, or for two runs use crosscheck."
        )
    bench = Bench(pairing, mark, random_sample)
    combined = {name: bench.field(name, alone=False) for name in pairing.fields}
    alone = {name: bench.field(name, alone=True) for name in pairing.fields if judge.has_model}
    every = [*combined.values(), *alone.values()]

    labelled = [key for key, opinion in people.opinions.items() if opinion.votes]
    unmatched = [key for key in labelled if key not in judge.opinions]
    unjudged = [key for key in labelled if key in judge.opinions and not judge.opinions[key].judged]
    found = {key: differences(a, b, pairing.fields) for key, a, b in pairing.opinions()}
    disputed = gravest_first(found)
    calibration = Calibration(
        created_at=datetime.now(UTC),
        judge=judge.name,
        identity=identity(judge.manifest) if judge.manifest else None,
        run_created_at=judge.manifest.created_at if judge.manifest else None,
        mark=mark,
        acceptable=all(field.acceptable for field in every),
        provisional=is_provisional(every),
        random_sample=bench.random_sample,
        fields=combined,
        judge_fields=alone,
        labelled=len(labelled),
        unlabelled=len(judge.opinions) - len(labelled) + len(unmatched),
        unjudged=unjudged,
        unmatched=unmatched,
        queue_labels=people.queue_labels,
        ignored_columns=pairing.ignored,
        disputed=len(disputed),
        disputes=[
            Dispute(
                trace_id=key,
                differences=[each.describe("the judge", "the labels") for each in found[key]],
                judge_reasons=list(judge.opinions[key].reasons),
                notes=list(people.opinions[key].reasons),
            )
            for key in disputed[:_MOST_DISPUTES]
        ],
        notes=bench.notes(len(labelled), unjudged, unmatched),
        warnings=bench.warnings(),
    )
    if save is not None:
        save_calibration(calibration, save, overwrite)
    return calibration
