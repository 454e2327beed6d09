import gzip
import json
from pathlib import Path

import pytest

from judgekit.formats import load_traces
from judgekit.schema import Trace

SAMPLES = Path(__file__).parent / "samples"
FILES = json.loads((SAMPLES / "expected.json").read_text(encoding="utf-8"))["files"]
JUDGEABLE = [name for name in FILES if "no_content" not in name]
ALL = JUDGEABLE + sorted(f"plain/{path.name}" for path in (SAMPLES / "plain").iterdir())


@pytest.mark.parametrize("name", JUDGEABLE)
def test_sample_gives_its_expected_values(name):
    traces = load_traces(SAMPLES / name)
    assert traces.notices == []
    for trace, expected in zip(traces, FILES[name]["traces"], strict=True):
        assert [(c.call_id, c.tool, c.arguments, not c.succeeded) for c in trace.calls] == [
            (c["id"], c["name"], c["arguments"], bool(c["failed"] or c.get("error_text_only")))
            for c in expected["tool_calls"]
        ]
        assert trace.calls[0].error_inferred == (expected["tool_calls"][0]["failed"] is None)
        assert trace.final_answer == expected["final_answer"]
        assert trace.usage.input_tokens == expected["input_tokens"]
        assert trace.usage.output_tokens == expected["output_tokens"]
        assert trace.usage.cached_tokens == expected["cache_read_tokens"]
        assert trace.usage.model_calls == expected["model_calls"]
        assert trace.id == expected.get("trace_id", trace.id)
        assert trace.trial == expected.get("epoch", trace.trial)
        assert trace.error is None


@pytest.mark.parametrize("name", [name for name in JUDGEABLE if "sdk_spans.jsonl" not in name])
def test_same_run_gives_the_same_steps_in_every_format(name):
    trace = load_traces(SAMPLES / name)[0]
    kinds = [step.kind for step in trace.steps if step.kind != "thought"]
    nudge = ["system", "reply"] if "nudged" in name else []
    assert kinds == ["user", "plan", *["tool_call"] * 4, "reply", *nudge]
    assert trace.request.text == "Refund order 1042, please. 订单号是 1042。"
    assert trace.calls[3].result == "sent"
    if not name.startswith("langchain") and "sdk_items" not in name:
        assert trace.instructions == (
            "You are a support agent. Never refund before checking the order."
        )


@pytest.mark.parametrize("name", ALL)
def test_converted_trace_reads_back_equal(name, write):
    traces = list(load_traces(SAMPLES / name))
    assert [Trace.model_validate_json(trace.model_dump_json()) for trace in traces] == traces
    assert list(load_traces(write(*(trace.model_dump_json() for trace in traces)))) == traces


@pytest.mark.parametrize("name", ALL)
def test_file_as_windows_saves_it_and_gzipped_reads_the_same(name, tmp_path):
    data = (SAMPLES / name).read_bytes()
    if not name.endswith(".eval"):
        data = b"\xef\xbb\xbf\r\n" + data.replace(b"\n", b"\r\n\r\n")
    path = tmp_path / "轨迹" / f"{Path(name).name}.gz"
    path.parent.mkdir()
    path.write_bytes(gzip.compress(data))
    assert list(load_traces(tmp_path / "轨迹")) == list(load_traces(SAMPLES / name))


@pytest.mark.parametrize("name", ALL)
def test_format_can_be_named(name):
    named = load_traces(SAMPLES / name, format=name.partition("/")[0])
    assert list(named) == list(load_traces(SAMPLES / name))


def test_spans_without_messages_are_refused_with_a_hint(samples):
    traces = load_traces(samples / "otel_genai/openai_v2_no_content.otlp.jsonl")
    [notice] = traces.notices
    assert len(traces) == 0
    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only" in notice.cause
    assert "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental" in notice.cause


@pytest.mark.parametrize(
    "name",
    [
        *("agents_sdk", "inspect", "langfuse", "langsmith", "openinference_agents_sdk"),
        *("openinference_langchain", "openllmetry_langchain", "pydantic_ai"),
    ],
)
def test_sub_agent_is_part_of_the_run_and_a_crash_is_kept(name, samples):
    traces = load_traces(samples / f"delegation/{name}.jsonl.gz")
    assert not any(notice.unreadable for notice in traces.notices)
    [crashed] = [trace for trace in traces if trace.error]
    assert "model is down" in crashed.error
    assert [call.result for call in crashed.calls] == ["paid 7"]
    assert crashed.final_answer is None
    for trace in (trace for trace in traces if not trace.error):
        results = sorted(call.result for call in trace.calls)
        assert results == ["Policy allows it.", "paid 7", "paid 8", "refunds ok"]
        assert {step.text for step in trace.steps if step.kind == "user"} <= {"refund", "thanks"}
        assert trace.final_answer in ("Refunded.", "Welcome.", '{"response": 5}')
        if name != "langsmith":  # Its collector kept no model runs.
            assert trace.usage.input_tokens == (700 if trace.final_answer == "Welcome." else 500)


def test_user_who_says_the_same_twice_gives_two_steps(samples):
    trace = load_traces(samples / "delegation/pydantic_ai.jsonl.gz")[0]
    assert [step.text for step in trace.steps[-4:]] == ["thanks", "Welcome."] * 2
    assert {call.tool: call.agent for call in trace.calls}["search_policy"] == "expert"


def test_model_spans_without_a_root_are_linked_by_their_history(samples):
    traces = load_traces(samples / "delegation/openinference_openai.jsonl.gz")
    assert [(len(it.calls), it.usage.input_tokens) for it in traces] == [
        (3, 300),
        (1, 100),
        (3, 300),
    ]
