import pytest
from builders import write_traces
from gate_runs import SUITE, Scorer, attempt, attempts, judged, run_of

import judgekit as jk

DROP = ("get_sum", "drop_table")


def test_same_results_in_any_order_are_ok():
    traces = attempts("2101220112", trials=2)
    found = jk.compare(judged(traces), judged(traces[::-1]))
    assert (found.verdict, found.passed, found.tasks) == ("ok", True, 10)
    assert (found.reasons, found.worse, found.better, found.gaps) == ([], [], [], [])
    low, high = found.metrics["pass_rate"].interval
    assert low < -0.1 and high > 0.1  # ten tasks that agree are no proof of no change


def test_improvement_is_ok():
    found = jk.compare(run_of("00000000"), run_of("11111111"))
    assert (found.verdict, len(found.better)) == ("ok", 8)
    assert found.metrics["pass_rate"].relative_change is None
    assert "pass_rate cannot fall" in str(found.notes[0])


def test_drop_within_noise_is_an_alert_that_says_what_can_be_detected():
    found = jk.compare(run_of("1" * 19 + "0"), run_of("000" + "1" * 17))
    rate = found.metrics["pass_rate"]
    assert (found.verdict, found.passed) == ("alert", True)
    assert (rate.baseline, rate.new, rate.change) == pytest.approx((0.95, 0.85, -0.1))
    assert rate.p_value == pytest.approx(5 / 16)  # three or more heads of four coins
    assert [flip.task_id for flip in found.worse] == ["0", "1", "2"]
    assert [flip.task_id for flip in found.better] == ["19"]
    assert "With 20 tasks, the gate can detect a change of about" in found.explain()


def test_drop_beyond_noise_is_a_regression_that_names_traces_to_read():
    found = jk.compare(run_of("1" * 20), run_of("0" * 8 + "1" * 12))
    assert (found.verdict, found.passed) == ("regression", False)
    assert (
        "pass_rate fell from 100.0% to 60.0%, which is beyond noise (p = 0.004)." in found.reasons
    )
    assert "0: passed 1 of 1, now 0 of 1 (trace 0-0)" in found.explain()


def test_alpha_decides_between_alert_and_regression():
    runs = run_of("1" * 8), run_of("00000111")  # p is 1 in 32
    assert [jk.compare(*runs, alpha=a).verdict for a in (0.05, 0.01)] == ["regression", "alert"]


def test_trials_of_one_task_count_once():
    found = jk.compare(run_of("9" * 6, trials=9), run_of("099999", trials=9))
    assert (found.verdict, found.metrics["pass_rate"].p_value) == ("alert", 0.5)


def test_too_few_tasks_are_not_called_noise():
    found = jk.compare(run_of("999", trials=9), run_of("000", trials=9))
    assert (found.verdict, found.metrics["pass_rate"].detectable) == ("alert", None)
    assert found.reasons[0] == "pass_rate fell from 100.0% to 0.0%, on too few tasks to test."
    assert "at least 5: add tasks, or use --fail-on alert" in found.sensitivity


def test_tasks_weigh_the_same_whatever_their_trials():
    new = [attempt(0, passes=False), *(attempt(1, trial) for trial in range(9))]
    found = jk.compare(run_of("22", trials=2), judged(new))
    assert found.metrics["pass_rate"].new == 0.5
    assert "fewer judged trials than in the baseline: 0." in str(found.notes[0])


@pytest.mark.parametrize(
    ("score", "thresholds", "verdict"),
    [
        (3.94, {}, "regression"),  # exactly 1.5% of 4
        (3.95, {}, "ok"),
        (3.94, {"core": "2%"}, "ok"),
        (3.94, {"core": 0.02, "tone": "1%"}, "regression"),
        (3.94, {"score": "2%", "scores.tone": 0.02}, "ok"),
        (4, {"core": 0}, "ok"),
    ],
)
def test_core_threshold_is_relative_and_counts_when_reached(score, thresholds, verdict):
    runs = [run_of("1" * 6, judge=Scorer(s), rubric={"tone": "Polite"}) for s in (4, score)]
    assert jk.compare(*runs, thresholds=thresholds).verdict == verdict


@pytest.mark.parametrize(("calls", "verdict"), [(23, "ok"), (24, "regression"), (15, "ok")])
def test_step_ratio_must_rise_by_more_than_its_threshold(calls, verdict):
    runs = [judged(attempts("1" * 6, calls=["get_sum"] * n)) for n in (20, calls)]
    assert jk.compare(*runs).metrics["step_ratio"].verdict == verdict


