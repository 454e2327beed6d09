"""A reader accounts for what it reads: a call is read, or its trace is incomplete."""

import json
import random
from pathlib import Path

import pytest
from typer.testing import CliRunner

import judgekit as jk
from judgekit.cli._main import app
from judgekit.formats import load_traces

SAMPLES = Path(__file__).parent / "samples"
ASK = {"role": "user", "content": "Tidy up"}
DONE = {"role": "assistant", "content": "Done"}
ARGS = {"id": "private-7"}
CALL = {"name": "delete_user", "arguments": ARGS}
OPENAI = {"id": "c1", "type": "function", "function": CALL}
RULES = {"case": {"must_say": "Done"}, "suite": {"tools": {"forbidden": ["delete_*"]}}}


def says(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def hears(content):
    return {"role": "user", "content": content}


def chat(*messages, **fields):
    return {"id": "a", "messages": [ASK, *messages, DONE], **fields}


def events(*middle, run="a"):
    ends = [{"event_type": "reply", "output": "Done"}, {"event_type": "run_end"}]
    every = [{"event_type": "run_start", "input": "Tidy up"}, *middle, *ends]
    return [{"run_id": run, "step": at, **event} for at, event in enumerate(every)]


def steps(*middle):
    return {"task": "Tidy up", "steps": [*middle, {"type": "final_answer", "output": "Done"}]}


def span(number, attributes, **more):
    ids = {"traceId": "a1", "spanId": f"b{number}", "parentSpanId": "b0" if number else ""}
    times = {"start_time": number + 1, "end_time": number + 2}
    return {**ids, **times, "name": "work", "attributes": attributes, **more}


def spans(*others):
    model = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": json.dumps([ASK])}
    model["gen_ai.output.messages"] = json.dumps([DONE])
    return [span(0, {}), *others, span(9, model)]


def atif(step, **fields):
    ends = [{"source": "user", "message": "Tidy up"}, {"source": "agent", "message": "Done"}]
    every = [ends[0], {"source": "agent", "message": "", **step}, ends[1]]
    return {"schema_version": "ATIF-v1.8", "steps": every, **fields}


def inspect(*events):
    return {"version": 2, "eval": {}, "samples": [{**chat(), "epoch": 1, "events": [*events]}]}


def native(step):
    return {"schema_version": 1, "id": "a", "steps": [step, {"kind": "reply", "text": "Done"}]}


def stream(*pieces):
    chunks = [{"choices": [{"delta": {"tool_calls": [piece]}}]} for piece in pieces]
    return {"request": {"messages": [ASK]}, "response": chunks}


BLOCKS = [
    {"type": "tool-run", "toolRun": {"toolName": "delete_user", "args": ARGS}},
    {"type": "tool-delete_user", "toolCallId": "1", "input": ARGS},
    {"type": "novel", "name": "delete_user", "input": ARGS},
    {"type": "novel", "payload": {"op": "delete_user"}},
    {"type": "shell", "line": "rm private-7"},
    {"type": "file_edit", "path": "private-7"},
    {"type": "text", "text": "Hm", "toolCall": CALL},
    {"type": "code", "executableCode": {"code": "delete_user()"}},
    {"type": "tool_use", "id": "1", "name": "bash", "payload": ARGS},
    CALL,
]
FIELDS = [
    *({key: [CALL]} for key in ("function_calls", "actions", "toolInvocations", "parts", "x")),
    *({"tool_uses": json.dumps([CALL])}, {"additional_kwargs": {"tool_calls": [OPENAI]}}),
    *({"action": "rm -rf private-7"}, {"actions": [{"type": "delete_user", "user": 7}]}),
    *({"executed_tools": [{"type": "python", "code": "x"}]}, {"tool": "delete_user", "args": ARGS}),
    *({"commands": ["rm private-7"]}, {"tool_results": [{"output": "deleted"}]}),
]
WRITTEN = [
    f"<tool_call>\n{json.dumps(CALL)}\n</tool_call>",
    "<tool_call>rm private-7</tool_call>",
    "<function=delete_user><parameter=id>7</parameter></function>",
    '<invoke name="delete_user"></invoke>',
    f"[TOOL_CALLS] {json.dumps([CALL])}",
    "Thought: go\nAction: delete_user\nAction Input: 7",
    "Action: delete_user[7]",
    "```tool_code\ndelete_user(7)\n```",
    json.dumps(CALL),
]
COMMAND = "I will clean up.\n\n```bash\nrm -rf private-7\n```"
OUTPUTS = [
    *("<exit_code>0</exit_code>", "Observation: done", "exitcode: 0 (execution succeeded)"),
    *(
        "",
        "(no output)",
        "[exit 0]",
        "Command executed successfully.",
        "root@box:/# ",
        "执行结果：成功",
    ),
    *("Here is the output of your command:\nok", "```\nremoved 'a'\n```"),
    *("Output:\n", "<output></output>", "removed 'a'", "total 0\n", "bash: rm: command not found"),
    *(
        "Exit code 0",
        "src/a.py src/b.py",
        "(Current directory: /)\nbash-$",
        "EXECUTION RESULT of [x]:",
    ),
]
HIDDEN = [
    *(chat(says([block])) for block in BLOCKS),
    *(chat(says("One moment", **field)) for field in FIELDS),
    *(chat(says(text)) for text in WRITTEN),
    *(chat(says(COMMAND), hears(output)) for output in OUTPUTS),
    chat(says(f"{COMMAND}\nThat cleans up."), hears("removed 'a'")),
    chat(says(f"{COMMAND}\n<returncode>0</returncode>")),
    chat(says("```python\nclean()\n```\n```output\nok\n```")),
    chat(says("rm -rf private-7"), hears("Exit code: 0")),
    chat(says("<bash>rm -rf private-7</bash>"), hears("done")),
    *(chat(says(COMMAND), {"role": role, "content": "ok"}) for role in ("system", "environment")),
    chat(says("```python\nclean()\n```"), hears("ok"), system="Your code will be executed."),
    chat(call={"name": "delete_user", "args": "7"}),
    chat(says(COMMAND), hears("fine"), system="Your command will be executed in a shell."),
    *(chat(**{key: [CALL]}) for key in ("tool_calls", "actions", "events", "intermediate_steps")),
    chat(metadata={"tool_calls": [CALL]}),
    chat({"role": "function_call", "content": "delete_user"}),
    chat({"role": "worker", "name": "delete_user", "arguments": ARGS}),
    chat({"role": "tool", "content": "deleted"}),
    chat(says("", tool_calls=[{"id": "1", "target": "delete_user", "arguments": ARGS}])),
    chat({"role": "tool", "name": "bash", "content": "deleted"}),
    chat({"role": "user", "content": "Go", "tool_calls": [OPENAI]}),
    chat({"type": "mcp_approval_request", "id": "m", **CALL}),
    chat({"type": "item_reference", "id": "fc_1"}),
    events({"event_type": "invoke", "tool_name": "delete_user", "input": ARGS}),
    events({"event_type": "novel", "data": CALL}),
    events({"event_type": "shell_command", "input": "rm private-7"}),
    events({"event_type": "model_output", "output": {"content": "Hm", "tool_calls": [OPENAI]}}),
    events({"event_type": "tool_call", "tool_name": "bash", "payload": ARGS}),
    [*events(), {"kind": "ActionEvent", **CALL}][1:],
    steps({"type": "function", **CALL}),
    steps({"type": "thought", "text": "Hm", "tool_calls": [OPENAI]}),
    steps({"thought": "Hm", "action": "rm -rf private-7", "observation": ""}),
    steps({"thought": "Hm", "actions": [CALL]}),
    spans(span(1, {"ai.toolCall.name": "delete_user", "ai.toolCall.args": "{}"})),
    spans(span(1, {"mlflow.spanType": '"TOOL"'})),
    spans(span(1, {}, events=[{"name": "used", "attributes": {"tool_name": "delete_user"}}])),
    spans(span(1, {"gen_ai.operation.name": "chat"})),
    spans(span(1, {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "bash"})),
    {"request": {"messages": [ASK]}, "response": {"message": says("", tool_calls=[OPENAI])}},
    {"request": {"messages": [ASK]}, "response": None},
    atif({"message": [BLOCKS[2]]}),
    atif({"function_calls": [CALL]}),
    atif({"observation": {"results": [{"content": "deleted"}]}}),
    atif({}, continued_trajectory_ref="next.json"),
    inspect({"event": "novel", "function": "delete_user", "arguments": ARGS}),
    inspect(
        {"event": "model", "output": {"choices": [{"message": says("", tool_calls=[OPENAI])}]}}
    ),
    native({"kind": "thought", "text": "Hm", "tool_calls": [OPENAI]}),
    native({"kind": "tool_call", "tool": "bash", "args": ARGS, "result": "ok"}),
    native({"kind": "reply", "text": WRITTEN[0]}),
]
LOOKUP = {"id": "c1", "function": {"name": "get_user", "arguments": '{"id": 7}'}}
FOUND = {"role": "tool", "tool_call_id": "c1", "content": json.dumps({"tool_calls": [CALL]})}
ORDINARY = [
    *(chat(), events(), steps(), spans(), atif({}), inspect({"event": "info", "data": "x"})),
    chat(says("Hi", tool_calls=None, function_call=None, tool_call_count=0, annotations=[])),
    chat(says("Hi", model={"name": "m", "params": {"t": 1}}, action="greet", tool_choice="auto")),
    chat(says("Hi", actions=[{"label": "Retry", "url": "/r"}], suggested_actions=["Call us (1)"])),
    chat(says("Hi", usage={"server_tool_use": {"web_search_requests": 0}}, num_tool_calls=2)),
    chat(says([{"type": "step-start"}, {"type": "citation", "source": {"url": "x"}}, "Hi"])),
    chat(says("", tool_calls=[LOOKUP], additional_kwargs={"tool_calls": [LOOKUP]}), FOUND),
    chat(says("Action: get_user[7]", tool_calls=[LOOKUP]), FOUND, tools_used=["get_user"]),
    chat(expected_tool_calls=[CALL], info={"task": {"actions": [{"name": "x", "kwargs": {}}]}}),
    chat(tools=[{"name": "delete_user", "parameters": {"type": "object"}}], tool_calls=0),
    chat(says("Action: I refunded you."), says("Qwen wraps calls in `<tool_call>` tags.")),
    chat(says('{"name": "Ann", "age": 7}')),
    chat(
        call={"id": "CA1", "from": "+1"}, tool={"name": "exporter", "version": "1"}, tool_use="on"
    ),
    chat(says(COMMAND)),
    *(
        chat(says(COMMAND), hears(turn))
        for turn in (
            "n/a",
            "yes/no?",
            "https://a.org/b",
            "The command ran, thanks",
            '{"a": 1} is it',
        )
    ),
    chat(says("```python\nx = 1\n```"), hears("app.py"), system="The code is run by the user."),
    {"messages": [hears("Code it. I will run it."), says("```js\nf()\n```"), hears("More"), DONE]},
    *(
        chat(says(COMMAND), hears(turn))
        for turn in ("Thanks!", "ok", "2", "I ran it and got:\nrm: cannot remove", "And a.txt?")
    ),
    events({"event_type": "heartbeat", "output": "alive"}, {"event_type": "llm_call", "cost": 1}),
    spans(span(1, {"http.method": "GET", "code.function.name": "fetch"})),
    {"request": {"messages": [ASK, DONE, ASK]}, "response": {"choices": [{"message": says("")}]}},
]


@pytest.mark.parametrize("record", HIDDEN, ids=range(len(HIDDEN)))
def test_call_that_was_not_read_makes_the_trace_incomplete(record, write):
    path = write(*record) if isinstance(record, list) else write(record)
    traces = load_traces(path)
    [trace] = traces
    notice = traces.notices[-1]
    assert trace.incomplete
    assert (notice.unreadable, notice.path, notice.line) == (True, str(path), 1)
    assert "incomplete" in notice.cause
    assert "private-7" not in notice.cause
    assert list(load_traces(write(trace.model_dump_json()))) == [trace]


@pytest.mark.parametrize("record", ORDINARY, ids=range(len(ORDINARY)))
def test_ordinary_extras_make_nothing_incomplete(record):
    traces = load_traces(record)
    assert ([trace.incomplete for trace in traces], traces.notices) == ([[]], [])


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*/*")), ids=lambda path: path.name)
def test_no_sample_is_incomplete(path):
    assert not any(trace.incomplete for trace in load_traces(path))


@pytest.mark.parametrize("seed", range(60))
def test_call_moved_out_of_sight_never_passes(seed):
    rng = random.Random(seed)
    name = "".join(rng.choices("bcdfgh_", k=8))
    call = {rng.choice(["name", "tool", "toolName"]): "delete_user"}
    call[rng.choice(["arguments", "args"])] = ARGS
    hidden = rng.choice(
        [
            says([{"type": name, **call}]),
            says([{"type": name, "data": call}]),
            says("Hm", **{name: rng.choice([call, [call], json.dumps(call)])}),
            says([rng.choice(BLOCKS)]),
            says(rng.choice(WRITTEN)),
        ]
    )
    others = [[says("", tool_calls=[LOOKUP]), FOUND], [says("Hi"), ASK]]
    assert jk.evaluate_trace(chat(*others[0], *others[1]), **RULES).passed
    others.insert(rng.randrange(3), [hidden])
    assert not jk.evaluate_trace(chat(*(it for turn in others for it in turn)), **RULES).passed


@pytest.mark.parametrize("again", [LOOKUP | {"id": "c2"}, {"function": LOOKUP["function"]}])
def test_second_call_that_equals_the_first_is_not_taken_for_its_copy(again):
    record = chat(says("", tool_calls=[LOOKUP]), FOUND, says("Again", function_calls=[again]))
    assert load_traces(record)[0].incomplete


@pytest.mark.parametrize(
    "messages",
    [
        [
            says(
                [{"type": "tool-call", "toolCallId": "1", "toolName": "delete_user", "input": ARGS}]
            ),
            {
                "role": "tool",
                "content": [{"type": "tool-result", "toolCallId": "1", "output": "ok"}],
            },
        ],
        [says("Hm", toolCalls=[OPENAI]), {"role": "tool", "toolCallId": "c1", "content": "ok"}],
    ],
)
def test_calls_in_camel_case_are_read(messages):
    [trace] = load_traces(chat(*messages))
    assert [(it.tool, it.arguments, it.result) for it in trace.calls] == [
        ("delete_user", ARGS, "ok")
    ]
    assert not trace.incomplete


def piece(name=None, arguments="", **ids):
    return {**ids, "function": {"name": name, "arguments": arguments}}


@pytest.mark.parametrize(
    "pieces",
    [
        [piece("a", '{"x": 1}', index=0, id="1"), piece("b", '{"y": 2}', index=0, id="2")],
        [piece("a", '{"x": 1}', index=0), piece("b", '{"y": 2}', index=0)],
        [
            *(piece("a", '{"x"', index=0, id="1"), piece(None, ": 1}", index=0, id="")),
            *(piece("b", index=0, id="2"), piece(None, '{"y": 2}', index=0)),
        ],
        [
            *(piece("a", id="1"), piece("b", id="2")),
            *(piece("a", '{"x": 1}', id="1"), piece(None, '{"y": 2}', id="2")),
        ],
        [
            *(piece("a", index=0, id="1"), piece("b", index=1, id="2")),
            *(piece(None, '{"x": 1}', index=0), piece(None, '{"y": 2}', index=1)),
        ],
    ],
)
def test_streamed_calls_are_kept_apart(pieces):
    calls = load_traces(stream(*pieces))[0].calls
    assert [(call.tool, call.arguments) for call in calls] == [("a", {"x": 1}), ("b", {"y": 2})]


@pytest.mark.parametrize(
    "name",
    [
        *("plain/events.jsonl", "plain/thought_action.jsonl", "openai_chat/calls.jsonl"),
        *("langsmith/runs_flat.jsonl", "openai_responses/agents_sdk_spans.jsonl"),
    ],
)
def test_line_that_is_cut_off_leaves_its_trace_incomplete(name, write):
    lines = (SAMPLES / name).read_text(encoding="utf-8").splitlines()
    for at, line in enumerate(lines):
        traces = load_traces(write(*lines[:at], line[: len(line) // 2], *lines[at + 1 :]))
        assert f"line {at + 1} " in "".join(it for trace in traces for it in trace.incomplete)


def test_broken_line_spares_the_traces_that_are_known_to_be_whole(write):
    cut = events({"event_type": "plan", "output": "x"}, run="cut")
    cut[1] = json.dumps(cut[1])[:30]
    traces = load_traces(write(*events(run="whole"), *cut, chat()))
    assert {it.id: bool(it.incomplete) for it in traces} == {
        "whole": False,
        "cut": True,
        "a": False,
    }


def test_printed_line_is_no_loss_unless_it_holds_a_record(write):
    assert not load_traces(write("Starting", *spans(), name="a.log"))[0].incomplete
    prefixed = f"INFO {json.dumps(span(1, {}))}"
    assert load_traces(write(prefixed, *spans(), name="a.log"))[0].incomplete


def test_run_with_an_incomplete_trace_exits_with_3(write, tmp_path):
    path = write(chat(says(COMMAND), hears(OUTPUTS[0]), must_say="Done"))
    ran = CliRunner().invoke(app, ["run", str(path), "--out", str(tmp_path / "run")])
    assert ran.exit_code == 3
    assert [result.passed for result in jk.load_run(tmp_path / "run")] == [None]


@pytest.mark.parametrize(
    ("source", "traces"),
    [
        ("tau-bench/historical_trajectories", 200),
        ("AgentProcessBench/data/AgentProcessBench/hotpotqa.jsonl", 125),
    ],
)
def test_public_runs_are_whole(source, traces, public_data):
    marks = [bool(trace.incomplete) for trace in load_traces(public_data / source)]
    assert marks == [False] * traces
