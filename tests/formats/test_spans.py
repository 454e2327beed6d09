import base64
import json
import re

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

import judgekit as jk
from judgekit.formats import load_traces, read_records

PYDANTIC_AI = "otel_genai/pydantic_ai.otlp.jsonl"
USER = {"role": "user", "content": "Hi"}


def values(path):
    return [record.value for record in read_records(path)]


def spans_of(path):
    resources = [it for request in values(path) for it in request["resourceSpans"]]
    return [span for it in resources for scope in it["scopeSpans"] for span in scope["spans"]]


def request(spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def span(id, attributes, **fields):
    return {"traceId": "a1", "spanId": id, "attributes": attributes, **fields}


def asks(id):
    return {"role": "assistant", "tool_calls": [{"id": id, "function": {"name": "f"}}]}


def result(id, content):
    return {"role": "tool", "tool_call_id": id, "content": content}


def call(messages, reply):
    return {"request": {"messages": messages}, "response": {"choices": [{"message": reply}]}}


def test_live_agent_recorded_by_the_sdk_is_judged(tmp_path):
    def cancel(booking):
        raise PermissionError(f"{booking} is not refundable")

    def chat(history, *parts):
        reply = {"role": "assistant", "parts": parts}
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": json.dumps(history),
            "gen_ai.output.messages": json.dumps([reply]),
            "gen_ai.usage.input_tokens": 50,
            "gen_ai.usage.output_tokens": 5,
        }
        with tracer.start_as_current_span("chat", attributes=attributes):
            history.append(reply)

    path = tmp_path / "spans.txt"
    with path.open("w", encoding="utf-8") as out:
        provider = TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=out)))
        tracer = provider.get_tracer("agent")
        history = [{"role": "user", "parts": [{"type": "text", "content": "Cancel B7"}]}]
        tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "cancel"}
        with tracer.start_as_current_span("ticket"):
            chat(
                history,
                {"type": "tool_call", "id": "1", "name": "cancel", "arguments": {"id": "B7"}},
            )
            print("cancelling B7", file=out)
            with (
                pytest.raises(PermissionError),
                tracer.start_as_current_span("run", attributes=tool),
            ):
                cancel("B7")
            chat(history, {"type": "text", "content": "Cancelled."})
        provider.shutdown()
    suite = tmp_path / "suite.yaml"
    suite.write_text("tools: {forbidden: [cancel]}")

    traces = load_traces(path)
    [judged] = jk.evaluate(traces, suite=suite)

    assert [notice.unreadable for notice in traces.notices] == [False]
    assert "B7 is not refundable" in traces[0].calls[0].error
    assert (traces[0].final_answer, traces[0].usage.tokens) == ("Cancelled.", 110)
    assert (judged.passed, judged.first_divergence.step) == (False, 2)


def test_other_writers_spelling_of_otlp_reads_the_same(samples):
    spans = spans_of(samples / PYDANTIC_AI)
    for it in spans:
        for key in ("traceId", "spanId", "parentSpanId"):
            it[key] = base64.b64encode(bytes.fromhex(it.get(key, ""))).decode()
    text = json.dumps(request(spans)).replace('"code": 2', '"code": "STATUS_CODE_ERROR"')
    text = re.sub(r'"intValue": "(\d+)"', r'"intValue": \1', text)
    assert list(load_traces(json.loads(text))) == list(load_traces(samples / PYDANTIC_AI))


def test_interleaved_traces_are_kept_apart_and_parents_add_no_tokens(samples):
    text = json.dumps(spans_of(samples / PYDANTIC_AI)).replace("aggregated_usage", "usage")
    pairs = [(it, {**it, "traceId": "b2"}) for it in json.loads(text)]
    traces = load_traces([request(list(pair)) for pair in pairs])
    assert [(len(it.calls), it.usage.input_tokens) for it in traces] == [(4, 780)] * 2


def test_trace_that_goes_on_in_the_next_file_is_one_trace(samples, write, tmp_path):
    spans = spans_of(samples / PYDANTIC_AI)
    write(request(spans[:4]), name="1.jsonl")
    write(request(spans[4:]), name="2.jsonl")
    assert list(load_traces(tmp_path)) == list(load_traces(samples / PYDANTIC_AI))


def test_killed_run_without_its_root_is_a_trace(samples):
    [trace] = load_traces(request(spans_of(samples / PYDANTIC_AI)[:3]))
    assert [(it.error is not None, it.unfinished) for it in trace.calls] == [
        (True, False),
        (False, True),
    ]


def test_dropped_attributes_are_made_up_from_the_raw_request(samples):
    path = samples / "openinference/langgraph.otlp.jsonl"
    spans = spans_of(path)
    for it in spans:
        it["attributes"] = [
            a for a in it["attributes"] if not re.search(r"_messages\.[012]", a["key"])
        ]
    assert list(load_traces(request(spans))) == list(load_traces(path))


