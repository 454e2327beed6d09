import gate_power
import pytest


@pytest.fixture(scope="module")
def airline(public_data):
    return gate_power.judged(public_data / "tau-bench")


def test_trials_of_one_unchanged_agent_are_never_a_regression(airline):
    found = gate_power.between_trials(airline)
    assert [each.tasks for each in found] == [50] * 12
    assert {each.verdict for each in found} == {"ok", "alert"}
    assert any(each.metrics["pass_rate"].verdict == "alert" for each in found)


def test_simulated_drop_has_its_stated_size_and_is_caught(airline):
    simulation = gate_power.Simulation(airline)
    found = [simulation.compare(200, 2, 2, points=20) for _ in range(5)]
    assert {each.verdict for each in found} == {"regression"}
    change = sum(each.metrics["pass_rate"].change for each in found) / len(found)
    assert change == pytest.approx(-0.2, abs=0.04)


def test_copies_raise_few_false_alarms_and_distinct_trials_catch_a_drop(airline):
    simulation = gate_power.Simulation(airline)
    unchanged = [simulation.compare_few(4, 1, 10, lost=0).verdict for _ in range(30)]
    assert unchanged.count("regression") <= 3
    assert simulation.compare_few(4, 25, 1, lost=0.8).verdict == "regression"


def test_different_tasks_raise_few_false_alarms_and_a_drop_is_caught(airline):
    simulation = gate_power.Simulation(airline)
    unchanged = [simulation.compare_unpaired(50, 50, 4, 0).verdict for _ in range(30)]
    assert unchanged.count("regression") <= 3
    assert simulation.compare_unpaired(200, 200, 1, 30).verdict == "regression"
    assert sum(bool(simulation.marks(4, 50, 0)) for _ in range(20)) <= 2
    assert any(mark.worse for mark in simulation.marks(4, 100, 30))
