"""Second judges, repeats and calibrations, as a run uses them."""

import json
import re
from datetime import timedelta
from itertools import cycle

import pytest
from builders import long_trace, short_trace, write_traces
from scripted_server import Fail, deduction

import judgekit as jk
from judgekit.review import Review

GOLD = [{"trace_id": f"short-{n}", "outcome_passed": n % 2} for n in range(20)]


def traces(count, **fields):
    return [short_trace(n, **fields) for n in range(count)]


def number(asked):
    return int(re.search(r"Refund order (\d+)", asked.text)[1]) - 1042


def is_second(asked):
    return asked.body["model"] == "second"


def in_turn(server, *answers):
    """Each request gets the next of these changes to a verdict."""
    turns = cycle(answers)

    def respond(asked):
        with server.lock:
            return asked.verdict(**next(turns))

    server.respond = respond


@pytest.fixture
def judges(make_judge):
    return {"judge": make_judge(), "second_judge": make_judge("openai/second")}


def test_share_is_a_tenth_and_stays_the_same_as_the_set_grows(server, make_judge):
    def chosen(some, **share):
        run = jk.evaluate(some, second_judge=make_judge("openai/second"), **share)
        return {result.trace_id for result in run if result.second_opinion is not None}

    few, many = chosen(traces(100)), chosen(traces(300)[::-1])
    assert few and few == many & {f"short-{n}" for n in range(100)}
    assert 17 <= len(many) <= 43  # 99% of binomial draws
    assert len(server.requests) == len(many)
    assert few < chosen(traces(100), cross_check=0.3)
    assert len(chosen(traces(10), cross_check=1)) == 10


def test_disagreement_queues_a_trace_and_leaves_its_decision(server, judges, tmp_path):
    def respond(asked):
        answer = asked.verdict(score=5)
        if is_second(asked) and number(asked) == 1:
            answer["scores"]["tool_use"] = 4
        return answer | {"goal_met": not (is_second(asked) and number(asked) == 2)}

    server.respond = respond
    run = jk.evaluate(traces(4), **judges, cross_check=1, out=tmp_path)
    assert [(r.passed, r.needs_review) for r in run] == [(True, n in (1, 2)) for n in range(4)]
    assert run[1].disagreements == ["tool_use: 5 by openai/scripted, 4 by openai/second"]
    check = run.summary.crosscheck
    assert (check.disagreements, check.harsher) == (["short-2", "short-1"], "b")
    assert Review(run).ids == ["short-2", "short-1"]


def test_judges_disagree_even_where_a_rule_decides(server, judges):
    server.respond = lambda asked: asked.verdict(goal_met=not is_second(asked))
    run = jk.evaluate(
        traces(1, task_id="t"), **judges, cross_check=1, cases={"t": {"must_say": ["refunded"]}}
    )
    assert run[0].passed and run[0].second_opinion.passed and run[0].needs_review


def test_second_judge_that_fails_is_no_disagreement(server, judges):
    server.respond = lambda asked: "No idea." if is_second(asked) else asked.verdict()
    run = jk.evaluate(traces(2), **judges, cross_check=1)
    assert [(r.passed, r.needs_review) for r in run] == [(True, False)] * 2
    assert "second judge gave no verdict on 2 traces" in " ".join(run.summary.notes)
    assert "no trace" in run.summary.crosscheck.headline()


def test_empty_share_is_said(judges):
    run = jk.evaluate(traces(2), **judges, cross_check=0)
    assert run.summary.crosscheck is None and "--cross-check" in " ".join(run.summary.notes)


def test_judge_is_no_check_on_itself(make_judge):
    twice = jk.evaluate(traces(2), judge=make_judge(), second_judge=make_judge(), cross_check=1)
    assert "same as the first" in " ".join(twice.summary.notes)
    again, other = (
        jk.evaluate(traces(2), judge=make_judge(f"openai/{n}")) for n in ("scripted", 2)
    )
    assert "same judge" in str(jk.crosscheck(twice, again))
    assert "same judge" not in str(jk.crosscheck(twice, other))


def test_repeats_give_the_median_and_the_spread(server, make_judge, tmp_path):
    in_turn(server, {"score": 5}, {"score": 1}, {"score": 4})
    run = jk.evaluate(traces(1), judge=make_judge(), repeats=3, out=tmp_path)
    result = run[0]
    assert (result.score, result.passed, sorted(result.repeats.scores)) == (4, True, [1, 4, 5])
    assert result.repeats.spread["tool_use"] == run.summary.repeat_spread.estimate == 4
    assert result.needs_review


def test_each_repeat_is_paid_for_once_and_only_by_the_first_judge(server, judges):
    def asked(repeats):
        server.requests.clear()
        jk.evaluate(traces(1), **judges, cross_check=1, repeats=repeats)
        return sorted(request.body["model"] for request in server.requests)

    assert asked(1) == ["scripted", "second"]
    assert asked(3) == ["scripted", "scripted"]
    assert asked(3) == []


