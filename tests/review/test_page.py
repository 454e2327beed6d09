"""The page, in real Chromium."""

import re
import subprocess
import sys
from contextlib import contextmanager

import pytest
from builders import call, long_trace, reply, trace, user
from playwright.sync_api import expect
from report_helpers import faulting
from scripted_server import deduction

import judgekit as jk

HOSTILE = '</script><img src=x onerror="window.ran=1"><b id="injected">{{7*7}} $& {0}</b>'


@pytest.fixture(autouse=True)
def no_script_fails(page):
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    yield
    assert errors == []


def wait_for(page, trace_id):
    expect(page.locator("h1 bdi")).to_have_text(trace_id)
    expect(page.locator("#desk")).to_have_js_property("inert", False)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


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
    expect(page.locator("#fault")).to_contain_text("Not saved. The review has stopped.")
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
        expect(page.locator("#fault")).to_contain_text(re.compile("Not saved.*labels.csv"))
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
        wait_for(page, "long-1")
        assert "JUDGE-SAYS" not in page.content()


def test_markup_stays_text_everywhere(page, server, make_judge, tmp_path):
    remark = deduction(1, HOSTILE, dimension="constructor") | {"reason": HOSTILE}
    server.respond = lambda asked: asked.verdict(3, summary=HOSTILE, deductions=[remark])
    steps = user(HOSTILE), call(HOSTILE, HOSTILE, note=HOSTILE), reply(HOSTILE, agent=HOSTILE)
    hostile = trace(*steps, id=HOSTILE, instructions=HOSTILE, case={"goal": HOSTILE})
    rubric = {"constructor": HOSTILE}
    run = jk.evaluate([hostile], judge=make_judge(), rubric=rubric, out=tmp_path / "run")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    with jk.Review(run).serve(HOSTILE) as served:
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
