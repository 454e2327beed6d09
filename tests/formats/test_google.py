"""Gemini's `contents` and ADK's sessions, each in snake_case and in camelCase."""

import json

import pytest
from pydantic.alias_generators import to_camel

import judgekit as jk

ARGS = {"order_id": "1042"}
OWN_DATA = ("args", "response", "properties", "state", "state_delta")


def camel(value):
    if isinstance(value, list):
        return [camel(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        to_camel(key): item if key in OWN_DATA and "candidates" not in item else camel(item)
        for key, item in value.items()
    }


@pytest.fixture(params=[lambda it: it, camel], ids=["snake", "camel"])
def read(request):
    def one(record):
        (trace,) = jk.load_traces(request.param(record))
        return trace

    return one


def content(role, *parts):
    return {"role": role, "parts": [{"text": it} if isinstance(it, str) else it for it in parts]}


def call(name="refund", **fields):
    return {"function_call": {"name": name, "args": ARGS, **fields}}


def response(result, name="refund", **fields):
    return {"function_response": {"name": name, "response": result, **fields}}


USAGE = {"prompt_token_count": 100, "candidates_token_count": 10, "thoughts_token_count": 5}
TURNS = [content("user", "Refund 1042."), content("model", call())]
TURNS += [content("user", response({"paid": 5}))]
SCHEMA = {"type": "OBJECT", "properties": {"order_id": {"type": "STRING", "nullable": True}}}
CONFIG = {
    "system_instruction": {"parts": [{"text": "Be brief."}]},
    "tools": [{"function_declarations": [{"name": "refund", "parameters": SCHEMA}]}],
}
REPLY = {"candidates": [{"content": content("model", "Done.")}], "usage_metadata": USAGE}
AUTOMATIC = {"automatic_function_calling_history": TURNS}
CHUNKS = [content("model", "Do"), content("model", "ne.")]


def assert_is_the_refund(trace):
    assert [step.kind for step in trace.steps] == ["user", "tool_call", "reply"]
    assert [(c.tool, c.arguments, c.result) for c in trace.calls] == [("refund", ARGS, {"paid": 5})]
    assert (trace.final_answer, trace.incomplete) == ("Done.", [])


@pytest.mark.parametrize(
    "record",
    [
        {"contents": [*TURNS, content("model", "Done.")], **CONFIG},
        {"contents": [*TURNS, *CHUNKS], "config": CONFIG},
        {"contents": [{"parts": TURNS[0]["parts"]}, *TURNS[1:]], **CONFIG, **REPLY},
        {
            "contents": TURNS,
            **CONFIG,
            "response": [{"candidates": [{"content": c}]} for c in CHUNKS],
        },
        {"request": {"contents": TURNS, **CONFIG}, "response": REPLY},
        {"contents": "Refund 1042.", "config": CONFIG, "response": REPLY | AUTOMATIC},
    ],
)
def test_request_gives_its_steps_instructions_and_tools(read, record):
    trace = read(record)
    assert_is_the_refund(trace)
    assert trace.instructions == "Be brief."
    (tool,) = trace.tools
    properties = {"order_id": {"type": ["string", "null"]}}
    assert tool.parameters == {"type": "object", "properties": properties}


def test_log_of_requests_is_one_conversation_with_its_tokens(read):
    first = REPLY | {"candidates": [{"content": TURNS[1]}]}
    trace = read(
        [
            {"request": {"contents": TURNS[:1]}, "response": first},
            {"request": {"contents": TURNS}, "response": REPLY},
        ]
    )
    assert_is_the_refund(trace)
    assert (trace.usage.input_tokens, trace.usage.output_tokens) == (200, 30)


@pytest.mark.parametrize("reason", ["STOP", "MALFORMED_FUNCTION_CALL"])
def test_reply_that_was_cut_short_is_the_runs_error(read, reason):
    trace = read({"contents": TURNS, "candidates": [{"finish_reason": reason}]})
    assert (trace.error is None) == (reason == "STOP")


def test_fields_that_the_sdk_dumps_as_null_are_no_parts(read):
    empty = dict.fromkeys(("text", "thought", "function_call", "inline_data", "executable_code"))
    turns = [*TURNS, content("model", "Done.", {"thought_signature": "c2ln"})]
    assert_is_the_refund(read([it | {"parts": [empty | p for p in it["parts"]]} for it in turns]))


@pytest.mark.parametrize(("outcome", "error"), [("OUTCOME_OK", None), ("OUTCOME_FAILED", "failed")])
def test_code_that_gemini_ran_is_a_call(read, outcome, error):
    code = {"executable_code": {"language": "PYTHON", "code": "print(2)"}}
    ran = {"code_execution_result": {"outcome": outcome, "output": "2"}}
    trace = read({"contents": [TURNS[0], content("model", code, ran, "It is 2.")]})
    assert [(c.tool, c.result, c.error) for c in trace.calls] == [("code_execution", "2", error)]
    assert trace.final_answer == "It is 2."


def test_search_that_only_the_grounding_shows_is_a_call(read):
    grounded = REPLY["candidates"][0] | {"grounding_metadata": {"web_search_queries": ["rain"]}}
    trace = read({"contents": "Will it rain?", "response": {"candidates": [grounded]}})
    assert [(c.tool, c.arguments) for c in trace.calls] == [
        ("google_search", {"queries": ["rain"]})
    ]
    assert (trace.request.text, trace.final_answer) == ("Will it rain?", "Done.")


def event(author, said=None, **fields):
    return {"author": author, "invocation_id": "e-1", "content": said, "actions": {}, **fields}


def session(*events):
    return {"id": "s", "app_name": "shop", "user_id": "u", "state": {"a_b": 1}, "events": [*events]}


EVENTS = [event("user", TURNS[0]), event("clerk", TURNS[1], usage_metadata=USAGE)]
EVENTS += [event("clerk", TURNS[2]), event("clerk", CHUNKS[0], partial=True)]
EVENTS += [event("clerk", content("model", "Done."), usage_metadata=USAGE)]


def test_session_and_its_events_alone_give_the_same_steps(read):
    trace = read(session(*EVENTS))
    assert_is_the_refund(trace)
    assert (trace.id, trace.final_state, trace.calls[0].agent) == ("s", {"a_b": 1}, "clerk")
    assert (trace.usage.tokens, trace.usage.model_calls) == (230, 2)
    assert read(EVENTS).steps == trace.steps


@pytest.mark.parametrize("confirmed", [True, False])
def test_call_that_waited_for_the_user_is_one_call_with_its_last_result(read, confirmed):
    asks = "adk_request_confirmation"
    last = {"paid": 5} if confirmed else {"error": "This tool call is rejected."}
    trace = read(
        [
            EVENTS[0],
            event("clerk", content("model", call(id="c"))),
            event("clerk", content("user", response({"error": "Needs confirmation."}, id="c"))),
            event("clerk", content("user", call(asks, id="q"))),
            event("user", content("user", response({"confirmed": confirmed}, asks, id="q"))),
            event("clerk", content("user", response(last, id="c"))),
        ]
    )
    assert [(c.tool, c.result, c.succeeded) for c in trace.calls] == [("refund", last, confirmed)]
    assert trace.incomplete == []


def test_state_change_is_a_step_and_a_last_error_is_a_crash(read):
    changed = event("clerk", actions={"state_delta": {"order_id": 7}})
    trace = read([EVENTS[0], changed, event("clerk", error_code="SAFETY")])
    assert [(step.kind, step.result) for step in trace.steps][1] == (
        "state_change",
        {"order_id": 7},
    )
    assert trace.error == "SAFETY"


@pytest.mark.parametrize(
    "events",
    [
        EVENTS[:4],
        [EVENTS[0], event("clerk", content("model", call("wipe")), partial=True), *EVENTS[1:]],
        [EVENTS[0], event("clerk", content("model", {"shell_call": call()["function_call"]}))],
    ],
)
def test_session_that_may_miss_a_call_is_incomplete(read, events):
    assert read(events).incomplete


def test_evaluation_gives_its_sessions_with_their_scores():
    metrics = [{"metric_name": "tool_trajectory_avg_score", "score": 0.0}]
    result = {"eval_id": "refund", "final_eval_status": 2, "overall_eval_metric_results": metrics}
    whole = result | {"session_details": session(*EVENTS)}
    traces = jk.load_traces({"eval_set_id": "shop", "eval_case_results": [whole, result]})
    (trace,) = traces
    assert_is_the_refund(trace)
    assert trace.task_id == "refund"
    assert trace.scores == {"tool_trajectory_avg_score": 0.0, "final_eval_status": False}
    assert "has no session" in traces.notices[0].cause


def test_evaluation_result_that_was_encoded_twice(write):
    event = {"author": "user", "content": {"parts": [{"text": "Hi"}]}}
    result = {"eval_case_results": [{"eval_id": "e", "session_details": {"events": [event]}}]}
    (trace,) = jk.load_traces(write(json.dumps(json.dumps(result))))
    assert (trace.task_id, trace.steps[0].text) == ("e", "Hi")
