"""The page by keyboard and on small screens, in real Chromium."""

import re

import pytest
from builders import call, reply, trace, user
from item_runs import CHECKLIST, IDENTITY, RECEIPT, Scripted, item_run, said
from playwright.sync_api import expect
from review_page import press, wait_for

import judgekit as jk

pytestmark = pytest.mark.usefixtures("no_script_fails")

# The words that run over more than one line, unless they break after a separator.
BROKEN_WORDS = """() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
  while (texts.nextNode()) {
    for (const word of texts.currentNode.data.matchAll(/[A-Za-z]+/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""


@pytest.fixture
def long_run(tmp_path):
    tool = "update_reservation_passengers_and_baggage_allowance"
    steps = [user("Refund it."), call(tool), call("refund"), reply("The refund is on its way.")]
    steps += [call("get_order", "line\n" * 40, n=n) for n in range(40)]
    traces = [
        trace(*steps, id=key, task_id="t", instructions="Be kind.", final_state={"refunds": 1})
        for key in "ab"
    ]
    return jk.evaluate(
        traces,
        judge=Scripted(dict.fromkeys("ab", said(receipt=False, confidence=0.6))),
        cases={"t": {"checklist": CHECKLIST, "must_say": "refund"}},
        out=tmp_path / "run",
    )


@pytest.fixture
def review(page, long_run):
    review = jk.Review(long_run, "sample")
    with review.serve("ann") as served:
        page.goto(served.url)
        wait_for(page, review.ids[0])
        yield review


@pytest.mark.parametrize("keys", [("Enter", "p"), ("p", "Space"), ("Enter", "Space", "p")])
def test_enter_saves_after_a_card_was_opened_by_keyboard(page, review, keys):
    page.locator("#card-instructions summary").focus()
    press(page, *keys)
    expect(page.locator("#card-instructions")).to_have_js_property("open", len(keys) == 2)
    press(page, "Enter")
    wait_for(page, review.ids[1])
    assert review.decisions() == {review.ids[0]: True}


def test_cards_are_a_key_or_a_few_tabs_away_and_enter_opens_them(page, review):
    press(page, "p", "s")
    expect(page.locator("#card-state .text")).to_be_in_viewport()
    last = page.locator("#card-expected summary")
    for _ in range(8):
        if not last.evaluate("card => card === document.activeElement"):
            press(page, "Tab")
    press(page, "Enter")
    expect(page.locator("#card-expected .text")).to_be_visible()
    assert review.decisions() == {}


def test_draft_says_that_it_is_not_saved(page, review):
    press(page, "f", "ArrowRight")
    wait_for(page, review.ids[1])
    expect(page.locator("#notice")).to_be_hidden()
    expect(page.locator("option").first).to_contain_text("✎")
    press(page, "ArrowRight")
    expect(page.locator(".end .gaps")).to_contain_text("not saved")
    page.locator(".end .gaps button").click()
    wait_for(page, review.ids[0])
    expect(page.locator("#notice")).to_have_text("Not saved yet")
    press(page, "v")
    expect(page.locator("#notice")).to_have_text("Saved")
    expect(page.locator("option").first).to_contain_text("✓")


def test_errors_suggest_only_flags_that_apply(page, review, cli, tmp_path):
    (tmp_path / "sheet.csv").write_text("trace_id,passed,tool_use\na,pass,great\n")
    refused = cli("review", review.labels_path.parent, "--import", "sheet.csv", "--rater", "ann")
    assert re.findall("--[a-z-]+", refused.err) == ["--no-label"]
    review.labels_path.write_text("trace_id,rater,tool_use\na,bo,great\n")
    press(page, "p", "Enter")
    expect(page.locator("#error")).to_contain_text("Correct the cell")
    assert "--" not in page.locator("#error").inner_text()
    review.labels_path.unlink()


def test_no_word_breaks_at_320_pixels(page, review):
    page.set_viewport_size({"width": 320, "height": 568})
    press(page, "f", "v")
    expect(page.locator("#verdict table")).to_be_visible()
    page.locator(".unfold").click()
    assert page.evaluate(BROKEN_WORDS) == []
    assert page.evaluate("document.documentElement.scrollWidth") == 320


@pytest.mark.parametrize(("width", "height"), [(568, 320), (667, 375), (844, 390)])
def test_in_landscape_the_form_stands_beside_the_trace(page, review, width, height):
    page.set_viewport_size({"width": width, "height": height})
    press(page, "p")
    fields, main = (page.locator(part).bounding_box() for part in (".optional", "main"))
    assert fields["height"] > height / 2
    assert main["x"] + main["width"] <= fields["x"]
    for part in (".decision", ".save"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert page.evaluate(BROKEN_WORDS) == []


def test_items_are_labelled_and_settle_a_trace_with_an_unknown_one(page, tmp_path, sheets):
    review = jk.Review(item_run({"t": said(None, False)}, out=tmp_path / "run"))
    with review.serve("ann") as served:
        page.goto(served.url)
        wait_for(page, "t")
        expect(page.locator("#form [aria-pressed=true]")).to_have_count(0)
        press(page, "p", "u")
        expect(page.locator("#notice")).to_contain_text("a required item is not met")
        press(page, "o", "m")
        page.get_by_role("group", name=RECEIPT).get_by_role("button", name="Not met").click()
        expect(page.locator("#notice")).to_have_text("Not saved yet")
        press(page, "v")
        row = page.locator("#verdict tr", has_text=IDENTITY)
        expect(row.locator("td")).to_have_text(["Met", "Unknown"])
        page.reload()
        expect(page.locator(".item [aria-pressed=true]")).to_have_text(["Met", "Not met"])
    (saved,) = sheets.read(review.labels_path)
    assert saved["checklist: offers a receipt"] == "not met"
    assert review.decisions() == {"t": True}
