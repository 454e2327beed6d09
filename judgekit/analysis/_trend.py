"""The figures of each group of a trend, and the marks for what changed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time
from functools import partial
from typing import Any

from judgekit.analysis._problems import cluster_of
from judgekit.analysis._summary import RATES, figures_of, mean_of, rate_of
from judgekit.analysis._trend_causes import MOST_CAUSES, CauseIndex
from judgekit.analysis._trend_groups import OTHERS, grouping, is_named
from judgekit.analysis._trend_marks import Judges, change_marks, difference_marks
from judgekit.analysis._trend_table import Row, TrendTable
from judgekit.schema import (
    Estimate,
    Group,
    InputError,
    Result,
    TrendFigures,
    Trust,
    all_fields,
    count,
    field_values,
    fingerprint,
    some,
)
from judgekit.store import StoredRun, has_generated_id

_RATES = (*RATES, "undecided_rate", "veto_rate")
_AMOUNTS = ("cost", "tokens", "duration_seconds")
_COST_KEYS = ("cost", "cost_usd", "total_cost", "total_cost_usd", "model_stats.instance_cost")
_MOST_VALUES = 30


@dataclass
class TrendRun:
    """What a trend keeps of a run."""

    name: str
    has_safety_rule: bool
    latest: dict[str, datetime] = field(default_factory=dict)
    """By group, when its latest trace started."""
    trust: dict[str, Trust] = field(default_factory=dict)
    """By group. The caller fills it in."""
    groups: set[str] = field(default_factory=set)


class TrendBuilder:
    """Takes runs one at a time, oldest first."""

    def __init__(self, by: str, timezone: str, dimensions: Sequence[str]) -> None:
        self._grouping = grouping(by, timezone)
        self._dimensions = dimensions
        scores = [f"scores.{name}" for name in dimensions]
        self._table = TrendTable([*_RATES, "score", *scores, *_AMOUNTS])
        self._causes, self._judges = CauseIndex(), Judges()
        self._runs: list[TrendRun] = []
        self._unfinished: list[str] = []
        self._incomplete: list[str] = []
        self._samples: list[str] = []
        self._results = 0

    def close(self) -> None:
        self._table.close()

    def add(self, run: StoredRun, name: str) -> TrendRun:
        summary = run.summary if run.finished else None
        kept = TrendRun(name, bool(summary and (summary.has_safety_rule or summary.vetoed)))
        self._unfinished += [name] * (summary is None)
        self._incomplete += [name] * bool(summary and not summary.complete)
        self._samples += [name] * bool(summary and summary.sample)
        self._judges.add(run.manifest)
        self._table.add(self._rows(run, kept, self._causes.add(run, name)))
        self._runs.append(kept)
        return kept

    def _rows(self, run: StoredRun, kept: TrendRun, problems: dict[str, int]) -> Iterator[Row]:
        for result in run.skim():
            self._results += 1
            groups = self._grouping.groups_of(result, kept.name)
            kept.groups.update(groups)
            if start := result.started_at:
                kept.latest |= {it: max(start, kept.latest.get(it, start)) for it in groups}
            is_by_run = self._grouping.by == "run"
            yield Row(
                str(self._results) if is_by_run else _identity(result, run),
                len(self._runs),
                cluster_of(result),
                result.passed,
                result.status == "ok",
                problems.get(result.trace_id),
                groups,
                _figures(result, kept.has_safety_rule),
            )

    def figures(self) -> TrendFigures:
        table, by = self._table, self._grouping
        if not self._results:
            raise InputError("the runs hold no result yet.")
        table.keep_latest()
        names = self._names()
        marks = [] if by.is_ordered else [*difference_marks(table, self._judges.is_one)]
        names = names if by.is_ordered else self._merge_rare(names, {name for name, _ in marks})
        frequent, traces = table.problems()[:MOST_CAUSES], table.traces()
        groups, runs = {}, {}
        for name in names:
            groups[name], runs[name] = self._group(name, frequent)
        series = [groups[name] for name in names if is_named(name) and groups[name].traces]
        is_same_judge = partial(self._judges.are_one, runs)
        if by.is_ordered:
            marks = [*change_marks(table, series, is_same_judge), *self._judges.marks(series, runs)]
        for name, mark in marks:
            groups[name].marks.append(mark)
        return TrendFigures(
            by=by.by,
            ordered=by.is_ordered,
            timezone=by.timezone,
            runs=[run.name for run in self._runs],
            traces=traces,
            duplicates=self._results - traces,
            complete=not self._unfinished and not self._incomplete,
            groups=list(groups.values()),
            causes=[self._causes.names[problem] for problem in frequent],
            notes=[*self._notes(traces, [*groups.values()], is_same_judge(names))],
        )

    def _names(self) -> list[str]:
        """The groups in order."""
        sizes, times = self._table.sizes(), dict[str, datetime]()
        for run in self._runs:
            times |= {name: max(at, times.get(name, at)) for name, at in run.latest.items()}
        if self._grouping.by == "run":
            sizes = {run.name: sizes.get(run.name, 0) for run in self._runs}
        return self._grouping.in_order(sizes, times)

    def _merge_rare(self, names: list[str], marked: set[str]) -> list[str]:
        """Of a field with very many values, the rarest become one group, unless they differ."""
        sizes = self._table.sizes()
        by_size = sorted(filter(is_named, names), key=lambda name: -sizes[name])
        if not (rare := set(by_size[_MOST_VALUES:]) - marked):
            return names
        self._table.merge(rare, OTHERS)
        self._grouping.notes.append(f"{OTHERS} holds the {count(len(rare), 'rarest value')}.")
        return [*(name for name in names if name not in rare), OTHERS]

    def _group(self, name: str, frequent: list[int]) -> tuple[Group, list[int]]:
        """The group, and the runs that its traces come from."""
        counts: Counter[tuple[int, bool | None, bool]] = Counter()

        def checked() -> Iterator[tuple[int, str, int | None]]:
            for run, task, passed, judged, problem in self._table.decisions(name):
                counts[run, passed, judged] += 1
                if judged or passed is not None:
                    yield run, task, problem

        safe = {at for at, run in enumerate(self._runs) if run.has_safety_rule}
        causes = self._causes.rates(checked(), frequent, safe)
        runs = sorted({run for run, _, _ in counts})
        figures: dict[str, Any] = {it: self._estimate(it, name) for it in self._table.figures}
        scores = {it: figures.pop(f"scores.{it}") for it in self._dimensions}
        vetoes = figures["veto_rate"]
        trusts = filter(None, (self._runs[run].trust.get(name) for run in reversed(runs)))
        group = Group(
            name=name,
            traces=counts.total(),
            passed=sum(n for (_, passed, _), n in counts.items() if passed),
            failed=sum(n for (_, passed, _), n in counts.items() if passed == 0),
            undecided=sum(n for (_, passed, _), n in counts.items() if passed is None),
            unjudged=sum(n for (_, _, judged), n in counts.items() if not judged),
            scores=scores,
            vetoed=vetoes and round(vetoes.estimate * vetoes.n),
            safety_unchecked=counts.total() - (vetoes.n if vetoes else 0),
            causes=causes,
            judges=self._judges.names(runs),
            trust=min(trusts, key=lambda it: (it.status != "stale", it.acceptable), default=None),
            **figures,
        )
        return group, runs

    def _estimate(self, figure: str, group: str) -> Estimate | None:
        if not (clusters := self._table.clusters(figure, [group])):
            return None
        if figure in _RATES:
            return rate_of(clusters)
        return mean_of(clusters, float("inf") if figure in _AMOUNTS else 5)

    def _notes(self, traces: int, groups: list[Group], is_one_judge: bool) -> Iterator[str]:
        if self._unfinished:
            yield f"Unfinished runs count as far as they got: {some(self._unfinished)}."
        if self._incomplete:
            yield f"These runs could not read or judge some traces: {some(self._incomplete)}."
        if self._samples:
            yield f"These runs are samples, and no other trace is counted: {some(self._samples)}."
        if repeats := self._results - traces:
            yield (
                f"A trace that is in several runs counts once, as the latest run judged it. That "
                f"leaves out {count(repeats, 'result')}."
            )
        if sum(group.traces for group in groups) > traces:
            yield "A trace with several values counts in the group of each."
        if not is_one_judge and not self._grouping.is_ordered:
            yield "The runs do not share one judge, which may explain a difference."
        yield from self._grouping.notes
        yield from self._causes.notes()


def _identity(result: Result, run: StoredRun) -> str:
    """An id alone is not enough: each night's run of a fixed task set may use the same ids."""
    start = result.started_at
    known = [result.trace_id, start and start.timestamp()]
    known += [*field_values(result, "version"), *field_values(result, "model")]
    is_timed = start and start.time() != time.min  # a date alone tells no two runs apart
    if is_timed and not has_generated_id(result, run, in_doubt=True):
        return str(known)
    content = run.content_hashes.get(result.trace_id, str(run.manifest.created_at))
    return fingerprint([known, content, all_fields(result)])


def _figures(result: Result, has_safety_rule: bool) -> dict[str, float | None]:
    is_checked = has_safety_rule and not result.safety_unchecked
    return {
        **figures_of(result),
        "undecided_rate": result.passed is None,
        "veto_rate": 1 if result.vetoed else 0 if is_checked else None,
        "cost": _cost(result),
        "tokens": result.metrics.get("tokens"),
        "duration_seconds": result.metrics.get("duration_seconds"),
    }


def _cost(result: Result) -> float | None:
    for key in _COST_KEYS:
        if key in result.metadata:
            try:
                cost = float(str(result.metadata[key]).removeprefix("$"))
            except ValueError:
                continue
            if 0 <= cost < float("inf"):
                return cost
    return None
