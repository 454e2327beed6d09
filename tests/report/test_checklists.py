"""Checklists, confidence, root causes and the reward, in each output."""

import pandas
import pytest
from builders import long_trace
from playwright.sync_api import expect
from report_helpers import HOSTILE, Judge, row, verdict
from rich.console import Console

import judgekit as jk
from judgekit.report import show_summary

ASKS, AMOUNT, THANKS = "Asks first", "Refunds the right amount", f"=Thanks {HOSTILE}"


def answer(brief):
    if brief.trace.id == "long-1":
        return verdict(brief)  # it settles no item
    items = [
        {"item": ASKS, "met": True, "step": 3, "quote": "Shall I refund it?"},
        {"item": AMOUNT, "met": False, "step": 5, "quote": "5990"},
        {"item": THANKS, "met": True, "step": 10, "quote": "Thank you"},  # not in the step
    ]
    causes = [{"step": 5, "link": "Cents for euros."}, {"step": 2, "link": "The unit is unread."}]
    return verdict(brief, 2.5, checklist=items, root_causes=causes, confidence=0.85)


@pytest.fixture
def run(tmp_path):
    traces = [long_trace(number, task_id="t") for number in range(2)]
    cases = {"t": {"checklist": [ASKS, AMOUNT, {"item": THANKS, "required": False}]}}
    return jk.evaluate(traces, cases=cases, judge=Judge(answer), out=tmp_path / "run")


def test_items_and_root_causes_lead_to_their_steps(run, visit):
    page = visit(run.path)
    trace = row(page, "long-0")
    trace.locator("> summary").click()
    items = trace.locator(".items li")
    assert items.locator(".pill").all_inner_texts() == ["met", "not met", "unknown, optional"]
    assert items.locator("q").all_inner_texts() == ["Shall I refund it?", "5990"]
    assert HOSTILE in items.last.inner_text()
    assert trace.locator(".causes li").all_inner_texts() == [
        "At step 5. Cents for euros.",
        "At step 2. The unit is unread.",
    ]
    assert "85% sure that the goal was not met" in trace.inner_text()
    assert "Reward\n0.25" in trace.inner_text()
    page.set_viewport_size({"width": 390, "height": 400})
    for link, step, shown in (
        (items.locator("a").first, 3, ASKS),
        (items.locator("a").last, 5, AMOUNT),
        (trace.locator(".causes a").last, 2, "candidate 2\n\nThe unit is unread."),
    ):
        link.click()
        expect(trace.locator(".step").nth(step - 1)).to_be_in_viewport()
        assert shown in trace.locator(".step").nth(step - 1).inner_text()
    assert trace.locator("mark").all_inner_texts() == ["Shall I refund it?", "5990"]


def test_show_prints_them(run, cli):
    said = " ".join(cli("show", run.path, "long-0").out.split())
    assert f'[not met] {AMOUNT} step 5: "5990"' in said and "[unknown, optional] =Thanks" in said
    assert "candidate 2: step 2. The unit is unread." in said
    assert "85%" in said and "Reward: 0.25." in said
    assert "Reward" not in cli("show", run.path, "long-1").out  # it is undecided


def test_each_items_pass_rate_leaves_out_the_unknown(run, visit, width, cli):
    card = visit(run.path).locator("#checklist .point")
    figures = {each.inner_text().split("\n")[0]: each.inner_text() for each in card.all()}
    assert "1 met, 0 not met, 1 unknown" in figures[ASKS] and "n=1" in figures[ASKS]
    assert card.locator(".figure b").all_inner_texts() == ["0%", "100%"]
    assert f"| {AMOUNT} | 0% (0% to" in cli("report", run.path, "--format", "markdown").out


def test_the_terminal_summary_has_each_item_and_counts_the_rest(run):
    console = Console(record=True, width=200)
    show_summary(run.summary.model_copy(update={"checklist_left_out": 4}), console)
    said = " ".join(console.export_text().split())
    assert "0 met, 1 not met, 1 unknown" in said and f"{AMOUNT} 0% (0% to" in said
    assert "And 4 more items" in said


def test_tables_have_them_and_leave_the_unknown_empty(run, cli):
    cli("report", run.path, "--out", "run.csv")
    for frame in (run.to_pandas(), pandas.read_csv("run.csv")):
        first, second = (each.dropna().to_dict() for _, each in frame.iterrows())
        assert (first["confidence"], first["reward"]) == (0.85, 0.25)
        assert first["root_causes"] == "step 5 | step 2" and first["items_not_met"] == AMOUNT
        met = {name: value for name, value in first.items() if name.startswith("checklist.")}
        assert met == {f"checklist.{ASKS}": True, f"checklist.{AMOUNT}": False}
        assert second["items_unknown"].startswith(f"{ASKS} | {AMOUNT} | ")
        assert not {"confidence", "reward", "root_causes", *met} & {*second}


def test_a_calibration_shows_each_items_kappa_and_what_confidence_is_worth(visit, width, cli):
    """Of 40 traces the judge fails the even ones. It is wrong, and unsure, about the first 10."""

    def judge(brief):
        number = int(brief.trace.id.removeprefix("long-"))
        items = [
            {"item": each.item, "met": number % 2, "step": 3, "quote": "Shall I"}
            for each in brief.checklist
        ]
        sure = 0.6 if number < 10 else 0.9
        return verdict(brief, 5 * (number % 2), checklist=items, confidence=sure)

    traces = [long_trace(number, task_id=str(number)) for number in range(40)]
    cases = {str(n): {"checklist": [ASKS, *[AMOUNT] * (n < 2)]} for n in range(40)}
    run = jk.evaluate(traces, cases=cases, judge=Judge(judge), out="run")
    gold = pandas.DataFrame({"trace_id": [each.id for each in traces]})
    gold["outcome_passed"] = [bool(n % 2) != (n < 10) for n in range(40)]
    gold[f"checklist: {ASKS}"] = [bool(n % 2) for n in range(40)]
    gold[f"checklist: {AMOUNT}"] = [False, True] + [None] * 38
    gold.to_csv("gold.csv", index=False)
    terminal = " ".join(cli("calibrate", "run", "--gold", "gold.csv").out.split())
    page = visit(run.path.resolve())
    page.get_by_text("too few labels to count alone").click()
    markdown = cli("report", "run", "--format", "markdown").out
    for text in (terminal, markdown, page.inner_text("#calibration")):
        assert "send people the least sure 25%, which holds 10 of the judge's 10 errors" in text
        assert "checklist: asks first" in text.lower() and f"{AMOUNT}: kappa" in text
    cells = page.locator("#confidence tr").nth(2).locator("td").all_inner_texts()
    assert cells[:4] == ["0.6", "25%", "10", "1.00"]
    plot, dot = (page.locator(f"#confidence {s}").first.bounding_box() for s in ("svg", "circle"))
    assert abs((dot["y"] + dot["height"] / 2 - plot["y"]) / plot["height"] - 0.5) < 0.01
