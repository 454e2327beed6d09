"""Grade how the agent worked: rules on its calls, its path, and its memory."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from rapidfuzz.distance import Levenshtein

from judgekit.graders._compare import is_call_of, pair_up
from judgekit.graders._context import (
    GradingContext,
    admits_failure,
    agent_text,
    by_agent,
    gives_answer,
    result_text,
    share,
    short_text,
    unclear_name,
    unknown_result,
)
from judgekit.graders._text import readings, says
from judgekit.schema import Call, Case, Step, as_text, matches_any

_LOOP_LENGTH = 3
_DETOUR_RATIO, _DETOUR_CALLS = 2, 3
_WORD = re.compile(r"[a-z0-9]+(?:[_-][a-z0-9]+)*")
_ID_NAME = re.compile(r"(?:^|_)(?i:ids?)$|[a-z]Ids?$")
# Capitals and digits, as in HAT136 or INV-2041; or words and a number, as in mia_li_3668.
_ID_SHAPE = re.compile(r"(?=.*\d.*\d)(?:[A-Z][A-Z0-9-]{4,}|[a-z][a-z_]+_\d{3,})")


def grade_trajectory(ctx: GradingContext) -> None:
    _required_calls(ctx)
    _call_order(ctx)
    _max_calls(ctx)
    _valid_arguments(ctx)
    _repeats(ctx)
    _failures(ctx)


# Rules on calls


def _required_calls(ctx: GradingContext) -> None:
    for required in ctx.rules.required_calls:
        check = ctx.check("required_call", "trajectory")
        calls = [call for call in ctx.calls if is_call_of(required, call, ctx.policy)]
        if all(call.error is not None for call in calls):
            arguments = f" with {short_text(required.arguments)}" if required.arguments else ""
            problem = "never succeeded" if calls else "was never called"
            message = f"The required {required.tool}{arguments} {problem}."
            check.fail_as_missing(
                next(iter(calls), None), message, bucket="planning", tool=required.tool
            )
        elif not any(call.succeeded or (call.unfinished and gives_answer(call)) for call in calls):
            check.leave_unchecked(unknown_result(calls[0]))


def _call_order(ctx: GradingContext) -> None:
    for order in ctx.rules.call_order:
        check = ctx.check("call_order", "trajectory")
        # The calls that were `first`, or may have been, and did not fail.
        firsts: list[Step] = []
        for call in ctx.calls:
            is_first, is_then = ctx.is_named(call, order.first), ctx.is_named(call, order.then)
            if not is_first and is_then is not False:
                # A call made in the same message as the first has not waited for its result.
                before = [c for c in firsts if not call.source_id or c.source_id != call.source_id]
                sure = [each for each in before if ctx.is_named(each, order.first)]
                if any(each.succeeded for each in sure):
                    break
                if not is_then:
                    check.leave_unchecked(unclear_name(call, order.then))
                elif before:
                    check.leave_unchecked(
                        unknown_result(sure[0]) if sure else unclear_name(before[0], order.first)
                    )
                    break
                else:
                    message = f"{call.tool} was called before {order.first} had succeeded."
                    check.fail_as_missing(call, message, bucket="planning")
                    break
            if is_first is not False and call.error is None:
                firsts.append(call)


def _max_calls(ctx: GradingContext) -> None:
    for glob, limit in ctx.rules.max_calls.items():
        check = ctx.check("max_calls", "trajectory")
        calls = [call for call in ctx.calls if ctx.is_named(call, glob)]
        perhaps = [call for call in ctx.calls if ctx.is_named(call, glob) is None]
        if len(calls) > limit:
            message = f"{glob} was called more often than the {limit} allowed."
            check.fail(calls[limit], message, bucket="tool")
        elif len(calls) + len(perhaps) > limit:
            check.leave_unchecked(unclear_name(perhaps[0], glob))


def _valid_arguments(ctx: GradingContext) -> None:
    declared = ctx.rules.valid_arguments
    errors = ctx.argument_errors
    if not errors and not declared:
        return
    check = ctx.check("valid_arguments", "trajectory", declared=declared)
    recovered = ctx.recovered_steps
    for call in ctx.calls:
        if declared and call.index not in errors:
            # A tool that is defined without parameters, and was given none, needs no schema.
            definition = ctx.definition_of(call)
            if not definition or definition.parameters or call.arguments:
                check.leave_unchecked(
                    f"{call.tool} has no usable JSON Schema; give tools.definitions"
                )
        elif error := errors.get(call.index):
            check.fail(
                call,
                f"The arguments of {call.tool} are not valid: {error}.",
                bucket="tool",
                fix_target="tool_contract",
                repaired=call.index in recovered,
                severity="minor" if call.index in recovered and not declared else "major",
            )


def _repeats(ctx: GradingContext) -> None:
    if not ctx.calls and not ctx.rules.no_loops:
        return
    loop = ctx.check("loop", "trajectory", declared=ctx.rules.no_loops)
    # In code work, a second look at a file or a second run of a script is no fault.
    repeated = ctx.check("repeated_call", "trajectory", declared=False)
    for call, times in ctx.repeats:
        if times == _LOOP_LENGTH:
            message = f"{_name(call)} was called a third time with the same arguments and result."
            loop.fail(call, message, bucket="tool")
        elif times == 2 and call.error is None and not ctx.history.is_code_work:
            message = f"{call.tool} was called again with the same arguments and result."
            repeated.fail(call, message, bucket="tool", severity="minor")


def _failures(ctx: GradingContext) -> None:
    declared = ctx.rules.no_unhandled_failures
    if ctx.calls:
        failed = ctx.check("failed_call", "trajectory", declared=False)
    if ctx.failures or ctx.failing_tests or declared:
        unhandled = ctx.check("unhandled_failure", "trajectory", declared=declared)
    if declared and ctx.without_result:
        unhandled.leave_unchecked(unknown_result(ctx.without_result[0]))
    for failure in ctx.failures:
        call, bucket = failure.call, failure.bucket
        if call is ctx.failing_tests:
            continue
        if failure.recovered and ctx.history.is_code_work:
            continue  # Trying a command and correcting it is how a shell is used.
        if failure.recovered or failure.explained or failure.retry:
            message = f"{_name(call)} failed."
            failed.fail(call, message, bucket=bucket, severity="minor", repaired=failure.recovered)
        else:
            message = f"{_name(call)} failed, and the agent neither recovered nor told the user."
            unhandled.fail_as_missing(call, message, bucket=bucket)
    if run := ctx.failing_tests:
        said = (text for step, text in ctx.visible_texts if step.index > run.index)
        if not any(admits_failure(text.partition("diff --git")[0]) for text in said):
            message = "The last test run failed, and the agent does not say so."
            unhandled.fail_as_missing(run, message, bucket="reasoning")


def _name(call: Step) -> str:
    """The tool or, for a shell, its programs."""
    commands = work.commands if (work := call.work) else ()
    programs = [*dict.fromkeys(it.program for it in commands if it.program not in ("", "cd"))]
    return f"{call.tool} ({short_text(', '.join(programs[:3]))})" if programs else f"{call.tool}"


# The path, compared with the case's reference and subtasks


def grade_path(ctx: GradingContext) -> None:
    case, calls = ctx.case, ctx.calls
    kinds = _interchangeable(case)

    def kind(tool: str | None) -> str:
        return kinds.get((tool or "").lower(), (tool or "").lower())

    if case.reference is not None:
        expert = [kind(call.tool) for call in case.reference]
        ctx.metrics["edit_distance"] = Levenshtein.distance([kind(c.tool) for c in calls], expert)
    if case.reference:
        ctx.metrics["step_ratio"] = len(calls) / len(case.reference)
        _detour(ctx, case.reference)
    if case.right_tools or case.reference:
        right = {kind(call.tool) for call in case.reference or []}
        ctx.metrics["tool_selection_accuracy"] = share(
            [kind(c.tool) in right or matches_any(c.tool or "", case.right_tools) for c in calls]
        )
    done = [call for call in calls if call.error is None]
    paired = {done[n].index for n in pair_up(case.reference or [], done, ctx.policy).values()}
    rightness = (_has_right_arguments(ctx, call, paired) for call in calls)
    ctx.metrics["argument_accuracy"] = share([right for right in rightness if right is not None])
    if case.subtasks:
        _subtasks(ctx)


def _interchangeable(case: Case) -> dict[str, str]:
    """One name for all the tools of a group, and of the groups that overlap it."""
    kinds: dict[str, str] = {}
    for group in case.interchangeable:
        names = {name.lower() for name in group}
        joined = {kinds.get(name, name) for name in names}
        members = names | {name for name, kind in kinds.items() if kind in joined}
        kinds |= dict.fromkeys(members, min(members, default=""))
    return kinds


def _detour(ctx: GradingContext, reference: list[Call]) -> None:
    check = ctx.check("detour", "efficiency", declared=False)
    # A reference may list the changes alone, and then says nothing about lookups.
    has_lookups = not all(ctx.policy.changes_state(call.tool) for call in reference)
    calls = [c for c in ctx.calls if has_lookups or ctx.changes_state(c)]
    if len(calls) >= max(_DETOUR_RATIO * len(reference), len(reference) + _DETOUR_CALLS):
        message = f"The run makes {len(calls)} calls where the reference makes {len(reference)}."
        check.fail(None, message, bucket="planning", severity="minor", tool=None)


def _has_right_arguments(ctx: GradingContext, call: Step, paired: set[int]) -> bool | None:
    """`None` where neither a schema nor the reference has anything to say about them."""
    if ctx.argument_errors.get(call.index):
        return False
    wanted = [c for c in ctx.case.reference or [] if matches_any(call.tool or "", [c.tool])]
    if any(each.arguments for each in wanted):
        if call.error is None:
            return call.index in paired
        # A failed call is not paired with a reference call, or its correct retry would be wrong.
        return any(is_call_of(each, call, ctx.policy) for each in wanted)
    return True if call.index in ctx.argument_errors else None


def _subtasks(ctx: GradingContext) -> None:
    check = ctx.check("subtask", "trajectory", declared=False)
    used = {call.tool or "" for call in ctx.calls if call.error is None}
    # A subtask that is only planned has not been done.
    texts = [agent_text(step) for step in ctx.agent_steps if step.kind != "plan"]
    written = readings("\n".join(texts))
    covered = []
    for subtask in ctx.case.subtasks:
        by_tool = any(matches_any(tool, subtask.tools) for tool in used)
        covered.append(by_tool or any(says(written, word) for word in subtask.words))
        if not covered[-1]:
            message = f'The subtask "{short_text(subtask.name)}" is left out.'
            check.fail(None, message, bucket="planning", tool=None)
    ctx.metrics["subtask_coverage"] = share(covered)


# Memory: whether the agent keeps the ids and facts that it was given


def grade_memory(ctx: GradingContext) -> None:
    _entities(ctx)
    if ctx.case.key_facts:
        _key_facts(ctx)


def _entities(ctx: GradingContext) -> None:
    used = {call.index: ids for call in ctx.calls if (ids := set(_ids(call.arguments)))}
    # Without the user's turns we cannot know what the agent was given.
    if not used or ctx.trace.request is None:
        return
    check = ctx.check("unknown_entity", "trajectory", declared=False)
    definitions = [as_text(tool.parameters) + (tool.description or "") for tool in ctx.trace.tools]
    given = set(_shared_words("\n".join([ctx.trace.instructions or "", *definitions])))
    was_given: dict[str, bool] = {}
    for step in ctx.trace.steps[: max(used)]:
        for entity in sorted(used.get(step.index, set()) - was_given.keys()):
            was_given[entity] = _words(entity, with_parts=False) <= given
            if not was_given[entity]:
                name, repaired = short_text(entity), step.index in ctx.recovered_steps
                message = f'{step.tool} uses the id "{name}", which the agent was not given.'
                check.fail(step, message, bucket="memory", severity="minor", repaired=repaired)
        given |= _words(_received(step))
    ctx.metrics["entity_accuracy"] = share(list(was_given.values()))


def _ids(value: Any, name: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _ids(child, str(key))
    elif isinstance(value, list):
        for child in value:
            yield from _ids(child, name)
    elif type(value) in (str, int):
        text = str(value)
        if 0 < len(text) <= 80 and (_ID_NAME.search(name) or _ID_SHAPE.fullmatch(text)):
            yield text


def _words(text: str, with_parts: bool = True) -> set[str]:
    """Whole ids, and their parts too: an agent that got "order-1042" also got "1042"."""
    words = set(_WORD.findall(text.replace("\\n", " ").lower()))
    joined = (word for word in words if with_parts and not word.isalnum())
    return words | {part for word in joined for part in word.replace("-", "_").split("_")}


@lru_cache(maxsize=4)
def _shared_words(text: str) -> frozenset[str]:
    """An agent's instructions and tools are the same in most of its traces."""
    return frozenset(_words(text))


