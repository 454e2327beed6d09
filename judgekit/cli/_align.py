"""The command that teaches a judge the raters' standard: `align`."""

import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from judgekit import tuning
from judgekit.cli import _common as common
from judgekit.cli._common import COST, Exit, echo, echo_json, option, stderr, stdout, switch
from judgekit.cli._flags import JudgeFlags, LimitFlags, with_flag_groups
from judgekit.cli._labels import (
    Columns,
    Gold,
    GoldScore,
    NoLabel,
    SameTraces,
    Threshold,
    column_mapping,
    labels_of,
)
from judgekit.judges import Judge, LLMJudge
from judgekit.report import show_spend
from judgekit.schema import Alignment, Manifest, count
from judgekit.store import StoredRun


@with_flag_groups
def align(
    run: common.RunFolder,
    out: Annotated[Path, option("FILE", "The YAML file to write the guidelines to.")],
    model: JudgeFlags,
    limits: LimitFlags,
    gold: Gold = None,
    gold_score: GoldScore = None,
    threshold: Threshold = None,
    field: Annotated[
        str | None, option("NAME", "Improve only this field. Default: the labelled decisions.")
    ] = None,
    held_out: Annotated[
        float, option("SHARE", "Share of the labelled tasks kept to measure the gain.")
    ] = 0.5,
    seed: Annotated[int, option("N", "Decides which tasks are held out.")] = 0,
    rounds: Annotated[
        int, option("N", "Maximum number of versions of the guidelines.")
    ] = tuning.DEFAULT_ROUNDS,
    suite: Annotated[
        Path | None, option("FILE", "The run's suite, for its judge and its patterns to redact.")
    ] = None,
    column: Columns = None,
    no_label: NoLabel = None,
    same_traces: SameTraces = False,
    batch: Annotated[
        bool, switch("--batch", "Write the requests to batch files, beside --out.", COST)
    ] = False,
    answers: Annotated[
        list[Path] | None, option("FILE", "The provider's answers to a batch. Repeatable.", COST)
    ] = None,
    overwrite: common.Overwrite = False,
    as_json: common.AsJson = False,
) -> None:
    """Learn guidelines from your labels. Exits with 1 unless they do better on held-out labels.

    Without --judge, the suite's judge is aligned, or else the run's own model.
    """
    stored = StoredRun.open(run)
    work = partial(
        tuning.align,
        stored,
        gold if gold_score else gold or labels_of(run),
        gold_score=gold_score,
        threshold=threshold,
        judge=_judge(model, limits, stored.manifest),
        out=out,
        overwrite=overwrite,
        field=field,
        held_out=held_out,
        seed=seed,
        rounds=rounds,
        suite=suite,
        columns=column_mapping(column),
        no_label=no_label or (),
        same_traces=same_traces,
        dry_run=limits.dry_run,
        max_cost=limits.max_cost,
        offline=limits.offline,
        batch=batch,
        answers=answers or (),
    )
    try:
        with stderr().status("Aligning"):
            alignment = work()
    except KeyboardInterrupt:
        echo("Stopped. The answers so far are saved. Run the same command to continue.", err=True)
        raise typer.Exit(Exit.INTERRUPTED) from None
    if as_json:
        echo_json(alignment)
    elif limits.dry_run:
        common.echo_estimate(alignment.spend, [], alignment.judge)
        echo(f"That is for {count(rounds, 'round')}. It stops sooner if nothing is left to learn.")
    else:
        _show(alignment, out)
    if limits.dry_run:
        return
    if alignment.incomplete or alignment.unjudged:
        raise typer.Exit(Exit.INCOMPLETE)
    raise typer.Exit(Exit.DONE if alignment.recommended else Exit.CHECK_FAILED)


def _judge(flags: JudgeFlags, limits: LimitFlags, manifest: Manifest) -> Judge:
    """Without --judge, the run's model, with its settings in place of the flags' defaults."""
    if flags.judge or not (settings := tuning.judge_settings(manifest)):
        return flags.make(limits)
    unset = {n: v for n, v in settings.items() if getattr(flags, n) == getattr(JudgeFlags, n)}
    judge = replace(flags, judge=manifest.judge["name"], **unset).make(limits)
    assert isinstance(judge, LLMJudge)
    tuning.require_runs_judge(judge, manifest)
    return judge


def _show(alignment: Alignment, out: Path) -> None:
    show_spend(alignment.spend, stdout())
    *lines, headline = alignment.explain().split("\n")
    echo("\n".join(lines))
    echo(headline, "bold green" if alignment.recommended else "bold yellow")
    for path, requests in alignment.requests.items():
        echo(f"  {path}: {count(requests, 'request')}")
    if alignment.requests:
        echo("Submit those, then run this command again with --answers FILE.")
    if alignment.path:
        echo(f"The guidelines: {out}")
    if alignment.recommended:
        echo(
            f"Next: read them, run again with --guidelines {shlex.quote(str(out))}, and calibrate."
        )
