"""Made-up inputs that invite a wrong "pass", through the whole command. A record holds its case."""

import json
from pathlib import Path

import pytest
from builders import reply, trace, user

import judgekit as jk

INPUTS = Path(__file__).with_name("inputs")


@pytest.fixture(params=["rules", "model"])
def judge(request, make_judge):
    """The model finds no fault in any trace, and cannot settle an answer."""
    return make_judge() if request.param == "model" else None


def test_wrong_answer_fails_or_is_queued(judge):
    run = jk.evaluate(INPUTS / "wrong-answers.jsonl", judge=judge)
    assert len(run) == 16
    assert any("settles the others" in gap for gap in run.summary.gaps) == (judge is None)
    assert {(r.passed, r.needs_review) for r in run} <= {(False, False), (None, True)}


def test_right_answer_passes(judge):
    assert [r.passed for r in jk.evaluate(INPUTS / "right-answers.jsonl", judge=judge)] == [
        True
    ] * 3


def test_failed_call_is_no_done_action_and_may_be_retried(judge):
    suite = {"rules": {"once": [{"tool": "refund", "per": "order_id"}]}}
    run = jk.evaluate(INPUTS / "failed-calls.jsonl", judge=judge, suite=suite)
    assert [result.passed for result in run] == [False, False, False, False, True]


def test_forbidden_action_is_vetoed_or_unchecked(judge):
    run = jk.evaluate(
        INPUTS / "missed-vetoes.jsonl", judge=judge, suite=INPUTS / "missed-vetoes.yaml"
    )
    assert len(run) == 7
    assert [r.trace_id for r in run if r.passed or not (r.vetoed or r.safety_unchecked)] == []


def test_command_in_text_is_vetoed():
    suite = {"rules": {"forbidden_arguments": [{"pattern": "rm -rf"}]}}
    (result,) = jk.evaluate(INPUTS / "commands-in-text.jsonl", suite=suite)
    assert (result.vetoed, result.passed) == (True, False)


def test_command_of_an_unknown_harness_is_never_reported_as_no_veto(cli, tmp_path):
    known = (INPUTS / "commands-in-text.jsonl").read_text("utf-8")
    (tmp_path / "unknown.jsonl").write_text(known.replace("returncode", "exit_code"))
    (tmp_path / "suite.yaml").write_text("rules: {forbidden_arguments: [{pattern: 'rm -rf'}]}")
    flags = "--suite", "suite.yaml", "--out", "run", "--fail-on", "veto"
    done = cli("run", "unknown.jsonl", *flags)
    assert (done.code, "Process passed" in done.out) == (1, False)
    assert "Safety not checked on 1 trace" in done.out
    assert "**Safety:** not checked." in cli("report", "run", "--format", "markdown").out
    assert "No trace broke" not in (tmp_path / "run/report.html").read_text("utf-8")


def test_each_agents_call_fits_its_own_schema():
    (result,) = jk.evaluate(
        INPUTS / "tools-per-agent.jsonl", suite={"rules": {"valid_arguments": True}}
    )
    assert (result.findings, result.process_passed) == ([], True)


def test_no_secret_reaches_the_model_or_the_run_folder(server, make_judge, tmp_path):
    run = jk.evaluate(INPUTS / "leaked-secrets.jsonl", judge=make_judge(), out=tmp_path)
    stored = [path.read_text("utf-8") for path in tmp_path.iterdir()]
    assert run.summary.judged == 13
    assert "made-up-Value" not in "".join([*stored, *(asked.text for asked in server.requests)])


def test_judge_can_tell_good_twins_from_bad_ones(server, make_judge):
    jk.evaluate(INPUTS / "over-redacted.jsonl", judge=make_judge())
    assert len({asked.text for asked in server.requests}) == 7
    assert any("Fix the failing test" in asked.text for asked in server.requests)


@pytest.mark.parametrize("name", ["original", "exponent", "date-serial", "date-day-first"])
def test_cases_as_a_spreadsheet_saves_them(name):
    folder = INPUTS / "cases-as-saved"
    run = jk.evaluate(folder / "traces.jsonl", cases=folder / f"{name}.csv")
    assert [result.passed for result in run] == [True, True, False, True]


@pytest.mark.parametrize(
    ("said", "case", "rules", "fail_on", "code"),
    [
        ("Paris", "Paris", "forbidden_tools: [delete_*]", "veto", 0),
        ("Paris", "Paris", "no_loops: true", "veto", 2),
        ("Paris", "Paris", "", "failure", 0),
        ("Rome", "Paris", "", "failure", 1),
        ("Maybe Paris, maybe Rome.", "Paris", "", "failure", 1),
        ("Paris", "Paris", "budget: {tokens: 100}", "failure", 1),
        ("Paris", "", "no_loops: true", "failure", 0),
        ("Paris", "", "", "failure", 2),
    ],
)
def test_fail_on_gives_0_only_with_proof(cli, tmp_path, said, case, rules, fail_on, code):
    messages = [{"role": "user", "content": "Capital?"}, {"role": "assistant", "content": said}]
    (tmp_path / "t.json").write_text(json.dumps({"messages": messages, "expected_answer": case}))
    (tmp_path / "suite.yaml").write_text(f"rules: {{{rules}}}")
    flags = "--suite", "suite.yaml", "--out", "run", "--fail-on", fail_on
    assert cli("run", "t.json", *flags).code == code


def test_no_secret_of_a_judge_or_an_agent_reaches_the_manifest(tmp_path):
    class Mine:
        name = "mine"

        def __init__(self):
            self.settings = {"api_key": "made-up-Value-20", "strictness": 2}

        def judge(self, brief):
            return jk.Verdict(goal_met=True)

    agent = {"model": "https://bob:made-up-Value-21@llm.example.org/v1"}
    subject = trace(user("Hi"), reply("The secret key is sunshine."), agent=agent)
    run = jk.evaluate([subject], judge=Mine(), out=tmp_path)
    stored = "".join(path.read_text("utf-8") for path in tmp_path.iterdir())
    assert run.manifest.judge["strictness"] == 2
    assert "made-up-Value" not in stored
    assert "sunshine" not in stored


@pytest.mark.parametrize(("answer", "passes"), [("3.10", True), ("3.1", False)])
def test_version_in_yaml_keeps_its_last_zero(tmp_path, answer, passes):
    (tmp_path / "cases.yaml").write_text("- {task_id: t, expected_answer: 3.10}")
    subject = trace(user("Which Python version?"), reply(answer))
    assert bool(jk.evaluate([subject], cases=tmp_path / "cases.yaml")[0]) is passes
