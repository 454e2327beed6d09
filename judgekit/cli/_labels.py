"""The commands that collect and compare labels: `calibrate`, `crosscheck` and `review`."""

import shlex
import signal
import sys
import threading
import time
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from judgekit import agreement
from judgekit.cli import _common as common
from judgekit.cli._common import Exit, argument, echo, echo_json, option, stdout, switch
from judgekit.report import show_calibration, show_crosscheck, write_report
from judgekit.review import CONFIDENCE, SAMPLE_SIZE, Imported, Mode, Review
from judgekit.schema import KAPPA_MARK, Calibration, InputError, count, shorten, some
from judgekit.store import LABELS, REPORT, StoredRun, outdated_note, save_calibration

_VERDICTS = "A run folder, or a label file of a judge's verdicts."
Gold = Annotated[
    Path | None, option("FILE", f"Your labels: CSV, xlsx or JSONL. Default: the run's {LABELS}.")
]
GoldScore = Annotated[
    str | None, option("NAME", "Take a score that the traces came with, such as reward.")
]
Threshold = Annotated[float | None, option("SCORE", "The lowest recorded score that is a pass.")]
Columns = Annotated[
    list[str] | None,
    option("OWN=NAME", "Rename a column of your file, as in Ticket=trace_id. Repeatable."),
]
NoLabel = Annotated[
    list[str] | None, option("WORD", 'A word that means "no label", such as Unsure. Repeatable.')
]
_Fields = Annotated[list[str] | None, option("NAME", "Measure only this field. Repeatable.")]
SameTraces = Annotated[
    bool,
    switch(
        "--same-traces",
        "Confirm that the labels are for exactly these traces, so generated ids can be matched.",
    ),
]


def calibrate(
    judged: Annotated[Path, argument("JUDGED", _VERDICTS)],
    gold: Gold = None,
    gold_score: GoldScore = None,
    threshold: Threshold = None,
    random_sample: Annotated[
        bool,
        switch(
            "--random-sample",
            "The labels are a random sample, so also estimate the true pass rate.",
        ),
    ] = False,
    mark: Annotated[float, option("KAPPA", "The lowest acceptable kappa.")] = KAPPA_MARK,
    against: Annotated[
        Path | None, option("JUDGED", "Another judge's run, to compare on the same labels.")
    ] = None,
    all_disputes: Annotated[
        bool, switch("--all-disputes", "Give every trace on which judge and labels differ.")
    ] = False,
    column: Columns = None,
    no_label: NoLabel = None,
    field: _Fields = None,
    same_traces: SameTraces = False,
    save: Annotated[Path | None, option("FILE", "Also write the calibration here.")] = None,
    overwrite: common.Overwrite = False,
    as_json: common.AsJson = False,
) -> None:
    """Measure how well a judge agrees with your labels. Exits with 1 if kappa is below --mark.

    The calibration is saved in the run folder, and shown in the run's report.
    """
    folder = agreement.run_folder(judged)
    calibration = agreement.calibrate(
        judged,
        gold if gold_score else gold or labels_of(folder),
        gold_score=gold_score,
        threshold=threshold,
        columns=column_mapping(column),
        no_label=no_label or (),
        fields=field,
        same_traces=same_traces,
        random_sample=random_sample,
        mark=mark,
        against=against,
        all_disputes=all_disputes,
    )
    if save:
        save_calibration(calibration, save, overwrite)
    if folder:
        _save_with_run(calibration, folder, overwrite, is_partial=bool(field))
    if as_json:
        echo_json(calibration)
        for warning in calibration.warnings:
            echo(f"Warning: {warning}", err=True)
    else:
        show_calibration(calibration, stdout(), all_disputes)
    if not calibration.acceptable:
        raise typer.Exit(Exit.CHECK_FAILED)
    raise typer.Exit(Exit.INCOMPLETE if calibration.unjudged else Exit.DONE)


