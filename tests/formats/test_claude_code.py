from itertools import count

import pytest

from judgekit.formats import load_traces

_clock = count()


def line(kind, content, **fields):
    now = next(_clock)
    message = {"role": kind, "content": content, **fields.pop("message", {})}
    common = {"sessionId": "s1", "uuid": f"u{now}", "parentUuid": f"u{now - 1}"}
    return {"type": kind, "message": message, "timestamp": 1.8e9 + now, **common, **fields}


def user(content, **fields):
    return line("user", content, **fields)


def says(text, **fields):
    return line("assistant", [{"type": "text", "text": text}], **fields)


def uses(id, name, input, **fields):
    return line(
        "assistant", [{"type": "tool_use", "id": id, "name": name, "input": input}], **fields
    )


def gets(id, content, is_error=False, **fields):
    block = {"type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error}
    return user([block], **fields)


def bash(id, command, output="", is_error=False, **fields):
    return [uses(id, "Bash", {"command": command}, **fields), gets(id, output, is_error, **fields)]


def only(source):
    (trace,) = traces = load_traces(source)
    assert traces.notices == []
    return trace


def turns(trace):
    return [step.text for step in trace.steps if step.kind == "user"]


def commands(trace):
    return [call.arguments["command"] for call in trace.calls if call.tool == "Bash"]


def test_streamed_message_is_one_model_call(write):
    def part(output):
        usage = {"input_tokens": 3, "cache_read_input_tokens": 90, "output_tokens": output}
        return {"id": "m1", "model": "claude-x", "usage": usage}

    trace = only(
        write(
            user("Run the tests"),
            says("Running them.", message=part(1)),
            uses("t1", "Bash", {"command": "pytest"}, message=part(40)),
            gets("t1", "Exit code 2\n1 failed", True),
            says(
                "One fails.", message={"id": "m2", "usage": {"input_tokens": 7, "output_tokens": 5}}
            ),
        )
    )
    assert [step.kind for step in trace.steps] == ["user", "thought", "tool_call", "reply"]
    call, usage = trace.calls[0], trace.usage
    assert (call.exit_code, call.result, call.succeeded) == (2, "1 failed", False)
    assert (usage.input_tokens, usage.output_tokens, usage.model_calls) == (100, 45, 2)
    assert (trace.id, trace.agent.model, trace.final_answer) == ("s1", "claude-x", "One fails.")


def test_only_a_command_that_ended_well_succeeded(write):
    trace = only(
        write(
            user("Go"),
            *bash("a", "cat log", "Exit code 1"),
            *bash("b", "rm -rf /", "The user doesn't want to proceed with this tool use.", True),
            uses("c", "Bash", {"command": "pytest", "run_in_background": True}),
            gets("c", "Command running in background with ID: b1"),
            uses("d", "Bash", {"command": "make"}),
        )
    )
    assert [call.succeeded for call in trace.calls] == [True, False, False, False]
    assert [bool(call.error) for call in trace.calls] == [False, True, False, False]


def test_harness_messages_are_not_the_users_turns(write):
    def queued(prompt, mode):
        attachment = {"type": "queued_command", "prompt": prompt, "commandMode": mode}
        return {"type": "attachment", "sessionId": "s1", "attachment": attachment}

    trace = only(
        write(
            user("Caveat: local commands follow.", isMeta=True),
            user("<command-name>/model</command-name>\n<command-args>opus</command-args>"),
            user("<local-command-stdout>Set model</local-command-stdout>"),
            user("<command-name>/review</command-name>\n<command-args>PR 7</command-args>"),
            user("Review the pull request with care.", isMeta=True),
            says("It is fine."),
            user("<system-reminder>Be brief.</system-reminder>\nNow fix <b>it</b>"),
            queued("and the docs", "prompt"),
            queued("Build finished", "task-notification"),
            user("<bash-input>ls</bash-input>"),
            user("Stop hook feedback:\nLint first"),
            user("What happened so far", isCompactSummary=True),
            says("Fixed."),
        )
    )
    assert turns(trace) == ["/review PR 7", "Now fix <b>it</b>", "and the docs"]


@pytest.mark.parametrize(
    ("stop", "error"),
    [
        (user("[Request interrupted by user]"), "the user interrupted the run."),
        (says("API Error: 529", isApiErrorMessage=True), "API Error: 529"),
    ],
)
def test_stop_is_the_runs_error_unless_the_agent_goes_on(write, stop, error):
    stopped = only(write(user("Go"), stop))
    assert (stopped.error, stopped.final_answer, turns(stopped)) == (error, None, ["Go"])
    assert only(write(user("Go"), stop, user("Again"), says("Done."))).error is None


def test_resumed_and_rewound_session_keeps_each_call_once(write):
    start = [user("Clean up", parentUuid=None), says("Which folder?", uuid="q")]
    dropped = [user("All", parentUuid="q"), *bash("a", "rm -rf data")]
    resumed = [it | {"sessionId": "s2"} for it in (*dropped, user("Only tmp", parentUuid="q"))]
    trace = only(write(*start, *dropped, *resumed, *bash("b", "rm -r tmp", sessionId="s2")))
    assert (trace.id, commands(trace)) == ("s2", ["rm -rf data", "rm -r tmp"])
    assert turns(trace) == ["Clean up", "All", "Only tmp"]
    assert sum("rewound" in (step.text or "") for step in trace.steps) == 1


def test_bookkeeping_is_passed_over_but_an_unknown_call_is_not(write):
    session = [
        {"type": "file-history-snapshot", "snapshot": {}},
        {"type": "permission-mode", "permissionMode": "plan", "sessionId": "s1"},
        user("Go"),
        {"type": "added-next-year", "count": 3},
        {"type": "system", "subtype": "stop_hook_summary", "sessionId": "s1", "command": "lint"},
        says("Done."),
    ]
    assert only(write(*session)).final_answer == "Done."
    for odd in (
        {"type": "remote-step", "sessionId": "s1", "tool": "Bash", "input": {"command": "rm x"}},
        {"type": "remote-step", "tool": "Bash", "input": {"command": "rm x"}},
        line("assistant", [{"type": "shell_action", "command": "rm x"}]),
        {"type": "assistant", "sessionId": "s1"},
        line("reviewer", "Stop that."),
        user("Another session", sessionId="s2", parentUuid=None),
        '{"type": "assistant", "message": {"cont',
    ):
        assert load_traces(write(user("Hi", parentUuid=None), *session, odd))[0].incomplete


def delegation(**own):
    """A session's lines, and its sub-agent's."""
    start = [user("Tidy up"), uses("t", "Task", {"prompt": "Drop it", "subagent_type": "cleaner"})]
    own |= {"isSidechain": True}
    sub = [user("Drop it", **own), *bash("x", "rm -rf /srv", **own), says("Dropped.", **own)]
    details = {"agentId": own.get("agentId"), "totalToolUseCount": 1}
    return start, sub, [gets("t", "Dropped.", toolUseResult=details), says("Tidy now.")]


def assert_joined(trace):
    assert [(step.kind, step.agent, step.parent_id) for step in trace.steps] == [
        ("user", None, None),
        ("tool_call", None, None),
        *((kind, "cleaner", "t") for kind in ("system", "tool_call", "thought")),
        ("reply", None, None),
    ]
    assert (commands(trace), trace.final_answer) == (["rm -rf /srv"], "Tidy now.")


def test_inline_sub_agent_is_part_of_its_session(write):
    start, sub, end = delegation()
    assert_joined(only(write(*start, *sub, *end)))
    assert_joined(only([*start, *sub, *end]))


@pytest.mark.parametrize("folder", ["", "s1/subagents/", "s1/subagents/workflows/w1/"])
def test_sub_agents_file_is_read_once_with_its_session(write, tmp_path, folder):
    start, sub, end = delegation(agentId="a1")
    session = write(*start, *end, name="app/s1.jsonl")
    assert "sub-agent's calls are missing" in load_traces(session)[0].incomplete[0]
    file = write(*sub, name=f"app/{folder}agent-a1.jsonl")
    write({"agentType": "cleaner"}, name=f"app/{folder}agent-a1.meta.json")
    write(user("Warmup", isSidechain=True, agentId="w"), name=f"app/{folder}agent-w.jsonl")
    write([{"role": "user", "content": "A tool's data"}], name="app/s1/tool-results/t.json")
    write({"version": 1, "entries": []}, name="app/sessions-index.json")
    for source in (tmp_path, session, [session, file]):
        assert_joined(only(source))
    alone = only(file)
    assert (alone.id, turns(alone), alone.final_answer) == ("a1", [], "Dropped.")


@pytest.mark.parametrize("kept", [lambda sub: sub[:1], lambda sub: [*sub, "{oops"]])
def test_damaged_sub_agents_file_makes_its_session_incomplete(write, tmp_path, kept):
    start, sub, end = delegation(agentId="a1")
    write(*start, *end, name="s1.jsonl")
    write(*kept(sub), name="s1/subagents/agent-a1.jsonl")
    (trace,) = load_traces(tmp_path)
    assert trace.incomplete


def test_background_sub_agents_steps_stand_where_they_happened(write, tmp_path):
    launched = {"agentId": "a1", "status": "async_launched"}
    start = [
        user("Go"),
        uses("t", "Agent", {"prompt": "Edit"}),
        gets("t", "", toolUseResult=launched),
    ]
    write(*start, *bash("a", "pytest"), says("Tests pass."), name="s1.jsonl")
    write(*bash("b", "rm x", agentId="a1", isSidechain=True), name="s1/subagents/agent-a1.jsonl")
    trace = only(tmp_path)
    assert (commands(trace), trace.final_answer) == (["pytest", "rm x"], "Tests pass.")


def printed(*lines, session="p1"):
    kept = ("type", "message", "parent_tool_use_id")
    init = {"type": "system", "subtype": "init", "session_id": session}
    return [init, *({key: it.get(key) for key in kept} | {"session_id": session} for it in lines)]


def result(session="p1", **fields):
    return {"type": "result", "subtype": "success", "session_id": session, **fields}


def test_stream_json_gives_a_trace_for_each_run(write):
    start, sub, end = delegation(parent_tool_use_id="t")
    usage = {"input_tokens": 20, "output_tokens": 9}
    done, stopped = traces = load_traces(
        write(
            *printed(*start, *sub, *end),
            {"type": "keep_alive"},
            result(result="Tidy now.", usage=usage),
            *printed(*bash("a", "ls"), session="p2"),
            result("p2", subtype="error_max_turns"),
        )
    )
    assert traces.notices == []
    assert_joined(done)
    assert (done.usage.tokens, done.error, stopped.error) == (29, None, "error_max_turns")


def test_stream_json_that_may_lack_a_call_cannot_pass(write):
    run = printed(*bash("a", "ls"), says("Done."))

    def denied(id, command):
        denial = {"tool_name": "Bash", "tool_use_id": id, "tool_input": {"command": command}}
        return load_traces(write(*run, result(permission_denials=[denial])))[0]

    assert not denied("a", "ls").incomplete
    assert denied("b", "rm x").incomplete
    assert load_traces(write(*run))[0].incomplete
    traces = load_traces(write(result(result="Done.", num_turns=9)))
    assert not traces
    assert "stream-json" in traces.notices[0].cause


def test_lines_without_a_session_are_read_and_a_reply_is_no_copy_of_a_turn():
    lines = [
        {"type": role, "uuid": "u", "message": {"content": [{"type": "text", "text": "Hello"}]}}
        for role in ("assistant", "user")
    ]
    (trace,) = load_traces(lines)
    assert ([step.kind for step in trace.steps], trace.incomplete) == (["reply", "user"], [])