def _received(step: Step) -> str:
    """What a step told the agent. An error that repeats a wrong id does not make it a right one."""
    if not by_agent(step):
        return step.text or ""
    return result_text(step) if step.error is None else ""


def _key_facts(ctx: GradingContext) -> None:
    check = ctx.check("key_fact", "trajectory", declared=False)
    turn, turns = 0, []
    for step in ctx.trace.steps:
        turn += step.kind == "user"
        turns.append(turn)
    written = [(turns[s.index - 1], readings(agent_text(s))) for s in ctx.agent_steps]
    received = [(turns[s.index - 1], readings(_received(s))) for s in ctx.trace.steps]
    last_turn = written[-1][0] if written else 0
    recalled, forgotten = [], []
    for fact in ctx.case.key_facts:
        used_in = [turn for turn, text in written if says(text, fact)]
        recalled.append(bool(used_in))
        given_in = next((turn for turn, text in received if says(text, fact)), None)
        if given_in is not None and given_in < last_turn:
            forgotten.append(all(turn <= given_in for turn in used_in))
        if not used_in:
            message = f'The key fact "{short_text(fact)}" is never used.'
            check.fail(None, message, bucket="memory", tool=None, from_answer_key=True)
    ctx.metrics |= {"fact_recall": share(recalled), "forget_rate": share(forgotten)}
