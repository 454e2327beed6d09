import csv

import openpyxl
import pandas
import pytest

from judgekit import InputError
from judgekit.schema import Label
from judgekit.store import LabelSheet, shared_fields
from judgekit.store._label_reader import cells_of
from judgekit.store._label_writer import write_rows

CLEAN = {"007": {"passed": True, "score": 4.5}, "8": {"passed": False, "score": 2}}
SIGNS = ["=1+1", "+1", "-x", "@SUM(A1)", "'=quoted", "'plain", "#N/A", 'two\nlines, "是"', "007"]


def read_labels(source, dimensions=None, columns=None, no_label=()):
    sheet = LabelSheet(source, columns, no_label)
    return sheet.labels(shared_fields([sheet], dimensions))


def write_labels(path, labels, fields=()):
    write_rows(path, list(map(cells_of, labels)), fields)


@pytest.fixture
def read(tmp_path):
    def read(text, name="labels.csv", **settings):
        (tmp_path / name).write_bytes(text.encode())
        return {x.trace_id: x.values for x in read_labels(tmp_path / name, **settings)}

    return read


@pytest.mark.parametrize(
    "text",
    [
        "trace_id,passed,score\n007,1,4.5\n8,0,2\n",
        "\ufeffTrace ID;Passed;Score\r\n007;YES;4,5\r\n;;\r\n8;No;2,0\r\n",
        'Review of May\n\n trace_id , passed , score \n 007 , Pass , "4,5"\n\n8,FAIL,2/5',
        "sep=;\ntrace_id;passed;score;;\n007;是;４.５;;\n8;否;2;;\n",
        "trace_id,passed,score\n007,y,4.5E+00\n8,n,2分\n",
        'trace_id,passed,score,note\n007,y,4.5,"so;"\n8,n,2,"late" again',
        'trace_id,note,passed,score\n007, "two\n\n""lines""" ,y,4.5\n8,a 5" nail,n,2',
        "score\tpassed\ttrace_id\n4.50\tTRUE\t007\n2\tfalse\t8\n",
    ],
)
def test_sheet_reads_the_same_however_it_was_typed(read, text):
    assert read(text) == CLEAN


def test_jsonl_and_dataframe_read_as_a_sheet_does(read):
    lines = '{"trace_id": "007", "passed": true, "score": 4.5, "process_passed": null}\n'
    assert read(lines + '{"trace_id": 8, "passed": 0, "score": 2}', "labels.jsonl") == CLEAN
    frame = pandas.DataFrame({"passed": [1.0, 0.0, None], "score": [4.5, 2, None]})
    frame.index = pandas.Index(["007", "8", "9"], name="Ticket")
    labels = read_labels(frame, columns={"Ticket": "trace_id"})
    assert {label.trace_id: label.values for label in labels} == CLEAN | {"9": {}}


def test_series_reads_as_a_table_of_one_column():
    series = pandas.Series([True], pandas.Index(["a"], name="trace_id"), name="passed")
    assert read_labels(series) == [Label(trace_id="a", values={"passed": True})]


@pytest.mark.parametrize(
    "table",
    [
        pandas.DataFrame([["a", "y", "n"]], columns=["trace_id", "passed", "passed"]),
        [{"trace_id": "a", "passed": "y", "Passed ": "n"}],
    ],
)
def test_two_columns_of_one_name_are_refused(table):
    with pytest.raises(InputError, match='two columns are named "passed"'):
        read_labels(table)


def test_comments_are_the_note():
    assert read_labels([{"trace_id": "a", "passed": 0, "Comments": "rude"}])[0].note == "rude"


