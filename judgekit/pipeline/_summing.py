"""A run's summary: its figures, and all that a reader must know beside them."""

from judgekit.agreement import crosscheck, trust
from judgekit.analysis import Tally
from judgekit.llm import Ledger
from judgekit.pipeline._examiner import Examiner, slim
from judgekit.pipeline._gaps import gaps_of
from judgekit.pipeline._intake import Intake
from judgekit.schema import Calibration, Manifest, Result, Summary, count


class Summing:
    def __init__(self, examiner: Examiner, intake: Intake) -> None:
        self._examiner = examiner
        self._intake = intake
        self._tally = Tally(examiner.judge.name, examiner.briefer.rubric)
        self._judged_twice: dict[str, tuple[Result, Result]] = {}
        self._skipped = 0

    def add(self, result: Result) -> None:
        self._tally.add(result)
        self._skipped += result.judge != self._examiner.judge.name
        if (second := result.second_opinion) is not None:
            self._judged_twice[result.trace_id] = slim(result), second

    def summary(
        self, ledger: Ledger, manifest: Manifest, calibration: Calibration | None
    ) -> Summary:
        summary = self._tally.summary()
        pairs = [pair for _, pair in sorted(self._judged_twice.items())]
        return summary.model_copy(
            update={
                "crosscheck": crosscheck(*zip(*pairs, strict=True)) if pairs else None,
                "trust": trust(manifest, calibration),
                "spend": ledger.spend,
                "notes": sorted(ledger.notes) + self._notes(manifest),
                "notices": self._intake.notices(),
                "has_safety_rule": self._intake.has_safety_rule,
                "gaps": gaps_of(summary, self._intake),
            }
        )

    def _notes(self, manifest: Manifest) -> list[str]:
        notes = []
        if self._skipped:
            notes.append(
                f"The model was not asked about {count(self._skipped, 'trace')} that rules had "
                "failed. The scores and the process rate are those of the others."
            )
        if self._examiner.second_judge and not self._judged_twice:
            notes.append("No trace fell in the second judge's share. Raise --cross-check.")
        if manifest.second_judge == manifest.judge | {"cross_check": self._examiner.cross_check}:
            notes.append(
                "The second judge is the same as the first, so their agreement says nothing. "
                "Name another model, or use --repeats."
            )
        seconds = [second for _, second in self._judged_twice.values()]
        if errors := sorted(second.error for second in seconds if second.error):
            notes.append(
                f"The second judge gave no verdict on {count(len(errors), 'trace')}. {errors[0]}"
            )
        return notes