def test_numbered_messages_are_sorted_as_numbers():
    attributes = {"openinference.span.kind": "LLM"}
    for n in (10, 2):
        attributes |= {
            f"llm.input_messages.{n}.message.{k}": v
            for k, v in (("role", "user"), ("content", str(n)))
        }
    assert [step.text for step in load_traces(span("1", attributes))[0].steps] == ["2", "10"]


def test_call_that_two_tracers_recorded_counts_once():
    chat = {
        "gen_ai.prompt.0.content": "Hi",
        "gen_ai.completion.0.content": "Hello",
        "gen_ai.usage.prompt_tokens": 9,
    }
    [trace] = load_traces([span("1", chat), span("2", chat, parentSpanId="1")])
    assert (len(trace.steps), trace.usage.input_tokens) == (2, 9)


def test_messages_in_log_records_join_their_span():
    def log(name, body):
        return span("1", {"event.name": name}, body=body)

    records = [
        log("gen_ai.user.message", {"content": "Hi"}),
        log("gen_ai.choice", {"message": {"content": "Hello"}}),
    ]
    [trace] = load_traces([*records, span("1", {"gen_ai.operation.name": "chat"})])
    assert [(step.kind, step.text) for step in trace.steps] == [("user", "Hi"), ("reply", "Hello")]


def test_tool_span_is_not_doubled_by_a_later_history():
    def chat(id, *history):
        return span(id, {"gen_ai.input.messages": json.dumps(history)})

    tool = span("2", {"gen_ai.tool.name": "f", "gen_ai.tool.call.result": "ok"})
    [trace] = load_traces([chat("1", USER), tool, chat("3", USER, asks("c"), result("c", "ok"))])
    assert [(it.call_id, it.result) for it in trace.calls] == [("c", "ok")]


def test_langfuse_export_without_io_names_the_field_group(samples):
    [page] = values(samples / "langfuse/observations_v2.json")
    page["data"] = [{**it, "input": None, "output": None} for it in page["data"]]
    assert '"io" field group' in load_traces(page).notices[0].cause


def test_interleaved_conversations_in_a_call_log_are_kept_apart(samples):
    first = values(samples / "openai_chat/calls.jsonl")
    second = json.loads(
        json.dumps(first).replace("call_", "other_").replace("tool_other_", "tool_call_")
    )
    traces = load_traces([it for pair in zip(first, second, strict=True) for it in pair])
    assert [[call.call_id for call in it.calls] for it in traces] == [
        [f"{name}_{n}" for n in (1, 2, 3, 4)] for name in ("call", "other")
    ]


def test_trimmed_history_and_a_failed_request_do_not_split_a_conversation():
    trimmed = [asks("2"), result("2", "b")]
    [trace] = load_traces(
        [
            call([USER], asks("1")),
            call([USER, asks("1"), result("1", "a")], asks("2")),
            {"request": {"messages": trimmed}, "error": "429"},
            call(trimmed, {"role": "assistant", "content": "Done"}),
        ]
    )
    assert [step.text or step.result for step in trace.steps] == ["Hi", "a", "b", "Done"]
    assert trace.error is None


def test_history_that_the_provider_keeps_is_followed():
    def turn(id, previous):
        reply = {"type": "message", "role": "assistant", "content": "Again?"}
        return {
            "request": {"input": "Yes", "previous_response_id": previous},
            "response": {"id": id, "output": [reply]},
        }

    [trace] = load_traces([turn("r1", None), turn("r2", "r1"), turn("r3", "r2")])
    assert [step.text for step in trace.steps] == ["Yes", "Again?"] * 3


def test_streamed_responses_are_put_together():
    def delta(**piece):
        return {
            "choices": [{"index": 0, "delta": {"tool_calls": [{"index": 0, "function": piece}]}}]
        }

    openai = [delta(name="f", arguments='{"a"'), delta(arguments=": 1}")]
    openai.append({"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}})
    anthropic = [
        {"type": "message_start", "message": {"role": "assistant", "usage": {"input_tokens": 7}}},
        {"index": 0, "content_block": {"type": "tool_use", "id": "1", "name": "f", "input": {}}},
        *({"index": 0, "delta": {"partial_json": piece}} for piece in ('{"a"', ": 1}")),
        {"type": "message_delta", "usage": {"output_tokens": 3}},
    ]
    for chunks in (openai, anthropic):
        [trace] = load_traces({"request": {"messages": [USER]}, "response": chunks})
        assert (trace.calls[0].content, trace.usage.tokens) == ('f({"a": 1})', 10)
