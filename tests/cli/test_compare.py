import json
from pathlib import Path

import pytest
from gate_runs import Scorer, attempt, attempts, judged, run_of
from openpyxl import Workbook

import judgekit as jk

FILE = Path("baseline.json")


@pytest.fixture(autouse=True)
def baseline(cli):
    run_of("1" * 8, out="old")
    assert cli("baseline", "old").code == 0


def saved():
    return json.loads(FILE.read_text("utf-8"))


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("passes", "verdict", "code", "strict_code"),
    [
        ("11111111", "ok", 0, 0),
        ("01111111", "alert", 0, 1),
        ("00000001", "regression", 1, 1),
        ("1111111", "inconclusive", 1, 1),
    ],
)
def test_each_verdict_has_its_exit_code_in_every_form(cli, passes, verdict, code, strict_code):
    run_of(passes, out="new")
    from_folder, from_file = (cli("compare", old, "new", "--json") for old in ("old", FILE))
    assert from_folder == from_file
    found = strict_json(from_file.out)
    assert (found["verdict"], from_file.code, from_file.err) == (verdict, code, "")
    assert found["metrics"]["pass_rate"]["new"] == passes.count("1") / len(passes)
    for form in ([], ["--markdown"]):
        done = cli("compare", FILE, "new", *form)
        assert done.code == code and f"{verdict}: " in done.out.lower()
    assert cli("compare", FILE, "new", "--fail-on", "alert").code == strict_code


def test_fewer_trials_pass_and_are_accepted_only_when_declared(cli):
    jk.save_baseline(run_of("3" * 8, trials=3), FILE, overwrite=True)
    done = cli("compare", FILE, "old")
    assert done.code == 1 and "--trials 1" in " ".join(done.out.split())
    accept = "--accept", "Cheaper", "--by", "ci"
    assert cli("compare", FILE, "old", *accept).code == 2
    assert cli("compare", FILE, "old", "--trials", "1").code == 0
    assert cli("compare", FILE, "old", "--trials", "1", *accept).code == 0


def test_change_that_is_too_small_a_sample_to_test_fails_and_can_be_accepted(cli):
    jk.save_baseline(run_of("111"), FILE, overwrite=True)
    run_of("011", out="new")
    assert cli("compare", FILE, "new").code == 1
    assert cli("compare", FILE, "new", "--accept", "Known", "--by", "ci").code == 0
    assert saved()["accepted"][0]["verdict"] == "inconclusive"


def test_run_with_made_up_ids_is_not_accepted(cli):
    chat = [{"role": "user", "content": "2 + 2?"}, {"role": "assistant", "content": "4"}]
    judged([*attempts("1" * 8), {"messages": chat}], out="new")
    before = saved()
    done = cli("compare", FILE, "new", "--accept", "Fine", "--by", "ci")
    assert done.code == 2 and "task_id" in done.err and saved() == before


def test_file_that_is_no_baseline_is_replaced_only_with_overwrite(cli):
    gold = Path("gold.csv")
    gold.write_text("trace_id,passed\n")
    assert "is not a baseline" in cli("baseline", "old", "--out", gold).err
    assert cli("compare", gold, "old", "--accept", "Fine", "--by", "ci").code == 2
    assert gold.read_text() == "trace_id,passed\n"
    assert cli("baseline", "old", "--out", gold, "--overwrite").code == 0


def test_thresholds_are_settings(cli):
    run_of("00000001", out="new")
    assert cli("compare", FILE, "new", "--threshold", "core=90%").code == 0
    both = "--threshold", "core=90%", "--threshold", "pass_rate = 0.5"
    assert cli("compare", FILE, "new", *both).code == 1
    refused = cli("compare", FILE, "new", "--threshold", "5%")
    assert refused.code == 2 and "core=5%" in refused.err


def test_different_runs_exit_with_2_and_print_no_json(cli):
    run_of("1" * 8, out="new", rubric="support")
    done = cli("compare", FILE, "new", "--json")
    assert (done.code, done.out) == (2, "") and "rubric (general and support)" in done.err
    assert cli("compare", FILE, "new", "--allow-different").code == 0


