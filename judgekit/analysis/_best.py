"""The best trial of each task."""

from judgekit.analysis._problems import task_of
from judgekit.schema import BestTrial
from judgekit.store import StoredRun, reviewed_decisions


def best_trials(run: StoredRun) -> dict[str, BestTrial]:
    """By task, in the run's order. People's decisions count, but nothing lifts a veto."""
    by_people = reviewed_decisions(run.path, run.results) if run.path else {}
    tasks: dict[str, BestTrial] = {}
    for judged in run:
        result = judged.model_copy(update={"passed": by_people.get(judged.trace_id, judged.passed)})
        best, reward = tasks.get(task_of(result), BestTrial()), result.reward
        update: dict[str, object] = {
            "trials": best.trials + 1,
            "undecided": best.undecided + (reward is None),
            "vetoed": best.vetoed + result.vetoed,
        }
        if reward and reward > (best.reward or 0):
            update |= {"trace_id": result.trace_id, "passed": result.passed, "reward": reward}
        tasks[task_of(result)] = best.model_copy(update=update)
    return tasks
