"""Make a run the baseline."""

from datetime import UTC, datetime
from os import PathLike
from pathlib import Path

from judgekit.analysis._pairing import setting_differences
from judgekit.analysis._snapshot import RunLike, snapshot_of_run
from judgekit.schema import Acceptance, Comparison, InputError, Remark
from judgekit.store import read_baseline, write_baseline


def save_baseline(run: RunLike, path: str | PathLike[str], *, overwrite: bool = False) -> None:
    """Write a run's figures as a small file for `compare`. It holds no text of any trace.

    `overwrite` replaces an earlier file, and keeps its record of what was accepted.

    >>> import tempfile, judgekit as jk
    >>> chat = [{"role": "user", "content": "2 + 2?"}, {"role": "assistant", "content": "4"}]
    >>> run = jk.evaluate([{"id": "sum", "messages": chat}], cases={"sum": {"expected_answer": 4}})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_baseline(run, f"{folder}/baseline.json")
    ...     jk.compare(f"{folder}/baseline.json", run).verdict
    'ok'
    """
    path = Path(path).expanduser()
    snapshot = snapshot_of_run(run, "the run")
    if gaps := _listed(snapshot.gaps):
        raise InputError(f"a run with gaps cannot be a baseline. {gaps} Complete it first.")
    if not any(task.values for task in snapshot.baseline.tasks.values()):
        raise InputError("the run has no metric to compare. Add cases, or a model as judge.")
    try:
        accepted = read_baseline(path).accepted
        refusal = "the file exists. Update it with compare --accept REASON"
    except InputError:
        accepted = []
        refusal = "the file exists, and does not read as a baseline. Name another"
    if path.exists() and not overwrite:
        raise InputError(f"{refusal}, or replace it with --overwrite (overwrite=True).", path)
    write_baseline(snapshot.baseline.model_copy(update={"accepted": accepted}), path)


def accept(comparison: Comparison, path: Path, run: RunLike, reason: str, by: str) -> Comparison:
    """Put the run that was compared into its baseline file. A tier replaces only its own tasks."""
    if not reason.strip() or not by.strip():
        raise InputError("accepting needs a reason and a name, and neither may be empty.")
    if path.is_dir():
        cure = "Write one with: judgekit baseline RUN --out FILE"
        raise InputError(
            f"only a baseline file can record a reason, not a run folder. {cure}", path
        )
    if gaps := _listed(comparison.gaps):
        raise InputError(
            f"a run cannot be accepted while evidence is lacking. {gaps} If tasks were dropped on "
            "purpose, start anew with: judgekit baseline RUN --out FILE --overwrite"
        )
    old, new = read_baseline(path), snapshot_of_run(run).baseline
    kept = {name: task for name, task in old.tasks.items() if name not in new.tasks}
    if kept and (different := setting_differences(old, new)):
        raise InputError(
            f"the other tiers of the baseline would differ in {'; '.join(different)}. "
            "Accept a run of all its tasks."
        )
    record = Acceptance(
        reason=reason.strip(),
        by=by.strip(),
        at=datetime.now(UTC).replace(microsecond=0),
        verdict=comparison.verdict,
        overruled=comparison.reasons,
    )
    update = {"tasks": kept | new.tasks, "accepted": [*old.accepted, record]}
    write_baseline(new.model_copy(update=update), path)
    return comparison.model_copy(update={"accepted": record})


def _listed(gaps: list[Remark]) -> str:
    return " ".join(map(str, gaps))
