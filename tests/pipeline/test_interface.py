"""`evaluate`'s arguments, and what a run asks of a user's own judge."""

import asyncio
import gc
import inspect
from concurrent.futures import ThreadPoolExecutor

import pytest
from builders import long_trace, short_trace

import judgekit as jk


@pytest.mark.parametrize("function", [jk.evaluate, jk.dry_run])
def test_misspelt_argument_gets_a_suggestion(function):
    with pytest.raises(jk.InputError, match='Did you mean "rubric"'):
        function([short_trace()], rubrik="general")


@pytest.mark.parametrize("function", [jk.evaluate, jk.aevaluate, jk.dry_run])
def test_help_shows_every_argument_and_describes_it(function):
    names = list(inspect.signature(function).parameters)
    assert {"traces", "judge", "max_cost"} <= set(names)
    assert [name for name in names if f"{name}: " not in jk.evaluate.__doc__] == []


def test_run_leaves_the_garbage_collector_alone():
    seen = []
    jk.evaluate([short_trace()], on_result=lambda _: seen.append(gc.get_threshold()))
    assert seen == [gc.get_threshold()]


def wrappers(inner):
    class InAttribute:
        name = "mine"

        def __init__(self):
            self.models = {"first": inner}

        def judge(self, brief):
            return self.models["first"].judge(brief)

    class InClosure:
        name = "mine"

        async def judge(self, brief):
            return (await inner.judge(brief)).model_copy(update={"summary": "Mine."})

    class ThroughEvaluate:
        name = "mine"

        def judge(self, brief):
            return jk.evaluate_trace(brief.trace, judge=inner).verdict

    class Outer:
        name, first = "mine", InClosure()

        def judge(self, brief):
            return self.first.judge(brief)

    return InAttribute(), InClosure(), ThroughEvaluate(), Outer()


@pytest.mark.parametrize("number", range(4))
def test_dry_run_counts_the_requests_of_a_wrapped_model_and_sends_none(server, make_judge, number):
    judge, traces = wrappers(make_judge())[number], [long_trace(), short_trace()]
    estimate = jk.dry_run(traces, judge=judge)
    assert not server.requests
    assert jk.evaluate(traces, judge=judge).summary.passed == 2
    assert estimate.requests == len(server.requests) == 3


class Paid:
    name = "paid"
    calls = 0

    def judge(self, brief):
        self.calls += 1
        return jk.Verdict(goal_met=True)


def test_dry_run_never_calls_a_judge_whose_cost_is_unknown():
    with pytest.raises(jk.InputError, match="estimate_cost"):
        jk.dry_run([short_trace()], judge=(judge := Paid()))
    assert judge.calls == 0


def test_dry_run_adds_up_the_cost_that_a_judge_declares():
    class Declares(Paid):
        def estimate_cost(self, brief):
            return jk.Spend(requests=1, cost=0.25)

    spend = jk.dry_run([short_trace(n) for n in range(3)], judge=(judge := Declares()))
    assert (spend.requests, spend.cost, judge.calls) == (3, 0.75, 0)


def test_wrapper_cannot_pass_off_an_invented_quote_as_verified(make_judge):
    inner = make_judge()

    class Adds:
        name = "adds"

        async def judge(self, brief):
            claim = jk.Deduction(step=3, quote="invented", reason="Bad.", verified=True)
            return (await inner.judge(brief)).model_copy(update={"deductions": [claim]})

    result = jk.evaluate_trace(short_trace(), judge=Adds())
    assert [each.verified for each in result.verdict.deductions] == [False]


def test_half_surrogate_in_a_finding_reaches_the_run_folder_as_a_replacement(tmp_path):
    def grader(trace, case):
        yield jk.Finding(rule="own", step=1, message="Cut \ud83d")

    run = jk.evaluate([short_trace()], graders=[grader], out=tmp_path)
    assert run[0].findings[0].message == "Cut \ufffd"


@pytest.mark.parametrize("way", ["thread", "run"])
def test_dry_run_refuses_a_request_that_it_cannot_count(server, make_judge, way):
    inner = make_judge()

    class Escapes:
        name = "mine"

        def judge(self, brief):
            if way == "run":
                return jk.evaluate([brief.trace], judge=inner)[0].verdict
            with ThreadPoolExecutor() as pool:
                return pool.submit(asyncio.run, inner.judge(brief)).result()

    with pytest.raises(jk.InputError, match="estimate_cost"):
        jk.dry_run([short_trace()], judge=Escapes())
    assert not server.requests
    assert jk.evaluate_trace(short_trace(), judge=Escapes()).passed is True


@pytest.mark.parametrize("estimate", [lambda brief: 0.25, lambda brief: 1 / 0])
def test_broken_estimate_is_an_error_and_no_cost_of_zero(estimate):
    judge = Paid()
    judge.estimate_cost = estimate
    with pytest.raises(jk.InputError):
        jk.dry_run([short_trace()], judge=judge)


def test_built_in_judge_with_a_replaced_method_is_blind_and_checked(make_judge):
    judge, seen = make_judge(), []
    judge.judge = lambda brief: seen.append(brief.case.must_say) or jk.Verdict()
    result = jk.evaluate_trace(short_trace(), judge=judge, case={"must_say": "Refunded"})
    assert (seen, result.status, result.passed) == ([None], "error", None)


def test_subclass_of_the_rules_judge_may_have_settings_and_a_dry_run():
    class Strict(jk.RulesJudge):
        name = "strict"

        def __init__(self):
            self.settings = {"level": 2}

    assert jk.evaluate([short_trace()], judge=Strict()).manifest.judge["level"] == 2
    assert jk.dry_run([short_trace()], judge=Strict()).cost == 0
