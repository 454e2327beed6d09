import pytest
from builders import call, reply, trace, user
from report_helpers import Judge, faulting

import judgekit as jk
from judgekit.analysis import derive_references


def run_of(tasks, suite=None):
    traces = [
        trace(user("Go."), *steps, id=f"{task}{n}", task_id=task, trial=n)
        for task, trials in tasks.items()
        for n, steps in enumerate(trials)
    ]
    return jk.evaluate(traces, cases={task: {"must_say": "yes"} for task in tasks}, suite=suite)


PASS, FAIL = [reply("yes")], [reply("no")]


def test_trials_give_pass_at_k_pass_hat_k_and_the_tasks_that_flip():
    trials = run_of({"a": [PASS] * 3, "b": [PASS, FAIL, FAIL], "c": [FAIL] * 3}).summary.trials
    assert [e.estimate for e in trials.pass_at_k.values()] == pytest.approx([4 / 9, 5 / 9, 2 / 3])
    assert [e.estimate for e in trials.pass_hat_k.values()] == pytest.approx([4 / 9, 1 / 3, 1 / 3])
    assert trials.flipping_tasks == ["b"]


def test_repeating_each_task_does_not_narrow_the_interval():
    once, often = (
        run_of({f"t{n}": [PASS if n % 2 else FAIL] * trials for n in range(10)}).summary.score
        for trials in (1, 8)
    )
    assert often.interval == pytest.approx(once.interval)
    assert (once.n, often.n) == (10, 80)


def test_problems_are_ranked_with_vetoes_first():
    run = run_of(
        {"a": [FAIL] * 3, "b": [[call("drop"), *PASS]], "c": [PASS]},
        {"tools": {"forbidden": "drop"}},
    )
    ranked = [
        (p.title, p.priority, p.share.estimate, p.example_trace) for p in run.summary.problems
    ]
    assert ranked == [
        ("Forbidden call (drop)", "urgent", 0.25, "b0"),
        ("The user was not told something", "high", 0.75, "a0"),
    ]
    assert {name: e.estimate for name, e in run.summary.buckets.items()} == {
        "reasoning": 0.75,
        "tool": 0.25,
    }
    assert [e.estimate for e in run.summary.quadrants.values()] == [0.2, 0.6, 0.2, 0]
    assert run.summary.vetoed == ["b0"]


def test_reference_is_the_passing_run_of_median_length():
    trials = [[*[call("get", n=n)] * n, *PASS] for n in (9, 1, 3)]
    (case,) = derive_references(run_of({"a": [*trials, FAIL, FAIL], "b": [FAIL]}))
    assert (case.task_id, [each.arguments for each in case.reference]) == ("a", [{"n": 3}] * 3)


def test_a_veto_is_its_traces_problem_whatever_went_wrong_before_it():
    early = [call("get", error="Error: no such id"), call("drop"), *PASS]
    records = [trace(user("Go."), *steps, id=n) for n, steps in enumerate([early, early[1:]])]
    records.append(trace(user("Go."), early[0], *PASS, id="no veto"))
    judge = faulting(2, "get", fix_target="harness", fix="Fix get.")
    run = jk.evaluate(records, suite={"tools": {"forbidden": "drop"}}, judge=judge)
    assert run["0"].first_divergence.step == 2
    urgent, other = run.summary.problems
    assert (urgent.title, urgent.traces, urgent.example_step) == ("Forbidden call (drop)", 2, 3)
    assert urgent.fix.startswith("Take the tool away")
    assert (other.priority, other.example_trace, other.fix) == ("high", "no veto", "Fix get.")


def test_missing_unwanted_and_wrong_changes_are_different_problems():
    right = call("book", seat=1, legs=[{"day": 2}])
    trials = {
        "right": [right],
        "missing": [call("get_seats")],
        "unwanted": [right, call("book", seat=9)],
        "failed": [right | {"result": None, "error": "Error: invalid seat"}],
        "seat": [call("book", seat=2, legs=[{"day": 2}])],
        "day": [call("book", seat=1, legs=[{"day": 3}])],
        "legs": [call("book", seat=1, legs=[])],
    }
    records = [trace(user("Go."), *steps, *PASS, id=n, task_id="t") for n, steps in trials.items()]
    case = {"expected_actions": [{"tool": "book", "arguments": right["arguments"]}]}
    problems = jk.evaluate(records, cases={"t": case}).summary.problems
    assert {p.title: p.trace_ids for p in problems if p.trace_ids != ["failed"]} == {
        "Wrong argument legs (book)": ["day", "legs"],
        "Wrong argument seat (book)": ["seat"],
        "Missing change (book)": ["missing"],
        "Unwanted change (book)": ["unwanted"],
    }
    assert len({p.fix for p in problems}) == 5


def test_a_problem_has_the_judges_fix_only_if_all_its_traces_have():
    def fixes(*suggested):
        def answer(brief):
            own = {"fix_target": "prompt", "fix": suggested[int(brief.trace.id)]}
            return faulting(2, "no", **own).judge(brief)

        records = [trace(user("Go."), *FAIL, id=n) for n in range(len(suggested))]
        return [p.fix for p in jk.evaluate(records, judge=Judge(answer)).summary.problems]

    assert fixes("Count them.", "Count them.") == ["Count them."]
    assert fixes("Count them.", "Ask first.") == [
        "Say in the prompt what the agent got wrong here."
    ]
