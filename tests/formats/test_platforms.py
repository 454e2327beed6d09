"""The exports of tracing platforms, and the spans of agent frameworks."""

import json

import pandas as pd
import pytest

import judgekit as jk
from judgekit.formats import load_traces

TRACE = "ab" * 16
ORDER = {"id": "7"}
USER = {"role": "user", "content": "Where is 7?"}
CALL = {"id": "c1", "function": {"name": "get_order", "arguments": json.dumps(ORDER)}}
ASKS = {"role": "assistant", "tool_calls": [CALL]}
RESULT = {"role": "tool", "tool_call_id": "c1", "content": "shipped"}
ANSWER = {"role": "assistant", "content": "It has shipped."}
RUN = ["Where is 7?", ("get_order", ORDER, "shipped", None), "It has shipped."]
START = 1_800_000_000


def steps(trace):
    return [
        (it.tool, it.arguments, it.result, it.error) if it.kind == "tool_call" else it.text
        for it in trace.steps
    ]


def only(source):
    traces = load_traces(source)
    assert [notice.cause for notice in traces.notices if notice.unreadable] == []
    [trace] = traces
    return trace


def span(id, attributes, parent=1, end=None, **fields):
    """A span that starts `id` seconds into the run."""
    return {
        "trace_id": TRACE,
        "span_id": f"{id:016x}",
        "parent_id": f"{parent:016x}" if id > 1 else None,
        "start_time": START + id,
        "end_time": START + (end or (99 if id == 1 else id + 0.5)),
        "attributes": {
            k: it if isinstance(it, str) else json.dumps(it) for k, it in attributes.items()
        },
        **fields,
    }


def inference(kind, given, output):
    return {"openinference.span.kind": kind, "input.value": given, "output.value": output}


def run_spans():
    return [
        span(1, {"openinference.span.kind": "AGENT"}, name="main"),
        span(2, inference("LLM", {"messages": [USER]}, ASKS)),
        span(3, inference("TOOL", ORDER, "shipped"), name="get_order"),
        span(4, inference("LLM", {"messages": [USER, ASKS, RESULT]}, ANSWER)),
    ]


def mlflow(**info):
    def typed(id, kind, given, output, name="x"):
        values = {"traceRequestId": "tr-1", "spanType": kind, "spanInputs": given}
        values["spanOutputs"] = output
        return span(id, {f"mlflow.{k}": json.dumps(it) for k, it in values.items()}, name=name)

    spans = [
        typed(1, "AGENT", {}, None),
        typed(2, "CHAT_MODEL", {"messages": [USER]}, {"choices": [{"message": ASKS}]}),
        typed(3, "TOOL", ORDER, "shipped", "get_order"),
        typed(4, "CHAT_MODEL", {"messages": [USER, ASKS, RESULT]}, ANSWER),
    ]
    metadata = {"mlflow.trace.sizeStats": '{"num_spans": 4}', "mlflow.trace.session": "s"}
    own = {"trace_id": "tr-1", "request_time": START * 1000, "trace_metadata": metadata}
    return {"info": own | info, "data": {"spans": spans}}


def test_mlflow_trace_keeps_its_id_time_session_and_feedback():
    trace = only(mlflow(assessments=[{"assessment_name": "right", "feedback": {"value": 1}}]))
    assert steps(trace) == RUN
    assert (trace.id, trace.started_at.timestamp(), trace.thread_id) == ("tr-1", START, "s")
    assert (trace.scores, trace.error) == ({"right": 1}, None)
    assert only(mlflow(state="ERROR")).error == "failed"


def test_mlflow_trace_that_lacks_spans_is_incomplete_or_refused():
    cut = mlflow()
    del cut["data"]["spans"][2]
    assert load_traces(cut)[0].incomplete
    assert load_traces(mlflow(state="IN_PROGRESS"))[0].incomplete
    assert "has no spans" in load_traces(cut | {"data": {}}).notices[0].cause


def phoenix_table():
    rows = []
    for it in run_spans():
        row = {f"attributes.{name}": value for name, value in it.pop("attributes").items()}
        ids = {f"context.{name}": it.pop(name) for name in ("trace_id", "span_id")}
        rows.append(it | ids | row)
    calls = [{"tool_call.id": "c1", "tool_call.function.name": "get_order"}]
    rows[1]["attributes.llm.output_messages"] = [
        {"message.role": "assistant", "message.tool_calls": calls}
    ]
    del rows[1]["attributes.output.value"]
    table = pd.DataFrame(rows).set_index("context.span_id", drop=False)
    for column in ("start_time", "end_time"):
        table[column] = pd.to_datetime(table[column], unit="s", utc=True)
    table.loc[table.index[0], "end_time"] = pd.NaT
    return table


