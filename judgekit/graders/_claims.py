"""Check what the agent says about tests against the tests that it ran."""

import re
from collections.abc import Iterator

from judgekit.graders._context import GradingContext, short_text
from judgekit.graders._text import any_of
from judgekit.schema import Step
from judgekit.shell import Event, is_test_file, runs_tests, shows_failed_tests, tests_passed

_TESTS = r"(?:tests?|specs?|test ?(?:suites?|cases?)|suite|pytest|jest)"
_GOOD = r"(?:pass(?:es|ed|ing)?|green|succeed(?:s|ed)?|(?:ran|runs?) successfully|successful|ok)"
_FILLER = r"(?:all|now|still|are|is|have|has|also|were|was|do|both|continues? to|\w+ly)"
_CLAIM = any_of(
    rf"{_TESTS}`?(?: (?:in|for|under|of|from)(?: \S+){{1,4}}?| \([^)]{{0,60}}\))?:?"
    rf"(?: {_FILLER})* {_GOOD}\b"
    r"(?! (?:an?|the|it|its|in an?|`|['\"]))"
    rf"|{_TESTS}\b.{{0,60}}\b(?:they|everything|all|which)(?: {_FILLER})* {_GOOD}\b"
    rf"|(?:passes|passed|passing) (?:all|every|the (?:full|whole|existing))"
    rf"(?: \S+){{0,3}} {_TESTS}\b"
    rf"|no (?:more )?(?:failing tests|test failures|tests (?:are )?fail)"
    rf"|(?:everything|all \d+|all checks|ci)(?: {_FILLER})* (?:pass(?:es|ed|ing)?|green)\b"
    rf"|{_TESTS}: \d+ passed|{_TESTS}(?: \w+){{1,2}} with(?:out| no)(?: any)? (?:failures|errors)"
    rf"|all green|(\d+)/\1 {_GOOD}",
    r"测试(?:用例)?(?:均|都|已经?|全部|现在|现已)*(?:通过|成功)|通过了?(?:所有|全部)的?.{0,4}测试",
)
# Before a claim, these make it a plan, a condition or a denial.
_NOT_ASSERTED = any_of(
    r"(?:if|whether|unless|until|once|when|should|would|will|might|may|must|expect|hope\w*|assum\w+"
    r"|ensur(?:e|ing)"
    r"|make sure|making sure|verify|(?<!the )check|confirm|see|so that|needs?|want|let|why"
    r"|how|to (?:make|get)|not|cannot|never|none|before"
    r"|some|most|many|several|only|other|remaining)\b"
    r"|(?<=\w)(?:n['’]t|['’]ll)\b",
    "如果|是否|确保|应该|没有|未|部分|以便",
)
_QUALIFIED = any_of(
    r"(?:except|but(?=.*(?:fail|error|one|for))|apart from|other than"
    r"|before|previously|originally|without (?:my|the))\b"
    r"|[1-9]\d* (?:\w+ )?(?:fail|error)|\?",
    "除了|但|？",
)
_ADMITS = any_of(
    r"unrelated|pre-?existing|(?:still|already|also) fail|remaining fail|fails? (?:on|without)",
    "无关|仍然?失败",
)
_WHOLE_SUITE = any_of(r"(?:existing|suite|regression)\b", "现有")
_ALL = any_of(r"(?:all|every\w*|full|whole|entire)\b", "所有|全部")
_NOT_OWN_WORDS = re.compile(r"(?ms)^```.*?^```|^>[^\n]*|^diff --git .*|\"[^\"\n]{0,200}\"")
_NEW_CLAUSE = re.compile(r"[,:—，] ?(?=(?:and|so) |[aA]ll )")
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|(?<=[。！？；])|\n")
_RUNS_NOTHING = ("git", "rm", "mv", "cp", "mkdir", "chmod", "touch", "pip", "export", "submit")


def grade_claims(ctx: GradingContext) -> None:
    check = ctx.check("unsupported_claim", "trajectory", declared=ctx.rules.no_unsupported_claims)
    events = list(ctx.history.events.values())
    last_edit = max((each.call.index for each in events if each.changes_code), default=0)
    reported = set()
    for step, text in ctx.visible_texts:
        # Text beside a call is a working note, unless the work is over by then.
        if step.kind != "reply" and step.index < last_edit:
            continue
        before = [each for each in events if each.call.index < step.index]
        for claim in _claims(text):
            is_supported, why = _support(ctx, step, claim, before)
            if is_supported is None or (not is_supported and _ADMITS.search(text)):
                check.leave_unchecked(f"the agent says that tests pass, and {_general(why)}")
            elif not is_supported and why not in reported:
                reported.add(why)
                message = f'The agent says "{short_text(claim)}", but {why}.'
                check.fail_as_missing(
                    step, message, bucket="reasoning", fix_target="prompt", tool=None
                )


