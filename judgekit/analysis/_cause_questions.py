"""The two questions about causes: to name them, and to assign failures to them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, get_args

from pydantic import ValidationError

from judgekit.analysis._problems import OTHER
from judgekit.judges import LLMJudge
from judgekit.llm import AnswerFormat, InvalidAnswerError, object_schema
from judgekit.schema import (
    MOST_CAUSES,
    Cause,
    FixTarget,
    describe_invalid,
    shorten,
    some,
    well_formed,
)

_TARGETS = list(get_args(FixTarget))
_LENGTHS = {"name": 120, "definition": 500, "fix": 500}
_ASSIGNMENTS = {
    "type": "array",
    "items": object_schema(failure={"type": "integer"}, cause={"type": "integer"}),
}
_CAUSE = object_schema(
    **{key: {"type": "string"} for key in _LENGTHS}, fix_target={"type": "string", "enum": _TARGETS}
)
_USUAL_DEFINITION = "The agent does something that its instructions rule out. " * 3
Named = tuple[list[Cause], list[Cause]]
"""The new causes, and the cause of each failure."""


def listed(causes: Iterable[Cause]) -> str:
    return _numbered(f"{cause.name}: {cause.definition}" for cause in causes)


async def name_causes(
    judge: LLMJudge, failures: Sequence[str], known: list[Cause], most: int
) -> Named:
    def read(answer: dict[str, Any]) -> Named:
        causes = [_cause(each) for each in _objects(answer, "causes")]
        # A few more than were asked for cost less than asking again.
        if len(causes) > min(2 * most, MOST_CAUSES - len(known)):
            raise InvalidAnswerError(f'"causes" has {len(causes)} entries. Give at most {most}.')
        taken = [OTHER, *known]
        for cause in causes:
            if any(
                cause.id == it.id or cause.name.casefold() == it.name.casefold() for it in taken
            ):
                raise InvalidAnswerError(f'the name "{cause.name}" is taken. Leave that cause out.')
            taken.append(cause)
        return causes, _assigned(answer, len(failures), causes)

    def placeholder() -> Named:
        causes = [Cause(name=f"Cause {n}", definition=_USUAL_DEFINITION) for n in range(most)]
        return causes, [OTHER] * len(failures)

    schema = object_schema(causes={"type": "array", "items": _CAUSE}, assignments=_ASSIGNMENTS)
    values = {"failures": _numbered(failures), "known": listed(known), "targets": _TARGETS}
    format = AnswerFormat("causes", schema, read, placeholder)
    return await judge.ask("causes", format, most=most, **values)


async def assign_causes(
    judge: LLMJudge, failures: Sequence[str], causes: list[Cause]
) -> list[Cause]:
    """The cause of each failure, or `OTHER`."""
    format = AnswerFormat(
        "assignments",
        object_schema(assignments=_ASSIGNMENTS),
        lambda answer: _assigned(answer, len(failures), causes),
        lambda: [OTHER] * len(failures),
    )
    values = {"failures": _numbered(failures), "causes": listed(causes)}
    return await judge.ask("causes_assign", format, **values)


def _numbered(texts: Iterable[str]) -> str:
    """One line each, so that no text can pass for the next entry."""
    return "\n".join(f"{n}. {' '.join(text.split())}" for n, text in enumerate(texts, 1))


def _objects(answer: dict[str, Any], key: str) -> list[dict[str, Any]]:
    entries = answer.get(key)
    if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
        raise InvalidAnswerError(f'"{key}" must be a list of objects.')
    return entries


def _cause(entry: dict[str, Any]) -> Cause:
    if not all(isinstance(entry.get(key), str) and entry[key].strip() for key in _LENGTHS):
        raise InvalidAnswerError('each cause needs a "name", a "definition" and a "fix", as text.')
    texts = {key: shorten(well_formed(entry[key]), most) for key, most in _LENGTHS.items()}
    try:
        return Cause.model_validate(texts | {"fix_target": entry.get("fix_target")})
    except ValidationError as error:
        raise InvalidAnswerError(describe_invalid(error)) from None


def _assigned(answer: dict[str, Any], failures: int, causes: list[Cause]) -> list[Cause]:
    """Checks that every failure is assigned once, and to a cause that exists."""
    options = {str(n): cause for n, cause in enumerate([OTHER, *causes])}
    pairs = [
        (str(it.get("failure")), str(it.get("cause"))) for it in _objects(answer, "assignments")
    ]
    numbers = [str(n) for n in range(1, failures + 1)]
    wanted, given = Counter(numbers), Counter(failure for failure, _ in pairs)
    for fault, wrong in (
        ("these failures have no cause", wanted - given),
        ("these failures are assigned twice, or do not exist", given - wanted),
        ("these are not the number of a cause", {n: 1 for _, n in pairs if n not in options}),
    ):
        if wrong:
            raise InvalidAnswerError(f"{fault}: {some(shorten(each, 20) for each in wrong)}.")
    chosen = dict(pairs)
    return [options[chosen[number]] for number in numbers]
