"""The queue goes by the judge's confidence."""

import pytest
from item_runs import item_run, said

import judgekit as jk


def test_least_sure_come_first_and_the_sure_stay_out(tmp_path):
    answers = {
        "sure": said(confidence=0.95, score=3),
        "fairly": said(confidence=0.8),
        "failed": said(confidence=0.7, goal_met=False),
        "unsure": said(confidence=7 / 12),
        "unknown": said(None, confidence=0.99),
    }
    run = item_run(answers, out=tmp_path / "run")
    assert jk.Review(run).ids == ["unknown", "unsure", "failed", "fairly"]
    assert jk.Review(run, confidence=0.583333).ids == ["unknown", "unsure"]
    assert jk.Review(run, confidence=0.95).ids[-1] == "sure"
    with pytest.raises(jk.InputError, match="from 0 to 1"):
        jk.Review(run, confidence=80)


def test_where_rules_decide_only_a_pass_that_the_judge_disputes_is_queued(tmp_path):
    answers = {
        "agreed": said(confidence=0.5),
        "disputed": said(confidence=0.95, goal_met=False),
        "broken": said(confidence=0.5),
        "drop": said(confidence=0.5),
    }
    cases = {key: {"must_say": "refund"} for key in ("agreed", "disputed")}
    run = item_run(answers, cases=cases | {"broken": {"must_say": "sorry"}}, out=tmp_path / "run")
    assert jk.Review(run).ids == ["disputed"]


def test_without_a_confidence_the_score_stands_in(tmp_path):
    run = item_run({f"{score}": said(score=score) for score in (5, 3.5, 3)}, out=tmp_path / "run")
    assert jk.Review(run).ids == ["3", "3.5"]
