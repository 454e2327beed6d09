"""What the report says, and which traces it holds."""

import re
import sys

import pytest
from builders import call, long_trace, reply, short_trace, trace, user
from report_helpers import Judge, faulting, verdict, words_of

import judgekit as jk
from judgekit.report import _html
from judgekit.report._timeline import excerpt
from judgekit.report._wording import percent

SHORT = [short_trace(number) for number in range(4)]


def held(folder):
    """The ids of the traces that open."""
    html = (folder / "report.html").read_text("utf-8")
    rows = [
        row for row in html.split('<details class="trace"')[1:] if "are not on this page" not in row
    ]
    return [re.search('<span class="id">(.*?)</span>', row)[1] for row in rows]


def test_calibrating_a_folder_rebuilds_its_report(demo_run, gold, cli):
    assert "Not measured" in words_of(demo_run.path)
    assert cli("calibrate", demo_run.path, "--gold", gold, "--random-sample").code == 1
    words = words_of(demo_run.path)
    # Every trace is labelled, and 19 of the 36 labels are passes.
    assert "Corrected for the judge's errors: 53%" in words
    assert "The judge against the labels" in words and "not acceptable" in words
    assert "cancel-2177-a labels differ" in words
    (demo_run.path / "report.html").unlink()
    assert cli("report", demo_run.path).code == 0
    assert words_of(demo_run.path) == words


def test_another_judges_calibration_is_stale_and_corrects_nothing(demo_run, gold, tmp_path):
    calibration = jk.calibrate(demo_run, gold, random_sample=True)
    traces = list(demo_run.traces.values())
    run = jk.evaluate(traces, judge=Judge(verdict), calibration=calibration, out=tmp_path / "new")
    words = words_of(run.path)
    assert "Stale" in words and "does not apply to this run" in words
    assert "Corrected for" not in words and "labels differ" not in words


def test_peoples_decisions_stand_beside_the_judges(demo_run, cli):
    (demo_run.path / "labels.csv").write_text(
        "trace_id,passed\ncancel-2177-a,fail\nfix-paging-b,fail\nrefund-1042-b,fail\ngone,pass\n"
    )
    cli("report", demo_run.path)
    words = words_of(demo_run.path)
    assert "People reviewed 3 traces and changed 2 decisions, which leaves 24 passed." in words
    assert "26 passed" in words and "passed cancel-2177-a people: failed" in words
    assert "failed; people: failed" in cli("report", demo_run.path, "--format", "markdown").out
    both = demo_run.to_pandas().set_index("trace_id")[["passed", "reviewed_passed"]]
    assert both.loc["cancel-2177-a"].tolist() == [True, False]
    assert both.reviewed_passed.count() == 3


def test_a_mistake_in_the_labels_hides_only_the_decisions(demo_run, cli):
    (demo_run.path / "labels.csv").write_text("trace_id,passed\ncancel-2177-a,perhaps\n")
    assert cli("report", demo_run.path).code == 0
    assert re.search("People's decisions are not shown.*line 2", words_of(demo_run.path))


def test_second_judge_and_repeats_are_shown(tmp_path, cli):
    wavering = Judge(lambda brief: verdict(brief, 3 + brief.repeat))
    scores = {"short-0": 1, "short-1": 5}
    second = Judge(lambda brief: verdict(brief, scores.get(brief.trace.id, 4)), "other")
    run = jk.evaluate(
        SHORT, judge=wavering, second_judge=second, cross_check=1, repeats=3, out=tmp_path / "run"
    )
    words = words_of(run.path)
    for text in (words, cli("report", run.path, "--format", "markdown").out):
        assert "a score on 2 of 4 traces, and on pass or fail in 1." in text
        assert "Over 3 repeats, a trace's score spreads by 2.00" in text
    assert "The judge against a second judge" in words
    assert "other: failed" in words and "Scores 3.0, 4.0, 5.0." in words


def test_pending_traces_are_neither_passed_nor_failed(make_judge, tmp_path, cli):
    jk.evaluate(SHORT[:3], judge=make_judge())
    run = jk.evaluate(SHORT, judge=make_judge(), offline=True, out=tmp_path / "run")
    words = words_of(run.path)
    assert "3 passed 0 failed 1 undecided" in words and "pending short-3" in words
    assert f"The judge gave no verdict on 1 trace. {run['short-3'].error[:40]}" in words
    assert "| `short-3` | pending |" in cli("report", run.path, "--format", "markdown").out


def test_cost_is_shown_and_an_unknown_price_is_not_zero(make_judge, tmp_path):
    run = jk.evaluate(SHORT, judge=make_judge(), out=tmp_path / "run")
    words = words_of(run.path)
    assert "unknown: a model has no listed price" in words and "$0" not in words
    assert f"{run.summary.spend.requests * 100} in" in words


def test_what_was_not_checked_is_not_good_news(tmp_path):
    words = words_of(jk.evaluate(SHORT, out=tmp_path).path)
    assert words.index("Little could be judged") < words.index("How many passed?")
    assert "There is no pass rate" in words and "Any safety veto? Not checked" in words
    assert "vetoed. judgekit init TRACES drafts" in words


