"""Secrets whose label is behind markup: HTML, colours, a URL's escapes, or line numbers."""

import html
import re
from bisect import bisect_right
from collections.abc import Iterator
from urllib.parse import unquote

from judgekit.redaction._labelled import in_kubernetes_secrets, labelled_credentials
from judgekit.redaction._names import lowered, mark_positions
from judgekit.redaction._placed import paired
from judgekit.redaction._tables import in_tables
from judgekit.redaction._values import Span

MARKUP_MARKS = ("</", "\x1b[", "&quot;", "&#", "%3d", "%3a", "\t", "→", "\n+")
_INLINE = "a|b|i|u|em|strong|code|tt|kbd|samp|span|font|mark"
_BLOCK = "p|div|pre|br|li|ul|ol|h[1-6]|label|input|button|table|thead|tbody|tr|td|th|dl|dt|dd"
_TAG = rf"</?(?:{_INLINE}|{_BLOCK})(?:[\s/][^<>]{{0,500}}+)?>"
_MARKUP = re.compile(
    rf"(?:\s{{0,200}}+{_TAG})++\s*+|\x1b\[[\d;]{{0,20}}m|&(?:quot|nbsp|#34|#39|#x27);"
    r"|^(?: {0,9}\d{1,9}[\t→]|\+)"  # the margin of a numbered file, or of a diff
    # Only the escapes around a value: those in it are a part of how it is written.
    r"|%3[AD]|%22|%26(?=\w{1,40}%3D)",
    re.I | re.M,
)
_CELL = re.compile(r"<(?:t[dh]|d[td])\b")


def behind_markup(text: str) -> Iterator[Span]:
    if not mark_positions(lowered(text)):
        return
    # Where each piece starts, in the plain text and in `text`.
    pieces, starts, origins = [], [0], [0]
    for match in _MARKUP.finditer(text):
        before, mark = text[origins[-1] : match.start()], _plain(match[0])
        mark = mark.lstrip(":") if before.endswith(":") else mark
        for piece, end in ((before, match.start()), (mark, match.end())):
            pieces.append(piece)
            starts.append(starts[-1] + len(piece))
            origins.append(end)

    def origin(position: int) -> int:
        piece = bisect_right(starts, position) - 1
        return origins[piece] + position - starts[piece]

    plain = "".join(pieces) + text[origins[-1] :]
    tables = [in_tables] if "</t" in text.lower() else []
    for find in (labelled_credentials, paired, in_kubernetes_secrets, *tables) if pieces else ():
        for start, end, kind in find(plain):
            yield Span(origin(start), origin(end - 1) + 1, kind)


def _plain(markup: str) -> str:
    """A table becomes lines of cells with tabs between them."""
    if "<" not in markup:
        is_escape = markup[0] in "&%"
        return (
            html.unescape(unquote(markup)).replace("\xa0", " ")
            if is_escape
            else " " * (markup == "+")
        )
    tags = markup.lower()
    _, *rows = re.split(r"</?(?:tr|table|dl)\b|</dd\b", tags)
    if rows:
        return "\n" + "\t" * (len(_CELL.findall(rows[-1])) - 1)
    if "<input" in tags:
        return "\n\n"  # what follows a form's field is not its value
    if re.search(r"</(?:th|dt|label)>\s*<(?:td|dd|span|code)\b", tags):
        return ":" + "\t" * max(1, len(_CELL.findall(tags)))  # a label, and its value
    if cells := _CELL.findall(tags):
        return "\t" * len(cells)
    if re.search(rf"</?(?:{_BLOCK})\b", tags):
        return "\n"
    return " " if re.search(r"\s", re.sub(_TAG, "", tags)) else ""
