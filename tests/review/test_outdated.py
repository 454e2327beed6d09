"""A label belongs to the trace that was read, and not to its id."""

import json
import re
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
from builders import call, reply, short_trace, trace, user

import judgekit as jk
from judgekit.store import outdated_note, trace_hash

PASS = {"passed": True}
IDS = [f"t{n}" for n in range(6)]
CASES = {key: {"must_say": "sorry" if n % 2 else "Refunded"} for n, key in enumerate(IDS)}
RELEASE = Path(__file__).parents[1] / "release" / "1.0.0"


@pytest.fixture
def make(tmp_path):
    """Runs six traces, of which those in `changed` are made again under the same ids."""

    def run(changed=(), out="run", **options):
        traces = [short_trace(n + 50 * (key in changed), id=key) for n, key in enumerate(IDS)]
        return jk.evaluate(traces, cases=CASES, out=tmp_path / out, **options)

    return run


@pytest.fixture
def label(ask):
    def label_sample(run, size=None):
        review = jk.Review(run, "sample", size=size)
        with review.serve("ann") as served:
            for place, key in enumerate(review.ids):
                assert ask(served, f"label/{place}", {"passed": run[key].passed})[0] == 200
        return review

    return label_sample


def without_hashes(path, sheets):
    rows = [{k: v for k, v in row.items() if k != "trace_hash"} for row in sheets.read(path)]
    return sheets.write(path, rows)


def stop(result):
    raise RuntimeError("stopped")


STEPS = user("Pay."), call("pay", {"to": "已付"}, amount=5), reply("Paid.")


def test_hash_is_the_same_in_every_release_and_is_no_number():
    stored = jk.load_run(RELEASE / "run").traces["short-0"]
    assert trace_hash(stored) == "hae8f06050b2a19fb"
    assert all(re.fullmatch("h[0-9a-f]{16}", trace_hash(short_trace(n))) for n in range(50))


@pytest.mark.parametrize(
    "same",
    [
        trace(*STEPS, id="other", task_id="x", trial=2, id_generated=True, incomplete=["a block"]),
        trace(*STEPS, started_at=datetime.now(UTC), usage={"input_tokens": 5}, metadata={"a": 1}),
        trace(*STEPS, tools=["pay"], scores={"reward": 1}, final_answer=None),
        trace(STEPS[0], STEPS[1] | {"call_id": "c9", "duration_seconds": 2}, STEPS[2]),
        trace(STEPS[0], STEPS[1] | {"error": "no", "error_inferred": True}, STEPS[2]),
        trace(STEPS[0], STEPS[1] | {"result": json.dumps({"to": "已付"}, indent=1)}, STEPS[2]),
    ],
)
def test_ids_times_and_inferences_are_not_in_the_hash(same):
    assert trace_hash(same) == trace_hash(trace(*STEPS))