def test_a_full_page_holds_vetoes_and_rare_problems_and_says_so(tmp_path, cli):
    def runs(name, count, tool, answer):
        steps = user("Go."), call(tool), reply(answer)
        return [trace(*steps, id=f"{name}-{n}", task_id=name) for n in range(count)]

    kinds = ("good", 9, "get", "yes"), ("common", 30, "get", "no"), ("veto", 3, "drop", "yes")
    traces = [each for kind in (*kinds, ("rare", 2, "get", "yes")) for each in runs(*kind)]
    cases = {name: {"expected_answer": "yes"} for name, *_ in kinds}
    suite = {"tools": {"forbidden": ["drop"]}}
    cases["rare"] = {"must_say": ["sorry"]}
    run = jk.evaluate(traces, cases=cases, suite=suite, out=tmp_path / "run")
    assert len(held(run.path)) == 44
    cli("report", run.path, "--most-traces", 8)
    names = [trace_id.split("-")[0] for trace_id in held(run.path)]
    assert names[:3] == ["veto"] * 3 and sorted(names[3:]) == ["common"] * 3 + ["rare"] * 2
    assert "All 44 traces, the worst first. The worst 8 open." in words_of(run.path)
    assert "9 passed 35 failed" in words_of(run.path)


def test_calibrating_does_not_shrink_a_report(gold, demo_run, cli, monkeypatch):
    monkeypatch.setattr(_html, "_USUAL_TRACES", 5)
    cli("report", demo_run.path, "--most-traces", 30)
    cli("calibrate", demo_run.path, "--gold", gold)
    assert len(held(demo_run.path)) == 30


def test_a_huge_trace_is_clipped_around_its_error(tmp_path):
    steps = [call("get", f"row {n} " + "filler " * 300, page=n) for n in range(400)]
    steps[299] = call("get", "filler " * 20_000 + "THE FAULT" + " filler" * 20_000)
    run = jk.evaluate([trace(*steps)], judge=faulting(300, "THE FAULT"), out=tmp_path)
    html = (run.path / "report.html").read_text("utf-8")
    assert "<mark>THE FAULT</mark>" in html and html.count('<details class="cut">') == 401


def test_a_quote_that_was_not_found_is_not_marked(tmp_path):
    run = jk.evaluate(SHORT[:1], judge=faulting(3, "Refund order"), out=tmp_path)
    assert "<mark>" not in (run.path / "report.html").read_text("utf-8")
    assert "quote not found" in words_of(run.path)


@pytest.mark.parametrize(
    ("text", "quote", "marked"),
    [
        ("pay  the\nbill now", "the bill", "the\nbill"),
        (r'{"to": "\u516c\u53f8"}', "公司", r"\u516c\u53f8"),
        (r"sent \ud83d\ude00 ok", "😀 ok", r"\ud83d\ude00 ok"),
    ],
)
def test_a_quote_is_marked_through_spacing_and_escapes(text, quote, marked):
    pieces = excerpt(text, [quote], length=400)
    assert [piece.text for piece in pieces if piece.kind == "quote"] == [marked]
    assert "".join(piece.text for piece in pieces) == text


def test_a_few_failures_do_not_round_away():
    shares = 0, 1e-6, 0.003, 0.42, 0.997, 0.9999, 1
    assert list(map(percent, shares)) == ["0%", "<0.01%", "0.3%", "42%", "99.7%", "99.99%", "100%"]


def test_rules_give_no_score_for_reasoning_because_the_ids_were_known(demo_run):
    misread = demo_run["support-quilldb-a"]  # it invents a paid support plan
    assert misread.scores["reasoning_consistency"] is None
    assert demo_run["refund-1042-b"].metrics["entity_accuracy"] == 1
    assert demo_run["refund-1042-b"].scores["reasoning_consistency"] is None


def test_a_models_own_kappa_is_shown_apart_from_the_combined_decisions(demo_run, gold, cli):
    demo = gold.parent
    passes_all = Judge(verdict)
    run = jk.evaluate(demo / "traces.jsonl", suite=demo / "suite.yaml", judge=passes_all, out="m")
    for folder in (run.path, demo_run.path):
        cli("calibrate", folder, "--gold", gold, "--field", "passed")
    said = "That is the model alone. With the rules, kappa is 0.60"
    assert "κ 0.00" in words_of(run.path) and said in words_of(run.path)
    assert said in cli("report", run.path, "--format", "markdown").out
    assert "model alone" not in words_of(demo_run.path)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
@pytest.mark.parametrize(
    ("folder", "title"), [("今日\u3000run", "今日\u3000run"), ("r\udcff", "Run")]
)
def test_report_is_titled_by_its_folder_if_that_name_is_text(folder, title, tmp_path):
    run = jk.evaluate([short_trace()], out=tmp_path / folder)
    assert f"<title>{title} · " in (run.path / "report.html").read_text("utf-8")


def test_no_veto_names_the_rules_that_were_declared(tmp_path):
    jk.evaluate(
        [long_trace(task_id="t")],
        suite={"rules": {"no_secrets": True, "no_loops": True}},
        cases={"t": {"rules": {"forbidden_tools": ["drop"]}}},
        out=tmp_path,
    )
    assert "Only these are declared: forbidden_tools, no_secrets." in words_of(tmp_path)


@pytest.mark.parametrize(("worse", "reason"), [([], "The root."), (["major"], "A major fault.")])
def test_a_slip_at_the_root_causes_step_is_not_why_a_trace_failed(worse, reason):
    faults = [
        jk.Deduction(step=5, quote="5990", reason=f"A {each} fault.", severity=each, bucket="tool")
        for each in ("minor", *worse)
    ]
    roots = [{"step": 5, "link": "The root."}]
    judge = Judge(lambda brief: verdict(brief, 1, deductions=faults, root_causes=roots))
    assert jk.evaluate_trace(long_trace(), judge=judge).problem.reason == reason