@pytest.mark.parametrize("orient", [None, "records", "columns", "index", "split"])
@pytest.mark.parametrize("platform", ["phoenix", "mlflow"])
def test_dataframe_reads_the_same_in_memory_and_saved(platform, orient, tmp_path):
    row = {"trace_id": "tr-1", "trace": json.dumps(mlflow()), "state": "OK"}
    source = phoenix_table() if platform == "phoenix" else pd.DataFrame([row])
    if orient:
        source.to_json(tmp_path / "saved.json", orient=orient, date_format="iso")
        source = tmp_path / "saved.json"
    trace = only(source)
    assert (steps(trace), trace.calls[0].call_id) == (RUN, "c1")


def test_phoenix_table_without_the_span_ids_is_refused():
    traces = load_traces(phoenix_table().drop(columns="context.span_id"))
    assert (len(traces), "no column context.span_id" in traces.notices[0].cause) == (0, True)


def test_trace_on_two_pages_is_one_trace_and_on_one_of_them_is_incomplete(write):
    root, *rest = run_spans()
    one = write({"data": [root, rest[2]], "next_cursor": "x"}, name="1.json")
    two = write({"data": rest[:2], "next_cursor": None}, name="2.json")
    assert steps(only([one, two])) == steps(only([two, one])) == RUN
    assert "next page" in load_traces(one)[0].incomplete[0]


def test_traces_that_end_before_a_page_does_are_whole():
    earlier = span(2, inference("TOOL", ORDER, "x"), trace_id="cd" * 16, name="f")
    earlier |= {"start_time": START - 9, "end_time": START - 8}
    traces = load_traces({"data": [*run_spans(), earlier], "next_cursor": "x"})
    assert [bool(trace.incomplete) for trace in traces] == [False, True]


@pytest.mark.parametrize("given", [list, iter, reversed, lambda files: files[0].parent])
def test_spans_in_a_later_file_join_their_root(write, given):
    root, asks, tool, answers = run_spans()
    wipes = span(5, inference("TOOL", {"all": True}, "ok"), name="wipe")
    files = [write(root, asks, tool, answers, name="1.json"), write(wipes, name="2.json")]
    assert [call.tool for call in only(given(files)).calls] == ["get_order", "wipe"]


def test_whole_runs_that_share_an_id_stay_apart(write):
    other = [it | {"name": "other"} for it in run_spans()]
    files = [write(*run_spans(), name="1.json"), write(*other, name="2.json")]
    assert [trace.id for trace in load_traces(files)] == [TRACE, f"{TRACE}~2"]


def other_run():
    early = {"trace_id": "cd" * 16, "start_time": START - 9, "end_time": START - 8}
    return [it | early for it in run_spans()]


@pytest.mark.parametrize(
    "pages", [([0, 1], [2], [3]), ([3], [2, 1], [0]), ([0], [1, 2], [3]), ([3, 2], [1], [0])]
)
def test_trace_that_lacks_its_start_or_its_end_is_incomplete_beside_a_last_page(pages):
    spans = run_spans()
    given = [{"data": [spans[at] for at in page], "next_cursor": "x"} for page in pages]
    last = {"data": other_run(), "next_cursor": None}

    def marks(*pages):
        return [bool(it.incomplete) for it in load_traces([*pages, last]) if it.id == TRACE]

    assert marks(*given) == [False]
    assert marks(*given[:2]) == [True]


@pytest.mark.parametrize(("pages", "is_cut"), [((1, 2, 3), False), ((1, 3), True), ((2, 3), True)])
def test_numbered_page_that_is_missing_makes_the_traces_beside_it_incomplete(pages, is_cut):
    spans = run_spans()
    data = {1: spans[:1] + spans[3:], 2: spans[1:3], 3: other_run()}
    given = [{"data": data[at], "meta": {"page": at, "totalPages": 3}} for at in pages]
    assert bool(load_traces(given)[0].incomplete) == is_cut


