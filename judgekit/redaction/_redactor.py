"""Find a trace's secrets, then hide each wherever it occurs."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeVarTuple

from judgekit.redaction._dialogue import Dialogue
from judgekit.redaction._finders import Finder, finders_for, likely
from judgekit.redaction._known import KnownSecrets
from judgekit.redaction._values import Hint, Span, secret_in
from judgekit.redaction._walk import Walk, all_text, field_paths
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
        self._known = KnownSecrets()
        self._dialogue = Dialogue()

    @property
    def found(self) -> int:
        """How many secrets it has met."""
        return len(self._known)

    def redact(self, *items: *Items) -> tuple[*Items]:
        """Redacted copies of pydantic models or JSON-like data. The originals do not change."""
        self._dialogue.follow(items)
        hidden: Any = self._pass(items, only_for_new=False)
        if hidden is not items:
            # A placeholder ends a word, and may so lay bare a second secret right beside it.
            hidden = self._pass(hidden, only_for_new=True)
        return hidden  # type: ignore[no-any-return]

    def text(self, text: str) -> str:
        """A text, such as an error message, without any secret met so far or found in it."""
        return self.redact(text)[0]

    def _pass(self, items: Any, only_for_new: bool) -> Any:
        everything = all_text(items)
        self._known.reserve(everything)
        finders = likely(self._finders, everything)
        dialogue, answers = self._dialogue, self._dialogue.secrets
        if not (finders or answers or self._fields or self._known):
            return items
        spans: dict[tuple[str, Hint | None], list[Span]] = {}

        def found_in(piece: str, hint: Hint | None) -> list[Span]:
            if (piece, hint) not in spans:
                spans[piece, hint] = [*_find(piece, hint, finders), *dialogue.secrets_in(piece)]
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
            return bool(self._fields or answers or likely(finders, text))

        Walk(learn, self._fields, worth_parsing).over(items)
        if not any(spans.values()) and (only_for_new or not self._known):
            return items
        return Walk(hide, self._fields, worth_parsing).over(items)

    def _learn(self, value: str, kind: str) -> None:
        if value.endswith("…"):
            return  # only the beginning of a value
        if any(re.search(pattern, value) for pattern in self._secrets):
            kind = "secret"
        elif CREDENTIAL.match(value):
            kind = "credential"
        self._known.learn(value, kind)

    def _hidden(self, text: str, found: list[Span]) -> str:
        parts, position = [], 0
        spans = [*found, *self._known.occurrences(text)]
        for start, end, kind in sorted(spans, key=lambda span: (span.start, -span.end)):
            if end > position:
                placeholder = self._known.placeholder(text[start:end], kind)
                parts += [text[position:start], placeholder]
                position = end
        return "".join([*parts, text[position:]])


def _pieces(text: str) -> list[str]:
    """Text and placeholders by turns, so that a placeholder is never redacted again."""
    return _AROUND_PLACEHOLDERS.split(text) if "[REDACTED:" in text else [text]


def _find(text: str, hint: Hint | None, finders: list[Finder]) -> Iterator[Span]:
    if hint and (span := secret_in(text, hint)):
        yield span
    for finder in likely(finders, text):
        yield from finder.find(text)
