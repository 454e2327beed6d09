import json

from item_runs import item_run, said

ANSWERS = {
    "a/1": said(False, score=5),
    "a/2": said(score=4),
    "a/3": said(score=4.5),
    "a/4": said(score=4.5),
    "a/drop": said(score=5),
    "b/1": said(None),
    "b/2": said(False),
    "c/1": said(None),
    "c/drop": said(score=5),
}


def chosen(run):
    return {task: (best.trace_id, best.passed) for task, best in run.best_trials().items()}


def test_best_trial_is_never_vetoed_or_undecided():
    run = item_run(ANSWERS)
    assert chosen(run) == {"a": ("a/3", True), "b": ("b/2", False), "c": (None, None)}
    assert list(map(bool, run.best_trials().values())) == [True, False, False]
    none = run.best_trials()["c"]
    assert (none.reward, none.trials, none.undecided, none.vetoed) == (None, 2, 1, 1)


def test_peoples_decisions_count_but_lift_no_veto(tmp_path):
    run = item_run(ANSWERS, out=tmp_path / "run")
    (run.path / "labels.csv").write_text("trace_id,passed\na/3,no\na/4,no\nb/1,yes\nc/drop,yes\n")
    assert chosen(run) == {"a": ("a/2", True), "b": ("b/1", True), "c": (None, None)}


def test_command_lists_each_task(cli, tmp_path):
    run = item_run(ANSWERS, out=tmp_path / "run")
    assert "A trial passed in 1 of 3 tasks." in cli("best", run.path).out
    assert json.loads(cli("best", run.path, "--json").out)["tasks"]["c"]["trace_id"] is None


def test_reward_follows_peoples_decision_in_every_output(cli, tmp_path):
    run = item_run({"a/1": said(score=5), "a/drop": said(score=5)}, out=tmp_path / "run")
    (run.path / "labels.csv").write_text("trace_id,passed\na/1,no\na/drop,yes\n")
    assert list(run.to_pandas()["reward"]) == [0.4, 0]
    assert "Reward: 0.40." in cli("show", run.path, "a/1").out
    assert "0.40" in cli("show", run.path).out
