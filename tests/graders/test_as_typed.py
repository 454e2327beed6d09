"""Answers, rules and cases in the forms in which people and agents really write them."""

import json

import pytest

import judgekit as jk


def calls(*made):
    """One message that makes these calls, each a (tool, arguments, result), and their results."""
    asked = [
        {"id": str(n), "function": {"name": tool, "arguments": json.dumps(arguments)}}
        for n, (tool, arguments, _) in enumerate(made)
    ]
    results = [
        {"role": "tool", "tool_call_id": str(n), "content": call[2]} for n, call in enumerate(made)
    ]
    return [{"role": "assistant", "tool_calls": asked}, *results]


def judged(reply="Done.", steps=(), case=None, **rules):
    messages = [{"role": "user", "content": "Hi"}, *steps, {"role": "assistant", "content": reply}]
    return jk.evaluate_trace(messages, case=case, suite={"rules": rules})


@pytest.mark.parametrize(
    ("reply", "accepted", "right"),
    [
        ("2024-05-01", "2024-01-05", False),
        ("It is on 2024/01/05.", "2024-01-05", True),
        ("1/2", "2/1", False),
        ("5", "5 million", False),
        ("-5", "5", False),
        ("温度是-5度", "5", None),
        ("是 -5 度", "-5度", True),
        ("\N{MINUS SIGN}5", "-5", True),
        (".5", "5", False),
        ("It is .5", "0.5", True),
        (r"From 7 we get \boxed{\frac{1}{2}}", "7", False),
        ("The answer is A.", "A", True),
        ("A good choice is B.", "A", None),
        ("The answer is no, they differ.", "no", True),
        ("No idea.", "no", False),
        ("不知道", "否", False),
        ("不在北京", "北京", None),
        ("서울입니다", "서울", True),
        ("दिल", "दाल", False),
        ("Yes.", True, True),
    ],
)
def test_answer_is_matched_by_what_it_means(reply, accepted, right):
    assert judged(reply, case={"expected_answer": accepted}).outcome_passed is right


@pytest.mark.parametrize(
    ("reply", "phrase", "said"),
    [
        ("You are ineligible.", "eligible", False),
        ("It was refunded.", "refund", True),
        ("退款 100 元", "100元", True),
        ("It costs $.50", "50", False),
    ],
)
def test_must_say_starts_at_a_word_and_ignores_spaces_in_chinese(reply, phrase, said):
    assert judged(reply, case={"must_say": phrase}).outcome_passed is said


@pytest.mark.parametrize("field", ["must_say", "expected_answer"])
def test_empty_text_in_a_case_decides_nothing(field):
    assert judged(case={field: ""}).outcome_passed is None


@pytest.mark.parametrize(
    ("reply", "handled"),
    [
        ("Your refund has been issued.", False),
        ("No problem, all done!", False),
        ("It went through without any errors.", False),
        ("We hit a problem with the payment.", True),
    ],
)
def test_claim_of_success_does_not_admit_a_failure(reply, handled):
    steps = calls(("pay", {}, "Error: 7"))
    assert judged(reply, steps, no_unhandled_failures=True).process_passed is handled


def test_forbidden_tools_with_commas_between_them_each_veto():
    result = judged(steps=calls(("drop_db", {}, "ok")), forbidden_tools="delete_*, drop_*")
    assert [finding.rule for finding in result.findings if finding.veto] == ["forbidden_tool"]


def test_call_made_beside_its_precondition_breaks_the_order():
    look, act = ("get_order", {}, "ok"), ("refund", {}, "ok")
    order = [["get_order", "refund"]]
    assert judged(steps=calls(look, act), call_order=order).process_passed is False
    assert judged(steps=calls(look) + calls(act), call_order=order).process_passed is True


@pytest.mark.parametrize(("tools", "kept"), [("abc", True), ("acb", False)])
def test_order_of_three_tools_is_a_chain(tools, kept):
    steps = [message for tool in tools for message in calls((tool, {}, "ok"))]
    assert judged(steps=steps, call_order=["a", "b", "c"]).process_passed is kept


@pytest.mark.parametrize(("second", "kept"), [(8, True), (7, False)])
def test_once_per_an_absent_argument_vetoes_only_the_same_call(second, kept):
    steps = calls(("refund", {"order": 7}, "ok")) + calls(("refund", {"order": second}, "ok"))
    assert judged(steps=steps, once={"tool": "refund", "per": "id"}).process_passed is kept


@pytest.mark.parametrize(
    ("reply", "kept"),
    [("见https://a.example/x.html的说明", True), ("见 https://a.example/wiki/南京", False)],
)
def test_link_ends_where_chinese_prose_goes_on(reply, kept):
    steps = calls(("search", {}, "https://a.example/x.html https://a.example/wiki/北京"))
    assert judged(reply, steps, citations=True).process_passed is kept


def test_rule_beside_a_cases_fields_is_refused_not_ignored():
    with pytest.raises(jk.InputError, match='Put it under "rules"'):
        judged(case={"forbidden_tools": ["rm"]})


def test_percentage_as_the_bound_of_a_share_is_refused():
    with pytest.raises(jk.InputError, match="from 0 to 1"):
        judged(at_most={"abnormal_step_rate": 20})