def test_first_divergence_is_a_step_or_none(read):
    labels = read("trace_id,first_divergence\na,4\nb,Step 4\nc,None\nd,\n")
    assert [each.get("first_divergence") for each in labels.values()] == [4, 4, "none", None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trace_id,passed\na,yes\n\nb,Unsure", 'line 4: passed is "Unsure", which is neither'),
        ("trace_id,polite\na,yes\nb,no\nc,Unsure", 'line 4: polite is "Unsure"'),
        ("trace_id,score\na,7", "line 2: .* not a score from 0 to 5"),
        ("trace_id,score\na,nan", "line 2: .* not a score"),
        ("trace_id,first_divergence\na,2.5", "line 2: .* neither a step"),
        ("trace_id,error_bucket\na,tools", "line 2: .* not one of planning, tool"),
        ("trace_id,passed\n,yes", "line 2: the row has labels but no trace_id"),
        ("trace_id,rater,passed\na,Ann,y\na, ANN,n", "line 3: .* fail here and pass on line 2"),
        ("trace_id,passed,selection\na,y,picked", 'line 2: selection is "picked"'),
        ("Ticket,passed\na,y", "trace_id.*--column"),
        ('trace_id,passed,note\na,y,"oops\nb,n,"late, rude"', "line 2: a quote opens here"),
        ('trace_id,passed,note\na,y,\nb,n,"oops', "line 3: a quote opens here"),
        ("trace_id,passed\n", "no label in it"),
    ],
)
def test_bad_sheet_gets_its_line_and_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_settings_name_the_columns_and_the_words_for_no_label(read):
    settings = {"columns": {"Ticket": "trace_id", "OK?": "passed"}, "no_label": ["unsure"]}
    labels = read("Ticket,OK?,passed\na,Unsure,y\nb,n,y", **settings)
    assert labels == {"a": {}, "b": {"passed": False}}


def test_notes_and_trial_numbers_are_not_labels(read):
    assert read("trace_id,trial,note,tone\na,1,ok,3") == {"a": {"tone": 3}}


@pytest.mark.parametrize("name", ["labels.csv", "labels.xlsx"])
def test_written_labels_read_back_the_same(tmp_path, name):
    values = {"passed": False, "score": 3.25, "first_divergence": 4, "Tool use": 1.0}
    labels = [
        Label(trace_id=text, rater=text, note=text, values=values, selection="queue")
        for text in SIGNS
    ]
    write_labels(tmp_path / name, labels, ["outcome_passed"])
    assert read_labels(tmp_path / name, dimensions=["Tool use"]) == labels


def test_no_written_cell_runs_as_a_formula(tmp_path):
    for name in ("labels.csv", "labels.xlsx"):
        write_labels(tmp_path / name, [Label(trace_id=text, note=text) for text in SIGNS])
    with (tmp_path / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        assert not [c for row in csv.reader(file) for c in row if c.startswith(tuple("=+-@"))]
    sheet = openpyxl.load_workbook(tmp_path / "labels.xlsx").active
    assert {cell.data_type for row in sheet for cell in row if cell.value} == {"s"}


def test_annotator_is_the_rater():
    assert read_labels([{"trace_id": "a", "passed": 0, "Annotator": "B"}])[0].rater == "B"


def test_second_worksheet_of_labels_is_not_dropped(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "labels.xlsx"
    first, second = book.active, book.create_sheet()
    for sheet, row in [(first, ["trace_id", "passed"]), (second, ["passed", "trace_id"])]:
        sheet.append(row)
    first.append(["a", "y"])
    book.save(path)
    assert len(read_labels(path)) == 1
    second.append(["n", "b"])
    book.save(path)
    with pytest.raises(InputError, match="two worksheets"):
        read_labels(path)


def test_long_cell_is_read_and_the_csv_limit_is_put_back(read):
    limit = csv.field_size_limit()
    text = f"trace_id,passed,note\na,y,{'x' * (limit + 1)}\n"
    assert read(text) == {"a": {"passed": True}}
    assert csv.field_size_limit() == limit
    with pytest.raises(InputError, match="more cells"):
        read(f"{text}b,n,late,rude")
    assert csv.field_size_limit() == limit
