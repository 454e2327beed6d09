"""The commands that test a judge without labels: `probe` and `probes`."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import typer
from pydantic import RootModel

from judgekit.cli import _common as common
from judgekit.cli._common import COST, Exit, argument, echo, option, stderr, stdout, switch
from judgekit.cli._flags import JudgeFlags, LimitFlags, named, with_flag_groups
from judgekit.formats import load_traces
from judgekit.report import show_probe, show_probes
from judgekit.schema import InputError, Probe, count
from judgekit.store import REPORT, load_probe
from judgekit.tuning import DEFAULT_MARK, DEFAULT_SIZE, KINDS, Prober

_PROBE = "Probe"
_EXITS = {"passed": Exit.DONE, "failed": Exit.CHECK_FAILED, "inconclusive": Exit.INCOMPLETE}


@dataclass(frozen=True)
class ProbeFlags:
    traces: common.TracePaths
    out: Annotated[Path, option("DIR", "The folder to write.")]
    suite: Annotated[Path | None, option("FILE", "A YAML file of rules and cases.")] = None
    cases: Annotated[Path | None, option("FILE", "Cases to use instead of the suite's.")] = None
    rubric: Annotated[str | None, option("NAME", "A built-in rubric, or a YAML file.")] = None
    format: common.Format = None
    level: Annotated[
        Literal["trace", "thread"], option(None, "Judge single traces, or whole conversations.")
    ] = "trace"
    tag: Annotated[
        list[str] | None, option("TAG", "Use only the cases with this tag. Repeatable.")
    ] = None
    overwrite: common.Overwrite = False

    mark: Annotated[
        float, option("SHARE", "Exit with 1 if a smaller share of faults is caught.", _PROBE)
    ] = DEFAULT_MARK
    size: Annotated[int, option("N", "Maximum number of traces to use.", _PROBE)] = DEFAULT_SIZE
    kind: Annotated[
        list[str] | None, option("KIND", f"Only these of {', '.join(KINDS)}. Repeatable.", _PROBE)
    ] = None
    position: Annotated[
        list[str] | None,
        option("THIRD", "Plant each fault early, middle or late. Repeatable.", _PROBE),
    ] = None
    seed: Annotated[int, option("N", "Decides the sample and every change.", _PROBE)] = 0

    batch: Annotated[bool, switch("--batch", "Write batch files. Call no model.", COST)] = False
    answers: Annotated[
        list[Path] | None, option("FILE", "The provider's answers to a batch. Repeatable.", COST)
    ] = None


@with_flag_groups
def probe(
    flags: ProbeFlags, model: JudgeFlags, limits: LimitFlags, as_json: common.AsJson = False
) -> None:
    """Test a judge without labels: plant faults in traces that it passes, and count its catches."""
    is_batch = flags.batch or bool(flags.answers)
    if is_batch and (limits.max_cost is not None or limits.offline):
        raise InputError("a batch calls no model, so --max-cost and --offline do not apply to it.")
    prober = Prober(
        load_traces(flags.traces, format=flags.format),
        judge=model.make(limits),
        kinds=flags.kind or (),
        positions=flags.position or (),
        tags=flags.tag or (),
        **named(flags, "out suite cases rubric level overwrite mark size seed"),
        **named(limits, "max_cost offline"),
    )
    if limits.dry_run:
        spend, notices = prober.estimate()
        if as_json:
            common.echo_json(spend)
        else:
            common.echo_estimate(spend, notices, model.judge)
            echo("It assumes that the judge passes the traces. A failed one needs fewer requests.")
        return
    try:
        with stderr().status("Probing"):
            measured = prober.run((flags.answers or []) if is_batch else None)
    except KeyboardInterrupt:
        echo("Stopped. The answers so far are saved. Run the same command to continue.", err=True)
        raise typer.Exit(Exit.INTERRUPTED) from None
    if as_json:
        common.echo_json(measured)
    else:
        show_probe(measured, stdout())
        _show_next_step(measured, flags.out)
    raise typer.Exit(_EXITS[measured.status])


def _show_next_step(measured: Probe, out: Path) -> None:
    echo("")
    for path, requests in measured.requests.items():
        echo(f"  {path}: {count(requests, 'request')}")
    if measured.requests:
        echo("Submit those, then run this command again with --answers FILE.")
    else:
        echo(f"The report: {out / REPORT}")
        echo(f"To show it on a run's trust card: judgekit run ... --probe {shlex.quote(str(out))}")


def probes(
    folders: Annotated[list[Path], argument("PROBES", "The folders that probe wrote.")],
    as_json: common.AsJson = False,
) -> None:
    """Set the probes of several judges side by side, with their prices."""
    loaded = [load_probe(folder) for folder in folders]
    if as_json:
        common.echo_json(RootModel[dict[str, list[Probe]]]({"probes": loaded}))
    else:
        show_probes(loaded, stdout())
