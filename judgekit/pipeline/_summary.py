"""A run's summary: its figures, and all that a reader must know beside them."""

from collections.abc import Mapping

from judgekit.agreement import crosscheck, probe_note, trust
from judgekit.analysis import AdviceTotals, ProblemRanking, ResultTotals
from judgekit.llm import RunContext
from judgekit.pipeline._causes import CauseStage
from judgekit.pipeline._inputs import Inputs
from judgekit.pipeline._judging import NOT_COMPARED, Judging
from judgekit.schema import Calibration, Manifest, Probe, ProblemCluster, Result, Summary, count


class SummaryBuilder:
    def __init__(self, judging: Judging, inputs: Inputs, causes: CauseStage) -> None:
        self._causes = causes
        self._judging = judging
        self._inputs = inputs
        self._totals = ResultTotals(judging.judge.name, judging.grading.rubric)
        self._judged_twice: dict[str, tuple[Result, Result]] = {}
        self._skipped = 0
        self._failed: list[str] = []
        self._advice = AdviceTotals()

    def add(self, result: Result) -> None:
        self._totals.add(result)
        self._advice.add(result)
        if result.passed is False:
            self._failed.append(result.trace_id)
        self._skipped += result.judge != self._judging.judge.name
        if (second := result.second_opinion) is not None:
            self._judged_twice[result.trace_id] = result.model_copy(update=NOT_COMPARED), second

    def summary(
        self,
        run: RunContext,
        manifest: Manifest,
        calibration: Calibration | None,
        probe: Probe | None,
        results: Mapping[str, Result],
    ) -> Summary:
        summary = self._totals.summary()
        pairs = [pair for _, pair in sorted(self._judged_twice.items())]
        note = None if probe is None else probe_note(manifest, probe)
        return summary.model_copy(
            update={
                "crosscheck": crosscheck(*zip(*pairs, strict=True)) if pairs else None,
                "trust": trust(manifest, calibration).model_copy(update={"probe": note}),
                "sample": self._inputs.sample(),
                "spend": run.spend,
                "notes": sorted(run.notes) + self._notes(manifest) + self._causes.notes,
                "notices": self._inputs.notices(),
                "has_safety_rule": bool(self._inputs.safety_rules),
                "safety_rules": sorted(self._inputs.safety_rules),
                "gaps": _gaps(summary, self._inputs, manifest.rubric.name == "coding"),
                "problems": self._by_cause(results, summary.traces) or summary.problems,
                "causes": self._causes.search,
                "advice": self._advice.ranked(),
            }
        )

    def _by_cause(self, results: Mapping[str, Result], traces: int) -> list[ProblemCluster]:
        ranking = ProblemRanking(self._causes.by_trace)
        for trace_id in self._failed if self._causes.by_trace else ():
            ranking.add(results[trace_id])
        return ranking.ranked(traces)

    def _notes(self, manifest: Manifest) -> list[str]:
        notes = []
        if self._skipped:
            notes.append(
                f"The model was not asked about {count(self._skipped, 'trace')} that rules had "
                "failed. The scores and the process rate are those of the others."
            )
        if self._judging.second_judge and not self._judged_twice:
            notes.append("No trace fell in the second judge's share. Raise --cross-check.")
        if manifest.second_judge == manifest.judge | {"cross_check": self._judging.cross_check}:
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


def _gaps(summary: Summary, inputs: Inputs, is_coding: bool) -> list[str]:
    """What could not be judged, each with the step that would allow it."""
    gaps = []
    if summary.by_rules and not inputs.has_answer_key and is_coding:
        gaps.append(
            "Rules cannot tell whether a change to code is right, so no trace can pass, and a "
            "score of 5 only means that they found nothing."
        )
    elif summary.by_rules and not inputs.has_answer_key:
        gaps.append(
            "No case says what the outcome should be, so no trace can pass. Give --cases with "
            "the traces' task_id and expected_actions, expected_state, expected_answer or must_say."
        )
    if summary.by_rules:
        gaps.append(
            "No model read the traces, and rules cannot see a misread result, an invented fact "
            "or a broken policy. Add --judge MODEL."
        )
    if summary.by_rules and any(" was not decided: " in cause for cause in summary.unchecked):
        gaps.append(
            "Rules decide only the answers that are certain. A model settles the others "
            "(--judge MODEL), or you do (judgekit review RUN)."
        )
    if not inputs.safety_rules:
        gaps.append(
            "No safety rule is declared, so nothing can be vetoed. "
            "`judgekit init TRACES` drafts a suite."
        )
    if inputs.guesses_read_only:
        gaps.append(
            "Which tools change state was guessed from their names. "
            "List the others under tools.read_only in the suite."
        )
    return gaps
