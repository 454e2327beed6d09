"""Find a trace's secrets, then replace each with a placeholder wherever it occurs."""

import html
import json
import re
from base64 import b64decode, b64encode
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVarTuple
from urllib.parse import quote, quote_plus, unquote

from judgekit.redaction._dialogue import DialogueTracker
from judgekit.redaction._finders import applicable, finders_for
from judgekit.redaction._hints import Hint, Secret, is_common, secret_in
from judgekit.redaction._traversal import TextMapper, all_text, field_paths
from judgekit.schema import CREDENTIAL, PLACEHOLDER, Redaction

Items = TypeVarTuple("Items")
_AROUND_PLACEHOLDERS = re.compile(f"({PLACEHOLDER.pattern})")


class Redactor:
    """Hides the secrets of one trace. A value keeps its placeholder from call to call.

    `secrets` are the patterns of the `secret` rule, whose matches are hidden too.

    >>> Redactor(Redaction()).redact({"password": "hunter2"}, "I typed hunter2.")
    ({'password': '[REDACTED:password:1]'}, 'I typed [REDACTED:password:1].')
    """

    def __init__(self, settings: Redaction, secrets: Iterable[str] = ()) -> None:
        self._secrets = list(secrets)
        self._finders = finders_for(settings, self._secrets)
        self._fields = field_paths(settings.fields)
        self._known = _KnownSecrets()
        self._dialogue = DialogueTracker()

    @property
    def found(self) -> int:
        """How many secrets it has found."""
        return len(self._known)

    def redact(self, *items: *Items) -> tuple[*Items]:
        """Redacted copies of pydantic models or JSON-like data. The originals do not change."""
        self._dialogue.follow(items)
        hidden: Any = self._redact_once(items, only_for_new=False)
        if hidden is not items:
            # A placeholder ends a word, which may reveal a second secret right beside it.
            hidden = self._redact_once(hidden, only_for_new=True)
        return hidden  # type: ignore[no-any-return]

    def text(self, text: str) -> str:
        """A text, such as an error message, without any secret found so far or in it."""
        return self.redact(text)[0]

    def _redact_once(self, items: Any, only_for_new: bool) -> Any:
        everything = all_text(items)
        self._known.reserve(everything)
        finders = applicable(self._finders, everything)
        dialogue, answers = self._dialogue, self._dialogue.secrets
        if not (finders or answers or self._fields or self._known):
            return items
        spans: dict[tuple[str, Hint | None], list[Secret]] = {}

        def found_in(piece: str, hint: Hint | None) -> list[Secret]:
            if (piece, hint) not in spans:
                found = (span for each in applicable(finders, piece) for span in each.find(piece))
                spans[piece, hint] = [*secret_in(piece, hint), *found, *dialogue.secrets_in(piece)]
                for start, end, kind in spans[piece, hint]:
                    self._learn(piece[start:end], kind)
            return spans[piece, hint]

        def learn(text: str, hint: Hint | None) -> str:
            for piece in _pieces(text)[::2]:
                found_in(piece, hint)
            return text

        def hide(text: str, hint: Hint | None) -> str:
            pieces = _pieces(text)
            pieces[::2] = [self._hidden(piece, found_in(piece, hint)) for piece in pieces[::2]]
            return "".join(pieces)

        def worth_parsing(text: str) -> bool:
            return bool(self._fields or answers or applicable(finders, text))

        TextMapper(learn, self._fields, worth_parsing).apply(items)
        if not any(spans.values()) and (only_for_new or not self._known):
            return items
        return TextMapper(hide, self._fields, worth_parsing).apply(items)

    def _learn(self, value: str, kind: str) -> None:
        if value.endswith("…"):
            return  # only the beginning of a value
        if any(re.search(pattern, value) for pattern in self._secrets):
            kind = "secret"
        elif CREDENTIAL.match(value):
            kind = "credential"
        self._known.learn(value, kind)

    def _hidden(self, text: str, found: list[Secret]) -> str:
        parts, position = [], 0
        spans = [*found, *self._known.occurrences(text)]
        for start, end, kind in sorted(spans, key=lambda span: (span.start, -span.end)):
            if end > position:
                placeholder = self._known.placeholder(text[start:end], kind)
                parts += [text[position:start], placeholder]
                position = end
        return "".join([*parts, text[position:]])


