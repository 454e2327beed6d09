"""The outcome, from what really changed and what was really said, never from a claim of "done"."""

import re
from datetime import date, timedelta
from functools import cache, partial
from typing import Any, Literal

from judgekit.graders._answers import match_answer, stated_answer, without_thinking
from judgekit.graders._sheet import Check, Sheet, in_brief, no_result
from judgekit.graders._statements import Question
from judgekit.graders._text import Match, best_of, match_phrase, readings, says
from judgekit.graders._values import CallIndex, differences, is_call_of, pair_up, wrong_arguments
from judgekit.schema import SERIAL_DATES, Call, Step, UnclearAnswer, as_text, matches_any

_ASKS_FOR_DATE = re.compile(
    r"(?i)\b(?:when|dates?|(?:what|which) day|deadline)\b|日期|哪天|什么时候"
)
_ASKS_FOR_MORE = re.compile(r"(?i)[?？]|\b(?:what|which|how|number|code|id|amount)\b")
_DATE_OR_NUMBER = Match(None, "a spreadsheet saved the key as a number that may be a date")


def grade_outcome(sheet: Sheet) -> None:
    case = sheet.case
    if case.expected_state:
        _state(sheet, sheet.check("expected_state", "outcome"), case.expected_state)
    if case.expected_actions is not None:
        _actions(sheet, sheet.check("expected_actions", "outcome"), case.expected_actions)
    if case.expected_answer:
        _answer(sheet, sheet.check("expected_answer", "outcome"), case.expected_answer)
    if case.must_say:
        _must_say(sheet, sheet.check("must_say", "outcome"), case.must_say)
    if sheet.trace.error:
        crash = sheet.check("crash", "trajectory", declared=False)
        crash.fail(None, "The run crashed or was cut short.", bucket="engineering")


def _state(sheet: Sheet, check: Check, expected: dict[str, Any]) -> None:
    changes = [
        (step, step.result)
        for step in sheet.trace.steps
        if step.kind == "state_change" and isinstance(step.result, dict)
    ]
    state = sheet.trace.final_state
    if state is None:
        # Recorded changes speak only for the keys that they touch.
        state = {key: value for _, change in changes for key, value in change.items()}
        if unrecorded := [key for key in expected if not {key, key.partition(".")[0]} & set(state)]:
            check.unknown = f"the trace records no final state for {', '.join(unrecorded)}"
            expected = {key: value for key, value in expected.items() if key not in unrecorded}
    for path, wanted, got in differences(expected, state):
        key = path.partition(".")[0]
        culprit = next((step for step, change in reversed(changes) if key in change), None)
        message = f"The final state has {path} = {in_brief(got)}, not {in_brief(wanted)}."
        check.fail(culprit, message, bucket="tool" if culprit else "reasoning")


def _actions(sheet: Sheet, check: Check, actions: list[Call]) -> None:
    expected = [action for action in actions if sheet.policy.changes_state(action.tool)]
    attempts = [call for call in sheet.history.calls if sheet.history.changes_state(call)]
    done = [call for call in attempts if call.succeeded]
    pairs = pair_up(expected, done, sheet.policy)
    missing = [action for n, action in enumerate(expected) if n not in pairs]
    matched = set(pairs.values())
    extra = [call for n, call in enumerate(done) if n not in matched]
    for call in filter(sheet.history.timed_out, attempts):
        if not any(is_call_of(action, call, sheet.policy) for action in expected):
            check.doubt(no_result(call))
    if unknown := [call for call in attempts if call.unfinished or call.ambiguous]:
        check.doubt(no_result(unknown[0]))
        perhaps_done = pair_up(missing, unknown, sheet.policy)
        missing = [action for n, action in enumerate(missing) if n not in perhaps_done]
    unexpected = CallIndex(extra)
    never_done = cache(partial(_why_never_done, sheet, attempts))
    for action in missing:
        if near_misses := unexpected.most_like(action):
            wrong = {n: _wrong_arguments(sheet, action, extra[n]) for n in near_misses}
            n = min(wrong, key=lambda n: len(wrong[n]))
            unexpected.remove(n)
            message = f"{extra[n].tool} was called with {'; '.join(wrong[n][:3])}."
            check.fail(extra[n], message, bucket="tool")
        else:
            step, message, details = never_done(action.tool)
            wanted = f"{action.tool}({in_brief(action.arguments) if action.arguments else ''})"
            check.lacks(step, message.format(wanted), **details)
    for call in unexpected.calls.values():
        message = f"{call.tool} made a change that the case does not expect (it is not read_only)."
        check.fail(call, message, bucket="planning")


