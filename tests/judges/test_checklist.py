import pytest
from builders import long_trace, reply, short_trace, trace, user
from scripted_server import deduction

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


@pytest.mark.parametrize("causes", [[], [{"step": 2, "link": "It began here."}]])
def test_unmet_item_is_the_problem_of_the_failure(server, make_judge, causes):
    server.respond = lambda a: a.verdict(5, checklist=item("not_met"), root_causes=causes)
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


CRITICAL = deduction(7, "send_email", "critical")


@pytest.mark.parametrize("strategy", ["segments", "whole"])
@pytest.mark.parametrize(
    ("first", "passed"),
    [({"checklist": item("not_met")}, False), ({"deductions": [CRITICAL]}, False), ({}, True)],
)
def test_correcting_a_quote_withdraws_no_proven_fault(server, make_judge, strategy, first, passed):
    def respond(asked):
        if asked.is_aggregate or len(asked.messages) > 2:
            return asked.verdict(5, checklist=item("met"))
        deductions = [*first.get("deductions", []), deduction(2, "invented", "critical")]
        return asked.verdict(5, **{"checklist": item("met")} | first | {"deductions": deductions})

    server.respond = respond
    result = jk.evaluate_trace(long_trace(), judge=make_judge(strategy=strategy), case=CASE)
    assert result.passed is passed


@pytest.mark.parametrize(
    ("strategy", "stray"),
    [
        ("segments", {"deductions": [CRITICAL]}),
        ("segments", {"Segment 4": {"deductions": [CRITICAL]}}),
        ("segments", {"segment_1": {"deductions": [], "checklist": item("not_met")}}),
        ("whole", {"segments": [{"deductions": [CRITICAL]}]}),
    ],
)
def test_fault_under_a_key_that_is_not_read_is_no_pass(server, make_judge, strategy, stray):
    def respond(asked):
        return asked.verdict(5, checklist=item("met")) | ({} if asked.is_aggregate else stray)

    server.respond = respond
    result = jk.evaluate_trace(long_trace(), judge=make_judge(strategy=strategy), case=CASE)
    assert (result.status, result.passed) == ("error", None)


@pytest.mark.parametrize(
    ("text", "dimension"),
    [("", "planning"), ("dimensions: support", "policy_followed"), ("tone: Polite", "tone")],
)
def test_rubric_may_be_a_checklist_alone_or_add_one(tmp_path, text, dimension):
    (tmp_path / "rubric.yaml").write_text(f"checklist: [Greets]\n{text}")
    (tmp_path / "suite.yaml").write_text(f"rubric:\n  checklist: [Greets]\n  {text}")
    for given in ("rubric", "suite"):
        result = jk.evaluate_trace(short_trace(), **{given: tmp_path / f"{given}.yaml"})
        assert ([each.item for each in result.checklist], dimension in result.scores) == (
            ["Greets"],
            True,
        )


@pytest.mark.parametrize(
    "given",
    [
        {"rubric": {"checklist": "Greets"}},
        {"case": {"checklist_items": ["Greets"]}},
        {"case": {"Checklist item 1": "Greets"}},
    ],
)
def test_checklist_that_would_be_ignored_is_refused(given):
    with pytest.raises(jk.InputError, match=r"(?i)checklist"):
        jk.evaluate_trace(short_trace(), **given)


@pytest.mark.parametrize(
    ("text", "items"), [("", []), ("Greets\n\nThanks\n", ["Greets", "Thanks"])]
)
def test_bare_text_has_an_item_a_line(text, items):
    assert [each.item for each in jk.Case(checklist=text).checklist] == items


def test_redacted_item_is_the_same_in_every_trial():
    traces = [
        trace(user(f"{copy}I am bob@example.org"), reply("Done."), id=f"t{n}", task_id="t")
        for n, copy in enumerate(["", "Copy al@example.org. "])
    ]
    cases = {"t": {"checklist": ["Mails bob@example.org"]}}
    run = jk.evaluate(traces, cases=cases, suite={"redact": {"emails": True}})
    assert [each.item for each in run.summary.checklist] == ["Mails [REDACTED:email:1]"]
    assert run.traces["t1"].steps[0].text.endswith("I am [REDACTED:email:1]")


def test_skipped_trace_says_why_its_checklist_is_unchecked(make_judge):
    traces = [short_trace(case=CASE | {"must_say": "zebra"})]
    [result] = jk.evaluate(traces, judge=make_judge(), skip_failed=True)
    assert (result.passed, "not sent to the model" in result.unchecked[0]) == (False, True)


def test_second_opinion_on_a_veto_has_no_reward(make_judge):
    settings = {"cross_check": 1, "suite": {"tools": {"forbidden": "send_email"}}}
    [result] = jk.evaluate([long_trace()], second_judge=make_judge(), **settings)
    assert result.second_opinion.reward == 0
