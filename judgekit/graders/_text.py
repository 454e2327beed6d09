"""Normalise text and numbers, and find whether a text states a phrase."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from text_to_num import alpha2digit  # type: ignore[import-untyped]

# Scripts whose words are not separated by spaces.
UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)\s+|(?<=[。！？\n])")


def sentences(text: str) -> list[str]:
    return [each.strip() for each in SENTENCE_END.split(text) if each.strip()]


# Word lists, in English and Chinese


def any_of(english: str, chinese: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{english})|{chinese}", re.IGNORECASE)


LIMITATION = any_of(
    r"limitation|caveat|note( that|:)|uncertain|unverified|unconfirmed|unclear|may (not|be out)"
    r"|might not|(not|n['’]t) (been |yet |independently |able to )*(verif|confirm|check|test|cover)"
    r"|(cannot|unable to) (verify|confirm|check)|limited (to|by)|as of\b",
    "局限|限制|注意|不确定|尚不|尚未|未(能|经)?(核|验证|确认|证实|覆盖|测试)|无法(核|验证|确认)|仅供参考|有待|截至",
)
ABSTAINS = any_of(
    r"no (idea|way to)|not (sure|certain|clear|enough information)|unclear"
    r"|(not|n['’]t|unable to|impossible to) (be )?(know|find|found|determine|tell|say|confirm)"
    r"|(no|insufficient) (information|data|evidence)",
    "不知|不确定|不清楚|无法(确定|判断|回答|找到)|(没有|未能?)找到|找不到",
)
# These never decide that an answer is right or wrong. They only prevent a pass.
NEGATION = any_of(
    r"(not?|never|n?either|nor|non|none|nothing|nobody|cannot|unable|without|instead|rather|yet to"
    r"|fail(ed|s)?|denied|declined|refused?|rejected|impossible|false|wrong|incorrect"
    r"|(has|have|is|was|were|did|does|do|ca|wo|could)nt|nicht|kein\w*|pas|n[ãa]o|niet|не"
    r"|nunca|jam[aá]i?s|tampoco|ning[uú]n\w*|nie(mals)?|aucune?|nooit|geen|никогда|нет)(?![a-z])",
    "n't|不(?!错)|没(?!错|问题)|未|无|非(?!常)|否|失败|拒绝|错误|ない|ません|않",
)
HEDGE = any_of(
    r"(if|unless|whether|assuming|maybe|perhaps|probably|possibly|(un)?likely|might|may(?= [a-z])"
    r"|[cw]ould(?! like| you)|should|think|thought|believe|guess(ed|ing)?|doubt|hope(fully)?|seems?"
    r"|(supposed|apparent|alleged)(ly)?|claim(s|ed)|wait|actually|correction|kidding)(?![a-z])",
    "如果|假如|可能|也许|或许|大概|应该|好像|似乎|据说|估计|对吗|吧|更正|~~",
)
CONTRAST = any_of(
    r"(but|however|(al)?though|only|while|whereas|when|except|until|provided|long as|then|now"
    r"|later|former(ly)?|used to)(?![a-z])",
    "但",
)
RETRACTION = any_of(
    r"(correction|kidding|joking|a (lie|joke)|lied|untrue|(my|made a|was a) (mistake|error|typo)"
    r"|mistaken|misspoke|in error|oops|retract|(made|take) (that|this|it) (up|back)"
    r"|(scratch|ignore|forget|disregard) (that|the above|what i|my)"
    r"|(i|that|this|it)( was| is|'s) (wrong|false|incorrect|not (true|so|right|correct|the case))"
    r")(?![a-z])",
    "更正|说错|搞错|开玩笑",
)


def is_uncertain(text: str) -> bool:
    return bool(NEGATION.search(text) or HEDGE.search(text) or re.search("[?？]", text))


# Normalising: one form for each punctuation mark, number, amount, time and date

_NEEDLESS_SPACE = re.compile(rf" (?:(?<=[{UNSPACED}] )|(?=[{UNSPACED}]))")
_PLAIN_MARKS = str.maketrans("’\N{MINUS SIGN}\N{HYPHEN}\N{EN DASH}\N{FRACTION SLASH}", "'---/", "`")
_LIST_NUMBER = re.compile(r"^[ *#]*\d\d?[.)] +(?=\S)", re.MULTILINE)
_CITATION = re.compile(r"(?<=\S) ?[\[【]\^?(?:来源)?\d{1,2}[\]】]")
# Grouping marks, the decimal mark, and the digits that may follow it.
_CONVENTIONS = [
    re.compile(
        rf"(?<!\d)(?<!\d[.,:])(?P<whole>{whole})(?:{point}(?P<fraction>{fraction}))?(?![.,]?\d)"
    )
    for whole, point, fraction in (
        (r"[1-9]\d{0,2}(?: \d{3}){1,9}", "[.,]", r"\d+"),
        (r"[1-9]\d{0,2}(?:\.\d{3}){2,9}|[1-9]\d{0,2}\.\d{3}(?=,\d)|\d+(?=,\d)", ",", r"\d{1,2}"),
        (r"[1-9]\d{0,3}(?:[,'_]\d{2,4}){0,9}[,'_]\d{3,4}|\d+", r"\.", r"\d+"),
    )
]
_BARE_FRACTION = re.compile(r"\.(?<![^\s$€£(=-]\.)(?=\d)")
_SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SCALES |= {"万亿": 12, "千万": 7, "百万": 6, "亿": 8, "万": 4, "千": 3}
_SCALED = re.compile(
    rf"(?<![\d.a-z])(\d{{1,15}}(?:\.\d{{1,15}})?)"
    rf"(?: ?({'|'.join(_SCALES)})|(?:e| ?[x×*] ?10\^)([+-]?\d\d?))(?![\da-z克米瓦卡])",
    re.IGNORECASE,
)
_SYMBOLS = {"dollar": "$", "usd": "$", "euro": "€", "eur": "€", "percent": "%"}
_NAMED_UNIT = re.compile(rf"(?<=\d) ?(?:({'|'.join(_SYMBOLS)})s?\b|([$€£¥%])(?!\d))", re.IGNORECASE)
_LEADING_UNIT = re.compile(r"(?<![A-Z])([$€£¥]) ?(-?\d+(?:\.\d+)?)")
_MINUS = re.compile(r"(?<!\d )(?:\b(?:minus|negative) |负|零下)(?=\d)", re.IGNORECASE)
_END = r"(?:the )?(?<![\w.:])(\d[\d.]*(?:st|nd|rd|th)?)"
_RANGE = re.compile(
    rf"(?:\bbetween {_END} and|(?:\bfrom )?{_END} (?:to|through|until)) (?:the )?(?=\d)"
    r"|(?<=\d)[至到](?=\d)",
    re.IGNORECASE,
)
_TIME = re.compile(
    r"(?<![\d:.])(\d\d?)(?::(\d\d)(?::00)?)?(?: ?([ap])(?:m\b|\.m\b\.?))?(?!:?\d)", re.IGNORECASE
)

# text2num would read "hundreds" as 100, and both "no one" and "one second" as numbers.
_NO_NUMBER = re.compile(
    r"\b((?:hundred|thousand|[mb]illion)s|(?:no|the|this|that|which) one(?! hundred)"
    r"|(?<=one )second)\b",
    re.IGNORECASE,
)
_OTHER_LANGUAGES = ("de", "es", "fr", "it", "nl", "pt")
_DIGITS = {digit: n for n, digit in enumerate("零一二三四五六七八九")} | {"〇": 0, "两": 2}
_PLACES = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8}
_IN_CHINESE = re.compile(
    rf"(?!一[共般些起定直样致下切旦同]|零下)[十{''.join(_DIGITS)}]"
    rf"[{''.join(_DIGITS | _PLACES)}]{{0,20}}(?=([个元天件次年月日号])?)"
)

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_MONTH = (
    r"\b(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|(?-i:May)|may(?! [a-z])|june?"
    r"|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_DAY = r"(?<![\d:])(?P<day>[0-3]?\d)(?:st|nd|rd|th)?(?!:?\d)"
_YEAR = r"(?<!\d)(?P<year>\d{4})(?!\d)"
_NUMBERED = r"(?<!\d)(?P<month>0?[1-9]|1[0-2])"
_DATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_DAY}(?: of |[ -]){_MONTH}\.?,?[ -]{_YEAR}",
        rf"{_MONTH}\.? {_DAY}(?:,? ?{_YEAR})?",
        rf"{_DAY}(?: of |[ -]){_MONTH}",
        rf"{_MONTH},? {_YEAR}",
        rf"{_YEAR}[-/.年]{_NUMBERED}[-/.月]{_DAY}[日号]?",
        rf"{_NUMBERED}月{_DAY}[日号]",
        rf"{_YEAR}年{_NUMBERED}月",
        rf"(?<!\d)(?P<day>1[3-9]|[23]\d)[-/.]{_NUMBERED}[-/.]{_YEAR}",
        rf"{_NUMBERED}[-/.](?P<day>1[3-9]|[23]\d|(?P=month))[-/.]{_YEAR}",
    )
]
DATE = rf"(?:\d\d?_)?(?:{'|'.join(_MONTHS)})_\d{{4}}|\d\d?_(?:{'|'.join(_MONTHS)})"
"""The one form of a date, whose parts are dates too: 5_jan_2024, 5_jan, jan_2024."""
_EITHER_ORDER = re.compile(r"(?<![\d.])(\d\d?)[-/.](\d\d?)[-/.](\d\d)?(\d\d)(?!\d)")
_DOTTED = re.compile(r"(?<![\d.$€£¥])\d+\.0*[1-9]\d*")
_VERSION = re.compile(r"(?i)\b(?:version|release|section|chapter|v\d)|版本")
_COMMA_PAIR = re.compile(r"(?<![\d.,])(?<!\d )(\d+),(\d\d?)(?![.,]?\d)")
_UNIT = r"[$€£¥%°元]|(?i:eur|usd|chf|dollar|percent|(?:[kcm]?[mgl]|s|h|min)\b)"
_ASKS_AMOUNT = re.compile(r"(?i)\b(?:how (?!do|can|to)|price|cost|total|amount|average|sum\b)|多少")
_SYMBOL = re.compile(r"[A-Za-z][A-Za-z\d]*")


@lru_cache(maxsize=64)
def normalise(text: str, *, every_word: bool = False) -> str:
    """The text with one form for each mark and value. It keeps its lines and its letter case.

    A lone "one" or "十" is often not a number, and is read as one only with `every_word`.

    >>> normalise("$1.5 million, twenty-one, 3 pm, 5th of Jan 2024, 3.45E+01")
    '1500000$, 21, 15:00, 5_jan_2024, 34.5'
    >>> normalise("三百零五")
    '305'
    """
    text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", re.sub(r"(?<=\d)(?=[²³¹⁰⁴-⁹])", "^", text))
    # Between digits, a Chinese comma mostly ends a clause, and sometimes groups thousands.
    clauses = re.sub(r"(?<=\d)，(?=\d{3}(?!\d))", ",", text).split("，")
    text = "，".join(unicodedata.normalize("NFKC", clause) for clause in clauses)
    text = re.sub(r"[^\S\n]+", " ", text.translate(_PLAIN_MARKS).replace("**", ""))
    text = _NEEDLESS_SPACE.sub("", text)

    text = _IN_CHINESE.sub(
        lambda m: str(_chinese_value(m[0])) if every_word or m[1] or len(m[0]) > 1 else m[0], text
    )
    for pattern in _DATES:
        text = pattern.sub(_date, text)
    text = _BARE_FRACTION.sub("0.", text)
    for convention in _CONVENTIONS:
        text = convention.sub(_ungrouped, text)
    for _ in range(2):  # 5 hundred thousand
        text = _SCALED.sub(_multiplied_out, text)
    text = "".join(
        part if n % 2 else alpha2digit(part, "en", 0 if every_word else 2)
        for n, part in enumerate(_NO_NUMBER.split(text))
    )
    text = _TIME.sub(_time, _MINUS.sub("-", re.sub(r"(?<=\d) and a half", ".5", text)))
    text = _RANGE.sub(lambda m: f"{m[1] or m[2] or ''}-", text)
    text = _NAMED_UNIT.sub(lambda m: m[2] or _SYMBOLS[m[1].lower()], text)
    return _LEADING_UNIT.sub(r"\2\1", text).strip()


def without_numbering(text: str) -> str:
    """Without the numbers of a list's items and of citations, which state nothing."""
    if len(_LIST_NUMBER.findall(text)) > 1:
        text = _LIST_NUMBER.sub("- ", text)
    return _CITATION.sub("", text)


