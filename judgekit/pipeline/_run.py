"""A run, as users hold it."""

from os import PathLike

from judgekit.agreement import trust
from judgekit.schema import Trust
from judgekit.store import StoredRun


class Run(StoredRun):
    """The results of `evaluate`, in the order of the traces.

    `run[0]` and `run["trace id"]` give a result, `run.traces["trace id"]` its redacted trace,
    `run.summary` the figures, and `run.path` the folder, if there is one.
    """

    @property
    def trust(self) -> Trust:
        """Whether the judge is calibrated, never calibrated or stale, as of today."""
        return trust(self.manifest, self.calibration)

    def __repr__(self) -> str:
        counts = ""
        if self.finished:
            counts = f", {self.summary.passed} passed, {self.summary.failed} failed"
        return f"<Run: {len(self)} traces{counts}, judged by {self.manifest.judge['name']}>"


def load_run(folder: str | PathLike[str]) -> Run:
    """The run that `evaluate(out=folder)` or `judgekit run` wrote."""
    return Run.open(folder)
