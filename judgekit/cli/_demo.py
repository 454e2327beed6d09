"""`judgekit demo`."""

import csv
import shlex
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import typer

from judgekit.agreement import calibrate
from judgekit.analysis import main_deduction
from judgekit.cli import _common as common
from judgekit.cli._common import echo, option, stdout
from judgekit.cli._run import evaluate_with_progress, exit_code
from judgekit.formats import Traces, load_traces
from judgekit.judges import DemoJudge
from judgekit.pipeline import Run, load_run
from judgekit.report import plain, show_overview
from judgekit.schema import InputError, count, shorten
from judgekit.store import REPORT, is_run_folder, refuse_foreign, write_text

_FILES = ("traces.jsonl", "cases.jsonl", "suite.yaml", "gold.csv")
_DECISIONS = ["passed", "outcome_passed"]


def demo(
    out: Annotated[Path, option("DIR", "The folder to write.")] = Path("judgekit-demo"),
    judge: common.Model = None,
    api_base: common.ApiBase = None,
    concurrency: common.Concurrency = None,
    cache_dir: common.CacheDir = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Run a complete example offline, from a model's recorded answers. --judge asks a live one."""
    chosen = common.make_judge(judge, api_base, concurrency=concurrency, cache_dir=cache_dir)
    judges: dict[str, Any] = {"judge": chosen}
    if judge is None:
        judges = {"judge": DemoJudge(), "second_judge": DemoJudge("whole"), "cross_check": 1}
    _unpack(out, overwrite)
    traces = load_traces(out / "traces.jsonl")
    for name in () if overwrite else ("run", "model-run"):
        _refuse_other_run(out / name, traces)
    settings: dict[str, Any] = {"suite": out / "suite.yaml", "overwrite": True}
    by_rules = evaluate_with_progress(traces, out=out / "run", **settings)
    folder = out / "model-run"
    run = evaluate_with_progress(traces, out=folder, **judges, **settings)
    if run.summary.judged:
        calibration = calibrate(run, out / "gold.csv", fields=_DECISIONS, save=folder)
        run = load_run(folder)
        run.write_report(folder / REPORT, calibration=calibration)
    _show(run, by_rules, out)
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


def _show(run: Run, by_rules: Run, out: Path) -> None:
    """The report's first screen, with one trace's evidence."""
    show_overview(run, stdout())
    labels = csv.DictReader((out / "gold.csv").read_text("utf-8").splitlines())
    bad = [label["trace_id"] for label in labels if label["passed"] == "fail"]
    caught = [key for key in bad if run[key].passed is False]
    only_by_model = [key for key in caught if by_rules[key].passed is not False]
    of_rules = sum(by_rules[key].passed is False for key in bad)
    failed = f"rules alone fail {of_rules}, and this run {len(caught)}"
    echo(f"\nOf the {count(len(bad), 'bad trace')} in the gold set, {failed}.", "bold")
    example = next(iter(only_by_model), bad[0])
    if deduction := main_deduction(run[example]):
        quote = f'"{shorten(deduction.quote, 80)}" {shorten(deduction.reason, 200)}'
        stdout().print(plain(f"{example}, step {deduction.step}: {quote}"))
    folder = shlex.quote((out / "model-run").as_posix())
    echo(f"\nOpen {out / 'model-run' / REPORT} in a browser, or try:", "bold")
    echo(f"  judgekit show {folder} {example}")
    echo("  judgekit run YOUR_TRACES --judge openai/gpt-6-sol --out runs/first")
