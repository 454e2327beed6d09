import openpyxl
import pytest

import judgekit as jk
from judgekit.store import load_cases, load_rubric, load_suite


def saved(path, text):
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize(
    ("name", "dimensions"),
    [("general", 4), ("trajectory", 4), ("investigation", 5), ("Support", 4)],
)
def test_built_in_rubric_has_weights_and_three_examples_a_dimension(name, dimensions):
    listed = load_rubric(name).dimensions.values()
    assert (len(listed), sum(each.weight for each in listed)) == (dimensions, pytest.approx(1))
    assert all(text for each in listed for _, text in each.examples)


def test_suite_finds_its_files_beside_itself_however_they_were_saved(tmp_path):
    saved(
        tmp_path / "评分.yaml",
        "\ufeffpolicy: 遵守规则\r\n\r\ntone: {description: Kind, weight: 2}\r\n",
    )
    saved(tmp_path / "用例.jsonl", '\ufeff{"task_id": 7}\r\n\r\n')
    suite = load_suite(
        saved(tmp_path / "s.yaml", "\ufeffrubric: 评分.yaml\r\ncases: 用例.jsonl\r\n")
    )
    assert suite.rubric.score({"policy": 2, "tone": 5}) == 4
    assert suite.cases[0].task_id == "7"


def test_yaml_keeps_words_dates_and_leading_zeros_as_text(tmp_path):
    text = "007:\n  expected_state: {insurance: no, day: 2024-05-20, at: 12:30, n: 3, ok: true}\n"
    (case,) = load_cases(saved(tmp_path / "cases.yaml", text))
    assert case.task_id == "007"
    assert case.expected_state == {
        "insurance": "no",
        "day": "2024-05-20",
        "at": "12:30",
        "n": 3,
        "ok": True,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "rubric: general\ntools:\n  readonly: [a]\n",
            'line 3: tools: unknown key "readonly". Did you mean "read_only"',
        ),
        ("\nrubric: suport\n", 'line 2: unknown rubric "suport". Did you mean "support"'),
        ("rules:\n  at_least: {step_ration: 1}\n", 'line 2: .*Did you mean "step_ratio"'),
        ("tools:\n  error_pattern: '('\n", "line 2: .*not a regular expression"),
        ("tools: {}\ntools: {}\n", 'line 2: .*"tools" is given twice'),
        ("tools:\n  forbidden: [*_all]\n", "line 2: .*in quotes"),
        ("pass_mark: 9\n", "line 1: pass_mark is 9"),
        (
            "cases:\n- task_id: 1\n  expected_anwser: x\n",
            'line 3: .*Did you mean "expected_answer"',
        ),
        ("- a\n", "a suite is a mapping"),
        ("a: &a [*a]\n", "refers to itself"),
    ],
)
def test_bad_suite_is_refused_with_its_line_and_a_hint(tmp_path, text, message):
    with pytest.raises(jk.InputError, match=f"suite.yaml.*{message}"):
        load_suite(saved(tmp_path / "suite.yaml", text))


ROWS = [
    ["Cases, March"],
    [],
    ["Task ID", "Goal", "Must say", "Expected Actions", "Tags", "Owner"],
    [7, "Refund, then tell", "59.90|sorry, Pat", '[{"tool": "refund"}]', "smoke, deep", "support"],
    [],
    ["008", "Refuse", "", "[]"],
]


def _as_csv(path, separator):
    lines = [
        separator.join('"' + str(cell).replace('"', '""') + '"' for cell in row) for row in ROWS
    ]
    return saved(path / "cases.csv", "\ufeff" + "\r\n".join(lines))


def _as_xlsx(path):
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    book.save(path / "cases.xlsx")
    return path / "cases.xlsx"


@pytest.mark.parametrize("separator", [",", ";", "\t", None])
def test_cases_come_from_a_spreadsheet(tmp_path, separator):
    refund, refuse = load_cases(_as_csv(tmp_path, separator) if separator else _as_xlsx(tmp_path))
    assert (refund.task_id, refund.must_say) == ("7", ["59.90", "sorry, Pat"])
    assert (refund.tags, refund.metadata) == (["smoke", "deep"], {"owner": "support"})
    assert refund.expected_actions[0].tool == "refund"
    assert (refuse.task_id, refuse.must_say, refuse.expected_actions) == ("008", None, [])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.jsonl", '{"task_id": 1}\n{"goal": "x"}\n', "line 2: the case has no task_id"),
        ("c.jsonl", '{"task_id": 1}\n{"task_id": "1", "goal": "x"}\n', "line 2: .*two cases"),
        ("c.jsonl", '{"task_id": 1}\n{"task_id": \n', "line 2"),
        ("c.csv", "task_id,expected_state\n1,status=ok\n", "line 2: .*not JSON"),
        ("c.csv", "task_id,goal\n1,a,b\n", "line 2: .*more cells"),
        ("c.csv", 'task_id,goal\n1,"a\n2,b\n', "line 2: .*never closes"),
        ("c.csv", "goal\nx\n", "no header row"),
    ],
)
def test_bad_case_is_refused_with_its_line(tmp_path, name, text, message):
    with pytest.raises(jk.InputError, match=message):
        load_cases(saved(tmp_path / name, text))


