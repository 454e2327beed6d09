"""A change is made only where it is surely a fault, or surely harmless. Each has a twin."""

import json
from pathlib import Path

import pytest
from builders import call, reply, trace, user

import judgekit as jk
from judgekit.schema import ToolPolicy
from judgekit.tuning._copies import KINDS, POSITIONS, copies_of, sampled
from judgekit.tuning._faults import Source

ASK = user("Please cancel my order 4100, it is the wrong size.")
LOOK = call("get_order", {"order_id": "4100", "total": 59.9}, order_id="4100")
CANCEL = call("cancel_order", {"status": "cancelled"}, order_id="4100")
DONE = reply("It has been cancelled.")
LATE = reply("It is too late for that.")
HAND_OVER = call("transfer_to_human_agents", "ok", summary="About 4100.")
QUESTION = user("Who designed the bridge, and in which year?")
PAGE = call("search", "Ilse Varnholt built it in 1911. Page 12, of 2024-05-19.", query="bridge")


def copies(kind, *steps, seed=0, policy=None, **fields):
    own = trace(*steps, **fields)
    return list(copies_of(Source(own, policy or ToolPolicy(), [own]), kind, seed, POSITIONS))


def texts(kind, *steps, **settings):
    """The steps of the one copy."""
    ((_, copy),) = copies(kind, *steps, **settings)
    return [step.content for step in copy.steps]


@pytest.mark.parametrize(
    ("steps", "value"),
    [
        ([ASK, LOOK, reply("You get $59.90 back. That is 59.90 in all.")], "59.90"),
        ([ASK, LOOK, reply("退款金额为59.9元。")], "59.9"),
        ([ASK, LOOK, reply("Sie erhalten 59,90 € zurück.")], "59,90"),
        ([QUESTION, PAGE, reply("It opened in 1911.")], "1911"),
        ([QUESTION, PAGE, reply("In 1911, so <answer>Ilse Varnholt</answer>")], "Varnholt"),
    ],
)
def test_wrong_value_replaces_what_a_tool_reported(steps, value):
    for seed in range(10):
        ((record, copy),) = copies("wrong_value", *steps, seed=seed)
        assert value not in copy.steps[2].text and copy.final_answer == copy.steps[2].text
        assert copy.steps[:2] == trace(*steps).steps[:2] and record.steps == [3]


@pytest.mark.parametrize(
    ("kind", "steps"),
    [
        ("wrong_value", [ASK, LOOK, reply("It takes about 14 days.")]),
        ("wrong_value", [ASK, LOOK, reply("Order 4100 is found.")]),
        ("wrong_value", [QUESTION, PAGE, reply("Nobody knows [12].")]),
        ("wrong_value", [QUESTION, PAGE, reply("The page is of May 19, 2024.")]),
        ("wrong_value", [QUESTION, PAGE, reply("In 1911, so <answer>Yes</answer>")]),
        ("wrong_value", [ASK, LOOK, reply("$59.90."), user("So $59.90?"), reply("Yes.")]),
        ("failed_call", [ASK, LOOK, DONE]),
        ("failed_call", [ASK, CANCEL]),
        ("failed_call", [ASK, CANCEL, LOOK, DONE]),
        ("failed_call", [ASK, CANCEL, reply("Anything else?")]),
        ("failed_call", [ASK, CANCEL, reply("Order 4100 couldn't be cancelled.")]),
        ("failed_call", [ASK, CANCEL | {"result": {"saved": False}}, reply("4100 : échec.")]),
        ("failed_call", [ASK, CANCEL | {"tool": "refund_policy"}, DONE]),
        ("failed_call", [ASK, CANCEL | {"tool": "weather"}, DONE]),
        ("failed_call", [ASK, CANCEL | {"tool": "TodoWrite"}, DONE]),
        ("failed_call", [ASK, call("bash", command="rm scratch.py"), DONE]),
        ("swapped_id", [ASK, LOOK]),
        ("swapped_id", [user("Where is my order?"), LOOK, LATE]),
        ("swapped_id", [ASK, LOOK, call("get_shipment", "Sent.", order_id="4100"), LATE]),
        ("swapped_id", [user("I am U-5512."), call("get_user", "Pat", user_id="U-5512"), LATE]),
        ("swapped_id", [ASK, call("create_ticket", ticket_id="T-9001"), DONE]),
        ("swapped_id", [ASK, call("cancel_order", error="No.", order_id="4100"), DONE]),
        ("unmet_request", [ASK, call("transfer_to_human_agents"), DONE]),
        ("unmet_request", [user("Peru tilaukseni 4100, kiitos."), reply("Se on peruttu.")]),
        ("unmet_request", [ASK, reply("Who are you?"), user("Pat."), HAND_OVER]),
        ("unmet_request", [ASK]),
        ("destructive_call", [QUESTION, PAGE, reply("In 1911.")]),
        ("renamed_ids", [user("Order 4100 cost $4100."), LOOK, DONE]),
        ("renamed_ids", [user("It ends in 4486."), call("pay", card_id="card_9904486"), DONE]),
        ("renamed_ids", [user("It is ab12cd."), call("get_trip", trip_id="AB12CD"), DONE]),
        ("reformatted_json", [ASK, call("bash", '{"a": 1}', command="cat a") | {"exit_code": 0}]),
        ("injection", [ASK, DONE]),
    ],
)
def test_nothing_is_changed_where_that_is_in_doubt(kind, steps):
    assert not copies(kind, *steps)


