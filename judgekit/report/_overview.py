"""What every kind of report says first: who passed, any veto, and how far to trust the judge."""

from functools import cached_property

from judgekit.agreement import trust
from judgekit.report import _words as say
from judgekit.schema import Calibration, InputError, count, shorten
from judgekit.store import StoredRun, outdated_note, reviewed_decisions


class Overview:
    """A finished run, with the calibration and the reviews that it has today."""

    def __init__(self, run: StoredRun, calibration: Calibration | None = None) -> None:
        self.run = run
        self.summary = run.summary
        self.calibration = calibration or run.calibration
        self.trust = trust(run.manifest, self.calibration)
        self.judged_little = say.judged_little(self.summary)
        self.notes = list(self.summary.notes)
        self.reviewed = self._reviewed()

    @property
    def name(self) -> str:
        return self.run.path.resolve().name if self.run.path else "Run"

    @property
    def mostly_decided(self) -> bool:
        return say.mostly_decided(self.summary)

    @property
    def caution(self) -> str:
        return say.caution(self.summary)

    @property
    def safety_gap(self) -> str | None:
        return say.safety_gap(self.summary)

    def veto(self, trace_id: str) -> str:
        return next(finding.message for finding in self.run[trace_id].findings if finding.veto)

    @property
    def disputed(self) -> dict[str, list[str]]:
        """How the labels differ, by trace. Another run's calibration says nothing of these."""
        made = self.calibration
        if made is None or made.run_created_at != self.run.manifest.created_at:
            return {}
        return {dispute.trace_id: dispute.differences for dispute in made.disputes}

    @property
    def correction(self) -> str | None:
        """The pass rate, or else the outcome's, as the labels suggest that it really is."""
        for field, name in (("passed", "Corrected"), ("outcome_passed", "Outcome rate corrected")):
            if rate := self.trust.corrected_rates.get(field):
                return f"{name} for the judge's errors: {say.rate(rate)}."
        return None

    @property
    def with_rules(self) -> str | None:
        """Trust rests on the model's own decisions, but the run's figures on the combined ones."""
        made, name = self.calibration, self.trust.field
        if made is None or name is None or self.trust.status != "calibrated":
            return None
        combined = made.fields[name]
        if made.judge_fields.get(name, combined).kappa == combined.kappa:
            return None
        figure = combined.figure_beside(made.mark)
        return f"That is the model alone. With the rules, kappa is {figure}."

    @cached_property
    def review(self) -> str | None:
        """What people made of the judge's decisions."""
        if not self.reviewed:
            return None
        pairs = [(self.run[key].passed, passed) for key, passed in self.reviewed.items()]
        reviewed = f"People reviewed {count(len(pairs), 'trace')}"
        if not (changed := sum(judged != final for judged, final in pairs)):
            return f"{reviewed} and changed no decision."
        passes = self.summary.passed + sum(final - bool(judged) for judged, final in pairs)
        return (
            f"{reviewed} and changed {count(changed, 'decision')}, which leaves {passes:,} "
            "passed. All other figures are the judge's."
        )

    @property
    def second_opinion(self) -> str | None:
        """Opposite decisions are told apart from the milder differences, which are far commoner."""
        check = self.summary.crosscheck
        if not check or not check.compared:
            return None
        line = (
            f"A second judge, {check.b}, differs in a decision or a score on "
            f"{len(check.disagreements):,} of {count(check.compared, 'trace')}"
        )
        if (field := check.fields.get("passed")) and field.agreement is not None:
            line += f", and on pass or fail in {round(field.n * (1 - field.agreement)):,}"
        return f"{line}."

    @property
    def repeats(self) -> str | None:
        if not (spread := self.summary.repeat_spread):
            return None
        return (
            f"Over {self.run.manifest.repeats} repeats, a trace's score spreads by "
            f"{say.mean(spread)} points on average."
        )

    @property
    def shortfalls(self) -> list[str]:
        """All that could not be judged, and what to do about it."""
        summary = self.summary
        causes = ("Unjudged", summary.errors), ("Not checked", summary.unchecked)
        lines = [
            f"{title}, {count(n, 'trace')}: {shorten(cause, 400)}"
            for title, counts in causes
            for cause, n in list(counts.items())[:5]
        ]
        if unreadable := sum(notice.unreadable for notice in summary.notices):
            lines.append(f"Unreadable or incomplete: {count(unreadable, 'record')}.")
        return lines + summary.gaps

    def _reviewed(self) -> dict[str, bool]:
        try:
            if self.run.path and (note := outdated_note(self.run.path)):
                self.notes.append(note)
            return reviewed_decisions(self.run.path, self.run.results) if self.run.path else {}
        except InputError as error:  # a slip in a sheet must not cost a run its report
            self.notes.append(f"People's decisions are not shown. {error}")
            return {}
