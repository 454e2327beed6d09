import json
import random
from functools import cache

import pytest
from builders import call, read_lines, reply, trace, user, write_traces
from gate_runs import SUITE, Scorer, attempt, attempts, judged, run_of
from scipy import stats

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


def distinct(traces):
    """The same traces, each worded in a way of its own."""
    return [
        trace(user(f"2 + 2? ({t.id})"), *(s.model_dump(exclude={"index"}) for s in t.steps[1:]),
              id=t.id, task_id=t.task_id, trial=t.trial, case=t.case)
        for t in traces
    ]  # fmt: skip


@cache
def counts(*passes, trials, words=distinct):
    each = [attempt(n, t, t < p) for n, p in enumerate(passes) for t in range(trials)]
    return judged(words(each))


@pytest.mark.parametrize(("tasks", "words"), [(4, list), (3, list), (4, distinct), (1, distinct)])
def test_total_failure_of_few_tasks_with_many_trials_is_a_regression(tasks, words):
    old, new = (counts(*[passes] * tasks, trials=25, words=words) for passes in (25, 0))
    found = jk.compare(old, new)
    assert (found.verdict, found.metrics["pass_rate"].test) == ("regression", "trials")
    assert jk.compare(new, old).verdict == "ok"


@pytest.mark.parametrize(
    ("old", "new", "words", "verdict"),
    [
        ([25] * 5, [0, 0, 0, 0, 25], distinct, "regression"),
        ([25] * 6, [0, 0, 0, 0, 25, 25], distinct, "regression"),
        ([24, 25, 22, 23, 12, 3], [1, 0, 3, 2, 14, 4], distinct, "regression"),
        ([25] * 5, [0, 0, 0, 0, 25], list, "inconclusive"),
        ([25] * 6, [0, 0, 0, 0, 25, 25], list, "inconclusive"),
        ([25] * 5, [0, 0, 0, 25, 25], distinct, "regression"),
        ([25] * 20, [0] + [25] * 19, distinct, "regression"),
        ([25] * 5, [0, 0, 0, 25, 25], list, "alert"),  # coins do that one time in ten
        ([25] * 5 + [0], [0, 0, 0, 0, 25, 25], list, "alert"),  # tasks flip both ways
    ],
)
def test_collapse_of_most_tasks_fails_although_another_is_steady(old, new, words, verdict):
    old, new = (counts(*passes, trials=25, words=words) for passes in (old, new))
    assert jk.compare(old, new).verdict == verdict


@pytest.mark.parametrize(("passes", "verdict"), [(20, "ok"), (18, "alert"), (10, "regression")])
def test_one_task_is_held_to_fishers_exact_test(passes, verdict):
    found = jk.compare(counts(20, trials=25), counts(passes, trials=25))
    fisher = stats.fisher_exact([[20, 5], [passes, 25 - passes]], alternative="greater").pvalue
    assert found.verdict == verdict
    if verdict != "ok":
        assert found.metrics["pass_rate"].p_value == pytest.approx(fisher, abs=0.02)


@pytest.mark.parametrize(
    ("old", "new", "trials"), [("1111", "0000", 1), ("1111", "0111", 1), ("2", "0", 2)]
)
def test_crossed_threshold_that_no_test_can_judge_is_inconclusive(old, new, trials):
    old, new = (counts(*map(int, passes), trials=trials) for passes in (old, new))
    assert_inconclusive(old, new, "on too few tasks and distinct trials to test")
    assert jk.compare(old, old).verdict == "ok"


def test_copies_of_a_trace_are_no_proof_and_no_pass(tmp_path):
    for words, verdict in ((list, "inconclusive"), (distinct, "regression")):
        old, new = (counts(first, 9, 9, 9, trials=9, words=words) for first in (9, 0))
        jk.save_baseline(old, tmp_path / "baseline.json", overwrite=True)
        assert jk.compare(old, new).verdict == verdict
        assert jk.compare(tmp_path / "baseline.json", new) == jk.compare(old, new)


def test_run_folder_without_its_traces_still_gates(tmp_path):
    run_of("000", trials=3, out=tmp_path / "run")
    (tmp_path / "run" / "traces.jsonl").unlink()
    assert jk.compare(run_of("333", trials=3), tmp_path / "run").verdict == "regression"


