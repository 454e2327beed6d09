"""Labelling in a spreadsheet."""

import csv
import shlex

import openpyxl
import pytest
from builders import call, reply, short_trace, trace, user

import judgekit as jk

FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(1)", "\t=1+1", "\r=1+1", "＝1+1", "a;=1+1", "a\n=1+1"]


def test_a_sample_goes_out_as_csv_and_comes_back_as_a_gold_set(ruled, cli, sheets, tmp_path):
    said = cli("review", ruled.path, "--mode", "sample", "--export", "sheet.csv").out
    rows = sheets.read(tmp_path / "sheet.csv")
    assert "LAST-WORDS" in rows[0]["trace_steps_1"]
    for row in rows[:6]:
        row |= {"passed": "是" if ruled[row["trace_id"]].passed else " Fail", "planning": "3,5"}
    sheets.write(tmp_path / "sheet.csv", rows[::-1], delimiter=";")

    imported = cli(*shlex.split(said.splitlines()[-1].replace("NAME", "ann"))[1:])
    assert "Saved 6 labels" in imported.out and "without a label: 2" in imported.out
    first = sheets.read(ruled.path / "labels.csv")[0]
    assert (first["rater"], first["planning"], first["selection"]) == ("ann", "3.5", "sample")
    passed = jk.calibrate(ruled, ruled.path / "labels.csv").fields["passed"]
    assert (passed.kappa, passed.n, bool(passed.corrected_rate)) == (1, 6, True)


def test_a_queue_goes_out_as_a_workbook_without_verdicts_and_stays_a_queue(judged, tmp_path):
    path = tmp_path / "queue.xlsx"
    assert jk.Review(judged).export_sheet(path, "ann") == 4
    book = openpyxl.load_workbook(path)
    text = str([list(sheet.values) for sheet in book])
    assert "LAST-WORDS" in text and "JUDGE-SAYS" not in text and "Wrong at step" not in text
    book["labels"]["D2"], book["labels"]["E2"] = "pass", 5
    book.save(path)
    with pytest.raises(jk.InputError, match="biased sample"):
        jk.calibrate(judged, path)

    (label,) = jk.Review(judged, "sample").import_sheet(path).labels
    assert (label.values, label.selection) == ({"passed": True, "first_divergence": 5}, "queue")
    assert jk.Review(judged).decisions() == {"long-3": True}
    assert jk.Review(judged).export_sheet(tmp_path / "rest.xlsx", "ann") == 3


@pytest.mark.parametrize(("mode", "selection"), [("queue", "queue"), ("sample", "sample")])
def test_a_sheet_of_ones_own_follows_the_mode(ruled, sheets, tmp_path, mode, selection):
    first, second = jk.Review(ruled, "sample").ids[:2]
    (tmp_path / "own.csv").write_text(f"Week 3\nTicket,OK?\n{first.upper()},yes\n{second},Unsure\n")
    columns = {"Ticket": "trace_id", "OK?": "passed"}
    review = jk.Review(ruled, mode)
    review.import_sheet(tmp_path / "own.csv", "ann", columns=columns, no_label=["unsure"])
    (row,) = sheets.read(review.labels_path)
    assert (row["trace_id"], row["selection"]) == (first, selection)


def test_no_cell_runs_as_a_formula(tmp_path, sheets):
    traces = [
        trace(user(text), call("f", text), reply(text), id=f"=id+{n}")
        for n, text in enumerate(FORMULAS)
    ]
    review = jk.Review(jk.evaluate(traces, out=tmp_path / "run"))
    review.export_sheet(tmp_path / "sheet.xlsx", "@ann")
    cells = [c for s in openpyxl.load_workbook(tmp_path / "sheet.xlsx") for row in s for c in row]
    assert {cell.data_type for cell in cells if cell.value} == {"s"}
    assert "=1+1" in [cell.value for cell in cells]

    path = tmp_path / "sheet.csv"
    review.export_sheet(path, "@ann")
    assert formulas_in(path, ",;\t") == []
    sheets.write(path, [row | {"passed": "fail", "note": "=2+2"} for row in sheets.read(path)])
    labels = review.import_sheet(path).labels
    assert {label.trace_id for label in labels} == {each.id for each in traces}
    assert {(label.rater, label.note) for label in labels} == {("@ann", "=2+2")}
    assert formulas_in(review.labels_path, ",") == []


def test_json_that_was_cut_inside_an_emoji_is_exported_as_it_stands(tmp_path, sheets):
    cut = r'{"text": "Thanks \ud83d"}'
    run = jk.evaluate([trace(user("Hi"), call("f", cut), reply("Bye"))], out=tmp_path / "run")
    jk.Review(run).export_sheet(tmp_path / "sheet.csv")
    assert cut in sheets.read(tmp_path / "sheet.csv")[0]["trace_steps_1"]


def formulas_in(path, separators):
    found = []
    for separator in separators:
        with path.open(encoding="utf-8-sig", newline="") as file:
            cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        found += [cell for cell in cells if cell.startswith(tuple("=+-@＝\t\r"))]
    return found


def test_ids_that_a_spreadsheet_mangled_are_found_again(tmp_path, sheets):
    mangled = {"007": "7", "3-1": "01-Mar", "12345678901234567890": "1.23457E+19"}
    review = jk.Review(jk.evaluate([short_trace(id=key) for key in mangled], out=tmp_path / "run"))
    review.export_sheet(path := tmp_path / "sheet.csv", "ann")
    rows = [r | {"trace_id": mangled[r["trace_id"]], "passed": "1"} for r in sheets.read(path)]
    review.import_sheet(sheets.write(path, rows))
    assert review.decisions() == dict.fromkeys(mangled, True)


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        ({"passed": "Unsure"}, "neither a pass nor a fail"),
        ({"passed": "", "planning": "4"}, "passed is empty"),
        ({"first_divergence": "11"}, "steps go from 1 to 10"),
        ({"rater": ""}, "names no rater"),
        ({"trace_id": "long-1"}, "sorted without the others"),
        ({"trace_id": "long-99", "row_key": ""}, "no trace"),
        ({"row_key": "sample-0"}, "its own run"),
    ],
)
def test_a_mistake_is_reported_with_its_line_and_nothing_is_imported(
    ruled, sheets, tmp_path, slip, message
):
    review = jk.Review(ruled, "sample")
    review.export_sheet(path := tmp_path / "sheet.csv", "ann")
    rows = {r["trace_id"]: r | {"passed": "pass", "trace_steps_1": ""} for r in sheets.read(path)}
    sheets.write(path, [rows["long-2"], rows["long-0"] | slip])
    with pytest.raises(jk.InputError, match=f"line 3.*{message}"):
        review.import_sheet(path)
    assert not review.labels_path.exists()


def test_an_export_never_replaces_peoples_work(ruled, cli, tmp_path):
    (tmp_path / "filled.csv").write_text("an hour's work")
    export = ("review", ruled.path, "--mode", "sample", "--export")
    assert cli(*export, "filled.csv").code == 2
    assert cli(*export, ruled.path / "labels.csv", "--overwrite").code == 2
    assert (tmp_path / "filled.csv").read_text() == "an hour's work"
    assert cli(*export, "filled.csv", "--overwrite").code == 0