@pytest.mark.parametrize(
    "other",
    [
        trace(user("Pay!"), *STEPS[1:]),
        trace(*STEPS[:2], reply("Not paid.")),
        trace(*STEPS[:2], *STEPS[1:]),
        trace(STEPS[1], STEPS[0], STEPS[2]),
        *(
            trace(STEPS[0], STEPS[1] | change, STEPS[2])
            for change in ({"tool": "x"}, {"arguments": {}}, {"result": 0}, {"error": "no"})
        ),
        *(trace(*STEPS, **{name: "x"}) for name in ("instructions", "final_answer", "error")),
        trace(*STEPS, final_state={"paid": False}),
    ],
)
def test_all_that_a_person_reads_is_in_the_hash(other):
    assert trace_hash(other) != trace_hash(trace(*STEPS))


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("hashed", [True, False], ids=["hashed", "as in 1.0.0"])
def test_labels_do_not_pass_to_regenerated_traces(make, label, sheets, cli, overwrite, hashed):
    review = label(make())
    if not hashed:
        without_hashes(review.labels_path, sheets)
    assert len(review.decisions()) == 6 and outdated_note(review.labels_path.parent) is None

    changed = review.ids[:2]
    run = make(changed, overwrite=overwrite)
    assert review.decisions().keys() == set(IDS) - set(changed)
    assert review.unlabelled("ann") == changed
    report = (run.path / "report.html").read_text("utf-8")
    assert "People reviewed 4 traces" in report and "2 outdated labels" in report
    assert "2 outdated labels" in cli("show", run.path).err
    assert "2 outdated labels" in cli("review", run.path).out
    for claimed in (False, True):
        calibration = jk.calibrate(run, review.labels_path, random_sample=claimed)
        assert (calibration.labelled, calibration.fields["passed"].corrected_rate) == (4, None)
        assert "2 outdated labels" in calibration.warnings[0]
    check = jk.crosscheck(run, review.labels_path)
    assert check.compared == 4 and "2 outdated labels" in check.explain()

    label(run, size=2)
    assert len(sheets.read(review.labels_path)) == 8 and outdated_note(run.path) is None
    calibration = jk.calibrate(run, review.labels_path)
    assert calibration.labelled == 6 and calibration.fields["passed"].corrected_rate
    assert len(jk.Review(make()).decisions()) == 6  # the first traces have their labels still


def test_nothing_but_outdated_labels_is_an_error(make, label):
    review = label(make())
    with pytest.raises(jk.InputError, match="6 outdated labels"):
        jk.calibrate(make(IDS), review.labels_path)


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_run_that_is_stopped_has_tied_the_old_labels(make, label, sheets, ask, overwrite):
    review = label(make())
    with review.serve("ann") as served:
        ask(served, "verdict/0", {})
    for path in review.labels_path.parent.glob("labels*.csv"):
        without_hashes(path, sheets)
    with pytest.raises(RuntimeError, match="stopped"):
        make(IDS, overwrite=overwrite, on_result=stop)
    run = make(IDS)
    assert jk.Review(run).decisions() == {}
    with jk.Review(run, "sample").serve("ann") as served:
        assert json.loads(ask(served, "trace/0")[1]).items() >= {"seen": False}.items()
    assert len(jk.Review(make()).decisions()) == 6


def test_labels_of_1_0_0_outlast_a_run_of_the_same_traces(tmp_path):
    stored = shutil.copytree(RELEASE, tmp_path / "stored")
    before = jk.Review(stored / "run").decisions()
    traces = list(jk.load_run(stored / "run").traces.values())
    run = jk.evaluate(traces, out=stored / "run", overwrite=True)
    assert len(before) == 4 and jk.Review(run).decisions() == before


def test_old_labels_whose_traces_were_deleted_pass_to_no_others(make, label, sheets):
    path = without_hashes(label(make()).labels_path, sheets)
    for other in set(path.parent.iterdir()) - {path}:
        other.unlink()
    assert jk.Review(make(IDS)).decisions() == {}
    assert len(sheets.read(path)) == 6


def test_old_labels_are_of_their_own_folders_traces(make, label, sheets):
    path = without_hashes(label(make()).labels_path, sheets)
    other = make(["t0"], out="other")
    assert jk.calibrate(other, path).labelled == 5
    with pytest.raises(jk.InputError, match='outdated: trace "t0"'):
        jk.Review(other).import_sheet(path)


def test_a_mistake_in_a_cell_is_kept_and_a_broken_file_stops_the_run_in_time(make, sheets):
    path = make().path / "labels.csv"
    path.write_text('trace_id,passed,note\nt0,pass,"oops\n')
    traces = (path.parent / "traces.jsonl").read_bytes()
    with pytest.raises(jk.InputError, match=r"(?s)line 2.*Correct the file"):
        make(IDS, overwrite=True)
    assert (path.parent / "traces.jsonl").read_bytes() == traces
    path.write_text("trace_id,passed\nt0,Unsure\nt1,pass\n")
    assert jk.Review(make(IDS)).decisions() == {}
    assert [row["passed"] for row in sheets.read(path)] == ["Unsure", "pass"]