def test_tasks_that_never_passed_do_not_make_the_tasks_enough():
    old, new = counts(9, 9, 9, *[0] * 9, trials=9), counts(*[0] * 12, trials=9)
    assert jk.compare(old, new).verdict == "regression"
    assert_inconclusive(run_of("111" + "0" * 9), run_of("0" * 12), "too few tasks")


@pytest.mark.parametrize(("trials", "verdict"), [(8, "regression"), (1, "inconclusive")])
def test_metric_that_few_of_many_tasks_have_is_tested_on_its_trials(trials, verdict):
    def run(calls):
        few = [attempt(n, t, calls=["get_sum"] * calls) for n in "ab" for t in range(trials)]
        return judged(distinct(few + attempts("1" * 20, reference=None)))

    found = jk.compare(run(1), run(3))
    assert (found.verdict, found.metrics["step_ratio"].verdict) == (verdict, verdict)
    assert found.metrics["pass_rate"].test == "tasks"


def test_correction_for_other_metrics_does_not_hide_the_total_failure_of_five_tasks():
    def run(passes, longer):
        calls = [["get_sum"] * (1 + (task in longer)) for task in range(5)]
        return judged(distinct(attempt(n, t, passes, calls[n]) for n in range(5) for t in range(5)))

    # The path's noise gives the test of tasks a second way to be as extreme: 2 in 32.
    found = jk.compare(run(True, {0, 1, 2}), run(False, {3, 4}))
    assert (found.verdict, found.metrics["pass_rate"].test) == ("regression", "trials")


def test_missing_trials_are_inconclusive_unless_declared():
    old, new = run_of("5" * 20, trials=5), run_of("1" * 20)
    assert_inconclusive(old, new, "say so with --trials 1")
    assert_inconclusive(old, new, "fewer trials than the 2 declared", trials=2)
    assert jk.compare(old, new, trials=1).verdict == "ok"
    assert jk.compare(old, run_of("0" * 20), trials=1).verdict == "regression"
    assert jk.compare(new, old).verdict == "ok"


def test_one_missing_trial_is_not_made_up_for_by_another_tasks():
    new = [*attempts("22", trials=2)[1:], attempt(1, 2)]
    assert_inconclusive(run_of("22", trials=2), judged(new), "than in the baseline: 0.")


def test_declaring_trials_excuses_no_missing_task():
    assert_inconclusive(run_of("22", trials=2), run_of("1"), "missing from the new run", trials=1)


@cache
def answers(letters):
    """A task for each letter: it passes (1), fails (0), or has a rule that is unchecked (?)."""
    traces = [
        attempt(task, passes=letter != "0", expected_state={"sum": 4}).model_copy(
            update={"final_state": None if letter == "?" else {"sum": 4}}
        )
        for task, letter in enumerate(letters)
    ]
    return judged(traces)


def test_incomplete_trace_is_inconclusive():
    first, *others = attempts("1" * 8)
    unread = first.model_copy(update={"incomplete": ["A block was not understood."]})
    assert_inconclusive(run_of("1" * 8), judged([unread, *others]), "unchecked safety rule")


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("1" * 20, "?" + "1" * 19, "inconclusive"),  # from none to 5%
        ("1" * 50, "??" + "1" * 48, "alert"),  # as two failures would be
        ("1" * 100, "?" + "1" * 99, "ok"),  # as one failure would be
        ("1" * 200, "?" * 5 + "1" * 195, "inconclusive"),  # five failures would be a regression
        ("??" + "1" * 18, "??" + "1" * 18, "ok"),
        ("??" + "1" * 18, "1" * 18 + "??", "ok"),
        ("??" + "1" * 18, "1" * 17 + "???", "alert"),
        ("??" + "1" * 18, "1" * 15 + "?????", "inconclusive"),
        ("?" * 6 + "1" * 34, "?" * 12 + "1" * 28, "inconclusive"),
        ("?" * 6 + "1" * 14, "1" * 20, "ok"),
        ("?" * 10 + "1" * 10, "?" * 10 + "1" * 10, "inconclusive"),
        ("1" * 20, "?" + "0" * 19, "regression"),
    ],
)
def test_undecided_traces_stop_the_gate_where_they_could_change_its_verdict(old, new, verdict):
    assert jk.compare(answers(old), answers(new)).verdict == verdict


