from datetime import UTC, date, datetime, timedelta

import pytest

from judgekit import InputError
from judgekit.integrations._since import start_time

NOW = datetime(2026, 12, 20, tzinfo=UTC)


@pytest.mark.parametrize(
    "since",
    [
        *("7d", "7 Days ago", "1w", "168h", "last 7 days", timedelta(7), date(2026, 12, 13)),
        *("2026-12-13", "2026/12/13", "13.12.2026", "12/13/2026", "13 Dec 2026", "２０２６-12-13"),
        *("December 13, 2026", "2026-12-13T01:00+01:00", "2026-12-13 00:00 UTC"),
    ],
)
def test_spellings_of_one_time(since):
    assert start_time(since, NOW) == datetime(2026, 12, 13, tzinfo=UTC)


@pytest.mark.parametrize(
    ("since", "cause"),
    [
        ("1m", "minutes and months"),
        ("01/02/2026", "the day or the month"),
        ("2026-12-13T09:00", "time zone"),
        ("2027-01-01", "future"),
        ("soon", "not a time"),
        ("9999999999d", "too long ago"),
    ],
)
def test_doubtful_time_is_refused_with_the_cause(since, cause):
    with pytest.raises(InputError, match=cause):
        start_time(since, NOW)
