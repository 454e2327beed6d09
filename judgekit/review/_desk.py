"""What the page may ask for one rater, apart from how it travels."""

import re
import shlex
from typing import Annotated, Literal

from pydantic import Field, StrictBool

from judgekit.review._docket import Docket
from judgekit.review._edits import Edit, entries
from judgekit.review._views import View, trace_view, verdict_view
from judgekit.schema import InputError, Label, LabelValue, Model, Trace
from judgekit.store import trace_hash

_LONGEST_NOTE = 10_000


class _Fields(Model):
    passed: StrictBool | None = None
    scores: dict[str, Annotated[float, Field(ge=0, le=5, strict=True)]] = Field(default={})
    first_divergence: Annotated[int, Field(strict=True)] | Literal["none"] | None = None
    note: str = ""

    def label(self, trace_id: str) -> Label:
        given = {"passed": self.passed, **self.scores, "first_divergence": self.first_divergence}
        values: dict[str, LabelValue] = {n: v for n, v in given.items() if v is not None}
        return Label(trace_id=trace_id, values=values, note=self.note or None)


class Form(_Fields):
    passed: StrictBool
    loaded: _Fields | None = None
    """The label as the tab loaded it, which tells an emptied field from one that it never had."""
    version: int = 0
    """Of the trace that the tab shows. It grows if the run is made again during the review."""


class Desk:
    def __init__(self, docket: Docket, rater: str) -> None:
        self.docket, self._rater = docket, rater
        self._versions: dict[str, dict[str, int]] = {}  # by a trace's id, then by its hash

    def overview(self) -> View:
        docket = self.docket
        return {
            "run": docket.folder.resolve().name,
            "file": str(docket.file.path),
            "argument": shlex.quote(str(docket.folder)),
            "mode": docket.mode,
            "rater": self._rater,
            "ids": docket.ids,
            "outdated": len(docket.file.outdated()),
            "dimensions": [
                {"name": name, "description": each.description, **each.examples.model_dump()}
                for name, each in docket.dimensions.items()
            ],
            **self._progress(),
        }

    def trace(self, trace_id: str) -> View:
        trace, result = self.docket.open(trace_id)
        label = self.docket.label(trace_id, self._rater)
        return {
            "trace": trace_view(trace, result, self.docket.mode),
            "version": self._version(trace),
            "form": label and self._form(label),
            "seen": self.docket.has_seen(trace_id, self._rater),
        }

    def save(self, trace_id: str, form: Form) -> View:
        trace, _ = self.docket.open(trace_id)
        if form.version != self._version(trace):
            raise InputError("the trace has changed since this page showed it. Reload the page.")
        if unknown := form.scores.keys() - self.docket.dimensions.keys():
            raise InputError(f'the rubric has no dimension "{min(unknown)}".')
        if isinstance(form.first_divergence, int) and not trace.step(form.first_divergence):
            raise InputError(f"the trace has no step {form.first_divergence}.")
        loaded = form.loaded or _Fields()
        if len(form.note) > max(_LONGEST_NOTE, len(loaded.note)):  # an imported one may be longer
            raise InputError(f"the note has more than {_LONGEST_NOTE:,} characters.")
        if form.note != loaded.note:
            note = re.sub(r"[\x00-\x08\x0b-\x1f]", "", form.note).strip()
            form = form.model_copy(update={"note": note})
        about = {"task_id": trace.task_id, "rater": self._rater, "selection": self.docket.mode}
        label = form.label(trace_id).model_copy(update={**about, "trace_hash": trace_hash(trace)})
        self.docket.save([Edit(label, entries(loaded.label(trace_id)))])
        saved = self.docket.label(trace_id, self._rater)
        return {**self._progress(), "form": saved and self._form(saved)}

    def verdict(self, trace_id: str) -> View | None:
        if not self.docket.reveal(trace_id, self._rater):
            return None
        return verdict_view(self.docket.open(trace_id)[1])

    def _version(self, trace: Trace) -> int:
        versions = self._versions.setdefault(trace.id, {})
        return versions.setdefault(trace_hash(trace), len(versions))

    def _progress(self) -> View:
        done = self.docket.done(self._rater)
        gaps = set(self.docket.gaps()) if self.docket.mode == "sample" else set()
        return {
            "done": [trace_id in done for trace_id in self.docket.ids],
            "gaps": [n for n, trace_id in enumerate(self.docket.ids) if trace_id in gaps],
        }

    def _form(self, label: Label) -> View:
        values = label.values
        return {
            "passed": values.get("passed"),
            "scores": {name: values[name] for name in self.docket.dimensions if name in values},
            "first_divergence": values.get("first_divergence"),
            "note": label.note or "",
        }
