import pytest

from judgekit import InputError, Result, Verdict, calibrate


def rows(words, field="passed", **more):
    cells = (word.strip("_") if isinstance(word, str) else word for word in words)
    return [{"trace_id": f"t{n}", field: cell, **more} for n, cell in enumerate(cells)]


def result(number, passed, **more):
    return Result(**{"trace_id": f"t{number}", "judge": "rules", "passed": passed, **more})


def test_worked_example():
    calibration = calibrate(
        rows("y" * 20 + "n" * 5 + "y" * 10 + "n" * 15), rows("y" * 25 + "n" * 25)
    )
    field = calibration.fields["passed"]
    assert (field.kappa, field.n, field.agreement) == (0.4, 50, 0.7)
    assert field.confusion == [[20, 5], [10, 15]]
    assert (field.failure_precision, field.failure_recall) == (15 / 20, 15 / 25)
    assert (calibration.acceptable, calibration.provisional) == (False, False)
    assert calibration.disputed == 15
    assert calibration.to_pandas().set_index("field").kappa["passed"] == 0.4


def test_kappa_at_the_mark_is_acceptable_but_provisional():
    judged, gold = rows("y" * 17 + "nnnyyy" + "n" * 17), rows("y" * 20 + "n" * 20)
    calibration = calibrate(judged, gold)
    assert calibration.acceptable and calibration.provisional
    assert not calibrate(judged, gold, mark=0.71).acceptable


def test_one_class_is_undefined_and_not_acceptable():
    field = calibrate(rows("yyyyy"), rows("yyyyy")).fields["passed"]
    assert (field.kappa, field.agreement, field.acceptable) == (None, 1, False)
    assert "one class" in field.reason


def test_what_cannot_be_compared_is_counted_and_never_read_as_a_failure():
    judged = [result(0, True), result(1, False), result(2, False, status="error"), result(3, None)]
    calibration = calibrate([*judged, result(9, True)], rows("ynyyy"))
    field = calibration.fields["passed"]
    assert (field.kappa, field.n, field.undecided) == (1, 2, 1)
    assert (calibration.unjudged, calibration.unmatched) == (["t2"], ["t4"])
    assert calibration.unlabelled == 1
    assert "(t2)" in calibration.explain() and "(t4)" in calibration.explain()


def test_rules_do_not_raise_the_models_kappa():
    ruled = {"judge": "model", "outcome_decided_by": "rules", "verdict": Verdict(goal_met=True)}
    judged = [result(n, n % 2 == 0, outcome_passed=n % 2 == 0, **ruled) for n in range(40)]
    calibration = calibrate(judged, rows("yn" * 20, "outcome_passed"))
    assert calibration.fields["outcome_passed"].kappa == 1
    assert calibration.judge_fields["outcome_passed"].kappa == 0
    assert not calibration.acceptable


def test_majority_is_the_label_and_raters_are_the_upper_limit():
    gold = rows("yynn", rater="ann") + rows("yyyn", rater="bo")
    field = calibrate(rows("yynn"), gold).fields["passed"]
    assert (field.n, field.ties, field.raters.kappa, field.raters.n) == (3, 1, 0.5, 4)
    field = calibrate(rows("yynn"), gold + rows("__y_", rater="cy")).fields["passed"]
    assert (field.kappa, field.ties) == (0.5, 0)


def test_dimension_is_weighted_and_other_columns_are_named():
    judged = [result(n, True, scores={"tool_use": s}) for n, s in enumerate([0.5, 0.2, 5])]
    calibration = calibrate(judged, rows([0, 1, 5], "Tool use", mood=3))
    assert calibration.fields["tool_use"].kappa == pytest.approx(1 - 6 / 84)
    assert calibration.ignored_columns == ["mood"]


def test_step_accuracy_is_over_the_traces_with_a_labelled_step():
    judged = rows([3, 5, 9, "none", "none"], "first_divergence")
    field = calibrate(judged, rows([3, 4, 4, 1, "none"], "first_divergence")).fields
    assert (field["first_divergence"].exact, field["first_divergence"].within_one) == (0.25, 0.5)


def test_most_severe_dispute_comes_first_with_the_judges_reasons():
    verdict = Verdict(summary="All is well.")
    judged = [result(n, True, judge="model", score=5, verdict=verdict) for n in range(3)]
    first, second = calibrate(judged, rows([4, 0, 5], "score")).disputes
    assert (first.trace_id, second.trace_id, first.judge_reasons) == ("t1", "t0", ["All is well."])


def test_only_a_random_sample_corrects_the_rate():
    judged = rows("yyyn" * 50)

    def rate(gold, **settings):
        return calibrate(judged, gold, **settings).fields["passed"].corrected_rate

    assert rate(rows("yynn" * 5)) is None
    assert rate(rows("yynn" * 5), random_sample=True).estimate == 0.5
    sampled = rows("yynn" * 5, selection="sample")
    assert rate(sampled + rows("n" * 90, selection="queue")) == rate(sampled) is not None
    assert rate(sampled + rows("y")) is None


