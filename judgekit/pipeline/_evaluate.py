"""The functions that users call: judge one trace or a run of them, or estimate the cost."""

import asyncio
import inspect
import warnings
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from judgekit.graders import GraderFunction
from judgekit.judges import JudgeLike
from judgekit.llm import Batch, RunContext, current_run
from judgekit.pipeline._judging import StateReader
from judgekit.pipeline._run import Run
from judgekit.pipeline._runner import Runner, RunSettings
from judgekit.schema import InputError, Result, Spend, overlaid, require_one_of
from judgekit.store import CaseLike, RequestFiles, RubricLike, SuiteLike, as_case

P = ParamSpec("P")
T = TypeVar("T")
AsyncFunction = Callable[P, Coroutine[Any, Any, T]]


def _with_arguments_of(
    settings: Callable[P, RunSettings],
) -> Callable[[AsyncFunction[[RunSettings], T]], AsyncFunction[P, T]]:
    """Gives a function the settings' fields as its arguments, for `help` and type checkers too."""
    signature = inspect.signature(settings)

    def decorate(function: AsyncFunction[[RunSettings], T]) -> AsyncFunction[P, T]:
        @wraps(function)
        async def call(*args: P.args, **kwargs: P.kwargs) -> T:
            for name in kwargs:
                require_one_of("argument", name, signature.parameters)
            signature.bind(*args, **kwargs)  # so that a TypeError does not name `RunSettings`
            return await function(settings(*args, **kwargs))

        returned = function.__annotations__["return"]
        hints = {name: parameter.annotation for name, parameter in signature.parameters.items()}
        call.__annotations__ = hints | {"return": returned}
        vars(call)["__signature__"] = signature.replace(return_annotation=returned)
        return call

    return decorate


def _blocking(function: AsyncFunction[P, T]) -> Callable[P, T]:
    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return run_blocking(function(*args, **kwargs))

    call.__name__ = call.__qualname__ = function.__name__.removeprefix("a")
    return call


@_with_arguments_of(RunSettings)
async def aevaluate(settings: RunSettings) -> Run:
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
        second_judge: Judges a share of the traces too. Where the two differ, a person should look.
        cross_check: That share, from 0 to 1.
        overwrite: Replace a run in `out` that has other settings.
        level: `thread` judges the traces that share a `thread_id` as one conversation.
        tags: Judge only the traces whose case has one of these, such as `smoke`.
        sample: Judge only this random share, such as 0.1. Every run chooses the same traces.
        graders: Your own rules: functions from a trace and its case to findings.
        read_state: A function from a trace and its case to the real final state.
        on_result: Called with each result as it arrives.
        repeats: Have the first judge judge each trace this many times, and take the median.
        calibration: This judge's calibration: the result of `calibrate`, or its file.
        probe: This judge's probe, for the trust card: the result of `probe`, or its folder.
        causes: An earlier run's `causes.yaml`, or a list, to count failures under. With `False`,
            the model is not asked for causes.
        skip_failed: Do not ask the model about a trace that rules have already failed.
        offline: Answer from the cache alone. A trace that it lacks is pending.
        max_cost: The most US dollars to spend. The traces that are left are pending.
        workers: The number of local Dask workers, which grade traces and send requests.
        scheduler: The address of a Dask cluster, in place of local workers.
    """
    return await Runner(settings).run()


@_blocking
@_with_arguments_of(RunSettings)
async def dry_run(settings: RunSettings) -> Spend:
    """Estimate what `evaluate` would spend with the same arguments, less what is cached.

    It calls no model, and writes no run.

    >>> chat = [{"role": "user", "content": "2 + 2?"}, {"role": "assistant", "content": "4"}]
    >>> dry_run([chat], judge="openai/gpt-6-sol").requests
    1
    """
    return await Runner(settings).estimate()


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
    settings = RunSettings(
        trace, judge=judge, rubric=rubric, suite=suite, graders=graders, read_state=read_state
    )
    runner, outer = Runner(settings), current_run()
    # A user's judge may call this during a dry run, which must send no request.
    context = outer if outer.dry_run else RunContext()
    pairs = list(runner.inputs)
    if not pairs:
        raise runner.inputs.nothing_to_judge()
    if len(pairs) > 1:
        raise InputError(f"that is {len(pairs)} traces, not one. Use evaluate.")
    only, known = pairs[0]
    with context.active():
        _, result = await runner.judging.result(only, overlaid(known, as_case(case or {})))
    for note in sorted(context.notes):
        warnings.warn(note, stacklevel=1)
    return result


evaluate = _blocking(aevaluate)
evaluate_trace = _blocking(aevaluate_trace)


@dataclass(frozen=True)
class BatchRound:
    run: Run
    requests: dict[Path, int]
    """The files to submit, and how many requests each holds."""
    imported: int
    failed: list[str]
    missing: list[str]
    unknown: list[str]
    repeated: bool
    """The answers had been imported before."""


def batch_round(
    traces: Any,
    answers: Sequence[Path],
    out: Path,
    max_batch_tokens: int | None = None,
    **arguments: Any,
) -> BatchRound:
    """One round of a run by batch files: read the answers, and write the requests that remain."""
    runner = Runner(RunSettings(traces, out=out, **arguments))
    with RequestFiles(out, max_batch_tokens) as files:
        batch = Batch(files.add)
        for path in answers:
            batch.read_answers(path)
        run = run_blocking(runner.run(batch))
        earlier = files.earlier_ids() if answers else []
        repeated = batch.was_imported_before(earlier)
        problems = batch.failed, [] if repeated else batch.missing(earlier), batch.unknown
        return BatchRound(run, files.commit(), batch.imported, *problems, repeated)


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """Works also where a loop is already running, as in a notebook."""
    if not _loop_is_running():
        return _run(work)
    started: Future[asyncio.Task[Any] | None] = Future()

    async def announced() -> T:
        started.set_result(asyncio.current_task())
        return await work

    with ThreadPoolExecutor(1, thread_name_prefix="judgekit") as pool:
        outcome = pool.submit(copy_context().run, _run, announced())
        try:
            return outcome.result()
        except KeyboardInterrupt:
            if task := started.result():
                with suppress(RuntimeError):  # its loop has closed already
                    task.get_loop().call_soon_threadsafe(task.cancel)
            raise


def _run(work: Coroutine[Any, Any, T]) -> T:
    # With a factory, the thread's current loop stays as the caller had it.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(work)


def _loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
