"""Checklist items in the gate."""

import json
import random
from itertools import pairwise

import pytest
from item_runs import RECEIPT, item_run, said

import judgekit as jk
from judgekit.analysis._changes import metric_changes, thresholds_for
from judgekit.analysis._item_changes import with_items
from judgekit.schema import BaselineTask

METRIC = f"checklist: {RECEIPT}"
MET = {"y": True, "n": False, "?": None}


def receipts(letters, trials=1):
    """A letter for each task."""
    return item_run(
        {f"{n}/{t}": said(receipt=MET[c]) for n, c in enumerate(letters) for t in range(trials)}
    )


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("y" * 12, "y" * 12, "ok"),
        ("y" * 12, "n" * 8 + "y" * 4, "regression"),
        ("n" * 8 + "y" * 4, "y" * 12, "ok"),
        ("y" * 12, "n" + "y" * 11, "alert"),
        ("y" * 12, "?" * 12, "inconclusive"),
        ("y" * 12, "?" + "y" * 11, "alert"),
        ("?" * 6 + "y" * 6, "?" * 6 + "y" * 6, "ok"),
        ("?" * 8 + "y" * 4, "n" * 8 + "y" * 4, "regression"),
        ("y" * 3, "n" * 3, "inconclusive"),
        ("yy" + "n" * 10, "y" + "n" * 11, "alert"),
    ],
)
def test_optional_item_is_gated_from_a_baseline_file(tmp_path, old, new, verdict):
    jk.save_baseline(receipts(old), tmp_path / "baseline.json")
    comparison = jk.compare(tmp_path / "baseline.json", receipts(new))
    assert comparison.verdict == verdict
    assert comparison.metrics["pass_rate"].change == 0
    assert (RECEIPT in " ".join(comparison.reasons)) == (verdict != "ok")


@pytest.mark.parametrize(("met", "verdict"), [(False, "alert"), (True, "ok")])
def test_item_that_goes_from_unknown_to_not_met_is_seen(met, verdict):
    old, new = (
        item_run(
            {f"{n}": said(receipt=n < 6 or answer) for n in range(12)},
            [{"item": RECEIPT, "required": False}],
        )
        for answer in (None, met)
    )
    assert jk.compare(old, new).verdict == verdict


def test_item_has_its_rates_and_takes_a_threshold():
    old, new = receipts("y" * 12), receipts("n" * 6 + "y" * 6)
    metrics = jk.compare(old, new).metrics
    assert (metrics[METRIC].new, metrics["checklist"].new) == (0.5, 0.75)
    assert jk.compare(old, new, thresholds={"checklist": "60%"}).verdict == "ok"
    assert jk.compare(old, new, thresholds={"checklist": 0.6, RECEIPT: 0}).verdict == "regression"


def test_items_that_each_task_has_for_itself_are_tested_together_and_named():
    def run(failing):
        answers = {f"{n}": {"items": {f"Own {n}": n >= failing}} for n in range(12)}
        cases = {
            f"{n}": {"checklist": [{"item": f"Own {n}", "required": False}]} for n in range(12)
        }
        return item_run(answers, [], cases)

    comparison = jk.compare(run(0), run(7))
    assert comparison.verdict == "regression"
    assert [name for name in comparison.metrics if "checklist" in name] == ["checklist"]
    assert '"Own 0" (met 1 of 1, now 0 of 1)' in str(comparison.notes[-1])


def test_baseline_without_items_opens_and_says_that_they_are_not_compared(tmp_path):
    path = tmp_path / "baseline.json"
    jk.save_baseline(receipts("yyy"), path)
    stored = json.loads(path.read_text())
    for task in stored["tasks"].values():
        del task["checklist"]
    path.write_text(json.dumps(stored))
    assert "only one run has" in str(jk.compare(path, receipts("nnn")).notes[-1])


def test_many_items_bring_no_more_false_alarms():
    draw = random.Random(0)

    def task():
        chances = {f"Item {n}": [n + 1, 21 - n, 1] for n in range(20)}
        answers = {item: draw.choices("yn?", weights)[0] for item, weights in chances.items()}
        return BaselineTask(trials=1, checklist=answers)

    def fails():
        pairs, names = with_items({str(n): (task(), task()) for n in range(30)})
        changes = metric_changes(pairs, thresholds_for(names, {}), 0.05).values()
        return any(each.verdict in ("regression", "inconclusive") for each in changes)

    assert sum(fails() for _ in range(40)) <= 5  # 20 separate tests would fail about 20


def noisy_run(draw, broken=()):
    """Eight items, each met four times in five. The first is not met on the tasks in `broken`."""
    items = [f"Item {n}" for n in range(8)]
    answers = {
        str(task): {"items": {it: draw.choices([True, False, None], [16, 3, 1])[0] for it in items}}
        for task in range(30)
    }
    for task in broken:
        answers[str(task)]["items"][items[0]] = False
    return item_run(answers, [{"item": item, "required": False} for item in items])


def test_noise_seldom_brings_an_alert_for_one_of_many_items():
    draw = random.Random(0)
    runs = [noisy_run(draw) for _ in range(11)]
    comparisons = [jk.compare(old, new) for old, new in pairwise(runs)]
    assert sum("Item" in " ".join(each.reasons) for each in comparisons) <= 4
    assert all("among so many items" in str(each.notes) for each in comparisons)
    assert "Item 0 fell" in " ".join(jk.compare(runs[0], noisy_run(draw, range(20))).reasons)


def test_one_fall_among_many_items_is_an_alert_where_nothing_else_moves():
    def run(fallen):
        items = [f"Item {n}" for n in range(8)]
        answers = {f"{n}": {"items": dict.fromkeys(items, True)} for n in range(30)}
        answers["0"]["items"]["Item 0"] = not fallen
        return item_run(answers, [{"item": item, "required": False} for item in items])

    assert [jk.compare(run(False), run(it)).verdict for it in (True, False)] == ["alert", "ok"]
