import json
import shutil
import zipfile
from datetime import UTC, datetime

import pytest

from judgekit.formats import _records, load_traces, read_records


def values(path):
    return [record.value for record in read_records(path)]


def archive(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            file.writestr(name, content if isinstance(content, str) else json.dumps(content))
    return path


def test_inspect_keeps_scores_criteria_tools_and_times(samples):
    trace = load_traces(samples / "inspect/refund.eval")[0]
    assert (trace.task_id, trace.scores, trace.case.must_say) == (
        "refund-1042",
        {"includes": "C"},
        ["59.90"],
    )
    assert [tool.name for tool in trace.tools] == ["get_order", "refund_order", "send_email"]
    assert all(call.started_at and call.duration_seconds for call in trace.calls)


def test_unfinished_deflate_log_loses_only_its_damaged_sample(samples, tmp_path):
    [log] = values(samples / "inspect/refund.json")
    sample = log.pop("samples")[0]
    sample["messages"][1]["content"], sample["attachments"]["a"] = "attachment://a", "Long text"
    members = {
        "_journal/start.json": log,
        "samples/a_epoch_1.json": "{",
        "samples/b_epoch_1.json": sample,
    }
    traces = load_traces(archive(tmp_path / "a.eval", members))
    assert [trace.request.text for trace in traces] == ["Long text"]
    assert "samples/a_epoch_1.json" in traces.notices[0].cause


def test_sample_in_several_zstandard_frames_is_read_whole(tmp_path):
    sample = json.dumps({"id": "a", "epoch": 1, "input": "Where is order 1042?"}).encode()
    path = tmp_path / "a.eval"
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("header.json", "{}")
        file.writestr(
            "samples/a.json",
            _records.zstd.compress(sample[:20]) + _records.zstd.compress(sample[20:]),
        )
        member = file.getinfo("samples/a.json")
        member.compress_type, member.file_size = 93, len(sample)
    assert load_traces(path)[0].request.text == "Where is order 1042?"


def test_archive_past_the_unpacked_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(_records, "_MAX_UNPACKED_SIZE", 1000)
    path = archive(tmp_path / "a.eval", {"header.json": {}, "samples/a.json": " " * 5_000_000})
    assert "over the limit" in load_traces(path).notices[0].cause


def test_evalscope_prediction_and_review_are_one_trace(samples, tmp_path):
    for kind in ("predictions", "reviews"):
        (tmp_path / kind / "model").mkdir(parents=True)
        shutil.copy(samples / f"evalscope/{kind}.jsonl", tmp_path / kind / "model/refund.jsonl")
    assert [trace.scores["Rouge-L-R"] for trace in load_traces(tmp_path)] == [1.0]
    assert len(load_traces(tmp_path / "predictions")) == 1


def test_atif_flags_copies_and_sub_agents(samples):
    [record] = values(samples / "atif/trajectory.json")
    steps = record["steps"]
    helper = {
        "trajectory_id": "h",
        "agent": {"name": "helper"},
        "steps": [json.loads(json.dumps(steps[3]))],
    }
    flagged = {"content": "slow", "extra": {"tool_result_is_error": True}}
    steps[2]["observation"]["results"] = [
        {**flagged, "subagent_trajectory_ref": [{"trajectory_id": "h"}]}
    ]
    steps.insert(4, {**steps[3], "is_copied_context": True})
    [trace] = load_traces({**record, "subagent_trajectories": [helper]})
    assert [call.agent for call in trace.calls] == [
        "support_agent",
        "helper",
        *["support_agent"] * 3,
    ]
    assert (trace.calls[0].error, trace.usage.input_tokens) == ("slow", 780 + 160)


def test_investigation_keeps_stages_and_parents(samples):
    [trace] = load_traces(samples / "plain/investigation.json")
    assert [(step.kind, step.stage) for step in trace.steps] == [
        *(("plan", None), ("tool_call", "gather"), ("tool_call", "gather")),
        *(("thought", None), ("thought", "verify"), ("reply", None)),
    ]
    assert trace.calls[0].arguments == {"query": "libfoo 2.x end of life"}
    assert trace.steps[4].parent_id == "4"


def test_thoughts_and_actions_read_the_same_by_line_in_a_list_or_under_steps(samples, write):
    lines = values(samples / "plain/thought_action.jsonl")
    [trace] = load_traces(write(*lines))
    assert [call.error for call in trace.calls] == ["timeout", None, None]
    assert (trace.request, trace.final_answer, trace.usage.tokens) == (None, None, 615)
    assert load_traces(write(lines))[0] == trace
    assert [it.steps for it in load_traces(write(*lines, *lines))] == [trace.steps] * 2
    [tasked] = load_traces({"task": "Refund", "steps": lines})
    assert (tasked.request.text, len(tasked.calls)) == ("Refund", 3)


def test_typed_steps_join_results_and_carry_their_case(samples):
    [trace] = load_traces(samples / "plain/typed_steps.json")
    assert [(call.error, call.result) for call in trace.calls] == [
        ("timeout", None),
        (None, '{"status": "paid", "amount": 59.9}'),
        (None, '{"status": "refunded"}'),
    ]
    assert (trace.case.goal, trace.usage.tokens) == ("订单 1042 全额退款", 1560)


def test_typed_steps_with_some_missing_are_refused(samples):
    [record] = values(samples / "plain/typed_steps.json")
    assert "total_steps is 12" in load_traces({**record, "total_steps": 12}).notices[0].cause


@pytest.mark.parametrize(
    "stamp",
    [
        1772442006,
        1772442006_000,
        "1772442006000000000",
        "2026-03-02T17:00:06+08:00",
        "2026-03-02 09:00:06",
    ],
)
def test_time_in_any_unit_is_the_same_time(stamp):
    [trace] = load_traces({"steps": [{"type": "plan", "content": "x", "timestamp": stamp}]})
    assert trace.steps[0].started_at == datetime(2026, 3, 2, 9, 0, 6, tzinfo=UTC)


def test_interleaved_events_are_two_trials_in_any_order(samples):
    events = values(samples / "plain/events.jsonl")
    first, second = load_traces(events)
    assert [step.kind for step in first.steps] == [
        *("user", "thought", "tool_call", "checkpoint", "tool_call", "state_change", "reply")
    ]
    assert (first.trial, first.usage.tokens, first.final_state["refund_amount"]) == (1, 754, 59.9)
    assert (second.calls[0].error, second.final_state["refund_status"]) == (
        "permission denied",
        "none",
    )
    assert list(load_traces(events[::-1])) == [first, second]


def test_events_of_a_killed_run_are_a_trace(samples):
    trace = load_traces(values(samples / "plain/events.jsonl")[:5])[0]
    assert trace.calls[0].unfinished
    assert "run_end" in trace.error


def test_atif_failure_on_a_step_counts_and_an_unknown_source_is_refused():
    step = {
        "source": "agent",
        "tool_calls": [{"tool_call_id": "1", "function_name": "pay", "arguments": {}}],
        "observation": {"results": [{"source_call_id": "1", "content": "declined"}]},
        "extra": {"status": "failed"},
    }
    log = {"schema_version": "ATIF-v1.6", "steps": [step]}
    assert load_traces(log)[0].calls[0].error == "declined"
    step["source"] = "agent."
    assert "step 1 needs a source" in load_traces(log).notices[0].cause


def test_evalscope_text_protocol_gives_calls_and_a_killed_agent_an_error():
    messages = [
        {"id": "a", "role": "user", "content": "List the files."},
        {"id": "b", "role": "assistant", "content": "```bash\nls\n```"},
        {"id": "c", "role": "user", "content": "a.txt"},
    ]
    call = {"name": "bash", "id": "1"}
    events = [
        {"type": "tool_call", "message_id": "b", "payload": {**call, "arguments": {"c": "ls"}}},
        {"type": "tool_result", "message_id": "c", "payload": {**call, "error": None}},
        {"type": "run_end", "payload": {"returncode": -9, "timed_out": True}},
    ]
    record = {"index": 0, "model_output": {}, "messages": messages}
    trace = load_traces({**record, "agent_trace": {"events": events}})[0]
    assert [step.kind for step in trace.steps] == ["user", "thought", "tool_call"]
    assert (trace.calls[0].arguments, trace.calls[0].result) == ({"c": "ls"}, "a.txt")
    assert trace.error == "timed out"


@pytest.mark.parametrize(("benchmark", "tasks"), [("first", 1), ("second", 2)])
def test_inspect_samples_of_two_benchmarks_are_no_trials_of_one_task(samples, benchmark, tasks):
    logs = [values(samples / "inspect/refund.json")[0] for _ in range(2)]
    logs[0]["eval"]["task"], logs[1]["eval"]["task"] = "first", benchmark
    logs[1]["samples"][0]["epoch"] = 2
    assert len({trace.task_id for trace in load_traces(logs)}) == tasks


@pytest.mark.parametrize(("question", "tasks"), [("2 + 2?", 1), ("Who wrote it?", 2)])
def test_evalscope_samples_of_two_benchmarks_are_no_trials_of_one_task(question, tasks):
    def sample(asked, answer):
        turns = [{"role": "user", "content": asked}, {"role": "assistant", "content": answer}]
        return {"index": 0, "model_output": {}, "messages": turns}

    traces = load_traces([sample("2 + 2?", "4"), sample(question, "5")])
    assert (len(traces), len({trace.task_id for trace in traces})) == (2, tasks)
