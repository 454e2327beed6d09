import pytest
from builders import short_trace, write_traces

import judgekit as jk


def test_terminal_does_not_call_it_little_when_every_outcome_is_decided(cli, tmp_path):
    write_traces(tmp_path / "t.jsonl", [short_trace(task_id="a")])
    (tmp_path / "cases.jsonl").write_text('{"task_id": "a", "must_say": ["refunded"]}')
    done = cli("run", "t.jsonl", "--out", "run", "--cases", "cases.jsonl")
    assert done.out.startswith("Only outcomes were judged.")


@pytest.mark.parametrize("forbidden", [[], ["drop_*"]])
def test_summary_says_whether_anything_could_have_been_vetoed(tmp_path, forbidden):
    run = jk.evaluate([short_trace()], suite={"tools": {"forbidden": forbidden}}, out=tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert run.summary.has_safety_rule == ("No trace broke a declared" in page) == bool(forbidden)
