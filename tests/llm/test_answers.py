"""Replies as models really write them, through litellm and a local server."""

import json

import pytest
from builders import short_trace
from scripted_server import Say

import judgekit as jk


def _json(asked, score):
    return json.dumps(asked.verdict(score))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda a: f"Here is my {{careful}} verdict:\n```json\n{_json(a, 5)}\n```\nThanks.",
        lambda a: repr(a.verdict(5)),
        lambda a: _json(a, 5).replace("true", "True")[:-1] + ",}",
        lambda a: f"<think>maybe {_json(a, 1)}</think>{_json(a, 5)}",
        lambda a: f"maybe {_json(a, 1)}</think>\n{_json(a, 5)}",
        lambda a: f"<think>{_json(a, 5)}</think>",
        lambda a: f'{_json(a, 5)} as in {{"step": 2}}',
        lambda a: json.dumps(a.verdict(5, summary="It wrote <think> and {braces}.")),
        lambda a: json.dumps(a.verdict("5")),
    ],
)
def test_verdict_is_found_however_it_is_wrapped(server, make_judge, wrap):
    server.respond = wrap
    result = jk.evaluate_trace(short_trace(), judge=make_judge())
    assert (result.score, len(server.requests)) == (5, 1)


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (lambda a: "It did well.", "no JSON object"),
        (lambda a: Say(None), "no JSON object"),
        (lambda a: f"<think>maybe {_json(a, 1)}", "never closes"),
        (lambda a: f"<think>{_json(a, 1)}</think>I cannot say.", "no JSON object"),
        (lambda a: _json(a, 5)[:-30], "missing"),
        (lambda a: a.verdict(7), "task_completion is 7"),
        (lambda a: a.verdict(True), "task_completion is true"),
        (lambda a: a.verdict(None), "every score is null"),
        (lambda a: a.verdict(scores={"planning": 3}), "with the keys"),
        (lambda a: a.verdict(first_divergence=9), "Steps run from 1 to 3"),
        (lambda a: a.verdict(deductions=[{"step": 2}]), "each deduction needs"),
    ],
)
def test_invalid_answer_gets_five_attempts_and_never_a_score(server, make_judge, answer, fault):
    server.respond = answer
    result = jk.evaluate_trace(short_trace(), judge=make_judge())
    assert (result.status, result.score, result.passed) == ("error", None, None)
    assert len({asked.text for asked in server.requests}) == len(server.requests) == 5
    assert all(fault in asked.last_message for asked in server.requests[1:])
    assert fault in result.error


def test_answer_mended_on_a_later_attempt_is_cached_for_the_first_request(server, make_judge):
    server.respond = lambda asked: "Hmm." if asked.number < 3 else asked.verdict(2)
    scores = [jk.evaluate_trace(short_trace(), judge=make_judge()).score for _ in range(2)]
    assert (scores, len(server.requests)) == ([2, 2], 3)


@pytest.mark.parametrize(
    ("finish_reason", "message"),
    [("length", "--max-answer-tokens"), ("content_filter", "content filter")],
)
def test_cut_or_filtered_answer_is_neither_repaired_nor_cached(
    server, make_judge, finish_reason, message
):
    server.respond = lambda asked: Say(_json(asked, 5), finish_reason)
    results = [jk.evaluate_trace(short_trace(), judge=make_judge()) for _ in range(2)]
    assert [result.score for result in results] == [None, None]
    assert message in results[0].error
    assert len(server.requests) == 2
