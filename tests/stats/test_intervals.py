import numpy as np
import pytest
from scipy import stats

from judgekit.stats import clustered_mean, clustered_rate


def test_independent_values_give_students_interval():
    values = [3, 4, 4, 5, 1, 2]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert clustered_mean([(value, 1) for value in values])[1] == pytest.approx(tuple(expected))


def test_all_passing_gives_wilsons_interval_over_the_tasks():
    expected = stats.binomtest(10, 10).proportion_ci(method="wilson")
    assert clustered_rate([(4, 4)] * 10)[1] == pytest.approx(tuple(expected))


@pytest.mark.parametrize(("a", "b"), [(0.5, 0.5), (4, 0.5), (20, 20)])
def test_rates_interval_holds_the_truth_when_trials_of_a_task_go_together(a, b):
    random = np.random.default_rng(0)
    held = 0
    for _ in range(600):
        low, high = clustered_rate([(k, 4) for k in random.binomial(4, random.beta(a, b, 30))])[1]
        held += low <= a / (a + b) <= high
    assert 0.93 <= held / 600 < 0.995
