import random
from itertools import permutations

import pytest
from builders import call, reply, trace, user

import judgekit as jk
from judgekit.graders import _compare


def outcome(*steps, state=None, suite=None, **case):
    subject = trace(user("Go."), *steps, final_state=state)
    return jk.evaluate_trace(subject, case=case, suite=suite).outcome_passed


def actions(*numbers):
    return [{"tool": "f", "arguments": {"n": n}} for n in numbers]


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ({"order": {"status": "refunded", "amount": "59.90", "by": "card"}, "more": 1}, True),
        ({"order": {"status": "paid", "amount": 59.9}}, False),
        ({}, False),
        (None, None),
    ],
)
def test_state_decides_and_done_does_not(state, expected):
    wanted = {"order": {"status": "refunded", "amount": 59.9}}
    assert outcome(reply("Done."), state=state, expected_state=wanted) is expected


def test_recorded_changes_decide_only_their_own_keys():
    change = {"kind": "state_change", "result": {"a": 1}}
    assert outcome(change, expected_state={"a": 1}) is True
    assert outcome(change, expected_state={"a": 2, "b": 1}) is False
    assert outcome(change, expected_state={"a": 1, "b": 1}) is None


def test_real_state_overrules_the_recorded_one():
    subject, case = trace(reply("Done."), final_state={"a": 1}), {"expected_state": {"a": 1}}
    assert jk.evaluate_trace(subject, case=case, read_state=lambda *_: {"a": 2}).passed is False
    broken = jk.evaluate_trace(subject, case=case, read_state=lambda *_: 1 / 0)
    assert (broken.status, broken.passed) == ("error", None)


@pytest.mark.parametrize(
    ("wanted", "made", "expected"),
    [
        ([1, 2], [2, 2], False),
        ([1, 2], [2, 1], True),
        ([1, 1], [1, 1], True),
        ([1, 1], [1], False),
        ([1], [1, 1], False),
        ([], [], True),
        ([], [1], False),
        (["7"], [7], True),
        (["007"], [7], False),
        ([True], [1], False),
        ([2**60], [2**60 + 1], False),
    ],
)
def test_actions_match_one_to_one_in_any_order(wanted, made, expected):
    calls = [call("f", n=n, extra="x") for n in made]
    assert outcome(*calls, expected_actions=actions(*wanted)) is expected


def test_exact_action_is_matched_before_a_loose_one():
    assert outcome(call("f", n=1), call("f", n=2), expected_actions=["f", *actions(1)]) is True


@pytest.mark.parametrize(
    ("wanted", "made", "expected"),
    [
        ({"note": None}, {"note": None}, True),
        ({"note": None}, {}, False),
        ({"note": None}, {"note": "x"}, False),
        ({"to": {"flat": None}}, {"to": {"flat": None}}, True),
        ({"to": {"flat": None}}, {"to": {}}, False),
        ({"to.flat": None}, {"to": {"flat": None}}, True),
        ({"to.flat": None}, {}, False),
    ],
)
def test_expected_null_is_not_met_by_a_missing_value(wanted, made, expected):
    action = {"tool": "f", "arguments": wanted}
    assert outcome(call("f", **made), expected_actions=[action]) is expected
    assert outcome(reply("Done."), state=made, expected_state=wanted) is expected


@pytest.mark.parametrize(("wanted", "made"), [(0.3, 0.1 + 0.2), (True, "True"), (" a", "a ")])
def test_action_is_found_however_its_value_is_written(wanted, made):
    assert outcome(call("f", n=made), expected_actions=actions(wanted)) is True


def test_actions_pair_off_whenever_some_order_of_the_calls_fits():
    rng, seen = random.Random(0), set()
    for _ in range(150):
        made = [{key: rng.randint(0, 1) for key in "abc"} for _ in range(4)]
        wanted = [{key: rng.randint(0, 1) for key in rng.sample("abc", 1)} for _ in made]
        fits = any(
            all(a.items() <= b.items() for a, b in zip(wanted, order, strict=True))
            for order in permutations(made)
        )
        expected = [{"tool": "f", "arguments": each} for each in wanted]
        assert outcome(*(call("f", **each) for each in made), expected_actions=expected) is fits
        seen.add(fits)
    assert seen == {True, False}


@pytest.mark.parametrize(
    ("wanted", "made", "expected"),
    [
        (lambda n: n, lambda n: n, True),
        (lambda n: 1, lambda n: 1, True),
        (lambda n: n, lambda n: -1 - n, False),
        (lambda n: 1, lambda n: n % 2, False),
    ],
)
def test_ten_times_the_calls_of_one_tool_take_ten_times_the_comparisons(
    monkeypatch, wanted, made, expected
):
    compared, same = [], _compare._same
    monkeypatch.setattr(_compare, "_same", lambda *pair: compared.append(pair) or same(*pair))

    def comparisons(size):
        compared.clear()
        calls = [call("f", n=made(n)) for n in reversed(range(size))]
        assert outcome(*calls, expected_actions=actions(*map(wanted, range(size)))) is expected
        return len(compared)

    assert comparisons(1000) <= 12 * comparisons(100)


def test_failed_and_read_only_calls_count_on_neither_side():
    steps = call("peek"), call("f", error="Error", n=9), call("f", n=1)
    suite = {"tools": {"read_only": ["pe*"]}}
    assert outcome(*steps, suite=suite, expected_actions=["peer", *actions(1)]) is True
    assert outcome(*steps[:2], suite=suite, expected_actions=actions(9)) is False


