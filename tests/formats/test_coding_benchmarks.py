"""SWE-agent, mini-swe-agent and OpenHands, and the folders that they write."""

import json

import pytest

import judgekit as jk
from judgekit import load_traces

PATCH = "diff --git a/calc.py b/calc.py\n-a - b\n+a + b\n"
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff"
PROMPTS = [
    {"role": "system", "content": "You work in a shell."},
    {"role": "user", "content": f"Fix add(). To finish, run `{SUBMIT}`."},
]


def only(source, **options):
    traces = load_traces(source, **options)
    [trace] = traces
    assert traces.notices == []
    return trace


def kinds(trace):
    return " ".join(step.kind for step in trace.steps)


def ran(trace):
    return [(it.tool, it.arguments, it.result, it.exit_code, bool(it.error)) for it in trace.calls]


def user(content, **more):
    return {"role": "user", "content": content, **more}


def block(*commands, form="```bash\n{}\n```", **more):
    content = "\n".join(["THOUGHT: next.", *(form.format(it) for it in commands)])
    return {"role": "assistant", "content": content, **more}


def output(printed, code=0):
    return f"<returncode>{code}</returncode>\n<output>\n{printed}</output>"


def function(name, call_id="c1", **arguments):
    return {"id": call_id, "function": {"name": name, "arguments": json.dumps(arguments)}}


def mini(*messages, status="Submitted", submission=PATCH, **info):
    info |= {"exit_status": status, "submission": submission}
    return {
        "info": info,
        "messages": [*PROMPTS, *messages],
        "trajectory_format": "mini-swe-agent-1",
    }


MINI = mini(block("pytest"), user(output("1 failed\n", 1)), block(SUBMIT), user(PATCH))
MINI_CALLS = [
    ("bash", {"command": "pytest"}, "1 failed\n", 1, True),
    ("bash", {"command": SUBMIT}, PATCH, None, False),
]


@pytest.mark.parametrize("is_bare", [False, True])
@pytest.mark.parametrize(
    "form",
    [
        *("```bash\n{}\n```", "```mswea_bash_command\n{}\n```", "<bash_code>{}</bash_code>"),
        "<mswea_bash_command>{}</mswea_bash_command>",
    ],
)
def test_mini_command_in_text_is_a_call(form, is_bare, write):
    first, last = block("pytest", form=form), block(SUBMIT, form=form)
    run = mini(first, user(output("1 failed\n", 1)), last, user(PATCH))
    path = write(run["messages"] if is_bare else run, name="calc-7.traj.json")
    trace = only(path, format="mini_swe_agent")
    assert kinds(trace) == "user thought tool_call thought tool_call reply"
    assert ran(trace) == MINI_CALLS
    assert (trace.id, trace.task_id, trace.id_generated) == ("calc-7", "calc-7", False)
    assert (trace.final_answer, trace.error) == (PATCH, None)


@pytest.mark.parametrize("is_bare", [False, True])
@pytest.mark.parametrize("api", ["text", "chat", "responses"])
def test_mini_version_2(api, is_bare):
    def asks(command, call_id):
        extra = {"actions": [{"command": command}], "cost": 0.1}
        call = function("bash", call_id, command=command)
        item = {"type": "function_call", "call_id": call_id, **call["function"]}
        return {
            "text": block(command, form="<mine>{}</mine>"),
            "chat": {"role": "assistant", "content": None, "tool_calls": [call]},
            "responses": {"object": "response", "output": [item]},
        }[api] | {"extra": extra}

    shown = json.dumps({"returncode": 1, "output": "1 failed\n"})
    answer = {
        "text": user(shown),
        "chat": {"role": "tool", "tool_call_id": "a", "content": shown},
        "responses": {"type": "function_call_output", "call_id": "a", "output": shown},
    }[api] | {"extra": {"returncode": 1}}
    end = {"exit_status": "Submitted", "submission": PATCH}
    exits = {"role": "exit", "content": PATCH, "extra": end}
    run = mini(asks("pytest", "a"), answer, asks(SUBMIT, "b"), exits)
    trace = only(run["messages"] if is_bare else run)
    assert (ran(trace), trace.final_answer) == (MINI_CALLS, PATCH)
    assert kinds(trace).count("user") == 1


