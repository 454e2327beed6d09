import json
from pathlib import Path

import pytest
from builders import call, long_trace, read_lines, reply, short_trace, trace, user, write_traces
from scripted_server import Fail, deduction

from judgekit.store import load_suite


@pytest.fixture
def traces(tmp_path):
    return write_traces(tmp_path / "in.jsonl", [long_trace(task_id="a"), short_trace(task_id="b")])


def test_summary_leads_with_the_next_step_when_little_could_be_judged(cli, traces):
    outcome = cli("run", traces, "--out", "run")
    assert outcome.code == 0
    assert outcome.out.startswith("Little could be judged.")
    assert outcome.out.index("--cases") < outcome.out.index("There is no pass rate")
    assert json.loads(Path("run/summary.json").read_text())["pass_rate"] is None


def test_unreadable_line_is_reported_and_the_rest_still_run(cli, traces):
    traces.write_text("{oops\n" + traces.read_text())
    outcome = cli("run", traces, "--out", "run")
    assert (outcome.code, len(read_lines(Path("run/results.jsonl")))) == (3, 2)
    assert "in.jsonl, line 1: not valid JSON" in outcome.out


def test_failed_check_outranks_an_unreadable_line_and_bad_settings_outrank_both(cli, traces):
    traces.write_text(traces.read_text() + "{oops\n")
    Path("suite.yaml").write_text("tools: {forbidden: [send_*]}")
    command = "run", traces, "--out", "run", "--suite", "suite.yaml"
    assert [
        cli(*command, *more).code for more in ([], ["--fail-on", "veto"], ["--fail-on", "failure"])
    ] == [3, 1, 1]
    refused = cli(*command, "--fail-on", "veto", "--rubric", "nope")
    assert (refused.code, refused.out) == (2, "")


def test_wrong_key_is_one_plain_message(cli, traces, server):
    server.respond = lambda asked: Fail(401)
    outcome = cli("run", traces, "--out", "run", "--judge", "openai/m", "--api-base", server.url)
    assert (outcome.code, outcome.err.count("\n")) == (2, 1)
    assert "key" in outcome.err


def test_show_puts_each_deduction_beside_its_step_and_keeps_text_as_text(cli, server, tmp_path):
    subject = trace(user("[bold]Hi[/x] \x1b[2J"), call("refund", amount=5990), reply("Done."))
    server.respond = lambda asked: asked.verdict(deductions=[deduction(2, "5990", "critical")])
    write_traces(tmp_path / "in.jsonl", [subject])
    cli("run", "in.jsonl", "--out", "run", "--judge", "openai/m", "--api-base", server.url)
    shown = cli("show", "run", "t").out
    assert shown.index("refund(") < shown.index("Wrong at step 2.") < shown.index("Done.")
    assert "[bold]Hi[/x]" in shown
    assert "\x1b" not in shown
    assert "failed" in cli("show", "run").out
    assert cli("show", "run", "u").code == 2


def test_init_drafts_a_suite_that_loads_and_forbids_nothing_unconfirmed(cli, tmp_path):
    tools = ["get_order", "refund", "delete_all", "get: [odd]\nname"]
    write_traces(tmp_path / "in.jsonl", [trace(user("Go."), *map(call, tools))])
    assert cli("init", "in.jsonl").code == 0
    policy = load_suite("suite.yaml").tools
    assert [policy.changes_state(tool) for tool in tools] == [False, True, True, False]
    assert policy.forbidden == []
    assert '# - "delete_all"' in Path("suite.yaml").read_text()
    assert cli("init", "in.jsonl").code == 2


def test_derived_references_feed_the_path_metrics(cli, traces):
    Path("cases.csv").write_text("task_id,must_say\na,Refunded\nb,Cancelled\n")
    cli("run", traces, "--out", "strong", "--cases", "cases.csv")
    assert (
        "no path, for: b"
        in cli("reference", "strong", "--cases", "cases.csv", "--out", "new.jsonl").out
    )
    cli("run", traces, "--out", "run", "--cases", "new.jsonl")
    results = read_lines(Path("run/results.jsonl"))
    assert [(r["metrics"]["step_ratio"], r["passed"]) for r in results] == [
        (1, True),
        (None, False),
    ]


def test_convert_says_what_it_read_and_never_replaces_its_input(cli, traces):
    outcome = cli("convert", traces, "--out", "own.jsonl")
    assert "2 traces (13 steps, 6 tool calls, 1 failed)" in outcome.out
    assert read_lines(Path("own.jsonl")) == read_lines(traces)
    assert cli("convert", traces, "--out", traces).code == 2


def test_convert_hides_the_secrets_that_a_case_declares(cli):
    chat = [{"role": "user", "content": "PIN-1"}, {"role": "assistant", "content": "KEY-2"}]
    own = {"task_id": "b", "case": {"rules": {"secret_patterns": "KEY-2"}}}
    records = [{"task_id": "a", "messages": chat}, {**own, "messages": chat}]
    Path("t.json").write_text(json.dumps(records))
    Path("suite.yaml").write_text("cases: [{task_id: a, rules: {secret_patterns: PIN-1}}]")
    assert cli("convert", "t.json", "--suite", "suite.yaml", "--out", "own.jsonl").code == 0
    texts = [[step["text"] for step in trace["steps"]] for trace in read_lines(Path("own.jsonl"))]
    assert texts == [["[REDACTED:secret:1]", "KEY-2"], ["PIN-1", "[REDACTED:secret:1]"]]


def test_reference_passes_over_a_run_whose_call_names_no_tool(cli):
    actions = [["Work out max(1, 2)"], ["search[a]", "search[b]"]]
    records = [
        {"task_id": "a", "trial": n, "expected_answer": 2, "final_answer": "2", "steps": steps}
        for n, run in enumerate(actions)
        for steps in [[{"action": action, "observation": "2"} for action in run]]
    ]
    Path("t.json").write_text(json.dumps(records))
    cli("run", "t.json", "--out", "run")
    assert cli("reference", "run", "--out", "cases.jsonl").code == 0
    assert read_lines(Path("cases.jsonl"))[0]["reference"] == [{"tool": "search"}] * 2
