"""Mutation testing for judges: judge the user's traces, then copies with a known change each."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from judgekit.agreement import judge_identity
from judgekit.formats import load_traces
from judgekit.judges import BaseJudge, JudgeLike, LLMJudge, as_judge
from judgekit.pipeline import Run, batch_round, dry_run, evaluate, judge_for
from judgekit.report import write_probe_report
from judgekit.schema import (
    Brief,
    ChangedCopy,
    InputError,
    Notice,
    Probe,
    Result,
    Spend,
    Trace,
    count,
    require_at_least,
    require_one_of,
)
from judgekit.store import (
    PROBE,
    REPORT,
    CasesLike,
    RubricLike,
    SuiteLike,
    earlier_probe,
    is_report_page,
    is_run_folder,
    load_suite,
    refuse_foreign,
    write_text,
)
from judgekit.tuning._copies import KINDS, POSITIONS, copies_of, kinds_for, sampled
from judgekit.tuning._faults import FAULTS, Source
from judgekit.tuning._harmless import HARMLESS
from judgekit.tuning._outcomes import View, conclusion, flips, outcome_of, rate, rates, view_of

DEFAULT_MARK, DEFAULT_SIZE = 0.8, 20
ORIGINALS, COPIES = "originals", "copies"
"""The two runs in a probe's folder."""
_COST_LIMIT = re.compile(r"cost limit of \$\S*\d")


def probe(
    traces: Any,
    *,
    judge: JudgeLike = None,
    suite: SuiteLike | None = None,
    cases: CasesLike | None = None,
    rubric: RubricLike | None = None,
    out: str | PathLike[str] | None = None,
    mark: float = DEFAULT_MARK,
    size: int = DEFAULT_SIZE,
    kinds: str | Sequence[str] = (),
    positions: str | Sequence[str] = (),
    seed: int = 0,
    **as_for_evaluate: Any,
) -> Probe:
    """Test a judge without labels: plant faults in traces that it passes, and count its catches.

    >>> import judgekit as jk
    >>> class Lenient:
    ...     name = "lenient"
    ...
    ...     def judge(self, brief):
    ...         return jk.Verdict(goal_met=True)
    >>> asked = {"role": "user", "content": "What is the capital of France?"}
    >>> probe([[asked, {"role": "assistant", "content": "Paris"}]], judge=Lenient()).caught.estimate
    0.0

    Args:
        traces: Whatever `load_traces` takes or gives.
        judge: A model's name, or any judge but the rules. By default, the suite's.
        suite: As for `evaluate`, like `cases` and `rubric`. The judge sees no rule's findings.
        out: A folder for `probe.json`, the report, and the runs of the originals and the copies.
        mark: The share of the faults that the judge must catch.
        size: The most traces to use.
        kinds: The kinds of fault and of harmless change. By default, all.
        positions: Plant each fault in each of these: `early`, `middle`, `late`. By default, in one.
        seed: Decides the sample and every change.
        **as_for_evaluate: `level`, `tags`, `overwrite`, `offline` and `max_cost`.
    """
    given = dict(locals())
    given |= given.pop("as_for_evaluate")
    for name in given:
        require_one_of("argument", name, Prober.__dataclass_fields__)
    return Prober(**given).run()


