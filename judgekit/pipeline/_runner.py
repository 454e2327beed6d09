"""One run, from its settings to its folder."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import KW_ONLY, dataclass
from datetime import UTC, datetime
from functools import partial
from inspect import isasyncgenfunction, iscoroutinefunction
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic_core import to_jsonable_python

from judgekit.agreement import tied_to_cases
from judgekit.formats import load_traces
from judgekit.graders import GraderFunction
from judgekit.judges import BaseJudge, JudgeLike, LLMJudge, as_judge
from judgekit.llm import Batch, CostLimit, RunContext
from judgekit.pipeline._causes import CauseStage
from judgekit.pipeline._code_hash import code_hash
from judgekit.pipeline._dask import cluster
from judgekit.pipeline._inputs import Inputs, Level
from judgekit.pipeline._judging import Grading, Judging, StateReader
from judgekit.pipeline._run import Run, package_version
from judgekit.pipeline._suite_judges import judges_for
from judgekit.pipeline._summary import SummaryBuilder
from judgekit.pipeline._workers import run_workers
from judgekit.redaction import Redactor
from judgekit.report import write_report
from judgekit.schema import (
    Calibration,
    Case,
    InputError,
    Manifest,
    Redaction,
    Result,
    Spend,
    Suite,
    ToolPolicy,
    Trace,
    fingerprint,
    require_at_least,
    require_one_of,
)
from judgekit.store import (
    REPORT,
    CasesLike,
    CausesLike,
    ProbeLike,
    RubricLike,
    RunWriter,
    StoredRun,
    SuiteLike,
    default_rubric,
    is_run_folder,
    load_calibration,
    load_cases,
    load_probe,
    load_rubric,
    load_suite,
)

CalibrationLike = Calibration | StoredRun | str | PathLike[str] | None
_FEWEST_TRACES_AT_ONCE = 16
_USUAL_REQUESTS_A_TRACE = 2


@dataclass(frozen=True)
class RunSettings:
    """The arguments of `evaluate`, `aevaluate` and `dry_run`. `evaluate` describes them."""

    traces: Any
    _: KW_ONLY
    judge: JudgeLike = None
    suite: SuiteLike | None = None
    cases: CasesLike | None = None
    rubric: RubricLike | None = None
    out: str | PathLike[str] | None = None
    second_judge: JudgeLike = None
    cross_check: float = 0.1
    overwrite: bool = False
    level: Level = "trace"
    tags: str | Sequence[str] = ()
    sample: float = 1
    graders: Sequence[GraderFunction] = ()
    read_state: StateReader | None = None
    on_result: Callable[[Result], object] | None = None
    repeats: int = 1
    calibration: CalibrationLike = None
    probe: ProbeLike | None = None
    causes: CausesLike | Literal[False] | None = None
    skip_failed: bool = False
    offline: bool = False
    max_cost: float | None = None
    workers: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        require_one_of("level", self.level, get_args(Level))
        if not 0 <= (share := self.cross_check) <= 1:
            raise InputError(f"cross_check is {share:g}. Give a share from 0 to 1, such as 0.1.")
        if not 0 < (share := self.sample) <= 1:
            raise InputError(f"sample is {share:g}. Give a share over 0, up to 1, such as 0.1.")
        require_at_least(1, repeats=self.repeats, workers=self.workers)
        require_at_least(0, max_cost=self.max_cost)
        if not isinstance(self.repeats, int):
            raise InputError(f"repeats is {self.repeats}. Give a whole number, such as 3.")
        if self.workers and self.scheduler:
            raise InputError(
                "give workers for local processes or a scheduler for a cluster, not both."
            )


class Runner:
    """Loads what the settings name. It can be run once."""

    def __init__(self, settings: RunSettings) -> None:
        self._settings = settings
        self._calibration = _as_calibration(settings.calibration)
        self._probe = None if settings.probe is None else load_probe(settings.probe)
        suite = load_suite(settings.suite)
        traces = load_traces(settings.traces)
        chosen = suite.rubric if settings.rubric is None else settings.rubric
        if chosen is None:
            is_pipe = any(not (path.is_file() or path.is_dir()) for path in traces.paths)
            chosen = default_rubric([] if is_pipe else traces)  # a pipe can be read only once
        rubric = load_rubric(chosen)
        cases = suite.cases if settings.cases is None else load_cases(settings.cases)
        judge, second = judges_for(suite, settings.judge, settings.second_judge)
        no_judges = {"judge": None, "second_judge": None}
        suite = suite.model_copy(update={"rubric": rubric, "cases": [], **no_judges})
        grading = Grading(suite, rubric, _as_graders(settings.graders), settings.read_state)
        self.judging = Judging(
            grading,
            _ready(judge, grading),
            None if second is None else _ready(second, grading),
            settings.cross_check,
            settings.repeats,
            settings.skip_failed,
        )
        self._judges = [self.judging.judge, *filter(None, [self.judging.second_judge])]
        self._causes = CauseStage(self.judging, settings.causes)
        suite = suite.model_copy(update={"cases": cases})
        self.inputs = Inputs(traces, suite, settings.level, settings.tags, settings.sample)

    async def run(self, batch: Batch | None = None) -> Run:
        settings, inputs, calibration = self._settings, self.inputs, self._calibration
        manifest = _manifest(self.judging, inputs)
        out = None if settings.out is None else Path(settings.out).expanduser()
        writer = RunWriter(out, manifest, settings.overwrite) if out else None
        builder = SummaryBuilder(self.judging, inputs, self._causes)
        kept: dict[str, tuple[Trace, Result]] = {}

        def receive(trace: Trace, result: Result) -> None:
            if writer:
                result = writer.add(trace, result)
            else:
                kept[trace.id] = trace, result
            builder.add(result)
            self._causes.add(trace, result)
            if settings.on_result:
                settings.on_result(result)

        limit = None if settings.max_cost is None else CostLimit(settings.max_cost)
        context = RunContext(offline=settings.offline, cost_limit=limit, batch=batch)
        with writer or nullcontext(), context.active():
            async with cluster(settings.workers, settings.scheduler) as context.remote:
                await self._judge_all(receive, limit)
                stored = writer.results() if writer else {k: r for k, (_, r) in kept.items()}
                await self._causes.run(stored, writer)
            agents = {"agents": sorted(inputs.agents), "agent_models": sorted(inputs.agent_models)}
            (agents,) = self.judging.grading.redactor(Case()).redact(agents)
            manifest = manifest.model_copy(update=agents | {"case_hashes": inputs.case_hashes})
            if writer:
                calibration = writer.keep_calibration(calibration)
            summary = builder.summary(context, manifest, calibration, self._probe, stored)
            if writer:
                writer.finish(inputs.order, manifest, summary)
                run = Run.open(writer.path)
                write_report(run, writer.path / REPORT)
                return run
        traces = {trace_id: kept[trace_id][0] for trace_id in inputs.order}
        results = {trace_id: kept[trace_id][1] for trace_id in inputs.order}
        return Run(manifest, results, traces, summary, calibration=calibration)

    async def estimate(self) -> Spend:
        context, errors = RunContext(dry_run=True), set[str | None]()

        def receive(trace: Trace, result: Result) -> None:
            errors.add(result.error)
            self._causes.add(trace, result)

        with context.active(), ExitStack() as stack:
            for judge in self._judges:
                stack.enter_context(judge.dry_running())
            await self._judge_all(receive, None)
            await self._causes.estimate()
        if context.spend == Spend() and (error := min(filter(None, errors), default=None)):
            raise InputError(f"the dry run counted no request. {error}")
        return context.spend

    async def _judge_all(
        self, receive: Callable[[Trace, Result], None], limit: CostLimit | None
    ) -> None:
        """Holds only enough traces at once to keep the judges busy."""
        remaining = iter(self.inputs)

        async def work(goes_on: Callable[[], bool]) -> None:
            while goes_on() and (pair := next(remaining, None)):
                receive(*await self.judging.result(*pair))
                await asyncio.sleep(0)  # a judge that never waits must still let Ctrl-C through

        def can_afford(others: int) -> bool:
            """The last of the money goes to finishing traces, not to starting many."""
            return not limit or limit.covers(others * _USUAL_REQUESTS_A_TRACE)

        def at_once() -> int:
            return max(_FEWEST_TRACES_AT_ONCE, *(2 * judge.concurrency for judge in self._judges))

        if limit:
            await work(lambda: limit.highest_estimate is None)  # one alone, to learn the cost
        await run_workers(lambda others: work(partial(can_afford, others)), at_once)
        if not self.inputs.order:
            raise self.inputs.nothing_to_judge()


def _ready(given: JudgeLike, grading: Grading) -> BaseJudge:
    """The judge, with what the suite redacts hidden in its guidelines too."""
    judge = as_judge(given)
    return judge.redacted(grading.redactor(Case())) if isinstance(judge, LLMJudge) else judge


def _as_calibration(given: CalibrationLike) -> Calibration | None:
    if given is None or isinstance(given, Calibration):
        return given
    if not isinstance(given, StoredRun) and is_run_folder(Path(given).expanduser()):
        given = StoredRun.open(given)
    if isinstance(given, StoredRun):
        calibration, path = given.calibration, given.path
    else:
        calibration, path = load_calibration(given), Path(given)
    if calibration is None:
        raise InputError(
            "the run has no calibration. Make one with judgekit calibrate (save=).", path
        )
    return tied_to_cases(calibration, given) if isinstance(given, StoredRun) else calibration


def _as_graders(graders: Sequence[GraderFunction]) -> tuple[GraderFunction, ...]:
    graders = (graders,) if callable(graders) else tuple(graders)
    for grader in graders:
        if not callable(grader) or iscoroutinefunction(grader) or isasyncgenfunction(grader):
            raise InputError(
                f"the grader {getattr(grader, '__name__', repr(grader))} is not a plain function. "
                "Write it as def grader(trace, case), without async."
            )
    return graders


def _manifest(judging: Judging, inputs: Inputs) -> Manifest:
    grading, second = judging.grading, judging.second_judge
    # Defaults are left out, so that a field added in a later version changes no hash.
    settings = grading.suite.model_dump(exclude={"rubric"}, exclude_defaults=True)
    functions = [*grading.graders, *filter(None, [grading.read_state])]
    names = [_name(function) for function in functions]
    cases = {case.task_id: case.model_dump(exclude_defaults=True) for case in inputs.suite.cases}
    own_judge, suite = judging.judge.user_object, grading.suite
    return Manifest(
        package_version=package_version(),
        created_at=datetime.now(UTC),
        sources=[str(path.resolve()) for path in inputs.traces.paths],
        judge=_described(judging.judge),
        second_judge=_described(second) | {"cross_check": judging.cross_check} if second else None,
        repeats=judging.repeats,
        skip_failed=judging.skip_failed,
        tags=inputs.tags,
        sample=inputs.share,
        level=inputs.level,
        rubric=grading.rubric,
        hashes={
            "rubric": fingerprint(grading.rubric.model_dump(exclude_defaults=True)),
            "suite": fingerprint([settings, names]),
            "cases": fingerprint(cases),
        },
        suite_hashes={name: fingerprint(value) for name, value in settings.items()},
        suite=Suite(
            tools=ToolPolicy(read_only=suite.tools.read_only),
            pass_mark=suite.pass_mark,
            redact=suite.redact.model_copy(update={"patterns": []}),
        ),
        has_redaction_patterns=bool(suite.redact.patterns or suite.rules.secret_patterns),
        code_hashes=_code_hashes(grading),
        judge_code_hash=None if own_judge is None else code_hash(own_judge, "judge"),
    )


def _name(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _code_hashes(grading: Grading) -> dict[str, str]:
    hashes = defaultdict(list)
    for grader in grading.graders:
        hashes[f"code of the grader {_name(grader)}"].append(code_hash(grader))
    if grading.read_state:
        hashes["code of read_state"].append(code_hash(grading.read_state, reads_data=True))
    return {name: fingerprint(sorted(each)) for name, each in hashes.items()}


def _described(judge: BaseJudge) -> dict[str, Any]:
    settings = {**judge.settings, "name": judge.name}
    plain = dict(to_jsonable_python(_ordered(settings), fallback=_as_setting))
    return plain if judge.user_object is None else Redactor(Redaction()).redact(plain)[0]


def _ordered(value: Any) -> Any:
    """A set of words comes in another order in each process."""
    if isinstance(value, Mapping):
        return {key: _ordered(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_ordered(item) for item in value]
    is_words = isinstance(value, set | frozenset) and any(isinstance(it, str) for it in value)
    return sorted(value, key=str) if is_words else value


def _as_setting(value: object) -> str:
    """Its text, unless that is an address in memory, which differs in each process."""
    return code_hash(value) if " at 0x" in str(value) else str(value)