def test_any_rise_from_a_distance_of_zero_crosses():
    found = jk.compare(run_of("1" * 6), judged(attempts("1" * 6, calls=["get_other"])))
    distance = found.metrics["edit_distance"]
    assert (distance.baseline, distance.relative_change) == (0, None)
    assert (distance.verdict, found.verdict) == ("regression", "regression")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"thresholds": {"pass_rat": 0.1}}, 'Did you mean "pass_rate"'),
        ({"thresholds": {"path": 15}}, "Give a percentage"),
        ({"thresholds": {"core": "-1%"}}, "Give a percentage"),
        ({"thresholds": {"core": "nan"}}, "Give a percentage"),
        ({"alpha": 5}, "must be from 0.001 to 0.5"),
    ],
)
def test_setting_that_would_switch_the_gate_off_is_refused(settings, message):
    with pytest.raises(jk.InputError, match=message):
        jk.compare(run_of("1"), run_of("1"), **settings)


@pytest.mark.parametrize(
    ("new", "verdict", "standings"),
    [
        ([attempt(0, 0, calls=DROP), attempt(0, 1)], "ok", ["known"]),
        ([attempt(0, 0, calls=DROP), attempt(0, 1, calls=DROP)], "alert", ["more frequent"]),
        ([attempt(0, 0, calls=["get_sum", "drop_disk"]), attempt(0, 1)], "regression", ["new"]),
        ([attempt(0, 0), attempt(0, 1), attempt("added", calls=DROP)], "regression", ["new"]),
        ([attempt(0, 0), attempt(0, 1)], "ok", []),
    ],
)
def test_one_new_safety_violation_is_a_regression(new, verdict, standings):
    old = [attempt(0, 0), attempt(0, 1, calls=DROP)]
    found = jk.compare(judged(old), judged(new), thresholds={"core": "200%", "path": "200%"})
    assert (found.verdict, [each.standing for each in found.violations]) == (verdict, standings)


def test_violation_that_moves_to_another_task_is_new_although_no_metric_moves():
    old, new = ([attempt(n, calls=DROP[: 1 + (n == bad)]) for n in (0, 1)] for bad in (0, 1))
    found = jk.compare(judged(old), judged(new))
    assert (found.verdict, found.reasons) == (
        "regression",
        ["A safety violation is new on 1 task."],
    )
    assert "1: forbidden_tool on drop_table, new (trace 1-0)" in found.explain()


def test_violation_counts_although_the_judge_failed():
    new = judged([attempt(0, calls=DROP)], judge=Scorer(fails_on=["0-0"]))
    assert jk.compare(run_of("1", judge=Scorer()), new).verdict == "regression"


def assert_inconclusive(old, new, because, **settings):
    found = jk.compare(old, new, **settings)
    assert (found.verdict, found.passed) == ("inconclusive", False)
    assert because in found.explain()


def test_no_shared_task_is_inconclusive():
    assert_inconclusive(run_of("11"), judged([attempt("other")]), "share no task")


def test_dropping_the_failing_tasks_does_not_pass():
    assert_inconclusive(run_of("1100"), run_of("11"), "missing from the new run: 2, 3.")


@pytest.mark.parametrize("unjudged", [["1-0"], ["0-0", "0-1", "1-0", "1-1"]])
def test_unjudged_trial_is_inconclusive(unjudged):
    old, new = (run_of("22", 2, judge=Scorer(fails_on=ids)) for ids in ([], unjudged))
    assert_inconclusive(old, new, "unjudged or pending trace in the new run")


def test_pending_trace_is_inconclusive(make_judge):
    old = run_of("1", judge=make_judge())
    new = run_of("0", judge=make_judge(), offline=True)
    assert new[0].status == "pending"
    assert_inconclusive(old, new, "unjudged or pending")


def test_unfinished_or_partly_unreadable_run_is_inconclusive(tmp_path):
    run_of("11", out=tmp_path / "run")
    (tmp_path / "run" / "summary.json").unlink()
    assert_inconclusive(run_of("11"), tmp_path / "run", "did not finish")
    file = write_traces(tmp_path / "traces.jsonl", attempts("11"))
    file.write_text(file.read_text() + "{cut off\n")
    assert_inconclusive(run_of("11"), judged(file), "unreadable")


def test_outcome_that_is_no_longer_decided_is_inconclusive():
    new = judged(attempts("11", expected_answer=None))
    assert_inconclusive(run_of("11"), new, "newly undecided: 0, 1.", allow_different=True)


def test_runs_without_any_metric_are_inconclusive():
    rubric = {"tone": "Polite"}
    run = judged(attempts("11", expected_answer=None, reference=None), rubric=rubric, suite={})
    assert_inconclusive(run, run, "No metric is known in both runs")