def test_queue_labels_feed_nothing():
    calibration = calibrate(rows("ynyn"), rows("yn") + rows("__ny", selection="queue"))
    assert (calibration.fields["passed"].n, calibration.queue_labels) == (2, 2)
    with pytest.raises(InputError, match="review queue"):
        calibrate(rows("yn"), rows("yn", selection="queue"))


def test_sheet_of_complaints_gets_a_warning():
    calibration = calibrate(rows("n" * 50 + "y" * 150), rows("n" * 60), random_sample=True)
    assert "passes 17% of them and 75% of all" in calibration.warnings[0]


def test_lost_zeros_are_matched_only_where_one_trace_can_be_meant():
    judged = [{"trace_id": key, "passed": 1} for key in ("007", "08", "008")]
    calibration = calibrate(judged, [{"trace_id": key, "passed": 1} for key in (7, 8)])
    assert calibration.unmatched == ["8"]
    assert "7 as 007" in calibration.explain()


def test_raters_who_spell_an_id_differently_label_one_trace():
    judged = [{"trace_id": "007", "passed": 1}]
    votes = [("007", "ann", "y"), ("7", "bo", "n"), ("7.0", "cy", "n")]
    gold = [{"trace_id": key, "rater": rater, "passed": word} for key, rater, word in votes]
    assert calibrate(judged, gold).fields["passed"].confusion == [[0, 0], [1, 0]]
    by_one_rater = [row | {"rater": "ann"} for row in gold]
    assert calibrate(judged, by_one_rater).unmatched == ["7", "7.0"]


def test_results_outside_their_folder_are_still_results(tmp_path):
    ruled = {"judge": "model", "outcome_decided_by": "rules", "verdict": Verdict(goal_met=True)}
    judged = [result(n, n % 2 == 0, **ruled) for n in range(4)] + [result(4, False, status="error")]
    (tmp_path / "copy.jsonl").write_text("\n".join(each.model_dump_json() for each in judged))
    for source in (tmp_path / "copy.jsonl", [each.model_dump() for each in judged]):
        calibration = calibrate(source, rows("ynynn"))
        assert (calibration.unjudged, calibration.judge_fields["passed"].kappa) == (["t4"], 0)


def test_table_of_results_keeps_its_errors_and_dimensions():
    table = rows("ynn", status="ok", **{"scores.tone": 4})
    table[2]["status"] = "error"
    calibration = calibrate(table, rows("yny", tone=4))
    assert (calibration.unjudged, calibration.fields["tone"].n) == (["t2"], 2)
    assert calibrate(rows("yn", status="pending"), rows("yn")).unjudged == []


def test_trace_that_could_only_fail_is_in_no_pass_rate():
    decided = [result(n, n == 0, outcome_passed=n == 0) for n in range(2)]
    vetoed_with_no_outcome = result(2, False, process_passed=False)
    field = calibrate([*decided, vetoed_with_no_outcome], rows("ynn")).fields["passed"]
    assert (field.n, field.raw_rate) == (3, 0.5)


def test_one_task_gives_no_interval_and_says_why():
    calibration = calibrate(rows("yn", task_id="a"), rows("yn"), random_sample=True)
    field = calibration.fields["passed"]
    assert (field.interval, field.corrected_rate) == (None, None)
    assert "two tasks" in field.reason and "No corrected pass rate" in str(calibration)


@pytest.mark.parametrize(
    ("gold", "warning"),
    [
        (rows("yn", scor=3), '--column "scor=score"'),
        (rows([0.2, 0.9], "score"), "No score in the second table is above 1"),
    ],
)
def test_likely_mistake_gets_a_warning(gold, warning):
    (found,) = calibrate(rows("yn", score=3), gold).warnings
    assert warning in found


def test_column_of_mostly_unknown_words_is_not_dropped():
    with pytest.raises(InputError, match=r'row 2: polite is "\?"'):
        calibrate(rows("yny", "polite", passed=1), rows("y??", "polite", passed=1))


@pytest.mark.parametrize(
    ("gold", "settings", "message"),
    [
        ([{"trace_id": "x", "passed": 1}], {}, "no trace id is on both sides"),
        (rows("yn", "verdict"), {}, "no field is labelled on both sides"),
        (rows("yn"), {"columns": {"pased": "score"}}, 'Did you mean "passed"'),
        (rows("yn", ok=1), {"columns": {"ok": "scor"}}, 'to "scor".*Did you mean "score"'),
        (rows("yn"), {"columns": ["passed"]}, "maps your names"),
        (rows("yn"), {"fields": ["score"]}, '"score" is not a field'),
        (rows("yn"), {"mark": 70}, "from 0 to 1"),
        ([result(0, True)], {}, "use crosscheck"),
    ],
)
def test_mistake_is_named(gold, settings, message):
    with pytest.raises(InputError, match=message):
        calibrate(rows("yn"), gold, **settings)


@pytest.mark.parametrize("typed", ["'007", '="007"', "００７", "007\u200b"])
def test_id_is_found_as_a_spreadsheet_user_types_it(typed):
    judged = [{"trace_id": "007", "passed": "y"}]
    assert calibrate(judged, [{"trace_id": typed, "passed": "n"}]).disputes[0].trace_id == "007"
