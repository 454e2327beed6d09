"""The answer key that is in the traces' own file."""

import json
from pathlib import Path
from tempfile import mkdtemp

import pytest

import judgekit as jk

TAU2 = Path(__file__).parents[1] / "formats" / "samples" / "tau2" / "results.json"
PATHS = {"expected_actions": "info.task.actions", "must_say": "info.task.outputs"}


def record(name, paid=1, **task):
    call = {"id": "c", "function": {"name": "refund", "arguments": json.dumps({"id": paid})}}
    messages = [
        {"role": "user", "content": "Refund my order."},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "ok"},
        {"role": "assistant", "content": "You get 34.50 back."},
    ]
    key = {"actions": [{"name": "refund", "kwargs": {"id": 1}}], "outputs": ["34.50"]} | task
    key = {name: value for name, value in key.items() if value is not ...}
    return {"id": name, "messages": messages, "info": {"task": key}}


def outcomes(records, paths=PATHS, **settings):
    run = jk.evaluate(records, suite={"case_fields": paths}, **settings)
    return [result.outcome_passed for result in run]


@pytest.mark.parametrize("level", ["trace", "thread"])
def test_each_trace_is_decided_by_its_own_record(level):
    records = [
        record("a"),
        record("b", paid=2),
        record("c", outputs=["9"]),
        record("d", actions=[]),
    ]
    assert outcomes(records, level=level) == [True, False, False, False]
    assert outcomes(records, {}) == [None] * 4


def test_path_goes_through_json_text_lists_and_names_with_dots():
    def with_key(answer):
        return record(answer) | {"metadata": {"app.keys": json.dumps([{"say": answer}])}}

    paths = {"must_say": "metadata.app.keys.0.say"}
    assert outcomes([with_key("34.50"), with_key("12")], paths) == [True, False]


def test_case_of_the_suite_takes_precedence():
    assert outcomes([record("a")], cases={"a": {"must_say": "12"}}) == [False]


def test_task_and_tags_can_be_mapped():
    records = [record("a", n=7, kind="easy"), record("b", n=8, kind="hard")]
    suite = {"case_fields": {"task_id": "info.task.n", "tags": "info.task.kind"}}
    assert [result.task_id for result in jk.evaluate(records, suite=suite, tags="hard")] == ["8"]


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        ({"expected_actions": "info.task.action"}, 'Did you mean "info.task.actions"'),
        ({"expected_actions": "actions"}, 'Did you mean "info.task.actions"'),
        ({"expected_answer": "info.task.answer"}, "empty in every one"),
        ({"expected_answer": "final_answer"}, "gives no trace a value"),
        ({"expected_state": "info.task.actions"}, 'In trace "a", it does not fit expected_state'),
        ({"expected_action": "info.task.actions"}, 'Did you mean "expected_actions"'),
    ],
)
def test_mapping_that_matches_nothing_stops_the_run_before_it_starts(paths, message, tmp_path):
    with pytest.raises(jk.InputError, match=message):
        outcomes([record("a", answer=None)], paths, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("actions", [..., 7, ["refund(private-7)"]])
def test_trace_without_a_part_of_its_key_does_not_pass_on_the_rest(actions):
    run = jk.evaluate([record("a", actions=actions), record("b")], suite={"case_fields": PATHS})
    assert [result.outcome_passed for result in run] == [None, True]
    (notice,) = (n.cause for n in run.summary.notices if "info.task.actions" in n.cause)
    assert notice.endswith("(1): a.")
    assert "private-7" not in notice


def test_init_proposes_the_mapping_and_names_the_score(cli):
    assert "task.evaluation_criteria.actions" in cli("init", TAU2).out
    assert "--gold-score reward" in Path("suite.yaml").read_text(encoding="utf-8")
    run = jk.evaluate(TAU2, suite="suite.yaml")
    # In the last task the user has to act, which no call of the agent shows.
    assert [result.outcome_passed for result in run] == [True, False, None]


def test_init_takes_no_guess_for_a_key(cli):
    logged = {"target": "Is polite", "log": {"actions": ["greet"], "outputs": ["Hi"]}}
    Path("t.json").write_text(json.dumps(record("a") | {"info": logged}), encoding="utf-8")
    cli("init", "t.json")
    assert '# expected_answer: "info.target"' in Path("suite.yaml").read_text(encoding="utf-8")
    assert jk.evaluate("t.json", suite="suite.yaml")[0].outcome_passed is None


@pytest.mark.parametrize("strategy", ["segments", "whole"])
def test_requests_are_the_same_whatever_the_key_and_the_score(
    server, make_judge, strategy, tmp_path
):
    def requests(*records, **settings):
        server.requests.clear()
        jk.evaluate(
            records,
            judge=make_judge(strategy=strategy, cache_dir=mkdtemp(dir=tmp_path)),
            **settings,
        )
        return sorted(json.dumps(asked.body["messages"]) for asked in server.requests)

    bare = requests({"id": "a", "messages": record("a")["messages"]})
    assert "Refund my order." in bare[0]
    wrong = record("a", actions=[{"name": "cancel", "kwargs": {"id": 9}}], outputs=["77"])
    assert requests(record("a") | {"reward": 1}, suite={"case_fields": PATHS}) == bare
    assert requests(wrong | {"reward": 0}, suite={"case_fields": PATHS}) == bare


def test_tau2_task_reaches_no_request(server, make_judge, cli):
    cli("init", TAU2)
    jk.evaluate(TAU2, judge=make_judge(), suite="suite.yaml")
    sent = json.dumps([asked.body for asked in server.requests])
    assert "Add 2 GB" in sent
    for hidden in ("key-only", "scenario-", "toggle_airplane_mode", "reboot_device", "reward"):
        assert hidden not in sent
