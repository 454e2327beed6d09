"""The secrets of one trace: their placeholders, and the other places where they occur."""

import html
import json
import re
from base64 import b64decode
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote, quote_plus, unquote

from judgekit.redaction._values import Span, is_common
from judgekit.schema import PLACEHOLDER

_HEAD = 4
"""A shorter value is hidden only where it was found: elsewhere it is likely another thing."""
_LIKE_A_PART = re.compile(r"[A-Za-z]{,7}|\d{,7}|.{,5}")
"""Such a value is hidden elsewhere only as a whole word."""
_GUESSED = ("password", "key", "token", "pin", "cookie")
"""The kinds that no suite asked for. A common value of these is hidden only where it was found."""
_LONGEST_CUT = 400
_CUT = re.compile(r"…|\.\.\.")
_INSIDE_WORD = re.compile(r"(?<=[0-9A-Za-z])(?<!\\[nrt])(?<!%[0-9A-F]{2})[0-9A-Za-z]")


class KnownSecrets:
    def __init__(self) -> None:
        self._values: dict[str, str] = {}  # by each of their spellings
        self._searched: set[str] = set()  # the spellings that are hidden everywhere
        self._kinds: dict[str, str] = {}
        self._placeholders: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)  # by a spelling's head
        self._index: tuple[re.Pattern[str], list[str]] | None = None

    def __len__(self) -> int:
        return len(self._kinds)

    def reserve(self, text: str) -> None:
        """Give no new value a placeholder that an earlier redaction left in `text`."""
        for placeholder in PLACEHOLDER.findall(text):
            _, kind, number = placeholder[:-1].split(":")
            self._counts[kind] = max(self._counts[kind], int(number))

    def learn(self, written: str, kind: str) -> None:
        everywhere = kind not in _GUESSED or not is_common(written)
        if written in (self._searched if everywhere else self._values):
            return
        spellings = _spellings(written, kind)
        value = next((self._values[s] for s in spellings if s in self._values), written)
        self._kinds.setdefault(value, kind)
        for spelling in spellings:
            self._values.setdefault(spelling, value)
            if everywhere:
                self._searched.add(spelling)
            if everywhere and len(spelling) >= _HEAD:
                self._lengths[spelling[:_HEAD]].add(len(spelling))
        self._index = None

    def placeholder(self, written: str, kind: str) -> str:
        """Numbered in order of use. A hash would let a weak password be guessed."""
        spelling = written if written in self._values else self._completed(written.rstrip("…"))
        value = self._values[spelling] if spelling else written
        if value not in self._placeholders:
            kind = self._kinds.get(value, kind)
            self._counts[kind] += 1
            self._placeholders[value] = f"[REDACTED:{kind}:{self._counts[kind]}]"
        return self._placeholders[value]

    def occurrences(self, text: str) -> Iterator[Span]:
        """Known values, whole or cut off, in a time that does not grow with their number."""
        if not self._lengths:
            return
        covered = 0
        for head in self._indexed()[0].finditer(text):
            start = head.start()
            lengths = self._lengths.get(text[start : start + _HEAD])
            if lengths and start >= covered and (end := self._end(text, start, lengths)):
                covered = end
                yield Span(start, end, "")
        for cut in re.finditer(rf"(?a)\b\w\S{{0,{_HEAD - 2}}}(?=…)", text) if "…" in text else ():
            if self._completed(cut[0]):
                yield Span(*cut.span(), "")

    def _end(self, text: str, start: int, lengths: set[int]) -> int | None:
        starts_word = not _INSIDE_WORD.match(text, start)
        for length in sorted(lengths, reverse=True):
            end = start + length
            is_known = end <= len(text) and text[start:end] in self._searched
            is_word = starts_word and not _INSIDE_WORD.match(text, end)
            if is_known and (is_word or not _LIKE_A_PART.fullmatch(text, start, end)):
                return end
        cut = _CUT.search(text, start + _HEAD, start + min(max(lengths), _LONGEST_CUT) + 3)
        return cut.start() if cut and self._completed(text[start : cut.start()]) else None

    def _completed(self, beginning: str) -> str | None:
        """A known spelling that begins so."""
        spellings = self._indexed()[1] if self._lengths else []
        at = bisect_left(spellings, beginning)
        return next((s for s in spellings[at : at + 1] if s.startswith(beginning)), None)

    def _indexed(self) -> tuple[re.Pattern[str], list[str]]:
        if self._index is None:
            columns = zip(*self._lengths, strict=True)
            first, *rest = (f"[{re.escape(''.join(sorted(set(c))))}]" for c in columns)
            self._index = re.compile(f"{first}(?={''.join(rest)})"), sorted(self._searched)
        return self._index


def _spellings(written: str, kind: str) -> list[str]:
    """A value as JSON, Python, HTML, a URL, a pattern and a one-line message write it."""
    plain = [written]
    if "\\" in written:
        with suppress(ValueError):
            plain.append(json.loads(f'"{written}"'))
    if kind == "cookie":  # a session's id is also used without its name
        plain += re.findall(r"=([^\s;]{16,})", written)[:1]
    if "%" in written:
        plain.append(unquote(written))
    if "&" in written:
        plain.append(html.unescape(written))
    with suppress(ValueError):  # Kubernetes and Basic authentication encode a secret so
        decoded = b64decode(written, validate=True).decode("ascii").strip()
        is_word = is_common(decoded) or (decoded.isalpha() and kind != "password")
        plain += [decoded] if len(decoded) >= 6 and decoded.isprintable() and not is_word else []
    if kind in ("card", "phone"):
        plain.append(re.sub(r"\D", "", written))
    if kind == "email":
        plain.append(written.lower())
    spellings = list(plain)
    for value in plain:
        if not (value.isascii() and value.isalnum()):
            escaped, raw = (
                json.dumps(value, ensure_ascii=False)[1:-1],
                value.encode(errors="replace"),
            )
            spellings += [escaped, json.dumps(value)[1:-1], json.dumps(escaped)[1:-1]]
            spellings += [
                repr(value)[1:-1],
                html.escape(value),
                quote(raw, safe=""),
                quote_plus(raw),
            ]
            spellings += [re.escape(value), " ".join(value.split()), " ".join(escaped.split())]
    return [spelling for spelling in dict.fromkeys(spellings) if spelling]
