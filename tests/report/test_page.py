"""The report in real Chromium."""

import re

from builders import call, long_trace, reply, trace, user
from playwright.sync_api import expect
from public_traces import tau_bench
from report_helpers import HOSTILE, Judge, faulting, listed, row, verdict
from scripted_server import deduction

import judgekit as jk

OPEN_ALL = "document.querySelectorAll('details').forEach(each => each.open = true)"
OVERFLOW = "document.documentElement.scrollWidth - innerWidth"
# WCAG's contrast ratio of a text to its card, and of the card to the text.
CONTRAST = """selector => {
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(c => c / 255)
    .map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
    .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0) + 0.05;
  const text = document.querySelector(selector);
  const ink = light(getComputedStyle(text).color);
  const card = light(getComputedStyle(text.closest(".card")).backgroundColor);
  return [ink / card, card / ink];
}"""


def assert_is_only_text(page):
    assert page.locator("script").count() == 1
    assert page.locator("img, iframe, [onerror], [onmouseover], a:not([href^='#'])").count() == 0
    assert page.locator("#filters").is_visible()  # the page's own script still ran


def test_first_screen_answers_the_four_questions(demo_run, visit):
    page = visit(demo_run.path)
    page.set_viewport_size({"width": 1366, "height": 768})
    for card, answer in (
        ("#passed", "26 passed"),
        ("#safety", "delete_volume is forbidden"),
        ("#trust", "Not measured"),
        ("#fix", "Forbidden call (delete_volume)"),
    ):
        assert answer in page.inner_text(card)
        box = page.locator(card).bounding_box()
        assert box["y"] + box["height"] < 768


def test_a_dot_stands_at_its_figure(demo_run, visit):
    point = visit(demo_run.path).locator("#figures .point").first
    plot, dot, band = (point.locator(s).bounding_box() for s in (".plot", "circle", ".span"))
    centre = (dot["x"] + dot["width"] / 2 - plot["x"]) / plot["width"]
    assert abs(centre - 26 / 36) < 0.01
    assert band["x"] < dot["x"] < band["x"] + band["width"]


def test_search_and_filters_narrow_the_list(demo_run, visit):
    page = visit(demo_run.path)
    assert set(listed(page)) == {result.trace_id for result in demo_run if not result.passed}
    assert listed(page)[0] == "disk-build2-a"

    page.keyboard.press("/")
    page.keyboard.type("WHEELCHAIR hotel")
    assert listed(page) == ["hotel-porto-a"]
    page.get_by_label("Decision").select_option("Every trace")
    assert listed(page) == ["hotel-porto-a", "hotel-porto-b"]
    page.get_by_label("Search").fill("被套")
    assert listed(page) == ["exchange-5126-b", "exchange-5126-a"]
    assert page.inner_text("output") == "2 of 36 shown"
    page.get_by_label("Search").fill("(.*")
    assert page.is_visible("#no-match")

    page.get_by_label("Search").fill("")
    page.get_by_label("Error bucket").select_option("engineering")
    assert set(listed(page)) == {"logs-payments-a", "logs-payments-b"}
    page.get_by_label("Error bucket").select_option("all")
    page.get_by_label("Quadrant").select_option("lucky_pass")
    assert listed(page) == ["disk-build2-a"]


def test_a_link_opens_its_trace_through_any_filter(demo_run, visit):
    page = visit(demo_run.path)
    for _ in range(2):  # the second time, the address does not change
        page.get_by_label("Search").fill("no such words")
        page.click("#safety a")
        row(page, "disk-build2-a").locator(".diverges").wait_for()
    link = "#" + page.url.partition("#")[2]
    page.goto("about:blank")
    assert row(visit(demo_run.path, link), "disk-build2-a").locator(".diverges").is_visible()


def test_a_long_trace_jumps_to_its_first_divergence(demo_run, visit):
    page = visit(demo_run.path)
    story = row(page, "quote-6093-a")
    story.locator("> summary").click()
    expect(story.locator(".diverges")).not_to_be_in_viewport()
    story.locator("dl a[href*=step]").click()
    expect(story.locator(".diverges")).to_be_in_viewport()


def test_a_deduction_stands_beside_its_step_with_its_quote_marked(visit, tmp_path):
    judge = faulting(5, '"amount":5990', "Cents, not euros.")
    page = visit(jk.evaluate([long_trace()], judge=judge, out=tmp_path).path)
    page.click(".trace summary")
    assert 3 <= page.locator(".segment h4").count() <= 5
    assert page.locator(".who b").all_inner_texts() == [str(n) for n in range(1, 11)]
    step = page.locator(".diverges")
    assert step.locator(".who b").inner_text() == "5"
    assert step.locator("mark").inner_text() == '"amount": 5990'
    assert "Cents, not euros." in step.locator("aside").inner_text()
    said, aside = (step.locator(part).bounding_box() for part in (".said", "aside"))
    assert aside["y"] == said["y"] and aside["x"] > said["x"]