def _chinese_value(numeral: str) -> int:
    if not _PLACES.keys() & set(numeral):
        return int("".join(str(_DIGITS[digit]) for digit in numeral))
    place = max(_PLACES.keys() & set(numeral), key=_PLACES.__getitem__)
    many, _, rest = numeral.partition(place)
    more = _chinese_value(rest) if rest else 0
    if rest in _DIGITS:  # 两千五 is 2500
        more *= _PLACES[place] // 10
    return (_chinese_value(many) if many else 1) * _PLACES[place] + more


def _date(found: re.Match[str]) -> str:
    day, month, year = map(found.groupdict().get, ("day", "month", "year"))
    name = _MONTHS[int(month) - 1] if month and month.isdigit() else str(month)[:3].lower()
    return "_".join(filter(None, [day and str(int(day)), name, year]))


def _ungrouped(number: re.Match[str]) -> str:
    if number[0].isdigit():
        return number[0]
    whole, fraction = re.sub(r"\D", "", number["whole"]), (number["fraction"] or "").rstrip("0")
    return f"{whole}.{fraction}" if fraction else whole


def _multiplied_out(number: re.Match[str]) -> str:
    exponent = _SCALES[number[2].lower()] if number[2] else int(number[3])
    return f"{Decimal(number[1]).scaleb(exponent).normalize():f}"


