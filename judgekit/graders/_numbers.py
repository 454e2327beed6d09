"""The many ways to write one number or date, each brought to one form."""

import re
from decimal import Decimal

# Grouping marks, the decimal mark, and the digits that may follow it.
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
_UNITS = {
    word: number
    for words in (
        "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
        "fifteen sixteen seventeen eighteen nineteen",
        "zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth "
        "thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth",
    )
    for number, word in enumerate(words.split())
}
_TENS = {
    word: 10 * number
    for number, word in enumerate(
        "twenty thirty forty fifty sixty seventy eighty ninety".split(), 2
    )
}
_ONES = "|".join(word for word, number in _UNITS.items() if 0 < number < 10)
_IN_ENGLISH = re.compile(rf"\b(?:({'|'.join(_TENS)})(?:[ -]({_ONES}))?|({'|'.join(_UNITS)}))\b")
SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
SCALES |= {"万亿": 12, "千万": 7, "百万": 6, "亿": 8, "万": 4, "千": 3}
_SCALED = re.compile(
    rf"(?<![\d.])(\d{{1,15}}(?:\.\d{{1,9}})?) ?({'|'.join(SCALES)})(?![a-z克米瓦卡])"
)

_DIGITS = {digit: n for n, digit in enumerate("零一二三四五六七八九")} | {"〇": 0, "两": 2}
_PLACES = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8}
_IN_CHINESE = re.compile(
    rf"(?!一[共般些起定直样致下切旦同])[十{''.join(_DIGITS)}][{''.join(_DIGITS | _PLACES)}]{{0,20}}"
)

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_MONTH = (
    r"\b(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY, _YEAR = r"(?<!\d)(?P<day>\d\d?)(?:st|nd|rd|th)?(?!\d)", r"(?<!\d)(?P<year>\d{4})(?!\d)"
_DATES = [
    re.compile(pattern)
    for pattern in (
        rf"{_MONTH} {_DAY},? ?{_YEAR}",
        rf"{_DAY} (?:of )?{_MONTH},? {_YEAR}",
        rf"{_YEAR}[-/.年](?P<month>\d\d?)[-/.月]{_DAY}[日号]?",
        rf"(?<!\d)(?P<day>1[3-9]|[23]\d)[-/.](?P<month>\d\d?)[-/.]{_YEAR}",
        rf"(?<!\d)(?P<month>\d\d?)[-/.](?P<day>1[3-9]|[23]\d)[-/.]{_YEAR}",
    )
]


def ungrouped(text: str) -> set[str]:
    """The text with plain numbers, once for each convention of grouping them.

    >>> sorted(ungrouped("1.500"))
    ['1.5', '1.500', '1500']
    """
    return {convention.sub(_plain, text) for convention in _CONVENTIONS}


def _plain(number: re.Match[str]) -> str:
    if number[0].isdigit():
        return number[0]
    whole, fraction = re.sub(r"\D", "", number["whole"]), (number["fraction"] or "").rstrip("0")
    return f"{whole}.{fraction}" if fraction else whole


def in_digits(text: str) -> str:
    """Number words as digits.

    >>> in_digits("twenty-one, 三百零五, 一九四九")
    '21, 305, 1949'
    """
    text = _IN_ENGLISH.sub(lambda m: str(_TENS.get(m[1], 0) + _UNITS.get(m[2] or m[3], 0)), text)
    return _IN_CHINESE.sub(lambda numeral: str(_chinese_value(numeral[0])), text)


def _chinese_value(numeral: str) -> int:
    if not _PLACES.keys() & set(numeral):
        return int("".join(str(_DIGITS[digit]) for digit in numeral))
    place = max(_PLACES.keys() & set(numeral), key=_PLACES.__getitem__)
    many, _, rest = numeral.partition(place)
    more = _chinese_value(rest) if rest else 0
    if rest in _DIGITS:  # 两千五 is 2500
        more *= _PLACES[place] // 10
    return (_chinese_value(many) if many else 1) * _PLACES[place] + more


def multiplied_out(text: str) -> str:
    """
    >>> multiplied_out("1.5 million, 3万")
    '1500000, 30000'
    """
    return _SCALED.sub(lambda m: f"{Decimal(m[1]).scaleb(SCALES[m[2]]).normalize():f}", text)


def with_iso_dates(text: str) -> str:
    """Whole dates whose order leaves no doubt, which that of 01/02/2024 does.

    >>> with_iso_dates("5th of jan 2024, 2024年1月5日")
    '2024-01-05, 2024-01-05'
    """
    for date in _DATES:
        text = date.sub(_iso, text)
    return text


def _iso(date: re.Match[str]) -> str:
    month = int(date["month"]) if date["month"].isdigit() else _MONTHS.index(date["month"][:3]) + 1
    return f"{date['year']}-{month:02}-{int(date['day']):02}"