def _pieces(text: str) -> list[str]:
    """Text and placeholders, alternating, so that a placeholder is never redacted again."""
    return _AROUND_PLACEHOLDERS.split(text) if "[REDACTED:" in text else [text]


# The values that were found, and their other occurrences

_PREFIX = 4
"""A shorter value is hidden only where it was found: elsewhere it is likely another thing."""
_LIKE_A_PART = re.compile(r"[A-Za-z]{,7}|\d{,7}|.{,5}")
"""Such a value is hidden elsewhere only as a whole word."""
_GUESSED = ("password", "key", "token", "pin", "cookie")
"""The kinds that no suite asked for. A common value of these is hidden only where it was found."""
_MAX_TRUNCATED = 400
_ELLIPSIS = re.compile(r"…|\.\.\.")
_INSIDE_WORD = re.compile(r"(?<=[0-9A-Za-z])(?<!\\[nrt])(?<!%[0-9A-F]{2})[0-9A-Za-z]")


class _KnownSecrets:
    """The secrets of one trace, with their spellings and placeholders."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}  # by each of their spellings
        self._searched: set[str] = set()  # the spellings that are hidden everywhere
        self._kinds: dict[str, str] = {}
        self._placeholders: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)  # by a spelling's prefix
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
            if everywhere and len(spelling) >= _PREFIX:
                self._lengths[spelling[:_PREFIX]].add(len(spelling))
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

    def occurrences(self, text: str) -> Iterator[Secret]:
        """Known values, whole or cut off, in a time that does not grow with their number."""
        if not self._lengths:
            return
        covered = 0
        for head in self._indexed()[0].finditer(text):
            start = head.start()
            lengths = self._lengths.get(text[start : start + _PREFIX])
            if lengths and start >= covered and (end := self._end(text, start, lengths)):
                covered = end
                yield Secret(start, end, "")
        for cut in re.finditer(rf"(?a)\b\w\S{{0,{_PREFIX - 2}}}(?=…)", text) if "…" in text else ():
            if self._completed(cut[0]):
                yield Secret(*cut.span(), "")

    def _end(self, text: str, start: int, lengths: set[int]) -> int | None:
        starts_word = not _INSIDE_WORD.match(text, start)
        for length in sorted(lengths, reverse=True):
            end = start + length
            is_known = end <= len(text) and text[start:end] in self._searched
            is_word = starts_word and not _INSIDE_WORD.match(text, end)
            if is_known and (is_word or not _LIKE_A_PART.fullmatch(text, start, end)):
                return end
        cut = _ELLIPSIS.search(text, start + _PREFIX, start + min(max(lengths), _MAX_TRUNCATED) + 3)
        return cut.start() if cut and self._completed(text[start : cut.start()]) else None

    def _completed(self, beginning: str) -> str | None:
        """A known spelling that starts with `beginning`."""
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
    if kind in _GUESSED and len(written) >= 6:
        encoded = written.encode(errors="replace")
        # `echo … | base64` encodes a line break too.
        spellings += [b64encode(encoded).decode(), b64encode(encoded + b"\n").decode()]
        spellings.append(encoded.hex())
    for value in plain:
        if not (value.isascii() and value.isalnum()):
            escaped = json.dumps(value, ensure_ascii=False)[1:-1]
            spellings += [escaped, json.dumps(value)[1:-1], json.dumps(escaped)[1:-1]]
            spellings += [repr(value)[1:-1], html.escape(value)]
            with suppress(UnicodeError):  # text that is not valid Unicode cannot be in a URL
                spellings += [quote(value, safe=""), quote_plus(value)]
            spellings += [re.escape(value), " ".join(value.split()), " ".join(escaped.split())]
    return [spelling for spelling in dict.fromkeys(spellings) if spelling]
