"""Markdown, CSV, DataFrames and the notebook's display."""

import csv

import pandas
import pytest
from builders import short_trace
from markdown_it import MarkdownIt
from report_helpers import HOSTILE, Judge, faulting, verdict

import judgekit as jk
from judgekit.report._markdown import prose

MARKDOWN = "@team #12 [a](http://example.com) ![b](x) www.example.com | *c* `d ``e $f$ \\| <b>"


def test_markdown_gives_the_answers_and_the_worst_traces(demo_run, cli):
    text = cli("report", demo_run.path, "--format", "markdown").out
    assert "26 passed, 10 failed" in text and "veto on 1 trace:** `disk-build2-a`" in text
    assert "never calibrated" in text and "| `disk-build2-a` | vetoed | 3 |" in text


@pytest.mark.parametrize("text", [MARKDOWN, HOSTILE, "a\n\n# b\n| c |"])
def test_users_text_makes_no_markup_mention_or_link(text, tmp_path):
    judge = faulting(3, "Refunded", text, fix=text, fix_target="prompt")
    jk.evaluate([short_trace(id=text)], judge=judge).write_report(tmp_path / "report.md")
    source = (tmp_path / "report.md").read_text("utf-8")
    blocks = MarkdownIt().enable("table").parse(source)
    spans = [span for block in blocks for span in block.children or ()]
    assert {span.type for span in spans} <= {"text", "code_inline", "strong_open", "strong_close"}
    plain = " ".join(span.content for span in spans if span.type == "text")
    assert [sign for sign in ("@", "#", "www.", "http", "$", "<") if sign in plain] == []
    markup = "".join(block.content for block in blocks if block.type == "html_block")
    assert markup.count("<") == 4 * source.count("<details><summary>")
    assert " ".join(text.split()) in [span.content for span in spans]


def test_markdown_of_a_large_run_fits_in_a_comment(tmp_path):
    traces = [short_trace(number) for number in range(100)]
    run = jk.evaluate(traces, judge=faulting(3, "Refunded", "Wrong. " * 2_000))
    run.write_report(tmp_path / "report.md")
    text = (tmp_path / "report.md").read_text("utf-8")
    assert "10 of 100" in text and len(text) < 10_000


def test_no_csv_cell_runs_as_a_formula(tmp_path):
    ids = ["=1+1", "+1", "-1", "@SUM(A1)", "＝2", '退款, "二"']
    judge = faulting(3, "Refunded", "\t\r =cmd|' /C calc'!A0")
    jk.evaluate([short_trace(id=id) for id in ids], judge=judge).write_report(tmp_path / "r.csv")
    assert (tmp_path / "r.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "r.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["trace_id"] for row in rows] == [*(f"'{id}" for id in ids[:5]), ids[5]]
    assert rows[0]["problem"] == "'=cmd|' /C calc'!A0"
    assert (rows[0]["passed"], rows[0]["score"], rows[0]["reviewed_passed"]) == ("false", "1.0", "")


def test_the_csv_and_the_data_frame_hold_the_same(demo_run, cli):
    assert cli("report", demo_run.path, "--out", "run.csv").code == 0
    frame, read = demo_run.to_pandas(), pandas.read_csv("run.csv")
    assert list(frame) == list(read) and len(frame) == 36
    for column in ("trace_id", "passed", "score", "metrics.steps"):
        assert frame[column].tolist() == pytest.approx(read[column].tolist())


def test_an_unknown_decision_is_in_no_mean_of_a_data_frame():
    def answer(brief):
        if brief.trace.id == "short-2":
            raise jk.JudgeError("No reply.")
        return verdict(brief, 5 if brief.trace.id == "short-0" else 0)

    frame = jk.evaluate([short_trace(n) for n in range(3)], judge=Judge(answer)).to_pandas()
    assert (frame.passed.mean(), frame.score.mean()) == (0.5, 2.5)
    assert frame[~frame.passed].trace_id.tolist() == ["short-1"]


def test_results_and_calibrations_display_and_become_data_frames(demo_run, gold):
    result, calibration = demo_run["disk-build2-a"], jk.calibrate(demo_run, gold)
    assert "delete_volume is forbidden" in result._repr_html_()
    assert 3 in result.to_pandas().step.tolist()
    assert "Not acceptable" in calibration._repr_html_()
    assert calibration.to_pandas().set_index("field").kappa["outcome_passed"] > 0.9


def test_a_runs_display_leaves_the_notebook_around_it_alone(demo_run, page):
    style = "each => ['color', 'padding', 'font', 'margin'].map(key => getComputedStyle(each)[key])"
    page.set_content('<p class="card bad">Mine</p>')
    before = page.locator("p").first.evaluate(style)
    page.set_content(f'<p class="card bad">Mine</p>{demo_run._repr_html_()}')
    assert page.locator("p").first.evaluate(style) == before
    assert "26 passed" in page.inner_text(".judgekit") and page.locator("a").count() == 0


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["run", "--out", "report.pdf"], ".html, .md or .csv"),
        (["run", "--out", "run/labels.csv"], "people's labels"),
        (["run", "--out", "report.md", "--format", "csv"], "Leave out --format"),
        (["nowhere"], "not a run folder"),
    ],
)
def test_a_report_that_cannot_be_made_says_why(arguments, hint, demo_run, cli):
    outcome = cli("report", *arguments)
    assert outcome.code == 2 and hint in outcome.err


def test_a_p_value_reads_as_prose():
    line = "It is beyond noise (p < 0.001), and not within it (p = 0.428)."
    assert MarkdownIt().renderInline(prose(line)) == line.replace("<", "&lt;")
    assert "<b" not in MarkdownIt().render(prose("< b> <\nb> a\n=\n"))
