"""`judgekit demo`."""

import csv
import shlex
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.rule import Rule

from judgekit.agreement import calibrate
from judgekit.cli import _options as options
from judgekit.cli._console import stdout
from judgekit.cli._run import evaluate_with_progress, exit_code
from judgekit.formats import Traces, load_traces
from judgekit.pipeline import Run, load_run
from judgekit.report import plain, show_calibration, show_list, show_summary, show_trace
from judgekit.schema import RULES_JUDGE, InputError, count
from judgekit.store import REPORT, is_run_folder, refuse_foreign, write_text

_FILES = ("traces.jsonl", "cases.jsonl", "suite.yaml", "gold.csv")


def demo(
    out: Annotated[Path, typer.Option(help="Where to put the files.", metavar="DIR")] = Path(
        "judgekit-demo"
    ),
    judge: options.Model = None,
    api_base: options.ApiBase = None,
    concurrency: options.Concurrency = 8,
    cache_dir: options.CacheDir = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Go the whole way on bundled traces: offline by rules, or with --judge by a model."""
    chosen = options.make_judge(judge, api_base, concurrency=concurrency, cache_dir=cache_dir)
    _unpack(out, overwrite)
    traces = load_traces(out / "traces.jsonl")
    if not overwrite:
        _refuse_other_run(out / "run", traces)
    run = evaluate_with_progress(
        traces,
        judge=chosen,
        suite=out / "suite.yaml",
        out=out / "run",
        overwrite=True,
    )
    console = stdout()
    _heading(console, "1. The run")
    show_summary(run.summary, console)
    example = next((r for r in run if r.quadrant == "lucky_pass"), None)
    if example is not None:
        _heading(console, "2. A right outcome by a bad process")
        show_trace(run.traces[example.trace_id], example, console)
    _heading(console, "3. How far to trust this judge")
    console.print("The gold set is model-labelled: it shows the method, and proves nothing more.")
    calibration = calibrate(run, out / "gold.csv", fields=["passed", "outcome_passed"])
    show_calibration(calibration.model_copy(update={"disputes": []}), console)  # the misses follow
    _show_misses(run, out / "gold.csv", console)
    _heading(console, "4. Next")
    console.print(plain(f"Open {out / 'run' / REPORT} in a browser, or try:"), soft_wrap=True)
    folder, gold = (shlex.quote((out / name).as_posix()) for name in ("run", "gold.csv"))
    for command in (
        f"judgekit show {folder}",
        f"judgekit calibrate {folder} --gold {gold} --random-sample",
        f"judgekit review {folder} --mode sample",
        "judgekit demo --judge openai/gpt-4o",
        "judgekit run YOUR_TRACES --out runs/first",
    ):
        console.print(plain(f"  {command}"), soft_wrap=True)
    raise typer.Exit(exit_code(run.summary))


def _unpack(folder: Path, overwrite: bool) -> None:
    texts = {folder / name: (files("judgekit.demo") / name).read_text("utf-8") for name in _FILES}
    for path in () if overwrite else texts:
        refuse_foreign(path, lambda own: own.read_bytes() == texts[own].encode(), "the demo's own")
    for path, text in texts.items():
        write_text(path, text)


def _refuse_other_run(folder: Path, traces: Traces) -> None:
    if is_run_folder(folder) and set(load_run(folder).results) - {trace.id for trace in traces}:
        raise InputError(
            "it holds a run of other traces. Name another --out, or add --overwrite.", folder
        )


def _show_misses(run: Run, gold: Path, console: Console) -> None:
    labels = csv.DictReader(gold.read_text("utf-8").splitlines())
    bad = {label["trace_id"]: label["note"] for label in labels if label["passed"] == "fail"}
    missed = [f"{trace_id}: {note}" for trace_id, note in bad.items() if run[trace_id].passed]
    title = f"This judge missed {len(missed)} of the {count(len(bad), 'bad trace')}:"
    show_list(console, title, missed, "bold yellow")
    if missed and run.summary.judge == RULES_JUDGE:
        console.print("Their outcome is right and they break no declared rule. That takes a model.")


def _heading(console: Console, title: str) -> None:
    console.print("", Rule(plain(title, "bold cyan"), characters="="))