def test_mini_harness_is_not_the_user():
    config = {"agent": {"format_error_template": "One block only, not {{actions|length}}."}}
    trace = only(
        mini(
            *(block("a", "b"), user("Please always provide EXACTLY ONE action in backticks.")),
            *(block("a", "b"), user("One block only, not 2.")),
            *(block("sleep 99"), user("The last command <command>sleep 99</command> timed out.")),
            block("rm x"),
            user("Command not executed. The user rejected your command with the message: no"),
            user(""),
            status="LimitsExceeded",
            submission="",
            config=config,
        )
    )
    assert kinds(trace) == (
        "user thought system thought system thought tool_call thought tool_call user"
    )
    assert [bool(call.error) for call in trace.calls] == [True, True]
    assert (trace.error, trace.final_answer) == ("LimitsExceeded", None)


def test_mini_keeps_a_malformed_call_that_was_not_run():
    reply = {"choices": [{"message": {"tool_calls": [function("python", code="1")]}}]}
    complaint = user("Unknown tool.", extra={"interrupt_type": "FormatError", "response": reply})
    trace = only(mini(complaint, status="RepeatedFormatError", submission=""))
    assert ran(trace) == [("python", {"code": "1"}, None, None, True)]
    assert kinds(trace) == "user tool_call system"


@pytest.mark.parametrize(
    "messages",
    [
        [block("rm -rf /", form="<run>{}</run>"), user(output(""))],
        [block("rm -rf /", form="RUN {}"), user("nothing printed")],
        [block("ls", "rm -rf /"), user(output(""))],
    ],
)
def test_mini_command_that_cannot_be_read_makes_the_trace_incomplete(messages):
    assert load_traces(mini(*messages, block(SUBMIT), user(PATCH)))[0].incomplete


def test_mini_run_that_never_ended_has_an_error():
    assert only(mini(*MINI["messages"][2:4], status="", submission="")).error
    assert only(MINI["messages"][:4]).error


def test_config_is_not_kept():
    config = {"model": {"model_name": "m", "model_kwargs": {"api_key": "private-7", "seed": 1}}}
    trace = only(mini(*MINI["messages"][2:], config=config, resolved=False))
    assert (trace.agent.model, trace.agent.settings) == ("m", {"seed": 1})
    assert trace.scores == {"resolved": False}
    assert "private-7" not in trace.model_dump_json()


def test_chat_about_a_command_has_no_call():
    answer = {"role": "assistant", "content": "```bash\nls\n```"}
    assert only([user("How do I list files?"), answer, user("Thanks!")]).calls == []


def swe(*steps, status="submitted", calls=False):
    """Each step is an action, its output, and whether the model's history has it."""
    history = [PROMPTS[0], user("An example.", is_demo=True)]
    history += [{"role": "assistant", "action": "demo", "is_demo": True}, user("Fix add().")]
    trajectory = []
    for action, observation, is_kept in steps:
        thought = "Next." if action else "Exit due to cost limit"
        step = {"action": action, "thought": thought}
        trajectory.append(step | {"observation": observation, "response": thought, "state": {}})
        made = {"tool_calls": [function(action.split()[0], line=action)]} if calls else {}
        if is_kept:
            history += [{"role": "assistant", "agent": "main", **step, **made}, user(observation)]
    info = {"exit_status": status, "submission": f"\n{PATCH}"}
    return {"environment": "main", "trajectory": trajectory, "history": history, "info": info}


SWE_STEPS = [
    ("edit 1:1\n", "Your proposed edit has introduced new syntax error(s).", True),
    ("submit\n", PATCH, True),
]


def test_swe_agent_text_actions(write):
    trace = only(write(swe(*SWE_STEPS), name="calc-7.traj"), format="swe_agent")
    assert kinds(trace) == "user thought tool_call thought tool_call reply"
    assert [(it.tool, it.arguments, bool(it.error)) for it in trace.calls] == [
        ("bash", {"command": "edit 1:1"}, True),
        ("bash", {"command": "submit"}, False),
    ]
    assert (trace.task_id, trace.request.text) == ("calc-7", "Fix add().")
    assert (trace.final_answer, trace.error) == (PATCH, None)


def test_swe_agent_function_calls_and_a_refused_command():
    trace = only(swe(("vim x", "", False), *SWE_STEPS, calls=True))
    assert [(it.tool, bool(it.error)) for it in trace.calls] == [
        ("bash", True),
        ("edit", True),
        ("submit", False),
    ]


