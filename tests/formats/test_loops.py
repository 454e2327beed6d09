"""Tool loops that the tracers themselves recorded. The right values are those of the script."""

from pathlib import Path

import pytest

from judgekit.formats import load_traces

LOOPS = Path(__file__).parent / "samples" / "loops"
TRACERS = sorted(path.name for path in LOOPS.iterdir() if not path.name.startswith("inspect"))


def by_request(name):
    return {trace.request.text: trace for trace in load_traces(LOOPS / name)}


@pytest.mark.parametrize("name", TRACERS)
def test_every_tracer_gives_the_same_steps(name):
    traces = by_request(name)
    refund, crash = traces["refund"], traces["crash"]
    assert [(call.tool, call.succeeded) for call in refund.calls] == [
        *[("get_order", True), ("get_order", False)],
        *[("get_order", True), ("ping", True)],
    ]
    said = [step.text for step in refund.steps if step.kind in ("user", "reply")]
    assert said == ["refund", "Refunded.", "yes", "Sure?", "yes", "Sure?"]
    assert {step.text for step in refund.steps if step.kind == "thought"} <= {"Hmm."}
    assert (refund.usage.model_calls, refund.usage.input_tokens, refund.error) == (5, 500, None)
    assert "model is down" in crash.error
    assert ([call.result for call in crash.calls], crash.final_answer) == (["paid 7"], None)
    assert [(call.tool, call.succeeded) for call in traces["boom"].calls] == [("explode", False)]
    assert [call.succeeded for call in traces["ghost"].calls] == [False, False]


def test_hand_off_is_one_call():
    trace = by_request("openinference_agents_sdk.jsonl.gz")["handoff"]
    assert [call.tool for call in trace.calls] == ["transfer_to_billing", "get_order"]


def test_what_inspect_says_as_the_user_is_no_users_turn():
    handoff, react, critique = load_traces(LOOPS / "inspect.jsonl.gz")
    for trace in (handoff, react, critique):
        assert [step.text for step in trace.steps if step.kind == "user"] == ["refund"]
    assert [call.tool for call in handoff.calls] == ["transfer_to_expert", "get_order"]
    assert [step.text for step in handoff.steps if step.kind == "reply"] == ["Refunded"]
    assert sum("Done now." in (step.text or "") for step in react.steps) == 1
