import json

import pytest

from judgekit.formats import load_traces, mark_failures


def user(content):
    return {"role": "user", "content": content}


def said(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def asks(*calls, content=None):
    listed = [{"id": id, "function": {"name": name, "arguments": "{}"}} for id, name in calls]
    return said(content, tool_calls=listed)


def result(id, content, **fields):
    return {"role": "tool", "tool_call_id": id, "content": content, **fields}


def read(*messages, **fields):
    return load_traces({"messages": list(messages), **fields})[0]


@pytest.mark.parametrize(
    ("messages", "results"),
    [
        ([asks(("1", "f"), ("2", "f")), result("2", "b"), result("1", "a")], ["a", "b"]),
        ([asks(("1", "f"), ("1", "f")), result("1", "a"), result("1", "b")], ["a", "b"]),
        ([asks(("1", "f")), user("?"), asks(("1", "f")), result("1", "b")], [None, "b"]),
        ([asks(("1", "f"), ("2", "g")), result(None, "a"), result(None, "b")], ["a", "b"]),
        ([asks((None, "f"), (None, "g")), result(None, "b", name="g")], [None, "b"]),
        ([asks(("1", "f")), result("9", "stray")], [None, "stray"]),
    ],
)
def test_results_find_their_calls(messages, results):
    calls = read(*messages).calls
    assert [call.result for call in calls] == results
    assert [call.unfinished for call in calls] == [it is None for it in results]


def test_system_messages_lead_as_instructions_and_count_in_source_ids():
    rules = [{"role": role, "content": role} for role in ("system", "developer")]
    trace = read(*rules, user("Hi"), rules[0], asks(("1", "f"), content="Looking."))
    assert trace.instructions == "system\n\ndeveloper"
    assert [(step.kind, step.source_id) for step in trace.steps] == [
        *(("user", "2"), ("system", "3"), ("thought", "4"), ("tool_call", "4"))
    ]


def test_final_answer_is_the_records_own_or_a_reply_that_no_call_follows():
    assert read(said("Done"), user("Thanks")).final_answer == "Done"
    assert read(said("Done"), user("More"), asks(("1", "f"))).final_answer is None
    assert read(user("2+2"), final_answer=4).steps[-1].text == "4"
    assert len(read(said("It is 4."), final_answer="4").steps) == 1


def test_run_that_never_answered_is_a_trace():
    assert read(user("Hi"), error="killed").error == "killed"


def test_broken_arguments_stay_text():
    call = {"function": {"name": "f", "arguments": '{"a": '}}
    assert read(said(None, tool_calls=[call])).calls[0].arguments == '{"a": '


def test_reasoning_is_a_thought_and_a_refusal_is_a_reply():
    trace = read(
        said("<think>Hm</think>A"), said("B", reasoning_content="So"), said(None, refusal="No")
    )
    assert [(step.kind, step.text) for step in trace.steps] == [
        *(("thought", "Hm"), ("reply", "A"), ("thought", "So"), ("reply", "B"), ("reply", "No"))
    ]


def test_binary_parts_become_placeholders_and_a_tools_own_data_stays():
    image = {"type": "image", "source": {"type": "base64", "data": "QUJD" * 50}}
    listing = [{"type": "file", "name": "a.txt"}]
    trace = read(
        user([{"type": "text", "text": "See"}, image]), result("1", [image]), result("2", listing)
    )
    assert [step.text or step.result for step in trace.steps] == [
        "See\n[image]",
        "[image]",
        listing,
    ]


@pytest.mark.parametrize(
    ("content", "failed"),
    [
        *(("Error: no seat", True), ('{"error": "no seat"}', True), ({"error": {"code": 4}}, True)),
        *(
            ('{"error": null}', False),
            ({"error": ""}, False),
            ("No Error", False),
            ("Errors: 0", False),
        ),
    ],
)
def test_failure_is_read_from_the_result(content, failed):
    [call] = read(asks(("1", "f")), result("1", content)).calls
    assert (call.error is not None, call.error_inferred, call.result) == (failed, failed, content)


def test_suite_pattern_replaces_only_the_text_rule():
    contents = ["Error rates: 2%", "DENIED", '{"error": "x"}']
    trace = read(*(result(None, it) for it in contents), result(None, "oops", is_error=True))
    errors = [call.error for call in mark_failures(trace, "^DENIED").calls]
    assert errors == [None, "DENIED", "x", "oops"]


def test_other_fields_go_where_no_judge_reads_them():
    trace = read(
        user("Hi"),
        task_id=7,
        reward=0.0,
        label="bad",
        must_say="Bye",
        final_state={},
        reference="R-1",
    )
    assert (trace.scores, trace.metadata) == ({"reward": 0.0}, {"label": "bad", "reference": "R-1"})
    assert (trace.case.task_id, trace.case.must_say, trace.final_state) == ("7", ["Bye"], {})


def test_langchain_call_repeated_as_a_block_is_one_call():
    block = {"type": "tool_use", "id": "1", "name": "f", "input": {}}
    message = {
        "type": "ai",
        "content": [block],
        "tool_calls": [{"id": "1", "name": "f", "args": {"a": 1}}],
    }
    message["invalid_tool_calls"] = [{"id": "2", "name": "g", "args": "{oops"}]
    assert [call.arguments for call in read(message).calls] == [{"a": 1}, "{oops"]


def test_tools_that_ran_at_the_provider_are_finished_calls():
    search = {"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "q"}}
    blocks = [
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "q"}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": [{"url": "u"}]},
        {"type": "text", "text": "Found"},
    ]
    for trace in (read(search, said("Found")), read(said(blocks))):
        [call] = trace.calls
        assert (call.tool, call.arguments, call.succeeded) == ("web_search", {"query": "q"}, True)
        assert trace.final_answer == "Found"


def test_agents_of_a_conversation_keep_their_names():
    roles = ["human", "Lead (thought)", "Lead (-> Coder)", "Coder"]
    trace = load_traces({"history": [{"role": role, "content": "x"} for role in roles]})[0]
    assert [(step.kind, step.agent) for step in trace.steps] == [
        *(("user", None), ("thought", "Lead"), ("reply", "Lead"), ("reply", "Coder"))
    ]


def test_named_user_of_a_plain_chat_is_no_agent():
    assert read({**user("Hi"), "name": "pat"}, said("Hello", name="bot")).request.text == "Hi"


def test_who_and_when_gives_one_step_a_message_and_hides_its_labels(public_data):
    paths = sorted((public_data / "Agents_Failure_Attribution" / "Who&When").glob("*/*.json"))
    assert len(paths) == 56
    for path in paths:
        record, trace = json.loads(path.read_bytes()), load_traces(path)[0]
        assert [step.source_id for step in trace.steps] == [
            str(n) for n in range(len(record["history"]))
        ]
        assert all(step.agent for step in trace.steps[1:])
        assert record["mistake_reason"] not in trace.model_dump_json(exclude={"metadata"})


def test_every_tau_bench_result_joins_its_call(public_data):
    path = public_data / "tau-bench/historical_trajectories/gpt-4o-airline.json"
    for trace, record in zip(load_traces(path), json.loads(path.read_bytes()), strict=True):
        results = [(it["name"], it["content"]) for it in record["traj"] if it["role"] == "tool"]
        assert [(call.tool, call.result) for call in trace.calls] == results


@pytest.mark.parametrize(
    ("role", "meant"),
    [("assitent", "assistant"), ("assistant.", "assistant"), ("uesr", "user"), ("tools", "tool")],
)
def test_misspelt_role_is_refused_with_the_right_one(role, meant):
    traces = load_traces([user("Hi"), {"role": role, "content": "Hello"}])
    assert not traces
    assert f'Did you mean "{meant}"?' in traces.notices[0].cause


@pytest.mark.parametrize("role", ["Planner", "Assistant2", "UserB", "assistant_a"])
def test_other_role_names_an_agent(role):
    assert read(user("Hi"), {"role": role, "content": "Hello"}).steps[1].agent == role


@pytest.mark.parametrize(
    "beside", [{"response": "4"}, {"output": "4"}, {"choices": [{"message": said("4")}]}]
)
def test_reply_beside_the_messages_is_the_answer_unless_they_hold_one(beside):
    assert read(user("2 + 2?"), **beside).final_answer == "4"
    assert read(user("2 + 2?"), said("Four"), **beside).final_answer == "Four"


@pytest.mark.parametrize(
    ("call", "answer"),
    [
        (
            {"function_call": {"name": "pay", "args": {"sum": 5}}, "text": None},
            {"function_response": {"name": "pay", "response": {"error": "declined"}}},
        ),
        (
            {"toolUse": {"toolUseId": "1", "name": "pay", "input": {"sum": 5}}},
            {"toolResult": {"toolUseId": "1", "content": [{"text": "no"}], "status": "error"}},
        ),
    ],
)
def test_blocks_of_gemini_and_bedrock_are_calls_and_not_text(call, answer):
    picture = {"inline_data": {"mime_type": "image/png", "data": "AAAA"}}
    asked, paid = read(user([picture]), said([call]), user([answer])).steps
    assert (asked.text, paid.tool, paid.arguments) == ("[file]", "pay", {"sum": 5})
    assert paid.error


def test_mcp_result_keeps_its_failure_and_loses_its_image():
    answer = {"content": [{"type": "image", "data": "AAAA"}], "isError": True}
    [call] = read(asks(("1", "look")), result("1", json.dumps(answer))).calls
    assert call.error
    assert json.loads(call.result) == {"content": ["[image]"], "isError": True}


def test_calls_are_read_from_json_text_and_never_dropped():
    as_cell = json.dumps(asks(("1", "pay"))["tool_calls"])
    assert read(said(None, tool_calls=as_cell)).calls[0].tool == "pay"
    assert "a tool call is text" in load_traces([said("Hi", tool_calls=["pay"])]).notices[0].cause


def test_run_that_crashed_has_no_earlier_reply_for_its_answer():
    assert read(user("Hi"), said("Hello"), user("Pay"), error="killed").final_answer is None
    assert read(error="killed").steps[0].error == "killed"
