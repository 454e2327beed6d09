"""Whether a text says a phrase, however either is written."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from judgekit.graders._numbers import may_be_other_version, other_readings, with_plain_values
from judgekit.graders._wording import ABSTAINS, HEDGE, NEGATION, RETRACTION


class Match(NamedTuple):
    """Holds (`True`), broken (`False`), or unclear (`None`), with a reason that hides the key."""

    holds: bool | None
    why: str = ""


HOLDS, BROKEN = Match(True), Match(False)
OTHER_VERSION = Match(None, "the number may be another version, with more or fewer zeros")
_NEGATED = Match(None, "the phrase may be negated")

# Scripts whose words are not set apart by spaces.
UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)\s+|(?<=[。！？\n])")
_LETTER = rf"[^\W\d_{UNSPACED}]"
_IDLE_SPACE = re.compile(rf" (?:(?<=[{UNSPACED}] )|(?=[{UNSPACED}]))")
_PLAIN_MARKS = str.maketrans("’\N{MINUS SIGN}\N{HYPHEN}\N{EN DASH}\N{FRACTION SLASH}", "'---/", "`")
_LIST_NUMBER = re.compile(r"^[ *#]*\d\d?[.)] +(?=\S)", re.MULTILINE)
_CITATION = re.compile(r"(?<=\S) ?[\[【]\^?(?:来源)?\d{1,2}[\]】]")

_ENDING = r"(?:e?s|\w?e?d|\w?ing)?"
_CLAUSE_END = re.compile(
    r"[;，]|\b(?:but|because|so)\b"
    r"|(?:,|\band|\bas|\bsince| -|—) ?(?=(?:i|we|you|your|it|the|there)\b)"
)
_DENIED = re.compile(r"(?:\bnot|n't|\bcannot|\bnever|\bnon|[不未]|没有?)(?: yet| been| be)*[ -]?$")
_DENIES_WHAT_FOLLOWS = re.compile(r"\b(?:with no|without|instead of|rather than)\b")
_BOUND_BEFORE = re.compile(
    r"(?:\b(?:about|around|roughly|nearly|almost|approximately|over|under|than|up to|least|most)"
    r"|\d\S? or|[~≈<>≤≥约]|超过) ?$"
)
_BOUND_AFTER = re.compile(r"\S? or (?:\d|so|more|less)|\+|.?(?:左右|以上|以下)")
# Ways to hold a phrase at a distance that need no word of negation.
_DISTANT = re.compile(
    r"\b(?:almost|nearly|hardly|barely|far from|(?:all|anything) but|from \w+ing(?: \w+){0,2}) $"
    r"|\b(?:it(?: is| was|'s) (?!true|good|confirmed)(?:an? )?\w+ that|wish|pretend\w*)\b[^,;]*$"
    r"|(?:\bnot|n't|\bnever) ?[,(—][^,]*[,)—] ?(?:\w+ )?$"
)
_INFINITIVE = re.compile(r"\bto (?:be|get|have \w+)(?: \w+){0,2} $")
_CONDITION = re.compile(r"\b(?:once(?= \w)|provided|as soon as|as long as|only (?:when|after))\b")
_UNDONE = re.compile(r"\bbut (?:i|we|it|that|this)\b(?: [\w']+){1,3}\W*$")
_RETRACTS = re.compile(r"\W*(?:no[,.!]|not really|wait|actually)")
_NEARBY = 400  # characters, for texts that never end a sentence


@lru_cache(maxsize=64)
def plain(text: str, *, every_word: bool = False) -> str:
    """The text with one form for each mark and value. It keeps its lines and its letter case."""
    text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", re.sub(r"(?<=\d)(?=[²³¹⁰⁴-⁹])", "^", text))
    # Between digits, a Chinese comma mostly ends a clause, and sometimes groups thousands.
    clauses = re.sub(r"(?<=\d)，(?=\d{3}(?!\d))", ",", text).split("，")
    text = "，".join(unicodedata.normalize("NFKC", clause) for clause in clauses)
    text = re.sub(r"[^\S\n]+", " ", text.translate(_PLAIN_MARKS).replace("**", ""))
    return with_plain_values(_IDLE_SPACE.sub("", text), every_word=every_word).strip()


def without_numbering(text: str) -> str:
    """Without the numbers of a list's items and of citations, which state nothing."""
    if len(_LIST_NUMBER.findall(text)) > 1:
        text = _LIST_NUMBER.sub("- ", text)
    return _CITATION.sub("", text)


def readings(text: str) -> set[str]:
    """The text in lower case, as it is and with plain values."""
    return {text.casefold(), plain(text).casefold()}


def says(said: set[str], phrase: str) -> bool:
    """Whether the phrase is in one of the readings, in whatever sense.

    >>> says(readings("You saved $1,000.00."), "1000"), says(readings("14 bags"), "4")
    (True, False)
    """
    return any(_pattern(form).search(text) for form in readings(phrase) if form for text in said)


