"""Check quotes against the steps that they name."""

import json
import re
import unicodedata
from typing import TypeVar, cast

from judgekit.schema import Deduction, Evidence, SegmentVerdict, Step, Trace, Verdict, as_text

E = TypeVar("E", bound=Evidence)
V = TypeVar("V", bound=Verdict | SegmentVerdict)

_QUOTING_FIELDS = ("asked", "changed", "answered", "deductions", "checklist")
_SEVERITY = {"minor": 0, "major": 1, "critical": 2}
_FEWEST_LETTERS = 4
_UNICODE_ESCAPE = re.compile(r"(?:\\+u[0-9a-fA-F]{4})+")
_SPACE_OR_ESCAPE = re.compile(r"\\+[nrt]?|\s+")


class QuoteChecker:
    """Finds quotes in one trace, forgiving white space and JSON escaping and nothing else."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._bare_steps: dict[int, str] = {}

    def holds(self, evidence: Evidence) -> bool:
        step = self._trace.step(evidence.step)
        quote = _bare(evidence.quote)
        if step is None or not quote or not _says_enough(evidence.quote, step):
            return False
        if evidence.quote in (content := step.content):
            return True
        if step.index not in self._bare_steps:
            self._bare_steps[step.index] = _bare(content)
        return quote in self._bare_steps[step.index]

    def checked(self, verdict: V) -> V:
        """The verdict, with `verified` set by the trace on every quote."""
        fields = {name: getattr(verdict, name, None) for name in _QUOTING_FIELDS}
        update = {name: list(map(self._marked, items)) for name, items in fields.items() if items}
        return cast(V, verdict.model_copy(update=update))

    def _marked(self, evidence: E) -> E:
        return evidence.model_copy(update={"verified": self.holds(evidence)})


def misquotes_in(verdict: Verdict | SegmentVerdict) -> list[Evidence]:
    """Of a verdict that has been checked."""
    quotes = (quote for name in _QUOTING_FIELDS for quote in getattr(verdict, name, ()))
    return [quote for quote in quotes if not quote.verified]


def distinct(deductions: list[Deduction]) -> list[Deduction]:
    """Deductions in step order. Of those that say the same, the most severe is kept."""
    by_severity = sorted(deductions, key=lambda deduction: _SEVERITY[deduction.severity])
    kept = {(each.step, _bare(each.quote), each.dimension): each for each in by_severity}
    return sorted(kept.values(), key=lambda each: (each.step, -_SEVERITY[each.severity]))


def _says_enough(quote: str, step: Step) -> bool:
    """A few letters are found in any step. A whole number, or all that a step says, is evidence."""
    letters = [char for char in quote[:200] if char.isalnum()]
    # A Chinese character says about as much as two letters.
    if sum(1 + (unicodedata.east_asian_width(char) == "W") for char in letters) >= _FEWEST_LETTERS:
        return True
    if len(letters) > 1 and any(map(str.isdigit, letters)):
        return bool(re.search(rf"(?<![0-9A-Za-z]){re.escape(quote.strip())}(?!\d)", step.content))
    wholes = step.content, step.text, step.tool, step.result, step.error
    return len(quote) > 100 or any(
        _bare(as_text(x)) == _bare(quote) for x in wholes if x is not None
    )


def _bare(text: str) -> str:
    if "\\u" in text:
        text = _UNICODE_ESCAPE.sub(_unescaped, text)
    return _SPACE_OR_ESCAPE.sub("", text)


def _unescaped(escapes: re.Match[str]) -> str:
    """Text that was escaped twice has more backslashes."""
    return str(json.loads('"' + re.sub(r"\\+", r"\\", escapes[0]) + '"'))
