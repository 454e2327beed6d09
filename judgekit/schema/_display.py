"""A plain display for notebooks, which takes its colours from theirs."""

from collections.abc import Iterable, Sequence
from html import escape

_CELL = 'style="text-align: left; vertical-align: top; padding: 0.3em 0.6em"'


def display_html(
    headline: str,
    headings: Sequence[str],
    rows: Sequence[Iterable[object]],
    lines: Iterable[str],
) -> str:
    """A headline, a table if there are rows, and further lines. All are text, never markup."""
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