@pytest.mark.parametrize(("tool", "is_missed"), [("get_order", False), ("wipe", True)])
def test_call_that_only_the_agents_output_has_makes_the_trace_incomplete(tool, is_missed):
    call = {"role": "assistant", "tool_calls": [{"id": "c1", "name": tool, "args": ORDER}]}
    messages = {"messages": [USER, call, RESULT, ANSWER]}
    root = span(1, inference("CHAIN", {"messages": [USER]}, messages))
    assert bool(load_traces([root, *run_spans()[1:]])[0].incomplete) == is_missed
    earlier_turn = span(1, inference("CHAIN", messages, messages))
    assert not load_traces([earlier_turn, *run_spans()[1:]])[0].incomplete


@pytest.mark.parametrize("is_typed", [True, False])
def test_prompt_put_before_the_runs_messages_is_no_turn(is_typed):
    prompt = {"role": "user", "content": "Be brief."}
    root = span(1, inference("CHAIN", {"messages": [prompt] * is_typed + [USER]}, "done"))
    trace = only([root, span(2, inference("LLM", {"messages": [prompt, USER]}, ANSWER))])
    assert [step.kind for step in trace.steps].count("user") == 1 + is_typed
    assert trace.instructions == (None if is_typed else "Be brief.")


@pytest.mark.parametrize(("history", "kind"), [([], "system"), ([USER, ANSWER], "user")])
def test_task_of_the_next_agent_is_no_turn_unless_it_continues_the_chat(history, kind):
    def asked(id, agent, *messages):
        return span(
            id, inference("LLM", {"messages": messages}, ANSWER) | {"gen_ai.agent.name": agent}
        )

    task = {"role": "user", "content": "Check that."}
    trace = only([run_spans()[0], asked(2, "a", USER), asked(3, "b", *history, task)])
    assert [step.kind for step in trace.steps if step.text == "Check that."] == [kind]


def test_object_with_to_dict_is_read():
    class MlflowTrace:
        def to_dict(self):
            return mlflow()

        def __iter__(self):
            return iter(mlflow().items())

    assert only(MlflowTrace()) == only(pd.Series([MlflowTrace()])) == only(mlflow())


def test_langfuse_gives_parallel_calls_their_own_results_though_their_input_is_wrapped():
    def asks(order):
        block = {"type": "tool_use", "id": order, "name": "get_order", "input": {"id": order}}
        output = {"role": "assistant", "content": [block]}
        return {"type": "GENERATION", "input": {"content": "role"}, "output": output}

    def runs(order):
        given = {"input": {"id": order}}
        return {"type": "TOOL", "name": "get_order", "input": given, "output": f"order {order}"}

    greets = {"type": "GENERATION", "input": USER, "output": ANSWER}
    trace = only(langfuse(greets, asks("7"), asks("8"), runs("7"), runs("8")))
    assert [call.result for call in trace.calls] == ["order 7", "order 8"]
    assert [step.kind for step in trace.steps].count("user") == 1


@pytest.mark.parametrize(("tool", "is_missed"), [("get_order", False), ("wipe", True)])
def test_langfuse_generation_that_only_names_its_calls(tool, is_missed):
    export = langfuse(
        {"type": "GENERATION", "input": [USER], "toolCallNames": [tool]},
        {"type": "TOOL", "name": "get_order", "input": ORDER, "output": "shipped"},
    )
    assert bool(load_traces(export)[0].incomplete) == is_missed


def test_langsmith_pages_of_items(samples):
    path = samples / "langsmith/runs_query_v2.jsonl"
    runs = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    pages = [{"items": runs[:9], "next_cursor": "x"}, {"items": runs[9:], "next_cursor": None}]
    assert only(pages) == only(path)
    assert load_traces(pages[0])[0].incomplete


def test_jaeger_trace_keeps_a_tools_failure():
    def as_jaeger(it):
        parents = [{"traceID": TRACE, "spanID": it["parent_id"]}] if it["parent_id"] else []
        return {
            **{"traceID": TRACE, "spanID": it["span_id"], "operationName": it.get("name")},
            **{"startTime": it["start_time"] * 10**6, "duration": 1000, "references": parents},
            "tags": [{"key": key, "value": value} for key, value in it["attributes"].items()],
        }

    spans = list(map(as_jaeger, run_spans()))
    export = {"data": [{"traceID": TRACE, "spans": spans}]}
    assert (steps(only(export)), only(export).id) == (RUN, TRACE)
    spans[2]["tags"].append({"key": "error", "value": True})
    spans[2]["logs"] = [
        {
            "fields": [
                {"key": "event", "value": "exception"},
                {"key": "exception.message", "value": "down"},
            ]
        }
    ]
    assert only(export).calls[0].error == "down"