@lru_cache(maxsize=256)
def _pattern(phrase: str) -> re.Pattern[str]:
    """A number must be whole: 4 is not in 14, -4 or 4:30. A word must start there, and may go on
    unless it is short: "refund" is in "refunded", but "valid" is not in "invalid"."""
    before = after = ""
    if phrase[0].isdigit():
        before = r"(?<!\d)(?<!\d[.,:/^-])(?<!(?<![a-z])-)"
    elif re.match(_LETTER, phrase) or phrase[0] == "-":
        before = rf"(?<!{_LETTER})"
    if phrase[-1].isdigit():
        after = r"(?![.,:/^-]?\d|_[a-z]{3})"
    elif re.search(rf"(?<!{_LETTER})[a-z]{{1,3}}$", phrase):
        after = rf"(?=(?:s|e?d)?(?!{_LETTER}))"
    words = map(re.escape, re.split(r"\s+|(?<=[a-z])-(?=[a-z])", phrase))
    return re.compile(before + r"[\s-]+".join(words) + after)


def match_phrase(replies: list[str], phrase: str) -> tuple[int, Match]:
    """Whether a reply states the phrase and nothing later takes it back, and in which reply.

    >>> [match_phrase([text], "12")[1].holds for text in ("It is 12.", "Is it 12?", "At 12:30.")]
    [True, None, False]
    """
    best, is_taken_back = (0, BROKEN), False
    wanted = plain(phrase).casefold()
    for n, reply in reversed(list(enumerate(replies))):
        is_numbering = without_numbering(f"x{phrase}") != f"x{phrase}"
        text = reply if is_numbering else without_numbering(reply)
        said = plain(text).casefold()
        places = list(_places(said, wanted))
        retracted_at = max((each.start() for each in RETRACTION.finditer(said)), default=-1)
        for place in reversed(places):
            match = _in_context(said, place)
            if match.holds and (is_taken_back or retracted_at >= place.end()):
                return n, Match(None, "the phrase may be taken back later")
            if match.holds:
                return n, OTHER_VERSION if may_be_other_version(text, phrase) else HOLDS
            is_taken_back |= match in (BROKEN, _NEGATED)
            best = (n, match) if best[1] == BROKEN else best
        if not places and best[1] == BROKEN and _in_other_reading(text, phrase):
            best = n, Match(None, "a value in the reply can be read in more than one way")
        is_taken_back |= retracted_at >= 0
    return best


def _in_other_reading(text: str, phrase: str) -> bool:
    if not re.search(r"\d", plain(phrase, every_word=True)):
        return False
    texts, forms = (
        {plain(form, every_word=True).casefold() for form in other_readings(each) | {each}}
        for each in (text, phrase)
    )
    return any(any(_places(each, form)) for each in texts for form in forms)


def best_of(matches: Iterable[Match]) -> Match:
    return min(matches, key=lambda match: (True, None, False).index(match.holds), default=BROKEN)


def _places(text: str, phrase: str) -> Iterator[re.Match[str]]:
    return _pattern(phrase).finditer(text) if phrase else iter(())


def _in_context(text: str, place: re.Match[str]) -> Match:
    earlier = text[max(place.start() - _NEARBY, 0) : place.start()]
    *lines, before = SENTENCE_END.split(earlier)
    after, *later = SENTENCE_END.split(text[place.end() : place.end() + _NEARBY])
    if place[0][-1] in ".!?。":
        after, later = "", []
    if re.match(r" ?[-*•] ", before):  # an item of a list goes on from the line that leads it
        leads = [line for line in lines if line.strip() and not re.match(r" ?[-*•] ", line)]
        before = "".join(lead for lead in leads[-1:] if lead.strip().endswith(":")) + before
    rest = _DENIES_WHAT_FOLLOWS.sub("", _CLAUSE_END.split(after)[0])
    clause = f"{_CLAUSE_END.split(before)[-1]} _ {rest}"
    if _DENIED.search(before) and "?" not in after and len(NEGATION.findall(clause)) == 1:
        return BROKEN
    if _is_joined(before, place[0], after):
        return Match(None, "the phrase may be part of another word or value")
    undone = _UNDONE.search(after)
    if (
        NEGATION.search(clause)
        or _DISTANT.search(before)
        or NEGATION.search(undone[0] if undone else "")
    ):
        return _NEGATED
    if "?" in clause:
        return Match(None, "the phrase is in a question")
    sentence = f"{before} _ {after}"
    is_bound = re.match(r"-?\d", place[0]) and (
        _BOUND_BEFORE.search(before) or _BOUND_AFTER.match(after)
    )
    is_pending = place[0].endswith("ed") and (
        _INFINITIVE.search(before) or _CONDITION.search(sentence)
    )
    if is_bound or is_pending or HEDGE.search(sentence) or ABSTAINS.search(sentence):
        return Match(None, "the phrase is hedged, or in a condition")
    is_past = re.search(r"\b(?:was|were) $", before) and re.match(r"\S?,? (?:but )?now\b", after)
    if is_past or _RETRACTS.match("".join(later)):
        return Match(None, "the phrase may be taken back")
    return HOLDS


def _is_joined(before: str, phrase: str, after: str) -> bool:
    if phrase[0].isdigit() and re.search(r"[a-z]-?$", before):
        return True
    if re.search(r"\d[$€£¥]?$", phrase):
        return bool(re.match(rf"%|{_LETTER}", after))
    is_word = re.match(_LETTER, phrase[-1])
    return bool(is_word and not re.match(rf"{_ENDING}(?!{_LETTER}|-free)", after))
