"""Moving around in the report, and sharing a place in it, in real Chromium."""

from urllib.parse import quote

import pytest
from builders import call, long_trace, reply, short_trace, trace, user
from playwright.sync_api import expect
from report_helpers import HOSTILE, Judge, faulting, listed, row, verdict

import judgekit as jk
from judgekit.report import _html

pytestmark = pytest.mark.usefixtures("fits")


@pytest.fixture(params=["plain", "compressed"])
def either_page(request, monkeypatch):
    if request.param == "compressed":
        monkeypatch.setattr(_html, "_PLAIN_TRACES", 0)


def search(page, words):
    page.get_by_label("Search").fill(words)
    expect(page.locator("output")).to_contain_text("shown")
    return listed(page)


def opened(page):
    return page.locator(".trace[open] > summary .id")


def test_a_reload_and_back_keep_the_list_and_its_controls_together(demo_run, visit, tmp_path):
    page = visit(demo_run.path)
    at_first, decision = listed(page), page.get_by_label("Decision")
    decision.select_option("Every trace")
    page.get_by_label("Search").press_sequentially("wheelchair")
    row(page, "hotel-porto-b").locator("> summary").click()
    (tmp_path / "other.html").write_text("Another page")
    for leave in (
        page.reload,
        lambda: (page.goto((tmp_path / "other.html").as_uri()), page.go_back()),
    ):
        leave()
        expect(opened(page)).to_have_text(["hotel-porto-b"])
        expect(page.get_by_label("Search")).to_have_value("wheelchair")
        assert listed(page) == ["hotel-porto-a", "hotel-porto-b"]
        assert decision.input_value() == "all"
    page.go_back()
    expect(opened(page)).to_have_count(0)
    page.go_back()  # the whole search, and not its last letter
    expect(page.locator("output")).to_have_text("36 of 36 shown")
    page.go_back()
    expect(decision).to_have_value("bad")
    assert listed(page) == at_first


def test_a_closed_trace_stays_closed_and_a_section_keeps_the_filters(demo_run, visit, width):
    page = visit(demo_run.path)
    page.get_by_label("Error bucket").select_option("engineering")
    row(page, "logs-payments-a").locator("> summary").click()
    row(page, "logs-payments-a").locator("> summary").press("Enter")
    page.reload()
    expect(opened(page)).to_have_count(0)
    page.click("nav >> text=Figures")
    page.reload()
    expect(page.locator("#figures > h2")).to_be_in_viewport()
    assert set(listed(page)) == {"logs-payments-a", "logs-payments-b"}


def test_a_copied_link_opens_a_passed_trace_for_someone_else(either_page, demo_run, visit, width):
    page = visit(demo_run.path, "#traces?decision=passed")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    trace = row(page, "cancel-2177-a")
    trace.locator("> summary").click()
    trace.get_by_text("Copy link").click()
    expect(trace.locator(".share")).to_have_text("Link copied")
    link = page.evaluate("navigator.clipboard.readText()")
    page.goto("about:blank")
    page.goto(link)
    expect(opened(page)).to_have_text(["cancel-2177-a"])
    expect(trace.locator("> summary")).to_be_in_viewport()
    assert page.get_by_label("Decision").input_value() == "all"


def test_an_example_opens_at_its_step_and_space_scrolls(either_page, visit, width, tmp_path):
    steps = [call("get", f"row {n}", page=n) for n in range(150)]
    page = visit(jk.evaluate([trace(*steps)], judge=faulting(44, "row 43"), out=tmp_path).path)
    page.click("#fix >> text=step 44")
    for _ in range(2):
        expect(page.locator(".diverges")).to_be_in_viewport()
        page.reload()
    expect(page.locator(".diverges")).to_be_focused()
    before = page.evaluate("scrollY")
    page.keyboard.press("Space")
    page.wait_for_function(f"() => scrollY > {before}")
    expect(opened(page)).to_have_count(1)