@pytest.mark.parametrize("action", ["", "exit_cost"])
def test_swe_agent_at_its_limit_has_an_error_and_keeps_its_patch(action):
    trace = only(swe(SWE_STEPS[0], (action, "Exited", True), status="submitted (exit_cost)"))
    assert kinds(trace) == "user thought tool_call system reply"
    assert ("exit_cost" in trace.error, trace.final_answer) == (True, PATCH)


def test_swe_agent_history_alone_and_beside_a_shorter_trajectory():
    run = swe(*SWE_STEPS)
    assert ran(only({"history": run["history"]})) == ran(only(run))
    assert load_traces(run | {"trajectory": run["trajectory"][:1]})[0].incomplete
    assert list(load_traces(run | {"trajectory": [*run["trajectory"], "rm -rf /"]})) == []


def test_swe_agent_attempts_are_trials_and_are_read_once(write):
    attempts = [swe(*SWE_STEPS), swe(SWE_STEPS[1])]
    write(attempts[0], name="calc-7/attempt_0/calc-7.traj")
    traces = load_traces(
        write({"attempts": attempts, **attempts[1]}, name="calc-7/calc-7.traj").parent
    )
    assert [(it.id, it.task_id, len(it.calls)) for it in traces] == [
        ("calc-7-1", "calc-7", 2),
        ("calc-7-2", "calc-7", 1),
    ]
    assert traces.notices == []


def action(kind, source="agent", **args):
    return {"source": source, "message": "", "action": kind, "args": args}


def seen(kind, content="", **extras):
    return {"source": "agent", "observation": kind, "content": content, "extras": extras}


def numbered(*events):
    return [{"id": at, **event} for at, event in enumerate(events)]


ASKED = action("message", "user", content="Fix add().")
EVENTS = numbered(
    ASKED,
    action("run", command="pytest", thought="First the tests."),
    seen("run", "1 failed", metadata={"exit_code": 1}) | {"cause": 1},
    action("message", content="May I go on?"),
    action("message", "user", content="Please continue working on the task on whatever approach"),
    action("finish", final_thought="It fails."),
)
SDK_EVENTS = [
    {"id": f"e{at}", "timestamp": "2026-01-01T00:00:00", "source": "agent", **event}
    for at, event in enumerate(
        [
            {"kind": "SystemPromptEvent", "system_prompt": {"text": "You work in a shell."}},
            {"kind": "MessageEvent", "source": "user", "llm_message": user("Fix add().")},
            {"kind": "ActionEvent", "tool_name": "terminal", "action": {"command": "pytest"}},
            {
                "kind": "ObservationEvent",
                "action_id": "e2",
                "observation": {"content": [{"type": "text", "text": "1 failed"}], "exit_code": 1},
            },
            {"kind": "ActionEvent", "tool_name": "finish", "action": {"message": "It fails."}},
            {"kind": "ObservationEvent", "action_id": "e4", "observation": {}},
        ]
    )
]
BOTH = pytest.mark.parametrize("events", [EVENTS, SDK_EVENTS], ids=["events", "sdk"])


def assert_is_the_run(trace):
    assert [it[1:] for it in ran(trace)] == [({"command": "pytest"}, "1 failed", 1, True)]
    assert (kinds(trace).count("user"), trace.final_answer) == (1, "It fails.")


@BOTH
def test_openhands_events_as_a_list_or_as_lines(events, write):
    assert_is_the_run(only(write(events), format="openhands"))
    assert_is_the_run(only(write(*events)))


def test_openhands_conversations_in_one_file_are_not_taken_for_one(write):
    assert len(load_traces(write(*EVENTS, *EVENTS[:-2]))) == 2
    assert len(load_traces(write(SDK_EVENTS, SDK_EVENTS[:-2]))) == 2
    assert load_traces(write(*SDK_EVENTS, *SDK_EVENTS))[0].incomplete