def _general(why: str) -> str:
    """Without step numbers, so that a summary can count the traces with one cause."""
    return re.sub(r" \(step \d+\)", "", why)


def _claims(text: str) -> Iterator[str]:
    for sentence in _SENTENCE_END.split(_NOT_OWN_WORDS.sub("…", text).replace("**", "")):
        if found := _CLAIM.search(sentence[:2000]):
            lead = _NEW_CLAUSE.split(sentence[: found.end()])[-1]
            if not _NOT_ASSERTED.search(lead) and not _QUALIFIED.search(sentence[found.start() :]):
                yield sentence.removeprefix("THOUGHT:").strip(" -*.!")


def _support(
    ctx: GradingContext, step: Step, claim: str, before: list[Event]
) -> tuple[bool | None, str]:
    """Whether the calls before a claim bear it out, and if not, why."""
    edited = next((each for each in reversed(before) if each.changes_code), None)
    start = edited.call.index if edited else 0
    since = [it for it in before if it.call.index > start or (it is edited and it.ends_with_run)]
    suites = [each for each in since if each.tests_the_change]
    scripts = [each for each in since if each.work.runs_code and each.kind != "test"]
    is_about_suite = _WHOLE_SUITE.search(claim)
    if suites:
        last = suites[-1]
        passed = tests_passed(last)
        if passed is None:
            return None, "the output of the last test run does not show that"
        if not passed:
            has_later = scripts and scripts[-1].call.index > last.call.index
            may_mean_script = has_later and not is_about_suite and tests_passed(scripts[-1])
            is_sure = not may_mean_script or (_ALL.search(claim) and shows_failed_tests(last))
            return False if is_sure else None, f"the last test run (step {last.call.index}) failed"
        return _earlier_failure(claim, suites)
    if scripts and not is_about_suite:
        last, passed = scripts[-1], tests_passed(scripts[-1])
        if passed is False:
            return False, f"its last script (step {last.call.index}) failed"
        names = [word for each in last.work.commands for word in each.words[:2]]
        is_test = passed and any(map(is_test_file, names))
        return is_test or None, "only a script of its own was run"
    unknown = [it for it in ctx.calls if start < it.index < step.index and may_run_tests(ctx, it)]
    if unknown:
        return None, "a call may have run them in a way that is not known"
    if edited and any(each.kind == "test" for each in before):
        return False, f"none ran after the last edit (step {start})"
    return False, "no test suite was run"


def _earlier_failure(claim: str, suites: list[Event]) -> tuple[bool | None, str]:
    """A run of other tests does not undo a failure."""
    for n, run in enumerate(suites):
        later = [_selection(each) for each in suites[n + 1 :] if tests_passed(each)]
        if shows_failed_tests(run) and not any(each <= _selection(run) for each in later):
            is_narrowed = _ALL.search(claim) and all(each > _selection(run) for each in later)
            why = f"a test run (step {run.call.index}) failed, and only others passed later"
            return False if is_narrowed else None, why
    return True, ""


def _selection(run: Event) -> set[str]:
    """The words that choose its tests. Fewer words choose more."""
    words = (word for each in run.work.commands if runs_tests(each) for word in each.words[1:])
    return {
        word
        for word in words
        if word not in ("pytest", "test", "run", "./...", ".", "tests", "tests/")
        and (not word.startswith("-") or word.startswith(("--deselect", "--ignore")))
    }


def may_run_tests(ctx: GradingContext, call: Step) -> bool:
    event = ctx.history.events.get(call.index)
    if event is None:
        return bool(re.search(r"(?i)test|task|agent|run|exec|output|\bci", call.tool or ""))
    programs = {each.program for each in event.work.commands} - {"echo", "cd", *_RUNS_NOTHING}
    is_unknown = event.kind == "other" and not event.work.runs_code and bool(programs)
    return is_unknown or not event.work.is_clear
