"""The `best` command."""

import typer
from pydantic import BaseModel

from judgekit.cli import _common as common
from judgekit.cli._common import Exit, echo, echo_json, stdout
from judgekit.pipeline import load_run
from judgekit.report import table
from judgekit.schema import BestTrial, count

_DECISIONS = {True: "passed", False: "failed", None: "only vetoed or undecided trials"}


class _Best(BaseModel):
    tasks: dict[str, BestTrial]


def best(run: common.RunFolder, as_json: common.AsJson = False) -> None:
    """List the best trial of each task, by reward."""
    loaded = load_run(run)
    is_complete = loaded.summary.complete
    tasks = loaded.best_trials()
    if as_json:
        echo_json(_Best(tasks=tasks))
    else:
        columns = "Task", "Best trial", "Decision", "Reward", "Trials", "Undecided", "Vetoed"
        stdout().print(table(*columns, rows=(_row(*each) for each in tasks.items())))
        echo(f"A trial passed in {sum(map(bool, tasks.values()))} of {count(len(tasks), 'task')}.")
    raise typer.Exit(Exit.DONE if is_complete else Exit.INCOMPLETE)


def _row(task: str, best: BestTrial) -> tuple[str, ...]:
    reward = "" if best.reward is None else f"{best.reward:.2f}"
    counts = map(str, (best.trials, best.undecided, best.vetoed))
    return task, best.trace_id or "", _DECISIONS[best.passed], reward, *counts