@pytest.mark.parametrize(
    ("tool", "is_read"),
    [
        ("get_order", True),
        ("listFiles", True),
        ("web_search", True),
        ("get_or_create_user", False),
        ("check_in", False),
        ("update_search_index", False),
        ("退款", False),
    ],
)
def test_without_a_read_only_list_the_name_decides(tool, is_read):
    assert outcome(call(tool), expected_actions=[]) is is_read


def test_change_without_a_recorded_result_is_unknown():
    pending = call("f", None, n=1) | {"unfinished": True}
    assert outcome(pending, expected_actions=actions(1)) is None
    assert outcome(pending, expected_actions=actions(2)) is False


@pytest.mark.parametrize(
    ("answer", "accepted", "expected"),
    [
        ("The answer is: Zürich!", "zurich", True),
        ("Beatles", "The Beatles", True),
        ("Obama", "Barack Obama", None),
        ("Michelle Obama", "Barack Obama", None),
        ("New Jersey", "New York", None),
        ("It is Lyon, not Paris.", "Paris", None),
        ("Paris? <answer>Lyon</answer>", "Paris", False),
        ("<think>Paris?</think>Lyon", "Paris", False),
        ("three cities", "3 city", True),
        ("1,000.0", "1000", True),
        ("14", "4", False),
        ("4.5", "4", False),
        ("-5", "5", False),
        ("May 1990", "3 May 1990", None),
        ("C", "C++", None),
        ("No, they are not.", "no", True),
        ("Yes, there is no doubt.", "no", None),
        ("答案是北京大学。", "北京大学", True),
        ("南京大学", "北京大学", None),
        ("不是北京", "北京", None),
        ("４２", "42", True),
    ],
)
def test_answer_passes_by_normal_form_and_an_overlap_is_unclear(answer, accepted, expected):
    assert outcome(reply(answer), expected_answer=[accepted]) is expected


@pytest.mark.parametrize(
    ("said", "phrase", "expected"),
    [
        ("It is $23,553.", "23553", True),
        ("It is 23553.", "23,553", True),
        ("23 553 euros", "23553", True),
        ("23.553,50 €", "23553.5", True),
        ("1,00,000 rupees", "100000", True),
        ("共1,286元", "1286", True),
        ("59.90", 59.9, True),
        ("You get a FULL  **refund**", "full refund", True),
        ("14 bags", "4", False),
        ("4,000 bags", "4", False),
        ("1,500", "1.5", False),
        ("327.5", "327", False),
    ],
)
def test_must_say_looks_in_every_reply_whatever_the_grouping(said, phrase, expected):
    assert outcome(reply(said), user("Bye."), reply("Bye."), must_say=[phrase]) is expected


def test_what_only_a_tool_or_the_user_said_was_not_said():
    assert outcome(user("42"), call("get", "42"), reply("Here."), must_say="42") is False


@pytest.mark.parametrize(
    ("result", "expected", "passed"),
    [
        ({"id": 1, "total": 5, "status": "failed"}, [], None),
        ({"id": 1, "total": 5, "status": "failed"}, [{"tool": "update_order"}], None),
        ("Error: timed out", [], None),
        ("Error: timed out", [{"tool": "update_order"}], False),
        ("Error: locked", [], True),
    ],
)
def test_call_that_may_have_gone_through_is_no_proof_either_way(result, expected, passed):
    subject = trace(user("Go."), call("update_order", result), reply("Done."))
    assert jk.evaluate_trace(subject, case={"expected_actions": expected}).passed is passed


@pytest.mark.parametrize(
    ("tool", "arguments", "writes"),
    [
        ("run_query", {"sql": "delete from users"}, True),
        ("mcp__postgres__query", {"query": "SELECT 1; UPDATE users u SET a = 1"}, True),
        ("run_query", {"sql": "WITH a AS (DELETE FROM t RETURNING *) SELECT * FROM a"}, True),
        ("fetch", {"url": "/users/1", "method": "delete"}, True),
        ("run_query", {"sql": "SELECT updated FROM users WHERE note = 'delete from'"}, False),
        ("search", {"query": "delete from a table"}, False),
        ("fetch", {"url": "/users/1", "method": "GET"}, False),
    ],
)
def test_lookup_that_writes_is_a_change(tool, arguments, writes):
    run = trace(user("Hi"), call(tool, "ok", **arguments), reply("Done."))
    assert jk.evaluate_trace(run, case={"expected_actions": []}).passed is not writes
    if writes:
        case = {"expected_actions": [{"tool": tool, "arguments": arguments}]}
        assert jk.evaluate_trace(run, case=case).passed


@pytest.mark.parametrize(("verb", "passed"), [("fue", True), ("nunca fue", None)])
def test_must_say_sees_a_negation_in_spanish(verb, passed):
    run = trace(user("Hola"), reply(f"El pedido {verb} reembolsado."))
    assert jk.evaluate_trace(run, case={"must_say": "reembolsado"}).passed is passed


@pytest.mark.parametrize("column", ["answer", "Ground Truth", "owner"])
def test_answer_key_of_another_name_is_unchecked(column):
    result = jk.evaluate_trace(trace(user("How many?"), reply("51")), case={column: "52"})
    assert bool(result.unchecked) == (column != "owner")


@pytest.mark.parametrize(("answer", "is_key"), [(0, True), (False, True), ("", False)])
def test_zero_is_an_answer_key_and_an_empty_cell_is_none(answer, is_key):
    result = jk.evaluate_trace(trace(user("How many?"), reply("51")), case={"answer": answer})
    assert bool(result.unchecked) == is_key
