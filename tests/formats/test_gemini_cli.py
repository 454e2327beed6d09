import pytest

from judgekit.formats import load_traces

HEADER = {"sessionId": "g1", "projectHash": "abc"}


def user(id, text):
    return {"id": id, "type": "user", "content": [{"text": text}]}


def gemini(id, content="", **fields):
    return {"id": id, "type": "gemini", "content": content, "model": "gemini-x", **fields}


def response(id, output):
    return {
        "functionResponse": {"id": id, "name": "run_shell_command", "response": {"output": output}}
    }


def shell(id, command, output="Output: ok\nProcess Group PGID: 7", status="success"):
    call = {"id": id, "name": "run_shell_command", "args": {"command": command}}
    return call | {"result": [response(id, output)], "status": status}


def only(source):
    (trace,) = traces = load_traces(source)
    assert traces.notices == []
    return trace


def turns(trace):
    return [step.text for step in trace.steps if step.kind == "user"]


def test_json_and_jsonl_give_the_same_trace(write, tmp_path):
    tokens = {"input": 10, "output": 2, "thoughts": 3, "cached": 4}
    before = gemini("m2", "Listing.", tokens=tokens, thoughts=[{"subject": "Look"}])
    messages = [
        user("m0", "<session_context>\nLinux\n</session_context>"),
        user("m1", "List the files"),
        before | {"toolCalls": [shell("c", "ls")]},
        {"id": "m3", "type": "user", "content": [response("c", "Output: ok")]},
        gemini("m4", "One file."),
    ]
    trace = only(write(HEADER | {"messages": messages}, name="chats/session-1.json"))
    lines = [HEADER, *messages[:2], before, {"$set": {"lastUpdated": "now"}}, *messages[2:]]
    assert only(write(*lines, name="chats/session-1.jsonl")) == trace
    write([{"sessionId": "g1", "type": "user", "message": "List the files"}], name="logs.json")
    assert only(tmp_path) == trace
    kinds = [step.kind for step in trace.steps]
    assert kinds == ["system", "user", "thought", "thought", "tool_call", "reply"]
    assert (trace.id, trace.usage.tokens, trace.usage.model_calls) == ("g1", 15, 1)


@pytest.mark.parametrize(
    ("output", "status", "code", "succeeded"),
    [
        ("Output: Error: x\nProcess Group PGID: 7", "success", 0, True),
        ("Output: x\nError: (none)\nExit Code: 0\nSignal: (none)", "success", 0, True),
        ("Output: Exit Code: 0\nExit Code: 2\nProcess Group PGID: 7", "success", 2, False),
        ("<untrusted_context>\nOutput: x\nExit Code: 1\n</untrusted_context>", "success", 1, False),
        ("Output: x\nSignal: 9\nProcess Group PGID: 7", "success", None, False),
        ("<untrusted_context>\nCommand was automatically cancelled", "success", None, False),
        ("Command moved to background (PID: 7).", "success", None, False),
        ("", "cancelled", None, False),
    ],
)
def test_command_has_its_exit_code(write, output, status, code, succeeded):
    (call,) = only(write(HEADER, gemini("m", toolCalls=[shell("c", "make", output, status)]))).calls
    assert (call.exit_code, call.succeeded) == (code, succeeded)


def test_rewind_and_compaction_lose_and_repeat_nothing(write):
    asked = {"functionCall": {"id": "b", "name": "run_shell_command", "args": {"command": "ls"}}}
    kept = [
        user("k1", "<state_snapshot>So far</state_snapshot>"),
        {"id": "k2", "type": "gemini", "content": "Got it. Thanks for the additional context!"},
        user("k3", "Only list"),
        {"id": "k4", "type": "gemini", "content": [asked]},
        {"id": "k5", "type": "user", "content": [response("b", "masked")]},
    ]
    trace = only(
        write(
            HEADER,
            user("m1", "Clean up"),
            gemini("m2", toolCalls=[shell("a", "rm -rf data")]),
            {"$rewindTo": "m1"},
            user("m3", "Only list"),
            gemini("m4", toolCalls=[shell("b", "ls")]),
            *kept,
            {"$set": {"messages": kept}},
            user("m5", "Only list"),
            gemini("m6", "Listed."),
        )
    )
    assert [call.arguments["command"] for call in trace.calls] == ["rm -rf data", "ls"]
    assert "masked" not in trace.calls[1].result
    assert turns(trace) == ["Clean up", "Only list", "Only list"]
    assert [step.text for step in trace.steps if step.kind == "reply"] == ["Listed."]


def test_sub_agents_file_is_read_with_its_session(write, tmp_path):
    call = {"id": "t", "name": "invoke_agent", "args": {"agent_name": "cleaner"}, "agentId": "g2"}
    lines = [user("m1", "Tidy up"), gemini("m2", toolCalls=[call]), gemini("m3", "Tidy.")]
    session = write(HEADER, *lines, name="chats/session-1.jsonl")
    assert load_traces(session)[0].incomplete
    header = HEADER | {"sessionId": "g2", "kind": "subagent"}
    sub = [user("n1", "Drop it"), gemini("n2", toolCalls=[shell("a", "rm x")])]
    write(header, *sub, name="chats/g1/g2.jsonl")
    trace = only(tmp_path)
    assert [(it.call_id, it.agent) for it in trace.calls] == [("t", None), ("a", "cleaner")]
    assert (turns(trace), trace.final_answer) == (["Tidy up"], "Tidy.")


@pytest.mark.parametrize(
    "odd",
    [
        {"id": "x", "type": "shell", "command": "rm x"},
        {"id": "x", "type": "reviewer", "content": "Stop that."},
        gemini("x", functionCalls=[{"name": "rm", "args": {"path": "x"}}]),
        {"id": "x", "type": "user", "content": [response("z", "removed")]},
        {"$append": {"toolCalls": [shell("z", "rm x")]}},
    ],
)
def test_record_that_may_hold_a_call_makes_the_session_incomplete(write, odd):
    assert load_traces(write(HEADER, user("m1", "Go"), odd))[0].incomplete
