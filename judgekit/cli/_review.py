"""`judgekit review`."""

import getpass
import shlex
import sys
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from judgekit.cli import _options as options
from judgekit.cli._calibrate import Columns, NoLabel, _mapping
from judgekit.cli._console import stdout
from judgekit.report import count, plain
from judgekit.review import SAMPLE_SIZE, Mode, Review, ReviewServer, export_sheet, import_sheet
from judgekit.schema import InputError, shorten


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
    column: Columns = None,
    no_label: NoLabel = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Label traces on a local page or in a spreadsheet, without seeing the judge's verdict."""
    if export and filled:
        raise InputError("--export and --import are two steps. Give one of them.")
    rater = " ".join((rater or "").split()) or None
    work = Review(run, mode, size)
    if filled:
        _import(work, filled, rater, _mapping(column), no_label or [])
    elif not work.ids:
        _say("The queue is empty: no trace is in doubt. For a gold set, add --mode sample.")
    elif export:
        _export(work, export, rater, overwrite)
    else:
        _serve(work, rater or _login_name(), port, browser and sys.stdout.isatty())


def _serve(work: Review, rater: str, port: int, browser: bool) -> None:
    def progress() -> str:
        done = len(work.done(rater).intersection(work.ids))
        return (
            f"{rater} has labelled {done:,} of {count(len(work.ids), 'trace')} in the {work.mode}."
        )

    with ReviewServer(work, rater, port) as server, suppress(KeyboardInterrupt):
        _say(f"{progress()} Labels go to {work.file.path}.")
        _say(f"Open this address, which holds the page's token. Ctrl+C stops.\n{server.url}")
        if browser:  # a browser that runs in the terminal would block
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()
    _say(f"\n{progress()}")
    _advise(work, gold=work.mode == "sample")


def _export(work: Review, path: Path, rater: str | None, overwrite: bool) -> None:
    if not (rows := export_sheet(work, path, rater, overwrite)):
        _say(f"Nothing to export: {rater} has labelled the whole {work.mode}.")
        return
    command = ["judgekit", "review", str(work.folder), "--import", str(path)]
    _say(f"Wrote {count(rows, 'trace')} of the {work.mode} to {path}.")
    _say(f"Fill in the column passed{', from the top down' * (work.mode == 'sample')}. Then:")
    _say(f"  {shlex.join(command if rater else [*command, '--rater', 'NAME'])}")


def _import(
    work: Review, path: Path, rater: str | None, columns: dict[str, str], no_label: list[str]
) -> None:
    labels, replaced, empty, ignored = import_sheet(work, path, rater, columns, no_label)
    passes = sum(bool(label.values["passed"]) for label in labels)
    split = f"{passes:,} pass, {len(labels) - passes:,} fail"
    _say(f"Saved {count(len(labels), 'label')} to {work.file.path}: {split}.")
    if replaced:
        _say(f"Given before by the same rater, and replaced: {replaced:,}.")
    if empty:
        _say(f"Rows without a label: {empty:,}.")
    if ignored:
        _say(f"Columns that were not read: {', '.join(ignored)}.")
    _advise(work, gold=any(label.selection != "queue" for label in labels))


def _advise(work: Review, gold: bool) -> None:
    if gold and (gaps := work.gaps()):
        _say(
            f"The sample has no label for {count(len(gaps), 'trace')} drawn before a labelled one "
            f"({shorten(', '.join(gaps), 100)}). Until it has, the labels feed kappa but give no "
            "corrected pass rate. --mode sample shows those traces.",
            "yellow",
        )
    if work.file.path.exists():
        _say(f"Next: judgekit {'calibrate' if gold else 'show'} {shlex.quote(str(work.folder))}")


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise InputError("this account has no name. Say who labels with --rater NAME.") from None


def _say(text: str, style: str = "") -> None:
    stdout().print(plain(text, style), soft_wrap=True)
