"""Grade the outcome by what really changed and was said, never by a claim of "done"."""

import re
from datetime import date, timedelta
from functools import cache, partial
from typing import Any, Literal

from judgekit.graders._answers import match_answer, stated_answer, without_thinking
from judgekit.graders._compare import CallIndex, differences, is_call_of, pair_up, wrong_arguments
from judgekit.graders._context import GradingContext, RuleCheck, short_text, unknown_result
from judgekit.graders._statements import UserQuestion
from judgekit.graders._text import Match, best_of, match_phrase, readings, says
from judgekit.schema import SERIAL_DATES, Call, Step, UnclearAnswer, as_text, matches_any

_ASKS_FOR_DATE = re.compile(
    r"(?i)\b(?:when|dates?|(?:what|which) day|deadline)\b|日期|哪天|什么时候"
)
_ASKS_FOR_MORE = re.compile(r"(?i)[?？]|\b(?:what|which|how|number|code|id|amount)\b")
_DATE_OR_NUMBER = Match(None, "a spreadsheet saved the key as a number that may be a date")


def grade_outcome(ctx: GradingContext) -> None:
    case = ctx.case
    if case.expected_state:
        _state(ctx, ctx.check("expected_state", "outcome"), case.expected_state)
    if case.expected_actions is not None:
        _actions(ctx, ctx.check("expected_actions", "outcome"), case.expected_actions)
    if case.expected_answer:
        _answer(ctx, ctx.check("expected_answer", "outcome"), case.expected_answer)
    if case.must_say:
        _must_say(ctx, ctx.check("must_say", "outcome"), case.must_say)
    if ctx.trace.error:
        crash = ctx.check("crash", "trajectory", declared=False)
        crash.fail(None, "The run crashed or was cut short.", bucket="engineering")


def _state(ctx: GradingContext, check: RuleCheck, expected: dict[str, Any]) -> None:
    changes = [
        (step, step.result)
        for step in ctx.trace.steps
        if step.kind == "state_change" and isinstance(step.result, dict)
    ]
    state = ctx.trace.final_state
    if state is None:
        # Recorded changes show the state of only the keys that they touch.
        state = {key: value for _, change in changes for key, value in change.items()}
        if unrecorded := [key for key in expected if not {key, key.partition(".")[0]} & set(state)]:
            check.why_unchecked = f"the trace records no final state for {', '.join(unrecorded)}"
            expected = {key: value for key, value in expected.items() if key not in unrecorded}
    for path, wanted, got in differences(expected, state):
        key = path.partition(".")[0]
        cause = next((step for step, change in reversed(changes) if key in change), None)
        message = f"The final state has {path} = {short_text(got)}, not {short_text(wanted)}."
        check.fail(cause, message, bucket="tool" if cause else "reasoning")


def _actions(ctx: GradingContext, check: RuleCheck, actions: list[Call]) -> None:
    expected = [it for it in actions if ctx.policy.changes_state(it.tool, it.arguments)]
    # A command that only reads is no change, but counts where the case asks for that very one.
    asked_for = [action for action in expected if action.arguments]
    attempts = [
        call
        for call in ctx.calls
        if ctx.changes_state(call)
        or (call.work and any(is_call_of(action, call, ctx.policy) for action in asked_for))
    ]
    done = [call for call in attempts if call.succeeded]
    pairs = pair_up(expected, done, ctx.policy)
    missing = [action for n, action in enumerate(expected) if n not in pairs]
    matched = set(pairs.values())
    extra = [call for n, call in enumerate(done) if n not in matched]
    for call in filter(ctx.timed_out, attempts):
        if not any(is_call_of(action, call, ctx.policy) for action in expected):
            check.leave_unchecked(unknown_result(call))
    if unknown := [call for call in attempts if call.unfinished or call.ambiguous]:
        check.leave_unchecked(unknown_result(unknown[0]))
        perhaps_done = pair_up(missing, unknown, ctx.policy)
        missing = [action for n, action in enumerate(missing) if n not in perhaps_done]
    unexpected = CallIndex(extra)
    never_done = cache(partial(_why_never_done, ctx, attempts))
    for action in missing:
        if near_misses := unexpected.most_like(action):
            wrong = {n: _wrong_arguments(ctx, action, extra[n]) for n in near_misses}
            n = min(wrong, key=lambda n: len(wrong[n]))
            unexpected.remove(n)
            told = (f"{path} = {values}" for path, values in wrong[n][:3])
            message = f"{extra[n].tool} was called with {'; '.join(told)}."
            argument = wrong[n][0][0].partition(".")[0]
            check.fail(extra[n], message, bucket="tool", detail=f"wrong {argument}")
        else:
            step, message, details = never_done(action.tool)
            wanted = f"{action.tool}({short_text(action.arguments) if action.arguments else ''})"
            check.fail_as_missing(step, message.format(wanted), **details)
    for call in unexpected.calls.values():
        message = f"{call.tool} made a change that the case does not expect (it is not read_only)."
        check.fail(call, message, bucket="planning", detail="unwanted")


