import tracemalloc

import pytest
from item_runs import IDENTITY, RECEIPT, item_run, said

from judgekit.analysis import _checklist
from judgekit.schema import ItemResult, Rubric


def test_unknown_is_counted_apart_and_never_as_met():
    answers = {"a": said(True, None), "b": said(False, None), "c": said(None, None)}
    identity, receipt = item_run(answers).summary.checklist
    assert (identity.item, identity.met, identity.not_met, identity.unknown) == (IDENTITY, 1, 1, 1)
    assert (identity.pass_rate.estimate, identity.pass_rate.n) == (0.5, 2)
    assert (receipt.item, receipt.required, receipt.unknown) == (RECEIPT, False, 3)
    assert receipt.pass_rate is None


def test_trials_of_one_task_do_not_narrow_an_items_interval():
    once, often = (
        item_run({f"{n}/{t}": said() for n in range(10) for t in range(trials)}).summary.checklist
        for trials in (1, 4)
    )
    assert once[0].pass_rate.interval == pytest.approx((0.7225, 1), abs=1e-4)  # Wilson, 10 of 10
    assert often[0].pass_rate.interval == once[0].pass_rate.interval


def test_past_the_limit_the_rubrics_items_and_the_worst_are_kept(monkeypatch):
    monkeypatch.setattr(_checklist, "MOST_ITEMS", 3)
    own = {"a": True, "b": None, "c": True, "d": False}
    summary = item_run(
        {task: {"items": {IDENTITY: True, f"Own {task}": met}} for task, met in own.items()},
        [IDENTITY],
        {task: {"checklist": [f"Own {task}"]} for task in own},
    ).summary
    assert [each.item for each in summary.checklist] == [IDENTITY, "Own d", "Own b"]
    assert summary.checklist_left_out == 2


def test_items_of_their_own_for_each_task_are_not_held_in_memory():
    totals = _checklist.ChecklistTotals(Rubric(dimensions={"policy": "Follows it"}))
    tracemalloc.start()
    for n in range(5_000):
        totals.add(str(n), [ItemResult(item=f"{n} {'word ' * 40}", met=True)])
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 200_000  # the texts alone take a million bytes
    assert totals.left_out() == 4_000