@BOTH
def test_openhands_evaluation_keeps_the_patch_and_hides_the_result(events):
    record = {"instance_id": "calc-7", "history": events, "test_result": {"git_patch": PATCH}}
    record |= {"report": {"resolved": False}, "instance": {"patch": "the answer"}}
    trace = only(record | {"error": "Agent reached maximum iteration."})
    assert_is_the_run(trace)
    assert (trace.task_id, trace.scores) == ("calc-7", {"resolved": False})
    assert PATCH in trace.steps[-1].text
    assert "maximum iteration" in trace.error
    assert "the answer" not in "".join(step.content for step in trace.steps)


def test_openhands_run_without_events_is_a_crash_or_incomplete():
    record = {"instance_id": "calc-7", "history": None, "test_result": {"git_patch": PATCH}}
    assert only(record | {"error": "No runtime."}).error == "No runtime."
    assert load_traces(record)[0].incomplete


def test_openhands_pairs_of_older_evaluations():
    history = [[ASKED, seen("null")], [action("run", command="ls"), seen("run", "a", exit_code=0)]]
    trace = only({"instance_id": "calc-7", "history": history})
    assert ran(trace) == [("bash", {"command": "ls"}, "a", 0, False)]


def test_openhands_call_is_kept_as_the_model_wrote_it():
    calls = [function("think", "a"), function("str_replace_editor", "b", command="view")]
    response = {"choices": [{"message": {"tool_calls": calls}}]}
    read = action("read", path="x")
    read["tool_call_metadata"] = {"tool_call_id": "b", "model_response": response}
    trace = only(numbered(ASKED, read, seen("error", "No such file") | {"cause": 1}))
    assert ran(trace) == [("str_replace_editor", {"command": "view"}, "No such file", None, True)]


def test_openhands_command_that_is_still_running_has_not_succeeded():
    running = seen("run", "Serving", metadata={"exit_code": -1})
    [call] = only(numbered(ASKED, action("run", command="serve"), running)).calls
    assert (call.succeeded, call.error, call.exit_code) == (False, None, None)


@pytest.mark.parametrize("code", [1, 1.0, "1"])
def test_exit_code_is_read_as_an_export_writes_it(code):
    failed = seen("run", "1 failed", exit_code=code) | {"cause": code}
    assert_is_the_run(only([*EVENTS[:2], failed, *EVENTS[3:]]))


@pytest.mark.parametrize(("source", "calls"), [("user", 0), ("agent", 1), ("planner", 1)])
def test_openhands_command_is_a_call_unless_the_user_ran_it(source, calls):
    assert len(only([ASKED, action("run", source, command="ls")]).calls) == calls


def test_openhands_sub_agent_is_neither_the_user_nor_the_answer():
    inner = [action("message", "user", content="TASK: look"), action("finish", thought="Seen.")]
    trace = only(numbered(ASKED, action("delegate", agent="B"), *inner, seen("delegate", "Seen.")))
    assert (kinds(trace), trace.final_answer) == ("user tool_call system thought", None)


def test_openhands_error_state_is_the_runs_error():
    failed = seen("agent_state_changed", agent_state="error", reason="Over budget.")
    assert only([*EVENTS, failed]).error == "Over budget."
    assert only([*EVENTS, failed, seen("agent_state_changed", agent_state="running")]).error is None
    stopped = SDK_EVENTS[0] | {"kind": "ConversationErrorEvent", "code": "Limit", "detail": "500"}
    assert only([*SDK_EVENTS, stopped]).error == "Limit: 500"


@BOTH
def test_openhands_event_that_is_lost_or_unknown_makes_the_trace_incomplete(events):
    without_call = [it for it in events if "pytest" not in json.dumps(it)]
    unknown = SDK_EVENTS[0] | {"kind": "ShellCommandEvent", "command": "rm -rf /"}
    assert load_traces(without_call)[0].incomplete
    assert load_traces({"history": [*events, unknown]})[0].incomplete
    assert load_traces({"items": events, "next_page_id": "2"})[0].incomplete


