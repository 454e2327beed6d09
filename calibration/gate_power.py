"""How often the gate cries wolf, and how often it catches a true drop, on tau-bench airline.

python calibration/gate_power.py PATH/TO/tau-bench
"""

import argparse
import random
from collections import Counter, defaultdict
from itertools import permutations
from pathlib import Path
from statistics import fmean, median

from public_traces import tau_bench

import judgekit as jk

DROPS = (0, 5, 10, 20, 30)
# Tasks, then trials of each in the baseline and in the new run. A task has four real trials.
DESIGNS = ((20, 1, 1), (20, 2, 2), (50, 1, 1), (50, 2, 2), (50, 3, 1), (200, 1, 1), (200, 2, 2))
_DECISION = ("passed", "outcome_passed", "process_passed", "score", "scores")


def judged(repository: Path) -> jk.Run:
    """By rules. The expected actions are the reference too, so that path metrics take part."""
    data = tau_bench(repository)
    for case in data.cases.values():
        case["reference"] = case["expected_actions"]
    return data.evaluate(jk.RulesJudge(), with_answer_key=True)


def run_of(results: list[jk.Result], like: jk.Run) -> jk.Run:
    return jk.Run(like.manifest, dict(enumerate(results)), {}, like.summary)


def between_trials(run: jk.Run) -> list:
    """Each trial of the one unchanged agent against each other."""
    trials = defaultdict(list)
    for result in run:
        trials[result.trial].append(result)
    return [
        jk.compare(*pair) for pair in permutations([run_of(t, run) for t in trials.values()], 2)
    ]


class Simulation:
    """Runs made of real results. A drop turns passing trials, at random, into real failures."""

    def __init__(self, run: jk.Run, seed: int = 0) -> None:
        self._run = run
        self._random = random.Random(seed)
        self._failures = [result for result in run if not result.passed]
        self._pass_rate = 1 - len(self._failures) / len(run)
        by_task = defaultdict(list)
        for result in run:
            by_task[result.task_id].append(result)
        self._tasks = list(by_task.values())

    def compare(self, tasks: int, old_trials: int, new_trials: int, points: float):
        old, new = [], []
        for number, real in enumerate(self._random.choices(self._tasks, k=tasks)):
            # No trial is used twice, or the runs would agree more than real ones do.
            drawn = self._random.sample(real, old_trials + new_trials)
            trials = [result.model_copy(update={"task_id": str(number)}) for result in drawn]
            old += trials[:old_trials]
            new += [self._harmed(result, points) for result in trials[old_trials:]]
        return jk.compare(run_of(old, self._run), run_of(new, self._run))

    def _harmed(self, result: jk.Result, points: float) -> jk.Result:
        if not result.passed or self._random.random() >= points / 100 / self._pass_rate:
            return result
        failure = self._random.choice(self._failures)
        return result.model_copy(update={name: getattr(failure, name) for name in _DECISION})


def table_row(simulation: Simulation, design: tuple[int, int, int], repeats: int) -> str:
    caught, covered, stated, crossed = [], [], [], 0.0
    for points in DROPS:
        found = [simulation.compare(*design, points) for _ in range(repeats)]
        rates = [each.metrics["pass_rate"] for each in found]
        caught.append(fmean(each.verdict == "regression" for each in found))
        covered += [rate.interval[0] <= -points / 100 <= rate.interval[1] for rate in rates]
        if not points:
            crossed = fmean(each.verdict != "ok" for each in found)
            stated = [rate.detectable for rate in rates]
    tasks, old, new = design
    cells = [
        tasks,
        old if old == new else f"{old}, then {new}",
        f"{crossed:.0%}",
        f"{caught[0]:.1%}",
    ]
    cells += [f"{share:.0%}" for share in caught[1:]]
    cells += [f"{100 * median(stated):.0f}", f"{fmean(covered):.0%}"]
    return f"| {' | '.join(map(str, cells))} |"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path, help="a clone of sierra-research/tau-bench")
    parser.add_argument("--repeats", type=int, default=400, help="comparisons for each cell")
    options = parser.parse_args(arguments)
    run = judged(options.repository)
    real = between_trials(run)
    crossed = sum(each.metrics["pass_rate"].verdict != "ok" for each in real)
    least = min(metric.p_value for each in real for metric in each.metrics.values())
    print(f"Pass rate {run.summary.pass_rate.estimate:.1%}. Metrics: {', '.join(real[0].metrics)}.")
    print(f"{len(real)} comparisons between trials: {dict(Counter(c.verdict for c in real))}.")
    print(f"The pass rate crosses its threshold in {crossed}. The least p is {least:.3f}.\n")
    drops = [f"{points} points" for points in DROPS[1:]]
    headings = ["Tasks", "Trials", "Threshold alone", "False alarm", *drops, "Stated", "Covered"]
    print(f"| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
    simulation = Simulation(run)
    for design in DESIGNS:
        print(table_row(simulation, design, options.repeats), flush=True)


if __name__ == "__main__":
    main()
