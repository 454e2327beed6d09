"""Compare what an agent said with what it should have said."""

import re
import unicodedata
from collections import Counter

# Scripts whose words are not set apart by spaces: each character is a token.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = rf"[^\W\d_{_UNSPACED}]|[\u0900-\u0963]"  # to Python, Hindi's vowel signs are not letters
_TOKEN = re.compile(rf"[{_UNSPACED}]|(?:(?<![a-z\d])-)?\d+(?:\.\d+)*|(?:{_LETTER})+[+#]*")
_IDLE_SPACE = re.compile(rf" (?:(?<=[{_UNSPACED}] )|(?=[{_UNSPACED}]))")
_BARE_FRACTION = re.compile(r"\.(?<![^\s$(=-]\.)(?=\d)")
# The ways to write one number: its grouping marks, and its decimal mark.
_CONVENTIONS = [
    re.compile(
        rf"(?<!\d)(?<!\d[.,])(?P<whole>{whole})(?:{point}(?P<fraction>{fraction}))?(?![.,]?\d)"
    )
    for whole, point, fraction in (
        (r"[1-9]\d{0,3}(?:[,'’_]\d{2,4}){0,9}[,'’_]\d{3,4}|\d+", r"\.", r"\d+"),
        (r"[1-9]\d{0,2}(?:\.\d{3})+|\d+", ",", r"\d{1,2}"),
        (r"[1-9]\d{0,2}(?: \d{3}){1,9}", "[.,]", r"\d+"),
    )
]
_MARKED_ANSWER = re.compile(
    r"<answer>((?:(?!<answer>).)*?)</answer>|\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}"
    r"|(?:final answer|最终答案)\W{0,3}[:：][\s*]*([^\n]+)",
    re.IGNORECASE | re.DOTALL,
)
_THINKING = re.compile(r"\A.*</think(?:ing)?>", re.DOTALL)
_FILLERS = frozenset("a an the of and in at on to from between s st nd rd th 的".split())
_NEGATIONS = (["not"], ["never"], ["nor"], ["t"], ["than"], *map(list, ("不是", "不在", "并非")))
_SCALES = frozenset("hundred thousand million billion trillion 万 亿".split())
_ABSTENTIONS = (["no", "idea"], *map(list, ("不知", "不确", "不清")))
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
    plain = plain.replace("**", "").replace("`", "").replace("\N{MINUS SIGN}", "-")
    plain = _BARE_FRACTION.sub("0.", _IDLE_SPACE.sub("", plain))
    return {convention.sub(_ungrouped, plain) for convention in _CONVENTIONS}


def _ungrouped(number: re.Match[str]) -> str:
    if number[0].isdigit():
        return number[0]
    whole, fraction = re.sub(r"\D", "", number["whole"]), (number["fraction"] or "").rstrip("0")
    return f"{whole}.{fraction}" if fraction else whole


def says(said: set[str], phrase: str) -> bool:
    """Whether the phrase is in one of the readings. A number must be whole: 4 is not in 14.

    A word may go on, but must start there: "refund" is in "refunded", "valid" not in "invalid".

    >>> says(readings("You saved $1,000.00."), "1000"), says(readings("14 bags"), "4")
    (True, False)
    """
    for wanted in filter(None, readings(phrase)):
        before = r"(?<!\d)(?<!\d[.,])" if wanted[0].isdigit() else ""
        before = "(?<![a-z])" if "a" <= wanted[0] <= "z" else before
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
    if (small_word := accepted.strip().casefold()) in _FILLERS:  # such as the choice "A"
        if _TOKEN.findall(answer.casefold())[-1:] == [small_word]:
            return True
    forms = [_tokens(wanted) for wanted in readings(accepted)]
    return any(
        _tokens_agree(given, wanted) for given in map(_tokens, readings(answer)) for wanted in forms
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
        return any(all(given[max(n - len(no), 0) : n] != no for no in _NEGATIONS) for n in places)
    numbers = [token for token in wanted if token[-1].isdigit() or token in _SCALES]
    # Numbers alone, as in a date, a time or a fraction, mean something else in another order.
    if numbers == wanted or not set(numbers) <= set(given):
        return False
    shared = (Counter(given) & Counter(wanted)).total()
    f1 = 2 * shared / (len(given) + len(wanted))
    # A shorter or reordered form may stand for the answer. One with a different word may not.
    return f1 >= 0.5 and shared == min(len(given), len(wanted))


def _polarity(tokens: list[str]) -> bool | None:
    """The yes or no with which an answer starts or ends."""
    if tokens[:2] in _ABSTENTIONS:
        return None
    if tokens[:2] == ["answer", "is"]:
        tokens = tokens[2:] or tokens
    return _POLAR.get(tokens[0], _POLAR.get(tokens[-1]))