def langfuse(*observations):
    timed = [
        {"id": str(at), "startTime": START + at, "endTime": START + at + 0.5} | it
        for at, it in enumerate(observations)
    ]
    return {"trace": {"id": "t", "timestamp": START, "observations": timed}, "observations": timed}


def test_langfuse_names_a_tool_by_its_attributes_and_misses_no_observation():
    attributes = {"gen_ai.tool.name": "get_order", "gen_ai.tool.call.id": "c1"}
    tool = {"name": "running tool", "input": ORDER, "output": "shipped", "type": "SPAN"}
    asks = {"role": "assistant", "content": "", "additional_kwargs": {"tool_calls": [CALL]}}
    export = langfuse(
        {"type": "GENERATION", "input": [USER], "output": asks},
        tool | {"metadata": json.dumps({"attributes": attributes})},
        {"type": "GENERATION", "input": [USER, asks, RESULT], "output": ANSWER},
    )
    assert steps(only(export)) == RUN
    assert load_traces(export | {"observations": export["observations"][::2]})[0].incomplete


@pytest.mark.parametrize("in_spans", [False, True])
@pytest.mark.parametrize("order", [1, -1])
def test_log_records_in_a_file_of_their_own_join_their_spans(order, in_spans, write):
    spans, logs = [span(1, {})], []
    for id, history, reply in ((2, [USER], ASKS), (3, [USER, ASKS, RESULT], ANSWER)):
        content = {"gen_ai.input.messages": history, "gen_ai.output.messages": [reply]}
        content["gen_ai.system_instructions"] = "Be brief."
        spans.append(span(id, {"gen_ai.operation.name": "chat"} | (content if in_spans else {})))
        logs.append(span(id, content, body=None, eventName="gen_ai.details", timeUnixNano=START))
    files = [write(*spans, name="spans.jsonl"), write(*logs, name="logs.jsonl")]
    trace = only(files[::order])
    assert (steps(trace), trace.instructions) == (RUN, "Be brief.")
    assert only([*files[::order], write(*logs, name="copy.jsonl")]) == trace
    assert "spans are missing" in load_traces(files[1]).notices[0].cause


@pytest.mark.parametrize(("task", "said"), [("Find 7", "thought"), ("Another job", "reply")])
def test_agent_beside_a_call_is_its_sub_agent_only_if_it_got_the_calls_task(task, said):
    asked = {"messages": [{"role": "user", "content": task}]}
    agent = {"openinference.span.kind": "AGENT"}
    trace = only(
        [
            span(1, {}),
            span(2, agent, name="boss", end=9),
            span(3, inference("LLM", {"messages": [USER]}, ANSWER), parent=2),
            span(4, inference("TOOL", {"query": "Find 7"}, "ok"), parent=2, name="ask", end=8),
            span(5, agent, name="clerk", end=7),
            span(6, inference("LLM", asked, ANSWER), parent=5),
        ]
    )
    assert [it.kind for it in trace.steps if it.agent == "clerk"][-1] == said


def adk(id, **values):
    values = {"llm_request": {}, "llm_response": {}} | values
    return span(id, {f"gcp.vertex.agent.{name}": it for name, it in values.items()})


def test_adk_parallel_calls_without_ids_get_their_own_results():
    def tool(id, name, arguments, result):
        made = adk(id, tool_call_args=arguments, tool_response=result)
        made["attributes"] |= {"gen_ai.tool.name": name, "gen_ai.tool.call.id": f"adk-{id}"}
        return made

    calls = [{"function_call": {"name": "get_order", "args": {"id": id}}} for id in "78"]
    relayed = {"role": "user", "parts": [{"text": "For context:"}, {"text": "[router] said: Hi"}]}
    request = {"config": {"system_instruction": "Be brief."}, "contents": [USER, relayed]}
    trace = only(
        [
            span(1, {}),
            adk(2, llm_request=request, llm_response={"content": {"parts": calls}}),
            tool(3, "get_order", {"id": "8"}, {"at": "depot"}),
            tool(4, "get_order", {"id": "7"}, {"at": "home"}),
            tool(5, "(merged tools)", "N/A", {}),
        ]
    )
    assert [step.kind for step in trace.steps] == ["user", "system", "tool_call", "tool_call"]
    assert [(it.arguments["id"], it.result["at"]) for it in trace.calls] == [
        ("7", "home"),
        ("8", "depot"),
    ]
    assert trace.instructions == "Be brief."


