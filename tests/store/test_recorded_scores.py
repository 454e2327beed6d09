"""A score that came with the traces, as the gold."""

import json
from pathlib import Path

import pytest

import judgekit as jk


def run_with(scores):
    """The rules pass the first two traces, and fail the others. They have no ids."""
    records = [
        {
            "messages": [("user", f"Question {n}"), ("assistant", "Paris" if n < 2 else "Rome")],
            "expected_answer": "Paris",
            "reward": score,
            "info": {"graded": score},
        }
        for n, score in enumerate(scores)
    ]
    return jk.evaluate(records)


@pytest.mark.parametrize(
    ("scores", "threshold", "kappa"),
    [
        ([1.0, 1, 0.0, 0], None, 1),
        ([0, 0, 1, 1], None, -1),
        ([True, True, True, False], None, 0.5),
        (["C", "pass", "I", "0.0"], None, 1),
        ([0.9, 0.5, 0.4, -1], 0.5, 1),
        ([0.9, 0.5, 0.4, -1], 0.6, 0.5),
    ],
)
@pytest.mark.parametrize("name", ["reward", "info.graded"])
def test_score_is_the_label_of_the_outcome(scores, threshold, kappa, name):
    calibration = jk.calibrate(run_with(scores), gold_score=name, threshold=threshold)
    assert calibration.fields["outcome_passed"].kappa == kappa
    assert f"the recorded score {name}" in str(calibration)


def test_trace_without_the_score_is_unlabelled_and_no_failure():
    calibration = jk.calibrate(run_with([1, None, 0, 0]), gold_score="reward")
    assert (calibration.unlabelled, calibration.fields["outcome_passed"].kappa) == (1, 1)


@pytest.mark.parametrize(
    ("scores", "settings", "message"),
    [
        ([1, 0.5, 0, 0], {}, "is 0.5, which is neither a pass nor a fail. Give .* --threshold"),
        ([1, "P", 0, 0], {"threshold": 1}, "is P, which is neither"),
        ([1, 1, 0, 0], {"gold_score": "rewards"}, 'Did you mean "reward"'),
        ([1, 1, 0, 0], {"threshold": float("nan")}, "must be a number"),
        ([1, 1, 0, 0], {"gold": "labels.csv"}, "either labels"),
        ([1, 1, 0, 0], {"gold_score": None}, "either labels"),
    ],
)
def test_score_that_gives_no_clear_label_is_an_error(scores, settings, message):
    with pytest.raises(jk.InputError, match=message):
        jk.calibrate(run_with(scores), **{"gold_score": "reward", **settings})


def test_raw_tau_bench_file_needs_no_conversion(cli, public_data):
    file = public_data / "tau-bench" / "historical_trajectories" / "gpt-4o-airline.json"
    assert cli("init", file).code == 0
    cli("run", file, "--suite", "suite.yaml", "--out", "run")
    printed = cli("calibrate", "run", "--gold-score", "reward")
    assert printed.code == 0
    assert "not people's labels" in " ".join(printed.out.split())
    field = json.loads(Path("run/calibration.json").read_bytes())["fields"]["outcome_passed"]
    assert (field["n"], round(field["kappa"], 2)) == (200, 0.98)
    assert "recorded scores" in Path("run/report.html").read_text(encoding="utf-8")
