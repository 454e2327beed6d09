"""Budgets for calls, steps, time and tokens."""

from judgekit.graders._metrics import missing_data
from judgekit.graders._sheet import Sheet

_METRIC_OF = {
    "calls": "tool_calls",
    "steps": "steps",
    "seconds": "duration_seconds",
    "tokens": "tokens",
}


def grade_efficiency(sheet: Sheet) -> None:
    counted = {"calls": sheet.history.calls, "steps": sheet.agent_steps}
    for unit, limit in sheet.rules.budget.model_dump(exclude_none=True).items():
        check = sheet.check("budget", "efficiency")
        used = sheet.metrics[_METRIC_OF[unit]]
        if used is None:
            check.unknown = f"the trace does not record its {unit}"
        elif used > limit:
            first_over = counted[unit][limit] if unit in counted else None
            message = f"The run went over its budget of {limit:.10g} {unit}, and took {used:.10g}."
            check.fail(first_over, message, bucket="planning", tool=None)
        else:
            check.doubt(missing_data(sheet, _METRIC_OF[unit]))
