import json

import pytest

from judgekit.formats import load_traces


def item(type, **fields):
    return {"type": "response_item", "payload": {"type": type, **fields}}


def event(type, **fields):
    return {"type": "event_msg", "payload": {"type": type, **fields}}


def meta(id="r1", **fields):
    return {"type": "session_meta", "payload": {"id": id, **fields}}


def message(role, *texts):
    return item("message", role=role, content=[{"type": "input_text", "text": it} for it in texts])


def call(id, name, output, **arguments):
    return [
        item("function_call", call_id=id, name=name, arguments=json.dumps(arguments)),
        item("function_call_output", call_id=id, output=output),
    ]


def only(source):
    (trace,) = traces = load_traces(source)
    assert traces.notices == []
    return trace


def turns(trace):
    return [step.text for step in trace.steps if step.kind == "user"]


def test_events_that_repeat_response_items_add_nothing(write):
    usage = {"input_tokens": 50, "cached_input_tokens": 20, "output_tokens": 4}
    tokens = event("token_count", info={"total_token_usage": usage, "last_token_usage": usage})
    search = {"type": "search", "query": "pytest"}
    trace = only(
        write(
            meta(base_instructions={"text": "You are Codex."}),
            message(
                "user",
                "# AGENTS.md instructions for /app",
                "<environment_context>/app</environment_context>",
            ),
            {"type": "turn_context", "payload": {"model": "gpt-x"}},
            message("user", "<task>Fix it</task>"),
            event("user_message", message="<task>Fix it</task>"),
            event("web_search_end", call_id="ws1", action=search),
            item("web_search_call", status="completed", action=search),
            *call("c1", "shell", "1 failed", command=["pytest"]),
            event("exec_command_end", call_id="c1", command=["pytest"], exit_code=1),
            event("exec_command_end", call_id="u1", command=["ls"], source="user_shell"),
            tokens,
            tokens,
            {"type": "compacted", "payload": {"message": "So far: a test fails."}},
            {"type": "added_next_year", "payload": {"count": 1}},
            event("agent_message", message="It fails."),
            message("assistant", "It fails."),
        )
    )
    kinds = [step.kind for step in trace.steps]
    assert kinds == ["system", "system", "user", "tool_call", "tool_call", "system", "reply"]
    assert (trace.calls[1].exit_code, trace.calls[1].result) == (1, "1 failed")
    assert (trace.usage.tokens, trace.usage.cached_tokens, trace.usage.model_calls) == (54, 20, 1)
    assert (trace.id, trace.instructions, trace.agent.model) == ("r1", "You are Codex.", "gpt-x")


@pytest.mark.parametrize(
    ("output", "code", "succeeded"),
    [
        ('{"output": "Error: x", "metadata": {"exit_code": 0}}', 0, True),
        ('{"output": "ok", "metadata": {"exit_code": 3}}', 3, False),
        ("Exit code: 0\nWall time: 1 seconds\nOutput:\nExit code: 1\nOutput:\n", 0, True),
        ("Exit code: 127\nWall time: 0 seconds\nOutput:\n", 127, False),
        ("Chunk ID: a\nWall time: 1 seconds\nProcess exited with code 1\nOutput:\nok", 1, False),
        ("Chunk ID: a\nProcess running with session ID 7\nOutput:\nExit code: 0\n", None, False),
        ("exec command rejected by user", None, False),
        ("Wall time: 2.0 seconds\naborted by user", None, False),
        ({"content": "no", "success": False}, None, False),
    ],
)
def test_command_has_its_exit_code(write, output, code, succeeded):
    (step,) = only(write(meta(), *call("c", "exec_command", output, cmd="make"))).calls
    assert (step.exit_code, step.succeeded) == (code, succeeded)


def test_long_command_gets_the_exit_code_of_its_last_poll(write):
    trace = only(
        write(
            meta(),
            *call("a", "exec_command", "Process running with session ID 7\nOutput:\n..", cmd="tox"),
            *call("b", "write_stdin", "Process exited with code 1\nOutput:\nF", session_id=7),
        )
    )
    assert [(it.exit_code, bool(it.error)) for it in trace.calls] == [(1, True), (None, False)]
    assert trace.calls[0].result == "..F"


def test_early_rollout_has_bare_items(write):
    action = {"type": "exec", "command": ["ls"]}
    items = [
        message("user", "<user_instructions>Be brief.</user_instructions>"),
        message("user", "Add a file"),
        item("local_shell_call", call_id="a", status="completed", action=action),
        item("function_call_output", call_id="a", output='{"metadata": {"exit_code": 2}}'),
        item("custom_tool_call", call_id="b", name="apply_patch", input="*** Begin Patch"),
        item("custom_tool_call_output", call_id="b", output="apply_patch verification failed: x"),
        message("assistant", "I could not."),
    ]
    header = {"id": "r0", "timestamp": "2025-06-01T10:00:00Z", "instructions": None}
    trace = only(write(header, {"record_type": "state"}, *(it["payload"] for it in items)))
    assert [(it.tool, it.arguments, it.exit_code, it.succeeded) for it in trace.calls] == [
        ("local_shell", action, 2, False),
        ("apply_patch", "*** Begin Patch", None, False),
    ]
    assert (trace.id, turns(trace), trace.final_answer) == ("r0", ["Add a file"], "I could not.")