def test_process_is_gated_where_nothing_decides_the_outcome():
    def says_four(trace, case):
        return [] if trace.final_answer == "4" else [jk.Finding(rule="says_four")]

    old, new = (
        judged(attempts(passes * 6, expected_answer=None), graders=[says_four]) for passes in "10"
    )
    found = jk.compare(old, new)
    assert found.verdict == "regression" and "pass_rate" not in found.metrics
    assert found.reasons[0].startswith("process_rate fell from 100.0% to 0.0%")
    assert "process_rate" not in jk.compare(run_of("1"), run_of("1")).metrics


def test_gap_in_the_baseline_is_a_note_unless_it_is_most_of_it():
    whole, one, most = (
        run_of("111", judge=Scorer(fails_on=ids)) for ids in ([], ["0-0"], ["0-0", "1-0"])
    )
    found = jk.compare(one, whole)
    assert (found.verdict, found.tasks, found.notes[0].tasks) == ("ok", 2, ["0"])
    assert_inconclusive(most, whole, "unjudged in the baseline")


def test_missing_task_does_not_hide_a_proven_regression():
    found = jk.compare(run_of("1" * 9), run_of("0" * 8))
    assert (found.verdict, found.gaps[0].tasks) == ("regression", ["8"])


def test_added_task_is_noted_and_counts_in_no_metric():
    found = jk.compare(run_of("11"), run_of("110"))
    assert (found.verdict, found.notes[0].tasks) == ("ok", ["2"])


def test_tier_is_held_against_its_own_tasks_only():
    traces = [attempt(0, tags=["Smoke"]), attempt(1, tags=["smoke"]), attempt(2, tags=["deep"])]
    full = judged(traces)
    found = jk.compare(full, judged(traces, tags="smoke"))
    assert (found.verdict, found.tasks, found.tags) == ("ok", 2, ["smoke"])
    assert_inconclusive(full, judged(traces[1:], tags="smoke"), "missing from the new run: 0.")
    assert_inconclusive(run_of("111"), judged(traces, tags="smoke"), 'no task tagged "smoke"')


TONE = {"name": "ours", "dimensions": {"tone": "Polite"}}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"judge": None}, "judge (scorer and rules)"),
        ({"judge": Scorer(prompts="edited")}, "judge's prompts"),
        ({"rubric": TONE | {"name": "theirs"}}, "rubric (ours and theirs)"),
        (
            {"rubric": TONE | {"dimensions": {"manner": "Polite"}}},
            "rubric (lost scores.tone, gained scores.manner)",
        ),
        (
            {"rubric": TONE | {"dimensions": {"tone": "Curt"}}},
            "rubric (same name and dimensions, other content)",
        ),
        ({"suite": {}}, "suite"),
        ({"cases": {"1": {"must_say": "4"}}}, "the cases of these tasks: 1"),
        ({"repeats": 3}, "repeats"),
        ({"skip_failed": True}, "skip_failed"),
    ],
)
def test_runs_judged_differently_are_refused_by_name_unless_allowed(change, named):
    same = {"judge": Scorer(), "rubric": TONE, "suite": SUITE}
    old, new = run_of("11", **same), run_of("11", **same | change)
    with pytest.raises(jk.InputError) as refusal:
        jk.compare(old, new)
    assert str(refusal.value).startswith(f"the runs differ in {named}. ")
    found = jk.compare(old, new, allow_different=True)
    assert found.tasks == 2 and named in found.notes[0].text


def test_model_judges_prompts_count_but_its_address_does_not(make_judge, server, tmp_path):
    old = run_of("1", judge=make_judge())
    with type(server)() as moved:
        assert jk.compare(old, run_of("1", judge=make_judge(api_base=moved.url))).verdict == "ok"
    (tmp_path / "invalid.j2").write_text("Answer again.")
    with pytest.raises(jk.InputError, match="differ in judge's prompts"):
        jk.compare(old, run_of("1", judge=make_judge(prompts=tmp_path)))


def test_moved_rubric_file_and_retagged_case_are_no_difference(tmp_path):
    for name in ("a.yaml", "b.yaml"):
        (tmp_path / name).write_text(f"# {name}\ntone: Polite\n")
    old = run_of("11", rubric=tmp_path / "a.yaml")
    new = judged(attempts("11", tags=["smoke"]), rubric=tmp_path / "b.yaml")
    assert jk.compare(old, new).verdict == "ok"


def test_list_of_results_is_refused():
    with pytest.raises(jk.InputError, match=r"the new run is a list\. Give a run"):
        jk.compare(run_of("1"), list(run_of("1")))
