"""Checklist items, confidence and root causes, against labels."""

import json

import pytest
from item_runs import IDENTITY, RECEIPT, item_run, said

import judgekit as jk

OF_IDENTITY, OF_RECEIPT = (f"checklist: {item}" for item in (IDENTITY, RECEIPT))
WORDS = {"y": "met", "n": "not met", "?": "unknown"}


@pytest.fixture(scope="module")
def run():
    met = {"y": True, "n": False, "?": None}
    return item_run(
        {
            f"t{n}": said(met[a], met[b])
            for n, (a, b) in enumerate(zip("yynn?", "yyyny", strict=True))
        }
    )


def table(header, row):
    answers = enumerate(zip("yynny", "yynn?", strict=True))
    return "\n".join([header, *(row(f"t{n}", WORDS[a], WORDS[b]) for n, (a, b) in answers)])


def cells(*cells):
    return ",".join(cells)


FILES = {
    "headings.csv": table(f"trace_id,{OF_IDENTITY},{OF_RECEIPT}", cells),
    "typed.csv": table(
        "Trace ID,verifies the customer’s  identity.,Checklist.Offers a receipt", cells
    ),
    "pairs.csv": table(
        "trace_id,item_1,item_1_met,item_2,item_2_met",
        lambda key, a, b: cells(key, RECEIPT, b, IDENTITY, a.upper().replace(" ", "_")),
    ),
    "by_item.jsonl": table(
        "", lambda key, a, b: json.dumps({"trace_id": key, "checklist": {IDENTITY: a, RECEIPT: b}})
    ),
    "as_results.jsonl": table(
        "",
        lambda key, a, b: json.dumps(
            {
                "trace_id": key,
                "checklist": [{"item": IDENTITY, "met": a == "met"}, {"item": RECEIPT, "met": b}],
            }
        ),
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_each_item_gets_its_own_kappa(run, tmp_path, name):
    (tmp_path / name).write_text(FILES[name], encoding="utf-8")
    calibration = jk.calibrate(run, tmp_path / name)
    figures = {name: (f.kappa, f.n, f.undecided) for name, f in calibration.fields.items()}
    assert figures == {OF_IDENTITY: (1, 4, 1), OF_RECEIPT: (0.5, 4, 0)}
    assert (calibration.acceptable, calibration.ignored_columns) == (False, [])
    assert calibration.disputes[0].differences == [
        "checklist: offers a receipt: met by the judge, not met by the labels"
    ]
    assert jk.calibrate(run, tmp_path / name, fields=[IDENTITY]).acceptable


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({OF_RECEIPT: "partly"}, 'neither "met" nor "not met"'),
        ({"item_1": "", "item_1_met": "met"}, "item_1 names no item"),
        ({OF_RECEIPT: "met", "item_1": RECEIPT, "item_1_met": "no"}, "answered in two ways"),
        ({OF_RECEIPT: "met", RECEIPT: "no"}, "two columns stand for"),
    ],
)
def test_ambiguous_answer_is_refused(run, row, message):
    with pytest.raises(jk.InputError, match=message):
        jk.calibrate(run, [{"trace_id": "t0", **row}])


def test_misspelt_item_is_named(run):
    gold = [{"trace_id": "t0", "passed": "pass", "checklist: Ofers a receipt": "met"}]
    assert "ofers a receipt" in " ".join(jk.calibrate(run, gold).warnings)


def test_unknown_item_is_no_pass_in_the_judges_own_view(run):
    gold = [{"trace_id": key, "passed": "pass"} for key in ("t0", "t4")]
    assert jk.calibrate(run, gold).judge_fields["passed"].undecided == 1


def test_items_with_few_labels_count_together_and_keep_their_own_kappa():
    judged, labels = "yyyyyynn", "yyyynnnn"
    ids = [f"{n % 4}/{n}" for n in range(8)]
    answers = {k: {"items": {f"Own {k[0]}": a == "y"}} for k, a in zip(ids, judged, strict=True)}
    run = item_run(answers, [], {k[0]: {"checklist": [f"Own {k[0]}"]} for k in ids})
    gold = [{"trace_id": k, f"Own {k[0]}": a} for k, a in zip(ids, labels, strict=True)]
    calibration = jk.calibrate(run, gold)
    assert {name: (f.kappa, f.n) for name, f in calibration.fields.items()} == {
        "checklist: other items": (0.5, 8)
    }
    assert [each.kappa for each in calibration.rare_items.values()] == [0, 0, 1, 1]


