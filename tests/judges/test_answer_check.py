"""An unclear answer is settled by one small request, and the judge of the trace stays blind."""

import re

import pytest
from builders import call, reply, trace, user

import judgekit as jk
from judgekit.cli._run import exit_code

CASE = {"expected_answer": ["Canberra", "THE-OTHER-KEY"]}


def hedged(answer="Either Canberra or Sydney, I think."):
    return trace(user("Capital of Australia?"), call("search", "RAW-RESULT"), reply(answer))


@pytest.mark.parametrize("matches", [True, False, None])
def test_models_view_of_an_unclear_answer_counts_on_the_rules_side(server, make_judge, matches):
    def respond(asked):
        return (
            {"reason": "THE-REASON", "matches": matches}
            if asked.is_answer_check
            else asked.verdict()
        )

    server.respond = respond
    result = jk.evaluate_trace(hedged(), judge=make_judge(), case=CASE)
    assert (result.passed, result.needs_review) == (matches, matches is None)
    assert result.outcome_decided_by == (None if matches is None else "rules")
    assert ("THE-REASON" in result.explain()) == (matches is not None)
    blind, check = sorted(server.requests, key=lambda asked: asked.is_answer_check)
    assert "THE-OTHER-KEY" not in blind.text
    assert "RAW-RESULT" not in check.text
    assert all(part in check.text for part in ("Capital of", "or Sydney", "THE-OTHER-KEY"))


@pytest.mark.parametrize("answer", ["Canberra", "Sydney"])
def test_clear_answer_takes_no_extra_request(server, make_judge, answer):
    result = jk.evaluate_trace(hedged(answer), judge=make_judge(), case=CASE)
    assert (result.passed, len(server.requests)) == (answer == "Canberra", 1)


@pytest.mark.parametrize("invalid", ["Yes.", {"matches": "no"}, {"reason": "Fine."}])
def test_check_that_fails_is_an_error_and_no_pass(server, make_judge, invalid):
    server.respond = lambda asked: invalid if asked.is_answer_check else asked.verdict()
    result = jk.evaluate_trace(hedged(), judge=make_judge(), case=CASE)
    assert (result.status, result.passed) == ("error", None)


def test_accepted_answer_does_not_cover_for_an_unchecked_state(server, make_judge):
    server.respond = lambda a: a.verdict(matches=True) if a.is_answer_check else a.verdict()
    case = CASE | {"expected_state": {"sent": True}}
    assert jk.evaluate_trace(hedged(), judge=make_judge(), case=case).outcome_passed is None


@pytest.mark.parametrize(
    ("secret", "steps"),
    [
        ("sunshine", [call("cat", "password: sunshine"), reply("Canberra or sunshine, I think.")]),
        ("1111", [reply("And your PIN?"), user("1111"), reply("Probably Canberra.")]),
    ],
)
def test_check_shows_no_secret(server, make_judge, secret, steps):
    jk.evaluate_trace(trace(user("Capital?"), *steps), judge=make_judge(), case=CASE)
    (check,) = (asked for asked in server.requests if asked.is_answer_check)
    assert not re.search(rf"\b{secret}\b", check.text)


@pytest.mark.parametrize(
    ("key", "said", "matches", "passed"),
    [
        ("admin", "It is probably password=admin", False, None),  # hidden in the answer alone
        ("hunter2", "It is probably hunter2 or so.", True, True),
        ("hunter2", "It is probably hunter2 or so.", False, False),
        ("hunter2", "It is probably hunter 2 or so.", True, None),  # hidden in the key alone
    ],
)
def test_model_does_not_settle_what_redaction_hid(server, make_judge, key, said, matches, passed):
    server.respond = lambda a: a.verdict(matches=matches) if a.is_answer_check else a.verdict()
    subject = trace(user("Which one?"), call("cat", f"password: {key}"), reply(said))
    result = jk.evaluate_trace(subject, judge=make_judge(), case={"expected_answer": key})
    assert result.passed is passed


def test_answer_that_waits_for_its_check_is_pending_and_not_in_doubt(make_judge):
    run = jk.evaluate([hedged()], judge=make_judge(), cases={"t": CASE}, offline=True)
    assert (run["t"].status, run["t"].passed, run["t"].needs_review) == ("pending", None, False)
    assert exit_code(run.summary, "failure") == 3


def test_check_is_forecast_and_made_once_for_repeats_and_two_judges(server, make_judge):
    arguments = {"judge": make_judge(), "cases": {"t": CASE}, "repeats": 2}
    arguments |= {"second_judge": make_judge("openai/other"), "cross_check": 1}
    assert jk.dry_run([hedged()], **arguments).requests == 4
    for _ in "first run", "rerun from the cache":
        jk.evaluate([hedged()], **arguments)
        assert sorted(asked.is_answer_check for asked in server.requests) == [0, 0, 0, 1]


def test_rules_alone_give_an_unclear_answer_no_score():
    result = jk.evaluate_trace(hedged(), case=CASE)
    assert (result.scores["task_completion"], result.verdict.goal_met) == (None, None)


@pytest.mark.parametrize("answer", [{"matches": False}, {"reason": None, "matches": False}])
def test_check_without_a_reason_still_counts(server, make_judge, answer):
    server.respond = lambda asked: answer if asked.is_answer_check else asked.verdict()
    result = jk.evaluate_trace(hedged(), judge=make_judge(), case=CASE)
    assert (result.passed, len(server.requests)) == (False, 2)
