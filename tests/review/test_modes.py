"""Which traces people see, and what each label may feed."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from builders import short_trace

import judgekit as jk

PASS, FAIL = {"passed": True}, {"passed": False}


def test_queue_holds_each_kind_of_doubt_least_certain_first(judged):
    # Opposite decisions, low confidence, scores a point apart, a quote not found.
    assert jk.Review(judged).ids == ["long-3", "long-2", "long-1", "long-4"]
    assert jk.Review(judged, size=1).ids == ["long-3"]


def test_rules_leave_in_doubt_only_what_they_cannot_decide(ruled, tmp_path, cli):
    assert "The queue is empty" in cli("review", ruled.path).out
    assert jk.Review(jk.evaluate([short_trace()], out=tmp_path / "open")).ids == ["short-0"]


def test_sample_is_shuffled_whatever_the_order_and_grows_at_its_end(tmp_path):
    traces = [short_trace(n) for n in range(120)]
    drawn = jk.Review(jk.evaluate(traces, out=tmp_path / "a"), "sample").ids
    reverse = jk.evaluate(traces[::-1], out=tmp_path / "b")
    assert len(set(drawn)) == 100
    assert drawn[:10] != [each.id for each in traces[:10]]
    assert jk.Review(reverse, "sample", size=110).ids[:100] == drawn


def test_only_the_sample_feeds_calibration(judged, ask):
    queue, sample = jk.Review(judged), jk.Review(judged, "sample", size=4)
    with queue.serve("bo") as served:
        for place in range(4):
            ask(served, f"label/{place}", {"passed": not judged[queue.ids[place]].passed})
    with pytest.raises(jk.InputError, match="biased sample"):
        jk.calibrate(judged, queue.labels_path)

    with sample.serve("ann") as served:
        for place, key in enumerate(sample.ids):
            ask(served, f"label/{place}", {"passed": judged[key].passed})
    calibration = jk.calibrate(judged, sample.labels_path)
    assert (calibration.labelled, calibration.queue_labels) == (4, 4)
    assert (calibration.disputed, calibration.random_sample) == (0, True)
    assert calibration.fields["passed"].corrected_rate


def test_a_skipped_trace_withholds_the_corrected_rate_until_it_is_labelled(ruled, ask):
    review = jk.Review(ruled, "sample")
    with review.serve("ann") as served:
        for place in (0, 2, 3):
            ask(served, f"label/{place}", PASS)
        assert review.skipped() == [review.ids[1]]
        assert jk.calibrate(ruled, review.labels_path).fields["passed"].corrected_rate is None
        ask(served, "label/1", FAIL)
    assert review.skipped() == []
    assert jk.calibrate(ruled, review.labels_path).fields["passed"].corrected_rate


def test_a_change_after_seeing_the_verdict_decides_but_does_not_raise_kappa(ruled, ask):
    review = jk.Review(ruled, "sample")
    key = review.ids[0]
    with review.serve("ann") as served:
        ask(served, "label/0", {"passed": not ruled[key].passed})
        ask(served, "verdict/0", {})
    with review.serve("Ann") as served:
        ask(served, "label/0", {"passed": ruled[key].passed})
    assert review.decisions() == {key: ruled[key].passed}
    assert [d.trace_id for d in jk.calibrate(ruled, review.labels_path).disputes] == [key]


def test_a_queue_label_counts_in_the_sample_only_once_confirmed(judged, ask):
    sample = jk.Review(judged, "sample")
    with jk.Review(judged).serve("ann") as served:
        ask(served, "label/0", PASS)
    assert "long-3" in sample.unlabelled("ann")
    with sample.serve("ann") as served:
        ask(served, f"label/{sample.ids.index('long-3')}", PASS)
    calibration = jk.calibrate(judged, sample.labels_path)
    assert (calibration.labelled, calibration.queue_labels) == (1, 0)


def test_final_decisions_stand_beside_the_judges_and_change_no_figure(judged, ask, cli):
    files = [judged.path / "results.jsonl", judged.path / "summary.json"]
    before = [file.read_bytes() for file in files]
    with jk.Review(judged).serve("ann") as served:
        ask(served, "label/0", PASS)
    rows = [line.split()[:3] for line in cli("show", judged.path).out.splitlines()]
    assert ["Trace", "Judge", "People"] in rows
    assert ["long-3", "failed", "passed"] in rows
    assert "by people: passed. The judge's: failed." in cli("show", judged.path, "long-3").out
    assert "People reviewed 1 trace" in (judged.path / "report.html").read_text("utf-8")
    assert [file.read_bytes() for file in files] == before


def test_raters_who_save_at_once_lose_nothing(ruled, ask, sheets):
    first, second = (jk.Review(ruled, "sample") for _ in range(2))
    with first.serve("ann") as ann, second.serve("bo") as bo, ThreadPoolExecutor(8) as pool:
        for place in range(8):
            pool.submit(ask, ann, f"label/{place}", PASS)
            pool.submit(ask, bo, f"label/{place}", FAIL)
        pool.shutdown()
    saved = sorted((row["rater"], row["passed"]) for row in sheets.read(first.labels_path))
    assert saved == [("ann", "pass")] * 8 + [("bo", "fail")] * 8


def test_labels_saved_again_by_a_spreadsheet_still_count(tmp_path, ask, sheets):
    run = jk.evaluate([short_trace(id="007"), short_trace(id="008")], out=tmp_path / "run")
    review = jk.Review(run)
    review.labels_path.write_text("Trace ID;Rater;Passed;Ticket;selection\n7;Ann;否;T-1;queue\n")
    assert (review.decisions(), review.unlabelled("ann")) == ({"007": False}, ["008"])
    with review.serve("ann") as served:
        ask(served, f"label/{review.ids.index('008')}", PASS)
    kept = sheets.read(review.labels_path)[0]
    assert (kept["trace_id"], kept["passed"], kept["ticket"]) == ("007", "fail", "T-1")


def test_a_mistake_in_the_labels_stops_a_review_but_not_show(ruled, cli):
    (ruled.path / "labels.csv").write_text("trace_id,passed\nlong-0,Unsure\n")
    shown, reviewed = cli("show", ruled.path), cli("review", ruled.path, "--mode", "sample")
    assert (shown.code, reviewed.code) == (0, 2)
    assert "long-7" in shown.out
    assert "line 2" in shown.err and "line 2" in reviewed.err


def test_bad_settings_get_a_hint(ruled):
    for make, message in [
        (lambda: jk.Review(jk.evaluate([short_trace()])), "out="),
        (lambda: jk.Review(ruled.path.parent), "not a run folder"),
        (lambda: jk.Review(ruled, "random"), "queue or sample"),
        (lambda: jk.Review(ruled, size=0), "from 1"),
        (lambda: jk.Review(ruled).serve("ann", port=70_000), "--port"),
    ]:
        with pytest.raises(jk.InputError, match=message):
            make()
