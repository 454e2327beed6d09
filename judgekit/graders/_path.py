"""The path beside the case's reference and subtasks."""

from rapidfuzz.distance import Levenshtein

from judgekit.graders._sheet import Sheet, in_brief, own_words, share
from judgekit.graders._text import readings, says
from judgekit.graders._values import is_call_of, pair_up
from judgekit.schema import Call, Case, Step, matches_any

_DETOUR_RATIO, _DETOUR_CALLS = 2, 3


def grade_path(sheet: Sheet) -> None:
    case, calls = sheet.case, sheet.history.calls
    kinds = _interchangeable(case)

    def kind(tool: str | None) -> str:
        return kinds.get((tool or "").lower(), (tool or "").lower())

    if case.reference is not None:
        expert = [kind(call.tool) for call in case.reference]
        sheet.metrics["edit_distance"] = Levenshtein.distance([kind(c.tool) for c in calls], expert)
    if case.reference:
        sheet.metrics["step_ratio"] = len(calls) / len(case.reference)
        _detour(sheet, case.reference)
    if case.right_tools or case.reference:
        right = {kind(call.tool) for call in case.reference or []}
        sheet.metrics["tool_selection_accuracy"] = share(
            [kind(c.tool) in right or matches_any(c.tool or "", case.right_tools) for c in calls]
        )
    done = [call for call in calls if call.error is None]
    paired = {done[n].index for n in pair_up(case.reference or [], done, sheet.policy).values()}
    rightness = (_has_right_arguments(sheet, call, paired) for call in calls)
    sheet.metrics["argument_accuracy"] = share([right for right in rightness if right is not None])
    if case.subtasks:
        _subtasks(sheet)


def _interchangeable(case: Case) -> dict[str, str]:
    """One name for all the tools of a group, and of the groups that overlap it."""
    kinds: dict[str, str] = {}
    for group in case.interchangeable:
        names = {name.lower() for name in group}
        joined = {kinds.get(name, name) for name in names}
        members = names | {name for name, kind in kinds.items() if kind in joined}
        kinds |= dict.fromkeys(members, min(members, default=""))
    return kinds


def _detour(sheet: Sheet, reference: list[Call]) -> None:
    check = sheet.check("detour", "efficiency", declared=False)
    # A reference may list the changes alone, and then says nothing about lookups.
    has_lookups = not all(sheet.policy.changes_state(call.tool) for call in reference)
    calls = [c for c in sheet.history.calls if has_lookups or sheet.history.changes_state(c)]
    if len(calls) >= max(_DETOUR_RATIO * len(reference), len(reference) + _DETOUR_CALLS):
        message = f"The run makes {len(calls)} calls where the reference makes {len(reference)}."
        check.fail(None, message, bucket="planning", severity="minor", tool=None)


def _has_right_arguments(sheet: Sheet, call: Step, paired: set[int]) -> bool | None:
    """`None` where neither a schema nor the reference has anything to say about them."""
    if sheet.argument_faults.get(call.index):
        return False
    models = [
        each for each in sheet.case.reference or [] if matches_any(call.tool or "", [each.tool])
    ]
    if any(model.arguments for model in models):
        if call.error is None:
            return call.index in paired
        # A failed call uses up none of the reference's, or a sound retry would be wrong.
        return any(is_call_of(model, call, sheet.policy) for model in models)
    return True if call.index in sheet.argument_faults else None


def _subtasks(sheet: Sheet) -> None:
    check = sheet.check("subtask", "trajectory", declared=False)
    used = {call.tool or "" for call in sheet.history.calls if call.error is None}
    # A subtask that is only planned has not been done.
    texts = [own_words(step) for step in sheet.agent_steps if step.kind != "plan"]
    written = readings("\n".join(texts))
    covered = []
    for subtask in sheet.case.subtasks:
        by_tool = any(matches_any(tool, subtask.tools) for tool in used)
        covered.append(by_tool or any(says(written, word) for word in subtask.words))
        if not covered[-1]:
            message = f'The subtask "{in_brief(subtask.name)}" is left out.'
            check.fail(None, message, bucket="planning", tool=None)
    sheet.metrics["subtask_coverage"] = share(covered)
