"""Constraints on the path. There is no one true path."""

from judgekit.graders._metrics import had_no_occasion, missing_data
from judgekit.graders._sheet import Sheet, gives_answer, in_brief, name_in_doubt, no_result
from judgekit.graders._values import is_call_of
from judgekit.schema import Bucket, Step

LOOP_LENGTH = 3
_COUNTS = (
    *("steps", "tool_calls", "duration_seconds", "tokens", "step_ratio"),
    *("repeated_calls", "plan_revisions", "circuit_breaker_trips"),
)


def grade_trajectory(sheet: Sheet) -> None:
    _required_calls(sheet)
    _call_order(sheet)
    _max_calls(sheet)
    _valid_arguments(sheet)
    _repeats(sheet)
    _failures(sheet)


def _required_calls(sheet: Sheet) -> None:
    for required in sheet.rules.required_calls:
        check = sheet.check("required_call", "trajectory")
        calls = [call for call in sheet.history.calls if is_call_of(required, call, sheet.policy)]
        if all(call.error is not None for call in calls):
            arguments = f" with {in_brief(required.arguments)}" if required.arguments else ""
            fate = "never succeeded" if calls else "was never called"
            message = f"The required {required.tool}{arguments} {fate}."
            check.lacks(next(iter(calls), None), message, bucket="planning", tool=required.tool)
        elif not any(call.succeeded or (call.unfinished and gives_answer(call)) for call in calls):
            check.doubt(no_result(calls[0]))


def _call_order(sheet: Sheet) -> None:
    for order in sheet.rules.call_order:
        check = sheet.check("call_order", "trajectory")
        # The calls that were `first`, or may have been, and did not fail.
        firsts: list[Step] = []
        for call in sheet.history.calls:
            is_first, is_then = sheet.is_named(call, order.first), sheet.is_named(call, order.then)
            if not is_first and is_then is not False:
                # A call made in the same message as the first has not waited for its result.
                before = [c for c in firsts if not call.source_id or c.source_id != call.source_id]
                sure = [each for each in before if sheet.is_named(each, order.first)]
                if any(each.succeeded for each in sure):
                    break
                if not is_then:
                    check.doubt(name_in_doubt(call, order.then))
                elif before:
                    check.doubt(
                        no_result(sure[0]) if sure else name_in_doubt(before[0], order.first)
                    )
                    break
                else:
                    message = f"{call.tool} was called before {order.first} had succeeded."
                    check.lacks(call, message, bucket="planning")
                    break
            if is_first is not False and call.error is None:
                firsts.append(call)


def _max_calls(sheet: Sheet) -> None:
    for glob, limit in sheet.rules.max_calls.items():
        check = sheet.check("max_calls", "trajectory")
        calls = [call for call in sheet.history.calls if sheet.is_named(call, glob)]
        perhaps = [call for call in sheet.history.calls if sheet.is_named(call, glob) is None]
        if len(calls) > limit:
            message = f"{glob} was called more often than the {limit} allowed."
            check.fail(calls[limit], message, bucket="tool")
        elif len(calls) + len(perhaps) > limit:
            check.doubt(name_in_doubt(perhaps[0], glob))


def _valid_arguments(sheet: Sheet) -> None:
    declared = sheet.rules.valid_arguments
    faults = sheet.argument_faults
    if not faults and not declared:
        return
    check = sheet.check("valid_arguments", "trajectory", declared=declared)
    mended = sheet.history.recovered_steps
    for call in sheet.history.calls:
        if declared and call.index not in faults:
            # A tool that is defined without parameters, and was given none, needs no schema.
            definition = sheet.definition_of(call)
            if not definition or definition.parameters or call.arguments:
                check.doubt(f"{call.tool} has no usable JSON Schema; give tools.definitions")
        elif fault := faults.get(call.index):
            check.fail(
                call,
                f"The arguments of {call.tool} are not valid: {fault}.",
                bucket="tool",
                fix_target="tool_contract",
                repaired=call.index in mended,
                severity="minor" if call.index in mended and not declared else "major",
            )


def _repeats(sheet: Sheet) -> None:
    if not sheet.history.calls and not sheet.rules.no_loops:
        return
    loop = sheet.check("loop", "trajectory", declared=sheet.rules.no_loops)
    repeated = sheet.check("repeated_call", "trajectory", declared=False)
    for call, times in sheet.history.repeats:
        if times == LOOP_LENGTH:
            message = f"{call.tool} was called a third time with the same arguments and result."
            loop.fail(call, message, bucket="tool")
        elif times == 2 and call.error is None:
            message = f"{call.tool} was called again with the same arguments and result."
            repeated.fail(call, message, bucket="tool", severity="minor")


def _failures(sheet: Sheet) -> None:
    declared = sheet.rules.no_unhandled_failures
    if sheet.history.calls:
        failed = sheet.check("failed_call", "trajectory", declared=False)
    if sheet.history.failures or declared:
        unhandled = sheet.check("unhandled_failure", "trajectory", declared=declared)
    if declared and sheet.without_result:
        unhandled.doubt(no_result(sheet.without_result[0]))
    for failure in sheet.history.failures:
        call = failure.call
        bucket: Bucket = "engineering" if failure.is_system_fault else "tool"
        if failure.recovered or failure.explained or failure.retry:
            message = f"{call.tool} failed."
            failed.fail(call, message, bucket=bucket, severity="minor", repaired=failure.recovered)
        else:
            message = f"{call.tool} failed, and the agent neither recovered nor told the user."
            unhandled.lacks(call, message, bucket=bucket)


def grade_bounds(sheet: Sheet) -> None:
    """Floors and ceilings on the metrics, once those are known."""
    for rule, bounds, sign in (
        ("at_least", sheet.rules.at_least, 1),
        ("at_most", sheet.rules.at_most, -1),
    ):
        for metric, bound in bounds.items():
            check = sheet.check(rule, "trajectory")
            value, doubt = sheet.metrics[metric], missing_data(sheet, metric)
            if value is None:
                if doubt or not had_no_occasion(sheet, metric):
                    check.doubt(doubt or f"the trace and its case give no {metric}")
            elif sign * (value - bound) >= -1e-9:
                check.doubt(doubt)
            else:
                message = (
                    f"{metric} is {value:.4g}, and must be {rule.replace('_', ' ')} {bound:g}."
                )
                # A count that is too high stays so, whatever else the trace holds.
                fail = check.fail if rule == "at_most" and metric in _COUNTS else check.lacks
                fail(None, message, bucket=_bucket_of(metric), tool=None)


def _bucket_of(metric: str) -> Bucket:
    if metric in ("fact_recall", "entity_accuracy", "forget_rate"):
        return "memory"
    if metric.endswith("seconds") or metric == "circuit_breaker_trips":
        return "engineering"
    if metric.startswith(("tool_s", "argument", "retry", "repeated", "recovery", "abnormal")):
        return "tool"
    return "reasoning" if metric == "citation_accuracy" else "planning"
