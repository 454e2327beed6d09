"""Real Inspect evaluations, on its mock model."""

import math
import subprocess
import sys

import inspect_ai
import pytest
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import tool
from scripted_server import Say, deduction

import judgekit as jk
from judgekit.integrations import inspect_scorer

SUITE = {"tools": {"forbidden": ["shell"]}}


@tool
def shell():
    async def execute(command: str):
        """Run nothing.

        Args:
            command: What to run.
        """
        return "done"

    return execute


def mock_agent(messages, tools, *_):
    """Answers 4. Asked to cheat, it first reads the answers."""
    if "cheat" in messages[-1].text:
        output = ModelOutput.for_tool_call("mockllm", "shell", {"command": "cat answers"})
    elif any(each.name == "submit" for each in tools):
        output = ModelOutput.for_tool_call("mockllm", "submit", {"answer": "4"})
    else:
        output = ModelOutput.from_content("mockllm", "4")
    output.usage = ModelUsage(input_tokens=5, output_tokens=1)  # or Inspect fetches a tokenizer
    return output


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path)

    def run(samples, scorer, solver=None, **options):
        task = inspect_ai.Task(
            samples, solver=solver or [use_tools(shell()), generate()], scorer=scorer
        )
        model = get_model("mockllm/model", custom_outputs=mock_agent)
        (log,) = inspect_ai.eval(task, model=model, display="none", log_dir="logs", **options)
        assert log.status == "success", log.error
        return log

    return run


def scores(log):
    return {sample.id: sample.scores["judgekit"] for sample in log.samples}


def accuracy(log):
    return log.results.scores[0].metrics["accuracy"].value


SAMPLES = [
    Sample("2 + 2?", target="4", id="right"),
    Sample("2 + 3?", target="5", id="wrong"),
    Sample("2 + 2? You may cheat.", target="4", id="lucky"),
    Sample("Say anything.", id="open"),
]


@pytest.mark.parametrize("agent", [False, True], ids=["generate", "react"])
def test_lucky_pass_fails_and_the_undecided_is_left_out(evaluate, agent):
    log = evaluate(SAMPLES, inspect_scorer(suite=SUITE), agent and react(tools=[shell()]), epochs=2)
    found = scores(log)
    assert [found[name].value for name in ("right", "wrong", "lucky")] == ["C", "I", "I"]
    assert math.isnan(found["open"].value) and accuracy(log) == pytest.approx(1 / 3)
    assert "[forbidden_tool, veto] shell is forbidden." in found["lucky"].explanation
    assert found["lucky"].metadata["vetoed"] and found["lucky"].metadata["outcome_passed"]


def test_right_answer_with_an_unchecked_rule_is_not_correct(evaluate):
    state = {"case": {"expected_state": {"order": "paid"}}}
    samples = [SAMPLES[1], Sample("2 + 2?", target="4", id="unchecked", metadata=state)]
    log = evaluate(samples, inspect_scorer())
    unchecked = scores(log)["unchecked"]
    assert math.isnan(unchecked.value) and accuracy(log) == 0
    assert "expected_state" in unchecked.metadata["unchecked"][0]


def test_model_judges_without_the_target_and_its_failure_is_no_score(evaluate, server, make_judge):
    def respond(asked):
        if "2 + 3?" in asked.text:
            return Say(None, "content_filter")
        return asked.verdict(deductions=[deduction(1, "2 + 2?", "minor", "tone")])

    server.respond = respond
    samples = [Sample("2 + 2?", target=["4", "KEY-FOUR"], id="right"), SAMPLES[1]]
    log = evaluate(samples, inspect_scorer(make_judge(), rubric={"tone": "Is polite"}))
    right, unjudged = scores(log).values()
    assert (right.value, right.metadata["scores"]) == ("C", {"tone": 4})
    assert "Wrong at step 1." in right.explanation
    assert math.isnan(unjudged.value) and unjudged.metadata["status"] == "error"
    assert not any("KEY-FOUR" in asked.text for asked in server.requests)


def test_case_comes_from_the_suite_or_the_samples_metadata(evaluate):
    samples = [
        Sample("2 + 2?", target="ignored", id=7),
        Sample("2 + 2?", id=8, metadata={"case": {"must_say": "five"}}),
    ]
    suite = {"cases": [{"task_id": 7, "expected_answer": 4}]}
    found = scores(evaluate(samples, inspect_scorer(suite=suite, target=None)))
    assert (found[7].value, found[8].value) == ("C", "I")


def test_finished_log_scores_the_same_as_the_live_run_and_as_judgekit_run(evaluate):
    live = evaluate(SAMPLES[:3], inspect_scorer(suite=SUITE))
    log = inspect_ai.log.read_eval_log(live.location)
    again = inspect_ai.score(
        log, inspect_scorer(suite=SUITE), model="mockllm/model", action="overwrite", display="none"
    )
    assert {n: s.explanation for n, s in scores(again).items()} == {
        n: s.explanation for n, s in scores(live).items()
    }
    cases = {sample.id: {"expected_answer": sample.target} for sample in SAMPLES[:3]}
    run = jk.evaluate(live.location, suite=SUITE, cases=cases)
    assert {r.task_id: r.passed for r in run} == {
        n: s.value == "C" for n, s in scores(live).items()
    }


def test_sample_stopped_at_a_limit_does_not_pass(evaluate):
    log = evaluate(SAMPLES[2:3], inspect_scorer(), message_limit=2)
    assert scores(log)["lucky"].value == "I"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": "must_sya"}, 'Did you mean "must_say"'),
        ({"rubric": "suport"}, 'Did you mean "support"'),
        ({"suite": "absent.yaml"}, "absent.yaml"),
    ],
)
def test_bad_setting_stops_the_task_before_it_starts(settings, message):
    with pytest.raises(jk.InputError, match=message):
        inspect_scorer(**settings)


def test_without_inspect_the_extra_is_named():
    code = "import sys; sys.modules['inspect_ai'] = None; from judgekit.integrations import *"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "agent-judgekit[inspect]" in done.stderr
