import json
import tracemalloc
from datetime import date

import pandas as pd
import pytest

from judgekit.formats import load_traces
from judgekit.schema import InputError, Trace

HELLO = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


def chat(id, **fields):
    return {"id": id, "messages": HELLO, **fields}


def ids(traces):
    return [trace.id for trace in traces]


def test_bad_source_or_format_is_refused_at_once(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        load_traces([tmp_path / "none.jsonl"])
    with pytest.raises(InputError, match='Did you mean "langsmith"'):
        load_traces([], format="langsmit")
    with pytest.raises(InputError, match="from int"):
        load_traces(7)


def test_paths_traces_dicts_and_message_lists_can_be_mixed(write):
    path = write(chat("a"))
    own = Trace(id="c", steps=[{"index": 1, "kind": "reply", "text": "x"}])
    traces = load_traces([str(path), chat("b"), own, HELLO, load_traces(chat("d"))])
    assert ids(traces) == ["a", "b", "c", "trace-3", "d"]
    assert traces[2] == own
    assert traces.paths == [path]
    assert (len(traces), traces[-1].id, ids(traces[1:3])) == (5, "d", ["b", "c"])
    with pytest.raises(IndexError):
        traces[5]


def test_data_frame_gives_a_trace_a_row():
    frame = pd.DataFrame([chat("a", task_id=7), chat("b")])
    assert [trace.task_id for trace in load_traces(frame)] == ["7", None]


def test_generator_survives_a_second_pass():
    traces = load_traces(chat(name) for name in "abc")
    assert traces[0].id == "a"
    assert ids(traces) == ids(traces) == ["a", "b", "c"]


@pytest.mark.parametrize("collect", [list, tuple, lambda traces: [*traces]])
@pytest.mark.parametrize("names", ["ab", ""])
def test_collecting_the_traces_reads_the_source_once(collect, names, write):
    reads = []

    def reader(path):
        reads.append(path)
        yield from map(chat, names)

    traces = load_traces(write("x"), reader=reader)
    assert ids(collect(traces)) == list(names)
    assert (len(traces), traces.notices, len(reads)) == (len(names), [], 1)


def test_length_can_be_taken_at_any_point_of_an_iteration():
    traces = load_traces([chat("a"), chat("b")])
    first, second = iter(traces), iter(traces)
    assert len(traces) == 2
    assert ids(first) == ids(second) == ["a", "b"]
    traces = load_traces([chat("a"), chat("b")])
    assert [(trace.id, len(traces)) for trace in traces] == [("a", 2), ("b", 2)]


def test_unreadable_records_are_reported_once_and_the_rest_load(write):
    path = write(
        chat("a"), "{oops", {"id": "b"}, chat("c", messages="hi"), chat("d", messages=[]), chat("e")
    )
    traces = load_traces(path)
    assert [notice.line for notice in traces.notices] == [2, 3, 4, 5]
    assert ids(traces) == ids(traces) == ["a", "e"]
    assert [(it.path, it.unreadable) for it in traces.notices] == [(str(path), True)] * 4
    assert repr(traces) == f"<Traces: 2 from {path}, 4 unreadable (see .notices)>"


def test_ids_come_from_the_record_its_task_or_its_place(write, tmp_path):
    records = [chat(7.0), chat(None, task_id="t", trial=0), "", chat(None)]
    write(*records, name="night/退款.jsonl")
    assert ids(load_traces(tmp_path)) == ["7", "t-0", "night/退款-3"]


def test_duplicate_is_skipped_and_another_trace_with_its_id_is_kept(write):
    traces = load_traces(write(chat("a"), chat("a"), chat("a", final_answer="Bye"), chat("a~2")))
    assert ids(traces) == ["a", "a~2", "a~2~2"]
    assert [(it.line, it.unreadable) for it in traces.notices] == [
        (2, False),
        (3, False),
        (4, False),
    ]


def test_folder_skips_what_is_no_trace(write, tmp_path):
    write(chat("b"), name="b/x.jsonl")
    write(chat("a"), name="a.json")
    write(chat("hidden"), name=".x.jsonl")
    write("Notes", name="notes.txt")
    write("trace_id,passed", name="labels.csv")
    write(*({"task_id": n, "goal": "g"} for n in range(3)), name="cases.jsonl")
    for name in ("manifest.json", "results.jsonl", "traces.jsonl"):
        write(chat(name), name=f"run/{name}")
    traces = load_traces(tmp_path)
    assert ids(traces) == ["a", "b"]
    assert [(it.path, it.unreadable) for it in traces.notices] == [
        (str(tmp_path / "cases.jsonl"), False)
    ]
    assert ids(load_traces(tmp_path / "run")) == ["traces.jsonl"]
    assert load_traces(tmp_path / "cases.jsonl").notices[0].unreadable


@pytest.mark.parametrize("kept", [-20, -1, len(json.dumps(HELLO[:1]))])
def test_cut_off_message_list_gives_no_half_conversation(kept, write):
    cut = json.dumps(HELLO)[:kept]
    for lines, line in (((HELLO, cut, HELLO), 2), ((HELLO, HELLO, cut), 3)):
        traces = load_traces(write(*lines))
        assert [len(trace.steps) for trace in traces] == [2, 2]
        assert [notice.line for notice in traces.notices] == [line]


def test_file_of_junk_gets_one_notice(write):
    [notice] = load_traces(write(*["{junk}"] * 10_050)).notices
    assert "limit of 10,000" in notice.cause


def test_record_in_another_format_than_the_named_one_is_reported(write):
    [notice] = load_traces(write(chat("a")), format="atif").notices
    assert "not in the atif format" in notice.cause


def test_own_reader_takes_any_file_and_its_failure_costs_one_file(write, tmp_path):
    write("no separator", name="a.chat")
    write("Hi|Hello", name="b.chat")

    def reader(path):
        asked, answered = path.read_text().strip().split("|")
        yield [{"role": "user", "content": asked}, {"role": "assistant", "content": answered}]

    traces = load_traces(tmp_path, reader=reader)
    assert [(trace.id, trace.final_answer) for trace in traces] == [("b-1", "Hello")]
    assert "ValueError" in traces.notices[0].cause


def test_python_values_become_what_json_can_hold():
    result = {"x": float("nan"), 1: (date(2026, 3, 2), b"\xff", "\ud800")}
    own = Trace(id="a", steps=[{"index": 1, "kind": "tool_call", "tool": "f", "result": result}])
    for trace in load_traces([own, {"messages": [{"role": "tool", "content": result}]}]):
        assert trace.steps[0].result == {"x": None, "1": ["2026-03-02", "[binary data]", "\ufffd"]}
        assert Trace.model_validate_json(trace.model_dump_json()) == trace


def test_own_format_of_a_later_version_asks_for_an_upgrade():
    record = {"schema_version": 99, "id": "a", "steps": [{"index": 1, "kind": "user"}]}
    assert "Upgrade judgekit" in load_traces(record).notices[0].cause


def test_own_format_with_a_missing_step_is_refused():
    steps = [{"index": 1, "kind": "user"}, {"index": 3, "kind": "reply"}]
    assert "without gaps" in load_traces({"id": "a", "steps": steps}).notices[0].cause


@pytest.mark.parametrize("layout", ["lines", "one line", "indented"])
def test_memory_does_not_grow_with_the_file(layout, write):
    records = [chat(n, note="x" * 50_000) for n in range(200)]
    array = json.dumps(records, indent=2 if layout == "indented" else None)
    path = write(*records) if layout == "lines" else write(array)
    load_traces(chat("warm"))[0]
    tracemalloc.start()
    traces = load_traces(path)
    count = len(traces) + sum(1 for _ in traces)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 400
    assert peak < path.stat().st_size / 5


def test_large_runs_are_ordinary_and_overlong_ones_are_refused(write):
    large = [{"role": "tool", "content": "x" * 5_000_000}, *HELLO * 2500]
    traces = load_traces(write(chat("a", messages=large), chat("b", messages=HELLO * 25_001)))
    assert [len(trace.steps) for trace in traces] == [5001]
    assert "50,000 steps" in traces.notices[-1].cause


def test_overlong_message_list_is_refused_once_and_the_next_is_read(write, monkeypatch):
    for module in ("_assembly", "chat._conversation"):
        monkeypatch.setattr(f"judgekit.formats.{module}.MAX_MESSAGES", 10)
    for traces in (load_traces(write(HELLO * 50, HELLO)), load_traces([HELLO * 50, HELLO])):
        assert [len(trace.steps) for trace in traces] == [2]
        assert ["limit" in notice.cause for notice in traces.notices] == [True]


@pytest.mark.parametrize(
    "record",
    [
        "password hunter2",
        '{"id": "a" "password": "hunter2"}',
        '"hunter2"',
        {"messages": "hunter2"},
        {"messages": [{"content": "hunter2"}]},
        {"steps": [{"password": "hunter2"}]},
        {"steps": [{"kind": "hunter2"}]},
    ],
)
def test_notice_never_quotes_a_value(record, write):
    [notice] = load_traces(write(chat("a"), record)).notices
    assert "hunter2" not in str(notice)


def test_convert_never_writes_over_a_file_in_its_input_folder(cli, write, tmp_path):
    path = write(chat("a"), name="logs/monday.jsonl")
    before = path.read_bytes()
    assert cli("convert", tmp_path / "logs", "--out", path).code == 2
    assert path.read_bytes() == before


def test_tools_own_files_beside_the_traces_are_no_error(write, tmp_path):
    write(chat("a"), name="result.json")
    for name in ("logs.json", "trial/config.json", "reports/model/gsm8k.json", "typo.json"):
        write({"mesages": []}, name=name)
    traces = load_traces(tmp_path)
    assert [trace.id for trace in traces] == ["a"]
    assert [notice.path for notice in traces.notices] == [str(tmp_path / "typo.json")]
