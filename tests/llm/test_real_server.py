"""A real model server. The model is too small to judge well, so only the mechanics are asserted."""

import os

import pytest
from builders import short_trace

import judgekit as jk

ADDRESS = os.environ.get("JUDGEKIT_TEST_API_BASE")
pytestmark = pytest.mark.skipif(not ADDRESS, reason="JUDGEKIT_TEST_API_BASE names no model server")


def test_short_trace_goes_through_a_real_server_and_then_comes_from_the_cache():
    judge = jk.LLMJudge("openai/small", api_base=ADDRESS, max_answer_tokens=1500, timeout=600)
    rubric = {"helpful": "The agent did what the user asked."}
    first, again = (jk.evaluate([short_trace()], judge=judge, rubric=rubric) for _ in range(2))
    assert first[0].status == "ok", first[0].error
    assert first[0].scores["helpful"] in range(6)
    assert first.summary.spend.input_tokens > 500
    assert first.summary.spend.output_tokens > 10
    assert again[0] == first[0]
    assert again.summary.spend.cached_answers >= 1