def test_two_judges_are_compared_on_each_item(run):
    other = item_run({f"t{n}": said(n < 2, n < 2) for n in range(5)})
    check = jk.crosscheck(run, other)
    assert (check.fields[OF_IDENTITY].kappa, check.fields[OF_IDENTITY].undecided) == (1, 1)
    assert check.fields[OF_RECEIPT].kappa == pytest.approx(2 / 7)
    assert (check.fields[OF_RECEIPT].harsher, check.disagreements) == ("b", ["t2", "t4"])
    gold = [{"trace_id": f"t{n}", RECEIPT: n < 2} for n in range(5)]
    change = jk.calibrate(run, gold, against=other).changes[OF_RECEIPT]
    assert change.difference == pytest.approx(2 / 7 - 1)


def curve(confidences, wrong):
    """Even traces are labelled as passes. The judge is wrong on those in `wrong`."""
    answers = {
        f"t{n}": {"goal_met": (n % 2 == 0) != (n in wrong), "confidence": confidence}
        for n, confidence in enumerate(confidences)
    }
    gold = [{"trace_id": f"t{n}", "outcome_passed": n % 2 == 0} for n in range(len(answers))]
    return jk.calibrate(item_run(answers, []), gold).confidence


def test_share_to_reach_the_mark_never_parts_equal_confidences():
    found = curve([0.6] * 2 + [0.7] * 6 + [0.9] * 12, wrong={0, 1, 2, 3, 18, 19})
    points = [(p.confidence, p.share, p.errors_sent, p.kappa) for p in found.points]
    assert points == [(None, 0, 0, 0.4), (0.6, 0.1, 2, 0.6), (0.7, 0.4, 4, 0.8), (0.9, 1, 6, 1)]
    assert (found.needed.share, found.safe, found.random_share) == (0.4, None, 0.5)
    assert found.needed.kept_agreement == pytest.approx(10 / 12)
    assert "--confidence 0.7" in found.headline()
    assert "chosen on these same labels" in " ".join(found.describe())


@pytest.mark.parametrize("confidences", [[0.9] * 10, [0.9] * 4 + [0.6] * 6])
def test_sending_everything_is_not_reaching_the_mark(confidences):
    found = curve(confidences, wrong={0, 1, 2, 3})
    assert found.needed is None
    assert found.headline().startswith("No cut in confidence reaches")


@pytest.mark.parametrize(("tasks", "share"), [(10, None), (100, 0)])
def test_share_is_safe_only_if_even_a_faultless_judge_would_be(tasks, share):
    # No error on ten tasks leaves an error rate of up to 26%, and so a kappa down to 0.48.
    passes = {f"{n % tasks}/{n}": n < 50 for n in range(100)}
    answers = {key: {"goal_met": passed, "confidence": 0.9} for key, passed in passes.items()}
    answers["0/0"] = {"goal_met": False, "confidence": 0.6}
    gold = [{"trace_id": key, "outcome_passed": passed} for key, passed in passes.items()]
    found = jk.calibrate(item_run(answers, []), gold).confidence
    assert found.points[0].interval[0] > 0.7
    assert (found.safe and found.safe.share) == share


def test_many_confidences_give_few_points_and_none_gives_no_curve():
    found = curve([0.5 + n / 100 for n in range(40)], wrong=set())
    assert [p.share for p in found.points] == [n / 20 for n in range(21)]
    assert found.needed.share == 0
    assert curve([None] * 4, wrong={0}) is None


def test_root_causes_are_scored_on_every_trace_with_a_labelled_step():
    causes = {"first": [2, 3], "third": [4, 3, 2], "fourth": [1, 3, 4, 2], "sound": [2]}
    answers = {key: {"goal_met": False, "causes": steps} for key, steps in causes.items()}
    run = item_run(answers | {"passed": {}}, [])
    gold = [{"trace_id": k, "first_divergence": "none" if k == "sound" else 2} for k in run.results]
    calibration = jk.calibrate(run, gold)
    found = calibration.root_causes
    assert (found.first_choice.estimate, found.top_three.estimate) == (0.25, 0.5)
    assert (found.top_three.n, found.without_candidates) == (4, 1)
    assert "top three 50%" in calibration.explain()
