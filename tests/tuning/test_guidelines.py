"""A file of guidelines, as a judge gets it."""

import re
from pathlib import Path

import pytest
from builders import long_trace, short_trace

import judgekit as jk
from judgekit.store import load_guidelines

TOKEN = "sk-proj-" + "Ab3dE6gH9j" * 4


def test_every_request_has_them_redacted_in_its_shared_prefix(make_judge, server, tmp_path):
    given = {
        "guidelines": [{"text": f"RULE: never send {TOKEN}.", "traces": ["SOURCE"]}],
        "examples": [{"situation": "Wrote to kim@example.com.", "decision": "DECIDED"}],
    }
    suite = {"redact": {"emails": True}}
    traces = [long_trace(), short_trace()]
    jk.evaluate(traces, judge=make_judge(guidelines=given), suite=suite, out=tmp_path)
    assert len(server.requests) > len(traces)
    for system in (str(asked.messages[0]) for asked in server.requests):
        assert re.findall("RULE|DECIDED|SOURCE|sk-proj|kim@", system) == ["RULE", "DECIDED"]
    assert not re.search("sk-proj|kim@", (tmp_path / "manifest.json").read_text())


def test_other_guidelines_make_a_calibration_stale(make_judge):
    traces = [short_trace(number) for number in range(2)]
    gold = [{"trace_id": each.id, "passed": True} for each in traces]
    calibration = jk.calibrate(jk.evaluate(traces, judge=make_judge(guidelines=["A."])), gold)
    example = {"guidelines": "A.", "examples": [{"situation": "B.", "decision": "fail"}]}
    statuses = [
        jk.evaluate(
            traces, judge=make_judge(guidelines=given), calibration=calibration
        ).trust.status
        for given in (["A."], ["B."], example, None)
    ]
    assert statuses == ["calibrated", "stale", "stale", "stale"]


def test_the_manuals_file_loads(tmp_path):
    page = (Path(__file__).parents[2] / "docs/reference/align.md").read_text("utf-8")
    (tmp_path / "g.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    loaded = load_guidelines(tmp_path / "g.yaml")
    assert (len(loaded.guidelines), loaded.sources().traces) == (2, ["run-12", "run-31"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no guidelines"),
        ("Hand-overs fail.", "holds no guidelines"),
        ("guideline:\n- A.", 'line 1: unknown key "guideline"'),
        ("guidelines:\n- A.\n- Tone: be polite.", "line 3: .*quotes"),
        ("- A.  # ours\n- It may skip check #2 only if asked.", "line 2: .*comment.*quotes"),
    ],
)
def test_file_that_cannot_be_followed_is_refused(tmp_path, text, message):
    (tmp_path / "g.yaml").write_text(text)
    with pytest.raises(jk.InputError, match=message):
        jk.LLMJudge("openai/gpt-4o", guidelines=tmp_path / "g.yaml")
