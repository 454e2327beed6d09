import pytest
from builders import call, reply, thought, trace, user

import judgekit as jk


def metrics(*steps, case=None, suite=None, **fields):
    return jk.evaluate_trace(trace(*steps, **fields), case=case, suite=suite).metrics


def assert_has(found, **expected):
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_metric_without_its_inputs_is_none():
    known = {name for name, value in metrics(user("Hi"), reply("Hi")).items() if value is not None}
    assert known == {
        "steps",
        "tool_calls",
        "repeated_calls",
        "abnormal_step_rate",
        "circuit_breaker_trips",
    }


def test_path_beside_the_reference():
    calls = [call(tool) for tool in ("get_b", "get_a", "get_x", "get_x", "pay")]
    reference = ["get_a", "get_b", "pay"]
    found = metrics(*calls, case={"reference": reference})
    assert_has(
        found, step_ratio=5 / 3, edit_distance=3, repeated_calls=1, tool_selection_accuracy=0.6
    )
    swapped = metrics(*calls, case={"reference": reference, "interchangeable": ["get_a", "get_b"]})
    assert swapped["edit_distance"] == 2
    empty = metrics(*calls, case={"reference": []})
    assert (empty["step_ratio"], empty["edit_distance"]) == (None, 5)


def test_arguments_are_right_by_the_reference():
    case = {"reference": [{"tool": "pay", "arguments": {"id": 1}}]}
    found = metrics(call("pay", id=2), call("pay", id=1), call("other"), case=case)
    assert found["argument_accuracy"] == 0.5


@pytest.mark.parametrize(
    ("expected", "made", "accuracy"),
    [([1, 2], [2, 2], 0.5), ([1, 2], [2, 1], 1), ([1, 1], [1, 1], 1)],
)
def test_calls_match_the_reference_one_to_one(expected, made, accuracy):
    case = {"reference": [{"tool": "f", "arguments": {"x": x}} for x in expected]}
    assert metrics(*(call("f", x=x) for x in made), case=case)["argument_accuracy"] == accuracy


def test_retry_after_a_time_out_has_right_arguments():
    case = {"reference": [{"tool": "f", "arguments": {"x": 1}}]}
    found = metrics(call("f", error="timed out", x=1), call("f", x=1), case=case)
    assert found["argument_accuracy"] == 1


def test_failures_retries_and_fallbacks():
    steps = [
        *[call("get_a", error="timeout", n=n) for n in range(3)],
        call("get_b"),
        call("pay", error="Error"),
        call("pay"),
        call("send", error="Error"),
        reply("Done."),
    ]
    assert_has(
        metrics(*steps),
        tool_success_rate=2 / 7,
        retry_success_rate=1 / 3,
        fallback_rate=1 / 5,
        recovery_rate=4 / 5,
        circuit_breaker_trips=1,
        abnormal_step_rate=5 / 8,
    )


def test_planning_and_progress():
    steps = [
        {"kind": "plan", "text": "Look it up, then apologise."},
        call("get_order"),
        {"kind": "checkpoint", "text": "found"},
        {"kind": "plan", "text": "Refund instead."},
        {"kind": "checkpoint", "text": "refunded", "error": "not passed"},
        reply("Here is the receipt."),
    ]
    subtasks = ["get_*", "apologise", {"name": "Tell them", "words": "receipt"}, "refund_order"]
    found = metrics(*steps, case={"subtasks": subtasks})
    assert_has(found, subtask_coverage=0.5, plan_revisions=1, checkpoint_pass_rate=0.5)
    listed = metrics(*steps, case={"checkpoints": ["found", "refunded", "told", "closed"]})
    assert listed["checkpoint_pass_rate"] == 0.25


def test_memory():
    steps = [
        user("I am mia_li_3668. Window seat, vegan meal."),
        call("get_user", {"booking": "ZFA04Y", "tier": "gold"}, user_id="mia_li_3668"),
        reply("Vegan it is. Anything else?"),
        user("No."),
        call("update", error="Error: no ZFA40Y", booking="ZFA40Y"),
        call("update", booking="ZFA04Y", seat="window"),
    ]
    found = metrics(*steps, case={"key_facts": ["window", "vegan", "gold"]})
    assert_has(found, entity_accuracy=2 / 3, fact_recall=2 / 3, forget_rate=2 / 3)


def test_cost():
    steps = [
        call("f") | {"started_at": "2026-01-01T00:00:00Z", "duration_seconds": 1},
        call("g") | {"started_at": "2026-01-01T00:00:05Z", "duration_seconds": 3},
    ]
    found = metrics(user("Go."), *steps, usage={"input_tokens": 7, "output_tokens": 3})
    assert_has(
        found, steps=2, duration_seconds=8, mean_step_seconds=4, mean_tool_seconds=2, tokens=10
    )


PLAN = {"kind": "plan", "text": "Two searches."}
SEARCHES = [
    call("search", ["https://a.example.org/x"], q=1),
    call("search", ["https://b.example.net/y"], q=2),
]
THOUGHTS = [thought("So it ended."), thought("The dates conflict.", stage="verify")]
ANSWER = "It ended, because the site says so [1]. Note: plugins are unverified.\n[1] https://a.example.org/x."


@pytest.mark.parametrize(
    ("steps", "points"),
    [
        ([PLAN, *SEARCHES, *THOUGHTS, reply(ANSWER)], 8),
        ([*SEARCHES, PLAN, *THOUGHTS, reply(ANSWER)], 6),
        ([PLAN, SEARCHES[0], *THOUGHTS, reply(ANSWER)], 6),
        ([PLAN, *SEARCHES, THOUGHTS[1], reply(ANSWER)], 7),
        ([PLAN, *SEARCHES, THOUGHTS[0], reply(ANSWER)], 6.5),
        ([PLAN, *SEARCHES, *THOUGHTS, reply("因为已停止。")], 7),
    ],
)
def test_process_score_is_out_of_eight_points(steps, points):
    found = metrics(user("When?"), *steps, suite={"rubric": "investigation"})
    assert found["process_score"] == 100 * points / 8


@pytest.mark.parametrize(
    ("rules", "answer", "holds"),
    [
        ({"citations": True}, ANSWER, True),
        ({"citations": True}, "已停止[来源2]。", True),
        ({"citations": True}, "已停止[来源3]。", False),
        ({"citations": True}, "So [1].\n[1] https://a.example.org/never-seen", False),
        ({"citations": True}, "Use `items[1]`.", False),
        ({"trusted_domains": "example.org"}, ANSWER, True),
        ({"trusted_domains": "example.org"}, "见https://b.example.net/y。", False),
        ({"trusted_domains": "example.org"}, "https://notexample.org/x", False),
        ({"trusted_domains": "example.org"}, "https://example.org@example.net/x", False),
        ({"limitations": True}, "注意：未核对插件。", True),
        ({"limitations": True}, "It ended.", False),
        ({"conflicts": True}, "两个来源不一致。", True),
        ({"conflicts": True}, "It ended.", False),
    ],
)
def test_investigation_rules(rules, answer, holds):
    subject = trace(user("When?"), *SEARCHES, reply(answer))
    assert jk.evaluate_trace(subject, suite={"rules": rules}).process_passed is holds