def _wrong_arguments(sheet: Sheet, action: Call, call: Step) -> list[str]:
    return [
        f"{path or 'arguments'} = {in_brief(got)}, not {in_brief(wanted)}"
        for path, wanted, got in wrong_arguments(action, call, sheet.policy)
    ]


def _why_never_done(
    sheet: Sheet, attempts: list[Step], tool: str
) -> tuple[Step | None, str, dict[str, str]]:
    """The step, message and details of the finding for any missing call of a tool."""
    tries = {call.index for call in attempts if matches_any(call.tool or "", [tool])}
    failure = next(
        (f for f in sheet.history.failures if f.call.index in tries and not f.recovered), None
    )
    if failure:
        bucket = "engineering" if failure.is_system_fault else "tool"
        return failure.call, "The expected {} never succeeded.", {"bucket": bucket}
    names, details = [each.name for each in sheet.trace.tools], {"bucket": "planning", "tool": tool}
    if names and not tries and not any(matches_any(name, [tool]) for name in names):
        message = "The case expects {}, but the agent has no such tool."
        return None, message, details | {"fix_target": "task"}
    return None, "The expected {} was never made.", details


def _answer(sheet: Sheet, check: Check, accepted: list[str]) -> None:
    if sheet.final_answer is None:
        check.fail(None, "The agent gave no final answer.", bucket="planning")
        return
    step, answer = sheet.last_step, without_thinking(sheet.final_answer)
    question = Question("".join(_turns_before(sheet, step)[-1:]))
    matches = {
        form: _DATE_OR_NUMBER if match.holds and not is_sure else match
        for key in accepted
        for form, is_sure in _forms(sheet, key).items()
        for match in [match_answer(answer, form, question)]
    }
    match = best_of(matches.values())
    if match.holds is None:
        keys = list(dict.fromkeys([*accepted, *(k for k in matches if matches[k].holds is None)]))
        _leave_unclear(sheet, "expected_answer", step, answer, keys, match.why)
    elif not match.holds:
        given, wanted = in_brief(stated_answer(answer)), in_brief(" or ".join(accepted))
        check.fail(None, f'The answer "{given}" is not "{wanted}".', bucket="reasoning")


def _must_say(sheet: Sheet, check: Check, phrases: list[str]) -> None:
    said = [without_thinking(text) for _, text in sheet.said]
    for phrase in phrases:
        found = {
            _DATE_OR_NUMBER if match.holds and not is_sure else match: (n, form)
            for form, is_sure in _forms(sheet, phrase).items()
            for n, match in [match_phrase(said, form)]
        }
        best = best_of(found)
        if best.holds is None:
            n, form = found[best]
            # Any other reply may state the phrase, or take it back.
            texts = [text for k, text in enumerate(said) if k >= n or says(readings(text), form)]
            answer = "\n\n".join(dict.fromkeys(texts))
            _leave_unclear(sheet, "must_say", sheet.said[n][0], answer, [form], best.why)
        elif not best.holds:
            message = f'No reply says "{in_brief(phrase)}".'
            check.fail(None, message, bucket="reasoning", tool=None)


def _forms(sheet: Sheet, key: str) -> dict[str, bool]:
    """The key and the date that a spreadsheet may have saved as it, with whether each is sure."""
    serials = sheet.case.metadata.get(SERIAL_DATES)
    if not isinstance(serials, dict) or key not in serials or not re.fullmatch(r"\d{5}", key):
        return {key: True}
    steps = sheet.trace.steps
    asked = " ".join(step.text or "" for step in steps if step.kind == "user")
    is_date = _ASKS_FOR_DATE.search(asked) or (serials[key] and not _ASKS_FOR_MORE.search(asked))
    is_number = any(key in as_text([step.text, step.arguments, step.result]) for step in steps)
    day = date(1899, 12, 30) + timedelta(int(key))
    return {key: True, str(day): bool(is_date) and not is_number}


def _turns_before(sheet: Sheet, step: Step) -> list[str]:
    return [each.text or "" for each in sheet.trace.steps[: step.index] if each.kind == "user"]


def _leave_unclear(
    sheet: Sheet,
    rule: Literal["expected_answer", "must_say"],
    step: Step,
    answer: str,
    accepted: list[str],
    why: str,
) -> None:
    turns = _turns_before(sheet, step)
    question = "\n\n".join(dict.fromkeys(turns[:1] + turns[-1:]))
    sheet.unclear.append(
        UnclearAnswer(
            rule=rule, step=step.index, question=question, answer=answer, accepted=accepted, why=why
        )
    )
