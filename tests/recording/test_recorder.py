import asyncio
import inspect
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from threading import Barrier

import pytest

import judgekit as jk
from judgekit.recording import BlockedCallError, Recorder, tool

KEY = "sk-" + "proj-Ab3dEf6hIj9kLm2nOp5qRs8t"


@tool
def echo(value):
    return value


@tool
async def wait(value):
    await asyncio.sleep(0.001)
    return value


def loaded(path):
    traces = jk.load_traces(path)
    assert traces.notices == []
    return list(traces)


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
        *({"day": "2026-03-02"}, "[binary data]", "nan", "?", "<list_iterator>", "<object>", "…")
    ]


def test_threads_write_to_the_only_open_recorder(tmp_path):
    together = Barrier(8, timeout=20)

    @tool
    def meet(value):
        together.wait()
        return value * 10_000

    with Recorder(tmp_path), ThreadPoolExecutor(8) as pool:
        list(pool.map(meet, "abcdefgh" * 5))
    (trace,) = loaded(tmp_path)
    assert len(trace.steps) == 40
    assert all(step.result == step.arguments["value"] * 10_000 for step in trace.steps)


def test_runs_in_threads_share_one_file(tmp_path):
    together = Barrier(4, timeout=20)

    def agent(name):
        with Recorder(tmp_path / "all.jsonl", id=name):
            together.wait()
            for _ in range(20):
                echo(name * 20_000)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(agent, "abcd"))
    results = {it.id: [step.result for step in it.steps] for it in loaded(tmp_path)}
    assert results == {name: [name * 20_000] * 20 for name in "abcd"}


def test_runs_in_tasks_do_not_mix(tmp_path):
    async def agent(name):
        async with Recorder(tmp_path, id=name) as run:
            await asyncio.gather(wait(name), wait(name), asyncio.to_thread(echo, name))
            assert Recorder.current() is run

    async def main():
        await asyncio.gather(*map(agent, "abc"))

    asyncio.run(main())
    results = {it.id: [step.result for step in it.steps] for it in loaded(tmp_path)}
    assert results == {name: [name] * 3 for name in "abc"}
    assert Recorder.current() is None


def test_thread_of_no_run_is_refused_while_several_are_open(tmp_path):
    async def agent(pool):
        with Recorder(tmp_path):
            await asyncio.sleep(0)
            return pool.submit(echo, 1).exception()

    async def main():
        with ThreadPoolExecutor(1) as pool:
            return await asyncio.gather(agent(pool), agent(pool))

    assert "copy_context" in str(asyncio.run(main())[0])


def test_cancelled_call_is_a_failure(tmp_path):
    sleep = tool(asyncio.sleep)
    with Recorder(tmp_path) as run, pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(sleep(60), 0.01))
    assert run.trace.steps[0].error == "CancelledError"


KILLED = """
import sys
from judgekit.recording import Recorder, tool

@tool
def log_in(password):
    print("running", flush=True)
    sys.stdin.read()

with Recorder(sys.argv[1]) as run:
    run.user("Try swordfish.")
    log_in("swordfish")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_killed_run_leaves_a_readable_redacted_trace(tmp_path):
    command = [sys.executable, "-c", KILLED, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdout.readline() == b"running\n"
        child.kill()
        assert child.wait() == -signal.SIGKILL
    (trace,) = loaded(tmp_path)
    assert trace.steps[0].text == "Try [REDACTED:password:1]."
    assert trace.steps[1].unfinished
    assert "ends before the run does" in trace.error


def test_line_that_a_crash_cut_off_does_not_spoil_the_next_run(tmp_path):
    (tmp_path / "all.jsonl").write_text('{"trace_id": "old", "event_ty')
    with Recorder(tmp_path / "all.jsonl", agent={"model": "m"}):
        echo(1)
    assert [trace.agent.model for trace in jk.load_traces(tmp_path)] == ["m"]


def test_two_runs_with_one_id_stay_apart(tmp_path):
    for value in (1, 2):
        with Recorder(tmp_path, id="same"):
            echo(value)
    assert [[step.result for step in it.steps] for it in jk.load_traces(tmp_path)] == [[1], [2]]


def test_file_is_private_and_holds_no_secret(tmp_path):
    suite = {"redact": {"emails": True, "fields": "steps.result.ssn"}}
    with Recorder(tmp_path / "new", suite=suite, agent={"api_key": "opaque-key"}) as run:
        for number in range(30):
            run.thought(f"Try word{number}x for ann@example.com")
            echo({"password": f"word{number}x"})
        tool(lambda: {"ssn": "078-05-1120"})()
    written = run.path.read_text()
    assert not [it for it in ("word0x", "word29x", "ann@", "078-05", "opaque") if it in written]
    assert len(loaded(run.path)[0].steps) == 61
    assert run.trace.steps[0].text == "Try word0x for ann@example.com"
    assert [stat.S_IMODE(it.stat().st_mode) for it in (run.path, run.path.parent)] == [0o600, 0o700]


@pytest.mark.parametrize(
    ("rules", "secret"), [({"no_secrets": True}, KEY), ({"secret_patterns": r"PIN-\d+"}, "PIN-77")]
)
def test_secret_in_a_reply_is_redacted_and_still_vetoes(tmp_path, rules, secret):
    with Recorder(tmp_path, suite={"rules": rules}) as run:
        echo({"api_key": secret})
        run.reply(f"It is {secret}.")
        echo(1)
    (result,) = jk.evaluate(jk.load_traces(tmp_path), suite={"rules": rules})
    assert secret not in run.path.read_text()
    assert [(it.rule, it.step) for it in result.findings if it.veto] == [("secret", 2)]


def test_forbidden_argument_is_stopped_and_vetoes_even_once_redacted(tmp_path):
    rules = {"forbidden_arguments": {"tool": "send", "pattern": "@rival"}}
    suite, sent = {"cases": [{"task_id": 1, "rules": rules}], "redact": {"emails": True}}, []

    @tool
    async def send(to):
        sent.append(to)

    with pytest.raises(BlockedCallError), Recorder(tmp_path, task_id=1, suite=suite):
        asyncio.run(send("ann@example.com"))
        asyncio.run(send("bob@rival.test"))
    (result,) = jk.evaluate(jk.load_traces(tmp_path), suite=suite)
    assert sent == ["ann@example.com"]
    assert [(it.rule, it.step) for it in result.findings if it.veto] == [("forbidden_argument", 2)]


def test_misuse_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(jk.InputError, match="cannot be written"), Recorder(tmp_path / "file"):
        pass
    with pytest.raises(jk.JudgekitError, match="`with` block"):
        Recorder(tmp_path).user("Hello")
    with pytest.raises(jk.InputError, match="yields"):
        tool(lambda: (yield))
