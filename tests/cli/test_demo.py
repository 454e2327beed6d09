import json
import re
import shlex
from importlib.resources import files
from pathlib import Path

import pytest
import record_demo
from builders import short_trace

import judgekit as jk

RECORDED = json.loads((files("judgekit.demo") / "answers.json").read_bytes())


def test_recording_answers_exactly_the_demos_requests():
    asked, _ = record_demo.replay(RECORDED["model"], RECORDED["answers"])
    hint = "A prompt or a demo trace changed. Record again with calibration/record_demo.py."
    assert asked.keys() == RECORDED["answers"].keys(), hint


def test_changed_prompt_no_longer_matches_the_recording():
    demo = files("judgekit.demo")
    run = jk.evaluate(demo / "traces.jsonl", judge=jk.DemoJudge(), rubric="support")
    assert {result.status for result in run} == {"pending"}
    assert jk.evaluate_trace(short_trace(), judge=jk.DemoJudge()).passed is None


def test_demo_replays_a_model_through_the_whole_pipeline(cli):
    assert cli("demo").code == 0
    run = jk.load_run("judgekit-demo/model-run")
    assert run.summary.complete and run.summary.spend.requests == 0
    assert any(len(result.segments) > 2 for result in run)
    deductions = [each for result in run for each in result.verdict.deductions]
    assert deductions and all(each.verified for each in deductions)
    assert any(problem.cause for problem in run.summary.problems)
    assert run.summary.crosscheck.compared == len(run)
    assert run.trust.status == "calibrated"
    assert jk.load_run("judgekit-demo/run").summary.by_rules


def test_terminal_fits_a_screen_and_agrees_with_the_page(cli, page, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    said = cli("demo").out
    assert len(said.splitlines()) <= 30
    assert cli("demo").out == said
    page.goto(Path("judgekit-demo/model-run/report.html").resolve().as_uri())
    (rate,), kappas = re.findall(r"Pass rate +(\d+%)", said), re.findall(r"kappa (0\.\d+)", said)
    assert page.inner_text("#passed .answer").startswith(rate)
    assert page.inner_text("#trust .answer").startswith(f"κ {kappas[0]}")
    for text in " ".join(said.split()), page.inner_text("#trust"):
        assert "answers are recorded" in text
        assert "model-labelled" in text
    assert cli(*shlex.split(said.splitlines()[-2])[1:]).code == 0


def test_demo_takes_a_live_model(cli, server):
    outcome = cli("demo", "--judge", "openai/m", "--api-base", server.url)
    assert (outcome.code, "36 traces judged by openai/m" in outcome.out) == (0, True)
    assert "recorded" not in outcome.out
    assert len(server.requests) > 36


@pytest.mark.parametrize("is_live", [True, False])
def test_script_records_again(is_live, server, tmp_path):
    out, work = tmp_path / "answers.json", tmp_path / "work"
    live = ["--judge", "openai/m", "--api-base", server.url]
    source = live if is_live else ["--files", str(work), "--name", "openai/m"]
    kept = dict(list(RECORDED["answers"].items())[3:])
    out.write_text(json.dumps({"model": "openai/m", "answers": kept}))
    for _ in range(6):
        record_demo.main([*source, "--out", str(out)])
        answers = json.loads(out.read_bytes())["answers"]
        if answers != kept:
            break
        index = json.loads((work / "asked.json").read_bytes())
        for key, name in index.items():
            (work / name).with_suffix(".json").write_text(json.dumps(RECORDED["answers"][key]))
    assert record_demo.replay("openai/m", answers)[1] == []
