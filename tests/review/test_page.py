"""The page, in real Chromium."""

import re
import subprocess
import sys
from contextlib import contextmanager

import pytest
from builders import call, long_trace, reply, trace, user
from playwright.sync_api import expect
from report_helpers import faulting
from review_page import press, wait_for
from scripted_server import deduction

import judgekit as jk

HOSTILE = '</script><img src=x onerror="window.ran=1"><b id="injected">{{7*7}} $& {0}</b>'


pytestmark = pytest.mark.usefixtures("no_script_fails")


@contextmanager
def command(run):
    """The real command. It is killed at the end, with no chance to save anything."""
    arguments = ["review", str(run.path), "--mode", "sample", "--size", "3", "--rater", "ann"]
    with subprocess.Popen(
        [sys.executable, "-m", "judgekit", *arguments], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield next(line for line in process.stdout if line.startswith("http")).strip()
        finally:
            process.kill()


def test_a_restart_in_the_middle_loses_no_saved_label(page, ruled, sheets):
    ids, labels = jk.Review(ruled, "sample").ids, ruled.path / "labels.csv"
    with command(ruled) as first_url:
        page.goto(first_url)
        wait_for(page, ids[0])
        press(page, "p", "Enter")
        wait_for(page, ids[1])
    assert [row["trace_id"] for row in sheets.read(labels)] == ids[:1]

    press(page, "f", "Enter")
    expect(page.locator("#error")).to_contain_text("Not saved. The review has stopped.")
    wait_for(page, ids[1])

    page.on("dialog", lambda dialog: dialog.accept())  # it asks before it drops the unsaved label
    with command(ruled) as url:
        assert url.split("/")[3] != first_url.split("/")[3]
        page.goto(url)
        expect(page.locator("#count")).to_have_text("1 of 3 labelled")
        for key in ids[1:3]:
            wait_for(page, key)
            press(page, "f", "Enter")
        expect(page.locator("h1")).to_have_text("Every trace has your label")
    saved = [(row["trace_id"], row["passed"]) for row in sheets.read(labels)]
    assert saved == list(zip(ids, ["pass", "fail", "fail"], strict=False))
    assert jk.calibrate(ruled, labels).random_sample


def test_a_whole_label_by_keyboard_and_its_correction_by_mouse(page, ruled, sheets):
    review = jk.Review(ruled, "sample")
    with review.serve("ann") as served:
        page.goto(served.url)
        wait_for(page, review.ids[0])
        expect(page.locator("main > h2")).to_have_count(len(ruled[review.ids[0]].segments))
        press(page, "Enter")
        expect(page.locator("#status")).to_have_text("Choose pass or fail first.")
        press(page, "f", "j", "j", "j", "k", "x", "4", "-", "0", "n")
        page.keyboard.type("p 5 金额错了")
        press(page, "Control+Enter")
        wait_for(page, review.ids[1])
        (row,) = sheets.read(review.labels_path)
        expected = {"rater": "ann", "passed": "fail", "task_completion": "4", "tool_use": "0"}
        expected |= {"first_divergence": "2", "note": "p 5 金额错了", "selection": "sample"}
        assert row.items() >= expected.items() and "planning" not in row

        press(page, "ArrowLeft")
        wait_for(page, review.ids[0])
        expect(page.locator("#note")).to_have_value("p 5 金额错了")
        page.click("#step-5")
        page.get_by_role("group", name="planning").get_by_text("3").click()
        for name in ("Keys", "Close"):
            page.get_by_role("button", name=name).click()
        press(page, "Enter")
        wait_for(page, review.ids[1])
    (row,) = sheets.read(review.labels_path)
    assert row.items() >= (expected | {"first_divergence": "5", "planning": "3"}).items()


def test_the_page_stays_on_a_label_that_could_not_be_written(page, ruled):
    review = jk.Review(ruled, "sample")
    with review.serve("ann") as served:
        page.goto(served.url)
        wait_for(page, review.ids[0])
        review.labels_path.mkdir()
        press(page, "p", "Enter")
        expect(page.locator("#error")).to_contain_text(re.compile("Not saved.*labels.csv"))
        wait_for(page, review.ids[0])
        review.labels_path.rmdir()
        press(page, "Enter")
        wait_for(page, review.ids[1])
    assert review.decisions() == {review.ids[0]: True}


def test_both_verdicts_appear_after_the_label_and_not_before(page, judged):
    with jk.Review(judged).serve("ann") as served:
        page.goto(served.url)
        wait_for(page, "long-3")
        press(page, "v")
        expect(page.locator("#status")).to_have_text("Choose pass or fail first.")
        assert "JUDGE-SAYS" not in page.content()
        press(page, "p", "v")
        expect(page.locator("#verdict h2")).to_have_text("The judge disagrees with you")
        cells = page.locator("#verdict tr", has_text="Decision").locator("td")
        expect(cells).to_have_text(["Pass", "Fail", "Pass"])
        expect(page.locator("#step-5 .remarks")).to_contain_text("Wrong at step 5.")
        wait_for(page, "long-3")
        press(page, "Enter")
        wait_for(page, "long-2")
        assert "JUDGE-SAYS" not in page.content()


def test_markup_stays_text_everywhere(page, server, make_judge, tmp_path):
    remark = deduction(1, HOSTILE, dimension="constructor") | {"reason": HOSTILE}
    answers = {"item_1": {"step": 1, "quote": HOSTILE, "status": "met"}}
    server.respond = lambda asked: asked.verdict(
        3, summary=HOSTILE, deductions=[remark], checklist=answers
    )
    steps = user(HOSTILE), call(HOSTILE, HOSTILE, note=HOSTILE), reply(HOSTILE, agent=HOSTILE)
    case = {"goal": HOSTILE, "checklist": [{"item": HOSTILE, "required": False}]}
    hostile = trace(*steps, id=HOSTILE, instructions=HOSTILE, case=case)
    rubric = {"constructor": HOSTILE}
    run = jk.evaluate([hostile], judge=make_judge(), rubric=rubric, out=tmp_path / "run")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    with jk.Review(run, confidence=1).serve(HOSTILE) as served:
        page.goto(served.url)
        wait_for(page, HOSTILE)
        page.fill("#note", HOSTILE)
        press(page, "Escape", "f", "v")
        for place in ("#verdict", "#step-1 .remarks", "#step-2 code", "#status", ".meaning"):
            expect(page.locator(place)).to_contain_text(HOSTILE)
        expect(page.locator("main > .part")).to_have_text(f"Goal{HOSTILE}")
        assert page.locator("img, #injected").count() == 0
        assert page.evaluate("window.ran") is None
        assert all(url.startswith(served.url) for url in asked)
    assert jk.Review(run).decisions() == {HOSTILE: False}


def test_a_phone_can_label_in_chinese_without_scrolling_sideways(page, tmp_path):
    steps = user("请退款。" * 80), call("查询" * 40, "x" * 5_000), reply("已退款。")
    review = jk.Review(jk.evaluate([trace(*steps, id="长" * 60)], out=tmp_path / "run"))
    phone = page.context.browser.new_page(viewport={"width": 360, "height": 700}, locale="zh-CN")
    with review.serve("小林") as served:
        phone.goto(served.url)
        phone.get_by_role("button", name="展开").click()
        expect(phone.locator("#step-2")).to_have_class(re.compile("open"))
        for name in ("不通过", "评分、备注", "保存并查看评判"):
            phone.get_by_role("button", name=name).click()
        expect(phone.locator("#verdict h2")).to_have_text("评判未给出结论")
        assert phone.evaluate("document.documentElement.scrollWidth") == 360
    assert review.unlabelled("小林") == []


def test_the_warning_of_a_skipped_trace_goes_once_it_has_a_label(page, ruled):
    review = jk.Review(ruled, "sample")
    with review.serve("ann") as served:
        page.goto(f"{served.url}#2")
        wait_for(page, review.ids[1])
        press(page, "p", "Enter")
        wait_for(page, review.ids[2])
        page.click(".gaps button")
        wait_for(page, review.ids[0])
        press(page, "p", "v")
        expect(page.locator("#verdict h2")).to_be_visible()
        expect(page.locator(".gaps")).to_have_count(0)


def test_remarks_are_listed_by_step_and_say_if_their_quote_is_missing(page, tmp_path):
    run = jk.evaluate([long_trace()], judge=faulting(2, "words nobody said"), out=tmp_path)
    with jk.Review(run).serve("ann") as served:
        page.goto(served.url)
        wait_for(page, run[0].trace_id)
        press(page, "p", "v")
        remarks = page.locator("#verdict li:has(button)")
        expect(remarks).to_contain_text([re.compile("Step 2.*quote not found"), "Step 5"])


def test_selecting_text_leaves_the_marked_step_alone(page, ruled):
    review = jk.Review(ruled, "sample")
    marked = page.locator(".step.marked .number")
    with review.serve("ann") as served:
        page.goto(served.url)
        wait_for(page, review.ids[0])
        page.click("#step-3 .text")
        for step in (1, 3):
            words, spot = page.locator(f"#step-{step} .text"), {"x": 12, "y": 10}
            for clicks in (2, 3):
                words.click(click_count=clicks, position=spot)
                assert page.evaluate("getSelection().toString()")
                expect(marked).to_have_text(["3"])
                page.click("#step-4 .text")  # to dismiss the selection
                expect(marked).to_have_text(["3"])
            box = words.bounding_box()
            page.mouse.move(box["x"] + 2, box["y"] + 10)
            page.mouse.down()
            page.mouse.move(box["x"] + 90, box["y"] + 10, steps=3)
            page.mouse.up()
            words.click(position=spot)  # on the selection itself
            expect(marked).to_have_text(["3"])
            page.wait_for_function("() => getSelection().isCollapsed")
        page.click("#step-4 .text")
        expect(marked).to_have_text(["4"])
        page.click("#step-4 .text")
        expect(marked).to_have_count(0)


def test_an_imported_none_is_shown_and_kept_until_it_is_cleared(page, ruled, sheets, tmp_path):
    review = jk.Review(ruled, "sample")
    row = {"trace_id": review.ids[0], "passed": "pass", "first_divergence": "none"}
    review.import_sheet(sheets.write(tmp_path / "own.csv", [row]), "ann")
    with review.serve("ann") as served:
        page.goto(f"{served.url}#1")
        wait_for(page, review.ids[0])
        page.dblclick("#step-1 .text", position={"x": 12, "y": 10})
        press(page, "4", "v")
        expect(page.locator("#verdict tr", has_text="First wrong step")).to_contain_text("None")
        assert sheets.read(review.labels_path)[0]["first_divergence"] == "none"
        page.get_by_role("button", name="Clear").click()
        press(page, "Enter")
        wait_for(page, review.ids[1])
    assert sheets.read(review.labels_path)[-1]["first_divergence"] == ""


def test_a_second_tab_wipes_nothing_but_a_rater_can_clear(page, ruled, sheets):
    review, stale = jk.Review(ruled, "sample"), page.context.browser.new_page()
    with review.serve("ann") as served:
        for tab in (page, stale):
            tab.goto(served.url)
            wait_for(tab, review.ids[0])
        press(stale, "f", "ArrowRight")  # a draft, to come back to
        wait_for(stale, review.ids[1])
        page.fill("#note", "twice")
        press(page, "Escape", "f", "2", "j", "x", "Enter")
        wait_for(page, review.ids[1])
        for key, place in (("ArrowLeft", 0), ("Enter", 1), ("ArrowLeft", 0)):
            press(stale, key)
            wait_for(stale, review.ids[place])
        (row,) = sheets.read(review.labels_path)
        assert (row["task_completion"], row["first_divergence"], row["note"]) == ("2", "1", "twice")

        stale.fill("#note", "")
        press(stale, "Escape", "-", "Enter")
        wait_for(stale, review.ids[1])
    (row,) = sheets.read(review.labels_path)
    assert (row.get("task_completion"), row["first_divergence"], row["note"]) == (None, "1", "")


def test_the_queue_says_why_a_trace_is_undecided_and_the_sample_stays_blind(page, tmp_path):
    steps = user("What is the capital of France?"), reply("Paris.")
    unread = trace(*steps, case={"expected_answer": "Paris"}, incomplete=["a block is unknown."])
    run = jk.evaluate([unread], out=tmp_path)
    card = page.locator(".undecided")
    with jk.Review(run).serve("ann") as queue, jk.Review(run, "sample").serve("ann") as sample:
        page.goto(queue.url)
        expect(card).to_contain_text(re.compile("undecided.*block is unknown.*answerParis", re.S))
        page.goto(sample.url)
        expect(card).to_have_text(re.compile(r"could not be read• a block is unknown\.$"))
