"""The commands that prepare a run's inputs (`init`, `convert`, `reference`), and `prune`."""

import re
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from judgekit.analysis import derive_references
from judgekit.cli import _common as common
from judgekit.cli._common import Exit, argument, echo, option, stdout, switch
from judgekit.formats import Traces, load_traces
from judgekit.llm import default_cache_dir, prune_answers
from judgekit.pipeline import load_run
from judgekit.redaction import Redactor
from judgekit.report import show_notices
from judgekit.schema import Case, InputError, count, overlaid
from judgekit.store import draft_suite, load_cases, load_suite, prune_runs, write_output, write_text

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}


def init(
    traces: common.TracePaths,
    out: common.OutFile = Path("suite.yaml"),
    format: common.Format = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Write a draft suite from the traces' tools and fields, for you to check and edit."""
    _refuse_existing(out, overwrite)
    loaded = load_traces(traces, format=format)
    _require_any(loaded)
    write_text(out, draft_suite(loaded))
    if paths := load_suite(out).case_fields:
        echo(f"The records seem to hold their answer key: {', '.join(paths.values())}.")
    _finish(loaded, f"Wrote {out}. Confirm its guesses, then give it to run with --suite.")


def convert(
    traces: common.TracePaths,
    out: common.OutFile,
    format: common.Format = None,
    suite: Annotated[Path | None, option("FILE", "A suite with extra redaction settings.")] = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Convert traces of any format to judgekit's JSONL, with secrets redacted."""
    loaded, settings = load_traces(traces, format=format), load_suite(suite)
    if out.exists() and any(out.resolve().is_relative_to(path.resolve()) for path in traces):
        raise InputError("it is also an input, and would be lost. Name another --out.", out)
    _require_any(loaded)
    cases = {case.task_id: case for case in settings.cases}
    seen: Counter[str] = Counter()

    def lines() -> Iterator[bytes]:
        for trace in loaded:
            case = overlaid(trace.case or Case(), cases.get(trace.task_id or trace.id, Case()))
            secrets = settings.rules_for(case).secret_patterns
            (redacted,) = Redactor(settings.redact, secrets).redact(trace)
            yield redacted.model_dump_json().encode() + b"\n"
            failed = sum(call.error is not None for call in trace.calls)
            seen.update(steps=len(trace.steps), calls=len(trace.calls), failures=failed)

    write_output(out, lines(), overwrite)
    steps, calls, failures = seen["steps"], seen["calls"], seen["failures"]
    contents = f"{count(steps, 'step')}, {count(calls, 'tool call')}, {failures:,} failed"
    _finish(loaded, f"Wrote {count(len(loaded), 'trace')} ({contents}) to {out}.")


def reference(
    run: common.RunFolder,
    out: common.OutFile,
    cases: Annotated[Path | None, option("FILE", "Existing cases to add the paths to.")] = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Write cases with a reference path for each task: its passing trace of median length."""
    _refuse_existing(out, overwrite)
    loaded = load_run(run)
    derived = derive_references(loaded)
    if not derived:
        raise InputError("no trace with a task_id passed, so there is no path to take.", run)
    merged = {case.task_id: case for case in (load_cases(cases) if cases else [])}
    for case in derived:
        merged[case.task_id] = overlaid(merged.get(case.task_id, Case()), case)
    write_text(
        out, "".join(c.model_dump_json(exclude_defaults=True) + "\n" for c in merged.values())
    )
    echo(f"Wrote {count(len(derived), 'reference path')} to {out}.")
    tasks = {result.task_id for result in loaded if result.task_id}
    if left := tasks - {case.task_id for case in derived}:
        echo(f"No usable trace passed, and so no path, for: {', '.join(sorted(left))}.")


def _refuse_existing(out: Path, overwrite: bool) -> None:
    if (out.exists() or out.is_symlink()) and not overwrite:
        raise InputError("it exists already. Name another --out, or add --overwrite.", out)


def _require_any(traces: Traces) -> None:
    if not traces:
        raise InputError("\n".join(["no trace could be read.", *map(str, traces.notices[:10])]))


def _finish(traces: Traces, message: str) -> None:
    echo(message)
    show_notices(traces.notices, stdout())
    raise typer.Exit(Exit.INCOMPLETE if any(n.unreadable for n in traces.notices) else Exit.DONE)


def prune(
    older_than: Annotated[str, option("AGE", "Minimum age, such as 30d, 12h or 2w.")],
    folders: Annotated[
        list[Path] | None,
        argument("FOLDER", "Runs, or folders of runs. Omit it to prune only the cache."),
    ] = None,
    cache_dir: Annotated[Path | None, option("DIR", "Folder of cached model answers.")] = None,
    dry_run: Annotated[bool, switch("--dry-run", "Only list what would be deleted.")] = False,
) -> None:
    """Delete old runs and cached answers. Labels and your other files are kept."""
    before = time.time() - _age(older_than)
    cache = (cache_dir or default_cache_dir()).expanduser()
    deleted, runs = "Would delete" if dry_run else "Deleted", 0
    for run in prune_runs(folders or [], before, dry_run):
        runs += not run.in_use
        kept = f", keeping {', '.join(run.kept)}" if run.kept else ""
        did = "Left the run that is being written" if run.in_use else f"{deleted} the run"
        echo(f"{did} in {run.path}{kept}.")
    answers = count(prune_answers(cache, before, dry_run), "cached answer")
    echo(f"{deleted} {count(runs, 'run')}, and {answers} in {cache}.")
    if not folders:
        echo("To prune runs too, name their folder.")


def _age(text: str) -> float:
    """In seconds. A bare number is refused, and so is `m`, which may mean minutes or months."""
    if written := re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]+)", text.strip().lower()):
        for unit, seconds in _SECONDS.items():
            if f"{unit}s".startswith(written[2]) and written[2] != "m":
                return float(written[1]) * seconds
    raise InputError(
        f'--older-than is "{text}". Give a number and one of s, min, h, d and w, such as 30d.'
    )