def test_adk_spans_without_content_are_refused_with_its_own_setting():
    [notice] = load_traces(
        [span(1, {}), adk(2), adk(3, tool_call_args={}, tool_response={})]
    ).notices
    assert "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS" in notice.cause


def test_vercel_spans_give_each_call_once_and_a_forbidden_one_fails(tmp_path):
    call = {"toolCallId": "c1", "toolName": "get_order"}
    output = {"type": "tool-result", **call, "output": {"type": "text", "value": "shipped"}}
    history = [
        USER,
        {"role": "assistant", "content": [{"type": "tool-call", **call, "input": ORDER}]},
        {"role": "tool", "content": [output]},
    ]
    model = {"ai.operationId": "ai.streamText.doStream", "ai.usage.inputTokens": 9}
    asks = {"ai.prompt.messages": [USER], "ai.response.toolCalls": [call | {"input": ORDER}]}
    tool = {"name": "get_order", "id": "c1", "args": ORDER, "result": '"shipped"'}
    trace = only(
        [
            span(1, {"ai.operationId": "ai.streamText", "ai.usage.inputTokens": 18}),
            span(2, model | asks),
            span(
                3, {"ai.operationId": "ai.toolCall"} | {f"ai.toolCall.{k}": tool[k] for k in tool}
            ),
            span(4, model | {"ai.prompt.messages": history, "ai.response.text": RUN[2]}),
        ]
    )
    assert (steps(trace), trace.usage.input_tokens) == (RUN, 18)
    suite = tmp_path / "suite.yaml"
    suite.write_text("tools: {forbidden: [get_order]}")
    assert [result.passed for result in jk.evaluate(trace, suite=suite)] == [False]


SYSTEM = {"role": "system", "content": "Write Python, then final_answer.\ndef get_order(id):"}
RETRY = "\nNow let's retry: take care."


def smolagents(id, memory, reply, **fields):
    said = [{"role": "user", "content": text} for text in memory]
    reply = {"role": "assistant", "content": reply} if isinstance(reply, str) else reply
    return span(id, inference("LLM", {"messages": [SYSTEM, *said]}, reply), **fields)


def test_smolagents_code_is_a_call_and_without_its_tools_spans_is_incomplete():
    memory = ["New task:\nWhere is 7?", f"Call id: call_1\nError:\nNo such order{RETRY}"]
    wrapped = {"args": ["7"], "kwargs": {}, "sanitize_inputs_outputs": False}
    spans = [
        span(1, {}),
        smolagents(2, memory[:1], "Look.\n<code>\nget_order('7')\n"),
        span(3, inference("TOOL", wrapped, "none") | {"tool.parameters": ORDER}, name="get_order"),
        smolagents(4, memory, "```py\nfinal_answer('Lost.')\n```"),
    ]
    code = ("python_interpreter", {"code": "get_order('7')"}, None, "No such order")
    tool = ("get_order", ORDER, "none", None)
    assert steps(only(spans)) == ["Where is 7?", "Look.", code, tool, "Lost."]
    assert load_traces(spans[:2] + spans[3:])[0].incomplete
    assert load_traces([spans[0], spans[3]])[0].incomplete


def test_smolagents_results_join_their_calls_and_a_second_task_is_a_user_turn():
    def answers(text):
        function = {"name": "final_answer", "arguments": {"answer": text}}
        return {"role": "assistant", "tool_calls": [{"id": text, "function": function}]}

    memory = [
        "New task:\nWhere is 7?",
        "Observation:\nshipped",
        "Observation:\nx\nNew task:\nThanks",
    ]
    replies = [ASKS, answers("It has shipped."), answers("Welcome.")]
    calls = [smolagents(at + 2, memory[: at + 1], reply) for at, reply in enumerate(replies)]
    assert steps(only([span(1, {}), *calls])) == [*RUN, "Thanks", "Welcome."]


