import pytest
from builders import short_trace, write_traces

import judgekit as jk

CASES = {
    "a": {"tags": ["Smoke", "regression"]},
    "b": {"tags": ["regression"]},
    "c": {"tags": ["deep"]},
    "no-trace": {"tags": ["nightly"]},
}
TRACES = [short_trace(n, task_id=task) for n, task in enumerate("abcd")]


@pytest.mark.parametrize(
    ("tags", "tasks"),
    [("smoke", "a"), (["SMOKE", "deep"], "ac"), (["regression"], "ab"), ([], "abcd")],
)
def test_tags_choose_the_cases_with_any_of_them(tags, tasks):
    assert [result.task_id for result in jk.evaluate(TRACES, cases=CASES, tags=tags)] == list(tasks)


def test_cases_outside_the_tier_are_not_reported_as_left_over():
    run = jk.evaluate(TRACES, cases=CASES, tags="Smoke")
    assert (run.manifest.tags, run.summary.notices) == (["smoke"], [])


def test_tag_of_a_case_that_the_trace_carries_counts():
    traces = iter([*TRACES, short_trace(9, task_id="own", case={"tags": ["mine"]})])
    assert [result.task_id for result in jk.evaluate(traces, cases=CASES, tags="mine")] == ["own"]


def test_mistyped_or_empty_tier_is_refused():
    with pytest.raises(jk.InputError, match=r'tag "regresion"\. Did you mean "regression"'):
        jk.evaluate(TRACES, cases=CASES, tags=["smoke", "regresion"])
    with pytest.raises(jk.InputError, match="no trace to judge whose case is tagged nightly"):
        jk.evaluate(TRACES, cases=CASES, tags="nightly")


def test_tier_does_not_quietly_replace_a_full_run(cli, tmp_path):
    tagged = [short_trace(0, case={"tags": ["smoke"]}), short_trace(1)]
    command = "run", write_traces(tmp_path / "traces.jsonl", tagged), "--out", "run"
    assert cli(*command).code == 0
    assert "differs in: tags" in cli(*command, "--tag", "smoke").err
    assert cli(*command, "--tag", "smoke", "--overwrite").code == 0
    assert len(jk.load_run("run")) == 1
