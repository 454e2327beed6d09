import random
from statistics import fmean

import pytest
from scipy import stats

from judgekit.stats import change_interval, detectable_change, paired_test, within_task_test


def once_each(changes):
    """Tasks with one trial a side, from each task's changes."""
    return [([[0] * len(row)], [row]) for row in changes]


def p_values(changes):
    return paired_test(once_each(changes), 0.05).p_values


@pytest.mark.parametrize(("up", "down", "within"), [(5, 0, 1e-12), (9, 3, 1e-12), (30, 18, 0.01)])
def test_flips_give_mcnemars_exact_test(up, down, within):
    expected = stats.binomtest(up, up + down, alternative="greater").pvalue
    changes = [[1]] * up + [[-1]] * down + [[0]] * 20
    assert p_values(changes) == pytest.approx([expected], abs=within)


def test_scores_give_scipys_permutation_test():
    changes = [0.5, 1.25, -0.75, 2, 0.25, -0.5, 1, 1.5]
    expected = stats.permutation_test(
        [changes], fmean, permutation_type="samples", alternative="greater"
    )
    assert p_values([[change] for change in changes]) == pytest.approx([expected.pvalue])


def test_independent_figures_are_corrected_for_but_copies_are_not():
    assert p_values([[1, 1, 0]] * 5) == pytest.approx([1 / 32, 1 / 32, 1])
    sidak = 1 - (31 / 32) ** 2
    assert p_values([[1, 0]] * 5 + [[0, 1]] * 5) == pytest.approx([sidak, sidak])


def test_unknown_value_is_no_change():
    tasks = [([[0]], [[1]])] * 3 + [([[None]], [[1]])] * 5
    assert paired_test(tasks, 0.05).p_values == [1 / 8]


def test_more_trials_on_one_side_do_not_cry_wolf():
    # One of each task's 11 trials is bad, and by chance it is mostly among the ten.
    tasks = [([[0]], [[1]] + [[0]] * 9)] * 8
    assert paired_test(tasks, 0.05).p_values == pytest.approx([(10 / 11) ** 8], abs=0.02)


def test_noise_in_ten_figures_seldom_raises_an_alarm():
    draw = random.Random(0)
    noise = ([[draw.gauss() for _ in range(10)] for _ in range(10)] for _ in range(400))
    assert 0.02 <= fmean(min(p_values(changes)) <= 0.05 for changes in noise) <= 0.08


def test_trials_of_one_task_give_fishers_exact_test():
    old, new = [[1]] * 3 + [[0]] * 9, [[1]] * 7 + [[0]] * 3
    expected = stats.fisher_exact([[7, 3], [3, 9]], alternative="greater").pvalue
    assert within_task_test([(old, new)]) == pytest.approx([expected], abs=0.01)


def test_trials_stay_within_their_task_and_copies_stay_together():
    tasks = [([[0]] * 2, [[1]] * 2), ([[10]] * 2, [[11]] * 2)]
    assert within_task_test(tasks) == pytest.approx([1 / 36], abs=0.01)
    assert within_task_test(tasks, [[2, 2], [2, 2]]) == pytest.approx([1 / 4], abs=0.02)


def test_interval_and_detectable_change_approach_the_textbooks():
    changes = [1] * 100 + [-1] * 200 + [0] * 700
    expected = stats.ttest_1samp(changes, 0).confidence_interval()
    assert change_interval(changes) == pytest.approx(tuple(expected), abs=0.001)
    by_the_book = (1.645 + 0.842) * stats.sem(changes)
    assert detectable_change(changes, 1.645) == pytest.approx(by_the_book, rel=0.01)