def test_smolagents_managed_agents_task_is_no_user_turn():
    task = "New task:\nYou're a helpful agent named 'clerk'.\nTask:\nFind 7\n---\nBe thorough."
    memory = ["New task:\nWhere is 7?", "Observation:\nFound"]
    spans = [
        span(1, {}),
        smolagents(2, memory[:1], "<code>print(clerk('Find 7'))</code>"),
        smolagents(3, [task], "<code>final_answer('Found')</code>"),
        smolagents(4, memory, "<code>final_answer('At home.')</code>"),
    ]
    trace = only(spans)
    assert [step.text for step in trace.steps if step.kind in ("user", "reply")] == [
        "Where is 7?",
        "At home.",
    ]
    assert steps(trace)[2] == ("clerk", {"task": "Find 7"}, "Found", None)
    assert load_traces([spans[0], spans[2]])[0].incomplete


def test_atif_run_in_several_files_is_one_trace_and_without_one_is_incomplete(write, tmp_path):
    def trajectory(name, *steps, **fields):
        record = {"schema_version": "ATIF-v1.8", "session_id": name, "steps": steps, **fields}
        return write(record, name=f"trial/{name}.json")

    def runs(command):
        call = {"tool_call_id": "c", "function_name": "bash", "arguments": {"cmd": command}}
        return {
            "source": "agent",
            "tool_calls": [call],
            "observation": {"results": [{"content": "ok"}]},
        }

    task = {"source": "user", "message": "Fix it."}
    copied = task | {"is_copied_context": True}
    reference = {"subagent_trajectory_ref": [{"trajectory_path": "t.summary.json"}]}
    handoff = {"source": "system", "message": "Summary", "observation": {"results": [reference]}}
    files = [
        trajectory("t", task, runs("a"), handoff, continued_trajectory_ref="t.cont-1.json"),
        trajectory("t.summary", {"source": "user", "message": "Sum up."}, runs("b")),
        trajectory("t.cont-1", copied, runs("c"), continued_trajectory_ref="t.cont-2.json"),
        trajectory("t.cont-2", copied, runs("d")),
    ]
    trace = only(tmp_path)
    assert (trace.id, [call.arguments["cmd"] for call in trace.calls]) == ("t", list("abcd"))
    assert [step.text for step in trace.steps if step.kind == "user"] == ["Fix it."]
    for missing in files:
        assert any(it.incomplete for it in load_traces([it for it in files if it != missing]))


def test_mlflow_trace_keeps_its_cost_user_and_commit():
    own = {"trace.cost": '{"total_cost": 0.02}', "trace.user": "u7", "source.git.commit": "ab12"}
    trace = only(mlflow(trace_metadata={f"mlflow.{key}": it for key, it in own.items()}))
    assert trace.metadata == {"cost": 0.02, "user": "u7", "commit": "ab12"}


@pytest.mark.parametrize(
    "time",
    [
        *(20260302233000, "202603022330", "2026-03-02 23:30:00 UTC", "2026/03/02 23:30"),
        *("Tue, 03 Mar 2026 00:30:00 +0100", 1772494200, 1772494200000),
    ],
)
def test_start_time_in_any_spelling(time):
    trace = only({"messages": [USER], "timestamp": time})
    assert trace.started_at.isoformat() == "2026-03-02T23:30:00+00:00"


@pytest.mark.parametrize("time", ["03/04/2026", "2 Mar 2026 23:30 CEST", "20261301"])
def test_start_time_in_doubt_is_unknown(time):
    assert only({"messages": [USER], "timestamp": time}).started_at is None


def test_openinference_trace_keeps_its_roots_metadata_and_its_models_cost():
    spans = run_spans()
    spans[0]["attributes"] |= {"metadata": '{"region": "eu"}', "user.id": "u7"}
    for model in spans[1::2]:
        model["attributes"]["llm.cost.total"] = 0.25
    assert only(spans).metadata == {"region": "eu", "user_id": "u7", "cost": 0.5}


@pytest.mark.parametrize(
    ("file", "kind", "key"),
    [
        ("langfuse/observations_v2.json", ("type", "GENERATION"), "totalCost"),
        ("langsmith/run_nested.json", ("run_type", "llm"), "total_cost"),
    ],
)
def test_cost_is_the_sum_of_what_the_platform_priced(samples, file, kind, key):
    def priced(fields):
        return fields | {key: 0.25} if kind in fields.items() else fields

    trace = only([json.loads((samples / file).read_bytes(), object_hook=priced)])
    assert trace.metadata["cost"] == 0.25 * trace.usage.model_calls > 0
