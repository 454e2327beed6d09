"""The public class: one run's review, on the page or in a spreadsheet."""

import getpass
from collections.abc import Collection, Mapping
from os import PathLike
from pathlib import Path
from typing import get_args

from judgekit.review._page import Page
from judgekit.review._queue import CONFIDENCE
from judgekit.review._session import Mode, ReviewSession, items_of
from judgekit.review._sheets import CLEAR, Imported, SheetImport, export_sheet
from judgekit.schema import InputError
from judgekit.store import LabelSheet, StoredRun, check_mapped, reviewed_decisions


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
        confidence: The queue holds the traces on which the judge is at most this confident.
    """

    def __init__(
        self,
        run: StoredRun | str | PathLike[str],
        mode: Mode = "queue",
        *,
        size: int | None = None,
        confidence: float = CONFIDENCE,
    ) -> None:
        folder = run.path if isinstance(run, StoredRun) else Path(run).expanduser()
        if folder is None:
            raise InputError("the run has no folder to keep labels in. Pass out= to evaluate.")
        if mode not in get_args(Mode):
            raise InputError(f'the mode is "{mode}", and must be queue or sample.')
        if size is not None and not (isinstance(size, int) and size >= 1):
            raise InputError(f"the size is {size!r}, and must be a whole number from 1.")
        if not 0 <= confidence <= 1:
            raise InputError(f"the confidence is {confidence:g}, and must be from 0 to 1.")
        self._session = ReviewSession(folder, mode, size, confidence)
        self.mode = mode
        self.labels_path = self._session.file.path
        """The file that `calibrate` takes as `gold`."""

    @property
    def ids(self) -> list[str]:
        """The traces to label, in order."""
        return list(self._session.ids)

    def unlabelled(self, rater: str | None = None) -> list[str]:
        """Those of `ids` that a rater has yet to label. The rater is by default the login name."""
        done = self._session.done(_clean_name(rater) or _login_name())
        return [trace_id for trace_id in self._session.ids if trace_id not in done]

    def skipped(self) -> list[str]:
        """The traces that the sample lacks. While there are any, there is no corrected rate."""
        return self._session.gaps()

    def decisions(self) -> dict[str, bool]:
        """People's final decisions by trace id: the majority of the labels from both modes."""
        return reviewed_decisions(self._session.folder, self._session.run.results)

    def serve(self, rater: str | None = None, *, port: int = 0) -> Page:
        """Start the page in the background. Open its `url`, and `close()` it when done."""
        return Page(self._session, _clean_name(rater) or _login_name(), port)

    def export_sheet(
        self, path: str | PathLike[str], rater: str | None = None, *, overwrite: bool = False
    ) -> int:
        """Write a .csv or .xlsx of the traces that `rater` has not labelled, and count its rows."""
        return export_sheet(self._session, Path(path).expanduser(), _clean_name(rater), overwrite)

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
        path = Path(path).expanduser()
        if path.resolve() == self.labels_path.resolve():
            raise InputError("these are the run's own labels, and need no import.", path)
        words = [no_label] if isinstance(no_label, str) else no_label
        sheet = LabelSheet(path, columns, [*words, CLEAR], options=("--column", "--no-label"))
        items = {name: each.item for r in self._session.run for name, each in items_of(r).items()}
        sheet.name_items(items.values(), self._session.dimensions)
        check_mapped([sheet], columns, [*self._session.dimensions, *items])
        imported = SheetImport(self._session, sheet, _clean_name(rater), same_traces).save()
        self._session.refresh_report()
        return imported

    def __repr__(self) -> str:
        return f"<Review: {len(self._session.ids)} in the {self.mode} of {self._session.folder}>"


def _clean_name(rater: str | None) -> str | None:
    return " ".join((rater or "").split()) or None


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        hint = "Say who labels with --rater NAME (rater=)."
        raise InputError(f"this account has no name. {hint}") from None
