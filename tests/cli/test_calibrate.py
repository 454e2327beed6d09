import json
import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import judgekit as jk
from judgekit.schema import format_near
from judgekit.store import load_calibration

RUN, GOLD = "judgekit-demo/run", "judgekit-demo/gold.csv"


def sheet(name, words, header="trace_id,outcome_passed"):
    Path(name).write_text("\n".join([header, *(f"t{n},{w}" for n, w in enumerate(words))]))
    return name


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_json_is_one_object_and_the_exit_code_follows_the_mark(cli):
    command = "calibrate", sheet("a.csv", "yyyn"), "--gold", sheet("b.csv", "yynn"), "--json"
    outcome = cli(*command, "--random-sample")
    field = strict(outcome.out)["fields"]["outcome_passed"]
    assert (outcome.code, field["kappa"], field["n"], field["acceptable"]) == (1, 0.5, 4, False)
    assert field["corrected_rate"]["estimate"] == 0.5
    assert cli(*command, "--mark", "0.5").code == 0


@pytest.mark.parametrize(
    ("cells", "mark", "shown"),
    [
        # Kappa is 2(ad - bc) / ((a + b)(b + d) + (a + c)(c + d)).
        ((13, 1, 4, 15), 0.7, "kappa 0.698 ("),  # 382 / 547
        ((13, 1, 4, 15), 0.6, "kappa 0.70 ("),
        ((17, 3, 3, 17), 0.7, "kappa 0.70 ("),  # 560 / 800
        ((17, 3, 2, 16), 0.74, "kappa 0.737 ("),  # 532 / 722
    ],
)
def test_kappa_is_not_rounded_across_its_mark(cli, cells, mark, shown):
    pairs = [
        pair for pair, n in zip(("yy", "yn", "ny", "nn"), cells, strict=True) for _ in range(n)
    ]
    judged, gold = (sheet(f"{n}.csv", [pair[n] for pair in pairs]) for n in (0, 1))
    assert shown in cli("calibrate", judged, "--gold", gold, "--mark", mark).out
    calibration = jk.calibrate(judged, gold, mark=mark)
    assert shown in str(calibration) and shown.removeprefix("kappa ") in calibration._repr_html_()


@given(st.floats(-1, 5), st.integers(0, 500), st.integers(0, 3))
def test_figure_is_on_its_true_side_of_any_mark(far, hundredths, digits):
    mark = hundredths / 100
    for value in (far, mark, mark + far / 1000, math.nextafter(mark, -1)):
        shown = float(format_near(value, mark, digits))
        assert (shown < mark, shown > mark) == (value < mark, value > mark)


def test_undefined_kappa_is_null(cli):
    outcome = cli("calibrate", sheet("a.csv", "yyy"), "--gold", "a.csv", "--json")
    assert (outcome.code, strict(outcome.out)["fields"]["outcome_passed"]["kappa"]) == (1, None)


def test_unknown_word_is_bad_input_until_it_is_listed(cli):
    gold = sheet("b.csv", ["y", "n", "Unsure"], "Ticket,OK")
    command = "calibrate", sheet("a.csv", "yny"), "--gold", gold
    mapped = "--column", "Ticket=trace_id", "--column", "OK=outcome_passed"
    outcome = cli(*command, *mapped)
    assert outcome.code == 2 and "b.csv, line 4" in outcome.err
    assert cli(*command, *mapped, "--no-label", "unsure").code == 0


def test_calibration_is_kept_with_the_run_and_never_over_the_labels(cli):
    cli("demo")
    cli("calibrate", RUN, "--gold", GOLD, "--save", "kept.json")
    assert load_calibration(RUN) == load_calibration("kept.json")
    assert load_calibration(RUN).identity["model"] == "rules"
    labels = Path(GOLD).read_bytes()
    assert cli("calibrate", RUN, "--gold", GOLD, "--save", GOLD).code == 2
    assert Path(GOLD).read_bytes() == labels


def test_run_that_cannot_be_written_to_is_a_warning(cli):
    cli("demo")
    Path(RUN, "calibration.json").unlink(missing_ok=True)
    Path(RUN, ".calibration.json.partial").symlink_to("nowhere/file")
    outcome = cli("calibrate", RUN, "--gold", GOLD, "--field", "outcome_passed")
    assert outcome.code == 0 and "not kept with the run" in outcome.err


def test_unjudged_trace_is_exit_three(cli):
    cli("demo")
    path = Path(RUN, "results.jsonl")
    first, *others = path.read_text("utf-8").splitlines()
    failed = json.dumps(json.loads(first) | {"status": "error"})
    path.write_text("\n".join([failed, *others, ""]), "utf-8")
    assert cli("calibrate", RUN, "--gold", GOLD, "--field", "outcome_passed").code == 3
    assert cli("calibrate", RUN, "--gold", GOLD).code == 1
    assert cli("crosscheck", RUN, GOLD).code == 3


def test_crosscheck_lists_the_traces(cli):
    outcome = cli("crosscheck", sheet("a.csv", "yyyn"), sheet("b.csv", "yynn"), "--json")
    check = strict(outcome.out)
    assert (outcome.code, check["disagreements"]) == (0, ["t2"])
    assert check["fields"]["outcome_passed"]["kappa"] == 0.5


def test_users_text_is_not_markup(cli):
    Path("a.csv").write_text("trace_id,passed\n[/b]:smile:,y\n")
    Path("b.csv").write_text("trace_id,passed,note\n[/b]:smile:,n,[red]\x1b[2J\n")
    for command in (("calibrate", "a.csv", "--gold", "b.csv"), ("crosscheck", "a.csv", "b.csv")):
        printed = cli(*command).out
        assert "[/b]:smile:" in printed and "\x1b" not in printed


def test_calibration_of_fewer_fields_does_not_replace_the_runs_own(cli):
    cli("demo")
    folder = "judgekit-demo/model-run"
    command = "calibrate", folder, "--gold", "judgekit-demo/gold.csv", "--field", "passed"
    assert "also measures outcome_passed" in cli(*command).err
    assert len(jk.load_run(folder).calibration.fields) == 2
    cli(*command, "--overwrite")
    assert len(jk.load_run(folder).calibration.fields) == 1