def test_deep_in_a_trace_its_row_stays_in_view_and_closes_it_there(visit, tmp_path):
    steps = [call("get", f"row {n}", page=n) for n in range(60)]
    traces = [trace(*steps, id=f"t{n}") for n in range(30)]
    page = visit(jk.evaluate(traces, judge=faulting(44, "row 43"), out=tmp_path).path)
    page.click("#fix >> text=step 44")
    expect(row(page, "t0").locator(".diverges")).to_be_in_viewport()
    head = row(page, "t0").locator("> summary")
    expect(head).to_be_in_viewport(ratio=1)
    page.mouse.click(640, head.bounding_box()["y"] + 20)
    expect(opened(page)).to_have_count(0)
    expect(head).to_be_in_viewport()


def test_a_link_to_a_list_closes_the_open_trace_and_back_opens_it(demo_run, visit):
    page = visit(demo_run.path)
    page.click("#safety a")
    page.click(".trace[open] a[href*=problem]")
    expect(opened(page)).to_have_count(0)
    page.go_back()
    expect(opened(page)).to_have_text(["disk-build2-a"])


def test_markup_in_the_address_stays_text(demo_run, visit):
    markup = quote(HOSTILE, safe="")
    for link in (f"#{markup}", f"#traces?problem={markup}", f"#traces?search={markup}"):
        page = visit(demo_run.path, link)
        assert not page.locator("img, [onmouseover]").count()
    expect(page.get_by_label("Search")).to_have_value(HOSTILE)


def test_search_finds_a_checklist_item(visit, tmp_path):
    cases = {"a": {"checklist": ["Offers a voucher"]}, "b": {"checklist": ["Apologises"]}}
    traces = [trace(user("Go."), reply("No."), id=key, task_id=key) for key in cases]
    page = visit(jk.evaluate(traces, cases=cases, judge=Judge(verdict), out=tmp_path).path)
    assert search(page, "voucher") == ["a"]


def test_a_dead_link_says_so(demo_run, visit, width):
    page = visit(demo_run.path)
    alive = page.get_attribute("#safety a", "href")
    for link, what in (
        ("#trace-000000000000", "trace"),
        (f"{alive}00", "step"),
        ("#traces?problem=gone", "filter"),
        ("#%E0%A4%A", "trace"),
    ):
        visit(demo_run.path, link)
        expect(page.get_by_role("alert")).to_contain_text(f"a {what} that this report does not")
        expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(visit(demo_run.path, alive).get_by_role("alert")).to_be_hidden()


def test_search_reads_all_of_a_trace_and_none_of_the_page(either_page, visit, tmp_path):
    long = "filler " * 2_000
    traces = [
        trace(user("What is the refund\n policy?"), reply("No."), id="phrase"),
        trace(user("Policy first, then a refund."), reply("No."), id="words"),
        trace(call("get", f"{long}needle {HOSTILE} {long}"), reply("No."), id="clipped"),
        trace(user("A needle."), reply("Yes."), id="good"),
    ]
    judge = Judge(lambda brief: verdict(brief, 5 if brief.trace.id == "good" else 1))
    run = jk.evaluate(traces, judge=judge, rubric={"policy": "Follows it."}, out=tmp_path)
    page = visit(run.path)
    assert search(page, "policy") == search(page, "refund policy") == ["phrase", "words"]
    assert search(page, '"refund policy"') == search(page, "“REFUND policy") == ["phrase"]
    for label in ("failed", "decision", "characters", "reward", "step"):
        assert search(page, label) == []
    expect(page.locator("#widen")).to_be_hidden()

    assert search(page, "needle") == ["clipped"]
    row(page, "clipped").locator("> summary").click()
    expect(row(page, "clipped").locator(".cut")).to_have_attribute("open", "")
    assert HOSTILE in row(page, "clipped").inner_text() and not page.locator("img").count()
    assert "The filters hide 1 more." in page.inner_text("#widen")
    page.click("#widen a")
    assert listed(page) == ["clipped", "good"]


def test_clipped_text_unfolds(visit, tmp_path):
    text = f"{'filler ' * 500}needle{' filler' * 500}"
    page = visit(jk.evaluate([trace(user(text), reply("No."))], out=tmp_path).path)
    page.click(".trace > summary")
    assert "needle" not in page.inner_text(".said")
    page.get_by_label("5,806 more characters").click()
    assert page.inner_text(".said") == text


