"""What the words in a cell mean: a decision, a score, a step or a category."""

import re
import unicodedata
from collections.abc import Collection
from typing import get_args

from judgekit.schema import NONE, Bucket, FieldKind, FixTarget, LabelValue, is_item

_PASSES = """pass passed passes yes y true t ok success successful succeeded correct good
    是 通过 通過 成功 正确 对 合格 ✓ ✔ ✅"""
_FAILS = """fail failed fails failure no n false f unsuccessful incorrect wrong bad
    否 不通过 未通过 不通過 未通過 失败 失敗 错误 错 不合格 ✗ ✘ ❌"""
_DECISIONS = dict.fromkeys(_PASSES.split(), True) | dict.fromkeys(_FAILS.split(), False)
_NOTHING_WRONG = (NONE, "无", "無")
_CATEGORIES = {"error_bucket": get_args(Bucket), "fix_target": get_args(FixTarget)}
_ANSWERS = {"met": True, "满足": True, "not met": False, "unmet": False, "未满足": False}
NO_ANSWER = ("unknown", "n/a")
"""Of a checklist item."""


def normalised(cell: str) -> str:
    """A word without its letter case, full-width forms, invisible marks or stray spaces."""
    text = unicodedata.normalize("NFKC", cell).casefold()
    return re.sub("[\u200b-\u200f\u2060\ufe0f\ufeff]", "", text).strip()


def read_value(field: str, kind: FieldKind, cell: str) -> LabelValue:
    """The label that a cell holds. Raises `ValueError` that says what was expected."""
    word = normalised(cell)
    if is_item(field):
        met = _ANSWERS.get(re.sub(r"[\s_-]+", " ", word).rstrip(".。!"), as_decision(word))
        if met is None:
            raise ValueError('neither "met" nor "not met"')
        return met
    if kind in ("step", "category") and word in _NOTHING_WRONG:
        return NONE
    if kind == "category":
        if (name := re.sub(r"[\s_-]+", "_", word)) in _CATEGORIES[field]:
            return name
        raise ValueError(f"not one of {', '.join(_CATEGORIES[field])} or {NONE}")
    read, problem = {
        "decision": (as_decision, "neither a pass nor a fail"),
        "score": (_score, "not a score from 0 to 5"),
        "step": (_step, f'neither a step\'s number nor "{NONE}"'),
    }[kind]
    if (value := read(word)) is None:
        raise ValueError(problem)
    return value


def guess_kind(cells: Collection[str]) -> FieldKind | None:
    """What most of a column reads as. The other cells then get an error message."""
    words = [normalised(cell) for cell in cells]
    decisions = sum(as_decision(word) is not None for word in words)
    scores = sum(_score(word) is not None for word in words)
    if 2 * max(decisions, scores) <= len(words):
        return None
    return "decision" if decisions >= scores else "score"


def as_decision(word: str) -> bool | None:
    if number := re.fullmatch(r"([01])([.,]0+)?", word):
        return number[1] == "1"
    return _DECISIONS.get(word.rstrip(".。!"))


def _score(word: str) -> float | None:
    number = re.fullmatch(
        r"\+?((?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:e[+-]?[0-9]+)?)( ?/ ?5|分)?", word
    )
    return score if number and (score := float(number[1].replace(",", "."))) <= 5 else None


def _step(word: str) -> int | None:
    number = re.fullmatch(r"(?:step ?|#|第)?([0-9]{1,9})(?:[.,]0{1,2})?步?", word)
    return int(number[1]) if number else None
