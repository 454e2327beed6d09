"""`judgekit demo`."""

import csv
import shlex
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer
from rich.rule import Rule

from judgekit.agreement import calibrate
from judgekit.cli import _common as common
from judgekit.cli._common import echo, option, stdout
from judgekit.cli._run import evaluate_with_progress, exit_code
from judgekit.formats import Traces, load_traces
from judgekit.pipeline import Run, load_run
from judgekit.report import plain, show_calibration, show_list, show_summary, show_trace
from judgekit.schema import InputError, count
from judgekit.store import REPORT, is_run_folder, refuse_foreign, write_text

_FILES = ("traces.jsonl", "cases.jsonl", "suite.yaml", "gold.csv")


def demo(
    out: Annotated[Path, option("DIR", "The folder to write.")] = Path("judgekit-demo"),
    judge: common.Model = None,
    api_base: common.ApiBase = None,
    concurrency: common.Concurrency = None,
    cache_dir: common.CacheDir = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Run a complete example on bundled traces. It works offline unless you give --judge."""
    chosen = common.make_judge(judge, api_base, concurrency=concurrency, cache_dir=cache_dir)
    _unpack(out, overwrite)
    traces = load_traces(out / "traces.jsonl")
    if not overwrite:
        _refuse_other_run(out / "run", traces)
    run = evaluate_with_progress(
        traces, judge=chosen, suite=out / "suite.yaml", out=out / "run", overwrite=True
    )
    console = stdout()
    _heading("1. The run")
    show_summary(run.summary, console)
    example = next((r for r in run if r.quadrant == "lucky_pass"), None)
    if example is not None:
        _heading("2. A right outcome by a bad process")
        show_trace(run.traces[example.trace_id], example, console)
    _heading("3. How far to trust this judge")
    echo("The gold set is model-labelled: it shows the method, and proves nothing more.")
    calibration = calibrate(run, out / "gold.csv", fields=["passed", "outcome_passed"])
    show_calibration(calibration.model_copy(update={"disputes": []}), console)  # the misses follow
    _show_misses(run, out / "gold.csv")
    _heading("4. Next")
    echo(f"Open {out / 'run' / REPORT} in a browser, or try:")
    folder, gold = (shlex.quote((out / name).as_posix()) for name in ("run", "gold.csv"))
    for command in (
        f"judgekit show {folder}",
        f"judgekit calibrate {folder} --gold {gold} --random-sample",
        f"judgekit review {folder} --mode sample",
        "judgekit demo --judge openai/gpt-6-sol",
        "judgekit run YOUR_TRACES --out runs/first",
    ):
        echo(f"  {command}")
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


def _show_misses(run: Run, gold: Path) -> None:
    labels = csv.DictReader(gold.read_text("utf-8").splitlines())
    bad = {label["trace_id"]: label["note"] for label in labels if label["passed"] == "fail"}
    missed = [f"{trace_id}: {note}" for trace_id, note in bad.items() if run[trace_id].passed]
    title = f"This judge missed {len(missed)} of the {count(len(bad), 'bad trace')}:"
    show_list(stdout(), title, missed, "bold yellow")
    if missed and run.summary.by_rules:
        echo("Their outcome is right and they break no declared rule. Only a model can find them.")


def _heading(title: str) -> None:
    stdout().print("", Rule(plain(title, "bold cyan"), characters="="))