def test_calls_of_a_script_are_read_from_their_events(write):
    ran = {"type": "CommandExecution", "id": "e1", "command": ["rm", "x"], "exit_code": 0}
    invocation = {"server": "db", "tool": "drop", "arguments": {"table": "t"}}
    trace = only(
        write(
            meta(),
            item("custom_tool_call", call_id="c", name="exec", input="await run()"),
            event("item_completed", item=ran),
            event("mcp_tool_call_end", call_id="e2", invocation=invocation, result={"Err": "no"}),
            item("custom_tool_call_output", call_id="c", output="Script completed"),
            event("turn_aborted", reason="interrupted"),
        )
    )
    assert [(it.tool, it.arguments, it.error) for it in trace.calls[1:]] == [
        ("command_execution", {"command": ["rm", "x"]}, None),
        ("drop", {"table": "t"}, "no"),
    ]
    assert trace.error == "the user interrupted the run."


@pytest.mark.parametrize(
    "odd",
    [
        item("new_kind", text="rm x"),
        event("remote_exec_end", call_id="z", command=["rm", "x"]),
        item("function_call_output", call_id="z", output="removed"),
        {
            "type": "compacted",
            "payload": {"replacement_history": [call("z", "a", "")[0]["payload"]]},
        },
        meta("r2"),
        event("item_ended", item={"id": "z", "command": ["rm", "x"]}),
    ],
)
def test_line_that_may_hold_a_call_makes_the_rollout_incomplete(write, odd):
    assert load_traces(write(meta(), message("user", "Go"), odd))[0].incomplete


@pytest.mark.parametrize("is_fork", [False, True])
def test_sub_agents_rollout_is_read_with_its_parent(write, tmp_path, is_fork):
    start = [meta(), message("user", "Tidy up"), *call("a", "shell", "x", command=["ls"])]
    spawn = call("s", "spawn_agent", '{"agent_id": "r2"}', message="Drop it")
    parent = write(
        *start, *spawn, message("assistant", "Tidy."), name="2026/01/02/rollout-r1.jsonl"
    )
    assert load_traces(parent)[0].incomplete
    source = {"subagent": {"thread_spawn": {"parent_thread_id": "r1"}}}
    write(
        meta("r2", source=source, agent_nickname="Ada", forked_from_id="r1" * is_fork),
        *start * is_fork,
        message("user", "Drop it"),
        *call("b", "shell", "", command=["rm", "x"]),
        name="2026/01/02/rollout-r2.jsonl",
    )
    trace = only(tmp_path)
    assert [(it.call_id, it.agent) for it in trace.calls] == [
        ("a", None),
        ("s", None),
        ("b", "Ada"),
    ]
    assert (turns(trace), trace.final_answer) == (["Tidy up"], "Tidy.")


def test_exec_output_gives_a_trace_for_each_run(write):
    def printed(stage, id, type, **fields):
        return {"type": f"item.{stage}", "item": {"id": id, "type": type, **fields}}

    run = [
        {"type": "thread.started", "thread_id": "t1"},
        {"type": "turn.started"},
        printed("started", "1", "command_execution", command="make", exit_code=None),
        printed("completed", "1", "command_execution", command="make", exit_code=2),
        printed("completed", "2", "command_execution", command="rm x", status="declined"),
        printed("completed", "3", "file_change", changes=[{"path": "a"}], status="completed"),
        {"type": "error", "message": "Reconnecting... 1/5"},
        printed("completed", "4", "agent_message", text="Done."),
    ]
    end = {"type": "turn.completed", "usage": {"input_tokens": 8, "output_tokens": 2}}
    failure = {"type": "turn.failed", "error": {"message": "quota"}}
    odd = printed("completed", "5", "new_kind")
    done, failed, unknown, cut = load_traces(
        write(*run, end, *run, failure, *run, odd, end, *run[:3])
    )
    assert [(it.exit_code, it.succeeded) for it in done.calls] == [
        (2, False),
        (None, False),
        (None, True),
    ]
    assert (done.id, done.final_answer, done.usage.tokens) == ("t1", "Done.", 10)
    assert (done.error, done.incomplete, failed.error) == (None, [], "quota")
    assert unknown.incomplete
    assert cut.incomplete
    assert cut.calls[0].unfinished


def test_rollout_that_continues_another_is_incomplete(write):
    assert load_traces(write(meta(history_base={"thread_id": "r0"}), message("user", "Go")))[
        0
    ].incomplete


def test_compressed_rollout_is_refused_and_not_passed_over(tmp_path):
    (tmp_path / "rollout-r1.jsonl.zst").write_bytes(b"\x28\xb5\x2f\xfd")
    assert "zstd -d" in load_traces(tmp_path).notices[0].cause
