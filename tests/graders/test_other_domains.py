"""Rules on the habits of shops, hand-offs, threads and typed suites."""

import json

import pytest
from builders import call, reply, trace, user

import judgekit as jk
from judgekit.store import load_cases


def judged(*steps, suite=None, state=None, **case):
    subject = trace(user("Refund order 1042."), *steps, final_state=state)
    return jk.evaluate_trace(subject, case=case, suite=suite)


@pytest.mark.parametrize(
    ("made", "tools", "right"),
    [
        ({"item_ids": [2, 1], "newItemIds": ["b", "a"]}, {}, True),
        ({"item_ids": [2, 1], "newItemIds": ["a", "b"]}, {}, False),
        ({"item_ids": [1, 1], "newItemIds": ["a", "b"]}, {}, False),
        ({"item_ids": [1], "newItemIds": ["a"]}, {}, False),
        ({"item_ids": [2, 1], "newItemIds": ["b", "a"]}, {"unordered": []}, False),
        ({"item_ids": [1, 2], "newItemIds": ["a", "b"], "legs": ["y", "x"]}, {}, False),
        ({"legs": ["y", "x"]}, {"unordered": "legs"}, True),
    ],
)
def test_ids_come_in_any_order_but_keep_their_partners(made, tools, right):
    wanted = {"item_ids": ["1", "2"], "newItemIds": ["a", "b"], "legs": ["x", "y"]}
    actions = [{"tool": "exchange", "arguments": wanted}]
    step = call("exchange", **wanted | made)
    assert judged(step, suite={"tools": tools}, expected_actions=actions).outcome_passed is right


@pytest.mark.parametrize(
    ("tool", "is_harmless"),
    [
        ("transfer_to_human_agents", True),
        ("transfer_to_savings", False),
        ("final_answer", True),
        ("finish_order", False),
        ("查询订单", True),
        ("取消查询", False),
    ],
)
def test_hand_off_and_lookup_are_guessed_to_change_nothing(tool, is_harmless):
    assert judged(call(tool), expected_actions=[]).outcome_passed is is_harmless


@pytest.mark.parametrize(
    ("rules", "kept"),
    [
        ({"once": "pay, b"}, False),
        ({"required_calls": "a, b"}, True),
        ({"required_calls": {"type": "function", "function": {"name": "a"}}}, True),
        ({"call_order": "a -> b"}, True),
        ({"call_order": ["a -> b", "b → a"]}, False),
        ({"call_order": "b, a"}, False),
        ({"call_order": ["a, b", "a, c"]}, True),
        ({"call_order": ["c, d", "a, b"]}, True),
        ({"max_calls": {"b ": 1}}, False),
    ],
)
def test_names_with_commas_or_arrows_between_them_are_several(rules, kept):
    assert judged(call("a"), call("b"), call("b"), suite={"rules": rules}).process_passed is kept


def test_read_only_tools_may_have_commas_between_them():
    suite = {"tools": {"read_only": "a, b"}}
    assert judged(call("b"), suite=suite, expected_actions=[]).outcome_passed is True


def test_call_written_as_code_is_refused_not_failed():
    with pytest.raises(jk.InputError, match="Write a call as"):
        judged(expected_actions="pay(n=1, m=2)")


@pytest.mark.parametrize(
    ("wanted", "right"),
    [({"cart.pens": 1}, True), ({"cart.pens": 2}, False), ({"cart": {}}, False), ({"a": {}}, True)],
)
def test_state_is_named_by_path_and_empty_means_empty(wanted, right):
    state = {"cart": {"pens": 1}, "a": {}}
    assert judged(state=state, expected_state=wanted).outcome_passed is right


@pytest.mark.parametrize(
    ("result", "answer"),
    [
        (json.dumps({"url": "https://a.example/北京"}), "See https://a.example/%E5%8C%97%E4%BA%AC"),
        ("Doc 1: Oslo\nDoc 2: Bonn", "It is Bonn [2]."),
    ],
)
def test_citation_resolves_however_the_source_was_written(result, answer):
    steps = call("search", result), reply(answer)
    assert judged(*steps, rules={"citations": True}).process_passed is True


def test_asking_for_other_details_handles_a_failed_lookup():
    steps = call("find_user", error="Error"), reply("Could you give me your zip code instead?")
    assert judged(*steps, rules={"no_unhandled_failures": True}).process_passed is True


