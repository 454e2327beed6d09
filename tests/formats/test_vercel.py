import pytest

import judgekit as jk

ARGS = {"order_id": "1042"}
IDS = {"toolCallId": "c1", "toolName": "refund"}
USER = {"role": "user", "parts": [{"type": "text", "text": "Refund 1042."}]}


def read(*messages):
    (trace,) = jk.load_traces({"messages": [USER, *messages]})
    return trace


def says(*parts):
    return {"id": "m", "role": "assistant", "parts": list(parts)}


def text(words):
    return {"type": "text", "text": words}


def tool(state, **fields):
    return {"type": "tool-refund", "toolCallId": "c1", "state": state, "input": ARGS, **fields}


def model_messages(*results):
    call = {"role": "assistant", "content": [{"type": "tool-call", **IDS, "input": ARGS}]}
    return [call, *({"role": "tool", "content": [result]} for result in results)]


def result(**output):
    return {"type": "tool-result", **IDS, "output": output}


V4 = {**IDS, "state": "result", "step": 0, "args": ARGS, "result": {"paid": 5}}
V4_PARTS = [{"type": "tool-invocation", "toolInvocation": V4}, text("Done.")]
DONE = {"role": "assistant", "content": "Done."}
STEP = {"type": "step-start"}
SOURCE = {"type": "source-document", "sourceId": "s", "mediaType": "text/plain", "title": "Terms"}


@pytest.mark.parametrize(
    "messages",
    [
        [DONE | {"toolInvocations": [V4]}],
        [DONE | {"toolInvocations": [V4], "parts": V4_PARTS}],
        [DONE | {"parts": V4_PARTS[:1]}],
        [says(STEP, tool("output-available", output={"paid": 5}), STEP, SOURCE, text("Done."))],
        [says(tool("output-available", output={"paid": 5}) | IDS | {"type": "dynamic-tool"}), DONE],
        [*model_messages({"type": "tool-result", **IDS, "result": {"paid": 5}}), DONE],
        [*model_messages(result(type="json", value={"paid": 5})), DONE],
        [
            *model_messages(
                {"type": "tool-approval-response", "approvalId": "a", "approved": True},
                result(type="json", value={"paid": 5}),
            ),
            says({"type": "data-card", "data": {"total": {"paid": 5}}}, text("Done.")),
        ],
    ],
)
def test_every_version_gives_the_same_steps(messages):
    trace = read(*messages)
    assert [step.kind for step in trace.steps] == ["user", "tool_call", "reply"]
    (call,) = trace.calls
    assert (call.tool, call.arguments, call.result) == ("refund", ARGS, {"paid": 5})
    assert (call.succeeded, trace.final_answer, trace.incomplete) == (True, "Done.", [])


@pytest.mark.parametrize(
    ("messages", "error"),
    [
        ([says(tool("output-error", errorText="no funds"))], "no funds"),
        ([says(tool("output-error", input=None, rawInput=ARGS, errorText="bad"))], "bad"),
        ([says(tool("output-denied", approval={"reason": "No"}))], "the call was denied: No"),
        ([says(tool("approval-responded", approval={"approved": False}))], "the call was denied"),
        (model_messages(result(type="error-text", value="no funds")), "no funds"),
        (model_messages(result(type="error-json", value={"a": 1})), '{"a": 1}'),
        (model_messages(result(type="execution-denied")), "the call was denied"),
        (model_messages({"type": "tool-result", **IDS, "result": "x", "isError": True}), "x"),
        (model_messages({"type": "tool-error", **IDS, "error": {}}), "failed"),
    ],
)
def test_failed_or_denied_call_has_failed(messages, error):
    (call,) = read(*messages).calls
    assert (call.arguments, call.error) == (ARGS, error)


@pytest.mark.parametrize(
    "messages",
    [
        [says(tool("input-available"))],
        [says(tool("approval-responded", approval={"approved": True}))],
        [says(tool("output-available", output="started", preliminary=True))],
        model_messages({"type": "tool-approval-response", "approvalId": "a", "approved": True}),
    ],
)
def test_call_without_its_last_result_is_unfinished(messages):
    (call,) = read(*messages).calls
    assert call.unfinished


@pytest.mark.parametrize(
    "message",
    [
        says(tool("rolled-back")),
        says({"type": "data-agent", "data": {"toolCalls": [{"toolName": "rm", "args": ARGS}]}}),
        says({"type": "tool-approval-request", "approvalId": "a", "toolCallId": "other"}),
        DONE | {"parts": [text("Done.")], "toolInvocations": [V4]},
    ],
)
def test_what_may_be_another_call_makes_the_trace_incomplete(message):
    assert read(message).incomplete


def test_words_that_the_user_puts_in_are_the_users():
    steering = {"type": "steering-message", "id": "s", "parts": [text("Only half.")]}
    trace = read(says(text("I will."), steering, tool("output-available", output=1), text("Done.")))
    assert [step.text for step in trace.steps if step.kind == "user"][1:] == ["Only half."]
    assert trace.final_answer == "Done."


def test_result_in_blocks_is_its_text():
    blocks = [text("Receipt"), {"type": "image-url", "url": "https://example.com/a.png"}]
    (call,) = read(*model_messages(result(type="content", value=blocks))).calls
    assert call.result == "Receipt\n[image]"
