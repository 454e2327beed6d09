"""What `calibrate` adds on request: a second judge on the same labels, and every dispute."""

import json
from pathlib import Path

import pytest

from judgekit import Result, Verdict, calibrate


def rows(words):
    return [{"trace_id": f"t{n}", "passed": word.strip("_")} for n, word in enumerate(words)]


GOLD = rows("y" * 25 + "n" * 25)
TEXTBOOK = rows("y" * 20 + "n" * 5 + "y" * 10 + "n" * 15)  # kappa 0.4
BETTER = rows("y" * 24 + "n" * 26)  # agrees on 98%, so kappa 0.96


def test_two_judges_on_the_same_labels():
    calibration = calibrate(BETTER, iter(GOLD), against=TEXTBOOK)
    change = calibration.changes["passed"]
    assert (change.before.kappa, change.after.kappa, change.difference) == (0.4, 0.96, 0.56)
    assert 0 < change.interval[0] < 0.56 < change.interval[1]
    assert [each.agrees for each in change.changed] == [True] * 14
    assert "Difference +0.56 (paired 95% interval 0." in str(calibration)
    reverse = calibrate(TEXTBOOK, GOLD, against=BETTER).changes["passed"]
    assert reverse.interval == pytest.approx((-change.interval[1], -change.interval[0]), abs=0.03)


def test_judge_gains_nothing_by_leaving_the_hard_traces_undecided():
    shy = rows("y" * 20 + "_" * 15 + "n" * 15)
    change = calibrate(shy, GOLD, against=TEXTBOOK).changes["passed"]
    assert (change.before.n, change.difference, change.changed) == (35, 0, [])


def test_rules_do_not_count_for_either_judge():
    def results(sees_it):
        for n in range(50):
            own = Verdict(goal_met=n < 25 or not sees_it)
            yield Result(trace_id=f"t{n}", judge="m", passed=n < 25, verdict=own)

    assert calibrate(results(True), GOLD, against=results(False)).changes["passed"].difference == 1


def test_command_gives_every_dispute_and_the_comparison(cli):
    for name, sheet in (("gold", GOLD), ("all", rows("y" * 50)), ("better", BETTER)):
        Path(f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in sheet))
    command = "calibrate all.jsonl --gold gold.jsonl".split()
    assert len(json.loads(cli(*command, "--json").out)["disputes"]) == 20
    assert len(json.loads(cli(*command, "--json", "--all-disputes").out)["disputes"]) == 25
    shown = cli(*command, "--all-disputes", "--against", "better.jsonl").out
    assert shown.count("pass by the judge, fail by the labels") == 25
    assert "Difference -0.96" in shown


def test_align_is_named_only_when_the_judge_is_not_acceptable(cli):
    cli("demo")
    command = "calibrate judgekit-demo/run --gold judgekit-demo/gold.csv --mark".split()
    assert "judgekit align" in cli(*command, 1).out
    assert "judgekit align" not in cli(*command, 0).out
