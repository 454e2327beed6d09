"""One run, from its arguments to its folder."""

import asyncio
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from judgekit.formats import load_traces
from judgekit.judges import LLMJudge, RulesJudge, together
from judgekit.llm import Batch, Budget, Ledger, booking_on
from judgekit.pipeline._cluster import cluster
from judgekit.pipeline._examiner import Examiner
from judgekit.pipeline._intake import Intake
from judgekit.pipeline._options import RunOptions, check_options
from judgekit.pipeline._run import Run
from judgekit.pipeline._setup import (
    JudgeLike,
    as_calibration,
    as_judge,
    complete_suite,
    make_briefer,
    make_manifest,
)
from judgekit.pipeline._summing import Summing
from judgekit.pipeline._tags import chosen_tags
from judgekit.report import write_report
from judgekit.schema import Case, InputError, Result, Spend, Trace
from judgekit.store import REPORT, CasesLike, RubricLike, RunWriter, SuiteLike

_FEWEST_TRACES_AT_ONCE = 16
_USUAL_REQUESTS_A_TRACE = 4


class Job:
    """It takes `evaluate`'s arguments, and can be run once."""

    def __init__(
        self,
        traces: Any,
        *,
        judge: JudgeLike = None,
        suite: SuiteLike | None = None,
        cases: CasesLike | None = None,
        rubric: RubricLike | None = None,
        out: str | PathLike[str] | None = None,
        second_judge: JudgeLike = None,
        cross_check: float = 0.1,
        **options: Unpack[RunOptions],
    ) -> None:
        check_options(options, cross_check)
        self._options = options
        self._calibration = as_calibration(options.get("calibration"))
        complete = complete_suite(suite, cases, rubric)
        self._examiner = Examiner(
            make_briefer(complete, options.get("graders", ()), options.get("read_state")),
            as_judge(judge),
            None if second_judge is None else as_judge(second_judge),
            cross_check,
            options.get("repeats", 1),
            options.get("skip_failed", False),
        )
        self._judges = [self._examiner.judge, *filter(None, [self._examiner.second_judge])]
        loaded = load_traces(traces)
        tags = chosen_tags(options.get("tags", ()), complete, loaded)
        self._intake = Intake(loaded, complete, options.get("level", "trace"), tags)
        self._manifest = make_manifest(self._examiner, self._intake)
        overwrite = options.get("overwrite", False)
        self._writer = (
            None if out is None else RunWriter(Path(out).expanduser(), self._manifest, overwrite)
        )

    async def forecast(self) -> Spend:
        for judge in self._judges:
            if not isinstance(judge, LLMJudge | RulesJudge):
                raise InputError(f"a dry run cannot tell what your own judge, {judge.name}, costs.")
        with booking_on(Ledger(dry_run=True)) as ledger:
            await self._examine_all(lambda trace, result: None, ledger)
        return ledger.spend

    async def run(self, batch: Batch | None = None) -> Run:
        options, writer = self._options, self._writer
        summing = Summing(self._examiner, self._intake)
        kept: dict[str, tuple[Trace, Result]] = {}

        def receive(trace: Trace, result: Result) -> None:
            if writer:
                result = writer.add(trace, result)
            else:
                kept[trace.id] = trace, result
            summing.add(result)
            if on_result := options.get("on_result"):
                on_result(result)

        max_cost = options.get("max_cost")
        budget = None if max_cost is None else Budget(max_cost)
        ledger = Ledger(offline=options.get("offline", False), budget=budget, batch=batch)
        with writer or nullcontext(), booking_on(ledger):
            async with cluster(options.get("workers"), options.get("scheduler")) as ledger.remote:
                await self._examine_all(receive, ledger)
            intake, calibration = self._intake, self._calibration
            agents = {"agents": sorted(intake.agents), "agent_models": sorted(intake.agent_models)}
            (agents,) = self._examiner.briefer.redactor(Case()).redact(agents)
            manifest = self._manifest.model_copy(
                update=agents | {"case_hashes": intake.case_hashes}
            )
            if writer:
                calibration = writer.keep_calibration(calibration)
            summary = summing.summary(ledger, manifest, calibration)
            if writer:
                writer.finish(intake.order, manifest, summary)
                run = Run.open(writer.path)
                write_report(run, writer.path / REPORT)
                return run
        traces = {trace_id: kept[trace_id][0] for trace_id in intake.order}
        results = {trace_id: kept[trace_id][1] for trace_id in intake.order}
        return Run(manifest, results, traces, summary, calibration=calibration)

    async def _examine_all(self, receive: Callable[[Trace, Result], None], ledger: Ledger) -> None:
        """Holds only enough traces at once to keep the judges' requests flowing."""
        remaining, budget = iter(self._intake), ledger.budget

        async def work(goes_on: Callable[[], bool]) -> None:
            while goes_on() and (pair := next(remaining, None)):
                receive(*await self._examiner.examine(*pair, ledger.remote))
                await asyncio.sleep(0)  # a judge that never waits must still let Ctrl-C through

        def affords(others: int) -> bool:
            """The last of the money goes to finishing traces, not to starting many."""
            return not budget or budget.covers(others * _USUAL_REQUESTS_A_TRACE)

        if budget:
            await work(lambda: budget.dearest is None)  # one alone, to learn what requests cost
        concurrency = max(getattr(judge, "concurrency", 0) for judge in self._judges)
        at_once = max(_FEWEST_TRACES_AT_ONCE, 2 * concurrency)
        await together(work(partial(affords, others)) for others in range(at_once))
        if not self._intake.order:
            raise self._intake.nothing_to_judge()
