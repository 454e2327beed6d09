"""What a command's exit code and output say, such as whether its tests passed."""

import re

from judgekit.shell._history import Event
from judgekit.shell._programs import only_reads, runs_tests

_COLOUR = re.compile(r"\x1b\[[\d;]*m|\\u001b\[[\d;]*m")
_FAILED = re.compile(
    r"(?<![\w.])[1-9]\d* (failed|failing|failures?|exceptions?|errors? (in|during))\b"
    r"|passed, [1-9]\d* error"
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
    r"|^=* ?\d+ (skipped|deselected)(, \d+ \w+)* in ",
    re.IGNORECASE | re.MULTILINE,
)
_NO_RUNNER = re.compile(r"command not found|No module named")
_STILL_RUNS = re.compile(r"(?i)running in (the )?background|process running|moved to background")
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


def shows_passed_tests(output: str) -> bool:
    return bool(_PASSED.search(output[-_SUMMARY_LENGTH:]))


def tests_passed(event: Event) -> bool | None:
    """`None` if neither its exit code nor its output shows it, as after `pytest | head -3`."""
    call, commands, summary = event.call, event.work.commands, _summary(event)
    runners = [each for each in commands if runs_tests(each)]
    runners = runners or [each for each in commands if not only_reads(each)]
    shows_pass = shows_passed_tests(summary)
    exits_well = call.exit_code == 0 and all(each.sets_exit_code for each in runners)
    if failures := list(_FAILED.finditer(summary)):
        # A test that passes may log a failure.
        after = summary[failures[-1].end() :].partition("\n")[2]
        return None if exits_well and shows_passed_tests(after) else False
    some_ran = re.search(r"[1-9]\d* passed|^ok .*(s|\(cached\))$", summary, re.M)
    if (_NONE_RAN.search(summary) and not some_ran) or (
        _NO_RUNNER.search(summary) and not shows_pass
    ):
        return False
    if call.error is not None or call.exit_code:
        is_own_failure = all(it in runners or it.program in ("cd", "export") for it in commands)
        return (
            False if is_own_failure or (not shows_pass and runners[-1:] == [commands[-1]]) else None
        )
    if not call.succeeded or _STILL_RUNS.search(call.output[:300]):
        return None
    if any(_PASSED.search(each.printed or "") for each in commands) and event.work.runs_code:
        return None
    # `make check` may only lint.
    if exits_well and (shows_pass or not any("check" in each.words for each in runners)):
        return True
    if any(_PASSED.search(each.printed or "") for each in commands) or _FAILED.search(call.output):
        return None
    # Of a hidden exit code, only the end of the output says anything.
    is_filtered = any(each.program in ("head", "grep", "rg", "sed", "awk") for each in commands)
    has_totals = re.search(r"\d+ passed.* in [\d.]+ ?s|^Tests: .*passed", summary, re.M)
    return True if has_totals or (shows_pass and not is_filtered) else None


def _summary(event: Event) -> str:
    return _COLOUR.sub("", event.call.output[-_SUMMARY_LENGTH:]).replace("\\n", "\n")
