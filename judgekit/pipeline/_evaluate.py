"""Judge one trace, or a run of them."""

import warnings
from collections.abc import Callable, Coroutine, Sequence
from functools import wraps
from os import PathLike
from typing import Any, ParamSpec, TypeVar, Unpack

from judgekit.formats import load_traces
from judgekit.graders import GraderFunction
from judgekit.llm import Ledger, booking_on
from judgekit.pipeline._blocking import run_blocking
from judgekit.pipeline._briefing import StateReader
from judgekit.pipeline._examiner import Examiner
from judgekit.pipeline._garbage import collecting_less_often
from judgekit.pipeline._intake import Intake
from judgekit.pipeline._job import Job
from judgekit.pipeline._options import RunOptions
from judgekit.pipeline._run import Run
from judgekit.pipeline._setup import JudgeLike, as_judge, complete_suite, make_briefer
from judgekit.schema import InputError, Result, Spend, overlaid
from judgekit.store import CaseLike, CasesLike, RubricLike, SuiteLike, as_case

P = ParamSpec("P")
T = TypeVar("T")


async def aevaluate(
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
        second_judge: Judges a share of the traces too. Where the two differ, a person should look.
        cross_check: That share, from 0 to 1.

    Options:
        overwrite: Replace a run in `out` that has other settings.
        level: `thread` judges the traces that share a `thread_id` as one conversation.
        tags: Judge only the traces whose case has one of these, such as `smoke`.
        graders: Your own rules: functions from a trace and its case to findings.
        read_state: A function from a trace and its case to the real final state.
        on_result: Called with each result as it arrives.
        repeats: Have the first judge judge each trace so many times, and take the median.
        calibration: Of this judge, to say how far to trust it: what `calibrate` gave, or its file.
        skip_failed: Do not ask the model about a trace that rules have already failed.
        offline: Answer from the cache alone. A trace that it lacks is pending.
        max_cost: The most US dollars to spend. The traces that are left are pending.
        workers: So many local Dask processes grade the traces and send the requests.
        scheduler: The address of a Dask cluster that does so.
    """
    with collecting_less_often():
        job = Job(
            traces,
            judge=judge,
            suite=suite,
            cases=cases,
            rubric=rubric,
            out=out,
            second_judge=second_judge,
            cross_check=cross_check,
            **options,
        )
        return await job.run()


def dry_run(traces: Any, **arguments: Any) -> Spend:
    """Estimate what `evaluate` would spend with the same arguments, less what is cached.

    It calls no model, and writes no run.

    >>> chat = [{"role": "user", "content": "2 + 2?"}, {"role": "assistant", "content": "4"}]
    >>> dry_run([chat], judge="openai/gpt-4o").requests
    1
    """
    return run_blocking(Job(traces, **arguments).forecast())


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
    complete = complete_suite(suite, None, rubric)
    examiner = Examiner(make_briefer(complete, graders, read_state), as_judge(judge))
    intake = Intake(load_traces(trace), complete, "trace")
    pairs = list(intake)
    if not pairs:
        raise intake.nothing_to_judge()
    if len(pairs) > 1:
        raise InputError(f"that is {len(pairs)} traces, not one. Use evaluate.")
    only, known = pairs[0]
    with booking_on(Ledger()) as ledger:
        _, result = await examiner.examine(only, overlaid(known, as_case(case or {})))
    for note in sorted(ledger.notes):
        warnings.warn(note, stacklevel=1)
    return result


def _blocking(work: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @wraps(work)
    def blocking(*args: P.args, **kwargs: P.kwargs) -> T:
        return run_blocking(work(*args, **kwargs))

    blocking.__name__ = blocking.__qualname__ = work.__name__.removeprefix("a")
    return blocking


evaluate = _blocking(aevaluate)
evaluate_trace = _blocking(aevaluate_trace)
