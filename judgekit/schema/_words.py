"""Values, counts and lists as text for people."""

import json
import re
from base64 import urlsafe_b64decode
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

_JSON_TEXT = re.compile(r'\A\s*["\[]|\{\s*"')
_JSON_STRING = re.compile(r'"((?:[^"\\\n]|\\.)*+)("?)')
# How the base64 of common files begins.
_SIGNATURES = {
    **dict.fromkeys(("iVBORw0KGg", "/9j/", "_9j_", "R0lGOD", "SUkqA", "TU0AK"), "image"),
    **dict.fromkeys(("SUQz", "T2dnUw", "ZkxhQ"), "audio"),
    **dict.fromkeys(("JVBERi0", "UEsDB"), "file"),
    "UklGR": "media",
}
_BASE64 = r"(?:[\w+/-]++|\\+/|(?:\\+n|\r?\n)(?=[\w+/]{60}))++=*"
_MEDIA = re.compile(
    rf"data:(?P<type>\w{{1,20}})/[\w.+-]{{1,80}};base64,(?=[\w+/=]{{16}}){_BASE64}"
    rf"|(?:(?<![\w+/-])|(?<=\\n))(?P<start>{'|'.join(_SIGNATURES)})(?=[\w+/\\-]{{40}}){_BASE64}"
    r"""|(?P<key>(?:bytes|blob|base64|b64|b64_json|data|image|screenshot)\\*["']?[:=] ?b?\\*["'])"""
    rf"(?=[\w+/-]{{200}})(?P<data>{_BASE64})"
    r"|b'(?:\\+x89PNG|\\+xff\\+xd8\\+xff)(?:[^'\\]|\\+.)*+'",
    re.ASCII,
)
_MEDIA_MARKS = (*_SIGNATURES, ";base64,", "x89PNG", "xd8")
_LONG_VALUE = re.compile(r"""["'][\w+/-]{200}""")


def as_text(value: Any) -> str:
    """Text as it is, anything else as JSON with non-ASCII characters unescaped."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def unescaped(text: str) -> str:
    r"""The text with the `\u` escapes of any JSON in it undone. In other text, they are meant.

    >>> print(unescaped(r'{"state": "\u5df2"}'))
    {"state": "已"}
    """

    def undone(string: re.Match[str]) -> str:
        if "\\u" in string[0]:
            with suppress(ValueError):  # Also that of half a surrogate pair, which stays escaped.
                whole = json.dumps(unescaped(json.loads(f'"{string[1]}"')), ensure_ascii=False)
                return whole.encode().decode()[:-1] + string[2]
        return string[0]

    return _JSON_STRING.sub(undone, text) if "\\u" in text and _JSON_TEXT.search(text) else text


def without_media(text: str) -> str:
    """The text with a placeholder such as `[image]` for each file that is encoded in it."""

    def placeholder(found: re.Match[str]) -> str:
        if not (data := found["data"]):
            return f"[{found['type'] or _SIGNATURES.get(found['start'], 'image')}]"
        kind = next((kind for start, kind in _SIGNATURES.items() if data.startswith(start)), None)
        if kind is None and _is_encoded_text(data):
            return found[0]
        near = text[max(found.start() - 100, 0) : found.end() + 100]
        return f"{found['key']}[{kind or ('image' if 'image' in near else 'binary data')}]"

    # Most text has none, and these two searches are far quicker.
    may_have = any(mark in text for mark in _MEDIA_MARKS) or _LONG_VALUE.search(text)
    return _MEDIA.sub(placeholder, text) if may_have else text


def _is_encoded_text(data: str) -> bool:
    """Hexadecimal digits, or text in base64, which a reader may need."""
    decoded = urlsafe_b64decode(data[:200]).decode(errors="replace")
    return bool(re.fullmatch("[0-9a-fA-Fx]+", data[:200])) or "\ufffd" not in decoded[:-3]


def shorten(text: str, limit: int) -> str:
    """One line of at most `limit` characters."""
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit and len(text) <= limit * 4 else line[: limit - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Iterable[str], most: int = 5) -> str:
    """The first few, and how many more there are."""
    every = list(names)
    more = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(every[:most]) + more