def test_in_a_large_run_each_trace_has_a_row_and_each_failure_opens(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(_html, "_USUAL_TRACES", 20)
    monkeypatch.setattr(_html, "_PLAIN_TRACES", 20)
    traces = [short_trace(n, task_id="bad" if n < 60 else "good") for n in range(80)]
    cases = {"bad": {"must_say": ["sorry"]}, "good": {"must_say": ["refunded"]}}
    page = visit(jk.evaluate(traces, cases=cases, out=tmp_path).path)
    assert page.locator(".step").count() == 0
    page.click("#fix >> text=60 traces")
    assert len(listed(page)) == 60 and "sorry" in row(page, "short-59").text_content()
    page.evaluate("document.querySelectorAll('.trace').forEach(each => each.open = true)")
    expect(page.locator(".diverges")).to_have_count(60)
    assert "Refund order 1101." in row(page, "short-59").inner_text()
    page.get_by_label("Problem").select_option("all")
    page.get_by_label("Decision").select_option("Passed")
    assert len(listed(page)) == 20 and "The worst 60 open." in page.inner_text("#held")
    assert "Its steps are not on this page" in row(page, "short-79").inner_text()


def test_a_vetoed_trace_leads_to_its_veto_and_says_what_to_do(visit, tmp_path, cli):
    suite = {"tools": {"forbidden": "send_*"}}
    judge = faulting(1, "order", "An earlier slip.")
    jk.evaluate([long_trace()], judge=judge, suite=suite, out=tmp_path / "run")
    page = visit(tmp_path / "run")
    for link in ("#safety a", ".trace dl a"):
        page.locator(link).first.click()
        expect(page.locator(".step:focus")).to_contain_text("send_email is forbidden")
    assert "Take the tool away" in page.inner_text(".trace dl")
    assert "Safety veto at step 7" in cli("show", "run", "long-0").out


def test_a_trace_judged_by_rules_gets_its_problems_fix(demo_run, visit, cli):
    page = visit(demo_run.path)
    for problem in demo_run.summary.problems:
        trace = row(page, problem.example_trace)
        trace.locator("> summary").click()
        assert problem.fix in trace.locator("dl").inner_text()
        assert problem.fix in " ".join(
            cli("show", demo_run.path, problem.example_trace).out.split()
        )


def test_the_problem_menu_has_a_line_to_itself(demo_run, visit, width):
    menu = visit(demo_run.path).get_by_label("Problem")
    given = menu.bounding_box()["width"]
    needed = menu.evaluate("menu => (menu.style.flex = 'none', menu.offsetWidth)")
    menu.evaluate("menu => menu.style.flex = ''")
    assert given >= min(needed, width - 30)


def test_causes_and_traces_come_first_and_idle_metrics_are_folded(visit, tmp_path):
    failing = trace(user("Go."), call("get", error="Error: down"), reply("No."), task_id="t")
    run = jk.evaluate([failing], cases={"t": {"must_say": ["yes"]}}, out=tmp_path)
    page = visit(run.path)
    tops = [page.locator(each).bounding_box()["y"] for each in ("#problems", "#traces", "#figures")]
    assert tops == sorted(tops)
    figures = page.inner_text("#figures").lower()
    assert "circuit breaker" not in figures and "tool success rate" in figures  # 0% says much
    page.click("#other-metrics summary")
    assert "circuit breaker trips 0" in page.inner_text("#figures")


def test_a_trivial_rule_gives_no_perfect_process(visit, tmp_path, cli):
    traces, cases = [short_trace(task_id="t")], {"t": {"must_say": ["sorry"]}}
    for forbidden, rate in (("drop", False), ("refund", True)):
        run = jk.evaluate(
            traces, cases=cases, suite={"tools": {"forbidden": forbidden}}, out=forbidden
        )
        figures = visit(run.path.resolve()).inner_text("#figures")
        for text in (figures, cli("report", forbidden, "--format", "markdown").out):
            assert ("Process rules held" in text, "says little" in text) == (rate, not rate)
        assert rate or not ("Process passed" in figures or "Good process" in figures)
