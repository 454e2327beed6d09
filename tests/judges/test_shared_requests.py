import json
import re

import pytest
from builders import call, long_trace, reply, trace, user
from scripted_server import deduction

import judgekit as jk


def segment_requests(server):
    return [asked for asked in server.requests if not asked.is_aggregate]


def test_ordinary_trace_takes_one_segment_request_and_a_short_aggregate(server, make_judge):
    def respond(asked):
        answer = asked.verdict()
        keys = [key for key in answer if key.startswith("segment_")]
        return answer | {key: answer[key] | {"summary": f"SAW-{key}"} for key in keys}

    server.respond = respond
    result = jk.evaluate_trace(long_trace(instructions="THE-POLICY"), judge=make_judge())
    shared, aggregate = server.requests
    assert shared.steps == list(range(1, 11))
    summaries = [each.verdict.summary for each in result.segments]
    assert summaries == ["SAW-segment_1", "SAW-segment_2", "SAW-segment_3"]
    assert all(summary in aggregate.text for summary in summaries)
    assert not re.search("RAW-ONLY|LAST-WORDS|THE-POLICY", aggregate.text)
    assert len(aggregate.messages[0]["content"]) < len(shared.messages[0]["content"]) / 3


def test_long_trace_still_gets_separate_judges(server, make_judge):
    calls = [call("search", f"row {n} " + "word " * 900, q=n) for n in range(40)]
    result = jk.evaluate_trace(trace(user("Go."), *calls, reply("Done.")), judge=make_judge())
    assert len(segment_requests(server)) == len(result.segments) >= 3


def test_only_neighbours_that_fit_together_share(server, make_judge):
    calls = [call("search", f"row {n} " + "word " * 300, q=n) for n in range(20)]
    subject = trace(user("Go."), *calls, reply("Done."))
    result = jk.evaluate_trace(subject, judge=make_judge(max_shared_tokens=8000))
    counts = [len(re.findall("^# segment_", a.text, re.M)) for a in segment_requests(server)]
    assert (sorted(counts), len(result.segments)) == ([1, 2], 3)


def test_deduction_lands_in_the_segment_of_its_step_and_sets_its_score(server, make_judge):
    found = [deduction(10, "LAST-WORDS")]
    server.respond = lambda asked: asked.verdict(deductions=found * asked.is_segment)
    result = jk.evaluate_trace(long_trace(), judge=make_judge())
    assert [len(each.verdict.deductions) for each in result.segments] == [0, 0, 1]
    assert [each.verdict.scores["tool_use"] for each in result.segments] == [5, 5, 3]
    assert {each.verdict.scores["task_completion"] for each in result.segments} == {None}


@pytest.mark.parametrize("change", [{"segment_3": None}, {"segment_4": {"deductions": []}}])
def test_answer_for_other_segments_than_were_asked_is_no_verdict(server, make_judge, change):
    server.respond = lambda asked: asked.verdict() | change
    result = jk.evaluate_trace(long_trace(), judge=make_judge())
    assert (result.status, result.passed) == ("error", None)


def test_notes_are_checked_and_reach_the_aggregate(server, make_judge):
    notes = [
        {"kind": "asked", "step": 4, "quote": "send a receipt"},
        {"kind": "changed", "step": 6, "quote": "invented"},
    ]
    server.respond = lambda a: a.verdict(notes=notes) if a.is_segment else a.verdict()
    result = jk.evaluate_trace(long_trace(), judge=make_judge())
    verdict = result.segments[0].verdict
    assert (verdict.asked[0].verified, verdict.changed[0].verified) == (True, False)
    assert '"quote": "invented", "verified": false' in server.requests[-1].text


@pytest.mark.parametrize(("explained", "queued"), [([5], True), ([], False), ([6], False)])
def test_critical_deduction_that_later_steps_may_explain_stands_and_is_queued(
    server, make_judge, explained, queued
):
    def respond(asked):
        if asked.is_aggregate:
            return asked.verdict(5, explained_steps=explained)
        return asked.verdict(deductions=[deduction(5, "5990", "critical")])

    server.respond = respond
    result = jk.evaluate_trace(long_trace(), judge=make_judge())
    assert (result.passed, result.needs_review) == (False, queued)


def test_own_system_prompt_reaches_the_aggregate_unless_it_has_its_own(
    server, make_judge, tmp_path
):
    (tmp_path / "system.j2").write_text("HOUSE-RULE")
    jk.evaluate_trace(long_trace(), judge=make_judge(prompts=tmp_path))
    assert all("HOUSE-RULE" in asked.text for asked in server.requests)
    (tmp_path / "aggregate_system.j2").write_text("OWN-AGGREGATE")
    jk.evaluate_trace(long_trace(), judge=make_judge(prompts=tmp_path))
    assert server.requests[-1].messages[0]["content"] == "OWN-AGGREGATE"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("segment.j2", "Judge these segments: {{ segment.first_step }} {{ parts.steps(steps) }}"),
        ("parts.j2", "{% macro segment_keys() %}{% endmacro %}"),
        ("aggregate.j2", "{% if not is_final %}{{ parts.segment_keys() }}{% endif %}"),
    ],
)
def test_template_for_one_segment_a_request_is_refused_with_the_step_to_take(
    make_judge, tmp_path, name, text
):
    (tmp_path / name).write_text(text)
    with pytest.raises(jk.InputError, match=f"{name}.*Copy judgekit's current {name}"):
        make_judge(prompts=tmp_path)


def test_copy_of_the_current_templates_works(server, make_judge, tmp_path):
    from importlib.resources import files

    for template in files("judgekit.prompts").glob("*.j2"):
        (tmp_path / template.name).write_bytes(template.read_bytes())
    assert jk.evaluate_trace(long_trace(), judge=make_judge(prompts=tmp_path)).passed


@pytest.mark.parametrize("dimensions", [12, 13, 30])
def test_no_schema_has_more_unions_than_anthropic_allows(server, make_judge, dimensions):
    rubric = {f"d{n}": "Good." for n in range(dimensions)}

    def respond(asked):
        answer = asked.verdict()
        if "scores" in answer:
            allowed = asked.schema["properties"]["scores"]["properties"]["d0"]
            answer["scores"]["d0"] = None if "anyOf" in allowed else allowed["enum"][-1]
        return answer

    server.respond = respond
    result = jk.evaluate_trace(long_trace(), judge=make_judge(), rubric=rubric)
    assert (result.scores["d0"], result.score) == (None, 4)
    for asked in server.requests:
        assert len(re.findall(r'"anyOf"|"type": \[', json.dumps(asked.schema))) <= 16


@pytest.mark.parametrize(("again", "status"), [({"summary": "Other."}, "error"), ({}, "ok")])
def test_segment_given_twice_loses_nothing(server, make_judge, again, status):
    def respond(asked):
        if not asked.is_segment:
            return asked.verdict()
        first = json.dumps(asked.verdict()["segment_1"] | again)
        return f'{{"segment_1": {first}, {json.dumps(asked.verdict())[1:]}'

    server.respond = respond
    assert jk.evaluate_trace(long_trace(), judge=make_judge()).status == status
