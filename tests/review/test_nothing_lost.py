"""No save or import loses what a person gave earlier."""

import json
import os
import signal
import stat
import subprocess
import sys
from types import SimpleNamespace

import pytest
from builders import short_trace

import judgekit as jk

PASS = {"passed": True}
FULL = {"passed": "fail", "planning": "2", "first_divergence": "5", "note": "twice"}


@pytest.fixture
def review(ruled):
    return jk.Review(ruled, "sample")


@pytest.fixture
def give(review, sheets, tmp_path):
    """Imports one row on the sample's first trace, and gives the stored rows."""

    def give_row(rater="ann", **cells):
        row = {"trace_id": review.ids[0], **dict.fromkeys(FULL, ""), **cells}
        review.import_sheet(sheets.write(tmp_path / "own.csv", [row]), rater)
        return sheets.read(review.labels_path)

    return give_row


def test_empty_cells_change_nothing_and_a_word_clears(give):
    give(**FULL)
    (row,) = give(passed="fail")
    assert row.items() >= FULL.items()
    (row,) = give(planning="3", tool_use="1")
    assert row.items() >= (FULL | {"planning": "3", "tool_use": "1"}).items()
    (row,) = give(planning="(clear)", note="(Clear)")
    assert (row.get("planning"), row["note"], row["first_divergence"]) == (None, "", "5")


def test_a_row_with_only_a_note_is_kept_and_decides_nothing(give, review):
    (row,) = give(note="ask Bo")
    assert (row["note"], review.decisions(), review.unlabelled("ann")) == ("ask Bo", {}, review.ids)
    (row,) = give(passed="pass")
    assert (row["note"], row["passed"], row["selection"]) == ("ask Bo", "pass", "sample")
    with pytest.raises(jk.InputError, match="a note but no trace_id"):
        give(trace_id="", note="whose?")


@pytest.mark.parametrize("order", [1, -1])
def test_a_note_does_not_move_a_queue_label_into_the_gold_set(give, order):
    for cells in [{"note": "hard"}, {"passed": "pass", "selection": "queue"}][::order]:
        rows = give(**cells)
    assert [(row["note"], row["selection"]) for row in rows if row["passed"]] == [("hard", "queue")]


def test_two_rows_of_one_rater_keep_both_notes(review, sheets, tmp_path):
    rows = [{"trace_id": "long-0", "passed": "pass", "note": note} for note in ("one", "two")]
    (label,) = review.import_sheet(sheets.write(tmp_path / "own.csv", rows), "ann").labels
    assert label.note == "one\ntwo"


def test_a_sheet_for_another_rater_is_refused(review, give, sheets, tmp_path):
    review.export_sheet(path := tmp_path / "sheet.csv", "ann")
    rows = [row | {"passed": "pass"} for row in sheets.read(path)[:1]]
    before = give(**FULL)
    for sheet in (rows, [rows[0] | {"row_key": ""}]):
        with pytest.raises(jk.InputError, match='rater "ann", but --rater is "bob"'):
            review.import_sheet(sheets.write(path, sheet), "bob")
    assert sheets.read(review.labels_path) == before
    review.import_sheet(sheets.write(path, [rows[0] | {"rater": ""}]), "bob")
    assert [row["passed"] for row in sheets.read(review.labels_path)] == ["fail", "pass"]
    assert review.import_sheet(sheets.write(path, rows), " ANN").replaced == 1


def test_a_save_keeps_what_the_page_does_not_show_unless_it_contradicts(review, give, ask, sheets):
    give(passed="fail", outcome_passed="pass", process_passed="fail", error_bucket="tool", score=2)
    with review.serve("ann") as served:
        ask(served, "label/0", PASS)
    (row,) = sheets.read(review.labels_path)
    assert (row["outcome_passed"], row["error_bucket"], row["score"]) == ("pass", "tool", "2")
    assert "process_passed" not in row


def test_a_stale_tab_changes_only_what_its_rater_changed(review, give, ask, sheets):
    give(passed="pass", planning="4", tool_use="4")
    with review.serve("ann") as served:
        loaded = json.loads(ask(served, "trace/0")[1])["form"]
        give(**FULL)
        ask(served, "label/0", loaded | {"scores": {}, "note": "slow", "loaded": loaded})
    (row,) = sheets.read(review.labels_path)
    assert row.items() >= (FULL | {"note": "twice\nslow"}).items() and "tool_use" not in row


def test_a_long_imported_note_does_not_block_the_page(review, give, ask):
    give(passed="pass", note="x" * 20_000)
    with review.serve("ann") as served:
        loaded = json.loads(ask(served, "trace/0")[1])["form"]
        assert ask(served, "label/0", loaded | {"passed": False, "loaded": loaded})[0] == 200


