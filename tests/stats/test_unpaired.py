import random

import pytest
from scipy.stats import fisher_exact, ttest_ind

from judgekit.stats import holm, mean_difference, rate_difference


def singles(passes, traces):
    return [(1.0, 1)] * passes + [(0.0, 1)] * (traces - passes)


@pytest.mark.parametrize(
    "counts",
    [(40, 50, 30, 50), (1960, 2000, 4, 5), (5, 5, 0, 5), (0, 900, 6, 900), (80, 100, 50, 100)],
)
def test_with_one_trial_a_task_it_is_fishers_exact_test(counts):
    a, n, b, m = counts
    found = rate_difference(singles(a, n), singles(b, m))
    table = [[b, m - b], [a, n - a]]
    assert found.p_lower == pytest.approx(fisher_exact(table, "less").pvalue, rel=0.02)
    assert found.p_higher == pytest.approx(fisher_exact(table, "greater").pvalue, rel=0.02)
    low, high = found.interval
    assert low <= b / m - a / n <= high
    assert (low > 0 or high < 0) == (found.p_value < 0.05)


def test_trials_that_repeat_their_task_add_no_evidence():
    once = rate_difference(singles(8, 10), singles(5, 10))
    repeated = rate_difference(*([(50 * x, 50) for x, _ in singles(k, 10)] for k in (8, 5)))
    assert repeated.p_lower == pytest.approx(once.p_lower)
    assert rate_difference(singles(400, 500), singles(250, 500)).p_lower < 1e-6


def test_one_huge_task_does_not_speak_for_its_group():
    assert rate_difference(singles(90, 100), [(0, 500), *singles(9, 10)]).p_lower > 0.05
    scores = [(4 + at % 2, 1) for at in range(100)]
    assert mean_difference(scores, [(500, 500), *scores[:10]]).p_value > 0.05


def test_groups_that_all_pass_claim_no_certainty():
    found = rate_difference(singles(10, 10), singles(10, 10))
    assert found.p_value == 1
    assert found.interval == pytest.approx((-0.3085, 0.3085), abs=1e-3)  # Clopper and Pearson


def test_means_of_like_groups_get_welchs_test():
    draw = random.Random(0)
    old, new = ([draw.gauss(mean, 1) for _ in range(200)] for mean in (3, 2.8))
    found = mean_difference([(x, 1) for x in old], [(x, 1) for x in new])
    welch = ttest_ind(new, old, equal_var=False)
    assert found.p_value == pytest.approx(welch.pvalue, rel=0.1)
    assert found.interval == pytest.approx(tuple(welch.confidence_interval()), abs=0.01)


def test_means_without_spread_prove_a_change_only_on_enough_tasks():
    assert mean_difference([(5, 1)] * 2, [(1, 1)] * 2).p_lower >= 1 / 6
    assert mean_difference([(5, 1)] * 9, [(1, 1)] * 9).p_lower < 0.001
    assert mean_difference([(5, 1)] * 9, [(9, 9)]).interval is None
    assert mean_difference([(0.1, 1)] * 9, [(0.3, 3)] * 7).p_value == 1


def test_holm_never_ranks_a_larger_p_value_lower():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([]) == []


def test_a_small_group_that_lacks_the_rare_hard_tasks_is_not_called_better():
    draw = random.Random(0)

    def group(tasks):
        rates = (draw.betavariate(0.9, 0.1) for _ in range(tasks))
        return [(sum(draw.random() < rate for _ in range(10)), 10) for rate in rates]

    assert sum(rate_difference(group(60), group(10)).p_higher <= 0.05 for _ in range(200)) <= 10
