import json

import pytest

import judgekit as jk

LOOK = {"name": "get_order", "arguments": {"id": 1}}
PAY = {"name": "refund", "arguments": {"id": 1}}
FOUND, REFUSED = {"total": 5}, {"error": "no funds"}


def read(*turns):
    turns = [("human", "Refund 1."), *turns]
    (trace,) = jk.load_traces({"conversations": [{"from": a, "value": b} for a, b in turns]})
    return trace


def tag(name, *values, write=json.dumps):
    return "\n".join(f"<{name}>\n{write(value)}\n</{name}>" for value in values)


NAMED = [{"name": "refund", "content": REFUSED}, {"name": "get_order", "content": FOUND}]
BOTH = ("function_call", json.dumps([LOOK, PAY]))


def assert_is_the_failed_refund(trace):
    assert [(c.tool, c.arguments, c.succeeded) for c in trace.calls] == [
        ("get_order", {"id": 1}, True),
        ("refund", {"id": 1}, False),
    ]
    assert trace.calls[1].error
    assert [step.text for step in trace.steps if step.kind in ("user", "reply")] == [
        "Refund 1.",
        "It failed.",
    ]
    assert trace.incomplete == []


@pytest.mark.parametrize(
    "turns",
    [
        [
            *(("function_call", json.dumps(LOOK)), ("observation", json.dumps(FOUND))),
            ("function_call", f"<think>Now pay.</think>{json.dumps(PAY)}"),
            ("observation", json.dumps(REFUSED)),
        ],
        [BOTH, ("observation", json.dumps([FOUND, REFUSED]))],
        [BOTH, ("observation", json.dumps(NAMED))],
        [BOTH, ("observation", "5\n</tool_response>\n<tool_response>\nError: no funds")],
        [
            ("gpt", f"One moment.\n{tag('tool_call', LOOK, PAY)}"),
            ("tool", tag("tool_response", *NAMED)),
        ],
        [("gpt", tag("tool_call", LOOK, PAY, write=repr)), ("human", tag("tool_response", *NAMED))],
        [
            ("gpt", f"<think>{tag('tool_call', LOOK)}?</think>{tag('tool_call', LOOK, PAY)}"),
            *(("tool", tag("tool_response", it | {"tool_call_id": it["name"]})) for it in NAMED),
        ],
    ],
)
def test_each_call_gets_its_own_result(turns):
    assert_is_the_failed_refund(read(*turns, ("gpt", "It failed.")))


def test_typed_content_answers_parallel_calls_in_one_message():
    def message(role, *blocks):
        return {"role": role, "content": [{"type": a, "value": b} for a, b in blocks]}

    calls = [("tool_call", json.dumps(call)) for call in (LOOK, PAY)]
    messages = [
        message("user", ("text", "Refund 1.")),
        message("assistant", ("reasoning", "Both at once."), *calls),
        message("tool", ("text", json.dumps([FOUND, REFUSED]))),
        message("assistant", ("text", "It failed.")),
    ]
    (trace,) = jk.load_traces({"messages": messages, "tools": json.dumps([{"name": "refund"}])})
    assert_is_the_failed_refund(trace)
    assert (trace.steps[1].text, trace.tools[0].name) == ("Both at once.", "refund")


def test_list_that_one_call_returns_stays_whole():
    trace = read(("function_call", json.dumps(LOOK)), ("observation", "[1, 2]"))
    assert trace.calls[0].result == "[1, 2]"


@pytest.mark.parametrize(
    "turns",
    [
        [("function_call", '{"name": "refund", "arguments": {')],
        [("function_call", "refund(1)")],
        [("gpt", tag("tool_call", LOOK) + '<tool_call>{"name": "refund", "argu')],
        [("gpt", tag("tool_call", {"name": "refund", "payload": {"id": 1}}))],
        [BOTH, ("observation", "One of them failed.")],
        [("gpt", "Done."), ("observation", "Refunded.")],
    ],
)
def test_what_is_not_understood_makes_the_trace_incomplete(turns):
    assert read(*turns).incomplete


def test_pair_of_replies_is_refused():
    asked, reply = [{"from": "human", "value": "Hi"}], {"from": "gpt", "value": "Hello"}
    traces = jk.load_traces({"conversations": asked, "chosen": reply, "rejected": reply})
    assert list(traces) == []
    assert "chosen and rejected" in traces.notices[0].cause


@pytest.mark.parametrize(
    ("folder", "counts"),
    [("sharegpt", (10, 6, 31)), ("llamafactory-typed", (50, 68, 70)), ("adk-session", (1, 6, 11))],
)
def test_public_files_give_their_counts(public_data, folder, counts):
    traces = jk.load_traces(public_data.parent / "formats" / "public" / folder)
    kinds = [step.kind for trace in traces for step in trace.steps]
    assert (len(traces), kinds.count("tool_call"), kinds.count("user")) == counts
    assert traces.notices == []
    for trace in traces:
        assert trace.final_answer is None or not any(call.unfinished for call in trace.calls)
