"""Who said what, whether the user saw it, and where a trace's id came from."""

from pathlib import Path

import pytest

from judgekit.formats import load_traces

SAMPLES = Path(__file__).parent / "samples"
ASK = {"role": "user", "content": "Refund order 1"}
DONE = {"role": "assistant", "content": "Done"}
CALL = {"id": "c", "function": {"name": "refund", "arguments": "{}"}}


def seen(trace):
    return [step.text for step in trace.steps if step.visible]


@pytest.mark.parametrize(
    "name",
    [
        *("anthropic/calls.jsonl", "atif/trajectory.json", "evalscope/reviews.jsonl"),
        *("inspect/refund.json", "langchain/dumpd.json", "langfuse/trace.json"),
        *("langsmith/run_nested.json", "openai_chat/messages.json"),
        *("openai_responses/agents_sdk_items.json", "openai_responses/calls.jsonl"),
        *("openinference/langgraph.otlp.jsonl", "openllmetry/openai.otlp.jsonl"),
        "otel_genai/pydantic_ai.otlp.jsonl",
    ],
)
def test_text_beside_a_call_is_visible_in_every_format(name):
    steps = load_traces(SAMPLES / name)[0].steps
    assert [step.kind for step in steps if step.visible] == ["plan"]


@pytest.mark.parametrize(
    "turn",
    [
        {"content": "One moment", "reasoning_content": "Hm"},
        {"content": "<think>Hm</think>One moment"},
        {"content": "<thinking>Hm</thinking>One moment"},
        {"content": [{"type": "thinking", "thinking": "Hm"}, "One moment"]},
    ],
)
def test_reasoning_is_not_visible(turn):
    [trace] = load_traces([ASK, {"role": "assistant", "tool_calls": [CALL], **turn}])
    assert seen(trace) == ["One moment"]


def test_model_output_before_a_call_is_visible_and_a_thought_event_is_not():
    events = [
        {"event_type": "thought", "output": "Hm"},
        {"event_type": "model_output", "output": "One moment"},
        {"event_type": "tool_call", "tool_name": "refund"},
    ]
    assert seen(load_traces(events)[0]) == ["One moment"]


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("delegation/*")), ids=lambda path: path.name)
def test_words_of_a_sub_agent_are_not_visible(path):
    assert not any("Policy allows it." in seen(trace) for trace in load_traces(path))


@pytest.mark.parametrize("beside", [{}, {"task": "Refund"}])
@pytest.mark.parametrize("agent", ["support", "other"])
def test_user_message_with_an_agent_field_is_the_users(agent, beside):
    messages = [ASK | {"agent": agent}, DONE | {"agent": "support"}, ASK | {"agent": "billing"}]
    [trace] = load_traces({"messages": messages, **beside})
    assert [step.kind for step in trace.steps] == ["user", "reply", "user"]
    assert trace.final_answer == "Done"


def test_one_named_user_beside_an_unnamed_assistant_is_the_user():
    [trace] = load_traces({"task": "Refund", "messages": [ASK | {"name": "ann"}, DONE]})
    assert [step.kind for step in trace.steps] == ["user", "reply"]


def test_ids_made_from_a_position_are_marked_and_stay_so(write):
    chat = {"messages": [ASK, DONE]}
    native = {"schema_version": 1, "steps": [{"kind": "user", "text": "Hi"}]}
    records = [chat, chat | {"id": "a"}, {"id": "a", "messages": [ASK]}, native]
    records += [chat | {"task_id": "t", "trial": 0}, chat | {"task_id": "u"}, chat | {"trial": 1}]
    traces = list(load_traces(write(*records, name="log.jsonl")))
    assert [(trace.id, trace.id_generated) for trace in traces] == [
        *[("log-1", True), ("a", False), ("a~2", True), ("log-4", True)],
        *[("t-0", False), ("u", False), ("log-7", True)],
    ]
    assert list(load_traces(write(*(trace.model_dump_json() for trace in traces)))) == traces
    assert list(load_traces(traces)) == traces
    assert [(it.id, it.id_generated) for it in load_traces([ASK, DONE])] == [("trace-1", True)]
