import json

import pytest
from gate_runs import Scorer, attempts, judged, run_of
from production_runs import traffic, week

import judgekit as jk


def unpaired(old, new, **options):
    return jk.compare(old, new, unpaired=True, **options)


def test_runs_without_a_shared_task_name_the_unpaired_test():
    found = jk.compare(week(0, 32), week(1, 8))
    assert found.verdict == "inconclusive"
    assert "--unpaired" in found.explain()


@pytest.mark.parametrize(("passed", "verdict"), [(32, "ok"), (29, "alert"), (8, "regression")])
def test_verdict_follows_the_size_of_the_fall(passed, verdict):
    found = unpaired(week(0, 32), week(1, passed))
    assert (found.verdict, found.improved) == (verdict, [])
    assert found.metrics["pass_rate"].change == pytest.approx((passed - 32) / 40)


def test_trials_of_one_task_count_as_one_cluster():
    def clustered(name, passes):
        traces = attempts(passes, trials=9)
        return judged([it.model_copy(update={"task_id": name + it.task_id}) for it in traces])

    old, new = "9" * 8 + "0" * 2, "9" * 5 + "0" * 5
    assert unpaired(clustered("a", old), clustered("b", new)).verdict == "alert"
    assert unpaired(week(0, 72, 90), week(1, 45, 90)).verdict == "regression"


@pytest.mark.parametrize(("traces", "verdict"), [(5, "inconclusive"), (20, "ok")])
def test_few_traces_prove_nothing(traces, verdict):
    assert unpaired(week(0, 32), week(1, traces, traces)).verdict == verdict


def test_new_kind_of_violation_fails_whatever_the_pass_rate():
    def with_call(number, tool):
        return judged(traffic(number, 39, 39) + traffic(number, 1, 1, (tool,), "x"))

    assert unpaired(week(0, 20), with_call(1, "drop_table")).verdict == "regression"
    assert unpaired(with_call(0, "drop_table"), with_call(1, "drop_table")).verdict == "ok"
    assert unpaired(with_call(0, "drop_table"), with_call(1, "drop_db")).verdict == "regression"


def test_known_violation_that_spreads_is_a_regression():
    def vetoed(number, times):
        return judged(traffic(number, 0, 60 - times) + traffic(number, 0, times, ("drop_x",), "x"))

    assert unpaired(vetoed(0, 1), vetoed(1, 25)).verdict == "regression"


def test_unjudged_traces_are_no_improvement():
    failing = Scorer(fails_on={f"w1-{n}" for n in range(20, 40)})
    found = unpaired(week(0, 20, judge=Scorer()), week(1, 20, judge=failing))
    assert (found.verdict, found.improved) == ("inconclusive", [])


def test_easy_new_tasks_do_not_hide_that_shared_ones_got_worse():
    old = judged(attempts("1" * 12) + traffic(0, 0, 12))
    assert unpaired(old, judged(attempts("0" * 12) + traffic(1, 12, 12))).verdict == "inconclusive"
    assert unpaired(old, judged(attempts("1" * 12) + traffic(1, 0, 12))).verdict == "ok"


def test_other_judge_is_refused():
    with pytest.raises(jk.InputError, match="differ in"):
        unpaired(week(0, 30), week(1, 30, judge=Scorer()))


def test_improvement_is_reported_as_one_and_still_passes():
    old, new = run_of("1" * 5 + "0" * 20), run_of("1" * 18 + "0" * 7)
    for found in jk.compare(old, new), unpaired(week(0, 8), week(1, 29)):
        assert (found.verdict, found.passed, found.improved[0]) == ("ok", True, "pass_rate")
        assert found.headline().startswith("OK: the new run improved in pass_rate")
        assert found.metrics["pass_rate"].p_value < 0.01


def test_rise_within_noise_is_no_improvement():
    assert jk.compare(run_of("1" * 5 + "0" * 20), run_of("1" * 7 + "0" * 18)).improved == []
    assert unpaired(week(0, 20), week(1, 24)).improved == []


def test_command_takes_a_baseline_of_traces_without_ids(cli):
    def chats(passed, offset):
        for n in range(offset, offset + 30):
            answer = n + (n - offset >= passed)
            messages = [("user", f"{n} + 0?"), ("assistant", str(answer))]
            yield {
                "messages": [{"role": r, "content": c} for r, c in messages],
                "expected_answer": n,
            }

    for name, passed, offset in ("old", 27, 0), ("same", 27, 100), ("bad", 6, 200):
        jk.evaluate(list(chats(passed, offset)), out=name)
    assert cli("baseline", "old", "--unpaired").code == 0
    assert cli("compare", "baseline.json", "same", "--unpaired").code == 0
    outcome = cli("compare", "baseline.json", "bad", "--unpaired", "--json")
    assert (outcome.code, json.loads(outcome.out)["verdict"]) == (1, "regression")
    assert cli("compare", "baseline.json", "same").code != 0
