"""The answers that a model is asked for: their JSON Schemas, and reading them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar, get_args
from uuid import uuid4

from pydantic import Field, ValidationError

from judgekit.llm import AnswerFormat, InvalidAnswerError, object_schema
from judgekit.schema import (
    Bucket,
    FixTarget,
    ItemVerdict,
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
M = TypeVar("M", bound=Model)

_SCORES = [0, 1, 2, 3, 4, 5]
_SCORE_TEXTS = frozenset(map(str, _SCORES))
_TEXT = {"type": "string"}
_STEP = {"type": "integer", "minimum": 1}
_FIXED_WORDS = ("severity", "bucket", "error_bucket", "fix_target", "kind", "status")
_NOTE_KINDS = ("asked", "changed", "answered")
_STATUSES = {"met": True, "not_met": False, "unknown": None}
_MOST_ROOT_CAUSES = 3
# Anthropic allows 16 fields with a union of types in one schema. Past that, -1 stands for null.
_MOST_NULLABLE_SCORES, _NO_SCORE = 12, -1


class Conclusion(Verdict):
    """The final judge's answer. Its deductions are only those that it added."""

    repaired_steps: list[int] = Field(default_factory=list)
    explained_steps: list[int] = Field(default_factory=list)


@dataclass(frozen=True)
class Answer:
    """The verdicts in one reply, and the reply as it was given."""

    verdicts: Sequence[Any]
    given: dict[str, Any]


class AnswerCheck(Model):
    """Whether the agent's answer is the one in the key."""

    reason: str = ""
    matches: bool | None = None


def answer_check_format() -> AnswerFormat[AnswerCheck]:
    schema = object_schema(reason=_TEXT, matches={"type": ["boolean", "null"]})
    return AnswerFormat("answer_check", schema, _read_answer_check, AnswerCheck)


def segments_format(
    rubric: Rubric, count: int, items: Sequence[str] = (), is_whole: bool = False
) -> AnswerFormat[Answer]:
    """A `SegmentVerdict` for each segment. Each has a key, so that the schema sets their number."""
    segment = object_schema(
        summary=_TEXT,
        notes=_list(object_schema(kind=_one_of(_NOTE_KINDS), step=_STEP, quote=_TEXT)),
        **({} if is_whole else {"established": _list(_TEXT)}),
        left_open=_list(_TEXT),
        deductions=_deductions(rubric),
    )
    keys = _numbered("segment", count)
    schema = object_schema(**dict.fromkeys(keys, _reference("segment")), **_checklist(items))
    schema["$defs"] = {"segment": segment, **_item_definition(items)}

    def placeholder() -> Answer:
        # Each differs, as real verdicts do, or their aggregates would count as one request.
        summary = uuid4().hex + " a" * (120 if is_whole else 400)
        return Answer([SegmentVerdict(summary=summary)] * count, {})

    read = partial(_read_segments, rubric=rubric, keys=keys, items=items)
    return AnswerFormat("segment_verdicts", schema, read, placeholder)


def conclusion_format(
    rubric: Rubric, steps: int, items: Sequence[str] = (), is_aggregate: bool = False
) -> AnswerFormat[Answer]:
    """One `Conclusion`."""
    schema = object_schema(
        deductions=_deductions(rubric),
        **({"explained_steps": _list(_STEP)} if is_aggregate else {}),
        **_checklist(items),
        repaired_steps=_list(_STEP),
        summary=_TEXT,
        scores=_scores(rubric),
        goal_met={"type": ["boolean", "null"]},
        confidence={"type": "number"},
        root_causes=_list(object_schema(step=_STEP, link=_TEXT)),
        error_bucket=_or_null(_one_of(get_args(Bucket))),
        fix_target=_or_null(_one_of(get_args(FixTarget))),
        fix=_or_null(_TEXT),
    )
    schema |= {"$defs": _item_definition(items)} if items else {}
    read = partial(_read_conclusion, rubric=rubric, steps=steps, items=items)
    return AnswerFormat("verdict", schema, read, lambda: Answer([Conclusion()], {}))


