"""How often the gate and a trend raise a false alarm, or catch a true drop, on tau-bench airline.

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
# Tasks, trials of each, and copies of each trial.
FEW = ((1, 25, 1), (2, 10, 1), (4, 1, 1), (4, 5, 1), (4, 25, 1), (3, 1, 10), (4, 1, 10), (4, 3, 3))
FEW += ((6, 5, 1), (5, 1, 10), (6, 1, 10))
# Tasks, trials of each, and the share of the traces that is undecided.
UNDECIDED = ((20, 1, 0), (50, 1, 0.02), (50, 1, 0.2), (50, 2, 0.1))
# Tasks in the baseline and in the new run, and trials of each.
UNPAIRED = ((20, 20, 1), (50, 50, 1), (50, 50, 4), (200, 30, 1), (200, 200, 1), (1000, 1000, 1))
# Runs, and traces in each.
TRENDS = ((4, 50), (12, 100))
_DECISION = ("passed", "outcome_passed", "process_passed", "score", "scores")


def judged(repository: Path) -> jk.Run:
    """By rules. The expected actions are the reference too, so that path metrics take part."""
    data = tau_bench(repository)
    for case in data.cases.values():
        case["reference"] = case["expected_actions"]
    return data.evaluate(jk.RulesJudge(), with_answer_key=True)


def run_of(results: list[jk.Result], like: jk.Run, traces: dict | None = None) -> jk.Run:
    return jk.Run(like.manifest, dict(enumerate(results)), traces or {}, like.summary)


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

    def compare(self, tasks: int, old_trials: int, new_trials: int, points: float, undecided=0.0):
        old, new = [], []
        for number, real in enumerate(self._random.choices(self._tasks, k=tasks)):
            # No trial is used twice, or the runs would agree more than real ones do.
            drawn = self._random.sample(real, old_trials + new_trials)
            trials = [result.model_copy(update={"task_id": str(number)}) for result in drawn]
            if undecided:
                trials = [self._in_doubt(result, undecided) for result in trials]
            old += trials[:old_trials]
            new += [self._harmed(result, points) for result in trials[old_trials:]]
        return jk.compare(run_of(old, self._run), run_of(new, self._run), trials=new_trials)

    def traffic(self, name: str, tasks: int, trials: int, points: float = 0) -> jk.Run:
        """A run of tasks that no other run has."""
        results = [
            self._harmed(result, points).model_copy(
                update={"task_id": f"{name}-{number}", "trace_id": f"{name}-{number}-{trial}"}
            )
            for number, real in enumerate(self._random.choices(self._tasks, k=tasks))
            for trial, result in enumerate(self._random.sample(real, trials))
        ]
        return run_of(results, self._run)

    def compare_unpaired(self, old_tasks: int, new_tasks: int, trials: int, points: float):
        old, new = (
            self.traffic("a", old_tasks, trials),
            self.traffic("b", new_tasks, trials, points),
        )
        return jk.compare(old, new, unpaired=True)

    def marks(self, runs: int, traces: int, points: float) -> list:
        """Of a trend whose second half has dropped."""
        made = [self.traffic(str(n), traces, 1, points * (2 * n >= runs)) for n in range(runs)]
        return [mark for group in jk.trend(made, by="run").groups for mark in group.marks]

    def compare_few(self, tasks: int, trials: int, copies: int, lost: float, others: int = 0):
        """Each trial is an independent draw from its task's real ones, and a trace of its own.

        The share `lost` of the new run's passes fail. `others` more tasks have no path metric.
        """
        # Only tasks that both pass and fail can give a false alarm in the pass rate.
        unsteady = [real for real in self._tasks if len({each.passed for each in real}) > 1]
        chosen = self._random.choices(unsteady, k=tasks + others)
        runs = []
        for points in (0, 100 * lost * self._pass_rate):
            results, traces = [], {}
            for number, real in enumerate(chosen):
                for trial, drawn in enumerate(self._random.choices(real, k=trials)):
                    name = f"{number}-{trial}"
                    traces[name] = jk.Trace(
                        id=name, steps=[{"index": 1, "kind": "user", "text": name}]
                    )
                    update = {"task_id": str(number), "trace_id": name}
                    update |= {"metrics": {}} if number >= tasks else {}
                    results += [self._harmed(drawn, points).model_copy(update=update)] * copies
            runs.append(run_of(results, self._run, traces))
        return jk.compare(*runs)

    def _in_doubt(self, result: jk.Result, share: float) -> jk.Result:
        if self._random.random() >= share:
            return result
        passed = False if result.process_passed is False else None
        update = {"passed": passed, "outcome_passed": None, "unchecked": ["An unclear answer."]}
        return result.model_copy(update=update)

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
            stated = [rate.detectable for rate in rates if rate.detectable]
    tasks, old, new = design
    cells = [
        tasks,
        old if old == new else f"{old}, then {new}",
        f"{crossed:.0%}",
        f"{caught[0]:.1%}",
    ]
    cells += [f"{share:.0%}" for share in caught[1:]]
    cells += [f"{100 * median(stated):.0f}", f"{fmean(covered):.0%}"]
    return _line(cells)


def few_row(simulation: Simulation, design: tuple[int, int, int], repeats: int, others=0) -> str:
    """A drop needs less precision than false alarms do, and gets fewer repeats."""
    cells = [f"{design[0]} of {design[0] + others}" if others else design[0], *design[1:]]
    for lost, times in ((0, repeats), (0.5, repeats // 4)):
        found = Counter(simulation.compare_few(*design, lost, others).verdict for _ in range(times))
        cells += [f"{found['regression'] / times:.{0 if lost else 1}%}"]
        cells += [f"{found['inconclusive'] / times:.0%}"]
    return _line(cells)


def undecided_row(simulation: Simulation, design: tuple[int, int, float], repeats: int) -> str:
    tasks, trials, share = design
    compared = (simulation.compare(tasks, trials, trials, 0, share) for _ in range(repeats))
    found = Counter(each.verdict for each in compared)
    shares = (f"{found[each] / repeats:.1%}" for each in ("regression", "inconclusive"))
    return _line([tasks, trials, f"{share:.0%}", *shares])


def unpaired_row(simulation: Simulation, design: tuple[int, int, int], repeats: int) -> str:
    same = [simulation.compare_unpaired(*design, 0) for _ in range(repeats)]
    stated = [size for each in same if (size := each.metrics["pass_rate"].detectable)]
    cells = [f"{design[0]}, then {design[1]}" if design[0] != design[1] else design[0], design[2]]
    cells.append(f"{fmean(each.verdict == 'regression' for each in same):.1%}")
    cells.append(f"{fmean(bool(each.improved) for each in same):.1%}")
    for points in DROPS[2:]:
        found = (simulation.compare_unpaired(*design, points) for _ in range(repeats // 4))
        cells.append(f"{fmean(each.verdict == 'regression' for each in found):.0%}")
    return _line([*cells, f"{100 * median(stated):.0f}"])


def trend_row(simulation: Simulation, design: tuple[int, int], repeats: int) -> str:
    cells = [*design, f"{fmean(bool(simulation.marks(*design, 0)) for _ in range(repeats)):.1%}"]
    for points in DROPS[2:]:
        found = (simulation.marks(*design, points) for _ in range(repeats // 4))
        cells.append(f"{fmean(any(mark.worse for mark in marks) for marks in found):.0%}")
    return _line(cells)


def _line(cells: list) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def _print_head(*headings: str) -> None:
    print(f"\n{_line(headings)}\n|{'---|' * len(headings)}")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path, help="a clone of sierra-research/tau-bench")
    parser.add_argument("--repeats", type=int, default=400, help="comparisons for each cell")
    tables = "tasks", "few", "undecided", "unpaired", "trend"
    parser.add_argument("--only", choices=tables, help="one of the tables")
    options = parser.parse_args(arguments)
    run = judged(options.repository)
    real = between_trials(run)
    crossed = sum(each.metrics["pass_rate"].verdict != "ok" for each in real)
    least = min(metric.p_value for each in real for metric in each.metrics.values())
    print(f"Pass rate {run.summary.pass_rate.estimate:.1%}. Metrics: {', '.join(real[0].metrics)}.")
    print(f"{len(real)} comparisons between trials: {dict(Counter(c.verdict for c in real))}.")
    print(f"The pass rate crosses its threshold in {crossed}. The least p is {least:.3f}.")
    if options.only in (None, "tasks"):
        drops = [f"{points} points" for points in DROPS[1:]]
        _print_head(
            "Tasks", "Trials", "Threshold alone", "False alarm", *drops, "Stated", "Covered"
        )
        simulation = Simulation(run)
        for design in DESIGNS:
            print(table_row(simulation, design, options.repeats), flush=True)
    if options.only in (None, "few"):
        dropped = "Half lost: regression", "Half lost: inconclusive"
        _print_head("Tasks", "Trials", "Copies", "False alarm", "Inconclusive", *dropped)
        simulation = Simulation(run)
        for design in FEW:
            print(few_row(simulation, design, options.repeats), flush=True)
        print(few_row(simulation, (3, 5, 1), options.repeats, others=17), flush=True)
    if options.only in (None, "undecided"):
        _print_head("Tasks", "Trials", "Undecided", "False alarm", "Inconclusive")
        simulation = Simulation(run)
        for design in UNDECIDED:
            print(undecided_row(simulation, design, options.repeats), flush=True)
    drops = [f"{points} points" for points in DROPS[2:]]
    if options.only in (None, "unpaired"):
        _print_head("Tasks", "Trials", "False alarm", "False gain", *drops, "Stated")
        simulation = Simulation(run)
        for design in UNPAIRED:
            print(unpaired_row(simulation, design, options.repeats), flush=True)
    if options.only in (None, "trend"):
        _print_head("Runs", "Traces in each", "False mark", *drops)
        simulation = Simulation(run)
        for design in TRENDS:
            print(trend_row(simulation, design, options.repeats), flush=True)


if __name__ == "__main__":
    main()
