"""Values as text for people and judges, and the encoded files and credentials in a text."""

import json
import re
from base64 import urlsafe_b64decode
from collections.abc import Iterable, Sequence
from contextlib import suppress
from html import escape
from typing import Any

from pydantic_core import from_json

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

# Well-known credentials, for the rule that finds them and for redaction. A key lists the markers
# of which a match always contains one: those are much quicker to search for than the pattern.
_CREDENTIAL_PATTERNS = {
    "sk-": r"sk-(?=[\w-]{0,64}[0-9A-Z])[\w-]{20,}",  # OpenAI, Anthropic and their imitators
    "k_live_ k_test_": r"[sr]k_(?:live|test)_[0-9A-Za-z]{16,}",  # Stripe
    "AKIA ASIA": r"(?:AKIA|ASIA)[0-9A-Z]{16}",  # AWS
    "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_": r"gh[pousr]_[0-9A-Za-z]{30,}|github_pat_\w{22,}",
    "glpat-": r"glpat-[\w-]{20,}",
    "xox xapp-": r"(?:xox[abeprs]|xapp-\d)-[0-9A-Za-z-]{10,}",  # Slack
    "hooks.slack.com/": r"(?<=hooks\.slack\.com/services/)T\w+/B\w+/\w{20,}",
    "/api/webhooks/": r"(?<=/api/webhooks/)\d{15,22}/[\w-]{40,}",  # Discord
    ":AA": r"(?:bot)?\d{8,12}:AA[\w-]{33}",  # Telegram
    "whsec_": r"whsec_[0-9A-Za-z+/=]{20,}",  # Stripe's webhooks
    "lsv2_": r"lsv2_(?:pt|sk)_\w{20,}",  # LangSmith
    "xai- pplx- tvly-": r"(?:xai|pplx|tvly(?:-dev|-prod)?)-[0-9A-Za-z]{30,}",
    "pypi-AgE": r"pypi-AgE[\w-]{30,}",
    "SG.": r"SG\.[\w-]{22}\.[\w-]{43}",  # SendGrid
    "AIza ya29.": r"AIza[\w-]{35}|ya29\.[\w-]{20,}",  # Google
    "hf_ npm_ gsk_": r"(?:hf|npm|gsk)_[0-9A-Za-z]{30,}",
    "eyJ": r"(?<![_-])eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,}",  # JSON Web Token
    "-----BEGIN": (
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?:[\w\s+/=\\:,.]++|-(?!----))*+"
        r"(?:-----END [A-Z ]{0,40}-----)?"
    ),
    # What the recorder leaves of a credential still shows that one was there.
    "[REDACTED:": r"\[REDACTED:credential:\d+\]",
}
CREDENTIAL_MARKS = tuple(mark for marks in _CREDENTIAL_PATTERNS for mark in marks.split())
# A credential starts a word, or follows a line break that JSON has escaped.
CREDENTIAL = re.compile(
    rf"(?:(?<![0-9A-Za-z])|(?<=\\[nt]))(?:{'|'.join(_CREDENTIAL_PATTERNS.values())})", re.ASCII
)
PLACEHOLDER = re.compile(r"\[REDACTED:[a-z]+:\d{1,9}\]")

_CELL = 'style="text-align: left; vertical-align: top; padding: 0.3em 0.6em"'


def as_text(value: Any) -> str:
    """Text as it is, anything else as JSON with non-ASCII characters unescaped."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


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


def format_near(value: float, mark: float | None, digits: int = 2) -> str:
    """A figure with enough decimals to show whether it is under, at or over its mark.

    >>> format_near(0.699, 0.7), format_near(0.7, 0.7), format_near(3.004, 3, digits=1)
    ('0.699', '0.70', '3.004')
    """
    while mark is not None and _side(round(value, digits), mark) != _side(value, mark):
        digits += 1
    return f"{value:z.{digits}f}"


def _side(value: float, mark: float) -> tuple[bool, bool]:
    return value < mark, value > mark


def unescaped(text: str) -> str:
    r"""The text with the `\u` escapes of any JSON in it unescape. In other text, they are meant.

    >>> print(unescaped(r'{"state": "\u5df2"}'))
    {"state": "已"}
    """

    def unescape(string: re.Match[str]) -> str:
        if "\\u" in string[0]:
            with suppress(ValueError):  # a string that is not valid JSON stays as it is
                value = unescaped(from_json(f'"{string[1]}"'.encode()))
                return json.dumps(value, ensure_ascii=False)[:-1] + string[2]
        return string[0]

    return _JSON_STRING.sub(unescape, text) if "\\u" in text and _JSON_TEXT.search(text) else text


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
    try:
        urlsafe_b64decode(data[:200]).decode()
    except UnicodeDecodeError as error:
        is_cut_character = error.start >= len(error.object) - 3
        return is_cut_character or bool(re.fullmatch("[0-9a-fA-Fx]+", data[:200]))
    return True


def display_html(
    headline: str,
    headings: Sequence[str],
    rows: Sequence[Iterable[object]],
    lines: Iterable[str],
) -> str:
    """For notebooks: a headline, a table if there are rows, and more lines. All are escaped."""
    parts = [f"<p><b>{escape(headline)}</b></p>"]
    if rows:
        columns = zip(headings, *rows, strict=True)
        filled = [cells for cells in columns if any(cell is not None for cell in cells[1:])]
        head, *others = zip(*filled, strict=True)
        body = "".join(_row("td", row) for row in others)
        parts.append(f"<table><thead>{_row('th', head)}</thead><tbody>{body}</tbody></table>")
    parts.append(f"<p>{'<br>'.join(map(escape, lines))}</p>")
    # These classes keep a notebook from reading dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _row(tag: str, cells: Iterable[object]) -> str:
    texts = ("" if cell is None else escape(str(cell)) for cell in cells)
    return "<tr>" + "".join(f"<{tag} {_CELL}>{text}</{tag}>" for text in texts) + "</tr>"


def well_formed(text: str) -> str:
    """Text that UTF-8 can hold. JSON and file names can hold half a surrogate pair; it cannot."""
    if text.isascii():
        return text
    # Joins the halves that a stream sent apart, and gives U+FFFD for a lone one.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
