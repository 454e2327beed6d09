import pytest
from builders import long_trace, short_trace

import judgekit as jk

RECEIPT = "Sends a receipt"
CASE = {"checklist": [RECEIPT]}
STRATEGIES = [{}, {"strategy": "whole"}, {"max_shared_tokens": 0}]


def item(status, step=7, quote="send_email"):
    return {"item_1": {"step": step, "quote": quote, "status": status}}


def answering(server, answer, when=lambda asked: 7 in asked.steps):
    server.respond = lambda a: a.verdict(5, checklist=answer if when(a) else {})


@pytest.mark.parametrize("settings", STRATEGIES)
@pytest.mark.parametrize(
    ("answer", "met"),
    [
        (item("met"), True),
        (item("not_met"), False),
        (item("Not met"), False),
        (item("unknown", 0, ""), None),
        (item("met", quote="invented"), None),
        (item("met", step=2), None),
        (item("met", 0, ""), None),
        (item("not_met", quote="invented"), None),
    ],
)
def test_required_item_decides_only_with_its_quote(server, make_judge, settings, answer, met):
    answering(server, answer)
    result = jk.evaluate_trace(long_trace(), judge=make_judge(**settings), case=CASE)
    proof = {"step": None, "quote": None} if met is None else {"step": 7, "quote": "send_email"}
    assert result.model_dump()["checklist"] == [
        {"item": RECEIPT, "required": True, "met": met} | proof
    ]
    assert (result.passed, result.needs_review) == (met, met is None)
    assert RECEIPT in result.explain()


def test_unmet_item_is_the_problem_of_the_failure(server, make_judge):
    answering(server, item("not_met"))
    result = jk.evaluate_trace(long_trace(), judge=make_judge(), case=CASE)
    assert (result.problem.kind, result.first_divergence.step) == ("checklist", 7)
    assert result.reasons == [f'The checklist item "{RECEIPT}" is not met.']


@pytest.mark.parametrize("status", ["not_met", "unknown"])
def test_optional_item_decides_nothing(server, make_judge, status):
    answering(server, item(status))
    case = {"checklist": [{"item": RECEIPT, "required": False}]}
    assert jk.evaluate_trace(long_trace(), judge=make_judge(), case=case).passed


@pytest.mark.parametrize(("quote", "met"), [("LAST-WORDS", False), ("invented", None)])
def test_breach_in_one_segment_outweighs_another_segments_met(server, make_judge, quote, met):
    def respond(asked):
        is_last = 10 in asked.steps
        answer = item("not_met", 10, quote) if is_last else item("met", 1, "Refund order")
        return asked.verdict(5, checklist={} if asked.is_aggregate else answer)

    server.respond = respond
    result = jk.evaluate_trace(long_trace(), judge=make_judge(max_shared_tokens=0), case=CASE)
    assert (result.checklist[0].met, result.passed) == (met, met)


def test_aggregate_settles_what_no_part_of_the_trace_could(server, make_judge):
    answering(server, item("not_met", 10, "LAST-WORDS"), when=lambda asked: asked.is_aggregate)
    result = jk.evaluate_trace(long_trace(), judge=make_judge(max_shared_tokens=0), case=CASE)
    assert (result.checklist[0].step, result.passed) == (10, False)


def test_answer_without_an_item_is_no_verdict(server, make_judge):
    server.respond = lambda asked: asked.verdict() | {"checklist": {}}
    result = jk.evaluate_trace(short_trace(), judge=make_judge(), case=CASE)
    assert (result.status, result.passed, result.checklist[0].met) == ("error", None, None)


def test_rubrics_items_come_first_and_the_stricter_twin_counts(server, make_judge):
    own = ["Greets", {"item": RECEIPT, "required": False}]
    rubric = {"dimensions": {"tone": "Polite"}, "checklist": own}
    result = jk.evaluate_trace(short_trace(), judge=make_judge(), rubric=rubric, case=CASE)
    assert [(i.item, i.required) for i in result.checklist] == [("Greets", True), (RECEIPT, True)]


def test_rules_alone_leave_a_checklist_unchecked():
    case = {"must_say": "Refunded"}
    assert jk.evaluate_trace(short_trace(), case=case).passed
    result = jk.evaluate_trace(short_trace(), case=case | CASE)
    assert (result.passed, result.checklist[0].met) == (None, None)
    assert result.unchecked == ["The checklist was not checked: that takes a model as the judge."]


@pytest.mark.parametrize(("quote", "passed"), [("Refunded.", True), ("invented", None)])
def test_own_judge_answers_the_checklist_with_checked_quotes(quote, passed):
    class Own:
        name = "own"

        def judge(self, brief):
            said = {"met": True, "step": 3, "quote": quote, "verified": True}
            items = [said | {"item": each.item} for each in brief.checklist]
            return jk.Verdict(goal_met=True, checklist=items)

    assert jk.evaluate_trace(short_trace(), judge=Own(), case=CASE).passed is passed


def test_own_template_that_hides_the_checklist_is_refused(make_judge, tmp_path):
    (tmp_path / "whole.j2").write_text("Judge it.")
    with pytest.raises(jk.InputError, match="does not show the checklist"):
        jk.evaluate_trace(short_trace(), judge=make_judge(prompts=tmp_path), case=CASE)


@pytest.mark.parametrize(("tone", "passed"), [(3, True), (2, False), (None, None)])
def test_score_under_its_minimum_is_not_averaged_away(server, make_judge, tone, passed):
    dimensions = {"tone": {"description": "Polite", "minimum": 3}, "a": "Good", "b": "Good"}
    server.respond = lambda asked: asked.verdict(scores={"tone": tone, "a": 5, "b": 5})
    result = jk.evaluate_trace(short_trace(), judge=make_judge(), rubric=dimensions)
    assert result.passed is passed
    by_rules = jk.evaluate_trace(short_trace(), rubric=dimensions, case={"must_say": "Refunded"})
    assert by_rules.passed is None


def test_pass_with_a_score_of_zero_is_queued(server, make_judge):
    server.respond = lambda asked: asked.verdict(scores={"tone": 0, "a": 5, "b": 5})
    rubric = {"tone": "Polite", "a": "Good", "b": "Good"}
    result = jk.evaluate_trace(short_trace(), judge=make_judge(), rubric=rubric)
    assert result.review_reasons == ["It passes with a score of 0 for tone."]