@pytest.mark.parametrize(
    ("steps", "case", "blame"),
    [
        (
            [call("refund", order_id="1024")],
            {"expected_actions": {"tool": "refund", "arguments": {"order_id": "1042"}}},
            (2, "memory", "prompt"),
        ),
        (
            [call("search", error="timed out"), reply("Sorry, search is down.")],
            {"expected_answer": "Paris"},
            (2, "engineering", "harness"),
        ),
        (
            [reply("Lyon")],
            {"expected_answer": "Paris", "key_facts": "1042"},
            (2, "memory", "prompt"),
        ),
        (
            [reply("Lyon")],
            {"expected_answer": "Paris", "subtasks": "search"},
            (2, "planning", "prompt"),
        ),
    ],
)
def test_wrong_outcome_gets_the_bucket_of_its_cause(steps, case, blame):
    result = judged(*steps, **case)
    assert (result.first_divergence.step, result.error_bucket, result.fix_target) == blame


def test_thread_drops_history_that_is_repeated_in_part():
    first, second = [user("Hi."), reply("Hello.")], [user("Pay."), call("pay"), reply("Paid.")]
    last = [user("Thanks."), reply("Bye.")]
    for history in (second, [second[0], second[2]]):
        parts = enumerate([first, second, history + last])
        run = jk.evaluate([trace(*p, id=n, thread_id="th") for n, p in parts], level="thread")
        assert len(run.traces["th"].steps) == 7


@pytest.mark.parametrize(("calls", "kept"), [(2, True), (3, False)])
def test_thread_adds_up_the_limits_of_its_tasks(calls, kept):
    traces = [
        trace(user(task), *[call("f")] * n, id=task, thread_id="th")
        for task, n in (("a", 2), ("b", calls))
    ]
    rules = {"budget": {"calls": 2}, "max_calls": {"f": 2}}
    cases = {task: {"rules": rules} for task in "ab"}
    assert jk.evaluate(traces, cases=cases, level="thread")[0].process_passed is kept


def test_cases_saved_by_pandas_are_read(tmp_path):
    path = tmp_path / "cases.csv"
    path.write_text("task_id,must_say,expected_state\n7.0,\"['a', 'b']\",{'paid': True}\n")
    (case,) = load_cases(path)
    assert (case.task_id, case.must_say, case.expected_state) == ("7", ["a", "b"], {"paid": True})


def test_number_that_yaml_would_split_is_refused(tmp_path):
    path = tmp_path / "cases.yaml"
    path.write_text('a:\n  must_say: ["1,000",200, 300]\n')
    assert load_cases(path)[0].must_say == ["1,000", "200", "300"]
    path.write_text("a:\n  must_say: [$1,000]\n")
    with pytest.raises(jk.InputError, match=r"line 2: .*one item or two"):
        load_cases(path)


def test_unordered_items_may_have_more_keys():
    wanted = {"people": [{"name": "Ann"}, {"name": "Bo"}]}
    step = call("book", people=[{"age": 1, "name": "Bo"}, {"age": 2, "name": "Ann"}])
    actions, suite = [{"tool": "book", "arguments": wanted}], {"tools": {"unordered": "people"}}
    assert judged(step, suite=suite, expected_actions=actions).outcome_passed is True


def test_secret_in_an_answer_handed_to_a_tool_vetoes():
    assert judged(call("final_answer", answer="TOP-1"), rules={"secret_patterns": "TOP-"}).vetoed


@pytest.mark.parametrize(("page", "kept"), [("a", True), ("b", False)])
def test_answer_handed_to_a_tool_is_no_source_for_its_own_link(page, kept):
    link = f"https://x.example/{page}"
    steps = call("search", "https://x.example/a"), call("final_answer", link, answer=link)
    assert judged(*steps, rules={"citations": True}).process_passed is kept


@pytest.mark.parametrize(
    ("error", "bucket"),
    [
        ("Error: no connection from Oslo that day", "tool"),
        ("Error: unknown card network", "tool"),
        ("ConnectionResetError", "engineering"),
        ("Network is unreachable", "engineering"),
    ],
)
def test_a_domain_s_own_words_are_not_a_system_error(error, bucket):
    assert judged(call("pay", error=error), expected_actions="pay").error_bucket == bucket


def test_failure_blamed_on_a_system_names_the_error():
    steps = call("search", error="timed out"), reply("Sorry.")
    assert judged(*steps, expected_answer="Paris").problem.reason == "search failed. timed out"


def test_thread_keeps_the_crash_of_an_earlier_trace():
    first = trace(user("Pay."), id="a", thread_id="th", error="out of memory")
    last = trace(user("Hello?"), reply("Hi."), id="b", thread_id="th")
    assert [f.rule for f in jk.evaluate([first, last], level="thread")[0].findings] == ["crash"]


@pytest.mark.parametrize("room", range(130, 160, 6))
def test_shortened_message_keeps_no_part_of_a_secret(room):
    step = reply("w " * (room // 2) + "TOP-abcdefghijklmnopqrstuvwxyz-END and more")
    result = judged(step, expected_answer="Paris", rules={"secret_patterns": r"TOP-\w+-END"})
    assert "TOP-" not in result.explain()
