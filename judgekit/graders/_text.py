"""Compare what an agent said with what it should have said."""

import re
import unicodedata
from collections import Counter

_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"  # scripts without spaces: each character is a token
_TOKEN = re.compile(rf"[{_UNSPACED}]|(?:(?<!\w)-)?\d+(?:\.\d+)*|[^\W\d_{_UNSPACED}]+[+#]*")
# The ways to write one number: its grouping marks, and its decimal mark.
_CONVENTIONS = [
    re.compile(
        rf"(?<!\d)(?<!\d[.,])(?P<whole>{whole})(?:{point}(?P<fraction>{fraction}))?(?![.,]?\d)"
    )
    for whole, point, fraction in (
        (r"[1-9]\d{0,3}(?:[,'’_]\d{2,4})*[,'’_]\d{3,4}|\d+", r"\.", r"\d+"),
        (r"[1-9]\d{0,2}(?:\.\d{3})+|\d+", ",", r"\d{1,2}"),
        (r"[1-9]\d{0,2}(?: \d{3})+", "[.,]", r"\d+"),
    )
]
_MARKED_ANSWER = re.compile(
    r"<answer>((?:(?!<answer>).)*?)</answer>|\\boxed\{([^{}]*)\}"
    r"|(?:final answer|最终答案)\W{0,3}[:：][\s*]*([^\n]+)",
    re.IGNORECASE | re.DOTALL,
)
_THINKING = re.compile(r"\A.*</think(?:ing)?>", re.DOTALL)
_FILLERS = frozenset("a an the of and in at on to from between s st nd rd th 的".split())
_NEGATIONS = (["not"], ["never"], ["nor"], ["t"], ["than"], ["不", "是"], ["并", "非"])
_POLAR = {
    "yes": True,
    "true": True,
    "是": True,
    "no": False,
    "false": False,
    "否": False,
    "不": False,
}
_NUMBER_WORDS = {
    word: str(number)
    for words in (
        "zero one two three four five six seven eight nine ten eleven twelve",
        "zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth",
    )
    for number, word in enumerate(words.split())
}


def readings(text: str) -> set[str]:
    """The text in plain lower case, once for each way in which its numbers can be read."""
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())
    plain = plain.replace("**", "").replace("`", "")
    return {convention.sub(_ungrouped, plain) for convention in _CONVENTIONS}


def _ungrouped(number: re.Match[str]) -> str:
    whole, fraction = re.sub(r"\D", "", number["whole"]), (number["fraction"] or "").rstrip("0")
    return f"{whole}.{fraction}" if fraction else whole


def says(said: set[str], phrase: str) -> bool:
    """Whether the phrase is in one of the readings. A number must be whole: 4 is not in 14.

    >>> says(readings("You saved $1,000.00."), "1000"), says(readings("14 bags"), "4")
    (True, False)
    """
    for wanted in filter(None, readings(phrase)):
        before = r"(?<!\d)(?<!\d[.,])" if wanted[0].isdigit() else ""
        after = r"(?![.,]?\d)" if wanted[-1].isdigit() else ""
        pattern = re.compile(before + re.escape(wanted) + after)
        if any(wanted in reading and pattern.search(reading) for reading in said):
            return True
    return False


def stated_answer(reply: str) -> str:
    """The part of a reply that it marks as its answer, or else all that follows its thinking."""
    marked = [next(filter(None, groups), "") for groups in _MARKED_ANSWER.findall(reply)]
    return marked[-1] if marked else _THINKING.sub("", reply)


def is_same_answer(answer: str, accepted: str) -> bool:
    """By normalised match, or by token overlap.

    >>> is_same_answer("It is Zürich.", "zurich"), is_same_answer("南京大学", "北京大学")
    (True, False)
    """
    if answer.strip().casefold() == accepted.strip().casefold():
        return True
    return any(
        _tokens_agree(_tokens(given), _tokens(wanted))
        for given in readings(answer)
        for wanted in readings(accepted)
    )


def _tokens(text: str) -> list[str]:
    unaccented = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
    words = _TOKEN.findall(unicodedata.normalize("NFC", unaccented))
    kept = [word for word in words if word not in _FILLERS] or words
    return [_NUMBER_WORDS.get(word) or _singular(word) for word in kept]


def _singular(word: str) -> str:
    if len(word) < 5 or word.endswith(("ss", "us", "is")):
        return word
    return word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s")


def _tokens_agree(given: list[str], wanted: list[str]) -> bool:
    if not given or not wanted:
        return False
    if len(wanted) == 1 and wanted[0] in _POLAR:
        return _polarity(given) == _POLAR[wanted[0]]
    places = [n for n in range(len(given)) if given[n : n + len(wanted)] == wanted]
    if places:
        return any(all(given[:n][-len(no) :] != no for no in _NEGATIONS) for n in places)
    if any(token[-1].isdigit() and token not in given for token in wanted):
        return False
    shared = (Counter(given) & Counter(wanted)).total()
    f1 = 2 * shared / (len(given) + len(wanted))
    # A shorter or reordered form may stand for the answer. One with a different word may not.
    return f1 >= 0.5 and shared == min(len(given), len(wanted))


def _polarity(tokens: list[str]) -> bool | None:
    """The yes or no with which an answer starts or ends."""
    return _POLAR.get(tokens[0], _POLAR.get(tokens[-1]))
