"""The commands that make a run's inputs: `convert`, `init` and `reference`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from judgekit.analysis import derive_references
from judgekit.cli import _options as options
from judgekit.cli._console import Exit, stdout
from judgekit.formats import Traces, load_traces
from judgekit.pipeline import load_run
from judgekit.redaction import Redactor
from judgekit.report import plain, show_notices
from judgekit.schema import Case, InputError, count, overlaid
from judgekit.store import draft_suite, load_cases, load_suite, write_output, write_text

Out = Annotated[Path, typer.Option(help="The file to write.", metavar="FILE")]


def convert(
    traces: options.TracePaths,
    out: Out,
    format: options.Format = None,
    suite: Annotated[
        Path | None, typer.Option(help="A suite that says what else to redact.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write traces of any format as judgekit's own JSONL, redacted."""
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


def init(
    traces: options.TracePaths,
    out: Out = Path("suite.yaml"),
    format: options.Format = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Draft a commented suite from the tools in the traces, for you to confirm."""
    _refuse_existing(out, overwrite)
    loaded = load_traces(traces, format=format)
    _require_any(loaded)
    write_text(out, draft_suite(loaded))
    _finish(loaded, f"Wrote {out}. Confirm its guesses, then give it to run with --suite.")


def reference(
    run: options.RunFolder,
    out: Out,
    cases: Annotated[Path | None, typer.Option(help="Cases to add the paths to.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write cases whose reference paths are a run's passing traces of median length."""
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
    stdout().print(
        plain(f"Wrote {count(len(derived), 'reference path')} to {out}."), soft_wrap=True
    )
    tasks = {result.task_id for result in loaded if result.task_id}
    if left := tasks - {case.task_id for case in derived}:
        stdout().print(
            plain(f"No usable trace passed, and so no path, for: {', '.join(sorted(left))}.")
        )


def _refuse_existing(out: Path, overwrite: bool) -> None:
    if (out.exists() or out.is_symlink()) and not overwrite:
        raise InputError("it exists already. Name another --out, or add --overwrite.", out)


def _require_any(traces: Traces) -> None:
    if not traces:
        raise InputError("\n".join(["no trace could be read.", *map(str, traces.notices[:10])]))


def _finish(traces: Traces, message: str) -> None:
    console = stdout()
    console.print(plain(message), soft_wrap=True)
    show_notices(traces.notices, console)
    raise typer.Exit(Exit.INCOMPLETE if any(n.unreadable for n in traces.notices) else Exit.DONE)
