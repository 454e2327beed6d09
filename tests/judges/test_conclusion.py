"""Confidence, root causes and the reward."""

import pytest
from builders import long_trace, short_trace

import judgekit as jk


def causes(*steps):
    return [{"step": step, "link": f"Began at {step}."} for step in steps]


@pytest.mark.parametrize(
    ("changes", "confidence"),
    [({"confidence": 0.65}, 0.65), ({"confidence": None}, None), ({"goal_met": None}, None)],
)
def test_confidence_is_the_models_own(server, make_judge, changes, confidence):
    server.respond = lambda asked: asked.verdict(**changes)
    assert jk.evaluate_trace(short_trace(), judge=make_judge()).confidence == confidence
    assert jk.evaluate_trace(short_trace()).confidence is None


@pytest.mark.parametrize("confidence", [85, -0.1, "high"])
def test_confidence_that_is_no_probability_is_asked_for_again(server, make_judge, confidence):
    server.respond = lambda a: a.verdict(confidence=confidence if a.number == 1 else 0.85)
    assert jk.evaluate_trace(short_trace(), judge=make_judge()).confidence == 0.85
    assert "confidence" in server.requests[1].last_message


def test_repeat_with_the_other_view_lowers_the_confidence(server, make_judge):
    server.respond = lambda asked: asked.verdict(goal_met=asked.number != 2, confidence=0.9)
    (result,) = jk.evaluate([short_trace()], judge=make_judge(), repeats=3)
    assert result.confidence == pytest.approx((0.9 + 0.9 + 0.1) / 3)


def test_root_causes_keep_their_rank_and_the_first_is_the_divergence(server, make_judge):
    ranked = causes(5, 2, 5, 9, 1)
    server.respond = lambda asked: asked.verdict(goal_met=False, root_causes=ranked)
    result = jk.evaluate_trace(long_trace(), judge=make_judge())
    assert [cause.step for cause in result.root_causes] == [5, 2, 9]
    assert (result.first_divergence.step, result.problem.reason) == (5, "Began at 5.")
    assert "candidate 2: step 2. Began at 2." in result.explain()


def test_root_cause_outside_the_trace_is_no_verdict(server, make_judge):
    server.respond = lambda asked: asked.verdict(goal_met=False, root_causes=causes(2, 99))
    assert jk.evaluate_trace(short_trace(), judge=make_judge()).status == "error"


def test_passed_trace_has_no_root_cause(server, make_judge):
    server.respond = lambda asked: asked.verdict(root_causes=causes(2))
    assert jk.evaluate_trace(short_trace(), judge=make_judge()).root_causes == []


def test_reward_puts_every_pass_above_every_failure_and_a_veto_last():
    def reward(passed, score, **fields):
        return jk.Result(trace_id="t", judge="m", passed=passed, score=score, **fields).reward

    veto = jk.Finding(rule="forbidden_tool", grader="safety")
    rising = [reward(False, 5, findings=[veto])]
    rising += [reward(passed, score) for passed in (False, True) for score in (0, 2.5, 5)]
    assert rising == sorted(set(rising))
    assert (rising[0], rising[-1], reward(None, 5)) == (0, 1, None)
    assert reward(True, None) > reward(False, 5)