def test_an_imported_note_with_control_characters_can_be_cleared(review, give, ask):
    give(passed="pass", note="\x1b[32mfine")
    with review.serve("ann") as served:
        loaded = json.loads(ask(served, "trace/0")[1])["form"]
        saved = ask(served, "label/0", loaded | {"note": "", "loaded": loaded})[1]
    assert json.loads(saved)["form"]["note"] == ""


def test_a_run_deletes_no_page_that_a_person_put_in_its_folder(tmp_path):
    page = jk.evaluate([short_trace()], out=tmp_path).path / "report.html"
    page.write_text("my notes")
    with pytest.raises(jk.InputError, match="not a report"):
        jk.evaluate([short_trace()], out=tmp_path)
    assert page.read_text() == "my notes"


def test_text_that_is_no_label_outlasts_a_save(review, give):
    review.labels_path.write_text("trace_id,passed,note,\nlong-1,pass,,see ticket 9\n,,ask Bo,\n")
    assert "ask Bo" in [row["note"] for row in give(passed="pass")]
    give(passed="fail", note='\'=a_b, "C"')
    give(passed="pass")
    (copy,) = review.labels_path.parent.glob("labels-as-typed-*.csv")
    assert "see ticket 9" in copy.read_text("utf-8")


def test_a_dimension_with_capitals_outlasts_its_outdated_labels(tmp_path, ask):
    for number in (0, 1):
        traces, rubric = [short_trace(number, id="a")], {"Tone": "Is polite."}
        review = jk.Review(jk.evaluate(traces, rubric=rubric, out=tmp_path))
        with review.serve("ann") as served:
            saved = ask(served, "label/0", PASS | {"scores": {"Tone": number}})[1]
        assert json.loads(saved)["form"]["scores"] == {"Tone": number}


def test_labels_behind_a_link_are_saved_where_it_points(review, give, tmp_path):
    give(passed="pass")
    shared = review.labels_path.rename(tmp_path / "shared.csv")
    review.labels_path.symlink_to(shared)
    give(note="later")
    assert review.labels_path.is_symlink() and "later" in shared.read_text("utf-8")


def access(path):
    return stat.S_IMODE(path.stat().st_mode), path.stat().st_gid


def other_group():
    groups = [4321] if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
    return next(iter(groups), os.getegid())


def test_labels_are_private_until_they_are_shared_and_then_stay_shared(review, give, ask):
    give(passed="pass")
    folder, group = review.labels_path.parent, other_group()
    assert {access(path)[0] for path in folder.iterdir()} == {0o600}
    os.chown(review.labels_path, -1, group)
    review.labels_path.chmod(0o660)
    with review.serve("bo") as served:
        ask(served, "label/0", PASS)
        ask(served, "verdict/0", {})
    assert [access(path) for path in folder.glob("*labels*")] == [(0o660, group)] * 4


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_shared_run_stays_shared(tmp_path, ask, overwrite):
    folder, group = jk.evaluate([short_trace()], out=tmp_path / "run").path, other_group()
    for path in folder.iterdir():
        os.chown(path, -1, group)
        path.chmod(0o640)
    with jk.Review(folder).serve("ann") as served:
        ask(served, "label/0", PASS)
    jk.evaluate([short_trace()], out=folder, overwrite=overwrite)
    for path in folder.iterdir():
        assert access(path) == (0o660 if path.name.endswith("lock") else 0o640, group), path


@pytest.fixture
def command(ruled):
    started = []

    def start(*before):
        arguments = ["review", str(ruled.path), "--mode", "sample", "--rater", "ann"]
        words = [*before, sys.executable, "-m", "judgekit", *arguments]
        started.append(process := subprocess.Popen(words, stdout=subprocess.PIPE, text=True))
        url = next(line for line in process.stdout if line.startswith("http")).strip()
        return process, SimpleNamespace(url=url)

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_review_that_is_ended_by_a_signal_writes_the_report(ruled, command, ask, name):
    # Under nohup, the command would inherit that SIGHUP is ignored.
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    process, served = command()
    signal.signal(signal.SIGHUP, before)
    ask(served, "label/0", PASS)
    process.stdout.close()  # as when the terminal is gone
    for _ in range(2):
        process.send_signal(getattr(signal, name))
    process.wait(60)
    assert "People reviewed 1 trace" in (ruled.path / "report.html").read_text("utf-8")


def test_a_review_under_nohup_outlasts_its_terminal(command, ask):
    process, served = command("nohup")
    process.send_signal(signal.SIGHUP)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(1)
    assert ask(served, "label/0", PASS)[0] == 200
