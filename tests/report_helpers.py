"""Judges with set answers, and ways to read a report."""

import re
from html import unescape

import judgekit as jk

HOSTILE = (
    "</script></style></details></title><!-- <script>alert(1)</script>"
    '<img src=x onerror=alert(2)>" onmouseover="alert(3)\' {{ 7*7 }} `<b>`'
)


class Judge:
    """`answer` turns a brief into a verdict, or raises."""

    def __init__(self, answer, name="model"):
        self.judge, self.name = answer, name


def verdict(brief, score=5, **more):
    scores = dict.fromkeys(brief.rubric.dimensions, score)
    return jk.Verdict(**{"scores": scores, "goal_met": score >= 3, **more})


def faulting(step, quote, reason="It is wrong.", **more):
    """A judge that fails every trace at one step."""
    fault = jk.Deduction(step=step, quote=quote, reason=reason, severity="critical", bucket="tool")
    return Judge(lambda b: verdict(b, 1, deductions=[fault], first_divergence=step, **more))


def words_of(folder):
    """A report's text on one line, for checks that need no browser."""
    html = (folder / "report.html").read_text("utf-8")
    body = re.sub(r"<(style|script)>.*?</\1>", "", html, flags=re.S)
    return " ".join(unescape(re.sub(r"<[^>]*>", "", body)).split())


def listed(page):
    """The ids of the traces that the filters leave."""
    return page.locator(".trace:visible > summary .id").all_inner_texts()


def row(page, trace_id):
    return page.locator(".trace", has=page.locator(f'summary .id:text-is("{trace_id}")'))