def test_a_sheet_made_for_older_traces_is_caught(make, sheets, tmp_path):
    jk.Review(make(), "sample").export_sheet(path := tmp_path / "sheet.csv", "ann")
    rows = [row | {"passed": "pass"} for row in sheets.read(path)]
    run = make(["t3"])
    with pytest.raises(jk.InputError, match='outdated: trace "t3"'):
        jk.Review(run).import_sheet(sheets.write(path, rows), same_traces=True)
    assert jk.Review(run).decisions() == {}
    assert jk.calibrate(run, path).labelled == 5
    rest = [r | {"trace_hash": r["trace_hash"].upper()} for r in rows if r["trace_id"] != "t3"]
    assert len(jk.Review(run).import_sheet(sheets.write(path, rest)).labels) == 5


def test_a_typed_sheet_is_not_imported_again_once_its_traces_changed(make, tmp_path):
    (path := tmp_path / "own.csv").write_text("trace_id,passed\nt0,pass\n")
    jk.Review(make()).import_sheet(path, "ann")
    with pytest.raises(jk.InputError, match="--same-traces"):
        jk.Review(make(["t0"])).import_sheet(path, "ann")


def test_a_trace_that_changes_while_it_is_read_gets_no_label(make, ask):
    review = jk.Review(make(), "sample")
    with review.serve("ann") as served:
        for place in (0, 1):
            ask(served, f"trace/{place}")
        make(review.ids[:1])
        assert "has changed" in ask(served, "label/0", PASS)[1]
        assert ask(served, "label/1", PASS)[0] == 200
        assert review.decisions() == {review.ids[1]: True}
        version = json.loads(ask(served, "trace/0")[1])["version"]
        assert ask(served, "label/0", PASS | {"version": version})[0] == 200


def test_a_sample_of_a_run_that_has_grown_corrects_no_rate(make, label):
    review = label(make())
    traces = [short_trace(n, id=f"t{n}") for n in range(30)]
    grown = jk.evaluate(traces, cases=CASES, out=review.labels_path.parent)
    calibration = jk.calibrate(grown, review.labels_path)
    assert (calibration.labelled, calibration.random_sample) == (6, False)


@pytest.mark.parametrize("overwrite", [False, True])
def test_calibration_stays_only_while_its_traces_do(make, label, overwrite):
    run = make()
    jk.calibrate(run, label(run).labels_path, save=run.path)
    assert make(overwrite=overwrite).trust.status == "calibrated"
    again = make(["t5"], overwrite=overwrite)
    for trust in (again.trust, again.summary.trust):
        assert (trust.status, trust.corrected_rates) == ("never calibrated", {})
    kept = run.path / "calibration-outdated.json"
    assert make(["t5"], calibration=kept).trust.status == "calibrated"


@pytest.mark.parametrize("overwrite", [False, True])
def test_calibration_does_not_return_after_a_stopped_run(make, label, overwrite):
    run = make()
    jk.calibrate(run, label(run).labels_path, save=run.path)
    with pytest.raises(RuntimeError, match="stopped"):
        make(["t5"], overwrite=overwrite, on_result=stop)
    assert make(["t5"]).calibration is None


def log(folder, numbers, **options):
    """A run of conversations that have no ids."""
    chats = [
        {
            "messages": [
                {"role": "user", "content": f"Is {n} even?"},
                {"role": "assistant", "content": "It is odd." if n % 2 else "It is even."},
            ],
            "case": {"must_say": "even"},
        }
        for n in numbers
    ]
    folder.mkdir(exist_ok=True)
    (folder / "log.jsonl").write_text("\n".join(map(json.dumps, chats)))
    return jk.evaluate(folder / "log.jsonl", out=folder / "run", **options)


