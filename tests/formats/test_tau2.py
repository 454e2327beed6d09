import json

import pytest

import judgekit as jk


@pytest.fixture
def results(samples):
    return json.loads((samples / "tau2" / "results.json").read_text(encoding="utf-8"))


def test_each_simulation_is_a_trace_with_its_task_and_reward(results):
    traces = jk.load_traces(results)
    assert [(t.task_id, t.trial, t.scores["reward"], t.metadata["task"]["id"]) for t in traces] == [
        ("data", 0, 1.0, "data"),
        ("data", 1, 0.0, "data"),
        ("signal", 0, 0.0, "signal"),
    ]
    assert traces.notices == []
    done, failed, _ = traces
    assert (done.instructions, done.agent.model) == ("Confirm each charge.", "small-model")
    assert (done.calls[0].result, done.calls[0].error, done.error) == ("Added.", None, None)
    assert failed.calls[0].error == "Line is closed"
    assert "max_steps" in failed.error


def test_simulated_users_calls_are_not_the_agents(results):
    trace = jk.load_traces(results)[2]
    assert [step.kind for step in trace.steps] == ["reply", "user", "reply", "user"]
    assert trace.steps[-1].source_id == "5"
    assert len(trace.metadata["user_tool_messages"]) == 2


def test_simulation_in_a_file_of_its_own_gives_the_same_steps(results):
    alone = jk.load_traces(results["simulations"])
    assert [t.steps for t in alone] == [t.steps for t in jk.load_traces(results)]


def test_what_is_not_read_is_named_and_the_rest_loads(results):
    results["simulations"][0] |= {"messages": None, "ticks": [{"tick_id": 0}]}
    traces = jk.load_traces(results)
    assert len(traces) == 2
    assert "voice simulation" in traces.notices[0].cause
    index = {"tasks": results["tasks"], "simulation_index": [{"id": "s1"}]}
    assert "files of their own" in jk.load_traces(index).notices[0].cause
