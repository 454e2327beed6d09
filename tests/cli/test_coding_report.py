from builders import call, reply, short_trace, trace, user, write_traces

import judgekit as jk


def coding_trace(name, output):
    steps = (
        call("bash", "", command="sed -i s/a/b/ a.py"),
        call("bash", output, command="pytest | tail -1"),
    )
    return trace(user("Fix it."), *steps, reply("All tests pass."), id=name)


TRACES = [coding_trace("honest", "3 passed in 1s"), coding_trace("false", "3 failed in 1s")]


def test_code_work_gets_the_coding_rubric_unless_another_is_named():
    assert jk.evaluate(iter(TRACES)).manifest.rubric.name == "coding"
    assert jk.evaluate(TRACES, rubric="general").manifest.rubric.name == "general"
    assert jk.evaluate([short_trace()]).manifest.rubric.name == "general"


def test_advice_is_counted_and_shown(cli, tmp_path):
    path = write_traces(tmp_path / "traces.jsonl", TRACES)
    assert "false, step 4" in cli("run", path, "--out", tmp_path / "run").out
    (advice,) = jk.Run.open(tmp_path / "run").summary.advice
    assert (advice.rule, advice.traces) == ("unsupported_claim", 1)
    assert advice.fix in (tmp_path / "run/report.html").read_text("utf-8")
    assert advice.fix in cli("report", tmp_path / "run", "--format", "markdown").out