def labels_of(folder: Path | None) -> Path:
    if folder and (folder / LABELS).is_file():
        return folder / LABELS
    raise InputError(
        "there are no labels to calibrate on. Name a file with --gold, "
        "or label a sample with judgekit review RUN --mode sample."
    )


def _save_with_run(
    calibration: Calibration, folder: Path, overwrite: bool, is_partial: bool
) -> None:
    try:
        earlier = StoredRun.open(folder).calibration if is_partial and not overwrite else None
        if earlier and (
            lost := [name for name in earlier.fields if name not in calibration.fields]
        ):
            raise InputError(f"the run's own also measures {some(lost)}. --overwrite replaces it.")
        save_calibration(calibration, folder, overwrite)
        write_report(StoredRun.open(folder), folder / REPORT, overwrite=overwrite)
    except InputError as error:
        echo(f"Warning: the calibration is not kept with the run's report. {error}", err=True)


def crosscheck(
    a: Annotated[Path, argument("A", _VERDICTS)],
    b: Annotated[Path, argument("B", "The same traces, judged by another judge.")],
    column: Columns = None,
    no_label: NoLabel = None,
    field: _Fields = None,
    same_traces: SameTraces = False,
    as_json: common.AsJson = False,
) -> None:
    """Measure how well two judges agree, and list the traces on which they differ."""
    check = agreement.crosscheck(
        a,
        b,
        columns=column_mapping(column),
        no_label=no_label or (),
        fields=field,
        same_traces=same_traces,
    )
    if as_json:
        echo_json(check)
    else:
        show_crosscheck(check, stdout())
    raise typer.Exit(Exit.INCOMPLETE if check.unjudged else Exit.DONE)


def column_mapping(pairs: list[str] | None) -> dict[str, str]:
    mapping = {}
    for pair in pairs or ():
        own, _, name = pair.rpartition("=")
        if not own.strip() or not name.strip():
            raise InputError(f'--column is "{pair}". Write it as "Ticket=trace_id".')
        mapping[own] = name
    return mapping


