"""The studies give the values that are known for the public data."""

import human_agreement
import pytest
import recorded_judges as study
from recorded_judges import BEST, SECOND, SMALL


@pytest.fixture(scope="module")
def bench(public_data):
    return study.load(public_data / "AgentProcessBench")


@pytest.mark.parametrize(
    ("name", "n", "kappa"),
    [
        (BEST, 997, 0.6148),
        (SECOND, 999, 0.6122),
        (SMALL, 976, 0.2282),
        ("Llama-3.2-3B-Instruct", 902, 0.1525),
    ],
)
def test_known_kappa(bench, name, n, kappa):
    people, judges = bench
    field = study.measure(judges[name], people)
    assert (field.n, round(field.kappa, 4)) == (n, kappa)
    if name == BEST:
        assert field.interval == pytest.approx((0.55, 0.67), abs=0.01)


def test_judges_are_better_where_they_agree(bench):
    people, judges = bench
    both, apart, rest = study.where_both_agree(judges[BEST], judges[SECOND], people)
    assert (both, apart, rest.n, round(rest.kappa, 3)) == (997, 185, 812, 0.754)


@pytest.mark.parametrize(("name", "widest"), [(BEST, 0.86), (SMALL, 1)])
def test_corrected_interval_holds_and_is_narrower(bench, name, widest):
    people, judges = bench
    found = study.coverage(judges[name], people)
    assert found.holds >= 0.93 and max(found.width, found.width_over_wilson) < widest


def test_known_pass_rates(bench):
    people, judges = bench
    passes = [
        sum(r[study.FIELD] is True for r in rows.values()) for rows in (people, judges[SMALL])
    ]
    assert (len(people), passes) == (1000, [460, 752])


def test_known_kappa_between_experts(public_data):
    pairs = human_agreement.labelled_twice(public_data / "agent-reward-bench")
    fields = human_agreement.between_experts(human_agreement.unsure_as_failure(pairs))
    success = fields["trajectory_success"]
    assert (success.n, round(success.kappa, 2)) == (106, 0.74)
