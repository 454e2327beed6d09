"""A run as one page that opens offline."""

from html import escape
from pathlib import Path

from judgekit.report import _words as say
from judgekit.store import StoredRun, write_text


def write_report(run: StoredRun, path: Path) -> None:
    lines = say.headline(run.summary), say.pass_rate(run.summary)
    body = "".join(f"<p>{escape(line)}</p>" for line in lines)
    write_text(path, f'<!doctype html><meta charset="utf-8"><title>judgekit</title>{body}')
