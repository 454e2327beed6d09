"""Each release's files lie in a folder named for it. They are never edited, and must open."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from builders import read_lines

import judgekit as jk
from judgekit.integrations._folder import State
from judgekit.llm._cache import AnswerCache
from judgekit.store import load_causes, load_guidelines, load_probe, read_stored

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))
since_2 = pytest.mark.parametrize("stored", RELEASES[1:], indirect=True, ids=lambda path: path.name)


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def assert_whole(written, opened):
    """Every value is there still. Later releases may add to them."""
    if hasattr(opened, "model_dump"):
        opened = opened.model_dump(mode="json")
    if isinstance(written, dict):
        for key in written.keys() - {"schema_version"}:
            assert_whole(written[key], opened[key])
    elif isinstance(written, list):
        for pair in zip(written, opened, strict=True):
            assert_whole(*pair)
    else:
        assert written == opened


def test_run_folder_opens_whole(stored):
    folder = stored / "run"
    run = jk.load_run(folder)
    assert_whole(read_lines(folder / "results.jsonl"), list(run))
    assert_whole(read_lines(folder / "traces.jsonl"), list(run.traces.values()))
    for name in "manifest", "summary", "calibration":
        assert_whole(json.loads((folder / f"{name}.json").read_bytes()), getattr(run, name))


def test_commands_read_the_run_folder(stored, cli):
    assert "Wrong at step 5." in cli("show", stored / "run", "long-0").out
    assert cli("report", stored / "run").code == 0
    assert "Wrong at step 5." in (stored / "run/report.html").read_text("utf-8")


def test_trace_file_and_recording_open_whole(stored):
    path = stored / "traces.jsonl"
    assert_whole(read_lines(path), list(jk.load_traces(path)))
    (recorded,) = jk.load_traces(stored / "recording")
    assert [step.kind for step in recorded.steps] == ["user", "tool_call", "checkpoint", "reply"]
    assert (recorded.steps[1].result, recorded.final_state) == ("paid", {"1042": "paid"})


def test_labels_give_the_stored_calibration(stored):
    again = jk.calibrate(stored / "run", gold=stored / "run/labels.csv").fields["passed"]
    assert (again.n, again.kappa) == (4, 0.5)
    assert jk.load_run(stored / "run").calibration.fields["passed"].kappa == 0.5
    assert jk.Review(stored / "run").decisions()["long-0"] is False


def test_baseline_still_gates(stored):
    assert jk.compare(stored / "baseline.json", stored / "run").verdict == "ok"


def test_same_suite_and_cases_still_compare_with_the_baseline(stored):
    run = jk.evaluate(stored / "traces.jsonl", suite=stored / "suite.yaml")
    comparison = jk.compare(stored / "rules-baseline.json", run)
    assert comparison.tasks == 3
    assert {metric.change for metric in comparison.metrics.values()} == {0}
    assert comparison.verdict == jk.compare(run, run).verdict


def test_cached_answers_open(stored):
    with closing(sqlite3.connect(stored / "cache/answers/cache.db")) as database:
        rows = database.execute("SELECT key, value FROM Cache").fetchall()
    assert rows
    for key, value in rows:
        assert_whole(json.loads(value), AnswerCache(stored / "cache").get(key))


@since_2
def test_guidelines_causes_and_probe_open_whole(stored):
    def written(name):
        return yaml.safe_load((stored / name).read_bytes())

    assert_whole(written("guidelines.yaml"), load_guidelines(stored / "guidelines.yaml"))
    assert_whole(written("run/causes.yaml")["causes"], load_causes(stored / "run"))
    assert_whole(written("probe/probe.json"), load_probe(stored / "probe"))


@since_2
def test_pulled_folder_opens_whole(stored):
    state = stored / "pulled/.pull.json"
    pulled = read_stored(State, state)
    assert_whole(json.loads(state.read_bytes()), pulled)
    traces = list(jk.load_traces(stored / "pulled"))
    assert {trace.origins[0].trace_id for trace in traces} == set(pulled.traces)
    assert sorted(trace.calls[0].tool for trace in traces) == ["drop_table", "get_order"]