def _read_answer_check(answer: dict[str, Any]) -> AnswerCheck:
    if not isinstance(answer.get("matches", ...), bool | None):
        raise InvalidAnswerError("matches must be true, false or null.")
    return AnswerCheck(reason=str(answer.get("reason") or ""), matches=answer["matches"])


def _read_segments(
    answer: dict[str, Any], rubric: Rubric, keys: list[str], items: Sequence[str]
) -> Answer:
    _require(answer, keys)
    if unasked := [key for key in answer if key.startswith("segment_") and key not in keys]:
        raise InvalidAnswerError(f"there is no {shorten(unasked[0], 40)}.")
    verdicts = [_read_segment(key, answer[key], rubric) for key in keys]
    _refuse_misplaced(answer, [answer[key] for key in keys], "its segment's")
    # The judge moves each item to the segment that holds its step.
    verdicts[-1] = verdicts[-1].model_copy(update={"checklist": _read_checklist(answer, items)})
    return Answer(verdicts, answer)


def _read_segment(key: str, given: Any, rubric: Rubric) -> SegmentVerdict:
    if not isinstance(given, dict) or "deductions" not in given:
        raise InvalidAnswerError(f"{key} must be an object with a summary and deductions.")
    if given.get("checklist"):
        raise InvalidAnswerError(f"{key} has a checklist. Give it once, beside the segments.")
    fields = {name: given.get(name) for name in ("summary", "established", "left_open")}
    notes = [_lowered(note) for note in _objects(given, "notes")]
    if any(note.get("kind") not in _NOTE_KINDS for note in notes):
        raise InvalidAnswerError(f"a note's kind must be one of {as_text(_NOTE_KINDS)}.")
    fields |= {kind: [note for note in notes if note["kind"] == kind] for kind in _NOTE_KINDS}
    return _validated(SegmentVerdict, fields | {"deductions": _read_deductions(given, rubric)})


def _read_conclusion(
    answer: dict[str, Any], rubric: Rubric, steps: int, items: Sequence[str]
) -> Answer:
    _require(answer, ("deductions", "scores", "goal_met"))
    fields = _lowered(answer) | {
        "scores": _read_scores(answer["scores"], rubric),
        "deductions": _read_deductions(answer, rubric),
        "checklist": _read_checklist(answer, items),
    }
    conclusion = _validated(Conclusion, fields)
    _refuse_misplaced(answer, [answer], "the answer's own")
    if all(score is None for score in conclusion.scores.values()):
        raise InvalidAnswerError("every score is null. Score each dimension that applies.")
    causes = [*{cause.step: cause for cause in reversed(conclusion.root_causes)}.values()]
    causes = sorted(causes, key=conclusion.root_causes.index)[:_MOST_ROOT_CAUSES]
    first = causes[0].step if causes else conclusion.first_divergence
    for step in (first, *(cause.step for cause in causes)):
        if step is not None and not 1 <= step <= steps:
            raise InvalidAnswerError(f"a root cause is step {step}. Steps run from 1 to {steps}.")
    update: dict[str, Any] = {"root_causes": causes, "first_divergence": first}
    if conclusion.goal_met is None:
        update["confidence"] = None
    return Answer([conclusion.model_copy(update=update)], answer)


def _read_checklist(answer: dict[str, Any], items: Sequence[str]) -> list[ItemVerdict]:
    """Those that are not unknown."""
    verdicts, given = [], answer.get("checklist")
    for key, item in zip(_numbered("item", len(items)), items, strict=True):
        entry = given.get(key) if isinstance(given, dict) else None
        if not isinstance(entry, dict):
            raise InvalidAnswerError(f"checklist.{key}: missing.")
        status = str(_lowered(entry).get("status")).replace(" ", "_")
        if status not in _STATUSES:
            raise InvalidAnswerError(f"{key}'s status must be one of {as_text(list(_STATUSES))}.")
        if (met := _STATUSES[status]) is not None:
            verdicts.append(_validated(ItemVerdict, entry | {"item": item, "met": met}))
    return verdicts


