"""Every way to find a secret in a text, each with the marks without which it finds none."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from judgekit.redaction._labelled import (
    in_kubernetes_secrets,
    labelled_credentials,
    labelled_fields,
)
from judgekit.redaction._markup import MARKUP_MARKS, behind_markup
from judgekit.redaction._names import NAME_MARKS
from judgekit.redaction._placed import (
    PASSWORD_PLACES,
    in_commands,
    in_logins,
    named_after,
    paired,
    passwords_at,
    typed_into,
)
from judgekit.redaction._tables import in_inserts, in_tables
from judgekit.redaction._values import Span
from judgekit.schema import CREDENTIAL, CREDENTIAL_MARKS, Redaction

Find = Callable[[str], Iterable[Span]]


class Finder(NamedTuple):
    marks: tuple[str, ...]
    """In lower case. The empty mark is in every text."""
    find: Find


def _matches(pattern: str | re.Pattern[str], kind: str) -> Find:
    compiled = re.compile(pattern)
    group = "value" if "value" in compiled.groupindex else 0
    return lambda text: (Span(*m.span(group), kind) for m in compiled.finditer(text) if m[group])


_AS_USER = r"https?://(?P<value>[0-9A-Za-z_-]{20,200})@"
_IN_QUERY = r"[?&](?i:key|sig|(?:x-amz-|x-goog-)?signature)=(?P<value>[\w%+/=.-]{16,})"
_BEARER = r"(?a)[Bb]earer +(?P<value>(?=[\w.~+/-]{0,64}\d)[\w.~+/-]{8,}=*(?<!\.))"
# These marks are common, and count only in a name or at the start of an option.
_IN_PLACE = {**NAME_MARKS, "-": re.compile(r"-(?<!\w-)[a-z]")}
_CREDENTIALS = (
    Finder(tuple(mark.lower() for mark in CREDENTIAL_MARKS), _matches(CREDENTIAL, "credential")),
    *(Finder(tuple(NAME_MARKS), find) for find in (labelled_credentials, paired, in_tables)),
    Finder(MARKUP_MARKS, behind_markup),
    Finder(("kind: ",), in_kubernetes_secrets),
    Finder(("cred", "login", "log in", "sign in", "basic auth", "pass"), in_logins),
    Finder(("value:", "value="), named_after),
    Finder(("password", "passcode", "api key"), typed_into),
    Finder(("-",), in_commands),
    Finder(("insert ",), in_inserts),
    *(Finder(marks, passwords_at(place)) for marks, place in PASSWORD_PLACES.items()),
    Finder(("://",), _matches(_AS_USER, "token")),
    Finder(("://",), _matches(_IN_QUERY, "key")),
    Finder(("bearer ",), _matches(_BEARER, "token")),
)

# Boundaries are those of ASCII, since Chinese text has no spaces around an address or a number.
_EMAIL = (
    r"(?a)(?:(?<![\w.%+\\-])|(?<=\\[nt]))[\w.%+-]{1,64}(?:@|%40)"
    r"(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24}"
)
_START = r"(?a)(?:(?<![\w+])(?<!\d[.-])(?<![A-Za-z]-)|(?<=\\[nt]))"
_END = r"(?!\w|[.-]\d)"
_PHONE = (
    rf"{_START}(?:\+[1-9](?:[ .-]?\(?\d\)?){{6,13}}[ .-]?\d"  # international
    r"|(?:86[ -]?)?1[3-9]\d[ -]?\d{4}[ -]?\d{4}"  # Chinese mobile
    r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"  # North American
    rf"|(?:\(0\d{{1,4}}\) ?|0\d{{1,4}}[ -])\d{{3,4}}[ -]?\d{{3,4}}){_END}"  # with an area code
)
_CARD = re.compile(
    rf"{_START}(?=([2-6]\d{{12,18}}"
    r"|[2-6]\d{3}([ -])(?:\d{6}\2\d{4,5}|\d{4}\2\d{4}\2\d{4}))"
    r"(\2\d{3}(?!\d))?(?!\w))"
)


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0


def _cards(text: str) -> Iterator[Span]:
    for match in _CARD.finditer(text):
        # Three more digits may end a long number, or be a security code after a usual one.
        for end in (match.end(1), match.end(3)):
            if end > 0 and _passes_luhn(text[match.start() : end]):
                yield Span(match.start(), end, "card")
                break


def finders_for(settings: Redaction, secrets: Iterable[str]) -> list[Finder]:
    names = [name for name in settings.fields if re.fullmatch(r"[\w *-]*\w[\w *-]*", name)]
    anywhere = [
        *(_matches(pattern, "secret") for pattern in secrets),
        *(_matches(pattern, "pattern") for pattern in settings.patterns),
        *([_cards] if settings.cards else []),
        *([_matches(_PHONE, "phone")] if settings.phones else []),
        *([labelled_fields(names)] if names else []),
    ]
    emails = [Finder(("@", "%40"), _matches(_EMAIL, "email"))] if settings.emails else []
    return [*_CREDENTIALS, *emails, *(Finder(("",), find) for find in anywhere)]


def likely(finders: list[Finder], text: str) -> list[Finder]:
    """The finders that may find something in `text`, with only the marks that it holds."""
    lower = text.lower()
    held: dict[str, bool] = {}
    kept = []
    for marks, find in finders:
        for mark in marks:
            if mark not in held:
                in_place = _IN_PLACE.get(mark)
                held[mark] = mark in lower and (not in_place or bool(in_place.search(lower)))
        if own := tuple(mark for mark in marks if held[mark]):
            kept.append(Finder(own, find))
    return kept
