import random

import numpy as np
import pytest
from scipy.stats import bootstrap

from judgekit.stats import cohen_kappa, kappa_difference


def judged(labels, right, lots):
    return [label if lots.random() < right else 1 - label for label in labels]


def kappa(a, b):
    chance = a.mean(-1) * b.mean(-1) + (1 - a.mean(-1)) * (1 - b.mean(-1))
    return ((a == b).mean(-1) - chance) / (1 - chance)


LOTS = random.Random(0)
LABELS = [0, 1] * 50
WEAK, STRONG = judged(LABELS, 0.7, LOTS), judged(LABELS, 0.9, LOTS)


def test_matches_scipys_paired_bootstrap():
    expected = bootstrap(
        np.array([LABELS, WEAK, STRONG]),
        lambda labels, a, b, axis: kappa(labels, b) - kappa(labels, a),
        paired=True,
        method="percentile",
        random_state=0,
    ).confidence_interval
    found = kappa_difference(LABELS, WEAK, STRONG, 2, range(100))
    assert found == pytest.approx(tuple(expected), abs=0.03)


def test_pairing_shows_a_gain_that_two_intervals_hide():
    wrong = [n for n in range(100) if WEAK[n] != LABELS[n]][:7]
    better = [LABELS[n] if n in wrong else WEAK[n] for n in range(100)]
    before, after = (cohen_kappa(LABELS, each, 2, range(100)) for each in (WEAK, better))
    assert after.interval[0] < before.value
    assert kappa_difference(LABELS, WEAK, better, 2, range(100))[0] > 0


def test_copies_of_a_task_add_no_certainty():
    once = kappa_difference(LABELS, WEAK, STRONG, 2, range(100))
    copied = kappa_difference(LABELS * 4, WEAK * 4, STRONG * 4, 2, [*range(100)] * 4)
    assert copied == pytest.approx(once)


def test_equal_judges_rarely_show_a_gain():
    lots, labels = random.Random(1), [0, 1] * 10
    pairs = ([judged(labels, 0.75, lots) for _ in "ab"] for _ in range(200))
    assert sum(kappa_difference(labels, a, b, 2, range(20))[0] > 0 for a, b in pairs) <= 12


def test_no_interval_without_two_tasks():
    assert kappa_difference([], [], [], 2, []) is None
    assert kappa_difference([0, 1], [0, 0], [0, 1], 2, "aa") is None


def test_gain_on_the_only_failure_is_not_certain():
    labels = [1] + [0] * 19
    assert kappa_difference(labels, [0] * 20, [1, 1] + [0] * 18, 2, range(20))[0] <= 0


def test_judge_without_a_mistake_keeps_its_doubt():
    labels = [0, 1] * 10
    lowest, _ = cohen_kappa(labels, labels, 2, range(20)).interval
    assert kappa_difference(labels, [0] * 20, labels, 2, range(20)) == pytest.approx((lowest, 1))
    assert kappa_difference(labels, labels, [0] * 20, 2, range(20)) == pytest.approx((-1, -lowest))
