"""Checklist items in sheets, in the run's label file and in what the page is sent."""

import json

import openpyxl
import pytest
from item_runs import IDENTITY, RECEIPT, item_run, said

import judgekit as jk

HEADING = f"checklist: {IDENTITY}"
FIELD = HEADING.lower()


def own_items(tmp_path, each=1):
    items = {task: [f"=Own {task}{n}" for n in range(each)] for task in "abc"}
    met = {"a": True, "b": False, "c": None}
    answers = {t: {"items": dict.fromkeys([IDENTITY, *items[t]], met[t])} for t in items}
    cases = {task: {"checklist": own} for task, own in items.items()}
    return item_run(answers, [IDENTITY], cases, out=tmp_path / "run")


@pytest.mark.parametrize("each", [1, 12])
def test_items_go_through_a_sheet_into_kappa(tmp_path, sheets, each):
    run = own_items(tmp_path, each)
    review = jk.Review(run, "sample")
    review.export_sheet(path := tmp_path / "sheet.csv", "ann")
    rows = sheets.read(path)
    for row in rows:
        assert (row[HEADING], row["item_1_met"]) == ("", "")
        assert row["item_1"] == f"'=Own {row['trace_id']}0"
        word = "met" if row["trace_id"] == "a" else "Not met"
        row |= {name: word for name in row if name == HEADING or name.endswith("_met")}
        row["passed"] = "fail"
    assert review.import_sheet(sheets.write(path, rows)).ignored_columns == []
    calibration = jk.calibrate(run, review.labels_path, fields=["checklist"])
    figures = [(f.kappa, f.n, f.undecided) for f in calibration.fields.values()]
    assert figures == [(1, 2, 1), (1, 2 * each, each)]
    assert len(sheets.read(review.labels_path)[0]) <= 8 + 2 * (each + 1)

    review.import_sheet(sheets.write(path, [{"trace_id": "b", IDENTITY: "(clear)"}]), "ann")
    calibration = jk.calibrate(run, review.labels_path, fields=["checklist"])
    assert [field.n for field in calibration.fields.values()] == [1, 2 * each]
    assert not list(run.path.glob("labels-as-typed*"))


def test_workbook_offers_the_answers_and_reads_them_back(tmp_path):
    review = jk.Review(own_items(tmp_path))
    review.export_sheet(path := tmp_path / "sheet.xlsx", "ann")
    sheet = (book := openpyxl.load_workbook(path))["labels"]
    assert [cell.value for cell in sheet[1][3:6]] == ["passed", HEADING, "checklist: =Own c0"]
    assert sum(v.formula1 == '"met,not met"' for v in sheet.data_validations.dataValidation) == 2
    sheet["D2"], sheet["E2"] = "pass", "met"
    book.save(path)
    assert review.import_sheet(path).labels[0].values == {"passed": True, FIELD: True}
    assert review.decisions() == {"c": True}
    assert review.unlabelled("ann") == []


def test_item_of_another_trace_is_refused(tmp_path, sheets):
    review = jk.Review(own_items(tmp_path))
    path = sheets.write(tmp_path / "own.csv", [{"trace_id": "a", "checklist: =Own b0": "met"}])
    with pytest.raises(jk.InputError, match='line 2: trace "a" has no "checklist: =own b0"'):
        review.import_sheet(path, "ann")
    assert not review.labels_path.exists()


def test_page_is_sent_the_items_without_the_judges_answers(tmp_path, ask):
    def sent(name, **answer):
        run = item_run({"t": said(**answer)}, out=tmp_path / name)
        with jk.Review(run, "sample").serve("ann") as served:
            assert ask(served, "label/0", {"passed": True, "checklist": {"score": True}})[0] == 400
            return json.loads(ask(served, "trace/0")[1])

    met = sent("met", confidence=0.9)
    assert [each["item"] for each in met["trace"]["checklist"]] == [IDENTITY, RECEIPT]
    assert met == sent("unmet", identity=False, receipt=None, confidence=0.5)
    assert met == sent("unknown", identity=None)