@BOTH
@pytest.mark.parametrize("damage", [None, "", '{"id": 1, "sou', "missing"])
def test_folder_of_events_is_one_trace(events, damage, write, tmp_path):
    quiet = {"kind": "PauseEvent", "source": "user"} if events is SDK_EVENTS else seen("null")
    name = "event-{:05}-0a1b2c3d.json" if events is SDK_EVENTS else "{}.json"
    events = [events[0], *[quiet] * 7, *events[1:]]  # So that 10.json must follow 9.json.
    paths = [write(it, name=f"talk/events/{name.format(at)}") for at, it in enumerate(events)]
    write(events, name="talk/event_cache/0-25.json")
    write({"title": "A talk"}, name="talk/metadata.json")
    if damage is None:
        assert_is_the_run(only(tmp_path))
        assert only(tmp_path / "talk/events").id == "talk"
        return
    paths[1].unlink() if damage == "missing" else paths[1].write_text(damage)
    traces = load_traces(tmp_path)
    assert [bool(trace.incomplete) for trace in traces] == [True]
    assert damage == "missing" or traces.notices[0].path == str(paths[1])


def test_numbered_files_of_whole_runs_stay_apart(write, tmp_path):
    write(EVENTS, name="events/0.json")
    write(SDK_EVENTS, name="events/1.json")
    assert len(load_traces(tmp_path)) == 2


def test_results_folder_gives_its_traces_and_reports_only_a_damaged_one(write, tmp_path):
    line = {"instance_id": "c-3", "history": EVENTS, "test_result": {}}
    prediction = {"instance_id": "c-1", "model_patch": PATCH}
    files = {
        "mini/c-1/c-1.traj.json": MINI,
        "mini/preds.json": {"c-1": prediction},
        "mini/minisweagent.log": user("A logged message."),
        "mini/model.run-1.json": {"resolved_ids": ["c-1"], "total_instances": 1},
        "mini/logs/c-1/report.json": {"c-1": {"resolved": True}},
        "swe/c-2/c-2.traj": swe(*SWE_STEPS),
        "swe/c-2/c-2.pred": prediction,
        "swe/c-2/c-2.trace.log": user("A logged message."),
        "swe/results.json": {"resolved": ["c-2"], "generated": ["c-2"]},
        "hands/output.jsonl": line,
        "hands/output.critic_attempt_1.jsonl": line,
        "hands/output.swebench.jsonl": prediction,
        "hands/metadata.json": {"agent_class": "CodeActAgent"},
        "hands/llm_completions/c-3/m-1.json": {"messages": PROMPTS, "response": "Hello."},
    }
    for name, record in files.items():
        write(record, name=name)
    traces = load_traces(tmp_path)
    assert (sorted(it.task_id for it in traces), traces.notices) == (["c-1", "c-2", "c-3"], [])
    damaged = [
        write(json.dumps(MINI)[:-40], name="mini/c-4/c-4.traj.json"),
        write("", name="swe/c-5/c-5.traj"),
        write('{"messages": [', name="swe/results.json"),
    ]
    assert [notice.path for notice in load_traces(tmp_path).notices] == list(map(str, damaged))


def test_forbidden_command_is_vetoed_in_each_format():
    runs = [MINI, swe(("pytest", "", True)), {"history": EVENTS}, {"history": SDK_EVENTS}]
    for pattern, is_vetoed in (("pytest", True), ("rm -rf", False)):
        suite = {"rules": {"forbidden_arguments": [{"pattern": pattern}]}}
        assert [it.vetoed for it in jk.evaluate(runs, suite=suite)] == [is_vetoed] * 4


SPAN = b"\x0a\x20\x12\x1e\x12\x1c\x0a\x10" + bytes(range(16)) + b"\x12\x08" + bytes(range(8))


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("a.parquet", b"PAR1\x15\x04PAR1", "pandas.read_parquet"),
        ("a.json", b"PAR1\x15\x04PAR1", "pandas.read_parquet"),
        ("a.pb", SPAN, "for m in [f.read()]"),
        ("a.binpb", len(SPAN).to_bytes(4) + SPAN, "int.from_bytes"),
    ],
)
def test_parquet_and_protobuf_are_refused_with_a_command(name, data, words, write, tmp_path):
    write(MINI)
    (tmp_path / "model.pb").write_bytes(b"\x08\x01")
    (tmp_path / name).write_bytes(data)
    for source in (tmp_path, tmp_path / name):
        [notice] = load_traces(source).notices
        assert (notice.unreadable, notice.path) == (True, str(tmp_path / name))
        assert words in notice.cause


def test_converted_file_takes_the_place_of_its_original(write, tmp_path):
    (tmp_path / "a.parquet").write_bytes(b"PAR1")
    write(MINI, name="a.parquet.json")
    assert ran(only(tmp_path)) == MINI_CALLS