def test_made_up_ids_join_a_typed_file_only_once_it_is_tied_to_the_run(tmp_path, cli):
    run = log(tmp_path / "my logs", range(4))
    gold = tmp_path / "gold.csv"
    gold.write_text("trace_id,outcome_passed\nlog-1,y\nlog-2,n\nlog-3,y\nlog-4,n\n")
    refused = cli("calibrate", run.path, "--gold", gold)
    assert refused.code == 2 and "made up" in refused.err
    assert "--same-traces" in refused.err
    assert cli("calibrate", run.path, "--gold", gold, "--same-traces").code == 0
    assert cli("crosscheck", run.path, gold, "--same-traces").code == 0
    command = "review", run.path, "--mode", "sample", "--import", gold, "--rater", "ann"
    assert cli(*command).code == 2
    assert cli(*command, "--same-traces").code == 0
    assert cli("calibrate", run.path).code == 0

    other = log(tmp_path / "other", range(10, 14))
    for labels in (gold, run.path / "labels.csv"):
        assert cli("calibrate", other.path, "--gold", labels).code == 2
        assert cli("crosscheck", labels, other.path).code == 2
    hashed = cli("calibrate", other.path, "--gold", run.path / "labels.csv", "--same-traces")
    assert hashed.code == 2 and "outdated" in hashed.err
    same = log(tmp_path / "same", range(4))
    assert cli("calibrate", same.path, "--gold", run.path / "labels.csv").code == 0


def test_made_up_ids_of_a_1_0_0_run_join_no_typed_labels(tmp_path):
    results = log(tmp_path, range(2)).path / "results.jsonl"
    results.write_text(results.read_text().replace('"id_generated":true,', ""))
    assert "id_generated" not in results.read_text()
    (gold := tmp_path / "gold.csv").write_text("trace_id,passed\nlog-1,y\nlog-2,n\n")
    with pytest.raises(jk.InputError, match="made up"):
        jk.calibrate(results.parent, gold)
    with pytest.raises(jk.InputError, match="made up"):
        jk.Review(results.parent).import_sheet(gold, "ann")
    assert jk.calibrate(results.parent, gold, same_traces=True).labelled == 2


def test_same_traces_joins_rows_to_a_run_in_memory():
    chat = [{"role": "user", "content": "2 + 2?"}, {"role": "assistant", "content": "4"}]
    run = jk.evaluate([{"messages": chat, "expected_answer": n} for n in (4, 5)])
    gold = [{"trace_id": "trace-1", "passed": "yes"}, {"trace_id": "trace-2", "passed": "no"}]
    with pytest.raises(jk.InputError, match="same_traces=True"):
        jk.calibrate(run, gold)
    assert jk.calibrate(run, gold, same_traces=True).fields["passed"].kappa == 1


def test_runs_pair_only_on_the_same_traces(make, tmp_path):
    check = jk.crosscheck(make(), make(["t1"], out="other"))
    assert (check.compared, check.only_in_a, check.only_in_b) == (5, [], [])
    assert "different traces under the same id: 1 (t1)" in check.explain()

    first, same = log(tmp_path / "a", range(4)), log(tmp_path / "b", range(4))
    assert jk.crosscheck(first, same).compared == 4
    with pytest.raises(jk.InputError, match="different traces"):
        jk.crosscheck(first, log(tmp_path / "c", range(10, 14)))
    with pytest.raises(jk.InputError, match="whole run"):
        jk.crosscheck(list(first), list(same))


def test_a_second_judge_is_still_compared_on_made_up_ids(tmp_path):
    run = log(tmp_path, range(4), second_judge="rules", cross_check=1.0)
    assert run.summary.crosscheck.compared == 4


def test_label_files_pair_only_on_the_same_traces(make, label):
    first, second = label(make()), label(make(["t1"], out="other"))
    assert jk.crosscheck(first.labels_path, second.labels_path).compared == 5