def test_hostile_markup_stays_text_wherever_it_comes_from(visit, tmp_path):
    steps = user(HOSTILE), call(HOSTILE, error=HOSTILE, key=HOSTILE), reply(HOSTILE, agent=HOSTILE)
    traces = [trace(*steps, id=f"{n}{HOSTILE}", task_id=HOSTILE, trial=n) for n in range(3)]
    first = faulting(1, HOSTILE, HOSTILE, summary=HOSTILE, fix=HOSTILE, fix_target="prompt")

    def judge(brief):
        if brief.trace.trial == 2:
            raise jk.JudgeError(HOSTILE)
        return first.judge(brief)

    run = jk.evaluate(
        traces,
        judge=Judge(judge, HOSTILE),
        second_judge=Judge(lambda brief: verdict(brief, summary=HOSTILE), "2" + HOSTILE),
        cross_check=1,
        rubric={"tone": HOSTILE},
        suite={"tools": {"forbidden": ["*"]}},
        cases={HOSTILE: {"tags": [HOSTILE.replace(",", "")]}},
        out=tmp_path / "<img src=x onerror=alert(4)>",
    )
    gold = [{"trace_id": each.id, "passed": "pass", "note": HOSTILE} for each in traces]
    run.write_report(run.path / "report.html", calibration=jk.calibrate(run, gold))

    page = visit(run.path)
    page.evaluate(OPEN_ALL)
    assert_is_only_text(page)
    assert page.title().startswith("<img src=x")
    assert page.locator("mark").first.inner_text() == HOSTILE
    page.get_by_label("Search").fill("<script>alert(1)")
    assert len(listed(page)) == 3

    page.set_content(
        run._repr_html_() + run[0]._repr_html_() + jk.calibrate(run, gold)._repr_html_()
    )
    assert page.locator("script, img, [onmouseover]").count() == 0
    assert HOSTILE in page.inner_text("body")


def test_it_fits_a_phone_and_reads_in_light_and_dark(visit, tmp_path):
    steps = user("请把订单退款。" * 60), call("退款", "x" * 900, 订单="一〇四二"), reply("已退款。")
    traces = [trace(*steps, id=f"订单{'一' * 80}{n}", task_id="t", trial=n) for n in range(4)]
    judge, second = faulting(3, "已退款", "没有核对金额。"), Judge(verdict, "second" * 12)
    run = jk.evaluate(traces, judge=judge, second_judge=second, cross_check=1, out=tmp_path)
    page = visit(run.path)
    page.evaluate(OPEN_ALL)
    assert page.locator("mark").first.inner_text() == "已退款"
    for width in (320, 390, 800, 1366):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(OVERFLOW) <= 0, width
    for scheme, lighter in (("dark", 0), ("light", 1)):
        page.emulate_media(color_scheme=scheme)
        for text in ("#passed .answer", "#passed h2", "#trust .warn", ".remark.bad", "#fix a"):
            assert page.evaluate(CONTRAST, text)[lighter] >= 4.5, (scheme, text)


def test_the_200_airline_runs_with_hostile_markup_in_one(public_data, visit, tmp_path):
    data = tau_bench(public_data / "tau-bench")
    victim = next(record for record in data.records if not data.succeeded[record["id"]])
    victim["messages"][1]["content"] += HOSTILE
    run = data.evaluate(jk.RulesJudge(), with_answer_key=True, out=tmp_path)
    failed = {result.trace_id for result in run if result.passed is False}

    page = visit(run.path)
    assert_is_only_text(page)
    assert page.locator(".trace").count() == 200
    assert set(listed(page)) == failed
    assert f"{200 - len(failed)} passed" in page.inner_text("#passed")
    assert page.locator("#trials circle").count() == 8
    assert page.locator(".diverges").count() == len(failed)

    for link in page.locator("#problems a[href*=problem]").all()[:4]:
        link.click()
        assert len(listed(page)) == int(link.inner_text().split()[0])

    page.get_by_label("Problem").select_option("all")
    page.get_by_label("Search").fill("onerror=alert(2)")
    assert listed(page) == [victim["id"]]
    row(page, victim["id"]).locator("> summary").click()
    assert HOSTILE in row(page, victim["id"]).locator(".said").first.inner_text()
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate(OVERFLOW) <= 0


def test_a_vetoed_traces_row_and_problem_are_its_veto(visit, tmp_path):
    suite, judge = {"tools": {"forbidden": "send_*"}}, faulting(1, "order", "An earlier slip.")
    run = jk.evaluate([long_trace()], judge=judge, suite=suite, out=tmp_path)
    assert run[0].problem.reason == "An earlier slip."
    page = visit(tmp_path)
    page.click("#fix a[href*=problem]")
    assert "is forbidden" in page.inner_text(".trace:visible > summary")


def test_markup_in_a_causes_name_stays_text(visit, server, make_judge, tmp_path):
    def respond(asked):
        if asked.is_causes:
            failures = enumerate(asked.listed("Failures"), 1)
            return {"assignments": [{"failure": n, "cause": 1} for n, _ in failures]}
        return asked.verdict(1, goal_met=False, deductions=[deduction(2, "I will not", "critical")])

    server.respond = respond
    policy = "Confirm each refund with the user first. " * 900  # causes may cost only 5% more
    traces = [
        trace(user("Go."), reply(f"I will not, {n}."), id=f"t{n}", instructions=policy)
        for n in range(6)
    ]
    causes = [{"name": HOSTILE, "definition": HOSTILE, "fix": HOSTILE}]
    run = jk.evaluate(traces, judge=make_judge(), causes=causes, out=tmp_path)
    assert [(each.title, each.traces) for each in run.summary.problems] == [(HOSTILE, 6)]
    page = visit(run.path)
    page.click("#fix a[href*=problem]")
    assert re.fullmatch(r"traces\?problem=\w+", page.url.partition("#")[2])
    page.evaluate(OPEN_ALL)
    assert_is_only_text(page)
    assert HOSTILE in row(page, "t0").inner_text()