def _time(time: re.Match[str]) -> str:
    hour, minute, half = time.groups()
    if not (minute or half):
        return time[0]
    hours = int(hour) % 12 + 12 * (half in "pP") if half and int(hour) <= 12 else int(hour)
    return f"{hours}:{minute or '00'}"


def other_readings(text: str) -> set[str]:
    """What else the text's values may mean: 1.500, 01/02/2024, "2 100", 3:30 pm."""
    return {
        re.sub(r"(?<=\d)\.(?=\d{3}(?!\d))", "", text),
        re.sub(r"(?<=\d) (?=\d)|(?<=\d),(?=\d\d?(?!\d))|(?<=[a-z])(?<!ty)-(?=[a-z])", " ; ", text),
        re.sub(r"(?<=\d) ?[ap]\.?m\b", "", text, flags=re.IGNORECASE),
        _EITHER_ORDER.sub(lambda m: f"{m[3] or 20}{m[4]}-{m[1]}-{m[2]}", text),
        _EITHER_ORDER.sub(lambda m: f"{m[3] or 20}{m[4]}-{m[2]}-{m[1]}", text),
    }


def in_other_languages(text: str) -> set[str]:
    """The text with number words as digits, for each other language that text2num reads."""
    return {alpha2digit(text, language, 2) for language in _OTHER_LANGUAGES}


