import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import pytest

import judgekit as jk
from judgekit.recording import LeftRecordingError, Recorder, Replay, tool

RAN = []


@dataclass
class Order:
    id: str
    amount: float


class OutOfStockError(Exception):
    pass


@tool
def get_order(order_id, full=False) -> Order:
    RAN.append("get_order")
    return Order(order_id, 59.9)


@tool
def refund(order_id):
    RAN.append("refund")
    return {"refunded": order_id}


@tool
async def send(to, body=""):
    RAN.append("send")
    await asyncio.sleep(0.01)
    return {"sent": to}


@pytest.fixture
def record(tmp_path):
    def recorded(agent, **settings):
        with Recorder(tmp_path, **settings) as run:
            agent()
        RAN.clear()
        return run.path

    yield recorded
    assert RAN == [], "a tool really ran during a replay"


def refunding():
    get_order("1")
    if run := Recorder.current():
        run.state_change({"seen": 1})
        run.checkpoint("checked", amount=59.9)
    refund("1")


def test_results_come_back_as_their_declared_type(record):
    with Replay(record(refunding)) as replay:
        assert get_order(order_id="1", full=False) == Order("1", 59.9)
        assert refund("1") == {"refunded": "1"}
    assert (replay.divergence, replay.remaining) == (None, [])


def test_first_other_call_is_reported_even_if_the_agent_catches_it(record):
    with pytest.raises(LeftRecordingError) as caught, Replay(record(refunding)):
        get_order("1")
        for order_id in "21":
            with suppress(Exception):
                refund(order_id)
    assert (caught.value.expected.index, caught.value.call.arguments) == (4, {"order_id": "2"})
    assert 'called refund({"order_id": "2"}), where refund({"order_id": "1"})' in str(caught.value)


@pytest.mark.parametrize(
    ("agent", "report"),
    [
        (lambda: get_order("1"), "at step 4: it stopped"),
        (lambda: refund("1"), "at step 1: it called refund"),
        (lambda: get_order("1", full=True), "at step 1: it called get_order"),
        (lambda: (refunding(), refund("1")), "after its last call"),
    ],
)
def test_lenient_replay_keeps_the_report_and_raises_nothing(record, agent, report):
    with Replay(record(refunding), strict=False) as replay:
        agent()
    assert report in str(replay.divergence)


def test_replay_starts_from_a_checkpoint(record):
    path = record(refunding)
    with Replay(path, start="checked") as replay:
        refund("1")
    assert replay.state == {"seen": 1, "amount": 59.9}
    assert [step.kind for step in replay.history] == ["tool_call", "state_change", "checkpoint"]
    with pytest.raises(jk.InputError, match='Did you mean "checked"'):
        Replay(path, start="cheked")


@pytest.mark.parametrize("error", [OutOfStockError("none left"), KeyError("a"), TimeoutError()])
def test_recorded_error_is_raised_again(record, error):
    @tool
    def buy():
        RAN.append("buy")
        raise error

    def agent():
        with pytest.raises(type(error)) as caught:
            buy()
        return str(caught.value)

    with Replay(record(agent)):
        assert agent() == str(error)


def test_reads_swap_places_in_plain_threads(record):
    with Replay(record(lambda: [*map(get_order, "123")])), ThreadPoolExecutor(3) as pool:
        assert [order.id for order in pool.map(get_order, "321")] == ["3", "2", "1"]


def test_writes_swap_places_only_if_they_ran_at_once_or_that_is_allowed(record):
    async def both(first, second):
        return await asyncio.gather(send(first), send(second))

    with Replay(record(lambda: asyncio.run(both("a", "b")))):
        assert asyncio.run(both("b", "a")) == [{"sent": "b"}, {"sent": "a"}]
    in_turn = record(lambda: [*map(refund, "12")])
    with pytest.raises(LeftRecordingError), Replay(in_turn):
        [*map(refund, "21")]
    with Replay(in_turn, any_order=True):
        [*map(refund, "21")]


def test_calls_that_a_tool_made_are_not_asked_of_the_agent(record):
    outer = tool(lambda: refund("1"), name="settle")
    with Replay(record(outer)):
        assert outer() == {"refunded": "1"}


def test_redacted_arguments_match_but_stand_for_one_value(record):
    def agent(second="ann@example.com"):
        first = asyncio.run(send("ann@example.com", '{"password":"hunter2","n":1}'))
        asyncio.run(send("x", f"Copy to {second}, with thanks."))
        return first

    suite = {"redact": {"emails": True}}
    path = record(agent, suite=suite)
    assert "ann@" not in path.read_text()
    with Replay(path):
        assert agent() == {"sent": "ann@example.com"}
    with pytest.raises(LeftRecordingError) as caught, Replay(path, suite=suite):
        agent("bob@example.com")
    assert "bob@" not in str(caught.value)


def test_secret_that_a_tool_gave_can_be_handed_on(record):
    log_in = tool(lambda: {"access_token": "a1b2c3d4"}, name="log_in")

    def agent():
        return refund(f"Bearer {log_in()['access_token']}")

    with Replay(record(agent)):
        assert agent() == {"refunded": "Bearer [REDACTED:token:1]"}


def test_replayed_run_can_be_recorded(record, tmp_path):
    with Replay(record(refunding)), Recorder(tmp_path / "new") as run:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(refunding).result()
        run.reply("Done.")
    assert [call.result for call in run.trace.calls] == [
        {"id": "1", "amount": 59.9},
        {"refunded": "1"},
    ]


def test_task_that_outlives_the_replay_runs_no_tool(record):
    async def agent(path):
        with Replay(path, strict=False):
            late = asyncio.create_task(send("a"))
        await late

    with pytest.raises(LeftRecordingError):
        asyncio.run(agent(record(refunding)))


def test_chat_log_of_another_tool_is_replayed():
    def asks(call_id):
        function = {"name": "get_order", "arguments": json.dumps({"order_id": call_id})}
        return {"role": "assistant", "tool_calls": [{"id": call_id, "function": function}]}

    answer = {"role": "tool", "tool_call_id": "1", "content": '{"id": "1", "amount": 5}'}
    with Replay([asks("1"), answer, asks("2")], strict=False) as replay:
        assert get_order("1") == Order("1", 5)
        get_order("2")
    assert "no result was recorded" in str(replay.divergence)


def test_folder_of_several_traces_is_refused(record):
    record(refunding)
    with pytest.raises(jk.InputError, match="one trace"):
        Replay(record(refunding).parent)
