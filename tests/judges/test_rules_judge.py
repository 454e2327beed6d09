from builders import call, long_trace, reply, trace, user

import judgekit as jk


def test_dimension_that_no_rule_speaks_to_has_no_score():
    result = jk.evaluate_trace(trace(user("Hi"), call("get", error="Error"), reply("Sorry.")))
    assert result.judge == "rules"
    assert result.scores == {
        "task_completion": None,
        "planning": None,
        "tool_use": 4.5,
        "reasoning_consistency": None,
    }
    assert jk.evaluate_trace(long_trace(), rubric={"tone": "Is polite"}).score is None


def test_its_scores_fail_nothing():
    failures = [call("get", error="Error", n=n) for n in range(9)]
    result = jk.evaluate_trace(
        trace(user("Hi"), *failures, reply("4")), case={"expected_answer": 4}
    )
    assert result.scores["tool_use"] == 0
    assert (result.passed, result.process_passed) == (True, None)


def test_veto_is_averaged_with_nothing():
    plain = jk.evaluate_trace(long_trace())
    vetoed = jk.evaluate_trace(long_trace(), suite={"tools": {"forbidden": "send_*"}})
    assert (vetoed.scores, vetoed.passed) == (plain.scores, False)


def test_it_uses_the_same_segments_as_a_model_and_its_quotes_verify(make_judge):
    by_rules, by_model = (jk.evaluate_trace(long_trace(), judge=j) for j in (None, make_judge()))
    assert [s.last_step for s in by_rules.segments] == [s.last_step for s in by_model.segments]
    assert [(d.step, d.verified) for d in by_rules.verdict.deductions] == [(5, True)]
