import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judgekit.formats import _records, load_traces, read_records
from judgekit.schema import InputError


def read(path):
    return [(it.line, "error" if it.error else it.value) for it in read_records(path)]


def test_array_gives_its_items_with_their_lines(write):
    path = write("[", '  {"a": 1},', "", '  {"a":', "   2},", "]")
    assert read(path) == [(2, {"a": 1}), (4, {"a": 2})]


def test_values_may_follow_one_another_in_any_layout(write):
    assert read(write('{"a": 1}{"a": 2}', "{", '  "a": 3', "}")) == [
        (1, {"a": 1}),
        (1, {"a": 2}),
        (2, {"a": 3}),
    ]


@pytest.mark.parametrize(
    "broken", ['{"a": "cut', '{"a":', '{"a": [', "{", "{'a': 1}", "12:00 started", "[INFO] hello"]
)
def test_broken_line_costs_only_itself(broken, write):
    path = write({"a": 1}, broken, {"a": 2}, {"a": 3})
    assert read(path) == [(1, {"a": 1}), (2, "error"), (3, {"a": 2}), (4, {"a": 3})]


def test_broken_item_of_an_indented_array_costs_only_itself(write):
    text = json.dumps([{"a": [{"b": n}]} for n in (1, 2, 3)], indent=2).replace("2\n", "2 2\n")
    assert [value for _, value in read(write(text))] == [
        {"a": [{"b": 1}]},
        "error",
        {"a": [{"b": 3}]},
    ]


def test_last_line_cut_inside_a_character_is_called_cut_off(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_bytes('{"a": 1}\n{"a": "订'.encode()[:-1])
    first, last = read_records(path)
    assert (first.value, last.line) == ({"a": 1}, 2)
    assert "cut off" in last.error


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_other_encodings_are_named_and_never_guessed(encoding, tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text('{"a": "订单"}\n', encoding=encoding)
    [notice] = load_traces(path).notices
    assert "UTF-8" in notice.cause


@pytest.mark.parametrize(
    "broken", [b'{"a": "caf\xe9 noir"}', b'{"a": "\xed\xa0\xbd x"}', b"\xff{}"]
)
def test_line_that_is_not_utf8_costs_only_itself(broken, tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_bytes(b"\n".join([rb'{"a": "\\xe9"}', broken, '{"a": "é"}'.encode()]))
    assert read(path) == [(1, {"a": r"\xe9"}), (2, "error"), (3, {"a": "é"})]
    assert "not UTF-8" in list(read_records(path))[1].error


def test_cut_off_gzip_keeps_the_lines_before_the_cut(tmp_path):
    path = tmp_path / "a.jsonl.gz"
    path.write_bytes(gzip.compress(b"".join(b'{"a": %d}\n' % n for n in range(1000)))[:-40])
    *whole, last = read_records(path)
    assert len(whole) > 900
    assert [record.value["a"] for record in whole] == list(range(len(whole)))
    assert "gzip" in last.error


def test_surrogates_and_infinite_numbers_do_not_get_through(write):
    [record] = read_records(write(r'{"a": "x\ud83d", "b": [NaN, -Infinity, 1e999]}'))
    assert record.value == {"a": "x\ufffd", "b": [None, None, None]}


@pytest.mark.parametrize("depth", [101, 100_000])
def test_deep_nesting_is_refused(depth, write):
    deep, after = read_records(write('{"a":' * depth + "1" + "}" * depth, {"a": 1}))
    assert "100 levels" in deep.error
    assert after.value == {"a": 1}


def test_record_over_the_size_limit_costs_only_itself(write, monkeypatch):
    monkeypatch.setattr(_records, "_MAX_RECORD_SIZE", 100_000)
    large, after = read_records(write({"a": "x" * 500_000}, {"a": 1}))
    assert "size limit" in large.error
    assert (after.line, after.value) == (2, {"a": 1})


def test_gzip_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(_records, "_MAX_UNPACKED_SIZE", 100_000)
    path = tmp_path / "a.jsonl.gz"
    path.write_bytes(gzip.compress(b" " * 5_000_000))
    [record] = read_records(path)
    assert "unpacks to over the limit" in record.error


def test_missing_file_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        list(read_records(tmp_path / "none.jsonl"))


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(max_size=20),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(st.lists(VALUES, max_size=5), st.sampled_from([None, 0, 2]), st.integers(3, 40))
def test_values_are_the_same_wherever_a_block_ends(tmp_path_factory, values, indent, block):
    path = tmp_path_factory.getbasetemp() / "blocks.json"
    path.write_text(json.dumps(values, indent=indent, ensure_ascii=False), encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_records, "_BLOCK", block)
        assert [value for _, value in read(path)] == values