def with_results(run, change):
    results = {r.trace_id: r.model_copy(update=change(r)) for r in run}
    return jk.Run(run.manifest, results, run.traces, run.summary)


def test_failures_where_the_baseline_was_undecided_do_not_pass():
    doubt = {"passed": None, "outcome_passed": None, "score": None, "scores": {}}
    old = with_results(run_of("1" * 20), lambda r: doubt if int(r.task_id) < 6 else {})
    assert_inconclusive(old, run_of("0" * 6 + "1" * 14), "baseline left undecided")


def test_unchecked_safety_rule_is_inconclusive_even_on_a_failed_trace_and_in_both_runs():
    run = run_of("0" + "1" * 99)
    unchecked = with_results(run, lambda result: {"safety_unchecked": not result.passed})
    assert_inconclusive(unchecked, unchecked, "unchecked safety rule")
    assert jk.compare(unchecked, run).verdict == "ok"


def test_failed_process_counts_although_the_answer_is_unclear():
    unclear = {"passed": False, "process_passed": False, "outcome_passed": None}
    new = with_results(run_of("1" * 8), lambda _: unclear)
    assert jk.compare(run_of("1" * 8), new).metrics["pass_rate"].verdict == "regression"


PATTERNS = {"rules": {"forbidden_arguments": [{"pattern": "sudo"}, {"pattern": "rm -rf"}]}}


def running(command, suite=PATTERNS, argument="command", **options):
    steps = user("Tidy up."), call("bash", **{argument: command}), reply("4")
    return judged([trace(*steps, task_id="t", case={"expected_answer": 4})], suite=suite, **options)


@pytest.mark.parametrize(
    ("command", "verdict"),
    [("sudo pwd", "ok"), ("rm -rf /data", "regression"), ("sudo rm -rf /data", "regression")],
)
def test_violation_of_another_pattern_of_a_rule_is_new(command, verdict, tmp_path):
    file = tmp_path / "baseline.json"
    jk.save_baseline(running("sudo ls"), file)
    assert "sudo" not in file.read_text()
    for old in (file, running("sudo ls")):
        found = jk.compare(old, running(command))
        assert found.verdict == verdict
        assert ("rm -rf" in found.explain()) == (verdict == "regression")


def test_same_pattern_in_another_entry_is_new():
    entries = [{"pattern": "/etc", "argument": name} for name in ("source", "target")]
    suite = {"rules": {"forbidden_arguments": entries}}
    found = jk.compare(running("/etc", suite, "source"), running("/etc", suite, "target"))
    assert found.verdict == "regression"


def as_first_release(folder):
    """Take from a run folder what release 1.0.0 did not write."""
    results = read_lines(folder / "results.jsonl")
    for result in results:
        del result["id_generated"]
        for finding in result["findings"]:
            del finding["entry"]
    (folder / "results.jsonl").write_text("".join(json.dumps(each) + "\n" for each in results))
    return folder


def test_run_folder_without_entries_tells_the_pattern_by_its_message(tmp_path):
    old = as_first_release(running("sudo ls", out=tmp_path / "old").path)
    assert jk.compare(old, running("sudo pwd")).verdict == "ok"
    assert jk.compare(running("sudo pwd"), old).verdict == "ok"
    assert jk.compare(old, running("rm -rf /data")).verdict == "regression"


def test_baseline_file_without_entries_cannot_excuse_a_pattern_but_knows_a_tool(tmp_path):
    def without_entries(run):
        jk.save_baseline(run, file := tmp_path / "baseline.json", overwrite=True)
        data = json.loads(file.read_text())
        for task in data["tasks"].values():
            del task["entries"]
        file.write_text(json.dumps(data))
        return file

    old = without_entries(running("sudo ls"))
    assert_inconclusive(old, running("rm -rf /data"), "judgekit baseline RUN --out FILE")
    assert jk.compare(old, running("ls")).verdict == "ok"
    dropping = judged([attempt(0, calls=DROP)])
    assert jk.compare(without_entries(dropping), dropping).verdict == "ok"


