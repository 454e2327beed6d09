"""The manual's workflow and pytest example do what it says."""

import re
import shlex
from pathlib import Path

import pytest
import yaml
from builders import write_traces
from gate_runs import attempts

import judgekit as jk

PAGE = (Path(__file__).parents[2] / "docs/guides/gate.md").read_text("utf-8")


def block(language, holding=""):
    found = re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S)
    return next(text for text in found if holding in text)


@pytest.mark.parametrize(("passes", "code"), [("111111", 0), ("000000", 1)])
def test_workflow_fails_on_a_regression(cli, server, monkeypatch, passes, code):
    monkeypatch.setenv("OPENAI_API_BASE", server.url)
    steps = [step.get("run", "") for step in yaml.safe_load(block("yaml"))["jobs"]["gate"]["steps"]]
    judge, gate = (
        shlex.split(re.split(r"\|\||>>", step)[0])[1:]
        for step in steps
        if step.startswith("judgekit")
    )
    Path("suite.yaml").write_text("rubric: general")
    Path("traces").mkdir()
    write_traces(Path("old.jsonl"), attempts("111111", tags=["regression"]))
    write_traces(Path("traces/new.jsonl"), attempts(passes, tags=["regression"]))
    model = judge[judge.index("--judge") + 1]
    jk.save_baseline(jk.evaluate("old.jsonl", judge=model), "baseline.json")
    assert cli(*judge).code == 0
    done = cli(*gate)
    assert (done.code, done.out.splitlines()[0]) == (code, "## judgekit gate")
    assert Path("run/report.html").is_file()


def test_pytest_example_fails_with_the_message_shown():
    source = block("python", "def run_agent").replace("34.5}'", "59.9}'")
    names = {}
    exec(re.sub(r" +judge=.*\n", "", source), names)
    with pytest.raises(AssertionError) as failure:
        names["test_refunds_only_the_broken_item"]()
    assert f"AssertionError: {failure.value}\n" == block("text")
