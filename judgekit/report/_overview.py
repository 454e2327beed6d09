"""What every report of a run holds: the main answers, and the worst traces."""

from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property

from judgekit.agreement import run_trust
from judgekit.analysis import main_fault, slices
from judgekit.report import _wording as wording
from judgekit.report._reviews import read_reviews
from judgekit.schema import Calibration, Finding, ProblemCluster, Result, Slice, count, shorten
from judgekit.store import StoredRun

_VETOED, _FAILED, _DISPUTED, _UNDECIDED, _PASSED = range(5)
_Rank = tuple[int, float, int, str]


class Problems:
    """Finds the problem of the summary in which a failed trace counts."""

    def __init__(self, run: StoredRun) -> None:
        self._run = run

    def of(self, result: Result) -> ProblemCluster | None:
        if self._by_trace or not (fault := main_fault(result)):
            return self._by_trace.get(result.trace_id)
        return self._by_fault.get(fault.key)

    @cached_property
    def _problems(self) -> list[ProblemCluster]:
        return self._run.summary.problems if self._run.finished else []

    @cached_property
    def _by_trace(self) -> dict[str, ProblemCluster]:
        return {trace_id: each for each in self._problems for trace_id in each.trace_ids}

    @cached_property
    def _by_fault(self) -> dict[object, ProblemCluster]:
        """For a summary of release 1.0.0, which has no `trace_ids`."""
        return {
            fault.key: each
            for each in self._problems
            if (fault := main_fault(self._run[each.example_trace]))
        }


class Overview:
    """A finished run, with its current calibration and reviews."""

    def __init__(
        self, run: StoredRun, calibration: Calibration | None = None, by: str | Sequence[str] = ()
    ) -> None:
        self.run = run
        self.by = by
        self.summary = run.summary
        self.calibration = calibration or run.calibration
        self.trust = run_trust(run, self.calibration)
        self.judged_little = wording.judged_little(self.summary)
        self.reviews = read_reviews(run)
        self.notes = [*self.summary.notes, *filter(None, [self.reviews.warning])]
        self.problem_of = Problems(run).of

    @property
    def name(self) -> str:
        name = self.run.path.resolve().name if self.run.path else ""
        # A folder's name can be any bytes, which are not always text.
        return name if name and "".join(name.split()).isprintable() else "Run"

    @cached_property
    def slices(self) -> list[Slice]:
        found = slices(self.run, self.by)
        return found if self.by or any(each.rate for each in found) else []

    @property
    def slice_rate(self) -> str:
        return "pass rate" if self.summary.pass_rate else "process rate"

    def veto(self, trace_id: str) -> Finding:
        return next(finding for finding in self.run[trace_id].findings if finding.veto)

    @cached_property
    def disputed(self) -> dict[str, list[str]]:
        """How the labels differ, by trace. Empty if the calibration is of another run."""
        calibration = self.calibration
        if calibration is None or calibration.run_created_at != self.run.manifest.created_at:
            return {}
        stored_by_1_0 = {each.trace_id: each.differences for each in calibration.disputes}
        return calibration.differences or stored_by_1_0

    @cached_property
    def wrong(self) -> set[str]:
        """The traces whose decision is the opposite of the labels', or of the review's."""
        labelled = self.calibration.wrong_decisions if self.calibration and self.disputed else []
        decisions = self.reviews.decisions.items()
        return {
            *labelled,
            *(key for key, passed in decisions if self.run[key].passed is (not passed)),
        }

    @cached_property
    def contested(self) -> set[str]:
        """The traces on which people differ from the judge, or from each other."""
        decisions = self.reviews.decisions.items()
        changed = (key for key, passed in decisions if self.run[key].passed != passed)
        return {*self.disputed, *changed, *self.reviews.ties}

    @cached_property
    def waiting(self) -> int:
        """How many traces a person still has to decide."""
        reviewed = [self.run[key] for key in (*self.reviews.decisions, *self.reviews.ties)]
        change = sum(self.reviews.is_waiting(each) - each.needs_review for each in reviewed)
        return self.summary.needs_review + change

    @property
    def correction(self) -> str | None:
        """The pass rate, or else the outcome rate, corrected by the labels."""
        for field, name in (("passed", "Corrected"), ("outcome_passed", "Outcome rate corrected")):
            if rate := self.trust.corrected_rates.get(field):
                return f"{name} for the judge's errors: {wording.rate(rate)}."
        return None

    @property
    def with_rules(self) -> str | None:
        """The kappa of model and rules combined, if it differs from the model's own."""
        calibration, name = self.calibration, self.trust.field
        if calibration is None or name is None or self.trust.status != "calibrated":
            return None
        combined = calibration.fields[name]
        if calibration.judge_fields.get(name, combined).kappa == combined.kappa:
            return None
        figure = combined.figure_beside(calibration.mark)
        return f"That is the model alone. With the rules, kappa is {figure}."

    @cached_property
    def review(self) -> str | None:
        """How many of the judge's decisions people changed."""
        if not self.reviews.decisions:
            return None
        pairs = [(self.run[key].passed, passed) for key, passed in self.reviews.decisions.items()]
        reviewed = f"People reviewed {count(len(pairs), 'trace')}"
        if not (changed := sum(judged != final for judged, final in pairs)):
            return f"{reviewed} and changed no decision."
        passes = self.summary.passed + sum(final - bool(judged) for judged, final in pairs)
        return (
            f"{reviewed} and changed {count(changed, 'decision')}, which leaves {passes:,} "
            "passed. All other figures are the judge's."
        )

    @property
    def ties(self) -> str | None:
        if not (ties := self.reviews.ties):
            return None
        return f"Raters are tied on {count(len(ties), 'trace')}, which takes one more rater."

    @property
    def second_opinion(self) -> str | None:
        """Opposite decisions are counted separately, as smaller differences are far more common."""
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
            f"{wording.mean(spread)} points on average."
        )

    @property
    def gaps(self) -> list[str]:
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


def worst(
    results: Iterable[Result],
    most: int,
    examples: Collection[str] = (),
    disputed: Collection[str] = (),
    problem_of: Callable[[Result], ProblemCluster | None] = lambda result: None,
) -> list[str]:
    """The ids of at most `most` traces, the worst first, from one pass over the results.

    The `examples` and the vetoes are taken first. Then the worst trace of each problem is taken in
    turn, so that a common problem does not hide the others. Undisputed passes come last.
    """
    by_problem: dict[object, list[_Rank]] = defaultdict(list)
    pinned = []
    for position, result in enumerate(results):
        tier = _tier(result, result.trace_id in disputed)
        rank = tier, 5 if result.score is None else result.score, position, result.trace_id
        if result.trace_id in examples:
            pinned.append(rank)
        else:
            problem = problem_of(result)
            ranks = by_problem[tier, problem and problem.example_trace]
            insort(ranks, rank)
            del ranks[most:]
    in_turn = sorted(
        (rank[0] == _PASSED, rank[0] != _VETOED, turn, rank)
        for ranks in by_problem.values()
        for turn, rank in enumerate(ranks)
    )
    chosen = [*sorted(pinned), *(rank for *_, rank in in_turn)][:most]
    return [trace_id for *_, trace_id in sorted(chosen)]


def _tier(result: Result, disputed: bool) -> int:
    if result.passed is False:
        return _VETOED if result.vetoed else _FAILED
    if disputed or result.needs_review or result.disagreements:
        return _DISPUTED
    return _PASSED if result.passed else _UNDECIDED
