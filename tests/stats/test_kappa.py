import random

import pytest
from sklearn.metrics import cohen_kappa_score

from judgekit.stats import cohen_kappa

# The textbook table: observed agreement 0.7, expected 0.5.
FIRST = [0] * 25 + [1] * 25
SECOND = [0] * 20 + [1] * 5 + [0] * 10 + [1] * 15


def width(kappa):
    return kappa.interval[1] - kappa.interval[0]


def test_worked_example():
    kappa = cohen_kappa(FIRST, SECOND, 2, range(50))
    assert (kappa.value, kappa.confusion) == (0.4, [[20, 5], [10, 15]])
    # Cohen's standard error is sqrt(0.7 * 0.3 / 50) / 0.5 = 0.13.
    assert kappa.interval == pytest.approx((0.146, 0.654), abs=0.03)


def test_unused_scores_keep_their_distance():
    # Squared differences: 2 / 3 observed, 84 / 9 expected.
    kappa = cohen_kappa([0, 1, 5], [1, 0, 5], 6, range(3), quadratic=True)
    assert kappa.value == pytest.approx(1 - 6 / 84)


def test_copies_within_a_task_do_not_narrow_the_interval():
    once = cohen_kappa(FIRST, SECOND, 2, range(50))
    assert cohen_kappa(FIRST * 4, SECOND * 4, 2, [*range(50)] * 4).interval == once.interval
    apart = cohen_kappa(FIRST * 4, SECOND * 4, 2, range(200))
    assert width(apart) == pytest.approx(width(once) / 2, rel=0.1)


def test_order_of_the_rows_does_not_move_the_interval():
    reverse = cohen_kappa(FIRST[::-1], SECOND[::-1], 2, range(50))
    assert reverse == cohen_kappa(FIRST, SECOND, 2, range(50))


def test_weighted_interval_is_that_of_a_plain_bootstrap():
    draw = random.Random(1)
    pairs = [(a := draw.randint(0, 5), min(5, a + draw.randint(0, 3))) for _ in range(150)]
    resamples = (zip(*draw.choices(pairs, k=150), strict=True) for _ in range(400))
    plain = sorted(cohen_kappa_score(*each, weights="quadratic") for each in resamples)
    kappa = cohen_kappa(*zip(*pairs, strict=True), 6, range(150), quadratic=True)
    assert kappa.interval == pytest.approx((plain[10], plain[-11]), abs=0.02)


def test_one_class_has_no_kappa_and_one_task_no_interval():
    assert cohen_kappa([1] * 5, [1] * 5, 2, range(5)) == (None, None, [[0, 0], [0, 5]])
    assert cohen_kappa(FIRST, SECOND, 2, ["task"] * 50).interval is None


def test_perfect_agreement_on_few_labels_is_not_certainty():
    # By the rule of three, up to 3 in 100 may differ, where chance gives 50.
    assert cohen_kappa(FIRST * 2, FIRST * 2, 2, range(100)).interval == pytest.approx(
        (0.94, 1), abs=0.002
    )