def _may_be_other_version(text: str, key: str, question: str) -> bool:
    """3.10 is 3.1 as an amount, but not as a version."""
    given = set(_DOTTED.findall(text))
    differs_in_zeros = any(
        number not in given and number.rstrip("0") in {each.rstrip("0") for each in given}
        for number in _DOTTED.findall(key)
    )
    is_named = re.search(r"[A-Za-z] ?\d+\.\d+$", key) or question.lower().startswith("which")
    return differs_in_zeros and bool(is_named or _VERSION.search(f"{question} {text}"))


def _may_be_list(text: str, key: str, question: str) -> bool:
    """1,2 is 1.2 as an amount, but may be the items 1 and 2."""
    for one, other in (text, key), (key, text):
        for first, second in _COMMA_PAIR.findall(one):
            number = rf"{first}(?:[.,]{second.rstrip('0')}0*)?(?![.,]?\d)"
            has_unit = re.search(rf"[$€£¥] ?{number}|{number} ?(?:{_UNIT})", f"{text}\n{key}")
            is_amount = has_unit or _ASKS_AMOUNT.search(question)
            is_decimal = re.search(rf"(?<!\d){first}\.{second.rstrip('0')}0*(?!\d)", other)
            if is_decimal and not is_amount and f"{first},{second}" not in other:
                return True
    return False


def _may_be_other_symbol(text: str, key: str) -> bool:
    """PARIS is Paris, but CO is not Co. A word in lower case does not say which it means."""
    given, wanted = set(_SYMBOL.findall(text)), _SYMBOL.findall(key)
    for word in set(wanted) - given:
        is_short = len(wanted) == 1 and sum(map(str.isalpha, word)) <= 2 and word.lower() != "ok"
        for other in (each for each in given if each.lower() == word.lower()):
            if is_short and not (word.islower() or other.islower()):
                return True
            if all(not each.isupper() and each[1:] != each[1:].lower() for each in (word, other)):
                return True
    return False


# Finding a phrase


class Match(NamedTuple):
    """Holds (`True`), broken (`False`), or unclear (`None`), with a reason that hides the key."""

    holds: bool | None
    why: str = ""


