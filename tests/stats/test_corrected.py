import random
from statistics import mean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from judgekit.stats import corrected_rate


def test_estimate_is_the_post_stratified_rate():
    judged = [True] * 70 + [False] * 30 + [True] * 730 + [False] * 170
    labels = [True] * 42 + [False] * 28 + [True] * 3 + [False] * 27 + [None] * 900
    assert corrected_rate(judged, labels, range(1000)).estimate == pytest.approx(
        0.8 * 42 / 70 + 0.2 * 3 / 30
    )


def test_useless_judge_leaves_the_labels_own_interval():
    rate = corrected_rate([True] * 1000, [True] * 40 + [False] * 60 + [None] * 900, range(1000))
    assert rate.estimate == 0.4
    wilson = binomtest(40, 100).proportion_ci(method="wilson")
    assert rate.interval == pytest.approx(tuple(wilson), abs=0.003)


def test_judge_that_is_right_on_few_labels_is_still_in_doubt():
    judged = [True, False] * 5000
    low, high = corrected_rate(judged, judged[:20] + [None] * 9980, range(10000)).interval
    assert low < 0.4 and high > 0.6


def test_labels_on_failures_alone_do_not_look_random():
    judged = [False] * 500 + [True] * 500
    assert not corrected_rate(judged, [False] * 50 + [None] * 950, range(1000)).looks_random
    assert corrected_rate(judged, [False, *[None] * 19] * 50, range(1000)).looks_random


@pytest.mark.parametrize("unit", [1, 5], ids=["traces", "whole tasks"])
def test_interval_holds_however_the_sample_was_drawn(unit):
    draw = random.Random(0)
    kinds = [(passed := draw.random() < 0.5, passed or draw.random() < 0.4) for _ in range(300)]
    truth, judged = zip(*(kind for kind in kinds for _ in range(5)), strict=True)
    tasks, held = [place // 5 for place in range(1500)], []
    for _ in range(300):
        chosen = set(draw.sample(range(1500 // unit), 150 // unit))
        labels = [label if n // unit in chosen else None for n, label in enumerate(truth)]
        low, high = corrected_rate(judged, labels, tasks).interval
        held.append(low <= sum(truth) / 1500 <= high)
    assert mean(map(int, held)) >= 0.93


@given(st.lists(st.tuples(st.booleans(), st.none() | st.booleans(), st.integers(0, 4)), min_size=1))
def test_rate_is_a_rate_or_unknown(rows):
    rate = corrected_rate(*zip(*rows, strict=True))
    if len({task for _, label, task in rows if label is not None}) < 2:
        assert rate is None
    else:
        assert 0 <= rate.interval[0] <= rate.estimate <= rate.interval[1] <= 1
