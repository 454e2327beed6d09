"""`judgekit prune`."""

import re
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from judgekit.cli._console import stdout
from judgekit.llm import default_cache_dir, prune_answers
from judgekit.schema import InputError, count
from judgekit.store import prune_runs

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}


def prune(
    older_than: Annotated[str, Option(metavar="AGE", help="Such as 30d, 12h or 2w.")],
    folders: Annotated[
        list[Path] | None,
        Argument(
            metavar="[FOLDER...]", help="Runs, or folders of runs. With none, only the cache."
        ),
    ] = None,
    cache_dir: Annotated[Path | None, Option(metavar="DIR", help="Where answers are kept.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be deleted.")] = False,
) -> None:
    """Delete old runs and cached answers. Labels and all other files stay."""
    before = time.time() - _age(older_than)
    cache = (cache_dir or default_cache_dir()).expanduser()
    deleted, runs, console = "Would delete" if dry_run else "Deleted", 0, stdout()
    for run in prune_runs(folders or [], before, dry_run):
        runs += not run.in_use
        kept = f", keeping {', '.join(run.kept)}" if run.kept else ""
        did = "Left the run that is being written" if run.in_use else f"{deleted} the run"
        console.print(f"{did} in {run.path}{kept}.", soft_wrap=True)
    answers = count(prune_answers(cache, before, dry_run), "cached answer")
    console.print(f"{deleted} {count(runs, 'run')}, and {answers} in {cache}.", soft_wrap=True)
    if not folders:
        console.print("To prune runs too, name their folder.")


def _age(text: str) -> float:
    """In seconds. A bare number is refused, and so is `m`, which may mean minutes or months."""
    if written := re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]+)", text.strip().lower()):
        for unit, seconds in _SECONDS.items():
            if f"{unit}s".startswith(written[2]) and written[2] != "m":
                return float(written[1]) * seconds
    raise InputError(
        f'--older-than is "{text}". Give a number and one of s, min, h, d and w, such as 30d.'
    )
