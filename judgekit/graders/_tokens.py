"""An answer as the tokens that carry its meaning, and when two such lists agree."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache

from judgekit.graders._numbers import SCALES, in_digits, multiplied_out
from judgekit.graders._text import UNSPACED, readings

Tokens = tuple[str, ...]

_LETTER = rf"[^\W\d_{UNSPACED}]|[\u0900-\u0963]"  # to Python, Hindi's vowel signs are not letters
_TOKEN = re.compile(rf"[{UNSPACED}]|(?:(?<![a-z\d])-)?\d+(?:\.\d+)*|(?:{_LETTER})+[+#]*")
_CHARACTER = re.compile(f"[{UNSPACED}]")
_DOTTED = re.compile(r"\b[a-z](?:\.[a-z])+\b")
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_FILLERS = frozenset(
    "a an the of and in at on to from between until through s st nd rd th 的 和 与 及 至".split()
)
_ROMAN = {
    numeral: str(number)
    for number, numeral in enumerate(
        "i ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi".split(), 1
    )
    if len(numeral) > 1 and numeral != "xi"  # these are letters and names too
}
_NEGATIONS = [
    *((word,) for word in ("not", "never", "nor", "neither", "non")),
    *map(tuple, ("不", "未", "不是", "不在", "没有", "并非", "而非")),
]
_NEGATING = {word for word, *_ in _NEGATIONS} - {"而", "并"}
_FRAME = frozenset("it he she they is was are were".split())


@lru_cache(maxsize=16)
def token_readings(text: str, keep: Tokens = ()) -> set[Tokens]:
    """The text's tokens, for each reading of its numbers. Small words go, but for `keep`."""
    forms = readings(text)
    spelt = set(map(in_digits, forms))
    # Where a number word opens the text, it counts as a whole: 三个 is not in 十三个.
    forms = {form for form in forms if in_digits(form[:40])[:1] == form[:1]}
    return {_tokens(form, keep) for form in forms | spelt | set(map(multiplied_out, spelt))}


def _tokens(text: str, keep: Tokens) -> Tokens:
    text = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFD", text)).translate(_STROKED)
    text = _DOTTED.sub(lambda letters: letters[0].replace(".", ""), text.replace("n't", " not"))
    words = _TOKEN.findall(unicodedata.normalize("NFC", text))
    kept = [word for word in words if word not in _FILLERS or word in keep] or words
    return tuple(_ROMAN.get(word) or _singular(word) for word in kept)


def _singular(word: str) -> str:
    if len(word) < 4 or word.endswith(("ss", "us", "is")):
        return word
    return word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s")


def mentions(given: Tokens, wanted: Tokens) -> list[bool]:
    """For each place at which `wanted` stands in `given`: whether it is affirmed there."""
    spelling = "".join(wanted)
    return [
        not _is_denied(given[max(start - 2, 0) : start], wanted)
        for start, token in enumerate(given)
        if spelling.startswith(token)
        and _starts_with(given[start : start + len(wanted) + 3], wanted)
    ]


def _starts_with(given: Tokens, wanted: Tokens) -> bool:
    if given[: len(wanted)] == wanted:
        after = "".join(given[len(wanted) : len(wanted) + 1])
        return not (wanted[-1].isdigit() and after in SCALES and after != "千")  # 5千克 is 5 kg
    if not all(token.isalpha() and not _CHARACTER.match(token) for token in wanted):
        return False
    heads = [given[:end] for end in range(1, len(given) + 1)]
    return any("".join(head) == "".join(wanted) or _is_same_name(head, wanted) for head in heads)


def _is_same_name(one: Tokens, other: Tokens) -> bool:
    """The same first and last words, and between them the same, their initials, or nothing."""
    short, long = sorted((one, other), key=len)
    if len(short) < 2 or (short[0], short[-1]) != (long[0], long[-1]):
        return False
    if len(short) == 2:
        return len(long) <= 3 and not {"or", "not", "but"} & set(long)
    return len(short) == len(long) and all(
        a == b or a == b[0] or a[0] == b for a, b in zip(short, long, strict=True)
    )


def _is_denied(before: Tokens, wanted: Tokens) -> bool:
    if before[-1:] == ("than",):  # "older than Smith", but "more than 100", "none other than"
        return not wanted[0][-1].isdigit() and before[0] != "other"
    return any(before[-len(negation) :] == negation for negation in _NEGATIONS)


def without_echo(given: Tokens, wanted: Tokens, asked: set[str]) -> Tokens:
    """What a full sentence says beyond the words of the question."""
    echo = (asked | _FRAME) - _NEGATING - set(wanted)
    rest = tuple(token for token in given if token not in echo)
    # One word more is no sentence, and a choice is made in the question's very words.
    return given if len(given) - len(rest) < 2 or set(wanted) <= asked else rest


def overlaps(given: Tokens, wanted: Tokens) -> bool:
    """A shorter or reordered form may stand for the answer. One with a different word may not."""
    numbers = [token for token in wanted if token[-1].isdigit() or token in SCALES]
    # Numbers alone, as in a date, a time or a fraction, mean something else in another order.
    if len(numbers) == len(wanted) or not set(numbers) <= set(given):
        return False
    if any((word in given) != (word in wanted) for word in _NEGATING):
        return False
    shared = (Counter(given) & Counter(wanted)).total()
    if shared < min(len(given), len(wanted)) or 4 * shared < len(given) + len(wanted):  # F1 < 0.5
        return False
    if not any(map(_CHARACTER.match, given)):
        return True
    # Characters in another order, or with others between them, make another word.
    return (len(given) > 1 and any(mentions(wanted, given))) or _are_swapped(given, wanted)


def _are_swapped(given: Tokens, wanted: Tokens) -> bool:
    """Two words, of two characters or more, that have changed places."""
    return any(given[cut:] + given[:cut] == wanted for cut in range(2, len(given) - 1))
