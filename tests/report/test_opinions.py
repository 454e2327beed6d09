"""Labels, reviews and a second judge, in the page and in `show`."""

import pytest
from builders import long_trace, short_trace
from report_helpers import HOSTILE, Judge, faulting, listed, row, verdict

import judgekit as jk


def test_every_dispute_is_marked_and_wrong_decisions_come_first(visit, fits, tmp_path, cli):
    judge = Judge(lambda brief: verdict(brief, 5 if brief.trace.id == "short-24" else 0))
    run = jk.evaluate([short_trace(n) for n in range(26)], judge=judge, out=tmp_path / "run")
    rows = [f"short-{n},fail,pass,5" for n in range(24)] + [
        "short-24,fail,pass,5",
        "short-25,fail,fail,0",
    ]
    (tmp_path / "gold.csv").write_text("\n".join(["trace_id,passed,outcome_passed,score", *rows]))
    cli("calibrate", run.path, "--gold", "gold.csv")
    page = visit(run.path)
    assert page.inner_text("#calibration li .id") == "short-24"
    page.click("#calibration >> text=25 traces >> nth=-1")
    assert len(listed(page)) == page.locator(".pill:text-is('labels differ')").count() == 25
    assert listed(page)[0] == "short-24" and "short-25" not in listed(page)
    page.get_by_label("Decision").select_option("Wrongly decided")
    assert listed(page) == ["short-24"]
    page.get_by_label("Decision").select_option("Every trace")
    assert listed(page)[-1] == "short-24"


def test_a_second_judges_deduction_stands_beside_its_step(visit, fits, tmp_path, cli):
    second = faulting(5, "5990", "Cents, not euros.")
    second.name = "other"
    run = jk.evaluate(
        [long_trace()], judge=Judge(verdict), second_judge=second, cross_check=1, out=tmp_path / "r"
    )
    page = visit(run.path)
    page.click(".trace > summary")
    step = page.locator(".step").nth(4)
    assert "Second judge: critical\nCents, not euros." in step.inner_text()
    assert step.locator("mark").inner_text() == "5990"
    assert "[second judge: critical] Cents, not euros." in cli("show", run.path, "long-0").out


@pytest.fixture
def reviewed(tmp_path, cli):
    """All three are in doubt. People settle the first, and are tied on the second."""
    judge = faulting(3, "not in the step")
    run = jk.evaluate([short_trace(n) for n in range(3)], judge=judge, out=tmp_path / "run")
    assert run.summary.needs_review == 3
    note = HOSTILE.replace('"', '""')
    (run.path / "labels.csv").write_text(
        "trace_id,rater,passed,note,selection\n"
        "short-0,ann,pass,Looks fine.,\nshort-0,ann,fail,Changed my mind.,queue\n"
        f'short-1,ann,pass,"{note}",queue\nshort-1,bo,fail,,queue\n'
    )
    cli("report", run.path)
    return run


def test_the_page_shows_what_a_review_settled_tied_and_noted(reviewed, visit, fits):
    page = visit(reviewed.path)
    assert "Raters are tied on 1 trace" in page.inner_text("#passed")
    page.click("#trust >> text=2 traces")
    assert listed(page) == ["short-1", "short-2"]
    page.click("text=See their decisions and notes")
    settled, tied = (row(page, key) for key in listed(page))
    for each in (settled, tied):
        each.locator("> summary").click()
    assert "to review" not in settled.inner_text().lower()
    assert settled.locator("dd.said").all_inner_texts() == [
        "ann: Looks fine.",
        "ann: Changed my mind.",
    ]
    assert "people: tied" in tied.inner_text() and HOSTILE in tied.inner_text()


def test_show_and_the_exports_say_the_same_of_a_review(reviewed, cli):
    settled, tied, waiting = (cli("show", reviewed.path, f"short-{n}").out for n in range(3))
    assert "In need of review" not in settled and "ann: Changed my mind." in settled
    assert "raters are tied" in tied and "In need of review" in waiting
    assert ["short-1", "failed", "tied"] in [
        line.split()[:3] for line in cli("show", reviewed.path).out.splitlines()
    ]
    markdown = cli("report", reviewed.path, "--format", "markdown").out
    assert "Marked for review: 2." in markdown and "tied on 1 trace" in markdown
    frame = reviewed.to_pandas()
    assert frame.needs_review.tolist() == [False, True, True]
    assert frame.review_notes[0] == "ann: Looks fine. | ann: Changed my mind."