def test_every_segment_is_repeated(server, make_judge):
    jk.evaluate([long_trace()], judge=make_judge())
    once = len(server.requests)
    result = jk.evaluate([long_trace()], judge=make_judge(), repeats=2)[0]
    assert len(server.requests) == 2 * once
    assert all(segment.verdict for segment in result.segments) and not result.needs_review


def test_tied_repeats_decide_nothing(server, make_judge, tmp_path):
    in_turn(server, {"score": 4, "goal_met": True}, {"score": 5, "goal_met": False})
    result = jk.evaluate(traces(1), judge=make_judge(), repeats=2, out=tmp_path)[0]
    assert (result.score, result.passed, result.needs_review) == (4.5, None, True)
    assert "repeats" in result.explain() and "use a model" not in result.explain()


@pytest.mark.parametrize(("faults", "passed"), [(1, True), (2, False)])
def test_critical_fault_counts_when_most_repeats_find_it(server, make_judge, faults, passed):
    found = {"deductions": [deduction(3, "Refunded.", "critical")]}
    in_turn(server, *[found] * faults, *[{}] * (3 - faults))
    assert jk.evaluate(traces(1), judge=make_judge(), repeats=3)[0].passed is passed


def test_failed_repeat_leaves_no_median_until_it_is_answered(server, make_judge):
    server.respond = lambda asked: Fail(500) if asked.number == 2 else asked.verdict()
    settings = {"judge": make_judge(retries=0), "repeats": 3}
    first, second = (jk.evaluate(traces(1), **settings)[0] for _ in range(2))
    assert (first.status, first.score, second.score, len(server.requests)) == ("error", None, 4, 4)


def test_run_shows_its_judge_as_never_calibrated_calibrated_or_stale(server, make_judge):
    server.respond = lambda asked: asked.verdict(goal_met=number(asked) % 2 == 1)
    first = jk.evaluate(traces(20), judge=make_judge())
    made = jk.calibrate(first, GOLD)
    old = made.model_copy(update={"created_at": made.created_at - timedelta(days=31)})

    def status(**changes):
        run = jk.evaluate(traces(1), **{"judge": make_judge(), "calibration": made, **changes})
        return run.summary.trust.status

    assert (first.summary.trust.status, status()) == ("never calibrated", "calibrated")
    assert status(calibration=old) == status(judge=make_judge("openai/other")) == "stale"
    assert status(rubric="support") == status(judge=make_judge(strategy="whole")) == "stale"


@pytest.mark.parametrize(("agent", "warns"), [("scripted", True), ("second", True), ("x", False)])
def test_judge_that_is_the_agents_model_is_named(judges, agent, warns):
    run = jk.evaluate(traces(1, agent={"model": agent}), **judges)
    assert (f"openai/{agent}, is the model that the agent used" in str(run.summary.trust)) == warns


def test_flags(cli, server, tmp_path):
    server.respond = lambda a: a.verdict(goal_met=number(a) % 2 == 1 or is_second(a))
    write_traces(tmp_path / "t.jsonl", traces(20))
    (tmp_path / "gold.json").write_text(json.dumps(GOLD))
    run = "run", "t.jsonl", "--judge", "openai/scripted", "--api-base", server.url, "--out"
    assert "never calibrated" in cli(*run, "a").out
    assert "no calibration" in cli(*run, "b", "--calibration", "a").err
    assert "not a calibration" in cli(*run, "b", "--calibration", "gold.json").err
    assert cli("calibrate", "a", "--gold", "gold.json").code == 0
    second = "--second-judge", "openai/second", "--second-api-base", server.url
    done = cli(*run, "b", *second, "--cross-check", 1, "--repeats", 2, "--calibration", "a")
    assert done.code == 0
    for text in ("Judge calibrated: kappa 1.00", "disagree on 10 of 20", "Between repeats"):
        assert text in done.out
    for bad in (("--cross-check", 1), (*second, "--cross-check", 10), ("--repeats", 0)):
        assert cli(*run, "c", *bad).code == 2


@pytest.mark.parametrize(
    ("answers", "met", "passed"),
    [
        (["yy", "ny"], None, None),
        (["yy", "?y"], None, None),
        (["yy", "ny", "?y"], None, None),
        (["yy", "ny", "yn"], True, None),
        (["ny", "yy", "yy"], True, True),
        (["yy", "ny", "ny"], False, False),
    ],
)
def test_items_and_a_pass_need_a_majority_of_the_repeats(answers, met, passed):
    class Own:
        name = "own"

        def judge(self, brief):
            items = [
                {"item": item, "met": said == "y", "step": 3, "quote": "Refunded."}
                for item, said in zip("AB", answers[brief.repeat], strict=True)
                if said != "?"
            ]
            return jk.Verdict(goal_met=True, checklist=items)

    rubric = {"checklist": ["A", "B"]}
    [result] = jk.evaluate(traces(1), judge=Own(), rubric=rubric, repeats=len(answers))
    assert (result.checklist[0].met, result.passed, result.needs_review) == (met, passed, True)
