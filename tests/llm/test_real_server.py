"""A real model server. The model is too small to judge well, so only the mechanics are asserted."""

import os

import pytest
from builders import short_trace

import judgekit as jk

ADDRESS = os.environ.get("JUDGEKIT_TEST_API_BASE")
pytestmark = pytest.mark.skipif(not ADDRESS, reason="JUDGEKIT_TEST_API_BASE names no model server")


def test_short_trace_goes_through_a_real_server_and_then_comes_from_the_cache():
    # So small a model goes on until it is cut off, unless it is made to close each list and text.
    bias = {'"': 60, "]": 40, ",": 20, "0": 10}
    settings = {"options": {"logit_bias": bias}, "max_answer_tokens": 1000, "timeout": 600}
    judge = jk.LLMJudge("openai/small", api_base=ADDRESS, **settings)
    rubric = {"helpful": "The agent did what the user asked."}
    first, again = (jk.evaluate([short_trace()], judge=judge, rubric=rubric) for _ in range(2))
    assert first[0].status == "ok", first[0].error
    assert first[0].scores["helpful"] in range(6)
    assert first.summary.spend.input_tokens > 500
    assert first.summary.spend.output_tokens > 10
    assert again[0] == first[0]
    assert again.summary.spend.cached_answers >= 1
