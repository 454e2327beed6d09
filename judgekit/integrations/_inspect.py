"""judgekit as a scorer in Inspect AI."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from typing import Any, Literal, get_args

from pydantic_core import to_jsonable_python

from judgekit.formats import Traces, load_traces
from judgekit.graders import GraderFunction
from judgekit.judges import Judge
from judgekit.pipeline import aevaluate_trace, as_judge
from judgekit.schema import (
    Case,
    InputError,
    Result,
    overlaid,
    require_one_of,
)
from judgekit.store import RubricLike, SuiteLike, as_case, load_rubric, load_suite

try:
    from inspect_ai.log import transcript
    from inspect_ai.scorer import (
        CORRECT,
        INCORRECT,
        Score,
        Scorer,
        Target,
        accuracy,
        scorer,
        stderr,
    )
    from inspect_ai.solver import TaskState
except ModuleNotFoundError as error:
    hint = 'The Inspect scorer needs an extra: pip install "agent-judgekit[inspect]"'
    raise ModuleNotFoundError(hint, name=error.name) from error

TargetField = Literal["expected_answer", "must_say", "success_criteria"]
_EVENTS_READ = ("model", "tool", "span_begin", "step")
_IN_METADATA = {
    *("status", "passed", "outcome_passed", "process_passed", "score", "scores"),
    *("first_divergence", "error_bucket", "fix_target", "metrics", "needs_review"),
    *("unchecked", "safety_unchecked"),
}


@dataclass
class _JudgeObject:
    """Hides a judge from Inspect, which would log its name and rebuild it without its address."""

    judge: Judge
    name = "<a judge object>"


def inspect_scorer(
    judge: Judge | str | None = None,
    *,
    rubric: RubricLike | None = None,
    suite: SuiteLike | None = None,
    target: TargetField | None = "expected_answer",
    graders: Sequence[GraderFunction] = (),
) -> Scorer:
    """A scorer that judges each sample's whole transcript. What is unknown is left unscored.

    >>> from inspect_ai import Task
    >>> from inspect_ai.dataset import Sample
    >>> task = Task([Sample("2 + 2?", target="4")], scorer=inspect_scorer())

    Args:
        judge: A judge, or a litellm model's name. By default, rules.
        rubric: A name, a file, or a dict of names and descriptions.
        suite: A YAML file, or the same as a dict. Its cases join on the samples' ids.
        target: The field of the case that a sample's target fills. `None` ignores it.
        graders: Your own rules.
    """
    if target is not None:
        require_one_of("target", target, get_args(TargetField))
    return _registered(
        judge=judge if judge is None or isinstance(judge, str) else _JudgeObject(judge),
        rubric=fspath(rubric) if isinstance(rubric, PathLike) else rubric,
        suite=fspath(suite) if isinstance(suite, PathLike) else suite,
        field=target,
        graders=list(graders),
    )


@scorer(metrics=[accuracy(), stderr()], name="judgekit")
def _registered(
    judge: _JudgeObject | str | None,
    rubric: RubricLike | None,
    suite: SuiteLike | None,
    field: TargetField | None,
    graders: Sequence[GraderFunction],
) -> Scorer:
    if judge == _JudgeObject.name or not all(map(callable, graders)):
        hint = "Score it in Python: inspect_ai.score(log, inspect_scorer(...))."
        raise InputError(f"a log cannot rebuild a judge object or a grader. {hint}")
    # Made once, so that all samples share the judge's limits, and a bad file stops the task early.
    settings: dict[str, Any] = {
        "judge": as_judge(judge.judge if isinstance(judge, _JudgeObject) else judge),
        "rubric": None if rubric is None else load_rubric(rubric),
        "suite": load_suite(suite),
        "graders": graders,
    }

    async def score(state: TaskState, target: Target) -> Score:
        traces = _read(state)
        if (trace := next(iter(traces), None)) is None:
            causes = " ".join(notice.cause for notice in traces.notices)
            return Score.unscored(reason="scoring_failed", explanation=causes)
        trace = trace.model_copy(update={"case": _case(state, target, field)})
        return _as_score(await aevaluate_trace(trace, **settings))

    return score


def _read(state: TaskState) -> Traces:
    """Build the sample as Inspect will log it, and read that with the Inspect log reader."""
    events = list(transcript().events)
    limits = [event for event in events if event.event == "sample_limit"]
    sample = {
        "id": state.sample_id,
        "epoch": state.epoch,
        "input": state.input,
        "messages": state.messages,
        "output": state.output,
        "store": dict(state.store.items()),
        "limit": limits[-1] if limits and state.completed else None,
        # Each model event repeats the conversation so far, which the reader does not need.
        "events": [
            event.model_dump(exclude={"input", "call"})
            for event in events
            if event.event in _EVENTS_READ
        ],
        "attachments": transcript().attachments,
    }
    log = {"eval": {"model": str(state.model)}, "samples": [sample]}
    return load_traces(to_jsonable_python(log, exclude_none=True, fallback=str))


def _case(state: TaskState, target: Target, field: TargetField | None) -> Case:
    targets = [text for text in target if text.strip()]
    own = state.metadata.get("case")
    from_target = as_case({field: targets} if field and targets else {})
    return overlaid(from_target, as_case(own)) if isinstance(own, dict) else from_target


def _as_score(result: Result) -> Score:
    explanation = result.explain()
    metadata = result.model_dump(mode="json", include=_IN_METADATA) | {"vetoed": result.vetoed}
    if result.status != "ok" or result.passed is None:
        reason = "scoring_failed" if result.status == "ok" else "grader_failed"
        return Score.unscored(reason=reason, explanation=explanation, metadata=metadata)
    value = CORRECT if result.passed else INCORRECT
    return Score(value=value, explanation=explanation, metadata=metadata)
