"""One round of a run by batch files: take in the answers, and write the requests that remain."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from judgekit.llm import Batch
from judgekit.pipeline._blocking import run_blocking
from judgekit.pipeline._job import Job
from judgekit.pipeline._run import Run
from judgekit.store import RequestFiles


@dataclass(frozen=True)
class Round:
    run: Run
    requests: dict[Path, int]
    """The files to submit, and how many requests each holds."""
    imported: int
    failed: list[str]
    missing: list[str]
    unknown: list[str]
    repeated: bool
    """The answers had been imported before."""


def batch_round(traces: Any, answers: Sequence[Path], out: Path, **arguments: Any) -> Round:
    job = Job(traces, out=out, **arguments)
    with RequestFiles(out) as files:
        batch = Batch(files.add)
        for path in answers:
            batch.read_answers(path)
        run = run_blocking(job.run(batch))
        earlier = files.earlier_ids() if answers else []
        repeated = batch.repeats(earlier)
        faults = batch.failed, [] if repeated else batch.missing(earlier), batch.unknown
        return Round(run, files.commit(), batch.imported, *faults, repeated)
