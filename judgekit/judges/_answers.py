"""The answers that a model is asked for: their JSON Schemas, and reading them."""

from functools import partial
from typing import Any, TypeVar, get_args
from uuid import uuid4

from pydantic import Field, ValidationError

from judgekit.llm import AnswerFormat, InvalidAnswerError, object_schema
from judgekit.schema import (
    Bucket,
    FixTarget,
    Model,
    Rubric,
    SegmentVerdict,
    Severity,
    Verdict,
    as_text,
    describe_invalid,
    shorten,
)

Schema = dict[str, Any]
V = TypeVar("V", "Conclusion", SegmentVerdict)

_SCORES = [0, 1, 2, 3, 4, 5]
_SCORE_TEXTS = frozenset(map(str, _SCORES))
_TEXT = {"type": "string"}
_STEP = {"type": "integer", "minimum": 1}
_FIXED_WORDS = ("severity", "bucket", "error_bucket", "fix_target")


class Conclusion(Verdict):
    """The final judge's answer. Its deductions are only those that it added."""

    repaired_steps: list[int] = Field(default_factory=list)


class AnswerCheck(Model):
    """Whether the agent's answer is the one in the key."""

    reason: str = ""
    matches: bool | None = None


def answer_check_format() -> AnswerFormat[AnswerCheck]:
    schema = object_schema(reason=_TEXT, matches={"type": ["boolean", "null"]})
    return AnswerFormat("answer_check", schema, _read_answer_check, AnswerCheck)


def segment_format(rubric: Rubric) -> AnswerFormat[SegmentVerdict]:
    notes = _list(object_schema(step=_STEP, quote=_TEXT, what=_TEXT))
    schema = object_schema(
        summary=_TEXT,
        asked=notes,
        changed=notes,
        answered=notes,
        established=_list(_TEXT),
        left_open=_list(_TEXT),
        deductions=_deductions(rubric),
        scores=_scores(rubric),
    )
    read = partial(_read, SegmentVerdict, rubric=rubric, required=("deductions", "scores"))
    # Each placeholder differs, as real verdicts do, or their aggregates would count as one request.
    return AnswerFormat(
        "segment_verdict", schema, read, lambda: SegmentVerdict(summary=uuid4().hex + " a" * 400)
    )


def conclusion_format(rubric: Rubric, steps: int) -> AnswerFormat[Conclusion]:
    schema = object_schema(
        deductions=_deductions(rubric),
        repaired_steps=_list(_STEP),
        summary=_TEXT,
        scores=_scores(rubric),
        goal_met={"type": ["boolean", "null"]},
        first_divergence=_or_null(_STEP),
        error_bucket=_or_null(_one_of(get_args(Bucket))),
        fix_target=_or_null(_one_of(get_args(FixTarget))),
        fix=_or_null(_TEXT),
    )
    read = partial(_read_conclusion, rubric=rubric, steps=steps)
    return AnswerFormat("verdict", schema, read, Conclusion)


def _read_answer_check(answer: dict[str, Any]) -> AnswerCheck:
    if not isinstance(answer.get("matches", ...), bool | None):
        raise InvalidAnswerError("matches must be true, false or null.")
    return AnswerCheck(reason=str(answer.get("reason") or ""), matches=answer["matches"])


def _read_conclusion(answer: dict[str, Any], rubric: Rubric, steps: int) -> Conclusion:
    conclusion = _read(Conclusion, answer, rubric, required=("deductions", "scores", "goal_met"))
    if all(score is None for score in conclusion.scores.values()):
        raise InvalidAnswerError("every score is null. Score each dimension that applies.")
    if (step := conclusion.first_divergence) is not None and not 1 <= step <= steps:
        raise InvalidAnswerError(f"first_divergence is {step}, but steps run from 1 to {steps}.")
    return conclusion


def _read(kind: type[V], answer: dict[str, Any], rubric: Rubric, required: tuple[str, ...]) -> V:
    if missing := [key for key in required if key not in answer]:
        raise InvalidAnswerError(f"{', '.join(missing)}: missing.")
    given = {
        key: value
        for key, value in _lowered(answer).items()
        if value is not None and key in kind.model_fields
    }
    given["scores"] = _read_scores(answer["scores"], rubric)
    if isinstance(deductions := given.get("deductions"), list):
        given["deductions"] = [_read_deduction(each, rubric) for each in deductions]
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise InvalidAnswerError(describe_invalid(error)) from None


def _read_scores(scores: Any, rubric: Rubric) -> dict[str, Any]:
    names = list(rubric.dimensions)
    if not isinstance(scores, dict) or any(name not in scores for name in names):
        raise InvalidAnswerError(f"scores must be an object with the keys {as_text(names)}.")
    for name in names:
        if scores[name] is not None and str(scores[name]).removesuffix(".0") not in _SCORE_TEXTS:
            got = shorten(as_text(scores[name]), 40)
            raise InvalidAnswerError(f"scores.{name} is {got}. Give 0, 1, 2, 3, 4, 5 or null.")
    return {name: scores[name] for name in names}


def _read_deduction(deduction: Any, rubric: Rubric) -> dict[str, Any]:
    keys = ("step", "quote", "reason", "dimension", "bucket", "severity")
    if not isinstance(deduction, dict) or any(deduction.get(key) is None for key in keys):
        raise InvalidAnswerError(f"each deduction needs {', '.join(keys)}.")
    if deduction["dimension"] not in list(rubric.dimensions):
        got, names = shorten(as_text(deduction["dimension"]), 40), as_text(list(rubric.dimensions))
        raise InvalidAnswerError(f'a deduction\'s dimension is "{got}". Give one of {names}.')
    return _lowered({key: deduction[key] for key in keys})


def _lowered(answer: dict[str, Any]) -> dict[str, Any]:
    words = (key for key in _FIXED_WORDS if isinstance(answer.get(key), str))
    return answer | {key: answer[key].strip().lower() for key in words}


def _deductions(rubric: Rubric) -> Schema:
    deduction = object_schema(
        step=_STEP,
        quote=_TEXT,
        reason=_TEXT,
        dimension=_one_of(rubric.dimensions),
        bucket=_one_of(get_args(Bucket)),
        severity=_one_of(get_args(Severity)),
    )
    return _list(deduction)


def _scores(rubric: Rubric) -> Schema:
    return object_schema(
        **dict.fromkeys(rubric.dimensions, _or_null({"type": "integer", "enum": _SCORES}))
    )


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _one_of(words: Any) -> Schema:
    return {"type": "string", "enum": list(words)}


def _or_null(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}
