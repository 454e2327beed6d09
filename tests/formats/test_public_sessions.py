"""Command-line agents' files that other people wrote."""

from pathlib import Path

import pytest

from judgekit.formats import load_traces

PUBLIC = Path(__file__).parents[3] / "shared/formats/public"


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public files are absent")
@pytest.mark.parametrize(
    ("name", "calls", "failed", "turns"),
    [
        ("claude-code/representative_messages.jsonl", 2, 0, 4),
        ("codex-cli/large.jsonl", 1, 0, 6),
        ("gemini-cli/large.json", 2, 1, 2),
        ("gemini-cli/jsonl_v040.jsonl", 1, 0, 1),
        ("hermes/large.json", 1, 0, 1),
    ],
)
def test_public_session_has_its_counts(name, calls, failed, turns):
    (trace,) = traces = load_traces(PUBLIC / name)
    assert traces.notices == []
    assert (len(trace.calls), sum(bool(call.error) for call in trace.calls)) == (calls, failed)
    assert sum(step.kind == "user" for step in trace.steps) == turns
    assert trace.final_answer
