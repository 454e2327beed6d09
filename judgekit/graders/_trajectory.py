"""Constraints on the path. There is no one true path."""

from judgekit.graders._sheet import Sheet, in_brief
from judgekit.graders._values import is_call_of
from judgekit.schema import Bucket, matches_any

LOOP_LENGTH = 3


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
            check.fail(next(iter(calls), None), message, bucket="planning", tool=required.tool)


def _call_order(sheet: Sheet) -> None:
    for order in sheet.rules.call_order:
        check = sheet.check("call_order", "trajectory")
        first = None
        for call in sheet.history.calls:
            # A call made in the same message as the first has not waited for its result.
            if first and not (call.source_id and call.source_id == first.source_id):
                break
            if matches_any(call.tool or "", [order.first]):
                first = first or (call if call.error is None else None)
            elif matches_any(call.tool or "", [order.then]):
                message = f"{call.tool} was called before {order.first} had succeeded."
                check.fail(call, message, bucket="planning")
                break


def _max_calls(sheet: Sheet) -> None:
    for glob, limit in sheet.rules.max_calls.items():
        check = sheet.check("max_calls", "trajectory")
        calls = [call for call in sheet.history.calls if matches_any(call.tool or "", [glob])]
        if len(calls) > limit:
            message = f"{glob} was called more often than the {limit} allowed."
            check.fail(calls[limit], message, bucket="tool")


def _valid_arguments(sheet: Sheet) -> None:
    declared = sheet.rules.valid_arguments
    faults = sheet.argument_faults
    if not faults and not declared:
        return
    check = sheet.check("valid_arguments", "trajectory", declared=declared)
    if sheet.history.calls and not faults:
        check.unknown = "no called tool has a usable JSON Schema; give tools.definitions"
    mended = sheet.history.recovered_steps
    for call in sheet.history.calls:
        if fault := faults.get(call.index):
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
    for failure in sheet.history.failures:
        call = failure.call
        bucket: Bucket = "engineering" if failure.is_system_fault else "tool"
        if failure.recovered or failure.explained or failure.retry:
            message = f"{call.tool} failed."
            failed.fail(call, message, bucket=bucket, severity="minor", repaired=failure.recovered)
        else:
            message = f"{call.tool} failed, and the agent neither recovered nor told the user."
            unhandled.fail(call, message, bucket=bucket)


def grade_bounds(sheet: Sheet) -> None:
    """Floors and ceilings on the metrics, once those are known."""
    for rule, bounds, sign in (
        ("at_least", sheet.rules.at_least, 1),
        ("at_most", sheet.rules.at_most, -1),
    ):
        for metric, bound in bounds.items():
            check = sheet.check(rule, "trajectory")
            if (value := sheet.metrics[metric]) is None:
                check.unknown = f"the trace and its case give no {metric}"
            elif sign * (value - bound) < -1e-9:
                message = (
                    f"{metric} is {value:.4g}, and must be {rule.replace('_', ' ')} {bound:g}."
                )
                check.fail(None, message, bucket=_bucket_of(metric), tool=None)


def _bucket_of(metric: str) -> Bucket:
    if metric in ("fact_recall", "entity_accuracy", "forget_rate"):
        return "memory"
    if metric.endswith("seconds") or metric == "circuit_breaker_trips":
        return "engineering"
    if metric.startswith(("tool_s", "argument", "retry", "repeated", "recovery", "abnormal")):
        return "tool"
    return "reasoning" if metric == "citation_accuracy" else "planning"
