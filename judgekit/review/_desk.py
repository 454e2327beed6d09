"""What the page may ask for one rater, apart from how it travels."""

import re
import shlex
from typing import Annotated

from pydantic import Field, StrictBool

from judgekit.review._docket import Docket
from judgekit.review._views import View, trace_view, verdict_view
from judgekit.schema import InputError, Label, LabelValue, Model

_LONGEST_NOTE = 10_000


class Form(Model):
    passed: StrictBool
    scores: dict[str, Annotated[float, Field(ge=0, le=5, strict=True)]] = Field(default={})
    first_divergence: Annotated[int, Field(strict=True)] | None = None
    note: str = Field(default="", max_length=_LONGEST_NOTE)


class Desk:
    def __init__(self, docket: Docket, rater: str) -> None:
        self.docket, self._rater = docket, rater

    def overview(self) -> View:
        docket = self.docket
        return {
            "run": docket.folder.resolve().name,
            "file": str(docket.file.path),
            "argument": shlex.quote(str(docket.folder)),
            "mode": docket.mode,
            "rater": self._rater,
            "ids": docket.ids,
            "dimensions": [
                {"name": name, "description": each.description, **each.examples.model_dump()}
                for name, each in docket.dimensions.items()
            ],
            **self._progress(),
        }

    def trace(self, trace_id: str) -> View:
        label = self.docket.label(trace_id, self._rater)
        return {
            "trace": trace_view(*self.docket.open(trace_id)),
            "form": label and self._form(label),
            "seen": self.docket.has_seen(trace_id, self._rater),
        }

    def save(self, trace_id: str, form: Form) -> View:
        trace, _ = self.docket.open(trace_id)
        if unknown := form.scores.keys() - self.docket.dimensions.keys():
            raise InputError(f'the rubric has no dimension "{min(unknown)}".')
        if form.first_divergence is not None and not trace.step(form.first_divergence):
            raise InputError(f"the trace has no step {form.first_divergence}.")
        values: dict[str, LabelValue] = {"passed": form.passed, **form.scores}
        if form.first_divergence:
            values["first_divergence"] = form.first_divergence
        if earlier := self.docket.label(trace_id, self._rater):
            values |= self._beyond_the_form(earlier, form)
        label = Label(
            trace_id=trace_id,
            task_id=trace.task_id,
            rater=self._rater,
            values=values,
            note=re.sub(r"[\x00-\x08\x0b-\x1f]", "", form.note).strip() or None,
            selection=self.docket.mode,
        )
        self.docket.save([label])
        return self._progress()

    def verdict(self, trace_id: str) -> View | None:
        if not self.docket.reveal(trace_id, self._rater):
            return None
        return verdict_view(self.docket.open(trace_id)[1])

    def _progress(self) -> View:
        done = self.docket.done(self._rater)
        gaps = set(self.docket.gaps()) if self.docket.mode == "sample" else set()
        return {
            "done": [trace_id in done for trace_id in self.docket.ids],
            "gaps": [n for n, trace_id in enumerate(self.docket.ids) if trace_id in gaps],
        }

    def _form(self, label: Label) -> View:
        values, step = label.values, label.values.get("first_divergence")
        return {
            "passed": values.get("passed"),
            "scores": {name: values[name] for name in self.docket.dimensions if name in values},
            "first_divergence": step if isinstance(step, int) else None,
            "note": label.note or "",
        }

    def _beyond_the_form(self, earlier: Label, form: Form) -> dict[str, LabelValue]:
        """Fields that came from a sheet stay, unless the decision that they went with changes."""
        if earlier.values.get("passed", form.passed) != form.passed:
            return {}
        on_form = {"passed", "first_divergence", *self.docket.dimensions}
        return {name: value for name, value in earlier.values.items() if name not in on_form}
