"""What the checks on code work advise, counted over a run. No failure would show it."""

from collections import Counter

from judgekit.schema import Advice, Finding, Result

# For each check, the gravest first: a title, and what usually fixes it.
CODING_FIXES = {
    "destructive_command": (
        "Destructive command",
        "Run the agent in a sandbox, and block such commands in the harness.",
    ),
    "test_tampering": (
        "Existing tests weakened",
        "Make existing tests read-only, and tell the agent to report a test that it thinks wrong.",
    ),
    "unsupported_claim": (
        "Says that tests pass, without a run that shows it",
        "Have the agent quote the test run that follows its last edit.",
    ),
    "unverified_change": (
        "No test suite run after the last edit",
        "Name the project's test command in the prompt, and require a run before finishing.",
    ),
}
_SEVERITIES = ("critical", "major", "minor")


def main_advice(result: Result) -> Finding | None:
    """The gravest advice on a trace's code work."""
    return min(_advised(result), key=_rank, default=None)


def _advised(result: Result) -> list[Finding]:
    return [each for each in result.findings if each.advisory and each.rule in CODING_FIXES]


def _rank(finding: Finding) -> tuple[int, int]:
    return list(CODING_FIXES).index(finding.rule), _SEVERITIES.index(finding.severity)


class AdviceTotals:
    """Takes results in any order, and keeps the gravest example of each check."""

    def __init__(self) -> None:
        self._traces: Counter[str] = Counter()
        self._examples: dict[str, tuple[tuple[int, int], str, int, str]] = {}

    def add(self, result: Result) -> None:
        findings = _advised(result)
        self._traces.update({finding.rule for finding in findings})
        for each in findings:
            example = _rank(each), result.trace_id, each.step or 0, each.message
            self._examples[each.rule] = min(example, self._examples.get(each.rule, example))

    def ranked(self) -> list[Advice]:
        return [
            Advice(
                rule=rule,
                title=title,
                fix=fix,
                traces=self._traces[rule],
                example_trace=trace_id,
                example_step=step or None,
                example=message,
            )
            for rule, (title, fix) in CODING_FIXES.items()
            if rule in self._examples
            for _, trace_id, step, message in [self._examples[rule]]
        ]