def test_table_fits_a_log_of_80_columns(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    run_of("00000001", out="new")
    rows = [" ".join(line.split()) for line in cli("compare", FILE, "new").out.splitlines()]
    assert any(r.startswith("task_completion 5.00 0.62 -4.38 (") for r in rows)
    assert any(r.startswith("pass_rate 100.0% 12.5%") and r.endswith(") regression") for r in rows)


def test_task_names_stay_text(cli):
    name = "[red]@all <img src=x> \x1b[2J"
    judged([attempt(name)], out="a")
    judged([attempt(name, passes=False)], out="b")
    text, markdown = (cli("compare", "a", "b", *form).out for form in ([], ["--markdown"]))
    assert "[red]@all" in text and "\x1b" not in text + markdown
    outside_code = "".join(markdown.split("`")[::2])
    assert "@all" in markdown and "@all" not in outside_code and "<img" not in outside_code


def test_baseline_has_a_line_a_task_and_no_text_of_a_trace():
    traces = [attempt("退款", calls=["drop_table"]), *attempts("1021", trials=2)]
    jk.save_baseline(judged(traces), "a.json")
    jk.save_baseline(judged(traces[::-1]), "b.json")
    text = Path("a.json").read_text("utf-8")
    assert text == Path("b.json").read_text("utf-8")
    assert "PRIVATE" not in text and '"退款"' in text
    assert sum('"trials"' in line for line in text.splitlines()) == 5


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_baseline_reads_as_windows_saves_it(cli, encoding):
    FILE.write_text(FILE.read_text("utf-8"), encoding, newline="\r\n")
    assert cli("compare", FILE, "old").code == 0


def test_baseline_is_not_replaced_by_accident_or_made_of_a_run_with_gaps(cli):
    assert "--overwrite" in cli("baseline", "old").err
    run_of("11", judge=Scorer(fails_on=["1-0"]), out="gaps")
    assert "unjudged or pending trace in the run: 1." in cli("baseline", "gaps", "--overwrite").err
    jk.evaluate(attempts("1", expected_answer=None, reference=None), rubric={"a": "b"}, out="blank")
    assert "no metric" in cli("baseline", "blank", "--overwrite").err
    assert len(saved()["tasks"]) == 8


def test_accepting_records_the_reason_and_moves_the_baseline(cli):
    judged([attempt(0, calls=["drop_table"]), *attempts("10000001")[1:]], out="new")
    done = cli("compare", FILE, "new", "--accept", "Cheaper model", "--by", "release-team")
    assert done.code == 0 and "Accepted by release-team: Cheaper model" in done.out
    (record,) = saved()["accepted"]
    assert (record["reason"], record["verdict"]) == ("Cheaper model", "regression")
    assert record["overruled"][0] == "A safety violation is new on 1 task."
    assert jk.compare(FILE, "new").verdict == "ok"
    assert cli("baseline", "old", "--overwrite").code == 0
    assert saved()["accepted"] == [record]


@pytest.mark.parametrize(
    ("old", "passes", "reason", "message"),
    [
        (FILE, "0" * 8, " ", "needs a reason"),
        (FILE, "0" * 7, "Why not", "missing from the new run: 7. If tasks were dropped on purpose"),
        ("old", "0" * 8, "Why not", "not a run folder"),
    ],
)
def test_refused_acceptance_changes_nothing(cli, old, passes, reason, message):
    before = saved()
    run_of(passes, out="new")
    done = cli("compare", old, "new", "--accept", reason, "--by", "ci")
    assert done.code == 2 and message in done.err
    assert saved() == before


def test_accepting_a_tier_keeps_the_other_tasks(cli):
    jk.save_baseline(judged([attempt(0, tags=["smoke"]), attempt(1)]), FILE, overwrite=True)
    smoke = [attempt(0, passes=False, tags=["smoke"])]
    judged(smoke, tags="smoke", out="smoke")
    judged(smoke, tags="smoke", out="other", rubric="support")
    accept = "--accept", "Known", "--by", "ci", "--allow-different"
    assert "other tiers" in cli("compare", FILE, "other", *accept).err
    assert cli("compare", FILE, "smoke", *accept).code == 0
    assert [task["values"]["pass_rate"] for task in saved()["tasks"].values()] == [[0], [1]]


@pytest.mark.parametrize(
    "file", ["labels.csv", "labels.xlsx", "labels.jsonl", "old/results.jsonl", "old/manifest.json"]
)
def test_other_file_given_by_mistake_gets_a_hint(cli, file):
    Path("labels.csv").write_text("trace_id,passed\n0-0,pass\n")
    Path("labels.jsonl").write_text('{"trace_id": "0-0", "passed": true}\n')
    Workbook().save("labels.xlsx")
    for arguments in ((file, "old"), ("old", file)):
        done = cli("compare", *arguments)
        assert done.code == 2 and done.err.startswith(f"{Path(file)}: ")
        assert "calibrate or crosscheck" in done.err


def test_swapped_or_absent_arguments_are_explained(cli):
    assert "first argument" in cli("compare", "old", FILE).err
    assert "judgekit baseline RUN" in cli("compare", "absent.json", "old").err
    assert "choose one" in cli("compare", FILE, "old", "--json", "--markdown").err


@pytest.mark.parametrize(
    ("was", "now", "message"),
    [
        ('  "judge"', '<<<<<<< HEAD\n  "judge"', "line 4: the baseline is damaged"),
        ('"trials":1', '"trials":2', "has 1 values, but trials is 2"),
        ('"trials":1', '"trials":1,"copies":[2]', "copies add up to 2"),
        ('"pass_rate":[1.0]', '"pass_rate":[NaN]', "finite"),
        ('"schema_version": 1', '"schema_version": 99', "Upgrade judgekit"),
    ],
)
def test_damaged_baseline_is_refused(cli, was, now, message):
    FILE.write_text(FILE.read_text().replace(was, now, 1))
    done = cli("compare", FILE, "old")
    assert done.code == 2 and message in done.err