def review(
    run: common.RunFolder,
    mode: Annotated[
        Mode, option(None, "Label the traces that need review, or a random sample for calibration.")
    ] = "queue",
    size: Annotated[
        int | None,
        option(
            "N", f"Number of traces. Default: the whole queue, or a sample of {SAMPLE_SIZE}.", min=1
        ),
    ] = None,
    confidence: Annotated[
        float, option("P", "Queue the traces on which the judge is at most this confident.")
    ] = CONFIDENCE,
    rater: Annotated[
        str | None, option("NAME", "Who is labelling. On the page, the default is your login name.")
    ] = None,
    port: Annotated[
        int, option("PORT", "Port of the page. 0 picks a free one.", min=0, max=65535)
    ] = 0,
    browser: Annotated[
        bool, switch("--browser/--no-browser", "Open the page in a browser, if run in a terminal.")
    ] = True,
    export: Annotated[
        Path | None, option("FILE", "Write a .csv or .xlsx sheet to fill in.")
    ] = None,
    filled: Annotated[
        Path | None, typer.Option("--import", metavar="FILE", help="Add a filled sheet's labels.")
    ] = None,
    same_traces: Annotated[
        bool,
        switch(
            "--same-traces",
            "With --import: confirm that rows without a trace_hash are for this run's traces.",
        ),
    ] = False,
    column: Columns = None,
    no_label: NoLabel = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Label traces on a local web page or in a spreadsheet, without seeing the judge's verdict."""
    if export and filled:
        raise InputError("--export and --import are two steps. Give one of them.")
    session = Review(run, mode, size=size, confidence=confidence)
    if not filled:
        _warn_outdated(session)
    if filled:
        columns = column_mapping(column)
        added = session.import_sheet(
            filled, rater, columns=columns, no_label=no_label or (), same_traces=same_traces
        )
        _show_imported(session, added)
    elif not session.ids:
        echo("The queue is empty: no trace is in doubt. For a gold set, add --mode sample.")
    elif export:
        _export(session, export, rater, overwrite)
    else:
        _serve(session, rater, port, browser and sys.stdout.isatty())


def _serve(session: Review, rater: str | None, port: int, browser: bool) -> None:
    def progress() -> str:
        done = len(session.ids) - len(session.unlabelled(rater))
        total = count(len(session.ids), "trace")
        return f"{page.rater} has labelled {done:,} of {total} in the {session.mode}."

    with (
        _stop_signals() as stops,
        session.serve(rater, port=port) as page,
        suppress(KeyboardInterrupt),
    ):
        echo(f"{progress()} Labels go to {session.labels_path}.")
        echo(f"Open this address, which holds the page's token. Ctrl+C stops.\n{page.url}")
        if browser:  # a browser that runs in the terminal would block
            threading.Thread(target=webbrowser.open, args=[page.url], daemon=True).start()
        while not stops:
            time.sleep(0.2)  # on Windows, Ctrl+C ends a sleep but no other wait
    with suppress(OSError):  # the terminal may be gone
        echo(f"\n{progress()}")
        if len(session.unlabelled(rater)) < len(session.ids):
            _show_next_step(session, gold=session.mode == "sample")


@contextmanager
def _stop_signals() -> Iterator[list[int]]:
    """Collect SIGTERM and SIGHUP, which would end the process before the report is written."""
    received: list[int] = []
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # A signal that is ignored, as under nohup, stays ignored.
    taken = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, lambda number, _: received.append(number))
    try:
        yield received
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def _export(session: Review, path: Path, rater: str | None, overwrite: bool) -> None:
    if not (rows := session.export_sheet(path, rater, overwrite=overwrite)):
        echo(f"Nothing to export: {rater} has labelled the whole {session.mode}.")
        return
    command = ["judgekit", "review", str(session.labels_path.parent), "--mode", session.mode]
    command += ["--import", str(path), *([] if rater else ["--rater", "NAME"])]
    echo(f"Wrote {count(rows, 'trace')} of the {session.mode} to {path}.")
    echo(f"Fill in the column passed{', from the top down' * (session.mode == 'sample')}. Then:")
    echo(f"  {shlex.join(command)}")


def _show_imported(session: Review, imported: Imported) -> None:
    labels, replaced, empty, ignored = imported
    decisions = [label.values.get("passed") for label in labels]
    queued = sum(label.selection == "queue" for label in labels)
    split = f"{decisions.count(True):,} pass, {decisions.count(False):,} fail"
    if None in decisions:
        split += f", {decisions.count(None):,} without a decision"
    echo(f"Saved {count(len(labels), 'label')} to {session.labels_path}: {split}.")
    if queued:
        echo(f"Of the queue, so final decisions that feed no calibration: {queued:,}.")
    if replaced:
        echo(f"Given before by the same rater, and replaced in the filled cells: {replaced:,}.")
    if empty:
        echo(f"Rows without a label: {empty:,}.")
    if ignored:
        echo(f"Columns that were not read: {', '.join(ignored)}.")
    _warn_outdated(session)
    _show_next_step(session, gold=queued < len(labels))


def _warn_outdated(session: Review) -> None:
    if note := outdated_note(session.labels_path.parent):
        echo(note, "yellow")


def _show_next_step(session: Review, gold: bool) -> None:
    if gold and (skipped := session.skipped()):
        echo(
            f"The sample has no label for {count(len(skipped), 'trace')} drawn before a labelled "
            f"one ({shorten(', '.join(skipped), 100)}). Until it has, the labels feed kappa but "
            "give no corrected pass rate. Label them with --mode sample and a --size large enough.",
            "yellow",
        )
    folder = shlex.quote(str(session.labels_path.parent))
    echo(f"Next: judgekit {'calibrate' if gold else 'show'} {folder}")
