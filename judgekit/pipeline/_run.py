"""A run, as users hold it."""

from collections.abc import Sequence
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from judgekit.agreement import run_trust
from judgekit.analysis import best_trials, slices
from judgekit.report import data_frame, notebook_html, write_report
from judgekit.schema import BestTrial, Calibration, Slice, Trust, count
from judgekit.store import StoredRun


def package_version() -> str:
    return version("agent-judgekit")


class Run(StoredRun):
    """The results of `evaluate`, in the order of the traces.

    `run[0]` and `run["trace id"]` give a result, `run.traces["trace id"]` its redacted trace,
    `run.summary` the figures, and `run.path` the folder, if there is one.

    >>> import judgekit as jk
    >>> chat = [{"role": "user", "content": "2 + 2?"}, {"role": "assistant", "content": "4"}]
    >>> jk.evaluate([{"id": "sum", "messages": chat}], cases={"sum": {"expected_answer": 4}})
    <Run: 1 trace, 1 passed, 0 failed, judged by rules>
    """

    @property
    def trust(self) -> Trust:
        """Whether the judge is calibrated, never calibrated or stale, as of today."""
        return run_trust(self, self.calibration)

    def best_trials(self) -> dict[str, BestTrial]:
        """Each task's trial with the highest reward. It is true only if that trial passed."""
        return best_trials(self)

    def slices(self, by: str | Sequence[str] = ()) -> list[Slice]:
        """The pass rate for each value of these fields, or of all fields that have few values.

        The slices that are worse than chance explains come first.
        """
        return slices(self, by)

    def write_report(
        self,
        path: str | PathLike[str],
        *,
        calibration: Calibration | None = None,
        by: str | Sequence[str] = (),
        overwrite: bool = False,
    ) -> None:
        """Write a page (`.html`), Markdown (`.md`) or a row for each trace (`.csv`).

        It shows `calibration`, or else the run's own, and the slices of the fields in `by`. It
        replaces an earlier report that nobody has edited, and any other file only with `overwrite`.
        """
        write_report(self, Path(path).expanduser(), calibration, overwrite=overwrite, by=by)

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each trace, and the columns of the CSV report."""
        return data_frame(self)

    def _repr_html_(self) -> str | None:
        return notebook_html(self) if self.finished else None

    def __repr__(self) -> str:
        counts = ""
        if self.finished:
            counts = f", {self.summary.passed} passed, {self.summary.failed} failed"
        return (
            f"<Run: {count(len(self), 'trace')}{counts}, judged by {self.manifest.judge['name']}>"
        )


def load_run(folder: str | PathLike[str]) -> Run:
    """The run that `evaluate(out=folder)` or `judgekit run` wrote.

    >>> import tempfile, judgekit as jk
    >>> chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello."}]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = jk.evaluate([{"id": "t1", "messages": chat}], out=folder)
    ...     load_run(folder).traces["t1"].final_answer
    'Hello.'
    """
    return Run.open(folder)
