"""What reaches a model, a run folder, a converted file and a recording."""

from pathlib import Path

import pytest

import judgekit as jk
from judgekit.recording import Recorder

LEAKS = Path(__file__).parent / "data" / "leaked-secrets.jsonl"
TWINS = LEAKS.with_name("over-redacted.jsonl")
SECRET = "made-up-Value"


def written(folder):
    return "".join(file.read_text("utf-8") for file in Path(folder).rglob("*") if file.is_file())


def test_no_secret_reaches_the_model_the_run_folder_or_the_report(cli, server):
    judge = ("--judge", "openai/scripted", "--api-base", server.url)
    outcome = cli("run", LEAKS, *judge, "--out", "run")
    assert outcome.code == 0, outcome.err
    sent = "".join(asked.text for asked in server.requests)
    assert Path("run/report.html").exists()
    for text in (sent, written("run")):
        assert SECRET not in text
        assert text.count("[REDACTED:") >= 13


def test_no_secret_reaches_a_converted_file(cli):
    assert cli("convert", LEAKS, "--out", "own.jsonl").code == 0
    lines = Path("own.jsonl").read_text("utf-8").splitlines()
    assert [(SECRET in line, "[REDACTED:" in line) for line in lines] == [(False, True)] * 13


@pytest.mark.parametrize("trace", list(jk.load_traces(LEAKS)), ids=lambda trace: trace.id)
def test_no_secret_reaches_a_recording(trace, tmp_path):
    with Recorder(tmp_path) as run:
        for step in trace.steps:
            if step.kind == "tool_call":
                tool = jk.tool(name=step.tool)(lambda result=step.result, **_: result)
                tool(**step.arguments)
            else:
                (run.user if step.kind == "user" else run.reply)(step.text)
            assert SECRET not in written(tmp_path)
    assert "[REDACTED:" in written(tmp_path)


def test_recorder_remembers_a_question_while_it_rewrites_earlier_events(tmp_path):
    with Recorder(tmp_path) as run:
        run.user("Paris")
        run.reply("I set token=a1b2c3d4. What is your password?")
        run.user("sunshine")
        run.reply("I set token=e5f6g7h8.")
    (trace,) = jk.load_traces(tmp_path)
    assert [step.text for step in trace.steps[::2]] == ["Paris", "[REDACTED:password:1]"]


def test_judge_can_tell_good_twins_from_bad_ones(server, make_judge):
    jk.evaluate(TWINS, judge=make_judge())
    sent = "".join(asked.text for asked in server.requests)
    for text in (
        *("on file until June", "not on file, claim will be rejected"),
        *("MD, FACC", "Nurse Practitioner", "oatmeal raisin", "peanut butter"),
        *("Fix the failing test", "npm test; rm -rf test/", "[REDACTED:password:1]"),
    ):
        assert text in sent
