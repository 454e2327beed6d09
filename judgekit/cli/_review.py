"""`judgekit review`."""

import shlex
import signal
import sys
import threading
import time
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from judgekit.cli import _options as options
from judgekit.cli._console import stdout
from judgekit.report import plain
from judgekit.review import SAMPLE_SIZE, Imported, Mode, Review
from judgekit.schema import InputError, count, shorten
from judgekit.store import outdated_note


def _sheet(flag: str, help: str) -> Any:
    return typer.Option(flag, metavar="FILE", help=help)


def review(
    run: options.RunFolder,
    mode: Annotated[
        Mode, typer.Option(help="The traces in doubt, or a random sample for a gold set.")
    ] = "queue",
    size: Annotated[
        int | None,
        typer.Option(min=1, help=f"How many. By default, the whole queue or {SAMPLE_SIZE} drawn."),
    ] = None,
    rater: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who labels. On the page, your login name.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="With 0, the system picks one.")] = 0,
    browser: Annotated[bool, typer.Option(help="From a terminal, open the page at once.")] = True,
    export: Annotated[Path | None, _sheet("--export", "Write a .csv or .xlsx to fill in.")] = None,
    filled: Annotated[Path | None, _sheet("--import", "Add the labels of a filled sheet.")] = None,
    same_traces: Annotated[
        bool,
        typer.Option(
            "--same-traces",
            help="With --import: rows without a trace_hash were given to this very run's traces.",
        ),
    ] = False,
    column: options.Columns = None,
    no_label: options.NoLabel = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Label traces on a local page or in a spreadsheet, without seeing the judge's verdict."""
    if export and filled:
        raise InputError("--export and --import are two steps. Give one of them.")
    work = Review(run, mode, size=size)
    if not filled:
        _tell_outdated(work)
    if filled:
        columns = options.column_mapping(column)
        added = work.import_sheet(
            filled, rater, columns=columns, no_label=no_label or (), same_traces=same_traces
        )
        _report_import(work, added)
    elif not work.ids:
        _say("The queue is empty: no trace is in doubt. For a gold set, add --mode sample.")
    elif export:
        _export(work, export, rater, overwrite)
    else:
        _serve(work, rater, port, browser and sys.stdout.isatty())


def _serve(work: Review, rater: str | None, port: int, browser: bool) -> None:
    def progress() -> str:
        done = len(work.ids) - len(work.unlabelled(rater))
        total = count(len(work.ids), "trace")
        return f"{page.rater} has labelled {done:,} of {total} in the {work.mode}."

    with (
        _stop_signals() as stops,
        work.serve(rater, port=port) as page,
        suppress(KeyboardInterrupt),
    ):
        _say(f"{progress()} Labels go to {work.labels_path}.")
        _say(f"Open this address, which holds the page's token. Ctrl+C stops.\n{page.url}")
        if browser:  # a browser that runs in the terminal would block
            threading.Thread(target=webbrowser.open, args=[page.url], daemon=True).start()
        while not stops:
            time.sleep(0.2)  # on Windows, Ctrl+C ends a sleep but no other wait
    with suppress(OSError):  # the terminal may be gone
        _say(f"\n{progress()}")
        if len(work.unlabelled(rater)) < len(work.ids):
            _advise(work, gold=work.mode == "sample")


@contextmanager
def _stop_signals() -> Iterator[list[int]]:
    """Collects SIGTERM and SIGHUP, which would end the process before the report is written."""
    received: list[int] = []
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # One that is ignored, as under nohup, stays so.
    taken = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, lambda number, _: received.append(number))
    try:
        yield received
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def _tell_outdated(work: Review) -> None:
    if note := outdated_note(work.labels_path.parent):
        _say(note, "yellow")


def _export(work: Review, path: Path, rater: str | None, overwrite: bool) -> None:
    if not (rows := work.export_sheet(path, rater, overwrite=overwrite)):
        _say(f"Nothing to export: {rater} has labelled the whole {work.mode}.")
        return
    command = ["judgekit", "review", str(work.labels_path.parent), "--mode", work.mode]
    command += ["--import", str(path), *([] if rater else ["--rater", "NAME"])]
    _say(f"Wrote {count(rows, 'trace')} of the {work.mode} to {path}.")
    _say(f"Fill in the column passed{', from the top down' * (work.mode == 'sample')}. Then:")
    _say(f"  {shlex.join(command)}")


def _report_import(work: Review, imported: Imported) -> None:
    labels, replaced, empty, ignored = imported
    decisions = [label.values.get("passed") for label in labels]
    queued = sum(label.selection == "queue" for label in labels)
    split = f"{decisions.count(True):,} pass, {decisions.count(False):,} fail"
    if None in decisions:
        split += f", {decisions.count(None):,} without a decision"
    _say(f"Saved {count(len(labels), 'label')} to {work.labels_path}: {split}.")
    if queued:
        _say(f"Of the queue, so final decisions that feed no calibration: {queued:,}.")
    if replaced:
        _say(f"Given before by the same rater, and replaced in the filled cells: {replaced:,}.")
    if empty:
        _say(f"Rows without a label: {empty:,}.")
    if ignored:
        _say(f"Columns that were not read: {', '.join(ignored)}.")
    _tell_outdated(work)
    _advise(work, gold=queued < len(labels))


def _advise(work: Review, gold: bool) -> None:
    if gold and (skipped := work.skipped()):
        _say(
            f"The sample has no label for {count(len(skipped), 'trace')} drawn before a labelled "
            f"one ({shorten(', '.join(skipped), 100)}). Until it has, the labels feed kappa but "
            "give no corrected pass rate. Label them with --mode sample and a --size large enough.",
            "yellow",
        )
    folder = shlex.quote(str(work.labels_path.parent))
    _say(f"Next: judgekit {'calibrate' if gold else 'show'} {folder}")


def _say(text: str, style: str = "") -> None:
    stdout().print(plain(text, style), soft_wrap=True)
