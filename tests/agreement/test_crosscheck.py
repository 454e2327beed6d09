import pytest

from judgekit import Result, Verdict, crosscheck
from judgekit.agreement import disagreement


def result(trace_id="t", **fields):
    return Result(trace_id=trace_id, judge="model", **fields)


@pytest.mark.parametrize(
    ("a", "b", "reason"),
    [
        ({"score": 4.1}, {"score": 3.1}, "score: 4.1"),
        ({"score": 4}, {"score": 3.01}, None),
        ({"scores": {"tone": 5}}, {"scores": {"tone": 4}}, "tone: 5"),
        ({"scores": {"tone": 5}}, {"scores": {"tone": None}}, None),
        ({"passed": True}, {"passed": False}, "passed: pass"),
        ({"passed": True}, {"passed": None}, None),
        ({"passed": True}, {"passed": False, "status": "error"}, None),
        ({"error_bucket": "tool"}, {"error_bucket": "memory"}, None),
        (
            {"passed": False, "verdict": Verdict(goal_met=True)},
            {"passed": False, "verdict": Verdict(goal_met=False)},
            "passed, judge alone: pass",
        ),
    ],
)
def test_a_point_or_an_opposite_decision_is_a_disagreement(a, b, reason):
    reasons = disagreement(result(**a), result(**b))
    assert reasons[0].startswith(reason) if reason else reasons == []
    assert crosscheck([result(**a)], [result(**b)]).disagreements == ["t"] * bool(reason)


def test_harsher_judge_and_what_was_left_out_are_named():
    a = [result(key, passed=key in "abc") for key in "abcdef"]
    b = [result(key, passed=key in "ab") for key in "abcdg"] + [result("e", status="error")]
    check = crosscheck(iter(a), iter(b))
    assert (check.fields["passed"].kappa, check.harsher, check.disagreements) == (0.5, "b", ["c"])
    assert (check.unjudged, check.only_in_a, check.only_in_b) == (["e"], ["f"], ["g"])
    assert "B is the harsher" in check.explain()
    assert crosscheck(b, a).harsher == "a"


def test_trace_without_a_value_is_not_counted_as_agreed():
    a = [{"trace_id": n, "passed": word} for n, word in enumerate(["y", "n", ""])]
    b = [{"trace_id": n, "passed": "y"} for n in range(3)]
    assert "disagree on 1 of 2 traces" in crosscheck(a, b).headline()


def test_steps_disagree_where_no_decision_or_score_is_labelled():
    a, b = ([{"trace_id": "t", "first_divergence": step}] for step in (2, 5))
    assert crosscheck(a, b).disagreements == ["t"]