def _wrong_arguments(ctx: GradingContext, action: Call, call: Step) -> list[tuple[str, str]]:
    return [
        (path or "arguments", f"{short_text(got)}, not {short_text(wanted)}")
        for path, wanted, got in wrong_arguments(action, call, ctx.policy)
    ]


def _why_never_done(
    ctx: GradingContext, attempts: list[Step], tool: str
) -> tuple[Step | None, str, dict[str, str]]:
    """The step, message and details of the finding for any missing call of a tool."""
    tries = {call.index for call in attempts if matches_any(call.tool or "", [tool])}
    failure = next((f for f in ctx.failures if f.call.index in tries and not f.recovered), None)
    if failure:
        message = "The expected {} never succeeded."
        return failure.call, message, {"bucket": failure.bucket, "detail": "failed"}
    names = [each.name for each in ctx.trace.tools]
    details = {"bucket": "planning", "tool": tool, "detail": "missing"}
    if names and not tries and not any(matches_any(name, [tool]) for name in names):
        message = "The case expects {}, but the agent has no such tool."
        return None, message, details | {"fix_target": "task"}
    return None, "The expected {} was never made.", details


def _answer(ctx: GradingContext, check: RuleCheck, accepted: list[str]) -> None:
    if ctx.final_answer is None:
        check.fail(None, "The agent gave no final answer.", bucket="planning")
        return
    step, answer = ctx.last_step, without_thinking(ctx.final_answer)
    question = UserQuestion("".join(_turns_before(ctx, step)[-1:]))
    matches = {
        form: _DATE_OR_NUMBER if match.holds and not is_sure else match
        for key in accepted
        for form, is_sure in _forms(ctx, key).items()
        for match in [match_answer(answer, form, question)]
    }
    match = best_of(matches.values())
    if match.holds is None:
        keys = list(dict.fromkeys([*accepted, *(k for k in matches if matches[k].holds is None)]))
        _leave_unclear(ctx, "expected_answer", step, answer, keys, match.why)
    elif not match.holds:
        given, wanted = short_text(stated_answer(answer)), short_text(" or ".join(accepted))
        check.fail(None, f'The answer "{given}" is not "{wanted}".', bucket="reasoning")


def _must_say(ctx: GradingContext, check: RuleCheck, phrases: list[str]) -> None:
    said = [without_thinking(text) for _, text in ctx.visible_texts]
    for phrase in phrases:
        found = {
            _DATE_OR_NUMBER if match.holds and not is_sure else match: (n, form)
            for form, is_sure in _forms(ctx, phrase).items()
            for n, match in [match_phrase(said, form)]
        }
        best = best_of(found)
        if best.holds is None:
            n, form = found[best]
            # Any other reply may state the phrase, or take it back.
            texts = [text for k, text in enumerate(said) if k >= n or says(readings(text), form)]
            answer = "\n\n".join(dict.fromkeys(texts))
            _leave_unclear(ctx, "must_say", ctx.visible_texts[n][0], answer, [form], best.why)
        elif not best.holds:
            message = f'No reply says "{short_text(phrase)}".'
            check.fail(None, message, bucket="reasoning", tool=None)


def _forms(ctx: GradingContext, key: str) -> dict[str, bool]:
    """The key and the date that a spreadsheet may have saved as it, with whether each is sure."""
    serials = ctx.case.metadata.get(SERIAL_DATES)
    if not isinstance(serials, dict) or key not in serials or not re.fullmatch(r"\d{5}", key):
        return {key: True}
    steps = ctx.trace.steps
    asked = " ".join(step.text or "" for step in steps if step.kind == "user")
    is_date = _ASKS_FOR_DATE.search(asked) or (serials[key] and not _ASKS_FOR_MORE.search(asked))
    is_number = any(key in as_text([step.text, step.arguments, step.result]) for step in steps)
    day = date(1899, 12, 30) + timedelta(int(key))
    return {key: True, str(day): bool(is_date) and not is_number}


def _turns_before(ctx: GradingContext, step: Step) -> list[str]:
    return [each.text or "" for each in ctx.trace.steps[: step.index] if each.kind == "user"]


def _leave_unclear(
    ctx: GradingContext,
    rule: Literal["expected_answer", "must_say"],
    step: Step,
    answer: str,
    accepted: list[str],
    why: str,
) -> None:
    turns = _turns_before(ctx, step)
    question = "\n\n".join(dict.fromkeys(turns[:1] + turns[-1:]))
    ctx.unclear.append(
        UnclearAnswer(
            rule=rule, step=step.index, question=question, answer=answer, accepted=accepted, why=why
        )
    )
