import asyncio
import inspect
import sys
from dataclasses import dataclass
from datetime import date

import pytest
from recorded import echo, loaded, wait

import judgekit as jk
from judgekit.recording import BlockedCallError, Recorder, tool


def test_live_agent_is_recorded_and_judged(tmp_path):
    (tmp_path / "suite.yaml").write_text(
        "tools: {forbidden: [delete_*]}\ncases: [{task_id: 7, expected_state: {order: refunded}}]"
    )
    shop = {}

    @tool
    def refund_order(order_id):
        shop["order"] = "refunded"
        return "ok"

    @tool
    def delete_account(user_id):
        shop["account"] = "deleted"

    for trial in (1, 2):
        suite = tmp_path / "suite.yaml"
        with Recorder(tmp_path / "traces", task_id=7, trial=trial, suite=suite) as run:
            run.user("Refund order 1042.")
            if trial == 2:
                with pytest.raises(BlockedCallError, match="delete_account is forbidden"):
                    delete_account("u7")
            refund_order("1042")
            run.reply("Refunded.")
            run.final_state(shop)

    good, bad = jk.evaluate(jk.load_traces(tmp_path / "traces"), suite=suite)
    assert shop == {"order": "refunded"}
    assert (good.trial, good.passed) == (1, True)
    assert (bad.outcome_passed, bad.vetoed, bad.passed) == (True, True, False)
    assert bad.first_divergence.step == 2


def test_all_that_is_recorded_comes_back(tmp_path):
    agent = {"name": "shop", "version": 4.2, "model": "m", "temperature": 0, "seed": 7}
    tools = [{"name": "echo", "input_schema": {"type": "object"}}]
    with Recorder(
        tmp_path, id="r/1", thread_id="th", agent=agent, instructions="Be kind.", tools=tools
    ) as run:
        run.user("Hello")
        run.plan("Echo it.")
        run.thought("Now.", agent="planner")
        run.usage(300, 20)
        run.error(TimeoutError("the model"))
        run.memory("Likes tea.")
        run.reply("One moment.")
        echo({"a": 1})
        run.state_change({"paid": True})
        run.checkpoint("checked", passed=False, order=1)
        run.usage(400, 10)
        run.reply("Done.")
        run.final_state({})
    (trace,) = loaded(tmp_path)
    assert [(step.kind, step.text, step.result, step.error) for step in trace.steps] == [
        ("user", "Hello", None, None),
        ("plan", "Echo it.", None, None),
        ("thought", "Now.", None, None),
        ("system", None, None, "TimeoutError: the model"),
        ("memory", "Likes tea.", None, None),
        ("reply", "One moment.", None, None),
        ("tool_call", None, {"a": 1}, None),
        ("state_change", None, {"paid": True}, None),
        ("checkpoint", "checked", {"order": 1}, "not passed"),
        ("reply", "Done.", None, None),
    ]
    assert (trace.id, trace.thread_id, trace.instructions) == ("r/1", "th", "Be kind.")
    assert (trace.final_answer, trace.final_state, trace.error) == ("Done.", {}, None)
    assert (trace.usage.tokens, trace.usage.model_calls) == (730, 2)
    assert (trace.agent.name, trace.agent.version, trace.agent.model) == ("shop", "4.2", "m")
    assert (trace.agent.settings["temperature"], trace.agent.settings["seed"]) == (0, 7)
    assert trace.agent.settings["versions"]["python"] == sys.version.split()[0]
    assert trace.tools[0].parameters == {"type": "object"}
    assert trace.steps[2].agent == "planner"
    assert trace == run.trace


def test_tool_is_a_plain_function_outside_a_recording():
    assert echo(print) is print
    assert asyncio.run(wait(2)) == 2
    assert inspect.iscoroutinefunction(wait)
    assert (echo.__name__, list(inspect.signature(echo).parameters)) == ("echo", ["value"])


def test_errors_are_recorded_and_raised_as_they_are(tmp_path):
    @tool
    def divide(a, b):
        return a / b

    with pytest.raises(ZeroDivisionError), Recorder(tmp_path):
        with pytest.raises(TypeError):
            divide(1, c=2)
        echo(None)
        divide(1, 0)
    (trace,) = loaded(tmp_path)
    assert trace.steps[0].arguments == {"a": 1, "c": 2}
    assert [step.succeeded for step in trace.steps] == [False, True, False]
    assert trace.error == trace.steps[2].error == "ZeroDivisionError: division by zero"


def test_arguments_are_named_as_a_model_would_name_them(tmp_path):
    class Shop:
        @tool(name="find", ignore="database")
        def search(self, database, query, limit=5, **filters):
            return query

    with Recorder(tmp_path) as run:
        Shop().search(object(), "tea", colour="green")
    assert run.trace.steps[0].tool == "find"
    assert run.trace.steps[0].arguments == {"query": "tea", "colour": "green"}


def test_any_object_is_recorded_as_it_was_and_is_not_used_up(tmp_path):
    @dataclass
    class Order:
        day: date

    numbers = iter([1, 2])
    value = [Order(date(2026, 3, 2)), b"\xff", float("nan"), "\ud800", numbers, object()]
    value.append(value)
    with Recorder(tmp_path):
        assert echo(value) is value
        value.clear()
    assert list(numbers) == [1, 2]
    assert loaded(tmp_path)[0].steps[0].result == [
        *(
            {"day": "2026-03-02"},
            "[binary data]",
            "nan",
            "\ufffd",
            "<list_iterator>",
            "<object>",
            "…",
        )
    ]


def test_two_runs_with_one_id_stay_apart(tmp_path):
    for value in (1, 2):
        with Recorder(tmp_path, id="same"):
            echo(value)
    assert [[step.result for step in it.steps] for it in jk.load_traces(tmp_path)] == [[1], [2]]


def test_misuse_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(jk.InputError, match="cannot be written"), Recorder(tmp_path / "file"):
        pass
    with pytest.raises(jk.JudgekitError, match="`with` block"):
        Recorder(tmp_path).user("Hello")
    with pytest.raises(jk.InputError, match="yields"):
        tool(lambda: (yield))
