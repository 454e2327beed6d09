"""`judgekit calibrate` and `judgekit crosscheck`."""

from pathlib import Path
from typing import Annotated

import typer

from judgekit import agreement
from judgekit.agreement import run_folder
from judgekit.cli import _options as options
from judgekit.cli._console import Exit, stdout
from judgekit.report import show_calibration, show_crosscheck, write_report
from judgekit.schema import KAPPA_MARK, Calibration, InputError
from judgekit.store import LABELS, REPORT, StoredRun, save_calibration

_SIDE = "A run folder, or a judge's verdicts as a label file."
Fields = Annotated[
    list[str] | None,
    typer.Option("--field", metavar="NAME", help="Measure only this field. Repeatable."),
]
SameTraces = Annotated[
    bool,
    typer.Option(
        "--same-traces", help="The labels were given to this very run: join them by made-up ids."
    ),
]


def calibrate(
    judged: Annotated[Path, typer.Argument(metavar="JUDGED", help=_SIDE)],
    gold: Annotated[
        Path | None,
        typer.Option(help=f"The labels: CSV, xlsx or JSONL. By default, the run's {LABELS}."),
    ] = None,
    random_sample: Annotated[
        bool,
        typer.Option(
            "--random-sample",
            help="The labelled traces were drawn at random: give the corrected pass rate.",
        ),
    ] = False,
    mark: Annotated[float, typer.Option(help="The least kappa that is acceptable.")] = KAPPA_MARK,
    column: options.Columns = None,
    no_label: options.NoLabel = None,
    field: Fields = None,
    same_traces: SameTraces = False,
    save: Annotated[Path | None, typer.Option(help="Also write the calibration here.")] = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Measure a judge's agreement with your labels. Exits with 1 if kappa is under the mark.

    A run folder keeps the calibration, and its report shows it.
    """
    folder = run_folder(judged)
    gold = gold or _labels_of(folder)
    calibration = agreement.calibrate(
        judged,
        gold,
        columns=options.column_mapping(column),
        no_label=no_label or (),
        fields=field,
        same_traces=same_traces,
        random_sample=random_sample,
        mark=mark,
    )
    if save:
        save_calibration(calibration, save, overwrite)
    if folder:
        _keep_with_run(calibration, folder, overwrite)
    if as_json:
        typer.echo(calibration.model_dump_json(indent=2, ensure_ascii=True))
        for warning in calibration.warnings:
            typer.echo(f"Warning: {warning}", err=True)
    else:
        show_calibration(calibration, stdout())
    if not calibration.acceptable:
        raise typer.Exit(Exit.CHECK_FAILED)
    raise typer.Exit(Exit.INCOMPLETE if calibration.unjudged else Exit.DONE)


def crosscheck(
    a: Annotated[Path, typer.Argument(metavar="A", help=_SIDE)],
    b: Annotated[Path, typer.Argument(metavar="B", help="The same traces by another judge.")],
    column: options.Columns = None,
    no_label: options.NoLabel = None,
    field: Fields = None,
    same_traces: SameTraces = False,
    as_json: options.AsJson = False,
) -> None:
    """Measure two judges' agreement, and list the traces on which they differ."""
    check = agreement.crosscheck(
        a,
        b,
        columns=options.column_mapping(column),
        no_label=no_label or (),
        fields=field,
        same_traces=same_traces,
    )
    if as_json:
        typer.echo(check.model_dump_json(indent=2, ensure_ascii=True))
    else:
        show_crosscheck(check, stdout())
    raise typer.Exit(Exit.INCOMPLETE if check.unjudged else Exit.DONE)


def _labels_of(folder: Path | None) -> Path:
    if folder and (folder / LABELS).is_file():
        return folder / LABELS
    raise InputError(
        "there are no labels to calibrate on. Name a file with --gold, "
        "or label a sample with judgekit review RUN --mode sample."
    )


def _keep_with_run(calibration: Calibration, folder: Path, overwrite: bool) -> None:
    try:
        save_calibration(calibration, folder, overwrite)
        write_report(StoredRun.open(folder), folder / REPORT, overwrite=overwrite)
    except InputError as error:
        typer.echo(f"Warning: the calibration is not kept with the run's report. {error}", err=True)