@dataclass
class Prober:
    """The arguments of `probe`, and the work that they ask for."""

    traces: Any
    _: KW_ONLY
    judge: JudgeLike
    suite: SuiteLike | None = None
    cases: CasesLike | None = None
    rubric: RubricLike | None = None
    out: str | PathLike[str] | None = None
    mark: float = DEFAULT_MARK
    size: int = DEFAULT_SIZE
    kinds: str | Sequence[str] = ()
    positions: str | Sequence[str] = ()
    seed: int = 0
    level: Literal["trace", "thread"] = "trace"
    tags: str | Sequence[str] = ()
    overwrite: bool = False
    offline: bool = False
    max_cost: float | None = None

    def __post_init__(self) -> None:
        if not 0 < self.mark <= 1:
            raise InputError(
                f"mark is {self.mark:g}. Give a share over 0 and up to 1, such as 0.8."
            )
        require_at_least(1, size=self.size)
        self._kinds = _chosen("kind", self.kinds, KINDS) or KINDS
        self._positions = _chosen("position", self.positions, POSITIONS)
        if FAULTS.keys().isdisjoint(self._kinds):
            raise InputError(f"a probe needs a kind of fault. Add one of: {', '.join(FAULTS)}.")
        self._suite = load_suite(self.suite)
        self._judge = as_judge(judge_for(self._suite, self.judge))
        if self._judge.by_rules:
            raise InputError("a probe tests a model, not the rules. Name one with --judge MODEL.")
        self._folder = None if self.out is None else Path(self.out).expanduser()
        self._originals, self._notices = self._sampled_traces()
        self._answers: Sequence[Path] | None = None
        self._requests: dict[str, int] = {}
        self._batch_notes: list[str] = []
        self._unknown_answers: list[set[str]] = []

    def estimate(self) -> tuple[Spend, list[Notice]]:
        """What it would spend if the judge passed every trace that the cache has no verdict on."""
        views: dict[str, View] = {}
        if self._judge.user_object is None:  # a user's own judge may spend even when offline
            views = self._views(evaluate(self._originals, offline=True, **self._arguments()))[0]
        guessed = {t.id: views.get(t.id, "unjudged") for t in self._originals}
        copies, _ = self._copies(
            {k: "passed" if v == "unjudged" else v for k, v in guessed.items()}
        )
        traces = [*self._originals, *(trace for _, trace in copies)]
        return dry_run(traces, **self._arguments([copy for copy, _ in copies])), self._notices

    def run(self, answers: Sequence[Path] | None = None) -> Probe:
        """With a list of `answers`, even an empty one, requests go to batch files."""
        self._answers = answers
        earlier = self._claim_folder()
        originals = self._judged(ORIGINALS, self._originals, [], self.max_cost)
        views, judges_goal = self._views(originals)
        runs = [originals]
        # The copies wait for all originals, so that a folder has one round of requests at a time.
        planned, skipped = self._copies({} if _is_pending(originals) else views)
        copies = []
        if planned:
            spent = originals.summary.spend.cost or 0
            left = None if self.max_cost is None else max(0, self.max_cost - spent)
            copies = [copy for copy, _ in planned]
            runs.append(self._judged(COPIES, [trace for _, trace in planned], copies, left))
            for number, (copy, trace) in enumerate(planned):
                result = runs[-1][copy.id]
                after = view_of(result, trace, judges_goal)
                outcome = outcome_of(copy, result, trace, views[copy.source], after)
                copies[number] = copy.model_copy(update={"outcome": outcome})
        measured = self._measured(runs, views, copies, skipped, earlier)
        if self._folder:
            write_text(self._folder / PROBE, measured.model_dump_json(indent=2))
            write_probe_report(measured, originals, runs[-1], self._folder / REPORT)
        return measured

    def _sampled_traces(self) -> tuple[list[Trace], list[Notice]]:
        """Redacted, each with its case. A secret that was changed first might not be recognised."""
        loaded = load_traces(self.traces)
        traces: Any = loaded
        if self.level == "trace" and not self.tags:  # only the sample has to be graded and held
            ids = sampled(loaded, self.size, self.seed)
            traces = [trace for trace in loaded if trace.id in ids] or loaded
        given: dict[str, Any] = {"cases": self.cases, "rubric": self.rubric, "tags": self.tags}
        graded = evaluate(traces, suite=self._suite, level=self.level, **given)
        ids = sampled(graded.traces.values(), self.size, self.seed)
        # A recorded final state would contradict a planted call, so no trace has one.
        # Nor has it an origin: the verdict on an altered copy must never be pushed.
        return [
            trace.model_copy(update={"case": graded[id].case, "final_state": None, "origins": []})
            for id, trace in graded.traces.items()
            if id in ids
        ], loaded.notices

    def _arguments(self, copies: Sequence[ChangedCopy] = ()) -> dict[str, Any]:
        judge = as_judge(_ModelAlone(self._judge, {copy.id: copy.source for copy in copies}))
        judge.user_object = self._judge.user_object  # so that a run has the judge's own identity
        return {"judge": judge, "suite": self._suite, "cases": [], "rubric": self.rubric}

    def _claim_folder(self) -> Probe | None:
        if self._folder is None:
            return None
        if is_run_folder(self._folder):
            raise InputError("it holds a run. Name another --out for the probe.", self._folder)
        if not self.overwrite:
            refuse_foreign(self._folder / REPORT, is_report_page, "a report")
        earlier = earlier_probe(self._folder)
        return None if self.overwrite else earlier

    def _judged(
        self, name: str, traces: list[Trace], copies: list[ChangedCopy], max_cost: float | None
    ) -> Run:
        arguments = self._arguments(copies)
        arguments["overwrite"] = self.overwrite
        arguments |= {"offline": self.offline, "max_cost": max_cost}
        if self._folder is None or self._answers is None:
            return evaluate(traces, out=self._folder and self._folder / name, **arguments)
        done = batch_round(traces, self._answers, self._folder / name, **arguments)
        self._requests |= {str(path): requests for path, requests in done.requests.items()}
        self._batch_notes += done.failed
        self._batch_notes += [f"No line answers the request {id}." for id in done.missing]
        self._unknown_answers.append(set(done.unknown))
        return done.run

    def _views(self, run: Run) -> tuple[dict[str, View], bool]:
        """The model's decision on each original, and whether it judges the goal at all."""
        judges_goal = isinstance(self._judge.user_object or self._judge, LLMJudge) or any(
            result.verdict and result.verdict.goal_met is not None for result in run
        )
        return {t.id: view_of(run[t.id], t, judges_goal) for t in self._originals}, judges_goal

    def _copies(
        self, views: dict[str, View]
    ) -> tuple[list[tuple[ChangedCopy, Trace]], Counter[str]]:
        copies, skipped = [], Counter[str]()
        for trace in self._originals:
            if (view := views.get(trace.id)) in ("passed", "failed"):
                source = Source(trace, self._suite.tools, self._originals)
                for kind in kinds_for(view == "passed", self._kinds):
                    copies += (own := list(copies_of(source, kind, self.seed, self._positions)))
                    skipped[kind] += not own
        return copies, skipped

    def _measured(
        self,
        runs: list[Run],
        views: dict[str, View],
        copies: list[ChangedCopy],
        skipped: Counter[str],
        earlier: Probe | None,
    ) -> Probe:
        faults, kind = [copy for copy in copies if copy.steps], attrgetter("kind")
        results = [result for run in runs for result in run]
        errors = Counter(self._cause(result) for result in results if result.status != "ok")
        is_pending = any(map(_is_pending, runs))
        gap = self._gap(views, errors.total(), is_pending)
        status, why = conclusion(faults, self.mark, gap, is_pending)
        spend = sum((run.summary.spend for run in runs), Spend())
        paid = (earlier.paid if earlier else Spend()) + spend.model_copy(
            update={"cached_answers": 0}
        )
        answers = spend.requests + spend.cached_answers
        is_priced = paid.cost is not None and paid.requests and not is_pending
        unknown = set.intersection(*self._unknown_answers or [set[str]()])
        notes = [*self._batch_notes, *sorted(unknown), *(n for r in runs for n in r.summary.notes)]
        trust = runs[0].summary.trust
        return Probe(
            judge=self._judge.name,
            status=status,
            why=" ".join(filter(None, [why, flips(copies)])),
            mark=self.mark,
            caught=rate(faults, "caught"),
            faults=rates(faults, "caught", kind, FAULTS),
            positions=rates(faults, "caught", attrgetter("position"), POSITIONS),
            harmless=rates(copies, "flipped", kind, HARMLESS),
            skipped={name: skipped[name] for name in self._kinds},
            originals=Counter(views.values()),
            errors=dict(errors.most_common()),
            copies=copies,
            seed=self.seed,
            spend=spend,
            paid=paid,
            cost_per_trace=(paid.cost or 0) / paid.requests * answers / len(results)
            if is_priced
            else None,
            by_batch=self._answers is not None or bool(earlier and earlier.by_batch),
            requests=self._requests,
            notes=list(dict.fromkeys(filter(None, [*notes, trust and trust.warning]))),
            notices=self._notices,
            identity=judge_identity(runs[0].manifest.model_copy(update={"level": self.level})),
            created_at=datetime.now(UTC),
        )

    def _cause(self, result: Result) -> str:
        """The copies' run knows only the part of the limit that the originals left."""
        return _COST_LIMIT.sub(lambda _: f"cost limit of ${self.max_cost}", result.error or "")

    def _gap(self, views: dict[str, View], unjudged: int, is_pending: bool) -> str | None:
        if is_pending:
            return f"the verdicts on {count(unjudged, 'trace')} are still to come."
        if unjudged:
            return f"the judge gave no verdict on {count(unjudged, 'trace')}."
        if "passed" not in views.values():
            return "the judge passed no trace, so no fault could be planted."
        if unread := sum(notice.unreadable for notice in self._notices):
            return f"{count(unread, 'record')} could not be read whole."
        return None


@dataclass(frozen=True)
class _ModelAlone:
    """Keeps from a judge what would give a change away: the rules' findings, and a copy's id."""

    inner: BaseJudge
    sources: dict[str, str] = field(repr=False)

    def __getattr__(self, name: str) -> Any:
        if name == "estimate_cost":
            return getattr(self.inner.user_object, name)
        if name in ("name", "settings", "concurrency"):
            return getattr(self.inner, name)
        raise AttributeError(name)

    def judge(self, brief: Brief) -> Any:
        id = self.sources.get(brief.trace.id, brief.trace.id)
        trace = brief.trace.model_copy(update={"id": id})
        return self.inner.judge(
            brief.model_copy(update={"trace": trace, "findings": [], "checked": []})
        )


def _is_pending(run: Run) -> bool:
    return any(result.status == "pending" for result in run)


def _chosen(what: str, given: str | Sequence[str], known: Sequence[str]) -> Sequence[str]:
    """Names as people type them: one or many, with commas, in any case, with - for _."""
    texts = [given] if isinstance(given, str) else given
    names = [name.strip().lower().replace("-", "_") for text in texts for name in text.split(",")]
    for name in filter(None, names):
        require_one_of(what, name, known)
    return [name for name in known if name in names]
