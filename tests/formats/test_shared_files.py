"""The counts of every file in ../shared/formats, which other people's tools wrote."""

from pathlib import Path

import pytest

from judgekit.formats import load_traces

SHARED = Path(__file__).parents[3] / "shared"
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (SHARED / "formats").is_dir(), reason="needs ../shared"),
]

# Traces, calls, failed calls and user turns. Where public/README.md gives a count, it is that one.
PUBLIC = {
    "adk-session/123.session.json": (1, 6, 0, 11),
    "claude-code/representative_messages.jsonl": (1, 2, 0, 4),
    "claude-code/small.jsonl": (1, 3, 1, 8),
    "codex-cli/large.jsonl": (1, 1, 0, 6),
    # The README's 8 are the model's items. An MCP call and a patch are recorded only as events,
    # and one result has no call.
    "codex-cli/small.jsonl": (1, 8 + 3, 0, 1),
    "gemini-cli/jsonl_v040.jsonl": (1, 1, 0, 1),
    "gemini-cli/large.json": (1, 2, 1, 2),
    "hermes/large.json": (1, 1, 0, 1),
    "jaeger-adk/helm.json": (1, 1, 0, 1),
    "langfuse-adk/google-adk-2025-08-28.trace.json": (1, 1, 0, 1),
    "langfuse-agents-sdk/openai-agents-2025-09-30.trace.json": (1, 1, 0, 1),
    "langfuse-langgraph/langgraph-python-2025-08-22.trace.json": (1, 1, 0, 1),
    "langfuse-pydantic-ai/pydantic-ai-tools-2025-12-04.trace.json": (1, 3, 0, 2),
    "langfuse-vercel-ai/vercel-aisdk-2025-11-17.trace.json": (1, 1, 0, 1),
    "llamafactory-typed/reason_tool_use_demo_50.jsonl": (50, 68, 0, 70),
    "mini-swe-agent/github_issue.traj.json": (1, 10, 2, 1),
    "openhands-eval/output.jsonl": (1, 22, 6, 1),
    "openhands-sdk/input.json": (1, 2, 1, 1),
    "openhands/basic_gui_mode.json": (1, 4, 0, 1),
    "otlp-smolagents/smol_deep_research_agent.json": (1, 3, 0, 1),
    "sharegpt/glaive_toolcall_en_demo.json": (10, 6, 0, 31),
    "spans-adk/adk_live_spans.json": (1, 1, 0, 1),
    "spans-agents-sdk/openai_agents_genai_live_spans.json": (1, 5, 0, 1),
    "swe-agent/marshmallow-code__marshmallow-1867.traj": (1, 11, 1, 1),
    "swe-agent/pydicom__pydicom-1458.traj": (1, 12, 4, 1),
}
PLATFORMS = {
    "atif_continued": (1, 2, 0, 1),
    "mlflow_rest.json": (1, 1, 0, 1),
    "mlflow_trace.json": (1, 1, 0, 1),
    "otel_chat_span_and_event.jsonl": (1, 1, 0, 1),
    "otel_chat_span_only.jsonl": (1, 1, 0, 1),
    "otel_responses_event_only.jsonl": (1, 0, 0, 1),
    "otel_responses_span_only.jsonl": (1, 0, 0, 1),
    "otel_two_files_spans_first": (1, 1, 0, 1),
    "phoenix_dataframe.jsonl": (1, 1, 0, 1),
    "phoenix_get_spans_tool_failed.json": (1, 1, 1, 1),
    "phoenix_rest_otlpv1.json": (1, 1, 0, 1),
    "phoenix_rest_spans.json": (1, 1, 0, 1),
}
COUNTS = {
    **{f"formats/public/{name}": counts for name, counts in PUBLIC.items()},
    **{f"formats/platforms/{name}": counts for name, counts in PLATFORMS.items()},
    "data/mini-swe-agent": (80, 2881, 218 + 3, 80),  # Three commands timed out.
}


@pytest.mark.parametrize("name", COUNTS)
def test_file_has_its_counts(name):
    loaded = load_traces(SHARED / name)
    traces = list(loaded)
    calls = [call for trace in traces for call in trace.calls]
    turns = sum(step.kind == "user" for trace in traces for step in trace.steps)
    assert (len(traces), len(calls), sum(bool(it.error) for it in calls), turns) == COUNTS[name]
    # That one joins pieces of several sessions.
    assert bool(loaded.notices) == name.endswith("codex-cli/small.jsonl")


def test_every_file_is_counted():
    files = [*SHARED.glob("formats/public/*/*"), *SHARED.glob("formats/platforms/*")]
    assert {path.relative_to(SHARED).as_posix() for path in files} <= COUNTS.keys()