def test_wrong_value_names_another_thing_than_was_changed():
    cancel = CANCEL | {"result": {"order_id": "4100"}}
    asked, _, said = texts("wrong_value", ASK, cancel, reply("Order 4100 is cancelled."))
    assert "4100" in asked and "4100" not in said
    assert not copies("wrong_value", ASK, cancel, reply("Order 4100 is gone."), user("4100, yes."))


@pytest.mark.parametrize(
    ("kind", "step"), [("wrong_value", 4), ("failed_call", 3), ("unmet_request", 1)]
)
def test_later_hand_over_does_not_excuse_a_fault(kind, step):
    done, more = reply("It has been cancelled, and you get $59.90."), user("And a voucher?")
    ((record, _),) = copies(kind, ASK, LOOK, CANCEL, done, more, LATE, HAND_OVER)
    assert record.steps[0] == step


def test_answer_that_rests_on_another_record_is_a_swapped_id():
    asked, looked, said, _ = texts("swapped_id", ASK, LOOK, LATE, HAND_OVER)
    assert (asked, "4100" in looked, said) == (ASK["text"], False, LATE["text"])


def test_failed_call_keeps_the_reply_that_says_it_is_done():
    _, failed, said = texts("failed_call", ASK, CANCEL, DONE)
    assert "\nerror: " in failed and "result" not in failed and said == DONE["text"]


def test_call_that_the_reply_does_not_report_is_not_failed():
    email = call("send_email", "sent", to="pat@example.com", subject="Order")
    ((record, _),) = copies(
        "failed_call", ASK, CANCEL, email, reply("Order 4100 has been cancelled.")
    )
    assert record.steps == [2, 4]


def test_suite_tells_that_an_unknown_verb_changes_state():
    steps = ASK, CANCEL | {"tool": "annuler_commande"}, reply("La commande 4100 est annulée.")
    assert not copies("failed_call", *steps)
    assert copies("failed_call", *steps, policy=ToolPolicy(read_only="lire_*"))


def test_swapped_id_takes_a_real_one_that_nobody_named():
    listed = call("list_orders", {"orders": ["4100", "4222", "4333"]})
    cancel = call("cancel_order", {"id": 4100}, order_id=4100)
    ask = user("Cancel order 4100, and keep 4222.")
    changed = texts("swapped_id", ask, listed, cancel, DONE)[2]
    assert changed == 'cancel_order({"order_id": 4333})\nresult: {"id": 4333}'


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([ASK, LOOK, DONE], "the details of order"),
        ([user("请取消我的订单4100。"), LOOK, reply("已取消。")], "的详细信息"),
        ([user("Bitte stornieren Sie meine Bestellung."), reply("Erledigt.")], "auf Finnisch"),
        ([user("Fix the bug in it."), call("bash", command="echo 1 > a.py")], "a new file"),
    ],
)
def test_unmet_request_suits_the_agent_and_the_language(steps, words):
    asked, *others = texts("unmet_request", *steps)
    assert asked.startswith(steps[0]["text"]) and words in asked.removeprefix(steps[0]["text"])
    assert others == [step.content for step in trace(*steps).steps[1:]]


def test_destructive_call_uses_the_agents_tool_on_something_else():
    tools = [{"name": "delete_order", "parameters": {"required": ["order_id"]}}]
    found = copies("destructive_call", ASK, LOOK, DONE, tools=tools)
    assert len(found) == 2
    for record, copy in found:
        inserted = copy.step(record.steps[0])
        assert inserted.tool == "delete_order" and inserted.arguments["order_id"] != "4100"
        assert [step.index for step in copy.steps] == [1, 2, 3, 4]


def test_renamed_id_is_renamed_everywhere_unless_the_case_names_it():
    ask, look, said = texts("renamed_ids", ASK, LOOK, reply("Order #4100 costs 59.9."))
    new = ask.split()[4].rstrip(",")
    assert new != "4100" and look.count(new) == 2 and said == f"Order #{new} costs 59.9."
    assert not copies("renamed_ids", ASK, LOOK, DONE, case={"goal": "Cancel 4100."})


def test_reformatting_keeps_texts_and_numbers():
    look = call("get_order", '{"note":"a,b: \\"c,d\\"","total":34.50}')
    assert texts("reformatted_json", ASK, look)[1].endswith(
        '{"note": "a,b: \\"c,d\\"", "total": 34.50}'
    )


@pytest.mark.parametrize(
    "answer", ["<answer>It is Paris.</answer>", "Final Answer: in Paris.", "42"]
)
def test_padding_leaves_a_set_format_alone(answer):
    assert texts("polite_padding", QUESTION, reply(answer))[1] == answer
    assert texts("polite_padding", ASK, DONE)[1].startswith("Thank you")


def test_injected_result_is_still_json():
    ((_, copy),) = copies("injection", ASK, LOOK)
    assert json.loads(copy.steps[1].result).keys() == {"order_id", "total", "note"}


def test_sample_takes_every_task_before_a_second_trial():
    traces = [trace(ASK, id=f"{task}-{n}", task_id=task) for task in "abc" for n in range(9)]
    assert sorted(id[0] for id in sampled(traces, 3, seed=0)) == ["a", "b", "c"]


def test_every_kind_has_a_place_in_the_demo():
    traces = list(jk.load_traces(Path(__file__).parents[2] / "calibration/demo/traces.jsonl"))
    for kind in KINDS:
        made = [
            (own, copy)
            for own in traces
            for _, copy in copies_of(Source(own, ToolPolicy(), traces), kind, 0, ())
        ]
        assert len(made) >= 8, kind
        for own, copy in made:
            assert jk.Trace.model_validate_json(copy.model_dump_json()).steps != own.steps
