"""The many ways to write one number, amount, time or date, each brought to one form."""

import re
from decimal import Decimal

from text_to_num import alpha2digit  # type: ignore[import-untyped]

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


def with_plain_values(text: str, *, every_word: bool = False) -> str:
    """A lone "one" or "十" is often no number, and is read as one only with `every_word`.

    >>> with_plain_values("$1.5 million, 三百零五, twenty-one, 3 pm, 5th of Jan 2024, 3.45E+01")
    '1500000$, 305, 21, 15:00, 5_jan_2024, 34.5'
    """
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
    return _LEADING_UNIT.sub(r"\2\1", text)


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


def may_be_other_version(text: str, key: str, question: str = "") -> bool:
    """3.10 is 3.1 as an amount, but not as a version.

    >>> [may_be_other_version(text, "3.10") for text in ("It is 3.1.", "It is version 3.1.")]
    [False, True]
    """
    given = set(_DOTTED.findall(text))
    is_respelt = any(
        number not in given and number.rstrip("0") in {each.rstrip("0") for each in given}
        for number in _DOTTED.findall(key)
    )
    is_named = re.search(r"[A-Za-z] ?\d+\.\d+$", key) or question.lower().startswith("which")
    return is_respelt and bool(is_named or _VERSION.search(f"{question} {text}"))


def _ungrouped(number: re.Match[str]) -> str:
    if number[0].isdigit():
        return number[0]
    whole, fraction = re.sub(r"\D", "", number["whole"]), (number["fraction"] or "").rstrip("0")
    return f"{whole}.{fraction}" if fraction else whole


def _multiplied_out(number: re.Match[str]) -> str:
    exponent = _SCALES[number[2].lower()] if number[2] else int(number[3])
    return f"{Decimal(number[1]).scaleb(exponent).normalize():f}"


def _chinese_value(numeral: str) -> int:
    if not _PLACES.keys() & set(numeral):
        return int("".join(str(_DIGITS[digit]) for digit in numeral))
    place = max(_PLACES.keys() & set(numeral), key=_PLACES.__getitem__)
    many, _, rest = numeral.partition(place)
    more = _chinese_value(rest) if rest else 0
    if rest in _DIGITS:  # 两千五 is 2500
        more *= _PLACES[place] // 10
    return (_chinese_value(many) if many else 1) * _PLACES[place] + more


def _time(time: re.Match[str]) -> str:
    hour, minute, half = time.groups()
    if not (minute or half):
        return time[0]
    hours = int(hour) % 12 + 12 * (half in "pP") if half and int(hour) <= 12 else int(hour)
    return f"{hours}:{minute or '00'}"


def _date(found: re.Match[str]) -> str:
    day, month, year = map(found.groupdict().get, ("day", "month", "year"))
    name = _MONTHS[int(month) - 1] if month and month.isdigit() else str(month)[:3].lower()
    return "_".join(filter(None, [day and str(int(day)), name, year]))
