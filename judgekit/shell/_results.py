"""What a command's exit code and output say, such as whether its tests passed."""

import re

from judgekit.shell._history import Event
from judgekit.shell._programs import only_reads, runs_tests

_COLOUR = re.compile(r"\x1b\[[\d;]*m|\\u001b\[[\d;]*m")
_FAILED = re.compile(
    r"(?<![\w.])[1-9]\d* (failed|failing|failures?|exceptions?|errors? (in|during))\b"
    r"|^(--- |not ok |# )?(FAIL(ED|URES!)?\b|fail [1-9])|^not ok |test result: FAILED"
    r"|\b(Failures|Errors|Failed): +[1-9]|BUILD FAIL|DO \*NOT\* COMMIT|error: could not compile",
    re.MULTILINE,
)
_PASSED = re.compile(
    r"(?<![\w.])[1-9]\d* (passed|passing|(examples?|tests?), 0 failures)|^(OK|ok|PASS)\b"
    r"|test result: ok\. [1-9]|BUILD SUCCESS|Passed!|100% tests passed|^# fail 0",
    re.MULTILINE,
)
_NONE_RAN = re.compile(
    r"no tests (ran|found|to run)|Ran 0 tests|(?<!\d)0 (passed|passing)|\[no test files\]"
    r"|^=* ?\d+ (skipped|deselected)(, \d+ \w+)* in |command not found|No module named",
    re.IGNORECASE | re.MULTILINE,
)
_SUMMARY_LENGTH = 1500
_DID_NOT_RUN = re.compile(r"(?i)command not found|timed out|permission denied")
_SEARCHES = {"grep", "egrep", "fgrep", "rg", "ag", "ls", "diff", "cmp", "which", "test"}


def answers_no(event: Event) -> bool:
    """Whether a call that failed did its job, as a search without a match or a red test has."""
    call = event.call
    if call.error is None or call.exit_code in (124, 126, 127, 137):
        return False
    if _DID_NOT_RUN.search(call.error[:300] + call.error[-300:]):
        return False
    if event.kind == "read":
        return any(each.program in _SEARCHES for each in event.work.commands)
    return event.kind == "test" or (event.work.runs_code and not event.lasting)


def shows_failed_tests(event: Event) -> bool:
    return bool(_FAILED.search(_summary(event)))


def tests_passed(event: Event) -> bool | None:
    """`None` if neither shows it, as after `pytest | head -3`."""
    call, commands, summary = event.call, event.work.commands, _summary(event)
    runners = [each for each in commands if runs_tests(each)]
    runners = runners or [each for each in commands if not only_reads(each)]
    shows_pass = bool(_PASSED.search(summary))
    if shows_failed_tests(event):
        return False
    if _NONE_RAN.search(summary) and not re.search(r"[1-9]\d* passed|^ok .*s$", summary, re.M):
        return False
    if call.error is not None or call.exit_code:
        is_own_failure = all(it in runners or it.program in ("cd", "export") for it in commands)
        return (
            False if is_own_failure or (not shows_pass and runners[-1:] == [commands[-1]]) else None
        )
    if not call.succeeded:
        return None
    if all(each.sets_exit_code for each in runners):
        return True
    if any(_PASSED.search(each.printed or "") for each in commands):
        return None
    # Of a hidden exit code, only the end of the output says anything.
    is_filtered = any(each.program in ("head", "grep", "rg", "sed", "awk") for each in commands)
    has_totals = re.search(r"\d+ passed.* in [\d.]+ ?s|^Tests: .*passed", summary, re.M)
    return True if has_totals or (shows_pass and not is_filtered) else None


def _summary(event: Event) -> str:
    return _COLOUR.sub("", event.call.output[-_SUMMARY_LENGTH:]).replace("\\n", "\n")
