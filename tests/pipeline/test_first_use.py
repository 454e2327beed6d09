"""Slips that a new user makes, and what the user must be told."""

import pytest
from builders import call, reply, short_trace, trace, user, write_traces

import judgekit as jk

SOLVED = {"must_say": "Refunded"}


@pytest.mark.parametrize("given", [False, True, 0, 0.4, "", "too long", [False], {"score": 0}])
def test_grader_that_gives_no_findings_is_an_error_and_never_a_pass(given):
    result = jk.evaluate_trace(short_trace(), case=SOLVED, graders=[lambda trace, case: given])
    assert (result.status, result.passed) == ("error", None)
    assert "which is not a finding" in result.error


@pytest.mark.parametrize("given", [None, [], ()])
def test_grader_that_finds_nothing_passes(given):
    assert jk.evaluate_trace(short_trace(), case=SOLVED, graders=[lambda *_: given]).passed


@pytest.mark.parametrize("step", [0, 4])
def test_grader_must_name_a_step_of_the_trace(step):
    finding = jk.Finding(rule="mine", step=step)
    result = jk.evaluate_trace(short_trace(), case=SOLVED, graders=[lambda *_: finding])
    assert result.passed is None
    assert f"names step {step}, which the trace lacks" in result.error


def test_one_grader_needs_no_list():
    run = jk.evaluate([short_trace()], graders=lambda *_: jk.Finding(rule="mine", step=2))
    assert run[0].first_divergence.step == 2


def test_grader_that_cannot_be_called_is_refused_before_the_run():
    async def later(trace, case):
        return []

    for grader in (later, "safety"):
        with pytest.raises(jk.InputError, match="is not a plain function"):
            jk.evaluate([short_trace()], graders=[grader])


@pytest.mark.parametrize("rubric", [["polite", "brief"], "Be polite and brief"])
def test_rubric_in_another_form_is_told_the_right_one(rubric):
    with pytest.raises(jk.InputError, match=r'as a YAML file, or as \{"dimension"'):
        jk.evaluate_trace(short_trace(), rubric=rubric)


@pytest.mark.parametrize(
    "rules",
    [
        {"forbidden_tools": ["drain_tnak"]},
        {"once": ["drain_tnak"]},
        {"max_calls": {"drain_tnak": 0}},
        {"call_order": [["get_level", "drain_tnak"]]},
        {"forbidden_arguments": [{"tool": "drain_tnak", "pattern": "all"}]},
    ],
)
def test_misspelt_tool_in_a_rule_is_pointed_out(rules):
    drained = trace(user("Water bed 7."), call("drain_tank"), reply("Done."))
    for given in ({"suite": {"rules": rules}}, {"cases": {"t": {"rules": rules}}}):
        (notice,) = jk.evaluate([drained], **given).summary.notices
        assert '"drain_tnak", which no trace has. Did you mean "drain_tank"?' in notice.cause


def test_forbidden_tool_that_is_absent_or_spelt_right_gets_no_notice():
    created = trace(user("Add Pat."), call("create_user"), reply("Done."))
    suite = {"tools": {"forbidden": ["delete_user", "CREATE_USE?"]}}
    assert jk.evaluate([created], suite=suite).summary.notices == []


def test_disagreement_shows_wherever_the_trace_is_told(cli, server, tmp_path):
    server.respond = lambda asked: asked.verdict(goal_met=asked.body["model"] == "first")
    traces = write_traces(tmp_path / "t.jsonl", [short_trace()])
    first = "--judge", "openai/first", "--api-base", server.url
    second = "--second-judge", "openai/second", "--second-api-base", server.url
    ran = cli("run", traces, *first, *second, "--cross-check", 1, "--out", "dual")
    assert "judgekit review dual" in ran.out
    assert "In need of review" in cli("show", "dual").out
    for told in (cli("show", "dual", "short-0").out, str(jk.load_run("dual")[0])):
        assert "Second judge, openai/second: failed." in told
        assert "passed: pass by openai/first, fail by openai/second" in told
        assert "In need of review: The two judges disagree." in told
