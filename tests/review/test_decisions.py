from judgekit.store import reviewed_decisions

IDS = ["007", "1", "tie", "changed", "empty"]


def test_most_raters_decide_and_a_tie_does_not(tmp_path):
    (tmp_path / "labels.csv").write_text(
        "trace_id,rater,passed,selection\n"
        "007,ann,pass,queue\n007,bo,fail,sample\n007,cy,fail,queue\n"
        "tie,ann,pass,queue\ntie,bo,fail,queue\n"
        "changed,ann,pass,queue\nchanged,Ann,fail,sample\n"
        "empty,ann,,sample\nof another run,ann,pass,sample\n"
    )
    assert reviewed_decisions(tmp_path, IDS) == {"007": False, "changed": True}


def test_a_run_without_labels_has_no_decisions(tmp_path):
    assert reviewed_decisions(tmp_path, IDS) == {}
    for text in ("trace_id,passed\n", "trace_id,outcome_passed\n1,yes\n"):
        (tmp_path / "labels.csv").write_text(text)
        assert reviewed_decisions(tmp_path, IDS) == {}