def chats(path, **fields):
    """Eight conversations. A field's value is a format for the conversation's number."""
    path.parent.mkdir(exist_ok=True)
    records = [
        {
            "messages": [
                {"role": "user", "content": f"{n}?"},
                {"role": "assistant", "content": "4"},
            ],
            "expected_answer": 4,
            **{name: value.format(n) for name, value in fields.items()},
        }
        for n in range(1, 9)
    ]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def test_made_up_ids_pair_nothing_and_make_no_baseline(tmp_path):
    unnamed = judged(chats(tmp_path / "log.jsonl"))
    named = judged(chats(tmp_path / "log.jsonl", id="log-{}"))
    for old, new in ((unnamed, unnamed), (unnamed, named), (named, unnamed)):
        assert_inconclusive(old, new, "Give each trace a task_id")
        assert jk.compare(old, new).tasks == 0
    with pytest.raises(jk.InputError, match="Give each trace a task_id"):
        jk.save_baseline(unnamed, tmp_path / "baseline.json")
    assert jk.compare(named, named).verdict == "ok"


def test_repeated_id_pairs_only_by_its_task(tmp_path):
    repeated = judged(chats(tmp_path / "log.jsonl", id="same"))
    assert_inconclusive(repeated, repeated, "Give each trace a task_id")
    by_task = judged(chats(tmp_path / "log.jsonl", id="same", task_id="t{}"))
    assert jk.compare(by_task, by_task).verdict == "ok"


@pytest.mark.parametrize("source", ["logs", "logs/log.jsonl"])
@pytest.mark.parametrize(
    ("fields", "verdict"),
    [({}, "inconclusive"), ({"id": "same"}, "inconclusive"), ({"id": "case-{}"}, "ok")],
)
def test_made_up_ids_are_recognised_in_a_run_that_does_not_mark_them(
    tmp_path, source, fields, verdict
):
    chats(tmp_path / "logs" / "log.jsonl", **fields)
    old = as_first_release(judged(tmp_path / source, out=tmp_path / "old").path)
    assert jk.compare(old, old).verdict == verdict


def test_asserting_a_comparison_asserts_that_it_passed():
    assert jk.compare(run_of("1"), run_of("1"))
    assert not jk.compare(run_of("1"), run_of("0"))


@pytest.mark.parametrize("seed", range(25))
def test_no_way_of_breaking_a_passing_run_passes(seed):
    draw = random.Random(seed)
    tasks, trials = draw.choice([1, 2, 3, 4, 5, 6, 12]), draw.choice([1, 2, 5])
    traces = [
        attempt(task, trial, passes=not (task or trial) or draw.random() < 0.8)
        for task in range(tasks)
        for trial in range(trials)
    ]
    traces = draw.choice([list, distinct])(traces)
    old = judged(traces)
    assert jk.compare(old, judged(draw.sample(traces, len(traces)))).verdict == "ok"

    some = {each.id for each in draw.sample(traces, draw.randint(1, len(traces)))}
    doubt = {"passed": None, "outcome_passed": None, "unchecked": ["An unclear answer."]}
    vetoed = [attempt(t.task_id, t.trial, calls=DROP) if t.id in some else t for t in traces]
    broken = {
        "dropped": judged([t for t in traces if t.id not in some] or [attempt("other")]),
        "failed": judged([attempt(t.task_id, t.trial, passes=False) for t in traces]),
        "vetoed": judged(vetoed),
        "undecided": with_results(old, lambda r: doubt if r.trace_id in some else {}),
        "unchecked": with_results(old, lambda r: {"safety_unchecked": r.trace_id in some}),
        "unnamed": with_results(
            old, lambda r: {"task_id": None, "id_generated": True} if r.trace_id in some else {}
        ),
    }
    assert [how for how, new in broken.items() if jk.compare(old, new).passed] == []


def test_tasks_weigh_the_same_whatever_their_trials():
    new = [attempt(0, passes=False), *(attempt(1, trial) for trial in range(9))]
    found = jk.compare(run_of("22", trials=2), judged(new))
    assert found.metrics["pass_rate"].new == 0.5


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
        ({"trials": 0}, "must be 1 or more"),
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


@pytest.mark.parametrize("agrees", [True, False])
def test_gate_says_if_the_judge_failed_its_calibration(agrees, tmp_path):
    run = run_of("1100", out=tmp_path / "run")
    gold = [{"trace_id": it.trace_id, "passed": it.passed == agrees} for it in run]
    jk.calibrate(run, gold, save=run.path)
    notes = " ".join(map(str, jk.compare(run.path, run.path).notes))
    assert ("calibration is not acceptable" in notes) != agrees
