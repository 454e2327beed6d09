from judgekit.formats import load_traces

META = {"role": "session_meta", "model": "hermes-x"}


def rows(tool):
    call = {"id": "c", "function": {"name": tool, "arguments": '{"command": "make"}'}}
    return [
        {"role": "user", "content": "[CONTEXT COMPACTION] Earlier turns."},
        {"role": "user", "content": "Build it"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": '{"output": "no rule", "exit_code": 2}'},
        {"role": "assistant", "content": "It does not build."},
    ]


def test_session_keeps_its_final_answer_and_exit_codes(write):
    session = {"session_id": "h1", "messages": [*rows("terminal"), META]}
    for records in ([session], [META, *rows("terminal")]):
        (trace,) = load_traces(write(*records))
        assert [step.kind for step in trace.steps] == ["user", "tool_call", "reply"]
        assert (trace.final_answer, trace.agent.model) == ("It does not build.", "hermes-x")
        assert (trace.calls[0].exit_code, trace.calls[0].result) == (2, "no rule")
        assert not trace.incomplete


def test_session_that_delegates_is_incomplete(write):
    assert load_traces(write(META, *rows("delegate_task")))[0].incomplete


def test_rows_of_its_database_are_a_trace_for_each_session():
    def stored(tool):
        return [row | {"session_id": tool, "observed": 0, "active": 1} for row in rows(tool)]

    built, delegated = load_traces(stored("terminal") + stored("delegate_task"))
    assert (built.id, built.calls[0].exit_code, built.incomplete) == ("terminal", 2, [])
    assert delegated.incomplete
    assert load_traces({"messages": stored("delegate_task")})[0].incomplete
