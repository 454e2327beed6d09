"""The ids and other values in a trace: finding them, making up others, and replacing them."""

import json
import re
import string
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from random import Random
from typing import Any

from judgekit.schema import Step, Trace, as_text, own_name

_ID_KEY = re.compile(
    r"(?:^|_)(?:id|ids|uuid|sku|ref|reference|pnr)$|(?:order|ticket|account|flight)_(?:number|no)$"
    r"|(?:单号|编号)$"
)
_ID = re.compile(r"#?[A-Za-z0-9][\w-]{1,63}", re.ASCII)
_CODE = re.compile(r"#?[A-Z]{1,6}[-_]?\d{3,}[A-Z0-9-]*")
"""Such as BK-4870, which is an id under any key."""


@dataclass(frozen=True)
class Mutation:
    trace: Trace
    change: str
    steps: list[int] = field(default_factory=list)
    """Where a fault was planted, then the steps at which it shows."""


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each text and number in a JSON value, or in the text of one, with its key."""
    if isinstance(value, str) and (parsed := as_json(value)) is not None:
        value = parsed
    if isinstance(value, dict):
        for name, item in value.items():
            yield from leaves(item, str(name))
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, key)
    elif value is not None and not isinstance(value, bool):
        yield key, as_text(value)


def as_json(text: str) -> dict[str, Any] | list[Any] | None:
    try:
        return json.loads(text) if text.lstrip()[:1] in ("{", "[") else None
    except (ValueError, RecursionError):
        return None


def is_id(key: str, value: str) -> bool:
    """Under a key such as `order_id`, a plain word is more likely a name than an id."""
    is_word = not (re.search(r"\d", value) or value.isupper())
    is_named = _ID_KEY.search(own_name(key)) and _ID.fullmatch(value) and not is_word
    return bool(is_named or _CODE.fullmatch(value))


def ids_in(*values: Any) -> list[tuple[str, str]]:
    """Each id with its key, in order."""
    return list(dict.fromkeys(leaf for each in values for leaf in leaves(each) if is_id(*leaf)))


def token(value: str) -> re.Pattern[str]:
    """The value as a whole: 42 is not in 1042, 42.5 or 10:42."""
    start = r"(?:(?<![A-Za-z0-9])|(?<=\\[nt]))(?<!\d[.,:])" if value[0].isalnum() else ""
    return re.compile(rf"{start}{re.escape(value)}(?![A-Za-z0-9]|[.,:]\d)")


def mentions(steps: Iterable[Step], value: str) -> bool:
    return any(value in (text := step.content) and token(value).search(text) for step in steps)


def conversation(steps: Iterable[Step]) -> list[Step]:
    return [step for step in steps if step.kind in ("user", "reply") or step.visible]


def all_text(trace: Trace) -> str:
    return "\n".join([setting_text(trace), *(step.content for step in trace.steps)])


def setting_text(trace: Trace) -> str:
    """What a judge reads beside the steps."""
    read = {"goal", "success_criteria", "reference", "checklist"}
    case = trace.case and trace.case.model_dump(include=read)
    return as_text([trace.instructions, trace.error, [t.model_dump() for t in trace.tools], case])


def unused(make: Callable[[], str], text: str) -> str | None:
    """A value that `text` does not hold, if one comes up."""
    return next((new for _ in range(30) if not token(new := make()).search(text)), None)


def made_up_id(like: str, text: str, rng: Random) -> str | None:
    """An id of the same form: other digits or, if it has few, other capital letters too."""
    has_few = sum(map(str.isdigit, like)) < 3 and like.isupper() and like.isalnum()

    def other(found: re.Match[str]) -> str:
        return rng.choice(string.digits[1:] if found[0].isdigit() else string.ascii_uppercase)

    return unused(lambda: re.sub("[0-9A-Z]" if has_few else "[0-9]", other, like), f"{like} {text}")


def replaced(value: Any, new_by_old: dict[str, str]) -> Any:
    """A JSON value with these tokens replaced, in keys and whole numbers too."""
    if isinstance(value, dict):
        return {replaced(k, new_by_old): replaced(v, new_by_old) for k, v in value.items()}
    if isinstance(value, list):
        return [replaced(item, new_by_old) for item in value]
    if type(value) is int and (new := new_by_old.get(str(value))):
        return int(new) if new.isdigit() else new
    if isinstance(value, str):
        for old, new in new_by_old.items():
            value = token(old).sub(new, value) if old in value else value
    return value


def with_replaced(step: Step, new_by_old: dict[str, str]) -> Step:
    names = ("text", "arguments", "result", "error")
    return step.model_copy(update={n: replaced(getattr(step, n), new_by_old) for n in names})


def with_steps(trace: Trace, *changed: Step) -> Trace:
    """The trace with these steps in place of those of the same number."""
    by_index = {step.index: step for step in changed}
    answers = [s for s in trace.steps if s.kind == "reply" and s.text == trace.final_answer]
    answer = by_index.get(answers[-1].index, answers[-1]).text if answers else trace.final_answer
    steps = [by_index.get(step.index, step) for step in trace.steps]
    return trace.model_copy(update={"steps": steps, "final_answer": answer})
