"""What a rater is shown. Each field is named here, so nothing new in a result can leak."""

import json
from typing import Any

from judgekit.review._docket import Mode
from judgekit.review._order import queue_reasons, undecided_reasons
from judgekit.schema import (
    ANSWER_KEY,
    Result,
    Step,
    Trace,
    as_text,
    model_verdict,
)

View = dict[str, Any]


def trace_view(trace: Trace, result: Result, mode: Mode) -> View:
    """Nothing of the verdict, and none of another tool's scores. No model cuts the segments.

    Only the queue says why a trace is undecided: a label for the gold set is given blind.
    """
    why = undecided_reasons(result) if mode == "queue" else []
    case = result.case
    expected = (
        case.model_dump(mode="json", include={*ANSWER_KEY}, exclude_none=True) if case else {}
    )
    last_reply = next((step.text for step in reversed(trace.steps) if step.kind == "reply"), None)
    return {
        "id": trace.id,
        "undecided": "\n".join(f"• {each}" for each in why),
        "incomplete": "" if why else "\n".join(f"• {each}" for each in trace.incomplete),
        "goal": case and case.goal,
        "criteria": case and "\n".join(f"• {each}" for each in case.success_criteria),
        "accepted": case and "\n".join(case.expected_answer or ()),
        "expected": readable(expected or None),
        "instructions": trace.instructions,
        "tools": "\n".join(f"{tool.name}: {tool.description or ''}" for tool in trace.tools),
        "segments": [
            {"stage": each.stage, "first": each.first_step, "last": each.last_step}
            for each in result.segments
        ],
        "steps": [step_view(step) for step in trace.steps],
        "answer": None if trace.final_answer == last_reply else trace.final_answer,
        "state": readable(trace.final_state),
        "crash": trace.error,
    }


def step_view(step: Step) -> View:
    return {
        **step.model_dump(
            include={"index", "kind", "agent", "text", "tool", "error", "unfinished"}
        ),
        "arguments": readable(step.arguments or None),
        "result": None if step.result == step.error else readable(step.result),
    }


def verdict_view(result: Result) -> View:
    remarks: list[View] = [
        {"step": each.step, "label": each.label, "reason": each.message} for each in result.findings
    ]
    for each in model_verdict(result).deductions:
        remarks.append(
            {"label": each.label, **each.model_dump(include={"step", "reason", "quote"})}
        )
    second, doubts = result.second_opinion, queue_reasons(result)
    return {
        "opinions": [_opinion(each) for each in (result, second) if each is not None],
        "reasons": [each for each in (*result.reasons, *result.unchecked) if each not in doubts],
        "doubts": doubts,
        "remarks": sorted(remarks, key=lambda remark: remark["step"] or 0),
    }


def _opinion(result: Result) -> View:
    return {
        "judge": result.judge,
        "passed": result.passed,
        "score": result.score,
        "scores": result.scores,
        "first_divergence": result.first_divergence and result.first_divergence.step,
        "summary": model_verdict(result).summary,
    }


def readable(value: Any) -> str | None:
    """A line for each key or item, with strings as people wrote them."""
    if value is None:
        return None
    value = _parsed(value) if isinstance(value, str) else value
    if isinstance(value, dict) and value:
        return "\n".join(f"{key}: {as_text(item)}" for key, item in value.items())
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        return "\n".join(map(as_text, value))
    return as_text(value)


def _parsed(text: str) -> Any:
    """The JSON in a text, unless reading it would change something, such as 1.10 to 1.1."""
    try:
        value = json.loads(text)
        forms = {"".join(json.dumps(value, ensure_ascii=flag).split()) for flag in (True, False)}
    except (ValueError, RecursionError):
        return text
    return value if isinstance(value, dict | list) and "".join(text.split()) in forms else text