def _refuse_misplaced(answer: dict[str, Any], holders: list[dict[str, Any]], whose: str) -> None:
    """A server that ignores the schema may put a deduction where it would not be read."""
    read = [each for holder in holders for each in _objects(holder, "deductions")]
    if any({"quote", "severity"} <= each.keys() and each not in read for each in _nested(answer)):
        raise InvalidAnswerError(f'each deduction must be in {whose} "deductions".')


def _nested(answer: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Every object in it, at any depth."""
    values: list[Any] = [answer]
    while values:
        if isinstance(value := values.pop(), dict):
            yield value
            values += value.values()
        elif isinstance(value, list):
            values += value


def _require(answer: dict[str, Any], keys: Sequence[str]) -> None:
    if missing := [key for key in keys if key not in answer]:
        raise InvalidAnswerError(f"{', '.join(missing)}: missing.")


def _objects(answer: dict[str, Any], key: str) -> list[dict[str, Any]]:
    given = [] if answer.get(key) is None else answer[key]
    if not isinstance(given, list) or not all(isinstance(each, dict) for each in given):
        raise InvalidAnswerError(f"{key} must be a list of objects.")
    return given


def _validated(kind: type[M], fields: dict[str, Any]) -> M:
    try:
        return kind.model_validate(
            {key: it for key, it in fields.items() if it is not None and key in kind.model_fields}
        )
    except ValidationError as error:
        raise InvalidAnswerError(describe_invalid(error)) from None


def _read_scores(scores: Any, rubric: Rubric) -> dict[str, Any]:
    names = list(rubric.dimensions)
    if not isinstance(scores, dict) or any(name not in scores for name in names):
        raise InvalidAnswerError(f"scores must be an object with the keys {as_text(names)}.")
    if len(names) > _MOST_NULLABLE_SCORES:
        scores = {name: None if scores[name] == _NO_SCORE else scores[name] for name in names}
    for name in names:
        if scores[name] is not None and str(scores[name]).removesuffix(".0") not in _SCORE_TEXTS:
            got = shorten(as_text(scores[name]), 40)
            raise InvalidAnswerError(f"scores.{name} is {got}. Give 0, 1, 2, 3, 4, 5 or null.")
    return {name: scores[name] for name in names}


def _read_deductions(answer: dict[str, Any], rubric: Rubric) -> list[dict[str, Any]]:
    return [_read_deduction(each, rubric) for each in _objects(answer, "deductions")]


def _read_deduction(deduction: dict[str, Any], rubric: Rubric) -> dict[str, Any]:
    keys = ("step", "quote", "reason", "dimension", "bucket", "severity")
    if any(deduction.get(key) is None for key in keys):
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
    score = _or_null({"type": "integer", "enum": _SCORES})
    if len(rubric.dimensions) > _MOST_NULLABLE_SCORES:
        meaning = f"{_NO_SCORE} stands for null."
        score = {"type": "integer", "enum": [*_SCORES, _NO_SCORE], "description": meaning}
    return object_schema(**dict.fromkeys(rubric.dimensions, score))


def _checklist(items: Sequence[str]) -> dict[str, Schema]:
    keys = _numbered("item", len(items))
    return {"checklist": object_schema(**dict.fromkeys(keys, _reference("item")))} if items else {}


def _item_definition(items: Sequence[str]) -> dict[str, Schema]:
    item = object_schema(step={"type": "integer"}, quote=_TEXT, status=_one_of(_STATUSES))
    return {"item": item} if items else {}


def _numbered(name: str, count: int) -> list[str]:
    return [f"{name}_{number}" for number in range(1, count + 1)]


def _reference(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _one_of(words: Any) -> Schema:
    return {"type": "string", "enum": list(words)}


def _or_null(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}
