"""Which groups a trace belongs to, and in what order the groups come."""

import re
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import pairwise
from zoneinfo import ZoneInfo, available_timezones

from judgekit.schema import (
    PLACEHOLDER,
    InputError,
    Result,
    all_fields,
    count,
    field_values,
    unknown_field,
)

NO_TIME, NO_VALUE, REDACTED, OTHERS = "(no time)", "(none)", "(redacted)", "(others)"
_PERIODS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}
_SYNONYMS = {"daily": "day", "date": "day", "weekly": "week", "monthly": "month"}
_LONGEST_GAP = 31
_MOST_NAMES = 200
_IS_VERSION = re.compile(r"(version|release|revision|commit|sha|build)([_ .-]?id)?$")
_HASH = re.compile(r"(?=\d*[a-f])[0-9a-f]{7,}")


class Grouping:
    """By run. Its subclasses group by period and by field."""

    timezone: str | None = None
    is_ordered = True

    def __init__(self, by: str) -> None:
        self.by = by
        self.notes: list[str] = []

    def groups_of(self, result: Result, run: str) -> list[str]:
        return [run]

    def in_order(self, sizes: dict[str, int], times: dict[str, datetime]) -> list[str]:
        """`times` has the latest start in each group, and `sizes` is in the order of the runs."""
        return sorted(sizes, key=times.__getitem__) if sizes.keys() <= times.keys() else [*sizes]


def grouping(by: str, timezone: str) -> Grouping:
    word = by.strip().casefold()
    word = _SYNONYMS.get(word, word.removesuffix("s"))
    if word in _PERIODS:
        return _ByPeriod(word, timezone)
    return Grouping(word) if word == "run" else _ByField(by.strip())


class _ByPeriod(Grouping):
    def __init__(self, by: str, timezone: str) -> None:
        super().__init__(by)
        self._zone = _zone(timezone)
        self.timezone = str(self._zone)
        self._names: dict[date, str] = {}

    def groups_of(self, result: Result, run: str) -> list[str]:
        # Some programs write the year 1 or 1970 for a time that was never set.
        if result.started_at is None or not 1970 < result.started_at.year < 9999:
            return [NO_TIME]
        day = result.started_at.astimezone(self._zone).date()
        if day not in self._names:
            self._names[day] = day.strftime(_PERIODS[self.by])
        return [self._names[day]]

    def in_order(self, sizes: dict[str, int], times: dict[str, datetime]) -> list[str]:
        days = sorted(day for day, name in self._names.items() if name in sizes)
        if not days:
            raise InputError(
                f"no trace has a start time, so there is no trend by {self.by}. Give the records "
                'a field "started_at" in ISO form, or group them with --by run.'
            )
        names = {self._names[day] for day in days}
        for last, following in pairwise(days):
            between = (last + timedelta(n) for n in range((following - last).days))
            empty = {day.strftime(_PERIODS[self.by]) for day in between} - names
            if len(empty) <= _LONGEST_GAP:
                names |= empty
            else:
                gap = count(len(empty), f"empty {self.by}")
                self.notes.append(f"The {gap} after {self._names[last]} are not listed.")
        if untimed := sizes.get(NO_TIME):
            self.notes.append(f"{NO_TIME} holds {count(untimed, 'trace')} with no readable time.")
        return sorted(names) + [NO_TIME] * bool(untimed)


class _ByField(Grouping):
    def __init__(self, by: str) -> None:
        super().__init__(by)
        self.is_ordered = bool(_IS_VERSION.search(by.casefold()))
        self._spellings: dict[str, str] = {}
        self._known: set[str] = set()

    def groups_of(self, result: Result, run: str) -> list[str]:
        if not (values := field_values(result, self.by)):
            if not self._spellings and len(self._known) < _MOST_NAMES:
                self._known.update(all_fields(result))
            return [NO_VALUE]
        names = map(group_name, values)
        return list({self._spellings.setdefault(self._key(name), name) for name in names})

    def _key(self, value: str) -> str:
        return re.sub(r"^v(?=\d)", "", value.casefold()) if self.is_ordered else value.casefold()

    def in_order(self, sizes: dict[str, int], times: dict[str, datetime]) -> list[str]:
        if not self._spellings:
            cause = unknown_field(self.by, self._known).cause
            raise InputError(f"{cause} You can also group by day, week, month or run.")
        rest = [name for name in (OTHERS, REDACTED, NO_VALUE) if name in sizes]
        names = sorted(sizes.keys() - rest, key=lambda name: _natural(self._key(name)))
        if self.is_ordered and not all(map(_is_numbered, names)):
            self.is_ordered = all(name in times for name in names)
            if self.is_ordered:
                names.sort(key=times.__getitem__)
                self.notes.append("The versions are in the order of their latest traces.")
        return names + rest


def group_name(value: str) -> str:
    """Placeholders are numbered within a trace, so equal ones may hide different values."""
    return REDACTED if PLACEHOLDER.search(value) else value


def is_named(group: str) -> bool:
    """False for the groups that collect the rest, which have no place in a series."""
    return group not in (NO_TIME, NO_VALUE, REDACTED, OTHERS)


def _is_numbered(version: str) -> bool:
    return bool(re.search(r"\d", version)) and not _HASH.fullmatch(version.casefold())


def _natural(name: str) -> list[tuple[int, int, str]]:
    """1.9 comes before 1.10-rc1, that before 1.10, and that before 1.10.1."""
    parts = re.findall(r"[0-9]+|[^\W0-9_]+", name)
    early = ("a", "alpha", "b", "beta", "dev", "pre", "preview", "rc")
    ranked = [
        (3, int(part), "") if part.isdecimal() else (0 if at and part in early else 2, 0, part)
        for at, part in enumerate(parts)
    ]
    return [*ranked, (1, 0, name)]


def _zone(name: str) -> tzinfo:
    if (wanted := name.strip().replace(" ", "_").casefold()) in ("utc", "z"):
        return UTC
    zones = sorted(available_timezones())
    for zone in zones:
        if zone.casefold() == wanted:
            return ZoneInfo(zone)
    city = [zone for zone in zones if zone.casefold().endswith(f"/{wanted}")]
    hint = f'Did you mean "{city[0]}"?' if city else "Give a name such as Europe/Paris."
    raise InputError(f'unknown time zone "{name}". {hint}')
