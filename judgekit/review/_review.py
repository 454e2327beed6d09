"""The review of one run, as users hold it."""

import getpass
from collections.abc import Collection, Mapping
from os import PathLike
from pathlib import Path
from typing import get_args

from judgekit.review._docket import Docket, Mode
from judgekit.review._export import export_sheet
from judgekit.review._import import Imported, import_sheet
from judgekit.review._server import Page
from judgekit.schema import InputError
from judgekit.store import StoredRun, reviewed_decisions


class Review:
    """People's labels for a run, given on a local page or in a spreadsheet.

    >>> import tempfile, judgekit as jk
    >>> chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello."}]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     review = Review(jk.evaluate([{"id": "t1", "messages": chat}], out=folder), "sample")
    ...     with review.serve("ann") as page:  # label at page.url
    ...         review.unlabelled("ann")
    ['t1']

    Args:
        run: A run that has a folder, or that folder.
        mode: `queue` for the traces in doubt, `sample` for a random sample to make a gold set of.
        size: How many traces. By default, the whole queue or a sample of 100.
    """

    def __init__(
        self, run: StoredRun | str | PathLike[str], mode: Mode = "queue", *, size: int | None = None
    ) -> None:
        folder = run.path if isinstance(run, StoredRun) else Path(run).expanduser()
        if folder is None:
            raise InputError("the run has no folder to keep labels in. Give evaluate an out=.")
        if mode not in get_args(Mode):
            raise InputError(f'the mode is "{mode}", and must be queue or sample.')
        if size is not None and not (isinstance(size, int) and size >= 1):
            raise InputError(f"the size is {size!r}, and must be a whole number from 1.")
        self._docket = Docket(folder, mode, size)
        self.mode = mode
        self.labels_path = self._docket.file.path
        """The file that `calibrate` takes as `gold`."""

    @property
    def ids(self) -> list[str]:
        """The traces to label, in order."""
        return list(self._docket.ids)

    def unlabelled(self, rater: str | None = None) -> list[str]:
        """Those of `ids` that a rater has yet to label. The rater is by default the login name."""
        done = self._docket.done(_named(rater) or _login_name())
        return [trace_id for trace_id in self._docket.ids if trace_id not in done]

    def skipped(self) -> list[str]:
        """The traces that the sample lacks. While there are any, there is no corrected rate."""
        return self._docket.gaps()

    def decisions(self) -> dict[str, bool]:
        """People's final decisions by trace id: the majority's, from both modes."""
        return reviewed_decisions(self._docket.folder, self._docket.run.results)

    def serve(self, rater: str | None = None, *, port: int = 0) -> Page:
        """Start the page in the background. Open its `url`, and `close()` it when done."""
        return Page(self._docket, _named(rater) or _login_name(), port)

    def export_sheet(
        self, path: str | PathLike[str], rater: str | None = None, *, overwrite: bool = False
    ) -> int:
        """Write a .csv or .xlsx to fill in, less what `rater` has labelled. Returns its rows."""
        return export_sheet(self._docket, Path(path).expanduser(), _named(rater), overwrite)

    def import_sheet(
        self,
        path: str | PathLike[str],
        rater: str | None = None,
        *,
        columns: Mapping[str, str] | None = None,
        no_label: Collection[str] = (),
        same_traces: bool = False,
    ) -> Imported:
        """Add a sheet's labels, all or none. `rater` stands for the rows that name none.

        `same_traces` says that rows without a `trace_hash` are of the traces that the run has now.
        """
        imported = import_sheet(
            self._docket, Path(path).expanduser(), _named(rater), columns, no_label, same_traces
        )
        self._docket.refresh_report()
        return imported

    def __repr__(self) -> str:
        return f"<Review: {len(self._docket.ids)} in the {self.mode} of {self._docket.folder}>"


def _named(rater: str | None) -> str | None:
    return " ".join((rater or "").split()) or None


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        cure = "Say who labels with --rater NAME (rater=)."
        raise InputError(f"this account has no name. {cure}") from None
