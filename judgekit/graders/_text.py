"""Whether a text says a phrase, however either is written."""

import re
import unicodedata

from judgekit.graders._numbers import multiplied_out, ungrouped, with_iso_dates

# Scripts whose words are not set apart by spaces.
UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_IDLE_SPACE = re.compile(rf" (?:(?<=[{UNSPACED}] )|(?=[{UNSPACED}]))")
_BARE_FRACTION = re.compile(r"\.(?<![^\s$(=-]\.)(?=\d)")
_DIGIT = re.compile(r"\d")
_PLAIN_MARKS = str.maketrans({"’": "'", "`": None, "\N{MINUS SIGN}": "-", "\N{HYPHEN}": "-"})
_SHORT_WORD = re.compile(r"(?<![a-z])[a-z]{1,3}$")


def readings(text: str) -> set[str]:
    """The text in plain lower case, once for each way in which its numbers can be read."""
    # Between digits, a Chinese comma mostly ends a clause, and sometimes groups thousands.
    found = {_plain(form) for form in {text, text.replace("，", ", ")}}
    if not _DIGIT.search(next(iter(found))):
        return found
    found |= set(map(with_iso_dates, found))
    found = {reading for form in found for reading in ungrouped(form)}
    return found | set(map(multiplied_out, found))


def _plain(text: str) -> str:
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    plain = plain.translate(_PLAIN_MARKS).replace("**", "")
    return _BARE_FRACTION.sub("0.", _IDLE_SPACE.sub("", plain))


def says(said: set[str], phrase: str) -> bool:
    """Whether the phrase is in one of the readings. A number must be whole: 4 is not in 14.

    A word must start there, and may go on unless it is short: "refund" is in "refunded", but
    "valid" is not in "invalid", nor "no" in "now".

    >>> says(readings("You saved $1,000.00."), "1000"), says(readings("14 bags"), "4")
    (True, False)
    """
    for wanted in filter(None, readings(phrase)):
        before = r"(?<!\d)(?<!\d[.,])" if wanted[0].isdigit() else ""
        before = "(?<![a-z])" if "a" <= wanted[0] <= "z" else before
        after = r"(?![.,]?\d)" if wanted[-1].isdigit() else ""
        after = "(?:s|e?d)?(?![a-z])" if _SHORT_WORD.search(wanted) else after
        pattern = re.compile(before + re.escape(wanted) + after)
        if any(wanted in reading and pattern.search(reading) for reading in said):
            return True
    return False
