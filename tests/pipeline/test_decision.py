from dataclasses import dataclass

import pytest
from builders import call, long_trace, reply, short_trace, trace, user

import judgekit as jk

RIGHT, WRONG = {"must_say": "Refunded"}, {"must_say": "Cancelled"}
FORBIDDING = {"tools": {"forbidden": "refund"}}
DIMENSIONS = ("task_completion", "planning", "tool_use", "reasoning_consistency")


@dataclass
class Says:
    verdict: object
    name = "mine"

    def judge(self, brief):
        if isinstance(self.verdict, Exception):
            raise self.verdict
        return self.verdict


def says(*scores, **fields):
    return Says(jk.Verdict(scores=dict(zip(DIMENSIONS, scores or [4] * 4, strict=True)), **fields))


def critical(quote):
    return [jk.Deduction(step=3, quote=quote, reason="Bad.", severity="critical", verified=True)]


@pytest.mark.parametrize(
    ("judge", "case", "suite", "expected"),
    [
        (None, None, None, (None, None, None, None)),
        (None, RIGHT, None, (True, None, True, None)),
        (None, WRONG, None, (False, None, False, None)),
        (None, RIGHT, FORBIDDING, (True, False, False, "lucky_pass")),
        (None, None, FORBIDDING, (None, False, False, None)),
        (None, WRONG, FORBIDDING, (False, False, False, "failed_throughout")),
        (says(goal_met=True), None, None, (True, True, True, "sound")),
        (says(goal_met=True), WRONG, None, (False, True, False, "good_process_wrong_answer")),
        (says(goal_met=False), RIGHT, None, (True, True, True, "sound")),
        (says(), None, None, (None, True, None, None)),
        (says(0, 3, 3, 3), RIGHT, None, (True, True, True, "sound")),
        (says(5, 3, 2, None), RIGHT, None, (True, False, False, "lucky_pass")),
        (says(5, 3, 3, 3), RIGHT, {"pass_mark": 4}, (True, False, False, "lucky_pass")),
        (says(deductions=critical("Refunded")), RIGHT, None, (True, False, False, "lucky_pass")),
        (says(deductions=critical("invented")), RIGHT, None, (True, None, None, None)),
        (Says(jk.Verdict()), RIGHT, None, (True, None, None, None)),
        (
            Says(jk.Verdict(summary="Bad.", scores={"planning": None})),
            RIGHT,
            None,
            (True, None, None, None),
        ),
        (says(goal_met=True), {"expected_state": {"a": 1}}, None, (None, True, None, None)),
        (
            says(goal_met=False),
            {"expected_state": {"a": 1}},
            None,
            (False, True, False, "good_process_wrong_answer"),
        ),
        (
            says(goal_met=True),
            RIGHT,
            {"rules": {"budget": {"tokens": 9}}},
            (True, None, None, None),
        ),
        (
            Says(RuntimeError("boom")),
            RIGHT,
            {"rules": {"no_loops": True}},
            (True, None, None, None),
        ),
        (Says(jk.JudgeError("no")), RIGHT, FORBIDDING, (True, False, False, "lucky_pass")),
        (Says("a string"), RIGHT, None, (True, None, None, None)),
    ],
)
def test_outcome_process_passed_and_quadrant(judge, case, suite, expected):
    r = jk.evaluate_trace(short_trace(), judge=judge, case=case, suite=suite)
    assert (r.outcome_passed, r.process_passed, r.passed, r.quadrant) == expected


def test_result_is_true_only_if_it_passed():
    results = [jk.evaluate_trace(short_trace(), case=case) for case in (RIGHT, WRONG, None)]
    assert list(map(bool, results)) == [True, False, False]


@pytest.mark.parametrize(
    ("make", "field"),
    [
        (lambda: jk.Verdict(passed=False, score=0), "passed"),
        (lambda: jk.Verdict(goal_met=True, deduction=[]), "deduction"),
        (
            lambda: jk.Verdict(
                deductions=[{"step": 3, "quote": "Refunded", "reason": "", "fatal": 1}]
            ),
            "fatal",
        ),
    ],
)
def test_verdict_with_an_unknown_field_is_an_error(make, field):
    class Mine:
        name = "mine"

        def judge(self, brief):
            return make()

    result = jk.evaluate_trace(short_trace(), judge=Mine(), case=RIGHT)
    assert (result.status, result.passed) == ("error", None)
    assert field in result.error


def test_own_judge_cannot_take_the_name_whose_verdict_fails_nothing():
    class Strict:
        name = "rules"

        def judge(self, brief):
            return jk.Verdict(scores={"planning": 0})

    with pytest.raises(jk.InputError, match="another name"):
        jk.evaluate_trace(short_trace(), judge=Strict(), case=RIGHT)


def test_score_is_the_weighted_mean_of_the_scored_dimensions():
    result = jk.evaluate_trace(short_trace(), judge=says(5, None, 2, None))
    assert result.score == pytest.approx((5 * 0.35 + 2 * 0.2) / 0.55)


def test_own_judge_is_blind_too():
    class Peeks:
        name = "peeks"

        async def judge(self, brief):
            assert "Cancelled" not in brief.model_dump_json()
            return jk.Verdict(goal_met=True)

    carrier = short_trace(case=WRONG, metadata=WRONG)
    result = jk.evaluate_trace(carrier, judge=Peeks())
    assert (result.status, result.outcome_passed) == ("ok", False)


def blame(*steps, **arguments):
    result = jk.evaluate_trace(trace(user("Go."), *steps), **arguments)
    return result.first_divergence.step, result.error_bucket, result.fix_target


def test_first_divergence_is_the_earliest_error_that_was_not_repaired():
    case = {"expected_actions": [{"tool": "pay", "arguments": {"n": 1}}]}
    mended = call("get", error="timeout"), call("get")
    assert blame(*mended, call("pay", n=2), reply("Done."), case=case) == (4, "tool", "prompt")
    timed_out = call("pay", error="timed out", n=1)
    assert blame(*mended, timed_out, reply("Sorry."), case=case) == (4, "engineering", "harness")
    assert blame(*mended, reply("Done."), case=case) == (4, "planning", "prompt")


def test_divergence_names_its_source_and_agent():
    steps = user("Go."), reply("Idea.", agent="planner"), reply("7", agent="solver")
    judge = says(goal_met=False, first_divergence=2, error_bucket="memory")
    result = jk.evaluate_trace(trace(*steps), judge=judge, case={"expected_answer": 8})
    assert result.first_divergence.model_dump() == {"step": 2, "source_id": "2", "agent": "planner"}
    assert result.error_bucket == "memory"


def test_impossible_task_and_suspect_rule_are_not_blamed_on_the_agent():
    lacking = jk.evaluate_trace(
        short_trace(tools=["refund"]), case={"expected_actions": ["refund", "cancel"]}
    )
    assert lacking.fix_target == "task"
    assert (
        jk.evaluate_trace(short_trace(), judge=says(goal_met=True), case=WRONG).fix_target
        == "grader"
    )


def test_explain_gives_the_decision_the_reason_and_the_quote():
    deduction = jk.Deduction(step=5, quote="5990", reason="Cents, not euros.", severity="critical")
    text = jk.evaluate_trace(
        long_trace(), judge=says(goal_met=True, deductions=[deduction])
    ).explain()
    assert text.startswith("Trace long-0 failed (outcome passed, process failed, score 4.0 of 5)")
    assert 'step 5: [critical] Cents, not euros.\n    "5990"' in text
    assert "First divergence: step 5" in text
