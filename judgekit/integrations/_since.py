"""The time from which to pull, as people type it."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

from judgekit.schema import InputError, shorten

Since = str | date | timedelta

_UNITS = {
    "minutes": "min mins minute minutes",
    "hours": "h hr hrs hour hours",
    "days": "d day days",
    "weeks": "w wk wks week weeks",
}
_DAYS_AGO = {"today": 0, "yesterday": 1}
_DATES = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%Y年%m月%d日"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"),
)
_EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)
_FORMS = "Write it as 7d, 24h, 30min, 2026-12-01 or 2026-12-01T09:00+01:00."


def start_time(since: Since, now: datetime) -> datetime:
    """A date alone starts at midnight in UTC.

    >>> print(start_time("36h", datetime(2026, 12, 3, tzinfo=UTC)))
    2026-12-01 12:00:00+00:00
    """
    try:
        return _checked(_read(since, now) if isinstance(since, str) else since, now)
    except (ValueError, OverflowError) as error:
        problem = "too long ago" if isinstance(error, OverflowError) else error
        raise InputError(
            f'since is "{shorten(str(since), 60)}", which is {problem}. {_FORMS}'
        ) from None


def _checked(given: date | timedelta, now: datetime) -> datetime:
    if isinstance(given, timedelta):
        given = now - given
    if not isinstance(given, date):
        raise ValueError("not a time")
    if not isinstance(given, datetime):
        given = datetime.combine(given, time(), UTC)
    if given.tzinfo is None:
        raise ValueError("ambiguous without a time zone")
    if given > now:
        raise ValueError("in the future")
    return max(given, _EARLIEST).astimezone(UTC)


def _read(typed: str, now: datetime) -> date | timedelta:
    text = " ".join(unicodedata.normalize("NFKC", typed).lower().split())
    if text in _DAYS_AGO:
        return now.date() - timedelta(_DAYS_AGO[text])
    if period := re.fullmatch(r"(?:-|last )?(\d+(?:\.\d+)?) ?([a-z]+)(?: ago)?", text):
        if period[2] == "m":
            raise ValueError("ambiguous between minutes and months")
        for unit, spellings in _UNITS.items():
            if period[2] in spellings.split():
                return timedelta(**{unit: float(period[1])})
    dates = set()
    for form in _DATES:
        with suppress(ValueError):
            dates.add(datetime.strptime(re.sub(r"[-/., ]+", " ", text), form).date())
    if len(dates) > 1:
        raise ValueError("ambiguous, as the day or the month may come first")
    with suppress(ValueError):
        return dates.pop() if dates else date.fromisoformat(text)
    with suppress(ValueError):
        return datetime.fromisoformat(re.sub(r" ?(utc|gmt|z)$", "Z", text).upper())
    raise ValueError("not a time")
