"""Judge one trace, or a run of them."""

import asyncio
import warnings
from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import nullcontext
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, get_args

from judgekit.analysis import Tally
from judgekit.formats import Traces, load_traces
from judgekit.graders import GraderFunction
from judgekit.llm import open_ledger
from judgekit.pipeline._blocking import run_blocking
from judgekit.pipeline._examiner import Examiner, StateReader
from judgekit.pipeline._gaps import gaps_of
from judgekit.pipeline._intake import Intake, Level
from judgekit.pipeline._run import Run
from judgekit.pipeline._setup import JudgeLike, make_examiner, make_manifest
from judgekit.pipeline._tags import chosen_tags
from judgekit.schema import Case, InputError, Result, Trace, suggestion
from judgekit.store import CaseLike, CasesLike, RubricLike, RunWriter, SuiteLike, as_case

P = ParamSpec("P")
T = TypeVar("T")
_FEWEST_TRACES_AT_ONCE = 16


async def aevaluate(
    traces: Any,
    *,
    judge: JudgeLike = None,
    suite: SuiteLike | None = None,
    cases: CasesLike | None = None,
    rubric: RubricLike | None = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    level: Level = "trace",
    tags: str | Sequence[str] = (),
    graders: Sequence[GraderFunction] = (),
    read_state: StateReader | None = None,
    on_result: Callable[[Result], object] | None = None,
) -> Run:
    """Judge traces. `evaluate` blocks, in a notebook too; `aevaluate` is awaited.

    >>> chat = [{"role": "user", "content": "2 + 2?"}, {"role": "assistant", "content": "4"}]
    >>> run = evaluate([{"id": "sum", "messages": chat}], cases={"sum": {"expected_answer": 4}})
    >>> [result.passed for result in run]
    [True]

    Args:
        traces: Whatever `load_traces` takes or gives.
        judge: A judge, or a model's name. By default, `RulesJudge`.
        suite: A YAML file, or the same as a dict.
        cases: A file, a list, or a dict by task id, in place of the suite's.
        rubric: A name, a file, or a dict of names and descriptions, in place of the suite's.
        out: The run folder. Without one, the run stays in memory.
        overwrite: Replace a run in `out` that has other settings.
        level: `thread` judges the traces that share a `thread_id` as one conversation.
        tags: Judge only the traces whose case has one of these, such as `smoke`.
        graders: Your own rules: functions from a trace and its case to findings.
        read_state: A function from a trace and its case to the real final state.
        on_result: Called with each result as it arrives.
    """
    if level not in get_args(Level):
        raise InputError(f'unknown level "{level}". {suggestion(level, get_args(Level))}')
    examiner = make_examiner(judge, suite, cases, rubric, graders, read_state)
    loaded = load_traces(traces)
    tier = chosen_tags(tags, examiner.suite, loaded)
    intake = Intake(loaded, examiner.suite, level, tier)
    manifest = make_manifest(examiner, loaded.paths, level).model_copy(update={"tags": tier})
    tally = Tally(examiner.judge.name, examiner.rubric)
    kept: dict[str, tuple[Trace, Result]] = {}
    writer = None if out is None else RunWriter(Path(out), manifest, overwrite)

    def receive(trace: Trace, result: Result) -> None:
        if writer:
            writer.add(trace, result)
        else:
            kept[trace.id] = trace, result
        tally.add(result)
        if on_result:
            on_result(result)

    with writer or nullcontext(), open_ledger() as ledger:
        await _examine_all(examiner, intake, receive)
        if not intake.order:
            raise _nothing_to_judge(loaded, tier)
        agents = {"agents": sorted(intake.agents), "agent_models": sorted(intake.agent_models)}
        manifest = manifest.model_copy(update=agents)
        summary = tally.summary()
        summary = summary.model_copy(
            update={
                "spend": ledger.spend,
                "notes": sorted(ledger.notes),
                "notices": intake.notices(),
                "gaps": gaps_of(summary, intake),
            }
        )
        if writer:
            writer.finish(intake.order, manifest, summary)
            return Run.open(writer.path)
    results = {trace_id: kept[trace_id][1] for trace_id in intake.order}
    return Run(manifest, results, {trace_id: kept[trace_id][0] for trace_id in results}, summary)


async def aevaluate_trace(
    trace: Any,
    *,
    judge: JudgeLike = None,
    case: CaseLike | None = None,
    rubric: RubricLike | None = None,
    suite: SuiteLike | None = None,
    graders: Sequence[GraderFunction] = (),
    read_state: StateReader | None = None,
) -> Result:
    """Judge one trace in memory: a message list, a dict or a `Trace`.

    `evaluate_trace` blocks, and `aevaluate_trace` is awaited. See `evaluate` for the arguments.

    >>> chat = [{"role": "user", "content": "2 + 2?"}, {"role": "assistant", "content": "5"}]
    >>> evaluate_trace(chat, case={"expected_answer": 4}).passed
    False
    """
    examiner = make_examiner(judge, suite, None, rubric, graders, read_state)
    loaded = load_traces(trace)
    pairs = list(Intake(loaded, examiner.suite, "trace"))
    if not pairs:
        raise _nothing_to_judge(loaded)
    if len(pairs) > 1:
        raise InputError(f"that is {len(pairs)} traces, not one. Use evaluate.")
    only, known = pairs[0]
    with open_ledger() as ledger:
        _, result = await examiner.examine(only, known.plus(as_case(case or {})))
    for note in sorted(ledger.notes):
        warnings.warn(note, stacklevel=1)
    return result


async def _examine_all(
    examiner: Examiner,
    pairs: Iterable[tuple[Trace, Case]],
    receive: Callable[[Trace, Result], None],
) -> None:
    """Holds only enough traces at once to keep the judge's requests flowing."""
    remaining = iter(pairs)

    async def work() -> None:
        for trace, case in remaining:
            receive(*await examiner.examine(trace, case))
            await asyncio.sleep(0)  # a judge that never waits must still let Ctrl-C through

    at_once = max(_FEWEST_TRACES_AT_ONCE, 2 * getattr(examiner.judge, "concurrency", 0))
    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(at_once):
                group.create_task(work())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


def _nothing_to_judge(traces: Traces, tags: Sequence[str] = ()) -> InputError:
    causes = "".join(f"\n{notice}" for notice in traces.notices[:10])
    tagged = f" whose case is tagged {' or '.join(tags)}" if tags else ""
    return InputError(f"there is no trace to judge{tagged}.{causes}")


def _blocking(work: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @wraps(work)
    def blocking(*args: P.args, **kwargs: P.kwargs) -> T:
        return run_blocking(work(*args, **kwargs))

    blocking.__name__ = blocking.__qualname__ = work.__name__.removeprefix("a")
    return blocking


evaluate = _blocking(aevaluate)
evaluate_trace = _blocking(aevaluate_trace)