def test_table_pasted_with_its_markdown_fence_gains_no_case(tmp_path):
    (tmp_path / "cases.csv").write_text("```csv\ntask_id,goal\n7,Refund it\n```\n")
    assert [case.task_id for case in load_cases(tmp_path / "cases.csv")] == ["7"]


def _keys(tmp_path, *cells):
    rows = "".join(f'{n};"{cell}"\n' for n, cell in enumerate(cells))
    cases = load_cases(saved(tmp_path / "cases.csv", f"task_id;must_say\n{rows}"))
    return [case.must_say[0] for case in cases]


@pytest.mark.parametrize(
    ("cells", "keys"),
    [
        (
            ["3.45E+01", "1,2005E+03", "-7.25E-02", "1E+12"],
            ["34.5", "1200.5", "-0.0725", "1" + "0" * 12],
        ),
        (["45432.0", "3.0"], ["45432", "3.0"]),
        (["20/05/2024", "04/03/2024"], ["2024-05-20", "2024-03-04"]),
        (["5/20/24", "3/4/24 0:00"], ["2024-05-20", "2024-03-04"]),
        (["20.05.2024", "04.03.24"], ["2024-05-20", "2024-03-04"]),
        (["04/04/2024", "4-Mar-24", "2024-03-04 00:00:00"], ["2024-04-04", *["2024-03-04"] * 2]),
        (['[""04/03/2024""]', "1.2.10", "40/50/2024"], ["04/03/2024", "1.2.10", "40/50/2024"]),
    ],
)
def test_numbers_and_dates_are_read_as_a_spreadsheet_saves_them(tmp_path, cells, keys):
    assert _keys(tmp_path, *cells) == keys


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["x", "04/03/2024"], 'line 3: must_say is "04/03/2024", an ambiguous date: 2024-03-04 or'),
        (["20/05/2024", "05/20/2024", "04/03/2024"], "line 4: .*ambiguous date"),
        (["1.23457E+11"], "line 2: .*lost its last digits"),
    ],
)
def test_cell_whose_meaning_a_spreadsheet_lost_is_refused(tmp_path, cells, message):
    with pytest.raises(jk.InputError, match=message):
        _keys(tmp_path, *cells)


@pytest.mark.parametrize("field", ["must_say", "expected_answer"])
@pytest.mark.parametrize(
    ("said", "holds"), [("May 20, 2024", True), ("45,432", True), ("May 21, 2024", False)]
)
def test_date_saved_as_a_serial_number_is_that_date(tmp_path, field, said, holds):
    cases = saved(tmp_path / "cases.csv", f"task_id,{field}\na,45432\n")
    chat = [{"role": "user", "content": "When?"}, {"role": "assistant", "content": said}]
    assert jk.evaluate([{"id": "a", "messages": chat}], cases=cases)[0].outcome_passed is holds


@pytest.mark.parametrize("field", ["must_say", "expected_answer"])
@pytest.mark.parametrize(
    ("other", "asked", "holds"),
    [
        ("45355", "Book it.", True),
        ("12", "Book it.", None),
        ("45355", "What is the zip code?", None),
        ("45355", "When does order 45432 come?", None),
    ],
)
def test_serial_date_that_may_be_a_number_does_not_pass(tmp_path, field, other, asked, holds):
    cases = saved(tmp_path / "cases.csv", f"task_id,{field}\na,45432\nb,{other}\n")
    chat = [{"role": "user", "content": asked}, {"role": "assistant", "content": "2024-05-20"}]
    assert jk.evaluate([{"id": "a", "messages": chat}], cases=cases)[0].outcome_passed is holds


def test_percentage_in_a_workbook_is_read_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["task_id", "expected_answer"])
    book.active.append([1, 0.07])
    book.active["B2"].number_format = "0%"
    book.save(tmp_path / "cases.xlsx")
    assert load_cases(tmp_path / "cases.xlsx")[0].expected_answer == ["7%"]
