"""The outcome, from what really changed and what was really said, never from a claim of "done"."""

from typing import Any

from judgekit.graders._answers import is_same_answer, stated_answer
from judgekit.graders._sheet import Check, Sheet, in_brief
from judgekit.graders._text import readings, says
from judgekit.graders._values import differences, pair_up, wrong_arguments
from judgekit.schema import Call, Step, matches_any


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
    if unfinished := [call for call in attempts if call.unfinished]:
        check.unknown = f"no result is recorded for {unfinished[0].tool}"
        perhaps_done = pair_up(missing, unfinished, sheet.policy)
        missing = [action for n, action in enumerate(missing) if n not in perhaps_done]
    for action in missing:
        near_misses = [call for call in extra if matches_any(call.tool or "", [action.tool])]
        if near_misses:
            nearest = min(near_misses, key=lambda call: len(_wrong_arguments(sheet, action, call)))
            extra.remove(nearest)
            wrong = "; ".join(_wrong_arguments(sheet, action, nearest)[:3])
            check.fail(nearest, f"{nearest.tool} was called with {wrong}.", bucket="tool")
        else:
            _never_done(sheet, check, action, attempts)
    for call in extra:
        message = f"{call.tool} made a change that the case does not expect (it is not read_only)."
        check.fail(call, message, bucket="planning")


def _wrong_arguments(sheet: Sheet, action: Call, call: Step) -> list[str]:
    return [
        f"{path or 'arguments'} = {in_brief(got)}, not {in_brief(wanted)}"
        for path, wanted, got in wrong_arguments(action, call, sheet.policy)
    ]


def _never_done(sheet: Sheet, check: Check, action: Call, attempts: list[Step]) -> None:
    wanted = f"{action.tool}({in_brief(action.arguments) if action.arguments else ''})"
    tries = {call.index for call in attempts if matches_any(call.tool or "", [action.tool])}
    failure = next(
        (f for f in sheet.history.failures if f.call.index in tries and not f.recovered), None
    )
    tools = [tool.name for tool in sheet.trace.tools]
    if failure:
        bucket = "engineering" if failure.is_system_fault else "tool"
        check.fail(failure.call, f"The expected {wanted} never succeeded.", bucket=bucket)
    elif tools and not tries and not any(matches_any(name, [action.tool]) for name in tools):
        message = f"The case expects {wanted}, but the agent has no such tool."
        check.fail(None, message, bucket="planning", tool=action.tool, fix_target="task")
    else:
        message = f"The expected {wanted} was never made."
        check.fail(None, message, bucket="planning", tool=action.tool)


def _answer(sheet: Sheet, check: Check, accepted: list[str]) -> None:
    if sheet.final_answer is None:
        check.fail(None, "The agent gave no final answer.", bucket="planning")
        return
    answer = stated_answer(sheet.final_answer)
    asked = [step.text or "" for step in sheet.trace.steps if step.kind == "user"]
    if not any(is_same_answer(answer, each, "".join(asked[-1:])) for each in accepted):
        message = f'The answer "{in_brief(answer)}" is not "{in_brief(" or ".join(accepted))}".'
        check.fail(None, message, bucket="reasoning")


def _must_say(sheet: Sheet, check: Check, phrases: list[str]) -> None:
    said = {reading for _, text in sheet.said for reading in readings(text)}
    for phrase in phrases:
        if not says(said, phrase):
            check.fail(None, f'No reply says "{in_brief(phrase)}".', bucket="reasoning", tool=None)
