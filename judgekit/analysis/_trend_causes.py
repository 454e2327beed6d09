"""The problems of several runs, matched only where the runs mean the same by them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from judgekit.analysis._problems import OTHER, ProblemRanking
from judgekit.analysis._summary import rate_of
from judgekit.schema import Cause, GroupCause, ProblemCluster, some
from judgekit.store import StoredRun

MOST_CAUSES = 8


class CauseIndex:
    """Numbers the problems. Runs are added oldest first."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._numbers: dict[object, int] = {}
        self._by_id: dict[str, int] = {}
        self._by_rule: set[int] = set()
        self._vetoes: set[int] = set()
        self._sought: list[set[int] | None] = []
        """For each run, the causes that it looked for, or `None` if it had no failure."""
        self._without_causes: set[int] = set()
        self._named_anew: list[str] = []

    def add(self, run: StoredRun, name: str) -> dict[str, int]:
        """The problem of each failed trace, by id."""
        problems = _problems(run)
        search = run.summary.causes if run.finished else None
        causes: dict[str, int] = {}
        if search and search.status == "done":
            if search.causes and not search.given and self._is_new_list(search.causes):
                self._named_anew.append(name)
            for at, cause in enumerate(search.causes):
                # A cause that the run was given keeps its id, however the user has reworded it.
                if at >= search.given or cause.id not in self._by_id:
                    key = cause.id, cause.definition
                    self._by_id[cause.id] = self._number(key, cause.name, name)
                causes[cause.id] = self._by_id[cause.id]
        if any(problem.cause for problem in problems):
            causes[OTHER.id] = self._number(frozenset(causes.values()), OTHER.name, name)
        else:
            self._without_causes.add(len(self._sought))
        by_trace, sought = dict[str, int](), set(causes.values())
        for problem in problems:
            if problem.cause in causes:
                number = causes[problem.cause]
            else:
                number = self._number(problem.title, problem.title, name)
                (self._vetoes if problem.priority == "urgent" else self._by_rule).add(number)
            by_trace |= dict.fromkeys(problem.trace_ids, number)
            sought.add(number)
        self._sought.append(sought if problems else None)
        return by_trace

    def rates(
        self, traces: Iterable[tuple[int, str, int | None]], always: Sequence[int], safe: set[int]
    ) -> list[GroupCause]:
        """From the run, task and problem of a group's traces. `safe` runs had a safety rule."""
        tasks: dict[int, Counter[str]] = defaultdict(Counter)
        hits: dict[int, Counter[str]] = defaultdict(Counter)
        for run, task, problem in traces:
            tasks[run][task] += 1
            if problem is not None:
                hits[problem][task] += 1
        frequent = sorted(hits, key=lambda problem: (-hits[problem].total(), problem))
        rates = []
        for problem in dict.fromkeys([*frequent[:MOST_CAUSES], *always]):
            among, own = Counter[str](), hits[problem]
            for run in tasks:
                if self._looked_for(run, problem, run in safe):
                    among.update(tasks[run])
            if among:
                rate = rate_of([(own.get(task, 0), n) for task, n in among.items()])
                rates.append(GroupCause(name=self.names[problem], traces=own.total(), rate=rate))
        return sorted(rates, key=lambda cause: -cause.traces)

    def notes(self) -> list[str]:
        if not self._named_anew:
            return []
        return [
            "Causes that runs named separately are not the same causes, so each is counted only "
            f"in the runs that looked for it. These named their own: {some(self._named_anew)}. "
            "Give every run one list with --causes RUN/causes.yaml."
        ]

    def _is_new_list(self, causes: list[Cause]) -> bool:
        return bool(self._by_id) and any((c.id, c.definition) not in self._numbers for c in causes)

    def _looked_for(self, run: int, problem: int, has_safety_rule: bool) -> bool:
        sought = self._sought[run]
        if sought and problem in sought:
            return True
        if problem in self._vetoes:
            return has_safety_rule
        return sought is None or (problem in self._by_rule and run in self._without_causes)

    def _number(self, key: object, title: str, run: str) -> int:
        if key not in self._numbers:
            self._numbers[key] = len(self.names)
            self.names.append(f"{title} (in {run})" if title in self.names else title)
        return self._numbers[key]


def _problems(run: StoredRun) -> list[ProblemCluster]:
    """A summary of release 1.0.0 does not list its problems' traces."""
    if run.finished and all(problem.trace_ids for problem in run.summary.problems):
        return run.summary.problems
    ranking, traces = ProblemRanking(), 0
    for result in run.skim():
        ranking.add(result)
        traces += 1
    return ranking.ranked(traces)