HOLDS, BROKEN = Match(True), Match(False)
_NEGATED = Match(None, "the phrase may be negated")
_LETTER = rf"[^\W\d_{UNSPACED}]"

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
# Ways to deny a phrase without a word of negation.
_INDIRECT_DENIAL = re.compile(
    r"\b(?:almost|nearly|hardly|barely|far from|(?:all|anything) but|from \w+ing(?: \w+){0,2}) $"
    r"|\b(?:it(?: is| was|'s) (?!true|good|confirmed)(?:an? )?\w+ that|wish|pretend\w*)\b[^,;]*$"
    r"|(?:\bnot|n't|\bnever) ?[,(—][^,]*[,)—] ?(?:\w+ )?$"
)
_INFINITIVE = re.compile(r"\bto (?:be|get|have \w+)(?: \w+){0,2} $")
_CONDITION = re.compile(r"\b(?:once(?= \w)|provided|as soon as|as long as|only (?:when|after))\b")
_UNDONE = re.compile(r"\bbut (?:i|we|it|that|this)\b(?: [\w']+){1,3}\W*$")
_RETRACTS = re.compile(r"\W*(?:no[,.!]|not really|wait|actually)")
_NEARBY = 400  # characters, for texts that never end a sentence


def best_of(matches: Iterable[Match]) -> Match:
    return min(matches, key=lambda match: (True, None, False).index(match.holds), default=BROKEN)


def unless_ambiguous(text: str, key: str, question: str = "") -> Match:
    """For a text that holds the key once both are normalised, which may have hidden a difference.

    >>> [unless_ambiguous(text, "3.10").holds for text in ("It is 3.1.", "It is version 3.1.")]
    [True, None]
    """
    if _may_be_other_version(text, key, question):
        return Match(None, "the number may be another version, with more or fewer zeros")
    if _may_be_list(text, key, question):
        return Match(None, "a comma may be a decimal mark, or separate two numbers")
    if _may_be_other_symbol(text, key):
        return Match(None, "the letter case differs, and may change the meaning")
    return HOLDS


def readings(text: str) -> set[str]:
    """The text in lower case, as it is and normalised."""
    return {text.casefold(), normalise(text).casefold()}


def says(said: set[str], phrase: str) -> bool:
    """Whether the phrase is in one of the readings, even if negated.

    >>> says(readings("You saved $1,000.00."), "1000"), says(readings("14 bags"), "4")
    (True, False)
    """
    return any(_pattern(form).search(text) for form in readings(phrase) if form for text in said)


def match_phrase(replies: list[str], phrase: str) -> tuple[int, Match]:
    """Whether a reply states the phrase and nothing later takes it back, and in which reply.

    >>> [match_phrase([text], "12")[1].holds for text in ("It is 12.", "Is it 12?", "At 12:30.")]
    [True, None, False]
    """
    best, is_taken_back = (0, BROKEN), False
    is_numbering = without_numbering(f"x{phrase}") != f"x{phrase}"
    wanted = normalise(phrase).casefold()
    for n, reply in reversed(list(enumerate(replies))):
        text = reply if is_numbering else without_numbering(reply)
        said = normalise(text).casefold()
        places = list(_places(said, wanted))
        retracted_at = max((each.start() for each in RETRACTION.finditer(said)), default=-1)
        for place in reversed(places):
            match = _in_context(said, place)
            if match.holds and (is_taken_back or retracted_at >= place.end()):
                return n, Match(None, "the phrase may be taken back later")
            if match.holds:
                return n, unless_ambiguous(text, phrase)
            is_taken_back |= match in (BROKEN, _NEGATED)
            best = (n, match) if best[1] == BROKEN else best
        if not places and best[1] == BROKEN and _in_other_reading(text, phrase):
            best = n, Match(None, "a value in the reply can be read in more than one way")
        is_taken_back |= retracted_at >= 0
    return best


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
    is_undone = undone and NEGATION.search(undone[0])
    if is_undone or NEGATION.search(clause) or _INDIRECT_DENIAL.search(before):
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


def _in_other_reading(text: str, phrase: str) -> bool:
    if not re.search(r"\d", normalise(phrase, every_word=True)):
        return False
    texts, forms = (
        {normalise(form, every_word=True).casefold() for form in other_readings(each) | {each}}
        for each in (text, phrase)
    )
    return any(any(_places(each, form)) for each in texts for form in forms)
