"""The `pull` and `push` commands."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from judgekit import integrations
from judgekit.cli import _common as common
from judgekit.cli._common import Exit, argument, echo, echo_json, option
from judgekit.schema import RESULT_FIELDS, count, some
from judgekit.store import LABELS


def pull(
    platform: Annotated[str, argument("PLATFORM", "langfuse, langsmith, mlflow or phoenix.")],
    project: Annotated[str, option("NAME", "The project, or MLflow's experiment.")],
    out: Annotated[Path, option("DIR", "The folder of traces to write or update.")],
    since: Annotated[
        str | None,
        option("TIME", "Such as 7d, 24h or 2026-12-01. Default: as before, or else all time."),
    ] = None,
    as_json: common.AsJson = False,
) -> None:
    """Fetch a project's new traces, and people's annotations, from a tracing platform."""
    with _resumable():
        done = integrations.pull(platform, project, out, since)
    if as_json:
        echo_json(done)
    else:
        _show_pulled(done)
    raise typer.Exit(Exit.INCOMPLETE if done.missing else Exit.DONE)


def push(run: common.RunFolder, as_json: common.AsJson = False) -> None:
    """Attach each verdict of a run to its trace, on the platform that it was pulled from."""
    with _resumable():
        done = integrations.push(run)
    if as_json:
        echo_json(done)
    else:
        undecided = f", {done.undecided:,} of them undecided" if done.undecided else ""
        where = "; ".join(done.projects)
        echo(f"Pushed the verdicts of {count(done.pushed, 'trace')}{undecided} ({where}).", "bold")
        if done.not_pulled:
            echo(f"Left out, as not pulled from a platform: {count(done.not_pulled, 'trace')}.")
        _show_missing("Not found on the platform", done.missing)
    raise typer.Exit(Exit.INCOMPLETE if done.missing else Exit.DONE)


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        echo("Stopped. Run the same command to continue.", err=True)
        raise typer.Exit(Exit.INTERRUPTED) from None


def _show_pulled(done: integrations.Pulled) -> None:
    period = f" since {done.since:%Y-%m-%d %H:%M} UTC" if done.since else ""
    counts = f"{done.new:,} new, {done.updated:,} updated, {done.unchanged:,} unchanged"
    echo(f"Traces of {done.project}{period}, in {done.path}: {counts}.", "bold")
    if done.running:
        echo(f"Still running, and left for a later pull: {count(done.running, 'trace')}.")
    if done.skipped:
        echo(f"Skipped, with no model, tool or agent in them: {count(done.skipped, 'trace')}.")
    _show_missing("Listed by the platform, but not given", done.missing)
    if columns := done.label_columns:
        echo(f"People have annotated {count(done.labels, 'trace')}: {some(columns)}.")
        words = ["judgekit", "calibrate", "RUN", "--gold", str(done.path / LABELS)]
        if RESULT_FIELDS.keys().isdisjoint(columns):
            words += ["--column", f"{columns[0] if len(columns) == 1 else 'NAME'}=passed"]
        echo(f"To measure the judge against them: {shlex.join(words)}")


def _show_missing(what: str, ids: list[str]) -> None:
    if ids:
        echo(f"{what} ({len(ids):,}): {some(ids)}.", "yellow")
